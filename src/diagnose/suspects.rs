//! The mistakes that a diagnosis can name: the designer's mutants, and more that are too many to design inputs for.

use std::collections::BTreeMap;
use std::ops::Range;

use super::idioms::fix;
use crate::data::{Decimal, Format, NumberFormat};
use crate::design::{Mutant, MutantKind};
use crate::model::Patch;
use crate::program::ir::{Arithmetic, Condition, FileAction, Op, Place, Procedure, Test, Value};
use crate::program::{DecisionKind, Program};
use crate::syntax::ast::{Logic, Operator};

/// In a large program, the families that pair each statement with each field stop here.
const MAX_SUSPECTS: usize = 20_000;

pub struct Suspect {
    /// The instruction to show.
    pub at: usize,
    pub patches: Vec<Patch>,
    /// Follows "the Java".
    pub mistake: String,
    pub fix: String,
}

impl Suspect {
    pub fn runs_in(&self, executed: &[bool]) -> bool {
        self.patches.iter().any(|patch| executed.get(patch.at) == Some(&true))
    }

    /// Whether both say the same of the same field or condition.
    pub fn is_like(&self, other: &Self) -> bool {
        self.mistake == other.mistake && self.mistake.contains(|letter: char| letter.is_uppercase() || letter == '`')
    }
}

pub struct Suspects {
    /// Of two that fit equally well, the earlier is named.
    pub all: Vec<Suspect>,
    /// Fields that only patches use. They follow the program's storage.
    pub storage: Vec<u8>,
    /// Where the next instruction that only patches reach goes.
    free: usize,
}

impl Suspects {
    pub fn new(program: &Program, mutants: &[&Mutant]) -> Self {
        let mut suspects = Self { all: Vec::new(), storage: Vec::new(), free: program.code.len() };
        let mut designed = mutants.to_vec();
        designed.sort_by_key(|mutant| rank(mutant.kind));
        let ranked =
            |ranks: Range<u8>| designed.iter().copied().filter(move |mutant| ranks.contains(&rank(mutant.kind)));
        suspects.add_designed(program, ranked(0..3));
        suspects.add_wider_fields(program);
        suspects.add_designed(program, ranked(3..4));
        suspects.add_repeated();
        suspects.add_families(
            program,
            &[Self::add_output_forms, Self::add_near_misses, Self::add_regrouped, Self::add_misplaced],
        );
        suspects.add_designed(program, ranked(4..5));
        suspects.add_families(program, &[Self::add_set_once, Self::add_early_returns, Self::add_lost_fall_through]);
        suspects.add_families(program, &[Self::add_wrong_subjects, Self::add_resets]);
        suspects.all.retain(|suspect| super::is_translated(program, suspect.at));
        suspects
    }

    fn add_families(&mut self, program: &Program, families: &[fn(&mut Self, &Program, usize)]) {
        for family in families {
            for at in 0..program.code.len() {
                if self.all.len() < MAX_SUSPECTS {
                    family(self, program, at);
                }
            }
        }
    }

    pub(super) fn add(&mut self, at: usize, patches: Vec<Patch>, mistake: String, fix: impl Into<String>) {
        self.all.push(Suspect { at, patches, mistake, fix: fix.into() });
    }

    /// Patches that run several instructions in place of one. `ops` is told where they start.
    pub(super) fn detour(&mut self, at: usize, ops: impl FnOnce(usize) -> Vec<Op>) -> Vec<Patch> {
        let start = self.free;
        let ops = ops(start).into_iter().chain([Op::Jump(at + 1)]);
        let mut patches: Vec<_> = ops.zip(start..).map(|(op, at)| Patch { at, op }).collect();
        self.free += patches.len();
        patches.push(Patch { at, op: Op::Jump(start) });
        patches
    }

    fn add_designed<'m>(&mut self, program: &Program, mutants: impl Iterator<Item = &'m Mutant>) {
        for Mutant { patch, kind, mistake, .. } in mutants {
            self.add(patch.at, vec![patch.clone()], mistake.clone(), fix(*kind, &program.code[patch.at].op));
        }
    }

    /// Java often has one method for what COBOL writes out several times.
    fn add_repeated(&mut self) {
        let mut alike: BTreeMap<&str, Vec<&Suspect>> = BTreeMap::new();
        for suspect in self.all.iter().filter(|suspect| suspect.is_like(suspect)) {
            alike.entry(&suspect.mistake).or_default().push(suspect);
        }
        let joined = alike.values().filter(|all| all.len() > 1).map(|all| Suspect {
            at: all[0].at,
            patches: all.iter().flat_map(|each| each.patches.clone()).collect(),
            mistake: format!("{}, in each of {} places", all[0].mistake, all.len()),
            fix: all[0].fix.clone(),
        });
        self.all.extend(joined.collect::<Vec<_>>());
    }

    /// A number of an output is right, and its bytes are not.
    fn add_output_forms(&mut self, program: &Program, at: usize) {
        let op = &program.code[at].op;
        if let Op::Move { source, target } = op
            && let Format::EditedNumber(mask) = &target.format
        {
            for (mistake, fix, mask) in mask.slips() {
                let target = Place { format: Format::EditedNumber(mask.into()), ..target.clone() };
                let mistake = format!("{mistake} in {}", name(program, &target));
                self.add(at, vec![Patch { at, op: Op::Move { source: source.clone(), target } }], mistake, fix);
            }
        }
        let Op::File(file_op) = op else { return };
        let (FileAction::Write { .. } | FileAction::Rewrite { .. }) = file_op.action else { return };
        let file = &program.files[file_op.file];
        for field in file.dataset.iter().flat_map(|&dataset| program.datasets[dataset].layout.all_fields()) {
            let Some(number) = field.format.number().filter(|_| field.range().end <= file.area.length) else {
                continue;
            };
            let other = NumberFormat { signed: !number.signed, ..number };
            if other.length() != number.length() {
                continue;
            }
            let place = |format| Place {
                item: field.item,
                address: file.area.address + field.offset,
                length: field.length,
                format: Format::Number(format),
                dynamic: None,
            };
            let restyle = Op::assign(place(other), None, place(number).into());
            let (how, fix) = match (number.signed, number.is_zoned()) {
                (true, true) => (
                    "without its sign",
                    "Write the last digit as one of `{ABCDEFGHI`, or of `}JKLMNOPQR` if the number is negative.",
                ),
                (true, false) => (
                    "without its sign",
                    "Keep the sign. A packed number ends in the nibble `0xC`, or `0xD` if it is negative.",
                ),
                (false, true) => ("with a sign", "Write plain digits: the PICTURE has no S."),
                (false, false) => ("with a sign", "End the packed number with the nibble `0xF`: the PICTURE has no S."),
            };
            let patches = self.detour(at, |_| vec![restyle, op.clone()]);
            self.add(at, patches, format!("writes {} {how}", field.name), fix);
        }
    }

    fn add_near_misses(&mut self, program: &Program, at: usize) {
        match &program.code[at].op {
            Op::String(string) => {
                let Some(target) = string.target.place().filter(|place| place.is_fixed() && place.length > 1) else {
                    return;
                };
                let mut shorter = string.clone();
                shorter.target = Place { length: target.length - 1, ..target.clone() }.into();
                let mistake = format!("takes text that exactly fills {} as too long", name(program, target));
                let fix = format!("Test `text.length() > {}`.", target.length);
                self.add(at, vec![Patch { at, op: Op::String(shorter) }], mistake, fix);
            }
            // Adding 0.9 or 0.99 and cutting is how COBOL rounds up.
            Op::Compute(arithmetic) => {
                let Value::Binary(value, Operator::Add, nines) = &arithmetic.value else { return };
                let is_nines = |number: &Decimal| number.add(&Decimal::new(1, number.scale())) == Decimal::from(1_i64);
                if nines.constant_number().is_some_and(|number| !number.is_zero() && is_nines(number)) {
                    let value = Value::binary((**value).clone(), Operator::Add, Value::number(&Decimal::new(5, 1)));
                    let op = Op::Compute(Box::new(Arithmetic { value, ..(**arithmetic).clone() }));
                    let target = name(program, &arithmetic.targets[0].place);
                    let mistake = format!("rounds {target} to the nearest whole number; COBOL rounds it up");
                    self.add(at, vec![Patch { at, op }], mistake, "Use `setScale(0, RoundingMode.CEILING)`.");
                }
            }
            _ => {}
        }
    }

    /// `A AND B OR C`, with the OR taken first.
    fn add_regrouped(&mut self, program: &Program, at: usize) {
        let Op::Branch { decision, logic: Logic::Or(parts), otherwise } = &program.code[at].op else { return };
        for (index, part) in parts.iter().enumerate() {
            let Logic::And(factors) = part else { continue };
            for common in 0..factors.len() {
                let (mut rest, mut choices) = (factors.clone(), parts.clone());
                let factor = rest.remove(common);
                let texts = factor.simples().into_iter().map(|each| program.conditions[each.id].test.to_string());
                let mistake = format!("asks for `{}` on both sides of the OR", texts.collect::<Vec<_>>().join(", "));
                choices[index] = Logic::And(rest);
                let logic = Logic::And(vec![Logic::Or(choices), factor]);
                let op = Op::Branch { decision: *decision, logic, otherwise: *otherwise };
                self.add(at, vec![Patch { at, op }], mistake, "AND binds tighter than OR: write `(a && b) || c`.");
            }
        }
    }

    /// An assignment on the wrong side of a test or a loop.
    fn add_misplaced(&mut self, program: &Program, at: usize) {
        let op = &program.code[at].op;
        let (Op::Move { .. } | Op::Compute(_)) = op else { return };
        let Some(target) = op.targets(program).first().copied().filter(|place| is_named(program, place)) else {
            return;
        };
        let (statement, field) = (program.statement_at(at), name(program, target));
        let fix = format!("Run `{}` exactly where the COBOL does.", program.text(statement));
        let code = program.paragraphs[statement.paragraph].code.clone();
        for other in code {
            match &program.code[other].op {
                Op::Branch { decision, logic, otherwise } => {
                    let described = &program.decisions[*decision];
                    let branch = |otherwise| Op::Branch { decision: *decision, logic: logic.clone(), otherwise };
                    let after_test = |start: usize| {
                        vec![branch(start + 3), op.clone(), Op::Jump(other + 1), op.clone(), Op::Jump(*otherwise)]
                    };
                    let is_inside = statement.guard.is_some_and(|guard| described.outcomes.contains(&guard));
                    let mistake = match described.kind {
                        DecisionKind::If | DecisionKind::When if is_inside => {
                            format!("sets {field} on both sides of `{}`", described.text)
                        }
                        DecisionKind::If if other == at + 1 => {
                            format!("runs `{}` before it changes {field}", described.text)
                        }
                        _ => continue,
                    };
                    let patches = [self.detour(other, after_test), vec![Patch { at, op: Op::Nothing }]].concat();
                    self.add(at, patches, mistake, &fix);
                }
                perform @ Op::Perform(_) if other > at && is_loop_body(program, other) => {
                    let patches = self.detour(other, |_| vec![op.clone(), perform.clone()]);
                    let mistake = format!("sets {field} on each turn of the loop; COBOL sets it once, before the loop");
                    self.add(at, patches, mistake, &fix);
                }
                _ => {}
            }
        }
    }

    /// A constant that the COBOL stores again and again is only the first value of the Java's field.
    fn add_set_once(&mut self, program: &Program, at: usize) {
        let (op, start) = (&program.code[at].op, program.first_instruction());
        if let Op::Move { source: Value::Constant(_), target } = op
            && target.dynamic.is_none()
            && is_named(program, target)
        {
            let first = self.detour(start, |_| vec![op.clone(), program.code[start].op.clone()]);
            let mistake = format!("sets {} only at the start, so that an earlier value stays", name(program, target));
            let patches = [first, vec![Patch { at, op: Op::Nothing }]].concat();
            self.add(at, patches, mistake, fix(MutantKind::DroppedStatement, op));
        }
    }

    /// A record that the COBOL reports and goes on with is dropped, and the next one is read.
    fn add_early_returns(&mut self, program: &Program, at: usize) {
        let (statement, op) = (program.statement_at(at), &program.code[at].op);
        let (Some(_), code) = (statement.guard, &program.paragraphs[statement.paragraph].code) else { return };
        if matches!(op, Op::Move { .. } | Op::Compute(_) | Op::Display { .. }) {
            let reads = |at: usize| matches!(&program.code[at].op, Op::File(op) if matches!(op.action, FileAction::Read { .. }));
            let performs_it = |at: usize| matches!(&program.code[at].op, Op::Perform(it) if it.start == code.start);
            let reader =
                program.paragraphs.iter().position(|it| it.code.clone().any(reads) && it.code.clone().any(performs_it));
            let Some(last) = reader else { return };
            let next = Op::Perform(Procedure { start: program.paragraphs[last].code.start, last });
            let patches = self.detour(at, |_| vec![op.clone(), next, Op::Jump(code.end - 1)]);
            let mistake = "skips to the next record here; COBOL goes on with this one".into();
            self.add(at, patches, mistake, "Do not `return` or `continue` here.");
        }
    }

    /// A paragraph that ends in GO TO is skipped when the one before it runs into it.
    fn add_lost_fall_through(&mut self, program: &Program, at: usize) {
        let Op::Leave(left) = &program.code[at].op else { return };
        let (from, Some(into)) = (&program.paragraphs[*left], program.paragraphs.get(left + 1)) else { return };
        let is_go_to = |&at: &usize| matches!(program.code[at].op, Op::Jump(target) if !into.code.contains(&target));
        let Some(end) = into.code.clone().rfind(is_go_to).filter(|_| into.module == from.module) else { return };
        let last = from.code.clone().rfind(|&at| !program.statement_at(at).tokens.is_empty());
        let patches = self.detour(at, |_| vec![Op::Leave(*left), Op::Jump(end)]);
        let mistake = format!("does not fall through from {} into {}", from.name, into.name);
        self.add(last.unwrap_or(at), patches, mistake, format!("After {}, go on with {}.", from.name, into.name));
    }

    /// A test of another number that the paragraph uses.
    fn add_wrong_subjects(&mut self, program: &Program, at: usize) {
        let Op::Branch { decision, logic, otherwise } = &program.code[at].op else { return };
        let code = &program.code[program.paragraphs[program.statement_at(at).paragraph].code.clone()];
        let numbers = numbers_in(program, code.iter().map(|instruction| &instruction.op));
        for (index, Condition { id, checks }) in logic.simples().into_iter().enumerate() {
            let Logic::Simple(check) = checks else { continue };
            let (Value::Place(subject), Test::Numbers(..)) = (&check.left, &check.test) else { continue };
            for other in numbers.iter().filter(|other| other.item != subject.item && is_named(program, subject)) {
                let mut logic = logic.clone();
                logic.simples_mut()[index].checks.simples_mut()[0].left = (*other).clone().into();
                let op = Op::Branch { decision: *decision, logic, otherwise: *otherwise };
                let (wrong, right, test) =
                    (name(program, other), name(program, subject), &program.conditions[*id].test);
                let mistake = format!("tests {wrong} in place of {right} in `{test}`");
                self.add(at, vec![Patch { at, op }], mistake, format!("Test {right}."));
            }
        }
    }

    /// Where the COBOL clears some fields, the Java clears one more.
    fn add_resets(&mut self, program: &Program, at: usize) {
        let clears = |at: usize| match &program.code[at].op {
            Op::Move { source, .. } => source.constant_number().is_some_and(Decimal::is_zero),
            op => matches!(op, Op::Initialize { .. }),
        };
        if !clears(at) || at > 0 && clears(at - 1) {
            return;
        }
        let module = &program.modules[program.module_of(program.statement_at(at))];
        let is_stored =
            |place: &&Place| program.tree.lineage(place.item).any(|id| module.working_storage.contains(&id));
        let ops = program.code[module.code.clone()].iter().map(|instruction| &instruction.op);
        for field in numbers_in(program, ops).into_iter().filter(is_stored) {
            let reset = Op::Move { source: Value::integer(0), target: field.clone() };
            let patches = self.detour(at, |_| vec![program.code[at].op.clone(), reset]);
            let field = name(program, field);
            let mistake = format!("also clears {field} here; COBOL keeps its value");
            self.add(at, patches, mistake, format!("Keep {field} in a field that this step leaves alone."));
        }
    }
}

pub(super) fn name<'p>(program: &'p Program, place: &Place) -> &'p str {
    program.tree[place.item].name()
}

pub(super) fn is_named(program: &Program, place: &Place) -> bool {
    program.tree[place.item].entry.name.is_some()
}

fn is_loop_body(program: &Program, at: usize) -> bool {
    program
        .decisions
        .iter()
        .any(|each| each.kind == DecisionKind::Until && each.statement == program.code[at].statement)
}

/// The numeric fields that the instructions read, each once.
pub(super) fn numbers_in<'p>(program: &Program, ops: impl Iterator<Item = &'p Op>) -> Vec<&'p Place> {
    let mut places: Vec<_> = ops.flat_map(Op::operands).flat_map(Value::places).collect();
    places.retain(|place| place.dynamic.is_none() && place.format.number().is_some() && is_named(program, place));
    places.sort_by_key(|place| (place.item, place.address));
    places.dedup_by_key(|place| place.item);
    places
}

/// The narrower a mistake, the more it says when it fits.
fn rank(kind: MutantKind) -> u8 {
    use MutantKind::*;
    match kind {
        Boundary | DroppedValue | Ties | ClassTest | SortKey => 0,
        ExcessDecimals | Text | SignSlip | UnsignedTarget | DroppedCondition | Grouping => 1,
        DroppedStatement => 2,
        Overflow | IntermediatePrecision | FloatingArithmetic => 3,
        WrongOperator | WrongConstant | SwappedField => 4,
    }
}
