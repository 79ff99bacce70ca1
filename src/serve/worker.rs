//! Runs each job as a child that is our own command line, and both ends of the pipes between them.
//!
//! The child prints its stages as JSON lines. It stops when anything comes on its standard input, or that input closes.

use std::fs::{self, File};
use std::io::Write;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::project::{OUT, Project};
use super::queue::{Job, JobResult};
use super::{Server, bytes, usage};
use crate::blocked::blocked;
use crate::hina::Classification;
use crate::pipeline::Progress;
use crate::report::{Report, Status};
use crate::runner::process::{Child, Command, Reply};

pub const REPORTS: [&str; 3] = ["report.html", "report.xlsx", "report.json"];
pub const ARCHIVE: &str = "results.zip";
const TEMPORARY: &str = "tmp";
const TICK: Duration = Duration::from_millis(250);
/// For a child to clean up after it is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// In a child, the lock on its job.
static TURN: OnceLock<File> = OnceLock::new();

/// Ties this process to its server, and waits until the child of an earlier server has left the job's folder.
pub fn become_job() -> Result<()> {
    crate::runner::cleanup::exit_with_parent();
    let folder = File::open(".")?;
    Ok(TURN.get_or_init(|| folder).lock()?)
}

/// Does nothing unless this process is a job.
pub fn report_progress(progress: Progress) {
    if TURN.get().is_some() {
        let _ = writeln!(std::io::stdout(), "{}", serde_json::json!(progress));
    }
}

pub(super) fn work(server: &Server) {
    loop {
        let finish = |job: Job| {
            let result = run(server, &job).unwrap_or_else(|error| result_of(Report::of_error(&error)));
            let _ = fs::remove_dir_all(server.folder(job.id).join(TEMPORARY));
            server.queue.finish(job.id, &result)
        };
        if let Err(error) = server.queue.take().and_then(finish) {
            tracing::error!("the queue cannot be used: {error:#}");
            thread::sleep(GRACE);
        }
    }
}

fn result_of(report: Report) -> JobResult {
    JobResult { status: report.status, headline: report.headline(), error: report.error, ..JobResult::default() }
}

/// The part of `analyze --json` that tells whether a choice of type is what blocked a run.
#[derive(serde::Deserialize)]
struct Analysis {
    hina: Classification,
}

fn run(server: &Server, job: &Job) -> Result<JobResult> {
    let folder = server.folder(job.id);
    let (project, out, temporary) = (Project::find(&folder, &job.options)?, folder.join(OUT), folder.join(TEMPORARY));
    fs::create_dir_all(&temporary)?;
    // A child that dies early must not seem to have written the report of an earlier attempt.
    let _ = fs::remove_file(out.join("report.json"));
    let command = |arguments: &[String]| {
        Command::new(&server.binary)
            .args(arguments)
            .cwd(&folder)
            .env("TMPDIR", &temporary)
            .env_remove(crate::llm::KEY_VARIABLE)
    };
    let mut child = command(&project.run).arg("--supervised").start()?;
    if let Err(reason) = watch(server, job, &mut child) {
        child.send(b"\n");
        let deadline = Instant::now() + GRACE;
        while let Ok(Reply::Line(_)) = child.read_line(deadline) {}
        return Err(reason);
    }
    let Ok(json) = fs::read(out.join("report.json")) else {
        anyhow::bail!("the job ended without a report. {}", child.errors().trim());
    };
    let mut result = result_of(serde_json::from_slice(&json).context("the job's report cannot be read")?);
    result.files =
        REPORTS.into_iter().filter(|name| out.join(name).is_file()).chain([ARCHIVE]).map(String::from).collect();
    if result.status == Status::Blocked && job.options.hina_type.is_none() {
        let analysis =
            command(&project.analyze).time_limit(Duration::from_secs(server.settings.max_time.into())).run()?;
        let hina = serde_json::from_slice::<Analysis>(&analysis.stdout).ok().map(|analysis| analysis.hina);
        result.candidates = hina.filter(|hina| !hina.is_certain()).map(|hina| hina.candidates).unwrap_or_default();
    }
    Ok(result)
}

/// Follows the child to its end, or gives the reason to stop it.
fn watch(server: &Server, job: &Job, child: &mut Child) -> Result<()> {
    let (settings, started, mut stage) = (&server.settings, Instant::now(), Value::Null);
    loop {
        let tick = Instant::now() + TICK;
        while Instant::now() < tick {
            match child.read_line(tick)? {
                Reply::Line(line) => stage = serde_json::from_str(&line).unwrap_or(stage),
                Reply::TimeLimit => break,
                Reply::Ended => return Ok(()),
            }
        }
        anyhow::ensure!(server.queue.set_stage(job.id, &stage)?, "cancelled");
        let passed = if started.elapsed().as_secs() >= settings.max_time.into() {
            Some(("time", settings.max_time, "s"))
        } else if usage::memory(child.id()) > bytes(settings.max_memory) {
            Some(("memory", settings.max_memory, "MB"))
        } else {
            (usage::disk(&server.folder(job.id)) > bytes(settings.max_output)).then_some((
                "output",
                settings.max_output,
                "MB",
            ))
        };
        if let Some((kind, limit, unit)) = passed {
            return Err(blocked(
                format!("the job passed its {kind} limit of {limit} {unit}"),
                format!("start the server with a higher --max-{kind}, or choose less effort"),
            ));
        }
    }
}
