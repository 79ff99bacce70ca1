//! Hunting mutants: finding, for each, a scenario in which its mistake reaches the outcome.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::Random;
use super::features::{Effect, Feature};
use super::mutants::Mutant;
use super::pool::{Tier, Trial};
use super::search::{Search, Shared};
use super::steer::Steering;

/// How a hunt for one mutant ended.
enum Catch {
    Kept(usize),
    New(Trial),
}

impl Search<'_> {
    /// For each mutant that has no killer yet, tries the kept scenarios that trigger it, the quickest first.
    pub fn try_kept(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], first_entry: usize, work: u64) {
        let mut order: Vec<_> = (first_entry..self.pool.entries.len()).collect();
        order.sort_by_key(|&index| {
            (self.pool.entries[index].tier, !self.pool.entries[index].is_primary, self.pool.entries[index].trial.steps)
        });
        self.hunt(mutants, killers, work, |shared, mutant, budget, work, _| {
            let triggered = order.iter().filter(|&&index| shared.triggers(&shared.pool.entries[index].trial, mutant));
            // Some mistakes show only in a long file, so a few of those get their turn whatever they cost.
            let mut long_left = 3;
            for &index in triggered {
                let trial = &shared.pool.entries[index].trial;
                let is_long =
                    trial.scenario.record_count() > 20 && shared.pool.entries[index].is_primary && long_left > 0;
                long_left -= i32::from(is_long);
                if (*work < budget || is_long || shared.pool.entries[index].tier > Tier::Regular)
                    && shared.lab.kills(trial, &mutant.patch, work)
                {
                    return Some(Catch::Kept(index));
                }
            }
            None
        });
    }

    /// Derives new scenarios for each mutant that is still alive.
    pub fn attack(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], work: u64) {
        self.hunt(mutants, killers, work, |shared, mutant, budget, work, random| {
            shared.attack(mutant, budget, work, random).map(Catch::New)
        });
    }

    fn hunt(
        &mut self,
        mutants: &[Mutant],
        killers: &mut [Option<usize>],
        work: u64,
        one: impl Fn(&Shared, &Mutant, u64, &mut u64, &mut Random) -> Option<Catch> + Sync,
    ) {
        let is_possible =
            |mutant: &Mutant| mutant.triggers.iter().any(|&trigger| self.possible.has(self.lab.sites.bit(trigger)));
        let alive: Vec<_> =
            (0..mutants.len()).filter(|&index| killers[index].is_none() && is_possible(&mutants[index])).collect();
        let budget = work / alive.len().max(1) as u64;
        let results = self.each(alive, |shared, index, random| {
            let mut work = 0;
            (index, one(shared, &mutants[index], budget, &mut work, random), work)
        });
        for (index, catch, work) in results {
            self.pool.work += work;
            killers[index] = catch.map(|catch| match catch {
                Catch::Kept(entry) => entry,
                Catch::New(trial) => self.pool.add(trial, Tier::Regular, true),
            });
        }
    }
}

impl Shared<'_> {
    pub fn triggers(&self, trial: &Trial, mutant: &Mutant) -> bool {
        mutant.triggers.iter().any(|&trigger| trial.found.has(self.lab.sites.bit(trigger)))
    }

    /// First makes the mistake happen, then varies what follows until it shows.
    fn attack(&self, mutant: &Mutant, budget: u64, work: &mut u64, random: &mut Random) -> Option<Trial> {
        let lab = self.lab;
        let reached = lab.sites.bit(Feature::At(mutant.patch.at, Effect::Ran));
        let near: Vec<_> = self
            .pool
            .entries
            .iter()
            .filter(|entry| entry.tier == Tier::Regular && entry.trial.found.has(reached))
            .map(|entry| &entry.trial)
            .collect();
        let mut triggered: Vec<_> =
            near.iter().filter(|trial| self.triggers(trial, mutant)).map(|&trial| trial.clone()).collect();
        while *work < budget {
            let bases = if triggered.is_empty() || random.random_ratio(1, 3) {
                near.choose_multiple(random, 2).copied().collect()
            } else {
                triggered.choose_multiple(random, 2).collect::<Vec<_>>()
            };
            let base = bases.into_iter().min_by_key(|trial| trial.steps)?.clone();
            let other = &self.pick(random)?.trial.scenario;
            let candidates = match random.random_range(0..4) {
                0 | 1 if self.triggers(&base, mutant) => {
                    (0..4).map(|_| lab.domain.vary(&base.scenario, other, random)).collect()
                }
                choice => {
                    let mut start = if choice == 2 {
                        lab.domain.vary(&base.scenario, other, random)
                    } else {
                        base.scenario.clone()
                    };
                    lab.domain.settle(&mut start);
                    steered(
                        &mut Steering::new(&lab.domain, &start, lab.step_limit(&start)),
                        mutant,
                        choice == 3 && self.triggers(&base, mutant),
                        work,
                        random,
                    )
                }
            };
            *work += 50;
            for trial in candidates.into_iter().filter_map(|scenario| lab.trial(scenario, work)).collect::<Vec<_>>() {
                if !self.triggers(&trial, mutant) || lab.tier(&trial.scenario) != Tier::Regular {
                    continue;
                }
                if lab.kills(&trial, &mutant.patch, work) {
                    return Some(lab.smallest(trial, work, |smaller, work| lab.kills(smaller, &mutant.patch, work)));
                }
                triggered.push(trial.into());
            }
        }
        None
    }
}

/// Scenarios that aim at the mutant's trigger or, with `flips`, take another way at some check.
fn steered(
    steering: &mut Steering,
    mutant: &Mutant,
    flips: bool,
    work: &mut u64,
    random: &mut Random,
) -> Vec<crate::scenario::Scenario> {
    let events = steering.representative_events(random);
    let aims: Vec<_> = match flips {
        true => events.iter().filter_map(|&event| Some((event, steering.opposite(event, random)?))).collect(),
        false => events
            .iter()
            .flat_map(|&event| steering.features(event).into_iter().map(move |feature| (event, feature)))
            .filter(|(_, feature)| mutant.triggers.contains(feature))
            .collect(),
    };
    let chosen: Vec<_> = aims.choose_multiple(random, if flips { 6 } else { 2 }).copied().collect();
    let scenarios = chosen.into_iter().flat_map(|(event, feature)| steering.toward(event, feature, random)).collect();
    *work += steering.work;
    scenarios
}
