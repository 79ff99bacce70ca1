//! Chooses the suite from the pool: few scenarios that show every feature, kill every mutant, and add variety.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::features::{Bit, Pairs};
use super::mutants::Mutant;
use super::pool::{Entry, Tier, Trial};
use super::search::{Search, Shared};

/// Packed scenarios stay short enough to read, and to shrink quickly.
const MAX_PACKED_RECORDS: usize = 30;
/// If so many of a part's mutants die in a pack, the others mostly do. All are tried once the pack is whole.
const KILLS_TRIED: usize = 2;
const PACKED_IN_ONE_JOB: usize = 120;

/// Chosen entries that run as one.
struct Pack {
    first: usize,
    /// Absent while it is only the first.
    joined: Option<Trial>,
    /// The features and mutants that they were chosen for.
    needed: Vec<Bit>,
    kills: Vec<usize>,
}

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
        let mut is_chosen = vec![false; self.pool.entries.len()];
        chosen.iter().for_each(|&index| is_chosen[index] = true);
        let jobs =
            (0..killers.len()).filter(|&index| killers[index].is_some_and(|killer| !is_chosen[killer])).collect();
        let found = self.each(jobs, |shared, index, _| {
            let trial = |entry: &usize| &shared.pool.entries[*entry].trial;
            let having = mutants[index].triggers.iter().flat_map(|&it| shared.pool.having(shared.lab.sites.bit(it)));
            let mut triggered: Vec<_> = having.filter(|&entry| is_chosen[entry]).collect();
            triggered.sort_unstable_by_key(|entry| (trial(entry).steps, *entry));
            triggered.dedup();
            let kills = |entry: &usize| shared.lab.kills(trial(entry), &mutants[index].patch, &mut 0);
            (index, triggered.into_iter().take(8).find(kills))
        });
        for (index, replacement) in found {
            killers[index] = replacement.or(killers[index]);
            chosen.extend(killers[index].filter(|&killer| !std::mem::replace(&mut is_chosen[killer], true)));
        }
    }

    /// Joins small scenarios where the result shows all that its parts were chosen for, since each run has a fixed cost.
    fn pack(&mut self, chosen: &[usize], mutants: &[Mutant], killers: &mut [Option<usize>]) -> Vec<usize> {
        let mut killed_by = killed_by(killers);
        let mut covered = self.lab.sites.none();
        let single = |&entry: &usize| {
            let found = &self.pool.entries[entry].trial.found;
            let needed = covered.missing(found).filter(|&bit| !self.lab.sites.is_stepping_stone(bit)).collect();
            covered.add_all(found);
            Pack { first: entry, joined: None, needed, kills: killed_by.remove(&entry).unwrap_or_default() }
        };
        let mut singles: Vec<_> = chosen.iter().map(single).collect();
        let streams = self.typical().and_then(|trial| self.lab.streams(&trial.scenario));
        let settings = |pack: &Pack| {
            streams
                .as_ref()
                .map(|streams| self.lab.domain.settings(&self.pool.entries[pack.first].trial.scenario, streams))
        };
        singles.sort_by_cached_key(settings);
        let mut singles = singles.into_iter().peekable();
        let jobs =
            std::iter::from_fn(|| singles.peek().is_some().then(|| singles.by_ref().take(PACKED_IN_ONE_JOB).collect()));
        let jobs = jobs.collect();
        let packs = self.each(jobs, |shared, singles, _| shared.packed(singles, streams.as_deref(), mutants));
        let (mut packed, mut kept) = (Vec::new(), Vec::new());
        for (Pack { first, joined, kills, .. }, hidden) in packs.into_iter().flatten() {
            let entry = joined.map_or(first, |joined| self.pool.add(joined, Tier::Regular, false));
            packed.push(entry);
            kills.into_iter().for_each(|mutant| killers[mutant] = Some(entry));
            kept.extend(hidden.into_iter().filter_map(|mutant| killers[mutant]));
        }
        kept.sort_unstable();
        kept.dedup();
        [packed, kept].concat()
    }

    /// Adds so many scenarios with long groups: of many tries, those in which most different things happen.
    pub fn add_long_groups(&mut self, chosen: &mut Vec<usize>, count: usize) {
        const TRIES: usize = 12;
        let is_small = |entry: &&Entry| entry.is_primary && entry.is_small(11) && entry.records > 0;
        let small: Vec<_> = self.pool.entries.iter().filter(is_small).map(|entry| entry.trial.clone()).collect();
        let others: Vec<_> = small.iter().map(|trial| &trial.scenario).collect();
        let best = self.each(vec![(); count], |shared, (), random| {
            let lab = shared.lab;
            let tries = (0..TRIES).filter_map(|_| {
                lab.regular(lab.domain.with_long_groups(others.choose(random)?, &others, random)?, &mut 0)
            });
            tries.max_by_key(|trial| <Pairs>::default().add(&trial.found.windows))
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

impl Shared<'_> {
    /// Each pack comes with the mutants whose mistake a later record hid again. Their first killers stay.
    fn packed(&self, singles: Vec<Pack>, streams: Option<&[usize]>, mutants: &[Mutant]) -> Vec<(Pack, Vec<usize>)> {
        let (lab, entries) = (self.lab, &self.pool.entries);
        let kills = |trial: &Trial, mutant: usize| lab.kills(trial, &mutants[mutant].patch, &mut 0);
        let mut packs: Vec<Pack> = Vec::new();
        for single in singles {
            let next = &entries[single.first];
            let open = packs.iter().enumerate().rev().filter_map(|(position, pack)| {
                let own = &pack.joined.as_ref().unwrap_or(&entries[pack.first].trial).scenario;
                let fits = own.record_count() + next.trial.scenario.record_count() <= MAX_PACKED_RECORDS;
                (fits && entries[pack.first].tier.max(next.tier) == Tier::Regular).then_some((position, own))
            });
            let mut tries = open.take(4).flat_map(|pack| [(pack, false), (pack, true)]);
            let merged = tries.find_map(|((position, own), in_order)| {
                let (domain, parts) = (&lab.domain, [own, &next.trial.scenario]);
                let joined = match streams.filter(|it| domain.settings(parts[0], it) == domain.settings(parts[1], it)) {
                    Some(streams) => domain.continued(parts.into_iter(), streams, !in_order),
                    None if lab.program.sql.database.is_some() && !in_order => domain.joined_apart(parts[0], parts[1]),
                    None => domain.joined(parts[0], parts[1], in_order),
                };
                let joined = lab.regular(joined, &mut 0)?;
                let keeps = packs[position].needed.iter().chain(&single.needed).all(|&bit| joined.found.has(bit))
                    && single.kills.iter().take(KILLS_TRIED).all(|&mutant| kills(&joined, mutant));
                keeps.then_some((position, joined))
            });
            drop(tries);
            match merged {
                Some((position, joined)) => {
                    let pack = &mut packs[position];
                    pack.joined = Some(joined);
                    pack.needed.extend(single.needed);
                    pack.kills.extend(single.kills);
                }
                None => packs.push(single),
            }
        }
        let checked = |mut pack: Pack| {
            let is_hidden = |mutant: &mut usize| pack.joined.as_ref().is_some_and(|joined| !kills(joined, *mutant));
            let hidden = pack.kills.extract_if(.., is_hidden).collect();
            (pack, hidden)
        };
        packs.into_iter().map(checked).collect()
    }
}

/// The mutants of each entry that is a killer.
pub fn killed_by(killers: &[Option<usize>]) -> FxHashMap<usize, Vec<usize>> {
    let mut killed_by = FxHashMap::<_, Vec<_>>::default();
    for (mutant, killer) in killers.iter().enumerate() {
        killer.inspect(|&entry| killed_by.entry(entry).or_default().push(mutant));
    }
    killed_by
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
