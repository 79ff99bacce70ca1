//! Symbolic maps: where each field's length, attributes and text lie, and the commands that use them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::command::{Command, Translated};
use super::conditions::{MAPFAIL, TERMERR, raise};
use super::translate::Translator;
use super::{Kind, PartKind, SCREEN_OPTIONS};
use crate::data::{Field, FieldTree, ItemId, Layout};
use crate::syntax::ast::Name;
use crate::syntax::bms;

#[derive(Debug, Clone)]
pub struct Map {
    pub name: String,
    pub length: usize,
    pub fields: Vec<MapField>,
    /// Whether some field is sent although nobody has touched it, so that ENTER never gives MAPFAIL.
    pub(super) has_preset_field: bool,
}

/// Offsets count from the start of the map.
#[derive(Debug, Clone)]
pub struct MapField {
    pub name: String,
    /// The halfword with the length. The attribute comes after it.
    pub start: usize,
    pub color: Option<usize>,
    pub highlight: Option<usize>,
    pub text: Range<usize>,
    /// The items of the text, as it is received and as it is sent.
    pub items: [ItemId; 2],
    pub source: Source,
    pub(super) justification: (bool, u8),
}

/// Who puts there what a field holds when the map is received.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Operator,
    /// It is protected, and comes back as an earlier task has sent it.
    Screen {
        is_read: bool,
    },
    Nobody,
}

impl MapField {
    pub fn is_input(&self) -> bool {
        self.source != Source::Nobody
    }

    /// What SEND MAP says about the field, in the order of the bytes. Each has the ending of its name in a report.
    pub fn aspects(&self) -> [(&'static str, Option<Range<usize>>); 5] {
        let byte = |at: usize| at..at + 1;
        [
            ("-CURSOR", Some(byte(self.start))),
            ("-ATTRIBUTE", Some(byte(self.start + 2))),
            ("-COLOR", self.color.map(byte)),
            ("-HIGHLIGHT", self.highlight.map(byte)),
            ("", Some(self.text.clone())),
        ]
    }
}

/// The name without its subscripts and last letter, that letter, and the subscripts.
fn split(field: &Field) -> (&str, char, &str) {
    let (name, subscripts) = field.name.split_at(field.name.find('(').unwrap_or(field.name.len()));
    let mut stem = name.chars();
    let letter = stem.next_back().unwrap_or(' ');
    (stem.as_str(), letter, subscripts)
}

fn fields_of(tree: &FieldTree, record: ItemId) -> Vec<Field> {
    Layout::of_item(tree, record, 0, &|_, _| Vec::new()).all_fields().into_iter().cloned().collect()
}

impl Translator<'_> {
    /// The map that a command names, or else the one whose area it has.
    fn map(&mut self, command: &Command, area: &str) -> Translated<(Map, ItemId)> {
        let tree = self.tree;
        let of_area = command.get(area).and_then(|area| {
            let mut name = area.first()?.text.clone();
            name.pop().map(|_| name)
        });
        let find = |word: String| tree.find(&Name { word, ..Name::default() }, self.items.clone());
        let mut names = self.constant(command.need("MAP")?).into_iter().chain(of_area);
        let found = names.find_map(|name| Some((find(format!("{name}I"))?, find(format!("{name}O")), name)));
        let (input, output, name) = found.ok_or("no symbolic map with an input record was found for it")?;
        let mapset = command.get("MAPSET").and_then(|mapset| self.constant(mapset));
        let source = self.bms.iter().find(|map| map.header.label == name).or_else(|| {
            self.wanted_mapsets.insert(mapset.unwrap_or_else(|| name.clone()));
            None
        });
        let (received, sent) = (fields_of(tree, input), output.map_or(Vec::new(), |output| fields_of(tree, output)));
        let [by_name_in, by_name_out] =
            [&received, &sent].map(|all| FxHashMap::from_iter(all.iter().rev().map(|field| (split(field), field))));
        let mut fields = Vec::new();
        for length in received.iter().filter(|field| field.is_binary() && field.length == 2 && split(field).1 == 'L') {
            let (stem, _, subscripts) = split(length);
            let with = |all: &FxHashMap<_, &Field>, letter| all.get(&(stem, letter, subscripts)).map(|&it| it.clone());
            let text = with(&by_name_in, 'I').ok_or_else(|| format!("its map has {stem}L, but no {stem}I"))?;
            let defined = source.and_then(|map| map.fields.iter().find(|field| field.label == stem));
            let is_used = |letters: &str| letters.chars().any(|letter| self.uses(&format!("{stem}{letter}")));
            fields.push(MapField {
                name: format!("{stem}{subscripts}"),
                start: length.offset,
                color: with(&by_name_out, 'C').map(|field| field.offset),
                highlight: with(&by_name_out, 'H').map(|field| field.offset),
                text: text.range(),
                items: [text.item, with(&by_name_out, 'O').map_or(text.item, |field| field.item)],
                // A program that sets the attribute may open the field.
                source: match defined.filter(|field| field.is_protected() && !is_used("AF")) {
                    Some(field) if field.lists("ATTRB", "FSET") => Source::Screen { is_read: is_used("I") },
                    Some(_) => Source::Nobody,
                    None => Source::Operator,
                },
                justification: defined.map_or((false, b' '), bms::Macro::justification),
            });
        }
        let has_preset_field = source.is_some_and(|map| map.fields.iter().any(|field| field.lists("ATTRB", "FSET")));
        self.cleared.insert(tree[input].redefined.unwrap_or(input));
        Ok((Map { name, length: tree[input].length, fields, has_preset_field }, input))
    }

    pub(super) fn receive(&mut self, command: &Command) -> Translated {
        command.allow("ASIS TERMINAL");
        command.need("MAP").map_err(|_| "only RECEIVE MAP can be run")?;
        let (map, record) = self.map(command, "INTO")?;
        let into = match command.get("INTO") {
            Some(into) => self.area(into)?.first(map.length),
            None => self.tree[record].name().to_owned(),
        };
        let part = self.part(PartKind::Map, &map.name, map.length);
        self.cics.parts[part].map = Some(map);
        Ok(format!(
            "EVALUATE TRUE WHEN DFH-HAS-RECEIVED = 'Y' {} WHEN DFH-P{part}-IS-SENT = 'Y' MOVE DFH-P{part} TO {into}
             WHEN OTHER {} END-EVALUATE MOVE 'Y' TO DFH-HAS-RECEIVED",
            raise(TERMERR),
            raise(MAPFAIL)
        ))
    }

    pub(super) fn send(&mut self, command: &Command) -> Translated {
        command.allow("TEXT CONTROL FREEKB FRSET ALARM WAIT LAST TERMINAL PRINT CTLCHAR DEFAULT ALTERNATE");
        let words = SCREEN_OPTIONS.into_iter().filter(|word| command.has(word));
        let options = format!("'{} '", words.collect::<Vec<_>>().join(" "));
        let has_cursor = command.get("CURSOR").is_some_and(<[_]>::is_empty);
        let from = command.get("FROM").map(|_| self.sent(command, "FROM")).transpose()?;
        let (index, data) = if command.has("MAP") {
            let (map, record) = self.map(command, "FROM")?;
            let index = self.resource(Kind::Screen, &map.name, map.length);
            self.cics.resources[index].map = Some(map);
            let data = from.map_or(self.tree[record].name().to_owned(), |from| from.bytes);
            (index, if command.has("MAPONLY") { "LOW-VALUES".into() } else { data })
        } else {
            let (length, data) = from.map_or((1, "SPACES".into()), |from| (from.length, from.bytes));
            (self.resource(Kind::Text, "", length), data)
        };
        Ok(format!(
            "ADD 1 TO DFH-SCREENS MOVE '{}' TO DFH-R{index}-CURSOR {} WRITE DFH-R{index} END-WRITE",
            if has_cursor { 'Y' } else { 'N' },
            Self::fill(index, "DFH-SCREENS", &options, &data)
        ))
    }
}
