//! A program's tables and its EXEC SQL blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::Program;
use super::ir::{Check, Op, Place, Value};
use crate::scenario::Scenario;
use crate::sql::embedded::Statement;
use crate::sql::{self, ColumnId, Database, Mistake, Reader, Schema, Session, SqlError, Token};
use crate::syntax::ast::Tokens;
use crate::syntax::{Diagnostic, Span};

/// Db2's routines that put an SQLCA into words, each with the parameters that come before that.
pub(super) const MESSAGE_ROUTINES: [(&str, &[&str]); 2] = [("DSNTIAR", &[]), ("DSNTIAC", &["EIB", "COMMAREA"])];

pub(super) fn message_routine(name: &str, leading: &[&str]) -> String {
    let declared: String = leading.iter().map(|name| format!("01 {name} PIC X.\n")).collect();
    let source = include_str!("dsntiar.cbl").replace("DSNTIAR", name);
    source.replace("PROCEDURE DIVISION USING", &format!("{declared}PROCEDURE DIVISION USING {}", leading.join(" ")))
}

#[derive(Debug, Default)]
pub struct Sql {
    /// The blocks that declare each cursor, by `DECLARE NAME`, and each `WHENEVER CONDITION`.
    pub(super) declarations: rustc_hash::FxHashMap<String, Vec<usize>>,
    /// While the program is lowered. The database has it afterwards.
    pub(super) schema: Schema,
    /// Absent when the program runs no SQL.
    pub database: Option<Arc<Database>>,
    pub blocks: Vec<Block>,
    /// The tables that scenarios hold, by their index in the schema.
    pub tables: BTreeMap<usize, TableArea>,
}

/// From EXEC SQL to END-EXEC.
#[derive(Debug)]
pub struct Block {
    pub unit: usize,
    pub tokens: Tokens,
    pub(super) sql: Arc<[Token]>,
    /// Whether it stands among the statements.
    pub is_statement: bool,
    /// The instruction, unless the block only declares something.
    pub at: Option<usize>,
    /// How COBOL names each area of the statement.
    pub arguments: Vec<String>,
    /// What WHENEVER adds, in COBOL.
    pub jumps: Vec<String>,
}

/// Storage that stands for a table's rows in data flow. No run uses it.
#[derive(Debug)]
pub struct TableArea {
    pub dataset: usize,
    pub row: Place,
    pub columns: Vec<Place>,
    pub null_flags: Vec<Place>,
    /// The comparisons of its check constraints.
    pub constraints: Vec<Check>,
    /// For each column, the least and the greatest mantissa that they allow.
    pub bounds: Vec<(i128, i128)>,
}

#[derive(Debug, Clone)]
pub struct SqlOp {
    pub statement: Arc<Statement>,
    pub areas: Vec<Place>,
    pub operands: Vec<Value>,
    pub targets: Vec<Place>,
    /// One for each comparison of the plan.
    pub checks: Vec<Check>,
    /// The subject and the pattern of each LIKE.
    pub patterns: Vec<(Value, Value)>,
    /// From a host variable to a column, or back.
    pub copies: Vec<(Place, Place)>,
    pub mistake: Option<Mistake>,
}

impl Program {
    pub fn sql_ops(&self) -> impl Iterator<Item = &SqlOp> {
        self.code.iter().filter_map(|each| if let Op::Sql(op) = &each.op { Some(&**op) } else { None })
    }
}

pub(super) fn diagnose(span: Span, error: &SqlError) -> Diagnostic {
    let hint = if error.is_unsupported() {
        "docs/sql.md lists the SQL that can be run"
    } else {
        "give --schema the DDL of the tables"
    };
    Diagnostic::new(span, format!("EXEC SQL cannot be run: {error}"), hint)
}

impl Sql {
    /// What the check constraints allow at this offset of a table's rows, if they narrow it.
    pub fn bounds(&self, dataset: usize, offset: usize) -> Option<(i128, i128)> {
        let area = self.tables.values().find(|area| area.dataset == dataset)?;
        let column = area.columns.iter().position(|place| place.address == area.row.address + offset)?;
        Some(area.bounds[column]).filter(|&bounds| bounds != (i128::MIN, i128::MAX))
    }

    pub fn column(&self, (table, column): ColumnId) -> Option<&Place> {
        self.tables.get(&table)?.columns.get(column)
    }

    pub fn table(&self, dataset: usize) -> Option<&sql::Table> {
        let (&index, _) = self.tables.iter().find(|(_, area)| area.dataset == dataset)?;
        self.database.as_ref().map(|database| &database.schema.tables[index])
    }

    /// Takes out the rows that a constraint keeps from being loaded, and says what is wrong with each.
    pub fn remove_invalid_rows(&self, scenario: &mut Scenario) -> Vec<String> {
        let Some(database) = &self.database else { return Vec::new() };
        let rejected = Session::rejected_rows(database, scenario);
        let remove = |(table, row, error): (usize, usize, SqlError)| {
            let channel = database.schema.tables[table].channel();
            scenario.inputs.entry(channel.clone()).and_modify(|rows| drop(rows.remove(row)));
            format!("row {} of {channel}: {error}", row + 1)
        };
        rejected.into_iter().rev().map(remove).collect()
    }
}

/// The key of a block in [`Sql::declarations`].
fn declared(mut reader: Reader) -> Option<String> {
    if !reader.take("DECLARE") {
        return reader.take_any(&["WHENEVER SQLERROR", "WHENEVER NOT FOUND", "WHENEVER SQLWARNING"]).map(String::from);
    }
    let name = reader.name().ok()?;
    (!reader.sees("TABLE")).then(|| format!("DECLARE {name}"))
}

impl Program {
    /// Finds the blocks. DECLARE TABLE counts where the schema has no such table.
    pub(super) fn prepare_sql(&mut self, schema: &Schema) -> Result<()> {
        self.sql = Sql { schema: schema.clone(), ..Sql::default() };
        for (unit, tokens) in self.units.iter().map(|unit| &unit.tokens).enumerate() {
            for start in (1..tokens.len()).filter(|&at| tokens[at].text == "SQL" && tokens[at - 1].text == "EXEC") {
                let Some(end) = (start..tokens.len()).find(|&at| tokens[at].text == "END-EXEC") else {
                    return Err(self.sources.refuse(&[Diagnostic::new(
                        tokens[start].span,
                        "EXEC SQL does not end",
                        "add END-EXEC",
                    )]));
                };
                let sql: Arc<[_]> = sql::from_cobol(&tokens[start + 1..end]).into();
                if Reader::new(&sql).sees("DECLARE") {
                    let defined = self.sql.schema.define(&mut Reader::new(&sql));
                    defined.map_err(|error| self.sources.refuse(&[diagnose(tokens[start].span, &error)]))?;
                }
                if let Some(declared) = declared(Reader::new(&sql)) {
                    self.sql.declarations.entry(declared).or_default().push(self.sql.blocks.len());
                }
                let (is_statement, at, arguments, jumps) = Default::default();
                self.sql.blocks.push(Block {
                    unit,
                    tokens: start - 1..end + 1,
                    sql,
                    is_statement,
                    at,
                    arguments,
                    jumps,
                });
            }
        }
        Ok(())
    }

    pub(super) fn finish_sql(&mut self) {
        for (routine, leading) in MESSAGE_ROUTINES {
            let is_ours =
                self.entry_point(routine.as_bytes()).is_some_and(|(module, _)| self.modules[module].is_stand_in);
            for instruction in self.code.iter_mut().filter(|_| is_ours) {
                if let Op::Call { program, arguments, .. } = &mut instruction.op
                    && program.constant().is_some_and(|name| name.bytes == routine.as_bytes())
                {
                    // It only reads the SQLCA, which proofs can then follow past it.
                    arguments.iter_mut().skip(leading.len()).take(1).for_each(|sqlca| sqlca.by_reference = false);
                }
            }
        }
        let database = Arc::new(Database::new(std::mem::take(&mut self.sql.schema)));
        for at in self.sql.blocks.iter().filter_map(|block| block.at) {
            self.sql.database = Some(database.clone());
            if let Op::Sql(op) = &self.code[at].op
                && let Err(error) = database.check(&op.statement.plan)
            {
                self.not_understood.push(diagnose(self.statement_at(at).span, &error));
                self.code[at].op = Op::NotUnderstood;
            }
        }
    }
}
