//! Every way and every sought value once more, each only a few changes away from a run that gets far.
//!
//! The first run that shows a feature is mostly one that a later test refuses, so that nothing comes of it.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Random;
use super::features::{Feature, FeatureSet};
use super::pool::Trial;
use super::search::{Search, Shared};
use super::steer::Steering;

const ROOTS: usize = 4;
const MAX_ROOT_RECORDS: usize = 12;
const MAX_ATTEMPTS: u32 = 2;
/// What an instruction still counts for once a root has it.
const REPEATED: f64 = 0.3;

impl Search<'_> {
    /// Seeks the ways, and these features.
    pub fn roam(&mut self, also: impl IntoIterator<Item = Feature>, work: u64) {
        let mut sought = self.lab.sites.none();
        also.into_iter().for_each(|feature| sought.add(self.lab.sites.bit(feature)));
        let walks = self.each(self.roots(), |shared, root, random| {
            let mut spent = 0;
            (shared.walk(root, &sought, work / ROOTS as u64, &mut spent, random), spent)
        });
        for (trials, spent) in walks {
            self.pool.work += spent;
            trials.into_iter().for_each(|trial| _ = self.pool.keep(trial));
        }
    }

    /// Short runs that have many of the instructions which few runs come to.
    fn roots(&self) -> Vec<Arc<Trial>> {
        let (sites, mut weights) = (&self.lab.sites, FxHashMap::default());
        let short: Vec<_> = self.pool.small(MAX_ROOT_RECORDS).collect();
        for bit in short.iter().flat_map(|trial| sites.instructions(&trial.found)) {
            *weights.entry(bit.site).or_insert(0.0) += 1.0;
        }
        weights.values_mut().for_each(|count: &mut f64| *count = count.sqrt().recip());
        let next = |_| {
            let worth = |trial: &Trial| {
                let sum: f64 = sites.instructions(&trial.found).iter().map(|bit| weights[&bit.site]).sum();
                sum / (trial.steps as f64).sqrt()
            };
            let (_, &best) = short.iter().map(|it| (worth(it), it)).max_by(|one, other| one.0.total_cmp(&other.0))?;
            for bit in sites.instructions(&best.found) {
                weights.entry(bit.site).and_modify(|weight| *weight *= REPEATED);
            }
            Some(best.clone())
        };
        (0..ROOTS).filter_map(next).collect()
    }
}

impl Shared<'_> {
    /// The runs that show something that this walk has not had, the nearest to the root first.
    fn walk(
        &self,
        root: Arc<Trial>,
        sought: &FeatureSet,
        budget: u64,
        work: &mut u64,
        random: &mut Random,
    ) -> Vec<Arc<Trial>> {
        let (lab, sites) = (self.lab, &self.lab.sites);
        let (mut seen, mut attempts, mut kept) = (sites.none(), FxHashMap::default(), Vec::new());
        seen.add_all(&root.found);
        let mut queue = VecDeque::from([root]);
        while let Some(base) = queue.pop_front().filter(|_| *work < budget) {
            let mut steering = Steering::new(&lab.domain, &base.scenario, base.steps + 1);
            for event in steering.representative_events(random) {
                let is_open = |it: &Feature| self.possible.has(sites.bit(*it)) && !seen.has(sites.bit(*it));
                let is_new_way = |[_, other]: &[Vec<Feature>; 2]| !other.iter().any(|&it| seen.has(sites.bit(it)));
                let other_way =
                    steering.sides(event).filter(is_new_way).and_then(|[_, it]| it.into_iter().find(is_open));
                let mut aims = steering.features(event);
                aims.retain(|&aim| {
                    sought.has(sites.bit(aim)) || matches!(aim, Feature::Outcome(_) | Feature::Entry(..))
                });
                for aim in other_way.into_iter().chain(aims) {
                    let made = attempts.entry(aim).or_insert(0);
                    if seen.has(sites.bit(aim)) || *made == MAX_ATTEMPTS || *work + steering.work > budget {
                        continue;
                    }
                    *made += 1;
                    let Some(trial) = lab.changed(&base, &mut steering, event, aim, work, random) else { continue };
                    let trial = Arc::new(trial);
                    queue.extend(seen.missing(&trial.found).any(|bit| sites.is_coverage(bit)).then(|| trial.clone()));
                    seen.add_all(&trial.found);
                    kept.push(trial);
                }
            }
            *work += steering.work;
        }
        kept
    }
}
