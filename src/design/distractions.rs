//! Changes to the chosen scenarios that make no difference to the COBOL's way, and may to the Java's: a short key, a
//! month's end, and rows that are passed over although they are much like one that is used. They cost no further run.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::Random;
use super::domain::{Domain, Input};
use super::mutants::Mutant;
use super::pool::{Lab, Tier, Trial};
use super::search::Search;
use super::select::killed_by;
use crate::scenario::{Channel, Outcome, Scenario};

/// With more rows, the SQL layer uses its indexes and no longer shows every comparison.
const MAX_RECORDS: usize = 60;
const MAX_TRIES: usize = 40;

impl Search<'_> {
    /// Replaces each chosen entry by one with distractions, where that shows all that the entry does.
    pub fn add_distractions(
        &mut self,
        chosen: &mut [usize],
        mutants: &[Mutant],
        killers: &mut [Option<usize>],
        work: u64,
    ) {
        let (budget, killed_by) = (work / chosen.len().max(1) as u64, killed_by(killers));
        let results = self.each(chosen.to_vec(), |shared, entry, random| {
            let (lab, killed) = (shared.lab, killed_by.get(&entry).map_or(&[][..], Vec::as_slice));
            let plain = &Some(&shared.pool.entries[entry]).filter(|entry| entry.tier == Tier::Regular)?.trial;
            let is_as_good = |trial: &Trial| {
                trial.found.has_all(&plain.found)
                    && killed.iter().all(|&it| lab.kills(trial, &mutants[it].patch, &mut 0))
            };
            let changed = match random.random_range(0..4) {
                _ if plain.steps * killed.len() as u64 > budget * 4 => None,
                0 => lab.domain.with_short_key(&plain.scenario, random),
                1 => lab.domain.with_awkward_dates(&plain.scenario, random),
                _ => None,
            };
            let changed = changed.and_then(|it| lab.regular(it, &mut 0)).filter(is_as_good);
            with_decoys(lab, changed.as_ref().unwrap_or(plain), budget, random).filter(is_as_good).or(changed)
        });
        for (entry, trial) in chosen.iter_mut().zip(results).filter_map(|(entry, trial)| Some((entry, trial?))) {
            let old = std::mem::replace(entry, self.pool.add(trial, Tier::Regular, false));
            killed_by.get(&old).into_iter().flatten().for_each(|&mutant| killers[mutant] = Some(*entry));
        }
    }
}

fn with_decoys(lab: &Lab, plain: &Trial, budget: u64, random: &mut Random) -> Option<Trial> {
    lab.domain.inputs.iter().find(|input| !input.primary_key().is_empty())?;
    let (mut best, mut work) = (None::<Trial>, 0);
    let mut outcome = lab.observe(plain.scenario.clone(), &mut work).1.outcome;
    for _ in 0..MAX_TRIES {
        let current = &best.as_ref().unwrap_or(plain).scenario;
        if work > budget || current.record_count() >= MAX_RECORDS {
            break;
        }
        let Some(mut scenario) = lab.domain.with_decoy(current, random) else { continue };
        if !lab.domain.settle(&mut scenario) || lab.tier(&scenario) != Tier::Regular {
            continue;
        }
        let (trial, run) = lab.observe(scenario, &mut work);
        if lab.is_defined(&run)
            && only_adds_records(&lab.domain, [current, &trial.scenario], [&outcome, &run.outcome])
            && trial.found.has_all(&plain.found)
        {
            (best, outcome) = (Some(trial), run.outcome);
        }
    }
    best
}

/// Whether the second run has more keyed records, and the outcome of the first in all else.
fn only_adds_records(domain: &Domain, scenarios: [&Scenario; 2], [before, after]: [&Outcome; 2]) -> bool {
    let added = |channel: &Channel| {
        let [before, after] = scenarios.map(|it| it.records(channel).iter().map(Vec::len).sum::<usize>());
        after.saturating_sub(before)
    };
    let is_kept = |(channel, bytes): (&Channel, &Vec<u8>)| match (before.outputs.get(channel), added(channel)) {
        (earlier, 0) if !matches!(channel, Channel::Table(_)) => earlier == Some(bytes),
        (earlier, added) => earlier.map(|it| it.len() + added) == Some(bytes.len()),
    };
    let mut keyed = domain.inputs.iter().filter(|input| !input.primary_key().is_empty());
    before.end == after.end && keyed.any(|input| added(input.channel()) > 0) && after.outputs.iter().all(is_kept)
}

impl Domain<'_> {
    fn with_decoy(&self, scenario: &Scenario, random: &mut Random) -> Option<Scenario> {
        if let Some(crowded) = random.random_ratio(1, 3).then(|| self.with_any_rivals(scenario, random)).flatten() {
            return Some(crowded);
        }
        let parts = |input: &Input| input.keys.iter().filter(|key| key.range.end <= input.primary_key().end).count();
        // Under a key of several parts, a neighbour belongs to the same group.
        let input = self.inputs.choose_weighted(random, |input| parts(input).pow(2)).ok()?;
        let (mut changed, parts) = (scenario.clone(), parts(input));
        let Some(mut record) = scenario.records(input.channel()).choose(random).cloned() else {
            self.add_partner(&mut changed, input, random);
            return Some(changed);
        };
        let key = input.keys.get(if random.random() { parts - 1 } else { random.random_range(0..parts) })?;
        input.advance(&mut record, &key.range, *[-2, -1, 1, 2].choose(random)?);
        self.vary_columns(input, &mut record, 0.5, random);
        // An awkward value might be one that the Java's form of the file cannot hold, and the scenario would be lost.
        for field in input.dataset.layout.fields_of(&record).into_iter().filter(|_| !input.is_table()) {
            if !field.overlaps(&input.primary_key()) && random.random() {
                input.set_ordinary(&mut record, field, random);
            }
        }
        changed.inputs.get_mut(input.channel())?.push(record);
        Some(changed)
    }
}
