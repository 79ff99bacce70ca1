//! Comparisons, class tests and the decisions that they make.

use std::cmp::Ordering;
use std::ops::Range;

use super::Observer;
use super::coverage::decide;
use super::machine::{Machine, Step};
use super::operands::Number;
use crate::data::{Format, NumberFormat, convert, fill};
use crate::encoding::{CodePage, WIDE_SPACE};
use crate::program::DecisionId;
use crate::program::ir::{Check, Class, Condition, Constant, Test, Value};
use crate::syntax::ast::Logic;

/// GnuCOBOL takes floating-point numbers as equal when they differ by less than this share.
const FLOAT_TOLERANCE: f64 = 1e-7;

impl<O: Observer> Machine<'_, O> {
    #[inline]
    pub fn branch(&mut self, decision: DecisionId, logic: &Logic<Condition>) -> Step<bool> {
        let holds = if let Logic::Simple(only) = logic {
            self.holds(&only.checks)?
        } else {
            let mut decisive = std::mem::take(&mut self.decisive);
            let holds = decide(
                logic,
                &mut |condition: &Condition| Ok::<_, Box<_>>((condition.id, self.holds(&condition.checks)?)),
                &mut decisive,
            )?;
            let counts = self.program.decisions[decision].counts();
            decisive
                .drain(..)
                .filter(|_| counts)
                .for_each(|(condition, value)| self.observer.decisive(condition, value));
            self.decisive = decisive;
            holds
        };
        self.observer.decided(self.program.decisions[decision].outcomes.start + usize::from(!holds));
        Ok(holds)
    }

    fn holds(&mut self, checks: &Logic<Check>) -> Step<bool> {
        let (parts, settles) = match checks {
            Logic::Simple(check) => return self.check(check),
            Logic::Not(inner) => return Ok(!self.holds(inner)?),
            Logic::And(parts) => (parts, false),
            Logic::Or(parts) => (parts, true),
        };
        for part in parts {
            if self.holds(part)? == settles {
                return Ok(settles);
            }
        }
        Ok(!settles)
    }

    #[inline]
    fn check(&mut self, check: &Check) -> Step<bool> {
        Ok(match &check.test {
            Test::Numbers(relation, right) => {
                let is_whole = |value: &Value| match value {
                    Value::Place(place) => place.format.number().is_some_and(|number| number.scale == 0),
                    _ => value.constant_number().is_some_and(|number| number.scale() == 0),
                };
                let is_float = |value: &Value| {
                    value.place().and_then(|place| place.format.number()).is_some_and(NumberFormat::is_floating)
                };
                let are_whole = || is_whole(&check.left) && is_whole(right);
                let first = self.compared_number(&check.left, || !are_whole(), are_whole)?;
                let second = self.compared_number(right, || true, are_whole)?;
                self.observer.compared_numbers(check, &first, &second);
                let is_near = (is_float(&check.left) || is_float(right))
                    && (second.value.to_f64() / first.value.to_f64() - 1.0).abs() < FLOAT_TOLERANCE;
                relation.holds(if is_near { Ordering::Equal } else { first.value.cmp(&second.value) })
            }
            Test::Texts(relation, right) => {
                let (left, right) = self.compared_texts(&check.left, right)?;
                let order = compare_texts(
                    &self.memory[left.clone()],
                    &self.memory[right.clone()],
                    self.module().collation.as_deref(),
                );
                self.observer.compared_texts(check, &self.memory, left, right, order);
                relation.holds(order)
            }
            Test::Class(class) => {
                let view = self.view(&check.left)?;
                let bytes = &self.memory[view.bytes.clone()];
                let is_member = match (class, view.format) {
                    (Class::Numeric, Format::Number(format)) => format.read(bytes).1,
                    _ => bytes.iter().all(|&byte| class.contains(byte)),
                };
                self.observer.classified(check, &self.memory, view.bytes, is_member);
                is_member
            }
        })
    }

    #[inline]
    fn compared_number(
        &mut self,
        value: &Value,
        rewrites_sign: impl Fn() -> bool,
        are_whole: impl Fn() -> bool,
    ) -> Step<Number> {
        let Value::Place(place) = value else { return self.number(value) };
        let bytes = self.locate(place)?;
        if place.format.number().is_some_and(|number| number.signed) && rewrites_sign() {
            self.punch_sign(bytes.clone(), &place.format);
        }
        let number = self.number_in(bytes.clone(), &place.format, false)?;
        let format = place.format.number().filter(|_| self.doubtful.is_some());
        Ok(format.and_then(|it| it.compared_if_invalid(&self.memory[bytes], are_whole())).map_or(number, Number::from))
    }

    #[inline]
    fn compared_texts(&mut self, left: &Value, right: &Value) -> Step<(Range<usize>, Range<usize>)> {
        let is_group = |value: &Value| value.place().is_some_and(|place| place.format == Format::Group);
        if (left.is_national() || right.is_national()) && !is_group(left) && !is_group(right) {
            let length = 2 * self.text(left)?.len().max(self.text(right)?.len());
            return Ok((self.compared_national(left, right, length)?, self.compared_national(right, left, length)?));
        }
        if left.constant().is_some_and(|constant| constant.format.is_none()) {
            let second = self.compared_text(right, 1)?;
            return Ok((self.compared_text(left, second.len())?, second));
        }
        let first = self.compared_text(left, 1)?;
        Ok((first.clone(), self.compared_text(right, first.len())?))
    }

    /// A number that is compared with text stands as its digits.
    #[inline]
    fn compared_text(&mut self, value: &Value, length: usize) -> Step<Range<usize>> {
        let bytes = self.text_of_length(value, length)?;
        let format = value.place().and_then(|place| place.format.number());
        match format.filter(|format| format.signed || !format.is_zoned()) {
            Some(format) if format.read(&self.memory[bytes.clone()]).1 => {
                Ok(self.scratch(&format.characters(&self.memory[bytes])))
            }
            _ => Ok(bytes),
        }
    }

    /// The value in double bytes, padded to a length. Two spaces are one wide space, as they are in EBCDIC.
    fn compared_national(&mut self, value: &Value, other: &Value, length: usize) -> Step<Range<usize>> {
        let (view, national) = (self.view(value)?, Format::National { justified: false });
        let mut wide = WIDE_SPACE.repeat(length / 2);
        match value.constant() {
            Some(Constant { bytes, format: None, .. }) => fill(bytes, &mut wide[..self.text(other)?.len()], &national),
            _ => convert(&self.memory[view.bytes.clone()], &view.format, &mut wide, &national),
        }
        let bytes = self.scratch(&wide);
        if matches!(view.format, Format::National { .. }) {
            self.copy(view.bytes, bytes.start);
        }
        let pairs = self.memory[bytes.clone()].as_chunks_mut().0;
        pairs.iter_mut().filter(|pair| *pair == b"  ").for_each(|pair| *pair = WIDE_SPACE);
        Ok(bytes)
    }
}

/// The shorter text is padded with spaces.
#[inline]
pub fn compare_texts(left: &[u8], right: &[u8], collation: Option<&CodePage>) -> Ordering {
    if left.len() == right.len() && collation.is_none() {
        return if let ([left], [right]) = (left, right) { left.cmp(right) } else { left.cmp(right) };
    }
    let rank = |text: &[u8], at: usize| {
        let byte = text.get(at).copied().unwrap_or(b' ');
        collation.map_or(byte, |ranks| ranks[usize::from(byte)])
    };
    (0..left.len().max(right.len()))
        .map(|at| rank(left, at).cmp(&rank(right, at)))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}
