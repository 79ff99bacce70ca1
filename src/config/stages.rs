//! The `[cobol]`, `[design]`, `[hina]` and `[gate]` sections. See `docs/configuration.md`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CobolConfig {
    /// The main program.
    pub src: Option<PathBuf>,
    pub copybooks: Vec<PathBuf>,
    /// Folders of subprograms.
    pub libraries: Vec<PathBuf>,
    pub encoding: Option<String>,
    /// Files and folders of DDL.
    pub schema: Vec<PathBuf>,
    /// Whether the main program's USING is a caller's arguments, and not a PARM. By default its layout tells.
    pub subprogram: Option<bool>,
    /// When absent, GnuCOBOL's ways are followed, and the verdict says if z/OS would differ.
    pub platform: Option<super::Platform>,
    /// The key field of each CICS file whose commands do not show it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub keys: BTreeMap<String, String>,
}

impl CobolConfig {
    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        self.src.iter_mut().chain(&mut self.copybooks).chain(&mut self.libraries).chain(&mut self.schema)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Quick,
    #[default]
    Normal,
    Deep,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DesignConfig {
    pub seed: u64,
    pub effort: Effort,
    pub irregular: bool,
    /// The user's own scenarios: a folder each, or a folder of such folders.
    pub scenarios: Vec<PathBuf>,
}

/// The least share, from 0 to 1, that each check of the gate asks for.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateConfig {
    pub decisions: f64,
    pub paragraphs: f64,
    pub input_fields: f64,
    pub condition_values: f64,
    pub mutants: f64,
    pub hina_items: f64,
    pub quality: f64,
    /// Of decision outcomes and of MC/DC pairs, in a program of the HINA type `branching`.
    pub branching: f64,
    /// Runs nothing when the model already shows that the gate fails.
    pub stop_before_run: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HinaConfig {
    /// Overrides the classifier, as `--hina-type` does.
    pub r#type: Option<String>,
}

impl Default for GateConfig {
    fn default() -> Self {
        Self {
            decisions: 0.95,
            paragraphs: 1.0,
            input_fields: 1.0,
            condition_values: 1.0,
            mutants: 0.8,
            hina_items: 1.0,
            quality: 0.8,
            branching: 1.0,
            stop_before_run: false,
        }
    }
}

impl GateConfig {
    pub(super) fn check(&self) -> Result<(), String> {
        let shares = [self.decisions, self.paragraphs, self.input_fields, self.condition_values, self.mutants];
        match shares
            .iter()
            .chain(&[self.hina_items, self.quality, self.branching])
            .all(|share| (0.0..=1.0).contains(share))
        {
            true => Ok(()),
            false => Err("each threshold in `[gate]` is a share from 0 to 1, such as 0.95.".into()),
        }
    }
}
