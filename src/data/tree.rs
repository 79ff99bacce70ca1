//! The field tree: data entries with their parents, offsets and formats.

use std::hash::BuildHasher;
use std::ops::{Index, Range};
use std::path::Path;

use anyhow::Result;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::format::Format;
use super::picture::{Symbols, describe};
use crate::blocked::blocked;
use crate::syntax::ast::{Entry, Literal, Name, SignClause, Usage};
use crate::syntax::{Diagnostic, ReadOptions, SourceFormat, Sources, Span, read_copybook};

/// The limit of IBM's compiler is near this too.
const MAX_ITEM_BYTES: usize = 128 << 20;

pub type ItemId = usize;

#[derive(Debug, Clone)]
pub struct Item {
    pub entry: Entry,
    pub parent: Option<ItemId>,
    pub children: Vec<ItemId>,
    /// The 01 or 77 item that this is part of.
    pub root: ItemId,
    /// Of the first occurrence, from the start of the root.
    pub offset: usize,
    /// Of one occurrence, with tables inside it at their maximum.
    pub length: usize,
    pub format: Format,
    /// The first item that describes the same bytes.
    pub redefined: Option<ItemId>,
    pub conditions: Vec<ConditionName>,
}

/// An 88-level name.
#[derive(Debug, Clone)]
pub struct ConditionName {
    pub name: String,
    pub span: Span,
    pub values: Vec<(Literal, Option<Literal>)>,
    pub false_value: Option<Literal>,
}

impl Item {
    pub fn name(&self) -> &str {
        self.entry.name.as_deref().unwrap_or("FILLER")
    }

    pub fn occurrences(&self) -> usize {
        self.entry.occurs.as_ref().map_or(1, |occurs| occurs.max)
    }

    pub fn is_renaming(&self) -> bool {
        self.entry.level == 66
    }
}

#[derive(Debug, Default)]
pub struct FieldTree {
    /// In source order, so the items inside one follow it.
    pub items: Vec<Item>,
    /// The items that have a name, ascending, by its hash.
    by_name: FxHashMap<u64, SmallVec<[ItemId; 2]>>,
}

impl Index<ItemId> for FieldTree {
    type Output = Item;

    fn index(&self, id: ItemId) -> &Item {
        &self.items[id]
    }
}

impl FieldTree {
    /// The tree of a copybook, its records, and the format that it was read in.
    pub fn of_copybook(path: &Path, options: &ReadOptions) -> Result<(Self, Vec<ItemId>, SourceFormat)> {
        let (mut sources, mut tree, mut errors) = (Sources::default(), Self::default(), Vec::new());
        let unit = read_copybook(path, options, &mut sources)?;
        let roots = tree.add(&unit.tree, Symbols::default(), &mut errors);
        if !errors.is_empty() {
            return Err(sources.refuse(&errors));
        }
        if roots.is_empty() {
            return Err(blocked(
                format!("{} describes no data", path.display()),
                "name a copybook with level numbers and PICTUREs",
            ));
        }
        Ok((tree, roots, sources.files[unit.file].format))
    }

    /// Adds entries and gives their roots. Entries that come before any 01 level become one record.
    pub fn add(&mut self, entries: &[Entry], symbols: Symbols, errors: &mut Vec<Diagnostic>) -> Vec<ItemId> {
        let first = self.items.len();
        self.items.reserve(entries.len());
        self.by_name.reserve(entries.len());
        let mut roots: Vec<ItemId> = Vec::new();
        let mut open: Vec<ItemId> = Vec::new();
        for entry in entries {
            match (entry.level, open.last()) {
                (88, Some(&owner)) => self.items[owner].conditions.push(ConditionName {
                    name: entry.name.clone().unwrap_or_default(),
                    span: entry.span,
                    values: entry.values.clone(),
                    false_value: entry.false_value.clone(),
                }),
                (66 | 88, None) => {
                    errors.push(Diagnostic::new(entry.span, "no item comes before this entry", "check its level"));
                }
                (1 | 77, _) => {
                    open = vec![self.push(entry.clone(), None, first, errors)];
                    roots.push(open[0]);
                }
                (level, _) => {
                    if open.is_empty() {
                        let record = Entry { level: 1, span: entry.span, ..Entry::default() };
                        open.push(self.push(record, None, first, errors));
                        roots.push(open[0]);
                    }
                    while let [_, .., last] = open[..]
                        && (level == 66 || self[last].entry.level >= level)
                    {
                        open.pop();
                    }
                    let parent = open[open.len() - 1];
                    let id = self.push(entry.clone(), Some(parent), parent, errors);
                    self.items[parent].children.extend((level != 66).then_some(id));
                    open.push(id);
                }
            }
        }
        for &root in &roots {
            self.place(root, 0, Inherited { usage: Usage::Display, sign: SignClause::default(), symbols }, errors);
        }
        (first..self.items.len()).for_each(|id| self.place_renaming(id, errors));
        roots
    }

    /// The items that it can redefine start at `first`.
    fn push(&mut self, entry: Entry, parent: Option<ItemId>, first: ItemId, errors: &mut Vec<Diagnostic>) -> ItemId {
        let id = self.items.len();
        let redefined = entry.redefines.as_ref().and_then(|name| {
            let found = self.named(name, first..id).rfind(|&it| self[it].parent == parent && !self[it].is_renaming());
            if found.is_none() {
                let hint = "REDEFINES names an earlier item of the same level";
                errors.push(Diagnostic::new(entry.span, format!("{name} cannot be redefined here"), hint));
            }
            found.map(|sibling| self[sibling].redefined.unwrap_or(sibling))
        });
        let root = parent.map_or(id, |parent| self[parent].root);
        if let Some(name) = &entry.name {
            self.by_name.entry(FxBuildHasher.hash_one(name)).or_default().push(id);
        }
        let (children, conditions) = Default::default();
        self.items.push(Item {
            entry,
            parent,
            children,
            root,
            offset: 0,
            length: 0,
            format: Format::Group,
            redefined,
            conditions,
        });
        id
    }

    /// Lays an item out at or after the offset, and gives the alignment that it needs.
    fn place(&mut self, id: ItemId, mut offset: usize, inherited: Inherited, errors: &mut Vec<Diagnostic>) -> usize {
        let entry = &self[id].entry;
        let inherited = Inherited {
            usage: entry.usage.unwrap_or(inherited.usage),
            sign: entry.sign.unwrap_or(inherited.sign),
            ..inherited
        };
        let span = entry.span;
        let (mut alignment, mut length) = (1, 0);
        if self[id].children.is_empty() {
            let described = describe(entry, inherited.usage, inherited.sign, inherited.symbols);
            let format;
            (format, length) = described.unwrap_or_else(|message| {
                errors.push(Diagnostic::new(span, message, "check the PICTURE and USAGE clauses"));
                (Format::TEXT, 1)
            });
            if entry.synchronized
                && !matches!(inherited.usage, Usage::Display | Usage::Packed)
                && entry.redefines.is_none()
            {
                alignment = length;
                offset = offset.next_multiple_of(alignment);
            }
            self.items[id].format = format;
        } else if entry.picture.is_some() {
            errors.push(Diagnostic::new(
                span,
                "a group cannot have a PICTURE",
                "check the levels of the entries below it",
            ));
        }
        for child in self[id].children.clone() {
            let start = self[child].redefined.map_or(offset + length, |original| self[original].offset);
            alignment = alignment.max(self.place(child, start, inherited, errors));
            length = length.max(self[child].offset - offset + self[child].length * self[child].occurrences());
        }
        if self[id].entry.occurs.is_some() {
            length = length.next_multiple_of(alignment);
        }
        if length.saturating_mul(self[id].occurrences()) > MAX_ITEM_BYTES || self[id].occurrences() > MAX_ITEM_BYTES {
            let message = format!("{} is larger than the limit of {} MB", self[id].name(), MAX_ITEM_BYTES >> 20);
            errors.push(Diagnostic::new(span, message, "check its OCCURS and PICTURE clauses"));
            (length, self.items[id].entry.occurs) = (1, None);
            self.items[id].children.clear();
        }
        (self.items[id].offset, self.items[id].length) = (offset, length);
        alignment
    }

    fn place_renaming(&mut self, id: ItemId, errors: &mut Vec<Diagnostic>) {
        let Some((from, through)) = self[id].entry.renames.as_deref() else { return };
        let find = |name| self.find(name, self[id].root..id).map(|found| &self[found]);
        let range = find(from).zip(find(through.as_ref().unwrap_or(from)));
        let Some((first, last)) = range.filter(|(first, last)| first.offset < last.offset + last.length) else {
            let hint = "RENAMES names items of the record before it";
            return errors.push(Diagnostic::new(self[id].entry.span, "the renamed items were not found", hint));
        };
        let format = if through.is_none() { first.format.clone() } else { Format::Group };
        let (offset, length) = (first.offset, last.offset + last.length - first.offset);
        let item = &mut self.items[id];
        (item.offset, item.length, item.format) = (offset, length, format);
    }

    fn named(&self, word: &str, among: Range<ItemId>) -> impl DoubleEndedIterator<Item = ItemId> {
        let all = self.by_name.get(&FxBuildHasher.hash_one(word)).map_or(&[][..], |all| all);
        let [start, end] = [among.start, among.end].map(|bound| all.partition_point(|&id| id < bound));
        all.get(start..end).unwrap_or_default().iter().copied().filter(move |&id| self[id].name() == word)
    }

    /// The first item among these that has the name and its qualifiers.
    pub fn find(&self, name: &Name, among: Range<ItemId>) -> Option<ItemId> {
        self.named(&name.word, among)
            .find(|&id| self.unmatched_qualifiers(self[id].parent, &name.qualifiers).is_empty())
    }

    /// The qualifiers that are left when the item and its ancestors have taken theirs.
    pub fn unmatched_qualifiers<'a>(&self, item: Option<ItemId>, mut qualifiers: &'a [String]) -> &'a [String] {
        for ancestor in item.into_iter().flat_map(|item| self.lineage(item)) {
            if qualifiers.first().is_some_and(|wanted| wanted == self[ancestor].name()) {
                qualifiers = &qualifiers[1..];
            }
        }
        qualifiers
    }

    /// How many elementary items one occurrence holds, with every occurrence and redefinition inside it.
    pub fn field_count(&self, id: ItemId) -> usize {
        let in_child = |&child: &ItemId| self.field_count(child).saturating_mul(self[child].occurrences());
        self[id].children.iter().map(in_child).fold(0, usize::saturating_add).max(1)
    }

    /// The item, then its parent, and so on up.
    pub fn lineage(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// Those of its lineage that have OCCURS, outermost first.
    pub fn tables(&self, id: ItemId) -> Vec<ItemId> {
        let mut tables: Vec<_> = self.lineage(id).filter(|&table| self[table].entry.occurs.is_some()).collect();
        tables.reverse();
        tables
    }

    /// The item and everything inside it.
    pub fn subtree(&self, id: ItemId) -> Range<ItemId> {
        let last = std::iter::successors(Some(id), |&id| self[id].children.last().copied()).last();
        id..last.unwrap_or(id) + 1
    }
}

#[derive(Clone, Copy)]
struct Inherited {
    usage: Usage,
    sign: SignClause,
    symbols: Symbols,
}
