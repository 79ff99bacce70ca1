//! `fixtures/sql` from end to end: cursors, a join, and a COBOL program that never commits.

use super::Fixture;

const JAVA: &str = "java/LateFee.java";

#[test]
fn only_a_java_that_commits_what_db2_would_passes() {
    let fixture = Fixture::new();
    let notes =
        &fixture.run("--cobol-src cobol/LATEFEE.cbl --java-src java --schema schema.sql").ends(0).report["notes"];
    assert!(!notes.to_string().contains("model's prediction"), "{notes}");
    fixture.replay(JAVA, "db.commit();", "", &[]).ends(1).says("table ");
    fixture.replay(JAVA, " ORDER BY m.member_no, loan_no", "", &[]).ends(1);
    let refused = fixture.replay(JAVA, "COALESCE(SUM(owed), 0)", "SOUNDEX(full_name)", &[]);
    refused.ends(2).says("the Java's `SELECT SOUNDEX").says("function SOUNDEX");
}

#[test]
fn rows_fill_the_programs_table_and_overflow_its_total() {
    let fixture = Fixture::new();
    fixture.run("--cobol-src billing/BILLING.cbl --java-src billing --schema billing/schema.sql").ends(0);
    for (old, new) in [("> MOST_STEPS", "> 999"), ("owed.precision() > 11", "false"), (" LEFT JOIN", " JOIN")] {
        fixture.replay("billing/Billing.java", old, new, &[]).ends(1);
    }
}

#[test]
fn each_key_of_an_order_by_decides_among_some_rows() {
    let cobol = "       >>SOURCE FREE
        IDENTIFICATION DIVISION. PROGRAM-ID. P. DATA DIVISION. WORKING-STORAGE SECTION.
        EXEC SQL INCLUDE SQLCA END-EXEC. 01 BEST PIC X(4).
        PROCEDURE DIVISION.
        EXEC SQL SELECT V.ID INTO :BEST FROM O JOIN V ON V.ID = O.ID WHERE PART = 'P1'
          ORDER BY PRICE, RATING DESC, V.ID FETCH FIRST ROW ONLY END-EXEC
        IF SQLCODE = 0 DISPLAY BEST END-IF
        GOBACK.\n";
    let ddl = "CREATE TABLE V (ID CHAR(4) PRIMARY KEY, RATING INT NOT NULL);
        CREATE TABLE O (PART CHAR(2), ID CHAR(4) REFERENCES V, PRICE DEC(7,2) NOT NULL, PRIMARY KEY (PART, ID))";
    let report = crate::project::Project::new(cobol).with("t.sql", ddl).generate(&["--schema", "t.sql"]).report;
    assert!(report["scenarios"].to_string().contains("sorts the other way"), "{}", report["scenarios"]);
    assert!(!report["mutants"].to_string().contains("sort-key"), "still open: {}", report["mutants"]);
}

#[test]
fn an_outcome_after_which_the_run_never_ends_is_only_in_a_hazard() {
    let cobol = "       >>SOURCE FREE
        IDENTIFICATION DIVISION. PROGRAM-ID. P. ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION.
        FILE-CONTROL. SELECT F ASSIGN TO F FILE STATUS S.
        DATA DIVISION. FILE SECTION. FD F. 01 R PIC X. WORKING-STORAGE SECTION. 01 S PIC XX. 01 E PIC X.
        PROCEDURE DIVISION.
        OPEN INPUT F IF S NOT = '00' DISPLAY 'NOT OPEN' END-IF
        PERFORM UNTIL E = 'Y' READ F AT END MOVE 'Y' TO E NOT AT END DISPLAY R END-READ END-PERFORM
        GOBACK.\n";
    let ran = crate::project::Project::new(cobol).generate(&["--hina-type", "editing"]);
    assert!(!ran.says("the run does not end").text.contains("`IF S NOT = '00'` is true"));
}

#[test]
fn sql_that_cannot_be_run_is_named() {
    let fixture = Fixture::new();
    let cobol = fixture.changed("cobol/LATEFEE.cbl", "COALESCE(SUM(OWED), 0)", "SOUNDEX(FULL_NAME)");
    let ran = fixture.run(&format!("--cobol-src {cobol} --java-src java --schema schema.sql"));
    ran.ends(2).says("LATEFEE.cbl:45").says("function SOUNDEX");
}

#[test]
fn the_driver_does_what_jdbc_documents_and_names_what_drivers_differ_on() {
    let cobol = "       >>SOURCE FREE
        IDENTIFICATION DIVISION. PROGRAM-ID. P. DATA DIVISION. WORKING-STORAGE SECTION.
        EXEC SQL INCLUDE SQLCA END-EXEC. 01 N PIC S9(9) COMP.
        PROCEDURE DIVISION. EXEC SQL SELECT COUNT(*) INTO :N FROM W END-EXEC DISPLAY 'A' GOBACK.\n";
    let ddl = "CREATE TABLE W (ID INT PRIMARY KEY, AMOUNT DEC(7,2), TAG CHAR(3), STAMP TIMESTAMP)";
    let project = crate::project::Project::new(cobol).with("t.sql", ddl);
    let fixture = Fixture(project.with("java/Contract.java", include_str!("Contract.java")));
    fixture.run("--cobol-src src/p.cbl --java-src java --schema t.sql").ends(0);
    let refused = fixture.replay("java/Contract.java", "// Left to the driver", "rows.getBigDecimal(2, 0);", &[]);
    refused.ends(2).says("getBigDecimal that loses digits");
}
