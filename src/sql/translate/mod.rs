//! From a Db2 statement to SQLite's, in one pass. No name or text of the user's reaches SQLite.

mod expression;
mod query;

use std::cmp::Ordering;

use self::expression::Expr;
use self::query::{Query, Source};
use super::{ColumnId, Reader, Schema, SqlError, SqlResult, Token, Value};
use crate::syntax::ast::Relation;

/// What stands between two of these lets SQLite use an index, and hides the other rows from the designer.
const HINT: &str = "\u{1}";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Action {
    Query,
    /// Each with its table.
    Insert(usize),
    Update(usize),
    Delete(usize),
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    Release(String),
    /// CONNECT, LOCK TABLE and the like.
    #[default]
    Nothing,
}

/// What an expression is, where that is simple.
#[derive(Debug, Clone, Default)]
pub enum Operand {
    Column(ColumnId),
    Parameter(usize),
    Constant(Value),
    #[default]
    Computed,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub action: Action,
    pub(super) tokens: Vec<Token>,
    /// For few rows, and for many.
    pub(super) sql: [String; 2],
    pub outputs: Vec<(String, Operand)>,
    pub comparisons: Vec<(Operand, Relation, Operand)>,
    /// The subject and the pattern of each LIKE.
    pub patterns: Vec<(Operand, Operand)>,
    pub assignments: Vec<(ColumnId, Operand)>,
    pub tables: Vec<usize>,
    pub parameters: usize,
    /// The table whose row number follows the outputs.
    pub row_source: Option<usize>,
    pub is_ordered: bool,
    pub is_limited: bool,
    /// What settles the order that a query leaves open.
    pub(super) open_keys: Vec<String>,
    /// It inserts VALUES, or aggregates without groups.
    pub(super) has_fixed_rows: bool,
    /// The cursor of WHERE CURRENT OF. Its row number follows the parameters.
    pub cursor: Option<String>,
}

struct Translator<'a> {
    schema: &'a Schema,
    reader: Reader<'a>,
    plan: Plan,
    /// The tables of each query around, the innermost last.
    scopes: Vec<Vec<Source>>,
    /// Of WITH.
    named: Vec<(&'a str, Query)>,
    source_count: usize,
    has_aggregate: bool,
    depth: usize,
}

impl Action {
    pub fn changed_table(&self) -> Option<usize> {
        match *self {
            Self::Insert(table) | Self::Update(table) | Self::Delete(table) => Some(table),
            _ => None,
        }
    }
}

impl Plan {
    pub fn new(schema: &Schema, tokens: &[Token]) -> SqlResult<Self> {
        let mut translator = Translator::new(schema, tokens);
        let (action, sql) = translator.statement()?;
        translator.reader.end()?;
        let sql = [sql.split(HINT).step_by(2).collect(), sql.replace(HINT, "")];
        Ok(Self { action, sql, tokens: tokens.to_vec(), ..translator.plan })
    }

    /// The parameters that choose its rows.
    pub fn compared_parameters(&self) -> impl Iterator<Item = usize> {
        let operands = self.comparisons.iter().flat_map(|(left, _, right)| [left, right]);
        operands.filter_map(|operand| if let Operand::Parameter(index) = operand { Some(*index) } else { None })
    }
}

/// The SQLite statements that make a table.
pub(super) fn definition(schema: &Schema, index: usize) -> SqlResult<String> {
    let table = &schema.tables[index];
    let list = |columns: &[usize]| columns.iter().map(|column| format!("c{column}")).collect::<Vec<_>>().join(",");
    let mut parts: Vec<_> = (0..table.columns.len()).map(|column| format!("c{column} TEXT COLLATE DB2")).collect();
    parts.extend(table.unique.iter().map(|key| format!("UNIQUE({})", list(key))));
    for key in &table.foreign_keys {
        parts.extend(schema.parent(key).map(|(parent, columns)| {
            format!("FOREIGN KEY({}) REFERENCES t{parent}({}) {}", list(&key.columns), list(&columns), key.on_delete)
        }));
    }
    for check in &table.checks {
        let (condition, _) = constraint(schema, index, check)?;
        parts.push(format!(
            "CHECK({})",
            condition.split(HINT).step_by(2).collect::<String>().replace("compare(", "holds(")
        ));
    }
    Ok(format!("CREATE TABLE t{index}({})", parts.join(",")))
}

fn constraint(schema: &Schema, table: usize, tokens: &[Token]) -> SqlResult<(String, Plan)> {
    let mut translator = Translator::new(schema, tokens);
    translator.scopes.push(vec![Source::of_table(schema, table, &schema.tables[table].name, format!("t{table}"))]);
    if tokens.iter().any(|token| token.is("SELECT")) {
        return Err(SqlError::unsupported("a check constraint has a subquery"));
    }
    let condition = translator.condition()?;
    translator.reader.end().map(|()| (condition, translator.plan))
}

impl Schema {
    /// The comparisons in a table's check constraints.
    pub fn constraints(&self, table: usize) -> Vec<(Operand, Relation, Operand)> {
        let plans = self.tables[table].checks.iter().flat_map(|check| constraint(self, table, check));
        plans.flat_map(|(_, plan)| plan.comparisons).collect()
    }

    /// The least and the greatest mantissa that the check constraints leave to a column of numbers.
    pub fn bounds(&self, (table, column): ColumnId) -> (i128, i128) {
        let is_binding = |check: &&Vec<Token>| {
            !check.iter().any(|token| ["OR", "NOT", "IN", "CASE", "NULLIF"].iter().any(|it| token.is(it)))
        };
        let plans =
            self.tables[table].checks.iter().filter(is_binding).flat_map(|check| constraint(self, table, check));
        let format = self.tables[table].columns[column].kind.number_format();
        let bound = |comparison: (Operand, Relation, Operand)| {
            let (Operand::Column((_, at)), relation, Operand::Constant(Value::Number(limit, _))) = comparison else {
                return None;
            };
            let (limit, None) = limit.cut(format.filter(|_| at == column)?.scale.into()) else { return None };
            let limit = limit.mantissa()?;
            let end = |far, side| match (relation.holds(side), relation.holds(Ordering::Equal)) {
                (true, _) => far,
                (_, is_within) => limit - side as i128 * i128::from(!is_within),
            };
            Some((end(i128::MIN, Ordering::Less), end(i128::MAX, Ordering::Greater)))
        };
        let bounds = plans.flat_map(|(_, plan)| plan.comparisons).filter_map(bound);
        bounds.fold((i128::MIN, i128::MAX), |all, next| (all.0.max(next.0), all.1.min(next.1)))
    }
}

impl<'a> Translator<'a> {
    fn new(schema: &'a Schema, tokens: &'a [Token]) -> Self {
        let parameters = tokens.iter().filter(|token| matches!(token, Token::Parameter(_))).count();
        let (scopes, named, source_count, has_aggregate, depth) = Default::default();
        let plan = Plan { parameters, ..Plan::default() };
        Self { schema, reader: Reader::new(tokens), plan, scopes, named, source_count, has_aggregate, depth }
    }

    fn statement(&mut self) -> SqlResult<(Action, String)> {
        let reader = &mut self.reader;
        let action = if reader.take("INSERT INTO") {
            return self.insert();
        } else if reader.take("UPDATE") {
            return self.update();
        } else if reader.take("DELETE FROM") {
            let (table, target) = self.target()?;
            return Ok((Action::Delete(table), format!("DELETE FROM {target}{}", self.chosen_rows()?)));
        } else if reader.take_any(&["COMMIT WORK", "COMMIT"]).is_some() {
            reader.take("RELEASE");
            Action::Commit
        } else if reader.take_any(&["ROLLBACK WORK", "ROLLBACK"]).is_some() {
            reader.take("RELEASE");
            if reader.take("TO SAVEPOINT") { Action::RollbackTo(reader.name()?.into()) } else { Action::Rollback }
        } else if reader.take("SAVEPOINT") {
            let name = reader.name()?.into();
            while reader.take_any(&["UNIQUE", "ON ROLLBACK RETAIN CURSORS", "ON ROLLBACK RETAIN LOCKS"]).is_some() {}
            Action::Savepoint(name)
        } else if reader.take_any(&["RELEASE TO SAVEPOINT", "RELEASE SAVEPOINT"]).is_some() {
            Action::Release(reader.name()?.into())
        } else if reader
            .take_any(&["CONNECT", "DISCONNECT", "LOCK TABLE", "SET CURRENT", "SET SCHEMA", "SET CONNECTION"])
            .is_some()
        {
            reader.at = reader.tokens.len();
            Action::Nothing
        } else {
            let query = self.query(true)?;
            self.plan.outputs = query.outputs.into_iter().map(|(name, expr)| (name, expr.operand)).collect();
            return Ok((Action::Query, query.sql));
        };
        Ok((action, String::new()))
    }

    fn table(&mut self, name: &str) -> SqlResult<usize> {
        let index = self.schema.usable(name)?;
        if !self.plan.tables.contains(&index) {
            self.plan.tables.push(index);
        }
        Ok(index)
    }

    /// The table that UPDATE or DELETE changes.
    fn target(&mut self) -> SqlResult<(usize, String)> {
        let name = self.reader.table_name()?;
        let table = self.table(name)?;
        let alias = self.alias()?.unwrap_or(name);
        self.scopes.push(vec![Source::of_table(self.schema, table, alias, "target".into())]);
        Ok((table, format!("t{table} AS target")))
    }

    fn chosen_rows(&mut self) -> SqlResult<String> {
        let sql = if self.reader.take("WHERE CURRENT OF") {
            self.plan.cursor = Some(self.reader.name()?.into());
            format!(" WHERE rowid=?{}", self.plan.parameters + 1)
        } else {
            self.clause("WHERE")?
        };
        self.options()?;
        Ok(sql)
    }

    fn default(&self, (table, column): ColumnId) -> SqlResult<Expr> {
        match &self.schema.tables[table].columns[column].default {
            Some(tokens) if !tokens.iter().any(|token| token.is("SELECT")) => {
                Translator::new(self.schema, tokens).value()
            }
            _ => Ok(Expr::computed("NULL".into())),
        }
    }

    fn fitted(&mut self, id: ColumnId, value: Expr) -> String {
        self.plan.assignments.push((id, value.operand));
        format!("fit({},{},{})", id.0, id.1, value.sql)
    }

    /// The values of some columns, in parentheses unless there is one.
    fn row(&mut self, table: usize, columns: &[usize], has_parentheses: bool) -> SqlResult<Vec<Expr>> {
        let mut values = Vec::new();
        while values.is_empty() || has_parentheses && self.reader.take(",") {
            let column = columns.get(values.len()).copied().unwrap_or(0);
            values.push(if self.reader.take("DEFAULT") { self.default((table, column))? } else { self.value()? });
        }
        if has_parentheses {
            self.reader.expect(")")?;
        }
        if values.len() == columns.len() { Ok(values) } else { Err(SqlError::wrong_count(columns.len(), values.len())) }
    }

    fn columns(&mut self, table: usize) -> SqlResult<Vec<usize>> {
        self.reader.names()?.into_iter().map(|name| self.schema.tables[table].find(name)).collect()
    }

    fn insert(&mut self) -> SqlResult<(Action, String)> {
        let name = self.reader.table_name()?;
        let table = self.table(name)?;
        let all = 0..self.schema.tables[table].columns.len();
        let has_list = self.reader.sees("(") && !self.reader.sees("( SELECT");
        let columns = if has_list { self.columns(table)? } else { all.clone().collect() };
        let whole_row = |this: &mut Self, values: Vec<Expr>| -> SqlResult<String> {
            let each = all.clone().map(|column| {
                let given = columns.iter().position(|&named| named == column).map(|at| Ok(values[at].clone()));
                let value = given.unwrap_or_else(|| this.default((table, column)))?;
                Ok(this.fitted((table, column), value))
            });
            Ok(each.collect::<SqlResult<Vec<_>>>()?.join(","))
        };
        let source = if self.reader.take("VALUES") {
            self.plan.has_fixed_rows = true;
            let mut rows = Vec::new();
            while rows.is_empty() || self.reader.take(",") {
                let has_parentheses = self.reader.take("(");
                let values = self.row(table, &columns, has_parentheses)?;
                rows.push(format!("({})", whole_row(self, values)?));
            }
            format!("VALUES {}", rows.join(","))
        } else {
            let query = self.query(false)?;
            if query.outputs.len() != columns.len() {
                return Err(SqlError::wrong_count(columns.len(), query.outputs.len()));
            }
            let values =
                query.outputs.into_iter().zip(0..).map(|((_, expr), at)| Expr { sql: format!("c{at}"), ..expr });
            format!("SELECT {} FROM ({})", whole_row(self, values.collect())?, query.sql)
        };
        Ok((Action::Insert(table), format!("INSERT INTO t{table} {source}")))
    }

    fn update(&mut self) -> SqlResult<(Action, String)> {
        let (table, target) = self.target()?;
        self.reader.expect("SET")?;
        let mut changes = Vec::new();
        while changes.is_empty() || self.reader.take(",") {
            let is_list = self.reader.sees("(");
            let columns = if is_list {
                self.columns(table)?
            } else {
                vec![self.schema.tables[table].find(self.reader.table_name()?)?]
            };
            self.reader.expect(if is_list { "= (" } else { "=" })?;
            for (value, column) in self.row(table, &columns, is_list)?.into_iter().zip(columns) {
                changes.push(format!("c{column}={}", self.fitted((table, column), value)));
            }
        }
        Ok((Action::Update(table), format!("UPDATE {target} SET {}{}", changes.join(","), self.chosen_rows()?)))
    }
}
