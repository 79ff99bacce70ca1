//! Db2's scalar functions. A NULL argument never gets here.

use std::ops::RangeInclusive;

use jiff::Span;
use jiff::civil::{DateTime, date};

use super::value::MAX_DIGITS;
use super::{Moment, SqlError, SqlResult, Type, Value};
use crate::data::{Rounding, trim_spaces};
use crate::syntax::ast::Operator;

const MAX_TEXT: i64 = 32_704;

/// How many arguments a function takes.
pub fn arity(name: &str) -> Option<RangeInclusive<usize>> {
    Some(match name {
        "ABS" | "SIGN" | "FLOOR" | "CEIL" | "CEILING" | "SMALLINT" | "INT" | "INTEGER" | "BIGINT" | "DIGITS"
        | "UPPER" | "UCASE" | "LOWER" | "LCASE" | "TRIM" | "STRIP" | "LTRIM" | "RTRIM" | "LENGTH" | "DATE" | "TIME"
        | "TIMESTAMP" | "YEAR" | "MONTH" | "DAY" | "HOUR" | "MINUTE" | "SECOND" | "MICROSECOND" | "DAYS"
        | "DAYOFWEEK" | "DAYOFWEEK_ISO" | "DAYOFYEAR" | "QUARTER" | "LAST_DAY" => 1..=1,
        "ROUND" | "TRUNC" | "TRUNCATE" | "CHAR" | "VARCHAR" => 1..=2,
        "DEC" | "DECIMAL" => 1..=3,
        "MOD" | "CONCAT" | "LEFT" | "RIGHT" | "POSSTR" | "LOCATE" | "REPEAT" => 2..=2,
        "SUBSTR" | "SUBSTRING" | "LPAD" | "RPAD" => 2..=3,
        "REPLACE" => 3..=3,
        "MIN" | "MAX" | "LEAST" | "GREATEST" => 2..=100,
        _ => return None,
    })
}

/// A name in lower case is one that only the translation uses.
pub fn call(name: &str, arguments: &[&Value]) -> SqlResult<Value> {
    let first = *arguments.first().ok_or(SqlError::BAD_ARGUMENT)?;
    let whole =
        |at: usize, default: i64| arguments.get(at).map_or(Ok(default), |value| Ok(value.number()?.to_integer()));
    let size = |at, default| whole(at, default).and_then(|size| within(size, 0..=MAX_TEXT));
    let text = |at: usize| arguments.get(at).map_or(b" ".into(), |value| value.text());
    let same_type = |number| Value::Number(number, if let Value::Number(_, bytes) = first { *bytes } else { None });
    let rounded = |places: i64, rounding| {
        let number = first.number()?;
        Ok(same_type(number.round(places.clamp(-40, 40) as i32, rounding).round(number.scale(), rounding)))
    };
    let position =
        |part: usize, all: usize| memchr::memmem::find(&text(all), &text(part)).map_or(0, |at| at as i64 + 1);
    let string = |bytes: &[u8]| Value::Text(bytes.to_vec());
    let padded = |mut bytes: Vec<u8>, length| {
        bytes.resize(length, b' ');
        Value::Text(bytes)
    };
    Ok(match name {
        "ABS" => same_type(first.number()?.abs()),
        "SIGN" => Value::integer(first.number()?.cmp(&0.into()) as i64),
        "FLOOR" => same_type(first.number()?.round(0, Rounding::Floor)),
        "CEIL" | "CEILING" => same_type(first.number()?.negated().round(0, Rounding::Floor).negated()),
        "ROUND" => rounded(whole(1, 0)?, Rounding::HalfAwayFromZero)?,
        "TRUNC" | "TRUNCATE" => rounded(whole(1, 0)?, Rounding::Truncate)?,
        "MOD" => {
            let quotient = first.number()?.divide_to(&arguments[1].number()?, 0).ok_or(SqlError::ZERO_DIVISOR)?;
            first.calculate(Operator::Subtract, &same_type(quotient).calculate(Operator::Multiply, arguments[1])?)?
        }
        "SMALLINT" => Type::Integer(2).fit(first)?,
        "INT" | "INTEGER" => Type::Integer(4).fit(first)?,
        "BIGINT" => Type::Integer(8).fit(first)?,
        "DEC" | "DECIMAL" => {
            let digits = whole(1, 15)?.clamp(1, MAX_DIGITS.into());
            Type::Decimal(digits as u8, whole(2, 0)?.clamp(0, digits) as u8).fit(first)?
        }
        "widened" => {
            let number = first.number()?;
            Value::Number(number.round(number.scale().max(whole(1, 0)? as i32), Rounding::Truncate), None)
        }
        "DIGITS" => {
            let width = size(1, 0)?;
            Value::Text(format!("{:0width$}", first.number()?.abs().mantissa().unwrap_or(0)).into_bytes())
        }
        "MIN" | "LEAST" | "MAX" | "GREATEST" => {
            let better =
                |best: &'_ Value, next: &'_ Value| Ok(next.compare(best)?.is_lt() == matches!(name, "MIN" | "LEAST"));
            arguments
                .iter()
                .try_fold(first, |best, &next| SqlResult::Ok(if better(best, next)? { next } else { best }))?
                .clone()
        }
        "UPPER" | "UCASE" => Value::Text(text(0).to_ascii_uppercase()),
        "LOWER" | "LCASE" => Value::Text(text(0).to_ascii_lowercase()),
        "RTRIM" => string(trim_spaces(&text(0))),
        "LTRIM" => string(text(0).trim_ascii_start()),
        "TRIM" | "STRIP" => string(trim_spaces(text(0).trim_ascii_start())),
        "LENGTH" => Value::integer(text(0).len() as i64),
        "CONCAT" => Value::Text([text(0), text(1)].concat()),
        "REPEAT" => Value::Text(text(0).repeat(size(1, 0)?.min(MAX_TEXT as usize / text(0).len().max(1)))),
        "POSSTR" => Value::integer(position(1, 0)),
        "LOCATE" => Value::integer(position(0, 1)),
        "LEFT" => padded(text(0).into_owned(), size(1, 0)?),
        "RIGHT" => padded(text(0)[text(0).len().saturating_sub(size(1, 0)?)..].to_vec(), size(1, 0)?),
        "SUBSTR" | "SUBSTRING" => {
            let rest = text(0).get(within(whole(1, 1)?, 1..=MAX_TEXT)? - 1..).unwrap_or_default().to_vec();
            let length = size(2, rest.len() as i64)?;
            let length = if name == "SUBSTR" { length } else { length.min(rest.len()) };
            padded(rest, length)
        }
        "LPAD" | "RPAD" => {
            let (own, length) = (text(0), size(1, 0)?);
            let own = &own[..own.len().min(length)];
            let pad: Vec<_> = text(2).iter().copied().cycle().take(length - own.len()).collect();
            Value::Text(if name == "LPAD" { [&pad, own] } else { [own, &pad] }.concat())
        }
        "REPLACE" => {
            let (all, old, mut done, mut from) = (text(0), text(1), Vec::new(), 0);
            for at in memchr::memmem::find_iter(&all, &old).filter(|_| !old.is_empty()) {
                done.extend([&all[from..at], &text(2)].concat());
                from = at + old.len();
            }
            Value::Text([&done, &all[from..]].concat())
        }
        "CHAR" => {
            let usual = match first {
                Value::Number(_, Some(bytes)) => [6, 11, 20][usize::from(bytes / 4)],
                _ => text(0).len() as i64,
            };
            padded(text(0).into_owned(), size(1, usual)?)
        }
        "VARCHAR" => string(&text(0)[..text(0).len().min(size(1, MAX_TEXT)?)]),
        _ => return of_moments(name, first),
    })
}

fn within(value: i64, range: RangeInclusive<i64>) -> SqlResult<usize> {
    range.contains(&value).then_some(value as usize).ok_or(SqlError::SUBSTRING)
}

fn of_moments(name: &str, value: &Value) -> SqlResult<Value> {
    let (day, time) = (|| value.moment(Moment::Date), || value.moment(Moment::Time));
    let count = || value.number().map(|number| number.to_integer());
    let duration = |span: Result<Span, _>| span.map(|span| Value::Duration(span.into())).or(Err(SqlError::DATE_RANGE));
    let (span, origin) = (Span::new(), DateTime::from(date(1, 1, 1)));
    Ok(Value::integer(match name {
        "years" => return duration(span.try_years(count()?)),
        "months" => return duration(span.try_months(count()?)),
        "days" => return duration(span.try_days(count()?)),
        "hours" => return duration(span.try_hours(count()?)),
        "minutes" => return duration(span.try_minutes(count()?)),
        "seconds" => return duration(span.try_seconds(count()?)),
        "microseconds" => return duration(span.try_microseconds(count()?)),
        "DATE" if matches!(value, Value::Number(..)) => {
            return Moment::Date
                .of(origin)
                .calculate(Operator::Add, &duration(span.try_days(count()?.saturating_sub(1)))?);
        }
        "DATE" => return Ok(Moment::Date.of(day()?)),
        "TIME" => return Ok(Moment::Time.of(time()?)),
        "TIMESTAMP" => return Type::Moment(Moment::Timestamp).fit(value),
        "LAST_DAY" => return Ok(Moment::Date.of(day()?.last_of_month())),
        "usa" => return Ok(Value::Text(day()?.strftime("%m/%d/%Y").to_string().into_bytes())),
        "eur" => return Ok(Value::Text(day()?.strftime("%d.%m.%Y").to_string().into_bytes())),
        // Of a date duration.
        "YEAR" if matches!(value, Value::Number(..)) => count()? / 10_000,
        "MONTH" if matches!(value, Value::Number(..)) => count()? / 100 % 100,
        "DAY" if matches!(value, Value::Number(..)) => count()? % 100,
        "YEAR" => day()?.year().into(),
        "MONTH" => day()?.month().into(),
        "DAY" => day()?.day().into(),
        "QUARTER" => (i64::from(day()?.month()) + 2) / 3,
        "DAYOFYEAR" => day()?.day_of_year().into(),
        "DAYOFWEEK" => day()?.weekday().to_sunday_one_offset().into(),
        "DAYOFWEEK_ISO" => day()?.weekday().to_monday_one_offset().into(),
        "DAYS" => day()?.duration_since(origin).as_hours() / 24 + 1,
        "HOUR" => time()?.hour().into(),
        "MINUTE" => time()?.minute().into(),
        "SECOND" => time()?.second().into(),
        "MICROSECOND" => (time()?.subsec_nanosecond() / 1000).into(),
        _ => return Err(SqlError::unsupported(format!("the function {name} is not supported"))),
    }))
}

/// Spaces at the end count, on both sides.
pub fn is_like(text: &[u8], pattern: &[u8], escape: Option<u8>) -> bool {
    // For each length, whether the pattern so far matches that much of the text.
    let mut matched = vec![false; text.len() + 1];
    matched[0] = true;
    let mut symbols = pattern.iter().copied();
    while let Some(symbol) = symbols.next() {
        let escaped = (Some(symbol) == escape).then(|| symbols.next()).flatten();
        if escaped.is_none() && symbol == b'%' {
            (1..matched.len()).for_each(|at| matched[at] |= matched[at - 1]);
        } else {
            let fits = |byte| escaped.map_or(symbol == b'_' || symbol == byte, |wanted| wanted == byte);
            (0..text.len()).rev().for_each(|at| matched[at + 1] = matched[at] && fits(text[at]));
            matched[0] = false;
        }
    }
    matched[text.len()]
}
