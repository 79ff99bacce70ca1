//! What a run of the model did at the instructions that the required items are about.

use std::cmp::Ordering;
use std::ops::Range;

use super::key::KeyValue;
use crate::data::NumberFormat;
use crate::model::{self, Note, Number, Observer, Run};
use crate::program::ir::{Check, FileAction, FileOp, Op};
use crate::program::{OutcomeId, Program};
use crate::scenario::{Record, Scenario};

const STEPS_PER_RUN: u64 = 100_000;
const STEPS_PER_RECORD: u64 = 5_000;
const MAX_EVENTS: usize = 500_000;

#[derive(Debug)]
pub enum Event {
    /// The program asks for its next record, which ends the work on the last one.
    NextRecord,
    Read {
        dataset: usize,
        record: usize,
    },
    Executed(usize),
    Decided(OutcomeId),
    Noted(usize, Note),
    Compared {
        check: usize,
        values: [KeyValue; 2],
        order: Ordering,
    },
    Stored {
        at: usize,
        value: f64,
        overflows: bool,
    },
    Asked {
        at: usize,
        key: Vec<u8>,
    },
}

pub struct Trace<'a> {
    pub program: &'a Program,
    pub scenario: &'a Scenario,
    pub events: Vec<Event>,
    pub run: Run,
    /// For each data set, how far it was read.
    pub read: Vec<usize>,
}

impl<'a> Trace<'a> {
    /// `watched` tells for each instruction whether it leaves events.
    pub fn of(program: &'a Program, scenario: &'a Scenario, watched: &[bool]) -> Self {
        let mut recorder =
            Recorder { program, watched, at: 0, events: Vec::new(), read: vec![0; program.datasets.len()] };
        let limit = STEPS_PER_RUN + STEPS_PER_RECORD * scenario.record_count() as u64;
        let run = model::run(program, scenario, None, limit, &mut recorder);
        Self { program, scenario, events: recorder.events, run, read: recorder.read }
    }

    pub fn records(&self, dataset: usize) -> &'a [Record] {
        self.scenario.records(&self.program.datasets[dataset].channel)
    }

    pub fn records_read(&self, dataset: usize) -> &'a [Record] {
        &self.records(dataset)[..self.read[dataset]]
    }

    pub fn read_all(&self, dataset: usize) -> bool {
        self.read[dataset] == self.records(dataset).len()
    }

    /// How often any of these instructions ran.
    pub fn count(&self, instructions: &[usize]) -> usize {
        self.events.iter().filter(|event| event.is_any_of(instructions)).count()
    }

    pub fn ran(&self, instructions: &[usize]) -> bool {
        self.events.iter().any(|event| event.is_any_of(instructions))
    }

    /// The events from each request for a record to the next.
    pub fn turns(&self) -> impl Iterator<Item = &[Event]> {
        self.events.split(|event| matches!(event, Event::NextRecord))
    }

    /// The records written to files, and the lines displayed.
    pub fn written(&self) -> usize {
        let outputs =
            self.program.datasets.iter().filter_map(|each| Some((each, self.run.outcome.outputs.get(&each.channel)?)));
        outputs.map(|(dataset, bytes)| dataset.format.split(bytes).len()).sum()
    }
}

impl Event {
    pub fn is_any_of(&self, instructions: &[usize]) -> bool {
        matches!(self, Self::Executed(at) if instructions.contains(at))
    }
}

struct Recorder<'a> {
    program: &'a Program,
    watched: &'a [bool],
    at: usize,
    events: Vec<Event>,
    read: Vec<usize>,
}

impl Recorder<'_> {
    #[inline]
    fn note(&mut self, event: impl FnOnce() -> Event) {
        if self.watched[self.at] && self.events.len() < MAX_EVENTS {
            self.events.push(event());
        }
    }
}

impl Observer for Recorder<'_> {
    #[inline]
    fn executing(&mut self, at: usize) {
        self.at = at;
        if matches!(&self.program.code[at].op, Op::File(op) if matches!(op.action, FileAction::Read { key: None, .. }))
        {
            self.events.push(Event::NextRecord);
        }
        self.note(|| Event::Executed(at));
    }

    fn decided(&mut self, outcome: OutcomeId) {
        self.note(|| Event::Decided(outcome));
    }

    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        self.note(|| Event::Compared {
            check: check.id,
            values: [left, right].map(|number| KeyValue::Number(number.value.clone())),
            order: left.value.cmp(&right.value),
        });
    }

    fn compared_texts(
        &mut self,
        check: &Check,
        memory: &[u8],
        left: Range<usize>,
        right: Range<usize>,
        order: Ordering,
    ) {
        self.note(|| Event::Compared {
            check: check.id,
            values: [left, right].map(|bytes| KeyValue::text(&memory[bytes])),
            order,
        });
    }

    fn storing(&mut self, at: usize, Number { value, .. }: &Number, precision: NumberFormat) {
        self.note(|| {
            let value = value.to_f64();
            Event::Stored { at, value, overflows: value.abs() >= ceiling(precision) }
        });
    }

    fn noted(&mut self, at: usize, note: Note) {
        self.note(|| Event::Noted(at, note));
    }

    fn read(&mut self, dataset: usize, record: usize) {
        self.read[dataset] = self.read[dataset].max(record + 1);
        self.events.push(Event::Read { dataset, record });
    }

    fn keyed(&mut self, at: usize, _: &FileOp, _: usize, memory: &[u8], bytes: Range<usize>) {
        self.note(|| Event::Asked { at, key: memory[bytes].to_vec() });
    }
}

/// The least value that a format cannot hold.
pub fn ceiling(format: NumberFormat) -> f64 {
    (format.max() as f64 + 1.0) / 10_f64.powi(format.scale.into())
}
