//! Writes a unit's tokens back as free-format source in plain ASCII, with changes.

use std::ops::Range;

use crate::syntax::{Kind, Span, Token, portable_text, portable_word};

/// Well below the longest line that cobc reads.
const LINE_WIDTH: usize = 100;

/// Text in place of some tokens; before a token when the range is empty.
#[derive(Clone)]
pub struct Edit {
    pub tokens: Range<usize>,
    pub text: String,
}

#[derive(Default)]
pub struct Rendered {
    pub text: String,
    /// The origin of each line.
    pub origins: Vec<Span>,
    column: usize,
}

/// Of two edits of the same tokens, the first is made.
pub fn render(tokens: &[Token], mut edits: Vec<Edit>) -> Rendered {
    edits.sort_by_key(|edit| (edit.tokens.start, edit.tokens.end));
    edits.dedup_by(|later, first| later.tokens == first.tokens && !first.tokens.is_empty());
    let mut edits = edits.into_iter().peekable();
    let mut rendered = Rendered::default();
    let mut at = 0;
    while let Some(span) = tokens.get(at).or(tokens.last()).map(|token| token.span) {
        if let Some(edit) = edits.next_if(|edit| edit.tokens.start <= at) {
            words(&edit.text).for_each(|word| rendered.write(word, span, true));
            rendered.write("", span, true);
            at = at.max(edit.tokens.end);
        } else if let Some(token) = tokens.get(at) {
            let text = match &token.kind {
                Kind::Text(bytes) | Kind::National(bytes) => portable_text(bytes),
                Kind::Word => portable_word(&token.text).into_owned(),
                _ => token.text.clone(),
            };
            // cobc drops a comma at the end of a line.
            let needs_comma = token.after_comma && matches!(token.text.as_str(), "(" | "+" | "-");
            let text = if needs_comma { format!(", {text}") } else { text };
            let spaced = token.spaced && token.text != ".";
            text.split_inclusive('\n').for_each(|line| rendered.write(line, span, spaced));
            at += 1;
        } else {
            break;
        }
    }
    rendered.text.push('\n');
    rendered
}

/// The pieces between which a line may break.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    text.split(move |character| {
        is_quoted ^= character == '"';
        !is_quoted && matches!(character, ' ' | '\n')
    })
}

impl Rendered {
    /// Replaces ranges of the text that do not overlap.
    pub fn change(&mut self, mut changes: Vec<(Range<usize>, String)>) {
        changes.sort_by_key(|(range, _)| range.start);
        changes.into_iter().rev().for_each(|(range, text)| self.text.replace_range(range, &text));
    }

    fn write(&mut self, text: &str, origin: Span, spaced: bool) {
        let is_new_line = self.origins.last().is_none_or(|last| (last.file, last.line) != (origin.file, origin.line));
        if self.origins.is_empty() || spaced && (is_new_line || self.column > LINE_WIDTH) {
            self.text.push_str(if self.origins.is_empty() { "" } else { "\n" });
            // Even in free format, cobc drops a line that has `$` in column 7.
            self.text.push_str("       ");
            self.origins.push(origin);
            self.column = 0;
        }
        self.text.push_str(if spaced { " " } else { "" });
        self.text.push_str(text.trim_end_matches('\n'));
        self.column += if text.ends_with('\n') { LINE_WIDTH + 1 } else { text.len() + 1 };
    }
}
