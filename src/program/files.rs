//! Files as a program declares them, and data sets as the outside sees them.

use std::ops::Range;
use std::path::{Component, Path};

use super::Program;
use super::ir::{Place, Value};
use super::scope::{Resolved, Scope, unknown};
use crate::data::{Format, ItemId, Layout, RecordFormat};
use crate::scenario::{Channel, FileSpec};
use crate::syntax::ast::{self, Access, Literal, Name, Organization};
use crate::syntax::{Diagnostic, portable_word};

pub type FileId = usize;

/// One SELECT with its FD or SD.
#[derive(Debug)]
pub struct File {
    pub name: String,
    pub module: usize,
    pub select: ast::Select,
    /// Absent for a sort file.
    pub dataset: Option<usize>,
    pub records: Vec<ItemId>,
    pub area: Place,
    pub min_length: usize,
    pub is_variable: bool,
    pub length_field: Option<Place>,
    pub status: Option<Place>,
    /// The prime key comes first.
    pub keys: Vec<Key>,
    pub relative_key: Option<Place>,
    pub linage: Option<Linage>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    /// Within the record.
    pub range: Range<usize>,
    pub allows_duplicates: bool,
}

#[derive(Debug)]
pub struct Linage {
    pub counter: Place,
    pub lines: Value,
    pub footing: Option<Value>,
    pub top: Option<Value>,
    pub bottom: Option<Value>,
}

/// A file or another channel, with the layout that the program gives its records.
#[derive(Debug, Clone)]
pub struct Dataset {
    pub channel: Channel,
    /// Where a file lies in the scratch folder.
    pub path: String,
    pub organization: Organization,
    pub format: RecordFormat,
    pub lengths: Range<usize>,
    pub keys: Vec<Key>,
    pub is_input: bool,
    pub is_output: bool,
    pub layout: Layout,
}

impl Dataset {
    /// A channel that is no file.
    pub fn of_lines(channel: Channel, length: usize) -> Self {
        let is_output = channel == Channel::Stdout;
        Self {
            channel,
            path: String::new(),
            organization: Organization::LineSequential,
            format: RecordFormat::Lines,
            lengths: 0..length + 1,
            keys: Vec::new(),
            is_input: !is_output,
            is_output,
            layout: Layout::default(),
        }
    }

    pub fn max_length(&self) -> usize {
        self.lengths.end - 1
    }

    pub fn file_spec(&self) -> Option<FileSpec> {
        let Channel::File(dd) = &self.channel else { return None };
        let Self { format, is_input, is_output, .. } = *self;
        Some(FileSpec { dd: dd.clone(), path: self.path.clone(), format, is_input, is_output })
    }
}

impl File {
    pub fn is_sequential_access(&self) -> bool {
        self.select.access == Access::Sequential
    }

    pub fn organization(&self) -> Organization {
        self.select.organization
    }
}

impl Program {
    pub fn file_specs(&self) -> Vec<FileSpec> {
        self.datasets.iter().filter_map(Dataset::file_spec).collect()
    }

    /// Whether an earlier run may have left a file that this one only opens for OUTPUT.
    pub fn may_find_old(&self, dataset: usize) -> bool {
        let Dataset { channel, is_input, is_output, .. } = &self.datasets[dataset];
        let is_own = || self.files_of(dataset).iter().all(|file| !self.modules[file.module].is_stand_in);
        matches!(channel, Channel::File(_))
            && *is_output
            && !is_input
            && self.cics.is_none()
            && self.job.as_ref().map_or_else(is_own, |job| job.expects(dataset))
    }

    /// Makes these files inputs, although no statement that is understood reads them.
    pub fn expect_files(&mut self, names: &[String]) {
        for dataset in self.files.iter().filter(|file| names.contains(&file.name)).filter_map(|file| file.dataset) {
            self.datasets[dataset].is_input = true;
        }
    }

    pub fn dataset(&self, channel: &Channel) -> Option<usize> {
        self.datasets.iter().position(|dataset| dataset.channel == *channel)
    }

    /// The files through which the records of a data set pass.
    pub(super) fn files_of(&self, dataset: usize) -> Vec<&File> {
        match &self.job {
            Some(job) => job.files_of(dataset).into_iter().map(|file| &self.files[file]).collect(),
            None => self.files.iter().filter(|file| file.dataset == Some(dataset)).collect(),
        }
    }

    /// The index of the channel's data set, which is added if it is new.
    pub(super) fn add_dataset(&mut self, dataset: Dataset) -> usize {
        // In a job, a DD name means another data set in each step.
        let is_shared = self.job.is_none() || !matches!(dataset.channel, Channel::File(_));
        self.dataset(&dataset.channel).filter(|_| is_shared).unwrap_or_else(|| {
            self.datasets.push(dataset);
            self.datasets.len() - 1
        })
    }
}

/// An FD whose records have their storage.
pub struct Declared<'a> {
    pub description: &'a ast::FileDescription,
    pub records: Vec<ItemId>,
    pub area: Range<usize>,
    pub linage_counter: Option<Place>,
}

pub fn describe(
    program: &mut Program,
    scope: &Scope,
    module: usize,
    selects: &[ast::Select],
    declared: Declared,
) -> Resolved<File> {
    let Declared { description, records, area, linage_counter } = declared;
    let name = Name { word: description.name.clone(), qualifiers: Vec::new(), span: description.span };
    let select =
        selects.iter().find(|select| select.name == name.word).ok_or_else(|| unknown(&name, "named in a SELECT"))?;
    let &first = records.first().ok_or_else(|| unknown(&name, "followed by a record"))?;
    let place = |name: &Option<Name>| name.as_ref().map(|name| scope.named_place(program, name)).transpose();
    let key = |name: &Name, allows_duplicates| {
        let in_this_file =
            Name { qualifiers: [&name.qualifiers[..], std::slice::from_ref(&select.name)].concat(), ..name.clone() };
        let place = scope.named_place(program, &in_this_file).or_else(|_| scope.named_place(program, name))?;
        let start = place.address.checked_sub(area.start).filter(|_| place.range().end <= area.end);
        start.map(|start| Key { range: start..start + place.length, allows_duplicates }).ok_or_else(|| Diagnostic {
            hint: "a key must be a field of the record under the FD".into(),
            ..unknown(name, &format!("in the record of {}", select.name))
        })
    };
    let prime = select.record_key.iter().map(|name| key(name, false));
    let keys = prime
        .chain(select.alternate_keys.iter().map(|(name, duplicates)| key(name, *duplicates)))
        .collect::<Resolved<Vec<_>>>()?;
    if select.organization == Organization::Indexed && select.record_key.is_none() {
        return Err(unknown(&name, "given a RECORD KEY"));
    }
    let linage = description.linage.as_ref().zip(linage_counter).map(|(linage, counter)| -> Resolved<_> {
        let [footing, top, bottom] =
            [&linage.footing, &linage.top, &linage.bottom].map(|part| scope.optional(program, part));
        Ok(Linage {
            counter,
            lines: scope.value(program, &linage.lines)?,
            footing: footing?,
            top: top?,
            bottom: bottom?,
        })
    });
    let shortest = records.iter().map(|&record| least_length(program, record)).min().unwrap_or(0);
    let min_length = match description.is_varying {
        Some(false) if select.organization != Organization::LineSequential => area.len(),
        _ => description.min_length.filter(|&least| least > 0).unwrap_or(shortest).min(shortest),
    };
    let mut file = File {
        name: name.word,
        module,
        select: select.clone(),
        dataset: None,
        records,
        area: Place { item: first, address: area.start, length: area.len(), format: Format::Group, dynamic: None },
        min_length,
        is_variable: min_length < area.len(),
        length_field: place(&description.length_field)?,
        status: place(&select.status)?,
        keys,
        relative_key: place(&select.relative_key)?,
        linage: linage.transpose()?,
    };
    if !description.is_sort {
        file.dataset = Some(program.add_dataset(dataset(program, scope, &file)));
    }
    Ok(file)
}

fn least_length(program: &Program, record: ItemId) -> usize {
    let tree = &program.tree;
    let optional = tree.subtree(record).filter_map(|id| Some((tree[id].entry.occurs.as_ref()?, tree[id].length)));
    let slack: usize = optional.map(|(occurs, length)| occurs.max.saturating_sub(occurs.min) * length).sum();
    tree[record].length.saturating_sub(slack)
}

fn dataset(program: &Program, scope: &Scope, file: &File) -> Dataset {
    let select = &file.select;
    // IBM puts comments before the DD name: `UT-S-INFILE`.
    let external =
        if select.assign_is_literal { &select.assign } else { select.assign.rsplit('-').next().unwrap_or_default() };
    let variable = Name { word: select.assign.clone(), ..Name::default() };
    let variable = scope.symbol(program, &variable).ok().filter(|_| !select.assign_is_literal);
    let path = match variable.and_then(|symbol| program.tree[symbol.item].entry.values.first()) {
        Some((Literal::Text(bytes), _)) => String::from_utf8_lossy(bytes).trim().to_owned(),
        _ => external.to_owned(),
    };
    let external =
        if variable.is_some() { &select.assign } else { external.rsplit(['/', '\\']).next().unwrap_or(external) };
    let dd = dd_name(if external.is_empty() { &select.name } else { external });
    let stays_inside =
        Path::new(&path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let has_name = Path::new(&path).file_name().is_some();
    let length = file.area.length;
    Dataset {
        path: if stays_inside && has_name { path } else { dd.clone() },
        channel: Channel::File(dd.into()),
        organization: select.organization,
        format: match select.organization {
            Organization::LineSequential => RecordFormat::Lines,
            _ if file.is_variable => RecordFormat::Variable,
            _ => RecordFormat::Fixed(length),
        },
        lengths: if file.is_variable { file.min_length } else { length }..length + 1,
        keys: file.keys.clone(),
        is_input: false,
        is_output: false,
        layout: Layout::default(),
    }
}

pub(super) fn dd_name(external: &str) -> String {
    let name: String = external.chars().map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect();
    portable_word(&name).into_owned()
}
