//! The statements that produced some bytes of an output, with the values that they had.

use std::ops::Range;

use super::STEP_LIMIT;
use crate::compare::{Difference, Kind};
use crate::data::{Format, Transfer, trim_spaces};
use crate::model::{self, Observer};
use crate::program::ir::{FileAction, Op, Place, Value};
use crate::program::{OutcomeId, Program};
use crate::scenario::{Channel, Outcome, Scenario};

const STEPS_SHOWN: usize = 6;
const EVENTS_KEPT: usize = 200_000;
const BYTES_SHOWN: usize = 60;

#[derive(Debug, Clone)]
pub struct Step {
    /// The instruction.
    pub at: usize,
    pub values: Vec<String>,
}

struct Access {
    item: usize,
    format: Format,
    range: Range<usize>,
    bytes: Vec<u8>,
}

/// One execution of an instruction.
#[derive(Default)]
struct Event {
    at: usize,
    reads: Vec<Access>,
    writes: Vec<Access>,
    outcome: Option<OutcomeId>,
    /// The length of standard output after it.
    displayed: usize,
}

struct Recorder<'p> {
    program: &'p Program,
    events: Vec<Event>,
    current: Event,
}

impl Access {
    fn new(place: &Place, range: Range<usize>, memory: &[u8]) -> Self {
        let bytes = memory.get(range.clone()).unwrap_or_default().to_vec();
        Self { item: place.item, format: place.format.clone(), range, bytes }
    }
}

impl Observer for Recorder<'_> {
    fn executing(&mut self, at: usize) {
        self.current = Event { at, ..Event::default() };
    }

    fn decided(&mut self, outcome: OutcomeId) {
        self.current.outcome = Some(outcome);
    }

    fn located(&mut self, place: &Place, bytes: Range<usize>, memory: &[u8]) {
        let op = &self.program.code[self.current.at].op;
        let is_target = op.targets(self.program).iter().any(|target| std::ptr::eq(*target, place));
        let is_updated = matches!(op, Op::Inspect(_)) || matches!(op, Op::Compute(each) if each.operator.is_some());
        if is_target && !matches!(op, Op::Call { .. }) {
            self.current.writes.push(Access::new(place, bytes.clone(), memory));
        }
        if (!is_target || is_updated) && self.current.reads.iter().all(|read| read.range != bytes) {
            self.current.reads.push(Access::new(place, bytes, memory));
        }
    }

    fn executed(&mut self, memory: &[u8], displayed: usize) {
        let mut event = Event { displayed, ..std::mem::take(&mut self.current) };
        if let Op::File(op) = &self.program.code[event.at].op {
            let area = &self.program.files[op.file].area;
            let record = Access::new(area, area.range(), memory);
            match op.action {
                FileAction::Read { .. } => event.writes.push(record),
                FileAction::Write { .. } | FileAction::Rewrite { .. } => event.reads = vec![record],
                _ => {}
            }
        }
        for write in &mut event.writes {
            write.bytes = memory.get(write.range.clone()).unwrap_or_default().to_vec();
        }
        if self.events.len() < EVENTS_KEPT {
            self.events.push(event);
        }
    }
}

/// The statement at `suspect` comes first, then those behind the difference, from the output backwards.
pub fn trace(program: &Program, scenario: &Scenario, difference: &Difference, suspect: Option<usize>) -> Vec<Step> {
    let mut recorder = Recorder { program, events: Vec::new(), current: Event::default() };
    let run = model::run(program, scenario, None, STEP_LIMIT, &mut recorder);
    let output = recorder.output(difference, &run.outcome);
    let mut found = output.clone().map(|(end, bytes)| recorder.slice(end, bytes)).unwrap_or_default();
    let events = &recorder.events;
    let end = output.map_or(events.len(), |(end, _)| end);
    // The decision that let the value be set, or the record be written, is part of how it came about.
    let is_whole = difference.kind != Kind::Field || difference.channel == Some(Channel::Stdout);
    if is_whole && end < events.len() {
        found.insert(0, end);
    }
    if let Some(guard) = found.first().and_then(|&first| recorder.guard(first)) {
        found.insert(if is_whole { 0 } else { 1 }, guard);
    }
    let mut steps = Vec::new();
    if let Some(at) = suspect {
        let is_it = |index: &usize| events[*index].at == at;
        let nearest = found.iter().copied().chain((0..end).rev()).chain(end..events.len()).find(is_it);
        steps.push(Step { at, values: nearest.map(|index| recorder.values(index)).unwrap_or_default() });
    }
    found.extend((end < events.len()).then_some(end));
    for index in found {
        let at = events[index].at;
        let is_new = steps.iter().all(|step: &Step| program.code[step.at].statement != program.code[at].statement);
        if is_new && steps.len() < STEPS_SHOWN && !program.statement_at(at).tokens.is_empty() {
            steps.push(Step { at, values: recorder.values(index) });
        }
    }
    steps
}

impl Recorder<'_> {
    /// The event that wrote what differs, with the storage that it came from.
    fn output(&self, difference: &Difference, outcome: &Outcome) -> Option<(usize, Vec<Range<usize>>)> {
        let program = self.program;
        let Some(channel) = &difference.channel else {
            return Some((self.events.len(), vec![program.extent(program.modules[0].return_code)]));
        };
        let (dataset, number) = (program.dataset(channel)?, difference.expected_record?);
        let records = program.datasets[dataset].format.split(outcome.outputs.get(channel)?);
        let before = records.get(..number - 1)?;
        if *channel == Channel::Stdout {
            let start: usize = before.iter().map(|line| line.len() + 1).sum();
            let index = self.events.iter().position(|event| event.displayed > start)?;
            return Some((index, self.events[index].reads.iter().map(|read| read.range.clone()).collect()));
        }
        // A printed line may start with a form feed.
        let plain = |record: &[u8]| trim_spaces(record.strip_prefix(b"\x0C").unwrap_or(record)).to_vec();
        let record = plain(records.get(number - 1)?);
        let writes_it = |(_, event): &(usize, &Event)| match &program.code[event.at].op {
            Op::File(op) if matches!(op.action, FileAction::Write { .. } | FileAction::Rewrite { .. }) => {
                program.files[op.file].dataset == Some(dataset) && event.reads[0].bytes.starts_with(&record)
            }
            _ => false,
        };
        let repeats = before.iter().filter(|other| plain(other).starts_with(&record)).count();
        let (index, event) = self.events.iter().enumerate().filter(writes_it).take(repeats + 1).last()?;
        let start = event.reads[0].range.start + difference.offset;
        Some((index, Vec::from_iter((difference.kind == Kind::Field).then_some(start..start + difference.length))))
    }

    /// The events before `end` that the bytes depend on, the latest first.
    fn slice(&self, end: usize, mut wanted: Vec<Range<usize>>) -> Vec<usize> {
        let mut found = Vec::new();
        for (index, event) in self.events[..end].iter().enumerate().rev() {
            let op = &self.program.code[event.at].op;
            let mut sources = Vec::new();
            let mut is_found = false;
            for write in &event.writes {
                for part in take_overlaps(&mut wanted, &write.range) {
                    match (op, event.reads.last()) {
                        (Op::Move { source: Value::Place(_), .. }, Some(read)) if is_byte_copy(read, write) => {
                            let shifted = |at: usize| (read.range.start + at - write.range.start).min(read.range.end);
                            sources.push(shifted(part.start)..shifted(part.end));
                            // A record that is copied whole only passes the bytes on.
                            is_found |= part == write.range && write.format != Format::Group;
                        }
                        _ => is_found = true,
                    }
                }
            }
            if is_found {
                found.push(index);
                sources.extend(event.reads.iter().map(|read| read.range.clone()));
            }
            wanted.extend(sources.into_iter().filter(|source| !source.is_empty()));
            if wanted.is_empty() || found.len() > STEPS_SHOWN * 8 {
                break;
            }
        }
        // Reading a record says least.
        found.sort_by_key(|&index| matches!(self.program.code[self.events[index].at].op, Op::File(_)));
        found
    }

    /// The decision under which an event ran, or else the PERFORM of its paragraph did.
    fn guard(&self, mut index: usize) -> Option<usize> {
        loop {
            let (statement, earlier) = (self.program.statement_at(self.events[index].at), &self.events[..index]);
            if let Some(guard) = statement.guard {
                return earlier.iter().rposition(|event| event.outcome == Some(guard));
            }
            let code = &self.program.paragraphs[statement.paragraph].code;
            let calls_it =
                |event: &Event| matches!(&self.program.code[event.at].op, Op::Perform(it) if code.contains(&it.start));
            index = earlier.iter().rposition(calls_it)?;
        }
    }

    fn values(&self, index: usize) -> Vec<String> {
        let (program, event) = (self.program, &self.events[index]);
        let show = |access: &Access, verb: &str| {
            let name = program.tree[access.item].entry.name.as_ref().filter(|_| access.format != Format::Group)?;
            let bytes = if access.format == Format::TEXT { trim_spaces(&access.bytes) } else { &access.bytes };
            Some(format!("{name} {verb} {}", access.format.show(&bytes[..bytes.len().min(BYTES_SHOWN)])))
        };
        let reads = event.reads.iter().filter_map(|read| show(read, "="));
        let writes = event.writes.iter().filter_map(|write| show(write, "becomes"));
        let outcome = event.outcome.map(|outcome| format!("outcome: {}", program.outcomes[outcome].label));
        reads.chain(writes).chain(outcome).collect()
    }
}

fn is_byte_copy(from: &Access, to: &Access) -> bool {
    matches!(Transfer::between(&from.format, &to.format), Transfer::Bytes { align_right: false })
}

/// Removes and gives the parts of the ranges that lie in `cut`.
fn take_overlaps(ranges: &mut Vec<Range<usize>>, cut: &Range<usize>) -> Vec<Range<usize>> {
    let touched: Vec<_> = ranges.extract_if(.., |range| range.start < cut.end && cut.start < range.end).collect();
    let outside = touched.iter().flat_map(|range| [range.start..cut.start, cut.end..range.end]);
    ranges.extend(outside.filter(|range| !range.is_empty()));
    touched.iter().map(|range| range.start.max(cut.start)..range.end.min(cut.end)).collect()
}
