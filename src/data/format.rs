//! What kind of value a run of bytes holds, and how to show it to a person.

use std::fmt::Write;
use std::sync::Arc;

use super::decimal::Decimal;
use super::edit::EditMask;
use super::number::NumberFormat;
use super::trim_spaces;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Format {
    Group,
    Text {
        justified: bool,
    },
    /// PIC N and G: Shift-JIS, two bytes for each character.
    National {
        justified: bool,
    },
    /// The expanded PICTURE.
    EditedText(Arc<[u8]>),
    Number(NumberFormat),
    EditedNumber(Arc<EditMask>),
}

impl Format {
    pub const TEXT: Self = Self::Text { justified: false };

    #[inline]
    pub fn number(&self) -> Option<NumberFormat> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }

    /// The digits, scale and sign that a number keeps when it is stored here.
    pub fn precision(&self) -> Option<NumberFormat> {
        match self {
            Self::EditedNumber(mask) => {
                Some(NumberFormat::zoned(mask.digits as u8, mask.scale as i8, mask.is_signed()))
            }
            _ => self.number(),
        }
    }

    /// The number in a numeric or edited field, if the bytes are a valid one.
    pub fn value(&self, bytes: &[u8]) -> Option<Decimal> {
        match self {
            Self::Number(number) => number.decode(bytes),
            Self::EditedNumber(mask) if bytes.len() == mask.length() => {
                let (value, mut again) = (mask.read(bytes), bytes.to_vec());
                mask.edit(&value, value.is_negative(), &mut again);
                (again == bytes).then_some(value)
            }
            _ => None,
        }
    }

    /// The value for a person. Bytes that are no valid value are shown as bytes, never as zero.
    pub fn show(&self, bytes: &[u8]) -> String {
        match self {
            Self::Number(number) => match number.decode(bytes) {
                Some(value) if value.is_zero() && number.has_minus(bytes) => format!("-{value}"),
                Some(value) => value.to_string(),
                None if number.is_zoned() => format!("'{}'", printable(bytes)),
                None => format!("X'{}'", hex(bytes)),
            },
            Self::National { .. } => format!("'{}'", encoding_rs::SHIFT_JIS.decode_without_bom_handling(bytes).0),
            _ => format!("'{}'", printable(bytes)),
        }
    }

    /// The value of a record's field, without padding. Where it does not tell what the bytes are, they follow it.
    pub fn show_exactly(&self, bytes: &[u8]) -> String {
        let shown = self.show(if self.precision().is_some() { bytes } else { trim_spaces(bytes) });
        let is_unusual = |number: &NumberFormat| {
            !number.is_floating() && number.decode(bytes).is_some_and(|value| number.to_bytes(&value) != bytes)
        };
        match self {
            Self::Number(number) if is_unusual(number) && number.is_zoned() => {
                format!("{shown} ('{}')", printable(bytes))
            }
            Self::Number(number) if is_unusual(number) => format!("{shown} (X'{}')", hex(bytes)),
            Self::National { .. }
                if shown.contains(|it: char| it.is_control() || it == char::REPLACEMENT_CHARACTER) =>
            {
                format!("X'{}'", hex(bytes))
            }
            _ => shown,
        }
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02X}");
        text
    })
}

/// Text as it is, with `\xNN` for each byte that is not printable UTF-8.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    let escape = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect::<String>();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() {
                true => text.push_str(&escape(character.encode_utf8(&mut [0; 4]).as_bytes())),
                false => text.push(character),
            }
        }
        text.push_str(&escape(chunk.invalid()));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::number::NumberEncoding;

    #[test]
    fn bytes_that_are_not_the_preferred_form_of_their_value_are_shown() {
        let zoned = NumberFormat::zoned(3, 1, true);
        let shown = [b"12C", b"123", b"00}"].map(|bytes| Format::Number(zoned).show_exactly(bytes));
        assert_eq!(shown, ["12.3", "12.3 ('123')", "-0.0 ('00}')"]);
        let packed = Format::Number(NumberFormat { encoding: NumberEncoding::Packed, ..zoned });
        assert_eq!([b"\x12\x3C", b"\x12\x3F"].map(|bytes| packed.show_exactly(bytes)), ["12.3", "12.3 (X'123F')"]);
        assert_eq!(Format::National { justified: false }.show_exactly(b"\xFF\xFF"), "X'FFFF'");
        assert_eq!(Format::TEXT.show_exactly(b"A\0 "), "'A\\x00'");
    }
}
