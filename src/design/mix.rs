//! Records in which many rules apply at once, in as many combinations as can be found.
//!
//! A scenario that is made for one goal is ordinary in all else. A mistake that no mutant makes often needs two rare
//! things in one record, so runs are bred: they take on each other's recipes, and those with many rare facts go on.

use std::cmp::Reverse;
use std::sync::Arc;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::Random;
use super::features::{FACT_WORDS, FACTS, FactSet, Feature, FeatureSet, Pairs, Side, members};
use super::pool::{Lab, Pool, Tier, Trial};
use super::recipes::Recipes;
use super::search::{Search, Shared};
use super::specimen::Specimen;
use super::steer::{Start, Steering};
use crate::scenario::Scenario;

const MAX_RECORDS: usize = 12;
const MAX_DONORS: usize = 400;
const LINES_AT_ONCE: usize = 4;
/// A line starts from the fittest of so many.
const RIVALS: usize = 12;
const GENERATIONS: usize = 120;
/// A child with this share of its line's best fitness takes its parent's place. One with the second is still kept.
const FIT: f32 = 0.94;
const WORTH_KEEPING: f32 = 0.8;
/// Until there are so many packs nearly every child is new, so every other one is passed over.
const EARLY_PACKS: usize = 40;
/// With fewer new pairs from one turn of lines, there is little left to find.
const LEAST_GAIN: u32 = 20;
/// With more from the second half of the work, as much again is well spent.
const QUICK_GAIN: u32 = 10_000;
/// A real run costs as much as so many records do.
const FIXED_COST: usize = 40;

/// What the mixing has learnt and made so far.
pub struct Herd {
    /// The entries of the pool before this one have been looked at for donors, and have these features.
    looked_at: usize,
    donated: FeatureSet,
    recipes: Recipes,
    parents: Vec<Specimen>,
    packs: Vec<Specimen>,
    /// What the packs show, and in how many of their records each fact is.
    pairs: Pairs<FACT_WORDS>,
    pair_count: u32,
    counts: Vec<u32>,
    weights: Vec<f32>,
    /// How many more bytes the runs may take.
    room: usize,
}

impl Search<'_> {
    /// Breeds runs for the pool, and packs them for [`Self::mixes`]. Says whether more of this would be worth its work.
    pub fn mix(&mut self, work: u64) -> bool {
        let Some(mut herd) = self.herd.take() else { return false };
        let (end, donors) = (self.pool.work + work, herd.donors(&self.lab, &self.pool));
        herd.parents.extend(donors.iter().filter_map(|trial| self.lab.specimen(trial.scenario.clone(), &mut 0)));
        self.learn_recipes(&donors, &mut herd.recipes);
        let (mut is_gaining, mut halfway) = (herd.room > 0, herd.pair_count);
        while self.pool.work < end && is_gaining {
            let before = herd.pair_count;
            halfway = if self.pool.work < end - work / 2 { before } else { halfway };
            self.breed(&mut herd, work / 24);
            is_gaining = herd.pair_count - before >= LEAST_GAIN && herd.room > 0;
        }
        let is_quick = is_gaining && herd.pair_count - halfway > QUICK_GAIN;
        self.herd = Some(herd);
        is_quick
    }

    fn breed(&mut self, herd: &mut Herd, budget: u64) {
        herd.weights = herd.counts.iter().map(|&count| rarity(count)).collect();
        let lines = self.each(vec![(); LINES_AT_ONCE], |Shared { lab, .. }, (), random| {
            let mut work = 0;
            let line = herd.line(lab, budget, &mut work, random);
            let alike = line.chunk_by(|one, next| lab.have_same_settings(one, &next.scenario));
            let packs: Vec<_> = alike.flat_map(|parts| lab.packs(parts, &mut work)).collect();
            let trials: Vec<_> = line.iter().map(|it| lab.observe(it.scenario.clone(), &mut work).0).collect();
            (line, packs, trials, work)
        });
        for (line, packs, trials, work) in lines {
            self.pool.work += work;
            packs.into_iter().for_each(|pack| herd.add(pack));
            herd.parents.extend(line.into_iter().rev().step_by(8));
            herd.room = herd.room.saturating_sub(trials.iter().map(memory).sum());
            trials.into_iter().for_each(|trial| _ = self.pool.keep(trial));
        }
    }

    /// New entries for the suite: the packs that show most for their cost, with at most about `room` records in all.
    pub fn mixes(&mut self, mut room: usize) -> Vec<usize> {
        let (packs, mut pairs) = (self.herd.take().map(|herd| herd.packs).unwrap_or_default(), Pairs::default());
        // The later ones have the rarer pairs, and many of the others.
        let mut packs: Vec<_> = packs.into_iter().rev().map(|pack| (pack.scenario, pairs.add(&pack.windows))).collect();
        let cost = |scenario: &Scenario| scenario.record_count() + FIXED_COST;
        packs.retain(|(scenario, gain)| *gain as usize >= cost(scenario));
        packs.sort_by_cached_key(|(scenario, gain)| Reverse(*gain as usize * 16 / cost(scenario)));
        packs.retain(|(scenario, _)| room.checked_sub(cost(scenario)).map(|rest| room = rest).is_some());
        let trials = self.each(packs, |shared, (scenario, _), _| shared.lab.observe(scenario, &mut 0).0);
        trials.into_iter().map(|trial| self.pool.add(trial, Tier::Regular, false)).collect()
    }
}

/// About how many bytes it takes to keep a run in the pool and in a pack.
fn memory(trial: &Trial) -> usize {
    let records = trial.scenario.inputs.values().flatten();
    16 * trial.found.sites.len() + records.map(|record| 1000 + 3 * record.len()).sum::<usize>()
}

/// The count to the power of -3/4, by square roots, since those are the same on every machine.
fn rarity(count: u32) -> f32 {
    let root = (count as f32 + 4.0).sqrt();
    (root * root.sqrt()).recip()
}

impl Herd {
    pub fn new(lab: &Lab, room: usize) -> Option<Self> {
        let (looked_at, recipes, parents, packs, pairs, pair_count, weights) = Default::default();
        let (donated, counts) = (lab.sites.none(), vec![0; FACTS]);
        let herd = Self { looked_at, donated, recipes, parents, packs, pairs, pair_count, counts, weights, room };
        lab.has_cheap_runs().then_some(herd)
    }

    /// Short runs that take ways which no earlier donor took. Those that get far are asked first.
    fn donors(&mut self, lab: &Lab, pool: &Pool) -> Vec<Arc<Trial>> {
        let first = std::mem::replace(&mut self.looked_at, pool.entries.len());
        let new = pool.entries[first..].iter().filter(|entry| entry.is_small(MAX_RECORDS));
        let mut donors: Vec<_> = new.map(|entry| entry.trial.clone()).collect();
        donors.sort_by_key(|trial| Reverse(trial.reach));
        donors.retain(|trial| {
            let is_new = self.donated.missing(&trial.found).any(|bit| lab.sites.is_mixed(bit));
            self.donated.add_all(&trial.found);
            is_new
        });
        donors.split_off(donors.len().saturating_sub(MAX_DONORS))
    }

    fn add(&mut self, pack: Specimen) {
        self.pair_count += self.pairs.add(&pack.windows);
        pack.windows.iter().flat_map(members).for_each(|fact| self.counts[fact] += 1);
        self.packs.push(pack);
    }

    /// Rare facts count for more, above all in one record. A longer run must have more of them.
    fn fitness(&self, specimen: &Specimen, may_grow: bool) -> f32 {
        let worth = |facts: &FactSet| members(facts).map(|fact| self.weights[fact]).sum::<f32>();
        let (best, length) = (specimen.windows.iter().map(worth).fold(0.0, f32::max), specimen.windows.len() as f32);
        let (fourth_root, sum) = (length.sqrt().sqrt(), best + worth(&specimen.facts()));
        if may_grow { sum / fourth_root } else { sum / length * fourth_root.sqrt() }
    }

    /// The descendants of one parent that show a new pair of facts.
    fn line(&self, lab: &Lab, budget: u64, work: &mut u64, random: &mut Random) -> Vec<Specimen> {
        // What one record leaves behind for the next shows only in a longer run.
        let may_grow = random.random_ratio(1, 4);
        let rivals = self.parents.choose_multiple(random, RIVALS).map(|it| (self.fitness(it, may_grow), it));
        let Some((mut best, first)) = rivals.max_by(|one, other| one.0.total_cmp(&other.0)) else { return Vec::new() };
        let (mut parent, mut shown, mut line, mut is_due) = (first.clone(), FactSet::default(), Vec::new(), false);
        for generation in 0..GENERATIONS {
            if *work > budget {
                break;
            }
            best *= 0.995;
            // Only runs with the same settings can be packed, so those seldom change once the line is under way.
            let is_free = generation < GENERATIONS / 10 || random.random_ratio(1, 50);
            let child = self.child(lab, &parent, work, random);
            let child = child.filter(|child| is_free || lab.have_same_settings(&parent, child));
            let Some(child) = child.and_then(|child| lab.specimen(child, work)) else { continue };
            let fitness = self.fitness(&child, may_grow);
            let (is_fit, is_fresh) = (fitness >= best * FIT, |fact: usize| shown[fact / 64] >> (fact % 64) & 1 == 0);
            let is_new = fitness >= best * WORTH_KEEPING && self.pairs.has_new(&child.windows, is_fresh);
            if !(is_new || is_fit) || lab.tier(&child.scenario) != Tier::Regular {
                continue;
            }
            let is_kept = is_new && (is_due || !is_fit || self.packs.len() > EARLY_PACKS);
            is_due = !is_kept;
            if is_kept {
                shown = child.facts();
                line.push(child.clone());
            }
            if is_fit {
                (parent, best) = (child, best.max(fitness));
            }
        }
        line
    }

    fn child(&self, lab: &Lab, parent: &Specimen, work: &mut u64, random: &mut Random) -> Option<Scenario> {
        let (domain, own, other) = (&lab.domain, &parent.scenario, &self.parents.choose(random)?.scenario);
        let mut child = match random.random_range(0..12) {
            0 => domain.vary(own, other, random),
            1 => domain.grafted(own, other, random)?,
            2 => domain.with_other_amounts(own, random),
            3 | 4 => self.at_limit(lab, own, work, random)?,
            _ => {
                let (mut child, with_settings) = (own.clone(), random.random_ratio(1, 3));
                for _ in 0..random.random_range(1..=4) {
                    let is_open = |dataset| with_settings || parent.streams.contains(&dataset);
                    self.recipes.choose(random)?.apply(domain, &mut child, is_open, random);
                }
                child
            }
        };
        *work += 30;
        (child.record_count() <= MAX_RECORDS && domain.settle(&mut child) && child != *own).then_some(child)
    }

    /// No recipe puts a computed value at its limit. One that has seldom been there is taken.
    fn at_limit(&self, lab: &Lab, parent: &Scenario, work: &mut u64, random: &mut Random) -> Option<Scenario> {
        let mut steering = Steering::new(&lab.domain, parent, lab.step_limit(parent));
        steering.start = Start::AnyInput;
        let aims = (0..steering.trace.events.len()).filter_map(|event| {
            let (check, beyond) = steering.limit_of(event)?;
            let aim = Feature::Check(check, if random.random() { Side::Equal } else { beyond });
            Some((event, aim, self.weights[lab.sites.facts.of(aim)?]))
        });
        let aims: Vec<_> = aims.collect();
        let child = (0..3).find_map(|_| {
            let &(event, aim, _) = aims.choose_weighted(random, |(.., weight)| weight * weight).ok()?;
            steering.toward(event, aim, random).pop().filter(|child| child != parent)
        });
        *work += steering.work;
        child
    }
}
