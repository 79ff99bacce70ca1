//! Keys in input records: where they lie, what they hold, and how to give them values in a known order.

use std::collections::BTreeMap;
use std::ops::Range;

use super::survey::Survey;
use crate::data::{Decimal, Field, Format, NumberFormat, trim_spaces};
use crate::program::ir::Place;
use crate::program::{Origin, Program};
use crate::scenario::{Record, Scenario};

/// The most digits that are written into a key.
const MAX_DIGITS: usize = 18;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyValue {
    Number(Decimal),
    /// Without trailing spaces.
    Text(Vec<u8>),
}

impl KeyValue {
    pub fn text(bytes: &[u8]) -> Self {
        Self::Text(trim_spaces(bytes).to_vec())
    }

    pub fn read(format: &Format, bytes: &[u8]) -> Self {
        let number = format.number().filter(|number| number.length() == bytes.len());
        number.and_then(|number| number.decode(bytes)).map_or_else(|| Self::text(bytes), Self::Number)
    }
}

/// A value for any key, whatever its format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Blank,
    /// Keys ascend with the number. `Nth(0)` is all zeros.
    Nth(usize),
    Nines,
}

/// Ranges that do not overlap: the end of each, by its start.
#[derive(Default)]
pub struct Taken(BTreeMap<usize, usize>);

impl Taken {
    /// Adds a range if it overlaps none, and says whether it did.
    pub fn claim(&mut self, range: &Range<usize>) -> bool {
        let is_free = self.0.range(..range.end).next_back().is_none_or(|(_, &end)| end <= range.start);
        self.0.extend(is_free.then_some((range.start, range.end)));
        is_free
    }
}

/// A field of an input record, or some bytes of one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    pub dataset: usize,
    pub range: Range<usize>,
    pub format: Format,
    /// How many digits it shares with the key that it is compared with.
    pub digits: usize,
}

impl Part {
    pub fn new(dataset: usize, range: Range<usize>, format: Format) -> Self {
        let digits = format.number().map_or(range.len(), |number| number.digits.into());
        Self { dataset, range, format, digits }
    }

    /// The fields in some bytes of a record. Of several descriptions, the first counts.
    pub fn all_in(program: &Program, origin: &Origin) -> Vec<Self> {
        Self::among(program.datasets[origin.dataset].layout.all_fields(), origin)
    }

    /// The same through the survey's index.
    pub fn found_in(survey: &Survey, origin: &Origin) -> Vec<Self> {
        Self::among(survey.fields_in(origin), origin)
    }

    fn among<'f>(fields: impl IntoIterator<Item = &'f Field>, origin: &Origin) -> Vec<Self> {
        let (mut parts, mut taken) = (Vec::new(), Taken::default());
        for field in fields {
            let range = field.offset.max(origin.range.start)..field.range().end.min(origin.range.end);
            if range.is_empty() {
                continue;
            } else if range == origin.range && range == field.range() {
                return vec![Self::new(origin.dataset, range, field.format.clone())];
            } else if taken.claim(&range) {
                let format = if range == field.range() { field.format.clone() } else { Format::TEXT };
                parts.push(Self::new(origin.dataset, range, format));
            }
        }
        parts
    }

    /// Makes two parts take the same values.
    pub fn align(a: &mut Self, b: &mut Self) {
        let (digits, is_number) = (a.digits.min(b.digits), a.format.number().or(b.format.number()).is_some());
        for part in [a, b] {
            if is_number && part.format.number().is_none() && part.range.len() <= MAX_DIGITS {
                part.format = Format::Number(NumberFormat::zoned(part.range.len() as u8, 0, false));
            }
            part.digits = digits;
        }
    }

    pub fn bytes<'r>(&self, record: &'r [u8]) -> &'r [u8] {
        &record[self.range.start.min(record.len())..self.range.end.min(record.len())]
    }

    pub fn value(&self, record: &[u8]) -> KeyValue {
        KeyValue::read(&self.format, self.bytes(record))
    }

    pub fn put(&self, record: &mut Record, value: &KeyValue) {
        record.resize(record.len().max(self.range.end), b' ');
        let bytes = &mut record[self.range.clone()];
        let text = match (value, self.format.number()) {
            (KeyValue::Number(number), Some(format)) => return format.encode(number, bytes),
            (KeyValue::Number(number), None) => {
                format!("{:01$}", number.to_integer(), self.digits.min(999)).into_bytes()
            }
            (KeyValue::Text(text), _) => text.clone(),
        };
        bytes.iter_mut().zip(text.into_iter().chain(std::iter::repeat(b' '))).for_each(|(byte, new)| *byte = new);
    }

    pub fn ranked(&self, rank: Rank) -> KeyValue {
        let limit = 10_i128.pow(self.digits.min(MAX_DIGITS) as u32);
        match (rank, self.format.number()) {
            (Rank::Blank, None) => KeyValue::text(b""),
            (Rank::Blank, Some(_)) => KeyValue::Number(Decimal::ZERO),
            (Rank::Nines, None) => KeyValue::Text(vec![b'9'; self.digits]),
            (Rank::Nines, Some(number)) => KeyValue::Number(Decimal::new(limit - 1, number.scale.into())),
            (Rank::Nth(n), None) => {
                KeyValue::Text(format!("{:01$}", n as i128 % limit, self.digits.min(999)).into_bytes())
            }
            (Rank::Nth(n), Some(number)) => KeyValue::Number(Decimal::new(n as i128 % limit, number.scale.into())),
        }
    }

    pub fn set(&self, record: &mut Record, rank: Rank) {
        self.put(record, &self.ranked(rank));
    }
}

/// One or more parts of the records of one data set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    pub dataset: usize,
    pub parts: Vec<Part>,
}

impl Key {
    /// What a place holds of the records of a data set.
    pub fn behind(survey: &Survey, place: &Place, dataset: usize) -> Self {
        let (origins, mut taken) = (survey.origins(place), Taken::default());
        let parts = origins.iter().filter(|it| it.dataset == dataset).flat_map(|it| Part::found_in(survey, it));
        Self { dataset, parts: parts.filter(|part| taken.claim(&part.range)).collect() }
    }

    pub fn value(&self, record: &[u8]) -> Vec<KeyValue> {
        self.parts.iter().map(|part| part.value(record)).collect()
    }

    /// Its value in each record of a scenario.
    pub fn values(&self, program: &Program, scenario: &Scenario) -> Vec<Vec<KeyValue>> {
        scenario.records(&program.datasets[self.dataset].channel).iter().map(|record| self.value(record)).collect()
    }

    pub fn set(&self, record: &mut Record, rank: Rank) {
        self.parts.iter().for_each(|part| part.set(record, rank));
    }

    pub fn covers(&self, bytes: &Range<usize>) -> bool {
        bytes.clone().all(|offset| self.parts.iter().any(|part| part.range.contains(&offset)))
    }

    /// Why no two records can have the same value, if that is so.
    pub fn uniqueness(&self, program: &Program) -> Option<String> {
        let dataset = &program.datasets[self.dataset];
        let is_unique = dataset.keys.iter().any(|key| !key.allows_duplicates && self.covers(&key.range));
        is_unique.then(|| format!("{} is indexed on this key, which allows no duplicates", dataset.channel))
    }
}
