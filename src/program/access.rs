//! Which values an instruction reads, which places it writes, and where it can lead.

use smallvec::{SmallVec, smallvec};

use super::ir::{Check, Condition, FileAction, Op, Place, Test, Value};
use super::{File, Program};
use crate::syntax::ast::{Few, InspectRule, Logic};

impl Value {
    /// This value and all those inside it, but not subscripts.
    pub fn parts(&self) -> Few<&Self> {
        let mut parts = Few::new();
        self.visit_parts(&mut |part| parts.push(part));
        parts
    }

    fn visit_parts<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match self {
            Self::Function(call) => call.arguments.iter().for_each(|argument| argument.visit_parts(visit)),
            Self::Binary(left, _, right) => [left, right].into_iter().for_each(|side| side.visit_parts(visit)),
            Self::Altered(inner, _) => inner.visit_parts(visit),
            _ => {}
        }
    }

    /// The places whose contents make up the value.
    pub fn places(&self) -> Few<&Place> {
        let mut places = Few::new();
        self.visit_parts(&mut |part| part.place().into_iter().for_each(|place| places.push(place)));
        places
    }

    /// Those places, and the ones that decide where they lie.
    pub fn all_places(&self) -> Few<&Place> {
        let mut places = Few::new();
        self.visit_parts(&mut |part| match part {
            Self::Place(place) if place.dynamic.is_none() => places.push(place),
            Self::Place(place) => places.extend([place].into_iter().chain(place.selectors())),
            Self::Length(place) | Self::Address(place) => places.extend(place.selectors()),
            Self::Function(call) => {
                let bounds = call.slice.iter().flat_map(|slice| slice.length.iter().chain([&slice.start]));
                places.extend(bounds.flat_map(Self::all_places));
            }
            _ => {}
        });
        places
    }
}

impl Place {
    /// The places that its subscripts, its slice and its tables' lengths read.
    pub fn selectors(&self) -> Few<&Self> {
        let Some(dynamic) = &self.dynamic else { return Few::new() };
        let slice = dynamic.slice.iter().flat_map(|slice| slice.length.iter().chain([&slice.start]));
        let values = dynamic.subscripts.iter().map(|subscript| &subscript.index).chain(slice);
        let counters = dynamic.tables_before.iter().chain(&dynamic.tables_inside).map(|table| &table.counter);
        values.flat_map(Value::all_places).chain(counters).collect()
    }
}

impl Check {
    pub fn right(&self) -> Option<&Value> {
        match &self.test {
            Test::Numbers(_, right) | Test::Texts(_, right) => Some(right),
            Test::Class(_) => None,
        }
    }
}

impl Op {
    /// The instructions that can come after this one, which is at `at`, when a PERFORM or a CALL counts as one step.
    pub fn successors(&self, at: usize) -> SmallVec<[usize; 3]> {
        match self {
            Self::Jump(target) => smallvec![*target],
            Self::Branch { otherwise, .. } => smallvec![at + 1, *otherwise],
            Self::Select { targets, .. } => targets.iter().copied().chain([at + 1]).collect(),
            Self::Dispatch { not_on, end, .. } => smallvec![at + 1, *not_on, *end],
            Self::Return { .. } | Self::Stop | Self::Abend(_) => SmallVec::new(),
            _ => smallvec![at + 1],
        }
    }

    pub fn checks(&self) -> Few<&Check> {
        let mut checks = Few::new();
        match self {
            Self::Branch { logic, .. } => visit_checks(logic, |check, _| checks.push(check)),
            Self::Sql(op) => checks.extend(&op.checks),
            _ => {}
        }
        checks
    }

    /// The values that it reads. A target that is also an operand is not among them.
    pub fn operands(&self) -> Few<&Value> {
        match self {
            Self::Branch { logic, .. } => {
                let mut operands = Few::new();
                visit_checks(logic, |check, _| {
                    operands.push(&check.left);
                    check.right().into_iter().for_each(|right| operands.push(right));
                });
                operands
            }
            Self::Select { value, .. } | Self::Cancel(value) => smallvec![value],
            Self::Move { source, .. } | Self::SetAddress { address: source, .. } => smallvec![source],
            Self::Compute(arithmetic) => smallvec![&arithmetic.value],
            Self::Call { program, arguments, .. } => {
                arguments.iter().flat_map(|each| &each.value).chain([program]).collect()
            }
            Self::String(string) => string
                .parts
                .iter()
                .flat_map(|(part, end)| [part].into_iter().chain(end))
                .chain(&string.pointer)
                .collect(),
            Self::Unstring(unstring) => {
                let delimiters = unstring.delimiters.iter().map(|(delimiter, _)| delimiter);
                [&unstring.source]
                    .into_iter()
                    .chain(delimiters)
                    .chain(&unstring.pointer)
                    .chain(&unstring.tally)
                    .collect()
            }
            Self::Inspect(inspect) => {
                let rules = inspect.tallying.iter().chain(&inspect.replacing).flat_map(rule_operands);
                [&inspect.target].into_iter().chain(rules).collect()
            }
            Self::Sql(op) => op.operands.iter().collect(),
            Self::Display { values, .. } => values.iter().collect(),
            Self::File(op) => match &op.action {
                FileAction::Write { advancing: Some(advancing), .. } => advancing.lines.iter().collect(),
                _ => Few::new(),
            },
            _ => Few::new(),
        }
    }

    /// The places that it can change. A CALL can change what it passes by reference.
    pub fn targets<'a>(&'a self, program: &'a Program) -> Few<&'a Place> {
        let places = |values: Few<&'a Value>| values.into_iter().filter_map(Value::place).collect();
        match self {
            Self::Move { target, .. } | Self::Initialize { target, .. } | Self::Accept { target, .. } => {
                smallvec![target]
            }
            Self::Compute(arithmetic) => {
                arithmetic.targets.iter().map(|each| &each.place).chain(&arithmetic.remainder).collect()
            }
            Self::Call { arguments, .. } => {
                places(arguments.iter().filter(|each| each.by_reference).flat_map(|each| &each.value).collect())
            }
            Self::Sql(op) => op.targets.iter().collect(),
            Self::String(string) => places([&string.target].into_iter().chain(&string.pointer).collect()),
            Self::Unstring(unstring) => {
                let received = unstring
                    .receivers
                    .iter()
                    .flat_map(|each| [&each.target].into_iter().chain(&each.delimiter).chain(&each.count));
                places(received.chain(&unstring.pointer).chain(&unstring.tally).collect())
            }
            Self::Inspect(inspect) => {
                let replaced = Some(&inspect.target).filter(|_| !inspect.replacing.is_empty());
                places(inspect.tallying.iter().map(|rule| &rule.result).chain(replaced).collect())
            }
            Self::File(op) => {
                let file = &program.files[op.file];
                let mut targets = registers(file);
                match &op.action {
                    FileAction::Read { into, .. } => {
                        targets.extend([&file.area].into_iter().chain(into).chain(&file.length_field))
                    }
                    FileAction::SortUsing(other) | FileAction::SortGiving(other) => {
                        let other = &program.files[*other];
                        targets.extend([&file.area, &other.area].into_iter().chain(registers(other)))
                    }
                    _ => {}
                }
                targets
            }
            _ => Few::new(),
        }
    }
}

/// Shows each check of a decision, with the value that it leads towards when it holds.
pub fn visit_checks<'a>(logic: &'a Logic<Condition>, mut visit: impl FnMut(&'a Check, bool)) {
    logic.visit(true, &mut |condition, holds| condition.checks.visit(holds, &mut visit));
}

/// What any operation on the file can change.
fn registers(file: &File) -> Few<&Place> {
    file.status.iter().chain(&file.relative_key).chain(file.linage.iter().map(|linage| &linage.counter)).collect()
}

fn rule_operands(rule: &InspectRule<Value>) -> impl Iterator<Item = &Value> {
    rule.pattern.iter().chain([&rule.result]).chain(&rule.before).chain(&rule.after)
}
