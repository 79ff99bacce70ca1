//! What runs on only one side of a condition.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::survey::{Fork, Region, Survey};
use crate::data::{Format, RangeIndex};
use crate::program::ir::{Op, Place, Value};

/// The conditions that a GO TO or the like leads out of share these steps, so that the work is not their square.
/// What conditions perform, and what their flags lead to, share as many again.
const MAX_STEPS: usize = 1_000_000;
const MIN_STEPS_PER_FORK: usize = 100;

/// Instructions in ascending runs. The side of one of many WHENs is one run, however long.
pub type Runs = Vec<Range<usize>>;

/// Some instructions, ascending.
#[derive(Default)]
pub struct Marked(Vec<usize>);

impl Marked {
    pub fn is_in(&self, runs: &[Range<usize>]) -> bool {
        let first_from = |start| self.0.get(self.0.partition_point(|&at| at < start));
        runs.iter().any(|run| first_from(run.start).is_some_and(|&at| at < run.end))
    }
}

/// A flag's address and length, and the bytes and format of the constant that it holds, with whether that is a number.
type Setting<'p> = (usize, usize, Option<(&'p [u8], Option<&'p Format>, bool)>);

#[derive(Default)]
pub(super) struct Sides {
    /// The instructions that leave the statement around them.
    escapes: Marked,
    /// The PERFORMs, and the code that each runs.
    performs: Vec<usize>,
    bodies: RangeIndex,
    steps_per_fork: usize,
    shared_steps: Cell<usize>,
    /// For each instruction, a bit for each side that reaches it, and two more for doing so before any loop.
    /// All clear between walks.
    reached: RefCell<Vec<u8>>,
    /// For each of the forks.
    own: Vec<OnceCell<[Runs; 2]>>,
    /// For each instruction, whether it moves a constant to something that a condition reads.
    sets_tested: Vec<bool>,
}

impl Survey<'_> {
    pub(super) fn prepare_sides(&mut self) {
        let escapes = self.ops().filter(|&(at, op)| match op {
            Op::Jump(_) => matches!(self.word(at, 0), "GO" | "NEXT" | "EXIT" | "EXEC"),
            _ => matches!(op, Op::Select { .. } | Op::Return { .. } | Op::Stop | Op::Abend(_)),
        });
        let escapes = Marked(escapes.map(|(at, _)| at).collect());
        let (performs, bodies): (_, Runs) = self.ops().filter_map(|(at, _)| Some((at, self.performed(at)?))).unzip();
        let reached = vec![0; self.program.code.len()].into();
        let own = vec![OnceCell::new(); self.forks.len()];
        let is_tested = |(flag, _)| self.tests(flag).next().is_some();
        let sets_tested = self.ops().map(|(at, _)| self.flag(at).is_some_and(is_tested)).collect();
        self.sides = Sides {
            sets_tested,
            escapes,
            performs,
            bodies: bodies.into_iter().collect(),
            reached,
            own,
            ..Sides::default()
        };
        let walked = self.forks.iter().filter(|fork| !fork.is_loop() && self.written_sides(fork).is_none());
        self.sides.steps_per_fork = (MAX_STEPS / walked.count().max(1)).max(MIN_STEPS_PER_FORK);
    }

    /// The first of some steps, and as many more as the program has left.
    pub fn afforded<T>(&self, steps: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        let spent = &self.sides.shared_steps;
        let is_afforded = |count| count < MIN_STEPS_PER_FORK || spent.replace(spent.get() + 1) < MAX_STEPS;
        steps.into_iter().enumerate().map_while(move |(count, step)| is_afforded(count).then_some(step))
    }

    /// The code that an instruction performs.
    pub(super) fn performed(&self, at: usize) -> Option<Range<usize>> {
        let Op::Perform(procedure) = self.op(at) else { return None };
        Some(procedure.start..self.program.paragraphs[procedure.last].code.end.max(procedure.start))
    }

    /// What runs on only one side of a fork, with all that it performs.
    pub fn sides(&self, fork: &Fork) -> [Region; 2] {
        let own = self.written_sides(fork).unwrap_or_else(|| self.walk(fork, self.afforded(0..)));
        own.map(|side| self.with_performed(&side))
    }

    /// The same without what it performs, and cheap enough to ask of each of [`Self::forks`].
    pub fn own_sides(&self, fork: &Fork) -> &[Runs; 2] {
        let known = &self.sides.own[self.forks.partition_point(|each| each.at < fork.at)];
        known.get_or_init(|| self.written_sides(fork).unwrap_or_else(|| self.walk(fork, 0..self.sides.steps_per_fork)))
    }

    /// The sides of an IF or a WHEN that nothing leads out of are just as they are written.
    fn written_sides(&self, fork: &Fork) -> Option<[Runs; 2]> {
        let [then, otherwise] = fork.next;
        let (&Op::Jump(end), "IF" | "EVALUATE") = (self.op(otherwise - 1), self.word(fork.at, 0)) else { return None };
        let sides = [then..otherwise, otherwise..end];
        (!self.sides.escapes.is_in(&sides)).then(|| sides.map(|side| vec![side]))
    }

    /// Follows both sides until their procedure returns, or a loop comes round to the next record.
    /// It goes in the order of the code, so a walk that is cut short has the start of each side.
    fn walk(&self, fork: &Fork, mut steps: impl Iterator<Item = usize>) -> [Runs; 2] {
        let mut reached = self.sides.reached.borrow_mut();
        let (mut open, mut visited) = (BinaryHeap::new(), Vec::new());
        let reach = |reached: &mut [u8], open: &mut BinaryHeap<_>, at: usize, has_looped: bool, sides: u8| {
            let bits = if has_looped { sides } else { sides | sides << 2 };
            if at != fork.at && bits & !reached[at] != 0 {
                reached[at] |= bits;
                open.push(Reverse((has_looped, at)));
            }
        };
        (0..2).for_each(|side| reach(&mut reached, &mut open, fork.next[side], false, 1 << side));
        while steps.next().is_some()
            && let Some(Reverse((has_looped, at))) = open.pop()
        {
            visited.push(at);
            if self.is_return(at) || has_looped && self.reads(at).is_some() {
                continue;
            }
            let sides = if has_looped { reached[at] & 0b11 } else { reached[at] >> 2 };
            for next in self.op(at).successors(at) {
                reach(&mut reached, &mut open, next, has_looped || next < at, sides);
            }
        }
        let own =
            |side: u8| visited.iter().filter(|&&at| reached[at] & 0b11 == 1 << side).map(|&at| at..at + 1).collect();
        let own = [0, 1].map(own).map(merged);
        visited.into_iter().chain(open.into_iter().map(|Reverse((_, at))| at)).for_each(|at| reached[at] = 0);
        own
    }

    /// The instructions that are wanted, and those that perform one.
    pub fn leading_to(&self, is_wanted: impl Fn(usize) -> bool) -> Marked {
        let mut is_found: Vec<_> = (0..self.program.code.len()).map(is_wanted).collect();
        let mut open: Vec<_> = (0..is_found.len()).filter(|&at| is_found[at]).collect();
        let mut is_seen = vec![false; self.program.paragraphs.len()];
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut is_seen[self.program.statement_at(at).paragraph], true) {
                let performs = self.sides.bodies.overlapping(at..at + 1).map(|index| self.sides.performs[index]);
                open.extend(performs.filter(|&perform| !std::mem::replace(&mut is_found[perform], true)));
            }
        }
        Marked((0..is_found.len()).filter(|&at| is_found[at]).collect())
    }

    pub fn with_performed(&self, runs: &[Range<usize>]) -> Region {
        let (mut runs, mut bodies, mut entered, mut run) =
            (runs.iter().cloned(), Vec::new(), FxHashSet::default(), 0..0);
        let each = std::iter::from_fn(|| {
            while Range::is_empty(&run) {
                run = runs.next().or_else(|| bodies.pop())?;
            }
            run.next().inspect(|&at| bodies.extend(self.performed(at).filter(|body| entered.insert(body.clone()))))
        });
        let mut region: Region = self.afforded(each).collect();
        // It is mostly long ascending runs, which this sort only merges.
        region.sort();
        region.dedup();
        region
    }
}

/// Finds what the flags that a region sets make other conditions choose.
pub struct Consequences<'s, 'p> {
    survey: &'s Survey<'p>,
    unwanted: &'s Marked,
    known: RefCell<FxHashMap<Setting<'p>, Option<Runs>>>,
}

impl<'s, 'p> Consequences<'s, 'p> {
    pub fn new(survey: &'s Survey<'p>) -> Self {
        static NOTHING: Marked = Marked(Vec::new());
        Self::without(survey, &NOTHING)
    }

    pub fn without(survey: &'s Survey<'p>, unwanted: &'s Marked) -> Self {
        Self { survey, unwanted, known: RefCell::default() }
    }

    /// The region, its consequences and all that those perform. Absent if a consequence is unwanted.
    pub fn with(&self, region: &[usize]) -> Option<Region> {
        let (mut known, mut seen, mut runs) = (self.known.borrow_mut(), FxHashSet::default(), Vec::new());
        let setting = region.iter().filter(|&&at| self.survey.sides.sets_tested[at]);
        for (flag, value) in setting.filter_map(|&at| self.survey.flag(at)) {
            let constant = value.constant().map(|it| (&it.bytes[..], it.format.as_ref(), it.number.is_some()));
            let setting = (flag.address, flag.length, constant);
            let chosen = known.entry(setting).or_insert_with(|| self.chosen(flag, value)).as_ref()?;
            if !chosen.is_empty() && seen.insert(setting) {
                runs.extend(self.survey.afforded(chosen).cloned());
            }
        }
        Some([region, &self.survey.with_performed(&merged(runs))].concat())
    }

    fn chosen(&self, flag: &Place, value: &Value) -> Option<Runs> {
        let mut runs = Vec::new();
        for fork in self.survey.afforded(self.survey.tests(flag)).filter(|fork| !fork.is_loop()) {
            let side = fork.side_given(flag, value).map_or(&[][..], |side| &self.survey.own_sides(&fork)[side]);
            if self.unwanted.is_in(side) {
                return None;
            }
            runs.extend_from_slice(side);
        }
        Some(merged(runs))
    }
}

fn merged(mut runs: Runs) -> Runs {
    runs.retain(|run| !run.is_empty());
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, last| (next.start <= last.end).then(|| last.end = last.end.max(next.end)).is_some());
    runs
}
