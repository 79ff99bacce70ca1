//! Many exact halves for each statement that a translation could compute in binary floating point.

use std::sync::Arc;

use rand::seq::SliceRandom;

use super::Random;
use super::features::Bit;
use super::mutants::{Mutant, MutantKind};
use super::pool::{Tier, Trial};
use super::search::{Search, Shared};
use super::steer::{Start, Steering};
use crate::scenario::Scenario;

const SCATTER_STARTS: usize = 8;
const VALUES_PER_START: usize = 12;
/// So many of the values go into the suite.
const SCATTERED_VALUES: usize = 30;
const MAX_SCATTERED_SCENARIOS: usize = 24;
/// A formula may go wrong on one exact half in a hundred. While a mutant lives, more values are tried, from each run that shows the statement's rounding.
const SCATTER_ROUNDS: usize = 16;

impl Search<'_> {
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
                let mut scenarios = shared.scattered(base, &mutants[group[0]], &mut work, random);
                scenarios.shuffle(random);
                while let Some(scenario) =
                    scenarios.pop().filter(|_| !alive.is_empty() || sample.len() < SCATTERED_VALUES)
                {
                    let Some(trial) = lab.regular(scenario, &mut work) else { continue };
                    if !lab.triggers(&trial, &mutants[group[0]]) {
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
            let some = sample.iter().step_by(sample.len().div_ceil(SCATTERED_VALUES).max(1)).cloned();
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
}

impl Shared<'_> {
    /// Scenarios with many different values that should trigger a mutant, each on the way that `base` takes.
    fn scattered(&self, base: &Trial, mutant: &Mutant, work: &mut u64, random: &mut Random) -> Vec<Scenario> {
        let mut steering = Steering::new(&self.lab.domain, &base.scenario, base.steps + 1);
        steering.start = Start::RandomValues;
        let Some(event) = steering.last_event_for(mutant.triggers[0]) else { return Vec::new() };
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
