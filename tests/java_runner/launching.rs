//! Handing files and PARM to Java that does not follow the default contract.

use std::fs;

use cobol_verify::scenario::{End, Executor, IoFault, IoOperation};

use super::*;

fn run(settings: &str, scenario: &Scenario) -> Outcome {
    build(&fixture("plain"), settings).unwrap().warm().unwrap().execute(scenario).unwrap()
}

fn two_lines() -> Scenario {
    scenario(&[(file("IN"), &["ab", "c"])])
}

#[test]
fn templates_place_parm_and_clock_anew_for_each_scenario() {
    let templates = "args = ['{parm}', '{{{clock}}}']\nproperties.mode = '<{parm}>'";
    for environment in ["fixed", "{parm}"] {
        let settings = format!("{templates}\nenvironment.MODE = '{environment}'");
        let mut java = build(&fixture("plain"), &settings).unwrap().warm().unwrap();
        let with_parm = stdout(&java.execute(&scenario(&[(Channel::Parm, &["A B"])])).unwrap());
        assert_eq!(
            with_parm,
            format!("SETTINGS [A B, {{2025061714305678}}] <A B> {}", environment.replace("{parm}", "A B"))
        );
        let without = stdout(&java.execute(&Scenario::default()).unwrap());
        assert_eq!(without, format!("SETTINGS [{{2025061714305678}}] <> {}", environment.replace("{parm}", "")));
    }
}

#[test]
fn files_arrive_as_arguments_at_fixed_paths_or_on_the_streams() {
    for settings in [
        "args = ['{in}', '{OUT}']",
        "args = ['input/a.txt', 'b.txt']\npaths = { IN = 'input/a.txt', OUT = 'b.txt' }",
        "stdin_from = 'IN'\nstdout_to = 'OUT'",
    ] {
        let outcome = run(&format!("main = 'Upper'\n{settings}"), &two_lines());
        assert_eq!((text(&outcome, &file("OUT")), stdout(&outcome)), ("AB\nC\n".into(), String::new()), "{settings}");
    }
}

#[test]
fn a_fault_on_a_piped_file_does_not_fire() {
    let mut java = build(&fixture("plain"), "main = 'Upper'\nstdin_from = 'IN'").unwrap().warm().unwrap();
    let fault = Some(IoFault { file: "IN".into(), operation: IoOperation::Find });
    java.execute(&Scenario { fault, ..two_lines() }).unwrap();
    assert!(!java.last_run().fault_fired);
}

#[test]
fn mistaken_settings_are_blocked_before_the_build() {
    for (settings, expected) in [
        ("args = ['{INPUT}']", "Use {IN}, {OUT}, {MASTER}, {parm}"),
        ("environment.A = '{IN'", "placeholder"),
        ("stdout_to = 'REPORT'", "IN, OUT, MASTER"),
        ("paths.IN = '../in'", "outside"),
        ("command = ['a']\nargs = ['b']", "no effect"),
    ] {
        assert_blocked(build(&fixture("plain"), settings), expected);
    }
}

#[test]
fn any_command_can_stand_for_the_java() {
    let script = "command = ['sh', '-c', 'tr a-z A-Z <$1 >$DD_OUT; exit 4', 'sh', '{IN}']";
    let outcome = run(script, &two_lines());
    assert_eq!((text(&outcome, &file("OUT")), outcome.end), ("AB\nC\n".into(), End::Exit(4)));
    let flood = "command = ['sh', '-c', 'head -c 100000000 /dev/zero >$DD_OUT; true']";
    assert_eq!(run(flood, &two_lines()).end, End::OutputLimit);

    let source =
        "command = ['java', '-cp', '{java_src}/src/main/resources', '{java_src}/src/main/java/bank/Settings.java']";
    let settings = format!("{source}\nproperties.mode = \"it's set\"\ntime_limit_seconds = 120");
    assert_eq!(stdout(&run(&settings, &two_lines())), "SETTINGS [] it's set null");

    let mut absent = build(&fixture("plain"), "command = ['./absent.sh']").unwrap().warm().unwrap();
    assert_blocked(absent.execute(&two_lines()), "fixtures/java/./absent.sh");
}

#[test]
fn a_child_of_the_java_does_not_reach_the_next_scenario() {
    let folder = tempfile::tempdir().unwrap();
    let parent = r#"class Parent { public static void main(String[] a) throws Exception {
        if (a.length > 0) new ProcessBuilder("sh", "-c", "until [ -e IN ]; do :; done; echo late >OUT").start();
    } }"#;
    fs::write(folder.path().join("Parent.java"), parent).unwrap();
    let mut java = build(folder.path(), "").unwrap().warm().unwrap();
    assert_eq!(java.execute(&scenario(&[(Channel::Parm, &["start"])])).unwrap().end, End::Exit(0));
    assert!(!java.execute(&two_lines()).unwrap().outputs.contains_key(&file("OUT")));
}

#[test]
fn jacoco_shows_the_branch_that_no_scenario_takes() {
    let java = build(&fixture("plain"), "main = 'Upper'").unwrap();
    let untaken = |scenarios: &[&[&str]]| {
        let scenarios: Vec<_> = scenarios.iter().map(|&lines| scenario(&[(Channel::Stdin, lines)])).collect();
        let lines = java.coverage(&scenarios).unwrap().lines.into_iter();
        let missed = lines.filter(|line| line.file == "bank/Upper.java" && line.missed_branches > 0);
        missed.map(|line| line.line).collect::<Vec<_>>()
    };
    assert_eq!(untaken(&[&["a"]]), [10, 11, 14]);
    assert_eq!(untaken(&[&["magic"], &["a"]]), [10, 11]);
    assert_blocked(build(&fixture("plain"), "jacoco_jars = ['absent.jar']").unwrap().coverage([]), "libjacoco-java");
}

#[test]
fn neither_a_removed_working_folder_nor_state_in_the_jdk_need_reach_the_next_scenario() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"class Leaver { public static void main(String[] a) throws Exception {
        System.out.print(java.security.Security.getProperty("seen"));
        java.security.Security.setProperty("seen", "yes");
        if (a.length > 0) new java.io.File("data").delete();
        if (a.length > 0) new java.io.File(System.getProperty("user.dir")).delete();
        else new java.io.FileOutputStream("OUT").close();
    } }"#;
    fs::write(folder.path().join("Leaver.java"), source).unwrap();
    for (settings, first) in [("", scenario(&[(Channel::Parm, &["remove"])])), ("fresh_jvm = true", two_lines())] {
        let mut java = build(folder.path(), settings).unwrap().warm().unwrap();
        assert_eq!(java.execute(&first).unwrap().end, End::Exit(0));
        let next = java.execute(&two_lines()).unwrap();
        assert_eq!((stdout(&next), text(&next, &file("OUT"))), ("null".into(), String::new()));
    }
}
