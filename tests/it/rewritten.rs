//! The suite of a program tells it from a rewritten one, on the model alone.

use cobol_verify::design::{DesignOptions, Status, design};
use cobol_verify::encoding::Encoding;
use cobol_verify::hina::classify;
use cobol_verify::model;
use cobol_verify::program::{LoadOptions, Program};
use cobol_verify::sql::Schema;

fn load(storage: &str, procedure: &str, ddl: &str) -> Program {
    let folder = tempfile::tempdir().unwrap();
    let [cobol, schema] = ["P.cbl", "t.sql"].map(|name| folder.path().join(name));
    let source = format!(
        "       >>SOURCE FREE\nIDENTIFICATION DIVISION. PROGRAM-ID. P. ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION.
        FILE-CONTROL. SELECT F ASSIGN TO INFILE. DATA DIVISION. FILE SECTION. FD F.
        01 R. 05 KIND PIC X. 05 ID-NO PIC X(3). 05 UNITS PIC 9(5). 05 PRICE PIC 9V999.
        WORKING-STORAGE SECTION. {storage}
        PROCEDURE DIVISION. OPEN INPUT F PERFORM UNTIL 1 = 0 READ F AT END STOP RUN END-READ\n{procedure}\nEND-PERFORM.\n"
    );
    std::fs::write(&cobol, source).unwrap();
    std::fs::write(&schema, ddl).unwrap();
    let schema = Schema::read(&Vec::from_iter((!ddl.is_empty()).then_some(schema)), Encoding::default()).unwrap();
    let program = Program::load(&cobol, &LoadOptions { schema, ..LoadOptions::default() }).unwrap();
    assert_eq!(program.not_understood, []);
    program
}

/// Each rewriting replaces one text of the procedure. Gives the mistakes that are ruled out.
#[track_caller]
fn assert_told_apart(storage: &str, procedure: &str, ddl: &str, rewritings: &[(&str, &str)]) -> Vec<String> {
    let program = load(storage, procedure, ddl);
    let suite = design(&program, &classify(&program), &DesignOptions::default()).unwrap();
    let outputs = |program: &Program| -> Vec<_> {
        let plain = suite.cases.iter().filter(|case| case.scenario.fault.is_none());
        plain.map(|case| model::run(program, &case.scenario, None, 10_000_000, &mut ()).outcome.outputs).collect()
    };
    let expected = outputs(&program);
    for (old, new) in rewritings {
        assert!(procedure.contains(old), "{old}");
        assert!(outputs(&load(storage, &procedure.replace(old, new), ddl)) != expected, "not told from {new}");
    }
    let ruled_out = suite.mutants.iter().filter(|(_, status)| matches!(status, Status::Impossible(_)));
    ruled_out.map(|(mutant, _)| mutant.mistake.clone()).collect()
}

#[test]
fn misplaced_statements_and_late_rounding_show_through_a_limit() {
    assert_told_apart(
        "01 PART PIC 9(7)V99. 01 TOTAL PIC 9(9)V99 VALUE 0. 01 EXACT PIC 9(9)V999 VALUE 0. 01 DIAL PIC 9(6).",
        "EVALUATE TRUE
         WHEN KIND = 'T' IF TOTAL > PRICE * 1000 DISPLAY 'OVER' END-IF MOVE 0 TO TOTAL EXACT
         WHEN UNITS = 4711 DISPLAY 'TEST'
         WHEN ID-NO = 'VIP' COMPUTE DIAL = FUNCTION MOD(UNITS + 7, 99999) DISPLAY DIAL
         WHEN OTHER COMPUTE PART ROUNDED = UNITS * PRICE ADD PART TO TOTAL
         END-EVALUATE",
        "",
        &[
            ("DISPLAY 'TEST'", "DISPLAY 'TEST' ADD PART TO TOTAL"),
            ("WHEN UNITS = 4711", "WHEN UNITS = 4711 AND ID-NO NOT = 'VIP'"),
            ("FUNCTION MOD(UNITS + 7, 99999)", "UNITS + 7"),
            ("ADD PART TO TOTAL", "COMPUTE EXACT = EXACT + UNITS * PRICE COMPUTE TOTAL ROUNDED = EXACT"),
            ("ADD PART TO TOTAL", "MOVE PART TO TOTAL"),
        ],
    );
}

#[test]
fn a_count_at_its_limit_has_other_records_among_its_own() {
    assert_told_apart(
        "01 GOOD PIC 999 VALUE 0. 01 LINES-USED PIC 99 VALUE 0. 01 NEEDED PIC 9. 01 CUT PIC XX.",
        "IF KIND NOT = 'G' DISPLAY 'REFUSED' EXIT PERFORM CYCLE END-IF
         IF GOOD > 24 DISPLAY 'CHEAP' END-IF ADD 1 TO GOOD
         MOVE 1 TO NEEDED IF UNITS = 4711 MOVE 2 TO NEEDED END-IF
         IF LINES-USED + NEEDED > 12 DISPLAY 'PAGE' MOVE 0 TO LINES-USED END-IF ADD NEEDED TO LINES-USED
         IF ID-NO = SPACES DISPLAY 'BLANK' ELSE DISPLAY ID-NO END-IF",
        "",
        &[
            ("DISPLAY 'REFUSED'", "DISPLAY 'REFUSED' ADD 1 TO GOOD"),
            ("LINES-USED + NEEDED >", "LINES-USED + 1 >"),
            ("IF ID-NO = SPACES", "MOVE ID-NO TO CUT IF CUT = SPACES"),
        ],
    );
}

#[test]
fn a_pattern_comes_twice_and_a_sum_of_earlier_records_is_met() {
    assert_told_apart(
        "01 TEXT-LINE PIC X(4). 01 OLD PIC 9(5) VALUE 0. 01 OLDER PIC 9(5) VALUE 0.",
        "IF KIND = 'R' MOVE R(1:4) TO TEXT-LINE INSPECT TEXT-LINE(2:) REPLACING ALL '~' BY '-' DISPLAY TEXT-LINE END-IF
         IF OLD > 9 AND OLDER > 9 AND PRICE * 7 > FUNCTION SUM(OLD OLDER) * 1.25 DISPLAY 'HIGH' END-IF
         MOVE OLD TO OLDER MOVE UNITS TO OLD",
        "",
        &[("REPLACING ALL", "REPLACING FIRST"), ("7 > FUNCTION", "7 >= FUNCTION")],
    );
}

#[test]
fn rows_compete_at_a_limit_and_dates_meet_a_months_end() {
    let ruled_out = assert_told_apart(
        "EXEC SQL INCLUDE SQLCA END-EXEC. 01 DUE PIC X(10). 01 TODAY PIC X(10). 01 KM PIC S9(9) COMP VALUE 0.
         01 SHOWN PIC 9(9). 01 LIFE PIC S9(4) COMP. 01 LIFE-IND PIC S9(4) COMP.",
        "EXEC SQL SELECT SEEN, LIFE INTO :TODAY, :LIFE :LIFE-IND FROM CAR WHERE ID = :ID-NO END-EXEC
         IF SQLCODE = 0
           IF LIFE-IND < 0 MOVE 12 TO LIFE END-IF
           EXEC SQL SELECT DONE + :LIFE MONTHS, KM INTO :DUE, :KM FROM VISIT WHERE ID = :ID-NO
             ORDER BY DONE DESC FETCH FIRST 1 ROW ONLY END-EXEC
           IF SQLCODE = 0 AND (DUE <= TODAY OR UNITS - KM >= 5000) DISPLAY 'DUE' END-IF
           MOVE KM TO SHOWN DISPLAY SHOWN(1:1)
         END-IF",
        "CREATE TABLE CAR (ID CHAR(3) PRIMARY KEY, SEEN DATE NOT NULL, LIFE SMALLINT CHECK (LIFE BETWEEN 0 AND 60));
         CREATE TABLE VISIT (ID CHAR(3) REFERENCES CAR, DONE DATE, KM INT NOT NULL CHECK (KM >= 0), PRIMARY KEY (ID, DONE))",
        &[
            ("LIFE-IND < 0", "LIFE-IND < 0 OR LIFE = 0"),
            ("DONE + :LIFE MONTHS", "DONE + (1 - DAY(DONE)) DAYS + :LIFE MONTHS + (DAY(DONE) - 1) DAYS"),
            ("MONTHS, KM", "MONTHS, (SELECT MAX(KM) FROM VISIT WHERE ID = :ID-NO)"),
        ],
    );
    assert!(ruled_out.iter().any(|it| it.contains("negative result in SHOWN")), "the CHECK is not used: {ruled_out:?}");
}

#[test]
fn texts_that_sql_takes_as_equal_differ_in_case() {
    assert_told_apart(
        "EXEC SQL INCLUDE SQLCA END-EXEC. 01 TWINS PIC S9(9) COMP.",
        "EXEC SQL SELECT COUNT(*) INTO :TWINS FROM BILL WHERE QTY = :UNITS AND UPPER(REF) = UPPER(:ID-NO) END-EXEC
         IF TWINS > 0 DISPLAY 'TWICE' END-IF",
        "CREATE TABLE BILL (NO INT PRIMARY KEY, QTY INT NOT NULL, REF CHAR(3) NOT NULL)",
        &[("UPPER(REF) = UPPER(:ID-NO)", "REF = :ID-NO")],
    );
}

#[test]
fn a_row_that_fails_one_comparison_neither_hides_nor_replaces_the_right_one() {
    assert_told_apart(
        "EXEC SQL INCLUDE SQLCA END-EXEC. 01 PCT PIC S9(3) COMP-3.",
        "EXEC SQL SELECT PCT INTO :PCT FROM RATE R WHERE ID = :ID-NO AND LEAST <= :UNITS
           AND SINCE = (SELECT MAX(SINCE) FROM RATE X WHERE X.ID = R.ID AND STATE = 'A')
           ORDER BY LEAST DESC FETCH FIRST 1 ROW ONLY END-EXEC
         IF SQLCODE = 0 DISPLAY PCT END-IF",
        "CREATE TABLE RATE (ID CHAR(3), SINCE DATE, LEAST INT, STATE CHAR NOT NULL, PCT DEC(3) NOT NULL,
           PRIMARY KEY (ID, SINCE, LEAST))",
        &[("STATE = 'A')", "STATE = 'A' AND X.LEAST <= :UNITS)"), (" AND STATE = 'A')", ") AND STATE = 'A'")],
    );
}
