//! A run with the shadow on: each comparison and store that depends on the input, in terms of that input.

use std::cmp::Ordering;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::domain::Domain;
use crate::data::{Format, NumberFormat, trim_spaces};
use crate::model::{
    self, ByteSource, Note, Number, Observer, Patch, Position, Shadow, Symbolic, Term, TermId, Terms, Variable,
    iso_day_number,
};
use crate::program::ir::{Check, Class, FileOp, Op, Test};
use crate::scenario::Scenario;
use crate::syntax::ast::Relation;

/// Longer operands are records, which no one steers byte by byte.
const LONGEST_TEXT: usize = 512;

/// Some bytes, each with where it came from.
pub type Traced = Vec<(u8, ByteSource)>;

pub enum Event {
    /// `gap` is the left operand less the right one, and `right` is that one, at the same scale.
    Numbers {
        check: usize,
        relation: Relation,
        gap: TermId,
        right: TermId,
    },
    Texts {
        check: usize,
        relation: Relation,
        left: Traced,
        right: Traced,
        order: Ordering,
    },
    Class {
        check: usize,
        class: Class,
        text: Traced,
        is_member: bool,
    },
    Search {
        at: usize,
        text: Traced,
        pattern: Vec<u8>,
    },
    /// A count of characters is compared, and the left operand is so much greater.
    Length {
        check: usize,
        relation: Relation,
        gap: i64,
    },
    /// A STRING has made this text, and left so much room. Below zero, so much did not fit.
    Room {
        at: usize,
        text: Traced,
        left: i64,
    },
    Store {
        at: usize,
        value: Symbolic,
        precision: NumberFormat,
    },
    /// A number that picks a target, a record, or one of so many entries of a table.
    Selector {
        at: usize,
        value: Symbolic,
        entries: usize,
    },
    Divisor {
        at: usize,
        value: TermId,
    },
    Key {
        at: usize,
        dataset: usize,
        key: usize,
        value: Traced,
    },
}

impl Event {
    /// Events at the same place have the same key.
    pub fn place(&self) -> (u8, usize) {
        match *self {
            Self::Numbers { check, .. }
            | Self::Texts { check, .. }
            | Self::Class { check, .. }
            | Self::Length { check, .. } => (0, check),
            Self::Store { at, .. } | Self::Search { at, .. } | Self::Room { at, .. } => (1, at),
            Self::Selector { at, .. } | Self::Divisor { at, .. } | Self::Key { at, .. } => (2, at),
        }
    }

    /// The input bytes in the texts that it is about.
    pub fn characters(&self) -> impl Iterator<Item = (u8, Position)> {
        let texts = match self {
            Self::Texts { left, right, .. } => [&left[..], right],
            Self::Class { text, .. } | Self::Search { text, .. } | Self::Room { text, .. } => [&text[..], &[]],
            _ => [&[][..]; 2],
        };
        texts.into_iter().flatten().filter_map(|&(byte, source)| match source {
            ByteSource::Input(position) => Some((byte, position)),
            _ => None,
        })
    }
}

pub struct Trace {
    pub events: Vec<Event>,
    /// For each event, how many instructions had begun.
    pub step_of: Vec<u64>,
    /// The instruction of each step, from step 1 on.
    pub instructions: Vec<usize>,
    pub terms: Terms,
    /// The first bytes that were taken as a number of this format, and were none.
    pub misread: Option<(Traced, Format)>,
    pub steps: u64,
}

impl Trace {
    pub fn of(domain: &Domain, scenario: &Scenario, patch: Option<&Patch>, step_limit: u64) -> Self {
        let mut tracer = Tracer {
            domain,
            shadow: Shadow::default(),
            events: Vec::new(),
            step_of: Vec::new(),
            instructions: Vec::new(),
            misread: None,
        };
        let run = model::run(domain.program, scenario, patch, step_limit, &mut tracer);
        tracer.end_step();
        Self {
            events: tracer.events,
            step_of: tracer.step_of,
            instructions: tracer.instructions,
            terms: tracer.shadow.terms,
            misread: tracer.misread,
            steps: run.steps,
        }
    }

    /// The numbers of the input that the terms depend on.
    pub fn variables(&self, mut pending: Vec<TermId>) -> Vec<Variable> {
        let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
        while let Some(id) = pending.pop() {
            match self.terms.nodes[id as usize] {
                _ if !seen.insert(id) => {}
                Term::Input(variable) => found.push(variable),
                term => pending.extend(term.operands()),
            }
        }
        found
    }

    /// The bytes of the input that the events compare or select by. A number is there with its first.
    pub fn inputs_of(&self, events: impl Iterator<Item = usize>) -> Vec<Position> {
        let (mut terms, mut positions) = (Vec::new(), Vec::new());
        for event in events {
            let texts = match &self.events[event] {
                Event::Texts { left, right, .. } => vec![left, right],
                Event::Class { text, .. } => vec![text],
                &(Event::Numbers { gap: term, .. } | Event::Selector { value: Symbolic { term, .. }, .. }) => {
                    terms.push(term);
                    continue;
                }
                _ => continue,
            };
            for (_, source) in texts.into_iter().flatten() {
                match *source {
                    ByteSource::Input(position) => positions.push(position),
                    ByteSource::Stored { term, .. } => terms.push(term),
                    _ => {}
                }
            }
        }
        positions.extend(self.variables(terms).into_iter().map(|variable| variable.position));
        positions
    }
}

struct Tracer<'a> {
    domain: &'a Domain<'a>,
    shadow: Shadow,
    events: Vec<Event>,
    step_of: Vec<u64>,
    instructions: Vec<usize>,
    misread: Option<(Traced, Format)>,
}

impl Tracer<'_> {
    fn end_step(&mut self) {
        self.step_of.resize(self.events.len(), self.instructions.len() as u64);
    }

    fn traced(&self, memory: &[u8], bytes: Range<usize>) -> Traced {
        bytes
            .take(LONGEST_TEXT)
            .map(|address| (memory.get(address).copied().unwrap_or(0), self.shadow.source(address)))
            .collect()
    }

    fn depends_on_input(&self, bytes: &Range<usize>) -> bool {
        bytes.clone().take(LONGEST_TEXT).any(|address| self.shadow.source(address) != ByteSource::Fixed)
    }

    /// Two dates are also compared as day numbers, so that one can move and stay within the periods that it is in.
    fn days(&mut self, check: &Check, memory: &[u8], operands: [&Range<usize>; 2]) -> Option<Event> {
        let mut day = |bytes: &Range<usize>| {
            let day = iso_day_number(trim_spaces(&memory[bytes.clone()]))?;
            Some(Number { value: day.into(), symbolic: self.shadow.day(bytes.start, day.into()) })
        };
        let (left, right) = (day(operands[0])?, day(operands[1])?);
        self.numbers(check, &left, &right)
    }

    fn numbers(&mut self, check: &Check, left: &Number, right: &Number) -> Option<Event> {
        let (Test::Numbers(relation, _) | Test::Texts(relation, _)) = check.test else { return None };
        left.symbolic.or(right.symbolic)?;
        let terms = &mut self.shadow.terms;
        let (left, right) = (terms.lift(&left.value, left.symbolic)?, terms.lift(&right.value, right.symbolic)?);
        let gap = terms.aligned(Term::Difference, left, right)?;
        Some(Event::Numbers {
            check: check.id,
            relation,
            gap: gap.term,
            right: terms.rescale(right, gap.scale, false)?.term,
        })
    }
}

impl Observer for Tracer<'_> {
    fn shadow(&mut self) -> Option<&mut Shadow> {
        Some(&mut self.shadow)
    }

    fn executing(&mut self, at: usize) {
        self.end_step();
        self.instructions.push(at);
    }

    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        let event = self.numbers(check, left, right).or_else(|| match check.test {
            Test::Numbers(relation, _) if self.domain.length_checks.contains(&check.id) => {
                Some(Event::Length { check: check.id, relation, gap: left.value.subtract(&right.value).to_integer() })
            }
            _ => None,
        });
        self.events.extend(event);
    }

    fn noted(&mut self, at: usize, note: Note) {
        if let (Note::RoomLeft(left), Op::String(string)) = (note, &self.domain.program.code[at].op)
            && let Some(target) = string.target.place().map(|it| it.range()).filter(|it| self.depends_on_input(it))
        {
            self.events.push(Event::Room { at, text: self.traced(&[], target), left });
        }
    }

    fn compared_texts(
        &mut self,
        check: &Check,
        memory: &[u8],
        left: Range<usize>,
        right: Range<usize>,
        order: Ordering,
    ) {
        if let Test::Texts(relation, _) = check.test
            && (self.depends_on_input(&left) || self.depends_on_input(&right))
        {
            let days = self.days(check, memory, [&left, &right]);
            self.events.push(Event::Texts {
                check: check.id,
                relation,
                left: self.traced(memory, left),
                right: self.traced(memory, right),
                order,
            });
            self.events.extend(days);
        }
    }

    fn classified(&mut self, check: &Check, memory: &[u8], bytes: Range<usize>, is_member: bool) {
        if let Test::Class(class) = &check.test
            && self.depends_on_input(&bytes)
        {
            self.events.push(Event::Class {
                check: check.id,
                class: class.clone(),
                text: self.traced(memory, bytes),
                is_member,
            });
        }
    }

    fn searching(&mut self, at: usize, memory: &[u8], text: Range<usize>, pattern: Range<usize>) {
        if self.depends_on_input(&text) {
            self.events.push(Event::Search { at, text: self.traced(memory, text), pattern: memory[pattern].to_vec() });
        }
    }

    fn storing(&mut self, at: usize, number: &Number, precision: NumberFormat) {
        self.events.extend(number.symbolic.map(|value| Event::Store { at, value, precision }));
    }

    fn selecting(&mut self, at: usize, number: &Number) {
        self.events.extend(number.symbolic.map(|value| Event::Selector { at, value, entries: 0 }));
    }

    fn indexing(&mut self, at: usize, index: &Number, entries: usize) {
        self.events.extend(index.symbolic.map(|value| Event::Selector { at, value, entries }));
    }

    fn dividing(&mut self, at: usize, divisor: &Number) {
        self.events.extend(divisor.symbolic.map(|value| Event::Divisor { at, value: value.term }));
    }

    fn misread(&mut self, bytes: Range<usize>, format: &Format) {
        if self.misread.is_none() {
            self.misread = Some((self.traced(&[], bytes), format.clone()));
        }
    }

    fn inserted(&mut self, at: usize, dataset: usize, memory: &[u8], key: Range<usize>) {
        self.events.push(Event::Key { at, dataset, key: 0, value: self.traced(memory, key) });
    }

    fn keyed(&mut self, at: usize, op: &FileOp, key: usize, memory: &[u8], bytes: Range<usize>) {
        if let Some(dataset) = self.domain.program.files[op.file].dataset {
            self.events.push(Event::Key { at, dataset, key, value: self.traced(memory, bytes) });
        }
    }
}
