//! The differences between what the COBOL and the Java did in one scenario.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::excuse::{excused, unset_in};
use super::record::{Change, Row, changes, padded};
use super::{Rules, align};
use crate::data::{Field, ItemId, Layout, Misfit, RecordFormat, count, hex, trim_spaces};
use crate::scenario::{Channel, End, Outcome};

/// A program that writes without end must not fill the memory with differences.
pub const MAX_LISTED_PER_OUTPUT: usize = 20_000;

/// How to read one output. Standard output is `Lines` with an empty layout.
#[derive(Debug, Clone)]
pub struct OutputSpec {
    pub channel: Channel,
    pub format: RecordFormat,
    pub layout: Layout,
    /// The primary key of an indexed file.
    pub key: Option<Range<usize>>,
    pub rules: Rules,
}

impl OutputSpec {
    pub fn records<'o>(&self, outcome: &'o Outcome) -> Vec<&'o [u8]> {
        outcome.outputs.get(&self.channel).map_or(Vec::new(), |file| self.format.split(file))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// How the run ended comes first, then each output in the order of its records.
    pub differences: Vec<Difference>,
    /// Differences past the limit of one output.
    pub unlisted: usize,
    /// Expected records, of all outputs.
    pub records: usize,
    /// Values that differ by no more than their tolerance.
    pub tolerated: usize,
    pub fields: Vec<FieldCount>,
}

impl Comparison {
    pub fn is_equal(&self) -> bool {
        self.differences.is_empty()
    }
}

/// In how many paired records a field was compared, and in how many it differed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldCount {
    pub channel: Channel,
    pub name: Arc<str>,
    pub offset: usize,
    pub item: ItemId,
    pub compared: usize,
    pub differing: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    RunEnd,
    /// Only one side wrote the file.
    MissingFile,
    MissingRecord,
    ExtraRecord,
    /// A record's length, the spaces at the end of a line, or the way the file ends.
    Length,
    /// A field, or bytes that lie in no field.
    Field,
    /// The file was there before the run, and the Java has not emptied it.
    OldRecords,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// Absent for the way the run ended.
    pub channel: Option<Channel>,
    pub kind: Kind,
    /// Counted from 1.
    pub expected_record: Option<usize>,
    pub actual_record: Option<usize>,
    pub field: Option<Arc<str>>,
    /// In the record, from 0.
    pub offset: usize,
    pub length: usize,
    pub item: Option<ItemId>,
    pub expected: Value,
    pub actual: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Value {
    pub shown: String,
    /// The raw bytes.
    pub hex: String,
}

impl Value {
    pub(super) fn new(shown: impl Into<String>, bytes: &[u8]) -> Self {
        Self { shown: shown.into(), hex: hex(bytes) }
    }

    pub(super) fn length(bytes: &[u8]) -> Self {
        Self::new(count(bytes.len(), "byte"), bytes)
    }

    fn file(records: usize) -> Self {
        Self::new(format!("a file of {}", count(records, "record")), &[])
    }

    pub fn bytes(&self) -> Vec<u8> {
        (0..self.hex.len()).step_by(2).filter_map(|at| u8::from_str_radix(self.hex.get(at..at + 2)?, 16).ok()).collect()
    }
}

impl Difference {
    pub fn of_changed_input(channel: &Channel) -> Self {
        let [expected, actual] = ["only reads it", "changes or removes it"].map(|text| Value::new(text, &[]));
        Self::new(Some(channel), Kind::MissingFile, expected, actual)
    }

    /// Present if the Java leaves more records than the COBOL in a file that held old ones.
    pub fn of_old_records(spec: &OutputSpec, expected: &Outcome, actual: &Outcome) -> Option<Self> {
        let counts = [expected, actual].map(|outcome| spec.records(outcome).len());
        let [expected, actual] = counts.map(Value::file);
        (counts[0] < counts[1]).then(|| Self::new(Some(&spec.channel), Kind::OldRecords, expected, actual))
    }

    fn new(channel: Option<&Channel>, kind: Kind, expected: Value, actual: Value) -> Self {
        let (expected_record, actual_record, field, offset, length, item) = Default::default();
        let channel = channel.cloned();
        Self { channel, kind, expected_record, actual_record, field, offset, length, item, expected, actual }
    }
}

/// Compares how the runs ended, and the listed outputs. `own_exit_codes` are those that the COBOL sets itself.
pub fn outcomes(expected: &Outcome, actual: &Outcome, outputs: &[OutputSpec], own_exit_codes: &[i32]) -> Comparison {
    let mut comparison = Comparison::default();
    if !ends_match(&expected.end, &actual.end, own_exit_codes) {
        comparison.differences.push(Difference::new(
            None,
            Kind::RunEnd,
            show_end(&expected.end),
            show_end(&actual.end),
        ));
    }
    for spec in outputs.iter().filter(|spec| !spec.rules.skip) {
        let limit = comparison.differences.len() + MAX_LISTED_PER_OUTPUT;
        let mut output =
            Output { spec, width: spec.layout.end(), limit, counts: FxHashMap::default(), comparison: &mut comparison };
        let bytes = [expected, actual].map(|outcome| match outcome.outputs.get(&spec.channel) {
            None if spec.channel == Channel::Stdout || spec.rules.is_table => Some(&[][..]),
            bytes => bytes.map(Vec::as_slice),
        });
        match bytes {
            [Some(expected_file), Some(actual_file)] => {
                let misfits = |index| actual.misfits.get(&(spec.channel.clone(), index)).map_or(&[][..], Vec::as_slice);
                let unset = expected.unset.get(&spec.channel).map_or(&[][..], Vec::as_slice);
                output.compare(expected_file, actual_file, unset, &misfits);
            }
            [None, None] => {}
            [expected, actual] => {
                let show = |file: Option<&[u8]>| match file {
                    Some(file) => Value::file(spec.format.split(file).len()),
                    None => Value::new("no file", &[]),
                };
                output.add(Kind::MissingFile, (None, None), show(expected), show(actual));
            }
        }
    }
    comparison
}

/// An abend matches an uncaught exception, or an exit code that cannot be taken for a normal end.
pub fn ends_match(expected: &End, actual: &End, own_exit_codes: &[i32]) -> bool {
    // The system keeps only the low byte of an exit code.
    let same = |one: &i32, other: &i32| one.rem_euclid(256) == other.rem_euclid(256);
    match (expected, actual) {
        (End::Exit(expected), End::Exit(actual)) => same(expected, actual),
        (End::Abend(_), End::Abend(_)) => true,
        (End::Abend(_), End::Exit(code)) => ![0, 4].iter().chain(own_exit_codes).any(|normal| same(normal, code)),
        _ => false,
    }
}

fn show_end(end: &End) -> Value {
    let shown = match end {
        End::Exit(code) => format!("return code {code}"),
        End::Abend(message) => format!("abnormal end: {message}"),
        End::Undefined(message) => format!("undefined: {message}"),
        End::TimeLimit => "stopped at the time limit".into(),
        End::OutputLimit => "stopped at the output limit".into(),
    };
    Value::new(shown, &[])
}

struct Output<'a> {
    spec: &'a OutputSpec,
    /// The length of the layout.
    width: usize,
    limit: usize,
    /// Where the count of the item at an offset is, in the comparison.
    counts: FxHashMap<(ItemId, usize), usize>,
    comparison: &'a mut Comparison,
}

impl Output<'_> {
    fn compare<'m>(
        &mut self,
        expected_file: &[u8],
        actual_file: &[u8],
        unset: &[Range<usize>],
        misfits: &dyn Fn(usize) -> &'m [Misfit],
    ) {
        let OutputSpec { format, key, rules, .. } = self.spec;
        let [expected, actual] = [expected_file, actual_file].map(|file| format.split(file));
        self.comparison.records += expected.len();
        let [left, right] =
            [&expected, &actual].map(|all| all.iter().map(|record| self.normalized(record)).collect::<Vec<_>>());
        let [left, right] = [&left, &right].map(|all| all.iter().map(|record| &**record).collect::<Vec<_>>());
        let in_order = |left: &[&[u8]], right: &[&[u8]]| match key {
            Some(key) if left != right => align::by_key(left, right, key),
            _ => align::by_content(left, right),
        };
        let pairs = match rules.any_order {
            true => align::in_any_order(&left, &right, key.as_ref().unwrap_or(&(0..0)), in_order),
            false => in_order(&left, &right),
        };
        let none = || Value::new("no record", &[]);
        let whole = |bytes, misfits| Row { bytes, misfits }.show_whole(rules);
        for pair in pairs {
            match pair {
                (Some(one), Some(other)) => {
                    let unset = unset_in(expected[one], expected_file, unset);
                    self.records(pair, left[one], &unset, Row { bytes: right[other], misfits: misfits(other) })
                }
                (Some(one), None) => _ = self.add(Kind::MissingRecord, pair, whole(expected[one], &[]), none()),
                (None, Some(other)) => {
                    _ = self.add(Kind::ExtraRecord, pair, none(), whole(actual[other], misfits(other)))
                }
                (None, None) => {}
            }
        }
        if rules.is_padded || expected_file == actual_file {
            return;
        }
        let is_whole = |file: &[u8]| file.is_empty() || file.ends_with(b"\n");
        let last = (expected.len().checked_sub(1), actual.len().checked_sub(1));
        if *format == RecordFormat::Lines && is_whole(expected_file) != is_whole(actual_file) {
            let show = |file| Value::new(if is_whole(file) { "a last line end" } else { "no last line end" }, &[]);
            self.add(Kind::Length, last, show(expected_file), show(actual_file));
        } else if left == right && expected_file.len() != actual_file.len() && !rules.normalizes() {
            // Only what lies between the records differs.
            let show = |file: &[u8]| Value::new(format!("a file of {}", count(file.len(), "byte")), &[]);
            self.add(Kind::Length, last, show(expected_file), show(actual_file));
        }
    }

    fn is_padded(&self) -> bool {
        self.spec.rules.is_padded || self.spec.format == RecordFormat::Lines
    }

    /// The record as far as the rules compare it.
    fn normalized<'r>(&self, record: &'r [u8]) -> Cow<'r, [u8]> {
        let rules = &self.spec.rules;
        if !rules.normalizes() {
            return if rules.is_padded { trim_spaces(record) } else { record }.into();
        }
        let mut own = padded(record, if self.is_padded() { self.width } else { 0 }).into_owned();
        rules.normalize(&self.spec.layout.fields_of(&own), &mut own);
        if self.is_padded() {
            let trailing_spaces = if rules.is_padded { 0 } else { record.len() - trim_spaces(record).len() };
            own.resize(trim_spaces(&own).len() + trailing_spaces, b' ');
        }
        own.into()
    }

    fn records(&mut self, pair: align::Pair, expected: &[u8], unset: &[Range<usize>], actual: Row) {
        let width = if self.is_padded() { self.width.max(expected.len()).max(actual.bytes.len()) } else { 0 };
        let left = padded(expected, width);
        let OutputSpec { layout, rules, .. } = self.spec;
        let mut fields = layout.fields_of(&left);
        fields.retain(|field| field.offset < left.len().min(actual.bytes.len().max(width)));
        fields.iter().filter(|field| rules.compares(field)).for_each(|field| self.count(field).compared += 1);
        if expected == actual.bytes && actual.misfits.is_empty() {
            return;
        }
        let excused = excused(expected, actual.bytes, &fields, unset, self.is_padded());
        let (actual, right) = (Row { bytes: &excused, ..actual }, padded(&excused, width));
        if expected.len() != actual.bytes.len() && (!self.is_padded() || left == right) {
            self.add(Kind::Length, pair, Value::length(expected), Value::length(actual.bytes));
        }
        let rows = [Row { bytes: &left, misfits: &[] }, Row { bytes: &right, ..actual }];
        for change in changes(&fields, rows, rules) {
            if change.is_tolerated(rules) {
                self.comparison.tolerated += 1;
                continue;
            }
            let [expected, actual] = change.show(rules);
            let Change { field, range, .. } = change;
            field.inspect(|field| self.count(field).differing += 1);
            if let Some(difference) = self.add(Kind::Field, pair, expected, actual) {
                (difference.offset, difference.length) = (range.start, range.len());
                (difference.field, difference.item) = field.map(|field| (field.name.clone(), field.item)).unzip();
            }
        }
    }

    fn count(&mut self, field: &Field) -> &mut FieldCount {
        let counts = &mut self.comparison.fields;
        let at = *self.counts.entry(field.id()).or_insert_with(|| {
            let (channel, name) = (self.spec.channel.clone(), field.name.clone());
            counts.push(FieldCount {
                channel,
                name,
                offset: field.offset,
                item: field.item,
                compared: 0,
                differing: 0,
            });
            counts.len() - 1
        });
        &mut counts[at]
    }

    fn add(&mut self, kind: Kind, pair: align::Pair, expected: Value, actual: Value) -> Option<&mut Difference> {
        if self.comparison.differences.len() >= self.limit {
            self.comparison.unlisted += 1;
            return None;
        }
        self.comparison.differences.push(Difference {
            expected_record: pair.0.map(|at| at + 1),
            actual_record: pair.1.map(|at| at + 1),
            length: expected.hex.len().max(actual.hex.len()) / 2,
            ..Difference::new(Some(&self.spec.channel), kind, expected, actual)
        });
        self.comparison.differences.last_mut()
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::data::{Format, NumberFormat};

    fn spec(format: RecordFormat) -> OutputSpec {
        let field = |name: &str, offset, length, format| {
            Layout::Field(Field { name: name.into(), offset, length, format, item: offset })
        };
        let amount = Format::Number(NumberFormat::zoned(3, 2, true));
        let layout = Layout::Sequence(vec![field("ID", 0, 2, Format::TEXT), field("AMOUNT", 2, 3, amount)]);
        OutputSpec { channel: Channel::File("OUT".into()), format, layout, key: None, rules: Rules::default() }
    }

    fn compare(spec: OutputSpec, expected: &[u8], actual: &[u8]) -> Comparison {
        let outcome =
            |file: &[u8]| Outcome { outputs: [(spec.channel.clone(), file.to_vec())].into(), ..Outcome::default() };
        outcomes(&outcome(expected), &outcome(actual), std::slice::from_ref(&spec), &[])
    }

    fn places(comparison: &Comparison) -> Vec<(Kind, Option<usize>, Option<usize>)> {
        comparison.differences.iter().map(|found| (found.kind, found.expected_record, found.actual_record)).collect()
    }

    #[test]
    fn a_field_is_shown_decoded_and_counted() {
        let comparison = compare(spec(RecordFormat::Fixed(5)), b"AA12CBB12C", b"AA12CBB12L");
        let [difference] = &comparison.differences[..] else { panic!("{comparison:?}") };
        assert_eq!((difference.field.as_deref(), difference.offset, difference.length), (Some("AMOUNT"), 2, 3));
        assert_eq!((&*difference.expected.shown, &*difference.actual.shown), ("1.23", "-1.23"));
        assert_eq!(difference.actual.bytes(), b"12L");
        let counts: Vec<_> = comparison.fields.iter().map(|field| (field.compared, field.differing)).collect();
        assert_eq!(counts, [(2, 0), (2, 1)]);
    }

    #[test]
    fn a_missing_record_among_changed_ones_is_one_difference() {
        let comparison = compare(spec(RecordFormat::Fixed(5)), b"AA111BB222CC333", b"AA112CC334");
        let expected =
            [(Kind::Field, Some(1), Some(1)), (Kind::MissingRecord, Some(2), None), (Kind::Field, Some(3), Some(2))];
        assert_eq!(places(&comparison), expected);
    }

    #[test]
    fn a_change_among_repeated_records_is_no_move() {
        let comparison = compare(spec(RecordFormat::Fixed(5)), b"AA111AA111AA111", b"AA111AA112AA111");
        assert_eq!(places(&comparison), [(Kind::Field, Some(2), Some(2))]);
    }

    #[test]
    fn keyed_records_pair_only_with_their_key() {
        let keyed = OutputSpec { key: Some(0..2), ..spec(RecordFormat::Fixed(5)) };
        let expected =
            [(Kind::MissingRecord, Some(1), None), (Kind::ExtraRecord, None, Some(1)), (Kind::Field, Some(2), Some(2))];
        assert_eq!(places(&compare(keyed, b"AA111CC333", b"AB111CC334")), expected);
    }

    #[test]
    fn any_other_bytes_are_a_difference() {
        let mut random = rand_pcg::Pcg32::seed_from_u64(1);
        for round in 0..20_000 {
            let format = [RecordFormat::Fixed(7), RecordFormat::Lines, RecordFormat::Variable][round % 3];
            let byte = |random: &mut rand_pcg::Pcg32| b"A1 \n\r\0\x05"[random.random_range(0..7)];
            let records: Vec<Vec<u8>> = (0..random.random_range(0..4))
                .map(|_| (0..random.random_range(0..8)).map(|_| byte(&mut random)).collect())
                .collect();
            let expected = format.join(&records);
            let mut actual = expected.clone();
            let at = random.random_range(0..=actual.len());
            let end = actual.len().min(at + random.random_range(0..5));
            actual.splice(at..end, (0..random.random_range(0..2)).map(|_| byte(&mut random)).collect::<Vec<_>>());
            let spec = OutputSpec { key: (round % 2 == 0).then_some(0..2), ..spec(format) };
            assert_eq!(compare(spec, &expected, &actual).is_equal(), expected == actual, "{expected:?} {actual:?}");
        }
    }

    #[test]
    fn an_empty_file_is_not_an_absent_one() {
        let spec = spec(RecordFormat::Lines);
        let empty = Outcome { outputs: [(spec.channel.clone(), Vec::new())].into(), ..Outcome::default() };
        assert_eq!(places(&outcomes(&Outcome::default(), &empty, &[spec], &[])), [(Kind::MissingFile, None, None)]);
    }

    #[test]
    fn an_abend_matches_only_an_abnormal_end() {
        let abend = End::Abend("S0C7".into());
        let matching: Vec<_> = [0, 1, 4, 8, 12].map(|code| ends_match(&abend, &End::Exit(code), &[8])).into();
        assert_eq!(matching, [false, true, false, false, true]);
        assert!(ends_match(&abend, &End::Abend("Exception".into()), &[]));
        assert!(!ends_match(&End::Exit(1), &abend, &[]) && !ends_match(&abend, &End::TimeLimit, &[]));
    }
}
