//! The syntax tree. Names are not resolved here.

mod declarations;
mod expression;
mod statement;

pub use declarations::*;
pub use expression::*;
pub use statement::*;

/// A run of tokens in the unit that was parsed.
pub type Tokens = std::ops::Range<usize>;
