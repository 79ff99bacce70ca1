//! Every sentence that a run can show has its Japanese and Chinese. This reads them from our own source.

use std::fs;
use std::path::Path;

use cobol_verify::config::Language;
use cobol_verify::report::words::{SENTENCES, translate};
use cobol_verify::runner::folders::files_in;

/// The paths below `src` that start so hold such sentences.
const SHOWN: &str = "blocked.rs syntax data/edit.rs data/picture.rs data/schema.rs data/tree.rs scenario program compare \
    model hina runner design diagnose gate report pipeline suite/worker.rs serve/upload.rs serve/worker.rs";
/// These write data, for tools, or for commands that take no `--lang`.
const ENGLISH: &str = "compare/files design/steer runner/http.rs runner/jvm/driver.rs report/structure report/xlsx.rs \
    report/portfolio/sarif.rs report/portfolio/mod.rs pipeline/export.rs pipeline/init.rs pipeline/replay.rs \
    program/job/driver.rs runner/versions.rs";
/// What follows these is a log, a fault of our own, or a tool's text that we look for.
const NO_MESSAGE: &str = "debug!( info!( warn!( error!( trace!( log_stage( anyhow!( bail!( ensure!( context( contains( split_once( expect( unreachable!(";
/// The starts of commands, of code, and of sentences whose holes hold some of their words.
const EXCUSED: [&str; 8] = [
    "sudo ",
    "pip install",
    "static const",
    "not a gcov",
    "a run met a goal",
    "It needs records of",
    "the Java never",
    "{earlier}The result of",
];

/// Whether it has a word that English sentences have, and programs do not.
pub fn is_english(text: &str) -> bool {
    text.split(' ').any(|word| ["the", "a", "an", "is", "are", "of", "has", "no"].contains(&word))
}

/// Each string literal, with the code that stands before it on its line, or else on the line above.
fn literals(mut source: &str) -> Vec<(&str, String)> {
    let mut found = Vec::new();
    while let Some(at) = source.find(['"', '\'', '/']) {
        let (before, rest) = source.split_at(at);
        let length = match rest.as_bytes() {
            [b'/', b'/', ..] => rest.find('\n').unwrap(),
            [b'\'', b'"', b'\'', ..] => 3,
            [b'"', ..] if before.ends_with("r#") => rest.find("\"#").unwrap() + 1,
            [b'"', ..] if before.ends_with('r') => rest[1..].find('"').unwrap() + 2,
            [b'"', ..] => {
                let mut is_escaped = false;
                let is_end = |it| {
                    let was_escaped = is_escaped;
                    is_escaped = it == '\\' && !was_escaped;
                    it == '"' && !was_escaped
                };
                let text = &rest[1..=rest[1..].find(is_end).unwrap()];
                let joined: String = text.split("\\\n").map(str::trim_start).collect();
                found.push((before.trim_end().lines().last().unwrap_or_default(), joined.replace("\\\"", "\"")));
                text.len() + 2
            }
            _ => 1,
        };
        source = &rest[length..];
    }
    found
}

fn is_translated(sentence: &str) -> bool {
    let pieces = Vec::from_iter(sentence.split(['{', '}']).step_by(2));
    let is_word = |word: &str| !word.is_empty() && word.bytes().skip(1).all(|it| it.is_ascii_lowercase());
    let is_prose = |piece: &&str| {
        let words = Vec::from_iter(piece.split(' ').map(|word| word.trim_end_matches(['.', ',', ':', ';', '?'])));
        words.windows(2).any(|two| {
            two[0].starts_with(char::is_alphabetic)
                && two[1].starts_with(char::is_lowercase)
                && two.iter().all(|it| is_word(it))
        })
    };
    // A part of a sentence stands in the line of the whole.
    let has_pieces = |line: &str| pieces.iter().try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some();
    let is_known = |text: &str| !translate(Language::Ja, text).is_ascii();
    !pieces.iter().any(is_prose)
        || is_known(sentence)
        || is_known(&pieces.join("X"))
        || SENTENCES.lines().any(has_pieces)
}

#[test]
fn every_sentence_that_a_run_shows_is_translated() {
    let (root, mut missing, mut seen) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new(), 0);
    for name in files_in(&root).iter().filter_map(|name| name.to_str()).filter(|name| name.ends_with(".rs")) {
        let is_in = |list: &str| list.split(' ').any(|start| name.starts_with(start));
        let source = fs::read_to_string(root.join(name)).unwrap();
        let code = source.split("#[cfg(test)]").next().filter(|_| is_in(SHOWN) && !is_in(ENGLISH));
        for (before, text) in literals(code.unwrap_or_default()) {
            let is_message = !NO_MESSAGE.split(' ').any(|call| before.contains(call));
            let lines = text.split("\\n").map(str::trim).filter(|line| !EXCUSED.iter().any(|it| line.starts_with(it)));
            missing
                .extend(lines.filter(|line| is_message && !is_translated(line)).map(|line| format!("{name}: {line}")));
            seen += 1;
        }
    }
    assert!(seen > 1000 && !is_translated("nobody wrote {this} sentence"));
    assert!(missing.is_empty(), "add these to src/report/templates/words.txt or refusals.txt: {missing:#?}");
}
