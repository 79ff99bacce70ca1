//! What MOVE does to bytes.

use super::decimal::{Decimal, Rounding};
use super::edit::EditMask;
use super::format::Format;
use super::number::{NumberEncoding, NumberFormat, write_digits};
use crate::encoding::{WIDE_SPACE, widen};
use crate::syntax::ast::{Literal, SignClause};

/// How a MOVE between two formats works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// The bytes are copied as they are, cut or padded with spaces on the side that is not aligned.
    Bytes { align_right: bool },
    /// The value is aligned on the decimal point.
    Value,
    /// The characters change on the way.
    Characters,
}

impl Transfer {
    #[inline]
    pub fn between(from: &Format, to: &Format) -> Self {
        match (from, to) {
            (Format::Number(number), Format::Text { .. })
                if number.signed || !number.is_zoned() || number.scale < 0 =>
            {
                Self::Characters
            }
            (_, Format::Text { justified }) => Self::Bytes { align_right: *justified },
            (Format::Group, _) | (_, Format::Group) => Self::Bytes { align_right: false },
            (_, Format::Number(_) | Format::EditedNumber(_)) => Self::Value,
            _ => Self::Characters,
        }
    }

    /// For a byte copy: where it starts in the source and in the target, and its length.
    #[inline]
    pub fn overlap(align_right: bool, source_length: usize, target_length: usize) -> (usize, usize, usize) {
        let length = source_length.min(target_length);
        if align_right { (source_length - length, target_length - length, length) } else { (0, 0, length) }
    }
}

pub fn convert(source: &[u8], from: &Format, target: &mut [u8], to: &Format) {
    match Transfer::between(from, to) {
        Transfer::Bytes { align_right } => place(source, target, align_right, b" "),
        Transfer::Value => {
            let value = from.value_moved_to(to, source);
            let negative = value.is_negative() || from.has_minus(source);
            to.store(&value, negative, target);
        }
        Transfer::Characters => {
            let digits = from.number().map(|number| number.characters(source));
            let source = digits.as_deref().unwrap_or(source);
            match to {
                Format::EditedText(mask) => edit_text(source, mask, target),
                Format::National { justified } if matches!(from, Format::National { .. }) => {
                    place(source, target, *justified, &WIDE_SPACE);
                }
                Format::National { justified } => place(&widen(source), target, *justified, &WIDE_SPACE),
                _ => place(source, target, *to == Format::Text { justified: true }, b" "),
            }
        }
    }
}

impl Format {
    /// The number that this field gives when it is moved to a numeric one.
    pub fn sending_value(&self, bytes: &[u8]) -> Decimal {
        match self {
            Self::Number(number) => number.read(bytes).0,
            Self::EditedNumber(mask) => mask.read(bytes),
            // GnuCOBOL reads a sign and a decimal point, passes over spaces and commas, and gives zero for other text.
            _ => {
                let text: String =
                    bytes.iter().filter(|byte| !b" ,".contains(byte)).map(|&byte| char::from(byte)).collect();
                text.parse().unwrap_or(Decimal::ZERO)
            }
        }
    }

    /// Whether a numeric or edited field has a minus sign, as it can even when the value is zero.
    pub fn has_minus(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Number(number) => number.has_minus(bytes),
            Self::EditedNumber(_) => EditMask::has_minus(bytes),
            _ => false,
        }
    }

    /// When text goes to a zoned field, GnuCOBOL looks only at the part that fills the field.
    pub fn value_moved_to(&self, target: &Self, mut bytes: &[u8]) -> Decimal {
        let Some(number) = target.number().filter(|number| number.is_zoned() && self.precision().is_none()) else {
            return self.sending_value(bytes);
        };
        let positions: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect();
        let point = memchr::memchr(b'.', bytes).unwrap_or(bytes.len());
        let whole = positions.partition_point(|&at| at < point) as isize;
        let after = |count: isize| positions.get(usize::try_from(count - 1).ok()?).map(|at| at + 1);
        let lost: &[u8] = if bytes.trim_ascii_start().starts_with(b"-") { b"-1" } else { b"1" };
        let end = whole + isize::from(number.scale);
        bytes = &bytes[..after(end).unwrap_or(bytes.len())];
        let Some(start) = after(end - isize::from(number.digits)).filter(|_| number.scale >= 0) else {
            return self.sending_value(bytes);
        };
        self.sending_value(&[lost, &bytes[start..]].concat())
    }

    /// Stores a number in a numeric or edited field.
    #[inline]
    pub fn store(&self, value: &Decimal, negative: bool, target: &mut [u8]) {
        match self {
            Self::Number(number) => number.encode_signed(value, negative, target),
            Self::EditedNumber(mask) => mask.edit(value, negative, target),
            _ => write_digits(value.round(0, Rounding::Truncate).low_digits(target.len()), target),
        }
    }
}

impl NumberFormat {
    /// The characters that a number shows when it is used as text: its digits, with a zero for each P at the end.
    pub fn characters(self, bytes: &[u8]) -> Vec<u8> {
        if self.is_zoned() && !self.signed && self.scale >= 0 {
            return bytes.to_vec();
        }
        let scale = self.scale.max(0);
        Self::zoned(self.digits + (scale - self.scale) as u8, scale, false).to_bytes(&self.read(bytes).0)
    }
}

fn place(source: &[u8], target: &mut [u8], align_right: bool, pad: &[u8]) {
    let (from, to, length) = Transfer::overlap(align_right, source.len(), target.len());
    repeat(pad, target);
    target[to..to + length].copy_from_slice(&source[from..from + length]);
}

#[inline]
fn repeat(pattern: &[u8], target: &mut [u8]) {
    match pattern {
        [byte] => target.fill(*byte),
        _ => target.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, next)| *byte = *next),
    }
}

fn edit_text(source: &[u8], mask: &[u8], target: &mut [u8]) {
    let mut source = source.iter();
    for (byte, &symbol) in target.iter_mut().zip(mask) {
        *byte = match symbol {
            b'B' => b' ',
            b'0' | b'/' => symbol,
            _ => source.next().copied().unwrap_or(b' '),
        };
    }
}

/// Moves a figurative constant, or ALL and a literal.
#[inline]
pub fn fill(pattern: &[u8], target: &mut [u8], to: &Format) {
    match (to, pattern) {
        (Format::Number(_) | Format::EditedNumber(_), b"0") => to.store(&Decimal::ZERO, false, target),
        (Format::Number(_) | Format::EditedNumber(_), _) if pattern.iter().all(u8::is_ascii_digit) => {
            let precision = to.precision().unwrap_or(NumberFormat::INDEX);
            let mut digits = vec![0; precision.digits.into()];
            repeat(pattern, &mut digits);
            convert(
                &digits,
                &Format::Number(NumberFormat::zoned(precision.digits, precision.scale, false)),
                target,
                to,
            );
        }
        (Format::EditedText(mask), _) => edit_text(&pattern.repeat(target.len()), mask, target),
        (Format::National { .. }, _) => repeat(&widen(pattern), target),
        _ => repeat(pattern, target),
    }
}

/// The bytes of a literal, with their format. A figurative constant has none: its bytes repeat.
pub fn literal_bytes(literal: &Literal) -> (Vec<u8>, Option<Format>) {
    let repeated = |byte| (vec![byte], None);
    match literal {
        Literal::Number(text) => {
            let signed = text.starts_with(['+', '-']);
            let mut bytes = text.as_bytes().to_vec();
            let point = bytes.iter().position(|byte| matches!(byte, b'.' | b','));
            let scale = point.map_or(0, |point| (bytes.len() - point - 1).min(38)) as i8;
            bytes.retain(|byte| !matches!(byte, b'.' | b','));
            bytes.truncate(38 + usize::from(signed));
            let encoding = NumberEncoding::Zoned(SignClause { leading: true, separate: true });
            let digits = (bytes.len() - usize::from(signed)) as u8;
            (bytes, Some(Format::Number(NumberFormat { digits, scale, signed, encoding })))
        }
        Literal::Text(bytes) => (bytes.clone(), Some(Format::TEXT)),
        Literal::National(bytes) => (bytes.clone(), Some(Format::National { justified: false })),
        Literal::All(bytes) => (bytes.clone(), None),
        Literal::Zero => repeated(b'0'),
        Literal::Space => repeated(b' '),
        Literal::HighValue => repeated(0xFF),
        Literal::LowValue => repeated(0),
        Literal::Quote => repeated(b'"'),
        Literal::Null => (vec![b'0'], Some(Format::Number(NumberFormat::zoned(1, 0, false)))),
    }
}
