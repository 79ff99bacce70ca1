//! Random programs, derived from the grammar, do the same on the model as on GnuCOBOL.

use std::fmt::Write;

use cobol_verify::config::Platform;
use cobol_verify::data::{Item, ItemId, printable};
use cobol_verify::model::Hazard;
use cobol_verify::program::{LoadOptions, Program};
use cobol_verify::runner::cobol::{BuildOptions, CobolBuild};
use cobol_verify::runner::versions::Gnucobol;
use cobol_verify::scenario::{Channel, End, Executor, Outcome, Scenario};
use rand::SeedableRng;
use rand_pcg::Pcg64;

use super::trial::fill;
use super::{file, load_files};
use crate::ebnf::{Grammar, Used};

/// So many programs are of one kind, and compiled together.
const BATCH: u64 = 50;
/// Each with its refinement of the typed grammar. The batches take them in turn.
const KINDS: [(&str, Platform); 5] = [
    ("", Platform::Gnucobol),
    ("", Platform::Zos),
    (include_str!("national.ebnf"), Platform::Gnucobol),
    (include_str!("files.ebnf"), Platform::Gnucobol),
    ("", Platform::Gnucobol),
];
/// Each program is called with so many sets of values.
const CALLS: usize = 4;
/// These meet a defect that the grammar does not avoid: a literal that cannot fit, or a START inside a START. 8685
/// writes a relative record of NULs, which the model takes as an empty slot.
const KNOWN_TO_DIFFER: &[u64] = &[5206, 5675, 5937, 8152, 8685, 9156];
/// Of `some_programs`, those that read a signed zero which has no sign yet. Only GnuCOBOL 3.1 then gives it one.
const KNOWN_TO_DIFFER_ON_3_2: &[u64] = &[0];
const MARK: &str = "~~";
const CALLER: &str = "       >>SOURCE FREE
IDENTIFICATION DIVISION. PROGRAM-ID. MAIN. ENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL. SELECT SETS ASSIGN TO SETS.
DATA DIVISION. FILE SECTION. FD SETS. 01 ONE-SET. 02 GIVEN PIC X(500). 02 CALLED PIC X(12). PROCEDURE DIVISION. OPEN INPUT SETS.
AGAIN. READ SETS AT END CLOSE SETS STOP RUN. CALL CALLED USING GIVEN. GO TO AGAIN. END PROGRAM MAIN.
IDENTIFICATION DIVISION. PROGRAM-ID. SWAP. DATA DIVISION. WORKING-STORAGE SECTION. 01 HELD PIC X(4) VALUE 'HELD'.
LINKAGE SECTION. 01 A PIC X(12). 01 B PIC 9(4). PROCEDURE DIVISION USING A B.
MOVE HELD TO A(9:) MOVE A TO HELD ADD 1 TO B GOBACK. END PROGRAM SWAP.\n";

fn source(grammar: &Grammar, seeds: &[u64]) -> String {
    let mut text = CALLER.to_owned();
    for &seed in seeds {
        writeln!(text, "IDENTIFICATION DIVISION. PROGRAM-ID. R{seed}.").unwrap();
        let words = grammar.sentence("program", &mut Pcg64::seed_from_u64(seed), &mut Used::new());
        let mut start = text.len();
        for word in words {
            let is_full = text.len() - text.rfind('\n').unwrap() > 100 && word.starts_with(char::is_alphabetic);
            text += if is_full { "\n        " } else { " " };
            match word {
                // It shows where its statement starts in the source.
                "SHOW" => write!(text, "DISPLAY '{MARK}{start:07}' FIELDS END-DISPLAY").unwrap(),
                _ => text += word,
            }
            start = if word == "SHOW" { text.len() } else { start };
        }
        writeln!(text, "\nEND PROGRAM R{seed}.").unwrap();
    }
    text
}

/// The elementary items under a name, each with the offset of every occurrence.
fn fields<'a>(program: &'a Program, seed: u64, name: &str) -> Vec<(&'a Item, usize)> {
    let (tree, module) = (&program.tree, program.modules.iter().find(|it| it.name == format!("R{seed}")).unwrap());
    let group = (module.working_storage[0]..).find(|&id| tree[id].name() == name).unwrap();
    let occurrences = |id: ItemId| {
        let parent = &tree[tree[id].parent.unwrap()];
        (0..parent.occurrences()).map(move |index| (&tree[id], tree[id].offset + index * parent.length))
    };
    tree.subtree(group).filter(|&id| tree[id].children.is_empty()).flat_map(occurrences).collect()
}

fn scenario(program: &Program, seed: u64) -> Scenario {
    let mut random = Pcg64::seed_from_u64(seed);
    let mut record = |_| {
        let mut record = format!("{:500}R{seed:<11}", "").into_bytes();
        for (item, offset) in fields(program, seed, "INPUTS") {
            fill(&mut random, item, "AAB ,1a", false, &mut record[offset..][..item.length]);
        }
        record
    };
    Scenario { inputs: [(file("SETS"), (0..CALLS).map(&mut record).collect())].into(), ..Scenario::default() }
}

/// The first statement after which two runs differ, with the fields that it names.
fn difference(program: &Program, source: &str, seed: u64, outcomes: [&Outcome; 2]) -> String {
    let fields = fields(program, seed, "FIELDS");
    let [left, right] = outcomes.map(|outcome| {
        let bytes = &outcome.outputs[&Channel::Stdout];
        memchr::memmem::find_iter(bytes, MARK).map(|at| &bytes[at + MARK.len()..]).collect::<Vec<_>>()
    });
    let step = |rest: &[u8]| rest[..memchr::memmem::find(rest, MARK.as_bytes()).unwrap_or(rest.len())].to_vec();
    let [left, right] = [left, right].map(|steps| steps.into_iter().map(step).collect::<Vec<_>>());
    let at = left.iter().zip(&right).take_while(|(left, right)| left == right).count();
    let start = |step: &[u8]| printable(&step[..7]).parse::<usize>().unwrap();
    let statement = |from: usize| {
        let text = source[from..].split(&format!("DISPLAY '{MARK}")).next().unwrap();
        let text = text.rsplit("GIVEN").next().unwrap();
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let before = &left[at.saturating_sub(1)];
    let mut statements: Vec<_> = [&left, &right].iter().filter_map(|steps| steps.get(at)).map(|it| start(it)).collect();
    let next = start(before) + source[start(before)..].find("FIELDS END-DISPLAY").unwrap() + 18;
    statements.insert(0, next);
    statements.dedup();
    let statements = statements.into_iter().map(statement).collect::<Vec<_>>().join(" || ");
    let mut report = format!("{statements}\n   ");
    for (item, offset) in fields {
        let value = |step: &Vec<u8>| printable(&step[7 + offset..][..item.length]);
        let [model, reference] = [&left, &right].map(|steps| steps.get(at).map(value));
        let differs = model.is_some() && reference.is_some() && model != reference;
        if differs || statements.split([' ', '(']).any(|word| word == item.name()) {
            let clauses = item.format.number().map(|number| number.clauses()).or(item.entry.picture.clone()).unwrap();
            write!(report, " {}[{clauses}]={}", item.name(), value(before)).unwrap();
        }
        if differs {
            write!(report, " (model <{}> GnuCOBOL <{}>)", model.unwrap(), reference.unwrap()).unwrap();
        }
    }
    let tails = [&left, &right].map(|steps| steps.get(at).map(|step| printable(&step[before.len().min(step.len())..])));
    let mut files =
        outcomes[0].outputs.keys().chain(outcomes[1].outputs.keys()).filter(|&name| *name != Channel::Stdout);
    let contents = |name| outcomes.map(|outcome| outcome.outputs.get(name).map(|bytes| printable(bytes)));
    let file = files.find(|name| contents(name)[0] != contents(name)[1]).map(|name| (name, contents(name)));
    report + &format!(" {tails:?} {file:?} {:?}", outcomes.map(|outcome| &outcome.end))
}

/// Fails with each program on which the two differ. Probes must change nothing, and see what the model predicts.
fn check(seeds: &[u64]) {
    let (mut differing, mut ended, mut states) = (Vec::new(), 0, 0);
    for seeds in seeds.chunk_by(|first, second| first / BATCH == second / BATCH) {
        let (refinement, platform) = KINDS[(seeds[0] / BATCH) as usize % KINDS.len()];
        let grammar = Grammar::new(&[super::grammar::GRAMMAR, include_str!("typed.ebnf"), refinement], |_| &[]);
        let source = source(&grammar, seeds);
        let options = LoadOptions { platform, ..LoadOptions::default() };
        let loaded = load_files(&[("MAIN.cbl", source.as_bytes())], &options).unwrap();
        let (program, options) = (&loaded.program, BuildOptions { without_gcov: true, ..BuildOptions::default() });
        let build = CobolBuild::compile(program, &options, loaded.folder.path()).unwrap();
        assert!(build.repairs.iter().all(|repair| !repair.contains("does not take it")), "{:?}", build.repairs);
        let mut executor = build.executor(program).unwrap();
        for &seed in seeds {
            let scenario = scenario(program, seed);
            let ((model, coverage), reference) = (loaded.model(&scenario), executor.execute(&scenario).unwrap());
            let probed = executor.execute_probed(&scenario).unwrap();
            let [predicted, shown] = [&model, &reference].map(|outcome| &outcome.outputs[&Channel::Stdout]);
            let agrees = match &model.end {
                // GnuCOBOL goes on after it, and only a probe sees it.
                End::Undefined(why) if why == Hazard::ZeroDivisor.describe() => {
                    probed.zero_divisor.is_some() && shown.starts_with(predicted)
                }
                End::Undefined(_) => matches!(reference.end, End::Undefined(_)) && shown == predicted,
                _ => model == reference,
            };
            let ends = matches!(model.end, End::Exit(_));
            let failure = match agrees {
                false => difference(program, &source, seed, [&model, &reference]),
                _ if probed.outcome != reference => {
                    format!("with probes: {}", difference(program, &source, seed, [&probed.outcome, &reference]))
                }
                _ if ends && probed.coverage != coverage => {
                    let mut outcomes =
                        program.outcomes.iter().zip(coverage.outcomes.iter().zip(&probed.coverage.outcomes));
                    let other = outcomes.find(|(_, (predicted, seen))| predicted != seen);
                    format!(
                        "coverage: {:?}",
                        other.map(|(it, seen)| (&program.decisions[it.decision].text, &it.label, seen))
                    )
                }
                _ => {
                    ended += usize::from(ends);
                    states += memchr::memmem::find_iter(predicted, MARK).count();
                    continue;
                }
            };
            println!("program {seed}: {failure}");
            differing.push(seed);
        }
    }
    println!("{} programs, {} differ, {ended} ran to their end, {states} states agree", seeds.len(), differing.len());
    let known = if Gnucobol::installed().is_3_1 { KNOWN_TO_DIFFER } else { KNOWN_TO_DIFFER_ON_3_2 };
    assert_eq!(differing, Vec::from_iter(seeds.iter().copied().filter(|seed| known.contains(seed))));
    assert!(ended * 2 >= seeds.len());
}

#[test]
fn some_programs() {
    check(&(0..3).flat_map(|kind| kind * BATCH..kind * BATCH + 10).collect::<Vec<_>>());
}

#[test]
fn some_programs_with_indexed_files_and_others() {
    check(&Vec::from_iter(3 * BATCH..3 * BATCH + 10));
}

/// `TEST_PROGRAMS` chooses others, as in `17,200-299`.
#[test]
#[ignore = "takes minutes"]
fn ten_thousand_programs() {
    let chosen = std::env::var("TEST_PROGRAMS").unwrap_or("0-9999".into());
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        first.parse::<u64>().unwrap()..=last.parse().unwrap()
    };
    check(&chosen.split(',').flat_map(range).collect::<Vec<_>>());
}
