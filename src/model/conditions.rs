//! Comparisons, class tests and the decisions that they make.

use std::cmp::Ordering;
use std::ops::Range;

use super::Observer;
use super::coverage::decide;
use super::machine::{Machine, Step};
use super::operands::Number;
use crate::data::Format;
use crate::encoding::CodePage;
use crate::program::DecisionId;
use crate::program::ir::{Check, Class, Condition, Test, Value};
use crate::syntax::ast::Logic;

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
            decisive.drain(..).for_each(|(condition, value)| self.observer.decisive(condition, value));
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
                let (left, right) = (self.compared_number(&check.left)?, self.compared_number(right)?);
                self.observer.compared_numbers(check, &left, &right);
                relation.holds(left.value.cmp(&right.value))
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
    fn compared_number(&mut self, value: &Value) -> Step<Number> {
        match value {
            Value::Place(place) => self.read_number(place, false),
            _ => self.number(value),
        }
    }

    #[inline]
    fn compared_texts(&mut self, left: &Value, right: &Value) -> Step<(Range<usize>, Range<usize>)> {
        if left.constant().is_some_and(|constant| constant.format.is_none()) {
            let second = self.compared_text(right, left, 1)?;
            return Ok((self.compared_text(left, right, second.len())?, second));
        }
        let first = self.compared_text(left, right, 1)?;
        Ok((first.clone(), self.compared_text(right, left, first.len())?))
    }

    /// A number that is compared with text stands as its digits, unless the text is a group.
    #[inline]
    fn compared_text(&mut self, value: &Value, other: &Value, length: usize) -> Step<Range<usize>> {
        let is_national =
            |value: &Value| value.place().is_some_and(|place| matches!(place.format, Format::National { .. }));
        if let Some(constant) = value.constant().filter(|_| is_national(other)) {
            let (mut wide, national) =
                (vec![0; length.max(constant.bytes.len())], Format::National { justified: false });
            match &constant.format {
                Some(format) => crate::data::convert(&constant.bytes, format, &mut wide, &national),
                None => crate::data::fill(&constant.bytes, &mut wide, &national),
            }
            return Ok(self.scratch(&wide));
        }
        let bytes = self.text_of_length(value, length)?;
        let format = value.place().and_then(|place| place.format.number());
        match format.filter(|format| format.signed || !format.is_zoned()) {
            Some(format)
                if format.read(&self.memory[bytes.clone()]).1
                    && other.place().is_none_or(|place| place.format != Format::Group) =>
            {
                Ok(self.scratch(&format.characters(&self.memory[bytes])))
            }
            _ => Ok(bytes),
        }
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
