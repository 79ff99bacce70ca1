//! Connects Java methods to the files of calls: the Java sees those as rows, which `Bridge.java` turns into objects.

use std::ops::Range;

use anyhow::Result;

use crate::blocked::blocked;
use crate::config::{Config, FileConfig, FileFormat, Mapping, MethodConfig};
use crate::data::{Field, Schema};
use crate::program::{Program, exchange_file};
use crate::scenario::Channel;

const DELIMITER: char = '\u{1f}';

/// One of the two files of a method, as rows.
struct Rows<'p> {
    dd: String,
    schema: Schema,
    fields: Vec<&'p Field>,
    /// What the Java calls each field.
    names: Vec<String>,
}

/// The configuration with the files and properties that its methods need.
pub fn connected(config: &Config, program: &Program) -> Result<Config> {
    let mut connected = config.clone();
    let mapping = Mapping::load(config.mapping.as_deref())?;
    let rows = |name: &str, content| Rows::new(program, exchange_file(name, content), config, &mapping);
    let mut connect = |method: &MethodConfig, read: Rows, written: Rows, groups: Vec<Vec<usize>>| {
        let lines = [read.line(), written.line()].into_iter().chain(
            groups
                .iter()
                .map(|columns| columns.iter().map(usize::to_string).collect::<Vec<_>>().join(&DELIMITER.to_string())),
        );
        let plan = lines.collect::<Vec<_>>().join("\n").replace('{', "{{").replace('}', "}}");
        connected.java.properties.insert(format!("cobolverify.bridge.{}", method.name), plan);
        for Rows { dd, names, .. } in [read, written] {
            let own = connected.files.extract_if(.., |name, _| name.eq_ignore_ascii_case(&dd)).next();
            let (format, delimiter, no) = (Some(FileFormat::Csv), Some(DELIMITER), Some(false));
            let own = own.map(|(_, own)| own).unwrap_or_default();
            connected.files.insert(dd, FileConfig { format, delimiter, quotes: no, header: no, columns: names, ..own });
        }
    };
    for (name, method) in &config.java.stand_ins {
        let (replies, calls) = (rows(name, "REPLIES")?, rows(name, "CALLS")?);
        let mut groups = vec![replies.columns(&method.results)?];
        groups.extend(calls.parameters(method.parameters.as_deref().unwrap_or_default())?);
        connect(method, replies, calls, groups);
    }
    if let Some(method) = &config.java.method {
        let (calls, results) = (rows(program.name(), "CALLS")?, rows(program.name(), "RESULTS")?);
        let using = program.modules[0].entries[0].parameters.iter().map(|&id| program.tree[id].name().to_owned());
        let parameters = method.parameters.clone().unwrap_or_else(|| using.collect());
        // For each result, the column of the call that it starts as, or one past the last.
        let is_same = |one: &Field, other: &Field| one.item == other.item && one.name == other.name;
        let source = |field: &&Field| calls.fields.iter().take_while(|other| !is_same(field, other)).count();
        let mut groups = vec![results.fields.iter().map(source).collect(), results.columns(&method.results)?];
        groups.extend(results.parameters(&parameters)?);
        connect(method, calls, results, groups);
        connected.java.args = vec![method.name.clone()];
        connected.java.method = Some(MethodConfig { parameters: Some(parameters), ..method.clone() });
    }
    Ok(connected)
}

impl<'p> Rows<'p> {
    fn new(program: &'p Program, dd: String, config: &Config, mapping: &Mapping) -> Result<Self> {
        let Some(dataset) = program.dataset(&Channel::File(dd.as_str().into())) else {
            let cause = format!("{dd} is not needed: the COBOL does not call that program, or its source was found.");
            return Err(blocked(cause, "Remove it from `java.stand_ins`."));
        };
        let layout = &program.datasets[dataset].layout;
        let fields: Vec<_> = layout.fields_by(|_| 0).into_iter().filter(|field| !field.is_filler()).collect();
        let own = config.files.iter().filter(|(name, _)| name.eq_ignore_ascii_case(&dd)).map(|(_, it)| &it.mapping);
        let mapped: Vec<_> = own.flatten().chain(mapping.of_file(&dd)).chain(&mapping.shared).collect();
        let name = |field: &&Field| {
            let mapped = mapped.iter().find(|(cobol, _)| cobol.eq_ignore_ascii_case(&field.name));
            mapped.map_or_else(|| field.name.to_string(), |(_, java)| (*java).clone())
        };
        let names = fields.iter().map(name).collect();
        Ok(Self { dd, schema: Schema::new(&program.tree, layout.clone()), fields, names })
    }

    /// The DD name, and each column's name after `9` for a number or `X` for text.
    fn line(&self) -> String {
        let kind = |field: &Field| if field.format.precision().is_some() { '9' } else { 'X' };
        let columns = self.fields.iter().zip(&self.names).map(|(it, name)| format!("{DELIMITER}{}{name}", kind(it)));
        [self.dd.clone()].into_iter().chain(columns).collect()
    }

    fn columns(&self, names: &[String]) -> Result<Vec<usize>> {
        let mut bytes: Vec<Range<usize>> = Vec::new();
        for name in names {
            bytes.extend(self.schema.named(name)?.into_iter().map(Field::range));
        }
        Ok((0..self.fields.len()).filter(|&at| bytes.iter().any(|range| self.fields[at].overlaps(range))).collect())
    }

    fn parameters(&self, names: &[String]) -> Result<Vec<Vec<usize>>> {
        names.iter().map(|name| self.columns(std::slice::from_ref(name))).collect()
    }
}
