//! Text that UNSTRING cuts up: whole lists that fit its receivers, changes to one piece, and lists made of two.

use rand::Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom, IteratorRandom};

use super::Random;
use super::domain::{Domain, Input};
use super::values::{DIGITS, LETTERS, set_text, text_of};
use crate::data::{Field, trim_spaces};
use crate::program::ir::{Place, Value};
use crate::scenario::Scenario;
use crate::syntax::ast::Unstring;

/// How one UNSTRING reads a field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pieces {
    pub delimiter: Vec<u8>,
    /// For each receiver: its length, and whether it is used as a number.
    pub receivers: Vec<(usize, bool)>,
}

impl Pieces {
    /// Absent if it has no constant delimiter, or only one receiver. `holds_digits` is asked of those that are text.
    pub fn of(unstring: &Unstring<Value>, mut holds_digits: impl FnMut(&Place) -> bool) -> Option<Self> {
        let delimiter = unstring.delimiters.first()?.0.constant()?.bytes.clone();
        let receiver = |place: &Place| (place.length, place.format.precision().is_some() || holds_digits(place));
        let receivers: Vec<_> = unstring.receivers.iter().filter_map(|it| it.target.place()).map(receiver).collect();
        (receivers.len() > 1 && !delimiter.is_empty()).then_some(Self { delimiter, receivers })
    }

    /// `tokens` are what the program looks for in the field.
    pub fn list(&self, tokens: &[Vec<u8>], length: usize, random: &mut Random) -> Vec<u8> {
        let count = self.receivers.len() - usize::from(random.random_ratio(1, 5));
        let room = length.saturating_sub(self.delimiter.len() * count.saturating_sub(1));
        let wanted: usize = self.receivers[..count].iter().map(|(width, _)| width).sum();
        let mut piece = |index: usize| {
            let mut piece = self.piece(index, tokens, random);
            piece.truncate((self.receivers[index].0 * room / wanted.max(room).max(1)).max(1));
            piece
        };
        (0..count).map(&mut piece).collect::<Vec<_>>().join(&self.delimiter[..])
    }

    /// The text with one piece new, longer, or missing, and the others as they were.
    pub fn changed(&self, text: &[u8], tokens: &[Vec<u8>], random: &mut Random) -> Vec<u8> {
        let mut pieces = self.split(text);
        let index = random.random_range(0..=pieces.len()).min(self.receivers.len() - 1);
        pieces.resize(pieces.len().max(index + 1), Vec::new());
        match random.random_range(0..8) {
            0 => pieces.truncate(index.max(1)),
            1 => pieces[index].clear(),
            2 => pieces[index].push(b'X'),
            _ => pieces[index] = self.piece(index, tokens, random),
        }
        pieces.join(&self.delimiter[..])
    }

    /// The donor's text with a few neighbouring pieces of this one.
    fn crossed(&self, text: &[u8], donor: &[u8], random: &mut Random) -> Vec<u8> {
        let (own, mut pieces) = (self.split(text), self.split(donor));
        let first = random.random_range(0..own.len());
        pieces.iter_mut().zip(own).skip(first).take(random.random_range(1..=3)).for_each(|(piece, own)| *piece = own);
        pieces.join(&self.delimiter[..])
    }

    fn split(&self, text: &[u8]) -> Vec<Vec<u8>> {
        let (mut rest, mut pieces) = (trim_spaces(text), Vec::new());
        while let Some(at) = memchr::memmem::find(rest, &self.delimiter) {
            pieces.push(rest[..at].to_vec());
            rest = &rest[at + self.delimiter.len()..];
        }
        pieces.push(rest.to_vec());
        pieces
    }

    fn piece(&self, index: usize, tokens: &[Vec<u8>], random: &mut Random) -> Vec<u8> {
        let (width, is_number) = self.receivers[index];
        // Such numbers are often the parts of a date or a time.
        match (width, is_number && random.random_ratio(2, 3)) {
            (2, true) => return format!("{:02}", random.random_range(1..=12)).into(),
            (4, true) => return random.random_range(1995..2030).to_string().into(),
            _ => {}
        }
        let length = match random.random_range(0..6) {
            0..=2 => width,
            3 => width.saturating_sub(1).max(1),
            _ => random.random_range(1..=width.max(1)),
        };
        let mut piece = text_of(
            if random.random_ratio(if is_number { 7 } else { 1 }, 8) { DIGITS } else { LETTERS },
            length,
            random,
        );
        let is_usable = |token: &&Vec<u8>| !token.is_empty() && token.len() < length && **token != self.delimiter;
        let usable: Vec<_> = tokens.iter().filter(is_usable).collect();
        if let Some(token) = usable.choose(random).filter(|_| random.random_ratio(1, if is_number { 8 } else { 3 })) {
            // Twice tells ALL from FIRST.
            for _ in 0..random.random_range(1..=2) {
                let at = if random.random_ratio(1, 4) { 0 } else { random.random_range(0..=length - token.len()) };
                piece[at..at + token.len()].copy_from_slice(token);
            }
        }
        piece
    }
}

impl Domain<'_> {
    /// The fields that hold lists, each with the UNSTRING that cuts it into most pieces.
    pub fn lists(&self) -> impl Iterator<Item = (&Input<'_>, &Field, &Pieces)> {
        self.inputs.iter().flat_map(|input| {
            let finest = |field| input.profile(field).pieces.iter().max_by_key(|it| it.receivers.len());
            input.fields.iter().filter_map(move |&field| Some((input, field, finest(field)?)))
        })
    }

    /// One list of the host keeps a few of its pieces, and gets the others from a list of the donor's.
    pub fn crossed(&self, host: &Scenario, donor: &Scenario, random: &mut Random) -> Option<Scenario> {
        let (input, field, pieces) = self.lists().choose(random)?;
        let (theirs, mut crossed) = (input.padded(donor.records(input.channel()).choose(random)?), host.clone());
        let record = crossed.inputs.get_mut(input.channel())?.choose_mut(random)?;
        *record = input.padded(record);
        let text = pieces.crossed(field.bytes(record), field.bytes(&theirs), random);
        set_text(record, field, &text);
        Some(crossed)
    }
}
