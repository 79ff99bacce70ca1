//! The replacements of COPY REPLACING and REPLACE.

use rustc_hash::FxHashMap;

use super::copy::Growth;
use super::source::Diagnostic;
use super::words::TextWord;

/// Of one COPY or REPLACE. Each may be tried at every word.
const MAX_RULES: usize = 2_000;

/// The words up to the period that ends a COPY or REPLACE statement.
pub fn take_statement(words: &mut impl Iterator<Item = TextWord>) -> Vec<TextWord> {
    let mut in_pseudo_text = false;
    let before_end = |word: &TextWord| {
        in_pseudo_text ^= word.is("==");
        in_pseudo_text || !word.is(".")
    };
    words.take_while(before_end).collect()
}

pub fn apply_replace_statements(
    words: Vec<TextWord>,
    growth: &mut Growth,
    errors: &mut Vec<Diagnostic>,
) -> Vec<TextWord> {
    if !words.iter().any(|word| word.is("REPLACE")) {
        return words;
    }
    let (mut done, mut pending, mut rules) = (Vec::new(), Vec::new(), Vec::new());
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        let starts_rules = |next: &TextWord| ["==", "OFF", "LEADING", "TRAILING"].iter().any(|text| next.is(text));
        if word.is("REPLACE") && words.peek().is_some_and(starts_rules) {
            done.extend(replace(std::mem::take(&mut pending), &rules, growth));
            rules = match take_statement(&mut words).as_slice() {
                [off] if off.is("OFF") => Vec::new(),
                statement => parse_rules(statement).unwrap_or_else(|| {
                    errors.push(bad_rules(&word));
                    Vec::new()
                }),
            };
        } else {
            pending.push(word);
        }
    }
    done.extend(replace(pending, &rules, growth));
    done
}

pub fn bad_rules(statement: &TextWord) -> Diagnostic {
    let hint = format!("write each as ==old== BY ==new==, within the limit of {MAX_RULES}");
    Diagnostic::new(statement.span, "these replacements cannot be read", hint)
}

pub enum Rule {
    Words { old: Vec<TextWord>, new: Vec<TextWord> },
    Affix { leading: bool, old: String, new: String },
}

pub fn parse_rules(mut words: &[TextWord]) -> Option<Vec<Rule>> {
    let mut rules = Vec::new();
    while let Some(first) = words.first() {
        let is_affix = first.is("LEADING") || first.is("TRAILING");
        let (old, rest) = operand(&words[usize::from(is_affix)..])?;
        let (new, rest) = operand(rest.split_first().filter(|(by, _)| by.is("BY"))?.1)?;
        let old_text = old.first()?.text.to_ascii_uppercase();
        rules.push(if is_affix {
            let new = new.first().map(|word| word.text.clone()).unwrap_or_default();
            Rule::Affix { leading: first.is("LEADING"), old: old_text, new }
        } else {
            Rule::Words { old: old.to_vec(), new: new.to_vec() }
        });
        words = rest;
    }
    (rules.len() <= MAX_RULES).then_some(rules)
}

/// Pseudo-text, or a word with its qualifiers and subscripts; and what follows it.
fn operand(words: &[TextWord]) -> Option<(&[TextWord], &[TextWord])> {
    let (first, rest) = words.split_first()?;
    if first.is("==") {
        let end = rest.iter().position(|word| word.is("=="))?;
        return Some((&rest[..end], &rest[end + 1..]));
    }
    let mut end = 1;
    while let Some(next) = words.get(end) {
        end += match next {
            _ if next.is("OF") || next.is("IN") => 2,
            _ if next.is("(") => words[end..].iter().position(|word| word.is(")"))? + 1,
            _ => break,
        };
    }
    words.split_at_checked(end)
}

pub fn replace(words: Vec<TextWord>, rules: &[Rule], growth: &mut Growth) -> Vec<TextWord> {
    if rules.is_empty() {
        return words;
    }
    // The rules that can match at each first word, and those that can match at any.
    let (mut by_first, mut affixes) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    for (index, rule) in rules.iter().enumerate() {
        match rule {
            Rule::Words { old, .. } => by_first.entry(old[0].text.to_ascii_uppercase()).or_default().push(index),
            Rule::Affix { .. } => affixes.push(index),
        }
    }
    let mut upper = String::new();
    let mut replaced = Vec::with_capacity(words.len());
    let mut words = words.into_iter();
    while let Some(&TextWord { ref text, span, spaced, after_comma }) = words.as_slice().first() {
        upper.clone_from(text);
        upper.make_ascii_uppercase();
        let applied = |&at: &usize| Some((at, rules[at].apply(words.as_slice(), &upper)?));
        let matches = by_first.get(&upper).into_iter().chain([&affixes]).filter_map(|it| it.iter().find_map(applied));
        let Some((_, (taken, mut new))) = matches.min_by_key(|(at, _)| *at) else {
            replaced.extend(words.next());
            continue;
        };
        growth.words += new.len().saturating_sub(taken);
        growth.bytes += new.iter().map(|word| word.text.len()).sum::<usize>();
        if growth.is_past_limit(0, span) {
            return Vec::new();
        }
        (new[0].spaced, new[0].after_comma) = (spaced, after_comma);
        replaced.extend(new.into_iter().map(|new| TextWord { span, ..new }));
        words.nth(taken - 1);
    }
    replaced
}

impl Rule {
    /// How many words match at the start, and the new words, of which there is at least one.
    /// `upper` is the first word in upper case.
    fn apply(&self, words: &[TextWord], upper: &str) -> Option<(usize, Vec<TextWord>)> {
        let only = |text| vec![TextWord { text, ..words[0] }];
        match self {
            Self::Words { old, new } => {
                let matches = words.get(..old.len())?.iter().zip(old).all(|(word, old)| word.matches(old));
                // An empty word holds the place, so that what follows does not grow onto what came before.
                matches.then(|| (old.len(), if new.is_empty() { only(String::new()) } else { new.clone() }))
            }
            Self::Affix { leading, old, new } => {
                let text = match leading {
                    true => format!("{new}{}", upper.strip_prefix(old)?),
                    false => format!("{}{new}", upper.strip_suffix(old)?),
                };
                (!words[0].is_literal()).then(|| (1, only(text)))
            }
        }
    }
}
