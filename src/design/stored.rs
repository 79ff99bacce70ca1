//! Codes and limits that a program keeps in storage: named constants, and tables with a VALUE.

use rustc_hash::FxHashSet;

use super::domain::Domain;
use super::features::is_ordering;
use crate::program::ir::{Constant, Place};

const MAX_ENTRIES: usize = 100;

impl Domain<'_> {
    /// An input that is compared with one of them mentions its values, as it would a literal.
    pub(super) fn learn_stored_constants(&mut self) {
        let program = self.program;
        let stored = program.code.iter().flat_map(|instruction| instruction.op.targets(program));
        let stored: FxHashSet<_> = stored.map(|target| target.item).collect();
        let is_whole = |place: &Place| place.dynamic.as_ref().is_none_or(|it| it.slice.is_none());
        let is_constant = |place: &Place| {
            place.dynamic.as_ref().is_none_or(|it| it.linkage.is_none())
                && program.tree.lineage(place.item).all(|item| !stored.contains(&item))
                && program.tree[place.item].children.is_empty()
                && program.flow.origins(place).is_empty()
        };
        let mut learned = FxHashSet::default();
        for check in program.own_code().flat_map(|(_, instruction)| instruction.op.checks()) {
            let Some((left, right)) = check.left.place().zip(check.right().and_then(|it| it.place())) else { continue };
            for (subject, table) in [(left, right), (right, left)] {
                if is_whole(left) && is_whole(right) && is_constant(table) && learned.insert((subject.item, table.item))
                {
                    let subscript = table.dynamic.as_ref().and_then(|it| it.subscripts.last());
                    let (count, stride) = subscript.map_or((1, 0), |it| (it.max.min(MAX_ENTRIES), it.stride));
                    let entries = (0..count)
                        .filter_map(|at| program.image.get(table.address + at * stride..)?.get(..table.length));
                    for bytes in entries.filter(|bytes| bytes.iter().any(|byte| !b" 0\0".contains(byte))) {
                        let (format, number) = (Some(table.format.clone()), table.format.value(bytes));
                        self.learn_constant(
                            subject,
                            &Constant { bytes: bytes.into(), format, number },
                            is_ordering(check),
                        );
                    }
                }
            }
        }
    }
}
