//! Builds the Java once and runs scenarios on it, in a warm JVM or in a fresh one each.

mod bridge;
mod build_tool;
mod class_file;
mod classes;
mod constants;
mod coverage;
mod driver;
mod exchange;
mod executor;
mod file_watch;
mod gradle;
mod inputs;
mod jar;
mod javac;
mod json_folder;
mod launch;
mod maven;
mod parts;
mod project;
mod redirect;
mod spark;
mod statics;
mod template;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use encoding_rs::Encoding;

pub use self::coverage::{JavaCoverage, LineCoverage};
pub use self::exchange::Exchange;
pub use self::executor::{JavaExecutor, LastRun};
pub use self::inputs::{JavaInputs, is_project};
pub use self::javac::source_root;
pub use self::launch::Invocation;
use self::launch::Workplace;
use self::project::Compiled;
use super::scratch::{TempFolder, stays_inside};
use crate::blocked::blocked;
use crate::config::JavaConfig;
use crate::scenario::{FileSpec, Scenario};
use crate::sql::Database;

const TIME_LIMIT_SECONDS: f64 = 10.0;
const LONG_TIME_LIMIT_SECONDS: f64 = 120.0;
/// Ends the next step after a failed build, before the path.
pub const WHERE_THE_LOG_IS: &str = " The whole output is in ";
const LINES_SHOWN: usize = 30;
const DEEPEST_SOURCE: usize = 20;

/// Options for a JVM that lives briefly and, if killed, leaves no file.
const QUICK_START: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+UseSerialGC"];

/// The Java, ready to run. Clones share it.
#[derive(Debug, Clone)]
pub struct JavaBuild(Arc<Program>);

#[derive(Debug, Clone)]
struct Program {
    config: JavaConfig,
    source: PathBuf,
    /// With the paths at which the Java expects them.
    files: Vec<FileSpec>,
    stdin_from: Option<FileSpec>,
    stdout_to: Option<FileSpec>,
    database: Option<Arc<Database>>,
    /// Set for a CICS program, whose Java runs once for each turn.
    exchange: OnceLock<Arc<Exchange>>,
    launch: Launch,
    time_limit: Duration,
    /// The same classes, started in other ways.
    others: Vec<JavaBuild>,
    folder: Arc<TempFolder>,
}

#[derive(Debug, Clone)]
enum Launch {
    Jvm(Compiled),
    Spark(Compiled, spark::Job),
    Command,
}

impl JavaBuild {
    /// Builds outside the user's tree, and leaves the output of the tools in `log_dir`.
    pub fn compile(java_src: &Path, config: &JavaConfig, files: &[FileSpec], log_dir: &Path) -> Result<Self> {
        Self::with_database(java_src, config, files, None, log_dir)
    }

    /// With a database, the Java gets a JDBC driver for it.
    pub fn with_database(
        java_src: &Path,
        config: &JavaConfig,
        files: &[FileSpec],
        database: Option<Arc<Database>>,
        log_dir: &Path,
    ) -> Result<Self> {
        if database.is_some() && (!config.command.is_empty() || config.url.is_some()) {
            let cause = "The Java has tables, and a `command` or `url` under [java] cannot be given the JDBC driver.";
            return Err(blocked(
                cause,
                "Point --java-src at the sources, the project or the jar, and remove that setting.",
            ));
        }
        let source = java_src.canonicalize().map_err(|error| project::unreadable(java_src, error))?;
        let (files, [stdin_from, stdout_to]) = handed_over(files, config)?;
        let folder = TempFolder::on_disk()?;
        fs::create_dir_all(log_dir)?;
        let launch = if config.command.is_empty() && config.url.is_none() {
            let driver =
                database.as_ref().map(|_| driver::write_sources(folder.path())).transpose()?.unwrap_or_default();
            let compiled = project::build(&source, config, driver, folder.path(), log_dir)?;
            match compiled.classes.uses_spark.then(|| spark::Job::pack(&compiled, folder.path())).transpose()? {
                Some(job) => Launch::Spark(compiled, job),
                None => Launch::Jvm(compiled),
            }
        } else {
            Launch::Command
        };
        // On a server, the time goes into round trips, which are no fault of the Java's.
        let is_slow = matches!(launch, Launch::Spark(..)) || database.is_some() && config.database.is_some();
        let usual_limit = if is_slow { LONG_TIME_LIMIT_SECONDS } else { TIME_LIMIT_SECONDS };
        let time_limit = Duration::try_from_secs_f64(config.time_limit_seconds.unwrap_or(usual_limit))?;
        let config = config.clone();
        Ok(Self(Arc::new(Program {
            config,
            source,
            files,
            stdin_from,
            stdout_to,
            database,
            exchange: OnceLock::new(),
            launch,
            time_limit,
            others: Vec::new(),
            folder: Arc::new(folder),
        })))
    }

    pub fn through(self, exchange: Exchange) -> Self {
        self.0.exchange.get_or_init(|| exchange.into());
        self
    }

    /// None for a configured command, whose clock is not ours to set either.
    pub fn main_class(&self) -> Option<&str> {
        self.0.compiled().map(|compiled| compiled.main.as_str())
    }

    /// What the translation compares values with, as text.
    pub fn constants(&self) -> Vec<String> {
        self.0.compiled().into_iter().flat_map(|compiled| compiled.classes.constants.iter().cloned()).collect()
    }

    /// The jars and folders outside the translation that it runs with.
    pub fn libraries(&self) -> Vec<PathBuf> {
        let all = self.0.compiled().into_iter().flat_map(|compiled| &compiled.libraries);
        all.filter(|path| !path.starts_with(self.0.folder.path())).cloned().collect()
    }

    /// The path in the translation, and the trimmed lines, of a source such as `com/bank/Job.java`.
    pub fn source_file(&self, by_package: &Path) -> Option<(String, Vec<String>)> {
        let root = if self.0.source.is_dir() { &self.0.source } else { self.0.source.parent()? };
        let files = walkdir::WalkDir::new(root).max_depth(DEEPEST_SOURCE).sort_by_file_name().into_iter().flatten();
        let named = files.map(walkdir::DirEntry::into_path).filter(|path| path.file_name() == by_package.file_name());
        let path = named.min_by_key(|path| (!path.ends_with(by_package), path.components().count()))?;
        let lines = String::from_utf8_lossy(&fs::read(&path).ok()?).lines().map(|line| line.trim().into()).collect();
        Some((path.strip_prefix(root).ok()?.display().to_string(), lines))
    }

    /// How a plain JVM runs the scenario. None for Spark and for a configured command.
    pub fn invocation(&self, scenario: &Scenario) -> Result<Option<Invocation>> {
        let Launch::Jvm(compiled) = &self.0.launch else { return Ok(None) };
        Workplace::new(self.0.clone())?.invocation(compiled, scenario).map(Some)
    }

    /// Whether a scenario takes milliseconds in [`JavaBuild::warm`].
    pub fn is_quick(&self) -> bool {
        matches!(self.0.launch, Launch::Jvm(_)) && self.0.can_stay_warm() && self.0.others.iter().all(Self::is_quick)
            || self.0.config.url.is_some()
    }

    /// For one scenario.
    pub fn time_limit(&self) -> Duration {
        self.0.time_limit
    }

    /// Runs scenarios in one JVM, which starts now, and again whenever a scenario has spoilt it. For a program that
    /// cannot share a JVM, it is the same as [`JavaBuild::cold`].
    pub fn warm(&self) -> Result<JavaExecutor> {
        self.with_others(JavaExecutor::new(Workplace::new(self.0.clone())?, self.0.can_stay_warm())?, Self::warm)
    }

    /// Runs each scenario in a fresh JVM.
    pub fn cold(&self) -> Result<JavaExecutor> {
        self.with_others(JavaExecutor::new(Workplace::new(self.0.clone())?, false)?, Self::cold)
    }

    /// Runs the scenarios once more, under JaCoCo. No verdict should come from an instrumented run.
    pub fn coverage<'a>(&self, scenarios: impl IntoIterator<Item = &'a Scenario>) -> Result<JavaCoverage> {
        coverage::measure(&self.0, scenarios)
    }
}

impl Program {
    fn compiled(&self) -> Option<&Compiled> {
        match &self.launch {
            Launch::Jvm(compiled) | Launch::Spark(compiled, _) => Some(compiled),
            Launch::Command => None,
        }
    }

    fn is_on_cluster(&self) -> bool {
        matches!(self.launch, Launch::Spark(..)) && !self.config.spark.is_local()
    }

    fn can_stay_warm(&self) -> bool {
        self.compiled().is_some_and(|compiled| !compiled.classes.needs_fresh_jvm)
            && !self.config.fresh_jvm
            && !self.is_on_cluster()
            && !self.config.environment.values().any(|value| template::varies(value))
    }

    /// What libraries and commands do is not known.
    fn may_ask_file_size(&self) -> bool {
        self.compiled().is_none_or(|compiled| compiled.classes.asks_file_size || !compiled.libraries.is_empty())
    }

    fn decode(&self, bytes: &[u8]) -> String {
        // The web's labels take ISO-8859-1 for Windows-1252.
        match Encoding::for_label(self.config.encoding.as_bytes()).filter(|&known| known != encoding_rs::WINDOWS_1252) {
            Some(known) => known.decode_without_bom_handling(bytes).0.into_owned(),
            None => encoding_rs::mem::decode_latin1(bytes).into_owned(),
        }
    }
}

/// The files at the paths that the Java expects, and those that are its standard input and output.
fn handed_over(files: &[FileSpec], config: &JavaConfig) -> Result<(Vec<FileSpec>, [Option<FileSpec>; 2])> {
    let mut moved = files.to_vec();
    for (dd, path) in &config.paths {
        if !stays_inside(path) {
            let cause = format!("`java.paths.{dd}` is {path:?}, which is outside the Java's working folder.");
            return Err(blocked(cause, "Give a relative path with no `..`, or pass the file in `args`."));
        }
        let dd = &file_named(files, dd)?.dd;
        moved.iter_mut().filter(|file| file.dd == *dd).for_each(|file| file.path.clone_from(path));
    }
    let piped = |dd: &Option<String>| dd.as_ref().map(|dd| file_named(&moved, dd).cloned()).transpose();
    let streams = [piped(&config.stdin_from)?, piped(&config.stdout_to)?];
    template::check(config, &moved).map(|()| (moved, streams))
}

fn file_named<'a>(files: &'a [FileSpec], dd: &str) -> Result<&'a FileSpec> {
    files.iter().find(|file| file.dd.eq_ignore_ascii_case(dd)).ok_or_else(|| {
        let known = files.iter().map(|file| &*file.dd).collect::<Vec<_>>().join(", ");
        blocked(format!("[java] names `{dd}`, which is not a file of the COBOL."), format!("Use one of: {known}."))
    })
}

fn join_class_path(entries: &[PathBuf]) -> Result<OsString> {
    std::env::join_paths(entries)
        .map_err(|_| blocked("Java cannot use a path that contains a colon.", "Rename the folder or the jar."))
}

/// The start of a tool's messages.
fn excerpt(messages: &str) -> String {
    messages.lines().take(LINES_SHOWN).collect::<Vec<_>>().join("\n")
}
