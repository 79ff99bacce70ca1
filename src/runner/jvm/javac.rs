//! Finds the Java sources and compiles them, together with the harness, in one call of `javac`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::project::{Project, read_text, unreadable};
use super::{QUICK_START, WHERE_THE_LOG_IS, excerpt, join_class_path, spark};
use crate::blocked::blocked;
use crate::config::JavaConfig;
use crate::fingerprint::{Fingerprint, read_sealed, user_cache, write_sealed};
use crate::runner::folders::files_in;
use crate::runner::process::{Command, Finished};
use crate::runner::tools::Tool;

const HARNESS: [(&str, &str); 3] = [
    ("Harness.java", include_str!("harness/Harness.java")),
    ("Hooks.java", include_str!("harness/Hooks.java")),
    ("WarmRun.java", include_str!("harness/WarmRun.java")),
];

/// The folder at which the package of a source file starts.
pub fn source_root(file: &Path) -> Result<PathBuf> {
    let text = read_text(file)?;
    let package = text.lines().find_map(|line| line.trim().strip_prefix("package ")?.split(';').next());
    let package: PathBuf = package.unwrap_or_default().split('.').map(str::trim).collect();
    let folder = file.parent().unwrap_or(file);
    let depth = if folder.ends_with(&package) { package.components().count() } else { 0 };
    Ok(folder.ancestors().nth(depth).unwrap_or(folder).to_owned())
}

/// Every source in a folder, but for tests and hidden folders.
pub fn sources_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || name == "module-info.java" || entry.path().ends_with("src/test"))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(|error| unreadable(folder, error))?;
        if entry.file_type().is_file() && entry.path().extension().is_some_and(|extension| extension == "java") {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        let cause = format!("{} holds no .java file.", folder.display());
        return Err(blocked(cause, "Point --java-src at the translation's sources, project or jar."));
    }
    Ok(files)
}

/// The harness's classes, in the user's cache. Compiling them takes as long as a small translation does.
struct KeptHarness {
    key: String,
    file: PathBuf,
    package: PathBuf,
}

impl KeptHarness {
    fn new(config: &JavaConfig, classes: &Path) -> Option<Self> {
        let mut key = Fingerprint::default();
        key.add_value((HARNESS, &config.javac_options)).add(Tool::Javac.identity()).add_variables(&["JDK_JAVAC"]);
        let key = key.finish();
        Some(Self { file: user_cache()?.join("harness").join(&key), key, package: classes.join("cobolverify") })
    }

    fn recall(&self) -> Option<()> {
        let parts = read_sealed(&self.file, &self.key).filter(|parts| !parts.is_empty())?;
        fs::create_dir_all(&self.package).ok()?;
        parts.iter().try_for_each(|(name, bytes)| fs::write(self.package.join(name), bytes)).ok()
    }

    fn keep(&self) {
        let is_own =
            |name: &String| HARNESS.iter().any(|(source, _)| name.split(['$', '.']).next() == source.split('.').next());
        let names = files_in(&self.package).into_iter().map(|name| name.display().to_string()).filter(is_own);
        if let Some(parts) = names.map(|name| Some((name.clone(), fs::read(self.package.join(name)).ok()?))).collect() {
            write_sealed(&self.file, &self.key, &parts);
        }
    }
}

fn write_harness(folder: &Path) -> Result<Vec<PathBuf>> {
    let write = |(name, text)| fs::write(folder.join(name), text).map(|()| folder.join(name));
    Ok(HARNESS.into_iter().map(write).collect::<Result<_, _>>()?)
}

fn javac() -> Result<Command> {
    Ok(Tool::Javac.command()?.args(QUICK_START.map(|option| format!("-J{option}"))).env("LC_ALL", "C.UTF-8"))
}

/// `javac`'s own classes, in the user's cache and ready to be mapped. That saves it a quarter of its time.
struct Archive(PathBuf);

impl Archive {
    fn new() -> Option<Self> {
        Some(Self(user_cache()?.join("javac").join(Fingerprint::default().add(Tool::Javac.identity()).finish())))
    }

    /// The JVM notices any damage but a missing end, so the file is named by its length.
    fn path_for(&self, file: &Path) -> Option<PathBuf> {
        Some(self.0.join(file.metadata().ok()?.len().to_string()))
    }

    fn recall(&self) -> Option<PathBuf> {
        let mut files = fs::read_dir(&self.0).ok()?.flatten().map(|entry| entry.path());
        files.find(|file| self.path_for(file).as_ref() == Some(file))
    }

    fn make(&self) -> Option<PathBuf> {
        let folder = fs::create_dir_all(&self.0).and_then(|()| tempfile::tempdir_in(&self.0)).ok()?;
        let command = javac().ok()?.args(["-J-XX:ArchiveClassesAtExit=archive", "-g", "-proc:none"]);
        command.args(write_harness(folder.path()).ok()?).cwd(folder.path()).run().ok().filter(Finished::succeeded)?;
        let made = folder.path().join("archive");
        self.path_for(&made).filter(|path| fs::rename(&made, path).is_ok())
    }
}

/// Compiles the project's sources, if it has any, and the harness into `classes`. Our own files go in `work`.
pub fn compile(project: &Project, config: &JavaConfig, work: &Path, classes: &Path, log: &Path) -> Result<()> {
    let (mut files, harness) = (project.sources.clone(), KeptHarness::new(config, classes));
    let has_harness = harness.as_ref().and_then(KeptHarness::recall).is_some();
    if !has_harness {
        files.extend(write_harness(work)?);
    }
    if files.is_empty() {
        return Ok(fs::write(log, "")?);
    }
    // A file of arguments has no limit on its length.
    let quoted =
        |path: &PathBuf| format!("\"{}\"\n", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""));
    fs::write(work.join("sources"), files.iter().map(quoted).collect::<String>())?;
    let mut libraries = [&project.classes[..], &config.class_path].concat();
    if project.sources.iter().any(|file| read_text(file).is_ok_and(|text| text.contains("org.apache.spark."))) {
        libraries.push(spark::home()?.join("jars/*"));
    }
    let encoding = config.source_encoding.as_ref().or(project.encoding.as_ref()).map_or("UTF-8", String::as_str);
    let class_path = [&[classes.to_owned()], &libraries[..]].concat();
    // It pays only where the cache outlives a run, as it has if the harness is there.
    let archive =
        Archive::new().and_then(|archive| archive.recall().or_else(|| has_harness.then(|| archive.make())?));
    let finished = javac()?
        .args(archive.map(|archive| format!("-J-XX:SharedArchiveFile={}", archive.display())))
        // A damaged archive is then left aside.
        .args(["-J-XX:+VerifySharedSpaces", "-J-Xlog:disable"])
        // Inline concatenation needs no linking, which each fresh class loader would pay for again.
        .args(["-J-Duser.language=en", "-g", "-nowarn", "-XDstringConcat=inline", "-encoding", encoding])
        // An old build on the class path must not stand in for a source.
        .arg("-Xprefer:source")
        .args(config.class_path.is_empty().then_some("-proc:none"))
        .args([Path::new("-d"), classes, Path::new("-sourcepath"), project.source_root.as_deref().unwrap_or(classes)])
        .arg("-cp")
        .arg(join_class_path(&class_path)?)
        .args(&config.javac_options)
        .arg("@sources")
        .cwd(work)
        .run()?;
    let messages = finished.text();
    fs::write(log, &messages)?;
    finished.unless_stopped("javac")?;
    if finished.succeeded() {
        harness.filter(|_| !has_harness).iter().for_each(KeptHarness::keep);
        return Ok(());
    }
    let has_mark = |file: &PathBuf| fs::read(file).is_ok_and(|bytes| encoding_rs::Encoding::for_bom(&bytes).is_some());
    // A source that javac found by itself is not among the project's.
    let next_step =
        if messages.contains("'\\ufeff'") || !encoding.contains("16") && project.sources.iter().any(has_mark) {
            "A source starts with a byte order mark (BOM), which javac refuses. Save it as UTF-8 without one."
        } else if messages.contains("unmappable character") {
            "Set `source_encoding` under [java] in cobol-verify.toml."
        } else if messages.contains("does not exist") {
            "List the jars that it needs in `class_path`, under [java] in cobol-verify.toml."
        } else {
            "Fix the errors."
        };
    let cause = format!("The Java does not compile ({}):\n{}", finished.status, excerpt(&messages));
    Err(blocked(cause, format!("{next_step}{WHERE_THE_LOG_IS}{}.", log.display())))
}
