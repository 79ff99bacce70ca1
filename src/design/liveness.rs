//! Finds stores whose value nothing can read. A mistake in one changes nothing, and so is no mutant.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::ir::{Op, Place, Value};
use crate::program::{ParagraphId, Program};
use crate::syntax::ast::Operator;

/// A store that is followed for longer is taken to be read.
const MAX_STEPS: usize = 600;

pub struct Liveness<'p> {
    program: &'p Program,
    /// For each paragraph, where the PERFORMs that end with it go on.
    returns: FxHashMap<ParagraphId, Vec<usize>>,
    /// Pointers, ALTER and USE procedures are not followed.
    is_plain: bool,
}

impl<'p> Liveness<'p> {
    pub fn new(program: &'p Program) -> Self {
        let (mut returns, mut is_plain) = (FxHashMap::<_, Vec<_>>::default(), true);
        for (at, instruction) in program.code.iter().enumerate() {
            match &instruction.op {
                Op::Perform(procedure) => returns.entry(procedure.last).or_default().push(at + 1),
                Op::File(op) => is_plain &= op.declaratives.is_empty(),
                Op::SetAddress { .. } | Op::Alter { .. } => is_plain = false,
                _ => {}
            }
        }
        Self { program, returns, is_plain }
    }

    /// Whether every way from this instruction sets its one target again, or ends the run, before anything reads it.
    pub fn is_dead_store(&self, at: usize) -> bool {
        self.is_dead_before(&self.program.code[at].op, at + 1)
    }

    /// The same for an instruction that is run before another.
    pub fn is_dead_before(&self, op: &Op, next: usize) -> bool {
        let program = self.program;
        let Some(bytes) = Self::overwritten(op).filter(|_| self.is_plain) else { return false };
        let overlaps = |other: Range<usize>| other.start < bytes.end && bytes.start < other.end;
        let is_read_by_runtime =
            program.files.iter().any(|file| {
                overlaps(file.area.range())
                    || file.relative_key.is_some()
                    || file.length_field.is_some()
                    || file.linage.is_some()
            }) || program.modules.iter().any(|module| overlaps(program.extent(module.return_code)));
        let (mut pending, mut seen) = (vec![next], FxHashSet::default());
        while let Some(at) = pending.pop().filter(|_| !is_read_by_runtime) {
            if !seen.insert(at) {
                continue;
            }
            let op = &program.code[at].op;
            let replaces = Self::overwritten(op);
            let targets = op.targets(program);
            let updated = targets.iter().copied().filter(|_| replaces.is_none());
            let mut read = op
                .operands()
                .into_iter()
                .filter(|_| !Self::clears(op))
                .flat_map(Value::all_places)
                .chain(updated)
                .chain(targets.iter().flat_map(|target| target.selectors()));
            if seen.len() > MAX_STEPS || read.any(|place| overlaps(place.extent())) {
                return false;
            }
            match op {
                _ if replaces.is_some_and(|replaced| replaced.start <= bytes.start && bytes.end <= replaced.end) => {}
                Op::Stop | Op::Abend(_) => {}
                Op::Return { ends_main: true } if program.is_in_main(at) => {}
                Op::Leave(paragraph) => {
                    pending.extend(self.returns.get(paragraph).into_iter().flatten().copied().chain([at + 1]))
                }
                Op::Perform(procedure) => pending.push(procedure.start),
                Op::Jump(_)
                | Op::Branch { .. }
                | Op::Select { .. }
                | Op::Dispatch { .. }
                | Op::Nothing
                | Op::Enter(_)
                | Op::Count(_)
                | Op::ClearException
                | Op::Move { .. }
                | Op::Compute(_)
                | Op::Initialize { .. }
                | Op::String(_)
                | Op::Unstring(_)
                | Op::Inspect(_)
                | Op::Display { .. }
                | Op::Accept { .. }
                | Op::Sql(_)
                | Op::File(_) => pending.extend(op.successors(at)),
                _ => return false,
            }
        }
        !is_read_by_runtime
    }

    /// `SUBTRACT A FROM A` is an old way to move zero.
    fn clears(op: &Op) -> bool {
        let Op::Compute(each) = op else { return false };
        let is_target = |value: &Place| matches!(&each.targets[..], [only] if value.is_fixed() && only.place.range() == value.range() && only.place.format == value.format);
        each.operator == Some(Operator::Subtract) && each.value.place().is_some_and(is_target)
    }

    /// The bytes that an instruction sets whatever they held.
    fn overwritten(op: &Op) -> Option<Range<usize>> {
        let target: &Place = match op {
            Op::Move { target, .. } => target,
            Op::Compute(arithmetic)
                if (arithmetic.operator.is_none() || Self::clears(op))
                    && !arithmetic.guarded
                    && arithmetic.remainder.is_none() =>
            {
                match &arithmetic.targets[..] {
                    [only] => &only.place,
                    _ => return None,
                }
            }
            _ => return None,
        };
        target.dynamic.is_none().then(|| target.range())
    }
}
