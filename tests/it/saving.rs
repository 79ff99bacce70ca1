//! Each reader, on files as people save them. `limits` has DDL, and the configuration and the manifest have unit tests.

use std::fs;

use cobol_verify::program::{LoadOptions, Program};
use cobol_verify::report::saved;
use cobol_verify::scenario::Channel;

use crate::project::Project;

const CSV: &str = "ACCT-ID,ACCT-NAME,ACCT-TYPE,MONEY\n1,\"1, 2\",7,-12.50\n";
const MAPPING: &str = "ACCT-BALANCE = 'MONEY'\n";

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("fixtures/{name}")).unwrap()
}

fn saved_otherwise(text: &str) -> [String; 5] {
    let with = |line_end| text.replace('\n', line_end);
    [format!("\u{feff}{text}"), with("\r\n"), with("\n\n"), text.trim_end().into(), text.to_lowercase()]
}

/// The command prints the same, whichever way one of its files was saved.
fn assert_same(project: Project, name: &str, text: &str, command: &str) -> Project {
    let print = |text: &str| {
        fs::write(project.path(name), text).unwrap();
        project.run(&Vec::from_iter(command.split(' '))).ends(0).text.to_uppercase()
    };
    let printed = saved_otherwise(text).map(|other| print(&other));
    assert_eq!(printed, [(); 5].map(|()| print(text)), "{name}");
    project
}

#[test]
fn a_copybook_a_mapping_and_a_csv_file_read_the_same() {
    let project = Project::new("").with("old", &format!("00000001{:20}700000125}}", "1, 2")).with("m.toml", MAPPING);
    let compare = "compare --copybook A.cpy old new.csv --mapping m.toml";
    let project = assert_same(project, "A.cpy", &fixture("demo/copy/ACCOUNT.cpy"), "layout A.cpy");
    assert_same(assert_same(project, "new.csv", CSV, compare), "m.toml", MAPPING, compare);
}

#[test]
fn a_yaml_schema_reads_the_same() {
    let (project, command) =
        (Project::new(&fixture("sql/cobol/LATEFEE.cbl")), "analyze --cobol-src src/p.cbl --schema s.yaml");
    assert_same(project, "s.yaml", &fixture("sql/schema.yaml"), command);
}

#[test]
fn a_scenario_reads_the_same_or_its_line_ends_are_named() {
    let read = |name: &str, text: &str| {
        let project =
            ["ACCOUNT", "POSTING"].into_iter().fold(Project::new(&fixture("demo/cobol/DEMO.cbl")), |it, name| {
                it.with(&format!("src/{name}.cpy"), &fixture(&format!("demo/copy/{name}.cpy")))
            });
        let project = project.with(&format!("own/a/{name}"), text);
        let program = Program::load(&project.path("src/p.cbl"), &LoadOptions::default()).unwrap();
        let scenarios = saved::read_all(&program, &project.path("own"));
        scenarios.map(|all| all[0].1.records(&Channel::File("ACCOUNTS".into())).concat())
    };
    let record = format!("00000042{:21}00000125}}", "");
    let json = "{\"inputs\": {\n\"ACCOUNTS\": [{\"ACCT-ID\": 42, \"ACCT-NAME\": null, \"ACCT-BALANCE\": -12.5}]\n}}\n";
    for text in saved_otherwise(json) {
        assert_eq!(read("Scenario.JSON", &text).unwrap(), record.as_bytes(), "{text:?}");
    }
    assert_eq!(read("Input/accounts", &record).unwrap(), record.as_bytes());
    assert!(read("input/ACCOUNTS", &format!("{record}\r\n")).unwrap_err().to_string().contains("a line end after"));
}

#[test]
fn two_sections_for_one_file_are_refused() {
    let config = "java.command = ['true']\nfiles.stdout.skip = true\nfiles.STDOUT.any_order = true";
    let project = Project::new(&crate::launching::commission_cobol()).with("cobol-verify.toml", config);
    project.run(&["run", "--cobol-src", "src/p.cbl"]).ends(2).says("Two sections of [files] name stdout");
}

#[test]
fn a_file_past_the_limit_is_refused_by_each_reader() {
    let project = Project::new(&crate::launching::commission_cobol());
    fs::File::create(project.path("huge")).unwrap().set_len((64 << 20) + 1).unwrap();
    for command in ["layout", "analyze --cobol-src", "analyze --jcl", "analyze --cobol-src src/p.cbl --schema"] {
        project.run(&Vec::from_iter(command.split(' ').chain(["huge"]))).ends(2).says("64 MB");
    }
}
