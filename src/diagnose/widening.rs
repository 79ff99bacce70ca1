//! The mistake of a Java variable that holds more digits than its field.

use super::idioms::{capacity, rounding_idiom};
use super::suspects::{Suspects, name, numbers_in};
use crate::data::{Format, NumberFormat, Rounding};
use crate::model::Patch;
use crate::program::Program;
use crate::program::ir::{Op, Place, Test, Value};

const MORE_DIGITS: u8 = 12;
const WIDEST_FIELD: u8 = 24;

impl Suspects {
    pub(super) fn add_wider_fields(&mut self, program: &Program) {
        for field in numbers_in(program, program.code.iter().map(|instruction| &instruction.op)) {
            let is_plain = |number: &NumberFormat| !number.is_floating() && number.digits <= WIDEST_FIELD;
            let Some(number) = field.format.number().filter(is_plain) else { continue };
            let stores = |at: &usize| match &program.code[*at].op {
                Op::Move { source, target } => source.constant().is_none() && is_same(target, field),
                Op::Compute(each) => each.targets.iter().any(|target| is_same(&target.place, field)),
                _ => false,
            };
            let is_computed = |at: &usize| matches!(program.code[*at].op, Op::Compute(_));
            let Some(at) = (0..program.code.len()).filter(stores).min_by_key(|at| !is_computed(at)) else { continue };
            let rounding = match &program.code[at].op {
                Op::Compute(arithmetic) => arithmetic.targets[0].rounding,
                _ => Rounding::Truncate,
            };
            let (name, wide) =
                (name(program, field), NumberFormat::zoned(number.digits + MORE_DIGITS, number.scale, true));
            let patches = self.widened(program, field, NumberFormat { signed: number.signed, ..wide });
            let fix = format!("Store `result.remainder({})`.", capacity(number));
            self.add(at, patches, format!("keeps the high digits that do not fit in {name}"), fix);
            let finer = NumberFormat { scale: number.scale + MORE_DIGITS as i8, signed: number.signed, ..wide };
            let patches = self.widened(program, field, finer);
            let fix = format!("Use {} each time that it is stored.", rounding_idiom(number, rounding));
            self.add(at, patches, format!("keeps more decimals in {name} than its {}", number.scale), fix);
        }
    }

    /// Arithmetic, comparisons and numeric moves use a wider twin of the field. Each follows changes of the other.
    fn widened(&mut self, program: &Program, field: &Place, format: NumberFormat) -> Vec<Patch> {
        let address = program.image.len() + self.storage.len();
        let twin = Place { address, length: format.length(), format: Format::Number(format), ..field.clone() };
        self.storage
            .extend(format.to_bytes(&field.format.value(&program.image[field.range()]).unwrap_or(0_i64.into())));
        let copy = |from: &Place, to: &Place| Op::assign(to.clone(), None, from.clone().into());
        let mut patches = Vec::new();
        for (at, instruction) in program.code.iter().enumerate() {
            let overlaps = |place: &&Place| place.address < field.range().end && field.address < place.extent().end;
            let is_written = instruction.op.targets(program).iter().any(overlaps);
            let is_read = instruction.op.operands().into_iter().flat_map(Value::places).any(|it| is_same(it, field));
            if !is_written && !is_read {
                continue;
            }
            let op = redirected(&instruction.op, field, &twin);
            let is_twin_written = op.targets(program).iter().any(|place| is_same(place, &twin));
            let follow = if is_twin_written { copy(&twin, field) } else { copy(field, &twin) };
            patches.extend(if is_written { self.detour(at, |_| vec![op, follow]) } else { vec![Patch { at, op }] });
        }
        patches
    }
}

fn is_same(one: &Place, other: &Place) -> bool {
    one.dynamic.is_none() && one.range() == other.range() && one.format == other.format
}

fn redirected(op: &Op, field: &Place, twin: &Place) -> Op {
    let redirect = |place: &mut Place| {
        if is_same(place, field) {
            place.clone_from(twin);
        }
    };
    let mut op = op.clone();
    match &mut op {
        Op::Move { source, target } if source.is_numeric() && target.format.precision().is_some() => {
            each_place(source, &redirect);
            redirect(target);
        }
        Op::Compute(arithmetic) if arithmetic.remainder.is_none() => {
            each_place(&mut arithmetic.value, &redirect);
            let is_guarded = arithmetic.guarded
                && twin.format.precision().map(|it| it.scale) == field.format.precision().map(|it| it.scale);
            arithmetic.targets.iter_mut().filter(|_| !is_guarded).for_each(|target| redirect(&mut target.place));
        }
        Op::Branch { logic, .. } => {
            for check in logic.simples_mut().into_iter().flat_map(|condition| condition.checks.simples_mut()) {
                if let Test::Numbers(_, right) = &mut check.test {
                    [&mut check.left, right].into_iter().for_each(|value| each_place(value, &redirect));
                }
            }
        }
        _ => {}
    }
    op
}

fn each_place(value: &mut Value, change: &dyn Fn(&mut Place)) {
    match value {
        Value::Place(place) => change(place),
        Value::Binary(left, _, right) => [left, right].into_iter().for_each(|part| each_place(part, change)),
        Value::Altered(inner, _) => each_place(inner, change),
        _ => {}
    }
}
