//! The words, literals and symbols of a rendered source.

use std::ops::Range;

pub struct Lexemes<'a>(&'a str, pub Vec<Range<usize>>);

impl<'a> Lexemes<'a> {
    pub fn of(text: &'a str) -> Self {
        let is_in_word = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        let (mut ranges, mut rest) = (Vec::new(), text.trim_start());
        while let Some(first) = rest.chars().next() {
            let length = match first {
                '"' => rest[1..].find('"').map(|end| end + 2),
                _ if is_in_word(first) => rest.find(|next| !is_in_word(next)),
                _ => Some(first.len_utf8()),
            };
            let (start, length) = (text.len() - rest.len(), length.unwrap_or(rest.len()));
            ranges.push(start..start + length);
            rest = rest[length..].trim_start();
        }
        Self(text, ranges)
    }

    pub fn text(&self, at: usize) -> &'a str {
        self.1.get(at).map_or("", |range| &self.0[range.clone()])
    }

    pub fn before(&self, at: usize) -> Range<usize> {
        self.1[at].start..self.1[at].start
    }

    pub fn after(&self, at: usize) -> Range<usize> {
        self.1[at].end..self.1[at].end
    }

    /// The colon, if there is one, and the end of a parenthesis that opens here.
    fn parenthesis(&self, open: usize) -> Option<(Option<usize>, usize)> {
        let (mut depth, mut colon) = (0, None);
        for at in (open..self.1.len()).take_while(|_| self.text(open) == "(") {
            match (self.text(at), depth) {
                (")", 1) => return Some((colon, at)),
                (":", 1) => colon = Some(at),
                (symbol, _) => depth += i32::from(symbol == "(") - i32::from(symbol == ")"),
            }
        }
        None
    }

    /// The qualifiers of the name here, and the three symbols of its reference modification.
    pub fn part(&self, name: usize) -> Option<(Vec<&'a str>, [usize; 3])> {
        let joints = (name + 1..).step_by(2).take_while(|&at| matches!(self.text(at), "OF" | "IN"));
        let qualifiers: Vec<_> = joints.map(|at| self.text(at + 1)).collect();
        let first = name + 1 + 2 * qualifiers.len();
        let open = if let (None, subscripts_end) = self.parenthesis(first)? { subscripts_end + 1 } else { first };
        let (colon, close) = self.parenthesis(open)?;
        Some((qualifiers, [open, colon?, close]))
    }
}
