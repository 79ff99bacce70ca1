//! Long files: repeats records until a counter reaches its limit or a total overflows.
//!
//! Each way to repeat is tried at two small sizes. That gives how fast every counter moves, and so the size that is needed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::domain::Domain;
use super::features::{Effect, Feature, Side};
use super::pool::{Lab, Tier, Trial};
use super::search::Search;
use crate::data::{Decimal, NumberFormat};
use crate::model::{self, Number, Observer};
use crate::program::Program;
use crate::program::ir::{Check, Op, Test};
use crate::scenario::Scenario;

const SAMPLE_SIZES: [usize; 2] = [2, 6];
const MAX_BASES: usize = 40;

/// One way to make a scenario longer.
#[derive(Clone)]
pub struct Repetition {
    base: Arc<Scenario>,
    /// The input and the records of it that repeat. Absent to repeat every file.
    part: Option<(usize, Range<usize>)>,
    keys: Keys,
}

#[derive(Clone, Copy)]
enum Keys {
    Same,
    AdvanceAll,
    AdvanceOne(usize),
    /// The records stay in one group, and are no duplicates.
    AdvanceAllButFirst,
}

impl Repetition {
    pub fn block_size(&self) -> usize {
        self.part.as_ref().map_or(self.base.record_count(), |(_, records)| records.len())
    }

    /// A guess at the steps of a long run with SQL, whose joins may take the square of their rows. Zero for any other.
    pub fn steps(&self, lab: &Lab, copies: usize) -> u64 {
        if lab.program.sql.database.is_none() || copies * self.block_size() < 600 {
            return 0;
        }
        let [short, longer] = [8, 4].map(|part| {
            let scenario = self.build(&lab.domain, copies / part);
            model::run(lab.program, &scenario, None, lab.step_limit(&scenario), &mut ()).steps as f64
        });
        (longer * (longer / short).powi(2)) as u64
    }

    /// What a gauge reads at each of the two small sizes.
    fn sampled<'w>(&self, lab: &Lab, wanted: &'w FxHashMap<Feature, usize>, work: &mut u64) -> [Gauge<'w>; 2] {
        SAMPLE_SIZES.map(|copies| {
            let (scenario, mut gauge) = (self.build(&lab.domain, copies), Gauge::new(wanted, wanted.len()));
            *work += model::run(lab.program, &scenario, None, lab.step_limit(&scenario), &mut gauge).steps * 2 + 100;
            gauge
        })
    }

    /// How many copies close a distance that was so at the two small sizes, if they fit.
    fn copies_for(&self, [small, large]: [f64; 2], max_records: usize) -> Option<usize> {
        let per_copy = (small - large) / (SAMPLE_SIZES[1] - SAMPLE_SIZES[0]) as f64;
        let copies = (SAMPLE_SIZES[1] as f64 + (large / per_copy).ceil()).max(1.0);
        let records = (copies + 1.0) * self.block_size() as f64 + self.base.record_count() as f64;
        (small.is_finite() && large < small && records <= max_records as f64).then_some(copies as usize)
    }

    /// With so many copies added. The records after them move on too, so that the order of keys stays.
    pub fn build(&self, domain: &Domain, copies: usize) -> Scenario {
        let mut scenario = Scenario::clone(&self.base);
        for (index, input) in domain.inputs.iter().enumerate().filter(|(_, input)| !input.is_single()) {
            let records = self.base.records(input.channel());
            let block = match &self.part {
                Some((repeated, block)) if *repeated == index => block.clone(),
                Some(_) => continue,
                None => 0..records.len(),
            };
            let advanced = |record: &Vec<u8>, copy: usize| {
                let (mut record, steps) = (record.clone(), (copy * self.block_size()) as i64);
                match self.keys {
                    Keys::Same => {}
                    Keys::AdvanceAll => input.advance_keys(&mut record, steps),
                    Keys::AdvanceOne(key) => input.advance(&mut record, &input.keys[key].range, steps),
                    Keys::AdvanceAllButFirst => {
                        input.keys[1..].iter().for_each(|key| input.advance(&mut record, &key.range, steps))
                    }
                }
                record
            };
            let repeated =
                (1..=copies).flat_map(|copy| records[block.clone()].iter().map(move |record| advanced(record, copy)));
            let after = records[block.end..].iter().map(|record| advanced(record, copies));
            scenario.inputs.insert(
                input.channel().clone(),
                records[..block.end].iter().cloned().chain(repeated).chain(after).collect(),
            );
        }
        domain.settle(&mut scenario);
        scenario
    }
}

pub fn repetitions(domain: &Domain, base: &Arc<Scenario>) -> Vec<Repetition> {
    let mut all = Vec::new();
    let mut add = |part: Option<(usize, Range<usize>)>, keys| all.push(Repetition { base: base.clone(), part, keys });
    let files: Vec<_> = domain
        .inputs
        .iter()
        .enumerate()
        .filter(|(_, input)| !input.is_single() && !base.records(input.channel()).is_empty())
        .collect();
    if files.len() > 1 {
        add(None, Keys::AdvanceAll);
    }
    for (index, input) in files {
        let count = base.records(input.channel()).len();
        let singles =
            (count.saturating_sub(3)..count).map(|record| record..record + 1).filter(|_| count > 1 && count < 20);
        for block in singles.chain(std::iter::once(0..count)).chain((count > 2 && count < 20).then_some(1..count)) {
            let each_key = (0..input.keys.len().min(8)).filter(|_| input.keys.len() > 1).map(Keys::AdvanceOne);
            let modes =
                [Keys::Same].into_iter().chain((!input.keys.is_empty()).then_some(Keys::AdvanceAll)).chain(each_key);
            let modes = modes.chain((input.keys.len() > 2).then_some(Keys::AdvanceAllButFirst));
            modes.for_each(|keys| add(Some((index, block.clone())), keys));
        }
    }
    all
}

/// How a result grows with one way of repeating.
pub struct Rise {
    pub repetition: Repetition,
    start: f64,
    pub per_record: f64,
}

impl Rise {
    /// With so many records added.
    pub fn after(&self, records: usize) -> f64 {
        self.start + self.per_record * records as f64
    }

    pub fn records_for(&self, value: f64) -> Option<usize> {
        let missing = value - self.start;
        (missing <= 0.0 || self.per_record > 0.0)
            .then(|| ((missing / self.per_record).max(0.0) as usize).saturating_add(2))
    }
}

/// Raises each instruction's figure to the greatest result that it has in this run.
pub fn highest(program: &Program, trial: &Trial, results: &mut [f64]) {
    struct Highest<'a>(&'a mut [f64]);
    impl Observer for Highest<'_> {
        fn storing(&mut self, at: usize, number: &Number, _: NumberFormat) {
            self.0[at] = self.0[at].max(approximate(&number.value));
        }
    }
    model::run(program, &trial.scenario, None, trial.steps, &mut Highest(results));
}

/// For each wanted feature, how far a run stayed from it. At zero or below it is reached.
struct Gauge<'a> {
    wanted: &'a FxHashMap<Feature, usize>,
    distances: Vec<f64>,
    /// Where it is an overflow, the greatest result. A distance from a wide limit has lost its last digits.
    results: Vec<f64>,
}

fn approximate(value: &Decimal) -> f64 {
    value.mantissa().map_or_else(|| value.to_f64(), |mantissa| mantissa as f64 / 10_f64.powi(value.scale()))
}

impl<'a> Gauge<'a> {
    fn new(wanted: &'a FxHashMap<Feature, usize>, count: usize) -> Self {
        Self { wanted, distances: vec![f64::INFINITY; count], results: vec![0.0; count] }
    }

    fn note(&mut self, feature: Feature, distance: f64, result: f64) {
        if let Some(&index) = self.wanted.get(&feature) {
            self.distances[index] = self.distances[index].min(distance);
            self.results[index] = self.results[index].max(result);
        }
    }
}

impl Observer for Gauge<'_> {
    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        let gap = approximate(&left.value.subtract(&right.value));
        self.note(Feature::Check(check.id, Side::Greater), -gap, 0.0);
        self.note(Feature::Check(check.id, Side::Less), gap, 0.0);
    }

    fn storing(&mut self, at: usize, number: &Number, precision: NumberFormat) {
        let (value, limit) = (approximate(&number.value), limit_of(precision));
        self.note(Feature::At(at, Effect::TooLarge), limit - value, value);
        self.note(Feature::At(at, Effect::TooSmall), limit + value, 0.0);
    }
}

/// How far a run's results at an instruction stay from an overflow that is aimed at: four for each missing digit.
pub fn shortfall(program: &Program, trial: &Trial, at: usize, aims: &[Feature]) -> Option<u32> {
    let wanted = aims.iter().map(|&aim| (aim, 0)).collect();
    let mut gauge = Gauge::new(&wanted, 1);
    model::run(program, &trial.scenario, None, trial.steps, &mut gauge);
    let precision = program.code[at].op.targets(program).first()?.format.precision()?;
    let share = 1.0 - gauge.distances[0] / limit_of(precision);
    (share > 0.0).then(|| (-4.0 * share.log10()).max(0.0) as u32)
}

/// Repetitions of these runs in which a result should overflow, the shortest first.
pub fn overflowing(
    lab: &Lab,
    bases: &[Arc<Trial>],
    aim: Feature,
    max_records: usize,
) -> impl Iterator<Item = Scenario> {
    let wanted = [(aim, 0)].into_iter().collect();
    let all = bases.iter().flat_map(|base| repetitions(&lab.domain, &base.scenario.clone().into()));
    let plan = |repetition: Repetition| {
        let distances = repetition.sampled(lab, &wanted, &mut 0).map(|gauge| gauge.distances[0]);
        Some((repetition.copies_for(distances, max_records * 15 / 16)?, repetition))
    };
    let mut plans: Vec<_> = all.filter_map(plan).collect();
    plans.sort_by_key(|(copies, repetition)| copies * repetition.block_size());
    plans.into_iter().map(|(copies, repetition)| repetition.build(&lab.domain, copies + 1 + copies / 16))
}

fn keep_fastest(rises: &mut BTreeMap<usize, Rise>, at: usize, rise: Rise, max_records: usize) {
    if rises.get(&at).is_none_or(|known| known.after(max_records) < rise.after(max_records)) {
        rises.insert(at, rise);
    }
}

fn limit_of(precision: NumberFormat) -> f64 {
    approximate(&Decimal::new(precision.capacity(), precision.scale.into()))
}

impl Search<'_> {
    /// The features that more records could bring.
    fn growth_goals(&self) -> Vec<Feature> {
        let mut goals = Vec::new();
        for (at, instruction) in self.lab.program.code.iter().enumerate() {
            let is_total = matches!(&instruction.op, Op::Sql(op) if op.statement.delivers_computed_number());
            if is_total || matches!(instruction.op, Op::Compute(_) | Op::Move { .. }) {
                goals.extend(
                    [Effect::TooLarge, Effect::TooSmall]
                        .map(|effect| Feature::At(at, effect))
                        .into_iter()
                        .filter(|&goal| self.is_wanted(goal)),
                );
            }
            for check in instruction.op.checks().into_iter().filter(|check| matches!(check.test, Test::Numbers(..))) {
                let is_unseen = |side| !self.pool.seen.has(self.lab.sites.bit(Feature::Check(check.id, side)));
                let wants = |side| {
                    self.is_wanted(Feature::Check(check.id, side))
                        || is_unseen(side) && self.is_wanted(Feature::Check(check.id, Side::Equal))
                };
                goals.extend(
                    [Side::Less, Side::Greater]
                        .into_iter()
                        .filter(|&side| wants(side))
                        .map(|side| Feature::Check(check.id, side)),
                );
            }
        }
        goals
    }

    /// Grows the scenarios that were kept from `first_entry` on, to at most `max_records`.
    pub fn grow(&mut self, first_entry: usize, max_records: usize, work: u64) {
        let goals = self.growth_goals();
        let wanted: FxHashMap<_, _> = goals.iter().copied().zip(0..).collect();
        let mut bases: Vec<_> =
            goals.iter().filter_map(|goal| self.extremes.remove(goal)).flatten().map(Arc::new).collect();
        let recent =
            self.pool.entries[first_entry..].iter().filter(|entry| entry.is_primary && entry.tier == Tier::Regular);
        let mut covered = self.lab.sites.none();
        let mut recent: Vec<_> = recent
            .filter(|entry| entry.trial.scenario.record_count() * 8 < max_records)
            .map(|entry| &entry.trial)
            .collect();
        recent.sort_by_key(|trial| trial.steps);
        // Scenarios that take the same ways move the same counters.
        recent.retain(|trial| {
            let is_new = covered.missing(&trial.found).any(|bit| self.lab.sites.is_coverage(bit));
            covered.add_all(&trial.found);
            is_new
        });
        bases.extend(recent.iter().rev().take(MAX_BASES).map(|trial| Arc::new(trial.scenario.clone())));
        let share = work / 2 / bases.len().max(1) as u64;
        let measured = self.each(bases, |shared, base, _| {
            let (lab, mut work) = (shared.lab, 0);
            let (mut plans, mut rises) = (Vec::new(), BTreeMap::new());
            for repetition in repetitions(&lab.domain, &base) {
                if work > share.max(30_000) || goals.is_empty() {
                    break;
                }
                let [small, large] = repetition.sampled(lab, &wanted, &mut work);
                for (&goal, (&first, &second)) in goals.iter().zip(small.results.iter().zip(&large.results)) {
                    if let (Feature::At(at, _), true) = (goal, first > 0.0) {
                        let [few, more] = SAMPLE_SIZES.map(|copies| (copies * repetition.block_size()) as f64);
                        let per_record = (second - first).max(0.0) / (more - few);
                        let rise = Rise { repetition: repetition.clone(), start: first - per_record * few, per_record };
                        keep_fastest(&mut rises, at, rise, max_records);
                    }
                }
                for (goal, distances) in small.distances.into_iter().zip(large.distances).enumerate() {
                    let copies = repetition.copies_for(distances.into(), max_records);
                    plans.extend(copies.map(|it| (goal, it * repetition.block_size(), it, repetition.clone())));
                }
            }
            (plans, rises, work)
        });
        let mut plans = Vec::new();
        for (own, rises, work) in measured {
            self.pool.work += work;
            plans.extend(own);
            rises.into_iter().for_each(|(at, rise)| keep_fastest(&mut self.rises, at, rise, max_records));
        }
        plans.sort_by_key(|&(goal, records, ..)| (records, goal));
        let end = self.pool.work + work;
        let mut tries = vec![0; goals.len()];
        for (goal, _, copies, repetition) in plans {
            let is_unseen = !self.pool.seen.has(self.lab.sites.bit(goals[goal]));
            // A counter's limit is worth reaching in two ways, since what happens there depends on the record.
            let most = if matches!(goals[goal], Feature::Check(..)) { 3 } else { 2 };
            if tries[goal] < most && self.pool.work < end && (is_unseen || most == 3 && tries[goal] > 0 && copies < 300)
            {
                tries[goal] += 1;
                let sizes = if most == 3 {
                    vec![copies - 1, copies, copies + 1, copies * 2 + 3]
                } else {
                    vec![copies + 1 + copies / 16]
                };
                let fits =
                    |copies: &usize| copies * repetition.block_size() + repetition.base.record_count() <= max_records;
                let is_affordable = repetition.steps(&self.lab, copies) <= work * 3;
                let trials = self.each(
                    sizes.into_iter().filter(|it| is_affordable && fits(it)).collect(),
                    |shared, copies, _| {
                        let mut work = 0;
                        (shared.lab.trial(repetition.build(&shared.lab.domain, copies), &mut work), work)
                    },
                );
                // They are kept whole: what follows an overflow is what shows it.
                for (trial, work) in trials {
                    self.pool.work += work;
                    let is_worth = |trial: &Trial| {
                        self.pool.seen.missing(&trial.found).next().is_some()
                            || copies < 300 && !self.pool.pairs.has_all(&trial.found.windows)
                    };
                    if let Some(trial) =
                        trial.filter(|trial| is_worth(trial) && self.lab.tier(&trial.scenario) == Tier::Regular)
                    {
                        self.pool.add(trial, Tier::Regular, true);
                    }
                }
            }
        }
    }
}
