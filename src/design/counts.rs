//! More runs in which a count stands at its limit. One is enough for its mutant, but not for all that a Java gets wrong there.

use rand::seq::IndexedRandom;

use super::Random;
use super::features::{Feature, Side};
use super::mutants::Mutant;
use super::pool::{Tier, Trial};
use super::search::{Search, Shared};
use crate::model::{Hazard, Patch, Stuck};

const MAX_SHARPENED_RECORDS: usize = 60;
const MAX_MINGLED_RECORDS: usize = 150;
/// With fewer records, the pairs of ways that the suite has are enough.
const LEAST_MINGLED_RECORDS: usize = 4;
const MAX_MINGLED: usize = 8;
const MAX_DONOR_RECORDS: usize = 8;
const GRAFTS: usize = 60;

impl Search<'_> {
    /// Gives the new entries.
    pub fn vary_counts(&mut self, mutants: &[Mutant], killers: &[Option<usize>]) -> Vec<usize> {
        let (sites, entries) = (&self.lab.sites, &self.pool.entries);
        let is_at_count = |mutant: &Mutant| match mutant.triggers[..] {
            [Feature::Check(check, Side::Equal)] => !sites.computed_by(check).is_empty(),
            _ => false,
        };
        let killed = mutants.iter().zip(killers).filter(|(mutant, _)| is_at_count(mutant));
        let mut short: Vec<_> = killed.filter_map(|(mutant, killer)| Some((&mutant.patch, (*killer)?))).collect();
        let mut long = short.clone();
        short.retain(|&(_, it)| entries[it].is_small(MAX_SHARPENED_RECORDS));
        long.retain(|&(_, it)| {
            entries[it].is_small(MAX_MINGLED_RECORDS) && !entries[it].is_small(LEAST_MINGLED_RECORDS)
        });
        long.dedup_by_key(|(patch, _)| patch.at);
        long.sort_by_key(|&(_, it)| std::cmp::Reverse(entries[it].records));
        long.truncate(MAX_MINGLED);
        let sharpened = self.each(short, |shared, (patch, entry), _| shared.sharpened(entry, patch));
        let mingled = self.each(long, |shared, (patch, entry), random| shared.mingled(entry, patch, random));
        let mut found: Vec<_> = sharpened.into_iter().chain(mingled).flatten().collect();
        found.dedup_by(|one, other| one.scenario == other.scenario);
        found.into_iter().map(|trial| self.pool.add(trial, Tier::Regular, false)).collect()
    }
}

impl Shared<'_> {
    /// A mutant that lets a count pass its limit dies at the end of the table, whatever else is wrong with the run. A Java
    /// list has no end, so this is that run with only the records that it needs.
    fn sharpened(&self, entry: usize, patch: &Patch) -> Option<Trial> {
        let (lab, killer) = (self.lab, &self.pool.entries[entry].trial);
        lab.patched(killer, patch, &mut 0).stuck.filter(|(why, _)| *why == Stuck::Hazard(Hazard::Subscript))?;
        let whole = lab.trial(killer.scenario.clone(), &mut 0)?;
        Some(lab.smallest(whole, &mut 0, |trial, work| lab.kills(trial, patch, work)))
    }

    /// A limit is mostly reached by repeating one record. This run has records of other ways among them, which a Java
    /// may count and the COBOL not, or the other way round.
    fn mingled(&self, entry: usize, patch: &Patch, random: &mut Random) -> Option<Trial> {
        let (lab, killer) = (self.lab, &*self.pool.entries[entry].trial);
        let donors = self.pool.entries.iter().filter(|it| it.took_new_way && it.is_small(MAX_DONOR_RECORDS));
        let (donors, mut best, mut seen) = (Vec::from_iter(donors), None::<Trial>, lab.sites.none());
        seen.add_all(&killer.found);
        for _ in 0..GRAFTS {
            let (host, donor) = (best.as_ref().unwrap_or(killer), &donors.choose(random)?.trial);
            let longer = lab.domain.with_record_of(&host.scenario, &donor.scenario, 1, random);
            let Some(trial) = longer.and_then(|it| lab.regular(it, &mut 0)) else { continue };
            if seen.missing(&trial.found).any(|bit| lab.sites.is_coverage(bit)) && lab.kills(&trial, patch, &mut 0) {
                seen.add_all(&trial.found);
                best = Some(trial);
            }
        }
        best
    }
}
