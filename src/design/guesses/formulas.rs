//! Guesses at a formula: a function left out, a result that is rounded too late, a total that keeps only its last part.

use crate::design::features::{Effect, Feature, Side};
use crate::design::mutants::{decimals, replaced};
use crate::program::ir::{Arithmetic, Call, Check, Op, Place, Target, Value};
use crate::program::{Function, Program};
use crate::syntax::ast::Operator;

/// How far before its use the statement that works out a field is looked for.
const MAX_DISTANCE: usize = 12;

/// Each with its trigger.
pub fn formulas(program: &Program, at: usize) -> Vec<(Op, Feature)> {
    let op = &program.code[at].op;
    let (mut found, mut at_limits) = (Vec::new(), Vec::new());
    match op {
        Op::Compute(own) if own.remainder.is_none() && own.targets.len() == 1 => {
            let with = |value, operator| Box::new(Arithmetic { value, operator, ..(**own).clone() });
            let total = &own.targets[0].place;
            let is_total = |place: &&Place| place.range() == total.range();
            let whole = |value: Value| match own.operator {
                Some(operator) => Value::binary(total.clone().into(), operator, value),
                None => value,
            };
            found.extend(other_functions(&own.value).map(|value| Op::Compute(with(value, own.operator))));
            let adds_up = whole(own.value.clone()).places().iter().any(is_total);
            for (value, source) in unrounded(program, at, &own.value) {
                let mut changed = with(whole(value), None);
                changed.targets[0].rounding = if adds_up { source.rounding } else { own.targets[0].rounding };
                found.push(if adds_up { Op::Carrying(changed) } else { Op::Compute(changed) });
            }
            if adds_up && loses_decimals(&whole(own.value.clone()), total) {
                found.push(Op::Carrying(with(whole(own.value.clone()), None)));
            }
            if own.operator == Some(Operator::Add) && own.value.constant().is_none() {
                found.push(Op::Compute(with(own.value.clone(), None)));
            }
        }
        Op::Move { source, target } => {
            found.extend(other_functions(source).map(|source| Op::Move { source, target: target.clone() }))
        }
        Op::Branch { .. } => {
            for check in op.checks() {
                let with = |left| super::with_check(op, &Check { left, ..check.clone() });
                found.extend(other_functions(&check.left).map(with));
                for (exact, _) in unrounded(program, at, &check.left).filter(|_| check.left.is_numeric()) {
                    match check.left.place() {
                        Some(_) => at_limits.push((with(exact), Feature::Check(check.id, Side::Equal))),
                        None => found.push(with(exact)),
                    }
                }
            }
        }
        _ => {}
    }
    found.into_iter().map(|op| (op, Feature::At(at, Effect::Ran))).chain(at_limits).collect()
}

/// The value with each function left out, and with one that agrees with it on positive numbers.
fn other_functions(value: &Value) -> impl Iterator<Item = Value> {
    use Function::*;
    value.parts().into_iter().enumerate().flat_map(move |(index, part)| {
        let Value::Function(call) = part else { return Vec::new() };
        let (kept, alike) = match call.function {
            Max | Min => (call.arguments.len().min(4), None),
            Mod => (1, Some(Rem)),
            Rem => (1, Some(Mod)),
            Integer => (1, Some(IntegerPart)),
            IntegerPart => (1, Some(Integer)),
            Abs | UpperCase | LowerCase | Trim => (1, None),
            _ => (0, None),
        };
        let alike = alike.map(|function| Value::Function(Box::new(Call { function, ..(**call).clone() })));
        let others = call.arguments.iter().take(kept).chain(&alike);
        others.map(|other| replaced(value, &mut { index }, other)).collect()
    })
}

/// The value with each field that has just been rounded or cut replaced by its formula.
fn unrounded<'p>(program: &'p Program, at: usize, value: &Value) -> impl Iterator<Item = (Value, &'p Target)> {
    value.parts().into_iter().enumerate().filter_map(move |(index, part)| {
        let is_same = |other: &&Place| part.place().is_some_and(|place| place.range() == other.range());
        let earlier = program.code[at.saturating_sub(MAX_DISTANCE)..at].iter().rev();
        let Op::Compute(source) = earlier.map(|it| &it.op).find(|op| op.targets(program).iter().any(is_same))? else {
            return None;
        };
        let is_formula = source.operator.is_none() && !source.value.places().iter().any(is_same);
        (is_formula && loses_decimals(&source.value, part.place()?))
            .then(|| (replaced(value, &mut { index }, &source.value), &source.targets[0]))
    })
}

fn loses_decimals(value: &Value, target: &Place) -> bool {
    target.format.precision().is_some_and(|precision| decimals(value) > precision.scale.into())
}
