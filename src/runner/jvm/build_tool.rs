//! What Maven and Gradle builds share: each runs on a copy of the project, and reports a class path for each module.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::project::{Project, unreadable};
use super::{WHERE_THE_LOG_IS, excerpt, gradle, maven};
use crate::blocked::blocked;
use crate::runner::process::Command;

/// The file to which the tool writes the class path of a module.
pub const CLASS_PATH_FILE: &str = "cobol-verify.classpath";

/// A first build may download every dependency.
const TIME_LIMIT: Duration = Duration::from_secs(1800);

/// Whether the usual source folder holds nothing but Java and resources.
pub fn has_only_java(project: &Path) -> bool {
    let is_plain = |folder: fs::DirEntry| folder.file_name() == "java" || folder.file_name() == "resources";
    fs::read_dir(project.join("src/main")).is_ok_and(|folders| folders.flatten().all(is_plain))
}

/// Copies a project without its history and earlier output. Links are followed, so no write can pass through one.
pub fn copy_project(project: &Path, work: &Path) -> Result<PathBuf> {
    let is_wanted = |entry: &DirEntry| match entry.file_name().to_str() {
        _ if entry.depth() == 0 => true,
        Some(".git" | ".gradle" | "node_modules" | "cobol-verify-out" | "cobol-verify-suite") => false,
        Some("target") => !entry.path().with_file_name(maven::BUILD_FILE).exists(),
        Some("build") => !gradle::BUILD_FILES.iter().any(|file| entry.path().with_file_name(file).exists()),
        _ => !entry.path().starts_with(work),
    };
    // Gradle names a project after its folder.
    let copy = work.join("project").join(project.file_name().unwrap_or_default());
    // What cannot be read, such as a broken link, is left out: the tool will say so if it needs it.
    for entry in WalkDir::new(project).follow_links(true).into_iter().filter_entry(is_wanted).flatten() {
        let target = copy.join(entry.path().strip_prefix(project)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target).map_err(|error| unreadable(entry.path(), error))?;
        }
    }
    Ok(copy)
}

/// Runs the tool in the copy and returns the class path files that it wrote.
pub fn run(tool: &str, command: Command, original: &Path, copy: &Path, log_dir: &Path) -> Result<Vec<PathBuf>> {
    let finished = command.cwd(copy).env("LC_ALL", "C.UTF-8").time_limit(TIME_LIMIT).run()?;
    // Debian's Maven resets the colour even in batch mode.
    let messages =
        finished.text().replace("\x1b[0m", "").replace(&*copy.to_string_lossy(), &original.to_string_lossy());
    let log = log_dir.join(format!("{}.log", tool.to_lowercase()));
    fs::write(&log, &messages)?;
    finished.unless_killed("the build")?;
    if !finished.succeeded() {
        let cause = format!("{tool} cannot build the Java ({}):\n{}", finished.status, excerpt(&messages));
        let next_step = format!(
            "Fix the build, or under [java] in cobol-verify.toml set `build_options`, or `use_build_tool = false` with \
             a `class_path`.{WHERE_THE_LOG_IS}{}.",
            log.display()
        );
        return Err(blocked(cause, next_step));
    }
    let written = WalkDir::new(copy).sort_by_file_name().into_iter().flatten();
    Ok(written.filter(|file| file.file_name() == CLASS_PATH_FILE).map(DirEntry::into_path).collect())
}

/// The project whose modules have these class paths. The folders among them that lie in the copy are its own classes.
pub fn built(modules: Vec<Vec<PathBuf>>, copy: &Path, main: Option<String>) -> Project {
    let mut classes = Vec::new();
    for entry in modules.iter().flatten() {
        if entry.starts_with(copy) && entry.is_dir() && !classes.contains(entry) {
            classes.push(entry.clone());
        }
    }
    Project { classes, modules, main, ..Project::default() }
}
