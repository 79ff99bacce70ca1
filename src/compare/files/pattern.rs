//! What all the differences of one field have in common.

use crate::compare::record::{Cell, Change};
use crate::data::{Decimal, Format, trim_spaces};

/// From the most telling to the least.
const TRAITS: [&str; 12] = [
    "no column or key has this field",
    "the same value in other bytes",
    "sign only",
    "high digits lost",
    "zero in the actual file",
    "padding only",
    "blank in the actual file",
    "letter case only",
    "invalid digits",
    "does not fit the field",
    "cut short",
    "only characters that depend on the code page: check the encodings",
];

#[derive(Clone)]
pub struct Pattern {
    /// Which of [`TRAITS`] have held every time.
    traits: [bool; TRAITS.len()],
    is_all_numbers: bool,
    pub amounts: Option<Amounts>,
}

/// Of the actual value less the expected one, where both are numbers.
#[derive(Clone)]
pub struct Amounts {
    pub total: Decimal,
    pub absolute: Decimal,
    least: Decimal,
    greatest: Decimal,
    /// One in the field's last digit.
    unit: Decimal,
    /// The power of ten that has always made the actual value of the expected one.
    shift: Option<i32>,
}

impl Default for Pattern {
    fn default() -> Self {
        Self { traits: [true; _], is_all_numbers: true, amounts: None }
    }
}

impl Pattern {
    pub fn of(change: &Change) -> Self {
        let (format, numbers) = (change.field.map(|field| &field.format), change.numbers());
        let precision = format.and_then(Format::precision);
        let texts = match change.cells {
            [Cell::Bytes(one), Cell::Bytes(other)] if !change.field.is_some_and(|field| field.is_binary()) => {
                Some((one, other))
            }
            _ => None,
        };
        let number =
            |holds: fn(&Decimal, &Decimal) -> bool| numbers.as_ref().is_some_and(|[one, other]| holds(one, other));
        let text =
            |holds: fn(&[u8], &[u8]) -> bool| numbers.is_none() && texts.is_some_and(|(one, other)| holds(one, other));
        let is_invalid =
            |cell: &Cell| matches!((cell, format), (Cell::Bytes(bytes), Some(format)) if format.value(bytes).is_none());
        let traits = [
            change.field.is_some() && change.cells.contains(&Cell::Absent),
            number(|one, other| one == other),
            number(|one, other| *one == other.negated()),
            number(has_lost_high_digits),
            number(|_, other| other.is_zero()),
            text(|one, other| unpadded(one) == unpadded(other)),
            text(|_, other| unpadded(other).is_empty()),
            text(<[u8]>::eq_ignore_ascii_case),
            precision.is_some() && change.cells.iter().any(is_invalid),
            change.field.is_some() && change.cells.iter().any(|cell| matches!(cell, Cell::Unfit(_))),
            text(|one, other| one.starts_with(trim_spaces(other))),
            text(is_code_page),
        ];
        let amounts = numbers.zip(precision).map(|([expected, actual], precision)| {
            let difference = actual.subtract(&expected);
            let is_shift =
                |&power: &i32| !difference.is_zero() && expected.multiply(&Decimal::new(1, -power)) == actual;
            Amounts {
                shift: (-4..=4).find(is_shift),
                absolute: difference.abs(),
                least: difference.clone(),
                greatest: difference.clone(),
                total: difference,
                unit: Decimal::new(1, precision.scale.into()),
            }
        });
        Self { traits, is_all_numbers: amounts.is_some(), amounts }
    }

    pub fn merge(&mut self, other: Self) {
        self.traits.iter_mut().zip(other.traits).for_each(|(own, other)| *own &= other);
        self.is_all_numbers &= other.is_all_numbers;
        self.amounts = match (self.amounts.take(), other.amounts) {
            (Some(own), Some(other)) => Some(Amounts {
                total: own.total.add(&other.total),
                absolute: own.absolute.add(&other.absolute),
                least: own.least.min(other.least),
                greatest: own.greatest.max(other.greatest),
                shift: own.shift.filter(|_| own.shift == other.shift),
                unit: own.unit,
            }),
            (own, other) => own.or(other),
        };
    }

    pub fn is_unmapped(&self) -> bool {
        self.traits[0]
    }

    /// With `mask`, no amount is given from which a value could be worked out.
    pub fn describe(&self, count: u64, mask: bool) -> Option<String> {
        let shared = TRAITS.iter().zip(self.traits).find(|(_, holds)| *holds).map(|(name, _)| name.to_string());
        let Some(Amounts { least, greatest, unit, shift, .. }) = self.amounts.as_ref().filter(|_| self.is_all_numbers)
        else {
            return shared;
        };
        let (zero, always) = (Decimal::ZERO, if count > 1 { "always " } else { "" });
        let direction = if *greatest < zero { Some("low") } else { (*least > zero).then_some("high") };
        let is_last_digit = least.abs().max(greatest.abs()) <= *unit;
        Some(match (direction, shift) {
            (Some(direction), _) if least == greatest && least.abs() == *unit => format!("{always}{unit} {direction}"),
            (_, Some(shift)) => format!("{always}multiplied by {}", Decimal::new(1, -shift)),
            _ if shared.is_some() => return shared,
            (Some(direction), _) if least == greatest && !mask => format!("{always}{} {direction}", least.abs()),
            _ if is_last_digit => format!("at most {unit} either way: rounding"),
            (direction, _) => format!("{always}{}", direction?),
        })
    }
}

fn has_lost_high_digits(expected: &Decimal, actual: &Decimal) -> bool {
    let [whole, kept] = [expected, actual].map(|value| value.abs().mantissa().unwrap_or(0));
    let is_rest = |power: i128| whole >= power && whole % power == kept;
    kept > 0
        && expected.scale() == actual.scale()
        && std::iter::successors(Some(100_i128), |power| power.checked_mul(10)).any(is_rest)
}

/// Without the spaces, LOW-VALUES and leading zeros that fill a field.
fn unpadded(text: &[u8]) -> &[u8] {
    let start = text.iter().position(|byte| !b" \x000".contains(byte)).unwrap_or(text.len());
    let end = text.iter().rposition(|byte| !b" \0".contains(byte)).map_or(0, |last| last + 1);
    &text[start..end.max(start)]
}

fn is_code_page(one: &[u8], other: &[u8]) -> bool {
    let is_variant = |byte: &u8| !byte.is_ascii() || b"[]^!|\\~$".contains(byte);
    let has_shifts = |text: &[u8]| text.contains(&0x0E) && text.contains(&0x0F);
    has_shifts(one) != has_shifts(other)
        || one.iter().zip(other).all(|(one, other)| {
            one == other || is_variant(one) && is_variant(other) && (one.is_ascii() || other.is_ascii())
        })
}
