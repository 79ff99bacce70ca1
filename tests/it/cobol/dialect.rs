//! What IBM's compiler takes or does and GnuCOBOL does not.

use cobol_verify::config::Platform;
use cobol_verify::encoding::Encoding;
use cobol_verify::program::LoadOptions;
use cobol_verify::runner::cobol::CobolBuild;
use cobol_verify::scenario::{Channel, Scenario};

use super::{displayed, load, load_files, program};

#[test]
fn repairs_are_made_and_listed() {
    let source =
        program("", "WORKING-STORAGE SECTION. 01 KEPT PIC X VALUE '$'.", "DISPLAY KEPT").replace("MAIN.", "MAIN");
    let runs = load(&source).run(&Scenario::default());
    assert_eq!(runs.agreed(), ["$"]);
    assert!(
        runs.repairs[0].starts_with("KEPT is a name") && runs.repairs[1].contains("a period"),
        "{:?}",
        runs.repairs
    );
}

fn in_shift_jis(source: &str) -> String {
    let runs = load(source).run(&Scenario::default());
    runs.agreed();
    Encoding::SHIFT_JIS.decode(&runs.reference.outputs[&Channel::Stdout]).into()
}

#[test]
fn national_items_hold_shift_jis_and_pad_with_wide_spaces() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 名前 PIC N(3) VALUE N'表示'. 88 一致 VALUE N'表示'. 01 X PIC X(4).
        01 G. 02 A PIC N(2). 02 B PIC G(2) USAGE DISPLAY-1 VALUE SPACES. 02 J PIC N(2) JUSTIFIED RIGHT.",
        "DISPLAY 名前 G '|'. IF 一致 AND A = SPACE AND 名前 > A DISPLAY 'yes'.
        MOVE 名前 TO A X. MOVE 'Z' TO B. MOVE N'ｱ' TO J. DISPLAY G X.
        MOVE SPACES TO G. IF A = SPACES AND A = N'　' DISPLAY 'blank'.
        INITIALIZE G. MOVE ZERO TO A. MOVE 7 TO B. MOVE ALL N'ー' TO 名前. DISPLAY G 名前.",
    );
    assert_eq!(in_shift_jis(&source), "表示　　　　　　　|\nyes\n表示Ｚ　　ア表示\nblank\n００７　　　ーーー\n");
}

#[test]
fn parts_of_national_items_count_characters() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 名前 PIC N(4) VALUE N'山田太郎'. 01 I PIC 9 VALUE 2. 01 X PIC X(6).
        01 G. 02 T PIC N(3) OCCURS 2. 01 H. 02 T PIC X(3) VALUE 'abc'.",
        "DISPLAY 名前(2:1) 名前(I + 1:) T OF H(2:1) '|' FUNCTION LENGTH(名前(1:I)).
        MOVE 名前(I:I) TO T OF G(1) X. MOVE SPACES TO 名前(4:) MOVE 'A' TO X T OF G(I)(I:2) 名前(1:1). DISPLAY G 名前 X.
        PERFORM VARYING I FROM 4 BY -1 UNTIL 名前(I:1) NOT = SPACE CONTINUE END-PERFORM. DISPLAY I.
        EVALUATE 名前(1:1) WHEN N'山' DISPLAY 'no' WHEN 'A' DISPLAY 'yes'.
        MOVE ALL N'ー' TO 名前(I:) MOVE -7 TO 名前(1:1) STRING 名前(1:I) DELIMITED SIZE INTO T OF G(1)(2:) DISPLAY G.",
    );
    assert_eq!(in_shift_jis(&source), "田太郎b|0000000004\n田太　　Ａ　Ａ田太　A     \n3\nyes\n田７田　Ａ　\n");
}

#[test]
fn national_of_widens_and_display_of_narrows() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 W PIC N(5). 01 X PIC X(8) VALUE 'a1表'.",
        "MOVE FUNCTION NATIONAL-OF(X) TO W. DISPLAY W '|' FUNCTION DISPLAY-OF(W) '|' FUNCTION DISPLAY-OF(W(2:2)).
        IF FUNCTION NATIONAL-OF(X(1:4)) = W AND FUNCTION DISPLAY-OF(W) = X DISPLAY 'same'.",
    );
    assert_eq!(in_shift_jis(&source.replace("'a1表'", "X'6131955C'")), "ａ１表　　|a1表  |1表\nsame\n");
    let alone = "DISPLAY FUNCTION DISPLAY-OF(FUNCTION NATIONAL-OF('x y')).";
    assert_eq!(displayed(&program("", "", alone)), ["x y"]);
    let with_code_page = load(&program("", "", "DISPLAY FUNCTION NATIONAL-OF('x', 1208)."));
    assert!(with_code_page.program.not_understood[0].message.starts_with("NATIONAL-OF is not a function with so many"));
}

#[test]
fn what_cannot_fill_a_part_of_a_national_item_is_refused_by_name() {
    let loaded = load(&program("", "WORKING-STORAGE SECTION. 01 KANA PIC N(3).", "INITIALIZE KANA(2:1)."));
    let error = CobolBuild::compile(&loaded.program, &Default::default(), loaded.folder.path()).err().unwrap();
    let cause = "MAIN.cbl:6: GnuCOBOL cannot run INITIALIZE into a part of the PIC N or G item KANA";
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn conditions_that_gnucobol_rejects_are_written_out() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 A PIC 9 VALUE 0. 01 B PIC 9 VALUE 1.",
        "IF A IS ZERO AND B = 1 DISPLAY 'both'. IF NOT A NOT = B DISPLAY 'equal' ELSE DISPLAY 'other'.",
    );
    let runs = load(&source).run(&Scenario::default());
    assert_eq!(runs.agreed(), ["both", "other"]);
    assert!(runs.repairs[0].contains("written out"), "{:?}", runs.repairs);
}

#[test]
fn the_platform_decides_precision_order_and_editing() {
    let source = program(
        "CONFIGURATION SECTION. OBJECT-COMPUTER. IBM-370. SPECIAL-NAMES. C01 IS NEW-PAGE.",
        "WORKING-STORAGE SECTION. 01 U PIC 99 VALUE 7. 01 Z PIC 9 VALUE 0. 01 R PIC 99.99. 01 L PIC X VALUE 'a'.
        01 D PIC X VALUE '1'. 01 BIG PIC S9(5)V999 VALUE -10000.001. 01 E PIC -ZZZ9.99. 01 C PIC -$$$9.",
        "COMPUTE R ROUNDED = 1000 * (U / 1200). DISPLAY R.
        COMPUTE R = 3 * (U / Z) ON SIZE ERROR DISPLAY R.
        EVALUATE U / 2 WHEN 3 DISPLAY 'cut' WHEN OTHER DISPLAY 'exact'.
        IF L < D AND D < HIGH-VALUE DISPLAY 'EBCDIC' ELSE DISPLAY 'ASCII'.
        MOVE BIG TO E. MOVE U TO C. DISPLAY E C. COMPUTE C = - U. DISPLAY C. COMPUTE C = U. DISPLAY C.",
    );
    let on = |platform| {
        let options = LoadOptions { platform, ..LoadOptions::default() };
        load_files(&[("MAIN.cbl", source.as_bytes())], &options).unwrap().run(&Scenario::default()).agreed()
    };
    assert_eq!(on(Platform::Gnucobol), ["05.83", "05.83", "exact", "ASCII", "-0000.00-  $7", "-  $7", "-  $7"]);
    assert_eq!(on(Platform::Zos), ["05.00", "05.00", "cut", "EBCDIC", "    0.00   $7", "-  $7", "   $7"]);
}

#[test]
fn the_yen_is_a_currency_sign() {
    let source = program(
        "",
        "WORKING-STORAGE SECTION. 01 A PIC \\\\,\\\\9. 01 B PIC ¥¥9.",
        "MOVE 1234 TO A. MOVE 5 TO B. DISPLAY A B.",
    );
    assert_eq!(displayed(&source), ["\\1,234 \\5"]);
}

#[test]
fn the_time_of_the_build_is_a_constant() {
    let procedure = "MOVE WHEN-COMPILED TO T DISPLAY 'WHEN-COMPILED' T FUNCTION WHEN-COMPILED (3:19).";
    let source = program("", "WORKING-STORAGE SECTION. 01 T PIC X(17).", procedure);
    assert_eq!(displayed(&source), ["WHEN-COMPILED01/01/2500.00.00 25010100000000+0000"]);
}
