//! Unpacks a jar, so that its classes can be redirected, and packs folders into one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::project::{Project, expand_wildcards, read_text, unreadable};
use super::{QUICK_START, excerpt};
use crate::runner::process::Command;
use crate::runner::tools::Tool;

fn jar_tool() -> Result<Command> {
    Ok(Tool::Jar.command()?.args(QUICK_START.map(|option| format!("-J{option}"))).env("LC_ALL", "C.UTF-8"))
}

/// Unpacks into a new folder.
pub fn unpack(jar: &Path, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    let finished = jar_tool()?.arg("-xf").arg(jar).cwd(folder).run()?;
    if !finished.succeeded() || fs::read_dir(folder)?.next().is_none() {
        let reason = finished.text().lines().next().unwrap_or("it is not a jar").to_owned();
        return Err(unreadable(jar, reason));
    }
    Ok(())
}

pub fn pack(folder: &Path, jar: &Path) -> Result<()> {
    let finished = jar_tool()?.arg("-c0Mf").arg(jar).arg(".").cwd(folder).run()?;
    ensure!(finished.succeeded(), "cannot pack {}: {}", folder.display(), excerpt(&finished.text()));
    Ok(())
}

/// A plain jar, with the class path of its manifest, or one of Spring Boot.
pub fn open(jar: &Path, folder: &Path) -> Result<Project> {
    unpack(jar, folder)?;
    // A manifest continues a long line on the next, after one space.
    let manifest =
        read_text(&folder.join("META-INF/MANIFEST.MF")).unwrap_or_default().replace('\r', "").replace("\n ", "");
    let header = |name: &str| manifest.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()));
    let (classes, libraries, main) = if folder.join("BOOT-INF/classes").is_dir() {
        let libraries = expand_wildcards(&[folder.join("BOOT-INF/lib/*")]).unwrap_or_default();
        (folder.join("BOOT-INF/classes"), libraries, header("Start-Class:"))
    } else {
        let beside = |entry: &str| jar.with_file_name(entry.trim_start_matches("file:").replace("%20", " "));
        let libraries: Vec<PathBuf> =
            header("Class-Path:").unwrap_or_default().split_whitespace().map(beside).collect();
        (folder.to_owned(), libraries, header("Main-Class:"))
    };
    Ok(Project { classes: vec![classes], modules: vec![libraries], main, ..Project::default() })
}
