//! Line coverage of the plain build, from gcov.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use super::build::{CobolBuild, Flavor, source_name};
use crate::blocked::Symptom;
use crate::program::Program;
use crate::runner::tools::Tool;

#[derive(Deserialize)]
struct Report {
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    file: PathBuf,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    line_number: u32,
    count: u64,
}

impl CobolBuild {
    /// The file and line of everything that the counted runs executed. Absent without gcov.
    pub fn executed_lines(&self, program: &Program) -> Result<Option<BTreeSet<(u32, u32)>>> {
        if !self.has_gcov {
            return Ok(None);
        }
        let real = |path: &Path| fs::canonicalize(self.folder(Flavor::Plain).join(path)).ok();
        let sources: Vec<_> = program.sources.files.iter().map(|file| fs::canonicalize(&file.path).ok()).collect();
        let mut executed = BTreeSet::new();
        for (unit, origins) in self.origins.iter().enumerate() {
            let command = Tool::Gcov.command()?.args(["--json-format", "--stdout", &format!("unit{unit}.o")]);
            let finished = command.cwd(self.folder(Flavor::Plain)).env("LC_ALL", "C").run()?;
            let complaint = String::from_utf8_lossy(&finished.stderr);
            let is_damaged = ["not a gcov", "corrupt", "mismatch"].iter().any(|sign| complaint.contains(sign));
            if !finished.succeeded() || is_damaged {
                return Err(anyhow!("{}", complaint.trim()).context(Symptom::DamagedCoverage));
            }
            let report: Report = serde_json::from_slice(&finished.stdout).context(Symptom::DamagedCoverage)?;
            for file in report.files {
                let is_unit = file.file.ends_with(source_name(unit));
                let source = if is_unit {
                    Some(program.units[unit].file)
                } else {
                    sources.iter().position(|path| *path == real(&file.file))
                };
                let lines = file.lines.iter().filter(|line| line.count > 0).map(|line| line.line_number);
                executed.extend(lines.filter_map(|line| {
                    match origins {
                        Some(origins) => origins
                            .get((line as usize).checked_sub(1)?)
                            .filter(|_| is_unit)
                            .map(|span| (span.file, span.line)),
                        None => Some((source? as u32, line)),
                    }
                }));
            }
        }
        Ok(Some(executed))
    }
}
