//! Long files for limits that only the Java may have: an `int` for a wide total, an array of 1,000, a narrower counter.

use super::features::{Effect, Feature};
use super::growth::{Repetition, highest, repetitions};
use super::pool::Tier;
use super::search::Search;

/// Beyond a Java `int`, with a sign or without.
const WIDE: f64 = 4.3e9;

/// A file of a third of the record limit, and a little more: 1,100 records at normal effort.
fn long(max_records: usize) -> usize {
    max_records * 11 / 30
}

impl Search<'_> {
    /// New entries in which the results that cannot overflow get far. They have at most twice `max_records` in all.
    pub fn add_volume(&mut self, max_records: usize, work: u64) -> Vec<(usize, String)> {
        if self.lab.program.cics.is_some() {
            return Vec::new();
        }
        let mut plans = Vec::new();
        for (&at, rise) in &self.rises {
            let Some(format) =
                self.lab.program.code[at].op.targets(self.lab.program).first().and_then(|it| it.format.precision())
            else {
                continue;
            };
            if self.is_wanted(Feature::At(at, Effect::TooLarge)) {
                // The Java may count in whole units or in the smallest ones.
                let mut wide = [WIDE, WIDE / 10_f64.powi(format.scale.into())].into_iter();
                let reached =
                    wide.find_map(|value| Some((rise.records_for(value).filter(|&it| it <= max_records)?, value)));
                let counted =
                    (rise.per_record > 0.0).then(|| (long(max_records), rise.after(long(max_records)) * 0.95));
                plans.extend(reached.or(counted).map(|(records, value)| (records, at, value, rise.repetition.clone())));
            }
        }
        plans.sort_by_key(|&(records, at, ..)| (records, at));
        let reached = vec![0.0; self.lab.program.code.len()];
        let mut volume = Volume { entries: Vec::new(), room: 2 * max_records, max_records, work, reached, longest: 0 };
        for (records, at, value, repetition) in plans {
            if volume.reached[at] < value {
                volume.add(self, &repetition, records);
            }
        }
        if let Some(typical) = self.typical().filter(|_| volume.longest < long(max_records)) {
            let all = repetitions(&self.lab.domain, &typical.scenario.clone().into());
            _ = all.iter().rev().find_map(|repetition| volume.add(self, repetition, long(max_records)));
        }
        volume.entries
    }
}

/// The long entries so far.
struct Volume {
    entries: Vec<(usize, String)>,
    room: usize,
    max_records: usize,
    work: u64,
    /// The greatest result of each instruction.
    reached: Vec<f64>,
    longest: usize,
}

impl Volume {
    fn add(&mut self, search: &mut Search, repetition: &Repetition, records: usize) -> Option<()> {
        let (lab, copies) = (&search.lab, records.div_ceil(repetition.block_size()));
        (records <= self.room && repetition.steps(lab, copies) <= self.work).then_some(())?;
        let trial = lab.regular(repetition.build(&lab.domain, copies), &mut 0)?;
        let count = Some(trial.scenario.record_count()).filter(|&count| count <= self.max_records)?;
        (self.room, self.longest) = (self.room.saturating_sub(count), self.longest.max(records));
        highest(lab.program, &trial, &mut self.reached);
        self.entries.push((search.pool.add(trial, Tier::Regular, false), "many records, and large totals".into()));
        Some(())
    }
}
