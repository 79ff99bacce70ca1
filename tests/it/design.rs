//! What the designer reaches, rules out and leaves open, on the model alone.

use cobol_verify::config::Effort;
use cobol_verify::design::{Case, DesignOptions, Domain, Mutant, MutantKind, Status, Suite, Tier, design};
use cobol_verify::hina::classify;
use cobol_verify::program::{LoadOptions, Program};
use cobol_verify::scenario::{Channel, Scenario};

/// A program that runs `each` for every record of one file. Lines are in free format.
fn load(record: &str, storage: &str, each: &str) -> Program {
    let source = format!(
        "IDENTIFICATION DIVISION.\nPROGRAM-ID. P.\nENVIRONMENT DIVISION.\nINPUT-OUTPUT SECTION.\nFILE-CONTROL.\n\
         SELECT F ASSIGN TO INFILE FILE STATUS FS.\nDATA DIVISION.\nFILE SECTION.\nFD F.\n01 R {record}\n\
         WORKING-STORAGE SECTION.\n01 FS PIC XX.\n{storage}\nPROCEDURE DIVISION.\nMAIN.\nOPEN INPUT F\nREAD F\n\
         PERFORM UNTIL FS NOT = '00'\nPERFORM EACH\nREAD F\nEND-PERFORM\nSTOP RUN.\nEACH.\n{each}.\n"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("P.cbl"), source).unwrap();
    let program = Program::load(&folder.path().join("P.cbl"), &LoadOptions::default()).unwrap();
    assert_eq!(program.not_understood, []);
    program
}

fn suite(record: &str, storage: &str, each: &str) -> Suite {
    let program = load(record, storage, each);
    design(&program, &classify(&program), &DesignOptions::default()).unwrap()
}

#[track_caller]
fn status<'a>(suite: &'a Suite, description: &str) -> &'a Status {
    &suite.goals.iter().find(|goal| goal.description == description).expect(description).status
}

#[track_caller]
fn assert_all_covered(suite: &Suite) {
    let unmet = suite.goals.iter().filter(|goal| goal.subject.is_coverage() && !matches!(goal.status, Status::Met(_)));
    assert_eq!(unmet.map(|goal| &goal.description).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn values_are_traced_through_moves_arithmetic_and_text_verbs() {
    assert_all_covered(&suite(
        "PIC X(30).",
        "01 W. 05 A PIC S9(5)V99 COMP-3. 05 B PIC 9(6). 05 T PIC X(20).\n01 C PIC S9(9)V99.\n01 X PIC X(8).\n01 Y PIC X(8).",
        "MOVE R TO W\nCOMPUTE C = A * 3 + B\nIF C = 123456.78 AND FUNCTION MOD(B 97) = 1 DISPLAY 'SUM' END-IF\n\
         UNSTRING T DELIMITED BY '/' INTO X Y\nIF X = 'EXPRESS' AND Y = 'AIR' DISPLAY 'WORDS' END-IF",
    ));
}

#[test]
fn records_are_repeated_to_fill_a_table_and_one_more() {
    let suite = suite(
        ". 05 K PIC X(6).",
        "01 N PIC 9(4) VALUE 0.\n01 OLD PIC X(6) VALUE SPACES.",
        "IF K > OLD\nIF N < 250 ADD 1 TO N ELSE DISPLAY 'FULL ' K END-IF\nMOVE K TO OLD END-IF",
    );
    assert_all_covered(&suite);
}

#[test]
fn a_record_with_no_error_among_many_checks_is_found() {
    let checks: String = (1..=7).map(|n| format!("IF D({n}) NOT = {} ADD 1 TO ERRORS END-IF\n", n * 1111)).collect();
    assert_all_covered(&suite(
        ". 05 D PIC 9(4) OCCURS 7.",
        "01 ERRORS PIC 9.",
        &format!("MOVE 0 TO ERRORS\n{checks}IF ERRORS = 0 DISPLAY 'GOOD' END-IF"),
    ));
}

#[test]
fn a_trailer_agrees_with_a_total_that_has_overflowed() {
    let suite = suite(
        ". 05 KIND PIC X. 05 V PIC 9(6).",
        "01 HASH PIC 9(6) VALUE 0.",
        "IF KIND = 'D' ADD V TO HASH END-IF\nIF KIND = 'T'\nIF V NOT = HASH DISPLAY 'WRONG' END-IF\nMOVE 0 TO HASH END-IF",
    );
    let overflow = suite.mutants.iter().find(|(mutant, _)| mutant.kind == MutantKind::Overflow).unwrap();
    assert!(matches!(overflow.1, Status::Met(_)), "{overflow:?}");
}

#[test]
fn mistakes_of_rounding_and_of_double_are_exposed_below_a_cap() {
    let suite = suite(
        ". 05 PAY PIC 9(5)V99. 05 PERCENT PIC 99V9.",
        "01 DUE PIC 9(6)V99.",
        "COMPUTE DUE ROUNDED = PAY * PERCENT / 100\nIF DUE > 400 MOVE 400 TO DUE END-IF\nDISPLAY DUE",
    );
    let tested = suite.mutants.iter().filter(|(mutant, status)| {
        matches!(mutant.kind, MutantKind::Ties | MutantKind::FloatingArithmetic)
            && !matches!(status, Status::Impossible(_))
    });
    assert_eq!(tested.map(|(_, status)| matches!(status, Status::Met(_))).collect::<Vec<_>>(), [true; 3]);
}

#[test]
fn only_what_has_a_reason_is_impossible() {
    let suite = suite(
        ". 05 A PIC 99. 05 B PIC 99.",
        "01 N PIC 9(7) VALUE 0.",
        "IF A > 99 DISPLAY 'RANGE' END-IF\nIF A < B IF B < A DISPLAY 'BOTH' END-IF END-IF\n\
         IF A * A = 2 DISPLAY 'ROOT' END-IF\nADD 1 TO N ON SIZE ERROR DISPLAY 'WRAP' END-ADD.\nUNUSED.\nDISPLAY 'NEVER'",
    );
    assert!(
        matches!(status(&suite, "`IF A > 99` is true"), Status::Impossible(reason) if reason.contains("A is always from 0 to 99"))
    );
    assert!(matches!(status(&suite, "`IF B < A` is true"), Status::Impossible(_)));
    assert!(matches!(status(&suite, "paragraph UNUSED runs"), Status::Impossible(_)));
    assert!(matches!(status(&suite, "`ADD 1 TO N` takes ON SIZE ERROR"), Status::BeyondLimit(_)));
    assert!(matches!(status(&suite, "`IF A * A = 2` is true"), Status::Open(_)));
}

#[test]
fn a_store_that_nothing_reads_has_no_mutant() {
    let suite = suite(
        ". 05 A PIC 99.",
        "01 DEAD PIC 9.\n01 LIVE PIC 9.",
        "MOVE 1 TO DEAD LIVE\nIF A > 5 MOVE 2 TO LIVE END-IF\nMOVE A TO DEAD\nDISPLAY DEAD LIVE",
    );
    let dropped =
        |name| suite.mutants.iter().filter(|(mutant, _)| mutant.mistake == format!("does not set {name}")).count();
    assert_eq!((dropped("DEAD"), dropped("LIVE")), (1, 2));
}

#[test]
fn other_bytes_appear_only_where_an_outcome_needs_them() {
    let suite = suite(". 05 K PIC X(4).", "", "IF K = LOW-VALUES DISPLAY 'LOW' ELSE DISPLAY K END-IF");
    assert_all_covered(&suite);
    let has_other_bytes =
        |case: &&Case| case.scenario.inputs.values().flatten().flatten().any(|byte| !(b' '..=b'~').contains(byte));
    assert_eq!(suite.cases.iter().filter(has_other_bytes).map(|case| case.tier).collect::<Vec<_>>(), [Tier::Irregular]);
}

#[test]
fn a_record_takes_the_layout_of_the_group_that_it_is_copied_to() {
    let program = load(
        ". 05 FD-KEY PIC 9(4). 05 FILLER PIC X(6).",
        "01 W. 05 W-KEY PIC 9(4). 05 W-SUM PIC S9(5) COMP-3. 05 W-TEXT PIC X(3).\n01 REJECT. 05 WHOLE PIC X(10). 05 WHY PIC X(5).",
        "MOVE R TO W\nMOVE R TO WHOLE",
    );
    let fields: Vec<_> = program.datasets[0].layout.all_fields().iter().map(|field| field.name.to_string()).collect();
    assert_eq!(fields, ["W-KEY", "W-SUM", "W-TEXT"]);
}

#[test]
fn each_other_grouping_of_and_and_or_is_told_apart() {
    let suite = suite(". 05 A PIC X. 05 H PIC 9(3).", "", "IF A = 'Y' AND H > 0 OR A = 'L' DISPLAY 'DUE' END-IF");
    let regrouped = suite.mutants.iter().filter(|(mutant, _)| mutant.kind == MutantKind::Grouping);
    let killed = regrouped.filter(|(_, status)| matches!(status, Status::Met(_))).map(|(mutant, _)| &mutant.mistake);
    let expected = ["`A = 'Y' AND (H > 0 OR A = 'L')`", "`(A = 'Y' OR A = 'L') AND H > 0`"];
    assert_eq!(killed.cloned().collect::<Vec<_>>(), expected.map(|it| format!("groups the conditions as {it}")));
}

#[test]
fn a_total_that_is_only_ever_compared_is_put_at_its_limit() {
    let suite = suite(
        ". 05 KIND PIC X. 05 N PIC 9(9).",
        "01 HASH PIC 9(9) VALUE 0.",
        "EVALUATE KIND WHEN 'H' MOVE 0 TO HASH\nWHEN 'D' ADD N TO HASH\nWHEN 'T' IF N NOT = HASH DISPLAY 'WRONG' END-IF",
    );
    let dropped = suite.mutants.iter().filter(|(mutant, _)| mutant.kind == MutantKind::DroppedStatement);
    let alive = dropped.filter(|(_, status)| !matches!(status, Status::Met(_))).map(|(mutant, _)| &mutant.mistake);
    assert_eq!(alive.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_list_gets_a_fitting_piece_for_each_receiver() {
    assert_all_covered(&suite(
        "PIC X(40).",
        "01 A PIC X(7).\n01 B PIC X(9).\n01 C PIC X(5).\n01 A-N PIC 99.\n01 B-N PIC 99.",
        "MOVE SPACES TO C\nUNSTRING R DELIMITED BY ';' INTO A COUNT A-N B COUNT B-N C\n\
         IF A-N = 7 AND B-N = 9 AND C IS NUMERIC DISPLAY 'WHOLE' END-IF",
    ));
}

#[test]
fn a_period_between_two_dates_is_met_to_the_day() {
    assert_all_covered(&suite(
        ". 05 OPENED PIC 9(8). 05 CLOSED PIC 9(8).",
        "01 SPAN PIC S9(7).",
        "COMPUTE SPAN = FUNCTION INTEGER-OF-DATE(CLOSED) - FUNCTION INTEGER-OF-DATE(OPENED)\n\
         IF SPAN = 1461 DISPLAY 'FOUR YEARS' END-IF",
    ));
}

#[test]
fn every_limit_of_many_rules_is_met_where_it_decides() {
    let rule =
        |n| format!("IF A({}) > {} AND C({}) = 'K{n}' DISPLAY 'RULE {n}' END-IF\n", n % 7 + 1, n * 97, n % 5 + 1);
    let rules: String = (1..=30).map(rule).collect();
    let program = load(". 05 A PIC 9(5) OCCURS 7. 05 C PIC X(3) OCCURS 5.", "", &rules);
    let options = DesignOptions { effort: Effort::Quick, ..DesignOptions::default() };
    let suite = design(&program, &classify(&program), &options).unwrap();
    let boundaries = suite.mutants.iter().filter(|(mutant, _)| mutant.kind == MutantKind::Boundary);
    assert_eq!(boundaries.filter(|(_, status)| matches!(status, Status::Met(_))).count(), 30);
}

#[test]
fn a_long_scenario_of_the_users_counts_whole_and_starts_the_search_in_parts() {
    let program = load(
        ". 05 A PIC 9(9).",
        "01 N PIC 9(4) VALUE 0.",
        "ADD 1 TO N\nDISPLAY N\nIF FUNCTION MOD(A * A * A, 999999937) = 751987768 DISPLAY 'RARE' END-IF",
    );
    let inputs = [(Channel::File("INFILE".into()), vec![b"123456789".to_vec(); 10_001])].into();
    let given = vec![("month".into(), Scenario { inputs, fault: None })];
    let suite = design(&program, &classify(&program), &DesignOptions { given, ..DesignOptions::default() }).unwrap();
    let own = suite.cases.iter().position(|case| case.is_given).unwrap();
    assert_eq!(suite.cases[own].scenario.record_count(), 10_001);
    let overflow = suite.mutants.iter().find(|(mutant, _)| mutant.kind == MutantKind::Overflow).unwrap();
    assert_eq!(overflow.1, Status::Met(own));
    let is_rare = |case: &&Case| case.scenario.inputs.values().flatten().any(|it| it == b"123456789");
    assert!(suite.cases.iter().filter(is_rare).any(|case| case.scenario.record_count() < 100));
}

fn longest(suite: &Suite) -> usize {
    suite.cases.iter().map(|case| case.scenario.record_count()).max().unwrap()
}

#[test]
fn a_wide_total_gets_past_an_int_and_a_file_past_a_thousand_records() {
    let suite = suite(". 05 N PIC 9(8).", "01 TOTAL PIC 9(13) VALUE 0.", "ADD N TO TOTAL\nDISPLAY TOTAL");
    let total = |case: &Case| -> u64 {
        case.scenario.inputs.values().flatten().map(|it| str::from_utf8(it).unwrap().parse::<u64>().unwrap()).sum()
    };
    assert!(suite.cases.iter().map(total).max() > Some(u32::MAX.into()));
    assert!((1025..=3000).contains(&longest(&suite)));
    assert!((1025..=3000).contains(&longest(&self::suite("PIC X(4).", "", "DISPLAY R"))));
}

#[test]
fn a_table_of_constants_gives_its_codes_to_the_field_that_is_looked_up() {
    let program = load(
        ". 05 CUR PIC XXX.",
        "01 V PIC X(12) VALUE 'USD1EUR2JPY3'.\n01 REDEFINES V. 05 E OCCURS 3 INDEXED I. 10 C PIC XXX. 10 RATE PIC 9.",
        "SET I TO 1\nSEARCH E WHEN C(I) = CUR DISPLAY RATE(I)",
    );
    let domain = Domain::new(&program);
    let input = &domain.inputs[0];
    assert_eq!(input.profile(input.fields[0]).codes, [b"USD", b"EUR", b"JPY"]);
}

#[test]
fn a_change_that_an_earlier_check_refuses_is_made_good() {
    let checks: String = (1..=4).map(|n| format!("IF D({n}) > AGE * {n} - 16 GO TO DONE END-IF\n")).collect();
    let work = "ADD 1 TO T\n".repeat(8);
    let suite = suite(
        ". 05 AGE PIC 999. 05 D PIC 999 OCCURS 4.",
        "01 T PIC 9(9) VALUE 0.",
        &format!("PERFORM RATE THRU DONE.\nRATE.\n{checks}{work}IF AGE = 17 DISPLAY 'YOUNG ' T END-IF.\nDONE.\nEXIT"),
    );
    assert!(matches!(status(&suite, "`IF AGE = 17` is true"), Status::Met(_)));
}

#[test]
fn errors_that_one_paragraph_finds_in_several_fields_are_all_mended() {
    let place = |n| format!("MOVE Z({n}) TO ZIP\nPERFORM VET\n");
    let suite = suite(
        ". 05 Z PIC X(6) OCCURS 4.",
        "01 ERRORS PIC 99.\n01 ZIP. 05 AREA-CODE PIC XX. 05 TOWN PIC XXX. 05 TAIL PIC X.",
        &format!(
            "MOVE 0 TO ERRORS\n{}IF ERRORS = 0 DISPLAY 'GOOD' END-IF.\nVET.\nEVALUATE TRUE\nWHEN TOWN NOT NUMERIC\n\
             WHEN TAIL NOT = '/'\nWHEN AREA-CODE < 'KA'\nWHEN AREA-CODE > 'KF'\nADD 1 TO ERRORS END-EVALUATE",
            (1..=4).map(place).collect::<String>()
        ),
    );
    assert!(matches!(status(&suite, "`IF ERRORS = 0` is true"), Status::Met(_)));
}

#[test]
fn every_two_rules_apply_together_to_a_record_that_is_not_refused() {
    const RULES: usize = 12;
    let rule = |n| format!("IF A({n}) = {} AND B({n}) = {} ADD {n} TO T END-IF\n", 100 + n, 200 + n);
    let rules: String = (1..=RULES).map(rule).collect();
    let suite = suite(
        &format!(". 05 KIND PIC X. 05 OCCURS {RULES}. 10 A PIC 999. 10 B PIC 999."),
        "01 T PIC 999.",
        &format!("IF KIND = 'K'\nMOVE 0 TO T\n{rules}DISPLAY T END-IF"),
    );
    let records = || suite.cases.iter().flat_map(|case| case.scenario.inputs.values().flatten());
    let applies = |record: &[u8], n: usize| record[6 * n - 5..][..6] == *format!("{}{}", 100 + n, 200 + n).as_bytes();
    let pairs = (1..=RULES).flat_map(|one| (1..one).map(move |other| [other, one]));
    let is_met = |pair: &[usize; 2]| records().any(|it| it[0] == b'K' && pair.iter().all(|&n| applies(it, n)));
    assert_eq!(pairs.filter(|pair| !is_met(pair)).collect::<Vec<_>>(), [[0; 2]; 0]);
}

#[test]
fn a_search_with_go_to_and_a_table_that_fills_itself_meet_their_items() {
    let suite = suite(
        ". 05 N PIC 99. 05 C PIC XXX.",
        "01 MESSAGE-TEXT PIC X(9).\n01 I PIC 99.\n01 USED PIC 99 VALUE 0.\n01 T. 05 E PIC XXX OCCURS 4.",
        "MOVE SPACES TO MESSAGE-TEXT\nPERFORM VET THRU DONE\nIF MESSAGE-TEXT NOT = SPACES DISPLAY MESSAGE-TEXT END-IF.\n\
         VET.\nIF N NOT NUMERIC MOVE 'NO NUMBER' TO MESSAGE-TEXT GO TO DONE.\nMOVE 0 TO I.\n\
         LOOK.\nADD 1 TO I\nIF I > 4 MOVE 'FULL' TO MESSAGE-TEXT GO TO DONE.\n\
         IF I > USED ADD 1 TO USED MOVE C TO E(I) GO TO DONE.\nIF E(I) NOT = C GO TO LOOK.\nDISPLAY I.\nDONE.\nEXIT",
    );
    let ids = |is_wanted: fn(&Status) -> bool| {
        Vec::from_iter(suite.items.iter().filter(|item| is_wanted(&item.status)).map(|item| item.id.as_str()))
    };
    assert_eq!(ids(|status| matches!(status, Status::Open(_))), [""; 0]);
    assert!(ids(|status| matches!(status, Status::Met(_))).contains(&"IN-T002"));
}

#[test]
fn words_get_the_lengths_that_the_program_counts() {
    let suite = suite(
        "PIC X(70).",
        "01 A PIC X(30). 01 B PIC X(30). 01 PACKED PIC X(30). 01 SHOWN PIC X(24).\n01 N PIC 99. 01 I PIC 99. 01 KEPT PIC 99.",
        "MOVE 0 TO N KEPT\nUNSTRING R DELIMITED BY ',' INTO A COUNT N B\nPERFORM VARYING I FROM 1 BY 1 UNTIL I > 30\n\
         IF B(I:1) NOT = SPACE ADD 1 TO KEPT MOVE B(I:1) TO PACKED(KEPT:1) END-IF END-PERFORM\n\
         IF A NOT = SPACES AND N = 17 AND KEPT = 3 DISPLAY 'BOTH' END-IF\n\
         STRING 'TO ' DELIMITED SIZE B DELIMITED SPACE INTO SHOWN ON OVERFLOW DISPLAY 'CUT' END-STRING",
    );
    assert_all_covered(&suite);
    let fit = suite.goals.iter().find(|goal| goal.description.starts_with("the text just fits")).unwrap();
    assert!(matches!(fit.status, Status::Met(_)), "{fit:?}");
}

#[test]
fn a_piece_of_a_list_is_a_date_and_another_has_check_digits() {
    assert_all_covered(&suite(
        "PIC X(40).",
        "01 A PIC X(12). 01 B PIC X(10). 01 D. 05 Y PIC X(4). 05 M PIC XX. 05 DD PIC XX.\n01 DAY-NO REDEFINES D PIC 9(8).\n\
         01 ABC PIC X(16) VALUE '0123456789ABCDEF'. 01 I PIC 99. 01 N PIC 99. 01 S PIC 9(6).",
        "MOVE SPACES TO A B D MOVE 0 TO S\nUNSTRING R DELIMITED BY ',' INTO A B\nUNSTRING B DELIMITED BY '/' INTO DD M Y\n\
         PERFORM VARYING I FROM 1 BY 1 UNTIL I > 12 MOVE 0 TO N\nINSPECT ABC TALLYING N FOR CHARACTERS BEFORE A(I:1)\n\
         COMPUTE S = FUNCTION MOD(S * 10 + N, 97) END-PERFORM\nIF A NUMERIC AND S = 1 AND D NUMERIC\n\
         IF FUNCTION TEST-DATE-YYYYMMDD(DAY-NO) = 0 DISPLAY 'GOOD' END-IF END-IF",
    ));
}

#[test]
fn a_batch_whose_count_agrees_is_followed_past_an_overflow_and_to_a_tie() {
    let suite = suite(
        ". 05 KIND PIC X. 05 V PIC 9(5). 05 C PIC 99. 05 H PIC 9(6).",
        "01 HASH PIC 9(6) VALUE 0. 01 N PIC 99 VALUE 0. 01 GOOD PIC 99 VALUE 0. 01 BAD PIC 99 VALUE 0.",
        "IF KIND = 'D' ADD V TO HASH ADD 1 TO N IF C = 7 ADD 1 TO GOOD ELSE ADD 1 TO BAD END-IF END-IF\n\
         IF KIND = 'T'\nIF C = N IF H NOT = HASH DISPLAY 'WRONG' ELSE\n\
         IF BAD < 3 OR BAD <= GOOD DISPLAY 'GOOD' END-IF END-IF END-IF\n\
         MOVE 0 TO HASH N GOOD BAD END-IF",
    );
    assert_all_covered(&suite);
    let is_of_hash = |mutant: &Mutant| mutant.kind == MutantKind::Overflow && mutant.mistake.contains("HASH");
    let overflow = suite.mutants.iter().find(|(mutant, _)| is_of_hash(mutant)).unwrap();
    assert!(matches!(overflow.1, Status::Met(_)), "{overflow:?}");
}

#[test]
fn the_last_decimal_of_a_rate_shows_through_a_large_amount_and_at_a_limit() {
    let suite = suite(
        ". 05 LOAN PIC 9(11)V99. 05 RATE PIC 99V999. 05 OURS PIC 9(7)V99. 05 THEIRS PIC 9(7)V99.",
        "01 MONTHLY PIC 9V9(10). 01 DUE PIC 9(11). 01 ALLOWED PIC 9(5)V99.",
        "COMPUTE MONTHLY = RATE / 1200\nCOMPUTE DUE = LOAN * MONTHLY DISPLAY DUE\nCOMPUTE ALLOWED ROUNDED = OURS * .001\n\
         IF ALLOWED > 25 MOVE 25 TO ALLOWED END-IF\nIF THEIRS - OURS > ALLOWED DISPLAY 'OPEN' END-IF",
    );
    for mistake in ["rounds MONTHLY where COBOL cuts it", "cuts ALLOWED where COBOL rounds it"] {
        let (_, status) = suite.mutants.iter().find(|(mutant, _)| mutant.mistake == mistake).unwrap();
        assert!(matches!(status, Status::Met(_)), "{mistake}: {status:?}");
    }
}
