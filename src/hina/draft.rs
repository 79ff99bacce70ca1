//! Makes new scenarios out of the records of known ones.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::key::{Part, Rank};
use super::trace::Trace;
use crate::data::{Decimal, Format};
use crate::program::ir::Place;
use crate::program::{Dataset, Origin, Program};
use crate::scenario::{Channel, End, Record, Scenario};

/// Above the ranks that templates give their keys.
const FIRST_SERIAL: usize = 5;

/// Small scenarios with their traces. Those that go deepest into the program and end well come first.
pub struct Corpus<'a> {
    pub(super) program: &'a Program,
    pub(super) traces: Vec<Trace<'a>>,
    watched: &'a [bool],
    /// The input fields that become the key of a new indexed record, which cannot be written twice.
    serials: Vec<Origin>,
}

impl<'a> Corpus<'a> {
    pub(super) fn new(
        program: &'a Program,
        bases: impl IntoIterator<Item = &'a Scenario>,
        watched: &'a [bool],
    ) -> Self {
        let usable = bases.into_iter().filter(|base| base.fault.is_none());
        let mut traces: Vec<_> = usable.map(|base| Trace::of(program, base, watched)).collect();
        traces.sort_by_cached_key(|trace| {
            let unread = (0..trace.read.len()).filter(|&each| program.datasets[each].is_input && trace.read[each] == 0);
            let depth = trace.run.steps / (trace.scenario.record_count() as u64 + 1);
            (trace.run.stuck.is_some(), unread.count(), trace.run.outcome.end != End::Exit(0), u64::MAX - depth)
        });
        let created =
            program.files.iter().filter(|file| file.dataset.is_some_and(|each| !program.datasets[each].is_input));
        let serials = created.flat_map(|file| {
            let unique = file.keys.iter().filter(|key| !key.allows_duplicates);
            unique.flat_map(|key| program.flow.origins(&part_of(&file.area, &key.range)))
        });
        Self { program, traces, watched, serials: serials.collect() }
    }

    pub(super) fn trace<'s>(&'s self, scenario: &'s Scenario) -> Trace<'s> {
        Trace::of(self.program, scenario, self.watched)
    }
}

/// Which known records the records of a new file start from.
#[derive(Debug, Clone, Copy)]
pub enum Pick {
    /// One from each scenario of the corpus, so that a value taken from the wrong record shows.
    Varied,
    /// Those of the base, whose last is repeated. This keeps a header in its place.
    InOrder,
    First,
}

pub struct Draft<'a> {
    pub corpus: &'a Corpus<'a>,
    pub base: &'a Trace<'a>,
    pub pick: Pick,
}

impl Draft<'_> {
    pub fn scenario(&self) -> Scenario {
        self.base.scenario.clone()
    }

    /// The base with another file.
    pub fn with(&self, dataset: usize, count: usize, change: impl Fn(usize, &mut Record)) -> Scenario {
        let mut scenario = self.scenario();
        self.fill(&mut scenario, dataset, count, change);
        scenario
    }

    /// Gives a file `count` records, each a known one after a change. An indexed file stays sorted and unique.
    pub fn fill(&self, scenario: &mut Scenario, dataset: usize, count: usize, change: impl Fn(usize, &mut Record)) {
        let (program, own) = (self.corpus.program, self.base.records(dataset));
        let described = &program.datasets[dataset];
        let known: Vec<&Record> = match self.pick {
            Pick::Varied => {
                let sound = self.corpus.traces.iter().filter(|trace| trace.run.stuck.is_none());
                let mut seen = FxHashSet::default();
                sound
                    .flat_map(|trace| trace.records(dataset).last())
                    .filter(|each| seen.insert(*each))
                    .take(count)
                    .collect()
            }
            Pick::InOrder => (0..count).flat_map(|index| own.get(index).or(own.last())).collect(),
            Pick::First => own.iter().take(1).collect(),
        };
        let unique = described.keys.iter().filter(|key| !key.allows_duplicates).map(|key| &key.range);
        let serials = self.corpus.serials.iter().filter(|each| each.dataset == dataset).map(|each| &each.range);
        let distinct: Vec<_> = unique.chain(serials).collect();
        let mut taken = FxHashSet::default();
        let make = |index: usize| {
            let mut record = match known.len() {
                0 => plain_record(program, dataset),
                length => known[index % length].clone(),
            };
            change(index, &mut record);
            for &range in &distinct {
                let value = |record: &Record| (range, record.get(range.clone()).map(<[u8]>::to_vec));
                if !taken.insert(value(&record)) {
                    let parts = Part::all_in(program, &Origin { dataset, range: range.clone() });
                    parts.iter().for_each(|part| part.set(&mut record, Rank::Nth(FIRST_SERIAL + index)));
                    change(index, &mut record);
                    taken.insert(value(&record));
                }
            }
            record
        };
        scenario.inputs.insert(described.channel.clone(), arranged(described, (0..count).map(make).collect()));
    }
}

/// The records as an indexed file can hold them.
pub fn arranged(dataset: &Dataset, mut records: Vec<Record>) -> Vec<Record> {
    for key in dataset.keys.iter().filter(|key| !key.allows_duplicates) {
        let mut seen = FxHashSet::default();
        records.retain(|record| seen.insert(record.get(key.range.clone()).map(<[u8]>::to_vec)));
    }
    if let Some(prime) = dataset.keys.first() {
        records.sort_by(|a, b| a.get(prime.range.clone()).cmp(&b.get(prime.range.clone())));
    }
    records
}

pub fn part_of(area: &Place, bytes: &Range<usize>) -> Place {
    Place { address: area.address + bytes.start, length: bytes.len(), ..area.clone() }
}

/// A record whose text and numbers are all ones.
fn plain_record(program: &Program, dataset: usize) -> Record {
    let described = &program.datasets[dataset];
    let mut record = vec![b' '; described.max_length()];
    for field in described.layout.fields_by(|_| 0).into_iter().filter(|field| !field.is_filler()) {
        let Some(bytes) = record.get_mut(field.range()) else { continue };
        match &field.format {
            Format::Number(number) => number.encode(&Decimal::from(1), bytes),
            _ => bytes.fill(b'1'),
        }
    }
    record
}

/// One plain record in each input.
pub fn plain_scenario(program: &Program) -> Scenario {
    let inputs =
        program.datasets.iter().enumerate().filter(|(_, each)| each.is_input && each.channel != Channel::Clock);
    let inputs = inputs.map(|(index, dataset)| (dataset.channel.clone(), vec![plain_record(program, index)]));
    Scenario { inputs: inputs.collect(), ..Scenario::default() }
}

/// Runs a scenario made of plain records, to see how the program treats a pattern of keys.
pub fn probe<T>(
    program: &Program,
    watched: &[usize],
    make: impl FnOnce(&Draft) -> Scenario,
    judge: impl FnOnce(&Trace) -> T,
) -> T {
    let mut mask = vec![false; program.code.len()];
    watched.iter().for_each(|&at| mask[at] = true);
    let plain = plain_scenario(program);
    let corpus = Corpus::new(program, [&plain], &mask);
    let scenario = make(&Draft { corpus: &corpus, base: &corpus.traces[0], pick: Pick::First });
    judge(&corpus.trace(&scenario))
}
