//! The summary for a terminal, a spreadsheet and a browser.

use std::fmt;

use anyhow::Result;

use super::Summary;
use super::tally::Example;
use crate::compare::Value;

/// A terminal shows no more of one value. The other outputs have all of it.
const MAX_SHOWN: usize = 100;

const CSV_HEADER: &str = "kind,field,offset,length,records,pattern,total_difference,absolute_difference,\
                          expected_record,actual_record,key,expected,actual\r\n";
const HTML_START: &str = "<!doctype html>\n<!-- cobol-verify compare -->";

impl Summary {
    /// Whether a file with these first bytes was written by [`Self::csv`] or [`Self::html`].
    pub fn wrote(head: &[u8]) -> bool {
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        [CSV_HEADER, HTML_START].iter().any(|start| head.starts_with(start.as_bytes()))
    }

    pub fn html(&self) -> Result<String> {
        let page = tera::Tera::one_off(include_str!("summary.html"), &tera::Context::from_serialize(self)?, true)?;
        Ok(format!("{HTML_START}\n{page}"))
    }

    /// One row for each count, with its first example. The byte order mark makes Excel read it as UTF-8.
    pub fn csv(&self) -> String {
        let text = |text: &str| {
            let is_formula =
                text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<crate::data::Decimal>().is_err();
            // A spreadsheet would hide the first quote of a text value too.
            let guard = if is_formula || text.starts_with('\'') { " " } else { "" };
            if text.is_empty() { String::new() } else { format!("\"{guard}{}\"", text.replace('"', "\"\"")) }
        };
        fn cell(value: Option<impl ToString>) -> String {
            value.map_or(String::new(), |value| value.to_string())
        }
        let row = |cells: [String; 8], examples: &[Example]| {
            let first = examples.first().map_or_else(Default::default, |example| {
                let [expected, actual] =
                    [&example.expected, &example.actual].map(|value| cell(value.as_ref().map(|value| &value.shown)));
                [
                    cell(example.expected_record),
                    cell(example.actual_record),
                    cell(example.key.as_ref()),
                    expected,
                    actual,
                ]
            });
            cells.iter().chain(&first).map(|cell| text(cell)).collect::<Vec<_>>().join(",") + "\r\n"
        };
        let only = |kind: &str, column: usize, value: String| {
            std::array::from_fn(
                |index| if index == 0 { kind.into() } else { cell((index == column).then_some(&value)) },
            )
        };
        let mut csv = format!("\u{feff}{CSV_HEADER}");
        csv += &row(only("equal", 4, self.equal.to_string()), &[]);
        csv += &row(only("differing", 4, self.differing.to_string()), &[]);
        csv += &row(only("missing", 4, self.missing.to_string()), &self.missing_examples);
        csv += &row(only("extra", 4, self.extra.to_string()), &self.extra_examples);
        for field in &self.fields {
            let [pattern, total, absolute] =
                [&field.pattern, &field.total_difference, &field.absolute_difference].map(|text| cell(text.as_ref()));
            let (offset, length, count) = (cell(field.offset), cell(field.length), field.differing.to_string());
            csv += &row(
                ["field".into(), field.name.clone(), offset, length, count, pattern, total, absolute],
                &field.examples,
            );
        }
        self.notes.iter().fold(csv, |csv, note| csv + &row(only("note", 5, note.clone()), &[]))
    }
}

fn records(count: u64) -> String {
    format!("{} record{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [equal, differing, missing, extra] =
            [self.equal, self.differing, self.missing, self.extra].map(indicatif::HumanCount);
        match self.is_equal() {
            true => writeln!(f, "EQUAL: {}, paired {}", records(self.equal), self.alignment)?,
            false => writeln!(
                f,
                "DIFFERENT: {differing} differing, {missing} missing, {extra} extra and {equal} equal, paired {}",
                self.alignment
            )?,
        }
        for (role, file) in [("expected", &self.expected), ("actual", &self.actual)] {
            writeln!(f, "  {role:8}  {}: {}, read as {}", file.path, records(file.records), file.form)?;
        }
        for field in &self.fields {
            write!(f, "\n{} differs in {}", field.name, records(field.differing))?;
            field.pattern.iter().try_for_each(|pattern| write!(f, ": {pattern}"))?;
            if let Some((total, absolute)) = field.total_difference.as_ref().zip(field.absolute_difference.as_ref()) {
                write!(f, "\n  total difference {total}")?;
                if total.trim_start_matches('-') != absolute {
                    write!(f, " ({absolute} without signs)")?;
                }
            }
            writeln!(f)?;
            field.examples.iter().try_for_each(|example| write!(f, "{example}"))?;
        }
        for (what, count, examples) in
            [("Missing from", self.missing, &self.missing_examples), ("Extra in", self.extra, &self.extra_examples)]
        {
            if count > 0 {
                writeln!(f, "\n{what} the actual file: {}", records(count))?;
                examples.iter().try_for_each(|example| write!(f, "{example}"))?;
            }
        }
        let tolerated =
            (self.tolerated > 0).then(|| format!("Values that differ within their tolerance: {}.", self.tolerated));
        let masked = self.masked.then(|| "Values are masked.".to_owned());
        let notes: Vec<&str> = self.notes.iter().chain(&tolerated).chain(&masked).map(String::as_str).collect();
        if notes.is_empty() { Ok(()) } else { writeln!(f, "\n{}", notes.join("\n")) }
    }
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.expected_record, self.actual_record) {
            (Some(expected), Some(actual)) if expected != actual => write!(f, "  record {expected} (actual {actual})")?,
            (expected, actual) => write!(f, "  record {}", expected.or(actual).unwrap_or(0))?,
        }
        self.key.iter().try_for_each(|key| write!(f, ", key {key}"))?;
        let part = |text: &str, from: usize| {
            let rest: String = text.chars().skip(from).take(MAX_SHOWN).collect();
            let dots = |is_cut| if is_cut { "…" } else { "" };
            format!("{}{rest}{}", dots(from > 0), dots(text.chars().count() > from + MAX_SHOWN))
        };
        match (&self.expected, &self.actual) {
            (Some(expected), Some(actual)) => {
                let same =
                    expected.shown.chars().zip(actual.shown.chars()).take_while(|(one, other)| one == other).count();
                let from = if same < MAX_SHOWN { 0 } else { same - MAX_SHOWN / 5 };
                let show = |value: &Value| match expected.shown == actual.shown {
                    true => format!("{} (X'{}')", part(&value.shown, 0), part(&value.hex, 0)),
                    false => part(&value.shown, from),
                };
                writeln!(f, ": expected {}, actual {}", show(expected), show(actual))
            }
            (Some(value), None) | (None, Some(value)) => writeln!(f, ": {}", part(&value.shown, 0)),
            (None, None) => writeln!(f),
        }
    }
}
