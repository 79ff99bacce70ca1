//! Says what was left unchecked because an injected fault was not compared.

use super::reference::Run;
use crate::design::{Status, Subject, Suite};
use crate::program::Program;
use crate::report::{ScenarioResult, ScenarioRow, count};
use crate::scenario::IoFault;

const PLACES_NAMED: usize = 5;

pub fn notes(program: &Program, suite: &Suite, runs: &[Run], rows: &[ScenarioRow]) -> Vec<String> {
    let is_compared = |index: &usize| !matches!(rows[*index].result, ScenarioResult::NotCompared(_));
    let (compared, left_out): (Vec<_>, Vec<_>) = (0..rows.len()).partition(is_compared);
    let is_condition = |&&index: &&usize| {
        runs[index].excluded.is_none() && suite.cases[index].scenario.fault.as_ref().is_some_and(IoFault::is_exact)
    };
    let conditions = left_out.iter().filter(is_condition).count();
    let unchecked = suite.goals.iter().filter(|goal| match (goal.subject, &goal.status) {
        (Subject::Outcome(outcome), Status::Met(_)) => !compared.iter().any(|&it| runs[it].coverage.outcomes[outcome]),
        _ => false,
    });
    let mut places: Vec<_> = unchecked.map(|goal| program.sources.position(goal.span).to_string()).collect();
    let outcomes = count(places.len(), "outcome");
    places.dedup();
    if places.len() > PLACES_NAMED {
        places.splice(PLACES_NAMED.., ["...".into()]);
    }
    let of_conditions = (conditions > 0).then(|| {
        let scenarios = count(conditions, "scenario");
        format!("Not compared, as the Java does not raise the request's `fault` and say `faultRaised`: {scenarios}.")
    });
    let of_files = (!places.is_empty()).then(|| {
        let places = places.join(", ");
        format!("Covered only under I/O faults that were not compared, so review the Java's handling: {outcomes} ({places}).")
    });
    of_conditions.into_iter().chain(of_files).collect()
}
