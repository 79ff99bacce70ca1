//! Statements that move and compute.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::data::{Format, ItemId, Rounding};
use crate::program::Watch;
use crate::program::ir::{Arithmetic, Op, Overflow, Place, Target, Value};
use crate::program::scope::{Resolved, unknown};
use crate::program::storage::{store_empty, store_literal};
use crate::syntax::Diagnostic;
use crate::syntax::ast::{
    Concatenation, Expr, Identifier, Inspect, InspectRule, Literal, Name, Operator, Receiver, Statement, Unstring,
    Usage, Verb,
};

const MAX_INITIALIZED_FIELDS: usize = 10_000_000;

/// A group, whether its FILLERs are meant too, and the literal for each category.
pub type Initialized = (ItemId, bool, Vec<(String, Literal)>);
/// Bytes, and the runs of them that are stored.
pub type InitialValue = (Arc<[u8]>, Arc<[Range<usize>]>);

impl Lowerer<'_> {
    pub(super) fn data_verb(&mut self, statement: &Statement) -> Resolved<()> {
        let guarded = !statement.phrases.is_empty();
        let ops = match &statement.verb {
            Verb::Move { source, targets } => self.moves(statement, source, targets)?,
            Verb::Corresponding { operator, source, target, rounded } => {
                let pairs = self.corresponding(source, target, operator.is_some())?.into_iter();
                let op = |(source, place): (Place, Place)| match *operator {
                    None => Op::Move { source: source.into(), target: place },
                    operator => {
                        let targets = vec![receiving(place, *rounded, guarded)];
                        Op::Compute(Box::new(Arithmetic {
                            value: source.into(),
                            operator,
                            targets,
                            remainder: None,
                            guarded,
                        }))
                    }
                };
                pairs.map(op).collect()
            }
            Verb::Arithmetic { value, operator, targets, remainder } => {
                let target = |(identifier, rounded): &(Identifier, bool)| {
                    Ok(receiving(self.numeric_place(identifier)?, *rounded, guarded))
                };
                let targets = each_of(targets, target)?;
                let rewritten = self.with_ibm_precision(value, decimals_wanted(&targets));
                let head = &self.unit.tokens[statement.head.clone()];
                let equals = || head.iter().position(|token| matches!(token.text.as_str(), "=" | "EQUAL"));
                let rewritten = rewritten.and_then(|expr| Some((expr, equals()?))).map(|(expr, at)| {
                    self.watch(statement.head.start + at + 1..statement.head.end, Watch::Rewritten(expr.clone()));
                    expr
                });
                let value = rewritten.as_ref().unwrap_or(value);
                let arithmetic = Arithmetic {
                    value: self.value(value)?,
                    operator: *operator,
                    targets,
                    remainder: remainder.as_ref().map(|remainder| self.numeric_place(remainder)).transpose()?,
                    guarded,
                };
                let divisors =
                    divisors(value).into_iter().chain((*operator == Some(Operator::Divide)).then_some(value));
                let can_be_zero = |divisor: &&Expr| match divisor {
                    Expr::Literal(literal) => Value::literal(literal).constant_number().is_some_and(|it| it.is_zero()),
                    _ => true,
                };
                for divisor in divisors.filter(|_| !guarded).filter(can_be_zero) {
                    self.watch_before(statement, Watch::Divisor(self.statement, divisor.clone()));
                }
                by_target(arithmetic)
            }
            Verb::Initialize { targets, with_filler, replacing } => {
                let each = targets.iter().map(|target| self.initialize(self.place(target)?, *with_filler, replacing));
                each.collect::<Resolved<Vec<_>>>()?.concat()
            }
            Verb::SetTo { targets, value } => {
                targets.iter().map(|target| self.set(target, value)).collect::<Resolved<_>>()?
            }
            Verb::SetCondition { targets, value } => {
                targets.iter().map(|target| self.set_condition(target, *value)).collect::<Resolved<_>>()?
            }
            Verb::SetSwitches(switches) => {
                switches.iter().map(|(name, on)| self.set_switch(name, *on)).collect::<Resolved<_>>()?
            }
            Verb::String(string) => vec![self.string(string)?],
            Verb::Unstring(unstring) => vec![self.unstring(unstring)?],
            Verb::Inspect(inspect) => vec![self.inspect(inspect)?],
            _ => Vec::new(),
        };
        for op in ops {
            self.emit(op);
        }
        Ok(())
    }

    fn numeric_place(&self, identifier: &Identifier) -> Resolved<Place> {
        Some(self.place(identifier)?)
            .filter(|place| place.format.precision().is_some())
            .ok_or_else(|| unknown(&identifier.name, "numeric"))
    }

    fn moves(&mut self, statement: &Statement, sent: &Expr, names: &[Identifier]) -> Resolved<Vec<Op>> {
        let mut source = self.value(sent)?;
        let targets = each_of(names, |target| self.place(target))?;
        let is_part = |(name, place): (&Identifier, &Place)| {
            name.slice.is_some() && matches!(place.format, Format::National { .. })
        };
        let parts = names.iter().zip(&targets).map(is_part);
        if parts.clone().any(|is_part| is_part) {
            self.watch(statement.head.clone(), Watch::Moves(sent.clone(), names.iter().cloned().zip(parts).collect()));
        }
        let mut ops = Vec::with_capacity(targets.len());
        // The source is worked out once, even if a target is one of its subscripts or arguments.
        let is_function = matches!(source, Value::Function(_));
        let inputs = match &mut source {
            Value::Function(call) => &mut call.arguments[..],
            other => std::slice::from_mut(other),
        };
        for input in inputs.iter_mut().filter(|_| targets.len() > 1) {
            let Some(place) = input.place() else { continue };
            let read = || place.selectors().into_iter().chain(is_function.then_some(place));
            if read().any(|read| targets.iter().any(|target| target.item == read.item)) {
                let copy = Place {
                    format: place.format.clone(),
                    ..self.temporary(&format!("X({})", place.length), Usage::Display)?
                };
                ops.push(Op::Move { source: std::mem::replace(input, copy.clone().into()), target: copy });
            }
        }
        ops.extend(targets.into_iter().map(|target| Op::Move { source: source.clone(), target }));
        Ok(ops)
    }

    fn corresponding(&self, source: &Identifier, target: &Identifier, numeric: bool) -> Resolved<Vec<(Place, Place)>> {
        let tree = &self.program.tree;
        let takes_part = |&&id: &&ItemId| {
            tree[id].entry.name.is_some() && tree[id].redefined.is_none() && tree[id].entry.occurs.is_none()
        };
        let mut pairs = Vec::new();
        let (from, to) = (self.place(source)?.item, self.place(target)?.item);
        self.scope.expand(source.name.span, tree.subtree(from).len().max(tree.subtree(to).len()))?;
        let mut pending = vec![(from, to, true)];
        while let Some((from, to, is_top)) = pending.pop() {
            if is_top || !tree[from].children.is_empty() && !tree[to].children.is_empty() {
                let twins = tree[to].children.iter().filter(takes_part).rev();
                let twins: FxHashMap<_, _> = twins.map(|&twin| (tree[twin].name(), twin)).collect();
                for &child in tree[from].children.iter().filter(takes_part).rev() {
                    pending.extend(twins.get(tree[child].name()).map(|&twin| (child, twin, false)));
                }
            } else if !numeric || tree[from].format.number().is_some() && tree[to].format.number().is_some() {
                pairs.push((
                    self.scope.place_of(self.program, from, source)?,
                    self.scope.place_of(self.program, to, target)?,
                ));
            }
        }
        Ok(pairs)
    }

    fn initialize(&mut self, target: Place, with_filler: bool, replacing: &[(String, Expr)]) -> Resolved<Vec<Op>> {
        let literals = replacing.iter().map(|(category, value)| match value {
            Expr::Literal(literal) => Some((category.clone(), literal.clone())),
            _ => None,
        });
        let literals = literals.collect::<Option<_>>().filter(|_| target.format == Format::Group);
        let key = literals.map(|literals| (target.item, with_filler, literals));
        if let Some((bytes, runs)) = key.as_ref().and_then(|key| self.initial_values.get(key)).cloned() {
            return Ok(vec![Op::Initialize { target, bytes, runs }]);
        }
        if key.is_none() {
            self.scope.expand(self.span(), self.program.tree.field_count(target.item))?;
        }
        let mut parts = Vec::new();
        match target.format {
            Format::Group if self.program.tree.field_count(target.item) > MAX_INITIALIZED_FIELDS => {
                let message = format!("INITIALIZE goes past the limit of {MAX_INITIALIZED_FIELDS} fields");
                let span = self.program.tree[target.item].entry.span;
                return Err(Diagnostic::new(span, message, "check the OCCURS clauses"));
            }
            Format::Group => self.initialized_parts(target.item, 0, with_filler, &mut parts),
            _ => parts.push((target.item, 0, target.length, &target.format)),
        }
        let (mut bytes, mut runs, mut ops) = (vec![0; target.length], Vec::<Range<usize>>::new(), Vec::new());
        for (item, offset, length, format) in parts {
            let replacement =
                replacing.iter().find(|(category, _)| category == self.category(item)).map(|(_, value)| value);
            let stored = &mut bytes[offset..offset + length];
            match replacement {
                None if replacing.is_empty() => store_empty(stored, format),
                None => continue,
                Some(Expr::Literal(literal)) => store_literal(&self.scope.literal(literal), stored, format),
                Some(value) => {
                    let mut part = Place {
                        item,
                        address: target.address + offset,
                        length,
                        format: format.clone(),
                        ..target.clone()
                    };
                    part.dynamic.iter_mut().for_each(|dynamic| dynamic.tables_inside.clear());
                    ops.push(Op::Move { source: self.value(value)?, target: part });
                    continue;
                }
            }
            match runs.last_mut() {
                Some(run) if run.end == offset => run.end += length,
                _ => runs.push(offset..offset + length),
            }
        }
        let (bytes, runs): InitialValue = (bytes.into(), runs.into());
        self.initial_values.extend(key.map(|key| (key, (bytes.clone(), runs.clone()))));
        ops.push(Op::Initialize { target, bytes, runs });
        Ok(ops)
    }

    fn initialized_parts<'s>(
        &'s self,
        id: ItemId,
        offset: usize,
        with_filler: bool,
        parts: &mut Vec<(ItemId, usize, usize, &'s Format)>,
    ) {
        let tree = &self.program.tree;
        let item = &tree[id];
        if item.children.is_empty()
            && (with_filler || item.entry.name.is_some())
            && item.entry.usage != Some(Usage::Index)
        {
            parts.push((id, offset, item.length, &item.format));
        }
        for &child in item.children.iter().filter(|&&child| tree[child].redefined.is_none()) {
            for index in 0..tree[child].occurrences() {
                self.initialized_parts(
                    child,
                    offset + tree[child].offset - item.offset + index * tree[child].length,
                    with_filler,
                    parts,
                );
            }
        }
    }

    fn category(&self, item: ItemId) -> &'static str {
        let item = &self.program.tree[item];
        match item.format {
            Format::Number(_) => "NUMERIC",
            Format::EditedNumber(_) => "NUMERIC-EDITED",
            Format::EditedText(_) => "ALPHANUMERIC-EDITED",
            Format::National { .. } => "NATIONAL",
            _ if item
                .entry
                .picture
                .as_ref()
                .is_some_and(|picture| picture.starts_with('A') && !picture.contains('X')) =>
            {
                "ALPHABETIC"
            }
            _ => "ALPHANUMERIC",
        }
    }

    fn set(&self, target: &Expr, value: &Expr) -> Resolved<Op> {
        let value = self.value(value)?;
        match self.value(target)? {
            Value::Address(place) => Ok(Op::SetAddress { record: self.program.tree[place.item].root, address: value }),
            Value::Place(place) if place.format.number().is_some() => Ok(Op::assign(place, None, value)),
            _ => Err(unknown(
                &Name { word: target.to_string(), span: self.span(), ..Name::default() },
                "a target of SET",
            )),
        }
    }

    fn set_condition(&self, identifier: &Identifier, value: bool) -> Resolved<Op> {
        let (target, condition) = self.condition_name(identifier)?;
        let literal =
            if value { condition.values.first().map(|(first, _)| first) } else { condition.false_value.as_ref() };
        let literal = literal.ok_or_else(|| unknown(&identifier.name, "given a value for this"))?;
        Ok(Op::Move { source: Value::literal(literal), target })
    }

    fn set_switch(&self, mnemonic: &str, on: bool) -> Resolved<Op> {
        let switch = Name { word: self.device(mnemonic).to_owned(), span: self.span(), ..Name::default() };
        Ok(Op::assign(self.scope.named_place(self.program, &switch)?, None, Value::integer(usize::from(on))))
    }

    /// The device that a mnemonic name stands for, or the name itself.
    pub(super) fn device<'s>(&'s self, name: &'s str) -> &'s str {
        self.environments
            .iter()
            .flat_map(|each| &each.mnemonics)
            .find(|each| each.0 == name)
            .map_or(name, |each| &each.1)
    }

    fn string(&self, string: &Concatenation<Expr>) -> Resolved<Op> {
        let parts = string
            .parts
            .iter()
            .map(|(part, end)| Ok((self.value(part)?, self.optional(end)?)))
            .collect::<Resolved<_>>()?;
        Ok(Op::String(Box::new(Concatenation {
            parts,
            target: self.value(&string.target)?,
            pointer: self.optional(&string.pointer)?,
        })))
    }

    fn unstring(&self, unstring: &Unstring<Expr>) -> Resolved<Op> {
        let receiver = |each: &Receiver<Expr>| {
            Ok(Receiver {
                target: self.value(&each.target)?,
                delimiter: self.optional(&each.delimiter)?,
                count: self.optional(&each.count)?,
            })
        };
        Ok(Op::Unstring(Box::new(Unstring {
            source: self.value(&unstring.source)?,
            delimiters: unstring
                .delimiters
                .iter()
                .map(|(each, all)| Ok((self.value(each)?, *all)))
                .collect::<Resolved<_>>()?,
            receivers: unstring.receivers.iter().map(receiver).collect::<Resolved<_>>()?,
            pointer: self.optional(&unstring.pointer)?,
            tally: self.optional(&unstring.tally)?,
        })))
    }

    fn inspect(&self, inspect: &Inspect<Expr>) -> Resolved<Op> {
        let rule = |rule: &InspectRule<Expr>| {
            let [pattern, before, after] = [&rule.pattern, &rule.before, &rule.after].map(|part| self.optional(part));
            Ok(InspectRule {
                mode: rule.mode,
                pattern: pattern?,
                result: self.value(&rule.result)?,
                before: before?,
                after: after?,
                before_leads: rule.before_leads,
            })
        };
        let [tallying, replacing] =
            [&inspect.tallying, &inspect.replacing].map(|rules| rules.iter().map(rule).collect::<Resolved<_>>());
        Ok(Op::Inspect(Box::new(Inspect {
            target: self.value(&inspect.target)?,
            tallying: tallying?,
            replacing: replacing?,
        })))
    }
}

/// Unlike `collect`, it makes room for no more than there are.
fn each_of<T, U>(items: &[T], resolve: impl Fn(&T) -> Resolved<U>) -> Resolved<Vec<U>> {
    let mut resolved = Vec::with_capacity(items.len());
    items.iter().try_for_each(|item| resolve(item).map(|it| resolved.push(it))).map(|()| resolved)
}

fn receiving(place: Place, rounded: bool, guarded: bool) -> Target {
    let rounding = if rounded { Rounding::HalfAwayFromZero } else { Rounding::Truncate };
    Target { place, rounding, overflow: if guarded { Overflow::KeepTarget } else { Overflow::LoseHighDigits } }
}

/// GnuCOBOL reads a lone operand again for each target, which shows when the operand is one of them.
fn by_target(arithmetic: Arithmetic) -> Vec<Op> {
    let is_operand = |target: &Target| arithmetic.value.place().is_some_and(|place| place.item == target.place.item);
    if arithmetic.operator.is_none() || !arithmetic.targets.iter().any(is_operand) {
        return vec![Op::Compute(Box::new(arithmetic))];
    }
    let part = |(index, targets): (usize, &[Target])| {
        // A divisor that only this makes zero is not the program's fault.
        let guarded = arithmetic.guarded || index > 0 && arithmetic.operator == Some(Operator::Divide);
        Op::Compute(Box::new(Arithmetic { targets: targets.to_vec(), guarded, ..arithmetic.clone() }))
    };
    arithmetic.targets.chunks(1).enumerate().map(part).collect()
}

/// ROUNDED needs one more than is stored. Absent with a floating-point target.
fn decimals_wanted(targets: &[Target]) -> Option<i32> {
    targets.iter().try_fold(0, |most, target| {
        let precision = target.place.format.precision().filter(|precision| !precision.is_floating())?;
        Some((i32::from(precision.scale) + i32::from(target.rounding != Rounding::Truncate)).max(most))
    })
}

fn divisors(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Binary(left, Operator::Divide, right) => [divisors(left), divisors(right), vec![right]].concat(),
        Expr::Binary(left, _, right) => [divisors(left), divisors(right)].concat(),
        Expr::Negate(inner) | Expr::Truncated(inner, _) => divisors(inner),
        Expr::Function(call) if matches!(call.name.word.as_str(), "MOD" | "REM") => {
            call.subscripts.iter().skip(1).collect()
        }
        _ => Vec::new(),
    }
}
