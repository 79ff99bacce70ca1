//! Each shape: how it is found, which subtype it is, and its required items with their templates.

pub mod common;
mod database;
mod editing;
mod embedded;
mod key_break;
mod matching;
mod matching_items;
mod online;
mod overflow;
mod sort;
mod splitting;
mod table;
mod validation;

use rustc_hash::FxHashSet;

use super::catalogue::Category;
use super::checklist::Checklist;
use super::classify::{Candidate, Classification};
use super::survey::{Fork, Survey};
use crate::program::DecisionKind;
use crate::program::ir::Op;
use crate::scenario::Channel;

/// With this many decisions on input values, a program is about them and not about the subprogram that it calls.
const MANY_DECISIONS: usize = 4;

pub struct Shapes<'p> {
    matching: matching::Matching,
    breaks: key_break::Breaks,
    split: Option<splitting::Split>,
    checks: validation::Checks,
    tables: Vec<table::Table>,
    /// The IFs and WHENs on input values that are no part of another shape.
    choices: Vec<Fork<'p>>,
}

impl<'p> Shapes<'p> {
    pub fn find(survey: &Survey<'p>) -> Self {
        let (matching, breaks) = (matching::Matching::find(survey), key_break::Breaks::find(survey));
        let tables = table::find(survey);
        let searches = tables.iter().flat_map(|each| each.searches.clone());
        let structural: FxHashSet<_> = searches.chain(matching.instructions()).chain(breaks.instructions()).collect();
        let is_choice =
            |fork: &Fork<'p>| !fork.is_loop() && !structural.contains(&fork.at) && survey.has_source(fork.places());
        let mut choices: Vec<_> = survey.forks.iter().copied().filter(is_choice).collect();
        let checks = validation::Checks::find(survey, &choices, &breaks);
        choices.retain(|fork| !checks.includes(fork.at) && !breaks.is_repeat(fork.at));
        Self { matching, breaks, split: splitting::find(survey), checks, tables, choices }
    }

    /// In the order in which they claim to be primary: what decides the shape of the files comes first.
    pub fn candidates(&self, survey: &Survey) -> Vec<Candidate> {
        let mut all: Vec<Candidate> = embedded::candidates(survey);
        // The other shapes are those of files that are read from start to end.
        if survey.program.cics.is_some() {
            return all;
        }
        all.extend(self.matching.candidate(survey, &self.breaks));
        all.extend(self.split.as_ref().map(|split| split.candidate(survey)));
        all.extend(self.breaks.candidate(survey, &self.matching));
        let mut validation = self.checks.candidate(survey, &self.breaks);
        let mostly_checks = self.checks.len() >= self.choices.len();
        all.extend(validation.take_if(|_| mostly_checks && self.checks.tests_class()));
        let keeps_records = all.iter().all(|each| !each.is_certain());
        all.extend(sort::candidate(survey));
        all.extend(table::candidate(survey, &self.tables));
        all.extend(validation.take_if(|_| mostly_checks));
        let mut branching = self.branching(survey);
        all.extend(branching.take_if(|_| self.choices.len() >= MANY_DECISIONS));
        all.extend(subprogram(survey));
        all.extend(parameter_cards(survey));
        let mut editing = editing::candidate(survey, &self.choices).filter(|_| keeps_records);
        all.extend(editing.take_if(|each| each.subtype != "get-put" && each.subtype != "extraction"));
        all.extend(branching.into_iter().chain(validation).chain(editing));
        all
    }

    fn branching(&self, survey: &Survey) -> Option<Candidate> {
        let choices: Vec<_> = self.choices.iter().filter(|fork| !editing::is_filter(survey, fork)).collect();
        let whens = choices.iter().filter(|fork| fork.decision.kind == DecisionKind::When).count();
        let subtype = if whens * 2 > choices.len() { "evaluate" } else { "if" };
        let findings = choices.iter().map(|fork| (fork.at, "an input value selects the processing".to_owned()));
        (choices.len() > 1).then(|| Candidate::new(survey.program, (Category::Branching, subtype), true, findings))
    }

    pub fn require(&self, survey: &Survey, classification: &Classification, list: &mut Checklist) {
        for &category in &classification.shapes {
            let before = list.items.len();
            match category {
                Category::Matching => matching_items::require(survey, &self.matching, list),
                Category::KeyBreak => self.breaks.require(survey, &self.matching, list),
                Category::Splitting => self.split.iter().for_each(|split| split.require(survey, list)),
                Category::Validation => self.checks.require(survey, &self.breaks, list),
                Category::Editing => editing::require(survey, list),
                Category::Database | Category::Online => embedded::require(survey, category, list),
                Category::Internal => {
                    self.tables.iter().for_each(|table| table.require(survey, list));
                    sort::require(survey, list);
                }
                // Its items are every outcome and MC/DC, which are checks of the gate.
                Category::Branching => {}
            }
            let was_found = classification.candidates.iter().any(|each| each.category == category);
            if list.items.len() == before && !was_found && !matches!(category, Category::Branching | Category::Editing)
            {
                list.add(survey.program, "COM-X001", 0, format!("the items of {category}"))
                    .unless(Some("the program's data flow has nothing that they could be about"));
            }
        }
    }
}

fn internal(survey: &Survey, subtype: &str, findings: Vec<(usize, String)>) -> Option<Candidate> {
    (!findings.is_empty()).then(|| Candidate::new(survey.program, (Category::Internal, subtype), true, findings))
}

fn subprogram(survey: &Survey) -> Option<Candidate> {
    let calls = survey.ops().filter(|(_, op)| matches!(op, Op::Call { arguments, .. } if !arguments.is_empty()));
    internal(survey, "subprogram", calls.map(|(at, _)| (at, "a subprogram is given data".into())).collect())
}

fn parameter_cards(survey: &Survey) -> Option<Candidate> {
    let is_card = |at| survey.reads(at).is_some_and(|each| survey.program.datasets[each].channel == Channel::Stdin);
    let cards = survey.ops().filter(|(at, _)| is_card(*at));
    internal(survey, "sysin", cards.map(|(at, _)| (at, "a parameter card is read".into())).collect())
}
