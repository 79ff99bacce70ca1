//! Where two records differ.

use std::borrow::Cow;
use std::ops::Range;

use super::{Rules, Value};
use crate::data::{Decimal, Field, Format, Misfit, printable, trim_spaces};

/// As much of the range as the record has.
pub fn part<'a>(record: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    &record[range.start.min(record.len())..range.end.min(record.len())]
}

/// The line with spaces up to the length.
pub fn padded(line: &[u8], length: usize) -> Cow<'_, [u8]> {
    let mut line = Cow::Borrowed(line);
    if line.len() < length {
        line.to_mut().resize(length, b' ');
    }
    line
}

/// A native record, and what was lost in making it one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row<'a> {
    pub bytes: &'a [u8],
    pub misfits: &'a [Misfit],
}

impl Row<'_> {
    pub fn show_whole(self, rules: &Rules) -> Value {
        let strays =
            self.misfits.iter().filter(|misfit| misfit.range.is_empty()).filter_map(|misfit| misfit.text.clone());
        let text = trim_spaces(self.bytes);
        let own = if text.is_empty() { "a blank record".into() } else { show_text(text, rules) };
        let parts: Vec<String> = [own].into_iter().chain(strays).collect();
        Value::new(parts.join(" and "), self.bytes)
    }
}

/// What one side has in one place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    Bytes(&'a [u8]),
    /// A value that the field cannot hold.
    Unfit(&'a str),
    Absent,
}

pub struct Change<'a> {
    /// Absent for bytes that lie in no field, and for a column that stands for none: that has an empty range.
    pub field: Option<&'a Field>,
    pub range: Range<usize>,
    /// Expected, then actual.
    pub cells: [Cell<'a>; 2],
}

impl Change<'_> {
    pub fn numbers(&self) -> Option<[Decimal; 2]> {
        let format = &self.field.filter(|field| field.format.precision().is_some())?.format;
        let [expected, actual] = self.cells.map(|cell| match cell {
            Cell::Bytes(bytes) => format.value(bytes),
            Cell::Unfit(text) => Decimal::from_cell(text.trim()),
            Cell::Absent => None,
        });
        Some([expected?, actual?])
    }

    pub fn is_tolerated(&self, rules: &Rules) -> bool {
        let is_within = |tolerance| self.numbers().is_some_and(|[one, other]| &one.subtract(&other).abs() <= tolerance);
        self.field.and_then(|field| rules.tolerance(field)).is_some_and(is_within)
    }

    pub fn show(&self, rules: &Rules) -> [Value; 2] {
        self.cells.map(|cell| match (cell, self.field.map(|field| &field.format)) {
            (Cell::Bytes(bytes), None) => Value::new(show_text(trim_spaces(bytes), rules), bytes),
            (Cell::Bytes(bytes), Some(Format::Text { .. })) => Value::new(show_text(bytes, rules), bytes),
            (Cell::Bytes(bytes), Some(format)) => Value::new(format.show(bytes), bytes),
            (Cell::Unfit(text), None) if self.range.is_empty() => Value::new(printable(text.as_bytes()), &[]),
            (Cell::Unfit(text), _) => {
                Value::new(format!("'{}' (does not fit)", printable(text.as_bytes())), text.as_bytes())
            }
            (Cell::Absent, None) => Value::new("no such field", &[]),
            (Cell::Absent, _) => Value::new("no column or key", &[]),
        })
    }
}

fn show_text(bytes: &[u8], rules: &Rules) -> String {
    let text = rules.encoding.read(bytes).filter(|_| !bytes.contains(&0xFF));
    // A no-break space would look like a space.
    Format::TEXT.show(text.as_deref().map_or(bytes, str::as_bytes)).replace('\u{A0}', "\\u{A0}")
}

/// Each field that differs, each differing run of bytes that lies in no field, and each misfit of only one side.
/// The fields are in the order of their offsets. Bytes that only one record has are not looked at.
pub fn changes<'a>(fields: &[&'a Field], rows: [Row<'a>; 2], rules: &Rules) -> Vec<Change<'a>> {
    let length = rows[0].bytes.len().min(rows[1].bytes.len());
    let cell = |misfit: &'a Misfit| misfit.text.as_deref().map_or(Cell::Absent, Cell::Unfit);
    let mut found = Vec::new();
    let mut check = |field: Option<&'a Field>, range: Range<usize>| {
        if range.start >= range.end || !field.is_none_or(|field| rules.compares(field)) {
            return;
        }
        let overlaps = |misfit: &&Misfit| misfit.range.start < range.end && range.start < misfit.range.end;
        let cells = rows
            .map(|row| row.misfits.iter().find(overlaps).map_or(Cell::Bytes(part(&row.bytes[..length], &range)), cell));
        if cells[0] != cells[1] {
            found.push(Change { field, range, cells });
        }
    };
    let mut covered = 0;
    for &field in fields {
        check(None, covered..field.offset);
        check(Some(field), field.range());
        covered = covered.max(field.range().end);
    }
    check(None, covered..length);
    for side in 0..2 {
        let is_stray = |misfit: &&Misfit| misfit.range.is_empty() && !rows[1 - side].misfits.contains(misfit);
        for misfit in rows[side].misfits.iter().filter(is_stray) {
            let mut cells = [Cell::Absent; 2];
            cells[side] = cell(misfit);
            found.push(Change { field: None, range: 0..0, cells });
        }
    }
    found
}
