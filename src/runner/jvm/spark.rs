//! Submits a Spark job and reads its part files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::jar;
use super::project::Compiled;
use crate::blocked::blocked;
use crate::config::SparkConfig;
use crate::runner::process::{Command, OUTPUT_LIMIT};
use crate::runner::scratch::Scratch;
use crate::runner::tools::Tool;
use crate::scenario::{FileSpec, Scenario};

/// The program as the jars that `spark-submit` takes. The first holds the harness.
#[derive(Debug, Clone)]
pub struct Job {
    jars: Vec<PathBuf>,
}

impl Job {
    pub fn pack(compiled: &Compiled, work: &Path) -> Result<Self> {
        Tool::SparkSubmit.path()?;
        let mut jars = compiled.class_path();
        for (index, entry) in jars.iter_mut().enumerate().filter(|(_, entry)| entry.is_dir()) {
            let packed = work.join(format!("job-{index}.jar"));
            jar::pack(entry, &packed)?;
            *entry = packed;
        }
        Ok(Self { jars })
    }

    /// The command up to the arguments of `class`.
    pub fn submit(&self, config: &SparkConfig, class: &str, driver: &str, executors: &str) -> Result<Command> {
        let others: Vec<_> = self.jars.iter().skip(1).map(|jar| jar.to_string_lossy()).collect();
        let stays_on_this_machine = config.master.starts_with("local");
        Ok(Tool::SparkSubmit
            .command()?
            .args(["--class", class, "--master", &config.master, "--driver-java-options", driver])
            .args([
                "--conf",
                "spark.ui.enabled=false",
                "--conf",
                &format!("spark.executor.extraJavaOptions={executors}"),
            ])
            .args((!others.is_empty()).then(|| format!("--jars={}", others.join(","))))
            .args(&config.options)
            .args(self.jars.first())
            .envs(stays_on_this_machine.then_some(("SPARK_LOCAL_IP", "127.0.0.1"))))
    }
}

/// The folder that holds Spark's `jars`.
pub fn home() -> Result<PathBuf> {
    let submit = Tool::SparkSubmit.path()?;
    let above = submit.canonicalize()?.ancestors().nth(2).map(Path::to_owned);
    // pip puts the scripts apart from the rest, with one that finds it.
    let asked = || Some(Command::new(submit.with_file_name("find_spark_home.py")).run().ok()?.text().trim().into());
    let has_jars = |home: &PathBuf| home.join("jars").is_dir();
    above.filter(has_jars).or_else(|| asked().filter(has_jars)).ok_or_else(|| {
        blocked(
            format!("Cannot find the jars of {}.", submit.display()),
            "Set SPARK_HOME to the folder that holds `jars`.",
        )
    })
}

/// The outputs that exist before the run.
pub fn old_outputs<'a>(files: &'a [FileSpec], scenario: &Scenario) -> impl Iterator<Item = &'a FileSpec> {
    files.iter().filter(|file| !file.is_input && scenario.inputs.contains_key(&file.channel()))
}

/// Makes of a file the folder that an earlier job would have left.
pub fn make_folder(path: &Path) -> io::Result<()> {
    let bytes = fs::read(path)?;
    fs::remove_file(path)?;
    fs::create_dir(path)?;
    fs::write(path.join("part-00000-old"), bytes)
}

/// Replaces each output that is a folder by one file: its `part-` files, in the order of their paths.
pub fn join_part_files(scratch: &Scratch) -> Result<()> {
    for path in scratch.files().iter().filter(|file| file.is_output).map(|file| scratch.path_of(file)) {
        if !fs::symlink_metadata(&path).is_ok_and(|output| output.is_dir()) {
            continue;
        }
        let mut joined = Vec::new();
        // `_temporary` holds what no task has committed.
        let committed =
            WalkDir::new(&path).sort_by_file_name().into_iter().filter_entry(|entry| entry.file_name() != "_temporary");
        for entry in committed {
            let entry = entry?;
            if entry.file_type().is_file() && entry.file_name().to_string_lossy().starts_with("part-") {
                io::copy(&mut File::open(entry.path())?.take((OUTPUT_LIMIT - joined.len()) as u64), &mut joined)?;
            }
        }
        fs::remove_dir_all(&path)?;
        fs::write(path, joined)?;
    }
    Ok(())
}
