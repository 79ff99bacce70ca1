//! A scenario with the facts of each of its records, and how several become one.

use super::features::{FactSet, Facts};
use super::pool::{Lab, Tier};
use crate::model;
use crate::scenario::Scenario;

#[derive(Clone)]
pub struct Specimen {
    pub scenario: Scenario,
    pub windows: Vec<FactSet>,
    /// The datasets that are worked through. The others, such as a control card or a table of rates, are settings.
    pub streams: Vec<usize>,
}

impl Specimen {
    pub fn facts(&self) -> FactSet {
        std::array::from_fn(|word| self.windows.iter().fold(0, |all, window| all | window[word]))
    }
}

impl Lab<'_> {
    /// A run with SQL or CICS costs far more than its records, on the model or on the Java.
    pub fn has_cheap_runs(&self) -> bool {
        self.program.cics.is_none() && self.program.sql.database.is_none()
    }

    /// Absent if COBOL does not define the result.
    pub fn specimen(&self, scenario: Scenario, work: &mut u64) -> Option<Specimen> {
        let mut facts = Facts::new(self.program, &self.sites);
        let run = model::run(self.program, &scenario, None, self.step_limit(&scenario), &mut facts);
        *work += run.steps + self.overhead(&scenario);
        let (windows, streams) = facts.finish();
        self.is_defined(&run).then_some(Specimen { scenario, windows, streams })
    }

    pub fn have_same_settings(&self, one: &Specimen, other: &Scenario) -> bool {
        self.domain.settings(&one.scenario, &one.streams) == self.domain.settings(other, &one.streams)
    }

    /// The datasets that a run works through, if the program has settings beside them.
    pub fn streams(&self, scenario: &Scenario) -> Option<Vec<usize>> {
        let streams = self.has_cheap_runs().then(|| self.specimen(scenario.clone(), &mut 0))??.streams;
        (1..self.domain.inputs.len()).contains(&streams.len()).then_some(streams)
    }

    /// Specimens with the same settings, joined in as few as keep most of their facts.
    pub fn packs(&self, parts: &[Specimen], work: &mut u64) -> Vec<Specimen> {
        let [first, _, ..] = parts else { return parts.to_vec() };
        // The last windows are those of the streams.
        let size = |specimen: &Specimen| -> u32 {
            let inputs = self.domain.inputs.iter().filter(|input| first.streams.contains(&input.index));
            let records = inputs.map(|input| specimen.scenario.records(input.channel()).len()).sum();
            specimen.windows.iter().rev().take(records).flatten().map(|bits| bits.count_ones()).sum()
        };
        let wanted: u32 = parts.iter().map(size).sum();
        let joined = [true, false].into_iter().find_map(|in_order| {
            let mut all = self.domain.continued(parts.iter().map(|part| &part.scenario), &first.streams, in_order);
            self.domain.settle(&mut all).then_some(())?;
            let all = self.specimen(all, work)?;
            (size(&all) * 3 >= wanted * 2 && self.tier(&all.scenario) == Tier::Regular).then_some(all)
        });
        let halves = || parts.chunks(parts.len().div_ceil(2)).flat_map(|half| self.packs(half, work)).collect();
        joined.map_or_else(halves, |joined| vec![joined])
    }
}
