//! The `[files.NAME]` sections: the form that a file has on the Java side, and how it is compared.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use anyhow::Result;
use clap::ValueEnum;
use serde::Deserialize;

use crate::blocked::blocked;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileConfig {
    pub format: Option<FileFormat>,
    /// The table in which the Java keeps the records.
    pub table: Option<String>,
    pub encoding: Option<String>,
    pub numbers: Option<Numbers>,
    /// The length of fixed records, or that to which lines are padded.
    pub record_length: Option<usize>,
    pub delimiter: Option<char>,
    /// Whether `"` quotes a cell. It does by default.
    pub quotes: Option<bool>,
    pub header: Option<bool>,
    /// The columns or keys, in their order.
    pub columns: Vec<String>,
    /// How names are spelled in a file that is written for the Java.
    pub names: NameStyle,
    /// The Java's name for each COBOL name.
    pub mapping: BTreeMap<String, String>,
    /// Fields, groups and columns that are not compared.
    pub ignore: Vec<String>,
    /// The largest difference that each field may have.
    pub tolerance: BTreeMap<String, f64>,
    pub any_order: bool,
    /// Leaves the whole output out of the comparison.
    pub skip: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum FileFormat {
    /// Records of one length, with nothing between them
    Fixed,
    /// One record on each line
    Lines,
    /// Variable records, each after IBM's record descriptor word
    Rdw,
    /// The same, in blocks that have a descriptor word too
    Blocked,
    /// Variable records as GnuCOBOL writes them by default
    Gnucobol,
    /// Cells between commas or another delimiter
    Csv,
    /// One JSON object on each line
    Jsonl,
}

impl FileFormat {
    /// Whether the file holds values, and not the bytes of records.
    pub fn has_cells(self) -> bool {
        matches!(self, Self::Csv | Self::Jsonl)
    }
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Numbers {
    /// As the copybook says
    Stored,
    /// Packed and binary numbers are digits, with the sign on the last: 0012L
    Display,
    /// All numbers are digits, after the sign: -00123
    SignLeading,
    /// All numbers are digits, before the sign: 00123-
    SignTrailing,
    /// As the copybook says, but a negative digit is one of p to y: 0012s
    AsciiSign,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NameStyle {
    #[default]
    Cobol,
    Camel,
    Snake,
}

/// A `--mapping` file: `COBOL-NAME = "javaName"` for every file, or under `[DDNAME]` for one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mapping {
    pub shared: BTreeMap<String, String>,
    pub files: BTreeMap<String, BTreeMap<String, String>>,
}

impl Mapping {
    /// Without a file, no name is mapped.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let invalid = |cause: String| {
            let next_step = "Give a TOML file in UTF-8, with lines such as `ACCT-CURR-BAL = \"balance\"`.";
            blocked(format!("Cannot read the mapping {}: {cause}", path.display()), next_step)
        };
        let text = fs::read_to_string(path).map_err(|error| invalid(error.to_string()))?;
        let table: toml::Table =
            toml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| invalid(error.to_string()))?;
        let mut mapping = Self::default();
        for (name, value) in table {
            match value {
                toml::Value::String(other) => _ = mapping.shared.insert(name, other),
                section => {
                    let names = section.try_into().map_err(|_| invalid(format!("`{name}` maps to no name.")))?;
                    mapping.files.insert(name, names);
                }
            }
        }
        Ok(mapping)
    }

    /// The names that are given for this file alone.
    pub fn of_file(&self, dd: &str) -> impl Iterator<Item = (&String, &String)> {
        self.files.iter().filter(move |(name, _)| name.eq_ignore_ascii_case(dd)).flat_map(|(_, names)| names)
    }
}
