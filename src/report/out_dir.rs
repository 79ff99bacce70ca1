//! The `--out` folder. It is ours alone, holds one run at a time, and never shows an old or half-written report.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Report;
use crate::blocked::blocked;
use crate::fingerprint::MARKER;
use crate::runner::cleanup::{Provisional, uninterrupted};

/// What a run writes, and so may remove. The reports come first: they must not outlive the rest.
const OWN_FILES: [&str; 4] = ["report.json", "report.html", "report.xlsx", "suite.json"];
const OWN_FOLDERS: [&str; 2] = ["logs", "scenarios"];

pub struct OutDir {
    path: PathBuf,
    /// An interrupted run has no verdict, so it leaves none of its reports.
    _reports: Provisional,
    _lock: File,
}

fn reports(folder: &Path) -> impl Iterator<Item = PathBuf> {
    OWN_FILES.into_iter().chain(super::portfolio::FILES).map(|name| folder.join(name))
}

fn is_present(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

impl OutDir {
    fn locked(path: &Path, lock: File) -> Self {
        Self { path: path.to_owned(), _reports: Provisional::new(reports(path).collect()), _lock: lock }
    }

    /// Takes the folder, and removes the results of the last run.
    pub fn claim(path: &Path) -> Result<Self> {
        let is_foreign =
            fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) && !path.join(MARKER).exists();
        if is_foreign {
            return Err(blocked(
                format!("{} holds files that cobol-verify did not write", path.display()),
                "name a new or empty folder with --out",
            ));
        }
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::create(path.join(MARKER)))
            .map_err(|error| unwritable(path, &error))?;
        if lock.try_lock().is_err() {
            return Err(blocked(
                format!("another run is using {}", path.display()),
                "wait for it, or name another folder with --out",
            ));
        }
        let out = Self::locked(path, lock);
        out.clear().map_err(|error| unwritable(path, &error))?;
        Ok(out)
    }

    /// For a run that may not start: removes the last one's reports, if the folder is ours and not in use.
    pub fn withdraw_reports(path: &Path) {
        if let Some(lock) = File::open(path.join(MARKER)).ok().filter(|lock| lock.try_lock().is_ok()) {
            let _ = Self::locked(path, lock).remove_reports();
        }
    }

    pub fn clear(&self) -> io::Result<()> {
        self.remove_reports()?;
        OWN_FOLDERS
            .iter()
            .map(|name| self.path.join(name))
            .filter(|path| is_present(path))
            .try_for_each(fs::remove_dir_all)?;
        fs::create_dir(self.logs())
    }

    fn remove_reports(&self) -> io::Result<()> {
        reports(&self.path).filter(|path| is_present(path)).try_for_each(fs::remove_file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// Writes a file below the folder, with the folders that it needs.
    pub fn write(&self, relative: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(relative);
        let written = fs::write(&path, bytes).or_else(|_| {
            fs::create_dir_all(path.parent().unwrap_or(&self.path)).and_then(|()| fs::write(&path, bytes))
        });
        written.map_err(|error| unwritable(&path, &error))
    }

    /// Writes a report so that it is either whole or absent. If that fails, the run has no verdict, so none stays.
    pub fn publish(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let (draft, path) = (self.logs().join(format!("{name}.part")), self.path.join(name));
        let written = fs::write(&draft, bytes).and_then(|()| uninterrupted(|| fs::rename(&draft, &path)));
        written.inspect_err(|_| _ = self.remove_reports()).map_err(|error| unwritable(&path, &error))
    }

    pub fn write_report(&self, report: &Report) -> Result<()> {
        let (html, workbook) = rayon::join(|| report.html(), || report.coverage.as_ref().map(|_| report.workbook()));
        workbook.map(|workbook| self.publish("report.xlsx", &workbook?)).transpose()?;
        self.publish("report.html", html?.as_bytes())?;
        self.publish("report.json", &serde_json::to_vec_pretty(report)?)
    }
}

fn unwritable(path: &Path, error: &io::Error) -> anyhow::Error {
    blocked(
        format!("cannot write {}: {error}", path.display()),
        "free some space, or name a writable folder with --out",
    )
}
