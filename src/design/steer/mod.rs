//! Steering: from an event of a traced run and a wanted feature, to scenarios that should show it.

mod numbers;
mod text;
mod z3;

use std::cmp::Ordering;

use rand::Rng;
use rand::seq::IndexedRandom;

pub use self::numbers::Start;
use self::numbers::{Answer, Assignment, Constraint, Problem};
pub use self::z3::Z3;
use super::Random;
use super::domain::{Domain, Input};
use super::features::{Effect, Feature, LAST_ENTRY, Side, beyond};
use super::pieces::Pieces;
use super::trace::{Event, Trace, Traced};
use super::values::step_text;
use crate::data::{Decimal, Format, NumberFormat, power_of_ten};
use crate::model::{ByteSource, ISO_DATE_LENGTH, Patch, Symbolic, Term, TermId, Variable, calendar_date, day_number};
use crate::program::Origin;
use crate::program::ir::Op;
use crate::scenario::Scenario;
use crate::syntax::ast::Relation;

/// A traced scenario, from which others are derived.
pub struct Steering<'a> {
    domain: &'a Domain<'a>,
    scenario: &'a Scenario,
    pub trace: Trace,
    /// What each event requires so that the run takes the same way, with the index of that event.
    path: Vec<(usize, Constraint)>,
    /// What the configuration and the schema require of the inputs.
    bounds: Vec<Constraint>,
    /// Scenarios that come as near to an overflow as their few records allow.
    pub extremes: Vec<(Feature, Scenario)>,
    pub start: Start,
    pub work: u64,
}

impl<'a> Steering<'a> {
    pub fn new(domain: &'a Domain<'a>, scenario: &'a Scenario, step_limit: u64) -> Self {
        Self::patched(domain, scenario, None, step_limit)
    }

    pub fn patched(domain: &'a Domain<'a>, scenario: &'a Scenario, patch: Option<&Patch>, step_limit: u64) -> Self {
        let trace = Trace::of(domain, scenario, patch, step_limit);
        let path = trace
            .events
            .iter()
            .enumerate()
            .filter_map(|(index, event)| Some((index, keeping(event, &trace)?)))
            .collect();
        let bound = |(term, node): (TermId, &Term)| {
            let Term::Input(Variable { position, format, moves_date: false }) = *node else { return None };
            let stated = domain.input(position.dataset)?.bounds(position.offset, format);
            let (low, high) = stated.or_else(|| domain.program.sql.bounds(position.dataset, position.offset))?;
            Some(Constraint::between(term, low, high))
        };
        let bounds = (0..).zip(&trace.terms.nodes).filter_map(bound).collect();
        Self {
            domain,
            scenario,
            path,
            bounds,
            extremes: Vec::new(),
            start: Start::LatestInput,
            work: trace.steps * 4 + 100,
            trace,
        }
    }

    /// For each place, its last event and sometimes one before it; the latest first.
    pub fn representative_events(&self, random: &mut Random) -> Vec<usize> {
        let mut by_place = std::collections::BTreeMap::<_, Vec<usize>>::new();
        self.trace
            .events
            .iter()
            .enumerate()
            .for_each(|(index, event)| by_place.entry(event.place()).or_default().push(index));
        let mut chosen: Vec<_> =
            by_place.values().flat_map(|all| [all.last(), all.choose(random)]).flatten().copied().collect();
        chosen.sort_unstable_by(|left, right| right.cmp(left));
        chosen.dedup();
        chosen
    }

    /// The events of these checks.
    pub fn events_of(&self, checks: &[usize]) -> Vec<usize> {
        let is_own = |event: &Event| checks.iter().any(|&check| event.place() == (0, check));
        (0..self.trace.events.len()).filter(|&event| is_own(&self.trace.events[event])).collect()
    }

    /// The last event from which the feature can be aimed at.
    pub fn last_event_for(&self, feature: Feature) -> Option<usize> {
        let is_there = |event: &Event| match feature {
            Feature::Check(place, _) | Feature::At(place, _) | Feature::Entry(place, _) => event.place().1 == place,
            Feature::Outcome(_) | Feature::Decisive(..) => matches!(event, Event::Selector { .. }),
        };
        let events = &self.trace.events;
        (0..events.len()).rfind(|&event| is_there(&events[event]) && self.features(event).contains(&feature))
    }

    /// The features that can be aimed at from an event.
    pub fn features(&self, event: usize) -> Vec<Feature> {
        match self.trace.events[event] {
            Event::Numbers { check, .. } => Side::OF_NUMBERS.iter().map(|&side| Feature::Check(check, side)).collect(),
            Event::Texts { check, .. } | Event::Class { check, .. } => {
                Side::ALL.iter().map(|&side| Feature::Check(check, side)).collect()
            }
            Event::Length { check, .. } => Side::OF_COUNTS.iter().map(|&side| Feature::Check(check, side)).collect(),
            Event::Room { at, .. } => [Effect::ExactFit, Effect::OneTooLong].map(|it| Feature::At(at, it)).into(),
            Event::Store { at, .. } => Effect::OF_STORES.iter().map(|&effect| Feature::At(at, effect)).collect(),
            Event::Search { at, .. } => [Effect::OneCounted, Effect::ManyCounted].map(|it| Feature::At(at, it)).into(),
            Event::Divisor { at, .. } => vec![Feature::At(at, Effect::ZeroDivisor)],
            Event::Selector { at, entries: entries @ 1.., .. } => {
                (0..(entries as u32).min(LAST_ENTRY + 1)).map(|entry| Feature::Entry(at, entry)).collect()
            }
            Event::Selector { at, .. } => match &self.domain.program.code[at].op {
                Op::Select { decision, .. } => {
                    self.domain.program.decisions[*decision].outcomes.clone().map(Feature::Outcome).collect()
                }
                _ => Vec::new(),
            },
            Event::Key { .. } => Vec::new(),
        }
    }

    /// The first event from `first` on that finds two numbers unequal, in a check that is wanted.
    pub fn disagreement(&self, first: usize, is_wanted: impl Fn(usize) -> bool) -> Option<(usize, Feature)> {
        self.trace.events.iter().enumerate().skip(first).find_map(|(index, event)| match *event {
            Event::Numbers { check, relation: Relation::Equal | Relation::NotEqual, gap, .. } => {
                let disagrees = self.trace.terms.value(gap) != 0 && is_wanted(check);
                disagrees.then_some((index, Feature::Check(check, Side::Equal)))
            }
            _ => None,
        })
    }

    /// The sides of a check that decide as the event did, and those that decide the other way.
    pub fn sides(&self, event: usize) -> Option<[Vec<Feature>; 2]> {
        let (check, relation, order) = match self.trace.events[event] {
            Event::Numbers { check, relation, gap, .. } => (check, relation, self.trace.terms.value(gap).cmp(&0)),
            Event::Texts { check, relation, order, .. } => (check, relation, order),
            Event::Length { check, relation, gap } => (check, relation, gap.cmp(&0)),
            Event::Class { check, is_member, .. } => {
                return Some(
                    [is_member, !is_member]
                        .map(|it| vec![Feature::Check(check, if it { Side::Equal } else { Side::Less })]),
                );
            }
            _ => return None,
        };
        let sides = [(Side::Less, Ordering::Less), (Side::Equal, Ordering::Equal), (Side::Greater, Ordering::Greater)];
        Some([true, false].map(|is_same| {
            let those =
                sides.into_iter().filter(|&(_, each)| (relation.holds(each) == relation.holds(order)) == is_same);
            those.map(|(side, _)| Feature::Check(check, side)).collect()
        }))
    }

    /// The numbers of the input that an event depends on.
    pub fn inputs_of(&self, event: usize) -> Vec<Variable> {
        let term = match self.trace.events[event] {
            Event::Numbers { gap: term, .. } | Event::Divisor { value: term, .. } => term,
            Event::Store { value, .. } | Event::Selector { value, .. } => value.term,
            _ => return Vec::new(),
        };
        self.trace.variables(vec![term])
    }

    /// The check of an event that compares numbers, and a side next to its limit.
    pub fn limit_of(&self, event: usize) -> Option<(usize, Side)> {
        let Event::Numbers { check, relation, .. } = self.trace.events[event] else { return None };
        Some((check, beyond(relation).unwrap_or(Side::Equal)))
    }

    /// A byte of the input that an event depends on.
    pub fn origin(&self, event: usize, random: &mut Random) -> Option<Origin> {
        let position = match &self.trace.events[event] {
            texts @ Event::Texts { .. } => texts.characters().next()?.1,
            _ => self.inputs_of(event).choose(random)?.position,
        };
        Some(Origin { dataset: position.dataset, range: position.offset..position.offset + 1 })
    }

    /// Leaves these inputs as they are from now on.
    pub fn hold(&mut self, is_held: impl Fn(&Variable) -> bool) {
        let terms = &mut self.trace.terms;
        for (node, &value) in terms.nodes.iter_mut().zip(&terms.values) {
            if matches!(node, Term::Input(variable) if is_held(variable)) {
                *node = Term::Constant(value);
            }
        }
    }

    /// The feature that would send the run the other way at an event.
    pub fn opposite(&self, event: usize, random: &mut Random) -> Option<Feature> {
        match self.trace.events[event] {
            Event::Numbers { .. } | Event::Texts { .. } | Event::Class { .. } | Event::Length { .. } => {
                self.sides(event)?[1].choose(random).copied()
            }
            Event::Selector { at, .. } => {
                Some(self.features(event).choose(random).copied().unwrap_or(Feature::At(at, Effect::Ran)))
            }
            Event::Search { .. } => self.features(event).choose(random).copied(),
            Event::Key { at, .. } => Some(Feature::At(at, Effect::Ran)),
            Event::Store { .. } | Event::Divisor { .. } | Event::Room { .. } => None,
        }
    }

    /// Scenarios in which the event may show the feature.
    pub fn toward(&mut self, event: usize, feature: Feature, random: &mut Random) -> Vec<Scenario> {
        let (domain, scenario) = (self.domain, self.scenario);
        self.work += 10 + scenario.record_count() as u64 * 2;
        match (&self.trace.events[event], feature) {
            (Event::Texts { left, right, .. }, Feature::Check(_, Side::AfterOverflow)) => {
                [left, right].into_iter().filter_map(|operand| domain.lengthened(scenario, operand)).collect()
            }
            (Event::Texts { left, right, .. }, Feature::Check(_, side)) => {
                let (left, right) = (left.clone(), right.clone());
                let mut found = self.compared(event, &left, &right, side, random);
                found.extend(self.compared(event, &right, &left, mirrored(side), random));
                found
            }
            (Event::Class { class, text, .. }, Feature::Check(_, side)) => {
                text::wanted_class(&text::bytes(text), class, side, random)
                    .and_then(|wanted| domain.substituted(scenario, text, &wanted))
                    .into_iter()
                    .collect()
            }
            (Event::Search { text, pattern, .. }, Feature::At(at, effect)) => {
                let (count, holds_digits) =
                    (if effect == Effect::OneCounted { 1 } else { 2 }, random.random_ratio(2, 3));
                let mut wanted = match &domain.program.code[at].op {
                    Op::Unstring(unstring)
                        if count > 1
                            && let Some(pieces) = Pieces::of(unstring, |_| holds_digits) =>
                    {
                        pieces.list(&[], text.len(), random)
                    }
                    _ => text::containing(pattern, count, text.len(), random),
                };
                wanted.resize(text.len(), b' ');
                domain.substituted(scenario, text, &wanted).into_iter().collect()
            }
            (&Event::Length { gap, .. }, Feature::Check(_, side)) => {
                let wanted = match side {
                    Side::Less | Side::JustBelow => -1,
                    Side::Equal => 0,
                    _ => 1,
                };
                // The count may be either operand, and may go down as the text grows.
                self.stretched(event, &[gap.saturating_sub(wanted), wanted.saturating_sub(gap)], random)
            }
            (&Event::Room { left, .. }, Feature::At(_, effect)) => {
                self.stretched(event, &[left + i64::from(effect == Effect::OneTooLong)], random)
            }
            (Event::Key { dataset, key, value, .. }, _) => self.other_key_result(*dataset, *key, value, random),
            _ => self
                .problem(event, feature, random)
                .map(|problem| self.solved(problem, feature, random))
                .into_iter()
                .flatten()
                .collect(),
        }
    }

    /// Up to so many scenarios, with different values, in which a stored number should show the feature.
    pub fn many_toward(&mut self, event: usize, feature: Feature, count: usize, random: &mut Random) -> Vec<Scenario> {
        let Some(mut problem) = self.problem(event, feature, random) else { return Vec::new() };
        let assignments = match problem.solve(Start::RandomValues, random) {
            Answer::Solved(first) => [vec![first], problem.neighbours(count - 1)].concat(),
            _ => Vec::new(),
        };
        self.work += problem.work;
        assignments.iter().map(|assignment| self.assigned(assignment)).collect()
    }

    /// Asks Z3, with the whole path.
    pub fn toward_with_z3(
        &mut self,
        event: usize,
        feature: Feature,
        z3: &mut Z3,
        random: &mut Random,
    ) -> anyhow::Result<Option<Scenario>> {
        let Some(problem) = self.problem(event, feature, random) else { return Ok(None) };
        Ok(z3.solve(&problem)?.map(|assignment| self.assigned(&assignment)))
    }

    /// The scenario with digits where it was found to need them.
    pub fn repaired(&self, random: &mut Random) -> Option<Scenario> {
        let (bytes, format) = self.trace.misread.as_ref()?;
        let digits = match format {
            Format::Number(format) => format.to_bytes(&Decimal::new(random.random_range(1..100), format.scale.into())),
            _ => bytes.iter().map(|_| random.random_range(b'1'..=b'9')).collect(),
        };
        self.domain.substituted(self.scenario, bytes, &digits)
    }

    fn solved(&mut self, mut problem: Problem, feature: Feature, random: &mut Random) -> Option<Scenario> {
        let answer = problem.solve(self.start, random);
        self.work += problem.work;
        match answer {
            Answer::Solved(assignment) | Answer::Hopeful(assignment) => Some(self.assigned(&assignment)),
            Answer::Closest(assignment) => {
                let closest = self.assigned(&assignment);
                if matches!(
                    feature,
                    Feature::At(_, Effect::TooLarge | Effect::TooSmall) | Feature::Check(_, Side::Less | Side::Greater)
                ) {
                    self.extremes.push((feature, closest.clone()));
                }
                (!assignment.is_empty()).then_some(closest)
            }
        }
    }

    fn assigned(&self, assignment: &Assignment) -> Scenario {
        let mut changed = self.scenario.clone();
        for (variable, mantissa) in assignment {
            let (start, format) = (variable.position.offset, variable.format);
            let Some(record) = self.domain.record_at(&mut changed, variable.position) else { continue };
            if variable.moves_date {
                record
                    .get_mut(start..start + ISO_DATE_LENGTH)
                    .into_iter()
                    .for_each(|date| step_text(date, *mantissa as i64));
            } else if let Some(bytes) = record.get_mut(start..start + format.length()) {
                let is_date =
                    |input: &Input| input.fields.iter().any(|it| it.offset == start && input.profile(it).is_date);
                let old =
                    format.decode(bytes).filter(|_| self.domain.input(variable.position.dataset).is_some_and(is_date));
                let date = old.and_then(|old| so_many_days_on(old.to_integer(), i64::try_from(*mantissa).ok()?));
                format.encode(&Decimal::new(date.map_or(*mantissa, i128::from), format.scale.into()), bytes);
            }
        }
        changed
    }

    fn compared(
        &mut self,
        event: usize,
        own: &Traced,
        other: &Traced,
        side: Side,
        random: &mut Random,
    ) -> Vec<Scenario> {
        let old = text::bytes(own);
        let Some(wanted) = text::wanted_text(&old, &text::bytes(other), side, random).filter(|wanted| *wanted != old)
        else {
            return Vec::new();
        };
        if let Some(&(_, ByteSource::Stored { term, format, index: 0 })) = own.first()
            && let Some(mantissa) = wanted.get(..format.length()).and_then(|bytes| format.decode(bytes)?.mantissa())
        {
            let problem = self.with_path(event, &[Constraint::equal(term, mantissa)]);
            return self.solved(problem, Feature::At(0, Effect::Ran), random).into_iter().collect();
        }
        let alone = self.domain.substituted(self.scenario, own, &wanted);
        let together = alone.as_ref().and_then(|_| self.domain.rekeyed(self.scenario, &old, &wanted));
        alone.into_iter().chain(together).collect()
    }

    /// Scenarios in which a word that was looked at before the event has so many more characters. The latest comes last.
    fn stretched(&self, event: usize, amounts: &[i64], random: &mut Random) -> Vec<Scenario> {
        const MAX_WORDS: usize = 2;
        const MAX_EVENTS: usize = 200;
        let mut found = Vec::new();
        for earlier in self.trace.events[..=event].iter().rev().take(MAX_EVENTS) {
            let characters: Vec<_> = earlier.characters().collect();
            let likelihood = |&(byte, _): &(u8, _)| if byte == b' ' { 1 } else { 100 };
            let Ok(&(_, position)) = characters.choose_weighted(random, likelihood) else { continue };
            for &more in amounts.iter().rev() {
                let scenario = self.domain.stretched(self.scenario, position, more);
                found.extend(scenario.filter(|it| !found.contains(it)));
            }
            if found.len() >= MAX_WORDS * amounts.len() {
                break;
            }
        }
        found.reverse();
        found
    }

    /// Makes a key that was found absent, and one that was absent found.
    fn other_key_result(&self, dataset: usize, key: usize, value: &Traced, random: &mut Random) -> Vec<Scenario> {
        let Some((input, range)) =
            self.domain.input(dataset).and_then(|input| Some((input, input.dataset.keys.get(key)?.range.clone())))
        else {
            return Vec::new();
        };
        let wanted = text::bytes(value);
        let mut changed = self.scenario.clone();
        let records = changed.inputs.entry(input.channel().clone()).or_default();
        let existing = records.choose(random).cloned();
        let count = records.len();
        records.retain(|record| record.get(range.clone()) != Some(&wanted));
        if records.len() < count || wanted.len() != range.len() {
            return vec![changed];
        }
        let mut new =
            input.padded(&existing.clone().filter(|_| random.random()).unwrap_or_else(|| input.fresh(random)));
        new[range.clone()].copy_from_slice(&wanted);
        records.insert(0, new);
        let pointed = existing.and_then(|record| self.domain.substituted(self.scenario, value, record.get(range)?));
        [changed].into_iter().chain(pointed).collect()
    }

    fn with_path(&self, event: usize, goals: &[Constraint]) -> Problem {
        let keeps_all = self.start == Start::RandomValues && matches!(self.trace.events[event], Event::Store { .. });
        let kept = self.path.iter().filter(|&&(index, _)| {
            index < event || keeps_all && matches!(self.trace.events[index], Event::Numbers { .. })
        });
        Problem::new(
            &self.trace.terms,
            goals,
            &kept.map(|(_, constraint)| constraint).chain(&self.bounds).copied().collect::<Vec<_>>(),
        )
    }

    fn problem(&mut self, event: usize, feature: Feature, random: &mut Random) -> Option<Problem> {
        let goals = match (&self.trace.events[event], feature) {
            (&Event::Numbers { gap, right, .. }, Feature::Check(_, side)) => {
                let far = self.trace.terms.value(right).saturating_abs().saturating_mul(-2);
                let (low, high) = match side {
                    Side::Less => (i128::MIN, -1),
                    Side::JustBelow => (-1, -1),
                    Side::JustAbove => (1, 1),
                    Side::Greater => (1, i128::MAX),
                    Side::FarBelowZero => (i128::MIN, far.saturating_sub(1)),
                    _ => (0, 0),
                };
                vec![Constraint::between(gap, low, high)]
            }
            (&Event::Store { value, precision, .. }, Feature::At(_, effect)) => {
                self.store_goals(value, precision, effect)?
            }
            (&Event::Divisor { value, .. }, _) => vec![Constraint::equal(value, 0)],
            (&Event::Selector { value, entries, .. }, feature) => {
                let program = self.domain.program;
                let number = match feature {
                    Feature::Outcome(outcome) => {
                        outcome - program.decisions[program.outcomes[outcome].decision].outcomes.start + 1
                    }
                    Feature::Entry(_, LAST_ENTRY) => entries,
                    Feature::Entry(_, entry) => entry as usize + 1,
                    _ => random.random_range(1..4),
                };
                vec![Constraint::equal(value.term, number as i128 * power_of_ten(value.scale)?)]
            }
            _ => return None,
        };
        Some(self.with_path(event, &goals))
    }

    fn store_goals(&mut self, value: Symbolic, precision: NumberFormat, effect: Effect) -> Option<Vec<Constraint>> {
        use Effect::*;
        let terms = &mut self.trace.terms;
        let scale = i32::from(precision.scale);
        let Symbolic { term, scale: finer } = terms.rescale(value, value.scale.max(scale), false)?;
        let unit = power_of_ten(finer - scale)?;
        let limit = precision.capacity().checked_add(1)?.checked_mul(unit)?;
        let within = |low, high| Constraint::between(term, low, high);
        let (positive, negative) = (within(unit, limit - 1), within(1 - limit, -unit));
        let mut lost = |period: i128, low, high| -> Option<Constraint> {
            let (magnitude, period): (TermId, TermId) = (terms.make(Term::Magnitude(term))?, terms.constant(period));
            Some(Constraint::between(terms.make(Term::Remainder(magnitude, period))?, low, high)).filter(|_| unit > 1)
        };
        let half = unit / 2;
        Some(match effect {
            Zero => vec![within(0, 0)],
            Positive => vec![positive],
            Negative => vec![negative],
            BelowOne => vec![within(unit, power_of_ten(finer).filter(|_| scale > 0)? - 1)],
            AllDigitsUsed => vec![within(limit / 10, limit - 1)],
            Largest => vec![within(limit - unit, limit - 1)],
            FirstTooLarge => vec![within(limit, limit.checked_add(unit - 1)?)],
            TooLarge => vec![within(limit.checked_add(limit / 9)?, i128::MAX)],
            TooSmall => vec![within(i128::MIN, -limit.checked_add(unit)?)],
            NegativeToZero => vec![Some(within(1 - unit, -1)).filter(|_| unit > 1)?],
            Exact => vec![positive, lost(unit, 0, 0)?],
            LostBelowHalf => vec![positive, lost(unit, 1, half - 1)?],
            LostAboveHalf => vec![positive, lost(unit, half + 1, unit - 1)?],
            TieAtEven => vec![positive, lost(unit * 2, half, half)?],
            TieAtOdd => vec![positive, lost(unit * 2, unit + half, unit + half)?],
            NegativeTie => vec![negative, lost(unit, half, half)?],
            NegativeLoss => vec![negative, lost(unit, 1, half - 1)?],
            _ => return None,
        })
    }
}

/// The solver counts days by adding to a date. Where that leaves the month, this is the date that it meant.
fn so_many_days_on(date: i64, solved: i64) -> Option<i64> {
    const MOST_DAYS: u64 = 5000;
    (day_number(solved).is_none() && solved.abs_diff(date) < MOST_DAYS).then_some(())?;
    calendar_date(day_number(date)? + solved - date)
}

/// The constraint that keeps the result of an event as it is.
fn keeping(event: &Event, trace: &Trace) -> Option<Constraint> {
    match *event {
        Event::Numbers { relation, gap, .. } => {
            let held = if relation.holds(trace.terms.value(gap).cmp(&0)) { relation } else { relation.negated() };
            let (low, high) = match held {
                Relation::Equal | Relation::NotEqual => (0, 0),
                Relation::Less => (i128::MIN, -1),
                Relation::LessOrEqual => (i128::MIN, 0),
                Relation::Greater => (1, i128::MAX),
                Relation::GreaterOrEqual => (0, i128::MAX),
            };
            Some(Constraint { term: gap, low, high, excludes: held == Relation::NotEqual })
        }
        Event::Store { value, precision, .. } => {
            let shift = value.scale - i32::from(precision.scale);
            let limit = precision.capacity().checked_add(1)?.checked_mul(power_of_ten(shift.max(0))?)?
                / power_of_ten((-shift).max(0))?
                - 1;
            let now = trace.terms.value(value.term);
            let low = if precision.signed || now < 0 { -limit } else { 0 };
            (now.saturating_abs() <= limit && !matches!(trace.terms.nodes[value.term as usize], Term::Input(variable) if variable.format.min() >= low && variable.format.max() <= limit))
                .then_some(Constraint::between(value.term, low, limit))
        }
        Event::Selector { value, .. } => Some(Constraint::equal(value.term, trace.terms.value(value.term))),
        Event::Divisor { value, .. } => {
            Some(Constraint { excludes: true, ..Constraint::equal(value, 0) }).filter(|_| trace.terms.value(value) != 0)
        }
        _ => None,
    }
}

fn mirrored(side: Side) -> Side {
    match side {
        Side::Less => Side::Greater,
        Side::JustBelow => Side::JustAbove,
        Side::JustAbove => Side::JustBelow,
        Side::Greater => Side::Less,
        symmetric => symmetric,
    }
}
