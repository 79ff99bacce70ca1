//! Runs the suite on the Java, and compares it with the reference.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;

use super::findings::{Compared, Investigation};
use super::job::{self, JavaJob};
use super::reference::Run;
use super::row_order;
use crate::blocked::{Blocked, blocked};
use crate::compare::{self, Comparison, Converting, Difference, FieldCount, Forms, OutputSpec};
use crate::config::{Config, Mapping};
use crate::data::Schema;
use crate::design::{Case, Suite};
use crate::encoding::Encoding;
use crate::program::{Dataset, Program};
use crate::report::{Finding, HazardRow, OutDir, ScenarioResult};
use crate::runner::cobol::CobolBuild;
use crate::runner::jvm::{JavaBuild, JavaExecutor, LastRun, WHERE_THE_LOG_IS};
use crate::runner::scratch::TempFolder;
use crate::scenario::{Channel, End, Executor, IoFault, IoOperation, Outcome, Scenario};

/// After so many scenarios in which the Java does not end, the rest are not run.
const MAX_TIME_LIMITS: usize = 3;

/// The Java behind the conversion of its files.
pub enum Java<'a> {
    Program(Box<Converting<'a, JavaExecutor>>),
    Job(Box<JavaJob<'a>>),
}

impl<'a> Java<'a> {
    /// `cobol` runs the steps of a job that the Java does not replace.
    pub fn new(
        program: &'a Program,
        forms: &'a Forms,
        cobol: Option<&'a CobolBuild>,
        java: JavaExecutor,
    ) -> Result<Self> {
        Ok(match &program.job {
            Some(job) => Self::Job(Box::new(JavaJob::new(program, job, forms, cobol, java)?)),
            None => Self::Program(Box::new(Converting::new(forms, java))),
        })
    }

    /// The converted files of the last run: as the Java got them, and as it left them.
    pub fn converted(&self) -> Vec<[&BTreeMap<Channel, Vec<u8>>; 2]> {
        match self {
            Self::Program(java) => vec![[&java.given, &java.written]],
            Self::Job(job) => job.parts.iter().map(|java| [&java.given, &java.written]).collect(),
        }
    }

    /// A finding of the last run. In a job, it names the first step that diverges.
    pub fn finding(
        &mut self,
        program: &Program,
        judge: &Judge,
        case: &Case,
        difference: Difference,
    ) -> Result<Finding> {
        let diverging = if let Self::Job(job) = self { job.first_diverging(&case.scenario, judge)? } else { None };
        let (step, step_differs_in) = diverging.unzip();
        Ok(Finding { step, step_differs_in, ..Finding::new(program, case, difference) })
    }
}

#[derive(Default)]
pub struct Actual {
    pub outcome: Outcome,
    pub details: LastRun,
    /// The Java was not run, because its formats cannot hold the input.
    pub is_unfit: bool,
}

pub struct Verdicts {
    /// One for each case.
    pub results: Vec<ScenarioResult>,
    pub findings: Vec<Finding>,
    pub fields: Vec<FieldCount>,
    pub is_repeatable: bool,
    /// Whether the Java was run on every scenario.
    pub is_complete: bool,
    /// Present if some scenario is equal only with its rows in another order.
    pub row_order: Option<HazardRow>,
}

/// The formats that the Java has its files in. Without Java there are none.
pub fn forms(config: &Config, program: &Program) -> Result<Forms> {
    let config = &super::methods::connected(config, program)?;
    let online = program.cics.as_ref().map(|cics| super::online::in_json(config, cics)).transpose()?;
    let config = online.as_ref().unwrap_or(config);
    if config.java.src.is_none()
        || config.files.is_empty() && config.mapping.is_none() && program.sql.database.is_none()
    {
        return Ok(Forms::default());
    }
    let mut mapping = Mapping::load(config.mapping.as_deref())?;
    mapping.files = job::by_dataset(&mapping.files, program);
    let file =
        |dataset: &Dataset| Some((dataset.file_spec()?, Arc::new(Schema::new(&program.tree, dataset.layout.clone()))));
    let files: Vec<_> = program.datasets.iter().filter_map(file).collect();
    let encoding = super::read_options(config)?.encoding;
    let tables = match &program.sql.database {
        Some(database) => database.schema.as_ref().clone(),
        None => crate::sql::Schema::read(&config.cobol.schema, encoding)?,
    };
    let forms = Forms::new(
        &job::by_dataset(&config.files, program),
        &mapping,
        &files,
        Encoding::Standard(encoding.at_run_time()),
        tables,
        &config.java,
    )?;
    Ok(if online.is_some() { forms.without_conversion() } else { forms })
}

/// Whether anything that the COBOL wrote is compared. Absent if it wrote nothing.
pub fn compares_output<'a>(
    program: &Program,
    forms: &Forms,
    outcomes: impl IntoIterator<Item = &'a Outcome>,
) -> Option<bool> {
    let written = outcomes.into_iter().flat_map(|outcome| &outcome.outputs).filter(|(channel, bytes)| {
        !bytes.is_empty() && (**channel == Channel::Stdout || program.dataset(channel).is_some())
    });
    written.map(|(channel, _)| !forms.skips(channel)).max()
}

pub fn source(config: &Config) -> Result<&Path> {
    config.java.src.as_deref().ok_or_else(|| blocked("no Java is named", "name it with --java-src"))
}

pub fn compile(config: &Config, program: &Program, forms: &Forms, logs: &Path) -> Result<JavaBuild> {
    if let Some(cics) = &program.cics {
        return super::online::compile(config, program, cics, forms, logs);
    } else if config.java.url.is_some() {
        return Err(blocked("`java.url` is set, and the COBOL has no EXEC CICS", "Remove that setting."));
    }
    let config = &super::methods::connected(config, program)?;
    if let Some(job) = &program.job {
        if config.files.values().any(|file| file.table.is_some()) {
            return Err(blocked("in a job, the Java cannot keep a file in a table", "verify that program by itself"));
        }
        return job::compile(config, program, job, forms, logs);
    }
    let files = forms.java_files(&program.file_specs());
    JavaBuild::with_database(source(config)?, &config.java, &files, forms.database(), logs)
}

/// For a command that has no `--out`. The logs are gone when it ends, so no message may name them.
pub fn compile_without_logs(config: &Config, program: &Program, forms: &Forms) -> Result<JavaBuild> {
    compile(config, program, forms, TempFolder::on_disk()?.path()).map_err(|mut error| {
        if let Some(Blocked { next_step, .. }) = error.downcast_mut() {
            next_step.truncate(next_step.find(WHERE_THE_LOG_IS).unwrap_or(next_step.len()));
        }
        error
    })
}

pub fn run_one(executor: &mut Java, scenario: &Scenario) -> Result<Actual> {
    let ran = match executor {
        Java::Program(converting) => converting.execute(scenario).map(|it| (it, converting.java.last_run().clone())),
        Java::Job(job) => job.run(scenario),
    };
    match ran {
        Ok((outcome, details)) => Ok(Actual { outcome, details, is_unfit: false }),
        Err(error) if error.is::<compare::Unfit>() => {
            tracing::info!("{error}");
            Ok(Actual { is_unfit: true, ..Actual::default() })
        }
        Err(error) => Err(error),
    }
}

/// Gives fewer results than cases if the Java keeps running past its limit.
fn run_all(warm: &mut Java, cases: &[Case]) -> Result<Vec<Actual>> {
    let mut results: Vec<Actual> = Vec::new();
    for case in cases {
        if results.iter().filter(|actual| !actual.outcome.has_ended()).count() == MAX_TIME_LIMITS {
            break;
        }
        results.push(run_one(warm, &case.scenario)?);
    }
    Ok(results)
}

pub struct Judge {
    outputs: Vec<OutputSpec>,
    /// With the data sets that a job does not keep.
    step_outputs: Vec<OutputSpec>,
    /// The outputs that may lie there from an earlier run.
    pub replaced: Vec<OutputSpec>,
    /// The Java must leave these as they are, unless the COBOL writes them.
    guarded: Vec<Channel>,
    return_codes: Vec<i32>,
    /// That an OPTIONAL file is missing is no failure.
    allowed_faults: Vec<IoFault>,
}

impl Judge {
    pub fn new(program: &Program, forms: &Forms) -> Self {
        let spec = |dataset: &Dataset| OutputSpec {
            channel: dataset.channel.clone(),
            format: dataset.format,
            layout: dataset.layout.clone(),
            key: dataset.keys.first().map(|key| key.range.clone()),
            rules: forms.rules(&dataset.channel),
        };
        let outputs = program.datasets.iter().filter(|dataset| dataset.is_output).map(spec);
        let step_outputs = program.datasets.iter().filter(|_| program.job.is_some()).map(spec).collect();
        let optional = (0..program.files.len()).filter(|&file| program.files[file].select.optional);
        let optional = optional.flat_map(|file| program.fault_targets(Some(file)));
        let allowed_faults = optional.map(|spec| IoFault { file: spec.dd, operation: IoOperation::Find }).collect();
        let guarded = program.datasets.iter().map(|it| it.channel.clone()).filter(|it| !forms.skips(it)).collect();
        let replaced = (0..program.datasets.len()).filter(|&dataset| program.may_find_old(dataset));
        let replaced = replaced.map(|it| spec(&program.datasets[it])).filter(|it| !it.rules.skip && !it.rules.is_table);
        let (outputs, replaced) = (outputs.collect(), replaced.collect());
        Self { allowed_faults, guarded, outputs, step_outputs, replaced, return_codes: program.return_codes() }
    }

    fn old_outputs(&self, scenario: &Scenario) -> impl Iterator<Item = &OutputSpec> {
        self.replaced.iter().filter(|spec| scenario.inputs.contains_key(&spec.channel))
    }

    /// Java that ends in another way than the COBOL has refused the old file, as DISP=NEW does.
    pub fn old_records(&self, scenario: &Scenario, expected: &Outcome, actual: &Outcome) -> Option<Difference> {
        let mut old = self.old_outputs(scenario).filter(|_| expected.end == actual.end);
        old.find_map(|spec| Difference::of_old_records(spec, expected, actual))
    }

    pub fn outcomes(&self, expected: &Outcome, actual: &Outcome) -> Comparison {
        compare::outcomes(expected, actual, &self.outputs, &self.return_codes)
    }

    pub fn step_outcomes(&self, expected: &Outcome, actual: &Outcome) -> Comparison {
        let is_abend = |outcome: &Outcome| matches!(outcome.end, End::Abend(_));
        // Whether an exit code stands for an abend has been settled.
        let codes: Vec<_> = if is_abend(expected) && !is_abend(actual) { (0..256).collect() } else { Vec::new() };
        compare::outcomes(expected, actual, &self.step_outputs, &codes)
    }

    pub fn changed_input<'a>(&self, actual: &'a Actual) -> Option<&'a Channel> {
        actual.details.changed_inputs.iter().find(|channel| self.guarded.contains(channel))
    }

    pub fn compare(
        &self,
        scenario: &Scenario,
        expected: &Outcome,
        actual: &Actual,
    ) -> Result<Comparison, &'static str> {
        let changed = self.changed_input(actual).map(Difference::of_changed_input);
        if let Some(difference) = changed.or_else(|| self.old_records(scenario, expected, &actual.outcome)) {
            return Ok(Comparison { differences: vec![difference], ..Comparison::default() });
        }
        let never_ends = !actual.outcome.has_ended();
        let refuses = self.old_outputs(scenario).next().is_some() && actual.outcome.fails() && !expected.fails();
        match scenario.fault {
            _ if actual.is_unfit => Err("the Java's file formats cannot hold its input"),
            _ if refuses && !never_ends => Err("the Java refuses an output file that exists"),
            None => Ok(self.outcomes(expected, &actual.outcome)),
            Some(_) if !actual.details.fault_fired => Err("the injected fault never fired in the Java"),
            Some(ref fault) if fault.is_exact() => Ok(self.outcomes(expected, &actual.outcome)),
            Some(_) if expected.fails() == actual.outcome.fails() && !never_ends => Ok(Comparison::default()),
            Some(ref fault) if expected.end == End::Exit(0) && !never_ends && !self.allowed_faults.contains(fault) => {
                Err("the COBOL returns 0 after the I/O failure, which is a hazard of its own")
            }
            Some(_) => Ok(compare::outcomes(expected, &actual.outcome, &[], &self.return_codes)),
        }
    }
}

/// The Java, with its results for the suite.
pub struct Candidate<'a> {
    pub build: JavaBuild,
    pub warm: Java<'a>,
    pub actual: Vec<Actual>,
}

impl<'a> Candidate<'a> {
    pub fn run(
        (build, warm): (JavaBuild, JavaExecutor),
        program: &'a Program,
        forms: &'a Forms,
        cobol: Option<&'a CobolBuild>,
        cases: &[Case],
    ) -> Result<Self> {
        let mut warm = Java::new(program, forms, cobol, warm)?;
        Ok(Self { actual: run_all(&mut warm, cases)?, build, warm })
    }
}

pub fn judge(
    program: &Program,
    forms: &Forms,
    cobol: &CobolBuild,
    suite: &Suite,
    expected: &[Run],
    Candidate { build, mut warm, actual }: Candidate,
    out: &OutDir,
) -> Result<Verdicts> {
    let (judge, cases) = (Judge::new(program, forms), &suite.cases);
    let compare = |index: usize| match (&expected[index].excluded, actual.get(index)) {
        (Some(_), _) => Err("the COBOL's result is not defined"),
        (_, None) => Err("the run stopped, because the Java does not end"),
        (_, Some(actual)) => judge.compare(&cases[index].scenario, &expected[index].outcome, actual),
    };
    let mut comparisons: Vec<_> = (0..cases.len()).map(compare).collect();
    let reordered = comparisons.par_iter_mut().enumerate().map(|(index, comparison)| {
        let Some(comparison) = comparison.as_mut().ok().filter(|it| !it.is_equal()) else { return Ok(None) };
        let (case, outcomes) = (&cases[index], [&expected[index].outcome, &actual[index].outcome]);
        Ok(row_order::explains(program, &judge, Some(cobol), &case.scenario, outcomes)?.then(|| {
            *comparison = judge.outcomes(outcomes[0], outcomes[0]);
            HazardRow { description: row_order::HAZARD.into(), location: None, scenario: Some(case.id.clone()) }
        }))
    });
    let row_order = reordered.collect::<Result<Vec<_>>>()?.into_iter().flatten().next();
    let compared = comparisons.iter().enumerate().filter_map(|(index, comparison)| {
        let differences = &comparison.as_ref().ok()?.differences;
        Some(Compared { case: &cases[index], expected: &expected[index], actual: &actual[index], differences })
    });
    let cold = Java::new(program, forms, Some(cobol), build.cold()?)?;
    let mut investigation = Investigation {
        program,
        judge: &judge,
        cobol,
        build: &build,
        out,
        cold,
        findings: Vec::new(),
        is_repeatable: true,
    };
    investigation.run(suite, &compared.collect::<Vec<_>>(), &mut warm)?;
    let Investigation { findings, is_repeatable, .. } = investigation;
    let result = |(case, comparison): (&Case, &Result<Comparison, &str>)| match comparison {
        Ok(comparison) if comparison.is_equal() && findings.iter().all(|finding| finding.scenario != case.id) => {
            ScenarioResult::Equal
        }
        Ok(_) => ScenarioResult::Differs,
        Err(reason) => ScenarioResult::NotCompared((*reason).into()),
    };
    let results = cases.iter().zip(&comparisons).map(result).collect();
    let (fields, is_complete) = (field_counts(comparisons.iter().flatten()), actual.len() == cases.len());
    Ok(Verdicts { results, findings, fields, is_repeatable, is_complete, row_order })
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
