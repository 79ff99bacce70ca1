//! The intrinsic functions.

use std::ops::Range;

use jiff::civil::Date;

use super::conditions::compare_texts;
use super::machine::{Halt, Machine, Step, hazard};
use super::operands::Number;
use super::term::{Symbolic, Term};
use super::{Hazard, Observer, Stuck};
use crate::data::{Decimal, Format, Rounding};
use crate::encoding::{narrow, widen};
use crate::program::Function;
use crate::program::ir::{Call, Value};
use crate::scenario::Channel;
use crate::syntax::ast::Operator;

const DAY_ZERO: Date = jiff::civil::date(1600, 12, 31);

/// The day of a `YYYYMMDD` date, counted as INTEGER-OF-DATE does; absent if there is no such date.
pub fn day_number(date: i64) -> Option<i64> {
    let date = Date::new((date / 10_000).try_into().ok()?, (date / 100 % 100) as i8, (date % 100) as i8).ok()?;
    Some(i64::from((date - DAY_ZERO).get_days())).filter(|&day| day > 0)
}

fn date_of(day: i64) -> Option<Date> {
    DAY_ZERO.checked_add(jiff::Span::new().try_days(day).ok()?).ok().filter(|_| day > 0)
}

/// The inverse of [`day_number`].
pub fn calendar_date(day: i64) -> Option<i64> {
    date_of(day).map(|date| i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100 + i64::from(date.day()))
}

fn day_number_of_ordinal(date: i64) -> Option<i64> {
    let new_year = day_number((date / 1000).checked_mul(10_000)? + 101)?;
    let day = new_year + date % 1000 - 1;
    (date_of(day)?.year() == date_of(new_year)?.year()).then_some(day)
}

impl<O: Observer> Machine<'_, O> {
    pub fn text_function(&mut self, call: &Call) -> Step<Range<usize>> {
        let bytes = match (call.function, &call.arguments[..]) {
            (Function::CurrentDate, _) => self.current_date(),
            (Function::Char, [ordinal]) => {
                let ordinal = self.integer(ordinal)?;
                self.scratch(&[u8::try_from(ordinal.saturating_sub(1)).unwrap_or(0)])
            }
            (Function::Trim, [text, side @ ..]) => {
                let whole = self.text(text)?;
                let keeps = |end: &[u8]| side.iter().filter_map(Value::constant).any(|side| side.bytes != end);
                let text = &self.memory[whole.clone()];
                let first = text.iter().position(|&byte| byte != b' ').unwrap_or(text.len());
                let start = if keeps(b"LEADING") { 0 } else { first };
                let end = if keeps(b"TRAILING") { text.len() } else { crate::data::trim_spaces(text).len() };
                if first == text.len() { whole.start..whole.start } else { whole.start + start..whole.start + end }
            }
            (Function::Max | Function::Min, _) => {
                let index = self.extreme(call)?;
                self.text(&call.arguments[index])?
            }
            (function, [text]) if function.converts_national() => {
                let text = self.text(text)?;
                self.scratch(&if function == Function::NationalOf { widen } else { narrow }(&self.memory[text]))
            }
            (Function::WhenCompiled, _) => self.scratch(crate::syntax::WHEN_COMPILED.as_bytes()),
            (function, arguments) => {
                let pieces = arguments.iter().map(|argument| self.text(argument)).collect::<Step<Vec<_>>>()?;
                let start = self.memory.len();
                pieces.into_iter().for_each(|piece| _ = self.scratch_copy(piece));
                let bytes = start..self.memory.len();
                match function {
                    Function::UpperCase => self.memory[start..].make_ascii_uppercase(),
                    Function::LowerCase => self.memory[start..].make_ascii_lowercase(),
                    Function::Reverse => {
                        self.memory[start..].reverse();
                        self.observer.shadow().into_iter().for_each(|shadow| shadow.reverse(bytes.clone()));
                    }
                    _ => {}
                }
                bytes
            }
        };
        call.slice.as_ref().map_or(Ok(bytes.clone()), |slice| self.slice(bytes, slice, 1))
    }

    fn current_date(&mut self) -> Range<usize> {
        let clock = self.scratch(self.scenario.clock());
        if let Some((shadow, dataset)) = self.observer.shadow().zip(self.program.dataset(&Channel::Clock)) {
            shadow.mark_input(clock.clone(), dataset, 0);
        }
        clock.start..self.scratch(b"+0000").end
    }

    /// The index of the first greatest or least argument.
    pub fn extreme(&mut self, call: &Call) -> Step<usize> {
        let wants_max = matches!(call.function, Function::Max | Function::OrdMax);
        let mut best = 0;
        for index in 1..call.arguments.len() {
            let (next, held) = (&call.arguments[index], &call.arguments[best]);
            let order = if next.is_numeric() && held.is_numeric() {
                self.number(next)?.value.cmp(&self.number(held)?.value)
            } else {
                let (next, held) = (self.text(next)?, self.text(held)?);
                compare_texts(&self.memory[next], &self.memory[held], self.module().collation.as_deref())
            };
            if order.is_ne() && order.is_gt() == wants_max {
                best = index;
            }
        }
        Ok(best)
    }

    pub fn numeric_function(&mut self, call: &Call) -> Step<Number> {
        use Function::*;
        self.steps += 2;
        match (call.function, &call.arguments[..]) {
            (Max | Min, arguments) => self.extreme(call).and_then(|index| self.number(&arguments[index])),
            (OrdMax | OrdMin, _) => Ok((self.extreme(call)? + 1).into()),
            (Length, [text]) => Ok(self.text(text)?.len().into()),
            (Ord, [text]) => {
                self.text(text).map(|text| (self.memory[text].first().map_or(0, |&byte| usize::from(byte)) + 1).into())
            }
            (Numval | NumvalC, [text, ..]) => self.text(text).map(|text| self.numval(text, call.function == NumvalC)),
            (TestNumval | TestNumvalC, [text, ..]) => {
                let text = self.text(text)?;
                Ok(parse_numval(&self.memory[text], call.function == TestNumvalC, self.module().symbols)
                    .err()
                    .unwrap_or(0)
                    .into())
            }
            (Random, _) => Err(Box::new(Halt::Stuck(Stuck::Unmodelled))),
            (function, arguments) => {
                let numbers = arguments.iter().map(|argument| self.number(argument)).collect::<Step<Vec<_>>>()?;
                self.traced_function(function, &numbers)
            }
        }
    }

    /// The functions whose results the shadow can follow; the others are handed on.
    fn traced_function(&mut self, function: Function, numbers: &[Number]) -> Step<Number> {
        match (function, numbers) {
            (Function::Abs, [number]) => {
                let magnitude = |shadow: &mut super::Shadow| {
                    number.symbolic.and_then(|each| {
                        Some(Symbolic { term: shadow.terms.make(Term::Magnitude(each.term))?, ..each })
                    })
                };
                Ok(Number { value: number.value.abs(), symbolic: self.observer.shadow().and_then(magnitude) })
            }
            (Function::Sum, [first, rest @ ..]) => {
                Ok(rest.iter().fold(first.clone(), |sum, next| self.operate(&sum, Operator::Add, next).unwrap_or(sum)))
            }
            (Function::Integer, [number]) => Ok(self.whole_part(number, Rounding::Floor)),
            (Function::IntegerPart, [number]) => Ok(self.whole_part(number, Rounding::Truncate)),
            (Function::Mod | Function::Rem, [dividend, divisor]) => {
                let rounding = if function == Function::Mod { Rounding::Floor } else { Rounding::Truncate };
                let left = self.operate(dividend, Operator::Divide, divisor).and_then(|quotient| {
                    let times = self.whole_part(&quotient, rounding);
                    let taken = self.operate(&times, Operator::Multiply, divisor)?;
                    self.operate(dividend, Operator::Subtract, &taken)
                });
                left.map_or_else(|| hazard(Hazard::ZeroDivisor), Ok)
            }
            (Function::IntegerOfDate | Function::IntegerOfDay, [date]) => {
                let day = if function == Function::IntegerOfDate { day_number } else { day_number_of_ordinal }(
                    date.value.to_integer(),
                );
                // z/OS abends on a date that does not exist; GnuCOBOL gives zero.
                self.doubtful = self.doubtful.or(day.is_none().then_some(self.at));
                // To the shadow it is the date and a constant, which holds within a month. Steering makes up the rest.
                let offset = Decimal::from(day.unwrap_or(0)).subtract(&date.value).into();
                let moved = day.and_then(|_| self.operate(date, Operator::Add, &offset));
                Ok(Number { value: Decimal::from(day.unwrap_or(0)), symbolic: moved.and_then(|it| it.symbolic) })
            }
            _ => {
                self.steps += 20;
                let values: Vec<_> = numbers.iter().map(|number| number.value.clone()).collect();
                Ok(pure_function(function, &values).unwrap_or(Decimal::ZERO).into())
            }
        }
    }

    fn whole_part(&mut self, number: &Number, rounding: Rounding) -> Number {
        let symbolic = self.observer.shadow().and_then(|shadow| shadow.terms.rescale(number.symbolic?, 0, false));
        Number { value: number.value.round(0, rounding), symbolic }
    }

    fn numval(&mut self, bytes: Range<usize>, with_currency: bool) -> Number {
        let Ok(value) = parse_numval(&self.memory[bytes.clone()], with_currency, self.module().symbols) else {
            // Blank text is zero everywhere.
            if self.memory[bytes.clone()].iter().any(|&byte| byte != b' ') {
                self.doubt(bytes, &Format::TEXT);
            }
            return Decimal::ZERO.into();
        };
        let mut symbolic = None;
        if self.observer.shadow().is_some() {
            let start = self.memory.len();
            let digits: Vec<_> = bytes.filter(|&at| self.memory[at].is_ascii_digit()).collect();
            digits.into_iter().for_each(|at| _ = self.scratch_copy(at..at + 1));
            symbolic = self.observer.shadow().and_then(|shadow| {
                let (digits, sign) =
                    (shadow.digits(&self.memory, start..self.memory.len())?, if value.is_negative() { -1 } else { 1 });
                let sign = shadow.terms.constant(sign);
                Some(Symbolic { term: shadow.terms.make(Term::Product(digits, sign))?, scale: value.scale() })
            });
        }
        Number { value, symbolic }
    }
}

/// The number in a text, or the position of the first character that cannot be part of one.
fn parse_numval(text: &[u8], with_currency: bool, symbols: crate::data::Symbols) -> Result<Decimal, usize> {
    let mut at = 0;
    let mut take = |choices: &[&[u8]]| {
        at += text[at..].iter().take_while(|&&byte| byte == b' ').count();
        let found = choices
            .iter()
            .position(|choice| text[at..].get(..choice.len()).is_some_and(|next| next.eq_ignore_ascii_case(choice)));
        at += found.map_or(0, |index| choices[index].len());
        (found, at)
    };
    let (leading, _) = take(&[b"+", b"-"]);
    take(&[std::slice::from_ref(&symbols.currency)][..usize::from(with_currency)]);
    let (_, start) = take(&[]);
    let (mut digits, mut scale, mut end) = (String::new(), None, start);
    for &byte in &text[start..] {
        match (byte, &mut scale) {
            (b'0'..=b'9', scale) => {
                digits.push(byte.into());
                scale.iter_mut().for_each(|scale| *scale += 1);
            }
            (_, None) if byte == symbols.decimal_point => scale = Some(0),
            (_, None) if with_currency && byte == symbols.separator() => {}
            _ => break,
        }
        end += 1;
    }
    let magnitude: i128 = digits.parse().map_err(|_| end + 1)?;
    let rest = text[end..].trim_ascii_start();
    let trailing = [&b"+"[..], b"-", b"CR", b"DB"]
        .into_iter()
        .find(|sign| leading.is_none() && rest.to_ascii_uppercase().starts_with(sign));
    match rest[trailing.map_or(0, <[u8]>::len)..].trim_ascii_start().len() {
        0 => Ok(Decimal::new(
            if leading == Some(1) || trailing.is_some_and(|sign| sign != b"+") { -magnitude } else { magnitude },
            scale.unwrap_or(0),
        )),
        left => Err(text.len() - left + 1),
    }
}

/// Absent when the arguments are outside the function's domain.
fn pure_function(function: Function, values: &[Decimal]) -> Option<Decimal> {
    use Function::*;
    let first = values.first()?;
    let (one, count) = (Decimal::from(1), Decimal::from(values.len() as i64));
    let sum = |values: &[Decimal]| values.iter().fold(Decimal::ZERO, |sum, value| sum.add(value));
    let (least, greatest) = (values.iter().min()?, values.iter().max()?);
    let approximate = |function: fn(f64) -> f64| Some(Decimal::from_f64(function(first.to_f64())));
    match function {
        Acos => approximate(f64::acos),
        Asin => approximate(f64::asin),
        Atan => approximate(f64::atan),
        Cos => approximate(f64::cos),
        Exp => approximate(f64::exp),
        Exp10 => Decimal::from(10).power(first),
        Log => approximate(f64::ln),
        Log10 => approximate(f64::log10),
        Sin => approximate(f64::sin),
        Tan => approximate(f64::tan),
        Sqrt => first.square_root(),
        Sign => Some(Decimal::from(first.cmp(&Decimal::ZERO) as i64)),
        Factorial => (0..=33)
            .contains(&first.to_integer())
            .then(|| Decimal::new((1..=i128::from(first.to_integer())).product(), 0)),
        DateOfInteger => calendar_date(first.to_integer()).map(Decimal::from),
        DayOfInteger => date_of(first.to_integer())
            .map(|date| Decimal::from(i64::from(date.year()) * 1000 + i64::from(date.day_of_year()))),
        TestDate => {
            let date = first.to_integer();
            let wrong = [
                !(1601..=9999).contains(&(date / 10_000)),
                !(1..=12).contains(&(date / 100 % 100)),
                day_number(date).is_none(),
            ];
            Some(Decimal::from(wrong.iter().position(|&is_wrong| is_wrong).map_or(0, |part| part as i64 + 1)))
        }
        TestDay => {
            let (date, is_valid) = (first.to_integer(), day_number_of_ordinal(first.to_integer()).is_some());
            Some(Decimal::from(if (1601..=9999).contains(&(date / 1000)) { 2 * i64::from(!is_valid) } else { 1 }))
        }
        DateToYyyymmdd | DayToYyyyddd | YearToYyyy => {
            let unit = match function {
                DateToYyyymmdd => 10_000,
                DayToYyyyddd => 1000,
                _ => 1,
            };
            let date = Some(first.to_integer()).filter(|date| (0..100 * unit).contains(date))?;
            let last =
                Some(values.get(1)?.add(values.get(2)?).to_integer()).filter(|year| (1700..=9999).contains(year))?;
            Some(Decimal::from((last - (last - date / unit) % 100) * unit + date % unit))
        }
        Mean => sum(values).divide(&count),
        Range => Some(greatest.subtract(least)),
        Midrange => greatest.add(least).divide(&Decimal::from(2)),
        Median => {
            let mut sorted = values.to_vec();
            sorted.sort();
            sorted[(values.len() - 1) / 2].add(&sorted[values.len() / 2]).divide(&Decimal::from(2))
        }
        Variance => {
            let mean = sum(values).divide(&count)?;
            let squares: Vec<_> =
                values.iter().map(|value| value.subtract(&mean)).map(|gap| gap.multiply(&gap)).collect();
            sum(&squares).divide(&count)
        }
        StandardDeviation => pure_function(Variance, values)?.square_root(),
        Annuity if first.is_zero() => one.divide(values.get(1)?),
        Annuity => first.divide(&one.subtract(&one.add(first).power(&values.get(1)?.negated())?)),
        PresentValue => {
            let discounted = values[1..]
                .iter()
                .zip(1..)
                .map(|(amount, period)| amount.divide(&one.add(first).power(&Decimal::from(period))?));
            Some(sum(&discounted.collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

pub const ISO_DATE_LENGTH: usize = 10;

/// The day number of a date as SQL writes it.
pub fn iso_day_number(text: &[u8]) -> Option<i64> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    let mut digits = text.iter().filter(|&&byte| byte != b'-').map(|&byte| char::from(byte).to_digit(10));
    day_number(digits.try_fold(0, |date, digit| Some(date * 10 + i64::from(digit?)))?)
}

pub fn iso_date(day: i64) -> Option<Vec<u8>> {
    calendar_date(day)
        .map(|date| format!("{:04}-{:02}-{:02}", date / 10_000, date / 100 % 100, date % 100).into_bytes())
}
