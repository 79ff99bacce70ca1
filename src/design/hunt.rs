//! Hunting mutants: finding, for each, a scenario in which its mistake reaches the outcome.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use rand::seq::SliceRandom;
use rustc_hash::FxHashSet;

use super::Random;
use super::climb::Climb;
use super::features::{Effect, Feature, FeatureSet, Side};
use super::infection::Infection;
use super::mutants::{Mutant, MutantKind};
use super::pool::{Entry, Lab, Tier, Trial};
use super::search::{Search, Shared};
use super::steer::{Start, Steering};
use crate::program::ir::Op;
use crate::syntax::ast::Logic;

/// A longer run is tried on a mutant only if no other triggers it.
const MAX_STEPS_OF_A_TURN: u64 = 30_000;
/// So many runs are steered to the triggers of an instruction's mutants.
const AIMED_FROM: usize = 14;
/// What kills a mutant within so many instructions shows that the work there matters.
const FOLLOWING: usize = 5;
const LOOKED_AT: usize = 16;
/// An attack with less work is over before it has tried anything.
const LEAST_ATTACK: u64 = 12_000;
/// Fewer mutants get no more than so many would.
const LEAST_BESIEGED: usize = 12;

impl Search<'_> {
    /// The mutants that have no killer, and may have one.
    pub fn living(&self, mutants: &[Mutant], killers: &[Option<usize>]) -> Vec<usize> {
        let can_show = |mutant| [&self.possible, &self.pool.seen].iter().any(|set| self.has_trigger(set, mutant));
        let is_alive = |&index: &usize| killers[index].is_none() && can_show(&mutants[index]);
        (0..mutants.len()).filter(is_alive).collect()
    }

    pub fn has_trigger(&self, set: &FeatureSet, mutant: &Mutant) -> bool {
        mutant.triggers.iter().any(|&trigger| set.has(self.lab.sites.bit(trigger)))
    }

    /// The living mutants, each with its share of the work.
    fn shares(&self, mutants: &[Mutant], killers: &[Option<usize>], work: u64) -> Vec<(usize, u64)> {
        // A mistake that some run makes is likelier to show, and more so while its wrong value is getting further.
        let weight = |index: usize| {
            let is_spreading = self.infections.get(&index).is_some_and(|infection| infection.is_spreading);
            1 + u64::from(self.has_trigger(&self.pool.seen, &mutants[index])) + 3 * u64::from(is_spreading)
        };
        let living = self.living(mutants, killers);
        let share = work / living.iter().map(|&index| weight(index)).sum::<u64>().max(1);
        living.into_iter().map(|index| (index, share * weight(index))).collect()
    }

    /// For each mutant that has no killer yet, tries the kept scenarios that trigger it, the quickest first.
    pub fn try_kept(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], first_entry: usize, work: u64) {
        let results = self.each(self.shares(mutants, killers, work), |shared, (index, budget), _| {
            let mut work = 0;
            (index, shared.kept_killer(&mutants[index], first_entry, budget, &mut work), work)
        });
        for (index, killer, work) in results {
            self.pool.work += work;
            killers[index] = killer;
        }
    }

    /// Steers the runs in which an instruction is known to matter straight to the triggers of its living mutants.
    /// That kills most of them, for far less than an attack costs.
    pub fn aim(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], work: u64) {
        let (mut places, mut known) = (BTreeMap::<_, Vec<_>>::new(), vec![Vec::new(); self.lab.program.code.len()]);
        for index in self.living(mutants, killers) {
            places.entry(mutants[index].patch.at).or_default().push(index);
        }
        mutants.iter().zip(&*killers).for_each(|(mutant, killer)| known[mutant.patch.at].extend(*killer));
        let budget = work / places.len().max(1) as u64;
        let results = self.each(places.into_iter().collect(), |shared, (at, mut alive), random| {
            let (lab, mut work, mut caught) = (shared.lab, 0, Vec::new());
            for base in shared.telling_runs(at, &known, random) {
                let mut aims: Vec<_> = alive.iter().flat_map(|&index| &mutants[index].triggers).copied().collect();
                aims.sort_unstable();
                aims.dedup();
                if aims.is_empty() || work > budget {
                    break;
                }
                let mut steering = Steering::new(&lab.domain, &base.scenario, base.steps + 1);
                steering.start = Start::AnyInput;
                let aims: Vec<_> = aims.into_iter().flat_map(|aim| shared.aims_for(aim, &steering, random)).collect();
                let scenarios: Vec<_> =
                    aims.into_iter().flat_map(|(event, aim)| steering.toward(event, aim, random)).collect();
                work += steering.work;
                let mut pending: Vec<_> = [None].into_iter().chain(scenarios.into_iter().rev().map(Some)).collect();
                let mut may_enlarge = true;
                while let Some(scenario) = pending.pop() {
                    let trial = scenario.map_or(Some(base.clone()), |it| lab.regular(it, &mut work).map(Arc::new));
                    let Some(trial) = trial else { continue };
                    let dies = |index: &mut usize| {
                        lab.triggers(&trial, &mutants[*index]) && lab.kills(&trial, &mutants[*index].patch, &mut work)
                    };
                    let killed: Vec<_> = alive.extract_if(.., dies).collect();
                    let hides_decimals = |&it: &usize| {
                        mutants[it].kind == MutantKind::ExcessDecimals && lab.triggers(&trial, &mutants[it])
                    };
                    if alive.iter().any(hides_decimals) && std::mem::take(&mut may_enlarge) {
                        pending.extend(lab.domain.with_large_amount(&trial.scenario, random).map(Some));
                    }
                    caught.extend((!killed.is_empty()).then_some((trial, killed)));
                }
            }
            (caught, work)
        });
        for (caught, work) in results {
            self.pool.work += work;
            caught.into_iter().for_each(|(trial, killed)| self.add_killer(trial, killed, killers));
        }
    }

    /// Derives new scenarios for the mutants that are still alive. If the work does not last for all, they take turns.
    pub fn attack(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], work: u64) {
        let (mut shares, mut left) = (self.shares(mutants, killers, work), work);
        shares.shuffle(&mut self.random);
        shares.sort_by_key(|(index, _)| self.infections.get(index).is_some_and(|infection| !infection.is_spreading));
        shares.retain_mut(|(_, budget)| {
            *budget = LEAST_ATTACK.max(*budget);
            left.checked_sub(*budget).map(|rest| left = rest).is_some() || *budget > LEAST_ATTACK
        });
        self.attack_each(shares, mutants, killers);
    }

    /// Spends the work on the few mutants that lose a step of the logic or a rounding, and are known to make a wrong
    /// value. Those are the likeliest mistakes, and seldom harmless.
    pub fn besiege(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], work: u64) {
        use MutantKind::{DroppedCondition, DroppedStatement, DroppedValue, ExcessDecimals, Grouping, SwappedField};
        let mut living = self.living(mutants, killers);
        living.retain(|index| {
            let Mutant { kind, patch, .. } = &mutants[*index];
            (matches!(
                kind,
                DroppedCondition | DroppedStatement | DroppedValue | ExcessDecimals | Grouping | SwappedField
            ) || matches!(patch.op, Op::Carrying(_) | Op::Jump(_)))
                && self.infections.get(index).is_some_and(|infection| infection.spread() > 1)
        });
        let share = work / living.len().max(LEAST_BESIEGED) as u64;
        let shares = living.into_iter().map(|index| (index, share)).filter(|_| share > LEAST_ATTACK).collect();
        let first = self.pool.entries.len();
        self.attack_each(shares, mutants, killers);
        self.try_kept(mutants, killers, first, work / 6);
    }

    fn attack_each(&mut self, shares: Vec<(usize, u64)>, mutants: &[Mutant], killers: &mut [Option<usize>]) {
        let job = |(index, budget)| (index, budget, self.infections.remove(&index).unwrap_or_default());
        let jobs = shares.into_iter().map(job).collect();
        let results = self.each(jobs, |shared, (index, budget, mut infection), random| {
            let mut work = 0;
            let killer = shared.attack(&mutants[index], &mut infection, budget, &mut work, random);
            (index, killer.ok_or(infection), work)
        });
        for (index, result, work) in results {
            self.pool.work += work;
            match result {
                Ok(trial) => self.add_killer(trial, [index], killers),
                Err(infection) => drop(self.infections.insert(index, infection)),
            }
        }
    }

    pub fn add_killer(
        &mut self,
        trial: impl Into<Arc<Trial>>,
        killed: impl IntoIterator<Item = usize>,
        killers: &mut [Option<usize>],
    ) {
        let entry = self.pool.add(trial, Tier::Regular, true);
        for index in killed {
            killers[index] = Some(entry);
            self.infections.remove(&index);
        }
    }
}

impl Lab<'_> {
    pub fn triggers(&self, trial: &Trial, mutant: &Mutant) -> bool {
        mutant.triggers.iter().any(|&trigger| trial.found.has(self.sites.bit(trigger)))
    }
}

impl Shared<'_> {
    fn kept_killer(&self, mutant: &Mutant, first_entry: usize, budget: u64, work: &mut u64) -> Option<usize> {
        let entries = &self.pool.entries;
        let having = mutant.triggers.iter().flat_map(|&trigger| self.pool.having(self.lab.sites.bit(trigger)));
        let rank = |index: usize| (entries[index].tier, !entries[index].is_primary, entries[index].trial.steps, index);
        let mut triggered: Vec<_> = having.filter(|&index| index >= first_entry).collect();
        // Some mistakes show only in a long file or outside the default domain. Those get their turn whatever they cost.
        let is_costly = |entry: &Entry| entry.is_primary && entry.records > 20 || entry.tier > Tier::Regular;
        let mut costly: Vec<_> = triggered.extract_if(.., |&mut index| is_costly(&entries[index])).collect();
        // The quickest runs are often refused before anything shows, so those that get far take every other turn.
        let mut quick: BinaryHeap<_> = triggered.iter().map(|&index| Reverse(rank(index))).collect();
        let mut far: BinaryHeap<_> = triggered.iter().map(|&it| (entries[it].trial.reach, Reverse(it))).collect();
        let mut seen = FxHashSet::default();
        while let Some((Reverse((.., one)), (_, Reverse(other)))) =
            quick.pop().zip(far.pop()).filter(|_| *work < budget)
        {
            let kills = |&it: &usize| seen.insert(it) && self.lab.kills(&entries[it].trial, &mutant.patch, work);
            if let Some(killer) = [one, other].into_iter().find(kills) {
                return Some(killer);
            }
        }
        costly.sort_unstable_by_key(|&index| rank(index));
        costly.dedup();
        let mut long_left = 3;
        costly.into_iter().find(|&index| {
            let Entry { trial, tier, .. } = &entries[index];
            let is_due = long_left > 0 && (*work == 0 || trial.steps < MAX_STEPS_OF_A_TURN);
            long_left -= i32::from(is_due && *tier == Tier::Regular);
            (*work < budget || is_due || *tier > Tier::Regular) && self.lab.kills(trial, &mutant.patch, work)
        })
    }

    /// Runs in which each condition of the instruction decides, one that gets far, and some that kill mutants there or
    /// just after it. `known` has the killers of each instruction.
    fn telling_runs(&self, at: usize, known: &[Vec<usize>], random: &mut Random) -> Vec<&Arc<Trial>> {
        let entries = &self.pool.entries;
        let (is_regular, steps) =
            (|&it: &usize| entries[it].tier == Tier::Regular, |&it: &usize| entries[it].trial.steps);
        let deciding = match &self.lab.program.code[at].op {
            Op::Branch { decision, logic: Logic::Simple(_), .. } => {
                self.lab.program.decisions[*decision].outcomes.clone().map(Feature::Outcome).collect()
            }
            Op::Branch { logic, .. } => logic
                .simples()
                .iter()
                .flat_map(|it| [true, false].map(|value| Feature::Decisive(it.id, value)))
                .collect(),
            _ => Vec::new(),
        };
        let quickest = |feature| {
            self.pool.having(self.lab.sites.bit(feature)).filter(is_regular).take(LOOKED_AT).min_by_key(steps)
        };
        let reached = self.lab.sites.bit(Feature::At(at, Effect::Ran));
        let latest = self.pool.having(reached).filter(is_regular).rev().take(LOOKED_AT * 2);
        let far = latest.max_by_key(|&it| entries[it].trial.reach);
        let is_useful = |&it: &usize| entries[it].is_small(39) && entries[it].trial.found.has(reached);
        let mut killers: Vec<_> = known[at..].iter().take(FOLLOWING).flatten().copied().filter(is_useful).collect();
        killers.sort_unstable();
        killers.dedup();
        killers.shuffle(random);
        let own = known[at].iter().copied().filter(is_useful).min_by_key(steps);
        let (mut seen, all) = (FxHashSet::default(), deciding.into_iter().filter_map(quickest).chain(own).chain(far));
        let distinct = all.chain(killers).filter(|&entry| seen.insert(entry));
        distinct.take(AIMED_FROM).map(|entry| &entries[entry].trial).collect()
    }

    /// The events and features by which a run may come to have a trigger. A condition is decisive if the run had it the
    /// other way, and only it changes.
    fn aims_for(&self, trigger: Feature, steering: &Steering, random: &mut Random) -> Option<(usize, Feature)> {
        let Feature::Decisive(condition, _) = trigger else {
            return Some((steering.last_event_for(trigger)?, trigger));
        };
        let check = self.lab.program.checks.iter().position(|&owner| owner == condition)?;
        let event = steering.last_event_for(Feature::Check(check, Side::Equal))?;
        Some((event, steering.opposite(event, random)?))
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
}
