//! The `[llm]` section. Without an endpoint, nothing is sent anywhere.

use std::path::{Path, PathBuf};

use reqwest::Url;
use serde::{Deserialize, Serialize};

const MAX_TIME_LIMIT_SECONDS: f64 = 3600.0;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LlmConfig {
    /// The address that `/chat/completions` is added to.
    pub endpoint: Option<String>,
    pub model: String,
    pub roles: Vec<Role>,
    pub time_limit_seconds: f64,
    pub max_tokens: u32,
    /// Where replies are kept; by default, in the user's cache folder.
    pub cache: Option<PathBuf>,
}

/// What the LLM is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Meanings,
    HinaType,
    Scenarios,
    Explanation,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Default for LlmConfig {
    fn default() -> Self {
        let roles = vec![Role::Meanings, Role::HinaType, Role::Scenarios, Role::Explanation];
        Self { endpoint: None, model: String::new(), roles, time_limit_seconds: 60.0, max_tokens: 2048, cache: None }
    }
}

impl LlmConfig {
    pub(super) fn resolve(&mut self, folder: &Path) -> Result<(), String> {
        self.cache = self.cache.take().map(|cache| folder.join(cache));
        if !(self.time_limit_seconds > 0.0 && self.time_limit_seconds <= MAX_TIME_LIMIT_SECONDS) {
            return Err(format!("llm.time_limit_seconds must be above 0 and at most {MAX_TIME_LIMIT_SECONDS}"));
        }
        let Some(endpoint) = &self.endpoint else { return Ok(()) };
        match Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
            None => Err("llm.endpoint must be an http or https address, such as http://localhost:8080/v1".into()),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                Err("llm.endpoint must hold no password; put the key in COBOL_VERIFY_LLM_KEY".into())
            }
            Some(_) if self.model.is_empty() => Err("llm.model is needed with llm.endpoint".into()),
            Some(_) => Ok(()),
        }
    }
}
