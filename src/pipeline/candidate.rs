//! Runs the suite on the Java, compares it with the reference, and confirms what differs in a cold JVM.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::reference::Run;
use crate::compare::{self, Comparison, Converting, Difference, FieldCount, Forms, Kind, OutputSpec};
use crate::config::{Config, Mapping};
use crate::data::Schema;
use crate::design::Case;
use crate::encoding::Encoding;
use crate::program::{Dataset, Program};
use crate::report::{Finding, OutDir, ScenarioResult, saved};
use crate::runner::jvm::{JavaBuild, JavaExecutor, LastRun};
use crate::scenario::{Channel, End, Executor, Outcome};

/// After so many scenarios in which the Java does not end, the rest are not run.
const MAX_TIME_LIMITS: usize = 3;
/// Each takes a fresh JVM.
const MAX_CONFIRMATIONS: usize = 6;

#[derive(Default)]
pub struct Actual {
    pub outcome: Outcome,
    details: LastRun,
    /// The Java was not run, because its formats cannot hold the input.
    is_unfit: bool,
}

pub struct Verdicts {
    /// One for each case.
    pub results: Vec<ScenarioResult>,
    pub findings: Vec<Finding>,
    pub fields: Vec<FieldCount>,
    pub is_repeatable: bool,
}

/// The formats that the Java has its files in. Without Java there are none.
pub fn forms(config: &Config, program: &Program) -> Result<Forms> {
    if config.java.src.is_none() || config.files.is_empty() && config.mapping.is_none() {
        return Ok(Forms::default());
    }
    let mapping = config.mapping.as_deref().map(Mapping::load).transpose()?.unwrap_or_default();
    let file =
        |dataset: &Dataset| Some((dataset.file_spec()?, Arc::new(Schema::new(&program.tree, dataset.layout.clone()))));
    let files: Vec<_> = program.datasets.iter().filter_map(file).collect();
    Forms::new(&config.files, &mapping, &files, Encoding::Standard(super::read_options(config)?.encoding.at_run_time()))
}

fn run_one(executor: &mut Converting<JavaExecutor>, case: &Case) -> Result<Actual> {
    match executor.execute(&case.scenario) {
        Ok(outcome) => Ok(Actual { outcome, details: executor.java.last_run().clone(), is_unfit: false }),
        Err(error) if error.is::<compare::Unfit>() => {
            tracing::info!(scenario = case.id, "{error}");
            Ok(Actual { is_unfit: true, ..Actual::default() })
        }
        Err(error) => Err(error),
    }
}

/// Gives fewer results than cases if the Java keeps running past its limit.
pub fn run_all(mut warm: Converting<JavaExecutor>, cases: &[Case]) -> Result<Vec<Actual>> {
    let mut results: Vec<Actual> = Vec::new();
    for case in cases {
        if results.iter().filter(|actual| matches!(actual.outcome.end, End::TimeLimit | End::OutputLimit)).count()
            == MAX_TIME_LIMITS
        {
            break;
        }
        results.push(run_one(&mut warm, case)?);
    }
    Ok(results)
}

struct Judge {
    outputs: Vec<OutputSpec>,
    return_codes: Vec<i32>,
}

impl Judge {
    fn new(program: &Program, forms: &Forms) -> Self {
        let outputs = program.datasets.iter().filter(|dataset| dataset.is_output).map(|dataset| OutputSpec {
            channel: dataset.channel.clone(),
            format: dataset.format,
            layout: dataset.layout.clone(),
            key: dataset.keys.first().map(|key| key.range.clone()),
            rules: forms.rules(&dataset.channel),
        });
        Self { outputs: outputs.collect(), return_codes: program.return_codes() }
    }

    fn compare(&self, case: &Case, expected: &Outcome, actual: &Actual) -> Result<Comparison, &'static str> {
        let never_ends = matches!(actual.outcome.end, End::TimeLimit | End::OutputLimit);
        match case.scenario.fault {
            _ if actual.is_unfit => Err("the Java's file formats cannot hold its input"),
            None => Ok(compare::outcomes(expected, &actual.outcome, &self.outputs, &self.return_codes)),
            Some(_) if !actual.details.fault_fired => Err("the injected fault never fired in the Java"),
            Some(_) if expected.fails() == actual.outcome.fails() && !never_ends => Ok(Comparison::default()),
            Some(_) => Ok(compare::outcomes(expected, &actual.outcome, &[], &self.return_codes)),
        }
    }
}

/// Differences with the same key are taken to have one cause.
type Cause = (Option<Channel>, Kind, Option<usize>);

fn cause(difference: &Difference) -> Cause {
    (difference.channel.clone(), difference.kind, difference.item)
}

pub fn judge(
    program: &Program,
    forms: &Forms,
    build: &JavaBuild,
    cases: &[Case],
    expected: &[Run],
    actual: Vec<Actual>,
    out: &OutDir,
) -> Result<Verdicts> {
    let judge = Judge::new(program, forms);
    let compare = |index: usize| match (&expected[index].excluded, actual.get(index)) {
        (Some(_), _) => Err("the COBOL's result is not defined"),
        (_, None) => Err("the run stopped, because the Java does not end"),
        (_, Some(actual)) => judge.compare(&cases[index], &expected[index].outcome, actual),
    };
    let comparisons: Vec<_> = (0..cases.len()).map(compare).collect();
    let result = |comparison: &Result<Comparison, &str>| match comparison {
        Ok(comparison) if comparison.is_equal() => ScenarioResult::Equal,
        Ok(_) => ScenarioResult::Differs,
        Err(reason) => ScenarioResult::NotCompared((*reason).into()),
    };
    let results: Vec<_> = comparisons.iter().map(result).collect();
    let mut verdicts = Verdicts {
        findings: Vec::new(),
        fields: field_counts(comparisons.iter().flatten()),
        is_repeatable: true,
        results,
    };
    let first_cause = |index: usize| comparisons[index].as_ref().ok()?.differences.first().map(cause);

    // The smallest scenario of each cause is run again. So is one that passed, if all did.
    let mut order: Vec<_> = (0..cases.len()).filter(|&index| first_cause(index).is_some()).collect();
    order.sort_by_key(|&index| {
        (
            cases[index].scenario.fault.is_some(),
            cases[index].scenario.record_count().checked_sub(1).unwrap_or(usize::MAX),
        )
    });
    let mut cold = Converting::new(forms, build.cold()?);
    let (mut settled, mut confirmations) = (Vec::new(), 0);
    for index in order
        .iter()
        .copied()
        .chain(verdicts.results.iter().position(|result| *result == ScenarioResult::Equal).filter(|_| order.is_empty()))
    {
        if settled.contains(&first_cause(index)) || confirmations >= MAX_CONFIRMATIONS && !verdicts.findings.is_empty()
        {
            continue;
        }
        confirmations += 1;
        let (case, again) = (&cases[index], run_one(&mut cold, &cases[index])?);
        let comparison = judge.compare(case, &expected[index].outcome, &again).unwrap_or_default();
        verdicts.is_repeatable &= comparison.is_equal() == first_cause(index).is_none();
        let Some(difference) = comparison.differences.into_iter().next() else { continue };
        settled.push(first_cause(index));
        verdicts.results[index] = ScenarioResult::Differs;
        for (channel, bytes) in &again.outcome.outputs {
            out.write(saved::folder(&case.id).join("actual").join(saved::file_name(channel)), bytes)?;
        }
        for (side, files) in [("java-input", &cold.given), ("java-output", &cold.written)] {
            for (channel, bytes) in files {
                out.write(saved::folder(&case.id).join(side).join(saved::file_name(channel)), bytes)?;
            }
        }
        out.write(format!("logs/java-{}.log", case.id), again.details.stderr.as_bytes())?;
        let hint = missing_io(&again.details.unread_inputs, &difference);
        let is_everything = hint.is_some() && verdicts.findings.is_empty();
        let scenarios = order.iter().filter(|&&other| first_cause(other) == first_cause(index)).count().max(1);
        verdicts.findings.push(Finding {
            scenario: case.id.clone(),
            difference,
            scenarios,
            input: saved::input_lines(program, &case.scenario),
            hint,
            statements: Vec::new(),
            mistake: None,
            fix: None,
            replay_command: String::new(),
            also_differs: Vec::new(),
            java_source: None,
            records: case.scenario.record_count(),
        });
        if is_everything && !verdicts.results.contains(&ScenarioResult::Equal) {
            break;
        }
    }
    Ok(verdicts)
}

/// The likely setting, when the Java does not find its files at all.
fn missing_io(unread: &[Arc<str>], difference: &Difference) -> Option<String> {
    let (file, verb) = match (unread.first(), &difference.channel) {
        (Some(file), _) => (file, "read"),
        (None, Some(Channel::File(file))) if difference.kind == Kind::MissingFile => (file, "wrote"),
        _ => return None,
    };
    Some(format!(
        "the Java never {verb} {file}. Its path is in DD_{file}; if the Java expects it elsewhere, set `args` or `paths` in the [java] section of cobol-verify.toml"
    ))
}

fn field_counts<'a>(comparisons: impl Iterator<Item = &'a Comparison>) -> Vec<FieldCount> {
    let mut totals = BTreeMap::new();
    for count in comparisons.flat_map(|comparison| &comparison.fields) {
        let total = totals.entry((count.channel.clone(), count.offset, count.item)).or_insert(FieldCount {
            compared: 0,
            differing: 0,
            ..count.clone()
        });
        (total.compared, total.differing) = (total.compared + count.compared, total.differing + count.differing);
    }
    totals.into_values().collect()
}
