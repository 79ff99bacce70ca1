//! A scenario on disk: `scenario.json`, `input/<DDNAME>` and `expected/<DDNAME>`. Users write their own in the same form.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::OutDir;
use crate::blocked::blocked;
use crate::data::{Field, Format, Layout, RecordFormat, hex, printable, trim_spaces};
use crate::design::Case;
use crate::program::{Dataset, Program};
use crate::scenario::{Channel, End, IoFault, Outcome, Record, Scenario};

const FORMAT_VERSION: u32 = 1;
/// The folder of the output files that exist before the run.
const OLD: &str = "old";
/// Of a longer file, `scenario.json` lists only the first records; the file itself has them all.
const RECORDS_LISTED: usize = 200;
const STORAGE_FIELDS_LISTED: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Description {
    format_version: Option<u32>,
    id: String,
    purpose: Vec<String>,
    fault: Option<IoFault>,
    /// By file, each record's fields by name.
    inputs: Map<String, Value>,
    end: Option<End>,
    /// By file, the bytes that the COBOL never set: each run of them as its start and end.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    unset: BTreeMap<String, Vec<[usize; 2]>>,
    /// As the model left it.
    working_storage: Map<String, Value>,
}

/// The name of a channel's file in `input` and `expected`.
pub fn file_name(channel: &Channel) -> String {
    match channel {
        Channel::File(name) => name.to_string(),
        Channel::Table(name) => format!("{name}.rows"),
        Channel::Stdin => "stdin.txt".into(),
        Channel::Stdout => "stdout.txt".into(),
        Channel::Parm => "parm.txt".into(),
        Channel::Clock => "clock.txt".into(),
        Channel::RowOrder => "row-order".into(),
    }
}

/// An entry of a folder that a person has made, in whatever letter case.
fn entry(folder: &Path, name: &str) -> PathBuf {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.find(|it| it.file_name().eq_ignore_ascii_case(name)).map_or_else(|| folder.join(name), |it| it.path())
}

pub fn folder(id: &str) -> PathBuf {
    Path::new("scenarios").join(id)
}

/// `memory` is the model's storage at the end.
pub fn write(out: &OutDir, program: &Program, case: &Case, expected: &Outcome, memory: &[u8]) -> Result<()> {
    let folder = folder(&case.id);
    let mut inputs = Map::new();
    for dataset in &program.datasets {
        let name = file_name(&dataset.channel);
        if let Some(records) = case.scenario.inputs.get(&dataset.channel).filter(|_| !dataset.is_input) {
            out.write(folder.join(OLD).join(&name), &dataset.format.join(records))?;
        } else if let Some(records) = case.scenario.inputs.get(&dataset.channel) {
            out.write(folder.join("input").join(&name), &dataset.format.join(records))?;
            let listed = records
                .iter()
                .take(RECORDS_LISTED)
                .map(|record| Value::Object(named_values(dataset.layout.fields_of(record), record)));
            inputs.insert(name.clone(), listed.collect());
        }
        expected
            .outputs
            .get(&dataset.channel)
            .map(|bytes| out.write(folder.join("expected").join(&name), bytes))
            .transpose()?;
    }
    let description = Description {
        format_version: Some(FORMAT_VERSION),
        id: case.id.clone(),
        purpose: case.purpose.clone(),
        fault: case.scenario.fault.clone(),
        inputs,
        end: Some(expected.end.clone()),
        unset: expected
            .unset
            .iter()
            .map(|(channel, all)| (file_name(channel), all.iter().map(|it| [it.start, it.end]).collect()))
            .collect(),
        working_storage: working_storage(program, memory),
    };
    out.write(folder.join("scenario.json"), &serde_json::to_vec_pretty(&description)?)
}

fn plain_value(format: &Format, bytes: &[u8]) -> String {
    match format {
        Format::Text { .. } | Format::EditedText(_) => printable(trim_spaces(bytes)),
        _ => format.value(bytes).map_or_else(|| format!("X'{}'", hex(bytes)), |value| value.to_string()),
    }
}

fn named_values(fields: Vec<&Field>, record: &[u8]) -> Map<String, Value> {
    let mut values = Map::new();
    for field in fields.into_iter().filter(|field| !field.is_filler() || !trim_spaces(field.bytes(record)).is_empty()) {
        let name = if values.contains_key(&*field.name) {
            format!("{}@{}", field.name, field.offset)
        } else {
            field.name.to_string()
        };
        values.insert(name, plain_value(&field.format, field.bytes(record)).into());
    }
    values
}

/// The first occurrence of each named field of the main program.
fn working_storage(program: &Program, memory: &[u8]) -> Map<String, Value> {
    let items = program.modules[0].working_storage.iter().flat_map(|&root| program.tree.subtree(root));
    let named = items
        .filter(|&id| program.tree[id].children.is_empty() && program.tree[id].entry.name.is_some())
        .take(STORAGE_FIELDS_LISTED);
    let mut values = Map::new();
    for place in named.map(|id| program.whole(id)) {
        let item = &program.tree[place.item];
        let parent = item
            .parent
            .filter(|_| values.contains_key(item.name()))
            .map(|parent| format!(" OF {}", program.tree[parent].name()));
        values.insert(
            format!("{}{}", item.name(), parent.unwrap_or_default()),
            plain_value(&place.format, memory.get(place.range()).unwrap_or_default()).into(),
        );
    }
    values
}

/// The inputs, and the outputs that exist before the run.
pub(super) fn given<'a>(program: &'a Program, scenario: &Scenario) -> impl Iterator<Item = &'a Dataset> {
    program.datasets.iter().filter(|dataset| dataset.is_input || scenario.inputs.contains_key(&dataset.channel))
}

/// The first records of each input, a line each, for a person.
pub fn input_lines(program: &Program, scenario: &Scenario) -> Vec<String> {
    const SHOWN: usize = 4;
    let mut lines: Vec<_> = scenario.fault.iter().map(|fault| fault.to_string()).collect();
    for dataset in given(program, scenario) {
        let (channel, records) = (&dataset.channel, scenario.records(&dataset.channel));
        for (record, number) in records.iter().take(SHOWN).zip(1..) {
            let fields = dataset
                .layout
                .fields_of(record)
                .into_iter()
                .filter(|field| !field.is_filler() || !trim_spaces(field.bytes(record)).is_empty());
            let shown = |field: &Field| field.format.show_exactly(field.bytes(record));
            lines.push(format!(
                "{channel} {number}: {}",
                fields.take(40).map(|field| format!("{}={}", field.name, shown(field))).collect::<Vec<_>>().join(" ")
            ));
        }
        match records.len() {
            0 => lines.push(format!("{channel}: empty")),
            count => lines.extend((count > SHOWN).then(|| format!("{channel}: {count} records in all"))),
        }
    }
    lines
}

/// Reads one scenario's folder, or a folder of such folders. Each comes with its name.
pub fn read_all(program: &Program, path: &Path) -> Result<Vec<(String, Scenario)>> {
    let is_scenario = |folder: &Path| entry(folder, "scenario.json").is_file() || entry(folder, "input").is_dir();
    let mut folders: Vec<_> = match is_scenario(path) {
        true => vec![path.to_owned()],
        false => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .inspect(|each| {
                if each.is_dir() && !is_scenario(each) {
                    tracing::warn!("{} has no scenario.json and no input/, and is passed over", each.display());
                }
            })
            .filter(|each| is_scenario(each))
            .collect(),
    };
    folders.sort();
    if folders.is_empty() {
        return Err(blocked(
            format!("{} holds no scenario", path.display()),
            "a scenario is a folder with scenario.json, or with files in input/",
        ));
    }
    let named = |folder: &PathBuf| {
        let scenario = read(program, folder)
            .map_err(|cause| blocked(format!("scenario {}: {cause}", folder.display()), "correct the scenario"))?;
        Ok((folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), scenario))
    };
    folders.iter().map(named).collect()
}

/// What the COBOL did in a scenario that [`write`] saved.
pub fn read_expected(program: &Program, folder: &Path) -> Result<Outcome> {
    let damaged = |cause: String| blocked(format!("scenario {}: {cause}", folder.display()), "make the suite again");
    let Description { end, unset, .. } = read_description(folder).map_err(damaged)?;
    let end = end.ok_or_else(|| damaged("it has no result".into()))?;
    let mut outcome = Outcome { end, ..Outcome::default() };
    for channel in program.datasets.iter().map(|dataset| &dataset.channel) {
        let ranges = |all: &Vec<[usize; 2]>| {
            all.iter().filter(|[start, end]| start < end).map(|&[start, end]| start..end).collect()
        };
        outcome.unset.extend(unset.get(&file_name(channel)).map(|all| (channel.clone(), ranges(all))));
        match fs::read(folder.join("expected").join(file_name(channel))) {
            Ok(bytes) => _ = outcome.outputs.insert(channel.clone(), bytes),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => return Err(damaged(format!("{channel}: {error}"))),
        }
    }
    Ok(outcome)
}

fn read_description(folder: &Path) -> Result<Description, String> {
    let description: Description = match fs::read_to_string(entry(folder, "scenario.json")) {
        Ok(text) => serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("scenario.json: {error}"))?,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Description::default(),
        Err(error) => return Err(format!("scenario.json: {error}")),
    };
    if let Some(version) = description.format_version.filter(|&version| version > FORMAT_VERSION) {
        return Err(format!("it has format version {version}, and this release reads version {FORMAT_VERSION}"));
    }
    Ok(description)
}

/// A file in `input` comes before the fields in `scenario.json`. An input that neither names is empty.
fn read(program: &Program, folder: &Path) -> Result<Scenario, String> {
    let description = read_description(folder)?;
    let inputs = || program.datasets.iter().filter(|dataset| dataset.is_input);
    let dataset = |name: &str| {
        let known = || inputs().map(|dataset| file_name(&dataset.channel)).collect::<Vec<_>>().join(", ");
        inputs()
            .find(|dataset| file_name(&dataset.channel).eq_ignore_ascii_case(name))
            .ok_or_else(|| format!("{name} is not an input; the inputs are {}", known()))
    };
    let mut scenario = Scenario {
        inputs: inputs().map(|dataset| (dataset.channel.clone(), Vec::new())).collect(),
        fault: description.fault,
    };
    let input = entry(folder, "input");
    let files: Vec<_> = fs::read_dir(&input)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    for (name, records) in
        description.inputs.iter().filter(|(name, _)| !files.iter().any(|file| file.eq_ignore_ascii_case(name)))
    {
        let (dataset, records) =
            (dataset(name)?, records.as_array().ok_or_else(|| format!("{name} must be a list of records"))?);
        scenario.inputs.insert(
            dataset.channel.clone(),
            records.iter().map(|values| record_of(dataset, values)).collect::<Result<_, _>>()?,
        );
    }
    for name in files.iter().filter(|name| !name.starts_with('.')) {
        let (dataset, bytes) =
            (dataset(name)?, fs::read(input.join(name)).map_err(|error| format!("{name}: {error}"))?);
        scenario
            .inputs
            .insert(dataset.channel.clone(), records_in(dataset, &bytes).map_err(|cause| format!("{name}: {cause}"))?);
    }
    for (_, dataset) in program.datasets.iter().enumerate().filter(|&(index, _)| program.may_find_old(index)) {
        if let Ok(bytes) = fs::read(entry(&entry(folder, OLD), &file_name(&dataset.channel))) {
            let records = dataset.format.split(&bytes).into_iter().map(<[u8]>::to_vec);
            scenario.inputs.insert(dataset.channel.clone(), records.collect());
        }
    }
    program.sql.remove_invalid_rows(&mut scenario).pop().map_or(Ok(scenario), Err)
}

fn records_in(dataset: &Dataset, bytes: &[u8]) -> Result<Vec<Record>, String> {
    let is_text = dataset.format == RecordFormat::Lines;
    if let RecordFormat::Fixed(length @ 1..) = dataset.format {
        let is_line = |line: &[u8]| line.get(length..).is_some_and(|end| matches!(end, b"\n" | b"\r\n"));
        if !bytes.len().is_multiple_of(length) && bytes.split_inclusive(|&it| it == b'\n').next().is_some_and(is_line) {
            return Err("it has a line end after each record, and the program's file has none".into());
        }
    }
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").filter(|_| is_text).unwrap_or(bytes);
    let records = dataset
        .format
        .split(bytes)
        .into_iter()
        .map(|record| if is_text { trim_spaces(record.strip_suffix(b"\r").unwrap_or(record)) } else { record });
    let check = |(record, number): (&[u8], usize)| match dataset.lengths.contains(&record.len())
        || is_text && record.len() < dataset.lengths.end
    {
        true => Ok(record.to_vec()),
        false => Err(format!(
            "record {number} has {} bytes, but the program's records have {}",
            record.len(),
            dataset.max_length()
        )),
    };
    records.zip(1..).map(check).collect()
}

/// Fields that are not named are spaces or zero.
fn record_of(dataset: &Dataset, values: &Value) -> Result<Record, String> {
    let values = values.as_object().ok_or("a record must be an object of field names and values")?;
    let is_named = |field: &Field, name: &str| {
        name.eq_ignore_ascii_case(&field.name) || name.eq_ignore_ascii_case(&format!("{}@{}", field.name, field.offset))
    };
    let named_in = |layout: &Layout| {
        layout.all_fields().iter().filter(|field| values.keys().any(|name| is_named(field, name))).count()
    };
    let fields = dataset.layout.fields_by(|alternatives| {
        (0..alternatives.len()).rev().max_by_key(|&index| named_in(&alternatives[index])).unwrap_or(0)
    });
    let mut record = vec![b' '; dataset.max_length()];
    fields
        .iter()
        .filter(|field| field.format.precision().is_some())
        .for_each(|field| crate::data::fill(b"0", &mut record[field.range()], &field.format));
    let all = dataset.layout.all_fields();
    for (name, value) in values.iter().filter(|(_, value)| !value.is_null()) {
        let field = fields
            .iter()
            .chain(&all)
            .find(|field| is_named(field, name))
            .ok_or_else(|| format!("{} has no field {name}", dataset.channel))?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        record[field.range()]
            .copy_from_slice(&field.holding(&text).ok_or_else(|| format!("{name} cannot hold {value}"))?);
    }
    Ok(record)
}
