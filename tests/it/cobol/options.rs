//! The platform and the stand-ins, from the command line.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

use super::program;

fn generate(folder: &TempDir, flags: &[&str]) -> String {
    let mut command = cargo_bin_cmd!("cobol-verify");
    let command = command.current_dir(folder).args(["generate", "--cobol-src", "MAIN.cbl", "--effort", "quick"]);
    let output = command.args(flags).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 3)), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn generate_records_outside_calls_and_names_what_depends_on_the_platform() {
    let folder = TempDir::new().unwrap();
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 RATE PIC 99. 01 R PIC 9(4).99.",
        "CALL 'GETRATE' USING RATE.
        COMPUTE R = 1000 * (RATE / 1200).
        IF RATE = 77 DISPLAY 'special' ELSE DISPLAY R.",
    );
    fs::write(folder.path().join("MAIN.cbl"), source).unwrap();

    let summary = generate(&folder, &[]);
    assert!(summary.lines().next().unwrap().ends_with("would differ: add `--platform zos`"), "{summary}");
    assert!(
        summary.contains("give other results: MAIN.cbl:7.") && summary.contains("decision outcomes 2"),
        "{summary}"
    );
    let scenarios = fs::read_dir(folder.path().join("cobol-verify-out/scenarios")).unwrap();
    let mut replies = scenarios.filter_map(|entry| fs::read(entry.unwrap().path().join("input/GETRATE-REPLIES")).ok());
    assert!(replies.any(|reply| reply.starts_with(b"77")));

    let summary = generate(&folder, &["--platform", "zos"]);
    assert!(!summary.contains("would differ") && summary.contains("With `--platform gnucobol`"), "{summary}");
}
