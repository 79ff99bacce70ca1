//! Questions about control and data flow that the shapes share. No answer depends on a name.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::sides::{Marked, Sides};
use crate::data::{Decimal, Field, Format, RangeIndex, trim_spaces};
use crate::program::ir::{Arithmetic, Check, Condition, FileAction, Op, Place, Procedure, Test, Value};
use crate::program::{Decision, DecisionKind, Origin, Program, visit_checks};
use crate::scenario::Channel;
use crate::syntax::ast::{Few, Logic, OpenMode, Operator, Relation};

/// Bounds the search for the input behind one value.
const MAX_FEEDERS: usize = 200;

/// The indexes of some instructions.
pub type Region = Vec<usize>;

/// A condition of the source.
#[derive(Clone, Copy)]
pub struct Fork<'p> {
    pub at: usize,
    pub decision: &'p Decision,
    pub logic: &'p Logic<Condition>,
    /// Where the run goes on when it is true, and when it is false. A *side* is an index into this.
    pub next: [usize; 2],
}

impl<'p> Fork<'p> {
    /// Each check, with the side that it leads towards when it holds.
    pub fn checks(&self) -> Few<(&'p Check, usize)> {
        let mut checks = Few::new();
        visit_checks(self.logic, |check, holds| checks.push((check, usize::from(!holds))));
        checks
    }

    pub fn places(&self) -> Few<&'p Place> {
        let mut places = Few::new();
        visit_checks(self.logic, |check, _| {
            check.right().into_iter().chain([&check.left]).for_each(|it| places.extend_from_slice(&it.places()))
        });
        places
    }

    pub fn is_loop(&self) -> bool {
        self.decision.kind == DecisionKind::Until
    }

    /// The side that is taken when a place holds a constant, if that alone decides.
    pub fn side_given(&self, place: &Place, constant: &Value) -> Option<usize> {
        fn truth<T>(logic: &Logic<T>, simple: &impl Fn(&T) -> Option<bool>) -> Option<bool> {
            let (parts, settles) = match logic {
                Logic::Simple(each) => return simple(each),
                Logic::Not(inner) => return truth(inner, simple).map(|holds| !holds),
                Logic::And(parts) => (parts, false),
                Logic::Or(parts) => (parts, true),
            };
            let each: Few<_> = parts.iter().map(|part| truth(part, simple)).collect();
            if each.contains(&Some(settles)) { Some(settles) } else { (!each.contains(&None)).then_some(!settles) }
        }
        let holds = |check: &Check| {
            check.left.place().filter(|tested| tested.range() == place.range())?;
            let (stored, tested) = (constant.constant()?, check.right()?.constant()?);
            Some(relation(check)?.holds(match (&stored.number, &tested.number) {
                (Some(stored), Some(tested)) => stored.cmp(tested),
                _ => trim_spaces(&stored.bytes).cmp(trim_spaces(&tested.bytes)),
            }))
        };
        truth(self.logic, &|condition: &Condition| truth(&condition.checks, &holds)).map(|holds| usize::from(!holds))
    }
}

pub fn relation(check: &Check) -> Option<Relation> {
    match check.test {
        Test::Numbers(relation, _) | Test::Texts(relation, _) => Some(relation),
        Test::Class(_) => None,
    }
}

pub fn is_equality(check: &Check) -> bool {
    matches!(relation(check), Some(Relation::Equal | Relation::NotEqual))
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// A statement that adds to an item.
pub struct Sum<'p> {
    pub at: usize,
    pub target: &'p Place,
    pub addend: &'p Value,
}

pub struct Survey<'p> {
    pub program: &'p Program,
    pub forks: Vec<Fork<'p>>,
    pub sums: Vec<Sum<'p>>,
    /// The indexes in `sums` of those into each item.
    sums_by_target: FxHashMap<Range<usize>, Vec<usize>>,
    /// The instructions that store into a place and the forks that test one, each with an index of their bytes.
    stores: Vec<(usize, &'p Place)>,
    stored: RangeIndex,
    tests: Vec<(usize, &'p Place)>,
    tested: RangeIndex,
    /// For each paragraph, the PERFORMs that return at its end.
    performers: Vec<Vec<usize>>,
    /// The data sets whose records come from outside, and not from the program itself.
    given: Vec<bool>,
    streams: OnceCell<Vec<usize>>,
    origins: RefCell<FxHashMap<Range<usize>, Rc<[Origin]>>>,
    /// The fields of each data set, with an index of their bytes.
    fields: Vec<OnceCell<(Vec<Field>, RangeIndex)>>,
    /// By the record and the bytes of a place.
    feeding: RefCell<FxHashMap<(usize, Range<usize>), Region>>,
    writing: OnceCell<Marked>,
    pub(super) sides: Sides,
}

impl<'p> Survey<'p> {
    pub fn new(program: &'p Program) -> Self {
        let mut survey = Self {
            program,
            forks: Vec::new(),
            sums: Vec::new(),
            sums_by_target: Default::default(),
            stores: Default::default(),
            stored: Default::default(),
            tests: Default::default(),
            tested: Default::default(),
            performers: vec![Vec::new(); program.paragraphs.len()],
            given: program.datasets.iter().map(|each| each.is_input && each.channel != Channel::Clock).collect(),
            streams: Default::default(),
            origins: Default::default(),
            fields: program.datasets.iter().map(|_| OnceCell::new()).collect(),
            feeding: Default::default(),
            writing: Default::default(),
            sides: Default::default(),
        };
        let mut was_read = vec![false; program.datasets.len()];
        for (at, op) in survey.ops() {
            survey.stores.extend(op.targets(program).into_iter().map(|target| (at, target)));
            match op {
                Op::Perform(procedure) => survey.performers[procedure.last].push(at),
                Op::Compute(arithmetic) => survey.sums.extend(sums(at, arithmetic)),
                Op::File(file) => {
                    let (other, is_created) = match file.action {
                        FileAction::Open(OpenMode::Output) => (file.file, true),
                        FileAction::Open(OpenMode::InputOutput) => (file.file, false),
                        FileAction::SortGiving(output) => (output, true),
                        FileAction::SortUsing(input) => (input, false),
                        _ => continue,
                    };
                    match program.files[other].dataset {
                        // A file that is first read and then replaced still comes from outside.
                        Some(dataset) if is_created => survey.given[dataset] &= was_read[dataset],
                        Some(dataset) => was_read[dataset] = true,
                        None => {}
                    }
                }
                _ => {}
            }
            if let Some(fork) = survey.fork(at).filter(|fork| fork.decision.counts()) {
                survey.tests.extend(fork.places().into_iter().map(|place| (survey.forks.len(), place)));
                survey.forks.push(fork);
            }
        }
        for (index, sum) in survey.sums.iter().enumerate() {
            survey.sums_by_target.entry(sum.target.range()).or_default().push(index);
        }
        survey.stored = survey.stores.iter().map(|(_, target)| target.extent()).collect();
        survey.tested = survey.tests.iter().map(|(_, place)| place.range()).collect();
        survey.prepare_sides();
        survey
    }

    pub fn sum_at(&self, at: usize) -> Option<&Sum<'p>> {
        self.sums.get(self.sums.partition_point(|sum| sum.at < at)).filter(|sum| sum.at == at)
    }

    pub fn sums_into(&self, place: &Place) -> impl Iterator<Item = &Sum<'p>> {
        self.sums_by_target.get(&place.range()).into_iter().flatten().map(|&index| &self.sums[index])
    }

    fn record_of(&self, place: &Place) -> usize {
        self.program.addresses[self.program.tree[place.item].root]
    }

    pub fn op(&self, at: usize) -> &'p Op {
        &self.program.code[at].op
    }

    pub fn ops(&self) -> impl Iterator<Item = (usize, &'p Op)> + use<'p> {
        self.program.code.iter().map(|each| &each.op).enumerate()
    }

    pub fn fork(&self, at: usize) -> Option<Fork<'p>> {
        let Op::Branch { decision, logic, otherwise } = self.op(at) else { return None };
        Some(Fork { at, decision: &self.program.decisions[*decision], logic, next: [at + 1, *otherwise] })
    }

    /// The reserved word at this position in an instruction's statement.
    pub fn word(&self, at: usize, position: usize) -> &'p str {
        let statement = self.program.statement_at(at);
        let unit = &self.program.units[self.program.modules[self.program.module_of(statement)].unit];
        unit.tokens[statement.tokens.clone()].get(position).map_or("", |token| &token.text)
    }

    pub fn name(&self, dataset: usize) -> String {
        self.program.datasets[dataset].channel.to_string()
    }

    pub fn inputs(&self) -> Vec<usize> {
        (0..self.given.len()).filter(|&dataset| self.given[dataset]).collect()
    }

    /// The input files that are read from start to end.
    pub fn streams(&self) -> Vec<usize> {
        let find = || {
            let read: FxHashSet<_> = (0..self.program.code.len()).filter_map(|at| self.reads(at)).collect();
            let is_file = |dataset: usize| matches!(self.program.datasets[dataset].channel, Channel::File(_));
            self.inputs().into_iter().filter(|dataset| read.contains(dataset) && is_file(*dataset)).collect()
        };
        self.streams.get_or_init(find).clone()
    }

    /// Whether a file is read record after record, and is no control card.
    pub fn is_read_on(&self, dataset: usize) -> bool {
        let is_read = |at: usize| self.reads(at) == Some(dataset);
        let is_sorted = |at| matches!(self.op(at), Op::File(op) if matches!(op.action, FileAction::SortUsing(_)));
        let mut reads = (0..self.program.code.len()).filter(|&at| is_read(at));
        reads.any(|at| is_sorted(at) || self.after(at + 1, &[], is_read).into_iter().any(is_read))
    }

    /// The data set whose next record an instruction reads.
    pub fn reads(&self, at: usize) -> Option<usize> {
        match self.op(at) {
            Op::Accept { dataset, .. } => Some(*dataset),
            Op::File(op) => match op.action {
                FileAction::Read { key: None, .. } => self.program.files[op.file].dataset,
                FileAction::SortUsing(file) => self.program.files[file].dataset,
                _ => None,
            },
            _ => None,
        }
    }

    /// The file to which an instruction writes a record.
    pub fn writes(&self, at: usize) -> Option<usize> {
        let Op::File(op) = self.op(at) else { return None };
        matches!(op.action, FileAction::Write { .. } | FileAction::Rewrite { .. }).then_some(op.file)
    }

    pub fn is_output(&self, at: usize) -> bool {
        self.writes(at).is_some() || matches!(self.op(at), Op::Display { .. })
    }

    /// The input bytes that a place can hold a copy of.
    pub fn origins(&self, place: &Place) -> Rc<[Origin]> {
        let given = || self.program.flow.origins(place).into_iter().filter(|each| self.given[each.dataset]).collect();
        self.origins.borrow_mut().entry(place.range()).or_insert_with(given).clone()
    }

    /// The fields that overlap some bytes of a record, in the order of its layout.
    pub fn fields_in(&self, origin: &Origin) -> impl Iterator<Item = &Field> {
        let (fields, index) = self.fields[origin.dataset].get_or_init(|| {
            let fields = self.program.datasets[origin.dataset].layout.all_fields();
            let index = fields.iter().map(|field| field.range()).collect();
            (fields.into_iter().cloned().collect(), index)
        });
        index.in_order(origin.range.clone()).into_iter().map(|at| &fields[at])
    }

    /// The instructions that can change a place, in no order.
    pub fn stores(&self, place: &Place) -> impl Iterator<Item = usize> {
        let all = self.stored.overlapping(place.extent()).map(|index| self.stores[index]);
        all.filter(|(_, target)| self.record_of(target) == self.record_of(place)).map(|(at, _)| at)
    }

    /// The conditions that read a place, in no order.
    pub fn tests(&self, place: &Place) -> impl Iterator<Item = Fork<'p>> {
        let all = self.tested.overlapping(place.range()).map(|index| self.tests[index]);
        all.filter(|(_, tested)| self.record_of(tested) == self.record_of(place)).map(|(fork, _)| self.forks[fork])
    }

    /// The first of the places that statements copy to this one, or work it out from.
    fn feeders(&self, place: &Place) -> Vec<&'p Place> {
        let read = |at| self.op(at).operands().into_iter().flat_map(Value::places);
        let feeds = |&at: &usize| match self.op(at) {
            Op::Move { source, target } => {
                target.format != Format::Group && source.place().is_none_or(|each| each.format != Format::Group)
            }
            Op::Call { .. } => false,
            _ => true,
        };
        let find = || {
            let (mut stores, mut seen) = (Region::from_iter(self.stores(place).filter(feeds)), FxHashSet::default());
            stores.sort_unstable();
            let adds_one = |&at: &usize| read(at).filter(|feeder| seen.insert(feeder.range())).count() > 0;
            stores.into_iter().filter(adds_one).take(MAX_FEEDERS).collect()
        };
        let mut feeding = self.feeding.borrow_mut();
        feeding
            .entry((self.record_of(place), place.extent()))
            .or_insert_with(find)
            .iter()
            .flat_map(|&at| read(at))
            .collect()
    }

    /// The input bytes in some places, then in those that feed them, and so on.
    fn origins_behind(&self, mut places: Few<&'p Place>) -> impl Iterator<Item = Rc<[Origin]>> {
        let mut seen = FxHashSet::default();
        (0..MAX_FEEDERS).map_while(move |next| {
            if next == 1 {
                seen.extend(places.iter().map(|place| place.range()));
            }
            if next > 0 && places.len() < MAX_FEEDERS {
                let feeders = self.feeders(places[next - 1]);
                places.extend(feeders.into_iter().filter(|feeder| seen.insert(feeder.range())));
            }
            places.get(next).map(|place| self.origins(place))
        })
    }

    pub fn has_source(&self, places: Few<&'p Place>) -> bool {
        self.origins_behind(places).any(|origins| !origins.is_empty())
    }

    /// The input bytes from which some places are copied or worked out.
    pub fn sources(&self, places: impl IntoIterator<Item = &'p Place>) -> Vec<Origin> {
        let mut sources = Vec::new();
        self.origins_behind(places.into_iter().collect()).for_each(|origins| sources.extend_from_slice(&origins));
        sources.sort_by_key(|each| (each.dataset, each.range.start, each.range.end));
        sources.dedup();
        sources
    }

    /// The bytes of a literal, or of an item that nothing changes.
    pub fn fixed_bytes(&self, value: &'p Value) -> Option<&'p [u8]> {
        match value {
            Value::Place(place) if place.dynamic.is_none() && self.stores(place).next().is_none() => {
                self.program.image.get(place.range())
            }
            _ => Some(&value.constant()?.bytes),
        }
    }

    pub fn fixed_number(&self, value: &'p Value) -> Option<Decimal> {
        value.constant_number().cloned().or_else(|| value.place()?.format.value(self.fixed_bytes(value)?))
    }

    /// The constant that an instruction moves, with its target.
    pub fn flag(&self, at: usize) -> Option<(&'p Place, &'p Value)> {
        match self.op(at) {
            Op::Move { source, target } if self.fixed_bytes(source).is_some() => Some((target, source)),
            _ => None,
        }
    }

    pub fn flags(&self, region: &[usize]) -> Vec<(&'p Place, &'p Value)> {
        region.iter().filter_map(|&at| self.flag(at)).collect()
    }

    /// The instructions that set a sum back, and do not add to it.
    pub fn resets(&self, sum: &Place) -> impl Iterator<Item = usize> {
        self.stores(sum).filter(|&at| self.sum_at(at).is_none())
    }

    pub(super) fn is_return(&self, at: usize) -> bool {
        matches!(self.op(at), Op::Leave(paragraph) if !self.performers[*paragraph].is_empty())
    }

    /// The instructions that write a record, or perform one that does.
    pub fn writing(&self) -> &Marked {
        self.writing.get_or_init(|| self.leading_to(|at| self.writes(at).is_some()))
    }

    /// False only if every way from one instruction to the other passes one of `closed`.
    pub fn may_reach(&self, start: usize, end: usize, mut closed: FxHashSet<usize>) -> bool {
        let mut open = vec![start];
        while let Some(at) = open.pop() {
            match self.op(at) {
                _ if at == end => return true,
                _ if !closed.insert(at) => continue,
                Op::Leave(paragraph) => open.extend(self.performers[*paragraph].iter().map(|caller| caller + 1)),
                Op::Perform(procedure) => open.push(procedure.start),
                // Where these lead is not known here.
                Op::Return { .. } if self.program.modules.len() > 1 => return true,
                Op::Alter { .. } => return true,
                _ => {}
            }
            open.extend(self.op(at).successors(at).into_iter().filter(|&next| next < self.program.code.len()));
        }
        false
    }

    /// All that can run from an instruction on while some flags stand, up to the instructions that `stops` picks.
    pub fn after(&self, start: usize, flags: &[(&Place, &Value)], stops: impl Fn(usize) -> bool) -> FxHashSet<usize> {
        let (mut seen, mut stopping) = (FxHashSet::default(), FxHashMap::default());
        // Each with the last paragraph of the PERFORM that the walk itself has entered.
        let mut open = vec![(start, None)];
        while let Some((at, within)) = open.pop() {
            if !seen.insert((at, within)) || stops(at) {
                continue;
            }
            let decided = self
                .fork(at)
                .and_then(|fork| Some(fork.next[flags.iter().find_map(|(flag, value)| fork.side_given(flag, value))?]));
            match self.op(at) {
                Op::Leave(paragraph) if within == Some(*paragraph) => {}
                Op::Leave(paragraph) if within.is_none() && self.is_return(at) => {
                    open.extend(self.performers[*paragraph].iter().map(|caller| (caller + 1, None)))
                }
                &Op::Perform(procedure @ Procedure { start, last }) => {
                    open.push((start, Some(last)));
                    let mut body = start..self.program.paragraphs[last].code.end;
                    let has_stop = *stopping.entry(procedure).or_insert_with(|| body.any(&stops));
                    open.extend((!has_stop).then_some((at + 1, within)));
                }
                _ => {
                    let next = decided.map_or_else(|| self.op(at).successors(at), |next| smallvec![next]);
                    open.extend(next.into_iter().map(|next| (next, within)));
                }
            }
        }
        seen.into_iter().map(|(at, _)| at).collect()
    }
}

fn sums(at: usize, arithmetic: &Arithmetic) -> impl Iterator<Item = Sum<'_>> {
    arithmetic.targets.iter().filter_map(move |target| {
        let is_target = |value: &Value| value.place().is_some_and(|place| place.range() == target.place.range());
        let addend = match (arithmetic.operator, &arithmetic.value) {
            (Some(Operator::Add), value) => value,
            (None, Value::Binary(left, Operator::Add, right)) if is_target(left) => right,
            (None, Value::Binary(left, Operator::Add, right)) if is_target(right) => left,
            _ => return None,
        };
        Some(Sum { at, target: &target.place, addend })
    })
}
