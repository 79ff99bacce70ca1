//! Knows every live child, temporary folder and unfinished report, so that none outlives the program.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use anyhow::{Context, Result};
use nix::sys::signal::{SigHandler, Signal, kill, killpg, signal};
use nix::unistd::Pid;

const INTERRUPTED: i32 = 130;

/// A killed child can finish one last system call in its folder, which makes a removal fail.
const REMOVAL_ATTEMPTS: usize = 20;

pub(super) struct Live {
    pub groups: BTreeSet<Pid>,
    pub folders: BTreeSet<PathBuf>,
    /// Files that are removed unless the work is finished.
    provisional: BTreeSet<PathBuf>,
}

static LIVE: Mutex<Live> =
    Mutex::new(Live { groups: BTreeSet::new(), folders: BTreeSet::new(), provisional: BTreeSet::new() });
static GATE: RwLock<()> = RwLock::new(());

pub(super) fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a step that creates or ends a child, a folder or a report. After an interrupt it blocks until the program has ended,
/// so nothing new appears and nobody takes a killed child for a result.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    let _gate = GATE.read().unwrap_or_else(PoisonError::into_inner);
    step()
}

/// While it lasts, an interrupt removes these files.
pub struct Provisional(Vec<PathBuf>);

impl Provisional {
    pub fn new(files: Vec<PathBuf>) -> Self {
        live().provisional.extend(files.clone());
        Self(files)
    }
}

impl Drop for Provisional {
    fn drop(&mut self) {
        live().provisional.retain(|file| !self.0.contains(file));
    }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP clean up and exit with 130. Call it once, first thing in `main`.
/// A write past the limit on file sizes then fails, and does not kill.
pub fn exit_on_interrupt() -> Result<()> {
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: the handler does nothing. Children do not inherit it, as they would an ignored signal.
    unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(do_nothing)) }?;
    on_interrupt(remove_children_and_folders)
}

/// For a process whose children see it end, and then end their own children. Killed, they could not.
pub fn exit_on_interrupt_leaving_children() -> Result<()> {
    on_interrupt(|| ())
}

fn on_interrupt(clean_up: fn()) -> Result<()> {
    ctrlc::set_handler(move || {
        let _gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
        live().provisional.iter().for_each(|file| _ = fs::remove_file(file));
        clean_up();
        std::process::exit(INTERRUPTED);
    })
    .context("cannot handle Ctrl-C")
}

/// Interrupts this process when anything more comes on its standard input, or that input closes.
pub fn exit_with_parent() {
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        kill(Pid::this(), Signal::SIGTERM)
    });
}

fn remove_children_and_folders() {
    let mut live = live();
    std::mem::take(&mut live.groups).into_iter().for_each(kill_group);
    std::mem::take(&mut live.folders).into_iter().for_each(remove_folder);
}

pub(super) fn kill_group(group: Pid) {
    // The only likely failure is a group that is already empty.
    let _ = killpg(group, Signal::SIGKILL);
}

pub(super) fn remove_folder(folder: PathBuf) {
    if !(0..REMOVAL_ATTEMPTS).any(|_| fs::remove_dir_all(&folder).is_ok() || !folder.exists()) {
        tracing::warn!("cannot remove {}", folder.display());
    }
}
