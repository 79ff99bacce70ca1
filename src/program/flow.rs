//! Data flow: which bytes of storage can hold which bytes of a record.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cics::is_journal;
use super::ir::{FileAction, Op, Place, Value};
use super::{Dataset, Program};
use crate::data::{Decimal, Format, RangeIndex};
use crate::syntax::ast::{Few, Operator};

/// Bounds the work on programs that shift data around within one buffer.
const MAX_COPIES_PER_DATASET: usize = 4000;
/// A work field that more fields of one input pass through stands for only so many of them.
const MAX_ORIGINS: usize = 200;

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
        let mut counts = FxHashMap::<_, usize>::default();
        let indexed = |copy: &Copy| {
            let count = counts.entry((copy.origin.dataset, copy.storage.clone())).or_default();
            *count += 1;
            // An empty range at zero overlaps none.
            if *count <= MAX_ORIGINS { copy.storage.clone() } else { 0..0 }
        };
        Self { by_storage: all.iter().map(indexed).collect(), all }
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

    /// The storage that holds bytes of a data set's records unchanged, each with those bytes.
    pub(super) fn exact_copies(&self, dataset: usize) -> impl Iterator<Item = (&Range<usize>, &Range<usize>)> {
        let copies = self.downstream.of(dataset).chain(self.upstream.of(dataset));
        copies.filter(|copy| copy.is_exact).map(|copy| (&copy.storage, &copy.origin.range))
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
                let called: Few<_> = match name.constant() {
                    Some(name) => {
                        let named = program.entry_points(&name.bytes);
                        named.filter(|(module, _)| program.is_callable(*module)).map(|(_, entry)| entry).collect()
                    }
                    None => program.callable().collect(),
                };
                for entry in called {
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
