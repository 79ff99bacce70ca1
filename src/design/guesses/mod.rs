//! Mutants that only guide the search. So many of them change nothing that they would drown the share of those killed.

mod confusion;
mod formulas;
mod placement;

use std::ops::Range;

use super::domain::{Domain, constant_in};
use super::features::{Effect, Feature, Side, is_ordering};
use super::liveness::Liveness;
use super::mutants::{Mutant, MutantKind, rewritten};
use crate::data::{Format, trim_spaces};
use crate::model::Patch;
use crate::program::ir::{Check, Instruction, Op, Place, Test, Value};
use crate::program::{Function, Program};

/// A group with more fields is a record, and not the state of a control break.
const MAX_RESET_FIELDS: usize = 12;

/// No report shows them, so they have no words.
pub fn guesses(domain: &Domain) -> Vec<Mutant> {
    let (program, mut guesses) = (domain.program, Vec::new());
    let (liveness, relatives) = (Liveness::new(program), confusion::Relatives::new(program));
    for (at, Instruction { op, .. }) in program.own_code() {
        let mut add = |patch, triggers| {
            guesses.push(Mutant { patch, kind: MutantKind::WrongOperator, mistake: String::new(), triggers })
        };
        for op in partial_resets(program, op) {
            add(Patch { at, op }, vec![Feature::At(at, Effect::Ran)]);
        }
        for (_, triggers, op) in rewritten(program, at).into_iter().filter(|it| it.0.is_none()) {
            add(Patch { at, op }, triggers);
        }
        for (op, trigger) in formulas::formulas(program, at) {
            add(Patch { at, op }, vec![trigger]);
        }
        for (op, triggers) in relatives.confused(program, at) {
            add(Patch { at, op }, triggers);
        }
        for op in uncut(op) {
            add(Patch { at, op }, vec![Feature::At(at, Effect::CutText)]);
        }
        let is_input = |check: &&Check| {
            matches!(op, Op::Branch { .. }) && check.left.places().iter().any(|it| !program.flow.origins(it).is_empty())
        };
        for (sides, new) in op.checks().into_iter().filter(is_input).flat_map(loose_comparisons) {
            let triggers = sides.into_iter().map(|side| Feature::Check(new.id, side)).collect();
            add(Patch { at, op: with_check(op, &new) }, triggers);
        }
        for (patch, trigger) in placement::misplaced(program, &liveness, at) {
            add(patch, vec![trigger]);
        }
    }
    guesses
}

/// The decision with this in the place of the check that has its id.
fn with_check(branch: &Op, new: &Check) -> Op {
    let mut changed = branch.clone();
    if let Op::Branch { logic, .. } = &mut changed {
        let checks = logic.simples_mut().into_iter().flat_map(|condition| condition.checks.simples_mut());
        checks.filter(|check| check.id == new.id).for_each(|check| *check = new.clone());
    }
    changed
}

/// The reset of a group, with one of its fields left out.
fn partial_resets(program: &Program, op: &Op) -> Vec<Op> {
    let (target, bytes, runs) = match op {
        Op::Initialize { target, bytes, runs } => (target, bytes.clone(), runs.clone()),
        Op::Move { source: Value::Constant(constant), target } if target.format == Format::Group => (
            target,
            constant_in(constant, &target.format, target.length).into(),
            std::iter::once(0..target.length).collect(),
        ),
        _ => return Vec::new(),
    };
    let tree = &program.tree;
    let is_named_field =
        |&id: &usize| id != target.item && tree[id].children.is_empty() && tree[id].entry.name.is_some();
    let fields: Vec<_> = tree.subtree(target.item).filter(is_named_field).collect();
    let without = |&field: &usize| {
        let start = tree[field].offset - tree[target.item].offset;
        let around =
            |run: &Range<usize>| [run.start..run.end.min(start), run.start.max(start + tree[field].length)..run.end];
        let runs = runs.iter().flat_map(around).filter(|run| !run.is_empty()).collect();
        Op::Initialize { target: target.clone(), bytes: bytes.clone(), runs }
    };
    fields
        .iter()
        .filter(|_| (2..=MAX_RESET_FIELDS).contains(&fields.len()) && target.format == Format::Group)
        .map(without)
        .collect()
}

/// A longer text cannot be kept, so its end is. That differs in the same runs: where the start that COBOL keeps matters.
fn uncut(op: &Op) -> Vec<Op> {
    let from_the_end = |place: &Place| {
        (place.format == Format::TEXT).then(|| Place { format: Format::Text { justified: true }, ..place.clone() })
    };
    match op {
        Op::Move { source, target }
            if source.place().is_some_and(|place| place.format == Format::TEXT && place.length > target.length) =>
        {
            from_the_end(target).map(|target| Op::Move { source: source.clone(), target }).into_iter().collect()
        }
        Op::Unstring(unstring) => {
            let changed = |index: usize| {
                let mut changed = unstring.clone();
                changed.receivers[index].target = from_the_end(unstring.receivers[index].target.place()?)?.into();
                Some(Op::Unstring(changed))
            };
            (0..unstring.receivers.len()).filter_map(changed).collect()
        }
        _ => Vec::new(),
    }
}

/// What `equalsIgnoreCase`, `trim` and `startsWith` do to a comparison of text, each with the sides that can show it.
fn loose_comparisons(check: &Check) -> Vec<(Vec<Side>, Check)> {
    let (Some(left), Test::Texts(relation, right)) = (check.left.place(), &check.test) else { return Vec::new() };
    let text = right.constant().map(|constant| trim_spaces(&constant.bytes));
    let start = |length| {
        let is_part = (1..left.length).contains(&length) && left.is_fixed();
        is_part.then(|| (vec![Side::Longer], Check { left: Place { length, ..left.clone() }.into(), ..check.clone() }))
    };
    if left.format.number().is_some() {
        return Vec::new();
    } else if right.constant().is_some_and(|constant| constant.format.is_none()) {
        return Vec::from_iter(start(left.length.saturating_sub(1)).filter(|_| text == Some(b"")));
    }
    let through = |function| {
        let [left, right] = [&check.left, right].map(|value| Value::call(function, vec![value.clone()]));
        Check { id: check.id, left, test: Test::Texts(*relation, right) }
    };
    let mut loose = Vec::new();
    if text.is_none_or(|text| text.iter().any(u8::is_ascii_alphabetic)) {
        let sides = [Side::OtherCase].into_iter().chain(is_ordering(check).then_some(Side::OtherOrderInEbcdic));
        loose.push((sides.collect(), through(Function::UpperCase)));
    }
    if text.map_or(left.length > 1, |text| text.len() < left.length) {
        loose.push((vec![Side::OtherSpacing], through(Function::Trim)));
    }
    loose.extend(text.and_then(|text| start(text.len())));
    loose
}
