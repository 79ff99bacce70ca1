//! OPEN OUTPUT empties a file. No designed scenario shows whether the Java does, as none has such a file beforehand.

use anyhow::Result;

use super::candidate::{Actual, Java, Judge, run_one};
use super::reference::MODEL_STEP_LIMIT;
use crate::compare::OutputSpec;
use crate::design::Case;
use crate::model;
use crate::program::Program;
use crate::scenario::{Channel, Outcome, Scenario};

pub const HINT: &str = "OPEN OUTPUT empties the file. Truncate it, or refuse to run if it exists.";

/// A scenario, with the outcomes of the COBOL and of the Java.
pub type Ran<'a> = (&'a Case, &'a Outcome, &'a Outcome);

/// A scenario in which the Java keeps the old records of a file.
pub struct Kept<'a> {
    pub file: Channel,
    /// It has the id of the scenario that it is made from.
    pub case: Case,
    pub expected: &'a Outcome,
    pub actual: Actual,
}

/// Each file has a run of its own, so that Java which refuses one is still tried on the next.
pub fn kept<'a>(program: &Program, judge: &Judge, runs: &[Ran<'a>], java: &mut Java) -> Result<Vec<Kept<'a>>> {
    let mut all = Vec::new();
    for spec in &judge.replaced {
        let Some((case, expected)) = with_old_file(program, spec, runs) else { continue };
        let actual = run_one(java, &case.scenario)?;
        if !actual.is_unfit && judge.old_records(&case.scenario, expected, &actual.outcome).is_some() {
            all.push(Kept { file: spec.channel.clone(), case, expected, actual });
        }
    }
    Ok(all)
}

/// The smallest scenario in which both programs succeed and write the file, with a longer one lying there.
fn with_old_file<'a>(program: &Program, spec: &OutputSpec, runs: &[Ran<'a>]) -> Option<(Case, &'a Outcome)> {
    let written = runs.iter().filter_map(|&(case, expected, actual)| {
        let (scenario, records) = (&case.scenario, spec.records(expected));
        let is_plain = scenario.fault.is_none() && !scenario.inputs.contains_key(&spec.channel) && !expected.fails();
        let is_alike = expected.end == actual.end && records.len() == spec.records(actual).len();
        (is_plain && is_alike && !records.is_empty()).then_some((records, case, expected))
    });
    let mut written: Vec<_> = written.collect();
    written.sort_by_key(|(records, case, _)| (records.len(), case.scenario.record_count()));
    let (own, source, expected) = written.first()?;
    // A key cannot be there twice.
    let old = match spec.key {
        Some(_) => written.iter().find(|(other, ..)| other.len() > own.len())?.0.clone(),
        None => own.repeat(2),
    };
    let mut case = Case::clone(source);
    case.scenario.inputs.insert(spec.channel.clone(), old.into_iter().map(<[u8]>::to_vec).collect());
    // DISP=MOD keeps the records whatever the program does.
    let predict = |scenario: &Scenario| model::run(program, scenario, None, MODEL_STEP_LIMIT, &mut ()).outcome;
    (predict(&case.scenario) == predict(&source.scenario)).then_some((case, expected))
}
