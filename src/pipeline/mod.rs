//! The stages of a run, in order. The command line and every other front end call this.

mod advice;
mod candidate;
mod export;
mod findings;
mod identity;
mod init;
mod java_coverage;
mod job;
mod methods;
mod old_output;
mod online;
mod platform;
mod reference;
mod replay;
mod retry;
mod reuse;
mod row_order;
mod settings;
mod unraised;

use std::path::PathBuf;
use std::thread;

use anyhow::{Result, anyhow};
use tracing::info;

pub use self::advice::{classify, shell_word};
use self::candidate::{Candidate, Verdicts};
pub use self::export::export;
pub use self::init::{ConfigWriter, java_guesses, try_config, write_config};
pub use self::job::analyze_job;
use self::reference::Expected;
pub use self::replay::{Replay, Selection, replay};
use self::retry::Plan;
pub use self::reuse::{FILE_NAME as KEPT_SUITE, cobol_inputs};
use self::reuse::{Kept, Lines, Reuse};
use crate::blocked::blocked;
use crate::compare::Forms;
use crate::config::{Baseline, Config, Platform};
use crate::design::{self, DesignOptions, Suite};
use crate::gate::{Check, Gate, Measured, Scores};
use crate::hina::{Category, Classification};
use crate::model::{self, Coverage};
use crate::program::{LoadOptions, Program};
use crate::report::portfolio::Portfolio;
use crate::report::{
    Evidence, Hina, Listing, OutDir, Report, SCHEMA_VERSION, ScenarioResult, ScenarioRow, Status, saved,
};
use crate::runner::cobol::{BuildOptions, CobolBuild};
use crate::runner::jvm::{JavaBuild, JavaExecutor};
use crate::runner::tools::Tool;
use crate::syntax::ReadOptions;

/// Everything that one run needs. Without Java, the suite is only generated.
#[derive(Debug, Clone)]
pub struct Job {
    pub config: Config,
    pub out: PathBuf,
    /// The words that start this run, for a message that gives a command to copy.
    pub command: Vec<String>,
    /// Designs the suite again, even if `out` holds one for the same COBOL.
    pub fresh: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case", tag = "name", content = "count")]
pub enum Progress {
    Reading,
    Designing,
    /// So many scenarios of so many have run under GnuCOBOL.
    Running(usize, usize),
    Comparing,
    Reporting,
}

pub type OnProgress<'a> = &'a (dyn Fn(Progress) + Sync);

/// Always gives a report, and writes it too unless the folder itself is the trouble.
pub fn run(job: &Job, on_progress: OnProgress) -> Report {
    let attempt = || -> Result<Report> {
        let given = &job.config.design.scenarios;
        if given.iter().any(|path| {
            path.canonicalize().ok().zip(job.out.canonicalize().ok()).is_some_and(|(path, out)| path.starts_with(out))
        }) {
            OutDir::withdraw_reports(&job.out);
            return Err(blocked(
                "your scenarios lie in the --out folder, which each run replaces",
                "copy them elsewhere, or name another --out",
            ));
        }
        let out = OutDir::claim(&job.out)?;
        if job.fresh {
            let _ = std::fs::remove_file(out.path().join(KEPT_SUITE));
        }
        let mut plan = Plan::new(&job.config);
        let (result, retries) = retry::run(&mut plan, |plan| {
            out.clear()?;
            stages(plan, &job.command, &out, on_progress)
        });
        let mut report = result.unwrap_or_else(|error| Report::of_error(&error));
        advice::explain(&mut plan, &report.findings);
        (report.retries, report.llm) = (retries, plan.adviser.map(|adviser| adviser.advice));
        report.lang = job.config.lang;
        out.write_report(&report)?;
        Portfolio::of_run(&report, &job.config).write(&out)?;
        info!("wrote the report");
        Ok(report)
    };
    attempt().unwrap_or_else(|error| Report { lang: job.config.lang, ..Report::of_error(&error) })
}

pub fn read_options(config: &Config) -> Result<ReadOptions> {
    let cobol = &config.cobol;
    if let Some(missing) = cobol.copybooks.iter().chain(&cobol.libraries).find(|path| !path.exists()) {
        return Err(blocked(format!("{} does not exist", missing.display()), "check the path"));
    }
    let encoding = cobol
        .encoding
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|cause| blocked(cause, "correct the encoding"))?;
    Ok(ReadOptions { copybooks: cobol.copybooks.clone(), encoding: encoding.unwrap_or_default(), format: None })
}

pub fn load(config: &Config) -> Result<Program> {
    load_for(config, config.cobol.platform.unwrap_or_default(), false)
}

fn load_for(config: &Config, platform: Platform, records_missing_calls: bool) -> Result<Program> {
    let (read, libraries) = (read_options(config)?, config.cobol.libraries.clone());
    let schema = crate::sql::Schema::read(&config.cobol.schema, read.encoding)?;
    let (is_subprogram, method, stand_ins) =
        (config.cobol.subprogram, config.java.method.clone(), config.java.stand_ins.clone());
    let options = LoadOptions {
        read,
        libraries,
        schema,
        platform,
        records_missing_calls,
        is_subprogram,
        method,
        stand_ins,
        cics_keys: config.cobol.keys.clone(),
    };
    let mut program = match (job::options(config)?, &config.cobol.src) {
        (Some((jcl, job)), _) => Program::load_job(jcl, &job, &options)?,
        (None, Some(main)) => Program::load(main, &options)?,
        (None, None) => return Err(blocked("no COBOL program is named", "name it with --cobol-src")),
    };
    program.restrict(&config.domain)?;
    Ok(program)
}

fn stages(plan: &mut Plan, command: &[String], out: &OutDir, on_progress: OnProgress) -> Result<Report> {
    on_progress(Progress::Reading);
    let config = &plan.config.clone();
    let is_generating = config.java.src.is_none();
    let mut program = load_for(config, config.cobol.platform.unwrap_or_default(), is_generating)?;
    program.expect_files(&plan.opened_files);
    check_runnable(&program)?;
    let hina = advice::certain_type(plan, &program, command)?;
    let mut report = Report { schema_version: SCHEMA_VERSION, ..Report::default() };
    report.describe_program(&program);
    let (forms, baseline) = (candidate::forms(config, &program)?, Baseline::load(config.baseline.as_deref())?);

    on_progress(Progress::Designing);
    let Prepared { mut suite, mut cobol, java, reuse, mut known } = prepare(plan, &program, &hina, &forms, out)?;
    let kept = known.as_ref().map(|_| suite.cases.iter().map(|case| case.scenario.clone()).collect::<Vec<_>>());
    suite.cases.retain(|case| !case.purpose[0].starts_with(design::FROM_JAVA));
    advice::extend_suite(plan, &program, &mut suite);
    java.iter().for_each(|(build, _)| suite.add_java_constants(&program, &build.constants()));
    if known.take_if(|_| !kept.iter().flatten().eq(suite.cases.iter().map(|case| &case.scenario))).is_some() {
        cobol = compile_cobol(plan, &program, out)?;
    }
    let (known, known_lines) = known.unzip();
    info!(scenarios = suite.cases.len(), reused = known.is_some(), "designed");
    if config.gate.stop_before_run {
        report.gate = predicted_gate(config, &program, hina.category, &mut suite)?;
        if !report.gate.holds() {
            report.describe_suite(&program, &suite);
            return Ok(Report { status: Status::QualityWarn, hina: Some(Hina::new(&program, hina, &suite)), ..report });
        }
    }

    report.java_libraries = java.iter().flat_map(|(build, _)| build.libraries()).collect();
    let measured = java.as_ref().filter(|_| config.java.jacoco).map(|(build, _)| build.clone());
    let (expected, actual) = thread::scope(|scope| {
        let actual =
            java.map(|java| scope.spawn(|| Candidate::run(java, &program, &forms, Some(&cobol), &suite.cases)));
        let expected = known.map_or_else(|| reference::run_all(&program, &cobol, &suite, out, on_progress), Ok);
        (expected, actual.map(joined))
    });
    let mut expected = expected?;
    info!("ran the scenarios");
    advice::check_inputs(plan, &program, &suite, &expected)?;

    let ran = actual.as_ref().and_then(|java| java.as_ref().ok()).map_or(&[][..], |java| &java.actual);
    let evidence = suite.cases.iter().zip(&expected.runs).enumerate().map(|(index, (case, run))| {
        Evidence::new(&program, &case.scenario, &run.outcome, ran.get(index).map(|actual| &actual.outcome))
    });
    report.evidence = evidence.collect();

    on_progress(Progress::Comparing);
    let (lines, verdicts) = rayon::join(
        || {
            let keep = |lines: &Lines| reuse.keep(&suite, &cobol, (&expected, lines));
            known_lines.map_or_else(|| cobol.executed_lines(&program).inspect(keep), Ok)
        },
        || {
            actual
                .map(|java| candidate::judge(&program, &forms, &cobol, &suite, &expected.runs, java?, out))
                .transpose()
        },
    );
    let verdicts = verdicts?;
    // A mismatch is never retried, not even for its line coverage.
    let is_mismatch = verdicts.as_ref().is_some_and(|verdicts| !verdicts.findings.is_empty());
    let lines = lines.or_else(|error| if is_mismatch { Ok(None) } else { Err(error) })?;
    on_progress(Progress::Reporting);
    info!("compared");
    report.hazards = std::mem::take(&mut expected.hazards);
    report.hazards.extend(verdicts.as_ref().and_then(|verdicts| verdicts.row_order.clone()));
    report.notes = [forms.notes.clone(), std::mem::take(&mut expected.notes)].concat();
    report.notes.extend(program.job.iter().flat_map(|job| job.notes.clone()));
    report.notes.extend(program.cics.iter().flat_map(|cics| cics.notes.clone()));
    conclude(&mut report, config, &program, &forms, &mut suite, &expected, verdicts, lines, hina)?;
    settings::explain(&mut report.findings, config, &program);
    let other = if program.platform == Platform::Zos { Platform::Gnucobol } else { Platform::Zos };
    platform::explain(&mut report, config, [&program, &load_for(config, other, is_generating)?], &suite.cases);
    report.java_coverage =
        measured.map(|build| java_coverage::measure(&build, &forms, &suite.cases, &report.scenarios)).transpose()?;
    if !is_generating {
        report.accept(&baseline);
    }
    describe_setup(&mut report, config, &cobol);
    replay::save_origin(config, out)?;
    Ok(report)
}

/// The gate as it would be if every run went as the model says.
fn predicted_gate(config: &Config, program: &Program, category: Category, suite: &mut Suite) -> Result<Gate> {
    let predict = |case: &design::Case| {
        let mut coverage = Coverage::new(program);
        model::run(program, &case.scenario, None, reference::MODEL_STEP_LIMIT, &mut coverage);
        coverage
    };
    let predicted: Vec<_> = suite.cases.iter().map(predict).collect();
    let measured = Measured::new(program, suite, &predicted.iter().map(Some).collect::<Vec<_>>(), None, true)?;
    Ok(Gate::new(&measured, category, &config.gate))
}

fn check_runnable(program: &Program) -> Result<()> {
    let missing = program
        .missing_programs
        .iter()
        .map(|(name, span)| format!("{name} (called at {})", program.sources.position(*span)));
    let method = if program.job.is_some() { "" } else { ", or name the Java's method in `java.stand_ins`" };
    if let missing @ [_, ..] = &missing.collect::<Vec<_>>()[..] {
        return Err(blocked(
            format!("no source was found for {}", missing.join(", ")),
            format!("put it, or a COBOL stand-in, beside the program or in a --cobol-lib folder{method}"),
        ));
    }
    let embedded: Vec<_> =
        program.not_understood.iter().filter(|it| it.message.starts_with("EXEC ")).cloned().collect();
    if embedded.is_empty() { Tool::Z3.path().map(drop) } else { Err(program.sources.refuse(&embedded)) }
}

struct Prepared<'a> {
    reuse: Reuse<'a>,
    /// The COBOL's results, if they are those of an earlier run.
    known: Option<(Expected, Lines)>,
    suite: Suite,
    cobol: CobolBuild,
    java: Option<(JavaBuild, JavaExecutor)>,
}

/// Designs the suite while both programs compile.
fn prepare<'a>(
    plan: &Plan,
    program: &Program,
    hina: &Classification,
    forms: &Forms,
    out: &'a OutDir,
) -> Result<Prepared<'a>> {
    let (config, settings) = (&plan.config, &plan.config.design);
    let given =
        settings.scenarios.iter().map(|path| saved::read_all(program, path)).collect::<Result<Vec<_>>>()?.concat();
    let options = DesignOptions { seed: settings.seed, effort: settings.effort, irregular: settings.irregular, given };
    thread::scope(|scope| {
        let java = config.java.src.as_ref().map(|_| {
            scope.spawn(move || {
                let build = candidate::compile(config, program, forms, &out.logs())?;
                build.warm().map(|warm| (build, warm))
            })
        });
        let reuse = Reuse::new(plan, program, out);
        if let Some(Kept { suite, cobol, results: (expected, lines) }) = reuse.recall(program) {
            let known = Some((expected.restore(program, &suite, out)?, lines));
            return Ok(Prepared { java: java.map(joined).transpose()?, suite, cobol, reuse, known });
        }
        let cobol = scope.spawn(|| compile_cobol(plan, program, out));
        let suite = design::design(program, hina, &options);
        let cobol = joined(cobol).map_err(|error| with_own_diagnosis(error, program))?;
        Ok(Prepared { java: java.map(joined).transpose()?, suite: suite?, cobol, reuse, known: None })
    })
}

fn compile_cobol(plan: &Plan, program: &Program, out: &OutDir) -> Result<CobolBuild> {
    let Plan { ref config, normalize, without_gcov, .. } = *plan;
    let options = BuildOptions { encoding: read_options(config)?.encoding, normalize, without_gcov };
    CobolBuild::compile(program, &options, &out.logs())
}

/// When cobc refuses a program that we do not wholly understand either, our messages may be the clearer ones.
fn with_own_diagnosis(error: anyhow::Error, program: &Program) -> anyhow::Error {
    match error.downcast_ref::<crate::blocked::Blocked>().filter(|_| !program.not_understood.is_empty()) {
        Some(refusal) => blocked(
            format!("{}\n\n{}", refusal.cause, program.sources.render(&program.not_understood)),
            &refusal.next_step,
        ),
        None => error,
    }
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread.join().unwrap_or_else(|_| Err(anyhow!("a worker thread panicked")))
}

#[expect(clippy::too_many_arguments, reason = "it takes what every stage has made")]
fn conclude(
    report: &mut Report,
    config: &Config,
    program: &Program,
    forms: &Forms,
    suite: &mut Suite,
    expected: &Expected,
    verdicts: Option<Verdicts>,
    lines: Lines,
    hina: Classification,
) -> Result<()> {
    let result = |index: usize| match (&expected.runs[index].excluded, &verdicts) {
        (Some(reason), _) => ScenarioResult::NotCompared(reason.clone()),
        (None, Some(verdicts)) => verdicts.results[index].clone(),
        (None, None) => ScenarioResult::Generated,
    };
    let rows = suite.cases.iter().enumerate().map(|(index, case)| ScenarioRow {
        id: case.id.clone(),
        purpose: case.purpose.clone(),
        tier: case.tier,
        records: case.scenario.record_count(),
        result: result(index),
    });
    report.scenarios = rows.collect();
    let is_compared = |index: usize| !matches!(result(index), ScenarioResult::NotCompared(_));
    let has_io_fault = |index: usize| suite.cases[index].scenario.fault.as_ref().is_some_and(|it| !it.is_exact());
    // Not every I/O fault can be made in the Java, so its outcomes count anyway. Every CICS condition can.
    let counts = |index: usize| is_compared(index) || has_io_fault(index) && expected.runs[index].excluded.is_none();
    let seen: Vec<_> =
        expected.runs.iter().enumerate().map(|(index, run)| counts(index).then_some(&run.coverage)).collect();
    let in_full = (0..seen.len()).filter(|&index| is_compared(index) && !has_io_fault(index));
    let in_full: Vec<_> = in_full.map(|index| &expected.runs[index].outcome).collect();
    let ends_vary = in_full.iter().any(|outcome| outcome.end != in_full[0].end);
    let has_output = candidate::compares_output(program, forms, in_full).unwrap_or(ends_vary);
    let measured = Measured::new(program, suite, &seen, lines.as_ref(), has_output)?;
    report
        .notes
        .extend(lines.is_none().then(|| "gcov is missing or failed, so line coverage was not measured.".into()));
    report.gate = Gate::new(&measured, hina.category, &config.gate);
    unraised::describe(report, program, suite, &expected.runs);
    report.scores = Some(Scores::new(&measured, verdicts.as_ref().map(|verdicts| &verdicts.fields[..])));
    report.hina = Some(Hina::new(program, hina, suite));
    report.coverage = Some(measured);
    report.describe_suite(program, suite);
    report.listing = Listing::new(program, suite, lines.as_ref());
    report.status = if verdicts.is_some() { Status::Pass } else { Status::Generated };
    if let Some(verdicts) = verdicts {
        report.gate.checks.push(Check::that("The Java gives the same answer each time", verdicts.is_repeatable));
        report
            .gate
            .checks
            .extend((!verdicts.is_complete).then(|| Check::that("The Java ran on every scenario", false)));
        let advice = "If the Java leaves state in the JVM, such as an MBean, set `fresh_jvm = true` under [java].";
        report.notes.extend((!verdicts.is_repeatable).then(|| advice.into()));
        (report.findings, report.fields) = (verdicts.findings, verdicts.fields);
    }
    if !report.findings.is_empty() {
        report.status = Status::Mismatch;
    } else if !report.gate.holds() {
        report.status = Status::QualityWarn;
    }
    Ok(())
}

fn describe_setup(report: &mut Report, config: &Config, cobol: &CobolBuild) {
    let setup = &mut report.setup;
    (setup.seed, setup.effort) = (config.design.seed, config.design.effort);
    let stated = config.domain.iter().map(|(name, section)| (name, section.settings()));
    setup.restrictions =
        stated.flat_map(|(name, all)| all.into_iter().map(move |it| format!("{name}: {it}"))).collect();
    setup.is_irregular = config.design.irregular;
    setup.platform = config.cobol.platform.unwrap_or_default();
    (setup.cobc_flags, setup.repairs) = (cobol.flags.clone(), cobol.repairs.clone());
    let java = &config.java;
    setup.java = java
        .src
        .as_ref()
        .map(|_| format!("encoding {}, locale {}, time zone {}", java.encoding, java.locale, java.time_zone));
    let tools = [Tool::Cobc, Tool::Z3].into_iter().chain(java.src.as_ref().map(|_| Tool::Java)).map(Tool::status);
    setup.tools = tools.map(|tool| (tool.name.to_owned(), tool.version.unwrap_or_default().to_owned())).collect();
    setup.tools.push(("cobol-verify".into(), env!("CARGO_PKG_VERSION").into()));
}
