//! The layout that a record really has, from the groups that it is copied to or from.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Program;
use crate::data::{ItemId, Layout};
use crate::scenario::Channel;

/// A group with more is a table that records are kept in, and describes none of them.
const MAX_FIELDS_OF_VIEW: usize = 100_000;

/// Gives each data set its effective layout: its own records, with the structure of the groups that they are copied to or from.
pub(super) fn infer_layouts(program: &mut Program) {
    let groups = groups(program, &|_| true);
    for index in 0..program.datasets.len() {
        let channel = &program.datasets[index].channel;
        let is_of_cics = program.cics.iter().flat_map(|cics| &cics.resources).any(|each| each.channel() == *channel);
        if !is_of_cics && !matches!(channel, Channel::Clock | Channel::Stdout | Channel::Table(_)) {
            program.datasets[index].layout = effective_layout(program, index, &groups);
        }
    }
}

/// The groups that can describe a record, by their addresses.
pub(super) fn groups(program: &Program, is_wanted: &dyn Fn(ItemId) -> bool) -> Vec<ItemId> {
    let tree = &program.tree;
    let mut groups: Vec<_> =
        (0..tree.items.len()).filter(|&id| !tree[id].children.is_empty() && is_wanted(id)).collect();
    // The records of a job's SORT describe only the fields that it reads.
    groups.retain(|&id| program.job.is_none() || !program.sources.file(tree[id].entry.span).is_stand_in);
    groups.retain(|&id| tree.field_count(id) <= MAX_FIELDS_OF_VIEW);
    groups.sort_by_key(|&id| program.addresses[id]);
    groups
}

/// Those of the [`groups`] that hold some bytes of a data set's records.
pub(super) fn of_dataset(program: &Program, dataset: usize, by_address: &[ItemId]) -> Vec<(Range<usize>, ItemId)> {
    let tree = &program.tree;
    // A group describes bytes of the record if a copy starts where the group does, and fills it or holds all of those bytes.
    let mut views: Vec<(Range<usize>, ItemId)> = Vec::new();
    for (storage, bytes) in program.flow.exact_copies(dataset) {
        let later = &by_address[by_address.partition_point(|&id| program.addresses[id] < storage.start)..];
        let here = later.iter().copied().take_while(|&id| program.addresses[id] == storage.start);
        let groups: Vec<_> = here.filter(|&id| tree[id].length >= storage.len()).collect();
        let tightest = groups.iter().map(|&id| tree[id].length).min();
        views.extend(groups.into_iter().filter(|&id| Some(tree[id].length) == tightest).map(|id| (bytes.clone(), id)));
    }
    views.sort_by_key(|(range, id)| (*id, range.start, range.end));
    views.dedup();
    views
}

fn effective_layout(program: &Program, dataset: usize, groups: &[ItemId]) -> Layout {
    let (tree, mut views) = (&program.tree, of_dataset(program, dataset, groups));
    let mut records: Vec<_> = program.files_of(dataset).into_iter().flat_map(|file| file.records.clone()).collect();
    let is_file = !records.is_empty();
    let areas = program.areas(dataset);
    records.extend(areas.iter().filter(|_| !is_file).map(|area| area.item));
    let is_record: FxHashSet<_> = records.iter().collect();
    views.retain(|(_, view)| !is_record.contains(&tree[*view].root));
    views.sort_by_key(|(range, _)| range.start);
    let described = |id: ItemId, offset: usize| -> Vec<Layout> {
        let later = &views[views.partition_point(|(range, _)| range.start < offset)..];
        let here = later.iter().take_while(|(range, _)| range.start == offset);
        // A field that is copied to the start of a longer group does not have that group's structure.
        let fits = |(range, view): &&(Range<usize>, ItemId)| {
            let is_filled = range.len() == tree[id].length && tree[*view].length == range.len();
            if is_record.contains(&id) { range.len() <= tree[id].length } else { is_filled }
        };
        let plain = |item: ItemId| Layout::of_item(tree, item, offset, &|_, _| Vec::new());
        let mut fitting: Vec<_> = here.filter(fits).map(|(range, view)| plain(*view).within(0..range.end)).collect();
        if !fitting.is_empty() {
            // What the FD says stands, unless a view only adds detail to it.
            let own = plain(id);
            fitting.retain(|view| view.refines(&own));
        }
        // Only a view with more fields can refine another.
        let counted: Vec<_> = fitting.iter().map(|view| (view.all_fields().len(), view)).collect();
        let is_refined = |count, view| counted.iter().any(|&(more, other)| more > count && other.refines(view));
        counted.iter().filter(|&&(count, view)| !is_refined(count, view)).map(|&(_, view)| view.clone()).collect()
    };
    let alternatives = records.iter().flat_map(|&record| match described(record, 0) {
        views if views.is_empty() => vec![Layout::of_item(tree, record, 0, &described)],
        views => views,
    });
    let layout = Layout::choice(alternatives.collect());
    let skipped = if program.datasets[dataset].channel == Channel::Parm { 2 } else { 0 };
    layout.within(skipped..skipped + program.datasets[dataset].max_length())
}
