//! Counts differences. Tallies add up to the same whichever thread saw which records.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::Job;
use super::batch::Record;
use super::pattern::Pattern;
use super::side::Reader;
use crate::compare::Value;
use crate::compare::record::{Cell, Change, Row, changes, padded};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Example {
    pub expected_record: Option<u64>,
    pub actual_record: Option<u64>,
    pub key: Option<String>,
    pub expected: Option<Value>,
    pub actual: Option<Value>,
}

impl Example {
    fn number(&self) -> u64 {
        self.expected_record.or(self.actual_record).unwrap_or(0)
    }
}

/// How often something was seen, and the first records in which it was.
#[derive(Default)]
pub struct Seen {
    pub count: u64,
    pub examples: Vec<Example>,
}

impl Seen {
    /// Counts the record if it would be no example, and says so.
    pub fn count_unseen(&mut self, number: u64, limit: usize) -> bool {
        let is_late = self.examples.len() >= limit && self.examples.last().is_none_or(|last| last.number() < number);
        self.count += u64::from(is_late);
        is_late
    }

    fn add(&mut self, number: u64, limit: usize, example: impl FnOnce() -> Example) {
        if !self.count_unseen(number, limit) {
            self.merge(Self { count: 1, examples: vec![example()] }, limit);
        }
    }

    fn merge(&mut self, other: Self, limit: usize) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.sort_by_key(Example::number);
        self.examples.truncate(limit);
    }
}

/// Where in the record something differs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Field { offset: usize, length: usize, name: Arc<str> },
    Outside,
    Length,
    Stray,
}

#[derive(Default)]
pub struct Tally {
    pub equal: u64,
    pub differing: u64,
    /// Values, and not records.
    pub tolerated: u64,
    /// The missing records, then the extra ones.
    pub lone: [Seen; 2],
    pub places: BTreeMap<Place, (Seen, Pattern)>,
}

impl Tally {
    /// Counts a pair of records, or one that has no partner.
    pub fn add(&mut self, job: &Job, [left, right]: &mut [Reader; 2], records: [Option<Record>; 2]) {
        let (rules, limit) = (&job.rules, job.request.examples);
        let [expected_record, actual_record] = records.map(|record| record.map(|record| record.number));
        let number = expected_record.or(actual_record).unwrap_or(0);
        let example = |row: Row, [expected, actual]: [Option<Value>; 2]| {
            let key = |field| {
                let cell = Cell::Bytes(crate::data::Field::bytes(field, row.bytes));
                let [value, _] = Change { field: Some(field), range: field.range(), cells: [cell; 2] }.show(rules);
                value.shown
            };
            let key = Some(job.keys.iter().map(key).collect::<Vec<_>>().join(", ")).filter(|key| !key.is_empty());
            Example { expected_record, actual_record, key, expected, actual }
        };
        let rows =
            match [records[0].map(|record| left.read(record.raw)), records[1].map(|record| right.read(record.raw))] {
                [Some(expected), Some(actual)] => [expected, actual],
                [Some(row), None] => {
                    return self.lone[0].add(number, limit, || example(row, [Some(row.show_whole(rules)), None]));
                }
                [None, Some(row)] => {
                    return self.lone[1].add(number, limit, || example(row, [None, Some(row.show_whole(rules))]));
                }
                [None, None] => return,
            };
        let width = if rules.is_padded { rows[0].bytes.len().max(rows[1].bytes.len()) } else { 0 };
        let bytes = rows.map(|row| padded(row.bytes, width));
        let rows = [0, 1].map(|side| Row { bytes: &bytes[side], ..rows[side] });
        let mut counted = Vec::new();
        if bytes[0].len() != bytes[1].len() {
            let values = || bytes.each_ref().map(|bytes| Some(Value::length(bytes)));
            self.places.entry(Place::Length).or_default().0.add(number, limit, || example(rows[0], values()));
            counted.push(Place::Length);
        }
        for change in changes(&job.request.schema.fields_of(&bytes[0]), rows, rules) {
            let place = match change.field {
                Some(field) => Place::Field { offset: field.offset, length: field.length, name: field.name.clone() },
                None if change.range.is_empty() => Place::Stray,
                None => Place::Outside,
            };
            if change.is_tolerated(rules) {
                self.tolerated += 1;
            } else if change.field.is_some() || !counted.contains(&place) {
                let (seen, pattern) = self.places.entry(place.clone()).or_default();
                seen.add(number, limit, || example(rows[0], change.show(rules).map(Some)));
                pattern.merge(Pattern::of(&change));
                counted.push(place);
            }
        }
        *(if counted.is_empty() { &mut self.equal } else { &mut self.differing }) += 1;
    }

    pub fn merge(&mut self, other: Self, limit: usize) {
        self.equal += other.equal;
        self.differing += other.differing;
        self.tolerated += other.tolerated;
        self.lone.iter_mut().zip(other.lone).for_each(|(own, other)| own.merge(other, limit));
        for (place, (seen, pattern)) in other.places {
            let own = self.places.entry(place).or_default();
            own.0.merge(seen, limit);
            own.1.merge(pattern);
        }
    }
}
