//! Numbers in storage: zoned, packed, binary and floating point.

use serde::Serialize;

use super::decimal::{Decimal, Rounding, power_of_ten};
use crate::syntax::ast::SignClause;

const POSITIVE_PUNCH: &[u8; 10] = b"{ABCDEFGHI";
const NEGATIVE_PUNCH: &[u8; 10] = b"}JKLMNOPQR";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct NumberFormat {
    /// Stored digits: a P is not one.
    pub digits: u8,
    pub scale: i8,
    pub signed: bool,
    pub encoding: NumberEncoding,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NumberEncoding {
    Zoned(SignClause),
    Packed,
    /// Big-endian, and cut to its digits.
    Binary,
    /// Little-endian, and as large as its bytes allow.
    NativeBinary,
    Float,
    Double,
}

impl NumberFormat {
    pub const INDEX: Self = Self { digits: 9, scale: 0, signed: true, encoding: NumberEncoding::NativeBinary };
    pub const POINTER: Self = Self { digits: 18, scale: 0, signed: false, encoding: NumberEncoding::NativeBinary };

    pub const fn zoned(digits: u8, scale: i8, signed: bool) -> Self {
        Self { digits, scale, signed, encoding: NumberEncoding::Zoned(SignClause { leading: false, separate: false }) }
    }

    #[inline]
    pub fn length(self) -> usize {
        let digits = usize::from(self.digits);
        match self.encoding {
            NumberEncoding::Zoned(sign) => digits + usize::from(self.signed && sign.separate),
            NumberEncoding::Packed => digits / 2 + 1,
            NumberEncoding::Binary | NumberEncoding::NativeBinary if digits <= 4 => 2,
            NumberEncoding::Binary | NumberEncoding::NativeBinary if digits <= 9 => 4,
            NumberEncoding::Float => 4,
            _ => 8,
        }
    }

    /// The clauses that declare an item of this format.
    pub fn clauses(self) -> String {
        let run = |symbol: char, count: i32| if count > 0 { format!("{symbol}({count})") } else { String::new() };
        let (digits, scale) = (i32::from(self.digits), i32::from(self.scale));
        let whole = run('9', digits - scale.max(0)) + &run('P', -scale);
        let decimals = if scale > 0 {
            format!("V{}{}", run('P', scale - digits), run('9', scale.min(digits)))
        } else {
            String::new()
        };
        let usage = match self.encoding {
            NumberEncoding::Float => return "COMP-1".into(),
            NumberEncoding::Double => return "COMP-2".into(),
            NumberEncoding::Packed => "COMP-3",
            NumberEncoding::Binary => "COMP",
            NumberEncoding::NativeBinary => "COMP-5",
            NumberEncoding::Zoned(sign) if self.signed => {
                [["TRAILING", "TRAILING SEPARATE"], ["LEADING", "LEADING SEPARATE"]][usize::from(sign.leading)]
                    [usize::from(sign.separate)]
            }
            NumberEncoding::Zoned(_) => "DISPLAY",
        };
        format!("PIC {}{whole}{decimals} {usage}", if self.signed { "S" } else { "" })
    }

    #[inline]
    pub fn is_zoned(self) -> bool {
        matches!(self.encoding, NumberEncoding::Zoned(_))
    }

    #[inline]
    pub fn is_floating(self) -> bool {
        matches!(self.encoding, NumberEncoding::Float | NumberEncoding::Double)
    }

    /// The largest mantissa that the PICTURE allows.
    #[inline]
    pub fn max(self) -> i128 {
        power_of_ten(self.digits.into()).map_or(i128::MAX, |limit| limit - 1)
    }

    pub fn min(self) -> i128 {
        if self.signed { -self.max() } else { 0 }
    }

    /// The largest mantissa that is stored without a size error.
    #[inline]
    pub fn capacity(self) -> i128 {
        match self.encoding {
            NumberEncoding::NativeBinary => (1 << (self.length() * 8 - usize::from(self.signed))) - 1,
            _ => self.max(),
        }
    }

    /// Whether a value that has this format's scale is stored without losing its high digits.
    #[inline]
    pub fn holds(self, value: &Decimal) -> bool {
        self.is_floating()
            || value.mantissa().is_some_and(|mantissa| mantissa.unsigned_abs() <= self.capacity() as u128)
    }

    /// The value, if every digit and the sign are valid.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> Option<Decimal> {
        let (value, valid) = self.read(bytes);
        valid.then_some(value)
    }

    /// The value as the runtime would take it, and whether the bytes are valid.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> (Decimal, bool) {
        if bytes.len() != self.length() {
            return (Decimal::ZERO, false);
        }
        let (mantissa, valid) = match self.encoding {
            NumberEncoding::Zoned(sign) => self.read_zoned(bytes, sign),
            NumberEncoding::Packed => self.read_packed(bytes),
            NumberEncoding::Binary => (self.read_binary(bytes.iter()), true),
            NumberEncoding::NativeBinary => (self.read_binary(bytes.iter().rev()), true),
            NumberEncoding::Float | NumberEncoding::Double => return read_floating(bytes),
        };
        (Decimal::new(mantissa, self.scale.into()), valid)
    }

    /// What GnuCOBOL 3.1 compares in place of a zoned number that does not start with a digit. Only its sign is right.
    #[cold]
    pub fn compared_if_invalid(self, bytes: &[u8], is_among_integers: bool) -> Option<Decimal> {
        let first = *bytes.first().filter(|it| self.is_zoned() && !it.is_ascii_digit() && !self.read(bytes).1)?;
        // A space counts as a negative digit, where 64 bits with a sign take the sum.
        let is_negative = first == 0 || first < b'0' && is_among_integers && self.digits <= 18;
        let beyond = self.max().saturating_add(1);
        Some(Decimal::new(if is_negative { -beyond } else { beyond }, self.scale.into()))
    }

    #[inline]
    fn read_zoned(self, bytes: &[u8], sign: SignClause) -> (i128, bool) {
        if !self.signed {
            return read_digits(0, bytes);
        }
        let Some((&mark, others)) = (if sign.leading { bytes.split_first() } else { bytes.split_last() }) else {
            return (0, false);
        };
        let (digit, negative, marked) = match mark {
            b'+' | b'-' if sign.separate => (0, mark == b'-', true),
            _ if sign.separate => (0, false, false),
            b'0'..=b'9' => (mark - b'0', false, true),
            b'{' | b'}' => (0, mark == b'}', true),
            b'A'..=b'I' => (mark - b'A' + 1, false, true),
            b'J'..=b'R' => (mark - b'J' + 1, true, true),
            _ => (0, false, false),
        };
        let (mut magnitude, valid) = read_digits(if sign.leading { digit } else { 0 }, others);
        if !sign.leading && !sign.separate {
            magnitude = magnitude.wrapping_mul(10).wrapping_add(digit.into());
        }
        (if negative { magnitude.wrapping_neg() } else { magnitude }, valid && marked)
    }

    #[inline]
    fn read_packed(self, bytes: &[u8]) -> (i128, bool) {
        let Some((&last, pairs)) = bytes.split_last() else { return (0, false) };
        let mut valid = last >> 4 < 10 && (last & 15 == 15 || self.signed && matches!(last & 15, 12 | 13));
        let mut magnitude = 0_i128;
        for &pair in pairs {
            valid &= pair >> 4 < 10 && pair & 15 < 10;
            magnitude = magnitude.wrapping_mul(100).wrapping_add(i128::from((pair >> 4) * 10 + (pair & 15)));
        }
        magnitude = magnitude.wrapping_mul(10).wrapping_add((last >> 4).into());
        (if self.signed && last & 15 == 13 { magnitude.wrapping_neg() } else { magnitude }, valid)
    }

    #[inline]
    fn read_binary<'a>(self, high_first: impl Iterator<Item = &'a u8>) -> i128 {
        let bits = high_first.fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - self.length() * 8;
        if self.signed { (((bits << unused) as i64) >> unused).into() } else { bits.into() }
    }

    /// Gives the plus sign to a signed zoned number that has a bare digit in its place.
    #[inline]
    pub fn punch_sign(self, bytes: &mut [u8]) {
        if let (true, NumberEncoding::Zoned(SignClause { leading, separate: false })) = (self.signed, self.encoding)
            && let Some(mark @ b'0'..=b'9') = if leading { bytes.first_mut() } else { bytes.last_mut() }
        {
            *mark = POSITIVE_PUNCH[usize::from(*mark - b'0')];
        }
    }

    /// Whether the bytes hold a minus sign, as they can even when the value is zero.
    pub fn has_minus(self, bytes: &[u8]) -> bool {
        let mark = |leading| if leading { bytes.first() } else { bytes.last() }.copied().unwrap_or(0);
        match self.encoding {
            _ if !self.signed => false,
            NumberEncoding::Zoned(sign) if sign.separate => mark(sign.leading) == b'-',
            NumberEncoding::Zoned(sign) => NEGATIVE_PUNCH.contains(&mark(sign.leading)),
            NumberEncoding::Packed => mark(false) & 15 == 13,
            _ => self.read(bytes).0.is_negative(),
        }
    }

    /// Stores a value as MOVE does: extra digits at both ends are lost.
    #[inline]
    pub fn encode(self, value: &Decimal, out: &mut [u8]) {
        self.encode_signed(value, value.is_negative(), out);
    }

    /// The sign is given apart, because it survives when all the digits are lost.
    pub fn encode_signed(self, value: &Decimal, negative: bool, out: &mut [u8]) {
        let negative = negative && self.signed;
        let magnitude = |digits: usize| value.round(self.scale.into(), Rounding::Truncate).low_digits(digits);
        let signed = |magnitude: i128| if negative { -magnitude } else { magnitude };
        let length = out.len();
        match self.encoding {
            NumberEncoding::Zoned(sign) => self.write_zoned(magnitude(self.digits.into()), negative, sign, out),
            NumberEncoding::Packed => {
                let mut digits = [b'0'; 40];
                let digits = &mut digits[..length * 2];
                write_digits(magnitude(self.digits.into()), &mut digits[..length * 2 - 1]);
                digits[length * 2 - 1] = [[15, 15], [12, 13]][usize::from(self.signed)][usize::from(negative)];
                for (byte, pair) in out.iter_mut().zip(digits.chunks_exact(2)) {
                    *byte = pair[0] << 4 | pair[1] & 15;
                }
            }
            NumberEncoding::Binary => {
                out.copy_from_slice(&signed(magnitude(self.digits.into())).to_be_bytes()[16 - length..])
            }
            NumberEncoding::NativeBinary => out.copy_from_slice(&signed(magnitude(38)).to_le_bytes()[..length]),
            NumberEncoding::Float => out.copy_from_slice(&(value.to_f64_toward_zero() as f32).to_le_bytes()),
            NumberEncoding::Double => out.copy_from_slice(&value.to_f64_toward_zero().to_le_bytes()),
        }
    }

    #[inline]
    fn write_zoned(self, magnitude: i128, negative: bool, sign: SignClause, out: &mut [u8]) {
        let first_digit = usize::from(self.signed && sign.separate && sign.leading);
        write_digits(magnitude, &mut out[first_digit..first_digit + usize::from(self.digits)]);
        if let Some(mark) = if sign.leading { out.first_mut() } else { out.last_mut() }.filter(|_| self.signed) {
            *mark = match (sign.separate, negative) {
                (true, true) => b'-',
                (true, false) => b'+',
                (false, true) => NEGATIVE_PUNCH[usize::from(*mark - b'0')],
                (false, false) => POSITIVE_PUNCH[usize::from(*mark - b'0')],
            };
        }
    }

    pub fn to_bytes(self, value: &Decimal) -> Vec<u8> {
        let mut bytes = vec![0; self.length()];
        self.encode(value, &mut bytes);
        bytes
    }
}

#[cold]
fn read_floating(bytes: &[u8]) -> (Decimal, bool) {
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    let value = if bytes.len() == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
    (Decimal::from_f64(value), value.is_finite())
}

#[inline]
fn read_digits(first: u8, digits: &[u8]) -> (i128, bool) {
    let valid = digits.iter().all(u8::is_ascii_digit);
    let (short, rest) = digits.split_at(digits.len().min(17));
    let start = short.iter().fold(u64::from(first), |sum, digit| sum * 10 + u64::from(digit & 15));
    (rest.iter().fold(start.into(), |sum: i128, digit| sum.wrapping_mul(10).wrapping_add((digit & 15).into())), valid)
}

/// The low digits of a number that is not negative, in ASCII.
#[inline]
pub fn write_digits(magnitude: i128, out: &mut [u8]) {
    const CHUNK: usize = 18;
    let mut rest = magnitude.unsigned_abs();
    for chunk in out.rchunks_mut(CHUNK) {
        // Division of 64 bits is many times faster than that of 128.
        let unit = 10_u128.pow(CHUNK as u32);
        let mut part;
        (rest, part) = if rest < unit { (0, rest as u64) } else { (rest / unit, (rest % unit) as u64) };
        for digit in chunk.iter_mut().rev() {
            *digit = b'0' + (part % 10) as u8;
            part /= 10;
        }
    }
}
