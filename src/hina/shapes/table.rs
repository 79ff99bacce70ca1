//! Table search, by SEARCH or by a loop.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::matching::files_behind;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::draft::Draft;
use crate::hina::key::{Key, KeyValue, Part, Rank};
use crate::hina::survey::{Survey, is_equality, relation};
use crate::hina::trace::{Event, Trace};
use crate::program::ir::{Op, Place};
use crate::program::{DecisionKind, OutcomeId};
use crate::scenario::Scenario;
use crate::syntax::ast::{Exception, Relation};

/// The largest table that is filled only so that a search works.
const MAX_FILLED: usize = 500;
const MAX_SUBSTITUTIONS: usize = 6;

#[derive(Clone)]
pub struct Table {
    /// The key of the first entry.
    key: Place,
    stride: usize,
    capacity: usize,
    pub searches: Vec<usize>,
    /// Each check of the key: its id, which operand the key is, and the relation that means "found".
    checks: Vec<(usize, usize, Relation)>,
    /// The input fields that the wanted value comes from.
    wanted: Vec<Part>,
    /// The key in the file that the table is loaded from.
    source: Option<Key>,
    /// The statements that store a key.
    loads: Vec<usize>,
    not_found: Option<OutcomeId>,
}

pub fn find(survey: &Survey) -> Vec<Table> {
    let program = survey.program;
    let mut tables: Vec<Table> = Vec::new();
    let mut by_entry = FxHashMap::default();
    let ends = program.decisions.iter().rev().filter(|each| each.kind == DecisionKind::Phrase(Exception::AtEnd));
    let ends: FxHashMap<_, _> = ends.map(|each| (each.statement, each.outcomes.start)).collect();
    for fork in (0..program.code.len()).filter_map(|at| survey.fork(at)) {
        for (check, _) in fork.checks() {
            let Some((right, relation)) = check.right().zip(relation(check)) else { continue };
            for (operand, (entry, wanted)) in [(&check.left, right), (right, &check.left)].into_iter().enumerate() {
                let Some((key, dynamic)) = entry.place().and_then(|key| Some((key, key.dynamic.as_ref()?))) else {
                    continue;
                };
                let ([subscript], None) = (&dynamic.subscripts[..], &dynamic.slice) else { continue };
                let is_search = survey.word(fork.at, 0) == "SEARCH";
                let is_stepped = subscript.index.place().is_some_and(|index| survey.sums_into(index).next().is_some());
                let is_loop = is_equality(check)
                    && is_stepped
                    && survey.has_source(wanted.places())
                    && wanted.places().iter().all(|each| each.is_fixed());
                if !is_search && !is_loop {
                    continue;
                }
                let loads = || survey.stores(key).filter(|&at| is_load(survey.op(at)));
                // A table in a record is that record's data.
                if !is_search && !survey.origins(key).is_empty() && loads().next().is_none() {
                    continue;
                }
                let is_exact = is_equality(check) || fork.decision.kind == DecisionKind::Implicit;
                let found = (check.id, operand, if is_exact { Relation::Equal } else { relation });
                let index = *by_entry.entry((program.tree[key.item].parent, subscript.stride)).or_insert(tables.len());
                if let Some(known) = tables.get_mut(index) {
                    known.searches.push(fork.at);
                    known.checks.extend((known.key.address == key.address).then_some(found));
                    continue;
                }
                let (sources, loads) = (survey.sources(wanted.places()), Vec::from_iter(loads()));
                let source = files_behind(survey, key)
                    .first()
                    .filter(|_| !loads.is_empty())
                    .map(|&file| Key::behind(survey, key, file));
                tables.push(Table {
                    key: key.clone(),
                    stride: subscript.stride,
                    capacity: subscript.max,
                    searches: vec![fork.at],
                    checks: vec![found],
                    wanted: sources.iter().flat_map(|origin| Part::found_in(survey, origin)).collect(),
                    source,
                    loads,
                    not_found: ends.get(&fork.decision.statement).copied(),
                });
            }
        }
    }
    tables
}

fn is_load(op: &Op) -> bool {
    matches!(op, Op::Move { source, target } if source.place().is_some() && !target.is_fixed())
}

pub fn candidate(survey: &Survey, tables: &[Table]) -> Option<Candidate> {
    let findings =
        tables.iter().map(|table| (table.searches[0], format!("a table of {} entries is searched", table.capacity)));
    super::internal(survey, "table-search", findings.collect())
}

impl Table {
    /// Each comparison with an entry: the entry's key, the wanted value, and whether that is a find.
    fn looks<'e>(&self, events: &'e [Event]) -> impl Iterator<Item = (&'e KeyValue, &'e KeyValue, bool)> {
        events.iter().filter_map(|event| {
            let Event::Compared { check, values, order } = event else { return None };
            let &(_, operand, relation) = self.checks.iter().find(|(id, ..)| id == check)?;
            Some((&values[operand], &values[1 - operand], relation.holds(*order)))
        })
    }

    /// The bytes of the first or last key as the run left it, if the table has several.
    fn end_key<'t>(&self, trace: &'t Trace, is_last: bool) -> Option<&'t [u8]> {
        let entries = if self.loads.is_empty() { self.capacity } else { trace.count(&self.loads).min(self.capacity) };
        let start = self.key.address + if is_last { entries.checked_sub(1)? * self.stride } else { 0 };
        trace.run.memory.get(start..start + self.key.length).filter(|_| entries >= self.capacity.min(2))
    }

    fn finds_end(&self, trace: &Trace, is_last: bool) -> bool {
        let Some(bytes) = self.end_key(trace, is_last) else { return false };
        let forms = [KeyValue::read(&self.key.format, bytes), KeyValue::text(bytes)];
        self.looks(&trace.events).any(|(entry, _, is_found)| is_found && forms.contains(entry))
    }

    /// Scenarios like this one in which the program looks for a value.
    fn asking(&self, base: &Trace, scenario: &Scenario, value: &KeyValue) -> Vec<Scenario> {
        let mut scenarios = Vec::new();
        let asked = self.looks(&base.events).map(|(_, wanted, _)| wanted).next();
        for part in self
            .wanted
            .iter()
            .filter(|part| self.source.as_ref().is_none_or(|key| key.dataset != part.dataset) || self.wanted.len() == 1)
        {
            let channel = &base.program.datasets[part.dataset].channel;
            let Some(record) = scenario.records(channel).last() else { continue };
            // The value may be one piece of a longer text.
            let starts = match asked {
                Some(KeyValue::Text(asked)) if !asked.is_empty() => {
                    memchr::memmem::find_iter(part.bytes(record), asked).collect()
                }
                _ => Vec::new(),
            };
            let pieces = starts.into_iter().map(|start| part.range.start + start).map(|start| {
                Part::new(part.dataset, start..part.range.end.min(start + self.key.length), crate::data::Format::TEXT)
            });
            for piece in [part.clone()].into_iter().chain(pieces).take(MAX_SUBSTITUTIONS) {
                let mut changed = scenario.clone();
                changed
                    .inputs
                    .get_mut(channel)
                    .and_then(|records| records.last_mut())
                    .into_iter()
                    .for_each(|record| piece.put(record, value));
                scenarios.push(changed);
            }
        }
        scenarios
    }

    fn loaded(&self, draft: &Draft, source: &Key, count: usize) -> Scenario {
        draft.with(source.dataset, count, |index, record| source.set(record, Rank::Nth(index + 1)))
    }

    fn drafts_for_end(&self, draft: &Draft, is_last: bool) -> Vec<Scenario> {
        let Some(source) = &self.source else {
            let value = self.end_key(draft.base, is_last).map(|bytes| KeyValue::read(&self.key.format, bytes));
            return value.map(|value| self.asking(draft.base, draft.base.scenario, &value)).unwrap_or_default();
        };
        let whole = Part::new(
            source.dataset,
            source.parts[0].range.start..source.parts[source.parts.len() - 1].range.end,
            self.key.format.clone(),
        );
        let key = if source.parts.len() == 1 { &source.parts[0] } else { &whole };
        // Either the table is built around what the base looks for, or the base looks for what the table has.
        let around = |wanted: &KeyValue, count: usize, high: u8| {
            draft.with(source.dataset, count, |index, record| {
                let value = match (key.ranked(Rank::Nines), is_last) {
                    _ if index == if is_last { count - 1 } else { 0 } => wanted.clone(),
                    (_, true) => key.ranked(Rank::Nth(index)),
                    (KeyValue::Number(most), _) => KeyValue::Number(most.subtract(&((count - index) as i64).into())),
                    (KeyValue::Text(text), _) => {
                        let serial = format!("{index:0width$}", width = count.ilog10() as usize + 1).into_bytes();
                        KeyValue::Text([vec![high; text.len().saturating_sub(serial.len())], serial].concat())
                    }
                };
                key.put(record, &value);
            })
        };
        let table = self.loaded(draft, source, 3);
        let record =
            table.records(&draft.corpus.program.datasets[source.dataset].channel).get(2 * usize::from(is_last));
        let mut scenarios =
            record.map(|record| self.asking(draft.base, &table, &key.value(record))).unwrap_or_default();
        // The records that ask may be the ones that fill the table.
        let ranks = [1, 2, if is_last { 2 } else { 1 }].map(Rank::Nth);
        scenarios.push(draft.with(source.dataset, ranks.len(), |index, record| source.set(record, ranks[index])));
        for (_, wanted, _) in self.looks(&draft.base.events).take(1) {
            // A binary search of a table with no DEPENDING ON works only when that is full.
            let counts = [3, self.capacity].into_iter().filter(|count| (2..=MAX_FILLED).contains(count));
            scenarios.extend(counts.flat_map(|count| [b'9', b'Z', b'z'].map(|high| around(wanted, count, high))));
            if is_last && (3..=MAX_FILLED).contains(&self.capacity) {
                scenarios.push(around(wanted, self.capacity - 1, b'9'));
            }
        }
        scenarios
    }

    pub fn require(&self, survey: &Survey, list: &mut Checklist) {
        let (program, at, shared) = (survey.program, self.searches[0], Arc::new(self.clone()));
        let name = program.tree[self.key.item].name();
        list.watch([&self.searches[..], &self.loads].concat());
        let is_fixed =
            (self.wanted.is_empty() && self.source.is_none()).then_some("no input field decides what is looked for");
        for (id, end, is_last) in [("IN-T001", "first", false), ("IN-T002", "last", true)] {
            let (judged, built) = (shared.clone(), shared.clone());
            list.add(program, id, at, format!("the search of {name} finds the {end} entry"))
                .unless(is_fixed)
                .when(move |trace| judged.finds_end(trace, is_last))
                .by(move |draft| built.drafts_for_end(draft, is_last));
        }
        let (judged, built) = (shared.clone(), shared.clone());
        list.add(program, "IN-T003", at, format!("the search of {name} finds nothing"))
            .unless(is_fixed)
            .when(move |trace| {
                trace.turns().any(|turn| judged.looks(turn).next().is_some() && judged.looks(turn).all(|look| !look.2))
            })
            .by(move |draft| {
                let values = built
                    .wanted
                    .iter()
                    .take(1)
                    .flat_map(|part| [Rank::Nines, Rank::Nth(0)].map(|rank| part.ranked(rank)));
                values
                    .flat_map(|value| built.asking(draft.base, draft.base.scenario, &value))
                    .chain([draft.scenario()])
                    .collect()
            })
            .needs = self.not_found;
        let capacity = self.capacity;
        for (id, state, count) in [
            ("IN-T004", "is empty", 0),
            ("IN-T005", "is exactly full", capacity),
            ("IN-T006", "is given one entry too many", capacity + 1),
        ] {
            let exemption = list.beyond_limit(count + 1);
            let item = list.add(program, id, at, format!("the table of {name} {state}"));
            let Some(source) = self.source.clone() else {
                item.unless(Some("the table is not loaded from a file"));
                continue;
            };
            let (judged, built, dataset) = (shared.clone(), shared.clone(), source.dataset);
            item.unless(exemption)
                .when(move |trace| {
                    // A program may keep an entry free, or stop reading at a limit of its own.
                    let is_loaded = trace.count(&judged.loads) + 2 >= trace.read[dataset]
                        && (count == 0 || trace.ran(&judged.loads));
                    let has_work = judged
                        .wanted
                        .iter()
                        .all(|part| part.dataset == dataset || !trace.records(part.dataset).is_empty());
                    trace.records(dataset).len() == count && is_loaded && has_work
                })
                .by(move |draft| {
                    let table = built.loaded(draft, &source, count);
                    let mut scenarios = built.asking(draft.base, &table, &source.parts[0].ranked(Rank::Nth(count)));
                    scenarios.truncate(1);
                    // The program may refuse keys that are made up.
                    [scenarios, vec![table, draft.with(dataset, count, |_, _| {})]].concat()
                });
        }
    }
}
