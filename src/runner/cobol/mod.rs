//! The reference: the COBOL, compiled and run by GnuCOBOL.

mod build;
mod dialect;
mod gcov;
mod job;
mod lexemes;
mod national;
mod packed;
mod probes;
mod render;
mod sql;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::Result;

use self::build::Flavor;
pub use self::build::{BuildOptions, CobolBuild};
use super::database::Server;
use super::process::{Command, Finished, Status};
use super::scratch::{Scratch, stdin_bytes};
use crate::data::RecordFormat;
use crate::model::{Coverage, Hazard};
use crate::program::job::Run;
use crate::program::{Program, StatementId};
use crate::scenario::{End, Executor, Outcome, SECOND_FILL, Scenario};
use crate::syntax::portable_word;

pub const TIME_LIMIT: Duration = Duration::from_secs(10);
const PROBE_LOG: &str = ".probes";

/// Runs scenarios in a scratch folder of its own.
pub struct CobolExecutor<'a> {
    build: &'a CobolBuild,
    program: &'a Program,
    scratch: Scratch,
    server: Option<Server>,
    pub time_limit: Duration,
    /// Whether the next plain runs count in line coverage.
    pub counts_lines: bool,
    has_second_fill: bool,
}

pub struct Probed {
    pub outcome: Outcome,
    pub coverage: Coverage,
    pub zero_divisor: Option<StatementId>,
}

impl CobolBuild {
    pub fn executor<'a>(&'a self, program: &'a Program) -> Result<CobolExecutor<'a>> {
        let mut files = program.file_specs();
        // A step of a job also writes data sets that the job does not keep.
        files.iter_mut().for_each(|file| file.is_output |= program.job.is_some());
        Ok(CobolExecutor {
            build: self,
            program,
            scratch: Scratch::new(&files)?,
            server: sql::server(program)?,
            time_limit: TIME_LIMIT,
            counts_lines: true,
            has_second_fill: false,
        })
    }
}

impl Executor for CobolExecutor<'_> {
    fn execute(&mut self, scenario: &Scenario) -> Result<Outcome> {
        self.run(Flavor::Plain, scenario)
    }
}

impl CobolExecutor<'_> {
    pub fn execute_probed(&mut self, scenario: &Scenario) -> Result<Probed> {
        let outcome = self.run(Flavor::Probed, scenario)?;
        let log = fs::read(self.scratch.path().join(PROBE_LOG)).unwrap_or_default();
        let (coverage, zero_divisor) = probes::replay(self.program, &log);
        Ok(Probed { outcome, coverage, zero_divisor })
    }

    /// Runs with [`SECOND_FILL`] in the record areas.
    pub fn execute_filled(&mut self, scenario: &Scenario) -> Result<Outcome> {
        self.has_second_fill = true;
        let outcome = self.run(Flavor::Probed, scenario);
        self.has_second_fill = false;
        outcome
    }

    fn run(&self, flavor: Flavor, scenario: &Scenario) -> Result<Outcome> {
        match &self.program.job {
            Some(job) => self.run_job(flavor, job, scenario).map(|(outcome, _)| outcome),
            None => self.run_program(flavor, None, scenario),
        }
    }

    /// Runs one step of a job, or else the main program.
    fn run_program(&self, flavor: Flavor, step: Option<&Run>, scenario: &Scenario) -> Result<Outcome> {
        self.scratch.lay_out(scenario)?;
        let variable = self.scratch.files().iter().filter(|file| file.format == RecordFormat::Variable);
        for path in variable.clone().map(|file| self.scratch.path_of(file)) {
            if let Ok(mut bytes) = fs::read(&path) {
                RecordFormat::recount_descriptors(&mut bytes, false);
                fs::write(path, bytes)?;
            }
        }
        self.server.iter().try_for_each(|server| server.begin(scenario))?;
        let finished = self.command(flavor, step, scenario).run()?;
        finished.unless_killed("the COBOL")?;
        let end = end_of(&finished);
        let mut outcome = self.scratch.collect(finished.stdout, end)?;
        if let Some(server) = &self.server {
            // As under Db2, a normal end commits, whatever the return code.
            server.finish(matches!(outcome.end, End::Exit(_)), &mut outcome)?;
        }
        self.program.cics.iter().for_each(|cics| cics.show(&mut outcome));
        for file in variable {
            outcome.outputs.entry(file.channel()).and_modify(|bytes| RecordFormat::recount_descriptors(bytes, true));
        }
        Ok(outcome)
    }

    fn command(&self, flavor: Flavor, step: Option<&Run>, scenario: &Scenario) -> Command {
        let Self { program, scratch, .. } = self;
        let clock = String::from_utf8_lossy(scenario.clock());
        let part = |range| clock.get(range).unwrap_or("01");
        let date = format!(
            "{}/{}/{} {}:{}:{}.{}0000000+00:00",
            part(0..4),
            part(4..6),
            part(6..8),
            part(8..10),
            part(10..12),
            part(12..14),
            part(14..16)
        );
        let main = step.map_or(program.start, |run| run.modules[0]);
        let parm = program.parm_text_of(main).map(|_| OsStr::from_bytes(scenario.parm().unwrap_or_default()));
        let mut command = Command::new(self.build.executable(flavor))
            .arg(portable_word(&program.modules[main].name.to_ascii_uppercase()).as_ref())
            .args(parm)
            .cwd(scratch.path())
            .stdin(stdin_bytes(scenario))
            .time_limit(self.time_limit)
            .limit_files()
            .envs([
                ("LC_ALL", "C"),
                ("TZ", "UTC"),
                ("COB_VARSEQ_FORMAT", "0"),
                ("COB_LS_VALIDATE", "false"),
                ("COB_LS_SPLIT", "false"),
            ])
            .envs([("COB_CURRENT_DATE", date.as_str()), ("COB_STACKTRACE", "false"), ("CV_PROBES", PROBE_LOG)])
            .envs(self.server.iter().map(|server| ("CV_DATABASE", &server.socket)))
            .envs(self.has_second_fill.then(|| ("CV_FILL", SECOND_FILL.to_string())))
            .env("TMPDIR", scratch.path());
        // A user's own GnuCOBOL settings would change the reference.
        for (name, _) in std::env::vars_os().filter(|(name, _)| {
            ["COB_LS_FIXED", "COB_LS_NULLS", "COB_FILE_PATH", "COB_RUNTIME_CONFIG", "DB_HOME"]
                .iter()
                .any(|known| name == known)
        }) {
            command = command.env_remove(name);
        }
        if !self.counts_lines {
            command = command.env("GCOV_PREFIX", scratch.path()).env("GCOV_PREFIX_STRIP", "99");
        }
        for (id, file) in program.files.iter().enumerate() {
            let bound = |run: &Run| run.bindings.iter().find(|it| it.files.contains(&id)).map(|it| it.dataset);
            let Some(spec) = step.map_or(file.dataset, bound).and_then(|dataset| program.datasets[dataset].file_spec())
            else {
                continue;
            };
            let least = if spec.format == RecordFormat::Lines { 0 } else { file.min_length };
            for module in [&program.modules[file.module].name, ""] {
                let name = format!("CV_FILE_{}_{}", portable_word(module), portable_word(&file.name));
                let mut setting = OsString::from(format!("{least} "));
                setting.push(scratch.path_of(&spec));
                command = command.env(name.to_ascii_uppercase().replace('-', "_"), setting);
            }
            if let Some(fault) = scenario.fault.as_ref().filter(|fault| fault.file == spec.dd) {
                command = command
                    .env("CV_FAULT", format!("{:?}", fault.operation))
                    .env("CV_FAULT_PATH", scratch.path_of(&spec));
            }
        }
        command
    }
}

fn end_of(finished: &Finished) -> End {
    let messages = String::from_utf8_lossy(&finished.stderr);
    let error = messages
        .lines()
        .filter(|line| line.starts_with("libcob: "))
        .find_map(|line| Some(line.split_once("error: ")?.1));
    match (finished.status, error) {
        (Status::TimeLimit, _) => End::TimeLimit,
        (Status::OutputLimit, _) => End::OutputLimit,
        (Status::Exit(1), Some(error)) if error.contains("(status = ") => {
            // What follows is the path in the scratch folder, which is another in each run.
            End::Abend(error.split(" ('").next().unwrap_or(error).to_owned())
        }
        (Status::Exit(1), Some(error)) => End::Undefined(error.to_owned()),
        (Status::Exit(1), _) if messages.contains("cobol-verify: abend") => {
            End::Abend("the program called an abend routine".into())
        }
        (Status::Exit(code), _) if !messages.contains("(signal SIG") => End::Exit(code),
        _ => End::Undefined(Hazard::NoAddress.describe().into()),
    }
}
