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
        program("", "WORKING-STORAGE SECTION. 01 CHAR PIC X VALUE '$'.", "DISPLAY CHAR").replace("MAIN.", "MAIN");
    let runs = load(&source).run(&Scenario::default());
    assert_eq!(runs.agreed(), ["$"]);
    assert!(
        runs.repairs[0].starts_with("CHAR is a name") && runs.repairs[1].contains("a period"),
        "{:?}",
        runs.repairs
    );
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
    let runs = load(&source).run(&Scenario::default());
    runs.agreed();
    assert_eq!(
        Encoding::SHIFT_JIS.decode(&runs.reference.outputs[&Channel::Stdout]),
        "表示　　　　　　　|\nyes\n表示Ｚ　　ア表示\nblank\n００７　　　ーーー\n"
    );
}

#[test]
fn a_part_of_a_national_item_is_refused_by_name() {
    let loaded = load(&program("", "WORKING-STORAGE SECTION. 01 KANA PIC N(3).", "DISPLAY KANA(2:1)."));
    let error = CobolBuild::compile(&loaded.program, &Default::default(), loaded.folder.path()).err().unwrap();
    assert!(
        error
            .to_string()
            .contains("MAIN.cbl:6: GnuCOBOL cannot run reference modification of the PIC N or G item KANA")
    );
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
