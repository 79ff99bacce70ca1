//! Db2's types and values: how they compare, convert and add up.

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::Span;
use jiff::civil::DateTime;
use smallvec::SmallVec;

use super::{SqlError, SqlResult};
use crate::data::{Decimal, NumberEncoding, NumberFormat, Rounding, trim_spaces};
use crate::scenario::Scenario;
use crate::syntax::ast::Operator;

/// Db2 derives this from the precisions of the operands.
pub const QUOTIENT_SCALE: i32 = 16;
pub const MAX_DIGITS: u8 = 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Date,
    Time,
    Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Char(usize),
    Varchar(usize),
    /// Of so many bytes.
    Integer(u8),
    Decimal(u8, u8),
    Moment(Moment),
}

#[derive(Debug, Clone)]
pub enum Value {
    /// With the bytes of its type, if that is an integer type.
    Number(Decimal, Option<u8>),
    Text(Vec<u8>),
    Moment(Moment, DateTime),
    /// Such as `3 MONTHS`.
    Duration(Box<Span>),
}

impl Moment {
    pub(super) fn clock_of(scenario: &Scenario) -> DateTime {
        let clock = scenario.clock();
        let parts = [0..4, 4..6, 6..8, 8..10, 10..12, 12..14, 14..16].map(|part| clock.get(part).unwrap_or_default());
        Self::Timestamp.parse(&parts.join(&b'-')).unwrap_or_default()
    }

    /// Reads Db2's forms and JDBC's.
    fn parse(self, text: &[u8]) -> SqlResult<DateTime> {
        let text = text.trim_ascii();
        let pieces: SmallVec<[_; 8]> = text.split(|byte| b"-./: T".contains(byte)).collect();
        let lengths = |range: std::ops::Range<usize>| pieces[range].iter().all(|piece| piece.len() <= 2);
        if pieces.iter().any(|piece| piece.is_empty() || piece.len() > 12 || !piece.iter().all(u8::is_ascii_digit)) {
            return Err(SqlError::DATE_SYNTAX);
        }
        let number = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        let micros = pieces.get(6).map_or(0, |digits| number(&[digits, &b"00000"[..]].concat()[..6]));
        let parts = match (self, &pieces.iter().map(|piece| number(piece)).collect::<SmallVec<[_; 8]>>()[..]) {
            (Self::Time, &[hour, minute, ref second @ ..]) if second.len() < 2 && lengths(0..pieces.len()) => {
                [1, 1, 1, hour, minute, second.first().copied().unwrap_or(0)]
            }
            (Self::Date | Self::Timestamp, &[year, month, day]) if pieces[0].len() == 4 && lengths(1..3) => {
                [year, month, day, 0, 0, 0]
            }
            (Self::Date, &[one, other, year]) if pieces[2].len() == 4 && lengths(0..2) && !text.contains(&b'-') => {
                if text.contains(&b'/') {
                    [year, one, other, 0, 0, 0]
                } else {
                    [year, other, one, 0, 0, 0]
                }
            }
            (_, &[year, month, day, hour, minute, second, ..])
                if pieces.len() <= 7 && pieces[0].len() == 4 && lengths(1..6) =>
            {
                [year, month, day, hour, minute, second]
            }
            _ => return Err(SqlError::DATE_SYNTAX),
        };
        let [_, month, day, hour, minute, second] = parts.map(|part| part as i8);
        let moment = DateTime::new(parts[0] as i16, month, day, hour, minute, second, micros as i32 * 1000);
        moment.ok().filter(|moment| moment.year() > 0).ok_or(SqlError::DATE_VALUE)
    }

    /// The part of a timestamp that this kind keeps.
    pub fn of(self, moment: DateTime) -> Value {
        let kept = match self {
            Self::Date => moment.date().at(0, 0, 0, 0),
            Self::Time => jiff::civil::date(1, 1, 1).at(moment.hour(), moment.minute(), moment.second(), 0),
            Self::Timestamp => moment,
        };
        Value::Moment(self, kept)
    }
}

impl Type {
    pub fn number_format(self) -> Option<NumberFormat> {
        let (digits, scale, encoding) = match self {
            Self::Integer(bytes) => (bytes * 2 + bytes / 4, 0, NumberEncoding::Binary),
            Self::Decimal(digits, scale) => (digits, scale as i8, NumberEncoding::Packed),
            _ => return None,
        };
        Some(NumberFormat { digits, scale, signed: true, encoding })
    }

    /// In a row.
    pub fn length(self) -> usize {
        match self {
            Self::Char(length) | Self::Varchar(length) => length,
            Self::Moment(Moment::Date) => 10,
            Self::Moment(Moment::Time) => 8,
            Self::Moment(Moment::Timestamp) => 26,
            _ => self.number_format().map_or(0, NumberFormat::length),
        }
    }

    /// The value as a column of this type stores it. Decimals are cut off, and so are spaces that do not fit.
    pub fn fit(self, value: &Value) -> SqlResult<Value> {
        Ok(match self {
            Self::Char(length) | Self::Varchar(length) => {
                let mut text = value.text().into_owned();
                if trim_spaces(&text).len() > length {
                    return Err(SqlError::TOO_LONG);
                }
                text.resize(if self == Self::Char(length) { length } else { length.min(text.len()) }, b' ');
                Value::Text(text)
            }
            Self::Integer(bytes) => Value::checked(value.number()?.round(0, Rounding::Truncate), Some(bytes))
                .or(Err(SqlError::OUT_OF_RANGE))?,
            Self::Decimal(_, scale) => {
                let number = value.number()?.round(scale.into(), Rounding::Truncate);
                let fits = self.number_format().is_some_and(|format| format.holds(&number));
                fits.then_some(Value::Number(number, None)).ok_or(SqlError::OUT_OF_RANGE)?
            }
            Self::Moment(kind) => kind.of(value.moment(kind)?),
        })
    }
}

impl Value {
    pub fn integer(value: i64) -> Self {
        Self::Number(value.into(), Some(if i32::try_from(value).is_ok() { 4 } else { 8 }))
    }

    fn checked(number: Decimal, bytes: Option<u8>) -> SqlResult<Self> {
        let fits = match bytes {
            Some(bytes) => number.mantissa().is_some_and(|whole| matches!(whole >> (bytes * 8 - 1), 0 | -1)),
            None => NumberFormat::zoned(MAX_DIGITS, 0, true).holds(&number.round(0, Rounding::Truncate)),
        };
        fits.then_some(Self::Number(number, bytes)).ok_or(SqlError::OVERFLOW)
    }

    pub fn number(&self) -> SqlResult<Decimal> {
        match self {
            Self::Number(number, _) => Ok(number.clone()),
            Self::Text(text) => String::from_utf8_lossy(text).trim().parse().or(Err(SqlError::NOT_A_NUMBER)),
            _ => Err(SqlError::BAD_ARGUMENT),
        }
    }

    pub fn text(&self) -> Cow<'_, [u8]> {
        let text = match self {
            Self::Text(text) => return text.into(),
            Self::Number(number, _) => number.to_string(),
            Self::Moment(Moment::Date, moment) => moment.date().to_string(),
            Self::Moment(Moment::Time, moment) => moment.strftime("%H.%M.%S").to_string(),
            Self::Moment(Moment::Timestamp, moment) => moment.strftime("%Y-%m-%d-%H.%M.%S%.6f").to_string(),
            Self::Duration(span) => span.to_string(),
        };
        text.into_bytes().into()
    }

    /// As JDBC and PostgreSQL write it.
    pub fn iso_text(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Moment(Moment::Time, moment) => moment.time().to_string().into_bytes().into(),
            Self::Moment(Moment::Timestamp, moment) => {
                moment.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string().into_bytes().into()
            }
            _ => self.text(),
        }
    }

    /// `kind` says how to read text.
    pub fn moment(&self, kind: Moment) -> SqlResult<DateTime> {
        match self {
            Self::Moment(_, moment) => Ok(*moment),
            Self::Text(text) => kind.parse(text),
            _ => Err(SqlError::BAD_ARGUMENT),
        }
    }

    /// The shorter text is padded with spaces.
    pub fn compare(&self, other: &Self) -> SqlResult<Ordering> {
        Ok(match (self, other) {
            (Self::Text(left), Self::Text(right)) if left.len() == right.len() => left.cmp(right),
            (Self::Text(left), Self::Text(right)) => {
                let length = left.len().max(right.len());
                let [left, right] = [left, right].map(|text| text.iter().chain(std::iter::repeat(&b' ')).take(length));
                left.cmp(right)
            }
            (Self::Moment(kind, _), _) | (_, Self::Moment(kind, _)) => self.moment(*kind)?.cmp(&other.moment(*kind)?),
            _ => self.number()?.cmp(&other.number()?),
        })
    }

    pub fn calculate(&self, operator: Operator, other: &Self) -> SqlResult<Self> {
        let (left, right) = match (self, operator, other) {
            (moment, Operator::Add, Self::Duration(span)) | (Self::Duration(span), Operator::Add, moment) => {
                return moment.shifted(**span);
            }
            (_, Operator::Subtract, Self::Duration(span)) => return self.shifted(span.negate()),
            (Self::Moment(Moment::Date, _), Operator::Subtract, _)
            | (_, Operator::Subtract, Self::Moment(Moment::Date, _)) => {
                return Ok(date_duration(self.moment(Moment::Date)?, other.moment(Moment::Date)?));
            }
            (Self::Moment(..), ..) | (.., Self::Moment(..)) => {
                return Err(SqlError::unsupported(
                    "only a labeled duration, or a date from a date, can be added or taken",
                ));
            }
            _ => (self.number()?, other.number()?),
        };
        let bytes = match (self, other) {
            (Self::Number(_, Some(left)), Self::Number(_, Some(right))) => Some(*left.max(right).max(&4)),
            _ => None,
        };
        let result = match operator {
            Operator::Add => left.add(&right),
            Operator::Subtract => left.subtract(&right),
            Operator::Multiply => left.multiply(&right),
            _ => left
                .divide_to(&right, if bytes.is_some() { 0 } else { QUOTIENT_SCALE })
                .ok_or(SqlError::ZERO_DIVISOR)?,
        };
        Self::checked(result, bytes)
    }

    fn shifted(&self, span: Span) -> SqlResult<Self> {
        let kind = match self {
            Self::Moment(kind, _) => *kind,
            _ if self.text().trim_ascii().len() > 10 => Moment::Timestamp,
            _ => Moment::Date,
        };
        let moment = self.moment(kind)?.checked_add(span).ok();
        moment
            .filter(|moment| moment.year() > 0 || kind == Moment::Time)
            .map(|moment| kind.of(moment))
            .ok_or(SqlError::DATE_RANGE)
    }
}

/// The difference as `yyyymmdd`. A borrowed month has the days of the earlier date's.
fn date_duration(left: DateTime, right: DateTime) -> Value {
    let (late, early) = (left.max(right), left.min(right));
    let borrows = late.day() < early.day();
    let days = late.day() - early.day() + if borrows { early.days_in_month() } else { 0 };
    let months =
        i64::from(late.year() - early.year()) * 12 + i64::from(late.month() - early.month() - i8::from(borrows));
    let duration = months / 12 * 10_000 + months % 12 * 100 + i64::from(days);
    Value::Number(if left < right { -duration } else { duration }.into(), None)
}
