//! SORT and MERGE. Records with equal keys keep their order.

use std::cmp::Ordering;

use super::{Handle, OK, Store, Stored};
use crate::encoding::CodePage;
use crate::model::Observer;
use crate::model::conditions::compare_texts;
use crate::model::machine::{Machine, Step};
use crate::program::FileId;
use crate::program::ir::{FileAction, FileOp, Place};
use crate::syntax::ast::{Closing, OpenMode};

impl<O: Observer> Machine<'_, O> {
    pub(super) fn sort_step(&mut self, op: &FileOp) -> Step {
        let opened = |mode| Handle { mode: Some(mode), ..Handle::default() };
        match &op.action {
            FileAction::SortUsing(input) => {
                self.open(*input, OpenMode::Input)?;
                self.transfer(op, *input, op.file)?;
                self.close(*input, Closing::Normal);
            }
            FileAction::Sort { keys, collation } => {
                self.sort(op.file, keys, collation.as_deref());
                self.files.handles[op.file] = opened(OpenMode::Input);
            }
            FileAction::SortGiving(output) => {
                self.files.handles[op.file] = opened(OpenMode::Input);
                if self.open(*output, OpenMode::Output)? == OK {
                    self.transfer(op, op.file, *output)?;
                }
                self.close(*output, Closing::Normal);
            }
            _ => {
                (*self.files.store(op.file), self.files.handles[op.file]) = (Store::default(), opened(OpenMode::Output))
            }
        }
        Ok(())
    }

    fn transfer(&mut self, op: &FileOp, from: FileId, to: FileId) -> Step {
        let (source, target) = (&self.file(from).area, &self.file(to).area);
        while self.read(op, from, None, None)? == OK {
            self.steps += 4;
            self.copy_padded(source.range(), target.range(), false);
            match self.is_keyed(to) {
                true => self.write_keyed(op, to, target.range())?,
                false => self.write_sequential(to, target.range(), None)?,
            };
        }
        Ok(())
    }

    fn sort(&mut self, file: FileId, keys: &[(Place, bool)], collation: Option<&CodePage>) {
        let start = self.file(file).area.address;
        let by_key = |left: &Stored, right: &Stored, (key, ascending): &(Place, bool)| {
            let offset = key.address.wrapping_sub(start);
            let [left, right] = [left, right]
                .map(|record| record.bytes.get(offset..).map_or(&[][..], |rest| &rest[..key.length.min(rest.len())]));
            let order = match key.format.number() {
                Some(format) => format.read(left).0.cmp(&format.read(right).0),
                None => compare_texts(left, right, collation),
            };
            if *ascending { order } else { order.reverse() }
        };
        let records = &mut self.files.store(file).records;
        self.steps += records.len() as u64 * 2;
        records.sort_by(|left, right| {
            keys.iter().map(|key| by_key(left, right, key)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
    }
}
