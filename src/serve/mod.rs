//! The web page and JSON API: uploads wait in a queue, and each runs as the command line would run it.
//!
//! There is no orderly shutdown. However the server ends, its jobs notice and clean up, and the next start queues them again.

mod api;
mod guard;
mod project;
mod queue;
mod upload;
mod usage;
mod worker;

use std::fs::{self, DirBuilder, File};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use anyhow::Result;

use self::queue::{JobId, Queue};
pub use self::worker::{become_job, report_progress};
use crate::blocked::blocked;
use crate::config::Language;

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The address to listen on; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8470")]
    listen: SocketAddr,
    /// A further host name by which browsers reach the server; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// The folder for the queue, the token, the uploads and the reports
    #[arg(long, value_name = "DIR", default_value = "cobol-verify-jobs")]
    data: PathBuf,
    /// The language that the page starts in
    #[arg(long, default_value = "en")]
    lang: Language,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    workers: u8,
    /// The largest request
    #[arg(long, value_name = "MB", default_value_t = 64)]
    max_upload: u32,
    /// The most that a request's files may hold once unpacked
    #[arg(long, value_name = "MB", default_value_t = 256)]
    max_unpacked: u32,
    /// The time that a job may take
    #[arg(long, value_name = "SECONDS", default_value_t = 1800)]
    max_time: u32,
    /// The memory that all processes of a job may hold
    #[arg(long, value_name = "MB", default_value_t = 4096)]
    max_memory: u32,
    /// The size that a job's folder may reach
    #[arg(long, value_name = "MB", default_value_t = 2048)]
    max_output: u32,
}

fn bytes(megabytes: u32) -> u64 {
    u64::from(megabytes) << 20
}

struct Server {
    settings: Settings,
    token: String,
    queue: Queue,
    /// Our own binary, as it was named at the start.
    binary: PathBuf,
}

impl Server {
    fn folder(&self, job: JobId) -> PathBuf {
        self.settings.data.join("jobs").join(job.to_string())
    }

    /// Holds uploads until they are jobs.
    fn incoming(&self) -> PathBuf {
        self.settings.data.join("incoming")
    }
}

/// Serves until the process is ended. `on_ready` gets the address of the page, with the token.
pub fn run(mut settings: Settings, on_ready: impl FnOnce(&str)) -> Result<()> {
    settings.data = std::path::absolute(&settings.data)?;
    let (_lock, data) = (claim_folder(&settings)?, &settings.data);
    let listener = TcpListener::bind(settings.listen).map_err(|error| {
        blocked(format!("cannot listen on {}: {error}", settings.listen), "name another address with --listen")
    })?;
    if !settings.listen.ip().is_loopback() {
        tracing::warn!("other machines can reach this server, and the token travels unencrypted; see docs/serve.md");
    }
    let (token, queue) = (guard::token(&data.join("token"))?, Queue::open(&data.join(queue::FILE_NAME))?);
    let server = Arc::new(Server { settings, token, queue, binary: std::env::current_exe()? });
    let _ = fs::remove_dir_all(server.incoming());
    [server.incoming(), server.settings.data.join("jobs")].iter().try_for_each(fs::create_dir_all)?;
    for _ in 0..server.settings.workers {
        let server = server.clone();
        thread::spawn(move || worker::work(&server));
    }
    let address = listener.local_addr()?;
    let host =
        if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
    on_ready(&format!("http://{host}/?token={}", server.token));
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime
        .block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, api::router(server)).await })?)
}

/// The folder is ours alone, and has one server at a time.
fn claim_folder(settings: &Settings) -> Result<File> {
    let (data, next_step) = (&settings.data, "name a new or empty folder with --data");
    let marker = data.join(".cobol-verify-serve");
    if fs::read_dir(data).is_ok_and(|mut entries| entries.next().is_some()) && !marker.exists() {
        return Err(blocked(format!("{} holds files that the server did not write", data.display()), next_step));
    }
    let lock = (DirBuilder::new().recursive(true).mode(0o700).create(data))
        .and_then(|()| File::create(marker))
        .map_err(|error| blocked(format!("cannot write {}: {error}", data.display()), next_step))?;
    lock.try_lock().map_err(|_| blocked(format!("another server is using {}", data.display()), next_step))?;
    Ok(lock)
}
