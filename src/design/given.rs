//! The user's own scenarios. They are always run, and are starting points for the search.

use anyhow::Result;

use super::mutants::Mutant;
use super::pool::Trial;
use super::search::Search;
use super::suite::GIVEN;
use crate::blocked::blocked;
use crate::scenario::Scenario;

/// The search runs a starting point thousands of times, so of a longer one it gets only excerpts.
const MAX_SEARCHED_RECORDS: usize = 200;
const EXCERPTS: usize = 32;
const EXCERPT_RECORDS: usize = 8;
/// A file of no more records is a control card or a table of rates, and stays whole.
const MAX_WHOLE_RECORDS: usize = 30;

/// Scenarios that are too long to search from, each with its purpose.
pub struct HeldBack(Vec<(Trial, String)>);

impl Search<'_> {
    /// Adds an entry to `named` for each short scenario.
    pub fn take_given(&mut self, given: &[(String, Scenario)], named: &mut Vec<(usize, String)>) -> Result<HeldBack> {
        let mut long = Vec::new();
        for (name, scenario) in given {
            if let Some(input) = self.lab.domain.disobedient(scenario) {
                let cause = format!("scenario {name} has records of {} that [domain] rules out", input.channel());
                return Err(blocked(cause, "correct the scenario, or the setting if production has such data"));
            }
            let mut scenario = scenario.clone();
            if !self.lab.domain.settle(&mut scenario) {
                return Err(blocked(
                    format!("scenario {name} has a record that its file cannot hold"),
                    "remove control characters, and check the date",
                ));
            }
            let (trial, purpose) = (self.lab.observe(scenario, &mut 0).0, format!("{GIVEN} {name}"));
            if trial.scenario.record_count() > MAX_SEARCHED_RECORDS {
                self.consider_all((0..EXCERPTS).map(|number| excerpt(&trial.scenario, number)).collect());
                long.push((trial, purpose));
            } else {
                let tier = self.lab.tier(&trial.scenario);
                named.push((self.pool.add(trial, tier, true), purpose));
            }
        }
        Ok(HeldBack(long))
    }

    /// Gives their entries. Each is tried on the mutants that only it triggers, and on others while the work lasts.
    pub fn add_held_back(
        &mut self,
        HeldBack(long): HeldBack,
        mutants: &[Mutant],
        killers: &mut [Option<usize>],
        work: u64,
    ) -> Vec<(usize, String)> {
        let (share, mut named) = (work / long.len().max(1) as u64, Vec::new());
        for (trial, purpose) in long {
            let mut tried = self.living(mutants, killers);
            tried.retain(|&index| self.lab.triggers(&trial, &mutants[index]));
            let mut affordable = 0..share / trial.steps.max(1);
            tried.retain(|&index| !self.has_trigger(&self.pool.seen, &mutants[index]) || affordable.next().is_some());
            let killed = self.each(tried, |shared, index, _| {
                shared.lab.kills(&trial, &mutants[index].patch, &mut 0).then_some(index)
            });
            let tier = self.lab.tier(&trial.scenario);
            let entry = self.pool.add(trial, tier, true);
            killed.into_iter().flatten().for_each(|index| killers[index] = Some(entry));
            named.push((entry, purpose));
        }
        named
    }
}

/// The records that lie equally far into each file, where sorted files have like keys.
fn excerpt(scenario: &Scenario, number: usize) -> Scenario {
    let part = |records: &Vec<_>| match records.len() {
        0..=MAX_WHOLE_RECORDS => records.clone(),
        count => records[(count - EXCERPT_RECORDS) * number / (EXCERPTS - 1)..][..EXCERPT_RECORDS].to_vec(),
    };
    let inputs = scenario.inputs.iter().map(|(channel, records)| (channel.clone(), part(records))).collect();
    Scenario { inputs, fault: scenario.fault.clone() }
}
