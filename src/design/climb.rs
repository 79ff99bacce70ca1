//! A search that stays near one place: among the runs that get there, it follows whatever is new for them.
//!
//! Coverage of the whole program stops rewarding a run once each branch has been taken somewhere. Counting only the
//! runs that reach one goal, or trigger one mutant, brings out the combinations that it needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};

use super::Random;
use super::features::{Bit, Effect, Executions, Feature, FeatureSet};
use super::growth::shortfall;
use super::infection::Infection;
use super::pool::{Tier, Trial};
use super::search::Shared;
use super::steer::{Start, Steering};
use crate::model::{self, Patch};
use crate::program::Origin;
use crate::program::ir::{Op, Value};
use crate::scenario::Scenario;

const LEAST_WORK: u64 = 6000;
const MAX_STARTS: usize = 150;
const MAX_LOOKED_AT: usize = 4000;
const LONGEST_GAUGED: u64 = 1500;
const FOCUSED: usize = 3;
const GRAFTS: usize = 3;
const NEAREST_KEPT: usize = 6;
const FLIPS: usize = 10;
const VARIATIONS: usize = 5;
const ENRICHED: usize = 3;
const REPEATS: usize = 6;
const CROSSED: usize = 8;
const REDRAWN: usize = 3;
/// A check so many steps from the place is flipped half as often as one at it.
const NEARBY: u64 = 8;
/// From this gap on, two counts are no longer told apart.
const FAR: u32 = 10;
const MAX_MENDED_RECORDS: usize = 12;
/// In so many of the first runs, a mutant's wrong value is followed.
const STARTS_FOLLOWED: usize = 10;

pub struct Climb<'a> {
    shared: &'a Shared<'a>,
    reached: Bit,
    /// What to steer to at the place.
    aims: &'a [Feature],
    /// A run must have one of these to count. Without any, it need only get there.
    needs: Vec<Bit>,
    seen: FeatureSet,
    /// Runs that get there, and those among them that count.
    near: Vec<Arc<Trial>>,
    counting: Vec<Arc<Trial>>,
    /// Runs that showed something new and have not been worked on. The last comes first.
    fresh: Vec<Arc<Trial>>,
    /// The runs in which the checks that are aimed at came nearest to equal, and how near that is.
    pub nearest: Vec<Arc<Trial>>,
    distance: u32,
    /// The instructions that move or add something else than input to what an open goal tests.
    flag_setters: Vec<usize>,
    /// The instructions that change what the place reads.
    feeders: Vec<usize>,
    /// The input that is copied to it, or that it fetches.
    origins: Vec<Origin>,
    /// The instruction, if the aim is an overflow there that no run has had.
    overflowing: Option<usize>,
    /// The run from which the latest candidates were made.
    base: Option<Arc<Trial>>,
    /// If the input has lists for UNSTRING, the run that gets furthest for its size.
    far_list: Option<&'a Arc<Trial>>,
    /// The mutant that is hunted.
    pub patch: Option<&'a Patch>,
    pub infection: Infection,
}

impl<'a> Climb<'a> {
    pub fn new(shared: &'a Shared, at: usize, aims: &'a [Feature], needs: &[Feature], random: &mut Random) -> Self {
        let (sites, is_for_goal) = (&shared.lab.sites, needs.is_empty());
        let (reached, needs) =
            (sites.bit(Feature::At(at, Effect::Ran)), needs.iter().map(|&need| sites.bit(need)).collect());
        let code = &shared.lab.program.code;
        let read = code[at].op.operands().into_iter().flat_map(Value::places);
        let fetched = if let Op::Sql(op) = &code[at].op { &op.targets[..] } else { &[] };
        let origins = read.clone().chain(fetched).flat_map(|place| shared.lab.program.flow.origins(place)).collect();
        let feeders: Vec<_> = read.flat_map(|place| sites.writers_of(place.item)).copied().collect();
        let is_input = |value: &Value| value.places().iter().any(|it| !shared.lab.program.flow.origins(it).is_empty());
        let sets_flag = |&other: &usize| match &code[other].op {
            Op::Move { source, .. } => !is_input(source),
            Op::Compute(arithmetic) => arithmetic.value.constant().is_some(),
            _ => false,
        };
        let is_tested = is_for_goal && !code[at].op.checks().is_empty();
        let flag_setters = feeders.iter().copied().filter(|at| is_tested && sets_flag(at)).collect();
        let is_unseen_overflow = |&aim: &Feature| {
            matches!(aim, Feature::At(_, Effect::TooLarge | Effect::TooSmall)) && !shared.pool.seen.has(sites.bit(aim))
        };
        let mut climb = Self {
            shared,
            reached,
            aims,
            needs,
            seen: sites.none(),
            near: Vec::new(),
            counting: Vec::new(),
            fresh: Vec::new(),
            nearest: Vec::new(),
            distance: u32::MAX,
            flag_setters,
            feeders,
            origins,
            overflowing: (!aims.is_empty() && aims.iter().all(is_unseen_overflow)).then_some(at),
            base: None,
            far_list: (shared.lab.domain.lists().next())
                .and_then(|_| shared.pool.small(MAX_MENDED_RECORDS).max_by_key(|trial| trial.reach)),
            patch: None,
            infection: Infection::default(),
        };
        // In a large program, the main loop is in more runs than can be looked at.
        let stride = shared.pool.having(reached).count() / MAX_LOOKED_AT + 1;
        let needed =
            climb.needs.iter().flat_map(|&need| shared.pool.having(need)).take(MAX_LOOKED_AT * usize::from(stride > 1));
        let regular = shared
            .pool
            .having(reached)
            .step_by(stride)
            .chain(needed)
            .map(|index| &shared.pool.entries[index])
            .filter(|entry| entry.tier == Tier::Regular)
            .map(|entry| &entry.trial);
        let (counting, others): (Vec<_>, Vec<_>) = regular.partition(|trial| climb.counts(trial));
        let mut starts: Vec<_> =
            [counting, others].iter().flat_map(|all| all.choose_multiple(random, MAX_STARTS)).copied().collect();
        starts.sort_by_key(|trial| trial.steps);
        starts.into_iter().for_each(|trial| climb.keep(trial.clone()));
        climb.fresh.truncate(3);
        climb.fresh.reverse();
        climb
    }

    fn counts(&self, trial: &Trial) -> bool {
        trial.found.has(self.reached) && (self.needs.is_empty() || self.needs.iter().any(|&need| trial.found.has(need)))
    }

    /// How far a run stayed from a side that no run has had: by the gap between two counts or, for a flag, by how
    /// often it was set, since each error sets it once more.
    fn distance_of(&self, trial: &Trial) -> Option<u32> {
        let lab = self.shared.lab;
        if let Some(at) = self.overflowing.filter(|_| trial.found.has(self.reached) && trial.steps < LONGEST_GAUGED) {
            return shortfall(lab.program, trial, at, self.aims);
        }
        let unmet = self.aims.iter().filter(|aim| matches!(aim, Feature::Check(..))).map(|&aim| lab.sites.bit(aim));
        let gap = unmet.filter(|&bit| !self.shared.pool.seen.has(bit)).map(|bit| trial.found.distance(bit)).min()?;
        if gap < FAR || self.flag_setters.is_empty() || !self.counts(trial) {
            return (gap < FAR).then_some(gap);
        }
        let mut executions = Executions::new(lab.program);
        model::run(lab.program, &trial.scenario, None, trial.steps, &mut executions);
        Some(FAR + self.flag_setters.iter().map(|&at| executions.0[at] as u32).sum::<u32>())
    }

    fn keep(&mut self, trial: Arc<Trial>) {
        if let Some(distance) = self.distance_of(&trial).filter(|&distance| distance <= self.distance) {
            self.nearest.retain(|_| distance == self.distance);
            self.nearest.extend((self.nearest.len() < NEAREST_KEPT).then(|| trial.clone()));
            self.distance = distance;
        }
        if !self.counts(&trial) {
            return self.near.extend(trial.found.has(self.reached).then_some(trial));
        }
        if self.seen.missing(&trial.found).any(|bit| self.shared.lab.sites.shows_progress(bit)) {
            self.seen.add_all(&trial.found);
            self.fresh.push(trial.clone());
        }
        self.counting.push(trial);
    }

    /// Goes on until a run that counts succeeds, or the work is spent.
    pub fn run(
        &mut self,
        budget: u64,
        work: &mut u64,
        random: &mut Random,
        mut succeeds: impl FnMut(&Trial, &mut u64) -> bool,
    ) -> Option<Trial> {
        let lab = self.shared.lab;
        *work += (self.near.len() + self.counting.len()) as u64 * 4;
        // State is carried only in a run of some length.
        let mut starts: Vec<_> =
            self.counting.iter().filter(|it| (3..40).contains(&it.scenario.record_count())).cloned().collect();
        let followed = if self.infection.spread() == 0 { STARTS_FOLLOWED } else { STARTS_FOLLOWED / 3 };
        starts = starts.choose_multiple(random, followed).filter(|_| self.patch.is_some()).cloned().collect();
        while *work < budget {
            *work += 50;
            let mut pending = match starts.pop().filter(|_| *work < budget / 2) {
                Some(start) => self.propagated(&start, work, random),
                None => self.candidates(work, random)?,
            };
            let mut second_chances = 2;
            // A large program has so many mutants that one's share does not pay for all the candidates of one turn.
            while let Some(scenario) = pending.pop().filter(|_| *work < budget + LEAST_WORK) {
                let Some(trial) = lab.trial(scenario, work) else { continue };
                if self.counts(&trial) && succeeds(&trial, work) && lab.tier(&trial.scenario) == Tier::Regular {
                    return Some(trial);
                }
                // A change often has to be made good elsewhere, as a new record is by its trailer's count.
                if !self.counts(&trial) && second_chances > 0 && random.random_ratio(1, 4) {
                    second_chances -= 1;
                    match self.base.as_ref().and_then(|base| lab.rejoined(base, &trial, &[], work, random)) {
                        Some(rejoined) => pending.push(rejoined.scenario),
                        None => pending.extend(self.steered(&trial.scenario, 3, work, random)),
                    }
                }
                let (trial, fresh) = (Arc::new(trial), self.fresh.len());
                self.keep(trial.clone());
                if self.counts(&trial) && *work < budget && (self.fresh.len() > fresh || random.random()) {
                    pending.extend(self.propagated(&trial, work, random));
                }
            }
        }
        None
    }

    /// A run in which the mutant's wrong value gets further is worked on next.
    fn propagated(&mut self, trial: &Arc<Trial>, work: &mut u64, random: &mut Random) -> Vec<Scenario> {
        let Some(patch) = self.patch else { return Vec::new() };
        let (gets_further, scenarios) = self.infection.follow(self.shared.lab, trial, patch, work, random);
        if gets_further && self.fresh.last().is_none_or(|last| !Arc::ptr_eq(last, trial)) {
            self.fresh.push(trial.clone());
        }
        scenarios
    }

    fn candidates(&mut self, work: &mut u64, random: &mut Random) -> Option<Vec<Scenario>> {
        let from_near = self.counting.is_empty() || !self.near.is_empty() && random.random_ratio(1, 4);
        let fresh = (!from_near && random.random_ratio(2, 3)).then(|| self.fresh.pop()).flatten();
        let some = if from_near { &self.near } else { &self.counting }.choose_multiple(random, 2);
        let any = match random.random() {
            true => some.max_by_key(|trial| trial.reach),
            false => some.min_by_key(|trial| trial.steps),
        };
        let nearest = self.nearest.choose(random).filter(|_| random.random());
        // A run in which the mutant has a wrong value is nearer to showing it than one that only triggers it.
        let carried = random.random_ratio(3, 4).then(|| self.infection.pick(self.shared.lab, work, random)).flatten();
        let (carrier, at_limit) = carried.unzip();
        let is_close = carrier.is_none() && nearest.is_some() && self.distance < FAR;
        let from_near = from_near && carrier.is_none() && !(is_close && random.random());
        let base = carrier.or(nearest.cloned()).or(fresh).or(any.cloned())?;
        self.base = Some(base.clone());
        let domain = &self.shared.lab.domain;
        let varied =
            |random: &mut Random| Some(domain.vary(&base.scenario, &self.shared.pick(random)?.trial.scenario, random));
        if !self.flag_setters.is_empty()
            && base.scenario.record_count() <= MAX_MENDED_RECORDS
            && random.random_ratio(1, 3)
        {
            return Some(self.shared.lab.mended(&base.scenario, &self.flag_setters, work, random));
        } else if from_near || at_limit.is_none() && random.random_ratio(1, 4) {
            let mut start = varied(random).filter(|_| random.random()).unwrap_or_else(|| base.scenario.clone());
            domain.settle(&mut start);
            return Some(self.steered(&start, if self.overflowing.is_some() { 3 } else { 0 }, work, random));
        }
        let (steered, mut candidates) = (self.steered(&base.scenario, FLIPS, work, random), Vec::new());
        candidates.extend(
            (0..FOCUSED).filter_map(|_| domain.changed_at(&base.scenario, self.origins.choose(random)?, random)),
        );
        candidates.extend((0..VARIATIONS).filter_map(|_| varied(random)));
        // The same records again meet whatever the first ones left behind.
        let is_doubled = (self.patch.is_some() || random.random()) && base.scenario.record_count() < 20;
        candidates.extend(is_doubled.then(|| domain.joined(&base.scenario, &base.scenario, random.random())));
        let is_formula = at_limit.is_some() && self.patch.is_some_and(|patch| matches!(patch.op, Op::Compute(_)));
        let larger = (0..FOCUSED).filter(|_| is_formula);
        candidates.extend(larger.filter_map(|_| domain.with_large_amount(&base.scenario, random)));
        candidates.extend((0..GRAFTS).filter_map(|_| self.grafted(&base.scenario, random)));
        // That may bring a count one nearer to its limit.
        let repeats = if is_close && base.scenario.record_count() < MAX_MENDED_RECORDS { REPEATS } else { 0 };
        candidates.extend((0..repeats).filter_map(|_| domain.with_repeated_record(&base.scenario, random)));
        let changed = candidates.iter().rev().take(repeats + GRAFTS + 2);
        let agreeing: Vec<_> = changed.filter_map(|it| self.shared.lab.agreeing(it, work, random)).collect();
        candidates.extend(agreeing);
        let enriched = (0..ENRICHED)
            .filter_map(|_| Some(domain.enriched(&base.scenario, &self.shared.pick(random)?.trial.scenario, random)));
        candidates.extend(enriched.chain(steered));
        // The piece of a list that matters here may share it with one that is refused further on.
        if let Some(far) = self.far_list {
            candidates.extend((0..CROSSED).filter_map(|_| domain.crossed(&base.scenario, &far.scenario, random)));
        }
        candidates.shuffle(random);
        candidates.extend(at_limit.into_iter().flatten());
        Some(candidates)
    }

    /// Puts in a record, once or more, from a run that changes what the place reads.
    fn grafted(&self, host: &Scenario, random: &mut Random) -> Option<Scenario> {
        let Shared { lab, pool, .. } = self.shared;
        let feeder = lab.sites.bit(Feature::At(*self.feeders.choose(random)?, Effect::Ran));
        let donors = pool.having(feeder).take(MAX_STARTS).map(|index| &pool.entries[index]);
        let donors: Vec<_> = donors.filter(|entry| entry.tier == Tier::Regular).map(|entry| &entry.trial).collect();
        let donor = donors.choose_multiple(random, 3).min_by_key(|trial| trial.scenario.record_count())?;
        lab.domain.grafted(host, &donor.scenario, random)
    }

    /// Scenarios that aim at the place, and so many that take another way at some check.
    fn steered(&self, scenario: &Scenario, flips: usize, work: &mut u64, random: &mut Random) -> Vec<Scenario> {
        let lab = self.shared.lab;
        // A changed decision may test what the program's own does not come to.
        let patch = self.patch.filter(|patch| matches!(patch.op, Op::Branch { .. }) && random.random());
        let mut steering = Steering::patched(&lab.domain, scenario, patch, lab.step_limit(scenario));
        steering.start = [Start::LatestInput, Start::AnyInput, Start::RandomValues][random.random_range(0..3)];
        let events = steering.representative_events(random);
        let aimed =
            events.iter().flat_map(|&event| steering.features(event).into_iter().map(move |feature| (event, feature)));
        let aimed: Vec<_> = aimed.filter(|(_, feature)| self.aims.contains(feature)).collect();
        let flipped: Vec<_> =
            events.iter().filter_map(|&event| Some((event, steering.opposite(event, random)?))).collect();
        let checks: Vec<_> = patch.iter().flat_map(|patch| patch.op.checks()).map(|check| check.id).collect();
        let is_changed = |(_, aim): &&(usize, Feature)| matches!(aim, Feature::Check(id, _) if checks.contains(id));
        // What happens just before and after the place is likeliest to matter to it.
        let there = steering.trace.instructions.iter().rposition(|&at| at == self.reached.site as usize);
        let distance = |event: usize| there.map_or(0, |step| steering.trace.step_of[event].abs_diff(step as u64));
        let nearness = |&(event, _): &(usize, Feature)| 1.0 / (distance(event) + NEARBY) as f64;
        let near: BTreeSet<_> = (0..flips).filter_map(|_| flipped.choose_weighted(random, nearness).ok()).collect();
        let chosen: Vec<_> = aimed
            .choose_multiple(random, if flips == 0 || self.overflowing.is_some() { 3 } else { 1 })
            .chain(near)
            .chain(flipped.iter().filter(is_changed).take(4))
            .copied()
            .collect();
        let mut scenarios = Vec::new();
        // Another code may select another entry of a table, and take the same way.
        for _ in (0..REDRAWN).filter(|_| flips == FLIPS) {
            let origin = flipped.choose_weighted(random, nearness).ok().and_then(|it| steering.origin(it.0, random));
            scenarios.extend(origin.and_then(|origin| lab.domain.changed_at(scenario, &origin, random)));
        }
        scenarios.extend(chosen.into_iter().flat_map(|(event, feature)| steering.toward(event, feature, random)));
        *work += steering.work;
        scenarios
    }
}
