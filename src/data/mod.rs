//! How COBOL keeps values in bytes. The model, the designer and the comparator all ask this module.

mod convert;
mod decimal;
mod edit;
mod foreign;
mod format;
mod framing;
mod layout;
mod number;
mod picture;
mod range_index;
mod records;
mod schema;
mod tree;

pub use convert::{Transfer, convert, fill, literal_bytes};
pub use decimal::{Decimal, Rounding, power_of_ten};
pub use edit::EditMask;
pub use foreign::{Codec, Decoder, Misfit, Start, detect, fixed_length_of, json_members, styled};
pub use format::{Format, count, hex, printable};
pub use framing::{Damage, Framing, MAX_RECORD_LENGTH};
pub use layout::{Field, Layout};
pub use number::{NumberEncoding, NumberFormat};
pub use picture::Symbols;
pub use range_index::RangeIndex;
pub use records::{RecordFormat, trim_spaces};
pub use schema::{Schema, simplified};
pub use tree::{ConditionName, FieldTree, Item, ItemId};
