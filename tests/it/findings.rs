//! Findings, `replay`, `export` and `init`, on the demo with one bug or another.

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

const SOURCES: &str = "--cobol-src cobol/DEMO.cbl --copybook copy --java-src java";
const HALF_EVEN: (&str, &str) = ("HALF_UP", "HALF_EVEN");
const JUNIT: &str = "junit-jupiter-api junit-jupiter-engine junit-platform-commons junit-platform-console \
    junit-platform-engine junit-platform-launcher junit-platform-reporting opentest4j opentest4j-reporting-events \
    opentest4j-reporting-schema apiguardian-api picocli";

struct Project(TempDir);

impl Project {
    /// The demo, with these replacements in its faithful Java.
    fn new(edits: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        ["cobol", "copy", "java"].into_iter().for_each(|folder| fs::create_dir(project.path(folder)).unwrap());
        for file in ["cobol/DEMO.cbl", "copy/ACCOUNT.cpy", "copy/POSTING.cpy"] {
            fs::copy(format!("fixtures/demo/{file}"), project.path(file)).unwrap();
        }
        project.edit(edits);
        project
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn edit(&self, edits: &[(&str, &str)]) {
        let mut java = fs::read_to_string("fixtures/demo/java-fixed/Demo.java").unwrap();
        for (old, new) in edits {
            assert!(java.contains(old), "{old}");
            java = java.replace(old, new);
        }
        fs::write(self.path("java/Demo.java"), java).unwrap();
    }

    fn execute(&self, mut command: Command, arguments: &str, code: i32) -> String {
        let assert = command.current_dir(self.0.path()).args(arguments.split(' ')).assert().code(code);
        String::from_utf8_lossy(&[&assert.get_output().stdout[..], &assert.get_output().stderr].concat()).into()
    }

    fn verify(&self, arguments: &str, code: i32) -> String {
        self.execute(Command::new(env!("CARGO_BIN_EXE_cobol-verify")), arguments, code)
    }

    fn report(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path("out/report.json")).unwrap()).unwrap()
    }

    fn findings(&self) -> Vec<Value> {
        self.verify(&format!("run {SOURCES} --out out"), 1);
        self.report()["findings"].as_array().unwrap().clone()
    }

    fn junit(&self, code: i32) -> String {
        let jars: Vec<_> = JUNIT.split_whitespace().map(|jar| format!("/usr/share/java/{jar}.jar")).collect();
        let path = format!("-cp classes:tests/resources:{}", jars.join(":"));
        let sources = "java/Demo.java tests/java/cobolverify/CobolDEMOTest.java";
        self.execute(Command::new("javac"), &format!("{path} -d classes {sources}"), 0);
        let launcher = "org.junit.platform.console.ConsoleLauncher -c cobolverify.CobolDEMOTest";
        self.execute(Command::new("java"), &format!("{path} {launcher}"), code)
    }
}

fn has(value: &Value, text: &str) -> bool {
    value.to_string().contains(text)
}

#[test]
fn a_named_finding_is_replayed_and_exported() {
    let project = Project::new(&[HALF_EVEN]);
    let [finding] = &project.findings()[..] else { panic!("{}", project.report()["findings"]) };
    assert!(has(&finding["mistake"], "rounds POST-INTEREST half to even"), "{finding}");
    assert!(has(&finding["fix"], "setScale(2, RoundingMode.HALF_UP)"));
    assert!(has(&finding["statements"][0], "COMPUTE POST-INTEREST") && has(&finding["statements"][0], "WS-RATE = 0.0"));
    assert!(finding["records"] == 1 && has(&finding["also_differs"], "POST-BALANCE"), "{finding}");

    assert!(project.verify("replay out", 1).contains("POST-INTEREST"));
    project.verify("export out --findings --to tests", 0);
    assert!(project.junit(1).contains("POSTINGS differs at byte"));
    project.edit(&[]);
    assert!(project.junit(0).contains("1 tests successful"));
    project.verify("replay out/scenarios/f001", 0);

    let java = which::which("java").unwrap().canonicalize().unwrap();
    let mut only_java = Command::new(env!("CARGO_BIN_EXE_cobol-verify"));
    only_java.env("PATH", java.parent().unwrap());
    project.execute(only_java, "replay out", 0);

    assert!(project.verify("export out --to tests", 2).contains("not empty"));
    assert!(project.verify("replay out/scenarios/f999", 2).contains("no saved suite"));
    let cobol = fs::read_to_string(project.path("cobol/DEMO.cbl")).unwrap();
    fs::write(project.path("cobol/DEMO.cbl"), cobol.replace(".0150", ".0160")).unwrap();
    assert!(project.verify("replay out", 2).contains("the COBOL has changed"));
}

#[test]
fn two_bugs_and_an_exception_are_three_findings() {
    // An exception hides what its scenario would have shown, so this one is rare.
    let throws =
        "if (balance.compareTo(new BigDecimal(\"4711.00\")) == 0) throw new IllegalStateException(); if (!savings) {";
    let findings =
        Project::new(&[HALF_EVEN, ("BALANCE) >= 0", "BALANCE) > 0"), ("if (!savings) {", throws)]).findings();
    assert_eq!(findings.len(), 3, "{findings:#?}");
    for mistake in ["half to even", "has > in place of >="] {
        assert!(findings.iter().any(|finding| has(&finding["mistake"], mistake)), "{findings:#?}");
    }
    assert!(has(&findings[2]["java_source"], "throw new IllegalStateException") && findings[2]["records"] == 1);
}

#[test]
fn unknown_mistakes_get_evidence_and_no_name() {
    let findings = Project::new(&[("\"0.0150\"", "\"0.0175\""), ("POSTED %06d", "Posted %d")]).findings();
    assert_eq!(findings.len(), 2, "{findings:#?}");
    assert!(findings.iter().all(|finding| finding["mistake"].is_null()));
    assert!(has(&findings[0]["statements"], "DISPLAY 'POSTED '"), "{findings:#?}");
    assert!(has(&findings[1]["statements"], "MOVE .0150 TO WS-RATE") && findings[1]["records"] == 1, "{findings:#?}");
}

#[test]
fn java_that_takes_arguments_is_one_finding_until_init_connects_it() {
    let project =
        Project::new(&[("System.getenv(\"DD_ACCOUNTS\")", "args[1]"), ("System.getenv(\"DD_POSTINGS\")", "args[0]")]);
    let [finding] = &project.findings()[..] else { panic!("{}", project.report()["findings"]) };
    assert!(has(&finding["hint"], "never read ACCOUNTS"), "{finding}");

    assert!(project.verify(&format!("init {SOURCES}"), 0).contains("agree"));
    let config = fs::read_to_string(project.path("cobol-verify.toml")).unwrap();
    assert!(config.contains("\nargs = [\"{POSTINGS}\", \"{ACCOUNTS}\"]"), "{config}");
    assert!(project.verify(&format!("init {SOURCES}"), 2).contains("exists already"));
}

#[test]
fn settings_for_lines_and_text_are_named_and_init_makes_them() {
    let project = Project::new(&[("type == 'S'));", "type == 'S') + \"\\n\");"), ("UNKNOWN TYPE", "種別不明")]);
    let cobol = fs::read_to_string(project.path("cobol/DEMO.cbl")).unwrap();
    fs::write(project.path("cobol/DEMO.cbl"), cobol.replace("UNKNOWN TYPE", "種別不明")).unwrap();
    let hints = Value::from_iter(project.findings().iter().map(|finding| finding["hint"].clone()));
    assert!(has(&hints, r#"`format = \"lines\"` under [files.POSTINGS]"#), "{hints}");
    assert!(has(&hints, r#"`encoding = \"UTF-8\"` under [java]"#), "{hints}");

    let shown = project.verify(&format!("init {SOURCES} --config own.toml"), 0);
    assert!(shown.contains("Next: cobol-verify run --config own.toml"), "{shown}");
    project.verify("replay out --config own.toml", 0);

    project.edit(&[("import static", "\u{feff}import static")]);
    let shown = project.verify(&format!("init {SOURCES}"), 2);
    assert!(shown.contains("byte order mark") && !shown.contains("javac.log"), "{shown}");
}

#[test]
fn jacoco_shows_logic_that_the_cobol_does_not_have() {
    let project = Project::new(&[("posted++;", "posted += account.hashCode() == 31415926 ? 2 : 1;")]);
    let shown = project.verify(&format!("run {SOURCES} --out out --jacoco"), 0);
    assert!(shown.contains("1 of 2 branches not taken: posted +="), "{shown}");
    assert!(has(&project.report()["java_coverage"]["unreached"], "31415926"));
}
