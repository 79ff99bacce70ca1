//! Scenarios with the bytes and signs that real files hold too: on request, or because the source is Japanese or Chinese.

use std::sync::Arc;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::Random;
use super::pool::{Tier, Trial};
use super::search::Search;
use crate::data::{Decimal, Field, Format, NumberFormat, trim_spaces};
use crate::encoding::Encoding;
use crate::program::Program;
use crate::scenario::Channel;
use crate::syntax::Kind;

/// The purpose of such a scenario.
pub const HAS_WIDE_TEXT: &str = "text is Japanese or Chinese";
/// For each kind, so many chosen scenarios are changed.
const BASES: usize = 3;
const MAX_RECORDS: usize = 40;
const TRIES: usize = 6;
/// Japanese and Chinese alike. In Shift-JIS one second byte is a backslash, and in no encoding is one a letter.
const WIDE_TEXT: &str = "表示";

#[derive(Clone, Copy)]
enum Oddity {
    /// The whole text is this byte.
    Filled(u8),
    /// The text is padded with this byte.
    Padded(u8),
    /// The text starts with these bytes.
    Containing(&'static [u8]),
    NegativeZero,
    /// A signed field has its digits with no sign.
    Unsigned,
}

const ODDITIES: [(Oddity, &str); 9] = [
    (Oddity::Filled(0), "text is LOW-VALUES"),
    (Oddity::Filled(0xFF), "text is HIGH-VALUES"),
    (Oddity::Padded(0), "text is padded with LOW-VALUES"),
    (Oddity::Containing(b"\t"), "text has a control character"),
    (Oddity::Containing(b"\xE9\xDF"), "text has accented letters"),
    (Oddity::Containing(b"\xB6\xDE\xC5"), "text has half-width kana"),
    (Oddity::Containing(b"\x95\x5C\x83\x7C"), "text has Shift-JIS second bytes 5C and 7C"),
    (Oddity::NegativeZero, "numbers are negative zero"),
    (Oddity::Unsigned, "signed numbers have no sign"),
];

impl Oddity {
    fn apply(self, field: &Field, bytes: &mut [u8]) {
        let (is_text, signed) = (field.format == Format::TEXT, field.format.number().filter(|number| number.signed));
        match (self, signed) {
            (Self::Filled(byte), _) if is_text => bytes.fill(byte),
            (Self::Padded(byte), _) if is_text => {
                let used = trim_spaces(bytes).len().min(bytes.len() - 1);
                bytes[used..].fill(byte);
            }
            (Self::Containing(start), _) if is_text && start.len() <= bytes.len() => {
                bytes[..start.len()].copy_from_slice(start);
            }
            (Self::NegativeZero, Some(number)) => number.encode_signed(&Decimal::ZERO, true, bytes),
            (Self::Unsigned, Some(number)) => {
                let unsigned = NumberFormat { signed: false, ..number };
                let value = number.decode(bytes).filter(|_| unsigned.length() == bytes.len());
                value.inspect(|value| unsigned.encode(&value.abs(), bytes));
            }
            _ => {}
        }
    }
}

/// [`WIDE_TEXT`] as the program's files would hold it. Of a source in UTF-8, only a literal tells that they are in it too.
fn wide_text(program: &Program) -> Option<Vec<u8>> {
    let encoding = Encoding::Standard(program.sources.encoding.at_run_time());
    let is_wide = |character| matches!(character, '\u{3000}'..='\u{9FFF}' | '\u{FF00}'..='\u{FFEF}');
    let mut literals = program.units.iter().flat_map(|unit| &unit.tokens).filter(|it| matches!(it.kind, Kind::Text(_)));
    let is_known = encoding != Encoding::default() || literals.any(|literal| literal.text.contains(is_wide));
    // A database and a terminal have encodings of their own.
    let has_only_files = program.sql.database.is_none() && program.cics.is_none();
    encoding.write(WIDE_TEXT).filter(|_| is_known && has_only_files).map(Into::into)
}

impl Search<'_> {
    /// Some of the chosen scenarios with Japanese or Chinese in every field that may hold it.
    pub fn wide_variants(&mut self, chosen: &[usize]) -> Vec<(usize, String)> {
        let (lab, Some(text)) = (&self.lab, wide_text(self.lab.program)) else { return Vec::new() };
        let variant = |base: &Arc<Trial>| {
            let mut scenario = base.scenario.clone();
            for input in lab.domain.inputs.iter().filter(|input| matches!(input.channel(), Channel::File(_))) {
                for record in scenario.inputs.get_mut(input.channel()).into_iter().flatten() {
                    for field in input.dataset.layout.fields_of(record).into_iter().filter(|it| input.is_prose(it)) {
                        let bytes = record.get_mut(field.range());
                        bytes.into_iter().for_each(|bytes| bytes[..text.len()].copy_from_slice(&text));
                    }
                }
            }
            lab.trial(scenario, &mut 0).filter(|trial| trial.scenario != base.scenario)
        };
        let found: Vec<_> = self.bases(chosen).iter().filter_map(variant).take(BASES).collect();
        let added = |trial| (self.pool.add(trial, Tier::Irregular, false), HAS_WIDE_TEXT.to_owned());
        found.into_iter().map(added).collect()
    }

    /// Those that get furthest.
    fn bases(&self, chosen: &[usize]) -> Vec<Arc<Trial>> {
        let mut bases: Vec<_> = chosen.iter().map(|&index| &self.pool.entries[index]).collect();
        bases.retain(|entry| entry.tier == Tier::Regular && entry.trial.scenario.record_count() <= MAX_RECORDS);
        bases.sort_by_key(|entry| std::cmp::Reverse(entry.trial.found.sites.len()));
        bases.iter().take(BASES * 2).map(|entry| entry.trial.clone()).collect()
    }

    /// Gives the new entries, each with its purpose.
    pub fn irregular_variants(&mut self, chosen: &[usize]) -> Vec<(usize, String)> {
        let bases = self.bases(chosen);
        let jobs = ODDITIES.iter().flat_map(|&oddity| [oddity; BASES]).collect();
        let found = self.each(jobs, |shared, (oddity, purpose), random| {
            let lab = shared.lab;
            let variant = |random: &mut Random| {
                let mut scenario = bases.choose(random)?.scenario.clone();
                for input in lab.domain.inputs.iter().filter(|input| !input.is_single()) {
                    for record in scenario.inputs.get_mut(input.channel()).into_iter().flatten() {
                        for field in input.dataset.layout.fields_of(record) {
                            let bytes = record.get_mut(field.range()).filter(|_| random.random_ratio(1, 3));
                            bytes.into_iter().for_each(|bytes| oddity.apply(field, bytes));
                        }
                    }
                }
                lab.trial(scenario, &mut 0).filter(|trial| lab.tier(&trial.scenario) == Tier::Irregular)
            };
            let best = (0..TRIES).filter_map(|_| variant(random)).max_by_key(|trial| trial.found.sites.len());
            best.map(|trial| (trial, purpose))
        });
        let added = |(trial, purpose): (_, &str)| (self.pool.add(trial, Tier::Irregular, false), purpose.to_owned());
        found.into_iter().flatten().map(added).collect()
    }
}
