//! The standard shapes of business COBOL: which ones a program has, and what a test of each must show.

mod catalogue;
mod checklist;
mod classify;
mod draft;
mod key;
mod shapes;
mod sides;
mod survey;
mod trace;

pub use catalogue::{Category, HinaType};
pub use checklist::{Checklist, Item};
pub use classify::{Candidate, Classification, Evidence, MIN_CONFIDENCE, Method, classify};
pub use draft::{Corpus, plain_scenario};
