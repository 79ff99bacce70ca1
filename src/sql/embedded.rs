//! What EXEC SQL does to a program's storage: host variables, cursors and the SQLCA.
//!
//! A statement names some *areas* of storage. Whoever runs it says where each lies, and makes the writes.

use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::schema::{read_number, write_number};
use super::session::Rows;
use super::{Action, Event, Handle, Mistake, Operand, Plan, Session, Source, SqlError, SqlResult, Value};
use crate::data::{Decimal, NumberFormat};

/// The elementary item that is an area. It is text unless it has a format.
#[derive(Debug, Clone, Copy)]
pub struct Slot {
    pub area: usize,
    pub length: usize,
    pub number: Option<NumberFormat>,
}

#[derive(Debug, Clone)]
pub struct Host {
    pub value: Slot,
    /// Of a VARCHAR.
    pub length: Option<Slot>,
    pub indicator: Option<Slot>,
}

impl Host {
    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        [&self.value].into_iter().chain(&self.length).chain(&self.indicator)
    }
}

/// The fields of the SQLCA that a program has.
#[derive(Debug, Clone, Default)]
pub struct Sqlca {
    pub code: Option<Slot>,
    pub state: Option<Slot>,
    pub row_count: Option<Slot>,
    /// SQLWARN0, SQLWARN1 and SQLWARN3: any warning, cut text, and too few host variables.
    pub warnings: [Option<Slot>; 3],
}

/// Cursors go by their number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Run,
    Open {
        cursor: usize,
        is_held: bool,
    },
    Fetch(usize),
    Close(usize),
    /// WHERE CURRENT OF.
    Change(usize),
}

#[derive(Debug, Clone)]
pub struct Statement {
    pub verb: Verb,
    /// For a cursor, its query.
    pub plan: Arc<Plan>,
    pub inputs: Vec<Host>,
    pub outputs: Vec<Host>,
    pub sqlca: Sqlca,
    pub fault_name: Option<String>,
}

impl Statement {
    pub fn delivers_computed_number(&self) -> bool {
        let mut pairs = self.outputs.iter().zip(&self.plan.outputs);
        pairs.any(|(host, (_, output))| host.value.number.is_some() && matches!(output, Operand::Computed))
    }

    pub fn may_find_no_row(&self) -> bool {
        match self.verb {
            Verb::Run => {
                !self.plan.has_fixed_rows
                    && (self.plan.action == Action::Query || self.plan.action.changed_table().is_some())
            }
            verb => matches!(verb, Verb::Fetch(_)),
        }
    }
}

#[derive(Debug)]
pub struct Write {
    pub at: usize,
    pub bytes: smallvec::SmallVec<[u8; 32]>,
    /// The value that the bytes hold, with their format if they are a number.
    pub value: Option<(Handle, Option<NumberFormat>)>,
}

pub struct Reply {
    pub writes: Vec<Write>,
    pub code: i32,
    /// Found, changed, committed or rolled back.
    pub rows: usize,
    pub has_null: bool,
}

struct Cursor {
    rows: Rows,
    fetched: usize,
    is_on_row: bool,
    is_held: bool,
}

/// A program's use of a session.
pub struct Connection {
    pub session: Session,
    cursors: FxHashMap<usize, Cursor>,
    /// For [`Mistake::Remembered`].
    remembered: FxHashMap<Vec<Vec<u8>>, Rows>,
}

struct Call<'a> {
    memory: &'a [u8],
    areas: &'a [usize],
    writes: Vec<Write>,
    mistake: Option<Mistake>,
    is_cut: bool,
    has_null: bool,
}

impl Connection {
    pub fn new(session: Session) -> Self {
        Self { session, cursors: FxHashMap::default(), remembered: FxHashMap::default() }
    }

    /// `areas` has the start of each in `memory`. An error is SQL that is not supported; any other is in the SQLCA.
    pub fn run(
        &mut self,
        statement: &Statement,
        memory: &[u8],
        areas: &[usize],
        mistake: Option<Mistake>,
    ) -> SqlResult<Reply> {
        let mut values = self.session.values();
        values.events.clear();
        values.mistake = mistake;
        drop(values);
        let mut call = Call { memory, areas, writes: Vec::with_capacity(16), mistake, is_cut: false, has_null: false };
        let result = if mistake == Some(Mistake::NotRun) { Ok(0) } else { self.execute(statement, &mut call) };
        let is_short = result.is_ok() && (1..statement.plan.outputs.len()).contains(&statement.outputs.len());
        let (code, state, count) = match result {
            Ok(count) if call.is_cut => (0, "01004".into(), count),
            Ok(count) => (0, if is_short { "01503" } else { "00000" }.into(), count),
            Err(error) if error.is_unsupported() => return Err(error),
            Err(error) => (error.code, error.state, 0),
        };
        if code < 0 && mistake == Some(Mistake::ErrorRollsBack) {
            self.session.end_unit(false)?;
        }
        let Sqlca { code: code_slot, state: state_slot, row_count, warnings } = &statement.sqlca;
        call.set(code_slot, code.into());
        call.set(row_count, if statement.plan.action.changed_table().is_some() { count as i64 } else { 0 });
        state_slot.iter().for_each(|slot| call.text(slot, state.as_bytes(), None));
        for (slot, is_set) in warnings.iter().zip([call.is_cut || is_short, call.is_cut, is_short]) {
            slot.iter().for_each(|slot| call.text(slot, if is_set { b"W" } else { b" " }, None));
        }
        Ok(Reply { writes: call.writes, code, rows: count, has_null: call.has_null })
    }

    /// Gives the number of rows.
    fn execute(&mut self, statement: &Statement, call: &mut Call) -> SqlResult<usize> {
        let Self { session, cursors, remembered } = self;
        let plan = &*statement.plan;
        session.pass_fault(statement.fault_name.as_deref())?;
        let mut parameters =
            statement.inputs.iter().map(|host| call.read(host, session)).collect::<SqlResult<Vec<_>>>()?;
        let mistake = call.mistake;
        let mut run = |most| match mistake {
            Some(Mistake::Remembered(ignored)) => {
                let compared =
                    plan.compared_parameters().filter(|&at| Some(at) != ignored).filter_map(|at| parameters[at]);
                let key = compared.map(|value| session.values().get(value).text().to_vec()).collect();
                Ok(match remembered.entry(key) {
                    Entry::Occupied(known) => known.get().clone(),
                    Entry::Vacant(new) => new.insert(session.execute(plan, &parameters, most)?).clone(),
                })
            }
            Some(Mistake::Loosened { comparison, relation, has_rows }) => {
                let is_wrong = (session.execute(plan, &parameters, 1)?.count > 0) == has_rows;
                session.values().mistake = is_wrong
                    .then_some(relation.map_or(Mistake::LeftOut(comparison), |it| Mistake::Relation(comparison, it)));
                session.execute(plan, &parameters, most)
            }
            _ => session.execute(plan, &parameters, most),
        };
        match statement.verb {
            Verb::Open { cursor, .. } if cursors.contains_key(&cursor) => Err(SqlError::CURSOR_OPEN),
            Verb::Open { cursor, is_held } => {
                let rows = run(usize::MAX)?;
                let count = rows.count;
                cursors.insert(cursor, Cursor { rows, fetched: 0, is_on_row: false, is_held });
                Ok(count)
            }
            Verb::Close(cursor) => cursors.remove(&cursor).map(|_| 0).ok_or(SqlError::CURSOR_CLOSED),
            Verb::Fetch(cursor) => {
                let cursor = cursors.get_mut(&cursor).ok_or(SqlError::CURSOR_CLOSED)?;
                cursor.is_on_row = cursor.fetched < cursor.rows.count;
                let row = cursor.rows.row(cursor.fetched).ok_or(SqlError::NO_ROW)?;
                cursor.fetched += 1;
                call.deliver(statement, row, session).map(|()| 1)
            }
            Verb::Change(cursor) => {
                let cursor = cursors.get_mut(&cursor).ok_or(SqlError::CHANGE_CLOSED)?;
                let row = cursor.is_on_row.then(|| cursor.rows.row(cursor.fetched - 1)).flatten();
                parameters.extend(row.ok_or(SqlError::NOT_ON_A_ROW)?.last());
                let count = session.execute(plan, &parameters, 0)?.count;
                cursor.is_on_row = !matches!(plan.action, Action::Delete(_));
                if count > 0 { Ok(count) } else { Err(SqlError::NOT_ON_A_ROW) }
            }
            Verb::Run => {
                let rows = run(if mistake == Some(Mistake::FirstOfMany) { 1 } else { 2 })?;
                if rows.count == 0 && mistake == Some(Mistake::NoRowClears) {
                    statement.outputs.iter().for_each(|host| call.clear(&host.value));
                }
                match plan.action {
                    Action::Query if rows.count > 1 => return Err(SqlError::MANY_ROWS),
                    Action::Query => call.deliver(statement, rows.row(0).ok_or(SqlError::NO_ROW)?, session)?,
                    Action::Rollback => cursors.clear(),
                    Action::Commit => cursors.retain(|_, cursor| {
                        cursor.is_on_row = false;
                        cursor.is_held
                    }),
                    Action::Insert(_) | Action::Update(_) | Action::Delete(_) if rows.count == 0 => {
                        return Err(SqlError::NO_ROW);
                    }
                    _ => {}
                }
                Ok(rows.count)
            }
        }
    }
}

impl Call<'_> {
    fn range(&self, slot: &Slot) -> Range<usize> {
        self.areas[slot.area]..self.areas[slot.area] + slot.length
    }

    fn integer(&self, slot: &Option<Slot>) -> Option<i64> {
        slot.as_ref().and_then(|slot| Some(slot.number?.read(self.memory.get(self.range(slot))?).0.to_integer()))
    }

    fn read(&self, host: &Host, session: &Session) -> SqlResult<Option<Handle>> {
        if self.integer(&host.indicator).is_some_and(|indicator| indicator < 0) {
            return Ok(None);
        }
        let mut range = self.range(&host.value);
        if let Some(length) = self.integer(&host.length) {
            range.end = range.start
                + usize::try_from(length).ok().filter(|&used| used <= range.len()).ok_or(SqlError::HOST_LENGTH)?;
        }
        let bytes = self.memory.get(range.clone()).ok_or(SqlError::HOST_LENGTH)?;
        let value =
            host.value.number.map_or_else(|| Ok(Value::Text(bytes.to_vec())), |format| read_number(format, bytes))?;
        Ok(Some(session.values().add(value, Source::Host(range, host.value.number))))
    }

    fn number(&mut self, slot: &Slot, number: &Decimal, from: Option<Handle>) -> bool {
        let mut bytes = smallvec::smallvec![0; slot.length];
        let fits = slot.number.is_some_and(|format| write_number(format, number, &mut bytes));
        let write = Write { at: self.range(slot).start, bytes, value: from.map(|from| (from, slot.number)) };
        self.writes.extend(fits.then_some(write));
        fits
    }

    fn set(&mut self, slot: &Option<Slot>, value: i64) {
        slot.iter().for_each(|slot| _ = self.number(slot, &value.into(), None));
    }

    fn text(&mut self, slot: &Slot, text: &[u8], from: Option<Handle>) {
        let bytes = text.iter().copied().chain(std::iter::repeat(b' ')).take(slot.length).collect();
        self.writes.push(Write { at: self.range(slot).start, bytes, value: from.map(|from| (from, None)) });
    }

    fn clear(&mut self, slot: &Slot) {
        if !self.number(slot, &Decimal::ZERO, None) {
            self.text(slot, b"", None);
        }
    }

    fn deliver(&mut self, statement: &Statement, row: &[Option<Handle>], session: &Session) -> SqlResult<()> {
        let mut values = session.values();
        for ((host, &cell), (_, output)) in statement.outputs.iter().zip(row).zip(&statement.plan.outputs) {
            let is_notable = matches!(output, Operand::Computed) || host.indicator.is_some();
            if let (Some(cell), Some(format), true) = (cell, host.value.number, is_notable) {
                values.note(Event::Delivered(cell, format));
            }
            let mut indicator = 0;
            self.has_null |= cell.is_none();
            let is_taken_for_null = |value: &&Value| {
                self.mistake == Some(Mistake::ZeroAsNull)
                    && host.indicator.is_some()
                    && value.number().is_ok_and(|it| it.is_zero())
            };
            match cell.map(|cell| values.get(cell)).filter(|value| !is_taken_for_null(value)) {
                None if self.mistake == Some(Mistake::NullAsZero) => self.clear(&host.value),
                None => indicator = host.indicator.as_ref().map(|_| -1).ok_or(SqlError::NO_INDICATOR)?,
                Some(value) if host.value.number.is_some() => {
                    self.number(&host.value, &value.number()?, cell).then_some(()).ok_or(SqlError::HOST_RANGE)?
                }
                Some(value) => {
                    let (text, room) = (value.text(), host.value.length);
                    // What follows the text in a VARCHAR stays as it was.
                    let length = if host.length.is_some() { room.min(text.len()) } else { room };
                    self.text(&Slot { length, ..host.value }, &text, cell);
                    self.set(&host.length, length as i64);
                    if text.len() > room {
                        (self.is_cut, indicator) = (true, text.len() as i64);
                    }
                }
            }
            self.set(&host.indicator, indicator);
        }
        Ok(())
    }
}
