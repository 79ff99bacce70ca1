//! Runs scenarios on the compiled Java.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::file_watch::{FileWatch, changed_inputs};
use super::launch::{Harness, Workplace};
use super::{Exchange, Launch, Program, excerpt, json_folder, spark};
use crate::blocked::blocked;
use crate::runner::cleanup::uninterrupted;
use crate::runner::process::{Child, Reply, Status};
use crate::runner::scratch::{clear, read_output, stdin_bytes};
use crate::scenario::{Channel, End, Executor, IoFault, IoOperation, Outcome, Scenario};

const WARM_START_LIMIT: Duration = Duration::from_secs(120);

/// Added to a cold run's time limit, so that starting the JVM does not count against the program.
const COLD_START_ALLOWANCE: Duration = Duration::from_secs(2);

/// After so many runs in a row that a warm JVM could not make, it is no longer tried.
const WARM_FAILURES_ALLOWED: u32 = 3;
const STDERR_SHOWN: usize = 4096;

/// What the last run did, apart from its outcome.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LastRun {
    /// The Java met the scenario's I/O fault. A `Close` fault never fires.
    pub fault_fired: bool,
    /// The DD names of input files that held records and were never read.
    pub unread_inputs: Vec<Arc<str>>,
    /// The files that the COBOL only reads, and the Java changed or removed.
    pub changed_inputs: Vec<Channel>,
    /// The end of standard error.
    pub stderr: String,
}

pub struct JavaExecutor {
    /// First, so that it is killed before its folders are removed.
    jvm: Option<WarmJvm>,
    warm_attempts_left: u32,
    place: Workplace,
    last_run: LastRun,
    /// For the other ways in which the same classes are started.
    pub others: Vec<JavaExecutor>,
}

struct WarmJvm {
    child: Child,
    is_ready: bool,
}

struct Run {
    end: End,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Executor for JavaExecutor {
    fn execute(&mut self, scenario: &Scenario) -> Result<Outcome> {
        let Some(exchange) = self.program().exchange.get().cloned() else { return self.run(scenario) };
        let (outcome, mut details) = self.converse(&exchange, scenario)?;
        if !details.fault_fired && scenario.fault.as_ref().is_some_and(IoFault::is_exact) {
            // Java that dies of the condition cannot say that it has raised it.
            let (usual, _) = self.converse(&exchange, &Scenario { fault: None, ..scenario.clone() })?;
            details.fault_fired = usual != outcome;
        }
        self.last_run = details;
        Ok(outcome)
    }
}

impl JavaExecutor {
    fn converse(&mut self, exchange: &Exchange, scenario: &Scenario) -> Result<(Outcome, LastRun)> {
        let mut whole = LastRun::default();
        let (outcome, has_raised) = exchange.converse(scenario, &mut |turn| {
            let outcome = match &self.program().config.url {
                Some(url) => super::exchange::post(url, stdin_bytes(turn), self.program().time_limit)?,
                None => self.run(turn)?,
            };
            let last = std::mem::take(&mut self.last_run);
            whole = LastRun { fault_fired: whole.fault_fired || last.fault_fired, ..last };
            Ok(outcome)
        })?;
        Ok((outcome, LastRun { fault_fired: whole.fault_fired || has_raised, ..whole }))
    }

    fn run(&mut self, scenario: &Scenario) -> Result<Outcome> {
        let (outcome, program) = (self.run_with_folders(scenario, &[])?, self.program());
        // Spark cannot add to a plain file, which says nothing of what it does to a folder of its own.
        let may_need_folders =
            matches!(program.launch, Launch::Spark(..)) && outcome.fails() && scenario.fault.is_none();
        let old = spark::old_outputs(&program.files, scenario).filter(|_| may_need_folders);
        match &old.map(|file| self.place.scratch.path_of(file)).collect::<Vec<_>>()[..] {
            [] => Ok(outcome),
            folders => self.run_with_folders(scenario, folders),
        }
    }

    fn run_with_folders(&mut self, scenario: &Scenario, folders: &[PathBuf]) -> Result<Outcome> {
        if self.warm_attempts_left > 0 {
            let watch = self.prepare(scenario, folders)?;
            if let Some(run) = self.run_warm(scenario)? {
                self.warm_attempts_left = WARM_FAILURES_ALLOWED;
                return self.finish(scenario, &watch, run);
            }
            tracing::debug!("the warm JVM could not run a scenario, so a fresh one does");
            self.warm_attempts_left -= 1;
        }
        let watch = self.prepare(scenario, folders)?;
        let run = self.run_cold(scenario)?;
        self.finish(scenario, &watch, run)
    }

    pub(super) fn new(place: Workplace, is_warm: bool) -> Result<Self> {
        let warm_attempts_left = if is_warm { WARM_FAILURES_ALLOWED } else { 0 };
        let mut executor =
            Self { jvm: None, warm_attempts_left, place, last_run: LastRun::default(), others: Vec::new() };
        executor.jvm = is_warm.then(|| executor.start_warm()).transpose()?;
        Ok(executor)
    }

    pub fn last_run(&self) -> &LastRun {
        &self.last_run
    }

    fn program(&self) -> &Program {
        &self.place.program
    }

    fn control_file(&self, name: &str) -> PathBuf {
        self.place.control.path().join(name)
    }

    fn start_warm(&self) -> Result<WarmJvm> {
        Ok(WarmJvm { child: self.place.command(Harness::Warm, &Scenario::default())?.start()?, is_ready: false })
    }

    fn prepare(&mut self, scenario: &Scenario, folders: &[PathBuf]) -> Result<FileWatch> {
        // The last run has removed its working folder, which a JVM cannot enter again.
        if uninterrupted(|| fs::create_dir(self.place.scratch.path())).is_ok() {
            self.jvm = None;
        }
        self.place.scratch.lay_out(scenario)?;
        uninterrupted(|| folders.iter().try_for_each(|path| spark::make_folder(path)))?;
        self.place.server.iter().try_for_each(|server| server.begin(scenario))?;
        clear(self.place.control.path())?;
        fs::create_dir(self.place.temp_folder())?;
        fs::write(self.control_file("request"), self.place.request(scenario)?)?;
        FileWatch::arm(&self.place.scratch, scenario, &self.place.temp_folder())
    }

    fn stdin(&self, scenario: &Scenario) -> Result<Vec<u8>> {
        match &self.program().stdin_from {
            Some(file) => Ok(read_output(&self.place.scratch.path_of(file))?.unwrap_or_default()),
            None => Ok(stdin_bytes(scenario)),
        }
    }

    /// None if only a fresh JVM can tell the outcome: this one died, or may have run out of memory for its past.
    fn run_warm(&mut self, scenario: &Scenario) -> Result<Option<Run>> {
        let mut jvm = self.jvm.take().map_or_else(|| self.start_warm(), Ok)?;
        if !jvm.is_ready && jvm.child.read_line(Instant::now() + WARM_START_LIMIT)? != Reply::Line("ready".into()) {
            return Ok(None);
        }
        jvm.is_ready = true;
        fs::write(self.control_file("stdin"), self.stdin(scenario)?)?;
        jvm.child.send(b"\n");
        let (end, is_clean) = match jvm.child.read_line(Instant::now() + self.program().time_limit)? {
            Reply::TimeLimit => (End::TimeLimit, false),
            Reply::Ended => return Ok(None),
            Reply::Line(line) => match line.split_once(' ').map(|(code, state)| (code.parse::<i32>(), state)) {
                Some((Ok(code), state @ ("clean" | "spent"))) => (self.end_of(code & 0xFF)?, state == "clean"),
                _ => return Ok(None),
            },
        };
        if matches!(&end, End::Abend(text) if text.contains("OutOfMemoryError")) {
            return Ok(None);
        }
        // A spent JVM dies here, before its threads can change what we collect.
        self.jvm = is_clean.then_some(jvm);
        let read = |name| read_output(&self.control_file(name)).map(Option::unwrap_or_default);
        Ok(Some(Run { end, stdout: read("stdout")?, stderr: read("stderr")? }))
    }

    fn run_cold(&self, scenario: &Scenario) -> Result<Run> {
        let limit = self.program().time_limit + COLD_START_ALLOWANCE;
        let command = self.place.command(Harness::Cold, scenario)?;
        let finished = command.stdin(self.stdin(scenario)?).time_limit(limit).run()?;
        finished.unless_killed("the Java")?;
        if !matches!(self.program().launch, Launch::Command) && !self.control_file("abend").exists() {
            let messages = finished.text();
            self.program().compiled().map_or(Ok(()), |it| it.classes.check_start(&it.main, &messages))?;
            let cause = format!("The Java does not start ({}):\n{}", finished.status, excerpt(&messages));
            return Err(blocked(cause, "Check the settings under [java] in cobol-verify.toml."));
        }
        let end = match finished.status {
            Status::Exit(code) => self.end_of(code)?,
            Status::Signal(_) => End::Abend(finished.status.to_string()),
            Status::TimeLimit => End::TimeLimit,
            Status::OutputLimit => End::OutputLimit,
        };
        Ok(Run { end, stdout: finished.stdout, stderr: finished.stderr })
    }

    /// An uncaught exception gives exit code 1, unless the program's own handler chooses another.
    fn end_of(&self, code: i32) -> Result<End> {
        let abend = read_output(&self.control_file("abend"))?.unwrap_or_default();
        if code != 1 || abend.is_empty() {
            return Ok(End::Exit(code));
        }
        Ok(End::Abend(self.repeatable(&String::from_utf8_lossy(&abend))))
    }

    /// Drops the random name of the scratch folder from a message.
    fn repeatable(&self, message: &str) -> String {
        message.replace(&format!("{}/", self.place.scratch.path().display()), "")
    }

    fn finish(&mut self, scenario: &Scenario, watch: &FileWatch, run: Run) -> Result<Outcome> {
        let program = self.program();
        let can_fire = scenario.fault.as_ref().is_some_and(|fault| {
            let is_piped = program.stdin_from.iter().chain(&program.stdout_to).any(|file| file.dd == fault.file);
            // An unreadable file has size 0, so a program that goes by the size may succeed without one read.
            let may_not_have_read =
                fault.operation == IoOperation::Read && program.may_ask_file_size() && run.end == End::Exit(0);
            // To Spark, a folder or a file of size 0 is a sound, empty input.
            let spark_is_immune = matches!(program.launch, Launch::Spark(..)) && fault.operation != IoOperation::Find;
            !(is_piped || may_not_have_read || spark_is_immune)
        });
        let stderr = &run.stderr[run.stderr.len().saturating_sub(STDERR_SHOWN)..];
        let mut last_run = LastRun {
            fault_fired: can_fire && watch.fault_was_reached(),
            unread_inputs: watch.unread_inputs(),
            changed_inputs: changed_inputs(&self.place.scratch, scenario),
            stderr: self.repeatable(&program.decode(stderr)),
        };
        json_folder::join(&self.place.scratch)?;
        if matches!(program.launch, Launch::Spark(..)) {
            spark::join_part_files(&self.place.scratch)?;
        }
        let mut outcome = self.place.scratch.collect(run.stdout, run.end)?;
        if let Some(file) = &program.stdout_to {
            let stdout = outcome.outputs.insert(Channel::Stdout, Vec::new()).unwrap_or_default();
            outcome.outputs.insert(file.channel(), stdout);
        }
        if let Some(server) = &self.place.server {
            last_run.fault_fired |= server.finish(false, &mut outcome)?;
        }
        self.last_run = last_run;
        Ok(outcome)
    }
}
