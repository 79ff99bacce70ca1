//! Builds a Gradle project: with `javac` alone if nothing more is needed, and otherwise with Gradle.

use std::env::split_paths;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::project::{Project, read_text};
use super::{build_tool, javac};
use crate::config::JavaConfig;
use crate::runner::process::Command;
use crate::runner::tools::Tool;

pub const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];
pub const SETTINGS_FILES: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];

/// A script is a program, so we cannot read it; but one without these words only compiles `src/main/java`.
const NEEDING_GRADLE: [&str; 14] = [
    "annotationProcessor",
    "api",
    "buildscript",
    "compile",
    "compileOnly",
    "compilerArgs",
    "dependsOn",
    "from",
    "implementation",
    "include",
    "processResources",
    "runtime",
    "runtimeOnly",
    "sourceSets",
];

pub fn open(folder: &Path, config: &JavaConfig, work: &Path, log_dir: &Path) -> Result<Project> {
    let script = text_of(folder, BUILD_FILES);
    let root = root_of(folder);
    let main = main_class(&script);
    let scripts = script + &text_of(root, SETTINGS_FILES);
    // A hyphen is part of a word, so that `junit-jupiter-api` is not `api`.
    let mut words = scripts.split(|character: char| !character.is_alphanumeric() && character != '-');
    let is_plain = build_tool::has_only_java(folder) && !words.any(|word| NEEDING_GRADLE.contains(&word));
    if !config.use_build_tool.unwrap_or(!is_plain) {
        let sources = javac::sources_in(&folder.join("src/main/java"))?;
        return Ok(Project { sources, resources: vec![folder.join("src/main/resources")], main, ..Project::default() });
    }
    let copy = build_tool::copy_project(root, work)?;
    let init_script = work.join("class-path.gradle");
    fs::write(&init_script, include_str!("harness/class-path.gradle"))?;
    let has_wrapper = copy.join("gradlew").is_file() && copy.join("gradle/wrapper/gradle-wrapper.jar").is_file();
    let gradle = if has_wrapper { Command::new("sh").arg("./gradlew") } else { Tool::Gradle.command()? }
        .args(["--no-daemon", "--quiet", "-Dorg.gradle.configuration-cache=false", "--init-script"])
        .arg(init_script)
        .args(&config.build_options)
        .arg("cobolVerifyClassPath");
    let mut modules = Vec::new();
    for file in build_tool::run("Gradle", gradle, root, &copy, log_dir)? {
        modules.push(split_paths(&read_text(&file)?).collect());
    }
    Ok(build_tool::built(modules, &copy, main))
}

fn text_of(folder: &Path, files: [&str; 2]) -> String {
    files.iter().find_map(|file| read_text(&folder.join(file)).ok()).unwrap_or_default()
}

/// The nearest folder with settings, if those name this project.
fn root_of(folder: &Path) -> &Path {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has_settings = |outer: &&Path| SETTINGS_FILES.iter().any(|file| outer.join(file).is_file());
    folder
        .ancestors()
        .find(has_settings)
        .filter(|root| text_of(root, SETTINGS_FILES).contains(&*name))
        .unwrap_or(folder)
}

/// From `mainClass = 'a.B'`, `mainClass.set("a.B")` or `mainClassName = 'a.B'`.
fn main_class(script: &str) -> Option<String> {
    let line = script.lines().find(|line| line.contains("mainClass") && !line.trim().starts_with("//"))?;
    Some(line.split_once("mainClass")?.1.split(['\'', '"']).nth(1)?.to_owned()).filter(|name| !name.contains('$'))
}
