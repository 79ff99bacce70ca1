//! From source files to syntax trees: formats, COPY and REPLACE, tokens that keep their origin, and the parser.

pub mod ast;
pub mod bms;
pub mod cics;
mod copy;
pub mod jcl;
mod lines;
mod members;
mod parser;
mod print;
mod replace;
mod reserved;
mod source;
mod token;
mod words;

use std::cell::Cell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use copy::find_copybook;
pub use lines::SourceFormat;
pub use print::{TRUNCATING_EXPONENT, WHEN_COMPILED, WHEN_COMPILED_REGISTER, portable_text, portable_word};
pub use reserved::is_verb;
pub use source::{Diagnostic, SourceFile, Sources, Span};
pub use token::{Kind, Token, join};

use crate::encoding::Encoding;

#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// Copybook files, and folders that hold them.
    pub copybooks: Vec<PathBuf>,
    pub encoding: Encoding,
    /// Detected for each file when absent.
    pub format: Option<SourceFormat>,
}

/// One source file with its copybooks expanded, and what was parsed from it.
#[derive(Debug)]
pub struct Unit<T> {
    /// The index of the file in [`Sources`].
    pub file: usize,
    pub tokens: Vec<Token>,
    pub tree: T,
}

impl<T> Unit<T> {
    /// The tokens as one line of source, for messages.
    pub fn text(&self, tokens: Range<usize>) -> String {
        token::join(&self.tokens[tokens])
    }
}

pub fn read_programs(path: &Path, options: &ReadOptions, sources: &mut Sources) -> Result<Unit<Vec<ast::Program>>> {
    read(path, options, sources, parser::programs)
}

/// Reads free-format source that takes the place of a program which has none.
pub fn read_stand_in(name: &str, text: &str, sources: &mut Sources) -> Result<Unit<Vec<ast::Program>>> {
    let (path, options) =
        (PathBuf::from(format!("<{name}>")), ReadOptions { format: Some(SourceFormat::Free), ..Default::default() });
    sources.add(&path, text, options.encoding, true);
    read_programs(&path, &options, sources)
}

/// The tokens of some free-format COBOL of ours that stands at one place in a source.
pub fn generated(text: &str, span: Span, encoding: Encoding) -> Vec<Token> {
    let (mut sources, errors) = (Sources::default(), &mut Vec::new());
    let file = sources.add(Path::new(""), text, encoding, true);
    sources.files[file].format = SourceFormat::Free;
    let words = words::split(&lines::code_lines(&sources.files[file], file, encoding, errors), errors);
    let tokens = token::tokenize(words, encoding, errors).into_iter();
    tokens.map(|token| Token { span, is_generated: true, ..token }).collect()
}

/// Parses tokens that were changed after they were read.
pub fn parse_programs(file: usize, tokens: Vec<Token>, sources: &Sources) -> Result<Unit<Vec<ast::Program>>> {
    let mut errors = Vec::new();
    let tree = parser::programs(&tokens, &mut errors);
    if errors.is_empty() { Ok(Unit { file, tokens, tree }) } else { Err(sources.refuse(&errors)) }
}

pub fn read_copybook(path: &Path, options: &ReadOptions, sources: &mut Sources) -> Result<Unit<Vec<ast::Entry>>> {
    read(path, options, sources, parser::copybook)
}

type Parse<T> = fn(&[Token], &mut Vec<Diagnostic>) -> T;

fn read<T>(path: &Path, options: &ReadOptions, sources: &mut Sources, parse: Parse<T>) -> Result<Unit<T>> {
    let known = sources.files.len();
    let is_past_limit = Cell::new(false);
    let attempt = |sources: &mut Sources, format| {
        let (file, mut errors) = (sources.load(path, options.encoding)?, Vec::new());
        let words = copy::expand(file, format, options, sources, &mut errors).map_err(|limit| {
            is_past_limit.set(true);
            sources.refuse(&[limit])
        })?;
        let tokens = token::tokenize(words, options.encoding, &mut errors);
        // A missing copybook or an open literal would only be followed by errors that it caused.
        let tree = errors.is_empty().then(|| parse(&tokens, &mut errors));
        tree.filter(|_| errors.is_empty())
            .map(|tree| Unit { file, tokens, tree })
            .ok_or_else(|| sources.refuse(&errors))
    };
    attempt(sources, options.format).or_else(|error| {
        if is_past_limit.get() {
            return Err(error);
        }
        // An editor with narrow tabs lets lines pass column 72 unseen.
        sources.truncate(known);
        sources.has_narrow_tabs = true;
        let narrow = attempt(sources, options.format).ok();
        sources.has_narrow_tabs = false;
        // Free-format source that is indented like fixed format shows only by its long lines.
        let free = || options.format.is_none().then(|| attempt(sources, Some(SourceFormat::Free)).ok())?;
        narrow.or_else(free).ok_or(error)
    })
}
