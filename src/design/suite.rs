//! The designed suite: its cases with their purposes, and what became of every goal and mutant.

use rustc_hash::FxHashMap;

use super::features::{Effect, Executions, Feature, FeatureSet};
use super::goals::{Goal, Status, Subject, describe_outcome, why_impossible};
use super::items::{Found, RequiredItem};
use super::mutants::Mutant;
use super::pool::Tier;
use super::proof::Proofs;
use super::search::Search;
use crate::hina::Item;
use crate::model::{self, Hazard, Stuck};
use crate::scenario::Scenario;

/// How the purpose of a scenario of the user's starts.
pub const GIVEN: &str = "your scenario";
const PURPOSES_SHOWN: usize = 6;
/// A scenario that is still running after so many steps is shown to GnuCOBOL as one that may never end.
const ENDLESS_STEPS: u64 = 3_000_000;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Case {
    pub id: String,
    pub scenario: Scenario,
    pub tier: Tier,
    pub purpose: Vec<String>,
    /// Whether the user supplied it.
    pub is_given: bool,
}

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct HazardCase {
    pub hazard: Hazard,
    /// The instruction.
    pub at: usize,
    pub scenario: Scenario,
}

#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Suite {
    pub cases: Vec<Case>,
    pub goals: Vec<Goal>,
    /// A mutant is killed when it is met. One that cannot show inside the input domain is impossible, and was not tested.
    #[serde(skip)]
    pub mutants: Vec<(Mutant, Status)>,
    pub items: Vec<RequiredItem>,
    pub hazards: Vec<HazardCase>,
    /// Instructions that a run reaches and the model cannot execute.
    pub unmodelled: Vec<usize>,
    /// Why the search stopped before it was done, if it did.
    pub cut_short: Option<String>,
    pub max_records: usize,
    /// A short scenario that gets far, and how many instructions that takes.
    pub typical: Option<Scenario>,
    pub typical_steps: u64,
}

impl Suite {
    /// A stored suite has no mutants: they hold code, and are quickly made again.
    pub fn with_mutants(self, program: &crate::program::Program, statuses: Vec<Status>) -> Option<Self> {
        let mutants = super::mutants::mutants(&super::Domain::new(program));
        (mutants.len() == statuses.len()).then(|| Self { mutants: mutants.into_iter().zip(statuses).collect(), ..self })
    }

    /// Adds a scenario that comes from outside the search, unless the suite has it.
    pub fn add_case(&mut self, scenario: Scenario, purpose: String) {
        if self.cases.iter().all(|case| case.scenario != scenario) {
            self.cases.push(case(self.cases.len() + 1, scenario, Tier::Regular, vec![purpose]));
        }
    }
}

pub struct Results {
    pub proofs: Proofs,
    pub goals: Vec<Goal>,
    pub mutants: Vec<Mutant>,
    pub killers: Vec<Option<usize>>,
    pub chosen: Vec<usize>,
    /// Entries that have a purpose of their own.
    pub named: Vec<(usize, String)>,
    /// What a search that the configuration does not restrict has seen.
    pub outside_domain: Option<FeatureSet>,
    pub items: Vec<(Item, Found)>,
    pub max_records: usize,
}

impl Search<'_> {
    /// One run that does not end, and those with an injected fault that show an outcome which no other run does.
    fn endless_runs(&mut self) -> Vec<HazardCase> {
        let Self { lab, pool, .. } = self;
        let endless = |scenario: &Scenario| match model::run(lab.program, scenario, None, ENDLESS_STEPS, &mut ()).stuck
        {
            Some((Stuck::OutOfSteps, at)) => {
                Some(HazardCase { hazard: Hazard::Endless, at, scenario: scenario.clone() })
            }
            _ => None,
        };
        let mut cases = Vec::from_iter(pool.too_long.as_ref().and_then(|trial| endless(&trial.scenario)));
        for trial in &pool.too_long_with_fault {
            let is_only_here = |bit| lab.sites.is_coverage(bit) && !pool.seen_in_hazards.has(bit);
            if pool.seen.missing(&trial.found).any(is_only_here)
                && let Some(case) = endless(&trial.scenario)
            {
                pool.seen_in_hazards.add_all(&trial.found);
                cases.push(case);
            }
        }
        cases
    }
}

impl Results {
    pub fn into_suite(mut self, mut search: Search) -> Suite {
        let (unmodelled, endless) = (std::mem::take(&mut search.pool.unmodelled), search.endless_runs());
        let (program, sites, entries) = (search.lab.program, &search.lab.sites, &search.pool.entries);
        let named = self.named.len();
        self.chosen[named..].sort_by_key(|&index| (entries[index].tier, entries[index].trial.scenario.record_count()));
        let case_of: FxHashMap<_, _> = self.chosen.iter().copied().zip(0..).collect();
        let within_limit = self.proofs.within_limit(program, sites, self.executions(&search));
        let unmet = |features: &[Feature], at: usize| {
            let any_in = |set: &FeatureSet| features.iter().any(|&feature| set.has(sites.bit(feature)));
            let is_reached = |set: &FeatureSet| set.has(sites.bit(Feature::At(at, Effect::Ran)));
            match &within_limit {
                _ if any_in(&search.pool.seen) => Status::Open("the mistake never reached an output".into()),
                _ if !any_in(&self.proofs.possible) => Status::Impossible(why_impossible(
                    program,
                    &self.proofs,
                    is_reached(&self.proofs.possible),
                    features[0],
                    at,
                )),
                Some(limited) if !any_in(&limited.possible) => {
                    Status::BeyondLimit(format!("a total would need more than {} records", self.max_records))
                }
                _ if self.outside_domain.as_ref().is_some_and(any_in) => Status::OutsideDomain,
                _ if any_in(&search.pool.seen_in_hazards) => Status::OnlyInHazard,
                _ if is_reached(&search.pool.seen) => {
                    Status::Open("the statement is reached, but no input was found that does this".into())
                }
                _ => Status::Open(match program.statement_at(at).guard {
                    Some(guard) => format!("it needs an input for which {}", describe_outcome(program, guard)),
                    None => "no scenario reaches its paragraph".into(),
                }),
            }
        };
        let mut purposes = vec![Vec::new(); self.chosen.len()];
        self.named.iter().zip(&mut purposes).for_each(|((_, name), purpose)| purpose.push(name.clone()));
        self.goals.sort_by_key(|goal| !goal.subject.is_coverage());
        for goal in &mut self.goals {
            let case =
                search.pool.having(sites.bit(goal.feature)).filter_map(|index| case_of.get(&index).copied()).min();
            goal.status = case.map_or_else(|| unmet(&[goal.feature], goal.at), Status::Met);
            case.into_iter()
                .for_each(|case| purposes[case].push(format!("{} (line {})", goal.description, goal.span.line)));
        }
        let items =
            self.items.into_iter().map(|(item, found)| found.into_item(&item, &self.goals, |entry| case_of[&entry]));
        let items: Vec<_> = items.collect();
        for item in items.iter().rev().filter(|item| !item.id.starts_with("COM-")) {
            item.cases.iter().take(1).for_each(|&case| {
                purposes[case].insert(usize::from(case < named), format!("{}: {}", item.id, item.description))
            });
        }
        // A boundary that the operands cannot have is no goal.
        self.goals.retain(|goal| {
            goal.subject.is_coverage()
                || goal.subject == Subject::FileStatus
                || !matches!(goal.status, Status::Impossible(_))
        });
        let shows_under_fault = |mutant: &Mutant| {
            let having = |feature| search.pool.having(sites.bit(feature)).map(|index| &entries[index]);
            let mut tiers = mutant.triggers.iter().flat_map(|&trigger| having(trigger)).map(|it| it.tier).peekable();
            let mut faulted = having(Feature::At(mutant.patch.at, Effect::Ran)).filter(|it| it.tier == Tier::Faulted);
            tiers.peek().is_some() && tiers.all(|tier| tier == Tier::Faulted)
                || faulted.any(|entry| search.lab.differs(&entry.trial, &mutant.patch, &mut 0))
        };
        let mutants = self.mutants.into_iter().zip(&self.killers).map(|(mutant, killer)| {
            let status = match killer.and_then(|killer| case_of.get(&killer)) {
                Some(&case) => {
                    purposes[case].push(format!(
                        "exposes a translation that {} (line {})",
                        mutant.mistake,
                        program.statement_at(mutant.patch.at).span.line
                    ));
                    Status::Met(case)
                }
                None if program.cics.is_none() && shows_under_fault(&mutant) => Status::Impossible(
                    "it shows only under an injected I/O fault, where outputs are not compared".into(),
                ),
                None => unmet(&mutant.triggers, mutant.patch.at),
            };
            (mutant, status)
        });
        let mutants = mutants.collect();
        let mut cases: Vec<_> = self
            .chosen
            .iter()
            .zip(purposes)
            .map(|(&index, purpose)| (entries[index].trial.scenario.clone(), entries[index].tier, purpose))
            .collect();
        cases.extend(unmodelled.values().map(|trial| {
            (trial.scenario.clone(), Tier::Regular, vec!["reaches a statement that is not modelled".into()])
        }));
        let hazards = search.pool.hazards.iter().map(|(&(at, hazard), trial)| HazardCase {
            hazard,
            at,
            scenario: trial.scenario.clone(),
        });
        let has_open_coverage =
            self.goals.iter().any(|goal| goal.subject.is_coverage() && matches!(goal.status, Status::Open(_)));
        let typical = search.typical();
        Suite {
            typical: typical.as_ref().map(|trial| trial.scenario.clone()),
            typical_steps: typical.map_or(0, |trial| trial.steps),
            cases: cases
                .into_iter()
                .zip(1..)
                .map(|((scenario, tier, purpose), number)| case(number, scenario, tier, purpose))
                .collect(),
            goals: self.goals,
            mutants,
            items,
            hazards: hazards.chain(endless).collect(),
            unmodelled: unmodelled.into_keys().collect(),
            cut_short: (search.z3.was_killed && has_open_coverage).then(|| "Z3 did not answer in time".into()),
            max_records: self.max_records,
        }
    }

    /// How often each instruction can run within the record limit, going by the most that it was seen to run for one record.
    fn executions(&self, search: &Search) -> impl Fn(usize) -> u64 + use<> {
        let program = search.lab.program;
        let mut per_record = vec![1; program.code.len()];
        for trial in self.chosen.iter().map(|&index| &search.pool.entries[index].trial) {
            let mut executions = Executions::new(program);
            model::run(program, &trial.scenario, None, trial.steps, &mut executions);
            let records = trial.scenario.record_count().max(1) as u64;
            per_record
                .iter_mut()
                .zip(executions.0)
                .for_each(|(most, count)| *most = count.div_ceil(records).max(*most));
        }
        let max_records = self.max_records as u64;
        move |at| per_record[at] * max_records
    }
}

fn case(number: usize, scenario: Scenario, tier: Tier, mut purpose: Vec<String>) -> Case {
    let is_given = purpose.first().is_some_and(|first| first.starts_with(GIVEN));
    let more = purpose.len().saturating_sub(PURPOSES_SHOWN);
    purpose.truncate(PURPOSES_SHOWN);
    purpose.extend((more > 0).then(|| format!("and {more} more")));
    if let Some(fault) = &scenario.fault {
        purpose.insert(0, fault.to_string());
    }
    if purpose.is_empty() {
        purpose.push("edge values, and kinds of record in combinations that no other scenario has".into());
    }
    Case { id: format!("s{number:03}"), scenario, tier, purpose, is_given }
}
