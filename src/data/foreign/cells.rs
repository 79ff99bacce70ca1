//! Records as lists of values: the rows of a delimited file, and JSON objects.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;

use super::columns::{Column, Columns, Plans, Shape};
use super::stored::restyled;
use super::text::Charset;
use super::{Misfit, json};
use crate::blocked::blocked;
use crate::config::{FileConfig, FileFormat, Numbers};
use crate::data::framing::cell_end;
use crate::data::{Decimal, Field, Format, Schema, hex, printable, trim_spaces};
use crate::encoding::Encoding;

pub struct Cells {
    columns: Columns,
    /// The configured names, in their order.
    names: Vec<String>,
    /// Absent for JSON.
    delimiter: Option<u8>,
    has_quotes: bool,
    has_header: Option<bool>,
    /// Present if a cell has a number's digits, and no decimal point.
    digits: Option<Numbers>,
    encoding: Encoding,
    native: Charset,
}

impl Cells {
    pub fn new(
        schema: &Arc<Schema>,
        config: &FileConfig,
        format: FileFormat,
        encoding: Encoding,
        native: Encoding,
    ) -> Result<Self> {
        let delimiter = config.delimiter.unwrap_or(',');
        if !delimiter.is_ascii() || "\"\r\n".contains(delimiter) {
            let next_step = "Give one ASCII character that is no quote and no line end.";
            return Err(blocked(format!("{delimiter:?} cannot be the delimiter."), next_step));
        }
        let cells = Self {
            columns: Columns::new(schema, config)?,
            names: config.columns.clone(),
            delimiter: (format == FileFormat::Csv).then_some(delimiter as u8),
            has_quotes: config.quotes.unwrap_or(true),
            has_header: config.header,
            digits: config.numbers.filter(|&numbers| !matches!(numbers, Numbers::Stored | Numbers::AsciiSign)),
            encoding,
            native: Charset::native(native),
        };
        if let Some(name) = cells.names.iter().find(|name| !cells.columns.is_known(name)) {
            return Err(blocked(format!("The column {name} stands for no field."), "Map a field to it, or ignore it."));
        }
        Ok(cells)
    }

    pub fn quoted_by(&self) -> Option<u8> {
        self.delimiter.filter(|_| self.has_quotes)
    }

    fn split<'a>(&self, mut row: &'a str, delimiter: u8) -> Vec<Cow<'a, str>> {
        if !self.has_quotes {
            return row.split(char::from(delimiter)).map(Cow::Borrowed).collect();
        }
        let mut cells = Vec::new();
        loop {
            let (cell, rest) = row.split_at(cell_end(row.as_bytes(), delimiter).unwrap_or(row.len()));
            cells.push(match cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')) {
                Some(quoted) if quoted.contains('"') => quoted.replace("\"\"", "\"").into(),
                quoted => quoted.unwrap_or(cell).into(),
            });
            let Some(rest) = rest.get(1..) else { return cells };
            row = rest;
        }
    }

    /// The names in the first row, if it is a header. Unless that is configured, it is one if half are known.
    pub fn header(&self, row: &[u8]) -> Option<Vec<String>> {
        let row = self.encoding.decode(row);
        let names: Vec<String> = self.split(&row, self.delimiter?).iter().map(|name| name.trim().into()).collect();
        let known = names.iter().filter(|name| self.columns.is_known(name)).count();
        self.has_header.unwrap_or(2 * known >= names.len()).then_some(names)
    }

    pub fn decode(
        &self,
        raw: &[u8],
        header: Option<&[String]>,
        plans: &mut Plans,
        out: &mut Vec<u8>,
        misfits: &mut Vec<Misfit>,
    ) {
        let row = self.encoding.read(raw).unwrap_or_else(|| {
            misfits.push(Misfit::stray(format!("'{}' is not valid {}", printable(raw), self.encoding)));
            self.encoding.decode(raw)
        });
        let (names, cells) = match self.delimiter {
            Some(delimiter) => {
                let names = header.filter(|_| self.names.is_empty()).unwrap_or(&self.names);
                (Cow::Borrowed(names), self.split(&row, delimiter))
            }
            None => match json::flatten(&row) {
                Some((names, cells)) => (names.into(), cells),
                None => return misfits.push(Misfit::stray(format!("'{}' is no JSON object", printable(raw)))),
            },
        };
        let mut best: Option<(usize, Vec<u8>, Vec<Misfit>)> = None;
        for (shape, plan) in self.columns.shapes.iter().zip(self.columns.plans(&names, plans)) {
            let (record, found) = self.assemble(shape, plan, &names, &cells);
            let is_of_type = self.columns.schema.type_of_record(&record) == shape.kind;
            let faults = if is_of_type { found.len() } else { usize::MAX };
            if best.as_ref().is_none_or(|best| faults < best.0) {
                best = Some((faults, record, found));
            }
            if faults == 0 {
                break;
            }
        }
        let (_, record, found) = best.unwrap_or_default();
        out.extend(record);
        misfits.extend(found);
    }

    /// The record that the cells make if it has this shape.
    fn assemble(&self, shape: &Shape, plan: &[Column], names: &[String], cells: &[Cow<str>]) -> (Vec<u8>, Vec<Misfit>) {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        enum Given {
            Not,
            Blank,
            Value,
        }
        let width = self.columns.schema.width;
        let (mut record, mut given, mut misfits) = (vec![b' '; width], vec![Given::Not; width], Vec::new());
        let mut stored = Vec::new();
        for (index, cell) in cells.iter().enumerate() {
            let is_blank = cell.bytes().all(|byte| byte == b' ');
            let field = match (plan.get(index), names.get(index)) {
                (Some(Column::Field(field)), _) => field,
                (Some(Column::Ignored), _) => continue,
                // A delimiter at the end of a row.
                (_, name) if is_blank && name.is_none_or(String::is_empty) => continue,
                (_, name) => {
                    let name = name.map_or_else(|| format!("column {}", index + 1), String::clone);
                    misfits.push(Misfit::stray(format!("{name} = '{}'", printable(cell.as_bytes()))));
                    continue;
                }
            };
            stored.clear();
            stored.resize(field.length, b' ');
            let (place, given) = (&mut record[field.range()], &mut given[field.range()]);
            let fits = self.store(field, cell, &mut stored).is_some();
            // Two columns can describe the same bytes.
            let is_taken = given.contains(&Given::Value);
            let agrees = !is_taken
                || given
                    .iter()
                    .zip(place.iter().zip(&stored))
                    .all(|(&given, (old, new))| given != Given::Value || old == new);
            if !(fits && agrees || is_blank && is_taken) {
                misfits.push(Misfit { range: field.range(), text: Some(cell.to_string()) });
            } else if !(is_blank && is_taken) {
                place.copy_from_slice(&stored);
            }
            given
                .iter_mut()
                .for_each(|given| *given = (*given).max(if is_blank { Given::Blank } else { Given::Value }));
        }
        let mut needed: Vec<&Field> = shape.fields.iter().collect();
        if shape.is_counted {
            let counted = shape.counted(&self.columns.schema, &record);
            let is_counted = |field: &Field| counted.binary_search_by_key(&field.offset, |other| other.offset).is_ok();
            let is_used = |field: &Field| {
                let bytes = field.bytes(&record);
                given[field.offset] == Given::Value && !field.format.value(bytes).is_some_and(|value| value.is_zero())
            };
            let surplus = needed.iter().filter(|field| !is_counted(field) && is_used(field));
            let show =
                |field: &Field| format!("{} = {}, past the count", field.name, field.format.show(field.bytes(&record)));
            misfits.extend(surplus.map(|field| Misfit::stray(show(field))));
            needed = counted;
        }
        for field in needed {
            match given[field.range()].iter().max() {
                Some(Given::Not) => misfits.push(Misfit { range: field.range(), text: None }),
                // Spaces are a valid binary number.
                Some(Given::Blank) if field.is_binary() && field.format.value(field.bytes(&record)).is_some() => {
                    misfits.push(Misfit { range: field.range(), text: Some(String::new()) });
                }
                _ => {}
            }
        }
        (record, misfits)
    }

    /// Stores the cell in a field of spaces, if nothing is lost.
    fn store(&self, field: &Field, cell: &str, out: &mut [u8]) -> Option<()> {
        let text = cell.trim_matches(' ');
        let Some(precision) = field.format.precision() else { return self.native.write(field, cell, out) };
        let value = match (&field.format, self.digits) {
            _ if text.is_empty() => return Some(()),
            (Format::EditedNumber(_), _) => return store_edited(field, text, out),
            (_, Some(numbers)) if !precision.is_floating() => restyled(precision, numbers).decode(text.as_bytes()),
            _ => Decimal::from_cell(text),
        };
        match value {
            Some(value) => store_exactly(field, &value, out),
            // What is no number in the COBOL's field either is compared as text.
            None if precision.is_zoned() && cell.len() <= out.len() => {
                out[..cell.len()].copy_from_slice(cell.as_bytes());
                precision.decode(out).is_none().then_some(())
            }
            None => None,
        }
    }

    /// The rows for native records, after the header if there is one.
    pub fn encode(&self, records: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, String> {
        let Columns { schema, shapes, .. } = &self.columns;
        let has_header = self.delimiter.is_some() && self.has_header.unwrap_or(true);
        let named = |(name, column): (&String, Column)| match column {
            Column::Field(field) => (Some(field), name.clone()),
            _ => (None, name.clone()),
        };
        let some = |fields: Vec<(Field, String)>| fields.into_iter().map(|(field, name)| (Some(field), name)).collect();
        let shared: Option<Vec<(Option<Field>, String)>> = match &self.names[..] {
            [] => has_header.then(|| some(self.columns.written(schema.all_fields()))),
            names => Some(names.iter().zip(self.columns.plan(names, &shapes[0])).map(named).collect()),
        };
        let mut rows = Vec::new();
        if let Some(columns) = shared.as_ref().filter(|_| has_header) {
            rows.push(self.row(columns.iter().map(|(_, name)| (name.as_str(), name.clone(), false)))?);
        }
        for record in records {
            let mut record = record.clone();
            record.resize(record.len().max(schema.width), b' ');
            let fields = schema.fields_of(&record);
            if let Some(field) = fields.iter().find(|field| self.would_become_a_number(field, &record)) {
                return Err(format!("{} is no number, but would look like one", field.name));
            }
            let own: Vec<_> =
                if shared.is_none() { some(self.columns.written(fields.iter().copied())) } else { Vec::new() };
            let cells = shared.as_ref().unwrap_or(&own).iter().map(|(field, name)| {
                // A column of another record type stays empty, unless the user asked for it.
                let is_present =
                    |field: &&Field| !self.names.is_empty() || fields.iter().any(|other| other.id() == field.id());
                let (text, is_number) = field
                    .as_ref()
                    .filter(is_present)
                    .map(|field| self.cell(field, field.bytes(&record)))
                    .unwrap_or_default();
                (name.as_str(), text, is_number)
            });
            rows.push(self.row(cells)?);
        }
        Ok(rows)
    }

    fn would_become_a_number(&self, field: &Field, record: &[u8]) -> bool {
        let bytes = field.bytes(record);
        let is_invalid = field.format.number().is_some_and(|number| number.decode(bytes).is_none());
        is_invalid && self.digits.is_none() && Decimal::from_cell(self.cell(field, bytes).0.trim()).is_some()
    }

    /// The text of a field, and whether JSON has it as a number.
    fn cell(&self, field: &Field, bytes: &[u8]) -> (String, bool) {
        match (field.format.number().and_then(|number| Some((number, number.decode(bytes)?))), self.digits) {
            (Some((number, value)), Some(numbers)) if !number.is_floating() => {
                (printable(&restyled(number, numbers).to_bytes(&value)), false)
            }
            (Some((_, value)), _) => (value.to_string(), true),
            _ if field.is_binary() && !trim_spaces(bytes).is_empty() => (format!("X'{}'", hex(bytes)), false),
            _ => (self.native.read(field, bytes).map_or_else(|shown| shown, Cow::into_owned), false),
        }
    }

    fn row<'a>(&self, cells: impl Iterator<Item = (&'a str, String, bool)>) -> Result<Vec<u8>, String> {
        let row = match self.delimiter.map(char::from) {
            Some(delimiter) => {
                let quoted = |(_, text, _): (&str, String, bool)| match text.contains([delimiter, '"', '\r', '\n']) {
                    true if self.has_quotes => Ok(format!("\"{}\"", text.replace('"', "\"\""))),
                    true if text.contains(delimiter) => Err("a value holds the delimiter"),
                    _ => Ok(text),
                };
                let row = cells.map(quoted).collect::<Result<Vec<_>, _>>()?.join(&delimiter.to_string());
                if row.is_empty() && self.has_quotes { "\"\"".into() } else { row }
            }
            None => json::nest(cells.map(|(name, text, is_number)| {
                (name, if is_number { text } else { serde_json::Value::from(text).to_string() })
            })),
        };
        self.encoding
            .write(&row)
            .map(Cow::into_owned)
            .ok_or_else(|| format!("{} lacks a character of {row}", self.encoding))
    }
}

fn store_exactly(field: &Field, value: &Decimal, out: &mut [u8]) -> Option<()> {
    field.format.store(value, value.is_negative(), out);
    let is_floating = field.format.number().is_some_and(|number| number.is_floating());
    field.format.value(out).is_some_and(|stored| is_floating || stored == *value).then_some(())
}

/// A cell can have the edited text, or the plain number.
fn store_edited(field: &Field, text: &str, out: &mut [u8]) -> Option<()> {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let scale = field.format.precision()?.scale.into();
    let shown = Decimal::new(digits.parse().unwrap_or(0), scale);
    for value in [shown.negated(), shown] {
        field.format.store(&value, value.is_negative(), out);
        if out.trim_ascii() == text.as_bytes() {
            return Some(());
        }
    }
    store_exactly(field, &Decimal::from_cell(text)?, out)
}

impl Decimal {
    /// A number as programs print it, with or without an exponent.
    pub fn from_cell(text: &str) -> Option<Self> {
        const MAX_LENGTH: usize = 1_100;
        let (plain, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent = exponent.parse::<i16>().ok().filter(|exponent| exponent.unsigned_abs() <= 400)?;
        let plain = Some(plain).filter(|plain| plain.len() <= MAX_LENGTH)?.parse::<Self>().ok()?;
        Some(if exponent == 0 { plain } else { plain.multiply(&Self::new(1, -i32::from(exponent))) })
    }
}
