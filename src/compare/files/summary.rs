//! The result of comparing two files.

use serde::Serialize;

use super::Job;
use super::tally::{Example, Place, Seen, Tally};

const SCHEMA_VERSION: u32 = 1;

/// Counts are of records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub schema_version: u32,
    /// `EQUAL` or `DIFFERENT`.
    pub status: &'static str,
    pub expected: FileSummary,
    pub actual: FileSummary,
    pub alignment: String,
    pub equal: u64,
    pub differing: u64,
    pub missing: u64,
    pub extra: u64,
    /// Only those that differ, in the order of the record.
    pub fields: Vec<FieldSummary>,
    pub missing_examples: Vec<Example>,
    pub extra_examples: Vec<Example>,
    /// Values that differ by no more than their tolerance.
    pub tolerated: u64,
    /// What was left out, and what looks wrong about the files.
    pub notes: Vec<String>,
    pub masked: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FileSummary {
    pub path: String,
    /// How it was read.
    pub form: String,
    pub records: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct FieldSummary {
    pub name: String,
    pub offset: Option<usize>,
    pub length: Option<usize>,
    pub differing: u64,
    pub pattern: Option<String>,
    /// The sum of the actual values less the expected ones.
    pub total_difference: Option<String>,
    /// The same, with no difference making up for another.
    pub absolute_difference: Option<String>,
    pub examples: Vec<Example>,
}

impl Summary {
    pub(super) fn new(job: &Job, records: [u64; 2], tally: Tally) -> Self {
        let masked = job.request.mask;
        let examples = |seen: Seen| -> Vec<Example> {
            let mask =
                |example| if masked { Example { key: None, expected: None, actual: None, ..example } } else { example };
            seen.examples.into_iter().map(mask).collect()
        };
        let mut notes = job.rules.notes.clone();
        if records == [0, 0] {
            notes.push("Neither file has a record.".into());
        }
        if tally.places.contains_key(&Place::Stray)
            || tally.places.iter().any(|(place, (_, pattern))| *place != Place::Length && pattern.is_unmapped())
        {
            notes.push("Give --mapping for a column with another name, or --ignore for what only one file has.".into());
        }
        let [missing, extra] = tally.lone;
        let is_equal = tally.differing + missing.count + extra.count == 0;
        if !is_equal {
            notes.extend(job.sides.iter().filter_map(|side| side.other_length()));
        }
        if !job.is_unordered()
            && (missing.count.min(extra.count) > 0
                || 2 * tally.differing > records[0].max(100) && tally.places.len() > 2)
        {
            notes.push("If the order of the records may differ, give --key.".into());
        }
        let mut fields = Vec::new();
        for (place, (seen, pattern)) in tally.places {
            let (name, offset, length) = match &place {
                Place::Field { offset, length, name } => (&**name, Some(*offset), Some(*length)),
                Place::Outside => ("(bytes in no field)", None, None),
                Place::Length => ("(record length)", None, None),
                Place::Stray => ("(data for no field)", None, None),
            };
            let amounts = pattern.amounts.as_ref().filter(|_| !masked);
            fields.push(FieldSummary {
                name: name.into(),
                offset,
                length,
                differing: seen.count,
                pattern: pattern.describe(seen.count, masked).filter(|_| place != Place::Length),
                total_difference: amounts.map(|amounts| amounts.total.to_string()),
                absolute_difference: amounts.map(|amounts| amounts.absolute.to_string()),
                examples: examples(seen),
            });
        }
        let [expected, actual] = [0, 1].map(|index| {
            let side = &job.sides[index];
            FileSummary { path: side.path.display().to_string(), form: side.codec.to_string(), records: records[index] }
        });
        let keys: Vec<&str> = job.keys.iter().map(|key| &*key.name).collect();
        Self {
            schema_version: SCHEMA_VERSION,
            status: if is_equal { "EQUAL" } else { "DIFFERENT" },
            expected,
            actual,
            alignment: match job.is_unordered() {
                true if keys.is_empty() => "in any order".into(),
                true => format!("by key {}", keys.join(", ")),
                false if job.request.by_position => "by position".into(),
                false => "in file order".into(),
            },
            equal: tally.equal,
            differing: tally.differing,
            missing: missing.count,
            extra: extra.count,
            fields,
            missing_examples: examples(missing),
            extra_examples: examples(extra),
            tolerated: tally.tolerated,
            notes,
            masked,
        }
    }

    pub fn is_equal(&self) -> bool {
        self.differing + self.missing + self.extra == 0
    }
}
