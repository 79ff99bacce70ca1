//! One SQL layer with Db2's meaning, over SQLite. It serves the model, the COBOL and the Java.
//!
//! SQLite joins, groups, sorts, keeps keys unique and rolls back. It never sees a value, only the number of one: every
//! comparison and calculation calls back, so that it is exact and the designer can watch it.

mod ddl;
mod description;
pub mod embedded;
mod engine;
mod error;
mod functions;
mod lexer;
mod mistake;
mod order;
mod postgres;
mod schema;
mod session;
mod translate;
mod value;
mod variants;

pub use engine::{Event, Handle, Source, Values};
pub use error::{SqlError, SqlResult};
pub use lexer::{Reader, Token, from_cobol, tokenize};
pub use mistake::Mistake;
pub use order::other_orders;
pub use postgres::Postgres;
pub use schema::{Column, ColumnId, NULL_FLAGS, Schema, Table};
pub use session::{Database, ResultSet, Rows, Session, fault_name};
pub use translate::{Action, Operand, Plan};
pub use value::{Moment, Type, Value};
