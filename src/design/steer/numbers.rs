//! Solves for numbers by changing one input at a time. This is enough for most COBOL, and takes microseconds.

use rand::Rng;
use rustc_hash::FxHashMap;

use crate::design::Random;
use crate::design::values::with_digits;
use crate::model::{Term, TermId, Terms, Variable};

const MAX_VARIABLES: usize = 10;
const MAX_REPAIRS: usize = 3;

/// A term lies within `low..=high` or, when `excludes`, outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Constraint {
    pub term: TermId,
    pub low: i128,
    pub high: i128,
    pub excludes: bool,
}

impl Constraint {
    pub fn between(term: TermId, low: i128, high: i128) -> Self {
        Self { term, low, high, excludes: false }
    }

    pub fn equal(term: TermId, value: i128) -> Self {
        Self::between(term, value, value)
    }

    /// How far a value is from meeting it: below zero when it is too small.
    fn gap(&self, value: i128) -> i128 {
        match self.excludes {
            true => i128::from((self.low..=self.high).contains(&value)),
            false => value.saturating_sub(value.clamp(self.low, self.high)),
        }
    }
}

pub type Assignment = Vec<(Variable, i128)>;

/// The goal, and the constraints of the path that share inputs with it, over terms of their own.
pub struct Problem {
    pub nodes: Vec<Term>,
    values: Vec<i128>,
    /// The goals come first.
    pub constraints: Vec<Constraint>,
    goals: usize,
    /// The inputs that may change, latest first.
    pub free: Vec<TermId>,
    /// For each free input, the terms that depend on it.
    dependents: Vec<Vec<TermId>>,
    initial: Vec<i128>,
    pub work: u64,
}

/// Where the search for a solution begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    LatestInput,
    AnyInput,
    /// That gives another solution each time. For a stored number, the whole run then keeps its way.
    RandomValues,
}

pub enum Answer {
    Solved(Assignment),
    /// The goal holds, but the path to it may be another.
    Hopeful(Assignment),
    /// As near to the goal as the path allows.
    Closest(Assignment),
}

impl Problem {
    pub fn new(terms: &Terms, goals: &[Constraint], path: &[Constraint]) -> Self {
        let mut kept = vec![false; terms.nodes.len()];
        let keep = |kept: &mut Vec<bool>, roots: &mut dyn Iterator<Item = TermId>| {
            let mut pending: Vec<_> = roots.collect();
            while let Some(id) = pending.pop() {
                if !std::mem::replace(&mut kept[id as usize], true) {
                    pending.extend(terms.nodes[id as usize].operands());
                }
            }
        };
        keep(&mut kept, &mut goals.iter().map(|goal| goal.term));
        let inputs = |kept: &[bool]| {
            (0..kept.len())
                .rev()
                .filter(|&id| kept[id] && matches!(terms.nodes[id], Term::Input(_)))
                .collect::<Vec<_>>()
        };
        let mut free = inputs(&kept);
        free.truncate(MAX_VARIABLES);
        let mut depends = vec![false; kept.len()];
        free.iter().for_each(|&id| depends[id] = true);
        for id in free.last().copied().unwrap_or(kept.len())..kept.len() {
            depends[id] |= terms.nodes[id].operands().any(|operand| depends[operand as usize]);
        }
        let mut constraints = goals.to_vec();
        let mut seen = rustc_hash::FxHashSet::default();
        constraints.extend(path.iter().filter(|each| depends[each.term as usize] && seen.insert(**each)));
        keep(&mut kept, &mut constraints.iter().map(|each| each.term));
        let others: Vec<_> =
            inputs(&kept).into_iter().filter(|id| !free.contains(id)).take(MAX_VARIABLES / 2).collect();
        free.extend(others);
        let mut problem = Self::renumbered(terms, &kept, constraints, &free);
        (problem.goals, problem.work) = (goals.len(), kept.len() as u64 / 4 + path.len() as u64 / 4);
        problem
    }

    fn renumbered(terms: &Terms, kept: &[bool], mut constraints: Vec<Constraint>, free: &[usize]) -> Self {
        let mut new_ids = FxHashMap::default();
        let (mut nodes, mut values) = (Vec::new(), Vec::new());
        for id in (0..kept.len()).filter(|&id| kept[id]) {
            new_ids.insert(id as TermId, nodes.len() as TermId);
            nodes.push(match terms.nodes[id] {
                Term::Input(_) if !free.contains(&id) => Term::Constant(terms.values[id]),
                term => term.map(|operand| new_ids[&operand]),
            });
            values.push(terms.values[id]);
        }
        constraints.iter_mut().for_each(|each| each.term = new_ids[&each.term]);
        let free: Vec<_> = free.iter().map(|&id| new_ids[&(id as TermId)]).collect();
        let dependents = |&input: &TermId| {
            let mut depends = vec![false; nodes.len()];
            depends[input as usize] = true;
            let is_dependent = |&id: &TermId| {
                depends[id as usize] = nodes[id as usize].operands().any(|operand| depends[operand as usize]);
                depends[id as usize]
            };
            (input + 1..nodes.len() as TermId).filter(is_dependent).collect()
        };
        let dependents = free.iter().map(dependents).collect();
        Self { initial: values.clone(), nodes, values, constraints, goals: 0, free, dependents, work: 0 }
    }

    pub fn variable(&self, index: usize) -> Variable {
        match self.nodes[self.free[index] as usize] {
            Term::Input(variable) => variable,
            _ => unreachable!("only inputs are free"),
        }
    }

    fn get(&self, index: usize) -> i128 {
        self.values[self.free[index] as usize]
    }

    /// False if a term overflows or divides by zero.
    fn set(&mut self, index: usize, value: i128) -> bool {
        self.values[self.free[index] as usize] = value;
        self.work += 1 + self.dependents[index].len() as u64 / 4;
        self.dependents[index].iter().all(|&id| {
            let new = self.nodes[id as usize].evaluate(|operand| self.values[operand as usize]);
            new.inspect(|&new| self.values[id as usize] = new).is_some()
        })
    }

    fn gap(&self, constraint: usize) -> i128 {
        self.constraints[constraint].gap(self.values[self.constraints[constraint].term as usize])
    }

    fn holds(&self, mut constraints: std::ops::Range<usize>) -> bool {
        constraints.all(|constraint| self.gap(constraint) == 0)
    }

    fn assignment(&self) -> Assignment {
        let changed = (0..self.free.len()).filter(|&index| self.get(index) != self.initial[self.free[index] as usize]);
        changed.map(|index| (self.variable(index), self.get(index))).collect()
    }

    pub fn solve(&mut self, start: Start, random: &mut Random) -> Answer {
        let scatters = start == Start::RandomValues;
        let all = 0..self.constraints.len();
        let (mut hopeful, mut closest) = (None, Vec::new());
        for attempt in 0..3 {
            let mut order: Vec<_> = (0..self.free.len()).collect();
            if attempt > 0 || start != Start::LatestInput {
                rand::seq::SliceRandom::shuffle(&mut order[..], random);
            }
            if attempt > 0 || scatters {
                self.restart(attempt == 1 && !scatters, random);
            }
            // Twice, since one input may be free to move only once another has.
            for &index in order.iter().chain(&order[..if self.goals > 1 || attempt == 0 { order.len() } else { 0 }]) {
                let Some(goal) = (0..self.goals).find(|&goal| self.gap(goal) != 0) else { break };
                let Some(best) = self.best_value(index, goal, random) else { continue };
                let before = self.values.clone();
                self.set(index, best);
                if self.holds(0..self.goals) && !self.holds(all.clone()) {
                    hopeful.get_or_insert_with(|| self.assignment());
                    self.repair(index, random);
                }
                if !self.holds(self.goals..all.end) {
                    self.values = before;
                    self.advance_within_path(index, best, goal);
                }
            }
            if self.holds(all.clone()) {
                return Answer::Solved(self.assignment());
            }
            if attempt == 0 {
                closest = self.assignment();
            }
        }
        hopeful.map_or(Answer::Closest(closest), Answer::Hopeful)
    }

    /// More solutions, found by counting on from the present one. Each costs far less than solving anew.
    pub fn neighbours(&mut self, count: usize) -> Vec<Assignment> {
        const MAX_STEPS: i128 = 1500;
        let mut found = Vec::new();
        for index in 0..self.free.len() {
            let start = self.get(index);
            for value in start + 1..=self.variable(index).format.max().min(start + MAX_STEPS) {
                if found.len() < count && self.set(index, value) && self.holds(0..self.constraints.len()) {
                    found.push(self.assignment());
                }
            }
            self.set(index, start);
        }
        found
    }

    /// Starts again from other values that keep the path: plain ones, or any.
    fn restart(&mut self, plain: bool, random: &mut Random) {
        self.values.clone_from(&self.initial);
        for index in 0..self.free.len() {
            let (format, old) = (self.variable(index).format, self.get(index));
            let one = crate::data::power_of_ten(format.scale.into()).unwrap_or(1);
            let any = with_digits(random.random_range(1..=i32::from(format.digits)), random);
            let value =
                if plain { [one, one, 0, 1][random.random_range(0..4)] } else { any * if old < 0 { -1 } else { 1 } };
            if !self.set(index, value.clamp(format.min(), format.max()))
                || !self.holds(self.goals..self.constraints.len())
            {
                self.set(index, old);
            }
        }
    }

    /// Mends broken constraints with other inputs than `fixed`, without breaking the goals.
    fn repair(&mut self, fixed: usize, random: &mut Random) {
        for _ in 0..MAX_REPAIRS {
            let Some(broken) = (self.goals..self.constraints.len()).find(|&each| self.gap(each) != 0) else { return };
            let mended = (0..self.free.len()).filter(|&index| index != fixed).any(|index| {
                let old = self.get(index);
                let mended = self
                    .best_value(index, broken, random)
                    .is_some_and(|best| self.set(index, best) && self.holds(0..self.goals) && self.gap(broken) == 0);
                mended || !self.set(index, old)
            });
            if !mended {
                return;
            }
        }
    }

    /// Moves an input towards a value for as long as the path holds.
    fn advance_within_path(&mut self, index: usize, wanted: i128, goal: usize) {
        let (start, gap) = (self.get(index), self.gap(goal).saturating_abs());
        let (mut good, mut bad) = (start, wanted);
        while good.abs_diff(bad) > 1 {
            let middle = good.midpoint(bad);
            *if self.set(index, middle) && self.holds(self.goals..self.constraints.len()) {
                &mut good
            } else {
                &mut bad
            } = middle;
        }
        if !self.set(index, good) || self.gap(goal).saturating_abs() >= gap {
            self.set(index, start);
        }
    }

    /// The value of one input that brings a constraint nearest, if any brings it nearer. Leaves the input as it was.
    fn best_value(&mut self, index: usize, constraint: usize, random: &mut Random) -> Option<i128> {
        let term = self.constraints[constraint].term;
        if term != self.free[index] && self.dependents[index].binary_search(&term).is_err() {
            return None;
        }
        let (format, start, start_gap) = (self.variable(index).format, self.get(index), self.gap(constraint));
        let (low, high) = (format.min(), format.max());
        let mut best = (start_gap.saturating_abs(), true, start);
        let mut gap_at = |problem: &mut Self, value: i128| {
            let gap = problem.set(index, value).then(|| problem.gap(constraint))?;
            // Of two values that meet it, the one that keeps everything else is the better.
            let rank = (gap.saturating_abs(), gap != 0 || !problem.holds(0..problem.constraints.len()), value);
            best = if (rank.0, rank.1) < (best.0, best.1)
                || (rank.0, rank.1) == (best.0, best.1) && gap == 0 && value.abs_diff(start) < best.2.abs_diff(start)
            {
                rank
            } else {
                best
            };
            Some((gap, !best.1))
        };
        let mut done = false;
        for end in [high, low, 0, 1] {
            let crosses =
                |found: Option<(i128, bool)>| found.is_some_and(|(gap, _)| gap.signum() != start_gap.signum());
            if !done && crosses(gap_at(self, end)) {
                let (mut near, mut far) = (start, end);
                while near.abs_diff(far) > 1 {
                    let middle = near.midpoint(far);
                    *if crosses(gap_at(self, middle)) { &mut far } else { &mut near } = middle;
                }
                done = gap_at(self, far).is_some_and(|(_, is_perfect)| is_perfect);
            }
        }
        // Remainders wrap around, so values nearby, and round ones, are tried one by one.
        let wraps = self.dependents[index].iter().any(|&id| id <= term && self.wraps(id));
        let tries =
            if wraps && !done { (6000 / (self.dependents[index].len() as i128 + 4)).min(high - low) } else { 0 };
        for step in 1..=tries {
            let unit = crate::data::power_of_ten(random.random_range(0..i32::from(format.digits).min(7))).unwrap_or(1);
            let value = if step % 2 == 0 {
                start + step / 2
            } else {
                (start / unit / 10 * 10 + random.random_range(0..100)) * unit
            };
            if gap_at(self, low + (value - low).rem_euclid(high - low + 1)).is_some_and(|(_, is_perfect)| is_perfect) {
                break;
            }
        }
        self.set(index, start);
        (best.2 != start).then_some(best.2)
    }

    /// A remainder, or the difference that FUNCTION MOD and DIVIDE make one from.
    fn wraps(&self, id: TermId) -> bool {
        let node = |id: TermId| self.nodes[id as usize];
        let is_multiple = |id| matches!(node(id), Term::Product(left, _) if matches!(node(left), Term::Quotient(..) | Term::Remainder(..)));
        matches!(node(id), Term::Remainder(..)) || matches!(node(id), Term::Difference(_, right) if is_multiple(right))
    }
}
