//! The quality gate: whether the scenarios that were compared are enough for a PASS to mean something.

mod measure;

use serde::{Deserialize, Serialize};

pub use self::measure::{Figures, Measured, Tally};
use crate::config::GateConfig;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub tally: Tally,
    /// The least share that passes.
    pub threshold: f64,
    pub holds: bool,
}

impl Check {
    pub fn new(name: &str, tally: Tally, threshold: f64) -> Self {
        Self { name: name.into(), tally, threshold, holds: tally.share() >= threshold }
    }

    /// A check that is either true or false.
    pub fn that(name: &str, holds: bool) -> Self {
        Self::new(name, Tally { met: usize::from(holds), total: 1, excluded: 0 }, 1.0)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub checks: Vec<Check>,
}

impl Gate {
    pub fn new(measured: &Measured, config: &GateConfig) -> Self {
        let total = &measured.total;
        let checks = vec![
            Check::new("Decision outcomes", total.decisions, config.decisions),
            Check::new("Paragraphs", total.paragraphs, config.paragraphs),
            Check::new("Used input fields with a value", measured.input_fields, config.input_fields),
            Check::new("88-level values of input fields", measured.condition_values, config.condition_values),
            Check::new("Mutants killed", measured.mutants, config.mutants),
            Check::that("The search was not cut short", measured.is_search_complete),
            Check::that("Every statement that was reached is modelled", measured.is_fully_modelled),
            Check::that("Some output was compared", measured.has_output),
        ];
        Self { checks }
    }

    pub fn holds(&self) -> bool {
        self.checks.iter().all(|check| check.holds)
    }
}
