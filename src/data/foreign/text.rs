//! The characters of one field, in some encoding.

use std::borrow::Cow;

use crate::data::{Field, Format, hex};
use crate::encoding::{Encoding, JapanesePage};

const HIGH_VALUE: u8 = 0xFF;

/// How one side of a conversion stores characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Charset {
    pub text: Encoding,
    /// For PIC N and G.
    pub wide: Encoding,
}

impl Charset {
    pub fn native(text: Encoding) -> Self {
        Self { text, wide: Encoding::SHIFT_JIS }
    }

    pub fn foreign(text: Encoding) -> Self {
        Self { text, wide: if text.is_ebcdic() { Encoding::Japanese(JapanesePage::Cp930) } else { text } }
    }

    pub fn of(self, field: &Field) -> Encoding {
        if is_wide(field) { self.wide } else { self.text }
    }

    /// The text without its padding. HIGH-VALUES are `ÿ`. The error shows bytes that are no text.
    pub fn read<'a>(self, field: &Field, bytes: &'a [u8]) -> Result<Cow<'a, str>, String> {
        let text = match self.of(field) {
            _ if bytes.iter().all(|&byte| byte == HIGH_VALUE) => Some("ÿ".repeat(bytes.len()).into()),
            Encoding::Japanese(page) if is_wide(field) => {
                Some(page.decode(bytes, true).into()).filter(|text: &Cow<str>| !text.contains('\u{FFFD}'))
            }
            encoding => encoding.read(bytes),
        };
        Ok(match text.ok_or_else(|| format!("X'{}'", hex(bytes)))? {
            Cow::Borrowed(text) => unpadded(field, text).into(),
            Cow::Owned(text) => unpadded(field, &text).to_owned().into(),
        })
    }

    /// Stores the text with its padding, if the field can hold it.
    pub fn write(self, field: &Field, text: &str, out: &mut [u8]) -> Option<()> {
        let encoded = |text| match self.of(field) {
            Encoding::Japanese(page) if is_wide(field) => page.encode(text, true).map(Cow::Owned),
            encoding => encoding.write(text),
        };
        let text = unpadded(field, text);
        if text.len() == 2 * out.len() && text.chars().all(|character| character == 'ÿ') {
            out.fill(HIGH_VALUE);
            return Some(());
        }
        let (bytes, space) = (encoded(text)?, encoded(if is_wide(field) { "\u{3000}" } else { " " })?);
        let room = out.len().checked_sub(bytes.len())?;
        let (own, padding) = match is_justified(field) {
            true => Some(out.split_at_mut(room)).map(|(padding, own)| (own, padding))?,
            false => out.split_at_mut(bytes.len()),
        };
        own.copy_from_slice(&bytes);
        padding.iter_mut().zip(space.iter().cycle()).for_each(|(byte, space)| *byte = *space);
        Some(())
    }
}

pub fn is_wide(field: &Field) -> bool {
    matches!(field.format, Format::National { .. })
}

fn is_justified(field: &Field) -> bool {
    matches!(field.format, Format::Text { justified: true } | Format::National { justified: true })
}

fn unpadded<'a>(field: &Field, text: &'a str) -> &'a str {
    let is_padding = |character| character == ' ' || character == '\u{3000}' && is_wide(field);
    if is_justified(field) { text.trim_start_matches(is_padding) } else { text.trim_end_matches(is_padding) }
}
