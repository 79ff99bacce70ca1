//! Which values an instruction reads, which places it writes, and where it can lead.

use smallvec::{SmallVec, smallvec};

use super::ir::{Check, FileAction, Op, Place, Test, Value};
use super::{File, Program};
use crate::syntax::ast::InspectRule;

impl Value {
    /// This value and all those inside it, but not subscripts.
    pub fn parts(&self) -> Vec<&Self> {
        let mut parts = Vec::new();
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
    pub fn places(&self) -> Vec<&Place> {
        let mut places = Vec::new();
        self.visit_parts(&mut |part| places.extend(part.place()));
        places
    }

    /// Those places, and the ones that decide where they lie.
    pub fn all_places(&self) -> Vec<&Place> {
        let mut places = Vec::new();
        self.visit_parts(&mut |part| match part {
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
    pub fn selectors(&self) -> Vec<&Self> {
        let Some(dynamic) = &self.dynamic else { return Vec::new() };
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

    pub fn checks(&self) -> Vec<&Check> {
        match self {
            Self::Branch { logic, .. } => logic.simples().into_iter().flat_map(|each| each.checks.simples()).collect(),
            Self::Sql(op) => op.checks.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The values that it reads. A target that is also an operand is not among them.
    pub fn operands(&self) -> Vec<&Value> {
        match self {
            Self::Branch { .. } => {
                self.checks().into_iter().flat_map(|check| [&check.left].into_iter().chain(check.right())).collect()
            }
            Self::Select { value, .. } | Self::Cancel(value) => vec![value],
            Self::Move { source, .. } | Self::SetAddress { address: source, .. } => vec![source],
            Self::Compute(arithmetic) => vec![&arithmetic.value],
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
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    /// The places that it can change. A CALL can change what it passes by reference.
    pub fn targets<'a>(&'a self, program: &'a Program) -> Vec<&'a Place> {
        let places = |values: Vec<&'a Value>| values.into_iter().filter_map(Value::place).collect();
        match self {
            Self::Move { target, .. } | Self::Initialize { target, .. } | Self::Accept { target, .. } => vec![target],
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
                let more = match &op.action {
                    FileAction::Read { into, .. } => {
                        [&file.area].into_iter().chain(into).chain(&file.length_field).collect()
                    }
                    FileAction::SortUsing(other) | FileAction::SortGiving(other) => {
                        [vec![&file.area, &program.files[*other].area], registers(&program.files[*other])].concat()
                    }
                    _ => Vec::new(),
                };
                [registers(file), more].concat()
            }
            _ => Vec::new(),
        }
    }
}

/// What any operation on the file can change.
fn registers(file: &File) -> Vec<&Place> {
    file.status.iter().chain(&file.relative_key).chain(file.linage.iter().map(|linage| &linage.counter)).collect()
}

fn rule_operands(rule: &InspectRule<Value>) -> impl Iterator<Item = &Value> {
    rule.pattern.iter().chain([&rule.result]).chain(&rule.before).chain(&rule.after)
}
