//! The shadow of storage: for each byte, the input byte that it copies or the number that it is part of.

use std::ops::Range;

use super::functions::ISO_DATE_LENGTH;
use super::term::{Position, Symbolic, Term, TermId, Terms, Variable};
use crate::data::{NumberEncoding, NumberFormat};

/// Zero for a byte that does not depend on the input.
type Tag = u32;

const STORED: Tag = 1 << 31;
const BYTE_INDEX_BITS: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ByteSource {
    Fixed,
    Input(Position),
    /// Byte `index` of a number that was stored in this format.
    Stored {
        term: TermId,
        format: NumberFormat,
        index: usize,
    },
}

#[derive(Debug, Default)]
pub struct Shadow {
    pub terms: Terms,
    tags: Vec<Tag>,
    /// The first tag of each record that was read, in ascending order.
    records: Vec<(Tag, Position)>,
    next_input_tag: Tag,
    stores: Vec<(TermId, NumberFormat)>,
    /// The tags of records that were written, for when they are read back.
    saved: Vec<Vec<Tag>>,
}

impl Shadow {
    fn tags(&mut self, bytes: Range<usize>) -> &mut [Tag] {
        if self.tags.len() < bytes.end {
            self.tags.resize(bytes.end, 0);
        }
        &mut self.tags[bytes]
    }

    pub fn clear(&mut self, bytes: Range<usize>) {
        let known = self.tags.len();
        self.tags[bytes.start.min(known)..bytes.end.min(known)].fill(0);
    }

    pub fn copy(&mut self, from: Range<usize>, to: usize) {
        self.tags(0..from.end.max(to + from.len())).copy_within(from, to);
    }

    pub fn reverse(&mut self, bytes: Range<usize>) {
        self.tags(bytes).reverse();
    }

    pub fn mark_input(&mut self, bytes: Range<usize>, dataset: usize, record: usize) {
        let first = self.next_input_tag + 1;
        self.records.push((first, Position { dataset, record, offset: 0 }));
        // The gap keeps the bytes of two records from looking adjacent.
        self.next_input_tag = (first + bytes.len() as Tag).min(STORED / 2);
        self.tags(bytes).iter_mut().zip(first..).for_each(|(tag, next)| *tag = next);
    }

    pub fn save(&mut self, bytes: Range<usize>) -> usize {
        let tags = self.tags(bytes).to_vec();
        self.saved.push(tags);
        self.saved.len() - 1
    }

    pub fn restore(&mut self, saved: usize, bytes: Range<usize>) {
        let mut tags = self.saved[saved].clone();
        tags.resize(bytes.len(), 0);
        self.tags(bytes).copy_from_slice(&tags);
    }

    pub fn source(&self, address: usize) -> ByteSource {
        match self.tags.get(address).copied().unwrap_or(0) {
            0 => ByteSource::Fixed,
            tag if tag >= STORED => {
                let (term, format) = self.stores[((tag - STORED) >> BYTE_INDEX_BITS) as usize];
                ByteSource::Stored { term, format, index: (tag % (1 << BYTE_INDEX_BITS)) as usize }
            }
            tag => {
                let (first, record) = self.records[self.records.partition_point(|&(first, _)| first <= tag) - 1];
                ByteSource::Input(Position { offset: (tag - first) as usize, ..record })
            }
        }
    }

    /// The number of a day whose date, at this address, is one of the input or lies a fixed time from it.
    pub fn day(&mut self, address: usize, day: i128) -> Option<Symbolic> {
        let ByteSource::Input(position) = self.source(address) else { return None };
        (self.run_length(address..address + ISO_DATE_LENGTH) == ISO_DATE_LENGTH).then_some(())?;
        let moved =
            self.terms.input(Variable { position, format: NumberFormat::zoned(4, 0, true), moves_date: true }, 0);
        let day = self.terms.constant(day);
        Some(Symbolic { term: self.terms.make(Term::Sum(moved, day))?, scale: 0 })
    }

    /// How many bytes from here on come from one source, in their order.
    fn run_length(&self, bytes: Range<usize>) -> usize {
        let tag = |address: usize| self.tags.get(address).copied().unwrap_or(0);
        let step = Tag::from(tag(bytes.start) != 0);
        bytes.clone().zip(0..).take_while(|&(address, index)| tag(address) == tag(bytes.start) + index * step).count()
    }

    /// Notes that a number was stored. `mantissa` is what the bytes now hold.
    pub fn store(
        &mut self,
        bytes: Range<usize>,
        number: Option<Symbolic>,
        format: NumberFormat,
        rounded: bool,
        mantissa: i128,
    ) {
        let fitted = number.filter(|_| !format.is_floating()).and_then(|number| {
            let mut term = self.terms.rescale(number, format.scale.into(), rounded)?.term;
            if self.terms.value(term) < 0 && !format.signed {
                term = self.terms.make(Term::Magnitude(term))?;
            }
            if self.terms.value(term).abs() > mantissa.abs() + 1 {
                term = self.terms.with_power(Term::Remainder, term, format.digits.into())?;
            }
            Some(term).filter(|&term| !self.terms.is_constant(term))
        });
        let Some(term) = fitted else { return self.clear(bytes) };
        let first = STORED + ((self.stores.len() as Tag) << BYTE_INDEX_BITS);
        self.stores.push((term, format));
        self.tags(bytes).iter_mut().zip(first..).for_each(|(tag, next)| *tag = next);
    }

    /// The number in these bytes, if it depends on the input. `mantissa` is what they hold.
    pub fn load(
        &mut self,
        memory: &[u8],
        bytes: Range<usize>,
        format: NumberFormat,
        mantissa: i128,
    ) -> Option<Symbolic> {
        let is_whole = self.run_length(bytes.clone()) == bytes.len();
        let term = match self.source(bytes.start) {
            _ if format.is_floating() => return None,
            ByteSource::Fixed if is_whole => return None,
            ByteSource::Input(position) if is_whole => {
                self.terms.input(Variable { position, format, moves_date: false }, mantissa)
            }
            ByteSource::Stored { term, format: stored, index: 0 }
                if is_whole && stored == NumberFormat { scale: stored.scale, ..format } =>
            {
                term
            }
            _ if matches!(format.encoding, NumberEncoding::Zoned(_)) && !format.signed => self.digits(memory, bytes)?,
            _ => return None,
        };
        Some(Symbolic { term, scale: format.scale.into() })
    }

    /// The whole number that some digits spell, wherever each of them came from.
    pub fn digits(&mut self, memory: &[u8], mut bytes: Range<usize>) -> Option<TermId> {
        let mut total = self.terms.constant(0);
        while !bytes.is_empty() {
            let length = self.run_length(bytes.clone()).min(30);
            let format = NumberFormat::zoned(length as u8, 0, false);
            let value = format.read(&memory[bytes.start..bytes.start + length]).0.mantissa()?;
            let part = match self.source(bytes.start) {
                ByteSource::Input(position) => {
                    self.terms.input(Variable { position, format, moves_date: false }, value)
                }
                ByteSource::Stored { term, format, index }
                    if format.is_zoned() && format.length() == usize::from(format.digits) =>
                {
                    let magnitude = self.terms.make(Term::Magnitude(term))?;
                    let high =
                        self.terms.with_power(Term::Quotient, magnitude, (format.length() - index - length) as i32)?;
                    self.terms.with_power(Term::Remainder, high, length as i32)?
                }
                _ => self.terms.constant(value),
            };
            let shifted = self.terms.with_power(Term::Product, total, length as i32)?;
            total = self.terms.make(Term::Sum(shifted, part))?;
            bytes.start += length;
        }
        Some(total)
    }
}
