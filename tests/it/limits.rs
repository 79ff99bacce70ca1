//! The limits of `docs/limits.md`, and DDL as people save it.

use cobol_verify::data::RangeIndex;
use cobol_verify::encoding::Encoding;
use cobol_verify::sql::Schema;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

const MILLIONS: &str = "01 T. 05 E pic x occurs 50000000.";

fn program(record: &str, storage: &str, procedure: &str) -> Project {
    Project::new(&format!(
        "identification division.\nprogram-id. P.\nenvironment division.\ninput-output section.\nfile-control.\n\
         select F assign to INDATA.\ndata division.\nfile section.\nfd F.\n{record}\nworking-storage section.\n\
         {storage}\nprocedure division{procedure}\nstop run.\n"
    ))
}

fn with_storage(storage: &str, procedure: &str) -> Project {
    program("01 R pic x(4).", storage, &format!(".\nopen input F\nread F\n{procedure}"))
}

/// With 2 GB of memory. The limit on the processor's time only ends a runaway.
fn analyze(project: &Project) -> Ran {
    project.run_after("ulimit -v 2000000 && ulimit -t 60", &["analyze", "--cobol-src", "src/p.cbl"])
}

/// Copybooks that each copy the next, which `NEXT` stands for.
fn chain(length: usize, text: &str, last: &str) -> Project {
    let first = with_storage("copy C0.", "").with(&format!("src/C{length}.cpy"), last);
    (0..length).fold(first, |it, at| it.with(&format!("src/C{at}.cpy"), &text.replace("NEXT", &format!("C{}", at + 1))))
}

#[test]
fn copies_that_run_away_are_refused() {
    let (field, twice) = ("01 filler pic x.", "copy NEXT.\ncopy NEXT.");
    analyze(&chain(49, "copy NEXT.", field)).ends(0);
    analyze(&chain(3, "copy NEXT.", "copy C0.")).ends(2).says("copies itself");
    for project in [
        chain(50, "copy NEXT.", field),
        chain(40, twice, field),
        chain(40, twice, "copy ABSENT."),
        chain(40, twice, &format!("*> {}\n", "-".repeat(4_000_000))),
        chain(1, &format!("copy NEXT replacing ==W== by =={}==.", "X".repeat(1_000_000)), &"W\n".repeat(5000)),
        chain(3, &format!("copy NEXT replacing ==W== by =={}==.", "W\n".repeat(2000)), "W"),
    ] {
        analyze(&project).ends(2).says("past the limit of 50 levels");
    }
}

#[test]
fn tables_and_records_past_the_limit_are_refused() {
    for table in [
        "01 T. 05 E pic x occurs 1000000000000000000.",
        "01 T.\n05 A occurs 1000000.\n10 B occurs 1000000.\n15 C pic x occurs 1000000.",
    ] {
        analyze(&with_storage(table, "")).ends(2).says("limit of 128 MB");
    }
    analyze(&program(MILLIONS, "", ".")).ends(2).says("T is larger than the limit of 1 MB");
    let argument = program("01 R pic x.", "linkage section.\n01 T pic x(2000000).", " using T.");
    analyze(&argument).ends(2).says("T is larger than the limit of 1 MB");
}

#[test]
fn a_table_of_millions_is_never_spelled_out() {
    let table = "01 T. 05 G occurs 5000. 10 E pic x occurs 10000.";
    analyze(&with_storage(table, "move R to T\naccept T\ninitialize T")).ends(0).says("limit of 10000000 fields");
    let hollow = "01 T. 05 A occurs 100000000.\n10 B occurs 100000000. 15 C pic x occurs 0.";
    analyze(&with_storage(hollow, "move R to T\ninitialize T")).ends(0);
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| line(at) + "\n").collect()
}

fn analysis(project: &Project) -> Value {
    project.run(&["analyze", "--json", "--cobol-src", "src/p.cbl"]).ends(0).report
}

#[test]
fn a_path_counts_the_many_whens_before_it() {
    let whens = lines(60, |at| format!("when '{at}' display {at}"));
    let found = analysis(&with_storage("", &format!("if R > ' ' evaluate R\n{whens}end-evaluate end-if")));
    let path = |when: usize| &found["decisions"][1 + when]["outcomes"][0]["paths"][0];
    assert_eq!(path(50).as_array().unwrap().len(), 52);
    let steps = ["`IF R > ' '` is true", "the 51 WHENs before the next are false", "`WHEN '51'` is true"];
    assert_eq!(*path(51), json!(steps));
}

#[test]
fn checks_are_found_when_too_many_leave_by_go_to_to_follow_each_to_its_end() {
    let checks = lines(1000, |at| format!("if R({}:1) not numeric\ndisplay 'bad {at}' go to E end-if", at + 1));
    let found = analysis(&program("01 R pic x(1000).", "", &format!(".\nopen input F\nread F\n{checks}.\nE.")));
    assert_eq!(found["hina"]["category"], "validation");
}

#[test]
fn names_that_stand_for_too_much_are_refused() {
    let fields = lines(2000, |at| format!("05 A{at} pic 9."));
    let tables = lines(40, |at| format!("05 N{at} pic 9. 05 E{at} pic x occurs 1 to 2 depending N{at}."));
    for (storage, statement) in [
        (format!("01 W pic 9(4). 88 C value\n{}.", lines(2000, |at| at.to_string())), "if C continue end-if"),
        (format!("01 G.\n{fields}01 H. 05 A0 pic 9."), "move corresponding G to H"),
        ("01 T. 05 E pic 9 occurs 2000000.".into(), "initialize T replacing numeric by tally"),
        ("01 T. 05 E pic 9 occurs 2000000.".into(), "compute tally = function sum(E(all))"),
        (format!("01 G.\n{tables}"), "move E39(1) to R"),
    ] {
        let project = with_storage(&storage, &lines(600, |_| statement.into()));
        analyze(&project).ends(2).says("limit of 1000000 values and fields");
    }
}

#[test]
fn too_many_files_replacements_and_targets_are_named() {
    let files = lines(4001, |at| format!("fd F{at}. 01 R{at} pic x."));
    analyze(&program(&files, "", ".")).ends(2).says("limit of 4000 files");
    let rules = |count| format!("replace\n{}.", lines(count, |at| format!("leading ==A{at}== by ==B==")));
    analyze(&with_storage(&rules(2000), "")).ends(0);
    analyze(&with_storage(&rules(2001), "")).ends(2).says("limit of 2000");
    let jump = format!("go to\n{}depending on tally.\nE.", lines(1001, |_| "E".into()));
    analyze(&with_storage("", &jump)).ends(0).says("at most 1000 targets");
}

#[test]
fn a_work_field_passes_its_tests_on_to_the_first_fields_that_feed_it() {
    let record = format!("01 R.\n{}", lines(201, |at| format!("05 A{at} pic 99.")));
    let tests = lines(201, |at| format!("move A{at} to W if W > 5 display {at} end-if"));
    let found = analysis(&program(&record, "01 W pic 99.", &format!(".\nopen input F\nread F\n{tests}")));
    let roles = |field: usize| &found["files"][0]["fields"][field]["roles"];
    assert_eq!([roles(199), roles(200)], [&json!(["limited", "used"]), &json!(["used"])]);
}

#[test]
fn the_index_of_ranges_finds_what_a_scan_finds() {
    let mut random = rand_pcg::Pcg32::seed_from_u64(1);
    let mut any_range = || {
        let (start, longest) = (random.random_range(0..100), random.random_range(1..60));
        start..start + random.random_range(0..longest)
    };
    for count in 0..200 {
        let ranges: Vec<_> = (0..count).map(|_| any_range()).collect();
        let (index, wanted) = (RangeIndex::from_iter(ranges.clone()), any_range());
        let scanned = (0..count).filter(|&at| ranges[at].start < wanted.end && wanted.start < ranges[at].end);
        assert_eq!(index.in_order(wanted.clone()).to_vec(), Vec::from_iter(scanned));
    }
}

#[test]
fn ddl_gives_the_same_tables_however_it_was_saved() {
    let clean = std::fs::read_to_string("fixtures/sql/schema.sql").unwrap();
    let keys = |text: &str| {
        let project = Project::new("").with("schema.sql", text);
        let tables = Schema::read(&[project.path("schema.sql")], Encoding::default()).unwrap().tables;
        Vec::from_iter(tables.iter().map(|table| (table.name.to_string(), table.key().to_vec())))
    };
    assert_eq!(keys(&clean), [("MEMBER".into(), vec![0]), ("LOAN".into(), vec![0]), ("NOTICE".into(), vec![])]);
    for (old, new) in
        [("\n", "\r"), ("\n", "\r\n"), ("CREATE", "\u{feff}create"), (";", " @"), (";", "\nGO"), (";", "")]
    {
        assert_eq!(keys(&clean.replace(old, new)), keys(&clean), "{new:?}");
    }
}
