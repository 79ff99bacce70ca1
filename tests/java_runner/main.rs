//! The Java executors, against the real JVM.

mod building;
mod launching;
mod running;
mod spark;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cobol_verify::blocked::Blocked;
use cobol_verify::config::Config;
use cobol_verify::data::RecordFormat;
use cobol_verify::runner::jvm::JavaBuild;
use cobol_verify::scenario::{Channel, FileSpec, Outcome, Scenario};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/java").join(name)
}

/// Builds Java that has the files IN, OUT and MASTER, with these lines under `[java]`.
fn build(java_src: &Path, settings: &str) -> Result<JavaBuild> {
    let config = Config::parse(&format!("[java]\n{settings}"), &java_src.with_file_name("cobol-verify.toml"))?;
    let files = [("IN", "IN", true, false), ("OUT", "OUT", false, true), ("MASTER", "data/master.dat", true, true)]
        .map(|(dd, path, is_input, is_output)| FileSpec {
            dd: dd.into(),
            path: path.into(),
            format: RecordFormat::Lines,
            is_input,
            is_output,
        });
    JavaBuild::compile(java_src, &config.java, &files, tempfile::tempdir()?.path())
}

fn file(dd: &str) -> Channel {
    Channel::File(dd.into())
}

fn scenario(inputs: &[(Channel, &[&str])]) -> Scenario {
    let records = |lines: &[&str]| lines.iter().map(|line| line.as_bytes().to_vec()).collect();
    let inputs: BTreeMap<_, _> = inputs.iter().map(|(channel, lines)| (channel.clone(), records(lines))).collect();
    Scenario { inputs, ..Scenario::default() }
}

fn text(outcome: &Outcome, channel: &Channel) -> String {
    String::from_utf8_lossy(&outcome.outputs[channel]).into_owned()
}

fn stdout(outcome: &Outcome) -> String {
    text(outcome, &Channel::Stdout)
}

#[track_caller]
fn assert_blocked<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("an error").downcast::<Blocked>().unwrap().to_string();
    assert!(message.contains(expected), "{message}");
}
