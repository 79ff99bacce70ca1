//! Compiling sources and choosing the class to start.

use std::fs;

use cobol_verify::runner::process::Command;
use cobol_verify::scenario::Executor;
use tempfile::TempDir;

use super::*;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("給与 batch ").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn printing(class: &str, expression: &str) -> String {
    format!("class {class} {{ public static void main(String[] a) {{ System.out.print({expression}); }} }}")
}

fn output(java: Result<JavaBuild>) -> Result<String> {
    Ok(stdout(&java?.warm()?.execute(&Scenario::default())?))
}

#[test]
fn a_file_brings_the_classes_it_uses_and_its_tree_stays_untouched() {
    let folder = tree(&[
        ("bank/job/Job.java", &format!("package bank.job;\n{}", printing("Job", "bank.Rates.NAME"))),
        ("bank/Rates.java", "package bank; public class Rates { public static String NAME = \"rates\"; }"),
        ("bank/Broken.java", "not Java"),
    ]);
    assert_eq!(output(build(&folder.path().join("bank/job/Job.java"), "")).unwrap(), "rates");
    assert_eq!(walkdir::WalkDir::new(&folder).into_iter().count(), 6);
}

#[test]
fn a_module_runs_on_the_class_path() {
    let job = format!("package bank;\n{}", printing("Job", "1"));
    let folder = tree(&[("module-info.java", "module bank {}"), ("bank/Job.java", &job)]);
    assert_eq!(output(build(&folder.path().join("bank/Job.java"), "")).unwrap(), "1");
}

#[test]
fn several_mains_need_a_choice() {
    let folder = tree(&[("A.java", &printing("A", "1")), ("B.java", &printing("B", "2")), ("src/test/T.java", "?")]);
    assert_blocked(build(folder.path(), ""), "have a `main`: A, B.");
    assert_eq!(output(build(folder.path(), "main = 'B'")).unwrap(), "2");
    assert_blocked(output(build(folder.path(), "main = 'C'")), "no class `C` to start.");
}

#[test]
fn what_cannot_be_built_or_started_is_blocked() {
    let folder = tree(&[("bad/A.java", "class A { int x = }"), ("plain/B.java", "class B {}"), ("empty/notes", "")]);
    assert_blocked(build(&folder.path().join("bad"), ""), "A.java:1: error");
    assert_blocked(build(&folder.path().join("plain"), ""), "No class of the Java has");
    assert_blocked(build(&folder.path().join("empty"), ""), "holds no .java file");
    assert_blocked(build(&folder.path().join("absent"), ""), "--java-src");
    for (setting, expected) in [
        ("jvm_options = ['-XX:Nonsense']", "Unrecognized VM option"),
        ("encoding = 'Klingon'", "Klingon"),
        ("time_zone = 'Mars/Olympus'", "Mars/Olympus"),
    ] {
        assert_blocked(output(build(&fixture("behaviours"), setting)), expected);
    }
}

const LANG3: &str = "/usr/share/java/commons-lang3.jar";

/// Checks a build of the `modules` fixture.
#[track_caller]
fn assert_stamps(java: Result<JavaBuild>) {
    let java = java.unwrap();
    let input = scenario(&[(file("IN"), &["ab"]), (Channel::Clock, &["1999010100000000"])]);
    for executor in [java.warm(), java.cold()] {
        assert_eq!(stdout(&executor.unwrap().execute(&input).unwrap()), "STAMPS\n***ab 1999\n");
    }
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn maven_builds_a_module_and_what_it_depends_on_in_a_copy() {
    let before = listing(&fixture("modules"));
    let offline = "build_options = ['--offline', '-Dmaven.repo.local=/usr/share/maven-repo']";
    assert_stamps(build(&fixture("modules/job"), offline));
    assert_eq!(listing(&fixture("modules")), before);
}

#[test]
fn gradle_builds_every_module_in_a_copy() {
    let (before, home) = (listing(&fixture("modules")), tempfile::tempdir().unwrap());
    let offline = format!("build_options = ['--offline', '--gradle-user-home', {:?}]", home.path());
    assert_stamps(build(&fixture("modules/job/build.gradle"), &offline));
    assert_eq!(listing(&fixture("modules")), before);
}

#[test]
fn a_project_with_only_test_dependencies_needs_no_build_tool() {
    let refused_by_tools = "build_options = ['--nonsense']";
    for project in ["plain", "plain/build.gradle.kts"] {
        assert_eq!(output(build(&fixture(project), refused_by_tools)).unwrap(), "SETTINGS [] null null");
    }
    assert_blocked(
        build(&fixture("plain"), &format!("{refused_by_tools}\nuse_build_tool = true")),
        "Maven cannot build",
    );
}

#[test]
fn jars_run_with_their_class_path_and_the_scenario_clock() {
    let folder =
        tree(&[("manifest", "Main-Class: bank.Job\nClass-Path: lib/commons-\n lang3.jar\n"), ("bad.jar", "?")]);
    let script = r#"set -e; mkdir lib; cp "$LANG3" lib
        javac -d classes -cp "$LANG3" "$SRC"/*/src/main/java/bank/*.java; cp "$SRC"/job/src/main/resources/* classes
        jar -cfm job.jar manifest -C classes .
        jar -cf text.jar -C classes bank/Stamp.class -C classes job.properties
        mkdir BOOT-INF; cp -r classes lib BOOT-INF; echo 'Start-Class: bank.Job' >manifest
        jar -cfm boot.jar manifest BOOT-INF"#;
    let shell = Command::new("sh").args(["-c", script]).env("LANG3", LANG3).env("SRC", fixture("modules"));
    let packed = shell.env("LC_ALL", "C.UTF-8").cwd(&folder).run().unwrap();
    assert!(packed.succeeded(), "{}", packed.text());

    assert_stamps(build(&folder.path().join("job.jar"), ""));
    assert_stamps(build(&folder.path().join("boot.jar"), ""));
    let (own, libraries) = (folder.path().join("text.jar"), folder.path().join("lib/*"));
    let settings = format!("own_jars = ['{}']\nclass_path = ['{}']", own.display(), libraries.display());
    assert_stamps(build(&fixture("modules/job/src/main/java"), &settings));
    assert_blocked(build(&folder.path().join("bad.jar"), ""), "bad.jar");
    assert_blocked(build(&folder.path().join("job.jar"), "class_path = ['absent.jar']"), "absent.jar");
}

#[test]
fn an_old_build_on_the_class_path_does_not_stand_in_for_a_source() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let word = |word: &str| format!("class Word {{ static String get() {{ return \"{word}\"; }} }}");
    fs::write(path("Word.java"), word("old")).unwrap();
    let javac = Command::new("javac").args(["-d", "built", "Word.java"]);
    assert!(javac.cwd(&folder).run().unwrap().succeeded());
    fs::write(path("Word.java"), word("new")).unwrap();
    fs::File::open(path("Word.java")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let main = "class Main { public static void main(String[] a) { System.out.print(Word.get()); } }";
    fs::write(path("Main.java"), main).unwrap();
    let mut java = build(&path("Main.java"), "class_path = ['built']").unwrap().cold().unwrap();
    assert_eq!(stdout(&java.execute(&Scenario::default()).unwrap()), "new");
}
