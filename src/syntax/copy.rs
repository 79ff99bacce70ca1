//! COPY, and the limits on what it and REPLACE add.

use std::path::{Path, PathBuf};

use super::replace::{apply_replace_statements, bad_rules, parse_rules, replace, take_statement};
use super::source::{Diagnostic, Sources, Span};
use super::words::{self, TextWord};
use super::{ReadOptions, SourceFormat, bms, cics, lines};

const MAX_COPY_DEPTH: usize = 50;
const MAX_COPIES: usize = 5_000;
/// Of those that COPY and REPLACE add. A line counts as one too.
const MAX_WORDS: usize = 2_000_000;
const MAX_BYTES: usize = 64 << 20;
const COPY_EXTENSIONS: [&str; 9] = ["", "cpy", "copy", "cpb", "inc", "dcl", "lib", "cbl", "cob"];

/// The text words of a file, with every COPY expanded and every REPLACE applied. It fails only at a limit.
pub fn expand(
    file: usize,
    format: Option<SourceFormat>,
    options: &ReadOptions,
    sources: &mut Sources,
    errors: &mut Vec<Diagnostic>,
) -> Result<Vec<TextWord>, Diagnostic> {
    let mut expander = Expander { options, format, sources, errors, open_files: Vec::new(), growth: Growth::default() };
    let words = expander.file(file, SourceFormat::Fixed);
    let mut growth = expander.growth;
    let words = apply_replace_statements(words, &mut growth, errors);
    let Some(span) = growth.passed_limit_at else { return Ok(words) };
    let message = format!(
        "COPY and REPLACE go past the limit of {MAX_COPY_DEPTH} levels, {MAX_COPIES} copies, {MAX_WORDS} words or {} MB",
        MAX_BYTES >> 20
    );
    Err(Diagnostic::new(span, message, "check the nested COPY statements"))
}

/// What COPY and REPLACE have added.
#[derive(Default)]
pub struct Growth {
    copies: usize,
    pub words: usize,
    pub bytes: usize,
    passed_limit_at: Option<Span>,
}

impl Growth {
    pub fn is_past_limit(&mut self, depth: usize, span: Span) -> bool {
        if depth > MAX_COPY_DEPTH || self.copies > MAX_COPIES || self.words > MAX_WORDS || self.bytes > MAX_BYTES {
            self.passed_limit_at.get_or_insert(span);
        }
        self.passed_limit_at.is_some()
    }
}

pub fn find_copybook(name: &str, places: &[PathBuf]) -> Option<PathBuf> {
    super::members::Members::default().find(name, places, &COPY_EXTENSIONS)
}

struct Expander<'a> {
    options: &'a ReadOptions,
    format: Option<SourceFormat>,
    sources: &'a mut Sources,
    errors: &'a mut Vec<Diagnostic>,
    open_files: Vec<usize>,
    growth: Growth,
}

impl Expander<'_> {
    fn file(&mut self, file: usize, inherited: SourceFormat) -> Vec<TextWord> {
        let encoding = self.options.encoding;
        let source = &mut self.sources.files[file];
        source.format = self.format.or_else(|| lines::detect(source, encoding)).unwrap_or(inherited);
        let words = words::split(&lines::code_lines(source, file, encoding, self.errors), self.errors);
        if !self.open_files.is_empty() {
            self.growth.words += words.len() + source.lines().count();
            self.growth.bytes += source.lines().map(str::len).sum::<usize>();
        }
        if !words.iter().any(|word| word.is("COPY") || word.is("INCLUDE")) {
            return words;
        }
        self.open_files.push(file);
        let mut expanded = Vec::with_capacity(words.len());
        let mut in_pseudo_text = false;
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            in_pseudo_text ^= word.is("==");
            let included = if in_pseudo_text { None } else { take_include(&word, &mut words) };
            if word.is("COPY") && !in_pseudo_text || included.is_some() {
                let is_included = included.is_some();
                let statement = included.map_or_else(|| take_statement(&mut words), |name| vec![name]);
                match self.copy(&word, &statement, file) {
                    Ok(copied) => {
                        expanded.extend(copied);
                        let is_period = |word: Option<&TextWord>| word.is_some_and(|word| word.is("."));
                        if is_included && is_period(expanded.last()) && is_period(words.as_slice().first()) {
                            words.next();
                        }
                    }
                    Err(error) if !self.errors.contains(&error) => self.errors.push(error),
                    Err(_) => {}
                }
            } else {
                expanded.push(word);
            }
        }
        self.open_files.pop();
        expanded
    }

    /// Adds a copybook of ours, and gives its path.
    fn supply(&mut self, name: &str, text: &str) -> PathBuf {
        let path = PathBuf::from(format!("<{name}>"));
        if self.sources.index_of(&path).is_none() {
            self.sources.add(&path, text, self.options.encoding, false);
        }
        path
    }

    fn copy(&mut self, copy: &TextWord, statement: &[TextWord], from: usize) -> Result<Vec<TextWord>, Diagnostic> {
        self.growth.copies += 1;
        if self.growth.is_past_limit(self.open_files.len(), copy.span) {
            return Ok(Vec::new());
        }
        let error = |message: String, hint: &str| Diagnostic::new(copy.span, message, hint);
        let unquoted = |word: &TextWord| word.text.trim_matches(['"', '\'']).to_owned();
        let name = statement.first().map(unquoted).ok_or_else(|| error("COPY has no name".into(), "COPY name."))?;
        let rules = match statement.iter().position(|word| word.is("REPLACING")) {
            Some(at) => parse_rules(&statement[at + 1..]).ok_or_else(|| bad_rules(copy))?,
            None if statement.len() <= 4 => Vec::new(),
            None => return Err(error("this COPY does not end".into(), "put a period after the copybook's name")),
        };
        let mut places = self.options.copybooks.clone();
        let folder = |file: usize| Path::new(".").join(self.sources.files[file].path.parent().unwrap_or(Path::new("")));
        places.extend([folder(from), folder(self.open_files[0])]);
        if let [_, keyword, library, ..] = statement
            && (keyword.is("OF") || keyword.is("IN"))
        {
            places = places.iter().map(|place| place.join(unquoted(library))).chain(places.clone()).collect();
        }
        let hint = "name its file or folder with --copybook";
        let upper = name.to_ascii_uppercase();
        let path = match self.sources.members.find(&name, &places, &COPY_EXTENSIONS) {
            _ if let Some(text) = cics::copybook(&upper) => self.supply(&upper, &text),
            Some(path) => path,
            None if upper == "SQLCA" => self.supply(&upper, include_str!("sqlca.cpy")),
            None if let Some(path) = self.sources.members.find(&name, &places, &bms::EXTENSIONS) => {
                let file = self.sources.load(&path, self.options.encoding).map_err(|it| error(it.to_string(), hint))?;
                let text = bms::copybook(&self.sources.files[file]).map_err(|cause| {
                    error(
                        format!("no symbolic map can be made from {}: {cause}", path.display()),
                        "supply its copybook",
                    )
                })?;
                self.supply(&upper, &text)
            }
            // What uses its names is then not understood, but the program can still be analysed.
            None if is_system_copybook(&name) => return Ok(Vec::new()),
            None => {
                let missing = &mut self.sources.missing_copybooks;
                missing.extend((!missing.contains(&name)).then(|| name.clone()));
                return Err(error(format!("copybook {name} was not found"), hint));
            }
        };
        let path = path.strip_prefix(".").unwrap_or(&path);
        let file = self.sources.load(path, self.options.encoding).map_err(|cause| error(cause.to_string(), hint))?;
        if self.open_files.contains(&file) {
            return Err(error(format!("copybook {name} copies itself"), "break the cycle of COPY statements"));
        }
        self.sources.files[from].copies.insert((copy.span.line, file));
        let words = self.file(file, self.sources.files[from].format);
        Ok(replace(words, &rules, &mut self.growth))
    }
}

/// Whether a copybook comes with CICS or Db2, and so is no part of a project's sources.
fn is_system_copybook(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.starts_with("DFH") || name == "SQLDA"
}

/// The name in `EXEC SQL INCLUDE name END-EXEC`, if that starts at this word.
fn take_include(first: &TextWord, words: &mut std::vec::IntoIter<TextWord>) -> Option<TextWord> {
    let [sql, include, name, end, ..] = words.as_slice() else { return None };
    let name =
        (first.is("EXEC") && sql.is("SQL") && include.is("INCLUDE") && end.is("END-EXEC")).then(|| name.clone())?;
    words.nth(3).map(|_| name)
}
