//! Record alignment and field differences.

mod align;
mod outcome;
mod record;

pub use outcome::{Comparison, Difference, FieldCount, Kind, OutputSpec, Value, ends_match, outcomes};
