//! The `[java]` section: how the translation is built and started.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

const LONGEST_TIME_LIMIT: f64 = 86_400.0;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JavaConfig {
    /// The class to start. Needed only if several have a `main`.
    pub main: Option<String>,
    /// Jars and class folders that the program needs.
    pub class_path: Vec<PathBuf>,
    pub source_encoding: String,
    pub javac_options: Vec<String>,
    pub jvm_options: Vec<String>,
    /// The JVM's default charset, and that of its standard streams and of PARM.
    pub encoding: String,
    /// A language, with or without a country: `en-US`.
    pub locale: String,
    pub time_zone: String,
    /// For one scenario.
    pub time_limit_seconds: f64,
}

impl Default for JavaConfig {
    fn default() -> Self {
        Self {
            main: None,
            class_path: Vec::new(),
            source_encoding: "UTF-8".into(),
            javac_options: Vec::new(),
            jvm_options: Vec::new(),
            encoding: "ISO-8859-1".into(),
            locale: "en-US".into(),
            time_zone: "UTC".into(),
            time_limit_seconds: 10.0,
        }
    }
}

impl JavaConfig {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs_f64(self.time_limit_seconds)
    }

    /// Makes paths absolute and checks what the types cannot.
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), String> {
        for path in &mut self.class_path {
            *path = folder.join(&path);
        }
        if !(self.time_limit_seconds > 0.0 && self.time_limit_seconds <= LONGEST_TIME_LIMIT) {
            return Err(format!("`java.time_limit_seconds` must be above 0 and at most {LONGEST_TIME_LIMIT}."));
        }
        Ok(())
    }
}
