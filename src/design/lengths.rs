//! Counts of characters. The shadow cannot follow them, so they are steered by making a word of the input longer or shorter.

use rustc_hash::FxHashSet;

use super::domain::Domain;
use super::goals::is_loop_control;
use crate::data::{Format, ItemId};
use crate::model::Position;
use crate::program::ir::{Op, Place, Value};
use crate::program::{Function, Program};
use crate::scenario::Scenario;

/// A count is followed through so many statements that work out another from it.
const MAX_DERIVATIONS: usize = 2;

/// The checks that compare a count of characters, outside the heads of loops.
pub fn length_checks(program: &Program) -> FxHashSet<usize> {
    let mut items: FxHashSet<ItemId> =
        program.own_code().flat_map(|(_, instruction)| counters(&instruction.op, program)).map(|it| it.item).collect();
    let is_length = |items: &FxHashSet<ItemId>, value: &Value| {
        value.parts().into_iter().any(|part| match part {
            Value::Place(place) => items.contains(&place.item),
            Value::Function(call) => call.function == Function::Length,
            _ => false,
        })
    };
    for _ in 0..MAX_DERIVATIONS {
        for (_, instruction) in program.own_code() {
            let source = match &instruction.op {
                Op::Move { source, .. } => source,
                Op::Compute(arithmetic) => &arithmetic.value,
                _ => continue,
            };
            if is_length(&items, source) {
                items.extend(instruction.op.targets(program).iter().map(|target| target.item));
            }
        }
    }
    let decisions = program.own_code().filter(|(at, it)| !it.op.checks().is_empty() && !is_loop_control(program, *at));
    let checks = decisions.flat_map(|(_, instruction)| instruction.op.checks());
    let counting = checks.filter(|it| [&it.left].into_iter().chain(it.right()).any(|side| is_length(&items, side)));
    counting.map(|check| check.id).collect()
}

/// What counts characters in a statement, or picks some.
fn counters<'p>(op: &'p Op, program: &'p Program) -> Vec<&'p Place> {
    let counts: Vec<_> = match op {
        Op::String(string) => string.pointer.iter().collect(),
        Op::Unstring(unstring) => unstring.receivers.iter().flat_map(|it| &it.count).chain(&unstring.pointer).collect(),
        Op::Inspect(inspect) => inspect.tallying.iter().map(|rule| &rule.result).collect(),
        _ => Vec::new(),
    };
    let is_part_of_text = |place: &&Place| {
        place.dynamic.as_ref().is_some_and(|it| it.slice.is_some() || place.length == 1 && place.format == Format::TEXT)
    };
    let places = op.operands().into_iter().flat_map(Value::places).chain(op.targets(program));
    let selectors = places.filter(is_part_of_text).flat_map(Place::selectors);
    counts.into_iter().filter_map(Value::place).chain(selectors).collect()
}

impl Domain<'_> {
    /// Gives the word at a position so many more characters, or fewer. What follows moves within its field.
    pub fn stretched(&self, scenario: &Scenario, position: Position, more: i64) -> Option<Scenario> {
        let mut changed = scenario.clone();
        let (field, at) = self.text_at(&mut changed, position).filter(|_| more != 0)?;
        let (mut text, byte) = (field.to_vec(), field[at]);
        let is_alike = |other: &&u8| **other == byte || other.is_ascii_alphanumeric() && byte.is_ascii_alphanumeric();
        let start = at - text[..at].iter().rev().take_while(is_alike).count();
        let end = at + text[at..].iter().take_while(is_alike).count();
        let count = text.len().min(more.unsigned_abs() as usize);
        match more > 0 {
            true => drop(text.splice(end..end, vec![byte; count])),
            false => drop(text.drain(end.saturating_sub(count).max(start)..end)),
        }
        text.resize(field.len(), b' ');
        (text != field).then(|| field.copy_from_slice(&text))?;
        Some(changed)
    }
}
