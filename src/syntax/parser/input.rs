//! The parser's input, its errors, and the parsers of single tokens.

use std::cell::{Cell, RefCell};
use std::iter::Enumerate;
use std::slice::Iter;

use nom::error::{ErrorKind, ParseError};
use nom::multi::{fold_many0, fold_many1};
use nom::{IResult, Needed, Parser};
use rustc_hash::FxHashSet;

use crate::syntax::{Diagnostic, Kind, Span, Token};

const MAX_NESTING: usize = 200;

pub struct Context<'a> {
    pub tokens: &'a [Token],
    /// The 88-level names seen so far. Without them `A = B OR C` is ambiguous.
    pub condition_names: RefCell<FxHashSet<String>>,
    pub class_names: RefCell<FxHashSet<String>>,
    /// The furthest token at which a parser failed, and what it wanted there.
    furthest: Cell<(usize, &'static str)>,
    nesting: Cell<usize>,
}

impl<'a> Context<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        let (condition_names, class_names) = Default::default();
        Self { tokens, condition_names, class_names, furthest: Cell::new((0, "")), nesting: Cell::new(0) }
    }

    pub fn start(&'a self) -> In<'a> {
        In { context: self, at: 0, end: self.tokens.len() }
    }
}

#[derive(Clone, Copy)]
pub struct In<'a> {
    pub context: &'a Context<'a>,
    pub at: usize,
    end: usize,
}

/// What was expected is kept in the [`Context`], so that backtracking is cheap.
#[derive(Debug)]
pub struct Mismatch;

pub type Parsed<'a, T> = IResult<In<'a>, T, Mismatch>;

impl<'a> In<'a> {
    pub fn rest(self) -> &'a [Token] {
        &self.context.tokens[self.at..self.end]
    }

    #[inline]
    pub fn peek(self) -> Option<&'a Token> {
        self.context.tokens.get(self.at).filter(|_| self.at < self.end)
    }

    /// The text of the next token; empty at the end.
    #[inline]
    pub fn text(self) -> &'a str {
        self.peek().map_or("", |token| &token.text)
    }

    /// The text of the next token, unless a comma parts it from the last.
    pub fn adjoining(self) -> &'a str {
        self.peek().filter(|token| !token.after_comma).map_or("", |token| &token.text)
    }

    pub fn span(self) -> Span {
        self.peek().or(self.context.tokens.last()).map_or(Span { file: 0, line: 1, column: 1 }, |token| token.span)
    }

    pub fn skip(self, count: usize) -> Self {
        Self { at: (self.at + count).min(self.end), ..self }
    }

    pub fn skip_until(mut self, stop: impl Fn(Self) -> bool) -> Self {
        while self.peek().is_some() && !stop(self) {
            self = self.skip(1);
        }
        self
    }

    pub fn skip_sentence(self) -> Self {
        self.skip_until(|at| at.text() == ".").skip(1)
    }

    /// Takes words that are written like the standard's syntax: `[ON] SIZE ERROR`, `THRU|THROUGH`.
    pub fn after(mut self, pattern: &str) -> Option<Self> {
        // Most of parsing is this loop, so it looks at each byte once.
        let pattern = pattern.as_bytes();
        let (mut text, mut start, mut is_found) = (self.text().as_bytes(), 0, false);
        for end in 0..=pattern.len() {
            let byte = pattern.get(end).copied().unwrap_or(b' ');
            if !matches!(byte, b' ' | b'[' | b'|' | b']') {
                continue;
            }
            is_found |= start < end && pattern[start..end] == *text;
            if byte == b' ' && std::mem::take(&mut is_found) {
                self = self.skip(1);
                text = self.text().as_bytes();
            } else if byte == b' ' && start < end {
                // After a closing bracket, no choice ends here.
                return None;
            }
            start = end + 1;
        }
        Some(self)
    }

    pub fn sees(self, pattern: &str) -> bool {
        self.after(pattern).is_some()
    }

    /// Takes the words if they are there, and says whether they were.
    pub fn flag(self, pattern: &str) -> (Self, bool) {
        self.after(pattern).map_or((self, false), |rest| (rest, true))
    }

    pub fn optional(self, pattern: &str) -> Self {
        self.flag(pattern).0
    }

    pub fn expected<T>(self, what: &'static str) -> Parsed<'a, T> {
        if self.at >= self.context.furthest.get().0 {
            self.context.furthest.set((self.at, what));
        }
        Err(nom::Err::Error(Mismatch))
    }

    /// Explains why the construct that starts here failed to parse.
    pub fn diagnose(self, construct: &str) -> Diagnostic {
        let (at, what) = self.context.furthest.replace((0, ""));
        let failed = Self { at: at.max(self.at), ..self };
        let found = if failed.peek().is_some() { format!("`{}`", failed.text()) } else { "end of file".into() };
        let hint = match at >= self.at && !what.is_empty() {
            true => format!("expected {what}; check the spelling, the periods, and that the line ends by column 72"),
            false => "check the spelling, the periods, and that the line ends by column 72".into(),
        };
        Diagnostic::new(failed.span(), format!("unexpected {found} in {construct}"), hint)
    }

    /// Runs a parser that may call itself, within the nesting limit.
    pub fn nested<T>(self, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        let nesting = &self.context.nesting;
        if nesting.get() >= MAX_NESTING {
            return self.expected("at most 200 levels of nesting");
        }
        nesting.set(nesting.get() + 1);
        let result = parser(self);
        nesting.set(nesting.get() - 1);
        result
    }
}

pub fn keyword<'a>(pattern: &'static str) -> impl Fn(In<'a>) -> Parsed<'a, ()> + Copy {
    move |input| input.after(pattern).map_or_else(|| input.expected(pattern), |rest| Ok((rest, ())))
}

/// One of the words in the pattern, as written.
pub fn choice<'a>(pattern: &'static str) -> impl Fn(In<'a>) -> Parsed<'a, &'a str> + Copy {
    move |input| keyword(pattern)(input).map(|(rest, ())| (rest, input.text()))
}

/// Most lists of the tree hold one large node, for which a plain `push` would make room for four.
pub fn appended<T>(mut list: Vec<T>, item: T) -> Vec<T> {
    if list.len() < 4 {
        list.reserve_exact(1);
    }
    list.push(item);
    list
}

pub fn many0<'a, T>(
    item: impl Parser<In<'a>, Output = T, Error = Mismatch>,
) -> impl Parser<In<'a>, Output = Vec<T>, Error = Mismatch> {
    fold_many0(item, Vec::new, appended)
}

pub fn many1<'a, T>(
    item: impl Parser<In<'a>, Output = T, Error = Mismatch>,
) -> impl Parser<In<'a>, Output = Vec<T>, Error = Mismatch> {
    fold_many1(item, Vec::new, appended)
}

pub fn word(input: In) -> Parsed<String> {
    match input.peek() {
        Some(Token { kind: Kind::Word, text, .. }) => Ok((input.skip(1), text.clone())),
        _ => input.expected("a name"),
    }
}

pub fn integer(input: In) -> Parsed<usize> {
    input.text().parse().map_or_else(|_| input.expected("a whole number"), |value| Ok((input.skip(1), value)))
}

/// A word, or the content of a literal: how programs and outside files are named.
pub fn external_name(input: In) -> Parsed<String> {
    match input.peek() {
        Some(Token { kind: Kind::Text(bytes), .. }) => {
            Ok((input.skip(1), String::from_utf8_lossy(bytes).trim().into()))
        }
        Some(Token { kind: Kind::Word | Kind::Reserved, text, .. }) => Ok((input.skip(1), text.clone())),
        _ => input.expected("a name"),
    }
}

impl ParseError<In<'_>> for Mismatch {
    fn from_error_kind(_: In, _: ErrorKind) -> Self {
        Self
    }

    fn append(_: In, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl<'a> nom::Input for In<'a> {
    type Item = &'a Token;
    type Iter = Iter<'a, Token>;
    type IterIndices = Enumerate<Self::Iter>;

    fn input_len(&self) -> usize {
        self.end - self.at
    }

    fn take(&self, count: usize) -> Self {
        Self { end: self.at + count, ..*self }
    }

    fn take_from(&self, count: usize) -> Self {
        self.skip(count)
    }

    fn take_split(&self, count: usize) -> (Self, Self) {
        (self.take_from(count), self.take(count))
    }

    fn position<P: Fn(Self::Item) -> bool>(&self, predicate: P) -> Option<usize> {
        self.iter_elements().position(predicate)
    }

    fn iter_elements(&self) -> Self::Iter {
        self.rest().iter()
    }

    fn iter_indices(&self) -> Self::IterIndices {
        self.iter_elements().enumerate()
    }

    fn slice_index(&self, count: usize) -> Result<usize, Needed> {
        if count <= self.input_len() { Ok(count) } else { Err(Needed::new(count - self.input_len())) }
    }
}
