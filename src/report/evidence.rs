//! The first records that went into and came out of each scenario, as fields.

use serde::{Deserialize, Serialize};

use crate::data::{Field, printable, trim_spaces};
use crate::program::{Dataset, Program};
use crate::scenario::{End, Outcome, Scenario};

const RECORDS_SHOWN: usize = 4;
const FIELDS_SHOWN: usize = 40;
const VALUE_BYTES_SHOWN: usize = 160;

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    pub input: Vec<Excerpt>,
    pub expected: Observed,
    /// Absent if the Java did not run.
    pub actual: Option<Observed>,
}

#[derive(Debug, Clone, Default)]
pub struct Observed {
    pub end: End,
    pub outputs: Vec<Excerpt>,
}

/// The start of one file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Excerpt {
    pub channel: String,
    pub total: usize,
    /// Each field's name and value. A record with no layout is one value with no name.
    pub records: Vec<Vec<(String, String)>>,
}

impl Evidence {
    pub fn new(program: &Program, scenario: &Scenario, expected: &Outcome, actual: Option<&Outcome>) -> Self {
        let observed = |outcome: &Outcome| {
            let excerpt = |dataset: &Dataset| {
                Some(Excerpt::new(dataset, &dataset.format.split(outcome.outputs.get(&dataset.channel)?)))
            };
            Observed { end: outcome.end.clone(), outputs: program.datasets.iter().filter_map(excerpt).collect() }
        };
        Self {
            input: Excerpt::of_inputs(program, scenario),
            expected: observed(expected),
            actual: actual.map(observed),
        }
    }
}

impl Excerpt {
    pub fn of_inputs(program: &Program, scenario: &Scenario) -> Vec<Self> {
        super::saved::given(program, scenario)
            .map(|dataset| Self::new(dataset, scenario.records(&dataset.channel)))
            .collect()
    }

    fn new(dataset: &Dataset, records: &[impl AsRef<[u8]>]) -> Self {
        let clipped = |mut text: String| {
            if text.len() > VALUE_BYTES_SHOWN {
                text.replace_range(text.floor_char_boundary(VALUE_BYTES_SHOWN).., "…");
            }
            text
        };
        let fields = |record: &[u8]| {
            let named = |field: &Field| {
                let bytes = field.bytes(record);
                (!field.is_filler() || !trim_spaces(bytes).is_empty())
                    .then(|| (field.name.to_string(), clipped(field.format.show_exactly(bytes))))
            };
            match dataset.layout.fields_of(record) {
                fields if fields.is_empty() => vec![(String::new(), clipped(printable(record)))],
                fields => fields.into_iter().filter_map(named).take(FIELDS_SHOWN).collect(),
            }
        };
        let shown = records.iter().take(RECORDS_SHOWN).map(|record| fields(record.as_ref()));
        Self { channel: dataset.channel.to_string(), total: records.len(), records: shown.collect() }
    }

    /// A line for each record, and one for those left out. `words` translates.
    pub fn lines(&self, words: &dyn Fn(&str) -> String) -> Vec<String> {
        let channel = words(&self.channel);
        let pair =
            |(name, value): &(String, String)| if name.is_empty() { value.clone() } else { format!("{name}={value}") };
        let line = |(record, number): (&Vec<_>, usize)| {
            format!("{channel} {number}: {}", record.iter().map(pair).collect::<Vec<_>>().join(" "))
        };
        let rest = match self.total {
            0 => Some("empty".into()),
            total => (total > self.records.len()).then(|| format!("{total} records in all")),
        };
        self.records.iter().zip(1..).map(line).chain(rest.map(|rest| format!("{channel}: {}", words(&rest)))).collect()
    }
}
