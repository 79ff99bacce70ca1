//! The search for features: steering from kept scenarios, random variation, and Z3 for what is left.
//!
//! Work is done in batches. Each job sees the pool as the batch found it and has its own seed, and results are taken
//! in order, so the number of threads changes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Random;
use super::climb::Climb;
use super::features::{Bit, Effect, Feature, FeatureSet, Side};
use super::goals::Goal;
use super::growth::Rise;
use super::infection::Infection;
use super::mix::Herd;
use super::pool::{Entry, Harvest, Lab, Pool, Tier, Trial};
use super::steer::{Steering, Z3};
use crate::model::Stuck;
use crate::program::Program;
use crate::program::ir::Op;
use crate::scenario::{Channel, Scenario};

const BATCH: usize = 16;
/// How often one feature is steered at before only chance can find it.
const MAX_ATTEMPTS: u32 = 8;
/// Targeted rounds for the coverage that the first pass left open.
const MAX_SUPPLEMENTS: usize = 4;
const MAX_STEPS_PER_RECORD: u64 = 3_000_000;

pub struct Search<'p> {
    pub lab: Lab<'p>,
    pub pool: Pool,
    pub random: Random,
    /// The features that no proof rules out.
    pub possible: FeatureSet,
    attempts: FxHashMap<Bit, u32>,
    /// Scenarios that are worth repeating to reach an overflow or a threshold.
    pub extremes: BTreeMap<Feature, Vec<Scenario>>,
    /// For each instruction whose result has not overflowed, the way to repeat records that takes it furthest.
    pub rises: BTreeMap<usize, Rise>,
    /// How far the wrong value of each living mutant has got.
    pub infections: FxHashMap<usize, Infection>,
    pub z3: Z3,
    pub herd: Option<Herd>,
}

impl<'p> Search<'p> {
    pub fn new(lab: Lab<'p>, possible: FeatureSet, seed: u64) -> Self {
        let (attempts, extremes, rises, infections, z3) = Default::default();
        Self {
            pool: Pool::new(&lab),
            herd: None,
            lab,
            random: Random::seed_from_u64(seed),
            possible,
            attempts,
            extremes,
            rises,
            infections,
            z3,
        }
    }

    pub fn is_wanted(&self, feature: Feature) -> bool {
        let bit = self.lab.sites.bit(feature);
        self.possible.has(bit) && !self.pool.seen.has(bit)
    }

    /// A short run that gets far.
    pub fn typical(&self) -> Option<Arc<Trial>> {
        self.pool.small(self.lab.domain.inputs.len() + 1).max_by_key(|trial| trial.found.sites.len()).cloned()
    }

    /// Runs jobs in parallel, each with its own seed.
    pub fn each<J: Send, T: Send>(
        &mut self,
        jobs: Vec<J>,
        work: impl Fn(&Shared, J, &mut Random) -> T + Sync,
    ) -> Vec<T> {
        let seeded: Vec<_> = jobs.into_iter().map(|job| (job, self.random.random::<u64>())).collect();
        let shared = Shared { lab: &self.lab, pool: &self.pool, possible: &self.possible, attempts: &self.attempts };
        seeded
            .into_par_iter()
            .with_max_len(1)
            .map(|(job, seed)| work(&shared, job, &mut Random::seed_from_u64(seed)))
            .collect()
    }

    pub fn batch<J: Send>(&mut self, jobs: Vec<J>, work: impl Fn(&Shared, J, &mut Harvest, &mut Random) + Sync) {
        let harvests = self.each(jobs, |shared, job, random| {
            let mut harvest = Harvest::default();
            work(shared, job, &mut harvest, random);
            harvest
        });
        for mut harvest in harvests {
            harvest.attempted.drain(..).for_each(|bit| *self.attempts.entry(bit).or_default() += 1);
            for (feature, scenario) in harvest.extremes.drain(..) {
                let kept = self.extremes.entry(feature).or_default();
                kept.extend((kept.len() < 3).then_some(scenario));
            }
            self.pool.absorb(&self.lab, harvest);
        }
    }

    pub fn consider_all(&mut self, scenarios: Vec<Scenario>) {
        self.batch(scenarios, |shared, scenario, harvest, random| {
            shared.lab.consider(scenario, shared.pool, harvest, random)
        });
    }

    /// Learns from a few ordinary scenarios how long a record may take, and starts the pool with more of them.
    /// Gives the entries that every suite has, with their purposes: one record, and none.
    pub fn begin(&mut self) -> Vec<(usize, String)> {
        let samples: Vec<_> = [0, 1, 1, 2, 2, 3].map(|count| self.lab.domain.ordinary(count, &mut self.random)).into();
        for mut scenario in samples.clone() {
            self.lab.domain.settle(&mut scenario);
            let mut run = self.lab.observe(scenario.clone(), &mut self.pool.work).1;
            let usual = self.lab.steps_per_record;
            while matches!(run.stuck, Some((Stuck::OutOfSteps, _)))
                && self.lab.steps_per_record < MAX_STEPS_PER_RECORD / 30
            {
                self.lab.steps_per_record *= 10;
                run = self.lab.observe(scenario.clone(), &mut self.pool.work).1;
            }
            self.lab.steps_per_record = if run.stuck.is_some() { usual } else { usual.max(run.steps) };
            // A date that does not exist leaves no trace of where it came from, so it is the input's if there is any.
            let has_input_cause = || {
                let steering = Steering::new(&self.lab.domain, &scenario, run.steps + 1);
                steering.trace.misread.is_none() && scenario.record_count() > 0
                    || steering.repaired(&mut self.random.clone()).is_some()
            };
            if let Some(at) = run.doubtful.filter(|_| !has_input_cause()) {
                self.lab.always_doubtful.insert(at);
            }
        }
        let mut named = Vec::new();
        for (count, purpose) in [(1, "one ordinary record"), (0, "every input is empty")] {
            let trial = (0..20)
                .find_map(|_| self.lab.regular(self.lab.domain.ordinary(count, &mut self.random), &mut self.pool.work));
            let trial = trial.filter(|_| count == 1 || self.lab.domain.inputs.iter().any(|input| !input.is_single()));
            named.extend(trial.map(|trial| (self.pool.add(trial, Tier::Regular, true), purpose.to_owned())));
        }
        let more = (0..48).map(|index| self.lab.domain.ordinary(1 + index % 4, &mut self.random)).collect();
        self.consider_all([samples, more].concat());
        named
    }

    /// Goes after the coverage that is still open: with irregular bytes, with I/O faults, and with more work while that helps.
    pub fn supplement(&mut self, goals: &[&Goal], work: u64, max_records: usize) {
        let asked_for = self.pool.tier;
        let reached_by_faults = {
            let kept = (self.pool.entries.len(), self.pool.seen.clone());
            self.inject_faults();
            self.pool.truncate(kept.0);
            std::mem::replace(&mut self.pool.seen, kept.1)
        };
        let left = |search: &Self| -> Vec<&Goal> {
            let is_left = |goal: &&Goal| {
                search.is_wanted(goal.feature) && !reached_by_faults.has(search.lab.sites.bit(goal.feature))
            };
            goals.iter().copied().filter(is_left).collect()
        };
        self.pool.tier = asked_for;
        for round in 0..MAX_SUPPLEMENTS {
            let (before, first) = (left(self), self.pool.entries.len());
            if before.is_empty() {
                break;
            }
            self.attempts.clear();
            self.mix(work * 3);
            let (open, mixed) = (left(self), self.pool.entries.len());
            self.pursue(&open, work * if self.herd.is_some() { 4 } else { 8 });
            let came_nearer = self.pool.entries[mixed..].iter().any(|entry| entry.is_primary);
            if self.pool.entries.len() > first || round == 0 {
                self.explore(work);
                self.grow(first, max_records, work);
            }
            // With much still open, one way in may open it all.
            if left(self).len() == before.len() && round > 0 && !came_nearer && before.len() * 8 < goals.len() {
                break;
            }
        }
        if !left(self).is_empty() {
            self.allow_irregular(work);
        }
        self.inject_faults();
    }

    /// The plain sides that the checks of an instruction have not had yet.
    pub fn missing_sides(&self, at: usize) -> Vec<Feature> {
        sides(self.lab.program, at).into_iter().filter(|&side| self.is_wanted(side)).collect()
    }

    /// Repeating records breaks control totals, so growth does not bring a count behind them to its limit.
    pub fn pursue_counts(&mut self, goals: &[Goal], work: u64) {
        let sites = &self.lab.sites;
        if !sites.has_control_totals {
            return;
        }
        let is_one_off = |goal: &&Goal| {
            matches!(goal.feature, Feature::Check(check, Side::Equal) if !sites.computed_by(check).is_empty()
                && [Side::JustBelow, Side::JustAbove].iter().any(|&it| self.pool.seen.has(sites.bit(Feature::Check(check, it)))))
        };
        let open: Vec<_> = goals.iter().filter(|goal| self.is_wanted(goal.feature)).filter(is_one_off).collect();
        self.pursue(&open, work);
    }

    /// Searches near each goal whose statement is reached.
    fn pursue(&mut self, goals: &[&Goal], work: u64) {
        let has_run = |at: usize| self.pool.seen.has(self.lab.sites.bit(Feature::At(at, Effect::Ran)));
        let code = &self.lab.program.code;
        // A decision in front of paragraphs that have never run is worth more.
        let weight = |goal: &Goal| {
            let unrun = (goal.at + 1..code.len()).take_while(|&at| !has_run(at));
            1 + 4 * unrun.filter(|&at| matches!(code[at].op, Op::Perform(it) if !has_run(it.start))).take(4).count()
                as u64
        };
        let reached: Vec<_> = goals.iter().filter(|goal| has_run(goal.at)).map(|&goal| (goal, weight(goal))).collect();
        let share = work / reached.iter().map(|(_, weight)| weight).sum::<u64>().max(2);
        self.batch(reached, |shared, (goal, weight), harvest, random| {
            let budget = (share * weight).min(work / 2);
            let (mut aims, bit) = (sides(shared.lab.program, goal.at), shared.lab.sites.bit(goal.feature));
            // Once a condition is evaluated, coming near the limit of another leads away from it.
            let condition = |feature: &Feature| match *feature {
                Feature::Decisive(condition, _) => Some(condition),
                Feature::Check(check, _) => Some(shared.lab.program.checks[check]),
                _ => None,
            };
            let is_own = |aim: &Feature| condition(aim) == condition(&goal.feature);
            if aims.iter().any(|aim| is_own(aim) && shared.pool.seen.has(shared.lab.sites.bit(*aim))) {
                aims.retain(is_own);
            }
            if matches!(shared.lab.program.code[goal.at].op, Op::Dispatch { .. }) {
                aims.extend(
                    [Effect::TooLarge, Effect::TooSmall, Effect::ZeroDivisor]
                        .map(|effect| Feature::At(goal.at - 1, effect)),
                );
            }
            let mut climb = Climb::new(shared, goal.at, &aims, &[], random);
            // What it passes on its way may be another goal, or a nearer start for the next round.
            let (mut seen, mut passed) = (shared.pool.seen.clone(), Vec::new());
            let found = climb.run(budget, &mut harvest.work, random, |trial, _| {
                if seen.missing(&trial.found).any(|new| shared.lab.sites.is_of_decision(new)) {
                    seen.add_all(&trial.found);
                    passed.push(trial.scenario.clone());
                }
                trial.found.has(bit)
            });
            harvest.trials.extend(found);
            harvest.trials.extend(passed.into_iter().filter_map(|it| shared.lab.trial(it, &mut harvest.work)));
        });
    }

    /// Gives the runs that get furthest each PARM and control card that was worth keeping. The search often passes
    /// their checks with a blank one first, and goes on with that.
    pub fn cross_parameters(&mut self) {
        const MOST: usize = 8;
        let mut primary: Vec<_> = self
            .pool
            .entries
            .iter()
            .filter(|entry| entry.is_primary && entry.tier == Tier::Regular)
            .map(|entry| &entry.trial)
            .collect();
        let mut scenarios = Vec::new();
        for channel in self
            .lab
            .domain
            .inputs
            .iter()
            .map(|input| input.channel())
            .filter(|channel| matches!(channel, Channel::Parm | Channel::Stdin))
        {
            primary
                .sort_by_key(|trial| std::cmp::Reverse((trial.scenario.record_count() < 20, trial.found.sites.len())));
            let mut values = Vec::new();
            for records in primary.iter().map(|trial| trial.scenario.records(channel)) {
                values.extend((values.len() < MOST && !values.contains(&records)).then_some(records));
            }
            for (deep, records) in
                primary.iter().step_by(4).take(MOST).flat_map(|deep| values.iter().map(move |records| (deep, records)))
            {
                let mut scenario = deep.scenario.clone();
                scenario.inputs.insert(channel.clone(), records.to_vec());
                scenarios.push(scenario);
            }
        }
        self.consider_all(scenarios);
    }

    /// Lets records that test a total follow records that make it overflow, as a trailer follows its batch.
    pub fn follow_overflows(&mut self) {
        let (sites, mut scenarios) = (&self.lab.sites, Vec::new());
        for check in (0..self.lab.program.checks.len())
            .filter(|&check| self.is_wanted(Feature::Check(check, Side::EqualAfterOverflow)))
        {
            let smallest = |wanted: &dyn Fn(&Trial) -> bool, count| {
                let mut found: Vec<_> = self
                    .pool
                    .entries
                    .iter()
                    .filter(|entry| entry.tier == Tier::Regular && wanted(&entry.trial))
                    .map(|entry| &entry.trial)
                    .collect();
                found.sort_by_key(|trial| trial.steps);
                found.into_iter().take(count).map(|trial| &trial.scenario).collect::<Vec<_>>()
            };
            let overflows = |trial: &Trial| {
                sites.computed_by(check).iter().any(|&at| trial.found.has(sites.bit(Feature::At(at, Effect::TooLarge))))
            };
            let tests = smallest(&|trial| trial.found.touches(sites.bit(Feature::Check(check, Side::Equal))), 2);
            let first = smallest(&overflows, 1).pop().and_then(|it| self.lab.trial(it.clone(), &mut 0));
            let Some(first) = first.map(|it| self.lab.smallest(it, &mut 0, |it, _| overflows(it)).scenario) else {
                continue;
            };
            for second in tests {
                // The file's own trailer may follow that of the batch.
                for count in 1..=2 {
                    let (mut opening, mut closing) = (second.clone(), second.clone());
                    for (records, last) in opening.inputs.values_mut().zip(closing.inputs.values_mut()) {
                        *last = records.split_off(records.len().saturating_sub(count));
                    }
                    let joined = self.lab.domain.joined(&first, &closing, true);
                    // What opens a batch may have been shrunk away from the records that overflow.
                    scenarios.extend([self.lab.domain.joined(&opening, &joined, true), joined]);
                }
            }
        }
        scenarios.retain(|scenario| scenario.record_count() < 400);
        // The trailer's count may be tested before its total.
        self.batch(scenarios, |Shared { lab, pool, .. }, scenario, harvest, random| {
            let agreeing = lab.agreeing_at_any_length(&scenario, &mut harvest.work, random);
            [scenario].into_iter().chain(agreeing).for_each(|it| lab.consider(it, pool, harvest, random));
        });
    }

    /// Steers each run that took a new way to the ways next to it, and to nothing else. That crosses a large program
    /// before the work is spent on the values in its first paragraphs.
    pub fn sprint(&mut self, work: u64) {
        let (end, mut next) = (self.pool.work + work, 0);
        while self.pool.work < end {
            let chosen: Vec<_> = (next..self.pool.entries.len())
                .filter(|&it| self.pool.entries[it].took_new_way)
                .take(BATCH / 2)
                .collect();
            let Some(last) = chosen.last() else { break };
            next = last + 1;
            self.batch(chosen, |shared, index, harvest, random| shared.expand(index, true, harvest, random));
        }
        self.attempts.clear();
    }

    /// Alternates steering and variation until the work is spent.
    pub fn explore(&mut self, work: u64) {
        let end = self.pool.work + work;
        while self.pool.work < end && !self.lab.domain.inputs.is_empty() {
            let start = self.pool.work;
            let chosen = self.next_to_expand();
            chosen.iter().for_each(|&index| self.pool.entries[index].times_expanded += 1);
            self.batch(chosen, |shared, index, harvest, random| shared.expand(index, false, harvest, random));
            let share = ((self.pool.work - start) / 2 / BATCH as u64).max(work / 200 / BATCH as u64).max(500);
            self.batch(vec![(); BATCH], |shared, (), harvest, random| {
                while harvest.work < share {
                    let varied = match shared.pick(random).zip(shared.pick(random)) {
                        Some((first, second)) => {
                            shared.lab.domain.vary(&first.trial.scenario, &second.trial.scenario, random)
                        }
                        None => shared.lab.domain.ordinary(random.random_range(1..4), random),
                    };
                    harvest.work += 20;
                    let agreeing =
                        random.random_ratio(1, 4).then(|| shared.lab.agreeing(&varied, &mut harvest.work, random));
                    let varied = agreeing.flatten().unwrap_or(varied);
                    shared.lab.consider(varied, shared.pool, harvest, random);
                }
            });
        }
    }

    /// Scenarios that took a new way come first, then those that showed another new feature, and then those that showed most new pairs for their size.
    fn next_to_expand(&self) -> Vec<usize> {
        let rank = |(entry, index): (&Entry, usize)| {
            let worth = u64::from(entry.new_pairs + 1) * 1000 / (entry.trial.steps + 300);
            let novelty = (!entry.took_new_way, !entry.is_primary);
            (entry.tier != self.pool.tier, entry.times_expanded, novelty, std::cmp::Reverse(worth), index)
        };
        let mut order: Vec<_> = self.pool.entries.iter().zip(0..).map(rank).collect();
        if order.len() > BATCH {
            order.select_nth_unstable(BATCH);
            order.truncate(BATCH);
        }
        order.sort_unstable();
        order.into_iter().map(|(.., index)| index).collect()
    }

    /// Lets irregular bytes in, and tries the coverage that is still missing again.
    fn allow_irregular(&mut self, work: u64) {
        self.pool.tier = self.pool.tier.max(Tier::Irregular);
        self.attempts.clear();
        let end = self.pool.work + work;
        let primary: Vec<_> =
            (0..self.pool.entries.len()).filter(|&index| self.pool.entries[index].is_primary).collect();
        for chunk in primary.chunks(BATCH) {
            if self.pool.work < end {
                self.batch(chunk.to_vec(), |shared, index, harvest, random| {
                    shared.expand(index, false, harvest, random)
                });
            }
        }
        self.explore(end.saturating_sub(self.pool.work).min(work / 3));
    }

    /// Hands features that steering has missed to Z3, each from the smallest scenario that can aim at it.
    pub fn ask_z3(&mut self, features: &[Feature], mut queries: usize) -> Result<()> {
        for &feature in features.iter().take(queries * 20) {
            let near = self.pool.having(Bit { mask: u32::MAX, ..self.lab.sites.bit(feature) });
            let near =
                near.map(|index| &self.pool.entries[index]).filter(|it| it.tier == Tier::Regular && it.is_primary);
            let mut bases: Vec<_> = near.map(|entry| entry.trial.clone()).collect();
            bases.sort_by_key(|trial| trial.steps);
            let second = bases
                .get(1..)
                .filter(|_| matches!(feature, Feature::Check(..)))
                .and_then(|others| others.choose(&mut self.random));
            for base in bases.first().into_iter().chain(second) {
                if queries == 0 || !self.is_wanted(feature) {
                    break;
                }
                let mut steering = Steering::new(&self.lab.domain, &base.scenario, base.steps + 1);
                let Some(event) = steering.last_event_for(feature) else { continue };
                let asked = self.z3.queries;
                let solved = steering.toward_with_z3(event, feature, &mut self.z3, &mut self.random)?;
                queries -= self.z3.queries - asked;
                self.consider_all(solved.into_iter().collect());
            }
        }
        Ok(())
    }
}

fn sides(program: &Program, at: usize) -> Vec<Feature> {
    let checks = program.code[at].op.checks().into_iter();
    checks
        .flat_map(|check| [Side::Less, Side::Equal, Side::Greater].map(|side| Feature::Check(check.id, side)))
        .collect()
}

/// What a job may look at.
pub struct Shared<'a> {
    pub lab: &'a Lab<'a>,
    pub pool: &'a Pool,
    pub possible: &'a FeatureSet,
    attempts: &'a FxHashMap<Bit, u32>,
}

impl Shared<'_> {
    /// A kept scenario. Quick ones, and those that showed a feature, are taken more often.
    pub fn pick(&self, random: &mut Random) -> Option<&Entry> {
        let some = (0..3).filter_map(|_| self.pool.entries.choose(random));
        some.min_by_key(|entry| (entry.tier != self.pool.tier, entry.records > 64, !entry.is_primary))
    }

    /// Steers one scenario to the features that are missing, and to the other side of each of its checks.
    fn expand(&self, index: usize, only_new_ways: bool, harvest: &mut Harvest, random: &mut Random) {
        let entry = &self.pool.entries[index];
        let mut steering = Steering::new(&self.lab.domain, &entry.trial.scenario, entry.trial.steps + 1);
        let is_long = entry.records > 64;
        let budget = 40_000 + entry.trial.steps * if is_long { 16 } else { 120 };
        let is_missing = |feature: Feature| {
            let bit = self.lab.sites.bit(feature);
            let limit = MAX_ATTEMPTS + if is_long { 3 } else { 0 };
            let has_overflowed =
                |check| entry.trial.found.has(self.lab.sites.bit(Feature::Check(check, Side::AfterOverflow)));
            !matches!(feature, Feature::Check(check, Side::EqualAfterOverflow) if !has_overflowed(check))
                && (self.possible.has(bit) || matches!(feature, Feature::Entry(..)))
                && !self.pool.seen.has(bit)
                && self.attempts.get(&bit).is_none_or(|&made| made < limit)
        };
        let events = steering.representative_events(random);
        let mut aims: Vec<_> = events
            .iter()
            .flat_map(|&event| steering.features(event).into_iter().map(move |feature| (event, feature)))
            .collect();
        aims.retain(|&(_, feature)| {
            is_missing(feature) && (self.pool.tier == Tier::Regular || matches!(feature, Feature::Check(..)))
        });
        // The work may not last for all of them, and what opens another way is worth most.
        let is_way = |aim: &Feature| {
            matches!(aim, Feature::Check(_, Side::Less | Side::Equal | Side::Greater) | Feature::Outcome(_))
        };
        aims.sort_by_key(|(_, aim)| !is_way(aim));
        aims.retain(|(_, aim)| is_way(aim) || !only_new_ways);
        let missing = aims.len();
        aims.extend(
            events
                .iter()
                .filter(|_| !only_new_ways)
                .filter_map(|&event| Some((event, steering.opposite(event, random)?))),
        );
        for (index, (event, feature)) in aims.into_iter().enumerate() {
            if harvest.work + steering.work > budget * if only_new_ways { 4 } else { 1 } {
                break;
            }
            harvest.attempted.extend((index < missing).then(|| self.lab.sites.bit(feature)));
            for scenario in steering.toward(event, feature, random) {
                self.lab.consider(scenario, self.pool, harvest, random);
            }
        }
        if let Some(agreeing) = self.lab.agreeing(&entry.trial.scenario, &mut harvest.work, random) {
            self.lab.consider(agreeing, self.pool, harvest, random);
        }
        harvest.work += steering.work;
        harvest.extremes = steering.extremes;
    }
}
