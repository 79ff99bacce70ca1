//! Mutants: the program with one typical mistake of translation.

mod arithmetic;
mod conditions;
mod sql;

use serde::{Deserialize, Serialize};

pub use self::arithmetic::{decimals, replaced};
pub use self::sql::rewritten;
use super::domain::Domain;
use super::features::{Effect, Feature};
use super::goals::is_loop_control;
use super::liveness::Liveness;
use crate::data::Format;
use crate::model::Patch;
use crate::program::ir::{FileAction, FileOp, Op, Place, Value};
use crate::program::{Function, Program, SqlOp};
use crate::syntax::ast::InspectMode;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MutantKind {
    Boundary,
    WrongOperator,
    WrongConstant,
    DroppedCondition,
    Grouping,
    DroppedValue,
    DroppedStatement,
    SwappedField,
    ExcessDecimals,
    Ties,
    IntermediatePrecision,
    FloatingArithmetic,
    Overflow,
    UnsignedTarget,
    SignSlip,
    Text,
    ClassTest,
    SortKey,
}

#[derive(Debug, Clone)]
pub struct Mutant {
    pub patch: Patch,
    pub kind: MutantKind,
    /// What the translation does, in a migration engineer's words.
    pub mistake: String,
    /// It can differ from the program only in a run that has one of these.
    pub triggers: Vec<Feature>,
}

pub fn mutants(domain: &Domain) -> Vec<Mutant> {
    let program = domain.program;
    let mut maker = Maker { program, domain, at: 0, mutants: Vec::new() };
    let liveness = Liveness::new(program);
    for (at, instruction) in program.own_code().filter(|&(at, _)| !liveness.is_dead_store(at)) {
        maker.at = at;
        maker.instruction(&instruction.op);
    }
    maker.mutants
}

struct Maker<'a> {
    program: &'a Program,
    domain: &'a Domain<'a>,
    at: usize,
    mutants: Vec<Mutant>,
}

impl Maker<'_> {
    fn add(&mut self, kind: MutantKind, mistake: impl Into<String>, triggers: Vec<Feature>, op: Op) {
        self.mutants.push(Mutant { patch: Patch { at: self.at, op }, kind, mistake: mistake.into(), triggers });
    }

    fn on(&self, effects: &[Effect]) -> Vec<Feature> {
        effects.iter().map(|&effect| Feature::At(self.at, effect)).collect()
    }

    fn name(&self, place: &Place) -> &str {
        self.program.tree[place.item].name()
    }

    fn instruction(&mut self, op: &Op) {
        let is_own = |place: &Place| self.program.tree[place.item].entry.name.is_some();
        let dropped = match op {
            Op::Branch { decision, logic, otherwise } => return self.branch(*decision, logic, *otherwise),
            Op::Sql(op) => {
                for (kind, words, triggers, mistake) in sql::mistakes(self.program, self.at, op) {
                    self.add(kind, words, triggers, Op::Sql(Box::new(SqlOp { mistake: Some(mistake), ..*op.clone() })));
                }
                for (key, triggers, op) in rewritten(self.program, self.at) {
                    let Some(key) = key else { continue };
                    self.add(MutantKind::SortKey, format!("sorts the other way on {key}"), triggers, op);
                }
                return;
            }
            _ if is_loop_control(self.program, self.at) || !op.targets(self.program).into_iter().all(is_own) => return,
            Op::File(file_op) if matches!(file_op.action, FileAction::Sort { .. }) => return self.sorting(file_op),
            Op::Move { target, .. } | Op::Initialize { target, .. } => format!("does not set {}", self.name(target)),
            Op::File(file_op)
                if matches!(
                    file_op.action,
                    FileAction::Write { .. } | FileAction::Rewrite { .. } | FileAction::Delete
                ) =>
            {
                "leaves the statement out".into()
            }
            Op::Compute(_)
            | Op::String(_)
            | Op::Unstring(_)
            | Op::Inspect(_)
            | Op::Display { .. }
            | Op::Perform(_)
            | Op::Call { .. } => "leaves the statement out".into(),
            _ => return,
        };
        self.add(MutantKind::DroppedStatement, dropped, self.on(&[Effect::Ran]), Op::Nothing);
        match op {
            Op::Compute(arithmetic) => self.arithmetic(arithmetic),
            Op::Move { source, target } => self.moving(source, target),
            Op::String(_) | Op::Unstring(_) | Op::Inspect(_) => self.text_verb(op),
            _ => {}
        }
    }

    fn moving(&mut self, source: &Value, target: &Place) {
        let moved = |source| Op::Move { source, target: target.clone() };
        if let Some((place, sibling)) = source.place().and_then(|place| Some((place, self.sibling(place)?))) {
            let mistake = format!("takes {} in place of {}", self.name(&sibling), self.name(place));
            self.add(MutantKind::SwappedField, mistake, self.on(&[Effect::Ran]), moved(sibling.into()));
        }
        if source.is_numeric() && source.constant().is_none() && target.format.precision().is_some() {
            if let Op::Compute(as_arithmetic) = Op::assign(target.clone(), None, source.clone()) {
                self.storing(&as_arithmetic, 0);
            }
        } else if target.length > 1 && source.place().is_some_and(|place| self.domain.is_free_text(place)) {
            let through = |function| moved(Value::call(function, vec![source.clone()]));
            self.add(
                MutantKind::Text,
                "trims leading spaces",
                self.on(&[Effect::LeadingSpace]),
                through(Function::Trim),
            );
            self.add(
                MutantKind::Text,
                "changes small letters to capitals",
                self.on(&[Effect::LowerCase]),
                through(Function::UpperCase),
            );
            if let Some(place) =
                source.place().filter(|place| place.dynamic.as_ref().is_none_or(|dynamic| dynamic.slice.is_none()))
            {
                let shorter = Place { length: place.length.min(target.length) - 1, ..place.clone() };
                self.add(
                    MutantKind::Text,
                    "cuts the text one character short",
                    self.on(&[Effect::FullText]),
                    moved(shorter.into()),
                );
            }
        }
    }

    /// A neighbour in the same group that a translator could take for this field.
    fn sibling(&self, place: &Place) -> Option<Place> {
        let (tree, item) = (&self.program.tree, &self.program.tree[place.item]);
        let is_alike = |&&other: &&usize| {
            let other_item = &tree[other];
            other != place.item
                && other_item.entry.name.is_some()
                && other_item.entry.occurs.is_none()
                && other_item.offset != item.offset
                && (&other_item.format, other_item.length) == (&place.format, place.length)
        };
        let &other =
            tree[item.parent?].children.iter().filter(is_alike).min_by_key(|other| other.abs_diff(place.item))?;
        let is_whole = item.entry.occurs.is_none() && item.length == place.length && item.format != Format::Group;
        is_whole.then(|| Place {
            item: other,
            address: place.address + tree[other].offset - item.offset,
            ..place.clone()
        })
    }

    fn sorting(&mut self, op: &FileOp) {
        let FileAction::Sort { keys, collation } = &op.action else { return };
        for (index, (key, _)) in keys.iter().enumerate() {
            let (mut without, mut reversed) = (keys.clone(), keys.clone());
            without.remove(index);
            reversed[index].1 ^= true;
            for (how, keys) in [("does not sort", without), ("sorts the other way", reversed)] {
                let action = FileAction::Sort { keys, collation: collation.clone() };
                let mistake = format!("{how} on {}", self.name(key));
                self.add(
                    MutantKind::SortKey,
                    mistake,
                    self.on(&[Effect::Ran]),
                    Op::File(Box::new(FileOp { action, ..op.clone() })),
                );
            }
        }
    }

    fn text_verb(&mut self, op: &Op) {
        let mut variants = Vec::new();
        match op {
            Op::String(string) => {
                for (index, (part, _)) in string
                    .parts
                    .iter()
                    .enumerate()
                    .filter(|(_, (part, end))| end.is_some() && part.constant().is_none())
                {
                    let mut trimmed = string.clone();
                    trimmed.parts[index] = (Value::call(Function::Trim, vec![part.clone()]), None);
                    variants.push((
                        format!("trims part {} in place of ending it at its delimiter", index + 1),
                        Op::String(trimmed.clone()),
                    ));
                    trimmed.parts[index].0 = Value::call(
                        Function::Trim,
                        vec![part.clone(), Value::literal(&crate::syntax::ast::Literal::Text("TRAILING".into()))],
                    );
                    variants.push((
                        format!("ends part {} at its last character and not at its delimiter", index + 1),
                        Op::String(trimmed),
                    ));
                }
            }
            Op::Unstring(unstring) => {
                for index in 0..unstring.delimiters.len() {
                    let mut changed = unstring.clone();
                    changed.delimiters[index].1 ^= true;
                    variants.push((
                        format!("mistakes what a repeated delimiter {} means", index + 1),
                        Op::Unstring(changed),
                    ));
                }
            }
            Op::Inspect(inspect) => {
                for index in 0..inspect.tallying.len() + inspect.replacing.len() {
                    for drops_limits in [false, true] {
                        let mut changed = inspect.clone();
                        let Some(rule) = changed.tallying.iter_mut().chain(&mut changed.replacing).nth(index) else {
                            continue;
                        };
                        let is_changed = match (drops_limits, rule.mode) {
                            (true, _) => rule.before.take().or(rule.after.take()).is_some(),
                            (false, InspectMode::Converting) => false,
                            (false, mode) => {
                                rule.mode =
                                    if mode == InspectMode::All { InspectMode::First } else { InspectMode::All };
                                true
                            }
                        };
                        let mistake = if drops_limits {
                            "ignores BEFORE or AFTER in"
                        } else {
                            "confuses ALL, LEADING and FIRST in"
                        };
                        variants.extend(
                            is_changed.then(|| (format!("{mistake} phrase {}", index + 1), Op::Inspect(changed))),
                        );
                    }
                }
            }
            _ => {}
        }
        variants.into_iter().for_each(|(mistake, op)| self.add(MutantKind::Text, mistake, self.on(&[Effect::Ran]), op));
    }
}
