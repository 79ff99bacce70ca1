//! Knows every live child and temporary folder, so that none outlives the program.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use anyhow::{Context, Result};
use nix::sys::signal::{SigHandler, Signal, kill, killpg, signal};
use nix::unistd::Pid;

pub const INTERRUPTED: i32 = 130;

/// A killed child can finish one last system call in its folder, which makes a removal fail.
const REMOVAL_ATTEMPTS: usize = 20;

pub(super) struct Live {
    pub groups: BTreeSet<Pid>,
    pub folders: BTreeSet<PathBuf>,
}

static LIVE: Mutex<Live> = Mutex::new(Live { groups: BTreeSet::new(), folders: BTreeSet::new() });
static GATE: RwLock<()> = RwLock::new(());

pub(super) fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a step that creates or ends a child or a folder. After an interrupt it blocks until the program has ended,
/// so nothing new appears and nobody takes a killed child for a result.
pub(super) fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    let _gate = GATE.read().unwrap_or_else(PoisonError::into_inner);
    step()
}

/// Makes Ctrl-C, SIGTERM and SIGHUP clean up and exit with 130. Call it once, first thing in `main`.
/// A write past the limit on file sizes then fails, and does not kill.
pub fn exit_on_interrupt() -> Result<()> {
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: the handler does nothing. Children do not inherit it, as they would an ignored signal.
    unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(do_nothing)) }?;
    ctrlc::set_handler(|| {
        let _gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
        remove_everything();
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

fn remove_everything() {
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
