//! Hunting mutants: finding, for each, a scenario in which its mistake reaches the outcome.

use std::sync::Arc;

use super::Random;
use super::climb::Climb;
use super::features::{Bit, FeatureSet};
use super::infection::Infection;
use super::mutants::{Mutant, MutantKind};
use super::pool::{Tier, Trial};
use super::search::{Search, Shared};
use super::steer::{Start, Steering};
use crate::scenario::Scenario;

/// A longer run is tried on a mutant only if no other triggers it.
const MAX_STEPS_OF_A_TURN: u64 = 30_000;
const SCATTER_STARTS: usize = 8;
const VALUES_PER_START: usize = 12;
/// So many of the values go into the suite.
const SCATTERED_VALUES: usize = 30;
const MAX_SCATTERED_SCENARIOS: usize = 24;
/// A formula may go wrong on one exact half in a hundred. While a mutant lives, more values are tried, from each run that shows the statement's rounding.
const SCATTER_ROUNDS: usize = 16;

/// How a hunt for one mutant ended.
enum Catch {
    Kept(usize),
    New(Trial),
}

impl Search<'_> {
    /// For each mutant that has no killer yet, tries the kept scenarios that trigger it, the quickest first.
    pub fn try_kept(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], first_entry: usize, work: u64) {
        self.hunt(mutants, killers, work, |shared, mutant, _, budget, work, _| {
            let having = mutant.triggers.iter().flat_map(|&trigger| shared.pool.having(shared.lab.sites.bit(trigger)));
            let rank = |index: usize| {
                let entry = &shared.pool.entries[index];
                (entry.tier, !entry.is_primary, entry.trial.steps, index)
            };
            let mut triggered: Vec<_> = having.filter(|&index| index >= first_entry).map(rank).collect();
            triggered.sort_unstable();
            triggered.dedup();
            // Some mistakes show only in a long file, so a few of those get their turn whatever they cost.
            let mut long_left = 3;
            for (.., index) in triggered {
                let trial = &shared.pool.entries[index].trial;
                let is_long = trial.scenario.record_count() > 20
                    && shared.pool.entries[index].is_primary
                    && long_left > 0
                    && (*work == 0 || trial.steps < MAX_STEPS_OF_A_TURN);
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
        self.hunt(mutants, killers, work, |shared, mutant, infection, budget, work, random| {
            shared.attack(mutant, infection, budget, work, random).map(Catch::New)
        });
    }

    /// Binary floating point goes wrong on only some of the exact halves, and on which depends on how the formula is
    /// written. So each statement that could use it gets a scenario with many. Gives those entries.
    pub fn scatter_exact_values(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], work: u64) -> Vec<usize> {
        let floating: Vec<_> =
            (0..mutants.len()).filter(|&index| mutants[index].kind == MutantKind::FloatingArithmetic).collect();
        let at = |index: usize| mutants[index].patch.at;
        // A run that kills a mutant of the same statement's rounding lets its last digit reach an output.
        let bases = |first: usize| {
            let start = (0..first).rfind(|&other| at(other) != at(first)).map_or(0, |other| other + 1);
            let same_statement = (start..mutants.len()).take_while(|&other| at(other) == at(first));
            let shows_digit = |other: &usize| {
                matches!(
                    mutants[*other].kind,
                    MutantKind::ExcessDecimals | MutantKind::Ties | MutantKind::FloatingArithmetic
                )
            };
            let trials = same_statement
                .filter(shows_digit)
                .filter_map(|other| Some((self.pool.entries[killers[other]?].trial.clone(), other)));
            trials.filter(|(trial, _)| trial.scenario.record_count() <= 12).collect::<Vec<_>>()
        };
        let jobs: Vec<_> =
            floating.chunk_by(|&one, &other| at(one) == at(other)).map(|group| (group, bases(group[0]))).collect();
        let is_hunted =
            |(group, bases): &&(&[usize], Vec<_>)| !bases.is_empty() && group.iter().any(|&it| killers[it].is_none());
        let budget = work / jobs.iter().filter(is_hunted).count().max(2) as u64;
        let found = self.each(jobs, |shared, (group, bases), random| {
            let (lab, mut work) = (shared.lab, 0);
            // Every value takes a run of its base, so the base is made as short as it can be.
            let shortest = |(trial, mutant): &(Arc<Trial>, usize)| {
                let kills = |trial: &Trial, work: &mut u64| lab.kills(trial, &mutants[*mutant].patch, work);
                Some(lab.smallest(lab.trial(trial.scenario.clone(), &mut 0)?, &mut 0, kills))
            };
            let bases: Vec<_> = bases.iter().filter_map(shortest).collect();
            let mut alive: Vec<_> = group.iter().copied().filter(|&index| killers[index].is_none()).collect();
            let (mut killing, mut sample) = (Vec::new(), Vec::new());
            for base in bases.iter().cycle().take(SCATTER_ROUNDS) {
                for scenario in shared.scattered(base, &mutants[group[0]], &mut work, random) {
                    let Some(trial) = lab.regular(scenario, &mut work) else { continue };
                    if !shared.triggers(&trial, &mutants[group[0]]) {
                        continue;
                    }
                    sample.push(trial.scenario.clone());
                    let killed: Vec<_> =
                        alive.extract_if(.., |index| lab.kills(&trial, &mutants[*index].patch, &mut work)).collect();
                    killing.extend((!killed.is_empty()).then_some((killed, trial)));
                }
                if alive.is_empty() || work > budget {
                    break;
                }
            }
            let some = sample.iter().step_by(sample.len() / SCATTERED_VALUES + 1).cloned();
            let all = some.reduce(|all, next| lab.domain.joined(&all, &next, true));
            let all = all.and_then(|all| lab.regular(all, &mut work));
            (killing, all, work)
        });
        let (mut entries, mut scattered) = (Vec::new(), Vec::new());
        for (killing, all, work) in found {
            self.pool.work += work;
            for (killed, trial) in killing {
                let entry = self.pool.add(trial, Tier::Regular, false);
                killed.into_iter().for_each(|mutant| killers[mutant] = Some(entry));
            }
            scattered.extend(all);
        }
        // Each real run has a fixed cost, so those of many statements are joined, where that loses nothing.
        let (lab, per_scenario) = (&self.lab, scattered.len().div_ceil(MAX_SCATTERED_SCENARIOS).clamp(1, 16));
        while !scattered.is_empty() {
            let parts: Vec<_> = scattered.drain(..per_scenario.min(scattered.len())).collect();
            let all =
                parts.iter().map(|part| part.scenario.clone()).reduce(|all, next| lab.domain.joined(&all, &next, true));
            let joined = all.filter(|_| parts.len() > 1).and_then(|all| lab.regular(all, &mut 0)).filter(|all| {
                let is_kept = |bit: &Bit| all.found.touches(*bit);
                parts.iter().all(|part| part.found.sites.iter().all(is_kept))
            });
            let trials = joined.map_or(parts, |all| vec![all]);
            entries.extend(trials.into_iter().map(|trial| self.pool.add(trial, Tier::Regular, false)));
        }
        entries
    }

    fn hunt(
        &mut self,
        mutants: &[Mutant],
        killers: &mut [Option<usize>],
        work: u64,
        one: impl Fn(&Shared, &Mutant, &mut Infection, u64, &mut u64, &mut Random) -> Option<Catch> + Sync,
    ) {
        let is_in =
            |set: &FeatureSet, index: usize| mutants[index].triggers.iter().any(|&it| set.has(self.lab.sites.bit(it)));
        let alive = (0..mutants.len()).filter(|&index| killers[index].is_none() && is_in(&self.possible, index));
        // A mistake that some run makes is likelier to show, and more so while its wrong value is getting further.
        let weight = |index: usize, infection: &Infection| {
            1 + u64::from(is_in(&self.pool.seen, index)) + 3 * u64::from(infection.is_spreading)
        };
        let job = |index| {
            let infection = self.infections.remove(&index).unwrap_or_default();
            (index, weight(index, &infection), infection)
        };
        let jobs: Vec<_> = alive.map(job).collect();
        let share = work / jobs.iter().map(|(_, weight, _)| weight).sum::<u64>().max(1);
        let results = self.each(jobs, |shared, (index, weight, mut infection), random| {
            let (budget, mut work) = (share * weight, 0);
            let catch = one(shared, &mutants[index], &mut infection, budget, &mut work, random);
            (index, catch.ok_or(infection), work)
        });
        for (index, catch, work) in results {
            self.pool.work += work;
            let catch = catch.map_err(|infection| self.infections.insert(index, infection)).ok();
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
    fn attack(
        &self,
        mutant: &Mutant,
        infection: &mut Infection,
        budget: u64,
        work: &mut u64,
        random: &mut Random,
    ) -> Option<Trial> {
        let kills = |trial: &Trial, work: &mut u64| self.lab.kills(trial, &mutant.patch, work);
        let mut climb = Climb::new(self, mutant.patch.at, &mutant.triggers, &mutant.triggers, random);
        let before = infection.spread();
        (climb.patch, climb.infection) = (Some(&mutant.patch), std::mem::take(infection));
        let killer = climb.run(budget, work, random, kills);
        *infection = climb.infection;
        infection.is_spreading = infection.spread() > before;
        Some(self.lab.smallest(killer?, work, kills))
    }

    /// Scenarios with many different values that should trigger a mutant, each on the way that `base` takes.
    fn scattered(&self, base: &Trial, mutant: &Mutant, work: &mut u64, random: &mut Random) -> Vec<Scenario> {
        let mut steering = Steering::new(&self.lab.domain, &base.scenario, base.steps + 1);
        steering.start = Start::RandomValues;
        let aims_at = |event: &usize| steering.features(*event).contains(&mutant.triggers[0]);
        let Some(event) = (0..steering.trace.events.len()).rfind(aims_at) else { return Vec::new() };
        let scenarios: Vec<_> = mutant
            .triggers
            .iter()
            .cycle()
            .take(SCATTER_STARTS)
            .flat_map(|&trigger| steering.many_toward(event, trigger, VALUES_PER_START, random))
            .collect();
        *work += steering.work;
        scenarios
    }
}
