//! Japanese and Chinese for our English sentences, from `templates/words.txt` and `templates/refusals.txt`.
//!
//! A sentence there may have holes. What fills `{a}` is kept as it is, and what fills `{A}` is translated in turn.
//! What fills `{1}` is translated if it can be.

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::config::Language;

const HOLE_LENGTH: usize = "{a}".len();
/// Users' text can fill a hole, and so must not drive the recursion.
const MAX_LOOKUPS: usize = 100;
/// Characters for private use, each of which holds the place of a value.
const STAND_INS: std::ops::Range<char> = '\u{F0000}'..'\u{F0100}';
pub const SENTENCES: &str = concat!(include_str!("templates/refusals.txt"), include_str!("templates/words.txt"));

type Translations = [&'static str; 2];

#[derive(Default)]
struct Catalogue {
    whole: FxHashMap<&'static str, Translations>,
    /// The first that fits is used.
    with_holes: Vec<(Pattern, Translations)>,
}

struct Pattern {
    start: &'static str,
    /// Each hole, with the text that follows it.
    holes: Vec<(&'static str, &'static str)>,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
    let mut catalogue = Catalogue::default();
    for line in SENTENCES.lines() {
        let [english, japanese, chinese] = line.split(" | ").collect::<Vec<_>>()[..] else { continue };
        match english.contains('{') {
            true => catalogue.with_holes.push((Pattern::new(english), [japanese, chinese])),
            false => _ = catalogue.whole.insert(english, [japanese, chinese]),
        }
    }
    catalogue
});

impl Pattern {
    fn new(text: &'static str) -> Self {
        let starts: Vec<_> = text.match_indices('{').map(|(at, _)| at).chain([text.len()]).collect();
        let holes = starts.windows(2).map(|pair| text[pair[0]..pair[1]].split_at(HOLE_LENGTH));
        Self { start: &text[..starts[0]], holes: holes.collect() }
    }

    fn fillings<'a>(&self, text: &'a str) -> Option<Vec<(&'static str, &'a str)>> {
        let (&(last, end), earlier) = self.holes.split_last()?;
        let (mut rest, mut fillings) = (text.strip_prefix(self.start)?.strip_suffix(end)?, Vec::new());
        for &(hole, after) in earlier {
            let filling;
            (filling, rest) = rest.split_once(after)?;
            fillings.push((hole, filling));
        }
        fillings.push((last, rest));
        Some(fillings)
    }
}

/// Each line is translated whole, or stays English.
pub fn translate(language: Language, text: &str) -> Cow<'_, str> {
    let column = match language {
        Language::En => return text.into(),
        Language::Ja => 0,
        Language::Zh => 1,
    };
    let line = |line: &str| {
        let (indentation, sentence) = line.split_at(line.len() - line.trim_start().len());
        // A bar stands before each line of source that a message quotes.
        if line.contains(" | ") || line.contains(|it| STAND_INS.contains(&it)) {
            return line.to_owned();
        }
        let (masked, values) = without_values(sentence);
        let translated = lookup(column, &masked, &mut { MAX_LOOKUPS }).unwrap_or(masked.as_str().into());
        let restored = STAND_INS.zip(values).fold(translated.into_owned(), |it, (mark, value)| it.replace(mark, value));
        indentation.to_owned() + &restored
    };
    Vec::from_iter(text.split('\n').map(line)).join("\n").into()
}

/// Takes out the values in quotes, whose words are the user's.
fn without_values(mut text: &str) -> (String, Vec<&str>) {
    let (mut masked, mut values) = (String::new(), Vec::new());
    let is_outside = |beside: Option<char>| beside.is_none_or(|it| " =(),;:.`]".contains(it));
    for mark in STAND_INS {
        let quotes = || text.match_indices(['\'', '"']);
        let Some((start, quote)) = quotes().find(|&(at, _)| is_outside(text[..at].chars().next_back())) else { break };
        let closes =
            |&(at, other): &(usize, &str)| at > start && other == quote && is_outside(text[at + 1..].chars().next());
        let end = quotes().find(closes).map_or(text.len(), |(at, _)| at + 1);
        masked.extend(text[..start].chars().chain([mark]));
        values.push(&text[start..end]);
        text = &text[end..];
    }
    (masked + text, values)
}

fn lookup<'a>(column: usize, text: &'a str, lookups_left: &mut usize) -> Option<Cow<'a, str>> {
    if let Some(translations) = CATALOGUE.whole.get(text) {
        return Some(translations[column].into());
    } else if !text.contains(' ') || !text.contains(|letter: char| letter.is_ascii_lowercase()) {
        return Some(text.into());
    }
    *lookups_left = lookups_left.checked_sub(1)?;
    CATALOGUE.with_holes.iter().find_map(|(pattern, translations)| {
        let (fillings, target) = (pattern.fillings(text)?, Pattern::new(translations[column]));
        let mut sentence = target.start.to_owned();
        for (hole, after) in target.holes {
            let (_, filling) = *fillings.iter().find(|(name, _)| *name == hole)?;
            sentence += &match hole.as_bytes()[1] {
                b'A'..=b'Z' => lookup(column, filling, lookups_left)?,
                b'0'..=b'9' => lookup(column, filling, lookups_left).unwrap_or(filling.into()),
                _ => (!is_prose(filling)).then_some(filling)?.into(),
            };
            sentence += after;
        }
        Some(sentence.into())
    })
}

/// Whether it has two English words in a row, and so belongs to some other sentence.
fn is_prose(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    text.split(' ').map(is_word).collect::<Vec<_>>().windows(2).any(|two| two == [true; 2])
}

/// Translates what stands between `«` and `»` in one of our templates, before any user's text is in it.
pub fn localize(language: Language, template: &str) -> String {
    let parts = template.split(['«', '»']).enumerate();
    parts.map(|(index, part)| if index % 2 == 1 { translate(language, part) } else { part.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_words_are_translated_and_the_programs_are_kept() {
        let translated = translate(Language::Ja, "exposes a translation that cuts true where COBOL rounds it (line 7)");
        assert_eq!(translated, "誤変換の検出（7 行目）: true を丸めずに切り捨てる");
        let nested = translate(Language::Zh, "computes X in `double` and converts it with `new BigDecimal`");
        assert_eq!(nested, "用 `double` 计算 X 并以 `new BigDecimal` 转换");
        let merged = "The Java has > in place of >= in `A >= 1` (line 3), and does not set B (line 4), and leaves the statement out (line 5).";
        assert!(!translate(Language::Ja, merged).replace("Java", "").contains(|it: char| it.is_ascii_lowercase()));
        let refusal = "error: X is not defined\n 7 | is not numeric\n   = help: check its level";
        assert_eq!(translate(Language::Zh, refusal), "错误：X 未定义\n 7 | is not numeric\n   = 提示：请检查其层号");
        for unknown in [
            "'no file'",
            "A = 'it is not true'",
            "'a' is 'x of y',",
            "nobody wrote this in `IF A`",
            "nobody wrote these scenarios",
        ] {
            assert_eq!(translate(Language::Zh, unknown), unknown);
        }
    }

    #[test]
    fn each_translation_has_the_holes_of_its_sentence() {
        for line in SENTENCES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let holes =
                |text| Pattern::new(text).holes.iter().map(|hole| hole.0).collect::<std::collections::BTreeSet<_>>();
            let columns: Vec<_> = line.split(" | ").map(holes).collect();
            assert!(columns.len() == 3 && columns.iter().all(|each| *each == columns[0]), "{line}");
        }
    }

    #[test]
    fn every_marked_sentence_has_a_translation() {
        let files = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).into_iter().flatten();
        let pages = files.filter(|file| file.path().extension().is_some_and(|kind| kind == "html" || kind == "js"));
        let text: String = pages.map(|file| std::fs::read_to_string(file.path()).unwrap()).collect();
        let marked: Vec<_> = text.split(['«', '»']).skip(1).step_by(2).collect();
        let missing: Vec<_> = marked.iter().filter(|&&english| translate(Language::Ja, english) == english).collect();
        assert!(marked.len() > 50 && missing.is_empty(), "{missing:#?}");
    }
}
