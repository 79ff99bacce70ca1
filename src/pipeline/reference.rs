//! Runs the suite under GnuCOBOL: expected outcomes, measured coverage, and which scenarios COBOL leaves undefined.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{OnProgress, Progress};
use crate::blocked::{Symptom, blocked};
use crate::compare::unset_in;
use crate::design::{Case, HazardCase, Suite, Tier};
use crate::model::{self, Coverage, Hazard};
use crate::program::Program;
use crate::report::{HazardRow, Location, OutDir, saved};
use crate::runner::cobol::{CobolBuild, CobolExecutor, TIME_LIMIT};
use crate::scenario::{End, Executor, Outcome};

pub const MODEL_STEP_LIMIT: u64 = 200_000_000;
const ENDLESS_AFTER: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub outcome: Outcome,
    pub coverage: Coverage,
    /// Why the scenario is left out of the comparison.
    pub excluded: Option<String>,
    model_agrees: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Expected {
    /// One for each case.
    pub runs: Vec<Run>,
    pub hazards: Vec<HazardRow>,
    pub notes: Vec<String>,
    /// The scenarios that were run to confirm a hazard.
    tried: Vec<(Case, Outcome)>,
}

impl Expected {
    /// Writes the scenarios' folders, as the run that gave these results did.
    pub fn restore(self, program: &Program, suite: &Suite, out: &OutDir) -> Result<Self> {
        let of_suite = suite.cases.par_iter().zip(&self.runs).map(|(case, run)| (case, &run.outcome));
        let all = of_suite.chain(self.tried.par_iter().map(|(case, outcome)| (case, outcome)));
        all.try_for_each(|(case, outcome)| {
            saved::write(out, program, case, outcome, &predict(program, case, outcome).memory)
        })?;
        Ok(self)
    }
}

pub fn run_all(
    program: &Program,
    build: &CobolBuild,
    suite: &Suite,
    out: &OutDir,
    on_progress: OnProgress,
) -> Result<Expected> {
    let idle = Mutex::new(Vec::new());
    let with_executor = |case: &Case, hazard: Option<Hazard>| -> Result<Run> {
        let executor = idle.lock().map_or(None, |mut idle| idle.pop());
        let mut executor: CobolExecutor = executor.map_or_else(|| build.executor(program), Ok)?;
        executor.counts_lines = hazard.is_none();
        executor.time_limit = if hazard == Some(Hazard::Endless) { ENDLESS_AFTER } else { TIME_LIMIT };
        let run = run_one(program, &mut executor, case, out);
        idle.lock().into_iter().zip([executor]).for_each(|(mut idle, executor)| idle.push(executor));
        run
    };
    let done = AtomicUsize::new(0);
    let runs = suite.cases.par_iter().with_max_len(1).map(|case| {
        on_progress(Progress::Running(done.fetch_add(1, Ordering::Relaxed), suite.cases.len()));
        with_executor(case, None)
    });
    let runs = runs.collect::<Result<Vec<_>>>()?;

    // A hazard is reported only if GnuCOBOL bears it out.
    let confirm = |(index, HazardCase { hazard, at, scenario }): (usize, &HazardCase)| -> Result<_> {
        let case = Case {
            id: format!("h{:03}", index + 1),
            scenario: scenario.clone(),
            tier: Tier::Regular,
            purpose: vec![format!("hazard: {}", hazard.describe())],
            is_given: false,
        };
        let location = Some(Location::of(program, program.statement_at(*at).span));
        let run = with_executor(&case, Some(*hazard))?;
        let row = HazardRow { description: hazard.describe().into(), location, scenario: Some(case.id.clone()) };
        Ok((run.excluded.map(|_| row), (case, run.outcome)))
    };
    let (confirmed, tried): (Vec<_>, _) = suite.hazards.par_iter().enumerate().map(confirm).collect::<Result<_>>()?;
    let mut hazards: Vec<_> = confirmed.into_iter().flatten().collect();
    let unforeseen = suite.cases.iter().zip(&runs).filter_map(|(case, run)| Some((case, run.excluded.clone()?)));
    hazards.extend(unforeseen.map(|(case, description)| HazardRow {
        description,
        location: None,
        scenario: Some(case.id.clone()),
    }));

    let disagreeing: Vec<_> =
        suite.cases.iter().zip(&runs).filter(|(_, run)| !run.model_agrees).map(|(case, _)| case.id.as_str()).collect();
    let notes = disagreeing.first().map(|first| {
        let count = disagreeing.len();
        format!("The model's prediction differs from GnuCOBOL in {count} of the scenarios, first in {first}. The verdict and the coverage are GnuCOBOL's; the share of mutants is less certain.")
    });
    let notes = notes.into_iter().chain(unset_note(program, &runs)).collect();
    Ok(Expected { runs, hazards, notes, tried })
}

fn unset_note(program: &Program, runs: &[Run]) -> Option<String> {
    const NAMED: usize = 12;
    let mut names = BTreeSet::new();
    for Run { outcome, .. } in runs {
        for dataset in program.datasets.iter().filter(|dataset| outcome.unset.contains_key(&dataset.channel)) {
            let (channel, file) = (&dataset.channel, &outcome.outputs[&dataset.channel]);
            for record in dataset.format.split(file) {
                let unset = unset_in(record, file, &outcome.unset[channel]);
                let fields = dataset.layout.fields_of(record).into_iter();
                let fields = fields.filter(|field| unset.iter().any(|range| field.overlaps(range)));
                names.extend(fields.map(|field| format!("{} of {channel}", program.tree[field.item].name())));
            }
        }
    }
    let more = names.len().checked_sub(NAMED + 1).map(|more| format!("+{}", more + 1));
    let listed: Vec<_> = names.into_iter().take(NAMED).chain(more).collect();
    (!listed.is_empty())
        .then(|| format!("Bytes that the COBOL writes without setting them are not compared: {}.", listed.join(", ")))
}

pub fn run_one(program: &Program, executor: &mut CobolExecutor, case: &Case, out: &OutDir) -> Result<Run> {
    let mut outcome = executor.execute(&case.scenario)?;
    let mut excluded = match &outcome.end {
        End::Undefined(message) => Some(message.clone()),
        End::TimeLimit | End::OutputLimit => Some("the COBOL does not end".into()),
        End::Exit(_) | End::Abend(_) => None,
    };
    let mut coverage = Coverage::new(program);
    if excluded.is_none() {
        let probed = executor.execute_probed(&case.scenario)?;
        if !same_result(&probed.outcome, &outcome) {
            let again = executor.execute(&case.scenario)?;
            if !same_result(&again, &outcome) {
                let mut channels = outcome.outputs.keys().chain(again.outputs.keys());
                let varying = channels.find(|it| outcome.outputs.get(it) != again.outputs.get(it));
                let varying = varying.map_or("how the run ends".into(), ToString::to_string);
                return Err(blocked(
                    format!("the COBOL gives another result each time on the same input, in {varying}"),
                    "keep addresses and unseeded random numbers out of its output",
                ));
            }
            let error = anyhow!("with probes, scenario {} has another outcome than in the plain build", case.id);
            return Err(error.context(Symptom::ReadDifferently));
        }
        coverage = probed.coverage;
        excluded = probed.zero_divisor.map(|_| Hazard::ZeroDivisor.describe().into());
    }
    if !outcome.has_ended() {
        // How much it wrote depends on the machine.
        outcome.outputs.clear();
    }
    let mut predicted = predict(program, case, &outcome);
    if excluded.is_none() && case.scenario.fault.is_none() {
        model::mark_unset(program, &case.scenario, &[], &[], &mut predicted);
        let unset = &predicted.outcome.unset;
        if !unset.is_empty() && outcome.unset_bytes(&executor.execute_filled(&case.scenario)?) == *unset {
            outcome.unset.clone_from(unset);
        }
    }
    saved::write(out, program, case, &outcome, &predicted.memory)?;
    // Under an injected fault, files that were cut off are not compared.
    let model_agrees = same_result(&predicted.outcome, &outcome)
        || predicted.stuck.is_some() && excluded.is_some()
        || case.scenario.fault.is_some();
    Ok(Run { outcome, coverage, excluded, model_agrees })
}

fn predict(program: &Program, case: &Case, outcome: &Outcome) -> model::Run {
    model::run(program, &case.scenario, None, if outcome.has_ended() { MODEL_STEP_LIMIT } else { 0 }, &mut ())
}

/// The messages of abends name lines, which differ between builds.
fn same_result(one: &Outcome, other: &Outcome) -> bool {
    one.outputs == other.outputs
        && (one.end == other.end || matches!((&one.end, &other.end), (End::Abend(_), End::Abend(_))))
}
