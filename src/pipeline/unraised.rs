//! Says what was left unchecked because an injected fault was not compared.

use super::reference::Run;
use crate::design::{Status, Subject, Suite};
use crate::gate::Check;
use crate::program::Program;
use crate::report::{Report, ScenarioResult, count};
use crate::scenario::IoFault;

const PLACES_NAMED: usize = 5;

pub fn describe(report: &mut Report, program: &Program, suite: &Suite, runs: &[Run]) {
    let rows = &report.scenarios;
    let is_compared = |index: &usize| !matches!(rows[*index].result, ScenarioResult::NotCompared(_));
    let (compared, left_out): (Vec<_>, Vec<_>) = (0..rows.len()).partition(is_compared);
    let is_condition = |&&index: &&usize| {
        runs[index].excluded.is_none() && suite.cases[index].scenario.fault.as_ref().is_some_and(IoFault::is_exact)
    };
    let conditions: Vec<_> = left_out.iter().filter(is_condition).collect();
    // The decisions' threshold must not excuse a handler that a scenario reaches and the Java evades.
    let evades = suite.goals.iter().any(|goal| match (goal.subject, &goal.status) {
        (Subject::Outcome(outcome), Status::Open(_)) => {
            conditions.iter().any(|&&it| runs[it].coverage.outcomes[outcome])
        }
        _ => false,
    });
    report.gate.checks.extend(evades.then(|| Check::that("The handlers of CICS conditions were compared", false)));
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
    let of_conditions = (!conditions.is_empty()).then(|| {
        let scenarios = count(conditions.len(), "scenario");
        format!("Not compared, as the Java does not raise the request's `fault` and say `faultRaised`: {scenarios}.")
    });
    let of_files = (!places.is_empty()).then(|| {
        let places = places.join(", ");
        format!("Covered only under I/O faults that were not compared, so review the Java's handling: {outcomes} ({places}).")
    });
    report.notes.extend(of_conditions.into_iter().chain(of_files));
}
