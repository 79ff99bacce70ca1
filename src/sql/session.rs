//! One run's database: loaded from a scenario, changed by statements, and read back at the end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use rusqlite::ffi::{SQLITE_CONSTRAINT_CHECK, SQLITE_CONSTRAINT_FOREIGNKEY, SQLITE_CONSTRAINT_UNIQUE};

use super::engine::{Engine, handle};
use super::{Action, Handle, Moment, Plan, Schema, Source, SqlError, SqlResult, Value, Values};
use crate::scenario::{Channel, IoOperation, Record, Scenario};

/// Up to so many rows, every row meets every comparison.
const FEW_ROWS: usize = 64;

/// A schema, and the connections that wait for their next scenario.
#[derive(Debug, Default)]
pub struct Database {
    pub schema: Arc<Schema>,
    /// For each table, the SQL that adds a row and that which reads all.
    transfers: Vec<[String; 2]>,
    /// Parents come before their children.
    pub(super) load_order: Vec<usize>,
    idle: Mutex<Vec<Engine>>,
}

impl Database {
    pub fn new(schema: Schema) -> Self {
        let transfers = schema.tables.iter().zip(0..).map(|(table, index)| {
            let places = vec!["?"; table.columns.len()].join(",");
            [format!("INSERT INTO t{index} VALUES({places})"), format!("SELECT * FROM t{index}")]
        });
        let mut waiting: Vec<_> = (0..schema.tables.len()).filter(|&table| schema.tables[table].is_used).collect();
        let mut load_order = Vec::new();
        while !waiting.is_empty() {
            let is_free = |&table: &usize| {
                let mut parents = schema.tables[table].foreign_keys.iter().filter_map(|key| schema.parent(key));
                parents.all(|(parent, _)| parent == table || !waiting.contains(&parent))
            };
            load_order.push(waiting.remove(waiting.iter().position(is_free).unwrap_or(0)));
        }
        Self { transfers: transfers.collect(), schema: schema.into(), load_order, idle: Mutex::default() }
    }

    fn engine(&self) -> SqlResult<Engine> {
        let idle = self.idle.lock().ok().and_then(|mut idle| idle.pop());
        idle.map_or_else(|| Engine::new(&self.schema).map_err(refused), Ok)
    }

    /// Whether SQLite takes the statement.
    pub fn check(&self, plan: &Plan) -> SqlResult<()> {
        let engine = self.engine()?;
        let mut texts = plan.sql.iter().filter(|sql| !sql.is_empty());
        let result = texts.try_for_each(|sql| engine.connection.prepare_cached(sql).map(drop)).map_err(refused);
        self.idle.lock().into_iter().zip([engine]).for_each(|(mut idle, engine)| idle.push(engine));
        result
    }
}

fn refused(error: rusqlite::Error) -> SqlError {
    SqlError::unsupported(format!(
        "SQLite cannot run it ({})",
        error.to_string().split(" in ").next().unwrap_or_default()
    ))
}

/// What an injected fault calls a statement, such as `UPDATE ACCOUNT`. `verb` is that of a query.
pub fn fault_name(schema: &Schema, plan: &Plan, verb: &str) -> Option<String> {
    let verb = match plan.action {
        Action::Commit => return Some("COMMIT".into()),
        Action::Rollback => return Some("ROLLBACK".into()),
        Action::Insert(_) => "INSERT",
        Action::Update(_) => "UPDATE",
        Action::Delete(_) => "DELETE",
        _ => verb,
    };
    let table = plan.action.changed_table().or(plan.tables.iter().copied().min())?;
    Some(format!("{verb} {}", schema.tables[table].name))
}

/// The result of a statement.
#[derive(Debug, Default, Clone)]
pub struct Rows {
    /// Row after row.
    pub cells: Vec<Option<Handle>>,
    pub width: usize,
    /// Of rows found, changed, committed or rolled back.
    pub count: usize,
}

impl Rows {
    pub fn row(&self, index: usize) -> Option<&[Option<Handle>]> {
        (index < self.count).then(|| &self.cells[index * self.width..][..self.width])
    }
}

/// The result of a statement of the Java's.
#[derive(Debug, Default)]
pub struct ResultSet {
    /// Of rows found or changed.
    pub count: usize,
    pub names: Vec<Vec<u8>>,
    /// Row after row.
    pub cells: Vec<Option<Value>>,
}

pub struct Session {
    pub database: Arc<Database>,
    engine: Engine,
    /// The rows that were loaded into each table that has not been changed since.
    untouched: Vec<Option<Vec<Record>>>,
    rejected: Vec<(usize, usize, SqlError)>,
    rows: usize,
    /// Of rows, where a query leaves it open and the scenario asks for another than the usual one.
    order: Option<usize>,
    savepoints: Vec<String>,
    /// Rows changed since the last COMMIT or ROLLBACK.
    pub uncommitted: usize,
    /// The statements that fail, and how many more of them succeed first.
    fault: Option<(String, usize)>,
    pub fault_fired: bool,
}

impl Session {
    /// With `is_watched`, each statement leaves its events in [`Values`].
    pub fn new(database: &Arc<Database>, scenario: &Scenario, is_watched: bool) -> SqlResult<Self> {
        let engine = database.engine()?;
        let mut values = engine.values.lock();
        values.all.clear();
        (values.clock, values.calls, values.is_watched) = (Moment::clock_of(scenario), 0, is_watched);
        values.mistake = None;
        drop(values);
        let fault = scenario.fault.as_ref().and_then(|fault| match fault.operation {
            IoOperation::Sql { after } => Some((fault.file.to_string(), after)),
            _ => None,
        });
        let (rejected, rows, savepoints, uncommitted, fault_fired) = Default::default();
        let (database, untouched) = (database.clone(), vec![None; database.schema.tables.len()]);
        let order = scenario.records(&Channel::RowOrder).concat().first().map(|&number| number.into());
        let mut session =
            Self { database, engine, untouched, rejected, rows, order, savepoints, uncommitted, fault, fault_fired };
        session.control("BEGIN")?;
        session.load(scenario)?;
        session.control("SAVEPOINT unit")?;
        Ok(session)
    }

    /// The table and the index of each row that a constraint keeps out.
    pub fn rejected_rows(database: &Arc<Database>, scenario: &Scenario) -> Vec<(usize, usize, SqlError)> {
        let Ok(mut session) = Self::new(database, scenario, false) else { return Vec::new() };
        let rejected = std::mem::take(&mut session.rejected);
        _ = session.finish(false);
        rejected
    }

    fn load(&mut self, scenario: &Scenario) -> SqlResult<()> {
        let database = self.database.clone();
        for &index in &database.load_order {
            let (table, mut loaded) = (&database.schema.tables[index], Vec::new());
            for (number, record) in scenario.records(&table.channel()).iter().enumerate() {
                let mut values = self.values();
                let cells = table.columns.iter().enumerate().map(|(at, column)| {
                    Ok(column.read(record)?.map(|value| values.add(value, Source::Cell((index, at), number))))
                });
                let cells = cells.collect::<SqlResult<Vec<_>>>();
                drop(values);
                match cells.and_then(|cells| {
                    self.step(&database.transfers[index][0], &cells, &Action::Insert(index), 0).map(|_| cells)
                }) {
                    Ok(cells) => loaded.push(self.record(index, &cells)),
                    Err(error) if error.is_unsupported() => return Err(error),
                    Err(error) => self.rejected.push((index, number, error)),
                }
            }
            self.rows += loaded.len();
            self.untouched[index] = Some(loaded);
        }
        Ok(())
    }

    fn record(&self, table: usize, cells: &[Option<Handle>]) -> Record {
        let values = self.values();
        self.database.schema.tables[table].record(cells.iter().map(|cell| cell.map(|cell| values.get(cell))))
    }

    pub fn values(&self) -> MutexGuard<'_, Values> {
        self.engine.values.lock()
    }

    fn control(&self, sql: &str) -> SqlResult<()> {
        self.engine
            .connection
            .prepare_cached(sql)
            .and_then(|mut statement| statement.raw_execute())
            .map(drop)
            .map_err(refused)
    }

    /// Fails if the scenario's fault is for statements of this name.
    pub fn pass_fault(&mut self, name: Option<&str>) -> SqlResult<()> {
        match self.fault.as_mut().filter(|(wanted, _)| Some(wanted.as_str()) == name) {
            Some((_, 0)) => {
                self.fault_fired = true;
                return Err(SqlError::UNAVAILABLE);
            }
            Some((_, after)) => *after -= 1,
            None => {}
        }
        Ok(())
    }

    /// A query stops after `most` rows.
    pub fn execute(&mut self, plan: &Plan, parameters: &[Option<Handle>], most: usize) -> SqlResult<Rows> {
        match &plan.action {
            Action::Commit | Action::Rollback => {
                let count = self.uncommitted;
                return self.end_unit(plan.action == Action::Commit).map(|()| Rows { count, ..Rows::default() });
            }
            Action::Nothing => {}
            Action::Savepoint(name) => {
                self.control(&format!("SAVEPOINT p{}", self.savepoints.len()))?;
                self.savepoints.push(name.clone());
            }
            Action::RollbackTo(name) | Action::Release(name) => {
                let at = self.savepoints.iter().rposition(|known| known == name).ok_or(SqlError::NO_SAVEPOINT)?;
                let stays = matches!(plan.action, Action::RollbackTo(_));
                self.control(&format!("{} p{at}", if stays { "ROLLBACK TO" } else { "RELEASE" }))?;
                self.savepoints.truncate(at + usize::from(stays));
            }
            action => {
                let sql = &plan.sql[usize::from(self.rows > FEW_ROWS)];
                let reordered = self.order.map(|number| plan.in_order(sql, number));
                let rows = self.step(reordered.as_ref().unwrap_or(sql), parameters, action, most)?;
                match *action {
                    Action::Query => return Ok(rows),
                    // It may cascade.
                    Action::Delete(_) => self.untouched.fill(None),
                    _ => action.changed_table().into_iter().for_each(|table| self.untouched[table] = None),
                }
                self.rows += if matches!(action, Action::Insert(_)) { rows.count } else { 0 };
                self.uncommitted += rows.count;
                return Ok(rows);
            }
        }
        Ok(Rows::default())
    }

    /// For JDBC, which deals in values and not in their numbers.
    pub fn execute_values(&mut self, plan: &Plan, parameters: Vec<Option<Value>>) -> SqlResult<ResultSet> {
        let add = |value: Option<Value>| value.map(|value| self.values().add(value, Source::Unknown));
        let handles: Vec<_> = parameters.into_iter().map(add).collect();
        let (rows, values) = (self.execute(plan, &handles, usize::MAX)?, self.values());
        let cells = (0..rows.count).filter_map(|index| rows.row(index)).flat_map(|row| &row[..plan.outputs.len()]);
        Ok(ResultSet {
            count: rows.count,
            names: plan.outputs.iter().map(|(name, _)| name.clone().into_bytes()).collect(),
            cells: cells.map(|cell| cell.map(|cell| values.get(cell).clone())).collect(),
        })
    }

    pub fn end_unit(&mut self, commits: bool) -> SqlResult<()> {
        if self.uncommitted > 0 || !self.savepoints.is_empty() {
            let steps: &[_] = if commits { &["RELEASE unit", "SAVEPOINT unit"] } else { &["ROLLBACK TO unit"] };
            steps.iter().try_for_each(|sql| self.control(sql))?;
        }
        self.savepoints.clear();
        self.uncommitted = 0;
        Ok(())
    }

    fn step(&self, sql: &str, parameters: &[Option<Handle>], action: &Action, most: usize) -> SqlResult<Rows> {
        let mut statement = self.engine.connection.prepare_cached(sql).map_err(refused)?;
        let mut found = Rows { width: statement.column_count(), ..Rows::default() };
        let mut run = || -> rusqlite::Result<()> {
            for (at, parameter) in (1..=statement.parameter_count()).zip(parameters) {
                statement.raw_bind_parameter(at, parameter)?;
            }
            if *action != Action::Query {
                return statement.raw_execute().map(|count| found.count = count);
            }
            let mut rows = statement.raw_query();
            while found.count < most
                && let Some(row) = rows.next()?
            {
                found.cells.extend((0..found.width).map(|at| row.get_ref(at).ok().and_then(handle)));
                found.count += 1;
            }
            Ok(())
        };
        let result = run();
        if let Some(failure) = self.values().failure.take() {
            return Err(failure);
        }
        result.map(|()| found).map_err(|error| {
            match (error.sqlite_error().map(|error| error.extended_code.get()), action) {
                (Some(SQLITE_CONSTRAINT_UNIQUE), _) => SqlError::DUPLICATE,
                (Some(SQLITE_CONSTRAINT_CHECK), _) => SqlError::CHECK,
                (Some(SQLITE_CONSTRAINT_FOREIGNKEY), Action::Delete(_)) => SqlError::HAS_DEPENDENTS,
                (Some(SQLITE_CONSTRAINT_FOREIGNKEY), &Action::Update(table))
                    if self.database.schema.tables[table].foreign_keys.is_empty() =>
                {
                    SqlError::KEY_IN_USE
                }
                (Some(SQLITE_CONSTRAINT_FOREIGNKEY), _) => SqlError::NO_PARENT,
                _ => refused(error),
            }
        })
    }

    /// Commits or rolls back the open work, and gives each table's rows in the order of their bytes.
    pub fn finish(mut self, commits: bool) -> SqlResult<BTreeMap<Channel, Vec<u8>>> {
        if !commits {
            self.end_unit(false)?;
        }
        let (database, mut tables) = (self.database.clone(), BTreeMap::new());
        for &index in &database.load_order {
            let mut records = match self.untouched[index].take() {
                Some(loaded) => loaded,
                None => {
                    let rows = self.step(&database.transfers[index][1], &[], &Action::Query, usize::MAX)?;
                    rows.cells.chunks(rows.width).map(|cells| self.record(index, cells)).collect()
                }
            };
            records.sort_unstable();
            tables.insert(database.schema.tables[index].channel(), records.concat());
        }
        self.control("ROLLBACK")?;
        database.idle.lock().into_iter().zip([self.engine]).for_each(|(mut idle, engine)| idle.push(engine));
        Ok(tables)
    }
}
