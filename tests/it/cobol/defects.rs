//! The defects of GnuCOBOL that `docs/cobol.md` lists.

use cobol_verify::runner::versions::Gnucobol;
use cobol_verify::scenario::Scenario;

use super::{displayed, lines, load, program};

#[test]
fn the_model_imitates_what_gnucobol_does_with_search_operands_and_limits() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 G VALUE 'abc'. 02 T PIC X OCCURS 3 INDEXED BY IX. 01 K PIC 99 VALUE 50.
        01 A PIC 99 VALUE 3. 01 B PIC 99 VALUE 10. 01 X PIC X(6) VALUE 'a.b,c.'.",
        "SEARCH T VARYING K WHEN T(IX) = 'c' DISPLAY K.
        ADD A TO A B. DISPLAY B.
        INSPECT X REPLACING CHARACTERS BY '1' BEFORE '.' AFTER ',' CHARACTERS BY '2' AFTER ',' BEFORE '.'. DISPLAY X.
        EVALUATE K WHEN ANY WHEN 1 DISPLAY 'any'.",
    );
    assert_eq!(displayed(&source), ["03", "16", "a.b,2.", "any"]);
}

#[test]
fn the_model_is_right_where_gnucobol_is_not() {
    // Each with what is right, and what 3.1 and 3.2 show.
    let cases = [
        ("INSPECT 'A' TALLYING SMALL FOR ALL 'A' DISPLAY SMALL", ["00000", "00100", "00100"]),
        ("IF ZONED < -100 DISPLAY 'less' ELSE DISPLAY 'more'", ["more", "less", "more"]),
        (
            "COMPUTE WIDE = 12345678 * 12345678 * 12345678 / 1000000 DISPLAY WIDE",
            ["001881675960266558", "000000108064748184", "001881675960266558"],
        ),
        (
            "ADD 100 TO SCALED MOVE SCALED TO WIDE DISPLAY WIDE",
            ["000000000000000300", "00000000000000?100", "000000000000000300"],
        ),
        ("ADD 2 TO MOST NOT ON SIZE ERROR CONTINUE END-ADD DISPLAY MOST", ["+32767", "-32767", "-32767"]),
        ("IF BARE = 0.25 CONTINUE END-IF DISPLAY BARE(1:)", ["0{", "00", "00"]),
        (
            "OPEN OUTPUT F WRITE R FROM 'r' CLOSE F OPEN INPUT F START F INVALID DISPLAY 'none' START F KEY > K INVALID CONTINUE END-START\nNOT INVALID DISPLAY 'found'",
            ["found", "none", "none"],
        ),
        ("MOVE -5 TO DEBIT MOVE DEBIT TO ZONED DISPLAY ZONED", ["05-", "05+", "05+"]),
        ("COMPUTE MONEY = 1.25 DISPLAY MONEY", [" $1.25", " $1.00", " $1.00"]),
    ];
    let source = program(
        "INPUT-OUTPUT SECTION. FILE-CONTROL. SELECT F ASSIGN TO FF RELATIVE ACCESS DYNAMIC RELATIVE KEY K.",
        "FILE SECTION. FD F. 01 R PIC X. WORKING-STORAGE SECTION. 01 K PIC 9 VALUE 1. 01 BARE PIC S9V9.
        01 SMALL PIC 99 COMP VALUE 99. 01 ZONED PIC S99.
        01 WIDE PIC 9(18). 01 SCALED PIC 999PP COMP-3 VALUE 200. 01 DEBIT PIC ZZ9DB. 01 MONEY PIC $$$.$$.
        01 MOST PIC S9(4) COMP-5 VALUE 32767.",
        &cases.map(|(sentence, _)| format!("{sentence}.\n")).concat(),
    );
    let runs = load(&source).run(&Scenario::default());
    let column = |index: usize| cases.map(|(_, shown)| shown[index].to_owned()).to_vec();
    let version = if Gnucobol::installed().is_3_1 { 1 } else { 2 };
    assert_eq!([lines(&runs.model), lines(&runs.reference)], [column(0), column(version)]);
}

#[test]
fn a_packed_total_has_no_more_digits_than_its_picture() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 EVEN PIC 9(4) COMP-3 VALUE 9999. 01 ODD PIC 999 COMP-3 VALUE 998.
        01 G. 05 OWED PIC S9(8) COMP-3 OCCURS 2 VALUE -99999999. 05 WIDE PIC S9(12) COMP-3 VALUE -999999999999.
        01 PART PIC S9(8) VALUE -50000000.",
        "ADD 1 TO EVEN ODD IF EVEN = 0 DISPLAY 'zero' END-IF DISPLAY ODD.
        ADD PART TO OWED(1) WIDE SUBTRACT 50000000 FROM OWED(2)
        IF G = X'049999999D049999999D0000049999999D' DISPLAY 'cut'.",
    );
    assert_eq!(displayed(&source), ["zero", "999", "cut"]);
}

#[test]
fn a_table_with_a_key_may_lie_in_a_filler() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 V PIC X(6) VALUE 'A1B2C3'.
        01 FILLER REDEFINES V. 03. 05 E OCCURS 3 ASCENDING KEY K INDEXED BY IX. 10 K PIC X. 10 N PIC 9.",
        "SEARCH ALL E WHEN K(IX) = 'C' DISPLAY N(IX).",
    );
    assert_eq!(displayed(&source), ["3"]);
}

#[test]
fn cancel_leaves_the_constants_of_its_source_alone() {
    let procedure = "CALL 'SUB' CANCEL 'SUB' COMPUTE A = A + 100 DISPLAY A STOP RUN. END PROGRAM MAIN.
        IDENTIFICATION DIVISION. PROGRAM-ID. SUB. PROCEDURE DIVISION. GOBACK. END PROGRAM SUB.";
    assert_eq!(displayed(&program("", "WORKING-STORAGE SECTION. 01 A PIC 999.", procedure)), ["100"]);
}

#[test]
fn what_only_3_2_gets_wrong_is_repaired() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 G. 02 T PIC X(6) OCCURS 3. 01 I PIC 9 VALUE 3. 01 Z PIC 9 VALUE 0. 01 N PIC 99.",
        "MOVE FUNCTION LENGTH(G(I:)) TO N DISPLAY N. MOVE FUNCTION BYTE-LENGTH(T OF G (I) (2:I)) TO N DISPLAY N.
        IF FUNCTION LENGTH(G(2:4)) = 4 DISPLAY 'four'.
        COMPUTE N = I / Z * 0 ON SIZE ERROR DISPLAY 'E'.",
    );
    assert_eq!(displayed(&source), ["16", "03", "four", "E"]);
}
