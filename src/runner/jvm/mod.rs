//! Builds the Java once and runs scenarios on it, in a warm JVM or in a fresh one each.

mod class_file;
mod classes;
mod executor;
mod file_watch;
mod javac;
mod redirect;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use self::classes::Classes;
pub use self::executor::{JavaExecutor, LastRun};
use self::javac::Sources;
use super::scratch::TempFolder;
use crate::blocked::blocked;
use crate::config::JavaConfig;
use crate::scenario::FileSpec;

const LINES_SHOWN: usize = 30;

/// The compiled Java. Clones share it.
#[derive(Debug, Clone)]
pub struct JavaBuild(Arc<Program>);

#[derive(Debug)]
struct Program {
    config: JavaConfig,
    files: Vec<FileSpec>,
    class_path: OsString,
    main: String,
    classes: Classes,
    _folder: TempFolder,
}

impl JavaBuild {
    /// Compiles outside the user's tree, and leaves the compiler's output in `log_dir`.
    pub fn compile(java_src: &Path, config: &JavaConfig, files: &[FileSpec], log_dir: &Path) -> Result<Self> {
        let source = java_src.canonicalize().map_err(|error| {
            blocked(format!("Cannot read {}: {error}.", java_src.display()), "Check the path given to --java-src.")
        })?;
        let sources = if source.is_dir() { Sources::of_folder(&source) } else { Sources::of_file(&source) }?;
        let folder = TempFolder::on_disk()?;
        let class_folder = folder.path().join("classes");
        fs::create_dir(&class_folder)?;
        fs::create_dir_all(log_dir)?;
        javac::compile(&sources, config, folder.path(), &class_folder, &log_dir.join("javac.log"))?;
        let classes = Classes::prepare(&class_folder)?;
        let main = classes.main(config.main.as_deref(), source.file_name().and_then(|name| name.to_str()))?;
        let class_path = join_class_path(&[&[class_folder], &config.class_path[..], &[sources.root]].concat())?;
        let (config, files) = (config.clone(), files.to_vec());
        Ok(Self(Arc::new(Program { config, files, class_path, main, classes, _folder: folder })))
    }

    pub fn main_class(&self) -> &str {
        &self.0.main
    }

    /// Runs scenarios in one JVM, which starts now, and again whenever a scenario has spoilt it.
    pub fn warm(&self) -> Result<JavaExecutor> {
        JavaExecutor::new(self.0.clone(), !self.0.classes.needs_fresh_jvm)
    }

    /// Runs each scenario in a fresh JVM.
    pub fn cold(&self) -> Result<JavaExecutor> {
        JavaExecutor::new(self.0.clone(), false)
    }
}

fn join_class_path(entries: &[PathBuf]) -> Result<OsString> {
    std::env::join_paths(entries)
        .map_err(|_| blocked("Java cannot use a path that contains a colon.", "Rename the folder or the jar."))
}

/// The start of a tool's messages.
fn excerpt(messages: &str) -> String {
    messages.lines().take(LINES_SHOWN).collect::<Vec<_>>().join("\n")
}
