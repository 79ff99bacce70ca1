//! A job on real Spark. `make test-spark` installs it and runs these tests.

use cobol_verify::runner::jvm::JavaExecutor;
use cobol_verify::scenario::{End, Executor};

use super::*;

/// Returns the line in which the job names its process.
#[track_caller]
fn assert_totals(job: &mut JavaExecutor, year: &str) -> Option<String> {
    let clock = format!("{year}010100000000");
    let outcome = job.execute(&scenario(&[(file("IN"), &["2", "1", "3", "2"]), (Channel::Clock, &[&clock])])).unwrap();
    assert_eq!((&outcome.end, stdout(&outcome)), (&End::Exit(0), "RUN 1\n".into()), "{}", job.last_run().stderr);
    assert_eq!(text(&outcome, &file("OUT")), format!("1/{year} 1\n2/{year} 2\n3/{year} 1\n"));
    job.last_run().stderr.lines().find(|line| line.starts_with("PROCESS")).map(str::to_owned)
}

#[test]
#[ignore = "needs Spark: make test-spark"]
fn a_warm_job_starts_afresh_for_each_scenario() {
    let java = build(&fixture("spark"), "time_limit_seconds = 600").unwrap();
    let mut warm = java.warm().unwrap();
    let process = assert_totals(&mut warm, "1999").unwrap();
    let failed = warm.execute(&scenario(&[(file("IN"), &["x"])])).unwrap().end;
    assert!(matches!(&failed, End::Abend(text) if text.contains("(Totals.java:16)")), "{failed:?}");
    assert_eq!(assert_totals(&mut warm, "2000"), Some(process));
    assert_totals(&mut java.cold().unwrap(), "2001");
}

#[test]
#[ignore = "needs Spark: make test-spark"]
fn executors_in_other_processes_get_the_classes_and_the_clock() {
    let java = build(&fixture("spark"), "time_limit_seconds = 600\nspark.master = 'local-cluster[1,1,1024]'").unwrap();
    assert_totals(&mut java.warm().unwrap(), "1999");
}
