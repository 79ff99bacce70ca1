//! Text words: the units that COPY REPLACING and REPLACE match.

use super::lines::CodeLine;
use super::source::{Diagnostic, Span};

/// A little more than most source has.
const WORDS_PER_LINE: usize = 6;

#[derive(Debug, Clone)]
pub struct TextWord {
    /// As written. A literal keeps its prefix and its quotes.
    pub text: String,
    pub span: Span,
    /// Whether a separator comes before it. Words without one grow together after replacement.
    pub spaced: bool,
    pub after_comma: bool,
}

impl TextWord {
    #[inline]
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.text.as_bytes(), [.., b'"' | b'\''])
    }

    pub fn matches(&self, other: &Self) -> bool {
        if self.is_literal() { self.text == other.text } else { self.is(&other.text) }
    }
}

pub fn split(lines: &[CodeLine], errors: &mut Vec<Diagnostic>) -> Vec<TextWord> {
    let mut splitter = Splitter { words: Vec::with_capacity(lines.len() * WORDS_PER_LINE), ..Splitter::default() };
    for (index, line) in lines.iter().enumerate() {
        let continued = lines.get(index + 1).is_some_and(|next| next.continues_last);
        splitter.read(line, continued);
        match (splitter.open_quote, splitter.words.last_mut()) {
            (Some(_), Some(literal)) if continued => literal.text.extend(std::iter::repeat_n(' ', line.padding)),
            (Some(quote), Some(literal)) => {
                let hint = "close it before column 73, or continue it with `-` in column 7 of the next line";
                errors.push(Diagnostic::new(literal.span, "this literal does not end", hint));
                literal.text.push(quote);
                splitter.open_quote = None;
            }
            _ => {}
        }
    }
    splitter.words
}

#[derive(Default)]
struct Splitter {
    words: Vec<TextWord>,
    open_quote: Option<char>,
    /// Whether the next character may extend the last word.
    in_word: bool,
    in_exec: bool,
    after_comma: bool,
}

impl Splitter {
    fn read(&mut self, line: &CodeLine, continued: bool) {
        let mut text = line.text;
        let mut spaced = !line.continues_last;
        if line.continues_last {
            text = text.trim_start();
            self.in_word = self.words.last().is_some_and(|word| word.text.bytes().last().is_some_and(is_word_byte));
            let ended_at_margin = self.words.last().is_some_and(TextWord::is_literal);
            if self.open_quote.is_some() || ended_at_margin && (text.starts_with("\"\"") || text.starts_with("''")) {
                text = text.strip_prefix(['"', '\'']).unwrap_or(text);
            }
        } else {
            self.end_word();
        }
        let mut column = line.start.column + (line.text.len() - text.len()) as u32;
        while let Some(character) = text.chars().next() {
            // Blanks, and the characters that mean nothing by themselves, are taken many at a time.
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' && !self.in_exec;
            let run = match character {
                ' ' => text.bytes().take_while(|&byte| byte == b' ').count(),
                '=' if self.open_quote.is_none() && text.starts_with("==") => 2,
                _ => text.bytes().take_while(|&byte| is_plain(byte)).count(),
            };
            let (piece, rest) = text.split_at(run.max(character.len_utf8()));
            let ends_here = || rest.is_empty() || rest.starts_with([' ', '\u{3000}']) || rest.starts_with("==");
            let span = Span { column, ..line.start };
            (text, column) = (rest, column + run.max(1) as u32);
            if let Some(quote) = self.open_quote {
                self.extend(piece);
                self.open_quote = (character != quote).then_some(quote);
                continue;
            }
            match character {
                '*' if rest.starts_with('>') => break,
                '-' if self.in_exec && rest.starts_with('-') => break,
                _ if character.is_whitespace() || matches!(character, ',' | ';') && ends_here() && !self.in_exec => {
                    self.end_word();
                    self.after_comma |= !character.is_whitespace();
                    spaced = true;
                    continue;
                }
                '"' | '\'' => {
                    let last = self.words.last().filter(|_| !spaced);
                    let doubled = last.is_some_and(|word| word.text.ends_with(character));
                    let prefixed = last.is_some_and(|word| ["X", "N", "NX", "NC", "G", "Z"].iter().any(|p| word.is(p)));
                    if doubled || prefixed {
                        self.extend(piece);
                    } else {
                        self.begin(piece, span, true);
                    }
                    self.open_quote = Some(character);
                    self.in_word = false;
                }
                _ if matches!(piece, "==" | "(" | ")" | ":") => self.begin(piece, span, spaced),
                '.' if ends_here() && !(continued && rest.trim().is_empty()) => self.begin(piece, span, true),
                _ if self.in_word => self.extend(piece),
                _ => {
                    self.begin(piece, span, spaced);
                    self.in_word = true;
                }
            }
            spaced = false;
        }
    }

    fn begin(&mut self, text: &str, span: Span, spaced: bool) {
        self.end_word();
        self.words.push(TextWord {
            text: text.into(),
            span,
            spaced,
            after_comma: std::mem::take(&mut self.after_comma),
        });
    }

    fn extend(&mut self, text: &str) {
        if let Some(word) = self.words.last_mut() {
            word.text.push_str(text);
        }
    }

    fn end_word(&mut self) {
        if let Some(word) = self.words.last().filter(|_| self.in_word) {
            self.in_exec = word.is("EXEC") || self.in_exec && !word.is("END-EXEC");
        }
        self.in_word = false;
    }
}

/// Every character beyond ASCII can be part of a word.
#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'#' | b'@' | 0x80..)
}
