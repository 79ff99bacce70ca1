//! How COBOL keeps values in bytes. The model, the designer and the comparator all ask this module.

mod convert;
mod decimal;
mod edit;
mod format;
mod layout;
mod number;
mod picture;
mod records;
mod tree;

pub use convert::{Transfer, convert, fill, literal_bytes};
pub use decimal::{Decimal, Rounding, power_of_ten};
pub use edit::EditMask;
pub use format::{Format, hex, printable};
pub use layout::{Field, Layout};
pub use number::{NumberEncoding, NumberFormat};
pub use picture::Symbols;
pub use records::{RecordFormat, trim_spaces};
pub use tree::{ConditionName, FieldTree, Item, ItemId};
