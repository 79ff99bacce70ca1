//! The scenarios that the search has kept, and what they have shown.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::Random;
use super::domain::Domain;
use super::features::{Bit, Feature, FeatureSet, Found, Pairs, Recorder, Sites};
use super::steer::Steering;
use crate::model::{self, Hazard, Patch, Run, Stuck};
use crate::program::Program;
use crate::scenario::{Channel, End, IoFault, IoOperation, Scenario};

/// How far a scenario strays from the default domain. A later tier is used only for what no earlier one reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Regular,
    /// It has bytes such as LOW-VALUES.
    Irregular,
    /// It has an injected I/O fault.
    Faulted,
}

/// A scenario that the model has run to its end.
pub struct Trial {
    pub scenario: Scenario,
    pub found: Found,
    pub steps: u64,
    /// How much of the program it comes to, for its size.
    pub reach: usize,
    /// Of the outcome, to tell whether a mutant gives another.
    digest: u64,
    pub fails: bool,
}

pub struct Entry {
    pub trial: Arc<Trial>,
    pub tier: Tier,
    pub records: usize,
    /// Whether it was the first to show a feature, and not just a new pair of things.
    pub is_primary: bool,
    pub took_new_way: bool,
    pub new_pairs: u32,
    pub times_expanded: u32,
}

impl Entry {
    /// Whether it lies in the default domain, and has at most so many records.
    pub fn is_small(&self, most: usize) -> bool {
        self.tier == Tier::Regular && self.records <= most
    }
}

/// What all workers share and none changes.
pub struct Lab<'p> {
    pub program: &'p Program,
    pub domain: Domain<'p>,
    pub sites: Sites,
    pub steps_per_record: u64,
    /// Instructions that use text as a number whatever the input is.
    pub always_doubtful: FxHashSet<usize>,
}

/// What one piece of work brings back.
#[derive(Default)]
pub struct Harvest {
    pub trials: Vec<Trial>,
    pub stuck: Vec<(Stuck, usize, Trial)>,
    pub extremes: Vec<(Feature, Scenario)>,
    pub attempted: Vec<Bit>,
    pub work: u64,
}

pub struct Pool {
    pub entries: Vec<Entry>,
    /// For each site, the entries that came there, each with its features.
    by_site: Vec<Vec<(u32, u32)>>,
    /// How many more entries may be kept for new pairs alone.
    pub room_for_pairs: usize,
    /// The site of the first outcome. The conditions follow them.
    first_outcome: u32,
    pub seen: FeatureSet,
    pub pairs: Pairs,
    /// The smallest scenario for each hazard, by instruction.
    pub hazards: BTreeMap<(usize, Hazard), Trial>,
    pub seen_in_hazards: FeatureSet,
    /// Instructions that were reached and are not modelled, each with a scenario.
    pub unmodelled: BTreeMap<usize, Trial>,
    /// The smallest scenario that ran out of steps.
    pub too_long: Option<Trial>,
    /// Those that ran out of steps under an injected fault, after a new outcome.
    pub too_long_with_fault: Vec<Trial>,
    /// The last tier that is let in.
    pub tier: Tier,
    pub work: u64,
}

fn digest(run: &Run) -> u64 {
    let end = match run.outcome.end {
        End::Exit(code) => code,
        End::Abend(_) => -1,
        _ => -2,
    };
    FxBuildHasher.hash_one((&run.outcome.outputs, end))
}

impl<'p> Lab<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            domain: Domain::new(program),
            sites: Sites::new(program),
            steps_per_record: 3000,
            always_doubtful: FxHashSet::default(),
        }
    }

    pub fn step_limit(&self, scenario: &Scenario) -> u64 {
        self.steps_per_record * (scenario.record_count() as u64 + 4)
    }

    /// What a run costs beside its instructions.
    pub fn overhead(&self, scenario: &Scenario) -> u64 {
        40 + self.program.image.len() as u64 / 256
            + self.program.code.len().min(1000) as u64 / 16
            + scenario.record_count() as u64 * 6
    }

    pub fn observe(&self, scenario: Scenario, work: &mut u64) -> (Trial, Run) {
        let mut recorder = Recorder::new(&self.sites);
        let run = model::run(self.program, &scenario, None, self.step_limit(&scenario), &mut recorder);
        *work += run.steps * 3 / 2 + self.overhead(&scenario);
        let found = recorder.finish();
        let reach = self.sites.instructions(&found).len() * 1000 / (scenario.record_count() + 8);
        (Trial { digest: digest(&run), fails: run.outcome.fails(), scenario, found, steps: run.steps, reach }, run)
    }

    /// Runs a scenario whose result COBOL defines; any other gives nothing.
    pub fn trial(&self, mut scenario: Scenario, work: &mut u64) -> Option<Trial> {
        self.domain.settle(&mut scenario).then_some(())?;
        let (trial, run) = self.observe(scenario, work);
        self.is_defined(&run).then_some(trial)
    }

    /// The same for one that lies in the default domain.
    pub fn regular(&self, scenario: Scenario, work: &mut u64) -> Option<Trial> {
        self.trial(scenario, work).filter(|trial| self.tier(&trial.scenario) == Tier::Regular)
    }

    /// A Java that ends up with an empty file writes no byte, and so never meets a failing write.
    pub fn can_fire(&self, base: &Trial, fault: &IoFault) -> bool {
        let written = || {
            model::run(self.program, &base.scenario, None, base.steps, &mut ())
                .outcome
                .outputs
                .remove(&Channel::File(fault.file.clone()))
        };
        fault.operation != IoOperation::Write
            || self.program.job.is_some()
            || written().is_some_and(|bytes| !bytes.is_empty())
    }

    /// Whether the run has ended, and COBOL defines its result.
    pub fn is_defined(&self, run: &Run) -> bool {
        run.stuck.is_none() && run.doubtful.is_none_or(|at| self.always_doubtful.contains(&at))
    }

    pub fn patched(&self, trial: &Trial, patch: &Patch, work: &mut u64) -> Run {
        let run = model::run(self.program, &trial.scenario, Some(patch), trial.steps * 4 + 2000, &mut ());
        *work += run.steps + self.overhead(&trial.scenario) / 2;
        run
    }

    /// Whether the patched program has another outcome.
    pub fn differs(&self, trial: &Trial, patch: &Patch, work: &mut u64) -> bool {
        digest(&self.patched(trial, patch, work)) != trial.digest
    }

    /// Whether the comparison would see that. Under an injected fault it sees only whether the run fails,
    /// and a CLOSE or a later WRITE cannot be made to fail in the Java.
    pub fn kills(&self, trial: &Trial, patch: &Patch, work: &mut u64) -> bool {
        match trial.scenario.fault.as_ref().filter(|fault| !fault.is_exact()) {
            None => self.differs(trial, patch, work),
            Some(fault) => {
                !matches!(fault.operation, IoOperation::Close | IoOperation::LaterWrite(_))
                    && self.patched(trial, patch, work).outcome.fails() != trial.fails
            }
        }
    }

    /// Runs a scenario and keeps it if it shows anything new. One that takes text for a number is repaired first.
    pub fn consider(&self, mut scenario: Scenario, pool: &Pool, harvest: &mut Harvest, random: &mut Random) {
        const MAX_REPAIRS: usize = 6;
        for _ in 0..MAX_REPAIRS {
            if !self.domain.settle(&mut scenario) {
                return;
            }
            let (trial, run) = self.observe(scenario, &mut harvest.work);
            let is_new = pool.seen.missing(&trial.found).next().is_some();
            if self.is_defined(&run) {
                let is_mendable = is_new && pool.tier == Tier::Regular;
                let mended = is_mendable.then(|| self.domain.of_one_type(&trial.scenario, random)).flatten();
                if is_new
                    || pool.tier == Tier::Regular
                        && pool.room_for_pairs > 0
                        && !pool.pairs.has_all(&trial.found.windows)
                {
                    harvest.trials.push(trial);
                }
                let Some(next) = mended else { return };
                scenario = next;
                continue;
            }
            let repaired =
                (is_new && run.doubtful.is_some()).then(|| Steering::new(&self.domain, &trial.scenario, run.steps + 1));
            harvest.work += repaired.as_ref().map_or(0, |steering| steering.work);
            let repaired = repaired.and_then(|steering| steering.repaired(random));
            harvest.stuck.extend(
                run.stuck.filter(|&(stuck, at)| is_new || !pool.knows(stuck, at)).map(|(stuck, at)| (stuck, at, trial)),
            );
            let Some(next) = repaired else { return };
            scenario = next;
        }
    }

    /// The scenario with its counts, totals and check digits made to agree with what the program works out.
    /// A change to a record breaks several at once, and mending one of them shows nothing new.
    pub fn agreeing(&self, scenario: &Scenario, work: &mut u64, random: &mut Random) -> Option<Scenario> {
        const MAX_RECORDS: usize = 14;
        (scenario.record_count() <= MAX_RECORDS).then(|| self.agreeing_at_any_length(scenario, work, random))?
    }

    pub fn agreeing_at_any_length(&self, scenario: &Scenario, work: &mut u64, random: &mut Random) -> Option<Scenario> {
        const MAX_MENDED: usize = 10;
        let (mut mended, mut first) = (None::<Scenario>, 0);
        for _ in (0..MAX_MENDED).filter(|_| self.sites.has_control_totals) {
            let current = mended.as_ref().unwrap_or(scenario);
            let mut steering = Steering::new(&self.domain, current, self.step_limit(current));
            let found = steering.disagreement(first, |check| self.sites.is_control_total(check));
            let next = found.and_then(|(event, equal)| steering.toward(event, equal, random).pop());
            *work += steering.work;
            let Some((event, _)) = found else { break };
            (mended, first) = (next.or(mended), event + 1);
        }
        mended
    }

    /// Drops the records that the scenario can do without.
    pub fn smallest(
        &self,
        mut best: Trial,
        work: &mut u64,
        mut still_good: impl FnMut(&Trial, &mut u64) -> bool,
    ) -> Trial {
        let budget = *work + 20_000 + best.steps * 4;
        for input in self.domain.inputs.iter().filter(|input| !input.is_single()) {
            let mut chunk = best.scenario.records(input.channel()).len().div_ceil(2);
            while chunk > 0 && *work < budget {
                let mut end = best.scenario.records(input.channel()).len();
                while end >= chunk && *work < budget {
                    let mut smaller = best.scenario.clone();
                    smaller
                        .inputs
                        .entry(input.channel().clone())
                        .and_modify(|records| drop(records.drain(end - chunk..end)));
                    best = self.trial(smaller, work).filter(|trial| still_good(trial, work)).unwrap_or(best);
                    end -= chunk;
                }
                chunk /= 2;
            }
        }
        best
    }

    pub fn tier(&self, scenario: &Scenario) -> Tier {
        match scenario.fault {
            Some(_) => Tier::Faulted,
            None if self.domain.is_regular(scenario) => Tier::Regular,
            None => Tier::Irregular,
        }
    }
}

impl Pool {
    pub fn new(lab: &Lab) -> Self {
        let (entries, pairs, hazards, unmodelled) = Default::default();
        Self {
            entries,
            by_site: vec![Vec::new(); lab.sites.count],
            room_for_pairs: 0,
            first_outcome: lab.sites.bit(Feature::Outcome(0)).site,
            seen: lab.sites.none(),
            pairs,
            hazards,
            seen_in_hazards: lab.sites.none(),
            unmodelled,
            too_long: None,
            too_long_with_fault: Vec::new(),
            tier: Tier::Regular,
            work: 0,
        }
    }

    /// The indexes of the entries that have the feature, in order.
    pub fn having(&self, bit: Bit) -> impl DoubleEndedIterator<Item = usize> + '_ {
        let entries = self.by_site[bit.site as usize].iter();
        entries.filter(move |(_, mask)| mask & bit.mask != 0).map(|&(entry, _)| entry as usize)
    }

    pub fn small(&self, most: usize) -> impl Iterator<Item = &Arc<Trial>> {
        self.entries.iter().filter(move |entry| entry.is_small(most)).map(|entry| &entry.trial)
    }

    /// Drops the entries from this index on. What they showed stays seen.
    pub fn truncate(&mut self, count: usize) {
        self.entries.truncate(count);
        self.by_site
            .iter_mut()
            .for_each(|entries| entries.truncate(entries.partition_point(|&(entry, _)| entry < count as u32)));
    }

    fn knows(&self, stuck: Stuck, at: usize) -> bool {
        match stuck {
            Stuck::Hazard(hazard) => self.hazards.contains_key(&(at, hazard)),
            Stuck::Unmodelled => self.unmodelled.contains_key(&at),
            Stuck::OutOfSteps => self.too_long.is_some(),
        }
    }

    /// Keeps the trials that still show something new.
    pub fn absorb(&mut self, lab: &Lab, harvest: Harvest) {
        self.work += harvest.work;
        harvest.trials.into_iter().for_each(|trial| self.admit(lab, trial));
        for (stuck, at, trial) in harvest.stuck {
            let is_smaller = |known: Option<&Trial>| {
                known.is_none_or(|known| known.scenario.record_count() > trial.scenario.record_count())
            };
            match stuck {
                _ if lab.tier(&trial.scenario) != Tier::Regular => {}
                Stuck::Hazard(hazard) => {
                    self.seen_in_hazards.add_all(&trial.found);
                    if is_smaller(self.hazards.get(&(at, hazard))) {
                        self.hazards.insert((at, hazard), trial);
                    }
                }
                Stuck::OutOfSteps if is_smaller(self.too_long.as_ref()) => self.too_long = Some(trial),
                Stuck::Unmodelled if is_smaller(self.unmodelled.get(&at)) => drop(self.unmodelled.insert(at, trial)),
                _ => {}
            }
        }
    }

    fn admit(&mut self, lab: &Lab, mut trial: Trial) {
        let mut new: Vec<_> = self.seen.missing(&trial.found).collect();
        if new.is_empty() && (self.room_for_pairs == 0 || self.pairs.has_all(&trial.found.windows)) {
            return;
        }
        let tier = lab.tier(&trial.scenario);
        self.work += trial.scenario.record_count() as u64 * 8;
        if tier > Tier::Regular {
            new.retain(|&bit| lab.sites.is_coverage(bit));
            if tier > self.tier || new.is_empty() {
                return;
            }
        }
        if !new.is_empty() && trial.scenario.record_count() > 2 {
            trial = lab.smallest(trial, &mut self.work, |smaller, _| new.iter().all(|&bit| smaller.found.has(bit)));
        }
        self.room_for_pairs -= usize::from(new.is_empty());
        self.add(trial, tier, !new.is_empty());
    }

    /// Adds a run of the default domain, whether or not it shows anything new.
    pub fn keep(&mut self, trial: impl Into<Arc<Trial>>) -> usize {
        let trial = trial.into();
        let is_new = self.seen.missing(&trial.found).next().is_some();
        self.add(trial, Tier::Regular, is_new)
    }

    pub fn add(&mut self, trial: impl Into<Arc<Trial>>, tier: Tier, is_primary: bool) -> usize {
        let trial = trial.into();
        let took_new_way = self.seen.missing(&trial.found).any(|bit| self.first_outcome <= bit.site && bit.mask == 1);
        self.seen.add_all(&trial.found);
        trial
            .found
            .sites
            .iter()
            .for_each(|bits| self.by_site[bits.site as usize].push((self.entries.len() as u32, bits.mask)));
        let new_pairs = if tier == Tier::Regular { self.pairs.add(&trial.found.windows) } else { 0 };
        self.entries.push(Entry {
            records: trial.scenario.record_count(),
            trial,
            tier,
            is_primary,
            took_new_way,
            new_pairs,
            times_expanded: 0,
        });
        self.entries.len() - 1
    }
}
