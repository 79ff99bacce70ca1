//! Gives the files of a conversation the layouts that the user's program gives their data.

use std::ops::Range;

use super::runtime::{DRIVER, RETURN};
use super::{Cics, HAS_CURSOR, ITEM, KEY, Kind, Map, NAME, OPTIONS, PartKind, QUEUE, Resource, START, TURN};
use crate::data::{Field, Format, ItemId, Layout};
use crate::program::{Program, views};

/// Groups that describe some bytes of some data, which start at its offset 0.
type Views = Vec<(Range<usize>, ItemId)>;

impl Program {
    /// Says what is input and output, once the program is lowered.
    pub(in crate::program) fn connect_cics(&mut self) {
        let Some(mut cics) = self.cics.take() else { return };
        self.not_understood.append(&mut cics.refusals);
        self.start = self.entry_point(DRIVER.as_bytes()).map_or(0, |(module, _)| module);
        for resource in &cics.resources {
            let Some(index) = self.dataset(&resource.channel()) else { continue };
            let dataset = &mut self.datasets[index];
            dataset.is_input &= resource.kind != Kind::Journal && (resource.kind != Kind::Queue || resource.is_read);
            dataset.is_output &= resource.kind != Kind::Journal;
        }
        let maps =
            cics.parts.iter_mut().map(|part| &mut part.map).chain(cics.resources.iter_mut().map(|it| &mut it.map));
        for item in maps.flatten().flat_map(|map| &mut map.fields).flat_map(|field| &mut field.items) {
            let (span, name) = &cics.declarations[item];
            *item = self.tree.items.iter().position(|it| it.entry.span == *span && it.entry.name == *name).unwrap_or(0);
        }
        for (index, part) in cics.parts.iter_mut().enumerate() {
            let item = &self.tree[self.generated(&format!("DFH-P{index}"))];
            part.range = item.offset..item.offset + item.length;
        }
        self.cics = Some(cics);
    }

    pub(in crate::program) fn lay_out_cics(&mut self) {
        let Some(mut cics) = self.cics.take() else { return };
        let given = cics.parts.iter().find(|part| part.kind == PartKind::Commarea).map_or(0..0, |it| it.range.clone());
        // What RETURN passes on comes back, so both ways have one layout.
        let commarea =
            [self.views_within(&cics.resources[0], given), self.data_views(&cics.resources[RETURN])].concat();
        let mut turn = vec![self.header("START", START, "DFH-START"), self.header("KEY", KEY, "DFH-KEY")];
        for index in 0..cics.parts.len() {
            let (part, name) = (&cics.parts[index], format!("DFH-P{index}"));
            let layout = match (part.kind, &part.map) {
                (_, Some(map)) => Layout::Sequence(received(map, part.range.start)),
                (PartKind::System, _) => self.header(&part.name, part.range.clone(), &name),
                (PartKind::Reply, _) => {
                    let sent = cics.resource(Kind::Link, &part.name).map_or(Vec::new(), |link| self.data_views(link));
                    self.tiled(&sent, part.range.clone(), &name)
                }
                _ => self.tiled(&commarea, part.range.clone(), &name),
            };
            cics.parts[index].fields = layout.all_fields().into_iter().cloned().collect();
            turn.push(layout);
        }
        for (index, resource) in cics.resources.iter().enumerate() {
            let layout = match resource.kind {
                Kind::Turns => std::mem::take(&mut turn),
                Kind::Journal => Vec::new(),
                Kind::Return => self.record(resource, index, &commarea),
                _ => self.record(resource, index, &self.data_views(resource)),
            };
            if let Some(dataset) = self.dataset(&resource.channel()) {
                self.datasets[dataset].layout = Layout::Sequence(layout);
            }
        }
        self.cics = Some(cics);
    }

    fn record(&self, resource: &Resource, index: usize, views: &Views) -> Vec<Layout> {
        let item = |suffix: &str| format!("DFH-R{index}{suffix}");
        let (data, name) = (resource.data(), item(if resource.kind == Kind::File { "" } else { "-DATA" }));
        let header = |title: &str| {
            let fields = [("TURN", TURN, "-TURN"), (title, NAME, "-NAME"), ("OPTIONS", OPTIONS, "-OPTIONS")];
            fields.map(|(title, range, suffix)| self.header(title, range, &item(suffix))).to_vec()
        };
        let tiled = || vec![self.tiled(views, data.clone(), &name)];
        let text = || vec![text("TEXT", data.clone(), self.generated(&name))];
        match (resource.kind, &resource.map) {
            (_, Some(map)) => [header("SCREEN"), sent(map, HAS_CURSOR + 1)].concat(),
            (Kind::File, _) => tiled(),
            (Kind::Queue, _) => {
                // A message has constant words in its FILLERs, and those must be compared too.
                let has_words =
                    |id: ItemId| self.tree[id].entry.name.is_none() && !self.tree[id].entry.values.is_empty();
                let is_message = views.iter().any(|(_, view)| self.tree.subtree(*view).any(has_words))
                    && !tiled()[0].all_fields().into_iter().any(Field::is_binary);
                let key = vec![self.header("QUEUE", QUEUE, &item("-QUEUE")), self.header("ITEM", ITEM, &item("-ITEM"))];
                [key, if is_message { text() } else { tiled() }].concat()
            }
            (Kind::Text, _) => [header("SCREEN"), text()].concat(),
            (Kind::Abend, _) => header("ABCODE"),
            (Kind::Return, _) => [header("TRANSID"), tiled()].concat(),
            _ => [header("PROGRAM"), tiled()].concat(),
        }
    }

    fn generated(&self, name: &str) -> ItemId {
        self.tree.items.iter().position(|item| item.name() == name).unwrap_or(0)
    }

    fn header(&self, title: &str, range: Range<usize>, name: &str) -> Layout {
        let item = self.generated(name);
        let format = self.tree[item].format.clone();
        Layout::Field(Field { name: title.into(), offset: range.start, length: range.len(), format, item })
    }

    fn data_views(&self, resource: &Resource) -> Views {
        self.views_within(resource, resource.data())
    }

    /// The user's groups that hold these bytes of a resource's records.
    fn views_within(&self, resource: &Resource, bytes: Range<usize>) -> Views {
        let is_described = |id: ItemId| {
            let tree = &self.tree;
            let is_bytes = tree.subtree(id).len() == 2 && tree[id + 1].length == 1 && tree[id + 1].occurrences() > 1;
            !is_bytes && !tree[tree[id].root].name().starts_with("DFH-") && tree[id].length > 0
        };
        let all = self
            .dataset(&resource.channel())
            .map_or(Vec::new(), |index| views::of_dataset(self, index, &views::groups(self, &is_described)));
        let inside = all.into_iter().filter(|(range, _)| bytes.contains(&range.start));
        inside.map(|(range, id)| (range.start - bytes.start..range.end.min(bytes.end) - bytes.start, id)).collect()
    }

    /// Covers the bytes with the longest views, one after another. What none describes is a field of text.
    fn tiled(&self, views: &Views, bytes: Range<usize>, name: &str) -> Layout {
        let (mut parts, mut at) = (Vec::new(), 0);
        let is_whole = |(range, id): &&(Range<usize>, ItemId)| {
            let length = self.tree[*id].length;
            range.len() == length || range.end == bytes.len() && range.len() * 2 > length
        };
        let views: Vec<_> = views.iter().filter(|view| view.0.end <= bytes.len()).filter(is_whole).collect();
        while at < bytes.len() {
            let here = views.iter().rev().filter(|(range, _)| range.start == at);
            let end = match here.max_by_key(|(range, id)| (range.end, self.tree.subtree(*id).len())) {
                Some((range, id)) => {
                    let layout = Layout::of_item(&self.tree, *id, bytes.start + at, &|_, _| Vec::new());
                    parts.push(layout.within(0..bytes.start + range.end));
                    range.end
                }
                None => {
                    let end = views.iter().map(|(range, _)| range.start).filter(|&start| start > at).min();
                    let title = if at == 0 { "DATA".into() } else { format!("DATA-{}", at + 1) };
                    let end = end.unwrap_or(bytes.len());
                    parts.push(text(&title, bytes.start + at..bytes.start + end, self.generated(name)));
                    end
                }
            };
            at = end;
        }
        Layout::Sequence(parts)
    }
}

impl Cics {
    /// Whether a field of a turn is one of a map.
    pub fn is_on_screen(&self, field: &Field) -> bool {
        self.parts.iter().any(|part| part.kind == PartKind::Map && part.range.contains(&field.offset))
    }
}

fn text(name: &str, range: Range<usize>, item: ItemId) -> Layout {
    Layout::Field(Field { name: name.into(), offset: range.start, length: range.len(), format: Format::TEXT, item })
}

fn received(map: &Map, start: usize) -> Vec<Layout> {
    let inputs = map.fields.iter().filter(|field| field.is_input());
    inputs.map(|field| text(&field.name, start + field.text.start..start + field.text.end, field.items[0])).collect()
}

fn sent(map: &Map, start: usize) -> Vec<Layout> {
    let each = map.fields.iter().flat_map(|field| {
        let shown = field.aspects().into_iter().filter_map(|(suffix, range)| Some((suffix, range?)));
        shown.map(|(suffix, range)| {
            text(&format!("{}{suffix}", field.name), start + range.start..start + range.end, field.items[1])
        })
    });
    each.collect()
}
