//! Derives sentences from the files in `grammars`.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

/// Each alternative is a sequence.
type Alternatives = Vec<Vec<Part>>;

enum Part {
    Word(&'static str),
    /// With the most times that it stands, if it may be left out.
    Group(Alternatives, Option<usize>),
}

fn alternatives(words: &mut impl Iterator<Item = &'static str>) -> Alternatives {
    let mut all = vec![Vec::new()];
    loop {
        let part = match words.next().unwrap() {
            ";" | ")" | "]" | "}" => return all,
            "|" => {
                all.push(Vec::new());
                continue;
            }
            "(" => Part::Group(alternatives(words), None),
            "[" => Part::Group(alternatives(words), Some(1)),
            "{" => Part::Group(alternatives(words), Some(2)),
            word => Part::Word(word),
        };
        all.last_mut().unwrap().push(part);
    }
}

/// Some tokens of a kind.
type Examples = fn(&str) -> &'static [&'static str];

struct Deriver {
    random: Pcg64,
    words: Vec<&'static str>,
    used: BTreeSet<&'static str>,
    examples: Examples,
}

impl Deriver {
    fn derive(&mut self, rules: &BTreeMap<&str, Alternatives>, choices: &Alternatives, depth: usize) {
        // The first alternative of each rule is one that ends.
        let is_deep = depth > 24;
        let sequence = if is_deep { &choices[0] } else { choices.choose(&mut self.random).unwrap() };
        for part in sequence {
            match part {
                Part::Group(inner, most) => {
                    let is_present = !is_deep && self.random.random_bool(if depth < 12 { 0.6 } else { 0.2 });
                    let times = most.map_or(1, |most| if is_present { self.random.random_range(1..=most) } else { 0 });
                    (0..times).for_each(|_| self.derive(rules, inner, depth + 1));
                }
                Part::Word(word) => {
                    self.used.insert(word);
                    match rules.get(word) {
                        Some(rule) => self.derive(rules, rule, depth + 1),
                        None => self.token(word),
                    }
                }
            }
        }
    }

    fn token(&mut self, kind: &'static str) {
        let word = match kind.strip_prefix('"') {
            Some(quoted) => quoted.trim_end_matches('"'),
            None => (self.examples)(kind).choose(&mut self.random).unwrap_or_else(|| panic!("{kind} is not defined")),
        };
        self.words.push(word);
    }
}

/// The words of each sentence. Together they use every rule.
pub fn derive(grammar: &'static str, start: &'static str, examples: Examples, count: usize) -> Vec<Vec<&'static str>> {
    let text = grammar.split_once("*)").unwrap().1;
    let (mut words, mut rules) = (text.split_whitespace(), BTreeMap::new());
    while let Some((name, _)) = words.next().zip(words.next()) {
        rules.insert(name, alternatives(&mut words));
    }
    let mut deriver = Deriver { random: Pcg64::seed_from_u64(1), words: Vec::new(), used: [start].into(), examples };
    let mut sentence = |_| {
        deriver.derive(&rules, &rules[start], 0);
        std::mem::take(&mut deriver.words)
    };
    let sentences = (0..count).map(&mut sentence).collect();
    assert_eq!(rules.keys().filter(|name| !deriver.used.contains(*name)).collect::<Vec<_>>(), [&""; 0]);
    sentences
}
