//! Facts: a cheaper account of a run than its features, record by record. They are what is mixed.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Feature, Side, Sites, beyond};
use crate::data::NumberFormat;
use crate::model::{Number, Observer};
use crate::program::ir::{Check, FileAction, Op, Test};
use crate::program::{ConditionId, OutcomeId, Program};

pub const FACT_WORDS: usize = 32;
/// A program that has more shares their numbers.
pub const FACTS: usize = FACT_WORDS * 64;

/// The facts between two reads of the input.
pub type FactSet = [u64; FACT_WORDS];

/// Each outcome is a fact. Each condition, comparison and formula has two.
pub struct FactNumbers {
    first_condition: usize,
    first_check: usize,
    /// For each instruction that computes, its first fact.
    stores: Vec<Option<usize>>,
}

impl FactNumbers {
    pub fn new(program: &Program) -> Self {
        let first_condition = program.outcomes.len();
        let first_check = first_condition + 2 * program.conditions.len();
        let mut free = (first_check + 2 * program.checks.len()..).step_by(2);
        let stores = program.code.iter().map(|it| matches!(it.op, Op::Compute(_)).then(|| free.next())?).collect();
        Self { first_condition, first_check, stores }
    }

    #[inline]
    pub fn of(&self, feature: Feature) -> Option<usize> {
        let fact = match feature {
            Feature::Outcome(outcome) => outcome,
            Feature::Decisive(condition, value) => self.first_condition + 2 * condition + usize::from(value),
            Feature::Check(check, Side::Equal) => self.first_check + 2 * check,
            Feature::Check(check, Side::JustBelow | Side::JustAbove) => self.first_check + 2 * check + 1,
            _ => return None,
        };
        Some(fact % FACTS)
    }
}

/// Collects the ways, the limits that are met or just missed, and the results that are negative or lose decimals.
pub struct Facts<'a> {
    program: &'a Program,
    sites: &'a Sites,
    window: FactSet,
    windows: Vec<FactSet>,
    /// The datasets in the order in which they were read, with no two alike in a row.
    reads: Vec<usize>,
}

impl<'a> Facts<'a> {
    pub fn new(program: &'a Program, sites: &'a Sites) -> Self {
        Self { program, sites, window: FactSet::default(), windows: Vec::new(), reads: Vec::new() }
    }

    /// The windows, and the datasets that were still being read once the last one was begun. The others are settings.
    pub fn finish(mut self) -> (Vec<FactSet>, Vec<usize>) {
        self.end_window();
        let is_in_order = |dataset: &usize| self.sites.starts_window[*dataset];
        let last = self.reads.iter().copied().rfind(is_in_order);
        self.reads.drain(..self.reads.iter().position(|&dataset| Some(dataset) == last).unwrap_or(0));
        self.reads.sort_unstable();
        self.reads.dedup();
        (self.windows, self.reads)
    }

    #[inline]
    fn mark(&mut self, fact: usize, holds: bool) {
        self.window[fact / 64 % FACT_WORDS] |= u64::from(holds) << (fact % 64);
    }

    #[inline]
    fn note(&mut self, feature: Feature, holds: bool) {
        self.sites.facts.of(feature).into_iter().for_each(|fact| self.mark(fact, holds));
    }

    fn end_window(&mut self) {
        self.windows.push(std::mem::take(&mut self.window));
    }

    fn reading(&mut self, dataset: usize) {
        self.reads.extend((self.reads.last() != Some(&dataset)).then_some(dataset));
    }
}

impl Observer for Facts<'_> {
    #[inline]
    fn decided(&mut self, outcome: OutcomeId) {
        self.note(Feature::Outcome(outcome), true);
    }

    #[inline]
    fn decisive(&mut self, condition: ConditionId, value: bool) {
        self.note(Feature::Decisive(condition, value), true);
    }

    #[inline]
    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        let gap = left.value.subtract(&right.value).mantissa();
        self.note(Feature::Check(check.id, Side::Equal), gap == Some(0));
        if let (Some(gap @ (1 | -1)), &Test::Numbers(relation, _)) = (gap, &check.test) {
            let side = if gap > 0 { Side::JustAbove } else { Side::JustBelow };
            self.note(Feature::Check(check.id, side), beyond(relation) == Some(side));
        }
    }

    #[inline]
    fn compared_texts(&mut self, check: &Check, _: &[u8], _: Range<usize>, _: Range<usize>, order: Ordering) {
        self.note(Feature::Check(check.id, Side::Equal), order.is_eq());
    }

    #[inline]
    fn storing(&mut self, at: usize, Number { value, .. }: &Number, precision: NumberFormat) {
        if let Some(&Some(fact)) = self.sites.facts.stores.get(at) {
            let scale = precision.scale.into();
            self.mark(fact, value.is_negative());
            self.mark(fact + 1, value.scale() > scale && value.cut(scale).1.is_some());
        }
    }

    fn read(&mut self, dataset: usize, _: usize) {
        self.reading(dataset);
        if self.sites.starts_window[dataset] {
            self.end_window();
        }
    }

    fn file_status(&mut self, at: usize, _: u8) {
        if let Op::File(op) = &self.program.code[at].op
            && let (FileAction::Read { .. }, Some(dataset)) = (&op.action, self.program.files[op.file].dataset)
            && self.program.datasets[dataset].is_input
        {
            self.reading(dataset);
        }
        if self.sites.returns[at] {
            self.end_window();
        }
    }
}
