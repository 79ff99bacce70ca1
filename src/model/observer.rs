//! What can be watched while the model runs. An observer pays only for what it overrides.

use std::ops::Range;

use super::operands::Number;
use super::shadow::Shadow;
use crate::data::{Format, NumberFormat};
use crate::program::ir::{Check, FileOp, Place};
use crate::program::{ConditionId, OutcomeId, ParagraphId};

/// Something worth knowing about how a STRING, UNSTRING, INSPECT or SQL statement went.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Note {
    /// How many bytes of the target were left; below zero, how many did not fit.
    RoomLeft(i64),
    /// How many receivers were filled, or matches or rows found.
    Count(usize),
    EmptyPiece,
    SqlError {
        code: i32,
        has_open_work: bool,
    },
    /// A query gave a NULL.
    Null,
}

/// Ranges are addresses in `memory`. `at` is the index of an instruction.
#[expect(unused_variables, reason = "the names document the events")]
pub trait Observer {
    /// Present when values are to be traced back to the input.
    #[inline]
    fn shadow(&mut self) -> Option<&mut Shadow> {
        None
    }
    #[inline]
    fn executing(&mut self, at: usize) {}
    /// The instruction is about to read or write the place.
    #[inline]
    fn located(&mut self, place: &Place, bytes: Range<usize>, memory: &[u8]) {}
    /// `displayed` is the length of standard output.
    #[inline]
    fn executed(&mut self, memory: &[u8], displayed: usize) {}
    #[inline]
    fn entered(&mut self, paragraph: ParagraphId) {}
    #[inline]
    fn decided(&mut self, outcome: OutcomeId) {}
    /// The condition had this value, and with the other the decision would have gone the other way.
    #[inline]
    fn decisive(&mut self, condition: ConditionId, value: bool) {}
    #[inline]
    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {}
    #[inline]
    fn compared_texts(
        &mut self,
        check: &Check,
        memory: &[u8],
        left: Range<usize>,
        right: Range<usize>,
        order: std::cmp::Ordering,
    ) {
    }
    #[inline]
    fn classified(&mut self, check: &Check, memory: &[u8], bytes: Range<usize>, is_member: bool) {}
    /// The exact value, before it is cut to the target's precision.
    #[inline]
    fn storing(&mut self, at: usize, value: &Number, precision: NumberFormat) {}
    #[inline]
    fn selecting(&mut self, at: usize, value: &Number) {}
    /// A subscript of a table with so many entries.
    #[inline]
    fn indexing(&mut self, at: usize, index: &Number, entries: usize) {}
    #[inline]
    fn dividing(&mut self, at: usize, divisor: &Number) {}
    #[inline]
    fn moving_text(&mut self, at: usize, text: &[u8], target_length: usize) {}
    /// INSPECT or UNSTRING looks for every occurrence of the pattern in the text.
    #[inline]
    fn searching(&mut self, at: usize, memory: &[u8], text: Range<usize>, pattern: Range<usize>) {}
    #[inline]
    fn noted(&mut self, at: usize, note: Note) {}
    /// The bytes were to be read as a number, and are none.
    #[inline]
    fn misread(&mut self, bytes: Range<usize>, format: &Format) {}
    /// A record of the scenario was read.
    #[inline]
    fn read(&mut self, dataset: usize, record: usize) {}
    /// The key with this index was used to find, add or change a record.
    #[inline]
    fn keyed(&mut self, at: usize, op: &FileOp, key: usize, memory: &[u8], bytes: Range<usize>) {}
    /// A row with this key was to be added to a table.
    #[inline]
    fn inserted(&mut self, at: usize, dataset: usize, memory: &[u8], key: Range<usize>) {}
    #[inline]
    fn file_status(&mut self, at: usize, status: u8) {}
}

impl Observer for () {}
