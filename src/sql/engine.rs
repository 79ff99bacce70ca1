//! A SQLite connection, the values that its numbers stand for, and the functions through which it reaches them.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::civil::DateTime;
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;
use smallvec::SmallVec;

use super::{ColumnId, Mistake, Moment, Schema, SqlError, SqlResult, Value, functions, translate};
use crate::data::NumberFormat;
use crate::syntax::ast::{Operator, Relation};

pub const RELATIONS: [(&str, Relation); 8] = {
    use Relation::*;
    [
        ("=", Equal),
        ("<>", NotEqual),
        ("!=", NotEqual),
        ("^=", NotEqual),
        ("<", Less),
        ("<=", LessOrEqual),
        (">", Greater),
        (">=", GreaterOrEqual),
    ]
};
pub const OPERATORS: [(&str, Operator); 4] =
    [("+", Operator::Add), ("-", Operator::Subtract), ("*", Operator::Multiply), ("/", Operator::Divide)];
/// A program that never ends must not fill the memory.
const MAX_VALUES: usize = 2_000_000;
const MAX_CALLS: u64 = 100_000_000;

/// The number of a value.
pub type Handle = u32;

/// Where a value came from.
#[derive(Debug, Clone)]
pub enum Source {
    /// A column of a row of the scenario.
    Cell(ColumnId, usize),
    /// These bytes of the program's storage.
    Host(Range<usize>, Option<NumberFormat>),
    /// The same value, as much of it as a column keeps, or a date that lies a fixed time from it.
    Copy(Handle),
    Calculated(Handle, Operator, Handle),
    /// The number of this date's day.
    Day(Handle),
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub enum Event {
    /// By the comparison with this index in the plan.
    Compared(usize, Handle, Handle),
    Assigned(ColumnId, Handle),
    /// A number that the statement has worked out, or that could have been NULL, on its way to a host variable.
    Delivered(Handle, NumberFormat),
}

/// Every value of a session.
#[derive(Debug, Default)]
pub struct Values {
    pub all: Vec<(Value, Source)>,
    /// Of the last statement.
    pub events: Vec<Event>,
    /// How often SQLite has called back.
    pub calls: u64,
    pub(super) is_watched: bool,
    pub(super) mistake: Option<Mistake>,
    pub(super) clock: DateTime,
    pub(super) failure: Option<SqlError>,
}

impl Values {
    pub fn add(&mut self, value: Value, source: Source) -> Handle {
        self.all.push((value, source));
        self.all.len() as Handle - 1
    }

    pub fn get(&self, handle: Handle) -> &Value {
        &self.all[handle as usize].0
    }

    pub(super) fn note(&mut self, event: Event) {
        self.events.extend(self.is_watched.then_some(event));
    }

    fn made(&mut self, value: Value) -> SqlResult<Option<Handle>> {
        Ok(Some(self.add(value, Source::Unknown)))
    }

    fn calculate(&mut self, left: Handle, operator: Operator, right: Handle) -> SqlResult<Handle> {
        let (first, second) = (self.get(left), self.get(right));
        let mistaken = self.mistake.and_then(|mistake| mistake.calculate(first, operator, second));
        let result = mistaken.unwrap_or_else(|| first.calculate(operator, second))?;
        let is_moved = matches!(second, Value::Duration(_));
        Ok(self.add(result, if is_moved { Source::Copy(left) } else { Source::Calculated(left, operator, right) }))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Shared(Arc<Mutex<Values>>);

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, Values> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the cause of a failure, of which SQLite would pass on only the text.
    fn with<T>(&self, work: impl FnOnce(&mut Values) -> SqlResult<T>) -> rusqlite::Result<T> {
        let values = &mut *self.lock();
        values.calls += 1;
        let is_spent = values.all.len() > MAX_VALUES || values.calls > MAX_CALLS;
        let result = if is_spent {
            Err(SqlError::unsupported("the run's SQL does more work than is supported"))
        } else {
            work(values)
        };
        result.map_err(|error| {
            values.failure.get_or_insert(error);
            rusqlite::Error::InvalidQuery
        })
    }
}

pub fn handle(value: ValueRef) -> Option<Handle> {
    match value {
        ValueRef::Integer(number) => Some(number as Handle),
        ValueRef::Text(digits) => Some(digits.iter().fold(0, |sum, digit| sum * 10 + Handle::from(digit & 15))),
        _ => None,
    }
}

fn argument(context: &Context, at: usize) -> Option<Handle> {
    handle(context.get_raw(at))
}

fn index(context: &Context, at: usize) -> usize {
    argument(context, at).unwrap_or(0) as usize
}

/// The values from an argument on, unless one is NULL.
fn operands<'v>(values: &'v Values, context: &Context, from: usize) -> Option<SmallVec<[&'v Value; 4]>> {
    (from..context.len()).map(|at| argument(context, at).map(|handle| values.get(handle))).collect()
}

#[derive(Debug)]
pub struct Engine {
    pub connection: Connection,
    pub values: Shared,
}

type Function = fn(&mut Values, &Context, &Schema) -> SqlResult<Option<Handle>>;

const FUNCTIONS: [(&str, Function); 11] = [
    ("number", |values, context, _| {
        let number = Value::Text(context.get_raw(0).as_bytes().unwrap_or_default().to_vec()).number()?;
        values.made(if index(context, 1) == 1 {
            Value::integer(number.to_integer())
        } else {
            Value::Number(number, None)
        })
    }),
    ("string", |values, context, _| {
        values.made(Value::Text(context.get_raw(0).as_bytes().unwrap_or_default().to_vec()))
    }),
    ("counted", |values, context, _| values.made(Value::integer(index(context, 0) as i64))),
    ("plain", |values, context, _| {
        let count = values.get(argument(context, 0).ok_or(SqlError::BAD_ARGUMENT)?).number()?.to_integer();
        Handle::try_from(count).map(Some).or(Err(SqlError::BAD_ARGUMENT))
    }),
    ("clock", |values, context, _| {
        values.made([Moment::Date, Moment::Time, Moment::Timestamp][index(context, 0)].of(values.clock))
    }),
    ("compare", |values, context, _| {
        let (id, mut relation) = (index(context, 0), RELATIONS[index(context, 1)].1);
        match values.mistake {
            Some(Mistake::LeftOut(which)) if which == id => return Ok(Some(1)),
            Some(Mistake::Relation(which, other)) if which == id => relation = other,
            _ => {}
        }
        let Some((left, right)) = argument(context, 2).zip(argument(context, 3)) else {
            return Ok((values.mistake == Some(Mistake::NullMatches(id))).then_some(1));
        };
        values.note(Event::Compared(id, left, right));
        Ok(Some(relation.holds(values.get(left).compare(values.get(right))?).into()))
    }),
    // The comparison of a check constraint, which is no part of the statement.
    ("holds", |values, context, _| {
        let relation = RELATIONS[index(context, 1)].1;
        operands(values, context, 2).map(|pair| Ok(relation.holds(pair[0].compare(pair[1])?).into())).transpose()
    }),
    ("matches", |values, context, _| {
        let escape = |all: &[&Value]| all.get(2).and_then(|escape| escape.text().first().copied());
        Ok(operands(values, context, 0)
            .map(|all| functions::is_like(&all[0].text(), &all[1].text(), escape(&all)).into()))
    }),
    ("calculate", |values, context, _| {
        let pair = argument(context, 1).zip(argument(context, 2));
        pair.map(|(left, right)| values.calculate(left, OPERATORS[index(context, 0)].1, right)).transpose()
    }),
    ("call", |values, context, _| {
        let name = context.get_raw(0).as_str().unwrap_or_default();
        let result = operands(values, context, 1).map(|all| functions::call(name, &all)).transpose()?;
        let keeps_value = matches!(
            name,
            "widened" | "RTRIM" | "CHAR" | "VARCHAR" | "DATE" | "DECIMAL" | "INTEGER" | "UPPER" | "LOWER"
        );
        let source = match argument(context, 1) {
            Some(date) if name == "DAYS" => Source::Day(date),
            Some(value) if keeps_value => Source::Copy(value),
            _ => Source::Unknown,
        };
        Ok(result.map(|result| values.add(result, source)))
    }),
    ("fit", |values, context, schema| {
        let id = (index(context, 0), index(context, 1));
        let column = &schema.tables[id.0].columns[id.1];
        let Some(given) = argument(context, 2) else {
            return if column.is_nullable { Ok(None) } else { Err(SqlError::NULL_REFUSED) };
        };
        values.note(Event::Assigned(id, given));
        Ok(Some(values.add(column.kind.fit(values.get(given))?, Source::Copy(given))))
    }),
];

impl Engine {
    pub fn new(schema: &Arc<Schema>) -> rusqlite::Result<Self> {
        let (connection, values) = (Connection::open_in_memory()?, Shared::default());
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
        for (name, function) in FUNCTIONS {
            let (values, schema) = (values.clone(), schema.clone());
            connection.create_scalar_function(name, -1, flags, move |context| {
                values.with(|values| function(values, context, &schema))
            })?;
        }
        for name in ["fold_sum", "fold_avg", "fold_min", "fold_max", "fold_only"] {
            connection.create_aggregate_function(name, 1, flags, Fold(name, values.clone()))?;
        }
        let shared = values.clone();
        connection.create_collation("DB2", move |left, right| {
            let [left, right] = [left, right].map(|digits| handle(digits.into()).unwrap_or(0));
            shared.with(|values| values.get(left).compare(values.get(right))).unwrap_or(std::cmp::Ordering::Less)
        })?;
        connection.set_prepared_statement_cache_capacity(1024);
        connection.execute_batch("PRAGMA page_size=1024; PRAGMA temp_store=MEMORY; PRAGMA foreign_keys=ON")?;
        // A statement that names a table with no definition is refused when it is translated.
        for sql in (0..schema.tables.len())
            .filter(|&table| schema.tables[table].flaw.is_none())
            .flat_map(|table| translate::definition(schema, table))
        {
            connection.execute(&sql, ())?;
        }
        Ok(Self { connection, values })
    }
}

/// An aggregate function. It keeps its result so far, and how many rows it has seen.
struct Fold(&'static str, Shared);

impl Aggregate<(Option<Handle>, i64), Option<Handle>> for Fold {
    fn init(&self, _: &mut Context) -> rusqlite::Result<(Option<Handle>, i64)> {
        Ok((None, 0))
    }

    fn step(&self, context: &mut Context, (kept, count): &mut (Option<Handle>, i64)) -> rusqlite::Result<()> {
        let next = argument(context, 0);
        *kept = self.1.with(|values| match (self.0, kept.zip(next)) {
            ("fold_only", _) if *count > 0 => Err(SqlError::MANY_ROWS),
            (_, None) => Ok(kept.or(next)),
            ("fold_sum" | "fold_avg", Some((sum, next))) => values.calculate(sum, Operator::Add, next).map(Some),
            (name, Some((best, next))) => {
                let is_better = values.get(next).compare(values.get(best))?.is_lt() == (name == "fold_min");
                Ok(Some(if is_better { next } else { best }))
            }
        })?;
        *count += i64::from(next.is_some() || self.0 == "fold_only");
        Ok(())
    }

    fn finalize(&self, _: &mut Context, state: Option<(Option<Handle>, i64)>) -> rusqlite::Result<Option<Handle>> {
        let Some((Some(sum), count)) = state.filter(|_| self.0 == "fold_avg") else {
            return Ok(state.and_then(|state| state.0));
        };
        self.1.with(|values| {
            let count = values.add(Value::integer(count), Source::Unknown);
            values.calculate(sum, Operator::Divide, count).map(Some)
        })
    }
}
