//! HINA types and their required items.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cobol_verify::config::Effort;
use cobol_verify::design::{DesignOptions, Status, design};
use cobol_verify::hina::{self, Category, Checklist, Classification, Method};
use cobol_verify::program::Program;
use cobol_verify::scenario::{Channel, Scenario};
use rayon::prelude::*;

use crate::project::Project;

const RECORD_LIMIT: usize = 3000;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/hina").join(name)
}

/// Each program, with the type that its first line names.
fn subtypes() -> Vec<(PathBuf, String)> {
    let typed = |path: PathBuf| {
        let kind = fs::read_to_string(&path).unwrap().lines().next().unwrap().trim_start_matches("*> ").to_owned();
        (path, kind)
    };
    fs::read_dir(fixture("subtypes")).unwrap().map(|entry| typed(entry.unwrap().path())).collect()
}

fn load(path: &Path) -> Program {
    Program::load(path, &Default::default()).unwrap()
}

fn load_text(source: &str) -> Program {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("p.cbl"), source).unwrap();
    load(&folder.path().join("p.cbl"))
}

fn source(name: &str) -> String {
    fs::read_to_string(fixture(&format!("subtypes/{name}.cbl"))).unwrap()
}

fn type_of(found: &Classification) -> String {
    format!("{}:{}", found.category, found.subtype)
}

/// The source with no comments, and a number for the name of every item, condition, file and paragraph.
fn anonymous(path: &Path) -> String {
    let program = load(path);
    let items = program.tree.items.iter().filter(|item| item.entry.span != program.units[0].tree[0].span);
    let data = items.flat_map(|item| item.entry.name.iter().chain(item.conditions.iter().map(|each| &each.name)));
    // What SQL and CICS supply is not in the source, so its names stay.
    let data = data.filter(|name| !["SQL", "DFH", "EIB"].iter().any(|start| name.starts_with(start)));
    let files = program.files.iter().flat_map(|file| [&file.name, &file.select.assign]);
    let names: Vec<_> = data.chain(files).chain(program.paragraphs.iter().map(|each| &each.name)).collect();
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let rename = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let number = names.iter().position(|name| name.eq_ignore_ascii_case(word));
        number.map_or(piece.to_owned(), |number| format!("Q{number}{}", &piece[word.len()..]))
    };
    let text = fs::read_to_string(path).unwrap();
    let code = text.split_inclusive('\n').filter(|line| !line.starts_with("*>"));
    code.flat_map(|line| line.split_inclusive(|c| !is_in_word(c))).map(rename).collect()
}

#[test]
fn every_subtype_is_recognised_whatever_its_names() {
    let mut seen = BTreeSet::new();
    for (path, expected) in subtypes() {
        let renamed = anonymous(&path);
        assert!(!renamed.contains("main-line") && !renamed.contains("-record"), "{renamed}");
        for program in [load(&path), load_text(&renamed)] {
            let found = hina::classify(&program);
            assert_eq!(type_of(&found), expected, "{}", path.display());
            assert!(found.is_certain() && found.method == Method::DataFlow && found.evidence[0].line > 0, "{found:?}");
        }
        seen.insert(expected);
    }
    let all = Category::ALL.iter().flat_map(|each| each.subtypes().iter().map(move |sub| format!("{each}:{sub}")));
    assert_eq!((seen.len(), seen), (35, all.collect()));
}

#[test]
fn a_program_with_no_shape_is_editing_by_default() {
    let found = hina::classify(&load_text("program-id. P.\nprocedure division.\n    display 'HELLO'."));
    assert_eq!((found.category, found.method, found.is_certain()), (Category::Editing, Method::Default, true));
}

#[test]
fn a_new_page_is_no_split() {
    let paged = source("splitting-25").replace("compute turn = 3 - turn", "write first-record from 'HEADING'");
    assert!(!hina::classify(&load_text(&paged)).shapes.contains(&Category::Splitting));
}

#[test]
fn the_size_of_a_split_is_read_from_any_form_of_its_test() {
    for (test, reset, size) in [("dealt > 39", 0, 40), ("dealt >= 41", 1, 40), ("not 7 > dealt", 0, 7)] {
        let text = source("splitting-25").replace("dealt = 25", test).replace("move 0", &format!("move {reset}"));
        assert_eq!(type_of(&hina::classify(&load_text(&text))), format!("splitting:{size}"), "{test}");
    }
}

/// The ids of the items that these files meet, without the common ones.
fn met(name: &str, files: &[(&str, &[&str])]) -> Vec<String> {
    let program = load_text(&source(name));
    let list = Checklist::new(&program, &hina::classify(&program), RECORD_LIMIT);
    let mut scenario = Scenario::default();
    for (name, keys) in files {
        let channel = Channel::File((*name).into());
        let length = program.datasets[program.dataset(&channel).unwrap()].max_length();
        scenario.inputs.insert(channel, keys.iter().map(|key| format!("{key:1<length$}").into_bytes()).collect());
    }
    let ids = list.met(&program, &scenario).into_iter().map(|item| list.items[item].id.clone());
    ids.filter(|id| !id.starts_with("COM")).collect()
}

#[test]
fn a_scenario_meets_only_the_items_that_it_shows() {
    let matched = |master, trans| met("matching-1-n", &[("MASTER", master), ("TRANS", trans)]);
    assert_eq!(matched(&["A", "B"], &["A", "B"]), ["MT-N001"]);
    assert_eq!(matched(&["A", "B"], &["B", "B"]), ["MT-N003", "MT-A002"]);
    assert_eq!(matched(&["A", "C"], &["A", "B", "C"]), ["MT-A006"]);
    assert_eq!(matched(&[], &["A"]), ["MT-A008"]);
    assert_eq!(matched(&["B", "A"], &["B", "A"]), [""; 0]);
    assert_eq!(
        met("key-break-totals", &[("INDATA", &["AA001", "AA002", "AA002"])]),
        ["KB-N004", "KB-N005", "KB-N006.2"]
    );
    assert_eq!(met("splitting-25", &[("INDATA", &["AA"; 26])]), ["SP-B005"]);
    assert_eq!(met("validation-without-duplicates", &[("INDATA", &["12X13"])]), ["VL-A002"]);
    assert_eq!(met("validation-without-duplicates", &[("INDATA", &["12312", "12313"])]), ["VL-N001", "VL-A001.2"]);
    assert_eq!(met("internal-table-search", &[("MASTER", &["A", "B"]), ("TRANS", &["B"])]), ["IN-T002", "ED-B002"]);
    assert_eq!(met("internal-sort", &[("TRANS", &["C", "B", "A"])]), ["IN-S002"]);
}

#[test]
fn an_item_is_exempt_only_where_it_cannot_be_met() {
    let exemption = |text: &str, id: &str| {
        let program = load_text(text);
        let list = Checklist::new(&program, &hina::classify(&program), RECORD_LIMIT);
        list.items.into_iter().find(|item| item.id == id).unwrap().exemption
    };
    let counting = source("matching-1-1");
    assert_eq!(exemption(&counting, "MT-B004"), None);
    assert!(exemption(&counting.replace("pic 99", "pic 9(7)"), "MT-B004").unwrap().contains("3000 records"));
    let checking = source("validation-without-duplicates");
    assert_eq!(exemption(&checking, "VL-A002"), None);
    let first_only = checking.replace("if in-month < 1 or > 12", "if problem = spaces and in-month > 12");
    assert!(exemption(&first_only, "VL-A002").unwrap().contains("no other field"));
}

#[test]
fn a_total_needs_to_overflow_only_if_so_many_records_can_fill_it() {
    let exemption = |digits: u8, on_break: &str| {
        let program = load_text(&format!(
            "IDENTIFICATION DIVISION. PROGRAM-ID. P.\nENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT F ASSIGN TO SALES.\nDATA DIVISION. FILE SECTION.\nFD F. 01 R. 05 SHOP PIC XX. 05 SOLD PIC 999.
WORKING-STORAGE SECTION. 01 OLD PIC XX. 01 TOTAL PIC 9({digits}).\n01 BONUS PIC 9({digits}). 01 RATE PIC 9(4).
PROCEDURE DIVISION.\nOPEN INPUT F.\nEACH.\nREAD F AT END STOP RUN.\nIF SHOP NOT = OLD\n{on_break}\nADD BONUS TO TOTAL
DISPLAY TOTAL RATE MOVE 0 TO TOTAL RATE\nMOVE SHOP TO OLD.\nADD SOLD TO TOTAL\nMOVE SOLD TO RATE ADD 9 TO RATE\nGO TO EACH.\n"
        ));
        let items = Checklist::new(&program, &hina::classify(&program), RECORD_LIMIT).items;
        items.into_iter().find(|item| item.id == "KB-B001").unwrap().exemption
    };
    let share = "COMPUTE BONUS = FUNCTION MIN(TOTAL SOLD)";
    assert!(exemption(8, share).unwrap().contains("3000 records"));
    assert_eq!([exemption(5, share), exemption(8, "COMPUTE BONUS = TOTAL * 2")], [None, None]);
}

#[test]
fn a_lookup_by_key_is_matching_and_its_template_keeps_the_index_sound() {
    let program = load(&fixture("lookup.cbl"));
    let found = hina::classify(&program);
    assert_eq!(found.category, Category::Matching);
    let (list, plain) = (Checklist::new(&program, &found, RECORD_LIMIT), hina::plain_scenario(&program));
    let corpus = list.corpus(&program, [&plain]);
    let (exempt, required): (Vec<_>, Vec<_>) =
        (0..list.items.len()).partition(|&item| list.items[item].exemption.is_some());
    for item in required {
        let scenario = list.candidates(&corpus, item).next().unwrap_or_else(|| panic!("{}", list.items[item].id));
        assert!(scenario.records(&Channel::File("MASTER".into())).windows(2).all(|two| two[0][..4] < two[1][..4]));
    }
    let ids: Vec<_> = exempt.into_iter().map(|item| &list.items[item].id).collect();
    assert_eq!(ids, ["MT-N003", "MT-A001", "MT-A010", "MT-A011", "MT-B004"]);
}

#[test]
fn the_designer_meets_every_required_item_of_every_subtype_that_can_run() {
    let options = DesignOptions { effort: Effort::Quick, ..Default::default() };
    subtypes().into_par_iter().for_each(|(path, _)| {
        let program = load(&path);
        let found = hina::classify(&program);
        if found.category != Category::Database {
            let items = design(&program, &found, &options).unwrap().items;
            let is_settled = |status: &Status| matches!(status, Status::Met(_) | Status::Impossible(_));
            let open: Vec<_> = items.iter().filter(|item| !is_settled(&item.status)).collect();
            assert!(open.is_empty() && items.len() > 2, "{}: {open:#?}", path.display());
        }
    });
}

#[test]
fn items_and_scores_are_measured_under_gnucobol() {
    for (name, items) in [("matching-1-1", 21), ("validation-with-duplicates", 8)] {
        let ran = Project::of_fixture(&format!("subtypes/{name}.cbl")).generate(&[]).ends(0);
        let report = ran.says(&format!("required items {items}/{items}")).says("quality score 100").report;
        assert!(report["hina"]["items"].as_array().unwrap().iter().all(|item| item["scenario"].is_string()));
        assert!(report["scores"]["dimensions"][4]["tally"].is_null(), "no Java was compared");
    }
}

#[test]
fn an_ambiguous_program_blocks_until_its_type_is_named() {
    let project = Project::of_fixture("ambiguous.cbl");
    let analysis = project.run(&["analyze", "--cobol-src", "src/p.cbl", "--json"]).ends(0).report;
    assert!(analysis["hina"]["confidence"].as_f64().unwrap() < 0.7 && analysis["hina"]["candidates"][1].is_object());
    let ran =
        project.generate(&[]).ends(2).says("matching:1:1 (52%)").says("key-break").says("if master-key = trans-key");
    let command = ran.report["error"]["next_step"].as_str().unwrap().split_once(" generate ").unwrap().1;
    let words: Vec<_> = ["generate"].into_iter().chain(command.split(' ')).collect();
    let report = project.run(&words).says("Measured under GnuCOBOL").report;
    assert_eq!([&report["hina"]["category"], &report["hina"]["method"]], ["matching", "override"]);
    project.generate(&["--hina-type", "マッチ"]).ends(2).says("is no HINA type");
}

#[test]
fn a_branching_program_needs_every_pair_and_the_gate_can_stop_before_the_run() {
    // No square ends in 2, which neither the search nor a proof can tell.
    let unmet = source("branching-if").replace("> 5000", "> 5000 or function mod (in-amount * in-amount, 10) = 2");
    let project = Project::new(&unmet);
    project.generate(&[]).ends(3).says("MC/DC pairs: 3/4, and 100% is needed");
    project.generate(&["--hina-type", "editing"]).ends(0);
    let project = project.with("cobol-verify.toml", "[gate]\nstop_before_run = true");
    project.generate(&[]).ends(3).says("so nothing was run").says("p.cbl:");
    assert!(!project.path("cobol-verify-out/scenarios").exists());
}

#[test]
fn a_control_card_has_no_duplicates_or_groups_and_a_count_of_months_is_no_split() {
    let program = load_text(
        "IDENTIFICATION DIVISION. PROGRAM-ID. P.\nENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT CARD ASSIGN TO CARD. SELECT LOANS ASSIGN TO LOANS.\nSELECT GOOD ASSIGN TO GOOD. SELECT BAD ASSIGN TO BAD.
DATA DIVISION. FILE SECTION.\nFD CARD. 01 RATE PIC XX.\nFD LOANS. 01 LOAN. 05 SUM-DUE PIC X(5). 05 LATE PIC X OCCURS 12.
FD GOOD. 01 G PIC X(17).\nFD BAD. 01 B PIC X(17).\nWORKING-STORAGE SECTION. 01 I PIC 99. 01 MONTHS PIC 99.\n01 OLD-RATE PIC XX.
PROCEDURE DIVISION.\nOPEN INPUT CARD LOANS OUTPUT GOOD BAD\nREAD CARD\nIF RATE NOT NUMERIC DISPLAY 'BAD RATE' STOP RUN.
EACH.\nREAD LOANS AT END STOP RUN.\nIF SUM-DUE NOT NUMERIC DISPLAY 'BAD SUM' GO TO EACH.\nMOVE 0 TO MONTHS
PERFORM VARYING I FROM 1 BY 1 UNTIL I > 12\nIF LATE(I) = 'Y' ADD 1 TO MONTHS END-IF\nEND-PERFORM
IF RATE NOT = OLD-RATE DISPLAY 'NEW' MOVE 0 TO MONTHS END-IF\nMOVE RATE TO OLD-RATE
IF MONTHS > 8 WRITE B FROM LOAN ELSE WRITE G FROM LOAN.\nGO TO EACH.\n",
    );
    let items = Checklist::new(&program, &hina::classify(&program), RECORD_LIMIT).items;
    let described =
        |start| Vec::from_iter(items.iter().filter(|it| it.id.starts_with(start)).map(|it| &it.description));
    assert_eq!(described("VL-A003"), ["two adjacent records of LOANS are duplicates"]);
    assert_eq!([described("SP-"), described("KB-")], [[""; 0]; 2]);
}

#[test]
fn a_check_fails_alone_though_another_reports_it_and_a_file_status_is_none() {
    let program = load_text(
        "IDENTIFICATION DIVISION. PROGRAM-ID. P.\nENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.
SELECT F ASSIGN TO ORDERS. SELECT LOG ASSIGN TO LOG STATUS FS.\nDATA DIVISION. FILE SECTION.
FD F. 01 R. 05 A PIC X. 05 B PIC X. 05 LOUD PIC X.\nFD LOG. 01 L PIC X(4).
WORKING-STORAGE SECTION. 01 FS PIC XX. 01 WHY PIC XX. 01 TAG PIC XX.\nPROCEDURE DIVISION.\nOPEN INPUT F OUTPUT LOG.
EACH.\nREAD F AT END STOP RUN.\nMOVE SPACES TO WHY TAG\nIF A NOT NUMERIC MOVE 'EA' TO WHY.\nIF B NOT NUMERIC MOVE 'EB' TO WHY.
IF FS NOT = '00' MOVE 'EF' TO WHY.\nIF WHY NOT = SPACES OR LOUD = 'Y'\nMOVE 'NB' TO TAG STRING TAG WHY DELIMITED SIZE INTO L WRITE L.
GO TO EACH.\n",
    );
    let list = Checklist::new(&program, &hina::classify(&program), RECORD_LIMIT);
    let scenario =
        Scenario { inputs: [(Channel::File("ORDERS".into()), vec![b"x1N".to_vec()])].into(), ..Default::default() };
    let met: Vec<_> = list.met(&program, &scenario).into_iter().map(|item| &list.items[item].description).collect();
    assert!(met.iter().any(|description| description.contains("fails only at `IF A")), "{met:?}");
    assert!(list.items.iter().all(|item| !item.description.contains("`IF FS")));
}
