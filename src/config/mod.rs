//! `cobol-verify.toml` and its defaults.

mod baseline;
mod domain;
mod files;
mod java;
mod job;
mod language;
mod llm;
mod platform;
mod stages;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

pub use self::baseline::{Acceptance, Baseline};
pub use self::domain::DomainConfig;
pub use self::files::{FileConfig, FileFormat, Mapping, NameStyle, Numbers};
pub use self::java::{DatabaseUrl, JavaConfig, MethodConfig, SparkConfig, TableAccess};
pub use self::job::{JobConfig, StepConfig};
pub use self::language::Language;
pub use self::llm::{LlmConfig, Role};
pub use self::platform::Platform;
pub use self::stages::{CobolConfig, DesignConfig, Effort, GateConfig, HinaConfig};
use crate::blocked::blocked;

pub const FILE_NAME: &str = "cobol-verify.toml";

/// The format that this release reads. A file with no `version` is taken to have it.
const VERSION: i64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<i64>,
    pub lang: Language,
    /// Where it was read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    pub cobol: CobolConfig,
    pub design: DesignConfig,
    /// By the name of an input.
    pub domain: BTreeMap<String, DomainConfig>,
    pub hina: HinaConfig,
    pub gate: GateConfig,
    pub java: JavaConfig,
    pub job: JobConfig,
    /// By DD name, or `stdout`.
    pub files: BTreeMap<String, FileConfig>,
    /// A file of the Java's names for fields.
    pub mapping: Option<PathBuf>,
    /// A file of the findings that are accepted.
    pub baseline: Option<PathBuf>,
    pub llm: LlmConfig,
}

impl Config {
    /// Reads the named file, or else `cobol-verify.toml` in the current folder, or else gives the defaults.
    pub fn find(named: Option<&Path>) -> Result<Self> {
        let usual = Path::new(FILE_NAME);
        named.or(usual.exists().then_some(usual)).map_or_else(|| Ok(Self::default()), Self::load)
    }

    pub fn load(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| {
            blocked(format!("Cannot read {}: {error}.", path.display()), "Check the path, and save the file as UTF-8.")
        })?;
        Self::parse(&text, path)
    }

    /// Relative paths in `text` start at the folder of `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        Self::resolved(parse_versioned(text, path)?, path)
    }

    /// Settings that stand in a larger file.
    pub fn from_table(table: toml::Table, path: &Path) -> Result<Self> {
        Self::resolved(table.try_into().map_err(|error| invalid(path, error))?, path)
    }

    fn resolved(mut config: Self, path: &Path) -> Result<Self> {
        let invalid = |cause: String| invalid(path, cause);
        let file = std::path::absolute(path)?;
        let folder = file.parent().unwrap_or(&file);
        let Self { cobol, design, java, job, mapping, baseline, .. } = &mut config;
        let own = design.scenarios.iter_mut().chain(&mut java.src).chain(mapping).chain(baseline);
        for relative in cobol.paths().chain(job.paths()).chain(own) {
            *relative = path.parent().unwrap_or(folder).join(&relative);
        }
        // Nothing is built for these, so they need no sources.
        if !java.command.is_empty() || java.url.is_some() {
            java.src.get_or_insert(folder.into());
        }
        config.file = Some(file.clone());
        config.gate.check().map_err(invalid)?;
        config.java.resolve(folder).map_err(invalid)?;
        config.llm.resolve(folder).map_err(invalid)?;
        Ok(config)
    }
}

fn invalid(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    blocked(format!("{}: {cause}", path.display()), "Correct that setting.")
}

/// Reads any of our TOML files. The version comes first, because a newer format has keys that this one would call unknown.
pub fn parse_versioned<T: serde::de::DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    let text = text.trim_start_matches('\u{feff}');
    let table: toml::Table = toml::from_str(text).map_err(|error| invalid(path, error))?;
    if let Some(version) = table.get("version").and_then(toml::Value::as_integer).filter(|&found| found != VERSION) {
        let cause = format!("{} has format version {version}; this release reads version {VERSION}.", path.display());
        return Err(blocked(cause, format!("Upgrade cobol-verify, or write the file for `version = {VERSION}`.")));
    }
    toml::from_str(text).map_err(|error| invalid(path, error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocked::Blocked;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text, Path::new("/project/cobol-verify.toml"))
    }

    #[test]
    fn paths_start_at_the_file_however_it_was_saved() {
        let config = parse("\u{feff}version = 1\r\n\r\n[java]\r\nclass_path = ['lib/a.jar', '/b.jar']").unwrap();
        assert_eq!(config.java.class_path, [Path::new("/project/lib/a.jar"), Path::new("/b.jar")]);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("[java]\nmian = 'A'", "unknown field `mian`"),
            ("[Java]", "unknown field `Java`"),
            ("[java", "line 1"),
            ("version = 2\n[future]", "format version 2"),
            ("[java]\ntime_limit_seconds = -1", "java.time_limit_seconds"),
        ] {
            let error = parse(text).unwrap_err().downcast::<Blocked>().unwrap();
            assert!(error.cause.contains(expected), "{error}");
        }
    }
}
