//! Source formats: which part of each line is program text.

use serde::{Deserialize, Serialize};

use super::source::{Diagnostic, SourceFile, Span};
use crate::encoding::Encoding;

const INDICATOR_COLUMN: usize = 6;
const AREA_A_WIDTH: usize = 4;
const RIGHT_MARGIN: usize = 72;
const COMMENT_PARAGRAPHS: [&str; 6] =
    ["AUTHOR", "INSTALLATION", "DATE-WRITTEN", "DATE-COMPILED", "SECURITY", "REMARKS"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceFormat {
    Fixed,
    Free,
}

/// The program text of one line.
pub struct CodeLine<'a> {
    pub text: &'a str,
    pub start: Span,
    pub continues_last: bool,
    /// The blank columns up to the margin, which belong to a literal that is continued.
    pub padding: usize,
}

/// Free when the lines cannot be fixed format; otherwise there is no telling.
pub fn detect(file: &SourceFile, encoding: Encoding) -> Option<SourceFormat> {
    let (mut lines, mut misfits) = (0, 0);
    for line in file.lines().filter(|line| !line.trim_end().is_empty()) {
        let (sequence, rest, _) = split_at_column(line, INDICATOR_COLUMN, encoding);
        let has_indicator = rest.is_empty() || rest.starts_with([' ', '*', '/', '-', 'D', 'd', '$', '>']);
        lines += 1;
        misfits +=
            usize::from(!has_indicator && !is_compiler_option_line(line) || trim_start(sequence).starts_with("*>"));
    }
    (misfits * 8 > lines).then_some(SourceFormat::Free)
}

pub fn code_lines<'a>(
    file: &'a SourceFile,
    index: usize,
    encoding: Encoding,
    errors: &mut Vec<Diagnostic>,
) -> Vec<CodeLine<'a>> {
    let mut format = file.format;
    let mut code = Vec::with_capacity(file.lines().size_hint().0);
    let (mut in_identification, mut in_comment_entry, mut debugging) = (false, false, false);
    for (number, line) in file.lines().enumerate() {
        let mut start = Span { file: index as u32, line: number as u32 + 1, column: 1 };
        if let Some(chosen) = format_directive(line) {
            format = chosen;
            continue;
        }
        if code.is_empty() && is_compiler_option_line(line) {
            continue;
        }
        let (mut text, mut indicator, mut padding) = (line, ' ', 0);
        if format == SourceFormat::Fixed {
            let (sequence, rest, _) = split_at_column(line, INDICATOR_COLUMN, encoding);
            let mut rest = rest.chars();
            indicator = rest.next().unwrap_or(' ');
            text = rest.as_str();
            start.column = sequence.chars().count() as u32 + 2;
        }
        match indicator {
            ' ' | '-' => {}
            'D' | 'd' if debugging => {}
            '*' | '/' | 'D' | 'd' | '$' => continue,
            _ => {
                let hint = "fixed format allows only a space, `*`, `/`, `-` or `D` there, and code starts in column 8";
                start.column -= 1;
                errors.push(Diagnostic::new(start, format!("`{indicator}` in column 7"), hint));
                continue;
            }
        }
        if format == SourceFormat::Fixed {
            (text, _, padding) = split_at_column(text, RIGHT_MARGIN - INDICATOR_COLUMN - 1, encoding);
        }
        let trimmed = trim_start(text).trim_ascii_end().trim_end();
        let first_word = &trimmed[..trimmed.bytes().take_while(|byte| !matches!(byte, b' ' | b'.')).count()];
        if trimmed.is_empty() || trimmed.starts_with("*>") || is_listing_directive(first_word, trimmed) {
            continue;
        }
        let is = |word: &str| first_word.eq_ignore_ascii_case(word);
        if in_comment_entry && format == SourceFormat::Fixed && text.len() - text.trim_start().len() >= AREA_A_WIDTH {
            continue;
        }
        if is("IDENTIFICATION") || is("PROGRAM-ID") {
            in_identification = true;
        } else if is("DATA") || is("PROCEDURE") {
            in_identification = false;
        }
        in_comment_entry = in_identification && COMMENT_PARAGRAPHS.into_iter().any(is);
        debugging |= in_identification && trimmed.to_ascii_uppercase().contains("DEBUGGING MODE");
        if !in_comment_entry {
            code.push(CodeLine { text, start, continues_last: indicator == '-', padding });
        }
    }
    code
}

/// Faster than `trim_start` alone on the long margins of COBOL.
fn trim_start(text: &str) -> &str {
    text.trim_ascii_start().trim_start()
}

/// The text up to a column, the rest, and how many of those columns stay blank.
fn split_at_column(text: &str, column: usize, encoding: Encoding) -> (&str, &str, usize) {
    if let Some((head, rest)) = text.split_at_checked(column.min(text.len())).filter(|(head, _)| head.is_ascii()) {
        return (head, rest, column - head.len());
    }
    let mut blank = column;
    let fits = |character| blank.checked_sub(encoding.columns(character)).map(|left| blank = left).is_some();
    let rest = text.trim_start_matches(fits);
    (&text[..text.len() - rest.len()], rest, blank)
}

fn after_sequence_number(line: &str) -> &str {
    &line[line.bytes().take_while(|byte| matches!(byte, b' ' | b'0'..=b'9')).count()..]
}

/// `>>SOURCE FORMAT IS FREE` and Micro Focus's `$SET SOURCEFORMAT"FREE"`.
fn format_directive(line: &str) -> Option<SourceFormat> {
    let directive = after_sequence_number(line);
    let upper = directive.starts_with(['>', '$']).then(|| directive.to_ascii_uppercase())?;
    upper.contains("SOURCE").then(|| if upper.contains("FREE") { SourceFormat::Free } else { SourceFormat::Fixed })
}

fn is_compiler_option_line(line: &str) -> bool {
    let first = after_sequence_number(line).split_once(' ');
    first.is_some_and(|(word, _)| word.eq_ignore_ascii_case("CBL") || word.eq_ignore_ascii_case("PROCESS"))
}

fn is_listing_directive(first_word: &str, text: &str) -> bool {
    let is = |word: &str| first_word.eq_ignore_ascii_case(word);
    let rest = || text[first_word.len()..].trim_start_matches('.');
    let operand = || (rest().is_empty() || rest().starts_with(' ')).then(|| rest().trim_start());
    ["EJECT", "SKIP1", "SKIP2", "SKIP3"].into_iter().any(is) && matches!(operand(), Some("" | "."))
        || is("TITLE") && operand().is_some_and(|title| title.starts_with(['\'', '"']))
}
