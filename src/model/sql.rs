//! EXEC SQL: runs it on the SQL layer, and shows the observer what the layer compared and stored.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::machine::{Halt, Machine, Step};
use super::{Note, Number, Observer, Stuck, Symbolic};
use crate::data::{Format, NumberFormat};
use crate::program::ir::{Check, Test};
use crate::program::{Program, SqlOp};
use crate::scenario::{Channel, Scenario};
use crate::sql::embedded::{Connection, Verb, Write};
use crate::sql::{Action, Event, Handle, Session, Source, Value, Values};

/// What a statement costs in instructions, beside its comparisons.
const STEPS_PER_STATEMENT: u64 = 8;

pub struct Tables {
    connection: Connection,
    /// With the shadow on, what it knows of each value.
    traces: Vec<Trace>,
    calls_counted: u64,
}

#[derive(Clone, Copy)]
enum Trace {
    Fixed,
    Number(Symbolic),
    /// The shadow has saved the sources of its bytes.
    Text(usize),
}

impl Tables {
    pub fn new(program: &Program, scenario: &Scenario) -> Option<Box<Self>> {
        let session = Session::new(program.sql.database.as_ref()?, scenario, true).ok()?;
        Some(Box::new(Self { connection: Connection::new(session), traces: Vec::new(), calls_counted: 0 }))
    }

    pub fn finish(self, commits: bool) -> BTreeMap<Channel, Vec<u8>> {
        self.connection.session.finish(commits).unwrap_or_default()
    }
}

impl<O: Observer> Machine<'_, O> {
    pub fn sql(&mut self, op: &SqlOp) -> Step {
        let areas = op.areas.iter().map(|area| Ok(self.locate(area)?.start)).collect::<Step<SmallVec<[_; 32]>>>()?;
        let unmodelled = || Box::new(Halt::Stuck(Stuck::Unmodelled));
        let mut tables = self.tables.take().ok_or_else(unmodelled)?;
        let Tables { connection, traces, calls_counted } = &mut *tables;
        let has_open_work = connection.session.uncommitted > 0;
        let reply = connection.run(&op.statement, &self.memory, &areas, op.mistake).map_err(|_| unmodelled())?;
        let values = connection.session.values();
        self.steps += STEPS_PER_STATEMENT + (values.calls - std::mem::replace(calls_counted, values.calls)) / 4;
        if self.observer.shadow().is_some() {
            self.trace_values(&values, traces);
        }
        let seen = Seen { values: &values, traces };
        self.show_events(op, &seen);
        reply.writes.iter().for_each(|write| self.receive(write, &seen));
        let plan = &op.statement.plan;
        if let (Verb::Fetch(_), Some(area)) =
            (op.statement.verb, plan.tables.first().and_then(|table| self.program.sql.tables.get(table)))
        {
            self.observer.read(area.dataset, 0);
        }
        self.observer.noted(
            self.at,
            if reply.code < 0 { Note::SqlError { code: reply.code, has_open_work } } else { Note::Count(reply.rows) },
        );
        if reply.has_null {
            self.observer.noted(self.at, Note::Null);
        }
        drop(values);
        self.tables = Some(tables);
        Ok(())
    }

    fn trace_values(&mut self, values: &Values, traces: &mut Vec<Trace>) {
        let (program, mut row) = (self.program, None);
        for (value, source) in &values.all[traces.len()..] {
            let trace = match *source {
                Source::Host(ref bytes, format) => self.trace_bytes(bytes.clone(), format),
                Source::Cell((table, column), record) => {
                    let area = &program.sql.tables[&table];
                    if row.replace((table, record)) != Some((table, record)) {
                        let bytes = &self.scenario.records(&program.datasets[area.dataset].channel)[record];
                        self.memory[area.row.range()].iter_mut().zip(bytes).for_each(|(byte, new)| *byte = *new);
                        self.observer
                            .shadow()
                            .into_iter()
                            .for_each(|shadow| shadow.mark_input(area.row.range(), area.dataset, record));
                    }
                    self.trace_bytes(area.columns[column].range(), area.columns[column].format.number())
                }
                Source::Copy(original) => traces[original as usize],
                Source::Calculated(left, operator, right) => {
                    let seen = Seen { values, traces };
                    let operands = seen.number(left).zip(seen.number(right));
                    let result = operands.zip(self.observer.shadow()).and_then(|((left, right), shadow)| {
                        left.symbolic.or(right.symbolic)?;
                        let terms = &mut shadow.terms;
                        let (left, right) =
                            (terms.lift(&left.value, left.symbolic)?, terms.lift(&right.value, right.symbolic)?);
                        terms.apply(left, operator, right)
                    });
                    result.map_or(Trace::Fixed, Trace::Number)
                }
                Source::Day(date) => {
                    let address = self.place_text(date, &Seen { values, traces }).start;
                    let day = value.number().ok().and_then(|day| self.observer.shadow()?.day(address, day.mantissa()?));
                    day.map_or(Trace::Fixed, Trace::Number)
                }
                Source::Unknown => Trace::Fixed,
            };
            traces.push(trace);
        }
    }

    fn trace_bytes(&mut self, bytes: Range<usize>, format: Option<NumberFormat>) -> Trace {
        let trace = match format {
            Some(format) => self
                .number_in(bytes, &Format::Number(format), false)
                .ok()
                .and_then(|number| number.symbolic)
                .map(Trace::Number),
            None => self.observer.shadow().map(|shadow| Trace::Text(shadow.save(bytes))),
        };
        trace.unwrap_or(Trace::Fixed)
    }

    fn show_events(&mut self, op: &SqlOp, seen: &Seen) {
        let program = self.program;
        let Some(database) = &program.sql.database else { return };
        let mut key = None;
        for event in &seen.values.events {
            match *event {
                Event::Compared(index, left, right) => {
                    match (&op.checks[index], seen.number(left).zip(seen.number(right))) {
                        (check, Some((left, right))) => self.observer.compared_numbers(check, &left, &right),
                        (check, None) => {
                            // Only the values tell that two computed operands are texts or dates.
                            let retyped = match &check.test {
                                Test::Numbers(relation, right) => {
                                    Some(Check { test: Test::Texts(*relation, right.clone()), ..check.clone() })
                                }
                                _ => None,
                            };
                            let Ok(order) = seen.values.get(left).compare(seen.values.get(right)) else { continue };
                            let [left, right] = [left, right].map(|side| self.place_text(side, seen));
                            self.observer.compared_texts(
                                retyped.as_ref().unwrap_or(check),
                                &self.memory,
                                left,
                                right,
                                order,
                            );
                        }
                    }
                }
                Event::Delivered(value, format) => {
                    seen.number(value).into_iter().for_each(|number| self.observer.storing(self.at, &number, format))
                }
                Event::Assigned((table, column), value) => {
                    let (area, table) = (&program.sql.tables[&table], &database.schema.tables[table]);
                    let place = &area.columns[column];
                    if let Some((number, precision)) = seen.number(value).zip(place.format.number()) {
                        self.observer.storing(self.at, &number, precision);
                    }
                    let is_inserted = matches!(op.statement.plan.action, Action::Insert(_));
                    if is_inserted && self.observer.shadow().is_some() && table.key().contains(&column) {
                        let mut row = vec![0; table.row_length];
                        table.columns[column].write(Some(seen.values.get(value)), &mut row);
                        let bytes = row[table.columns[column].range()].into();
                        self.receive(
                            &Write { at: place.address, bytes, value: Some((value, place.format.number())) },
                            seen,
                        );
                        key = Some((area.dataset, area.row.address..area.row.address + table.key_length()));
                    }
                }
            }
        }
        key.into_iter().for_each(|(dataset, bytes)| self.observer.inserted(self.at, dataset, &self.memory, bytes));
    }

    fn place_text(&mut self, value: Handle, seen: &Seen) -> Range<usize> {
        let text = seen.values.get(value).text();
        let bytes = self.scratch(if text.is_empty() { b" " } else { &text });
        if let (Some(&Trace::Text(saved)), Some(shadow)) = (seen.traces.get(value as usize), self.observer.shadow()) {
            shadow.restore(saved, bytes.clone());
        }
        bytes
    }

    fn receive(&mut self, write: &Write, seen: &Seen) {
        let bytes = write.at..write.at + write.bytes.len();
        self.memory[bytes.clone()].copy_from_slice(&write.bytes);
        let Some(shadow) = self.observer.shadow() else { return };
        match write.value.map(|(value, format)| (seen.traces[value as usize], format)) {
            Some((Trace::Text(saved), None)) => shadow.restore(saved, bytes),
            Some((Trace::Number(symbolic), Some(format))) => {
                shadow.store(bytes, Some(symbolic), format, false, format.read(&write.bytes).0.mantissa().unwrap_or(0))
            }
            _ => shadow.clear(bytes),
        }
    }
}

struct Seen<'a> {
    values: &'a Values,
    traces: &'a [Trace],
}

impl Seen<'_> {
    fn number(&self, handle: Handle) -> Option<Number> {
        let Value::Number(value, _) = self.values.get(handle) else { return None };
        let symbolic =
            if let Some(&Trace::Number(symbolic)) = self.traces.get(handle as usize) { Some(symbolic) } else { None };
        Some(Number { value: value.clone(), symbolic })
    }
}
