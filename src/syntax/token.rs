//! Tokens: text words after replacement, cut into words, numbers, literals, pictures and symbols.

use std::borrow::Cow;

use super::reserved::is_reserved;
use super::source::{Diagnostic, Span};
use super::words::{TextWord, is_word_byte};
use crate::encoding::{Encoding, widen};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// A name that the program chose.
    Word,
    Reserved,
    Number,
    /// The bytes of an alphanumeric literal.
    Text(Vec<u8>),
    National(Vec<u8>),
    Picture,
    Symbol,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub kind: Kind,
    /// In upper case, except for a literal.
    pub text: String,
    pub span: Span,
    /// Whether a separator comes before it.
    pub spaced: bool,
    /// A comma keeps a parenthesis or a sign from belonging to the argument before it.
    pub after_comma: bool,
    /// Written by us, in the place of something that a precompiler takes.
    pub is_generated: bool,
}

/// The tokens as one line of source.
pub fn join(tokens: &[Token]) -> String {
    let mut line = String::with_capacity(tokens.iter().map(|token| token.text.len() + 1).sum());
    for token in tokens {
        if token.spaced && !line.is_empty() {
            line.push_str(if token.after_comma { ", " } else { " " });
        }
        line.push_str(&token.text);
    }
    line
}

pub fn tokenize(mut words: Vec<TextWord>, encoding: Encoding, errors: &mut Vec<Diagnostic>) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::with_capacity(words.len());
    let mut decimal_point = b'.';
    let mut in_exec = false;
    for chunk in words.chunk_by_mut(|last, next| !next.spaced && !last.is_literal() && !next.is_literal()) {
        let TextWord { span, spaced, mut after_comma, .. } = chunk[0];
        let is_literal = chunk[0].is_literal();
        let mut text = std::mem::take(&mut chunk[0].text);
        chunk[1..].iter().for_each(|word| text.push_str(&word.text));
        if text.bytes().any(|byte| !byte.is_ascii()) && text.contains(char::REPLACEMENT_CHARACTER) {
            let hint = "name the encoding of the source, such as --encoding shift_jis or --encoding cp037";
            errors.push(Diagnostic::new(span, "these bytes are not valid in the source encoding", hint));
        }
        if is_literal {
            match literal(&text, encoding) {
                Some(kind) => tokens.push(Token { kind, text, span, spaced, after_comma, is_generated: false }),
                None => {
                    let hint = "X takes pairs of 0-9 and A-F; N and G take characters that Shift-JIS has";
                    errors.push(Diagnostic::new(span, "this literal is not valid", hint))
                }
            }
            continue;
        }
        text.make_ascii_uppercase();
        let before = tokens.iter().rev().find(|token| token.text != "IS").map_or("", |token| &token.text);
        if before == "DECIMAL-POINT" && text == "COMMA" {
            decimal_point = b',';
        }
        in_exec = text == "EXEC" || in_exec && text != "END-EXEC";
        if matches!(before, "PIC" | "PICTURE") && text != "IS" && !text.is_empty() {
            let text = if text.is_ascii() { text } else { text.replace('¥', "\\") };
            tokens.push(Token { kind: Kind::Picture, text, span, spaced, after_comma, is_generated: false });
            continue;
        }
        let mut at = 0;
        while at < text.len() {
            let after_operand = matches!(text.as_bytes()[..at], [.., last] if is_word_byte(last) || last == b')');
            let (kind, length) = next_token(&text[at..], decimal_point, after_operand);
            let is_separator = !in_exec && matches!(text.as_bytes()[at..at + length], [b',' | b';']);
            if !is_separator {
                let spaced = if at == 0 { spaced } else { !in_exec && text[..at].ends_with([',', ';']) };
                let span = Span { column: span.column + at as u32, ..span };
                let text =
                    if length == text.len() { std::mem::take(&mut text) } else { text[at..at + length].to_owned() };
                tokens.push(Token { kind, text, span, spaced, after_comma, is_generated: false });
            }
            after_comma = is_separator;
            at += length;
        }
    }
    tokens
}

fn next_token(text: &str, decimal_point: u8, after_operand: bool) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let digits_end = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let signed = usize::from(!after_operand && matches!(bytes[0], b'+' | b'-'));
    let mut end = digits_end(signed);
    if bytes.get(end) == Some(&decimal_point) && digits_end(end + 1) > end + 1 {
        end = digits_end(end + 1);
    }
    let word = if bytes[0] == b'-' { 0 } else { bytes.iter().take_while(|&&byte| is_word_byte(byte)).count() };
    match bytes {
        _ if end > signed && end >= word => (Kind::Number, end),
        _ if word > 0 => (if is_reserved(&text[..word]) { Kind::Reserved } else { Kind::Word }, word),
        [b'*', b'*', ..] | [b'>' | b'<', b'=', ..] | [b'<', b'>', ..] => (Kind::Symbol, 2),
        _ => (Kind::Symbol, 1),
    }
}

fn literal(text: &str, encoding: Encoding) -> Option<Kind> {
    let (prefix, quoted) = text.split_at(text.find(['"', '\''])?);
    let quote = &quoted[..1];
    let mut content = Cow::from(quoted.get(1..quoted.len() - 1)?);
    if content.as_bytes().contains(&quote.as_bytes()[0]) {
        content = content.replace(&quote.repeat(2), quote).into();
    }
    let hexadecimal = || -> Option<Vec<u8>> {
        (0..content.len()).step_by(2).map(|at| u8::from_str_radix(content.get(at..at + 2)?, 16).ok()).collect()
    };
    let at_run_time = Encoding::Standard(encoding.at_run_time());
    let bytes = at_run_time.write(&content).unwrap_or(content.as_bytes().into()).into_owned();
    Some(match prefix.to_ascii_uppercase().as_str() {
        "X" => Kind::Text(hexadecimal()?),
        "NX" => Kind::National(hexadecimal()?),
        "N" | "NC" | "G" => Kind::National(widen(&Encoding::SHIFT_JIS.write(&content)?)),
        "Z" => Kind::Text([bytes, vec![0]].concat()),
        _ if bytes.is_empty() => Kind::Text(vec![b' ']),
        _ => Kind::Text(bytes),
    })
}
