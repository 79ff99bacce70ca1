//! The fields of a record, with the alternatives that REDEFINES and several record types give.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::convert::convert;
use super::decimal::Decimal;
use super::format::Format;
use super::framing::MAX_RECORD_LENGTH;
use super::records::trim_spaces;
use super::tree::{FieldTree, ItemId};

/// One occurrence of an elementary item.
#[derive(Debug, Clone)]
pub struct Field {
    /// With its subscripts, if it is in a table.
    pub name: Arc<str>,
    pub offset: usize,
    pub length: usize,
    pub format: Format,
    pub item: ItemId,
}

impl Field {
    /// Tells it from every other field of a layout.
    pub fn id(&self) -> (ItemId, usize) {
        (self.item, self.offset)
    }

    pub fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.length
    }

    /// As much of the field as the record has.
    pub fn bytes<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        &record[self.offset.min(record.len())..self.range().end.min(record.len())]
    }

    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        self.offset < range.end && range.start < self.range().end
    }

    pub fn is_filler(&self) -> bool {
        self.name.starts_with("FILLER") && !self.name.starts_with("FILLER-")
    }

    /// Whether its bytes are no characters, so that no code page applies to them.
    pub fn is_binary(&self) -> bool {
        self.format.number().is_some_and(|number| !number.is_zoned())
    }

    /// Its bytes for a value as users write it: a number, text, or `X'1F2C'`. Absent if it cannot hold that.
    pub fn holding(&self, text: &str) -> Option<Vec<u8>> {
        let digits = text.strip_prefix("X'").and_then(|rest| rest.strip_suffix('\''));
        if let Some(digits) = digits.filter(|digits| digits.len() == self.length * 2) {
            return (0..self.length).map(|at| u8::from_str_radix(digits.get(at * 2..at * 2 + 2)?, 16).ok()).collect();
        }
        let mut bytes = vec![b' '; self.length];
        if let Some(precision) = self.format.precision() {
            let value: Decimal = text.trim().parse().ok()?;
            self.format.store(&value, value.is_negative(), &mut bytes);
            return (self.format.value(&bytes)? == value || precision.is_floating()).then_some(bytes);
        }
        let (text, format) = match self.format {
            Format::National { .. } => (encoding_rs::SHIFT_JIS.encode(text).0, &self.format),
            _ => (text.as_bytes().into(), &Format::TEXT),
        };
        convert(&text, &Format::TEXT, &mut bytes, format);
        (text.len() <= self.length).then_some(bytes)
    }

    /// How well the bytes bear out that the record has this field.
    fn evidence(&self, record: &[u8]) -> i64 {
        const MISFIT: i64 = -10_000;
        let bytes = self.bytes(record);
        match &self.format {
            Format::Number(_) | Format::EditedNumber(_) => {
                self.format.value(bytes).map_or(MISFIT, |_| self.length as i64)
            }
            _ if bytes.iter().any(u8::is_ascii_control) => MISFIT / 2,
            _ if self.is_filler() && trim_spaces(bytes).is_empty() => self.length as i64,
            _ if self.is_filler() => -(trim_spaces(bytes).len() as i64),
            _ => 0,
        }
    }
}

type View<'v, 'r> = &'v dyn Fn(&Field) -> &'r [u8];

#[derive(Debug, Clone)]
pub enum Layout {
    Field(Field),
    Sequence(Vec<Layout>),
    /// Several descriptions of the same bytes.
    Choice(Vec<Layout>),
    /// The occurrences of a table, of which `counter` says how many are present.
    Counted {
        counter: Field,
        min: usize,
        occurrences: Vec<Layout>,
    },
}

impl Default for Layout {
    fn default() -> Self {
        Self::Sequence(Vec::new())
    }
}

impl Layout {
    /// The layout of a file whose records are these items.
    pub fn of_records(tree: &FieldTree, records: &[ItemId]) -> Self {
        Self::choice(records.iter().map(|&record| Self::of_item(tree, record, 0, &|_, _| Vec::new())).collect())
    }

    /// The layout of one occurrence of an item that starts at the offset.
    /// `views` gives further descriptions of an item that lies at some offset.
    /// An item with more fields than the longest record has bytes is one field.
    pub fn of_item(tree: &FieldTree, id: ItemId, offset: usize, views: &dyn Fn(ItemId, usize) -> Vec<Self>) -> Self {
        let builder = Builder { tree, views, record: id, record_offset: offset };
        if tree.field_count(id) > MAX_RECORD_LENGTH {
            return Self::Field(Field { format: Format::TEXT, ..builder.field(id, offset, "") });
        }
        builder.occurrence(id, offset, "")
    }

    /// Plain text that other alternatives give a structure to is no alternative of its own.
    pub fn choice(mut alternatives: Vec<Self>) -> Self {
        let is_opaque = |layout: &Self| matches!(layout.all_fields()[..], [Field { format: Format::Text { .. }, .. }]);
        if !alternatives.iter().all(is_opaque) {
            alternatives.retain(|layout| !is_opaque(layout));
        }
        let mut shapes = FxHashSet::default();
        alternatives.retain(|layout| {
            shapes.insert(Vec::from_iter(layout.all_fields().iter().map(|field| (field.range(), field.format.clone()))))
        });
        if alternatives.len() == 1 { alternatives.remove(0) } else { Self::Choice(alternatives) }
    }

    /// The layout of these bytes alone. A field that is cut becomes text.
    pub fn within(self, bytes: Range<usize>) -> Self {
        let each = |parts: Vec<Self>| parts.into_iter().map(|part| part.within(bytes.clone())).collect();
        match self {
            Self::Field(field) if !field.overlaps(&bytes) => Self::default(),
            Self::Field(field) => {
                let (start, end) = (field.offset.max(bytes.start), field.range().end.min(bytes.end));
                let format = if end - start == field.length { field.format } else { Format::TEXT };
                Self::Field(Field { offset: start - bytes.start, length: end - start, format, ..field })
            }
            Self::Sequence(parts) => Self::Sequence(each(parts)),
            Self::Choice(alternatives) => Self::Choice(each(alternatives)),
            Self::Counted { counter, min, occurrences } if bytes.start == 0 => {
                Self::Counted { counter, min, occurrences: each(occurrences) }
            }
            Self::Counted { occurrences, .. } => Self::Sequence(each(occurrences)),
        }
    }

    /// Whether it has more fields than the other, keeps all its numbers, and leaves out no field with a name of its own.
    pub fn refines(&self, other: &Self) -> bool {
        let (own, others) = (self.all_fields(), other.all_fields());
        let starts: FxHashMap<_, _> = own.iter().map(|field| (field.offset, *field)).collect();
        let is_kept = |field: &&Field| match starts.get(&field.offset) {
            _ if matches!(field.format, Format::Text { .. }) => field.is_filler() || starts.contains_key(&field.offset),
            Some(twin) => twin.format == field.format || twin.format.number().is_some_and(|number| number.is_zoned()),
            None => false,
        };
        own.len() > others.len() && others.iter().all(is_kept)
    }

    /// The offset after the last field.
    pub fn end(&self) -> usize {
        self.all_fields().iter().map(|field| field.range().end).max().unwrap_or(0)
    }

    /// The fields of every alternative.
    pub fn all_fields(&self) -> Vec<&Field> {
        let mut fields = Vec::new();
        self.add_fields(&mut fields);
        fields
    }

    fn add_fields<'a>(&'a self, out: &mut Vec<&'a Field>) {
        match self {
            Self::Field(field) => out.push(field),
            Self::Sequence(parts) | Self::Choice(parts) | Self::Counted { occurrences: parts, .. } => {
                parts.iter().for_each(|part| part.add_fields(out))
            }
        }
    }

    /// The fields of the alternatives that fit the record best, and of the occurrences that it counts.
    pub fn fields_of(&self, record: &[u8]) -> Vec<&Field> {
        self.fields_in(&|_| record)
    }

    /// Like [`Self::fields_of`], for a record that each field sees in its own way.
    pub(super) fn fields_in(&self, record: View) -> Vec<&Field> {
        let best_fit = |alternatives: &[Self]| {
            let evidence =
                |layout: &Self| layout.fields_in(record).iter().map(|field| field.evidence(record(field))).sum::<i64>();
            (0..alternatives.len()).rev().max_by_key(|&index| evidence(&alternatives[index])).unwrap_or(0)
        };
        let mut fields = Vec::new();
        self.select(Some(record), &mut { best_fit }, &mut fields);
        fields
    }

    /// The fields of the alternatives that `pick` chooses, with every occurrence.
    pub fn fields_by(&self, mut pick: impl FnMut(&[Self]) -> usize) -> Vec<&Field> {
        let mut fields = Vec::new();
        self.select(None, &mut pick, &mut fields);
        fields
    }

    pub(super) fn select<'a>(
        &'a self,
        record: Option<View>,
        pick: &mut dyn FnMut(&[Self]) -> usize,
        out: &mut Vec<&'a Field>,
    ) {
        let parts = match self {
            Self::Field(field) => return out.push(field),
            Self::Sequence(parts) => &parts[..],
            Self::Choice(alternatives) if alternatives.is_empty() => &[],
            Self::Choice(alternatives) => std::slice::from_ref(&alternatives[pick(alternatives)]),
            Self::Counted { counter, occurrences, .. } => {
                let count = record.and_then(|record| counter.format.value(counter.bytes(record(counter))));
                let count = count.and_then(|count| usize::try_from(count.to_integer()).ok());
                count.and_then(|count| occurrences.get(..count)).unwrap_or(occurrences)
            }
        };
        parts.iter().for_each(|part| part.select(record, pick, out));
    }

    /// Each field that counts a table, with its least and greatest value.
    pub fn counters(&self) -> Vec<(&Field, usize, usize)> {
        match self {
            Self::Field(_) => Vec::new(),
            Self::Sequence(parts) | Self::Choice(parts) => parts.iter().flat_map(Self::counters).collect(),
            Self::Counted { counter, min, occurrences } => vec![(counter, *min, occurrences.len())],
        }
    }
}

struct Builder<'a> {
    tree: &'a FieldTree,
    views: &'a dyn Fn(ItemId, usize) -> Vec<Layout>,
    record: ItemId,
    record_offset: usize,
}

impl Builder<'_> {
    fn field(&self, id: ItemId, offset: usize, subscripts: &str) -> Field {
        let item = &self.tree[id];
        let name =
            if subscripts.is_empty() { item.name().into() } else { format!("{}({subscripts})", item.name()).into() };
        Field { name, offset, length: item.length, format: item.format.clone(), item: id }
    }

    fn occurrence(&self, id: ItemId, offset: usize, subscripts: &str) -> Layout {
        let item = &self.tree[id];
        let original = |&child: &ItemId| self.tree[child].redefined.unwrap_or(child);
        let mut children = item.children.clone();
        children.sort_by_key(original);
        let each = |&child: &ItemId| self.table(child, offset + self.tree[child].offset - item.offset, subscripts);
        let described =
            children.chunk_by(|one, next| original(one) == original(next)).map(|same_bytes| match same_bytes {
                [only] => each(only),
                several => Layout::choice(several.iter().map(each).collect()),
            });
        let own = match item.children.is_empty() {
            true => Layout::Field(self.field(id, offset, subscripts)),
            false => Layout::Sequence(described.collect()),
        };
        match (self.views)(id, offset) {
            views if views.is_empty() => own,
            views => Layout::choice([vec![own], views].concat()),
        }
    }

    fn table(&self, id: ItemId, offset: usize, subscripts: &str) -> Layout {
        let item = &self.tree[id];
        let Some(occurs) = &item.entry.occurs else { return self.occurrence(id, offset, subscripts) };
        let outer = if subscripts.is_empty() { String::new() } else { format!("{subscripts},") };
        let each = |index| self.occurrence(id, offset + index * item.length, &format!("{outer}{}", index + 1));
        let occurrences = (0..occurs.max).map(each).collect();
        match occurs.depending_on.as_ref().and_then(|name| self.tree.find(name, self.record..id)) {
            Some(counter) => {
                let offset = self.record_offset + self.tree[counter].offset - self.tree[self.record].offset;
                Layout::Counted { counter: self.field(counter, offset, ""), min: occurs.min, occurrences }
            }
            None => Layout::Sequence(occurrences),
        }
    }
}
