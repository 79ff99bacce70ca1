//! Runs scenarios on the compiled Java.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use encoding_rs::Encoding;

use super::file_watch::FileWatch;
use super::{Program, excerpt};
use crate::blocked::blocked;
use crate::runner::process::{Child, Command, Reply, Status};
use crate::runner::scratch::{Scratch, TempFolder, clear, read_output, stdin_bytes};
use crate::runner::tools::Tool;
use crate::scenario::{End, Executor, IoOperation, Outcome, Scenario};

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
    /// The end of standard error.
    pub stderr: String,
}

pub struct JavaExecutor {
    /// First, so that it is killed before its folders are removed.
    jvm: Option<WarmJvm>,
    warm_attempts_left: u32,
    program: Arc<Program>,
    scratch: Scratch,
    /// The files through which we talk to the harness, out of the program's sight.
    control: TempFolder,
    last_run: LastRun,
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
        if self.warm_attempts_left > 0 {
            let watch = self.prepare(scenario)?;
            if let Some(run) = self.run_warm(scenario)? {
                self.warm_attempts_left = WARM_FAILURES_ALLOWED;
                return self.finish(scenario, &watch, run);
            }
            self.warm_attempts_left -= 1;
        }
        let watch = self.prepare(scenario)?;
        let run = self.run_cold(scenario)?;
        self.finish(scenario, &watch, run)
    }
}

impl JavaExecutor {
    pub(super) fn new(program: Arc<Program>, is_warm: bool) -> Result<Self> {
        let mut executor = Self {
            jvm: None,
            warm_attempts_left: if is_warm { WARM_FAILURES_ALLOWED } else { 0 },
            scratch: Scratch::new(&program.files)?,
            control: TempFolder::in_memory()?,
            last_run: LastRun::default(),
            program,
        };
        executor.jvm = is_warm.then(|| executor.start_warm()).transpose()?;
        Ok(executor)
    }

    pub fn last_run(&self) -> &LastRun {
        &self.last_run
    }

    fn control_file(&self, name: &str) -> PathBuf {
        self.control.path().join(name)
    }

    fn java(&self, harness_class: &str) -> Result<Command> {
        let config = &self.program.config;
        let (language, country) = config.locale.split_once(['-', '_']).unwrap_or((&config.locale, ""));
        let encodings = ["file", "stdin", "stdout", "stderr", "sun.stdout", "sun.stderr"];
        let chooses_collector = config.jvm_options.iter().any(|option| option.ends_with("GC"));
        Ok(Tool::Java
            .command()?
            .args(["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xmx1g", "-Xlog:disable"])
            .args((!chooses_collector).then_some("-XX:+UseSerialGC"))
            .args(encodings.map(|stream| format!("-D{stream}.encoding={}", config.encoding)))
            .args([format!("-Duser.language={language}"), format!("-Duser.country={country}")])
            .arg(format!("-Duser.timezone={}", config.time_zone))
            .arg(format!("-Djava.io.tmpdir={}", self.control_file("tmp").display()))
            .args(self.scratch.environment().iter().map(|(name, path)| format!("-D{name}={}", path.display())))
            .args(&config.jvm_options)
            .arg("-cp")
            .arg(&self.program.class_path)
            .arg(harness_class)
            .arg(self.control.path())
            .args([&self.program.main, &config.encoding])
            .envs(self.scratch.environment())
            // The JVM decodes paths by the locale.
            .env("LC_ALL", "C.UTF-8")
            .env_remove("_JAVA_OPTIONS")
            .cwd(self.scratch.path())
            .limit_files())
    }

    fn start_warm(&self) -> Result<WarmJvm> {
        Ok(WarmJvm { child: self.java("cobolverify.WarmRun")?.start()?, is_ready: false })
    }

    fn prepare(&self, scenario: &Scenario) -> Result<FileWatch> {
        self.scratch.lay_out(scenario)?;
        clear(self.control.path())?;
        fs::create_dir(self.control_file("tmp"))?;
        let clock = String::from_utf8_lossy(scenario.clock()).into_owned();
        let parm = scenario.parm().map(|parm| decode(parm, &self.program.config.encoding));
        fs::write(self.control_file("request"), encode_request(&[&[clock], parm.as_slice()]))?;
        FileWatch::arm(&self.scratch, scenario, &self.control_file("tmp"))
    }

    /// None if only a fresh JVM can tell the outcome: this one died, or may have run out of memory for its past.
    fn run_warm(&mut self, scenario: &Scenario) -> Result<Option<Run>> {
        let mut jvm = self.jvm.take().map_or_else(|| self.start_warm(), Ok)?;
        if !jvm.is_ready && jvm.child.read_line(Instant::now() + WARM_START_LIMIT)? != Reply::Line("ready".into()) {
            return Ok(None);
        }
        jvm.is_ready = true;
        fs::write(self.control_file("stdin"), stdin_bytes(scenario))?;
        jvm.child.send(b"\n");
        let (end, is_clean) = match jvm.child.read_line(Instant::now() + self.program.config.time_limit())? {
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
        let limit = self.program.config.time_limit() + COLD_START_ALLOWANCE;
        let finished = self.java("cobolverify.Harness")?.stdin(stdin_bytes(scenario)).time_limit(limit).run()?;
        if !self.control_file("abend").exists() {
            let cause = format!("The Java does not start ({}):\n{}", finished.status, excerpt(&finished.text()));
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
        message.replace(&format!("{}/", self.scratch.path().display()), "")
    }

    fn finish(&mut self, scenario: &Scenario, watch: &FileWatch, run: Run) -> Result<Outcome> {
        // An unreadable file has size 0, so a program that goes by the size may succeed without one read.
        let may_not_have_read = self.program.classes.asks_file_size
            && run.end == End::Exit(0)
            && scenario.fault.as_ref().is_some_and(|fault| fault.operation == IoOperation::Read);
        let stderr = &run.stderr[run.stderr.len().saturating_sub(STDERR_SHOWN)..];
        self.last_run = LastRun {
            fault_fired: watch.fault_was_reached() && !may_not_have_read,
            unread_inputs: watch.unread_inputs(),
            stderr: self.repeatable(&decode(stderr, &self.program.config.encoding)),
        };
        self.scratch.collect(run.stdout, run.end)
    }
}

fn decode(bytes: &[u8], encoding: &str) -> String {
    // The web's labels take ISO-8859-1 for Windows-1252.
    match Encoding::for_label(encoding.as_bytes()).filter(|&known| known != encoding_rs::WINDOWS_1252) {
        Some(known) => known.decode_without_bom_handling(bytes).0.into_owned(),
        None => encoding_rs::mem::decode_latin1(bytes).into_owned(),
    }
}

/// Lists of texts as `Harness.readTexts` reads them.
fn encode_request(lists: &[&[String]]) -> Vec<u8> {
    let mut request = Vec::new();
    for list in lists {
        request.extend((list.len() as u32).to_be_bytes());
        for text in *list {
            request.extend((text.len() as u32).to_be_bytes());
            request.extend(text.as_bytes());
        }
    }
    request
}
