//! Many different runs for each place that few runs test: a limit, a formula or a statement of SQL.
//!
//! One run kills a mutant, but a mistake that no mutant makes may need more: another row to take a value from, a month's
//! end, an earlier record that went another way. And a decision hides a wrong value unless the right one is at its limit.

use std::cmp::{Ordering, Reverse};
use std::ops::Range;
use std::sync::Arc;

use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashSet;

use super::Random;
use super::features::{Bit, Effect, Feature, Side, beyond};
use super::mutants::{Mutant, MutantKind};
use super::pool::{Lab, Tier, Trial};
use super::search::{Search, Shared};
use super::steer::{Start, Steering};
use crate::model::{self, Number, Observer};
use crate::program::ir::{Check, Op, Test};
use crate::scenario::Scenario;

const MAX_LIMITS: usize = 24;
const MAX_STATEMENTS: usize = 12;
const MAX_RECORDS: usize = 24;
const MAX_STARTS: usize = 60;
const MAX_JOINED_RECORDS: usize = 150;
/// How often one run is steered, or has its values changed.
const STEERS: usize = 3;

/// A place, and a mutant there whose death shows that a run tests it.
struct Focus<'a> {
    mutant: &'a Mutant,
    killer: Arc<Trial>,
    /// A comparison for order, and the side next to its limit on which it decides the other way.
    limit: Option<(usize, Side)>,
}

impl Search<'_> {
    /// New entries with up to so many samples of each place.
    pub fn sample(&mut self, mutants: &[Mutant], killers: &[Option<usize>], work: u64, count: usize) -> Vec<usize> {
        let all = self.focuses(mutants, killers);
        let (budget, each) = (work / all.len().max(4) as u64, (count * 3 / 2).div_ceil(all.len().max(4)));
        let mut is_killer = vec![false; self.pool.entries.len()];
        killers.iter().flatten().for_each(|&entry| is_killer[entry] = true);
        let found = self.each(all, |shared, focus, random| {
            // Some spare ones, since the first sample of a pack may be one that nothing can follow.
            let mut packs = shared.packs(&focus, &is_killer, budget, [count, each + 2], random);
            packs.sort_by_key(|pack| Reverse(pack.samples.len()));
            packs.truncate(each);
            packs
        });
        found.into_iter().flatten().map(|pack| self.pool.add(pack.trial, Tier::Regular, false)).collect()
    }

    /// Of each kind, those that the fewest runs come to. A series of statements has one.
    fn focuses<'m>(&self, mutants: &'m [Mutant], killers: &[Option<usize>]) -> Vec<Focus<'m>> {
        let (program, mut blocks) = (self.lab.program, FxHashSet::default());
        let (mut limits, mut statements) = (Vec::new(), Vec::new());
        for (mutant, killer) in mutants.iter().zip(killers) {
            let killer = killer.map(|entry| &self.pool.entries[entry]);
            let Some(killer) = killer.filter(|entry| entry.is_small(MAX_RECORDS)) else { continue };
            let focus = Focus { mutant, killer: killer.trial.clone(), limit: self.limit(mutant) };
            let statement = program.statement_at(mutant.patch.at);
            let has_work = match &program.code[mutant.patch.at].op {
                Op::Compute(arithmetic) => arithmetic.value.constant().is_none(),
                Op::Sql(op) => !op.checks.is_empty(),
                _ => false,
            };
            if focus.limit.is_some() {
                limits.push(focus);
            } else if has_work && blocks.insert((statement.paragraph, statement.guard)) {
                statements.push(focus);
            }
        }
        for kind in [&mut limits, &mut statements] {
            kind.sort_by_cached_key(|focus| self.pool.having(focus.reached(&self.lab)).count());
        }
        // A count or a status cannot be steered.
        let is_steerable = |Focus { killer, limit, .. }: &Focus| {
            let steering = Steering::new(&self.lab.domain, &killer.scenario, killer.steps + 1);
            limit.is_some_and(|(check, _)| !steering.events_of(&[check]).is_empty())
        };
        let limits = limits.into_iter().filter(is_steerable).take(MAX_LIMITS);
        limits.chain(statements.into_iter().take(MAX_STATEMENTS)).collect()
    }

    /// A field of the record at hand that is compared with a constant has no wrong value to hide.
    fn limit(&self, mutant: &Mutant) -> Option<(usize, Side)> {
        let (MutantKind::Boundary, &[Feature::Check(id, _)]) = (mutant.kind, &mutant.triggers[..]) else { return None };
        let program = self.lab.program;
        let check = program.code[mutant.patch.at].op.checks().into_iter().find(|check| check.id == id)?;
        let (Test::Numbers(relation, right) | Test::Texts(relation, right)) = &check.test else { return None };
        let origins = check.left.place().map(|place| program.flow.origins(place)).unwrap_or_default();
        let is_plain = matches!(&origins[..], [only] if program.sql.table(only.dataset).is_none())
            && right.constant().is_some()
            && self.lab.sites.computed_by(id).is_empty();
        (!is_plain).then_some((id, beyond(*relation)?))
    }
}

impl Shared<'_> {
    /// Each real run has a fixed cost, so a sample is kept only if it can join one of a few packs. The next is mostly
    /// made from one that could, and so agrees with its pack on the control card and the like.
    fn packs(
        &self,
        focus: &Focus,
        is_killer: &[bool],
        budget: u64,
        [most_samples, most_packs]: [usize; 2],
        random: &mut Random,
    ) -> Vec<Pack> {
        let reached = focus.reached(self.lab);
        // What kills a mutant is rich at that mutant's place.
        let killers = self.pool.having(reached).filter(|&entry| is_killer[entry]).map(|it| &self.pool.entries[it]);
        let small = killers.filter(|entry| entry.is_small(MAX_RECORDS - 1)).map(|entry| &entry.trial).take(MAX_STARTS);
        let starts: Vec<_> = [&focus.killer].into_iter().chain(small).map(|trial| &trial.scenario).collect();
        let (lab, mut packs, mut kept, mut work) = (self.lab, Vec::<Pack>::new(), 0, 0);
        while work < budget && kept < most_samples {
            work += 100;
            let open: Vec<_> =
                (0..packs.len()).filter(|&it| packs[it].trial.scenario.record_count() < MAX_JOINED_RECORDS).collect();
            let home = open.choose_weighted(random, |&it| packs[it].samples.len()).ok().copied();
            let known =
                home.and_then(|it| packs[it].samples.choose(random)).filter(|it| it.record_count() <= MAX_RECORDS);
            let fresh = starts[if random.random_ratio(1, 5) { 0 } else { random.random_range(0..starts.len()) }];
            let (base, other) =
                (known.filter(|_| random.random()).unwrap_or(fresh), starts[random.random_range(0..starts.len())]);
            let enriched = lab.domain.enriched(base, other, random);
            let sample = match focus.limit {
                Some(limit) => focus.at_limit(lab, limit, enriched, &mut work, random),
                None => focus.with_other_values(lab, enriched, &mut work, random),
            };
            let Some(sample) = sample else { continue };
            match home.and_then(|it| Some((it, focus.joined(lab, Some(&packs[it]), &sample, &mut work)?))) {
                Some((index, longer)) => packs[index] = longer,
                None if packs.len() < most_packs => packs.extend(focus.joined(lab, None, &sample, &mut work)),
                None => continue,
            }
            kept += 1;
        }
        packs
    }
}

impl Focus<'_> {
    fn reached(&self, lab: &Lab) -> Bit {
        lab.sites.bit(Feature::At(self.mutant.patch.at, Effect::Ran))
    }

    /// The scenario as the model has run it, if it tests the place.
    fn testing(&self, lab: &Lab, scenario: Scenario, work: &mut u64) -> Option<Scenario> {
        let trial = lab.regular(scenario, work)?;
        (trial.found.has(self.reached(lab)) && (self.killer.fails || !trial.fails)).then_some(())?;
        lab.kills(&trial, &self.mutant.patch, work).then_some(trial.scenario)
    }

    /// Steering leaves values such as 0 and 1, with which many formulas agree.
    fn with_other_values(
        &self,
        lab: &Lab,
        scenario: Scenario,
        work: &mut u64,
        random: &mut Random,
    ) -> Option<Vec<Scenario>> {
        let mut best = self.testing(lab, scenario, work)?;
        for _ in 0..STEERS {
            best = self.testing(lab, lab.domain.with_other_amounts(&best, random), work).unwrap_or(best);
        }
        Some(vec![best])
    }

    fn at_limit(
        &self,
        lab: &Lab,
        (check, beyond): (usize, Side),
        mut scenario: Scenario,
        work: &mut u64,
        random: &mut Random,
    ) -> Option<Vec<Scenario>> {
        let siblings: Vec<_> = lab.program.code[self.mutant.patch.at].op.checks().iter().map(|it| it.id).collect();
        let mut strays = random.random_ratio(1, 3);
        for _ in 0..STEERS {
            lab.domain.settle(&mut scenario).then_some(())?;
            let mut steering = Steering::new(&lab.domain, &scenario, lab.step_limit(&scenario));
            steering.start = if random.random_ratio(1, 4) { Start::RandomValues } else { Start::AnyInput };
            let own = steering.events_of(&[check]);
            let event = if random.random() { own.last() } else { own.choose(random) };
            if let Some(&event) = event.filter(|_| !strays) {
                let at_limit = steering.toward(event, Feature::Check(check, Side::Equal), random);
                if let Some(at_limit) = self.testing(lab, at_limit.choose(random).unwrap_or(&scenario).clone(), work) {
                    let mut beyond = steering.toward(event, Feature::Check(check, beyond), random);
                    *work += steering.work;
                    return Some([at_limit].into_iter().chain(beyond.pop()).collect());
                }
            }
            // Another condition of the decision may keep this one from deciding.
            let mut others = steering.events_of(&siblings);
            others.retain(|event| !own.contains(event));
            if std::mem::take(&mut strays) || others.is_empty() {
                others = steering.representative_events(random);
            }
            let flips = others.choose_multiple(random, 4).copied().collect::<Vec<_>>();
            let (event, aim) = flips.into_iter().find_map(|event| Some((event, steering.opposite(event, random)?)))?;
            let next = steering.toward(event, aim, random).pop();
            *work += steering.work;
            scenario = next.unwrap_or(scenario);
        }
        None
    }

    /// Absent if the sample, which is a scenario and perhaps its twin, no longer tests the place.
    fn joined(&self, lab: &Lab, pack: Option<&Pack>, sample: &[Scenario], work: &mut u64) -> Option<Pack> {
        let mut parts = pack.map(|pack| &pack.trial.scenario).into_iter().chain(sample);
        let first = parts.next()?.clone();
        let all = parts.fold(first, |all, next| lab.domain.joined_apart(&all, next));
        let (trial, mut visits) = (lab.regular(all, work)?, Visits { focus: self, count: 0 });
        model::run(lab.program, &trial.scenario, None, trial.steps, &mut visits);
        let samples = pack.into_iter().flat_map(|pack| &pack.samples).chain(sample.first());
        (visits.count > pack.map_or(0, |pack| pack.visits)).then(|| Pack {
            trial,
            visits: visits.count,
            samples: samples.cloned().collect(),
        })
    }
}

struct Pack {
    trial: Trial,
    visits: usize,
    samples: Vec<Scenario>,
}

/// How often a run comes to the place, or stands at its limit.
struct Visits<'a> {
    focus: &'a Focus<'a>,
    count: usize,
}

impl Visits<'_> {
    fn compared(&mut self, check: &Check, order: Ordering) {
        self.count += usize::from(order.is_eq() && self.focus.limit.is_some_and(|(id, _)| id == check.id));
    }
}

impl Observer for Visits<'_> {
    fn executing(&mut self, at: usize) {
        self.count += usize::from(self.focus.limit.is_none() && at == self.focus.mutant.patch.at);
    }

    fn compared_numbers(&mut self, check: &Check, left: &Number, right: &Number) {
        self.compared(check, left.value.cmp(&right.value));
    }

    fn compared_texts(&mut self, check: &Check, _: &[u8], _: Range<usize>, _: Range<usize>, order: Ordering) {
        self.compared(check, order);
    }
}
