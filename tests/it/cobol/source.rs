//! Source formats, COPY and REPLACE, and the messages for source that cannot be read.

use cobol_verify::encoding::Encoding;
use cobol_verify::program::LoadOptions;
use cobol_verify::scenario::Scenario;
use cobol_verify::syntax::ReadOptions;

use super::{lines, load, load_files, program};

const FIXED: &str = "\
000100 IDENTIFICATION DIVISION.                                         MAIN0001
000200 PROGRAM-ID. MAIN.                                                MAIN0002
000300 AUTHOR. O'NEIL, WHO WRITES
000400     TWO LINES.
000500 DATA DIVISION.
000600 WORKING-STORAGE SECTION.
000700*01  OLD PIC X.
000800 01  TEXT-1 PIC X(31) VALUE                        'ABCDEFGHIJ    MAIN0008
000900-        'KLMNOP''Q'.
001000 01  AMOUNT PIC S9V9.
001100 PROCEDURE DIVISION.
001200     MOVE -1
001300-        .
001400-        5 TO AMO
001500-        UNT.
001600D    DISPLAY 'DEBUGGING'.
001700     DISPLAY TEXT-1, AMOUNT.
";

fn shown(files: &[(&str, &[u8])], encoding: Encoding) -> anyhow::Result<Vec<String>> {
    let options = LoadOptions { read: ReadOptions { encoding, ..ReadOptions::default() }, ..LoadOptions::default() };
    Ok(lines(&load_files(files, &options)?.model(&Scenario::default()).0))
}

fn with_copybooks(data: &str, procedure: &str, copybooks: &[(&str, &str)]) -> anyhow::Result<Vec<String>> {
    let main = program("", &format!("WORKING-STORAGE SECTION.\n{data}"), procedure);
    let files = [("MAIN.cbl", &main[..])].into_iter().chain(copybooks.iter().copied());
    shown(&files.map(|(name, text)| (name, text.as_bytes())).collect::<Vec<_>>(), Encoding::default())
}

#[test]
fn fixed_format_reads_the_same_however_it_was_saved() {
    let cp037: Encoding = "cp037".parse().unwrap();
    let cards: String = FIXED.lines().map(|line| format!("{line:80}")).collect();
    let saved = [
        FIXED.to_owned(),
        format!("\u{feff}{}\x1a", FIXED.replace('\n', "\r\n")),
        FIXED.replace('\n', "\n\n").trim_end().to_owned(),
        format!(" CBL APOST,NOSEQ\n{}", FIXED.replace("001000 ", "       EJECT\n001000 ")),
        FIXED.replace("001700     DISPLAY TEXT-1", "\t   display text-1"),
        FIXED.replace("001000 01  AMOUNT PIC", "\t01  AMOUNT\t\t\t\t\t\t\tPIC"),
    ];
    let saved = saved.iter().map(|text| (text.as_bytes().into(), Encoding::default()));
    for (bytes, encoding) in saved.chain([(cp037.write(&cards).unwrap(), cp037)]) {
        assert_eq!(shown(&[("MAIN.cbl", &bytes)], encoding).unwrap(), ["ABCDEFGHIJ    KLMNOP'Q         15-"]);
    }
}

#[test]
fn shift_jis_columns_are_bytes_and_second_bytes_are_no_symbols() {
    let line = format!("           DISPLAY '表ポ' 名.{}DISPLAY 'cut off'.", " ".repeat(43));
    let source = format!(
        "       PROGRAM-ID. MAIN.\n       DATA DIVISION.\n       WORKING-STORAGE SECTION.\n       01 名 PIC X VALUE 'ｱ'.\n       PROCEDURE DIVISION.\n{line}"
    );
    let bytes = Encoding::SHIFT_JIS.write(&source).unwrap();
    assert_eq!(shown(&[("MAIN.cbl", &bytes)], Encoding::SHIFT_JIS).unwrap(), ["\\x95\\\\x83|\\xB1"]);
    assert!(shown(&[("MAIN.cbl", &bytes)], Encoding::default()).unwrap_err().to_string().contains("--encoding"));
}

#[test]
fn copy_and_replace_work_on_text_words() {
    let copybooks = [
        ("outer.CPY", "01 :P:-A PIC X(N) VALUE 'abc'. 01 OLD-B PIC 9 VALUE 1.\nCOPY INNER."),
        ("Inner.copy", "01 C PIC X VALUE 'x'."),
    ];
    let data = "COPY OUTER REPLACING ==:P:== BY ==WS== ==(N)== BY ==(4)== LEADING ==OLD== BY ==NEW== 'x' BY 'y'.";
    let procedure = "REPLACE ==SAY ALL== BY ==DISPLAY WS-A NEW-B C==.\nSAY\nALL.\nREPLACE OFF. DISPLAY 'SAY ALL'.";
    assert_eq!(with_copybooks(data, procedure, &copybooks).unwrap(), ["abc 1y", "SAY ALL"]);
}

#[test]
fn each_mistake_is_shown_with_its_line_and_a_hint() {
    let deep = format!("01 A PIC 9 VALUE {}1.", "ALL\n".repeat(300));
    for (data, expected) in [
        ("COPY ABSENT.", &["copybook ABSENT was not found", "MAIN.cbl:5", "--copybook"][..]),
        ("COPY LOOP.", &["copybook LOOP copies itself", "LOOP.cpy:1"]),
        ("01 A PIC X VALUE 'open.", &["this literal does not end", "01 A PIC X VALUE 'open."]),
        (
            "01 A PIC X\n01 B PIC X.\n01 C PIC X OCCURS.",
            &["unexpected `01`", "MAIN.cbl:6", "MAIN.cbl:7", "a whole number"],
        ),
        ("01 A PIC Q(3).", &["PICTURE Q(3) is not valid"]),
        ("01 A REDEFINES B PIC X.", &["B cannot be redefined here"]),
        ("01 A. 02 B PIC X(9999) OCCURS 999999.", &["larger than the limit"]),
        ("SCREEN SECTION.", &["the SCREEN SECTION is not supported"]),
        (&deep, &["200 levels"]),
    ] {
        let message = with_copybooks(data, "STOP RUN.", &[("LOOP.cpy", "COPY LOOP.")]).unwrap_err().to_string();
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_statement_that_is_not_understood_stays_visible() {
    let loaded = load(&program("", "", "DISPLAY 'a'\nXML PARSE D\nMOVE 1 TO NOWHERE\nDISPLAY 'b'."));
    let found: Vec<_> = loaded.program.not_understood.iter().map(|each| (each.span.line, &each.message[..])).collect();
    assert_eq!(found, [(7, "unexpected `XML` in a statement"), (8, "NOWHERE is not defined")]);
}
