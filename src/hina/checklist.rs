//! The required items of a program: what each asks, whether a scenario meets it, and scenarios that do.

use rustc_hash::FxHashSet;

use super::classify::Classification;
use super::draft::{Corpus, Draft, Pick};
use super::shapes::{self, Shapes};
use super::survey::Survey;
use super::trace::Trace;
use crate::model::Stuck;
use crate::program::{OutcomeId, Program};
use crate::scenario::Scenario;
use crate::syntax::Span;

/// How many scenarios of the corpus a template starts from, and how many steps its drafts may take in all.
const MAX_BASES: usize = 24;
const STEPS_PER_ITEM: u64 = 1_500_000;

type Predicate = Box<dyn Fn(&Trace) -> bool + Send + Sync>;
type Template = Box<dyn Fn(&Draft) -> Vec<Scenario> + Send + Sync>;

pub struct Item {
    /// Where a shape occurs several times, its later items end in `.2`, `.3` and so on.
    pub id: String,
    /// The input that meets it.
    pub description: String,
    pub span: Span,
    /// Why it cannot apply to this program.
    pub exemption: Option<String>,
    /// An outcome without which it cannot be met.
    pub needs: Option<OutcomeId>,
    /// Whether a run with an injected fault can meet it.
    pub(super) counts_faults: bool,
    /// The instruction that it is about.
    pub at: usize,
    /// Instructions of which any one meets it by overflowing.
    pub sums: Vec<usize>,
    predicate: Predicate,
    template: Template,
}

impl Item {
    pub(super) fn when(&mut self, predicate: impl Fn(&Trace) -> bool + Send + Sync + 'static) -> &mut Self {
        self.predicate = Box::new(predicate);
        self
    }

    pub(super) fn by(&mut self, template: impl Fn(&Draft) -> Vec<Scenario> + Send + Sync + 'static) -> &mut Self {
        self.template = Box::new(template);
        self
    }

    pub(super) fn unless(&mut self, exemption: Option<impl Into<String>>) -> &mut Self {
        self.exemption = self.exemption.take().or(exemption.map(Into::into));
        self
    }
}

pub struct Checklist {
    pub items: Vec<Item>,
    /// For each instruction, whether an item looks at it.
    watched: Vec<bool>,
    pub record_limit: usize,
}

impl Checklist {
    /// `record_limit` is the most records that a scenario may have.
    pub fn new(program: &Program, classification: &Classification, record_limit: usize) -> Self {
        let mut list = Self { items: Vec::new(), watched: vec![false; program.code.len()], record_limit };
        let survey = Survey::new(program);
        shapes::common::require(&survey, &mut list);
        Shapes::find(&survey).require(&survey, classification, &mut list);
        list
    }

    pub(super) fn add(&mut self, program: &Program, id: &str, at: usize, description: impl Into<String>) -> &mut Item {
        let earlier = self.items.iter().filter(|item| item.id.split('.').next() == Some(id)).count();
        self.watch([at]);
        self.items.push_mut(Item {
            id: if earlier == 0 { id.into() } else { format!("{id}.{}", earlier + 1) },
            description: description.into(),
            span: program.statement_at(at).span,
            exemption: None,
            needs: None,
            counts_faults: false,
            at,
            sums: Vec::new(),
            predicate: Box::new(|_| false),
            template: Box::new(|_| Vec::new()),
        })
    }

    pub(super) fn watch(&mut self, instructions: impl IntoIterator<Item = usize>) {
        instructions.into_iter().for_each(|at| self.watched[at] = true);
    }

    /// The exemption of an item that takes this many records.
    pub(super) fn beyond_limit(&self, records: usize) -> Option<String> {
        (records > self.record_limit).then(|| format!("it takes more than the limit of {} records", self.record_limit))
    }

    /// The indexes of the items that a scenario meets.
    pub fn met(&self, program: &Program, scenario: &Scenario) -> Vec<usize> {
        let counts = |item: &Item| scenario.fault.is_none() || item.counts_faults;
        if !self.items.iter().any(counts) {
            return Vec::new();
        }
        let trace = Trace::of(program, scenario, &self.watched);
        let is_met = |item: &Item| counts(item) && item.exemption.is_none() && (item.predicate)(&trace);
        (0..self.items.len()).filter(|&index| is_met(&self.items[index])).collect()
    }

    /// Prepares small, varied scenarios for [`Self::candidates`].
    pub fn corpus<'a>(&'a self, program: &'a Program, bases: impl IntoIterator<Item = &'a Scenario>) -> Corpus<'a> {
        Corpus::new(program, bases, &self.watched)
    }

    /// Scenarios that meet an item on the model: first from its template, then from the corpus as it is.
    /// Of those that run into a hazard, only one comes, and last.
    pub fn candidates<'a>(&'a self, corpus: &'a Corpus, item: usize) -> impl Iterator<Item = Scenario> {
        let item = &self.items[item];
        let mut bases: Vec<_> = corpus.traces.iter().filter(|_| item.exemption.is_none()).collect();
        bases.sort_by_cached_key(|base| !base.ran(&[item.at]));
        let picks = bases.iter().take(MAX_BASES).flat_map(|&base| [(base, Pick::InOrder), (base, Pick::First)]);
        let drafts: Vec<_> = bases.first().map(|&base| (base, Pick::Varied)).into_iter().chain(picks).collect();
        let mut drafts =
            drafts.into_iter().flat_map(move |(base, pick)| (item.template)(&Draft { corpus, base, pick }));
        let mut known = bases.into_iter().filter(|base| (item.predicate)(base));
        let (mut steps, mut hazardous, mut tried) = (0, None, FxHashSet::default());
        std::iter::from_fn(move || {
            while steps < STEPS_PER_ITEM
                && let Some(scenario) = drafts.next()
            {
                if scenario.record_count() > self.record_limit || !tried.insert(scenario.clone()) {
                    continue;
                }
                let trace = corpus.trace(&scenario);
                steps += trace.run.steps;
                match ((item.predicate)(&trace), trace.run.stuck) {
                    (true, None) => return Some(scenario),
                    (true, Some((Stuck::Unmodelled, _))) | (false, _) => {}
                    (true, Some(_)) => hazardous = hazardous.take().or(Some(scenario)),
                }
            }
            known.next().map(|base| base.scenario.clone()).or_else(|| hazardous.take())
        })
    }
}
