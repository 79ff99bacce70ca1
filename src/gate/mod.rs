//! The quality gate: whether the scenarios that were compared are enough for a PASS to mean something.

mod measure;
mod score;

use serde::{Deserialize, Serialize};

pub use self::measure::{Figures, Measured, Tally};
pub use self::score::{Dimension, Scores};
use crate::config::GateConfig;
use crate::hina::Category;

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
    pub fn new(measured: &Measured, category: Category, config: &GateConfig) -> Self {
        let total = &measured.total;
        let is_branching = category == Category::Branching;
        let decisions = if is_branching { config.branching } else { config.decisions };
        let quality = score::quality(total.paragraphs, total.decisions, measured.hina_items);
        let points = Tally { met: (quality * 100.0).round() as usize, total: 100, excluded: 0 };
        let mut checks = vec![
            Check::new("Decision outcomes", total.decisions, decisions),
            Check::new("Paragraphs", total.paragraphs, config.paragraphs),
            Check::new("HINA required items", measured.hina_items, config.hina_items),
            Check::new("Used input fields with a value", measured.input_fields, config.input_fields),
            Check::new("88-level values of input fields", measured.condition_values, config.condition_values),
            Check::new("Mutants killed", measured.mutants, config.mutants),
            // The sum of the weights is not exact in binary.
            Check { holds: quality + 1e-9 >= config.quality, ..Check::new("Quality score", points, config.quality) },
            Check::that("The search was not cut short", measured.is_search_complete),
            Check::that("Every statement that was reached is modelled", measured.is_fully_modelled),
            Check::that("Some output was compared", measured.has_output),
        ];
        checks.splice(1..1, is_branching.then(|| Check::new("MC/DC pairs", total.mcdc, config.branching)));
        Self { checks }
    }

    pub fn holds(&self) -> bool {
        self.checks.iter().all(|check| check.holds)
    }
}
