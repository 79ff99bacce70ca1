//! Chooses the suite from the pool: few scenarios that show every feature, kill every mutant, and add variety.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::seq::IndexedRandom;

use super::features::Pairs;
use super::mutants::Mutant;
use super::pool::{Entry, Tier};
use super::search::Search;

/// Packed scenarios stay short enough to read, and to shrink quickly.
const MAX_PACKED_RECORDS: usize = 30;

impl Search<'_> {
    /// The indexes of the chosen entries. `killers` is changed to name only those.
    pub fn select(
        &mut self,
        required: &[usize],
        mutants: &[Mutant],
        killers: &mut [Option<usize>],
        variety: usize,
    ) -> Vec<usize> {
        let mut chosen = required.to_vec();
        self.cover_features(&mut chosen);
        self.cover_mutants(&mut chosen, mutants, killers);
        let packed = self.pack(&chosen[required.len()..], mutants, killers);
        chosen.truncate(required.len());
        chosen.extend(packed);
        self.add_variety(&mut chosen, variety);
        chosen
    }

    fn cover_features(&self, chosen: &mut Vec<usize>) {
        let entries = &self.pool.entries;
        let mut covered = self.lab.sites.none();
        chosen.iter().for_each(|&index| covered.add_all(&entries[index].trial.found));
        for tier in [Tier::Regular, Tier::Irregular, Tier::Faulted] {
            let gain = |covered: &super::features::FeatureSet, index: usize| {
                let trial = &entries[index].trial;
                let new = covered
                    .missing(&trial.found)
                    .filter(|&bit| {
                        tier == Tier::Regular && !self.lab.sites.is_stepping_stone(bit)
                            || self.lab.sites.is_coverage(bit)
                    })
                    .count();
                (new * 10_000).div_ceil(trial.scenario.record_count() + 20)
            };
            let candidates =
                (0..entries.len()).filter(|&index| entries[index].tier == tier && entries[index].is_primary);
            greedily(candidates, usize::MAX, chosen, &mut covered, gain, |covered, index| {
                covered.add_all(&entries[index].trial.found)
            });
        }
    }

    /// Lets a chosen scenario kill each mutant where one can, and adds the killers of the others.
    fn cover_mutants(&mut self, chosen: &mut Vec<usize>, mutants: &[Mutant], killers: &mut [Option<usize>]) {
        let mut by_cost = chosen.clone();
        by_cost.sort_by_key(|&index| self.pool.entries[index].trial.steps);
        let jobs = killers
            .iter()
            .enumerate()
            .filter(|(_, killer)| killer.is_some_and(|killer| !chosen.contains(&killer)))
            .map(|(index, _)| index)
            .collect();
        let found = self.each(jobs, |shared, index, _| {
            let trial = |entry: &usize| &shared.pool.entries[*entry].trial;
            let triggered = by_cost.iter().filter(|entry| shared.triggers(trial(entry), &mutants[index]));
            (
                index,
                triggered.take(8).copied().find(|entry| shared.lab.kills(trial(entry), &mutants[index].patch, &mut 0)),
            )
        });
        for (index, replacement) in found {
            killers[index] = replacement.or(killers[index]);
            chosen.extend(killers[index].filter(|killer| !chosen.contains(killer)));
        }
    }

    /// Joins small scenarios where the result shows all that its parts were chosen for, since each run has a fixed cost.
    fn pack(&mut self, chosen: &[usize], mutants: &[Mutant], killers: &mut [Option<usize>]) -> Vec<usize> {
        let mut covered = self.lab.sites.none();
        let mut packs: Vec<(usize, Vec<super::features::Bit>, Vec<usize>)> = Vec::new();
        for &index in chosen {
            let (trial, tier) = (self.pool.entries[index].trial.clone(), self.pool.entries[index].tier);
            let needed: Vec<_> =
                covered.missing(&trial.found).filter(|&bit| !self.lab.sites.is_stepping_stone(bit)).collect();
            covered.add_all(&trial.found);
            let kills: Vec<_> = (0..mutants.len()).filter(|&mutant| killers[mutant] == Some(index)).collect();
            let is_open = |pack: usize| {
                let entry = &self.pool.entries[pack];
                entry.tier == Tier::Regular
                    && tier == Tier::Regular
                    && entry.trial.scenario.record_count() + trial.scenario.record_count() <= MAX_PACKED_RECORDS
            };
            let open = packs.iter().enumerate().rev().filter(|(_, pack)| is_open(pack.0)).take(4);
            let merged = open.flat_map(|pack| [(pack, false), (pack, true)]).find_map(
                |((position, (pack, bits, _)), in_order)| {
                    let joined = self.lab.trial(
                        self.lab.domain.joined(&self.pool.entries[*pack].trial.scenario, &trial.scenario, in_order),
                        &mut 0,
                    )?;
                    let keeps = bits.iter().chain(&needed).all(|&bit| joined.found.has(bit))
                        && self.lab.tier(&joined.scenario) == Tier::Regular
                        && kills.iter().all(|&mutant| self.lab.kills(&joined, &mutants[mutant].patch, &mut 0));
                    keeps.then_some((position, joined))
                },
            );
            match merged {
                Some((position, joined)) => {
                    let pack = &mut packs[position];
                    pack.0 = self.pool.add(joined, Tier::Regular, false);
                    pack.1.extend(needed);
                    pack.2.extend(kills);
                }
                None => packs.push((index, needed, kills)),
            }
        }
        let mut packed: Vec<_> = packs.iter().map(|pack| pack.0).collect();
        // Records that came later may hide a mistake again. Its first killer then stays.
        for (entry, mutant) in packs.iter().flat_map(|(entry, _, killed)| killed.iter().map(|&mutant| (*entry, mutant)))
        {
            match killers[mutant].filter(|&first| first != entry) {
                Some(_) if self.lab.kills(&self.pool.entries[entry].trial, &mutants[mutant].patch, &mut 0) => {
                    killers[mutant] = Some(entry)
                }
                first => packed.extend(first.filter(|first| !packed.contains(first))),
            }
        }
        packed
    }

    /// Adds so many scenarios with long groups: of many tries, those in which most different things happen.
    pub fn add_long_groups(&mut self, chosen: &mut Vec<usize>, count: usize) {
        const TRIES: usize = 12;
        let is_small = |entry: &&Entry| {
            entry.is_primary && entry.tier == Tier::Regular && (1..12).contains(&entry.trial.scenario.record_count())
        };
        let small: Vec<_> = self.pool.entries.iter().filter(is_small).map(|entry| entry.trial.clone()).collect();
        let others: Vec<_> = small.iter().map(|trial| &trial.scenario).collect();
        let best = self.each(vec![(); count], |shared, (), random| {
            let lab = shared.lab;
            let tries = (0..TRIES).filter_map(|_| {
                lab.trial(lab.domain.with_long_groups(others.choose(random)?, &others, random)?, &mut 0)
            });
            tries
                .filter(|trial| lab.tier(&trial.scenario) == Tier::Regular)
                .max_by_key(|trial| Pairs::default().add(&trial.found.windows))
        });
        chosen.extend(best.into_iter().flatten().map(|trial| self.pool.add(trial, Tier::Regular, false)));
    }

    fn add_variety(&self, chosen: &mut Vec<usize>, count: usize) {
        let entries = &self.pool.entries;
        let mut pairs = Pairs::default();
        chosen.iter().for_each(|&index| _ = pairs.add(&entries[index].trial.found.windows));
        let candidates = (0..entries.len()).filter(|&index| entries[index].tier == Tier::Regular);
        let gain = |pairs: &Pairs, index: usize| pairs.count_new(&entries[index].trial.found.windows);
        greedily(candidates, count, chosen, &mut pairs, gain, |pairs, index| {
            _ = pairs.add(&entries[index].trial.found.windows)
        });
    }
}

/// Takes the candidate with the greatest gain, at most `count` times. A gain never grows, so few are worked out again.
fn greedily<S>(
    candidates: impl Iterator<Item = usize>,
    count: usize,
    chosen: &mut Vec<usize>,
    state: &mut S,
    gain: impl Fn(&S, usize) -> usize,
    take: impl Fn(&mut S, usize),
) {
    let mut heap: BinaryHeap<_> = candidates.map(|index| (gain(state, index), Reverse(index))).collect();
    let end = chosen.len().saturating_add(count);
    while let Some((_, Reverse(index))) = heap.pop().filter(|(best, _)| *best > 0 && chosen.len() < end) {
        let now = (gain(state, index), Reverse(index));
        if now.0 > 0 && heap.peek().is_none_or(|next| now >= *next) {
            take(state, index);
            chosen.push(index);
        } else {
            heap.push(now);
        }
    }
}
