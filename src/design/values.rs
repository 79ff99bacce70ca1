//! Values for fields: ordinary ones that fit a field's meaning, and awkward ones.

use std::ops::Range;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::Random;
use super::domain::{Input, Profile, set_number};
use crate::data::{Decimal, Field, Format, NumberFormat, convert, power_of_ten};
use crate::model::{ISO_DATE_LENGTH, calendar_date, day_number, iso_date, iso_day_number};
use crate::scenario::{Channel, DEFAULT_CLOCK, Record};

pub const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";
pub const DIGITS: &[u8] = b"0123456789";
const NAMES: [&str; 8] =
    ["SATO HANAKO", "O'NEIL", "LI WEI", "GARCIA-LOPEZ", "TANAKA ICHIRO", "NOVAK", "DE LA CRUZ", "OKAFOR"];
const AWKWARD_DATES: [i64; 16] = [
    20240229, 20230229, 19000229, 20000229, 21000229, 20250228, 20250301, 20251231, 20260101, 19991231, 20000101,
    20250430, 20250431, 20250131, 20251301, 20250100,
];
/// Shift-JIS: ordinary kanji and kana, second bytes 5C and 7C, a user-defined character and the wide space.
const WIDE: [&[u8]; 9] = [
    b"\x8E\x52",
    b"\x93\x63",
    b"\x82\xA0",
    b"\x83\x4A",
    b"\x95\x5C",
    b"\x83\x5C",
    b"\x83\x7C",
    b"\xF0\x40",
    b"\x81\x40",
];
const ORDINARY_WIDE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    Date,
    /// A year, month or day of its own, within these bounds.
    Between(i64, i64),
    Card,
    Name,
    Plain,
}

fn has_word(field: &Field, words: &[&str]) -> bool {
    field.name.split(['-', '(', '_']).any(|part| words.contains(&part))
}

/// Names are only a hint at what makes a record look real; the search finds what the program needs.
fn meaning(field: &Field, profile: &Profile) -> Meaning {
    let has = |words: &[&str]| has_word(field, words);
    let digits = field.format.precision().map_or(field.length, |precision| precision.digits.into());
    match digits {
        6 | 8 | 10 | 26 if profile.is_date || has(&["DATE", "DT", "YMD", "DOB", "TS"]) || field.name.contains('日') => {
            Meaning::Date
        }
        4 if has(&["YEAR", "YYYY", "CCYY"]) => Meaning::Between(1995, 2030),
        2 if has(&["MONTH", "MM"]) => Meaning::Between(1, 12),
        2 if has(&["DAY", "DD"]) => Meaning::Between(1, 28),
        15 | 16 if has(&["CARD", "PAN"]) => Meaning::Card,
        _ if has(&["NAME", "SURNAME"]) && field.format.precision().is_none() => Meaning::Name,
        _ => Meaning::Plain,
    }
}

pub fn set_text(record: &mut [u8], field: &Field, text: &[u8]) {
    if let Some(bytes) = record.get_mut(field.range()) {
        convert(
            text,
            &Format::TEXT,
            bytes,
            if matches!(field.format, Format::EditedText(_)) { &field.format } else { &Format::TEXT },
        );
    }
}

pub fn set_date(record: &mut [u8], field: &Field, date: i64) {
    if field.format.precision().is_none() && field.length >= 10 {
        let text = format!("{:04}-{:02}-{:02} 09:41:27.000000", date / 10_000, date / 100 % 100, date % 100);
        return set_text(record, field, text.as_bytes());
    }
    set_number(record, field, &Decimal::from(date));
}

pub fn text_of(alphabet: &[u8], length: usize, random: &mut Random) -> Vec<u8> {
    (0..length).map(|_| alphabet[random.random_range(0..alphabet.len())]).collect()
}

/// A mantissa with exactly so many digits.
pub fn with_digits(digits: i32, random: &mut Random) -> i128 {
    let low = power_of_ten(digits.clamp(1, 37) - 1).unwrap_or(1);
    random.random_range(low..low * 10)
}

fn card_number(length: usize, random: &mut Random) -> i128 {
    let body = with_digits(length as i32 - 1, random);
    let doubled =
        |(place, digit): (usize, u8)| u32::from(if place % 2 == 0 { digit * 2 / 10 + digit * 2 % 10 } else { digit });
    let sum: u32 = body.to_string().bytes().rev().map(|digit| digit - b'0').enumerate().map(doubled).sum();
    body * 10 + i128::from((10 - sum % 10) % 10)
}

/// Words and the delimiters that the program looks for, in some order.
fn composed(tokens: &[Vec<u8>], length: usize, random: &mut Random) -> Vec<u8> {
    let (delimiters, words): (Vec<_>, Vec<_>) =
        tokens.iter().partition(|token| !token.iter().any(u8::is_ascii_alphanumeric));
    let favourite = delimiters.choose(random).copied();
    let mut text = Vec::new();
    for index in 0..random.random_range(1..=6) {
        let delimiter = if random.random_ratio(3, 4) { favourite } else { delimiters.choose(random).copied() };
        text.extend(delimiter.filter(|_| index > 0 || random.random_ratio(1, 10)).into_iter().flatten());
        let size = if random.random_ratio(1, 6) {
            random.random_range(0..=length.min(24))
        } else {
            random.random_range(1..=4)
        };
        let size = if random.random_ratio(1, 5) { random.random_range(5..=11) } else { size };
        match words.choose(random).filter(|_| random.random()) {
            Some(word) => text.extend(*word),
            None => text.extend(text_of(if random.random_ratio(1, 3) { DIGITS } else { LETTERS }, size, random)),
        }
    }
    text
}

impl Input<'_> {
    /// A record whose fields all have distinct, ordinary values.
    pub fn fresh(&self, random: &mut Random) -> Record {
        if *self.channel() == Channel::Clock {
            return DEFAULT_CLOCK.to_vec();
        }
        let mut record = self.padded(&[]);
        let layout = &self.dataset.layout;
        for field in layout.fields_by(|alternatives| random.random_range(0..alternatives.len())) {
            self.set_ordinary(&mut record, field, random);
        }
        for (counter, min, max) in layout.counters() {
            set_number(&mut record, counter, &Decimal::from(random.random_range(min.min(max)..=max) as i64));
        }
        record
    }

    pub fn set_ordinary(&self, record: &mut [u8], field: &Field, random: &mut Random) {
        if self.set_allowed(record, field, random) {
            return;
        }
        let profile = self.profile(field);
        let is_plain = |code: &&Vec<u8>| {
            code.iter().any(|byte| !b" 0".contains(byte))
                && field.format.value(code).is_none_or(|value| !value.is_zero())
        };
        let codes: Vec<_> = profile.codes.iter().filter(is_plain).collect();
        if let Some(code) = codes.choose(random).filter(|_| random.random_ratio(7, 8)) {
            return record.get_mut(field.range()).into_iter().for_each(|bytes| bytes.copy_from_slice(code));
        }
        match (meaning(field, profile), field.format.precision()) {
            (Meaning::Date, _) => {
                // Periods and deadlines show only in dates that lie close together.
                let days = if random.random() { 154_500..155_300 } else { 155_020..155_032 };
                set_date(record, field, calendar_date(random.random_range(days)).unwrap_or_default())
            }
            (Meaning::Between(low, high), _) => {
                set_number(record, field, &Decimal::from(random.random_range(low..=high)))
            }
            (Meaning::Card, precision) => {
                set_number(
                    record,
                    field,
                    &Decimal::new(card_number(precision.map_or(field.length, |each| each.digits.into()), random), 0),
                );
            }
            (_, Some(precision)) => {
                let scale = i32::from(precision.scale);
                let most = i32::from(precision.digits).min(scale.max(0) + 4);
                let digits = random.random_range((scale.max(0) + 1).min(most)..=most);
                let mut mantissa = with_digits(digits, random);
                if let Some((low, high)) =
                    profile.bounds.filter(|(low, high)| low <= high && !(low..=high).contains(&&mantissa))
                {
                    mantissa = random.random_range(
                        low.max(high.min(0).saturating_sub(999))..=high.min(low.max(0).saturating_add(9999)),
                    );
                }
                set_number(record, field, &Decimal::new(mantissa, if precision.is_floating() { 2 } else { scale }));
            }
            _ if matches!(field.format, Format::National { .. }) => {
                set_wide(record, field, &WIDE[..ORDINARY_WIDE], random)
            }
            _ if field.is_filler() && !profile.is_used => set_text(record, field, b""),
            _ if let Some(pieces) = profile.pieces.choose(random).filter(|_| random.random_ratio(3, 4)) => {
                set_text(record, field, &pieces.list(&profile.tokens, field.length, random));
            }
            _ if profile.tokens.iter().any(|token| token.iter().any(|&byte| byte != b' ')) && field.length > 3 => {
                set_text(record, field, &composed(&profile.tokens, field.length, random));
            }
            _ if profile.wants_digits => set_text(record, field, &text_of(&DIGITS[1..], field.length, random)),
            (Meaning::Name, _) => set_text(record, field, NAMES[random.random_range(0..NAMES.len())].as_bytes()),
            _ => set_text(
                record,
                field,
                &text_of(LETTERS, random.random_range(field.length.min(6)..=field.length), random),
            ),
        }
    }

    /// Whether production data may well have any language in the field: it is long text, and no key, code or date.
    pub fn is_prose(&self, field: &Field) -> bool {
        let profile = self.profile(field);
        let is_identifier = has_word(field, &["ID", "NO", "NUM", "NUMBER", "CODE", "CD", "KEY", "TIME", "TIMESTAMP"])
            || ["番号", "コード", "编号", "代码"].iter().any(|word| field.name.contains(word));
        (field.format == Format::TEXT && field.length >= 10 && !field.is_filler() && !is_identifier)
            && matches!(meaning(field, profile), Meaning::Name | Meaning::Plain)
            && (profile.is_free_text() && profile.limits.is_empty() && profile.pieces.is_empty())
            && (self.allowed(field).is_none() && !self.keys.iter().any(|key| field.overlaps(&key.range)))
    }

    /// Whether a number is no date and no code, and the configuration leaves it free.
    pub fn is_amount(&self, field: &Field) -> bool {
        let profile = self.profile(field);
        meaning(field, profile) == Meaning::Plain && profile.codes.len() < 2 && self.allowed(field).is_none()
    }

    /// An ordinary value or, for a plain number, one of any size.
    pub fn set_amount(&self, record: &mut [u8], field: &Field, random: &mut Random) {
        match field.format.precision() {
            Some(precision) if self.is_amount(field) && random.random() => {
                let (low, high) = self.profile(field).bounds.unwrap_or((0, i128::MAX));
                let mantissa = with_digits(random.random_range(1..=precision.digits.into()), random);
                set_number(record, field, &Decimal::new(mantissa.min(high).max(low), precision.scale.into()))
            }
            _ => self.set_ordinary(record, field, random),
        }
    }

    /// A value at an edge of the field's PICTURE, or near one that the program mentions.
    pub fn set_awkward(&self, record: &mut [u8], field: &Field, random: &mut Random) {
        let profile = self.profile(field);
        let Some(old) = record.get(field.range()).map(<[u8]>::to_vec) else { return };
        let mentioned = [&profile.codes, &profile.limits].choose(random).and_then(|values| values.choose(random));
        if let Some(value) = mentioned.filter(|_| random.random_ratio(2, 3)) {
            record[field.range()].copy_from_slice(value);
            return step(record, field, [0, 0, 1, -1][random.random_range(0..4)]);
        }
        if meaning(field, profile) == Meaning::Date && random.random_ratio(2, 3) {
            let date = AWKWARD_DATES[random.random_range(0..AWKWARD_DATES.len())];
            let moved = day_number(date)
                .and_then(|day| calendar_date(day + random.random_range(-1..=1)))
                .filter(|_| random.random());
            return set_date(record, field, moved.unwrap_or(date));
        }
        if let Some(pieces) = profile.pieces.choose(random).filter(|_| field.format == Format::TEXT && random.random())
        {
            return set_text(record, field, &pieces.changed(&old, &profile.tokens, random));
        }
        let as_digits =
            (profile.wants_digits && field.length < 19).then(|| NumberFormat::zoned(field.length as u8, 0, false));
        match field.format.precision().or(as_digits).filter(|_| !profile.is_tested || random.random_ratio(4, 5)) {
            Some(precision) => set_number(record, field, &awkward_number(precision, field.format.value(&old), random)),
            None if matches!(field.format, Format::National { .. }) => set_wide(record, field, &WIDE, random),
            None => set_text(record, field, &awkward_text(old, &profile.tokens, random)),
        }
    }

    /// The record's dates, each with its day number.
    pub fn dates(&self, record: &[u8]) -> Vec<(&Field, i64)> {
        let day = |field: &Field| match field.bytes(record) {
            text if text.len() >= ISO_DATE_LENGTH => iso_day_number(&text[..ISO_DATE_LENGTH]),
            bytes => {
                day_number(field.format.value(bytes).or_else(|| str::from_utf8(bytes).ok()?.parse().ok())?.to_integer())
            }
        };
        let fields = self.dataset.layout.fields_of(record).into_iter();
        let dates = fields.filter(|field| meaning(field, self.profile(field)) == Meaning::Date);
        dates.filter_map(|field| Some((field, day(field)?))).collect()
    }

    /// Moves every field of a key on by some steps, so that the key keeps its order among others that are moved.
    pub fn advance(&self, record: &mut [u8], key: &Range<usize>, steps: i64) {
        let fields = self.dataset.layout.fields_of(record);
        if let Some(last) = fields
            .into_iter()
            .rfind(|field| field.overlaps(key) && !field.is_filler())
            .filter(|_| self.has_key(record, key))
        {
            let is_part = last.format.precision().is_none() && last.range().end > key.end;
            step(
                record,
                &Field { length: if is_part { key.end - last.offset } else { last.length }, ..last.clone() },
                steps,
            );
        }
    }
}

fn set_wide(record: &mut [u8], field: &Field, characters: &[&[u8]], random: &mut Random) {
    let used = random.random_range(1..=field.length / 2);
    let text = (0..field.length / 2)
        .map(|at| if at < used { characters[random.random_range(0..characters.len())] } else { WIDE[WIDE.len() - 1] });
    set_text(record, field, &text.collect::<Vec<_>>().concat());
}

fn awkward_number(precision: NumberFormat, old: Option<Decimal>, random: &mut Random) -> Decimal {
    let (digits, max) = (i32::from(precision.digits), precision.max());
    let old = old.and_then(|old| old.cut(precision.scale.into()).0.mantissa()).unwrap_or(0);
    let unit = power_of_ten(random.random_range(0..digits)).unwrap_or(1);
    let magnitude = match random.random_range(0..12) {
        0 | 1 => 0,
        2 => 1,
        3 => max,
        4 => unit,
        5 => unit * 10 - 1,
        6 => unit * random.random_range(1..10),
        7 => old.abs() + random.random_range(-2..=2),
        8 => random.random_range(0..32),
        9 => with_digits(digits, random),
        _ => with_digits(random.random_range(1..=digits), random),
    };
    let sign = if precision.signed && random.random_ratio(1, 3) { -1 } else { 1 };
    Decimal::new(sign * magnitude.clamp(0, max), precision.scale.into())
}

fn awkward_text(mut text: Vec<u8>, tokens: &[Vec<u8>], random: &mut Random) -> Vec<u8> {
    let length = text.len();
    let at = random.random_range(0..crate::data::trim_spaces(&text).len().max(1));
    match random.random_range(0..if tokens.is_empty() { 12 } else { 24 }) {
        0 => text.clear(),
        1 => text.insert(0, b' '),
        2 => text.make_ascii_lowercase(),
        3 => text = text_of(LETTERS, length, random),
        4 => text = text_of(DIGITS, length, random),
        5 => text.truncate(at + 1),
        6 => drop(text.splice(at..at, *b"  ")),
        7 => text[at] = b' ',
        8 => text[at] = random.random_range(b'!'..=b'~'),
        9 => text[0] = b"-+0*"[random.random_range(0..4)],
        10 => text = (0..length).map(|_| random.random_range(b' '..=b'~')).collect(),
        11 => text[at] = text[at].to_ascii_lowercase(),
        12 | 13 => drop(text.splice(at..at, tokens[random.random_range(0..tokens.len())].iter().copied())),
        14 | 15 => drop(text.splice(at..at, text_of(LETTERS, random.random_range(1..4), random))),
        16 => _ = text.remove(at),
        17 | 18 => drop(text.splice(at..at, text_of(DIGITS, random.random_range(1..12), random))),
        19 | 20 => {
            text.truncate(crate::data::trim_spaces(&text).len());
            text.extend(text_of(if random.random() { DIGITS } else { LETTERS }, random.random_range(1..12), random));
        }
        _ => text = composed(tokens, length, random),
    }
    text
}

/// The value that is so many steps after the field's own. A date stays one, and text counts like an odometer, each character within its kind.
pub fn step(record: &mut [u8], field: &Field, steps: i64) {
    let date = field
        .format
        .value(field.bytes(record))
        .map(|value| value.to_integer())
        .filter(|date| (19_000_000..21_010_000).contains(date));
    if let Some(later) =
        date.filter(|_| steps.abs() > 1).and_then(day_number).and_then(|day| calendar_date(day + steps))
    {
        return set_number(record, field, &Decimal::from(later));
    }
    let Some(bytes) = record.get_mut(field.range()) else { return };
    if let Some((value, precision)) = field.format.value(bytes).zip(field.format.precision()) {
        let mantissa = value.cut(precision.scale.into()).0.mantissa().unwrap_or(0) + i128::from(steps);
        return set_number(
            record,
            field,
            &Decimal::new(mantissa.clamp(precision.min(), precision.max()), precision.scale.into()),
        );
    }
    step_text(bytes, steps);
}

pub fn step_text(text: &mut [u8], mut carry: i64) {
    if let Some(later) = iso_day_number(text).and_then(|day| iso_date(day + carry)) {
        return text.copy_from_slice(&later);
    }
    for byte in text.iter_mut().rev() {
        let (first, kinds) = match *byte {
            b'0'..=b'9' => (b'0', 10),
            b'A'..=b'Z' => (b'A', 26),
            b'a'..=b'z' => (b'a', 26),
            _ => continue,
        };
        let sum = i64::from(*byte - first) + carry;
        (*byte, carry) = (first + sum.rem_euclid(kinds) as u8, sum.div_euclid(kinds));
    }
}
