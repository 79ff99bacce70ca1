//! From a PICTURE and its clauses to a [`Format`].

use std::sync::Arc;

use super::edit::EditMask;
use super::format::Format;
use super::number::{NumberEncoding, NumberFormat};
use crate::syntax::ast::{Entry, SignClause, Usage};

const MAX_DIGITS: usize = 38;
const MAX_EDITED_LENGTH: usize = 65_535;

/// The characters that SPECIAL-NAMES can change, and whose editing uses them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbols {
    pub currency: u8,
    pub decimal_point: u8,
    /// With the defects that `docs/cobol.md` lists.
    pub edits_as_gnucobol: bool,
}

impl Default for Symbols {
    fn default() -> Self {
        Self { currency: b'$', decimal_point: b'.', edits_as_gnucobol: false }
    }
}

impl Symbols {
    pub fn separator(self) -> u8 {
        if self.decimal_point == b'.' { b',' } else { b'.' }
    }
}

/// The format and length of an elementary item, or what is wrong with it.
pub fn describe(entry: &Entry, usage: Usage, sign: SignClause, symbols: Symbols) -> Result<(Format, usize), String> {
    let number = |format: NumberFormat| Ok((Format::Number(format), format.length()));
    let floating = |digits, encoding| NumberFormat { digits, scale: 0, signed: true, encoding };
    let encoding = match usage {
        Usage::Index => return number(NumberFormat::INDEX),
        Usage::Pointer => return number(NumberFormat::POINTER),
        Usage::Float => return number(floating(6, NumberEncoding::Float)),
        Usage::Double => return number(floating(15, NumberEncoding::Double)),
        Usage::Display => NumberEncoding::Zoned(sign),
        Usage::Packed => NumberEncoding::Packed,
        Usage::Binary => NumberEncoding::Binary,
        Usage::NativeBinary => NumberEncoding::NativeBinary,
    };
    let text = entry.picture.as_deref().ok_or("this item has no PICTURE")?;
    let runs = runs(text, symbols).ok_or_else(|| format!("PICTURE {text} is not valid"))?;
    let count =
        |wanted: &[u8]| runs.iter().filter(|(symbol, _)| wanted.contains(symbol)).map(|run| run.1).sum::<usize>();
    let total: usize = runs.iter().map(|run| run.1).sum();
    let is_numeric = count(b"9SVP") == total;
    if !is_numeric && usage != Usage::Display {
        return Err(format!("PICTURE {text} does not fit this USAGE"));
    }
    if count(b"N") > 0 {
        return Ok((Format::National { justified: entry.justified }, total * 2));
    }
    if !is_numeric && count(b"XA9") == total {
        return Ok((Format::Text { justified: entry.justified }, total));
    }
    if total > MAX_EDITED_LENGTH {
        return Err(format!("PICTURE {text} is too long"));
    }
    let expanded: Vec<u8> = runs.iter().flat_map(|&(symbol, times)| std::iter::repeat_n(symbol, times)).collect();
    if count(b"XA") > 0 {
        return Ok((Format::EditedText(expanded.into()), total));
    }
    let mask = EditMask::new(expanded, symbols, entry.blank_when_zero);
    let limit = if matches!(usage, Usage::Binary | Usage::NativeBinary) { 18 } else { MAX_DIGITS };
    if !(1..=limit).contains(&mask.digits) || count(b"P") > MAX_DIGITS {
        return Err(format!("PICTURE {text} must have from 1 to {limit} digits"));
    }
    if is_numeric && !entry.blank_when_zero {
        return number(NumberFormat {
            digits: mask.digits as u8,
            scale: mask.scale as i8,
            signed: count(b"S") > 0,
            encoding,
        });
    }
    let length = mask.length();
    Ok((Format::EditedNumber(Arc::new(mask)), length))
}

/// Each symbol with its repeat count. The currency is `$`, the decimal point `.`, CR is `C`, DB is `D` and G is `N`.
fn runs(text: &str, symbols: Symbols) -> Option<Vec<(u8, usize)>> {
    let mut runs = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let width = if rest.starts_with("CR") || rest.starts_with("DB") { 2 } else { first.len_utf8() };
        let symbol = match u8::try_from(first) {
            Ok(byte) if width == 2 && byte.is_ascii() => byte,
            Ok(byte) if byte == symbols.currency.to_ascii_uppercase() => b'$',
            Ok(byte) if byte == symbols.decimal_point => b'.',
            Ok(byte) if byte == symbols.separator() => b',',
            // Japanese machines show the currency sign as a yen, which has the code of a backslash.
            Ok(b'\\' | b'$') => b'$',
            Ok(b'G') => b'N',
            Ok(byte) if b"9SVPXANZ*+-B0/".contains(&byte) => byte,
            _ => return None,
        };
        rest = &rest[width..];
        let mut times = 1;
        if let Some(inside) = rest.strip_prefix('(') {
            let (count, after) = inside.split_once(')')?;
            (times, rest) = (count.parse::<u32>().ok().filter(|&times| times > 0)? as usize, after);
        }
        runs.push((symbol, times));
    }
    Some(runs)
}
