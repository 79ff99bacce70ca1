//! Direct substitution: writes wanted text at the input bytes that an operand was copied from.

use rand::Rng;

use crate::data::trim_spaces;
use crate::design::Random;
use crate::design::domain::Domain;
use crate::design::features::Side;
use crate::design::trace::Traced;
use crate::design::values::{LETTERS, step_text, text_of};
use crate::model::{ByteSource, Position};
use crate::program::ir::Class;
use crate::scenario::{Record, Scenario};

pub fn bytes(traced: &Traced) -> Vec<u8> {
    traced.iter().map(|&(byte, _)| byte).collect()
}

fn position(source: ByteSource) -> Option<Position> {
    match source {
        ByteSource::Input(position) => Some(position),
        _ => None,
    }
}

/// A text of the same length as `own` that stands to `other` as wanted.
pub fn wanted_text(own: &[u8], other: &[u8], side: Side, random: &mut Random) -> Option<Vec<u8>> {
    let mut text = other.to_vec();
    text.resize(own.len().max(other.len()), b' ');
    let original = text.clone();
    let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
    match side {
        Side::Equal | Side::EqualAfterOverflow => {}
        Side::Blank => text.fill(b' '),
        _ if !text.iter().all(is_printable) => return None,
        Side::Less | Side::JustBelow | Side::Greater | Side::JustAbove => {
            let up = matches!(side, Side::Greater | Side::JustAbove);
            let distance = if matches!(side, Side::Less | Side::Greater) { random.random_range(1..4) } else { 1 };
            step_text(&mut text[..own.len()], if up { distance } else { -distance });
            if text == original || (text > original) != up {
                text = original;
                let last = trim_spaces(&text[..own.len()]).len().saturating_sub(1);
                text[last] = if text[last] == b' ' && up {
                    b'A'
                } else {
                    text[last].wrapping_add_signed(if up { 1 } else { -1 })
                };
            }
        }
        Side::OtherCase if text.iter().any(u8::is_ascii_uppercase) => text.make_ascii_lowercase(),
        Side::OtherSpacing if text[own.len().checked_sub(1)?] == b' ' => text.rotate_right(1),
        Side::Longer if trim_spaces(&original).is_empty() => *text[..own.len()].last_mut()? = b'7',
        Side::Longer => *text[..own.len()].get_mut(trim_spaces(&original).len())? = b'7',
        Side::OtherOrderInEbcdic => {
            let at = text.iter().take(own.len()).rposition(u8::is_ascii_alphanumeric)?;
            text[at] = if text[at].is_ascii_uppercase() { b"5k"[random.random_range(0..2)] } else { b'K' };
        }
        _ => return None,
    }
    text.truncate(own.len());
    Some(text)
}

/// A text of the same length that is in the class, or outside it, as wanted.
pub fn wanted_class(own: &[u8], class: &Class, side: Side, random: &mut Random) -> Option<Vec<u8>> {
    let pick = |is_member: bool, random: &mut Random| {
        let choices: Vec<u8> = (b'!'..=b'~').filter(|&byte| class.contains(byte) == is_member).collect();
        let plain: Vec<u8> =
            choices.iter().copied().filter(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()).collect();
        let choices = if plain.is_empty() || !is_member && random.random() { choices } else { plain };
        rand::seq::IndexedRandom::choose(&choices[..], random).copied()
    };
    let mut text = own
        .iter()
        .map(|&byte| if class.contains(byte) { Some(byte) } else { pick(true, random) })
        .collect::<Option<Vec<_>>>()?;
    let at = random.random_range(0..text.len().saturating_sub(1).max(1));
    match side {
        Side::Equal => {}
        Side::Less => *text.get_mut(at)? = pick(false, random)?,
        Side::Blank => text.fill(b' '),
        Side::OtherSpacing => *text.first_mut()? = b' ',
        Side::OtherCase => text.make_ascii_lowercase(),
        Side::FarBelowZero => *text.first_mut()? = b'-',
        _ => return None,
    }
    Some(text)
}

/// A text of this length with the pattern so many times, if there is room, and a few letters around it.
pub fn containing(pattern: &[u8], count: usize, length: usize, random: &mut Random) -> Vec<u8> {
    let spare = (length.saturating_sub(pattern.len() * count) / (count + 1)).min(2);
    let letters: Vec<_> = (0..=count).map(|_| text_of(LETTERS, random.random_range(0..=spare), random)).collect();
    let mut text = letters.join(pattern);
    text.resize(length, b' ');
    text
}

impl Domain<'_> {
    /// The record that a position lies in, at its full length.
    pub fn record_at<'s>(&self, scenario: &'s mut Scenario, position: Position) -> Option<&'s mut Record> {
        let input = self.input(position.dataset)?;
        let record = scenario.inputs.get_mut(input.channel())?.get_mut(position.record)?;
        record.resize(record.len().max(input.dataset.max_length()), b' ');
        Some(record)
    }

    /// The field of text that a position lies in, and where in it.
    pub fn text_at<'s>(&self, scenario: &'s mut Scenario, position: Position) -> Option<(&'s mut [u8], usize)> {
        let record = self.record_at(scenario, position)?;
        let fields = self.input(position.dataset)?.dataset.layout.fields_of(record);
        let field =
            fields.into_iter().find(|it| it.range().contains(&position.offset) && it.format.number().is_none())?;
        Some((record.get_mut(field.range())?, position.offset - field.offset))
    }

    /// Makes an operand hold the wanted text. Absent if none of it comes straight from the input.
    pub fn substituted(&self, scenario: &Scenario, operand: &Traced, wanted: &[u8]) -> Option<Scenario> {
        let first = operand.iter().find_map(|&(_, source)| position(source))?;
        let mut changed = scenario.clone();
        let copied = operand
            .iter()
            .zip(0..)
            .take_while(|(each, at)| position(each.1) == Some(Position { offset: first.offset + at, ..first }))
            .count();
        let word = trim_spaces(wanted);
        // A piece that UNSTRING cut out has to grow or shrink within its field.
        let is_piece = copied > 0
            && copied < operand.len()
            && operand[copied..].iter().all(|&each| each == (b' ', ByteSource::Fixed));
        let fits = |(field, at): &(&mut [u8], usize)| field.len() > copied && field.len() >= at + copied;
        if is_piece
            && word.len() != copied
            && let Some((field, at)) = self.text_at(&mut changed, first).filter(fits)
        {
            let mut text = [&field[..at], word, &field[at + copied..]].concat();
            text.resize(field.len(), b' ');
            field.copy_from_slice(&text);
            return Some(changed);
        }
        for (&(_, source), &byte) in operand.iter().zip(wanted) {
            if let Some(position) = position(source)
                && let Some(slot) =
                    self.record_at(&mut changed, position).and_then(|record| record.get_mut(position.offset))
            {
                *slot = byte;
            }
        }
        Some(changed)
    }

    /// Puts a letter after the input that fills an operand, so that the operand is what is left of a longer text.
    pub fn lengthened(&self, scenario: &Scenario, operand: &Traced) -> Option<Scenario> {
        let (last, mut changed) = (position(operand.last()?.1)?, scenario.clone());
        let (field, at) = self.text_at(&mut changed, last)?;
        let rest = Some(&mut field[at + 1..]).filter(|rest| !rest.is_empty())?;
        rest.rotate_right(1);
        rest[0] = b'X';
        Some(changed)
    }

    /// Changes every key that held `old` to hold `new`, so that records that matched still do.
    pub fn rekeyed(&self, scenario: &Scenario, old: &[u8], new: &[u8]) -> Option<Scenario> {
        let mut changed = scenario.clone();
        let mut count = 0;
        for (input, key) in self.inputs.iter().flat_map(|input| input.keys.iter().map(move |key| (input, key))) {
            let keys = changed
                .inputs
                .get_mut(input.channel())
                .into_iter()
                .flatten()
                .filter_map(|record| record.get_mut(key.range.clone()));
            for value in keys.filter(|value| *value == old && old.len() == new.len()) {
                value.copy_from_slice(new);
                count += 1;
            }
        }
        (count > 1).then_some(changed)
    }
}
