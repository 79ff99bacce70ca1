//! Japanese and Chinese for our English sentences, from `templates/words.txt`.
//!
//! A sentence there may have holes. What fills `{a}` is kept as it is, and what fills `{A}` is translated in turn.

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::config::Language;

const HOLE_LENGTH: usize = "{a}".len();
/// Users' text can fill a hole, and so must not drive the recursion.
const MAX_NESTING: usize = 5;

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
    for line in include_str!("templates/words.txt").lines() {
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

/// A sentence that the catalogue lacks stays English.
pub fn translate(language: Language, text: &str) -> Cow<'_, str> {
    match language {
        Language::En => text.into(),
        Language::Ja => lookup(0, text, MAX_NESTING),
        Language::Zh => lookup(1, text, MAX_NESTING),
    }
}

fn lookup(column: usize, text: &str, depth: usize) -> Cow<'_, str> {
    if let Some(translations) = CATALOGUE.whole.get(text) {
        return translations[column].into();
    }
    let mut patterns = CATALOGUE.with_holes.iter().filter(|_| depth > 0);
    let Some((fillings, translations)) = patterns.find_map(|(pattern, each)| Some((pattern.fillings(text)?, each)))
    else {
        return text.into();
    };
    let target = Pattern::new(translations[column]);
    let mut sentence = target.start.to_owned();
    for (hole, after) in target.holes {
        let filling = fillings.iter().find(|(name, _)| *name == hole).map_or("", |(_, filling)| filling);
        let is_ours = hole.as_bytes()[1].is_ascii_uppercase();
        sentence += &if is_ours { lookup(column, filling, depth - 1) } else { filling.into() };
        sentence += after;
    }
    sentence.into()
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
        assert_eq!(translated, "誤変換の検出: true を丸めずに切り捨てる（7 行目）");
        assert_eq!(translate(Language::Zh, "nobody wrote this"), "nobody wrote this");
    }

    #[test]
    fn each_translation_has_the_holes_of_its_sentence() {
        for line in
            include_str!("templates/words.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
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
