//! Times shell scripts, each in a new folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

const REPEATS: usize = 3;
/// What takes longer runs once.
const LONG_SECONDS: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Measure {
    pub seconds: f64,
    pub code: i32,
    /// Of the process that the file `pid` names, or else the script's own: with `exec`, `cobol-verify` without the compilers.
    pub megabytes: u64,
}

/// Scripts find the binary in `$VERIFY`, and their input in `$1`.
#[expect(clippy::disallowed_methods, reason = "the child is watched while it runs")]
fn shell(script: &str, input: &Path, folder: &Path) -> Measure {
    let binary = env::var_os("COBOL_VERIFY").map_or(PathBuf::from(env!("CARGO_BIN_EXE_cobol-verify")), PathBuf::from);
    let (mut command, start, mut megabytes) = (Command::new("sh"), Instant::now(), 0);
    command.args(["-c", script, "sh"]).arg(input).env("VERIFY", binary).current_dir(folder);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return Measure { seconds: start.elapsed().as_secs_f64(), code: status.code().unwrap(), megabytes };
        }
        let pid = fs::read_to_string(folder.join("pid")).map_or(child.id().to_string(), |pid| pid.trim().into());
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        megabytes = megabytes.max(peak.unwrap_or(0_u64) / 1024);
        thread::sleep((start.elapsed() / 50).clamp(Duration::from_micros(200), Duration::from_millis(10)));
    }
}

/// `before` is not timed.
pub fn once(before: &str, script: &str, input: &Path) -> Measure {
    let folder = TempDir::new().unwrap();
    assert_eq!(shell(before, input, folder.path()).code, 0, "{before} fails on {}", input.display());
    shell(script, input, folder.path())
}

pub fn median(before: &str, script: &str, input: &Path) -> Measure {
    let mut runs = vec![once(before, script, input)];
    while runs.len() < REPEATS && runs[0].seconds < LONG_SECONDS {
        runs.push(once(before, script, input));
    }
    runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
    runs[runs.len() / 2]
}
