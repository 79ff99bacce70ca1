//! Parts of the language on which the model and the reference must agree, with the right value for each.

use cobol_verify::program::LoadOptions;
use cobol_verify::runner::versions::Gnucobol;
use cobol_verify::scenario::{End, Scenario};

use super::{displayed, file, lines, load, load_files, program};

#[test]
fn storage_starts_as_gnucobol_leaves_it() {
    let source = program(
        "INPUT-OUTPUT SECTION. FILE-CONTROL. SELECT F ASSIGN TO FF.",
        "FILE SECTION. FD F. 01 R. 02 RA PIC X VALUE 'A'. 02 RB PIC 9.
        WORKING-STORAGE SECTION. 01 N PIC 9.
        01 G. 02 A PIC S99. 02 B PIC S99 VALUE ZERO. 02 C PIC S99 VALUE 0. 02 D PIC Z9. 02 E PIC Z9 VALUE ZERO.",
        "DISPLAY R. DISPLAY G. IF A = 0 ADD B TO N. DISPLAY G.",
    );
    let runs = load(&source).run(&Scenario::default());
    let shown = |after_reading| ["\\x00\\x00", "00000{ 000", after_reading];
    assert_eq!(lines(&runs.model), shown("000{0{ 000"));
    assert_eq!(lines(&runs.reference), shown(if Gnucobol::installed().is_3_1 { "000{0{ 000" } else { "00000{ 000" }));
}

#[test]
fn a_number_that_is_none_is_not_zero() {
    let order = |left: &str| {
        format!(
            "EVALUATE TRUE WHEN {left} = 0 DISPLAY '=' WHEN {left} < 0 DISPLAY '<' WHEN OTHER DISPLAY '>' END-EVALUATE "
        )
    };
    let filled =
        ["LOW-VALUES", "SPACES", "HIGH-VALUES"].map(|it| format!("MOVE {it} TO G {}{}", order("N"), order("D")));
    let source = program("", "WORKING-STORAGE SECTION. 01 G. 02 N PIC 9(11). 02 D PIC 9V99.", &(filled.concat() + "."));
    let runs = load(&source).run(&Scenario::default());
    assert_eq!(lines(&runs.model).concat(), "<<<>>>");
    assert_eq!(lines(&runs.reference).concat(), if Gnucobol::installed().is_3_1 { "<<<>>>" } else { "=<==>>" });
}

#[test]
fn moves_that_overlap_and_tables_that_vary() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION.
        01 A VALUE 'ab    '. 02 HEAD PIC X(4). 02 PIC XX.
        01 REDEFINES A. 02 PIC XX. 02 TAIL PIC X(4).
        01 V. 02 N PIC 9 VALUE 1. 02 T PIC X OCCURS 1 TO 5 DEPENDING ON N.",
        "MOVE HEAD TO TAIL. DISPLAY A. MOVE '4wxyz' TO V. DISPLAY V. DISPLAY FUNCTION MAX(N * 2, (N + 6) / 2, - N).",
    );
    assert_eq!(displayed(&source), ["ababab", "4wxyz", "0000000008"]);
}

#[test]
fn an_alphabet_moves_high_and_low_values() {
    let source = program(
        "CONFIGURATION SECTION. OBJECT-COMPUTER. X PROGRAM COLLATING SEQUENCE OWN. SPECIAL-NAMES. ALPHABET OWN IS 'Z' 'A'.",
        "WORKING-STORAGE SECTION. 01 A PIC X. 01 B PIC X VALUE 'A'.",
        "MOVE LOW-VALUE TO A. DISPLAY A. IF A = LOW-VALUE AND A < B DISPLAY 'less'.",
    );
    assert_eq!(displayed(&source), ["Z", "less"]);
}

#[test]
fn called_programs_share_declaratives_and_return_codes() {
    let source = program(
        "INPUT-OUTPUT SECTION. FILE-CONTROL. SELECT F ASSIGN TO FF.",
        "FILE SECTION. FD F GLOBAL. 01 R PIC X. WORKING-STORAGE SECTION. 01 N PIC 99.",
        "DECLARATIVES. E SECTION. USE GLOBAL AFTER ERROR PROCEDURE ON INPUT. P. DISPLAY 'handled'. END DECLARATIVES.
        M SECTION. Q. CALL 'INNER'. CALL 'OTHER' RETURNING N. DISPLAY N. STOP RUN.
        IDENTIFICATION DIVISION. PROGRAM-ID. INNER. PROCEDURE DIVISION. OPEN INPUT F. MOVE 4 TO RETURN-CODE. GOBACK.
        END PROGRAM INNER. END PROGRAM MAIN.
        IDENTIFICATION DIVISION. PROGRAM-ID. 'OTHER'. PROCEDURE DIVISION. MOVE 12 TO RETURN-CODE. GOBACK.
        END PROGRAM 'OTHER'.",
    );
    let runs = load(&source).run(&Scenario::default());
    assert_eq!((runs.agreed(), runs.reference.end), (vec!["handled".into(), "12".into()], End::Exit(4)));
}

#[test]
fn date_services_convert_and_reject() {
    let days = |date: &str, pattern: &str| {
        format!(
            "MOVE '{date}' TO DT MOVE '{pattern}' TO PT CALL 'CEEDAYS' USING D P L FC\nMOVE L TO N MOVE NUM TO M DISPLAY N ' ' M.\n"
        )
    };
    let cases = [
        ("1988-05-16", "YYYY-MM-DD", "0148138 0000"),
        ("6/2/88", "MM/DD/YY", "0148155 0000"),
        ("88154", "YYDDD", "0148155 0000"),
        ("15 oct 1582", "DD MMM YYYY", "0000001 0000"),
        ("99991231", "YYYYMMDD", "3074324 0000"),
        ("15821014", "YYYYMMDD", "0000000 2513"),
        ("20230229", "YYYYMMDD", "0000000 2508"),
        ("20231301", "YYYYMMDD", "0000000 2517"),
        ("2023AB01", "YYYYMMDD", "0000000 2520"),
        ("202301", "YYYYMMDD", "0000000 2507"),
    ];
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 L PIC S9(9) BINARY. 01 W PIC S9(9) BINARY. 01 N PIC 9(7). 01 M PIC 9(4).
        01 D. 02 PIC S9(4) BINARY VALUE 12. 02 DT PIC X(12). 01 P. 02 PIC S9(4) BINARY VALUE 12. 02 PT PIC X(12).
        01 FC. 02 PIC XX. 02 NUM PIC S9(4) BINARY. 02 PIC X(8). 01 OUT PIC X(80). 01 SECS COMP-2.",
        &(cases.map(|(date, pattern, _)| days(date, pattern)).concat()
            + "MOVE 148138 TO L MOVE 'ZM/DD Mmm YY' TO PT CALL 'CEEDATE' USING L P OUT FC DISPLAY OUT(1:11).
            CALL 'CEEDYWK' USING L W OMITTED MOVE W TO M DISPLAY M.
            CALL 'CEELOCT' USING L SECS OUT FC DISPLAY OUT(1:17)."),
    );
    let expected = [&cases.map(|case| case.2)[..], &["5/16 May 88", "0002", "20250617143056780"]].concat();
    let loaded = load(&source);
    assert_eq!(loaded.run(&Scenario::default()).agreed(), expected);
    assert!(loaded.program.decisions.iter().all(|decision| !decision.counts()));
}

#[test]
fn a_program_with_no_source_is_named_or_recorded() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 NAME PIC X(8) VALUE 'LOOKUP'. 01 RATE PIC S9V99 VALUE 1. 01 G. 02 K PIC XX VALUE 'k1'.",
        "PERFORM 2 TIMES CALL NAME USING G RATE BY CONTENT 'GET' DISPLAY G RATE END-PERFORM. IF RETURN-CODE = 4 DISPLAY 'four'.",
    );
    let missing = load(&source).program.missing_programs;
    assert_eq!(missing.iter().map(|(name, span)| (&name[..], span.line)).collect::<Vec<_>>(), [("LOOKUP", 6)]);

    let options = LoadOptions { records_missing_calls: true, ..LoadOptions::default() };
    let loaded = load_files(&[("MAIN.cbl", source.as_bytes())], &options).unwrap();
    let runs =
        loaded.run(&Scenario { inputs: [(file("LOOKUP-REPLIES"), vec![b"k225J04".to_vec()])].into(), fault: None });
    assert_eq!(runs.agreed(), ["k2251-", "k2251-", "four"]);
    assert_eq!(runs.reference.outputs[&file("LOOKUP-CALLS")], b"000000001k110{GET000000002k225JGET");
}

#[test]
fn cancel_leaves_external_storage_alone() {
    let source = program(
        "",
        "",
        "CALL 'SUB' CANCEL 'SUB' CALL 'SUB' STOP RUN. END PROGRAM MAIN.
        PROGRAM-ID. SUB. DATA DIVISION. WORKING-STORAGE SECTION. 01 KEPT PIC 9 COMP EXTERNAL. 01 OWN PIC 9 VALUE 0.
        PROCEDURE DIVISION. ADD 1 TO KEPT OWN DISPLAY KEPT OWN GOBACK. END PROGRAM SUB.",
    );
    assert_eq!(displayed(&source), ["000011", "000021"]);
}

#[test]
fn alter_works_with_probes() {
    let procedure =
        "GATE. GO TO ONCE. ONCE. DISPLAY 'once'. ALTER GATE TO PROCEED TO LATER. GO TO GATE. LATER. DISPLAY 'later'.";
    assert_eq!(displayed(&program("", "", procedure)), ["once", "later"]);
}

#[test]
fn a_function_is_worked_out_once_for_all_targets() {
    let data = "WORKING-STORAGE SECTION. 01 A PIC XX VALUE 'ab'. 01 B PIC XX. 01 E PIC 9.9- VALUE '0.0-'. 01 N PIC S9.";
    let procedure = "MOVE FUNCTION REVERSE(A) TO A B. MOVE E TO N. DISPLAY A B N.";
    assert_eq!(displayed(&program("", data, procedure)), ["baba0-"]);
}

#[test]
fn a_result_that_is_cut_to_zero_is_neither_negative_nor_a_divisor() {
    let data = "WORKING-STORAGE SECTION. 01 A PIC SV99 COMP VALUE -0.05. 01 B PIC S9 VALUE -3. 01 P PIC S9 COMP-3.";
    let procedure = "MOVE FUNCTION MAX(A, B) TO P. DIVIDE A INTO A B. DISPLAY P B.";
    assert_eq!(displayed(&program("", data, procedure)), ["+03-"]);
}
