//! Guesses at what a translator confuses: two fields that mostly agree, and two comparisons that mostly do.

use rustc_hash::{FxHashMap, FxHashSet};

use super::with_check;
use crate::data::{Decimal, ItemId, Rounding};
use crate::design::features::{Effect, Feature, Side};
use crate::design::mutants::{decimals, replaced};
use crate::program::Program;
use crate::program::ir::{Alteration, Arithmetic, Check, Op, Place, Test, Value};
use crate::syntax::ast::{Operator, Relation};

const MAX_RELATIVES: usize = 2;

/// For each number, those that often have its value and sometimes another.
pub struct Relatives<'p> {
    of_item: FxHashMap<ItemId, Vec<&'p Place>>,
    set_to_one: FxHashSet<ItemId>,
}

fn plain_number(place: &&Place) -> bool {
    place.is_fixed() && place.format.number().is_some()
}

impl<'p> Relatives<'p> {
    pub fn new(program: &'p Program) -> Self {
        // Each field with those that start from it, and whether they are then made to differ.
        let (mut heirs, mut stores) = (FxHashMap::<_, (_, Vec<_>)>::default(), FxHashMap::<_, usize>::default());
        let (mut is_read, mut set_to_one) = (vec![false; program.tree.items.len()], FxHashSet::default());
        for (_, instruction) in program.own_code() {
            let op = &instruction.op;
            op.operands().into_iter().flat_map(Value::places).for_each(|place| is_read[place.item] = true);
            let (source, is_formula) = match op {
                Op::Move { source: source @ Value::Constant(_), target } => {
                    set_to_one
                        .extend(source.constant_number().filter(|&it| *it == Decimal::from(1)).map(|_| target.item));
                    continue;
                }
                Op::Initialize { .. } => continue,
                Op::Move { source, .. } => (source.place(), false),
                Op::Compute(arithmetic) if arithmetic.operator.is_none() => (first_term(&arithmetic.value), true),
                _ => (None, false),
            };
            for target in op.targets(program).into_iter().filter(plain_number) {
                *stores.entry(target.item).or_default() += 1 + usize::from(is_formula);
                if let Some(source) = source.filter(plain_number).filter(|source| source.item != target.item) {
                    heirs.entry(source.item).or_insert((source, Vec::new())).1.push(target);
                }
            }
        }
        let mut families: Vec<_> = heirs.into_values().collect();
        families.sort_by_key(|(source, _)| source.item);
        let mut relatives = FxHashMap::<_, Vec<&Place>>::default();
        for (source, mut heirs) in families {
            heirs.retain(|heir| is_read[heir.item]);
            let changed = heirs.iter().filter(|heir| stores[&heir.item] > 1).map(|&heir| (source, heir));
            for (one, other) in changed.chain(heirs.windows(2).map(|pair| (pair[0], pair[1]))) {
                for (own, relative) in [(one, other), (other, one)].into_iter().filter(|_| one.item != other.item) {
                    let known = relatives.entry(own.item).or_default();
                    let is_new = known.iter().all(|known| known.item != relative.item);
                    known.extend((is_new && known.len() < MAX_RELATIVES).then_some(relative));
                }
            }
        }
        Self { of_item: relatives, set_to_one }
    }

    /// The value with a relative in the place of each field, except those that the instruction sets.
    fn swapped<'a>(&'a self, value: &'a Value, set: &'a [&Place]) -> impl Iterator<Item = Value> + 'a {
        let is_kept = |place: &&Place| set.iter().all(|target| target.item != place.item);
        value.parts().into_iter().enumerate().flat_map(move |(index, part)| {
            let relatives = part.place().filter(is_kept).and_then(|place| self.of_item.get(&place.item));
            let relatives = relatives.into_iter().flatten().copied().filter(is_kept);
            relatives.map(move |relative| replaced(value, &mut { index }, &relative.clone().into()))
        })
    }

    /// A count and a step that is mostly 1 are tested for a limit, as the lines of a page are, and the step is left out.
    fn usual_step(&self, check: &Check) -> Option<Check> {
        let Value::Binary(count, Operator::Add, step) = &check.left else { return None };
        let left = Value::binary((**count).clone(), Operator::Add, Value::integer(1));
        self.set_to_one.contains(&step.place()?.item).then(|| Check { left, ..check.clone() })
    }

    pub fn confused(&self, program: &Program, at: usize) -> Vec<(Op, Vec<Feature>)> {
        let (op, ran) = (&program.code[at].op, || vec![Feature::At(at, Effect::Ran)]);
        match op {
            Op::Compute(own) if own.remainder.is_none() => {
                let with = |value| (Op::Compute(Box::new(Arithmetic { value, ..(**own).clone() })), ran());
                self.swapped(&own.value, &op.targets(program)).map(with).collect()
            }
            Op::Branch { .. } => {
                let mut found = Vec::new();
                for check in op.checks().into_iter().filter(|check| matches!(check.test, Test::Numbers(..))) {
                    let others: Vec<_> = check.right().into_iter().flat_map(Value::places).collect();
                    let swapped = self.swapped(&check.left, &others).map(|left| Check { left, ..check.clone() });
                    found.extend(swapped.map(|new| (with_check(op, &new), ran())));
                    let at_limit =
                        [Side::JustBelow, Side::Equal, Side::JustAbove].map(|it| Feature::Check(check.id, it));
                    found.extend(self.usual_step(check).map(|new| (with_check(op, &new), at_limit.into())));
                    found.extend(cut_quotient(check).map(|new| (with_check(op, &new), ran())));
                    let near = near_comparison(check).or_else(|| one_more(program, check));
                    found.extend(near.map(|(side, new)| (with_check(op, &new), vec![Feature::Check(check.id, side)])));
                }
                found
            }
            _ => Vec::new(),
        }
    }
}

/// The field that a formula starts from and adjusts.
fn first_term(value: &Value) -> Option<&Place> {
    match value {
        Value::Binary(left, Operator::Add | Operator::Subtract, _) => left.place().or_else(|| first_term(left)),
        _ => None,
    }
}

/// A quotient that is compared, with no more decimals than the other side has.
fn cut_quotient(check: &Check) -> Option<Check> {
    let Test::Numbers(relation, right) = &check.test else { return None };
    let cut = |value: &Value, other: &Value| {
        let alteration = Alteration::Round(decimals(other), Rounding::Truncate);
        matches!(value, Value::Binary(_, Operator::Divide, _)).then(|| Value::Altered(value.clone().into(), alteration))
    };
    let on_the_right = || Some(Check { test: Test::Numbers(*relation, cut(right, &check.left)?), ..check.clone() });
    cut(&check.left, right).map(|left| Check { left, ..check.clone() }).or_else(on_the_right)
}

/// A count that is tested for its limit with `=`, and may go one further.
fn one_more(program: &Program, check: &Check) -> Option<(Side, Check)> {
    let Test::Numbers(relation @ (Relation::Equal | Relation::NotEqual), right) = &check.test else { return None };
    check.left.place().filter(|place| program.flow.origins(place).is_empty())?;
    let next = right.constant_number().filter(|limit| limit.to_integer() > 1)?.add(&Decimal::from(1));
    Some((Side::Equal, Check { test: Test::Numbers(*relation, Value::number(&next)), ..check.clone() }))
}

/// A test for zero that takes a negative number for the other thing, or a rearranged formula that is off by one unit.
fn near_comparison(check: &Check) -> Option<(Side, Check)> {
    use Relation::*;
    let Test::Numbers(relation, right) = &check.test else { return None };
    let with = |relation, right| Check { test: Test::Numbers(relation, right), ..check.clone() };
    if let Some(limit) = right.constant_number() {
        check.left.place()?.format.number().filter(|format| format.signed && limit.is_zero())?;
        let other = match relation {
            Equal => LessOrEqual,
            LessOrEqual => Equal,
            NotEqual => Greater,
            Greater => NotEqual,
            Less | GreaterOrEqual => return None,
        };
        return Some((Side::Less, with(other, right.clone())));
    }
    let (step, side) = match relation {
        Greater | LessOrEqual => (1, Side::JustAbove),
        Less | GreaterOrEqual => (-1, Side::JustBelow),
        Equal | NotEqual => return None,
    };
    let is_formula = [&check.left, right].iter().any(|value| matches!(value, Value::Binary(..)));
    let unit =
        Decimal::new(step, Some(decimals(&check.left).max(decimals(right))).filter(|&it| is_formula && it < 10)?);
    Some((side, with(*relation, Value::binary(right.clone(), Operator::Add, Value::number(&unit)))))
}
