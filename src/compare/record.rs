//! Where two records differ.

use std::borrow::Cow;
use std::ops::Range;

use crate::data::Field;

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

/// Each field that differs, and each differing run of bytes that lies in no field.
/// The fields are in the order of their offsets. Bytes that only one record has are not looked at.
pub fn differing<'f>(fields: &[&'f Field], expected: &[u8], actual: &[u8]) -> Vec<(Option<&'f Field>, Range<usize>)> {
    let length = expected.len().min(actual.len());
    let (expected, actual) = (&expected[..length], &actual[..length]);
    let mut found = Vec::new();
    let mut check = |field, range: Range<usize>| {
        if range.start < range.end && part(expected, &range) != part(actual, &range) {
            found.push((field, range));
        }
    };
    let mut covered = 0;
    for &field in fields {
        check(None, covered..field.offset);
        check(Some(field), field.range());
        covered = covered.max(field.range().end);
    }
    check(None, covered..length);
    found
}
