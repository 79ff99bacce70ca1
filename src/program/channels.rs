//! Where the records of each data set lie in storage, and the channels that are no files.

use super::ir::{Op, Place, Value};
use super::{Dataset, Function, Program};
use crate::data::{Field, Format, Layout, NumberFormat};
use crate::scenario::{Channel, DEFAULT_CLOCK};

const MAX_PARM_LENGTH: usize = 100;

impl Program {
    /// The storage through which the records of a data set pass.
    pub fn areas(&self, dataset: usize) -> Vec<Place> {
        match self.datasets[dataset].channel {
            Channel::File(_) => {
                let accepted = self.job.iter().flat_map(|job| job.accepted(self, dataset));
                self.files_of(dataset).into_iter().map(|file| file.area.clone()).chain(accepted).collect()
            }
            Channel::Table(_) => {
                self.sql.tables.values().filter(|area| area.dataset == dataset).map(|area| area.row.clone()).collect()
            }
            Channel::Parm => self.parm_text().into_iter().collect(),
            _ => {
                let accepted = self.code.iter().filter_map(|instruction| match &instruction.op {
                    Op::Accept { target, dataset: read } if *read == dataset => Some(target.clone()),
                    _ => None,
                });
                accepted.collect()
            }
        }
    }

    /// Where the main program finds its PARM, after the halfword that holds the length. A job has its own.
    pub fn parm_text(&self) -> Option<Place> {
        self.parm_text_of(self.start).filter(|_| self.job.is_none())
    }

    pub fn parm_text_of(&self, module: usize) -> Option<Place> {
        let whole = self.whole(*self.modules[module].entries[0].parameters.first()?);
        let length = whole.length.checked_sub(2)?.min(MAX_PARM_LENGTH);
        Some(Place { address: whole.address + 2, length, ..whole })
    }

    /// Adds the channels that are no files, where the program uses them.
    pub(super) fn add_channels(&mut self) {
        self.add_dataset(Dataset::of_lines(Channel::Stdout, 0));
        if let Some(text) = self.parm_text() {
            self.add_dataset(Dataset::of_lines(Channel::Parm, text.length));
        }
        let values = || self.code.iter().flat_map(|instruction| instruction.op.operands()).flat_map(Value::parts);
        if values().any(|value| matches!(value, Value::Function(call) if call.function == Function::CurrentDate)) {
            let field = |name: &str, offset| {
                let format = Format::Number(NumberFormat::zoned(8, 0, false));
                Layout::Field(Field { name: name.into(), offset, length: 8, format, item: self.modules[0].return_code })
            };
            let layout = Layout::Sequence(vec![field("DATE", 0), field("TIME", 8)]);
            self.add_dataset(Dataset { layout, ..Dataset::of_lines(Channel::Clock, DEFAULT_CLOCK.len()) });
        }
    }
}
