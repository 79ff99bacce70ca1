//! The files that were read, positions in them, and messages that point there.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::Result;
use rustc_hash::FxHashMap;

use super::SourceFormat;
use super::members::Members;
use crate::blocked::{Symptom, blocked, blocked_by};
use crate::encoding::Encoding;

const MAX_SOURCE_BYTES: u64 = 64 << 20;
const MAX_ERRORS_SHOWN: usize = 10;
const CARD_LENGTH: usize = 80;
const TAB_STOP: usize = 8;
const NARROW_TAB_STOP: usize = 4;

/// Lines and columns count from 1. A column counts characters, after tabs are expanded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Span {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
    pub hint: String,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { span, message: message.into(), hint: hint.into() }
    }
}

#[derive(Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    pub format: SourceFormat,
    /// Written by us and on no disk. Its code is no part of coverage.
    pub is_stand_in: bool,
    /// The line of each COPY, with the index of the file that it brings in.
    pub copies: BTreeSet<(u32, usize)>,
    text: String,
    lines: Vec<Range<usize>>,
}

impl SourceFile {
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|range| &self.text[range.clone()])
    }

    pub fn line(&self, number: u32) -> &str {
        self.lines.get((number as usize).wrapping_sub(1)).map_or("", |range| &self.text[range.clone()])
    }
}

#[derive(Debug, Default)]
pub struct Sources {
    pub files: Vec<SourceFile>,
    by_path: FxHashMap<PathBuf, usize>,
    pub(super) missing_copybooks: Vec<String>,
    pub members: Members,
    /// That of the user's files.
    pub encoding: Encoding,
    /// Whether tabs after the first stop are half as wide.
    pub has_narrow_tabs: bool,
}

impl Sources {
    pub fn index_of(&self, path: &Path) -> Option<usize> {
        self.by_path.get(path).copied()
    }

    /// Forgets all but the first files.
    pub(super) fn truncate(&mut self, count: usize) {
        self.files.truncate(count);
        self.by_path.retain(|_, index| *index < count);
    }

    /// Reads a file, once, and gives its index.
    pub fn load(&mut self, path: &Path, encoding: Encoding) -> Result<usize> {
        if let Some(known) = self.index_of(path) {
            return Ok(known);
        }
        let unreadable = |error| blocked(format!("cannot read {}: {error}", path.display()), "check the path");
        if fs::metadata(path).map_err(unreadable)?.len() > MAX_SOURCE_BYTES {
            let cause = format!("{} is larger than the limit of {} MB", path.display(), MAX_SOURCE_BYTES >> 20);
            return Err(blocked(cause, "check that this is a COBOL source file"));
        }
        let bytes = fs::read(path).map_err(unreadable)?;
        self.encoding = encoding;
        let mut decoded = encoding.decode(&bytes);
        if encoding.is_ebcdic() && !decoded.contains(['\n', '\u{85}']) {
            let cards: Vec<_> = bytes.chunks(CARD_LENGTH).map(|card| encoding.decode(card)).collect();
            decoded = cards.join("\n").into();
        }
        Ok(self.add(path, &decoded, encoding, false))
    }

    pub(super) fn add(&mut self, path: &Path, text: &str, encoding: Encoding, is_stand_in: bool) -> usize {
        let mut file = SourceFile {
            path: path.to_owned(),
            format: SourceFormat::Fixed,
            is_stand_in,
            copies: BTreeSet::new(),
            text: String::with_capacity(text.len()),
            lines: Vec::new(),
        };
        for line in text.trim_end_matches('\x1a').lines() {
            let mut add = |line, has_tabs| {
                let start = file.text.len();
                match has_tabs {
                    true => expand_tabs(line, encoding, self.has_narrow_tabs, &mut file.text),
                    false => file.text.push_str(line),
                }
                file.lines.push(start..file.text.len());
            };
            // 0x85 is the last byte of EBCDIC's newline.
            match memchr::memchr3(b'\t', b'\r', 0x85, line.as_bytes()) {
                Some(_) => line.split(['\r', '\u{85}']).for_each(|line| add(line, true)),
                None => add(line, false),
            }
        }
        self.by_path.entry(path.to_owned()).or_insert(self.files.len());
        self.files.push(file);
        self.files.len() - 1
    }

    pub fn file(&self, span: Span) -> &SourceFile {
        &self.files[span.file as usize]
    }

    /// `path:line`
    pub fn position(&self, span: Span) -> String {
        format!("{}:{}", self.file(span).path.display(), span.line)
    }

    /// Each message with its source line and hint.
    pub fn render(&self, diagnostics: &[Diagnostic]) -> String {
        let mut shown: Vec<_> = diagnostics.iter().take(MAX_ERRORS_SHOWN).map(|each| self.render_one(each)).collect();
        if diagnostics.len() > MAX_ERRORS_SHOWN {
            shown.push(format!("and {} more", diagnostics.len() - MAX_ERRORS_SHOWN));
        }
        shown.join("\n\n")
    }

    pub fn refuse(&self, errors: &[Diagnostic]) -> anyhow::Error {
        let symptom =
            (!self.missing_copybooks.is_empty()).then(|| Symptom::MissingCopybooks(self.missing_copybooks.clone()));
        blocked_by(
            symptom,
            format!("the COBOL source cannot be read\n\n{}", self.render(errors)),
            "follow the hints above",
        )
    }

    fn render_one(&self, diagnostic: &Diagnostic) -> String {
        let Diagnostic { span, message, hint } = diagnostic;
        let file = self.file(*span);
        let line = file.line(span.line);
        let start = line.char_indices().nth((span.column as usize).saturating_sub(1)).map_or(line.len(), |(at, _)| at);
        let end = line[start..].find(' ').map_or(line.len(), |length| start + length);
        let snippet = Snippet::source(line)
            .line_start(span.line as usize)
            .path(file.path.to_string_lossy())
            .annotation(AnnotationKind::Primary.span(start..end));
        let group = Level::ERROR.primary_title(message).element(snippet).element(Level::HELP.message(hint));
        Renderer::plain().render(&[group])
    }
}

fn expand_tabs(line: &str, encoding: Encoding, narrow: bool, out: &mut String) {
    let mut column = 0;
    let mut pieces = line.split('\t').peekable();
    while let Some(piece) = pieces.next() {
        out.push_str(piece);
        if pieces.peek().is_some() {
            column += piece.chars().map(|character| encoding.columns(character)).sum::<usize>();
            let stop = if narrow && column >= TAB_STOP { NARROW_TAB_STOP } else { TAB_STOP };
            let spaces = stop - column % stop;
            out.extend(std::iter::repeat_n(' ', spaces));
            column += spaces;
        }
    }
}
