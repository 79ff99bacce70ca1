//! The quality score, and the seven weighted dimensions beside it.

use serde::{Deserialize, Serialize};

use super::{Measured, Tally};
use crate::compare::FieldCount;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// From 0 to 1.
    pub quality: f64,
    pub dimensions: Vec<Dimension>,
    /// From 0 to 100, over the dimensions that were measured.
    pub weighted: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    pub name: String,
    pub weight: u32,
    /// Absent when it was not measured.
    pub tally: Option<Tally>,
}

pub fn quality(paragraphs: Tally, decisions: Tally, items: Tally) -> f64 {
    0.6 * (0.5 * paragraphs.share() + 0.5 * decisions.share()) + 0.4 * items.share()
}

impl Scores {
    /// `fields` is absent when no Java was compared.
    pub fn new(measured: &Measured, fields: Option<&[FieldCount]>) -> Self {
        let total = &measured.total;
        let agreement = fields.map(|fields| fields.iter().filter(|field| field.compared > 0));
        let agreement =
            agreement.map(|fields| fields.fold(Tally::default(), |tally, field| tally.with(field.differing == 0)));
        let dimensions = [
            ("Paragraphs", 20, Some(total.paragraphs)),
            ("Decision outcomes", 20, Some(total.decisions)),
            ("MC/DC", 15, Some(total.mcdc)),
            ("Data boundaries", 15, Some(total.boundaries)),
            ("Field agreement", 15, agreement.filter(|tally| tally.total > 0)),
            ("File statuses", 10, Some(total.file_statuses)),
            ("88-level values", 5, Some(measured.condition_values)),
        ];
        let known = dimensions.iter().filter_map(|(_, weight, tally)| Some((f64::from(*weight), (*tally)?.share())));
        let (points, weights) =
            known.fold((0.0, 0.0), |(points, weights), (weight, share)| (points + weight * share, weights + weight));
        Self {
            quality: quality(total.paragraphs, total.decisions, measured.hina_items),
            dimensions: dimensions.map(|(name, weight, tally)| Dimension { name: name.into(), weight, tally }).into(),
            weighted: 100.0 * points / weights,
        }
    }

    /// The quality score out of 100.
    pub fn points(&self) -> u32 {
        (self.quality * 100.0).round() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_follow_their_formulas_and_skip_what_was_not_measured() {
        let tally = |met, total| Tally { met, total, excluded: 0 };
        let mut measured = Measured { hina_items: tally(10, 10), ..Measured::default() };
        (measured.total.paragraphs, measured.total.decisions) = (tally(5, 5), tally(23, 25));
        let scores = Scores::new(&measured, None);
        assert!((scores.quality - 0.976).abs() < 1e-9 && scores.points() == 98);
        assert_eq!(scores.dimensions.iter().map(|each| each.weight).sum::<u32>(), 100);
        assert_eq!(scores.dimensions[4].tally, None);
        assert!((scores.weighted - 100.0 * (85.0 - 20.0 * 0.08) / 85.0).abs() < 1e-9);
    }
}
