//! The records of a copybook.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::data::{FieldTree, Format, ItemId, NumberEncoding};
use crate::syntax::{ReadOptions, SourceFormat};

#[derive(Serialize)]
pub struct Layouts {
    source_format: SourceFormat,
    records: Vec<Record>,
}

#[derive(Serialize)]
struct Record {
    name: String,
    length: usize,
    fields: Vec<FieldRow>,
}

#[derive(Serialize)]
pub struct FieldRow {
    pub name: String,
    pub offset: usize,
    pub length: usize,
    picture: Option<String>,
    kind: &'static str,
    /// How often each table around it occurs, outermost first.
    occurs: Vec<usize>,
    /// What it, or a group around it, redefines.
    redefines: Option<String>,
}

impl FieldRow {
    pub fn new(tree: &FieldTree, id: ItemId, offset: usize) -> Self {
        let item = &tree[id];
        let occurs = tree.tables(id).into_iter().map(|table| tree[table].occurrences()).collect();
        let redefines = tree.lineage(id).find_map(|each| tree[each].entry.redefines.clone());
        Self {
            name: item.name().into(),
            offset,
            length: item.length,
            picture: item.entry.picture.clone(),
            kind: kind(&item.format),
            occurs,
            redefines,
        }
    }
}

fn kind(format: &Format) -> &'static str {
    match format {
        Format::Group | Format::Text { .. } => "text",
        Format::National { .. } => "national",
        Format::EditedText(_) | Format::EditedNumber(_) => "edited",
        Format::Number(number) => match number.encoding {
            NumberEncoding::Zoned(_) => "zoned",
            NumberEncoding::Packed => "packed",
            NumberEncoding::Binary | NumberEncoding::NativeBinary => "binary",
            NumberEncoding::Float | NumberEncoding::Double => "float",
        },
    }
}

impl fmt::Display for FieldRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let occurs: String = self.occurs.iter().map(|times| format!(" x{times}")).collect();
        let redefines = self.redefines.as_ref().map(|name| format!(" redefines {name}")).unwrap_or_default();
        let (name, padding) = (&self.name, 31_usize.saturating_sub(self.name.width()));
        write!(
            f,
            "{:>7} {:>6}  {name}{:padding$} {:8} {}{occurs}{redefines}",
            self.offset,
            self.length,
            "",
            self.kind,
            self.picture.as_deref().unwrap_or_default()
        )
    }
}

impl Layouts {
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self> {
        let (tree, roots, source_format) = FieldTree::of_copybook(path, options)?;
        let record = |root: ItemId| Record {
            name: tree[root]
                .entry
                .name
                .clone()
                .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().to_uppercase()),
            length: tree[root].length,
            fields: tree
                .subtree(root)
                .filter(|&id| tree[id].children.is_empty())
                .map(|id| FieldRow::new(&tree, id, tree[id].offset))
                .collect(),
        };
        Ok(Self { source_format, records: roots.into_iter().map(record).collect() })
    }
}

impl fmt::Display for Layouts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, record) in self.records.iter().enumerate() {
            writeln!(
                f,
                "{}{}: {} bytes\n offset length  name",
                if index == 0 { "" } else { "\n" },
                record.name,
                record.length
            )?;
            record.fields.iter().try_for_each(|field| writeln!(f, "{field}"))?;
        }
        Ok(())
    }
}
