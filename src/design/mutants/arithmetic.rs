//! Mistakes in formulas, and in fitting their results to a field.

use super::{Maker, MutantKind};
use crate::data::{Decimal, Rounding};
use crate::design::features::Effect;
use crate::program::Function;
use crate::program::ir::{Alteration, Arithmetic, Call, Op, Overflow, Target, Value};
use crate::syntax::ast::Operator;

impl Maker<'_> {
    pub(super) fn arithmetic(&mut self, arithmetic: &Arithmetic) {
        let with = |value| Op::Compute(Box::new(Arithmetic { value, ..arithmetic.clone() }));
        (0..arithmetic.targets.len()).for_each(|index| self.storing(arithmetic, index));
        if arithmetic.remainder.is_some() {
            return;
        }
        let ran = self.on(&[Effect::Ran]);
        if let Some(other) = arithmetic.operator.and_then(opposite) {
            let op = Op::Compute(Box::new(Arithmetic { operator: Some(other), ..arithmetic.clone() }));
            self.add(MutantKind::WrongOperator, "adds and subtracts the other way round", ran.clone(), op);
        }
        let scale = arithmetic.targets[0].place.format.precision().map_or(0, |precision| precision.scale.into());
        for (index, part) in arithmetic.value.parts().into_iter().enumerate() {
            let replace = |maker: &mut Self, kind, mistake: String, new| {
                maker.add(kind, mistake, ran.clone(), with(replaced(&arithmetic.value, &mut { index }, &new)))
            };
            match part {
                Value::Binary(left, operator, right) => {
                    if let Some(other) = opposite(*operator) {
                        replace(
                            self,
                            MutantKind::WrongOperator,
                            format!("has {other} in place of {operator}"),
                            Value::Binary(left.clone(), other, right.clone()),
                        );
                    }
                    if index > 0
                        && decimals(part) > scale
                        && !is_rounded_alike(arithmetic, part, scale)
                        && matches!(operator, Operator::Multiply | Operator::Divide)
                    {
                        let cut = Value::Altered(
                            Box::new(part.clone()),
                            Alteration::Round(scale, Rounding::HalfAwayFromZero),
                        );
                        replace(
                            self,
                            MutantKind::IntermediatePrecision,
                            format!("rounds an intermediate result to {scale} decimals"),
                            cut,
                        );
                    }
                }
                _ => {
                    if let Some(number) = part.constant_number() {
                        let next = number.add(&Decimal::new(1, number.scale()));
                        replace(
                            self,
                            MutantKind::WrongConstant,
                            format!("has {next} in place of {number}"),
                            Value::number(&next),
                        );
                    }
                }
            }
        }
    }

    /// The mistakes in fitting a result to one of its targets.
    pub(super) fn storing(&mut self, arithmetic: &Arithmetic, index: usize) {
        use Effect::*;
        use MutantKind as Kind;
        let target = &arithmetic.targets[index];
        let Some(precision) = target.place.format.precision().filter(|precision| !precision.is_floating()) else {
            return;
        };
        let name = self.name(&target.place).to_owned();
        let with = |target: Target| {
            let mut changed = arithmetic.clone();
            changed.targets[index] = target;
            Op::Compute(Box::new(changed))
        };
        let rounding = |rounding| with(Target { rounding, ..target.clone() });
        let overflow = |overflow| with(Target { overflow, ..target.clone() });
        let whole = arithmetic.operator.map_or(arithmetic.value.clone(), |operator| {
            Value::binary(target.place.clone().into(), operator, arithmetic.value.clone())
        });
        let alone = |value| Op::Compute(Box::new(Arithmetic { value, operator: None, ..arithmetic.clone() }));
        let is_single = arithmetic.targets.len() == 1 && arithmetic.remainder.is_none();
        let altered = |alteration| alone(Value::Altered(Box::new(whole.clone()), alteration));
        let mut found: Vec<(Kind, String, &[Effect], Op)> = Vec::new();
        if decimals(&whole) > precision.scale.into() {
            let is_rounded = target.rounding != Rounding::Truncate;
            found.extend(match is_rounded {
                true => vec![
                    (
                        Kind::ExcessDecimals,
                        format!("cuts {name} where COBOL rounds it"),
                        &[LostAboveHalf, TieAtEven, TieAtOdd, NegativeTie][..],
                        rounding(Rounding::Truncate),
                    ),
                    (
                        Kind::Ties,
                        format!("rounds {name} half to even; COBOL rounds half away from zero"),
                        &[TieAtEven, NegativeTie],
                        rounding(Rounding::HalfEven),
                    ),
                    (
                        Kind::Ties,
                        format!("rounds a negative half in {name} upwards; COBOL rounds away from zero"),
                        &[NegativeTie],
                        rounding(Rounding::HalfCeiling),
                    ),
                    (
                        Kind::ExcessDecimals,
                        format!("always rounds {name} up"),
                        &[LostBelowHalf],
                        rounding(Rounding::AwayFromZero),
                    ),
                ],
                false => vec![
                    (
                        Kind::ExcessDecimals,
                        format!("rounds {name} where COBOL cuts it"),
                        &[LostAboveHalf, TieAtEven, TieAtOdd, NegativeTie][..],
                        rounding(Rounding::HalfAwayFromZero),
                    ),
                    (
                        Kind::ExcessDecimals,
                        format!("rounds a negative {name} downwards; COBOL cuts towards zero"),
                        &[NegativeLoss],
                        rounding(Rounding::Floor),
                    ),
                ],
            });
            let has_fraction =
                whole.parts().iter().any(|part| !matches!(part, Value::Binary(..)) && decimals(part) > 0);
            for exact in
                [false, true].into_iter().filter(|_| is_single && has_fraction && matches!(whole, Value::Binary(..)))
            {
                let triggers: &[Effect] = if is_rounded { &[TieAtEven, TieAtOdd] } else { &[Exact] };
                let how = if exact {
                    "and converts it with `new BigDecimal`"
                } else {
                    "and converts it with `BigDecimal.valueOf`"
                };
                found.push((
                    Kind::FloatingArithmetic,
                    format!("computes {name} in `double` {how}"),
                    triggers,
                    altered(Alteration::Double { exact }),
                ));
            }
        }
        if arithmetic.guarded {
            found.push((
                Kind::Overflow,
                format!("does not notice that {name} overflows"),
                &[TooLarge, TooSmall],
                overflow(Overflow::LoseHighDigits),
            ));
            found.push((
                Kind::Overflow,
                format!("does not notice that {name} overflows below zero"),
                &[TooSmall],
                overflow(Overflow::KeepTargetIfPositive),
            ));
            found.push((
                Kind::Overflow,
                format!("changes {name} on a size error"),
                &[TooLarge, TooSmall],
                overflow(Overflow::StoreAndRaise),
            ));
        } else {
            found.push((
                Kind::Overflow,
                format!("does not drop the high digits of {name} when it overflows"),
                &[TooLarge, TooSmall],
                overflow(Overflow::Saturate),
            ));
        }
        if is_single && precision.signed {
            found.push((
                Kind::SignSlip,
                format!("loses the minus sign of {name}"),
                &[Negative],
                alone(Value::call(Function::Abs, vec![whole.clone()])),
            ));
        } else if is_single {
            found.push((
                Kind::UnsignedTarget,
                format!("does not store a negative result in {name} as its magnitude"),
                &[Negative],
                altered(Alteration::NotNegative),
            ));
        }
        found.into_iter().for_each(|(kind, mistake, effects, op)| self.add(kind, mistake, self.on(effects), op));
    }
}

/// In `COMPUTE A ROUNDED = B + C * D` with no sign anywhere, the product may as well be rounded first.
fn is_rounded_alike(arithmetic: &Arithmetic, part: &Value, scale: i32) -> bool {
    let Value::Binary(left, Operator::Add, right) = &arithmetic.value else { return false };
    let is_unsigned = |value: &&Value| match value {
        Value::Binary(_, operator, _) => matches!(operator, Operator::Add | Operator::Multiply | Operator::Divide),
        Value::Place(place) => place.format.precision().is_some_and(|precision| !precision.signed),
        _ => value.constant_number().is_some_and(|number| !number.is_negative()),
    };
    let is_only_loss = |[own, other]: [&Value; 2]| std::ptr::eq(own, part) && decimals(other) <= scale;
    matches!(&arithmetic.targets[..], [only] if only.rounding == Rounding::HalfAwayFromZero)
        && arithmetic.operator.is_none()
        && (is_only_loss([left, right]) || is_only_loss([right, left]))
        && arithmetic.value.parts().iter().all(is_unsigned)
}

fn opposite(operator: Operator) -> Option<Operator> {
    match operator {
        Operator::Add => Some(Operator::Subtract),
        Operator::Subtract => Some(Operator::Add),
        _ => None,
    }
}

/// How many decimals a value can have.
pub fn decimals(value: &Value) -> i32 {
    const ENDLESS: i32 = 38;
    match value {
        Value::Place(place) => place.format.precision().map_or(0, |precision| precision.scale.into()),
        Value::Constant(constant) => constant.number.as_ref().map_or(0, |number| number.normalized().scale()),
        Value::Binary(left, Operator::Add | Operator::Subtract, right) => decimals(left).max(decimals(right)),
        Value::Binary(left, Operator::Multiply, right) => (decimals(left) + decimals(right)).min(ENDLESS),
        Value::Function(call) => match call.function {
            Function::Abs | Function::Max | Function::Min | Function::Mod | Function::Rem | Function::Sum => {
                call.arguments.iter().map(decimals).max().unwrap_or(0)
            }
            Function::Integer
            | Function::IntegerPart
            | Function::IntegerOfDate
            | Function::IntegerOfDay
            | Function::DateOfInteger
            | Function::DayOfInteger
            | Function::Length
            | Function::Ord
            | Function::TestDate
            | Function::TestNumval
            | Function::TestNumvalC => 0,
            _ => ENDLESS,
        },
        Value::Length(_) | Value::Address(_) => 0,
        _ => ENDLESS,
    }
}

/// The value with one of its parts replaced. `index` counts them as [`Value::parts`] does.
pub fn replaced(value: &Value, index: &mut usize, new: &Value) -> Value {
    let is_target = *index == 0;
    *index = index.wrapping_sub(1);
    match value {
        _ if is_target => new.clone(),
        Value::Binary(left, operator, right) => {
            Value::binary(replaced(left, index, new), *operator, replaced(right, index, new))
        }
        Value::Altered(inner, alteration) => Value::Altered(Box::new(replaced(inner, index, new)), *alteration),
        Value::Function(call) => {
            let arguments = call.arguments.iter().map(|argument| replaced(argument, index, new)).collect();
            Value::Function(Box::new(Call { arguments, ..(**call).clone() }))
        }
        _ => value.clone(),
    }
}
