//! Clean-up acts on a whole process, so it is tested in a copy of this one.

use std::env;
use std::path::Path;
use std::time::{Duration, Instant};

use cobol_verify::runner::cleanup::exit_on_interrupt;
use cobol_verify::runner::process::{Command, Reply, Status};
use cobol_verify::runner::scratch::TempFolder;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const TEST: &str = "an_interrupt_leaves_no_child_and_no_folder";
const ENDING: &str = "COBOL_VERIFY_TEST_ENDING";

#[test]
fn an_interrupt_leaves_no_child_and_no_folder() {
    if let Ok(ending) = env::var(ENDING) {
        be_interrupted(&ending);
    }
    for ending in ["SIGINT", "SIGTERM", "SIGHUP"] {
        let copy = Command::new(env::current_exe().unwrap()).args([TEST, "--nocapture"]).env(ENDING, ending);
        let finished = copy.run().unwrap();
        assert_eq!(finished.status, Status::Exit(130), "{}", finished.text());
        let report = String::from_utf8(finished.stderr).unwrap();
        let (grandchild, folder) = report.trim().split_once(' ').unwrap();
        assert!(!Path::new(folder).exists());
        // A process that has ended has no working folder, even before it is reaped.
        let deadline = Instant::now() + Duration::from_secs(60);
        while Path::new("/proc").join(grandchild).join("cwd").read_link().is_ok() {
            assert!(Instant::now() < deadline, "{ending} left a process running");
            std::thread::yield_now();
        }
    }
}

fn be_interrupted(ending: &str) -> ! {
    exit_on_interrupt().unwrap();
    let folder = TempFolder::in_memory().unwrap();
    let mut child = Command::new("sh").args(["-c", "sleep 600 & echo $!; wait"]).start().unwrap();
    let Reply::Line(grandchild) = child.read_line(Instant::now() + Duration::from_secs(60)).unwrap() else { panic!() };
    eprintln!("{grandchild} {}", folder.path().display());
    kill(Pid::this(), ending.parse::<Signal>().unwrap()).unwrap();
    loop {
        std::thread::park();
    }
}
