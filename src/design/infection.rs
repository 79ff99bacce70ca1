//! How far a mutant's wrong value gets in a run whose outcome it does not change.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;
use std::sync::Arc;

use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::FxBuildHasher;

use super::Random;
use super::features::{Feature, Side};
use super::pool::{Lab, Trial};
use super::steer::{Start, Steering};
use super::trace::Trace;
use crate::data::NumberFormat;
use crate::model::{self, Number, Observer, Patch};
use crate::program::Program;
use crate::program::ir::{Check, Op};
use crate::scenario::Scenario;

/// How often a comparison that the wrong value reaches is steered to where that matters, before it waits for its turn.
const STEERS_PER_CHECK: u32 = 3;
const MAX_AIMS: usize = 6;
const TRIES_FOR_ROUNDING: usize = 8;
const CARRIERS_PER_SPOT: usize = 3;
const MAX_CARRIER_RECORDS: usize = 40;

/// Where one mutant's wrong value has got to.
#[derive(Default)]
pub struct Infection {
    spots: BTreeMap<Spot, Carriers>,
    /// Whether the last attack took it further.
    pub is_spreading: bool,
    /// Whether it is only what a total loses to rounding.
    is_rounding: bool,
    /// The mutated instruction.
    source: usize,
}

/// The runs in which it gets to one spot.
#[derive(Default)]
struct Carriers {
    /// Each with a step at which it does.
    some: Vec<(Arc<Trial>, u64)>,
    seen: u32,
    picked: u32,
}

impl Infection {
    /// Says whether it gets anywhere new in this run. Where it is compared, the scenarios put the right value at the
    /// limit, so that the two fall on different sides.
    pub fn follow(
        &mut self,
        lab: &Lab,
        trial: &Arc<Trial>,
        patch: &Patch,
        work: &mut u64,
        random: &mut Random,
    ) -> (bool, Vec<Scenario>) {
        let (mut is_new, mut checks) = (false, Vec::new());
        for (spot, step) in infected(lab.program, trial, patch, work) {
            let carriers = self.spots.entry(spot).or_default();
            (is_new, carriers.seen) = (is_new || carriers.seen == 0, carriers.seen + 1);
            if trial.scenario.record_count() <= MAX_CARRIER_RECORDS {
                carriers.some.push((trial.clone(), step));
            }
            if carriers.some.len() > CARRIERS_PER_SPOT {
                carriers.some.swap_remove(random.random_range(0..CARRIERS_PER_SPOT));
            }
            if let (Spot::Check(check), ..=STEERS_PER_CHECK) = (spot, carriers.seen) {
                checks.push((check, step));
            }
        }
        (self.source, self.is_rounding) = (patch.at, matches!(patch.op, Op::Carrying(_)));
        (is_new, self.at_limits(lab, trial, &checks, work, random))
    }

    /// A run that carries it to a spot which has had few turns, and that run at the limit if the spot is a comparison.
    pub fn pick(&mut self, lab: &Lab, work: &mut u64, random: &mut Random) -> Option<(Arc<Trial>, Vec<Scenario>)> {
        let with_runs = self.spots.iter_mut().filter(|(_, carriers)| !carriers.some.is_empty());
        let (spot, carriers) = with_runs.min_by_key(|(_, carriers)| (carriers.picked, carriers.seen))?;
        carriers.picked += 1;
        let (trial, step) = carriers.some.choose_multiple(random, 2).min_by_key(|(trial, _)| trial.steps)?;
        let check = if let Spot::Check(check) = *spot { Some((check, *step)) } else { None };
        let trial = trial.clone();
        let at_limit = self.at_limits(lab, &trial, check.as_slice(), work, random);
        Some((trial, at_limit))
    }

    /// How many spots it has got to.
    pub fn spread(&self) -> usize {
        self.spots.len()
    }

    /// The wrong value stays wrong if the inputs that it is made of stay, and others can move to the limit.
    fn hold_cause(&self, steering: &mut Steering, checks: &[(usize, u64)]) {
        let Trace { events, step_of, .. } = &steering.trace;
        let is_before = |event: usize| checks.iter().any(|&(_, step)| step_of[event] < step);
        let store = (0..events.len()).rfind(|&event| events[event].place() == (1, self.source) && is_before(event));
        let held = store.map(|event| steering.inputs_of(event)).unwrap_or_default();
        let is_movable = |event: usize| steering.inputs_of(event).iter().any(|input| !held.contains(input));
        let compared = steering.events_of(&Vec::from_iter(checks.iter().map(|&(check, _)| check)));
        if compared.into_iter().rev().take(MAX_AIMS).any(is_movable) {
            steering.hold(|input| held.contains(input));
        }
    }

    fn at_limits(
        &self,
        lab: &Lab,
        trial: &Trial,
        checks: &[(usize, u64)],
        work: &mut u64,
        random: &mut Random,
    ) -> Vec<Scenario> {
        if checks.is_empty() {
            return Vec::new();
        }
        let (mut steering, mut scenarios) = (Steering::new(&lab.domain, &trial.scenario, trial.steps + 1), Vec::new());
        // A change to the input that is read wrongly may well put it right. The nearest values mostly leave nothing to round.
        steering.start = if self.is_rounding { Start::RandomValues } else { Start::AnyInput };
        if !self.is_rounding && random.random_ratio(2, 3) {
            self.hold_cause(&mut steering, checks);
        }
        let tries = if self.is_rounding { TRIES_FOR_ROUNDING } else { 1 };
        for &(check, step) in checks.choose_multiple(random, MAX_AIMS / 2).flat_map(|it| std::iter::repeat_n(it, tries))
        {
            let mut events = steering.events_of(&[check]);
            events.retain(|&event| steering.trace.step_of[event] == step);
            for side in [if random.random() { Side::JustAbove } else { Side::JustBelow }, Side::Equal] {
                let event = events.choose(random);
                let aim = Feature::Check(check, side);
                scenarios.extend(event.into_iter().flat_map(|&event| steering.toward(event, aim, random)));
            }
        }
        *work += steering.work;
        scenarios
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spot {
    /// The operands of a check.
    Check(usize),
    /// Which of them is the greater.
    Order(usize),
    /// What an instruction stores.
    Store(usize),
    /// The instruction that follows the mutated one.
    Next,
}

/// Each value that a run compares or stores. Of the mutated instruction, which may do other things, only its effect.
struct Values<'p> {
    program: &'p Program,
    mutated: usize,
    at: usize,
    step: u64,
    visits: Vec<Visit>,
}

struct Visit {
    spot: Spot,
    digest: u64,
    step: u64,
}

impl Values<'_> {
    fn visit(&mut self, spot: Spot, value: impl Hash) {
        self.visits.push(Visit { spot, digest: FxBuildHasher.hash_one(value), step: self.step });
    }

    fn note(&mut self, spot: Spot, value: impl Hash) {
        if self.at != self.mutated {
            self.visit(spot, value);
        }
    }
}

impl Observer for Values<'_> {
    fn executing(&mut self, at: usize) {
        if self.at == self.mutated {
            self.visit(Spot::Next, at);
        }
        (self.at, self.step) = (at, self.step + 1);
    }

    fn executed(&mut self, memory: &[u8], _: usize) {
        let op = &self.program.code[self.at].op;
        if self.at == self.mutated || matches!(op, Op::Sql(_)) {
            let stored: Vec<_> = op.targets(self.program).into_iter().map(|place| memory.get(place.extent())).collect();
            self.visit(Spot::Store(self.at), stored);
        }
    }

    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        self.note(Spot::Check(check.id), [left, right].map(|number| number.value.mantissa()));
        self.note(Spot::Order(check.id), left.value.cmp(&right.value));
    }

    fn compared_texts(
        &mut self,
        check: &Check,
        memory: &[u8],
        left: Range<usize>,
        right: Range<usize>,
        order: Ordering,
    ) {
        self.note(Spot::Check(check.id), (&memory[left], &memory[right]));
        self.note(Spot::Order(check.id), order);
    }

    fn storing(&mut self, at: usize, number: &Number, _: NumberFormat) {
        self.note(Spot::Store(at), number.value.mantissa());
    }
}

/// Where and at which step the patched run first has another value than the program's own has on the same visit.
fn infected(program: &Program, trial: &Trial, patch: &Patch, work: &mut u64) -> Vec<(Spot, u64)> {
    let [own, patched] = [None, Some(patch)].map(|applied| {
        let mut values = Values { program, mutated: patch.at, at: 0, step: 0, visits: Vec::new() };
        *work += model::run(program, &trial.scenario, applied, trial.steps * 2, &mut values).steps + 40;
        values.visits
    });
    let same =
        own.iter().zip(&patched).take_while(|(own, patched)| (own.spot, own.digest) == (patched.spot, patched.digest));
    let same = same.count();
    let [own, patched] = [own, patched].map(|mut visits| {
        visits.drain(..same);
        visits.sort_by_key(|visit| visit.spot);
        visits
    });
    let differing = own.chunk_by(|one, next| one.spot == next.spot).filter_map(|visits| {
        let theirs = &patched[patched.partition_point(|visit| visit.spot < visits[0].spot)..];
        let mut pairs = visits.iter().zip(theirs).take_while(|(own, theirs)| own.spot == theirs.spot);
        pairs.find(|(own, theirs)| own.digest != theirs.digest).map(|(own, _)| (own.spot, own.step))
    });
    differing.collect()
}
