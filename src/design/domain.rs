//! The input domain: which records are valid, and what the program's own text says about each field.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::features::is_ordering;
use super::lengths::length_checks;
use super::pieces::Pieces;
use crate::data::{Decimal, Field, Format, ItemId, RangeIndex, RecordFormat, convert, fill, trim_spaces};
use crate::model::day_number;
use crate::program::cics::Cics;
use crate::program::ir::{Class, Constant, FileAction, Op, Place, Test, Value};
use crate::program::{Dataset, Function, Origin, Program, Restriction, SqlOp};
use crate::scenario::{Channel, Record, Scenario};
use crate::syntax::ast::{Organization, Unstring};

const LONGEST_KEY: usize = 64;
/// How many times the constants of one kind that a work field is tested for are handed to a further input behind it.
const MAX_SHARED_MENTIONS: usize = 10_000;

/// The input bytes on the two sides of a comparison.
pub(super) type Link = [Vec<Origin>; 2];

/// What is known of one field of an input.
#[derive(Debug, Default, Clone)]
pub struct Profile {
    /// Values that the program asks for by name or with `=`.
    pub codes: Vec<Vec<u8>>,
    /// Values that it compares with for order.
    pub limits: Vec<Vec<u8>>,
    /// Words and delimiters that it looks for inside the field.
    pub tokens: Vec<Vec<u8>>,
    pub pieces: Vec<Pieces>,
    /// The mantissas that a column's check constraints allow.
    pub bounds: Option<(i128, i128)>,
    /// The program tests its class, so it may hold anything printable.
    pub is_tested: bool,
    /// It is text, but is used as a number.
    pub wants_digits: bool,
    pub is_date: bool,
    pub is_used: bool,
    /// Digests of the constants that [`Self::learn`] has added.
    learned: FxHashSet<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mention {
    Code,
    Limit,
    Token,
}

impl Profile {
    pub(super) fn is_free_text(&self) -> bool {
        !self.is_tested && !self.wants_digits && self.codes.iter().all(|code| trim_spaces(code).is_empty())
    }

    fn learn(&mut self, mention: Mention, bytes: &[u8]) {
        if self.learned.insert(xxhash_rust::xxh3::xxh3_64_with_seed(bytes, mention as u64)) {
            [&mut self.codes, &mut self.limits, &mut self.tokens][mention as usize].push(bytes.to_vec());
        }
    }
}

/// Bytes that are compared with the same bytes of other records, or with a key of another file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyField {
    pub range: Range<usize>,
    /// Keys that are compared with each other have the same family.
    pub family: usize,
}

pub struct Input<'p> {
    pub index: usize,
    pub dataset: &'p Dataset,
    pub fields: Vec<&'p Field>,
    by_bytes: RangeIndex,
    profiles: FxHashMap<(usize, ItemId), Profile>,
    pub keys: Vec<KeyField>,
    pub restriction: Option<&'p Restriction>,
    /// Present if the records are the turns of a conversation.
    pub terminal: Option<&'p Cics>,
    pub has_alternatives: bool,
}

pub struct Domain<'p> {
    pub program: &'p Program,
    pub inputs: Vec<Input<'p>>,
    /// The statements of SQL that compare something.
    pub searches: Vec<&'p SqlOp>,
    /// The checks that compare a count of characters.
    pub length_checks: FxHashSet<usize>,
    shared_mentions: FxHashMap<(Range<usize>, Mention), usize>,
}

impl Input<'_> {
    /// Of a table or an indexed file. Empty if it has none.
    pub fn primary_key(&self) -> Range<usize> {
        self.dataset.keys.first().map_or(0..0, |key| key.range.clone())
    }

    pub fn is_table(&self) -> bool {
        matches!(self.channel(), Channel::Table(_))
    }

    pub fn channel(&self) -> &Channel {
        &self.dataset.channel
    }

    pub fn profile(&self, field: &Field) -> &Profile {
        &self.profiles[&(field.offset, field.item)]
    }

    /// What the program does with a field, in a word each.
    pub fn roles(&self, field: &Field) -> Vec<&'static str> {
        let profile = self.profile(field);
        let near = &self.keys[self.keys.partition_point(|key| key.range.start + LONGEST_KEY <= field.offset)..];
        let mut near = near.iter().take_while(|key| key.range.start < field.range().end);
        let roles = [
            (near.any(|key| field.overlaps(&key.range)), "key"),
            (!profile.codes.is_empty(), "code"),
            (!profile.limits.is_empty(), "limited"),
            (profile.is_tested, "class-tested"),
            (!profile.tokens.is_empty(), "scanned"),
            (profile.is_used, "used"),
        ];
        roles.into_iter().filter_map(|(has, role)| has.then_some(role)).collect()
    }

    /// PARM and the clock are one record.
    pub fn is_single(&self) -> bool {
        matches!(self.channel(), Channel::Parm | Channel::Clock)
    }

    pub(super) fn update(&mut self, range: &Range<usize>, mut change: impl FnMut(&Field, &mut Profile)) {
        // Where a field is just these bytes, those of other record types that only overlap them are not meant.
        let here = self.by_bytes.in_order(range.clone()).into_iter().map(|at| self.fields[at]);
        let is_exact = here.clone().any(|field| field.range() == *range);
        for field in here.filter(|field| !is_exact || range.start <= field.offset && field.range().end <= range.end) {
            self.profiles.entry((field.offset, field.item)).and_modify(|profile| change(field, profile));
        }
    }

    /// Whether the record is of a type that has this key.
    pub fn has_key(&self, record: &[u8], key: &Range<usize>) -> bool {
        let is_aligned = |fields: &[&Field]| {
            fields.iter().any(|field| field.offset == key.start)
                && fields.iter().any(|field| field.range().end == key.end)
        };
        !self.has_alternatives || !is_aligned(&self.fields) || is_aligned(&self.dataset.layout.fields_of(record))
    }

    pub fn is_same_type(&self, one: &[u8], other: &[u8]) -> bool {
        let fields = |record| self.dataset.layout.fields_of(record).into_iter().map(std::ptr::from_ref);
        !self.has_alternatives || fields(one).zip(fields(other)).all(|(one, other)| one == other)
    }

    /// Whether the record is of a type that has this field.
    pub fn has_field(&self, record: &[u8], field: &Field) -> bool {
        field.range().end <= record.len() && self.has_key(record, &field.range())
    }

    /// The record at its full length, as the designer edits it.
    pub fn padded(&self, record: &[u8]) -> Record {
        let mut padded = record.to_vec();
        padded.resize(self.dataset.max_length().max(record.len()), b' ');
        padded
    }

    /// Whether every field holds a value of the default domain.
    pub fn is_regular(&self, record: &[u8]) -> bool {
        self.irregular_fields(record).next().is_none()
    }

    pub fn irregular_fields(&self, record: &[u8]) -> impl Iterator<Item = &Field> {
        let is_printable = |bytes: &[u8]| bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
        self.dataset.layout.fields_of(record).into_iter().filter(|field| field.range().end <= record.len()).filter(
            move |field| {
                let bytes = field.bytes(record);
                !match &field.format {
                    Format::Number(format) => match format.decode(bytes) {
                        Some(value) => {
                            format.is_floating()
                                || format.to_bytes(&value) == bytes
                                    && value.mantissa().is_some_and(|mantissa| mantissa.abs() <= format.max())
                        }
                        None => self.profile(field).is_tested && is_printable(bytes),
                    },
                    Format::EditedNumber(_) => {
                        field.format.value(bytes).is_some() || self.profile(field).is_tested && is_printable(bytes)
                    }
                    Format::National { .. } => true,
                    // A field that nobody has touched comes as LOW-VALUES.
                    _ => is_printable(bytes) || self.terminal.is_some_and(|cics| cics.is_on_screen(field)),
                }
            },
        )
    }

    /// Whether the record can be handed to both programs at all.
    fn can_be_stored(&self, record: &[u8]) -> bool {
        let number = |range: Range<usize>| std::str::from_utf8(record.get(range)?).ok()?.parse::<i64>().ok();
        match self.channel() {
            Channel::Clock => {
                let is_in = |range, limits: Range<i64>| number(range).is_some_and(|value| limits.contains(&value));
                record.iter().all(u8::is_ascii_digit)
                    && number(0..8).and_then(day_number).is_some()
                    && is_in(0..4, 1971..2100)
                    && is_in(8..10, 0..24)
                    && is_in(10..12, 0..60)
                    && is_in(12..14, 0..60)
            }
            Channel::Parm => record.iter().all(|byte| (b' '..=b'~').contains(byte)),
            _ => {
                self.dataset.format != RecordFormat::Lines
                    || !record.iter().any(|byte| b"\n\r\0\x0C\x08".contains(byte))
            }
        }
    }

    /// Gives a record its right length, and its table counters valid values.
    fn tidy(&self, record: &mut Record) {
        let layout = &self.dataset.layout;
        match self.dataset.format {
            _ if *self.channel() == Channel::Parm => {
                record.truncate(trim_spaces(record).len().min(self.dataset.max_length()))
            }
            RecordFormat::Variable => {
                *record = self.padded(record);
                let end = layout.fields_of(record).iter().map(|field| field.range().end).max().unwrap_or(record.len());
                record.truncate(end.clamp(self.dataset.lengths.start, self.dataset.max_length()));
            }
            _ => record.resize(self.dataset.max_length(), b' '),
        }
    }
}

impl<'p> Domain<'p> {
    pub fn new(program: &'p Program) -> Self {
        let input = |(index, dataset): (usize, &'p Dataset)| {
            let fields = dataset.layout.all_fields();
            let profiles = fields.iter().map(|field| ((field.offset, field.item), Profile::default())).collect();
            let has_alternatives = fields.len() > dataset.layout.fields_by(|_| 0).len();
            let restriction = program.restrictions.get(&index);
            let by_bytes = fields.iter().map(|field| field.range()).collect();
            Input {
                index,
                dataset,
                fields,
                by_bytes,
                profiles,
                keys: Vec::new(),
                restriction,
                terminal: None,
                has_alternatives,
            }
        };
        let inputs = program.datasets.iter().enumerate().filter(|(_, dataset)| dataset.is_input).map(input).collect();
        let searches = program.sql_ops().filter(|op| !op.checks.is_empty()).collect();
        let (length_checks, shared_mentions) = (length_checks(program), FxHashMap::default());
        let mut domain = Self { program, inputs, searches, length_checks, shared_mentions };
        domain.learn_condition_names();
        domain.learn_uses();
        let checks = program.code.iter().flat_map(|instruction| instruction.op.checks());
        let numeric = checks.filter(|check| matches!(check.test, Test::Class(Class::Numeric)));
        let tested = numeric.filter_map(|check| Some(check.left.place()?.item)).collect();
        let mut links = Vec::new();
        domain.learn_stored_constants();
        program.code.iter().for_each(|instruction| domain.learn(&instruction.op, &tested, &mut links));
        domain.learn_tables(&mut links);
        domain.group_keys(links);
        domain.learn_turns();
        domain
    }

    pub fn input(&self, dataset: usize) -> Option<&Input<'p>> {
        self.inputs.iter().find(|input| input.index == dataset)
    }

    /// Whether the place can hold a whole text field of the input, and one that is no code and no number.
    pub fn is_free_text(&self, place: &Place) -> bool {
        let is_free = |origin: &Origin, input: &Input| {
            let field = input
                .fields
                .iter()
                .find(|field| field.range() == origin.range && matches!(field.format, Format::Text { .. }));
            field.map(|field| input.profile(field)).is_some_and(Profile::is_free_text)
        };
        let is_whole = |origin: &&Origin| {
            origin.range.len() == place.length && place.length > 1 && matches!(place.format, Format::Text { .. })
        };
        self.program
            .flow
            .origins(place)
            .iter()
            .filter(is_whole)
            .any(|origin| self.input(origin.dataset).is_some_and(|input| is_free(origin, input)))
    }

    /// Makes an edited scenario well-formed. False if that cannot be done.
    pub fn settle(&self, scenario: &mut Scenario) -> bool {
        let is_sound = self.inputs.iter().all(|input| {
            let Some(records) = scenario.inputs.get_mut(input.channel()) else { return true };
            records.iter_mut().for_each(|record| input.tidy(record));
            self.program.job.iter().for_each(|job| job.supply_digits(input.index, records));
            input.restrict(records, self.collation());
            if let Some(table) = self.program.sql.table(input.index) {
                records.iter_mut().for_each(|row| table.repair(row));
            }
            if input.is_single() {
                records.truncate(1);
            }
            if input.dataset.organization == Organization::Indexed {
                for key in input.dataset.keys.iter().rev().filter(|key| !key.allows_duplicates) {
                    records.sort_by(|left, right| left.get(key.range.clone()).cmp(&right.get(key.range.clone())));
                    records.dedup_by(|left, right| left.get(key.range.clone()) == right.get(key.range.clone()));
                }
            }
            input.dataset.format != RecordFormat::Lines || records.iter().all(|record| input.can_be_stored(record))
        });
        self.program.cics.iter().for_each(|cics| cics.settle(scenario));
        is_sound
    }

    /// The same for a scenario that the Java is to get, which may take its rows from no database that would refuse some.
    pub fn settle_for_java(&self, scenario: &mut Scenario) -> bool {
        self.settle(scenario).then(|| self.program.sql.remove_invalid_rows(scenario)).is_some()
    }

    pub fn is_regular(&self, scenario: &Scenario) -> bool {
        self.inputs.iter().all(|input| scenario.records(input.channel()).iter().all(|record| input.is_regular(record)))
    }

    pub(super) fn update(&mut self, place: &Place, mut change: impl FnMut(&Origin, &Field, &mut Profile)) {
        for origin in self.program.flow.origins(place) {
            if let Some(input) = self.inputs.iter_mut().find(|input| input.index == origin.dataset) {
                input.update(&origin.range, |field, profile| change(&origin, field, profile));
            }
        }
    }

    /// The same for one of a place's constants. Many inputs times many constants would be the square of the program.
    fn mention(&mut self, place: &Place, mention: Mention, mut change: impl FnMut(&Origin, &Field, &mut Profile)) {
        let key = (place.range(), mention);
        if self.shared_mentions.get(&key).is_none_or(|&spent| spent < MAX_SHARED_MENTIONS) {
            let mut fields = 0_usize;
            self.update(place, |origin, field, profile| {
                fields += 1;
                change(origin, field, profile)
            });
            *self.shared_mentions.entry(key).or_default() += fields.saturating_sub(1);
        }
    }

    fn learn_uses(&mut self) {
        let mut seen = FxHashSet::default();
        let read = self.program.code.iter().flat_map(|each| each.op.operands()).flat_map(Value::all_places);
        for place in read.filter(|place| place.format != Format::Group && seen.insert(place.range())) {
            self.update(place, |_, _, profile| profile.is_used = true);
        }
    }

    fn learn_condition_names(&mut self) {
        let program = self.program;
        for (id, item) in program.tree.items.iter().enumerate() {
            for (low, high) in item.conditions.iter().flat_map(|condition| &condition.values) {
                for value in [low].into_iter().chain(high).map(Value::literal) {
                    value
                        .constant()
                        .into_iter()
                        .for_each(|constant| self.learn_constant(&program.whole(id), constant, false));
                }
            }
        }
    }

    pub(super) fn learn_constant(&mut self, place: &Place, constant: &Constant, is_limit: bool) {
        let bytes = constant_in(constant, &place.format, place.length);
        let mention = if is_limit { Mention::Limit } else { Mention::Code };
        self.mention(place, mention, |origin, field, profile| {
            let is_aligned = origin.range.len() == place.length
                && origin.range.start <= field.offset
                && field.range().end <= origin.range.end;
            let value = match (&constant.number, field.format.precision()) {
                (Some(_), Some(_)) if origin.range == field.range() => {
                    constant_in(constant, &field.format, field.length)
                }
                (Some(_), Some(_)) if place.format.number().is_some() => return,
                _ if is_aligned => bytes[field.offset - origin.range.start..][..field.length].to_vec(),
                _ => return profile.learn(Mention::Token, trim_spaces(&constant.bytes)),
            };
            let is_printable = value.iter().all(|byte| (b' '..=b'~').contains(byte));
            match field.format.precision() {
                Some(_) if field.format.value(&value).is_none() => {
                    profile.is_tested |= is_printable && origin.range == field.range()
                }
                None if !is_printable => {}
                _ => profile.learn(mention, &value),
            }
        });
    }

    fn learn_tokens<'v>(&mut self, subject: &Value, tokens: impl Iterator<Item = &'v Value>) {
        for token in tokens.filter_map(Value::constant).filter(|token| token.bytes.len() < 9) {
            subject.places().into_iter().for_each(|place| {
                self.mention(place, Mention::Token, |_, _, profile| profile.learn(Mention::Token, &token.bytes))
            });
        }
    }

    /// `tested` has the items that are tested for NUMERIC.
    fn learn_pieces(&mut self, unstring: &Unstring<Value>, tested: &FxHashSet<ItemId>) {
        let pieces = Pieces::of(unstring, |place| tested.contains(&place.item));
        if let Some((source, pieces)) = unstring.source.place().zip(pieces) {
            self.update(source, |_, _, profile| add_new(&mut profile.pieces, pieces.clone()));
        }
    }

    fn learn(&mut self, op: &Op, tested: &FxHashSet<ItemId>, links: &mut Vec<Link>) {
        let program = self.program;
        let mut link = |left, right| links.push([left, right]);
        for check in op.checks() {
            match (&check.left, &check.test) {
                (subject, Test::Class(class)) => subject.places().into_iter().for_each(|place| {
                    self.update(place, |_, _, profile| {
                        (profile.is_tested, profile.wants_digits) = (true, *class == Class::Numeric)
                    });
                }),
                (Value::Place(left), Test::Numbers(_, Value::Place(right)) | Test::Texts(_, Value::Place(right))) => {
                    let is_amount = left
                        .format
                        .number()
                        .is_some_and(|format| format.scale > 0 || format.signed && is_ordering(check));
                    if !is_amount {
                        link(program.flow.origins(left), program.flow.origins(right));
                    }
                }
                (left, Test::Numbers(_, right) | Test::Texts(_, right)) => {
                    for (subject, constant) in [(left, right), (right, left)] {
                        let subject = match subject {
                            Value::Function(call) if call.function.gives_text() => call.arguments.first(),
                            _ => Some(subject),
                        };
                        if let Some((place, constant)) = subject.and_then(Value::place).zip(constant.constant()) {
                            self.learn_constant(place, constant, is_ordering(check));
                        }
                    }
                }
            }
        }
        for part in op.operands().into_iter().flat_map(Value::parts) {
            if let Value::Function(call) = part {
                let is_date = matches!(call.function, Function::IntegerOfDate | Function::TestDate);
                let is_numval = matches!(call.function, Function::Numval | Function::NumvalC);
                for place in call.arguments.iter().flat_map(Value::places).filter(|_| is_date || is_numval) {
                    self.update(place, |_, _, profile| {
                        (profile.wants_digits, profile.is_date) = (true, profile.is_date || is_date)
                    });
                }
            }
        }
        match op {
            Op::Move { source: Value::Place(source), target }
                if matches!(source.format, Format::Text { .. }) && target.format.precision().is_some() =>
            {
                self.update(source, |_, _, profile| profile.wants_digits = true);
            }
            Op::Select { value: Value::Place(place), targets, .. } => {
                for number in (1..=targets.len()).map(Value::integer) {
                    number.constant().into_iter().for_each(|constant| self.learn_constant(place, constant, false));
                }
            }
            Op::String(string) => string.parts.iter().for_each(|(part, end)| self.learn_tokens(part, end.iter())),
            Op::Unstring(unstring) => {
                self.learn_pieces(unstring, tested);
                self.learn_tokens(&unstring.source, unstring.delimiters.iter().map(|(delimiter, _)| delimiter))
            }
            Op::Inspect(inspect) => {
                let rules = inspect.tallying.iter().chain(&inspect.replacing);
                self.learn_tokens(
                    &inspect.target,
                    rules.flat_map(|rule| rule.pattern.iter().chain(&rule.before).chain(&rule.after)),
                );
            }
            Op::File(op) => {
                let file = &program.files[op.file];
                match (&op.action, file.dataset) {
                    (FileAction::Sort { keys, .. }, _) => {
                        keys.iter().for_each(|(key, _)| link(program.flow.origins(key), program.flow.origins(key)))
                    }
                    (FileAction::Open(_), Some(dataset)) => file.keys.iter().for_each(|key| {
                        let place = Place {
                            address: file.area.address + key.range.start,
                            length: key.range.len(),
                            ..file.area.clone()
                        };
                        link(program.flow.origins(&place), vec![Origin { dataset, range: key.range.clone() }]);
                    }),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn group_keys(&mut self, mut sides: Vec<Link>) {
        sides.as_flattened_mut().iter_mut().for_each(|side| side.retain(|origin| origin.range.len() <= LONGEST_KEY));
        let mut seen = FxHashSet::default();
        let mut links = Vec::new();
        for [left, right] in sides.iter().rev().filter(|link| link.iter().all(|side| !side.is_empty())) {
            links.extend(left.iter().chain(right).map(|other| [&left[0], other]).filter(|&link| seen.insert(link)));
        }
        let mut linked: FxHashMap<&Origin, Vec<&Origin>> = FxHashMap::default();
        for &[one, other] in &links {
            linked.entry(one).or_default().push(other);
            linked.entry(other).or_default().push(one);
        }
        // Families are numbered in the order of their last links.
        let mut families = Vec::new();
        for &[first, _] in &links {
            let (mut family, mut open) = (Vec::new(), vec![first]);
            while let Some(origin) = open.pop() {
                if let Some(others) = linked.remove(origin) {
                    family.push(origin);
                    open.extend(others);
                }
            }
            families.extend((!family.is_empty()).then_some(family));
        }
        for (family, origins) in families.iter().rev().enumerate() {
            for Origin { dataset, range } in origins {
                let input = self.inputs.iter_mut().find(|input| input.index == *dataset);
                input.into_iter().for_each(|input| input.keys.push(KeyField { range: range.clone(), family }));
            }
        }
        self.inputs.iter_mut().for_each(|input| input.keys.sort_by_key(|key| (key.range.start, key.range.end)));
    }
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// The bytes that a field has after the constant is moved to it.
pub fn constant_in(constant: &Constant, format: &Format, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    match &constant.format {
        Some(Format::Text { .. }) => convert(&constant.bytes, &Format::Group, &mut bytes, format),
        Some(from) => convert(&constant.bytes, from, &mut bytes, format),
        None => fill(&constant.bytes, &mut bytes, format),
    }
    bytes
}

/// Stores a number in a numeric, edited or text field of a record that is long enough.
pub fn set_number(record: &mut [u8], field: &Field, value: &Decimal) {
    if let Some(bytes) = record.get_mut(field.range()) {
        let stored = field.format.precision().map(|precision| precision.read(&precision.to_bytes(value)).0);
        field.format.store(value, stored.is_some_and(|stored| stored.is_negative()), bytes);
    }
}
