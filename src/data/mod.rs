//! How COBOL keeps values in bytes. The model, the designer and the comparator all ask this module.

mod records;

pub use records::{RecordFormat, trim_spaces};
