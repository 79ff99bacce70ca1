//! Scenarios for the required items of the program's HINA shapes, and what became of each item.

use super::climb::Climb;
use super::features::{Effect, Feature};
use super::goals::{Goal, Status, Subject};
use super::growth::overflowing;
use super::pool::{Tier, Trial};
use super::search::Search;
use crate::hina::{Checklist, Item};
use crate::program::OutcomeId;
use crate::syntax::Span;

/// The scenarios that templates start from: how many, and how large.
const MAX_BASES: usize = 250;
const MAX_BASE_RECORDS: usize = 12;
const BASES_AT_ITEM: usize = 8;
const MAX_TRIES: usize = 8;
const MAX_LONG_TRIES: usize = 3;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct RequiredItem {
    pub id: String,
    pub description: String,
    pub span: Span,
    pub status: Status,
    /// An outcome that a scenario must show to meet it.
    pub needs: Option<OutcomeId>,
    /// Every case that meets it on the model.
    pub cases: Vec<usize>,
}

/// What the search found for one item.
#[derive(Clone, Default)]
pub struct Found {
    entries: Vec<usize>,
    in_hazard: bool,
    is_outside_domain: bool,
}

impl Search<'_> {
    /// Adds entries for the items that the chosen ones do not meet.
    pub fn supply_items(&mut self, checklist: &Checklist, chosen: &mut Vec<usize>, work: u64) -> Vec<Found> {
        let program = self.lab.program;
        let mut found = vec![Found::default(); checklist.items.len()];
        let met = self.each(chosen.clone(), |shared, entry, _| {
            checklist.met(program, &shared.pool.entries[entry].trial.scenario)
        });
        for (&entry, items) in chosen.iter().zip(met) {
            items.into_iter().for_each(|item| found[item].entries.push(entry));
        }
        let open: Vec<_> = (0..found.len()).filter(|&item| found[item].entries.is_empty()).collect();
        let entries = &self.pool.entries;
        let mut bases: Vec<_> = (0..entries.len()).filter(|&it| entries[it].records <= MAX_BASE_RECORDS).collect();
        bases.sort_by_key(|&it| (!entries[it].is_primary, entries[it].tier));
        bases.truncate(MAX_BASES);
        // The first runs may all be refused before they get to an item.
        for item in open.iter().map(|&item| &checklist.items[item]).filter(|item| item.exemption.is_none()) {
            let there = self.pool.having(self.lab.sites.bit(Feature::At(item.at, Effect::Ran)));
            let mut there: Vec<_> = there.filter(|&it| entries[it].is_small(MAX_BASE_RECORDS)).collect();
            there.sort_by_key(|&it| entries[it].trial.steps);
            let spread = there.iter().rev().step_by(there.len() / BASES_AT_ITEM + 1).filter(|it| !bases.contains(it));
            bases.extend(spread.copied().collect::<Vec<_>>());
        }
        let bases: Vec<_> = bases.into_iter().map(|it| entries[it].trial.clone()).collect();
        let corpus = checklist.corpus(program, bases.iter().map(|trial| &trial.scenario));
        let work = work / open.len().clamp(1, 4) as u64;
        let drafted = self.each(open, |shared, item, random| {
            let (mut irregular, mut in_hazard) = (None, false);
            for scenario in checklist.candidates(&corpus, item).take(MAX_TRIES) {
                let Some(trial) = shared.lab.trial(scenario.clone(), &mut 0) else {
                    in_hazard |= shared.lab.domain.settle(&mut scenario.clone());
                    continue;
                };
                let met = checklist.met(program, &trial.scenario);
                match shared.lab.tier(&trial.scenario) {
                    _ if !met.contains(&item) => {}
                    Tier::Regular => return (item, Some((trial, met)), false),
                    _ => irregular = irregular.or(Some((trial, met))),
                }
            }
            // Where no template fits, the runs near the item are searched.
            let meets = |trial: &Trial, work: &mut u64| {
                *work += trial.steps * 2;
                checklist.met(program, &trial.scenario).contains(&item)
            };
            let is_sought = irregular.is_none() && checklist.items[item].exemption.is_none();
            let climbed = is_sought.then(|| match &checklist.items[item].sums[..] {
                [] => Climb::new(shared, checklist.items[item].at, &[], &[], random).run(work, &mut 0, random, meets),
                // First a record that adds as much as can be, and then many like it.
                sums => sums.iter().find_map(|&at| {
                    let aims = [Feature::At(at, Effect::TooLarge)];
                    let mut climb = Climb::new(shared, at, &aims, &[], random);
                    let has_aim = |trial: &Trial, _: &mut u64| trial.found.has(shared.lab.sites.bit(aims[0]));
                    climb.run(work / sums.len() as u64, &mut 0, random, has_aim).or_else(|| {
                        let long = overflowing(shared.lab, &climb.nearest, aims[0], checklist.record_limit);
                        long.take(MAX_LONG_TRIES)
                            .find_map(|it| shared.lab.regular(it, &mut 0).filter(|it| meets(it, &mut 0)))
                    })
                }),
            });
            let climbed = climbed.flatten().map(|trial| (checklist.met(program, &trial.scenario), trial));
            (item, climbed.map(|(met, trial)| (trial, met)).or(irregular), in_hazard)
        });
        for (item, best, in_hazard) in drafted {
            found[item].in_hazard = in_hazard;
            if let Some((trial, met)) = best.filter(|_| found[item].entries.is_empty()) {
                let tier = self.lab.tier(&trial.scenario);
                let entry = self.pool.add(trial, tier, false);
                chosen.push(entry);
                met.into_iter().for_each(|item| found[item].entries.push(entry));
            }
        }
        found
    }
}

impl Search<'_> {
    /// Marks the unmet items that this search, which the configuration does not restrict, can meet.
    pub fn excuse_items(&mut self, checklist: &Checklist, found: &mut [Found], work: u64) {
        if found.iter().any(|each| each.entries.is_empty()) {
            let free = self.supply_items(checklist, &mut Vec::new(), work);
            found.iter_mut().zip(free).for_each(|(own, free)| own.is_outside_domain = !free.entries.is_empty());
        }
    }
}

impl Found {
    /// `goals` have their final status.
    pub fn into_item(self, item: &Item, goals: &[Goal], case_of: impl Fn(usize) -> usize) -> RequiredItem {
        let mut cases: Vec<_> = self.entries.into_iter().map(case_of).collect();
        cases.sort_unstable();
        let needed =
            goals.iter().find(|goal| item.needs.is_some_and(|outcome| goal.subject == Subject::Outcome(outcome)));
        let status = match (cases.first(), &item.exemption, needed.map(|goal| &goal.status)) {
            (Some(&case), ..) => Status::Met(case),
            (_, Some(reason), _) => Status::Impossible(reason.clone()),
            (.., Some(status)) if !matches!(status, Status::Met(_)) => status.clone(),
            _ if self.is_outside_domain => Status::OutsideDomain,
            _ if self.in_hazard => Status::OnlyInHazard,
            _ => Status::Open("no such input was found; supply one with --scenario".into()),
        };
        let Item { id, description, span, needs, .. } = item;
        RequiredItem { id: id.clone(), description: description.clone(), span: *span, status, needs: *needs, cases }
    }
}
