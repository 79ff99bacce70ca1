//! Compiling sources and choosing the class to start.

use std::fs;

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
fn several_mains_need_a_choice() {
    let folder = tree(&[("A.java", &printing("A", "1")), ("B.java", &printing("B", "2")), ("src/test/T.java", "?")]);
    assert_blocked(build(folder.path(), ""), "have a `main`: A, B.");
    assert_eq!(output(build(folder.path(), "main = 'B'")).unwrap(), "2");
    assert_blocked(output(build(folder.path(), "main = 'C'")), "ClassNotFoundException: C");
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
