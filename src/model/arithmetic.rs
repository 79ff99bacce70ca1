//! Expressions and the arithmetic verbs.

use std::ops::Range;

use super::machine::{Machine, Raised, Step, hazard};
use super::operands::Number;
use super::{Hazard, Observer};
use crate::data::{Decimal, Format, Rounding};
use crate::program::ir::{Alteration, Arithmetic, Overflow, Place, Target, Value};
use crate::syntax::ast::{Exception, Operator};

impl<O: Observer> Machine<'_, O> {
    /// Absent after a division by zero.
    pub fn expression(&mut self, value: &Value) -> Step<Option<Number>> {
        Ok(match value {
            Value::Binary(left, operator, right) => match (self.expression(left)?, self.expression(right)?) {
                (Some(left), Some(right)) => self.operate(&left, *operator, &right),
                _ => None,
            },
            Value::Altered(inner, alteration) => self.altered(inner, *alteration)?,
            _ => Some(self.number(value)?),
        })
    }

    #[inline]
    pub fn operate(&mut self, left: &Number, operator: Operator, right: &Number) -> Option<Number> {
        let value = match operator {
            Operator::Add => left.value.add(&right.value),
            Operator::Subtract => left.value.subtract(&right.value),
            Operator::Multiply => left.value.multiply(&right.value),
            Operator::Divide => {
                self.observer.dividing(self.at, right);
                self.steps += 4;
                left.value.divide(&right.value)?
            }
            Operator::Power => {
                self.steps += 40;
                left.value.power(&right.value)?
            }
        };
        let shadow = self.observer.shadow().filter(|_| left.symbolic.or(right.symbolic).is_some());
        let symbolic = shadow.and_then(|shadow| {
            let terms = &mut shadow.terms;
            let (left, right) = (terms.lift(&left.value, left.symbolic)?, terms.lift(&right.value, right.symbolic)?);
            terms.apply(left, operator, right)
        });
        Some(Number { value, symbolic })
    }

    fn altered(&mut self, inner: &Value, alteration: Alteration) -> Step<Option<Number>> {
        if let Alteration::Double { exact } = alteration {
            let approximate = self.in_double(inner)?;
            let digits = if exact { format!("{approximate:.30}") } else { approximate.to_string() };
            return Ok(digits.parse::<Decimal>().ok().map(Number::from));
        }
        let Some(Number { value, symbolic }) = self.expression(inner)? else { return Ok(None) };
        Ok(Some(match alteration {
            Alteration::Round(scale, rounding) => {
                let rescaled = self
                    .observer
                    .shadow()
                    .and_then(|shadow| shadow.terms.rescale(symbolic?, scale, rounding != Rounding::Truncate));
                Number { value: value.round(scale, rounding), symbolic: rescaled }
            }
            Alteration::Wrap(format) => format.read(&format.to_bytes(&value)).0.into(),
            _ => value.max(Decimal::ZERO).into(),
        }))
    }

    fn in_double(&mut self, value: &Value) -> Step<f64> {
        let Value::Binary(left, operator, right) = value else { return Ok(self.number(value)?.value.to_f64()) };
        let (left, right) = (self.in_double(left)?, self.in_double(right)?);
        Ok(match operator {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide => left / right,
            Operator::Power => left.powf(right),
        })
    }

    pub fn compute(&mut self, arithmetic: &Arithmetic) -> Step {
        if let (Some(remainder), Value::Binary(dividend, _, divisor)) = (&arithmetic.remainder, &arithmetic.value) {
            return self.divide_with_remainder(arithmetic, dividend, divisor, remainder);
        }
        let Some(value) = self.expression(&arithmetic.value)? else { return self.undefined_result(arithmetic) };
        for target in &arithmetic.targets {
            let bytes = self.locate(&target.place)?;
            let Some(operator) = arithmetic.operator else {
                self.store_result(bytes, target, &value);
                continue;
            };
            self.punch_sign(bytes.clone(), &target.place.format);
            let old = self.number_in(bytes.clone(), &target.place.format, true)?;
            match self.operate(&old, operator, &value) {
                Some(new) => self.store_result(bytes, target, &new),
                None => self.undefined_result(arithmetic)?,
            }
        }
        Ok(())
    }

    #[cold]
    pub fn compute_carrying(&mut self, arithmetic: &Arithmetic) -> Step {
        let Some(mut exact) = self.expression(&arithmetic.value)? else { return self.undefined_result(arithmetic) };
        let target = &arithmetic.targets[0];
        let bytes = self.locate(&target.place)?;
        let total = |machine: &Self| target.place.format.value(&machine.memory[bytes.clone()]).unwrap_or(Decimal::ZERO);
        if total(self) == self.carried.0 && !self.carried.0.is_zero() {
            exact.value = exact.value.add(&self.carried.1);
        }
        self.store_result(bytes.clone(), target, &exact);
        let scale = target.place.format.precision().map_or(0, |precision| precision.scale.into());
        self.carried = (total(self), exact.value.subtract(&exact.value.round(scale, target.rounding)));
        Ok(())
    }

    fn undefined_result(&mut self, arithmetic: &Arithmetic) -> Step {
        self.raised = Raised::Phrase(Exception::SizeError);
        if arithmetic.guarded { Ok(()) } else { hazard(Hazard::ZeroDivisor) }
    }

    fn divide_with_remainder(
        &mut self,
        arithmetic: &Arithmetic,
        dividend: &Value,
        divisor: &Value,
        remainder: &Place,
    ) -> Step {
        let (dividend, divisor) = (self.number(dividend)?, self.number(divisor)?);
        let Some(mut quotient) = self.operate(&dividend, Operator::Divide, &divisor) else {
            return self.undefined_result(arithmetic);
        };
        let target = &arithmetic.targets[0];
        let bytes = self.locate(&target.place)?;
        self.store_result(bytes, target, &quotient);
        let scale = target.place.format.precision().map_or(0, |precision| precision.scale.into());
        quotient.value = quotient.value.round(scale, Rounding::Truncate);
        quotient.symbolic =
            self.observer.shadow().and_then(|shadow| shadow.terms.rescale(quotient.symbolic?, scale, false));
        let taken = self.operate(&quotient, Operator::Multiply, &divisor);
        if let Some(left) = taken.and_then(|taken| self.operate(&dividend, Operator::Subtract, &taken)) {
            let bytes = self.locate(remainder)?;
            self.store_checked(bytes, &remainder.format, Rounding::Truncate, target.overflow, &left);
        }
        Ok(())
    }

    #[inline]
    fn store_result(&mut self, bytes: Range<usize>, target: &Target, number: &Number) {
        if let Some(precision) = target.place.format.precision() {
            self.observer.storing(self.at, number, precision);
        }
        self.store_checked(bytes, &target.place.format, target.rounding, target.overflow, number);
    }

    #[inline]
    pub fn store_checked(
        &mut self,
        bytes: Range<usize>,
        format: &Format,
        rounding: Rounding,
        overflow: Overflow,
        number: &Number,
    ) {
        let Some(precision) = format.precision().filter(|precision| !precision.is_floating()) else {
            return self.store_number(bytes, format, number, false);
        };
        let mut value = number.value.round(precision.scale.into(), rounding);
        let negative = value.is_negative();
        if !precision.holds(&value) {
            let raised = Raised::Phrase(Exception::SizeError);
            match overflow {
                Overflow::LoseHighDigits => {}
                Overflow::KeepTargetIfPositive if negative => {}
                Overflow::KeepTarget | Overflow::KeepTargetIfPositive => return self.raised = raised,
                Overflow::StoreAndRaise => self.raised = raised,
                Overflow::Saturate => {
                    value = Decimal::new(if negative { -precision.max() } else { precision.max() }, value.scale())
                }
            }
        }
        if let Format::EditedNumber(mask) = format {
            value = Decimal::new(value.low_digits(mask.digits), mask.scale);
        }
        format.store(&value, negative, &mut self.memory[bytes.clone()]);
        self.shadow_store(bytes, format, number, rounding != Rounding::Truncate);
    }

    /// Stores as MOVE does. `negative_zero` is for a zero that has a minus sign.
    #[inline]
    pub fn store_number(&mut self, bytes: Range<usize>, format: &Format, number: &Number, negative_zero: bool) {
        format.store(&number.value, negative_zero || number.value.is_negative(), &mut self.memory[bytes.clone()]);
        self.shadow_store(bytes, format, number, false);
    }

    #[inline]
    fn shadow_store(&mut self, bytes: Range<usize>, format: &Format, number: &Number, rounded: bool) {
        match (self.observer.shadow(), format.number()) {
            (Some(shadow), Some(format)) => {
                let mantissa = format.read(&self.memory[bytes.clone()]).0.mantissa().unwrap_or(0);
                shadow.store(bytes, number.symbolic, format, rounded, mantissa);
            }
            (Some(shadow), None) => shadow.clear(bytes),
            (None, _) => {}
        }
    }

    /// Stores a count or a position in a numeric operand.
    pub fn store_integer(&mut self, place: &Place, value: i64) -> Step {
        let bytes = self.locate(place)?;
        self.store_number(bytes, &place.format, &Decimal::from(value).into(), false);
        Ok(())
    }
}
