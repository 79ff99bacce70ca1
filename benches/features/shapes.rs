//! Writes programs that have very many of one thing, which is where work that grows as a square would show.

use std::fs;
use std::path::Path;

/// The lines that each part of a program gets for each of its things, with `#` for the thing's number.
#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    record: &'static str,
    after_record: &'static str,
    storage: &'static str,
    statements: &'static str,
    performed: &'static str,
}

const PLAIN: Shape = Shape { name: "", record: "", after_record: "", storage: "", statements: "", performed: "" };
const FIELD: &str = "05 FIELD-# PIC 9(5).";

pub const SHAPES: [Shape; 7] = [
    Shape { name: "dense", statements: "IF AMOUNT = #\n    ADD # TO TOTAL\nEND-IF", ..PLAIN },
    Shape { name: "RENAMES", record: FIELD, after_record: "66 OTHER-# RENAMES FIELD-#.", ..PLAIN },
    Shape {
        name: "REDEFINES",
        record: "05 VIEW-# REDEFINES AMOUNT.\n    10 LEFT-# PIC 9(3).\n    10 RIGHT-# PIC XX.",
        statements: "IF AMOUNT = # ADD LEFT-# TO TOTAL END-IF",
        ..PLAIN
    },
    Shape {
        name: "key breaks",
        record: FIELD,
        storage: "01 LAST-# PIC 9(5).\n01 SUM-# PIC 9(9).",
        statements: "IF FIELD-# NOT = LAST-#\n    MOVE SUM-# TO TOTAL WRITE RESULT\n    \
                     MOVE 0 TO SUM-# MOVE FIELD-# TO LAST-#\nEND-IF\nADD AMOUNT TO SUM-#",
        ..PLAIN
    },
    Shape {
        name: "one work field",
        record: FIELD,
        statements: "MOVE FIELD-# TO WORK-FIELD\nIF WORK-FIELD > #\n    ADD 1 TO TOTAL\nEND-IF",
        ..PLAIN
    },
    Shape {
        name: "one performed section",
        statements: "IF AMOUNT = #\n    PERFORM SHARED\nEND-IF",
        performed: "PART-#.\n    MOVE # TO TOTAL.",
        ..PLAIN
    },
    Shape {
        name: "dynamic CALLs",
        storage: "01 CALLED-# PIC X(8) VALUE 'S#'.",
        statements: "CALL CALLED-# USING TOTAL",
        ..PLAIN
    },
];

impl Shape {
    pub fn write(&self, path: &Path, lines: usize) {
        let parts = [self.record, self.after_record, self.storage, self.statements, self.performed];
        let count = lines / parts.iter().flat_map(|part| part.lines()).count();
        let [record, after_record, storage, statements, performed] = parts.map(|part| {
            let each = (0..count).filter(|_| !part.is_empty());
            each.map(|at| part.replace('#', &at.to_string()) + "\n").collect::<String>()
        });
        let text = format!(
            "IDENTIFICATION DIVISION. PROGRAM-ID. SHAPE.
ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT ORDERS ASSIGN TO ORDERS.
SELECT RESULTS ASSIGN TO RESULTS.
DATA DIVISION. FILE SECTION.
FD ORDERS. 01 ORDER-RECORD. 05 AMOUNT PIC 9(5).
{record}{after_record}FD RESULTS. 01 RESULT. 05 TOTAL PIC 9(9).
WORKING-STORAGE SECTION.
01 IS-DONE PIC X VALUE 'N'. 01 WORK-FIELD PIC 9(5).
{storage}PROCEDURE DIVISION. MAIN SECTION.
OPEN INPUT ORDERS OUTPUT RESULTS
READ ORDERS AT END MOVE 'Y' TO IS-DONE END-READ
PERFORM UNTIL IS-DONE = 'Y'
{statements}WRITE RESULT
READ ORDERS AT END MOVE 'Y' TO IS-DONE END-READ
END-PERFORM
STOP RUN.
SHARED SECTION.
{performed}"
        );
        fs::write(path, text.lines().map(|line| format!("       {line}\n")).collect::<String>()).unwrap();
    }
}
