//! What `layout` and `analyze` print, for people and as JSON.

mod analysis;
mod layouts;

pub use analysis::Analysis;
pub use layouts::Layouts;
