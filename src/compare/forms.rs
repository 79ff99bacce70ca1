//! The forms that a program's files have on the Java side, and the executor that converts them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;

use super::Rules;
use super::tables::Tables;
use crate::blocked::{Blocked, blocked};
use crate::config::{FileConfig, FileFormat, JavaConfig, Mapping, TableAccess};
use crate::data::{Codec, Misfit, RecordFormat, Schema, printable, trim_spaces};
use crate::encoding::Encoding;
use crate::scenario::{Channel, Executor, FileSpec, Outcome, Scenario};
use crate::sql::{self, Database};

const STDOUT: &str = "stdout";

/// The most that a record descriptor can count.
const MAX_VARIABLE_LENGTH: usize = u16::MAX as usize - 4;

#[derive(Default)]
pub struct Forms {
    rules: BTreeMap<Channel, Rules>,
    converted: BTreeMap<Channel, Converted>,
    tables: Tables,
    /// Each conversion and each thing that is not compared, as a sentence for the report.
    pub notes: Vec<String>,
}

struct Converted {
    codec: Codec,
    native: RecordFormat,
    line_length: usize,
}

impl Forms {
    /// `encoding` is that of text while the COBOL runs. In `tables`, those of the COBOL are marked as used.
    pub fn new(
        configs: &BTreeMap<String, FileConfig>,
        mapping: &Mapping,
        files: &[(FileSpec, Arc<Schema>)],
        encoding: Encoding,
        tables: sql::Schema,
        java: &JavaConfig,
    ) -> Result<Self> {
        let is_known = |name: &str| files.iter().any(|(file, _)| file.dd.eq_ignore_ascii_case(name));
        let mut names = configs.keys().filter(|name| !name.eq_ignore_ascii_case(STDOUT)).chain(mapping.files.keys());
        if let Some(name) = names.find(|name| !is_known(name)) {
            let known: Vec<&str> = files.iter().map(|(file, _)| &*file.dd).chain([STDOUT]).collect();
            return Err(blocked(
                format!("The program has no file {name}."),
                format!("Name one of {}.", known.join(", ")),
            ));
        }
        if let Some(name) = mapping.shared.keys().find(|name| !files.iter().any(|(_, schema)| schema.has(name))) {
            return Err(blocked(
                format!("No file has the field {name} that the mapping names."),
                "Correct the mapping.",
            ));
        }
        let (stdout, mut all) = (Arc::default(), Vec::new());
        let channels =
            files.iter().map(|(file, schema)| (&*file.dd, file.channel(), file.format, file.is_output, schema));
        for (name, channel, native, is_output, schema) in
            channels.chain([(STDOUT, Channel::Stdout, RecordFormat::Lines, true, &stdout)])
        {
            let mut sections = configs.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
            let mut config = sections.next().map(|(_, config)| config.clone()).unwrap_or_default();
            if sections.next().is_some() {
                return Err(blocked(format!("Two sections of [files] name {name}."), "Join them."));
            }
            let shared = mapping.shared.iter().filter(|(field, _)| schema.has(field));
            let given = shared.chain(mapping.of_file(name));
            config.mapping.extend(given.map(|(field, other)| (field.clone(), other.clone())));
            all.push((name, channel, native, is_output, schema, config));
        }
        let own =
            all[..files.len()].iter_mut().map(|(_, channel, .., schema, config)| (channel.clone(), &***schema, config));
        let json = (java.tables == TableAccess::Json).then_some(java.table_names);
        let mut forms =
            Self { tables: Tables::new(tables, json, &mut own.collect::<Vec<_>>(), encoding)?, ..Self::default() };
        if forms.tables.is_json() {
            forms.notes.push("The Java takes and returns the tables as JSON.".into());
        } else if forms.database().is_some() && java.database.is_some() {
            forms.notes.push("The Java's SQL runs on PostgreSQL.".into());
        }
        for (name, channel, native, is_output, schema, config) in all {
            forms.add(channel, native, is_output, schema, &config, encoding).map_err(|error| {
                match error.downcast() {
                    Ok(Blocked { cause, next_step, .. }) => blocked(format!("[files.{name}]: {cause}"), next_step),
                    Err(error) => error,
                }
            })?;
        }
        Ok(forms)
    }

    fn add(
        &mut self,
        channel: Channel,
        native: RecordFormat,
        is_output: bool,
        schema: &Arc<Schema>,
        config: &FileConfig,
        encoding: Encoding,
    ) -> Result<()> {
        let (own_format, length) = match native {
            RecordFormat::Fixed(length) => (FileFormat::Fixed, Some(length)),
            RecordFormat::Lines => (FileFormat::Lines, None),
            RecordFormat::Variable => (FileFormat::Rdw, None),
        };
        let format = config.format.unwrap_or(own_format);
        let FileConfig { delimiter, quotes, header, columns, numbers, record_length, .. } = config;
        if !format.has_cells() && (delimiter.is_some() || quotes.is_some() || header.is_some() || !columns.is_empty()) {
            return Err(blocked(format!("A file of format {format} has no columns."), "Add `format = \"csv\"`."));
        }
        let is_converted =
            config.format.is_some() || config.encoding.is_some() || numbers.is_some() || record_length.is_some();
        let codec = is_converted.then(|| Codec::new(schema, config, format, encoding, length)).transpose()?;
        let is_padded = format == FileFormat::Fixed && (own_format != format || record_length.is_some());
        let rules = Rules::new(schema, config, codec.as_ref().as_slice(), encoding, is_padded)?;
        let form = config.table.as_ref().map(|table| format!("table {table}")).or(codec.as_ref().map(Codec::to_string));
        self.notes.extend(form.map(|form| format!("{channel}: On the Java side it is {form}.")));
        self.notes.extend(rules.notes.iter().filter(|_| is_output).map(|note| format!("{channel}: {note}")));
        if let Some(codec) = codec {
            let line_length = record_length.filter(|_| codec.is_padded()).unwrap_or(0);
            self.converted.insert(channel.clone(), Converted { codec, native, line_length });
        }
        self.rules.insert(channel, rules);
        Ok(())
    }

    /// For Java whose executor converts the records itself. Only what the configuration leaves out is noted.
    pub fn without_conversion(mut self) -> Self {
        self.converted.clear();
        self.notes.retain(|note| {
            !["On the Java side", "Only named fields", "Converted numbers"].iter().any(|it| note.contains(it))
        });
        self
    }

    pub fn rules(&self, channel: &Channel) -> Rules {
        self.rules.get(channel).cloned().unwrap_or_default()
    }

    pub fn skips(&self, channel: &Channel) -> bool {
        self.rules.get(channel).is_some_and(|rules| rules.skip)
    }

    /// The file as the executor inside [`Converting`] must see it: if it is converted, as bytes with no structure.
    pub fn java_file(&self, file: &FileSpec) -> FileSpec {
        let format = if self.converted.contains_key(&file.channel()) { RecordFormat::Fixed(1) } else { file.format };
        FileSpec { format, ..file.clone() }
    }

    /// The files that the Java has, given the COBOL's.
    pub fn java_files(&self, files: &[FileSpec]) -> Vec<FileSpec> {
        let own = files.iter().filter(|file| !self.tables.holds(&file.channel()));
        own.map(|file| self.java_file(file)).chain(self.tables.json_files()).collect()
    }

    /// What the Java reaches over JDBC.
    pub fn database(&self) -> Option<Arc<Database>> {
        self.tables.database.clone().filter(|_| !self.tables.is_json())
    }

    /// The scenario with each converted file as one record.
    pub fn java_scenario(&self, scenario: &Scenario) -> Result<Scenario, Unfit> {
        let mut scenario = scenario.clone();
        for (channel, records) in &mut scenario.inputs {
            let Some(Converted { codec, native, line_length }) = self.converted.get(channel) else { continue };
            if *native == RecordFormat::Lines && codec.format == FileFormat::Lines {
                records.iter_mut().for_each(|record| record.truncate(trim_spaces(record).len()));
            }
            let file = codec.write(records, *line_length);
            *records = vec![file.map_err(|cause| Unfit(format!("{channel} cannot be written as {codec}: {cause}")))?];
        }
        self.tables.give(&mut scenario).map(|()| scenario)
    }

    /// The Java's outcome with its outputs as the COBOL would have written them.
    pub fn cobol_outcome(&self, mut outcome: Outcome) -> Outcome {
        for (channel, file) in &mut outcome.outputs {
            let Some(Converted { codec, native, .. }) = self.converted.get(channel) else { continue };
            for (index, (mut record, mut misfits)) in codec.read(&std::mem::take(file)).into_iter().enumerate() {
                let mut lost = |text: String| misfits.push(Misfit { range: 0..0, text: Some(text) });
                let limit = match *native {
                    RecordFormat::Fixed(length) => length,
                    RecordFormat::Variable => MAX_VARIABLE_LENGTH,
                    RecordFormat::Lines => memchr::memchr(b'\n', &record).unwrap_or(usize::MAX),
                };
                let has_own_length = !codec.is_padded() && codec.format != FileFormat::Fixed;
                let rest = trim_spaces(record.get(limit..).unwrap_or(&[]));
                if !rest.is_empty() {
                    lost(format!("'{}' after the record", printable(rest)));
                } else if has_own_length && matches!(native, RecordFormat::Fixed(_)) && record.len() != limit {
                    lost(format!("a record of {} bytes", record.len()));
                }
                record.resize(
                    if let RecordFormat::Fixed(length) = native { *length } else { limit.min(record.len()) },
                    b' ',
                );
                native.append(&record, file);
                if !misfits.is_empty() {
                    outcome.misfits.entry((channel.clone(), index)).or_default().extend(misfits);
                }
            }
        }
        outcome
    }
}

/// The error of a scenario whose input the Java's formats cannot hold, such as letters for a number.
#[derive(Debug)]
pub struct Unfit(pub String);

impl fmt::Display for Unfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unfit {}

/// Gives the Java its own formats, and gives back the COBOL's.
pub struct Converting<'a, E> {
    forms: &'a Forms,
    pub java: E,
    /// The converted files of the last run, as the Java got them.
    pub given: BTreeMap<Channel, Vec<u8>>,
    /// And as it left them.
    pub written: BTreeMap<Channel, Vec<u8>>,
}

impl<'a, E> Converting<'a, E> {
    pub fn new(forms: &'a Forms, java: E) -> Self {
        Self { forms, java, given: BTreeMap::new(), written: BTreeMap::new() }
    }
}

impl<E: Executor> Executor for Converting<'_, E> {
    fn execute(&mut self, scenario: &Scenario) -> Result<Outcome> {
        if self.forms.converted.is_empty() && !self.forms.tables.is_json() {
            return self.java.execute(scenario);
        }
        let scenario = self.forms.java_scenario(scenario)?;
        let mut outcome = self.java.execute(&scenario)?;
        let converted =
            || self.forms.converted.keys().cloned().chain(self.forms.tables.json_files().map(|file| file.channel()));
        self.given =
            converted().filter_map(|file| Some((file.clone(), scenario.inputs.get(&file)?.concat()))).collect();
        self.written =
            converted().filter_map(|file| Some((file.clone(), outcome.outputs.get(&file)?.clone()))).collect();
        self.forms.tables.take(&scenario, &mut outcome);
        Ok(self.forms.cobol_outcome(outcome))
    }
}
