//! `fixtures/sql` from end to end: cursors, a join, and a COBOL program that never commits.

use std::fs;
use std::path::Path;

use serde_json::Value;

/// Runs the fixture with one text replaced, in the COBOL or the Java, and gives the report.
fn verify(old: &str, new: &str) -> Value {
    let (fixture, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/sql"), tempfile::tempdir().unwrap());
    for (from, to) in
        [("cobol/LATEFEE.cbl", "LATEFEE.cbl"), ("java/LateFee.java", "LateFee.java"), ("schema.sql", "schema.sql")]
    {
        fs::write(folder.path().join(to), fs::read_to_string(fixture.join(from)).unwrap().replace(old, new)).unwrap();
    }
    let arguments = "run --cobol-src LATEFEE.cbl --java-src LateFee.java --schema schema.sql --out out --effort quick";
    assert_cmd::cargo::cargo_bin_cmd!().args(arguments.split(' ')).current_dir(&folder).output().unwrap();
    serde_json::from_slice(&fs::read(folder.path().join("out/report.json")).unwrap()).unwrap()
}

#[test]
fn a_java_that_commits_what_db2_would_passes() {
    let report = verify("", "");
    assert_eq!(report["status"], "PASS", "{report:#}");
    assert!(!report["notes"].to_string().contains("model's prediction"), "{}", report["notes"]);
}

#[test]
fn a_java_that_never_commits_differs_in_a_table() {
    let report = verify("db.commit();", "");
    assert_eq!(report["status"], "MISMATCH");
    assert!(report["findings"].to_string().contains(r#"{"table":"#), "{}", report["findings"]);
}

#[test]
fn a_dropped_order_by_shows() {
    assert_eq!(verify(" ORDER BY m.member_no, loan_no", "")["status"], "MISMATCH");
}

#[test]
fn sql_that_cannot_be_run_is_named() {
    for (old, new, named) in [
        ("COALESCE(SUM(OWED), 0)", "SOUNDEX(FULL_NAME)", "LATEFEE.cbl:45"),
        ("COALESCE(SUM(owed), 0)", "SOUNDEX(full_name)", "the Java's `SELECT SOUNDEX"),
    ] {
        let report = verify(old, new);
        assert_eq!(report["status"], "BLOCKED");
        let error = report["error"].to_string();
        assert!(error.contains(named) && error.contains("function SOUNDEX"), "{error}");
    }
}
