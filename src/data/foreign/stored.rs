//! Records whose fields lie side by side, in another code page or with other numbers.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Misfit;
use super::text::{Charset, is_wide};
use crate::config::Numbers;
use crate::data::{Field, Format, ItemId, Layout, NumberEncoding, NumberFormat, Schema, hex, printable};
use crate::encoding::{CP037, CodePage, Encoding, invert};
use crate::syntax::ast::SignClause;

pub struct Stored {
    schema: Arc<Schema>,
    /// The schema's layouts as the file has them. Each field's `item` is an index of `pairs`.
    layouts: Vec<Layout>,
    /// Each field as it is in the file, and in a native record.
    pairs: Vec<(Field, Field)>,
    by_native: FxHashMap<(ItemId, usize), usize>,
    type_field: Option<Field>,
    /// The offset after the last field, in the file.
    pub width: usize,
    foreign: Side,
    native: Side,
    is_lines: bool,
    /// Columns of a line count the bytes that it has natively, so such a line is converted as a whole.
    line_encoding: Option<Encoding>,
    route: Route,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Copy,
    /// Only the code page differs, and every field has characters of one byte or none.
    Table,
    Fields,
}

struct Side {
    charset: Charset,
    /// From this side's single bytes to those of the other, if either is EBCDIC.
    table: Option<CodePage>,
    has_ascii_signs: bool,
}

/// The number as a file with such `numbers` has it.
pub fn restyled(number: NumberFormat, numbers: Numbers) -> NumberFormat {
    let zoned = |leading, separate| NumberFormat {
        encoding: NumberEncoding::Zoned(SignClause { leading, separate }),
        ..number
    };
    match numbers {
        _ if number.is_floating() || number.is_zoned() && !number.signed => number,
        Numbers::Display if !number.is_zoned() => zoned(false, false),
        Numbers::SignLeading => zoned(true, true),
        Numbers::SignTrailing => zoned(false, true),
        _ => number,
    }
}

impl Stored {
    pub fn new(
        schema: &Arc<Schema>,
        numbers: Numbers,
        encoding: Option<Encoding>,
        native: Encoding,
        is_lines: bool,
    ) -> Self {
        let mut pairs = Vec::new();
        let layouts: Vec<_> =
            schema.layouts.iter().map(|layout| shifted(layout, numbers, &mut (0, 0), &mut pairs)).collect();
        let by_native: FxHashMap<_, _> = pairs.iter().enumerate().map(|(index, pair)| (pair.1.id(), index)).collect();
        let type_field = schema.types.as_ref().map(|(field, _)| {
            let first = &pairs[by_native[&field.id()]].0;
            if field.format == Format::Group { Field { offset: first.offset, ..field.clone() } } else { first.clone() }
        });

        let has_wide = schema.all_fields().any(is_wide);
        let line_encoding = encoding.filter(|encoding| is_lines && !encoding.is_ebcdic());
        let (native, inner) = (Charset::native(native), if has_wide { Encoding::SHIFT_JIS } else { native });
        let charset = match line_encoding {
            Some(_) => Charset::native(inner),
            None => encoding.map_or(native, Charset::foreign),
        };
        let table = charset.text.is_ebcdic().then(|| {
            // Digits and signs of the Japanese pages are those of 037. HIGH-VALUES stay what they are.
            let page = if let Encoding::Ebcdic(page) = charset.text { page } else { CP037 };
            page.map(|byte| {
                if byte == page[0xFF] {
                    0xFF
                } else if byte == 0xFF {
                    page[0xFF]
                } else {
                    byte
                }
            })
        });
        let is_same = |(foreign, native): &(Field, Field)| foreign.format == native.format;
        let route = match charset.text {
            _ if numbers == Numbers::AsciiSign || !pairs.iter().all(is_same) => Route::Fields,
            Encoding::Ebcdic(_) if !has_wide => Route::Table,
            _ if pairs.iter().all(|(field, _)| charset.of(field) == native.of(field)) => Route::Copy,
            _ => Route::Fields,
        };
        Self {
            schema: schema.clone(),
            width: layouts.iter().map(Layout::end).max().unwrap_or(0),
            foreign: Side { charset, table, has_ascii_signs: numbers == Numbers::AsciiSign },
            native: Side { charset: native, table: table.as_ref().map(invert), has_ascii_signs: false },
            line_encoding: line_encoding.filter(|&encoding| encoding != inner),
            layouts,
            pairs,
            by_native,
            type_field,
            is_lines,
            route,
        }
    }

    pub fn is_native(&self) -> bool {
        self.route == Route::Copy && self.line_encoding.is_none()
    }

    pub fn decode(&self, raw: &[u8], out: &mut Vec<u8>, misfits: &mut Vec<Misfit>) {
        let mut raw = Cow::Borrowed(raw);
        if let Some(encoding) = self.line_encoding.filter(|_| !raw.is_ascii()) {
            match recode(&raw, encoding, self.foreign.charset.text) {
                Ok(line) => raw = line.into(),
                Err(cause) => misfits.push(Misfit::stray(format!("X'{}': {cause}", hex(&raw)))),
            }
        }
        if self.is_lines && self.route != Route::Copy && raw.len() < self.width {
            raw.to_mut().resize(self.width, self.native.convert_byte(b' '));
        }
        let start = out.len();
        match &self.foreign.table {
            Some(table) => translate(table, &raw, out),
            None => out.extend_from_slice(&raw),
        }
        match self.route {
            Route::Copy => {}
            Route::Table => {
                let record = &mut out[start..];
                let mut keep = |(field, _): &(Field, Field)| {
                    if field.is_binary() && field.offset < raw.len() {
                        let (bytes, target) = (field.bytes(&raw), &mut record[field.offset..]);
                        copy_binary(field, bytes, &mut target[..bytes.len()], true);
                    }
                };
                match self.schema.is_plain() {
                    true => self.pairs.iter().for_each(keep),
                    false => {
                        let mut text = Vec::new();
                        self.foreign.table.inspect(|table| translate(table, &raw, &mut text));
                        self.pairs_of(&raw, &text).for_each(&mut keep);
                    }
                }
            }
            Route::Fields => {
                let text = out.split_off(start);
                let pairs = self.pairs_of(&raw, &text).map(|(foreign, native)| (foreign, native));
                convert(&raw, pairs, (&self.foreign, &self.native), out, misfits);
            }
        }
    }

    /// The fields that a record of the file has. `text` is the record with its single bytes converted.
    fn pairs_of<'a>(&'a self, raw: &[u8], text: &[u8]) -> impl Iterator<Item = &'a (Field, Field)> + use<'a> {
        let view = |field: &Field| if field.is_binary() { raw } else { text };
        let kind = self.type_field.as_ref().map_or(0, |field| self.schema.type_of(field, view(field)));
        self.layouts[kind].fields_in(&view).into_iter().map(|field| &self.pairs[field.item])
    }

    /// `length` is that of fixed records.
    pub fn encode(&self, record: &[u8], length: Option<usize>, line_length: usize) -> Result<Vec<u8>, String> {
        let (mut out, mut misfits) = (Vec::new(), Vec::new());
        let pairs = self.schema.fields_of(record).into_iter().map(|field| &self.pairs[self.by_native[&field.id()]]);
        convert(
            record,
            pairs.map(|(foreign, native)| (native, foreign)),
            (&self.native, &self.foreign),
            &mut out,
            &mut misfits,
        );
        if let Some(Misfit { text, .. }) = misfits.pop() {
            return Err(format!("the format cannot hold {}", text.unwrap_or_default()));
        }
        let space = self.native.convert_byte(b' ');
        let used = out.iter().rposition(|&byte| byte != space).map_or(0, |last| last + 1);
        out.resize(length.map_or(out.len().max(line_length), |length| length.max(used)), space);
        match self.line_encoding {
            Some(encoding) => recode(&out, self.foreign.charset.text, encoding),
            None => Ok(out),
        }
    }
}

/// The layout with the file's numbers. `ends` is where the last field ended, natively and in the file.
fn shifted(layout: &Layout, numbers: Numbers, ends: &mut (usize, usize), pairs: &mut Vec<(Field, Field)>) -> Layout {
    match layout {
        Layout::Field(native) => {
            let number = native.format.number().map(|number| restyled(number, numbers));
            let field = Field {
                offset: (ends.1 + native.offset).saturating_sub(ends.0),
                length: number.map_or(native.length, NumberFormat::length),
                format: number.map_or(native.format.clone(), Format::Number),
                item: pairs.len(),
                name: native.name.clone(),
            };
            *ends = (native.range().end, field.range().end);
            pairs.push((field.clone(), native.clone()));
            Layout::Field(field)
        }
        Layout::Sequence(parts) => {
            Layout::Sequence(parts.iter().map(|part| shifted(part, numbers, ends, pairs)).collect())
        }
        Layout::Choice(alternatives) => {
            let start = *ends;
            let each = |alternative| {
                let mut own = start;
                let layout = shifted(alternative, numbers, &mut own, pairs);
                *ends = (ends.0.max(own.0), ends.1.max(own.1));
                layout
            };
            Layout::Choice(alternatives.iter().map(each).collect())
        }
        Layout::Counted { counter, min, occurrences } => {
            let counter =
                pairs.iter().rev().find(|pair| pair.1.id() == counter.id()).map_or(counter, |pair| &pair.0).clone();
            let occurrences = occurrences.iter().map(|part| shifted(part, numbers, ends, pairs)).collect();
            Layout::Counted { counter, min: *min, occurrences }
        }
    }
}

fn recode(bytes: &[u8], from: Encoding, to: Encoding) -> Result<Vec<u8>, String> {
    let text = from.read(bytes).ok_or_else(|| format!("a line is not valid {from}"))?;
    to.write(&text).map(Cow::into_owned).ok_or_else(|| format!("a line has characters that {to} lacks"))
}

fn translate(table: &CodePage, bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(bytes.iter().map(|&byte| table[usize::from(byte)]));
}

impl Side {
    fn convert_byte(&self, byte: u8) -> u8 {
        self.table.as_ref().map_or(byte, |table| table[usize::from(byte)])
    }

    fn converted(&self, bytes: &[u8]) -> Vec<u8> {
        bytes.iter().map(|&byte| self.convert_byte(byte)).collect()
    }
}

/// Adds the record to `out`, with each of its fields as the other side has it.
fn convert<'a>(
    record: &[u8],
    pairs: impl Iterator<Item = (&'a Field, &'a Field)>,
    (from, to): (&Side, &Side),
    out: &mut Vec<u8>,
    misfits: &mut Vec<Misfit>,
) {
    let space = if to.charset.text.is_ebcdic() { from.convert_byte(b' ') } else { b' ' };
    let (start, mut done) = (out.len(), 0);
    for (source, target) in pairs.take_while(|(source, _)| source.range().end <= record.len()) {
        let mut gap = from.converted(&record[done.min(source.offset)..source.offset]);
        let room = (start + target.offset).saturating_sub(out.len());
        if gap.iter().skip(room).any(|&byte| byte != space) {
            misfits.push(Misfit::stray(format!("'{}' before {}", printable(&gap), source.name)));
        }
        gap.resize(room, space);
        out.extend(gap);
        out.resize(start + target.range().end, space);
        let (bytes, place) = (source.bytes(record), &mut out[start + target.offset..]);
        let converted = match source.format.number().zip(target.format.number()) {
            Some(formats) => convert_number(source, bytes, formats, (from, to), place),
            None => convert_text(source, bytes, (from, to), place),
        };
        misfits.extend(converted.err().map(|text| Misfit { range: target.range(), text: Some(text) }));
        done = source.range().end;
    }
    out.extend(from.converted(&record[done..]));
}

fn convert_text(field: &Field, bytes: &[u8], (from, to): (&Side, &Side), out: &mut [u8]) -> Result<(), String> {
    let encodings = [from, to].map(|side| side.charset.of(field));
    let is_bytewise = match encodings {
        [Encoding::Ebcdic(_), _] | [_, Encoding::Ebcdic(_)] => true,
        [Encoding::Standard(one), Encoding::Standard(other)] => one == other || bytes.is_ascii(),
        _ => false,
    };
    if is_bytewise {
        out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = from.convert_byte(byte));
        return Ok(());
    }
    let text = from.charset.read(field, bytes)?;
    to.charset.write(field, &text, out).ok_or_else(|| text.into_owned())
}

fn convert_number(
    field: &Field,
    bytes: &[u8],
    (source, target): (NumberFormat, NumberFormat),
    (from, to): (&Side, &Side),
    out: &mut [u8],
) -> Result<(), String> {
    let (from_host, to_host) = (from.charset.text.is_ebcdic(), to.charset.text.is_ebcdic());
    if source == target && !source.is_zoned() {
        match from_host || to_host {
            true => copy_binary(field, bytes, out, from_host),
            false => out.copy_from_slice(bytes),
        }
        return Ok(());
    }
    let mut bytes = if from_host { from.converted(bytes) } else { bytes.to_vec() };
    let marks = |side: &Side| if side.has_ascii_signs { b"0123456789pqrstuvwxy" } else { b"{ABCDEFGHI}JKLMNOPQR" };
    if let NumberEncoding::Zoned(SignClause { leading, separate: false }) = source.encoding
        && let Some(mark) = if leading { bytes.first_mut() } else { bytes.last_mut() }.filter(|_| source.signed)
        && let Some(at) = memchr::memchr(*mark, marks(from))
    {
        *mark = marks(to)[at];
    }
    match source.decode(&bytes) {
        _ if source == target => out.copy_from_slice(&bytes),
        Some(value) if target.holds(&value) => target.encode_signed(&value, source.has_minus(&bytes), out),
        Some(value) => return Err(value.to_string()),
        // SPACES and LOW-VALUES stay what they are, unless that would make them a number.
        None if let Some(byte) = [b' ', 0].into_iter().find(|byte| bytes.iter().all(|other| other == byte))
            && target.decode(&vec![byte; out.len()]).is_none() =>
        {
            out.fill(byte)
        }
        None if source.is_zoned() => return Err(printable(&bytes)),
        None => return Err(format!("X'{}'", hex(&bytes))),
    }
    if to_host {
        out.iter_mut().for_each(|byte| *byte = from.convert_byte(*byte));
    }
    Ok(())
}

/// Copies a packed or binary number from or to a mainframe's file.
/// There COMP-5 is big-endian, and floating point is hexadecimal.
fn copy_binary(field: &Field, bytes: &[u8], out: &mut [u8], from_host: bool) {
    out.copy_from_slice(bytes);
    match field.format.number().filter(|_| bytes.len() == field.length) {
        Some(number) if number.encoding == NumberEncoding::NativeBinary => out.reverse(),
        Some(number) if number.is_floating() && from_host => {
            let fraction = bytes[1..].iter().rev().fold(0.0, |rest, &byte| (rest + f64::from(byte)) / 256.0);
            let magnitude = fraction * 16_f64.powi(i32::from(bytes[0] & 0x7F) - 64);
            let value = if bytes[0] < 0x80 { magnitude } else { -magnitude };
            match number.encoding {
                NumberEncoding::Float => out.copy_from_slice(&(value as f32).to_le_bytes()),
                _ => out.copy_from_slice(&value.to_le_bytes()),
            }
        }
        Some(number) if number.is_floating() => {
            let value = number.read(bytes).0.to_f64();
            let exponent = (-64..63).find(|&exponent| value.abs() < 16_f64.powi(exponent)).unwrap_or(63);
            let fraction = (value.abs() / 16_f64.powi(exponent) * 2_f64.powi(56)) as u64;
            out.copy_from_slice(&fraction.to_be_bytes()[..bytes.len()]);
            out[0] = (exponent + 64) as u8 | u8::from(value < 0.0) << 7;
        }
        _ => {}
    }
}
