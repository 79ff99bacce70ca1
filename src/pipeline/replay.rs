//! Runs a saved suite, or one scenario of it, on changed Java. It reads the COBOL for its layouts, and runs none
//! but the steps of a job that the Java does not replace.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::candidate::{self, Actual, Candidate, Java, Judge, run_one};
use super::{old_output, row_order, settings};
use crate::blocked::blocked;
use crate::compare::{Difference, Forms};
use crate::config::{CobolConfig, Config, DatabaseUrl, JobConfig};
use crate::design::{Case, Tier};
use crate::program::Program;
use crate::report::{Finding, OutDir, Report, ScenarioResult, ScenarioRow, Status, count, saved};
use crate::runner::cobol::{BuildOptions, CobolBuild};
use crate::runner::jvm::JavaBuild;
use crate::runner::scratch::TempFolder;
use crate::scenario::{IoFault, Outcome};

const FILE_NAME: &str = "suite.json";
const FORMAT_VERSION: u32 = 1;
/// Each is confirmed in a fresh JVM.
const DIFFERENCES_SHOWN: usize = 3;
const RUN_AGAIN: &str = "make the suite again with `run` or `generate`";

/// What a suite was made from.
#[derive(Serialize, Deserialize)]
struct Origin {
    format_version: u32,
    cobol: CobolConfig,
    config: Option<PathBuf>,
    mapping: Option<PathBuf>,
    java: Option<PathBuf>,
    #[serde(default)]
    job: JobConfig,
}

pub(super) fn save_origin(config: &Config, out: &OutDir) -> Result<()> {
    let mut origin = Origin {
        format_version: FORMAT_VERSION,
        cobol: config.cobol.clone(),
        config: config.file.clone(),
        mapping: config.mapping.clone(),
        java: config.java.src.clone(),
        job: config.job.clone(),
    };
    let folder = out.path().canonicalize()?;
    for path in origin.paths() {
        *path = relative_to(&folder, &path.canonicalize().unwrap_or_else(|_| path.clone()));
    }
    // JSON cannot hold a path that is not UTF-8, and the verdict does not need this file.
    serde_json::to_vec_pretty(&origin).map_or(Ok(()), |json| out.publish(FILE_NAME, &json))
}

impl Origin {
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Self { cobol, config, mapping, java, job, .. } = self;
        cobol.paths().chain(config).chain(mapping).chain(java).chain(job.paths())
    }
}

/// So that a suite still works when its project is checked out elsewhere.
pub(super) fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(one, other)| one == other).count();
    if shared < 2 {
        return path.to_owned();
    }
    let up = folder.components().skip(shared).map(|_| std::path::Component::ParentDir);
    Some(up.chain(path.components().skip(shared)).collect::<PathBuf>())
        .filter(|it| it != Path::new(""))
        .unwrap_or(".".into())
}

/// Which saved scenarios to take, and what replaces the settings that they were made with.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// An `--out` folder, or the folder of one scenario in it.
    pub path: PathBuf,
    pub only_findings: bool,
    pub java_src: Option<PathBuf>,
    pub config: Option<PathBuf>,
    pub database: Option<DatabaseUrl>,
}

pub(super) struct SavedSuite {
    pub config: Config,
    pub program: Program,
    pub forms: Forms,
    pub report: Report,
    pub cases: Vec<Case>,
    /// One for each case.
    pub expected: Vec<Outcome>,
    pub build: JavaBuild,
    is_whole: bool,
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|error| error.to_string());
    bytes
        .and_then(|bytes| serde_json::from_slice(&bytes).map_err(|error| error.to_string()))
        .map_err(|cause| blocked(format!("cannot read {}: {cause}", path.display()), RUN_AGAIN))
}

impl SavedSuite {
    pub fn open(selection: &Selection) -> Result<Self> {
        let path = selection.path.canonicalize().unwrap_or_default();
        let is_root = |folder: &&Path| [FILE_NAME, "report.json"].iter().any(|name| folder.join(name).is_file());
        let root = path.ancestors().take(3).find(|folder| path.exists() && is_root(folder));
        let root = root.ok_or_else(|| {
            let cause = format!("{} is no saved suite or scenario", selection.path.display());
            blocked(cause, "name the --out folder of `run` or `generate`, or a folder in its scenarios/")
        })?;
        let report = read_json::<Report>(&root.join("report.json"))?;
        if report.error.is_some() {
            return Err(blocked(format!("the run in {} ended as {}", root.display(), report.status.name()), RUN_AGAIN));
        }
        let config = settings(root, selection)?;
        let program = super::load(&config)?;
        let mut now = Report::default();
        now.describe_program(&program);
        let digests =
            |report: &Report| report.setup.sources.iter().map(|row| row.sha256.clone()).collect::<BTreeSet<_>>();
        if digests(&now) != digests(&report) {
            return Err(blocked("the COBOL has changed since the suite was made", RUN_AGAIN));
        }
        let is_whole = !path.join("scenario.json").is_file();
        let folder = if is_whole { root.join("scenarios") } else { path.clone() };
        let (mut cases, mut expected) = (Vec::new(), Vec::new());
        for (id, scenario) in saved::read_all(&program, &folder)? {
            let mut undefined = report.hazards.iter().filter(|hazard| hazard.description != row_order::HAZARD);
            let is_hazard = undefined.any(|hazard| hazard.scenario.as_ref() == Some(&id));
            let is_finding = report.findings.iter().any(|finding| finding.scenario == id);
            let outcome = saved::read_expected(&program, &root.join(saved::folder(&id)))?;
            if outcome.is_defined() && !is_hazard && (is_finding || !is_whole || !selection.only_findings) {
                expected.push(outcome);
                cases.push(Case { id, scenario, tier: Tier::Regular, purpose: Vec::new(), is_given: false });
            }
        }
        let has = |id: &str| root.join(saved::folder(id)).is_dir();
        if let Some(lost) = report.scenarios.iter().find(|row| is_whole && !has(&row.id)) {
            return Err(blocked(format!("scenario {} is missing from {}", lost.id, root.display()), RUN_AGAIN));
        } else if cases.is_empty() && selection.only_findings && is_whole {
            return Err(blocked(format!("{} has no findings", root.display()), "leave out --findings"));
        } else if cases.is_empty() {
            return Err(blocked("the COBOL's result is not defined for this scenario", "name another one"));
        }
        let forms = candidate::forms(&config, &program)?;
        let build = candidate::compile_without_logs(&config, &program, &forms)?;
        let is_whole = is_whole && !selection.only_findings;
        Ok(Self { config, program, forms, report, cases, expected, build, is_whole })
    }
}

fn settings(root: &Path, selection: &Selection) -> Result<Config> {
    let file = root.join(FILE_NAME);
    let version = read_json::<serde_json::Value>(&file)?["format_version"].as_u64().unwrap_or(0);
    if version != u64::from(FORMAT_VERSION) {
        let cause = format!("{} has format version {version}; this release reads {FORMAT_VERSION}", file.display());
        return Err(blocked(cause, RUN_AGAIN));
    }
    let mut origin: Origin = read_json(&file)?;
    origin.paths().for_each(|path| *path = root.join(&path));
    let mut config =
        selection.config.clone().or(origin.config).map_or_else(|| Ok(Config::default()), |it| Config::load(&it))?;
    config.cobol = origin.cobol;
    let JobConfig { whole, steps, .. } =
        if selection.config.is_some() && config.job.places_java() { config.job } else { origin.job.clone() };
    config.job = JobConfig { whole, steps, ..origin.job };
    config.mapping = origin.mapping.or(config.mapping);
    config.java.src = selection.java_src.clone().or(origin.java).or(config.java.src);
    config.java.database = selection.database.clone().or(config.java.database);
    Ok(config)
}

pub struct Replay {
    pub status: Status,
    pub compared: usize,
    /// The ids of the scenarios that differ.
    pub differing: Vec<String>,
    /// The first of them, confirmed in a cold JVM.
    pub findings: Vec<Finding>,
    /// Why no difference is not yet a PASS.
    pub doubt: Option<&'static str>,
    pub notes: Vec<String>,
}

pub fn replay(selection: &Selection) -> Result<Replay> {
    let SavedSuite { config, program, forms, report, cases, expected, build, is_whole, .. } =
        SavedSuite::open(selection)?;
    let options =
        BuildOptions { encoding: super::read_options(&config)?.encoding, without_gcov: true, normalize: false };
    let other_steps = program.job.as_ref().filter(|job| !job.is_whole);
    let cobol =
        other_steps.map(|_| CobolBuild::compile(&program, &options, TempFolder::on_disk()?.path())).transpose()?;
    let (judge, mut cold) = (Judge::new(&program, &forms), Java::new(&program, &forms, cobol.as_ref(), build.cold()?)?);
    let first = if cases.len() == 1 { build.cold()? } else { build.warm()? };
    let Candidate { actual, mut warm, .. } = Candidate::run((build, first), &program, &forms, cobol.as_ref(), &cases)?;
    let saved = || cases.iter().zip(&expected).zip(&actual);
    let runs = saved().filter(|_| is_whole).map(|((case, expected), actual)| (case, expected, &actual.outcome));
    let mut kept = old_output::kept(&program, &judge, &runs.collect::<Vec<_>>(), &mut warm)?;
    kept.retain(|new| cases.iter().all(|saved| saved.scenario != new.case.scenario));
    let (mut compared, mut differing, mut findings, mut doubt) = (0, Vec::new(), Vec::new(), None);
    for ((case, expected), actual) in saved().chain(kept.iter().map(|it| ((&it.case, it.expected), &it.actual))) {
        let first_difference = |actual: &Actual| -> Result<Option<Difference>, &str> {
            Ok(judge.compare(&case.scenario, expected, actual)?.differences.into_iter().next())
        };
        let Ok(mut difference) = first_difference(actual) else {
            // If the run did not compare it either, its gate has judged that.
            let was_left_out =
                |row: &ScenarioRow| row.id == case.id && matches!(row.result, ScenarioResult::NotCompared(_));
            let has_condition = case.scenario.fault.as_ref().is_some_and(IoFault::is_exact);
            let reason = (actual.is_unfit.then_some("the Java's file formats cannot hold every input"))
                .or(has_condition.then_some("the Java does not raise every injected CICS condition"));
            doubt = doubt.or(reason.filter(|_| !report.scenarios.iter().any(was_left_out)));
            continue;
        };
        compared += 1;
        if difference.is_some()
            && row_order::explains(&program, &judge, None, &case.scenario, [expected, &actual.outcome])?
        {
            let is_confirmed = report.hazards.iter().any(|hazard| hazard.description == row_order::HAZARD);
            doubt = doubt
                .or((!is_confirmed).then_some("some agree only with rows in another order, which `run` must confirm"));
            continue;
        }
        if (cases.len() > 1 || cobol.is_some())
            && (compared == 1 || difference.is_some() && findings.len() < DIFFERENCES_SHOWN)
        {
            let again = first_difference(&run_one(&mut cold, &case.scenario)?).ok().flatten();
            doubt = doubt.or((again.is_some() != difference.is_some()).then_some("the Java's answer varies"));
            difference = again;
        }
        let Some(difference) = difference else { continue };
        differing.push(case.id.clone());
        if findings.len() < DIFFERENCES_SHOWN {
            findings.push(cold.finding(&program, &judge, case, difference)?);
        }
    }
    settings::explain(&mut findings, &config, &program);
    let skips_all = candidate::compares_output(&program, &forms, &expected) == Some(false);
    let doubt = doubt
        .or((actual.len() < cases.len()).then_some("the run stopped, because the Java does not end"))
        .or((compared == 0).then_some("nothing could be compared"))
        .or(skips_all.then_some("the configuration skips every output"))
        .or((is_whole && !report.gate.holds()).then_some("the suite does not pass the quality gate"));
    let status = match (differing.is_empty(), doubt) {
        (false, _) => Status::Mismatch,
        (true, Some(_)) => Status::QualityWarn,
        (true, None) => Status::Pass,
    };
    Ok(Replay { status, compared, differing, findings, doubt, notes: forms.notes.clone() })
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (status, compared) = (self.status.name(), count(self.compared, "saved scenario"));
        match (self.differing.len(), self.doubt) {
            (0, None) => writeln!(f, "{status}  no difference in {compared}")?,
            (0, Some(doubt)) => writeln!(f, "{status}  no difference in {compared}, but {doubt}")?,
            (differing, _) => writeln!(f, "{status}  the Java differs in {differing} of {compared}")?,
        }
        self.findings.iter().zip(1..).try_for_each(|(finding, number)| write!(f, "\n{number}. {finding}"))?;
        if self.differing.len() > self.findings.len() {
            writeln!(f, "\nUse `run` to group the differences by cause.")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}"))
    }
}
