//! What each instruction can do to what is known, and which features it can show there.

use std::cmp::Ordering;

use super::Analysis;
use super::state::{CellId, ORDERS, Range10, State, cell_value};
use super::values::{UNBOUNDED, Values};
use crate::data::{Format, NumberFormat, Rounding, Transfer, power_of_ten};
use crate::design::domain::constant_in;
use crate::design::features::{Effect, Feature, Side};
use crate::design::mutants::decimals;
use crate::model::decide;
use crate::program::DecisionId;
use crate::program::ir::{Arithmetic, Check, Condition, Op, Overflow, Place, Value};
use crate::sql::{Operand, SqlError};
use crate::syntax::ast::{Logic, Operator};

/// A decision with more ways through it than this is taken to allow everything.
const MAX_WAYS: usize = 400;

/// The state when something is false, and when it is true; absent where it cannot be.
pub type Split = [Option<State>; 2];

impl Analysis<'_> {
    fn merged(&self, into: Option<State>, other: Option<State>) -> Option<State> {
        match (into, other) {
            (Some(mut into), Some(other)) => {
                into.join(&other, &self.cells, false);
                Some(into)
            }
            (into, other) => into.or(other),
        }
    }

    /// Follows each way through the conditions of a decision.
    pub fn branch(&mut self, decision: DecisionId, logic: &Logic<Condition>, state: &State) -> Split {
        let mut result = [None, None];
        let mut ways: Vec<(Vec<bool>, State)> = vec![(Vec::new(), state.clone())];
        let mut count = 0;
        while let Some((values, state)) = ways.pop() {
            count += 1;
            if count > MAX_WAYS {
                return self.any_way(
                    decision,
                    logic,
                    ways.into_iter().map(|way| way.1).chain([state]).chain(result.into_iter().flatten()).collect(),
                );
            }
            let (mut known, mut decisive) = (values.iter(), Vec::new());
            let mut next_known =
                |condition: &Condition| known.next().map(|&value| (condition.id, value)).ok_or(condition.id);
            match decide(logic, &mut next_known, &mut decisive) {
                Ok(holds) => {
                    decisive.into_iter().for_each(|(condition, value)| self.allow(Feature::Decisive(condition, value)));
                    self.allow(Feature::Outcome(
                        self.cells.program.decisions[decision].outcomes.start + usize::from(!holds),
                    ));
                    result[usize::from(holds)] = self.merged(result[usize::from(holds)].take(), Some(state));
                }
                Err(id) => {
                    let Some(condition) = logic.simples().into_iter().find(|condition| condition.id == id) else {
                        continue;
                    };
                    let split = self.checks(&condition.checks, state).into_iter().zip([false, true]);
                    ways.extend(split.filter_map(|(state, value)| Some(([&values[..], &[value]].concat(), state?))));
                }
            }
        }
        result
    }

    fn any_way(&mut self, decision: DecisionId, logic: &Logic<Condition>, states: Vec<State>) -> Split {
        let state = states.into_iter().fold(None, |all, next| self.merged(all, Some(next)));
        self.cells.program.decisions[decision]
            .outcomes
            .clone()
            .for_each(|outcome| self.allow(Feature::Outcome(outcome)));
        for condition in logic.simples() {
            [false, true].into_iter().for_each(|value| self.allow(Feature::Decisive(condition.id, value)));
            condition.checks.simples().into_iter().for_each(|check| drop(self.check(check, &State::default())));
        }
        [state.clone(), state]
    }

    fn checks(&mut self, checks: &Logic<Check>, state: State) -> Split {
        let (parts, settles) = match checks {
            Logic::Simple(check) => return self.check(check, &state),
            Logic::Not(inner) => {
                let [when_false, when_true] = self.checks(inner, state);
                return [when_true, when_false];
            }
            Logic::And(parts) => (parts, 0),
            Logic::Or(parts) => (parts, 1),
        };
        let mut result = [None, None];
        result[1 - settles] = Some(state);
        for part in parts {
            let Some(state) = result[1 - settles].take() else { break };
            let mut split = self.checks(part, state);
            result[settles] = self.merged(result[settles].take(), split[settles].take());
            result[1 - settles] = split[1 - settles].take();
        }
        result
    }

    fn check(&mut self, check: &Check, state: &State) -> Split {
        use crate::program::ir::Test;
        let (pair, is_swapped) = self.cells.pair_of_check[check.id];
        let operands = self.cells.operands(state, check);
        if let Some([(left, _), _]) = &operands {
            self.seen_values
                .entry(check.id)
                .and_modify(|seen| *seen = seen.union(left))
                .or_insert_with(|| left.clone());
        }
        let mut result = [None, None];
        for (index, order) in ORDERS.into_iter().enumerate() {
            let fact = 1 << if is_swapped { 2 - index } else { index };
            let holds = match check.test {
                Test::Numbers(relation, _) | Test::Texts(relation, _) => relation.holds(order),
                Test::Class(_) if order.is_gt() => continue,
                Test::Class(_) => order.is_eq(),
            };
            if state.facts.get(&pair).is_some_and(|known| known & fact == 0) {
                continue;
            }
            let mut refined = state.clone();
            refined.facts.insert(pair, fact);
            if let Some([left, right]) = &operands {
                let narrowed =
                    [(left.0.standing(order, &right.0), left.1), (right.0.standing(order.reverse(), &left.0), right.1)];
                let on_own_scale = |values: &Values, shift| {
                    let unit = power_of_ten(shift).unwrap_or(UNBOUNDED);
                    values.map(|low| -(-low).div_euclid(unit), |high| high.div_euclid(unit))
                };
                let narrowed = narrowed.map(|(values, cell)| {
                    (cell.map_or(values.clone(), |(_, shift)| on_own_scale(&values, shift)), cell)
                });
                if narrowed.iter().any(|(values, _)| values.is_empty()) {
                    continue;
                }
                refined.cells.extend(narrowed.into_iter().filter_map(|(values, cell)| Some((cell?.0, values))));
            }
            self.allow_sides(check, order, operands.as_ref().map(|[left, right]| left.0.sum(&right.0.negated())));
            result[usize::from(holds)] = self.merged(result[usize::from(holds)].take(), Some(refined));
        }
        result
    }

    fn allow_sides(&mut self, check: &Check, order: Ordering, gaps: Option<Values>) {
        use crate::program::ir::Test;
        let is_gap =
            |gap| gaps.as_ref().is_none_or(|gaps| gaps.meets(gap, gap) || !matches!(check.test, Test::Numbers(..)));
        let mut sides = match order {
            Ordering::Less => vec![Side::Less, if is_gap(-1) { Side::JustBelow } else { Side::Less }],
            Ordering::Equal if self.sites.computed_by(check.id).is_empty() => vec![Side::Equal],
            Ordering::Equal => vec![Side::Equal, Side::EqualAfterOverflow, Side::AfterOverflow],
            Ordering::Greater => vec![Side::Greater, if is_gap(1) { Side::JustAbove } else { Side::Greater }],
        };
        match (&check.test, order) {
            (Test::Numbers(..), Ordering::Less)
                if self.seen_values.get(&check.id).is_none_or(|left| left.low() < 0) =>
            {
                sides.push(Side::FarBelowZero)
            }
            (Test::Numbers(..), _) => {}
            (Test::Class(_), _) => sides.extend([Side::Blank, Side::OtherSpacing, Side::OtherCase, Side::FarBelowZero]),
            _ => sides.extend(
                [Side::Blank, Side::OtherSpacing, Side::OtherCase, Side::Longer]
                    .into_iter()
                    .chain(crate::design::features::is_ordering(check).then_some(Side::OtherOrderInEbcdic)),
            ),
        }
        sides.into_iter().for_each(|side| self.allow(Feature::Check(check.id, side)));
    }

    /// An instruction that changes storage and goes on to the next. Gives whether it can raise a size error.
    pub fn change(&mut self, at: usize, op: &Op, state: &mut State) -> bool {
        let before = state.clone();
        let program = self.cells.program;
        for target in op.targets(program) {
            match target.dynamic.as_ref().is_some_and(|dynamic| dynamic.linkage.is_some()) && self.has_pointers {
                true => *state = State::default(),
                false => self.cells.forget(state, &self.cells.reach(op, target)),
            }
        }
        match op {
            Op::Compute(arithmetic) => return self.compute(at, arithmetic, &before, state),
            Op::Move { source: Value::Constant(constant), target } if target.is_fixed() => {
                let mut bytes = constant_in(constant, &target.format, target.length);
                if let Some(format) = &constant.format {
                    crate::data::convert(&constant.bytes, format, &mut bytes, &target.format);
                }
                self.store_bytes(state, target, &bytes, std::slice::from_ref(&(0..target.length)));
            }
            Op::Initialize { target, bytes, runs } if target.is_fixed() => self.store_bytes(state, target, bytes, runs),
            Op::Sql(op) => {
                let (statement, no_row) = (&op.statement, SqlError::NO_ROW.code.into());
                let codes = [(-999, 0)].into_iter().chain(statement.may_find_no_row().then_some((no_row, no_row)));
                let cell = statement.sqlca.code.and_then(|slot| self.cells.id(&op.areas[slot.area]));
                state.cells.extend(cell.map(|cell| (cell, Values::collect(codes))));
                for (host, (_, output)) in statement.outputs.iter().zip(&statement.plan.outputs) {
                    state.cells.extend(self.fetched(&op.areas[host.value.area], output, &before));
                }
            }
            Op::Move { source, target } => self.copy(at, source, target, &before, state),
            _ => {}
        }
        true
    }

    /// A host variable keeps its value, or gets one that the column's constraints allow.
    fn fetched(&self, host: &Place, output: &Operand, before: &State) -> Option<(CellId, Values)> {
        let &Operand::Column((table, column)) = output else { return None };
        let (area, id) = (self.cells.program.sql.tables.get(&table)?, self.cells.id(host)?);
        host.format
            .number()
            .filter(|it| it.signed && Some(it.scale) == area.columns[column].format.number().map(|it| it.scale))?;
        let (any, (low, high)) = (&self.cells.all[id].limits, area.bounds[column]);
        let allowed = Values::between(low.max(any.low()), high.min(any.high()));
        Some((id, allowed.union(&self.cells.values(before, host)?)))
    }

    /// In a job, PARM is a constant.
    pub fn pass_parm(&self, state: &mut State, module: usize, parm: &[u8]) {
        let Some(text) = self.cells.program.parm_text_of(module).filter(|text| parm.len() <= text.length) else {
            return;
        };
        let mut bytes = [&(parm.len() as u16).to_be_bytes(), parm].concat();
        bytes.resize(text.length + 2, b' ');
        let whole = Place { address: text.address - 2, length: bytes.len(), ..text };
        self.store_bytes(state, &whole, &bytes, std::slice::from_ref(&(0..bytes.len())));
    }

    fn store_bytes(&self, state: &mut State, target: &Place, bytes: &[u8], runs: &[std::ops::Range<usize>]) {
        for (id, cell) in
            self.cells.all.iter().enumerate().filter(|(_, cell)| target.range().contains(&cell.place.address))
        {
            let part = cell.place.address - target.address..cell.place.range().end - target.address;
            if runs.iter().any(|run| run.start <= part.start && part.end <= run.end) {
                state.cells.extend(cell_value(&cell.place.format, &bytes[part]).map(|value| (id, Values::only(value))));
            }
        }
    }

    fn copy(&mut self, at: usize, source: &Value, target: &Place, before: &State, state: &mut State) {
        let format = source
            .place()
            .map_or(if source.is_numeric() { &Format::Number(NumberFormat::INDEX) } else { &Format::TEXT }, |place| {
                &place.format
            });
        let stored = match (Transfer::between(format, &target.format), target.format.precision()) {
            (Transfer::Value, Some(precision)) => {
                let digits = source.place().filter(|place| place.format.precision().is_none() && place.length < 30);
                let value = self.cells.number(before, source);
                let (values, _) = self.store(
                    at,
                    &digits.map_or(value, |_| Range10 { values: Values::any(), scale: 1 }),
                    precision,
                    false,
                );
                target.format.number().map(|_| values)
            }
            _ => source
                .place()
                .filter(|place| {
                    place.length == target.length && format.number().is_none() && target.format.number().is_none()
                })
                .and_then(|place| self.cells.values(before, place)),
        };
        state.cells.extend(self.cells.id(target).zip(stored));
    }

    fn compute(&mut self, at: usize, arithmetic: &Arithmetic, before: &State, state: &mut State) -> bool {
        let value = self.cells.number(before, &arithmetic.value);
        let divisors = arithmetic.value.parts().into_iter().filter_map(|part| match part {
            Value::Binary(_, Operator::Divide, divisor) => Some(self.cells.number(before, divisor).values),
            Value::Binary(_, Operator::Power, _) | Value::Function(_) => Some(Values::only(0)),
            _ => None,
        });
        let is_undefined = divisors
            .chain((arithmetic.operator == Some(Operator::Divide)).then(|| value.values.clone()))
            .any(|divisor| divisor.meets(0, 0));
        if is_undefined && arithmetic.guarded {
            self.allow(Feature::At(at, Effect::ZeroDivisor));
        }
        let mut raises = is_undefined || arithmetic.remainder.is_some();
        for target in &arithmetic.targets {
            let Some(precision) = target.place.format.precision() else { continue };
            let old = self.cells.number(before, &target.place.clone().into());
            let mut exact = arithmetic.operator.map_or_else(|| value.clone(), |operator| old.apply(operator, &value));
            if let Some(&bound) = self.reach_within_limit.get(&target.place.item) {
                exact.values = exact.values.intersection(
                    &Values::between(-bound, bound).shifted(exact.scale - i32::from(precision.scale), true),
                );
            }
            self.additions
                .entry(at)
                .and_modify(|most| most.values = most.values.union(&value.values))
                .or_insert_with(|| value.clone());
            // The ranges keep only the first decimals of a quotient.
            let is_quotient = arithmetic.operator == Some(Operator::Divide);
            if is_quotient || decimals(&arithmetic.value) > exact.scale {
                self.allow_losses(at, &exact);
            }
            let (mut stored, overflows) = self.store(at, &exact, precision, target.rounding != Rounding::Truncate);
            raises |= overflows;
            if target.overflow == Overflow::KeepTarget && (overflows || is_undefined) {
                stored = stored.union(&old.values);
            }
            state
                .cells
                .extend(self.cells.id(&target.place).filter(|_| arithmetic.targets.len() == 1).map(|id| (id, stored)));
        }
        if let (Some(remainder), Value::Binary(dividend, _, divisor)) = (&arithmetic.remainder, &arithmetic.value)
            && let Some((id, format)) = self.cells.id(remainder).zip(remainder.format.number())
        {
            let (dividend, divisor) = (self.cells.number(before, dividend), self.cells.number(before, divisor));
            let is_plain = [dividend.scale, divisor.scale, format.scale.into()] == [0; 3]
                && arithmetic.targets[0].place.format.precision().is_some_and(|each| each.scale == 0);
            let most = divisor.values.magnitude() - 1;
            if is_plain && !arithmetic.guarded && (0..=format.max()).contains(&most) {
                state.cells.insert(
                    id,
                    Values::between(if dividend.values.low() < 0 && format.signed { -most } else { 0 }, most),
                );
            }
        }
        raises
    }

    fn allow_losses(&mut self, at: usize, exact: &Range10) {
        use Effect::*;
        let above = [LostBelowHalf, LostAboveHalf, TieAtEven, TieAtOdd].into_iter().filter(|_| exact.values.high() > 0);
        let below = [NegativeTie, NegativeLoss, NegativeToZero].into_iter().filter(|_| exact.values.low() < 0);
        above.chain(below).for_each(|effect| self.allow(Feature::At(at, effect)));
    }

    /// The values that the target gets, and whether they can be too large for it.
    fn store(&mut self, at: usize, exact: &Range10, precision: NumberFormat, rounds: bool) -> (Values, bool) {
        use Effect::*;
        let (max, shift) = (precision.capacity(), i32::from(precision.scale) - exact.scale);
        let (kept, rounded) = (exact.values.shifted(shift, false), exact.values.shifted(shift, rounds));
        let either = |low: i128, high: i128| kept.meets(low, high) || kept.meets(-high, -low);
        let negative = exact.values.low() < 0;
        if shift < 0 {
            self.allow_losses(at, exact);
        }
        let effects = [
            (&[Zero][..], exact.values.meets(0, 0)),
            (&[Positive], kept.high() > 0),
            (&[Exact], kept.magnitude() > 0),
            (&[Negative], kept.low() < 0),
            (&[BelowOne], power_of_ten(precision.scale.into()).is_some_and(|one| either(1, one - 1))),
            (&[AllDigitsUsed], either(max / 10 + 1, max)),
            (&[Largest], kept.meets(max, max)),
            (&[FirstTooLarge], kept.meets(max + 1, max + 1)),
            (&[TooLarge], kept.high() > max),
            (&[TooSmall], kept.low() < -max),
        ];
        effects
            .into_iter()
            .filter(|(_, can)| *can)
            .flat_map(|(effects, _)| effects)
            .for_each(|&effect| self.allow(Feature::At(at, effect)));
        let overflows = rounded.magnitude() > max || precision.is_floating();
        let stored = if overflows {
            Values::between(if negative || max > precision.max() { -max - 1 } else { 0 }, max)
        } else {
            rounded
        };
        (if precision.signed { stored } else { stored.absolute().intersection(&Values::between(0, max)) }, overflows)
    }
}
