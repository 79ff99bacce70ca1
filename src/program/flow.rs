//! Data flow: which bytes of storage can hold which bytes of a record, and so what layout a record really has.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::cics::is_journal;
use super::ir::{FileAction, Op, Place, Value};
use super::{Dataset, Function, Program};
use crate::data::{Decimal, Field, Format, ItemId, Layout, NumberFormat, RangeIndex};
use crate::scenario::{Channel, DEFAULT_CLOCK};
use crate::syntax::ast::Operator;

/// Bounds the work on programs that shift data around within one buffer.
const MAX_COPIES_PER_DATASET: usize = 4000;
/// A group with more is a table that records are kept in, and describes none of them.
const MAX_FIELDS_OF_VIEW: usize = 100_000;
const MAX_PARM_LENGTH: usize = 100;

/// Some bytes of the records of a data set.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub dataset: usize,
    pub range: Range<usize>,
}

/// Storage that holds some bytes of a record, or their value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Copy {
    storage: Range<usize>,
    origin: Origin,
    /// False once a MOVE has changed the format.
    is_exact: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Edge {
    from: Range<usize>,
    to: Range<usize>,
    is_exact: bool,
}

/// In the order of their data sets.
#[derive(Debug, Default)]
struct Copies {
    all: Vec<Copy>,
    by_storage: RangeIndex,
}

impl Copies {
    /// All that the edges make of the records of some data sets.
    fn spread(program: &Program, is_wanted: fn(&Dataset) -> bool, edges: &[Edge]) -> Self {
        let by_source: RangeIndex = edges.iter().map(|edge| edge.from.clone()).collect();
        // A data set between two steps gets its layout from both.
        let datasets =
            (0..program.datasets.len()).filter(|&it| is_wanted(&program.datasets[it]) || program.job.is_some());
        let all: Vec<_> = datasets.flat_map(|dataset| spread(program, dataset, edges, &by_source)).collect();
        Self { by_storage: all.iter().map(|copy| copy.storage.clone()).collect(), all }
    }

    fn parts_in(&self, place: &Place) -> impl Iterator<Item = Copy> {
        self.by_storage.in_order(place.range()).into_iter().filter_map(|at| self.all[at].part(&place.range()))
    }

    fn of(&self, dataset: usize) -> impl Iterator<Item = &Copy> {
        let later = &self.all[self.all.partition_point(|copy| copy.origin.dataset < dataset)..];
        later.iter().take_while(move |copy| copy.origin.dataset == dataset)
    }
}

#[derive(Debug, Default)]
pub struct Flow {
    /// Where the bytes of input records go.
    downstream: Copies,
    /// Where the bytes of output records come from.
    upstream: Copies,
    edges: Vec<Edge>,
}

impl Flow {
    pub(super) fn of(program: &Program) -> Self {
        let mut edges = edges(program);
        edges.sort_by_key(|edge| (edge.from.start, edge.from.end, edge.to.start, edge.to.end));
        edges.dedup();
        let reversed: Vec<_> =
            edges.iter().map(|edge| Edge { from: edge.to.clone(), to: edge.from.clone(), ..*edge }).collect();
        let downstream = Copies::spread(program, |dataset| dataset.is_input, &edges);
        let upstream = Copies::spread(program, |dataset| dataset.is_output, &reversed);
        Self { downstream, upstream, edges }
    }

    /// The bytes of input records that a place can hold a copy of.
    pub fn origins(&self, place: &Place) -> Vec<Origin> {
        let mut origins: Vec<_> = self.downstream.parts_in(place).map(|part| part.origin).collect();
        origins.sort_by_key(|origin| (origin.dataset, origin.range.start, origin.range.end));
        origins.dedup();
        origins
    }

    /// Those that it can hold whole and unchanged.
    pub(super) fn exact_origins(&self, place: &Place) -> Vec<Origin> {
        let parts = self.downstream.parts_in(place).filter(|part| part.is_exact);
        parts.map(|part| part.origin).filter(|origin| origin.range.len() == place.length).collect()
    }

    /// The constants that are stored at an address, or in an item that is copied there.
    pub(super) fn numbers_stored_at(&self, program: &Program, address: usize) -> Vec<Decimal> {
        let sources = self.edges.iter().filter(|edge| edge.to.start == address).map(|edge| edge.from.start);
        let addresses: Vec<_> = sources.chain([address]).collect();
        let stores = program
            .code
            .iter()
            .filter(|each| each.op.targets(program).iter().any(|target| addresses.contains(&target.address)));
        stores.flat_map(|each| each.op.operands()).filter_map(Value::constant_number).cloned().collect()
    }
}

impl Copy {
    /// The part that lies in some storage.
    fn part(&self, storage: &Range<usize>) -> Option<Self> {
        let common = self.storage.start.max(storage.start)..self.storage.end.min(storage.end);
        if common.is_empty() {
            return None;
        }
        let start = self.origin.range.start + common.start - self.storage.start;
        let range = if self.is_exact { start..start + common.len() } else { self.origin.range.clone() };
        Some(Self { storage: common, origin: Origin { dataset: self.origin.dataset, range }, is_exact: self.is_exact })
    }
}

fn spread(program: &Program, dataset: usize, edges: &[Edge], by_source: &RangeIndex) -> Vec<Copy> {
    let whole =
        |area: Place| Copy { storage: area.range(), origin: Origin { dataset, range: 0..area.length }, is_exact: true };
    let mut copies: Vec<_> = program.areas(dataset).into_iter().map(whole).collect();
    let mut seen: FxHashSet<Copy> = copies.iter().cloned().collect();
    let mut next = 0;
    while next < copies.len() && copies.len() < MAX_COPIES_PER_DATASET {
        for edge in by_source.in_order(copies[next].storage.clone()).into_iter().map(|at| &edges[at]) {
            let Some(part) = copies[next].part(&edge.from) else { continue };
            let start = edge.to.start + part.storage.start - edge.from.start;
            let storage = if edge.is_exact { start..start + part.storage.len() } else { edge.to.clone() };
            let copy = Copy { storage, origin: part.origin, is_exact: part.is_exact && edge.is_exact };
            if seen.insert(copy.clone()) {
                copies.push(copy);
            }
        }
        next += 1;
    }
    copies
}

/// A slice that starts at a known byte, with all the bytes that it can have. A COMMAREA is taken apart by such slices.
fn pinned(place: &Place) -> Place {
    fn known(value: &Value) -> Option<usize> {
        match value {
            Value::Binary(left, Operator::Add, right) => known(left)?.checked_add(known(right)?),
            _ => usize::try_from(value.constant_number()?.to_integer()).ok(),
        }
    }
    let slice = place.dynamic.as_ref().and_then(|dynamic| dynamic.slice.as_ref());
    let bytes = slice.and_then(|slice| {
        let skipped = known(&slice.start)?.checked_sub(1)?;
        let rest = place.length.checked_sub(skipped)?;
        Some((place.address + skipped, slice.length.as_ref().and_then(known).map_or(rest, |length| length.min(rest))))
    });
    bytes.map_or_else(|| place.clone(), |(address, length)| Place { address, length, dynamic: None, ..place.clone() })
}

fn edges(program: &Program) -> Vec<Edge> {
    let edge = |from: &Place, to: &Place| {
        let is_sliced = |place: &Place| place.dynamic.as_ref().is_some_and(|dynamic| dynamic.slice.is_some());
        let is_bytes = |place: &Place| matches!(place.format, Format::Group | Format::Text { justified: false });
        let is_exact = !is_sliced(from)
            && !is_sliced(to)
            && (from.format == to.format || is_bytes(to) || from.format == Format::Group);
        let length = |place: &Place| if is_exact { from.length.min(to.length) } else { place.length };
        Edge { from: from.address..from.address + length(from), to: to.address..to.address + length(to), is_exact }
    };
    let derived = |from: &Place, to: &Place| Edge { from: from.range(), to: to.range(), is_exact: false };
    let handovers = program.job.iter().flat_map(|job| job.handovers(program));
    let mut edges: Vec<_> = handovers.map(|(from, to)| edge(from, to)).collect();
    for instruction in &program.code {
        let op = &instruction.op;
        match op {
            Op::Move { source: Value::Place(source), target } if program.cics.is_some() => {
                let is_flow = !is_journal(program, source) && !is_journal(program, target);
                edges.extend(is_flow.then(|| edge(&pinned(source), &pinned(target))))
            }
            Op::Move { source: Value::Place(source), target } => edges.push(edge(source, target)),
            Op::Move { source, target } => {
                edges.extend(source.places().into_iter().map(|source| derived(source, target)))
            }
            Op::Compute(arithmetic) if arithmetic.operator.is_none() => {
                edges.extend(
                    arithmetic
                        .value
                        .place()
                        .iter()
                        .flat_map(|source| op.targets(program).into_iter().map(|target| derived(source, target))),
                );
            }
            Op::String(string) => {
                let parts = string.parts.iter().filter_map(|(part, _)| part.place());
                edges.extend(parts.filter_map(|part| Some(derived(part, string.target.place()?))));
            }
            Op::Unstring(unstring) => {
                let receivers = unstring.receivers.iter().filter_map(|receiver| receiver.target.place());
                edges.extend(receivers.filter_map(|target| Some(derived(unstring.source.place()?, target))));
            }
            Op::Call { program: name, arguments, .. } => {
                let called = |entry: &&super::EntryPoint| {
                    name.constant()
                        .is_none_or(|name| name.bytes.trim_ascii().eq_ignore_ascii_case(entry.name.as_bytes()))
                };
                for entry in program.callable().filter(called) {
                    for (argument, &parameter) in arguments.iter().zip(&entry.parameters) {
                        let Some(passed) = argument.value.as_ref().and_then(Value::place) else { continue };
                        let [passed, received] = [passed.clone(), program.whole(parameter)]
                            .map(|place| Place { format: Format::Group, ..place });
                        edges.push(edge(&passed, &received));
                        edges.extend(argument.by_reference.then(|| edge(&received, &passed)));
                    }
                }
            }
            Op::Sql(op) => edges.extend(op.copies.iter().map(|(from, to)| edge(from, to))),
            Op::File(file_op) => {
                let area = |file: usize| &program.files[file].area;
                match &file_op.action {
                    FileAction::Read { into: Some(into), .. } => edges.push(edge(area(file_op.file), into)),
                    FileAction::SortUsing(input) => edges.push(edge(area(*input), area(file_op.file))),
                    FileAction::SortGiving(output) => edges.push(edge(area(file_op.file), area(*output))),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    edges
}

impl Program {
    /// The storage through which the records of a data set pass.
    pub fn areas(&self, dataset: usize) -> Vec<Place> {
        match self.datasets[dataset].channel {
            Channel::File(_) => {
                let accepted = self.job.iter().flat_map(|job| job.accepted(self, dataset));
                self.files_of(dataset).into_iter().map(|file| file.area.clone()).chain(accepted).collect()
            }
            Channel::Table(_) => {
                self.sql.tables.values().filter(|area| area.dataset == dataset).map(|area| area.row.clone()).collect()
            }
            Channel::Parm => self.parm_text().into_iter().collect(),
            _ => {
                let accepted = self.code.iter().filter_map(|instruction| match &instruction.op {
                    Op::Accept { target, dataset: read } if *read == dataset => Some(target.clone()),
                    _ => None,
                });
                accepted.collect()
            }
        }
    }

    /// Where the main program finds its PARM, after the halfword that holds the length. A job has its own.
    pub fn parm_text(&self) -> Option<Place> {
        self.parm_text_of(self.start).filter(|_| self.job.is_none())
    }

    pub fn parm_text_of(&self, module: usize) -> Option<Place> {
        let whole = self.whole(*self.modules[module].entries[0].parameters.first()?);
        let length = whole.length.checked_sub(2)?.min(MAX_PARM_LENGTH);
        Some(Place { address: whole.address + 2, length, ..whole })
    }

    /// Adds the channels that are no files, where the program uses them.
    pub(super) fn add_channels(&mut self) {
        self.add_dataset(Dataset::of_lines(Channel::Stdout, 0));
        if let Some(text) = self.parm_text() {
            self.add_dataset(Dataset::of_lines(Channel::Parm, text.length));
        }
        let mut values = self.code.iter().flat_map(|instruction| instruction.op.operands()).flat_map(Value::parts);
        if values.any(|value| matches!(value, Value::Function(call) if call.function == Function::CurrentDate)) {
            let field = |name: &str, offset| {
                let format = Format::Number(NumberFormat::zoned(8, 0, false));
                Layout::Field(Field { name: name.into(), offset, length: 8, format, item: self.modules[0].return_code })
            };
            let layout = Layout::Sequence(vec![field("DATE", 0), field("TIME", 8)]);
            self.add_dataset(Dataset { layout, ..Dataset::of_lines(Channel::Clock, DEFAULT_CLOCK.len()) });
        }
    }
}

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
pub(super) fn views(program: &Program, dataset: usize, by_address: &[ItemId]) -> Vec<(Range<usize>, ItemId)> {
    let Program { tree, flow, .. } = program;
    let copies = flow.downstream.of(dataset).chain(flow.upstream.of(dataset)).filter(|copy| copy.is_exact);
    // A group describes bytes of the record if a copy starts where the group does, and fills it or holds all of those bytes.
    let mut views: Vec<(Range<usize>, ItemId)> = Vec::new();
    for copy in copies {
        let later = &by_address[by_address.partition_point(|&id| program.addresses[id] < copy.storage.start)..];
        let here = later.iter().copied().take_while(|&id| program.addresses[id] == copy.storage.start);
        let groups: Vec<_> = here.filter(|&id| tree[id].length >= copy.storage.len()).collect();
        let tightest = groups.iter().map(|&id| tree[id].length).min();
        views.extend(
            groups
                .into_iter()
                .filter(|&id| Some(tree[id].length) == tightest)
                .map(|id| (copy.origin.range.clone(), id)),
        );
    }
    views.sort_by_key(|(range, id)| (*id, range.start, range.end));
    views.dedup();
    views
}

fn effective_layout(program: &Program, dataset: usize, groups: &[ItemId]) -> Layout {
    let (tree, mut views) = (&program.tree, views(program, dataset, groups));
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
