//! Leads a changed run back to the way of the run that it was made from.
//!
//! One change seldom comes alone: a younger driver has held the licence for too long, and the record is refused before
//! the change can show. So what has newly gone another way is turned back, through other inputs than the changed ones.

use std::iter::repeat;

use rand::seq::IndexedRandom;

use super::Random;
use super::features::Feature;
use super::pool::{Lab, Trial};
use super::steer::{Start, Steering};
use crate::model::Variable;
use crate::scenario::Scenario;

/// With fewer instructions lost, a run has only taken the other arm of a decision.
const LEAST_LOSS: usize = 6;
const MAX_TRIES: usize = 16;

impl Lab<'_> {
    /// A run that has the feature, and is as like the base as can be. `steering` is the base's.
    pub fn changed(
        &self,
        base: &Trial,
        steering: &mut Steering,
        event: usize,
        aim: Feature,
        work: &mut u64,
        random: &mut Random,
    ) -> Option<Trial> {
        let has_aim = |trial: &Trial| trial.found.has(self.sites.bit(aim));
        let mut tried = Vec::new();
        [Start::LatestInput, Start::AnyInput, Start::AnyInput].into_iter().find_map(|start| {
            steering.start = start;
            let scenario = steering.toward(event, aim, random).pop().filter(|it| !tried.contains(it))?;
            tried.push(scenario.clone());
            let changed = self.regular(scenario, work)?;
            let rejoined = self.rejoined(base, &changed, &steering.inputs_of(event), work, random);
            rejoined.into_iter().chain([changed]).find(has_aim)
        })
    }

    /// Absent if the changed run has lost little of the base's way, or regains none of it. What has been changed
    /// stays so, and so do the `held` inputs.
    pub fn rejoined(
        &self,
        base: &Trial,
        changed: &Trial,
        held: &[Variable],
        work: &mut u64,
        random: &mut Random,
    ) -> Option<Trial> {
        let way = self.sites.instructions(&base.found);
        let shared = |trial: &Trial| way.iter().filter(|&&bit| trial.found.touches(bit)).count();
        // Each error that is mended counts, though the way is regained only with the last.
        let likeness =
            |trial: &Trial| 3 * shared(trial) as isize - self.sites.instructions(&trial.found).len() as isize;
        let (mut best, mut tries) = (None::<Trial>, 0..MAX_TRIES);
        loop {
            let current = best.as_ref().unwrap_or(changed);
            if shared(current) + LEAST_LOSS > way.len() || tries.is_empty() {
                break;
            }
            let mut steering = Steering::new(&self.domain, &current.scenario, current.steps + 1);
            steering.hold(|variable| held.contains(variable) || self.differs_in(base, changed, variable));
            let has_any =
                |trial: &Trial, sides: &[Feature]| sides.iter().any(|&it| trial.found.has(self.sites.bit(it)));
            let events =
                (0..steering.trace.events.len()).rev().filter_map(|event| Some((event, steering.sides(event)?)));
            let mut strays: Vec<_> = events.collect();
            // Another condition of the same decision may have to give way.
            let step = |event: usize| steering.trace.step_of[event];
            let steps: Vec<_> =
                strays.iter().filter(|(_, [same, _])| !has_any(base, same)).map(|it| step(it.0)).collect();
            strays.retain(|(event, _)| steps.contains(&step(*event)));
            let turns = [Start::LatestInput, Start::AnyInput].into_iter().flat_map(|it| strays.iter().zip(repeat(it)));
            let turned = turns.flat_map(|((event, sides), start)| {
                steering.start = start;
                let scenarios = sides[1].choose(random).map(|&other| steering.toward(*event, other, random));
                scenarios.into_iter().flatten().zip(repeat(sides))
            });
            let turned = turned.filter(|(it, _)| keeps_changes(&base.scenario, &changed.scenario, it));
            let better = turned.zip(&mut tries).find_map(|((scenario, [same, other]), _)| {
                // One error may only give way to the next.
                let is_back = |it: &Trial| has_any(base, other) && !has_any(it, same) && shared(it) >= shared(current);
                self.regular(scenario, work).filter(|it| is_back(it) || likeness(it) > likeness(current))
            });
            *work += steering.work;
            let Some(better) = better else { break };
            best = Some(better);
        }
        best.filter(|best| shared(best) > shared(changed))
    }

    fn differs_in(&self, one: &Trial, other: &Trial, Variable { position, format, .. }: &Variable) -> bool {
        let channel = &self.program.datasets[position.dataset].channel;
        let [one, other] = [one, other].map(|trial| {
            trial
                .scenario
                .records(channel)
                .get(position.record)?
                .get(position.offset..position.offset + format.length())
        });
        one != other
    }
}

fn keeps_changes(base: &Scenario, changed: &Scenario, later: &Scenario) -> bool {
    changed.inputs.iter().all(|(channel, records)| {
        let mut triples = base.records(channel).iter().zip(records).zip(later.records(channel));
        triples.all(|((old, new), later)| {
            old.iter().zip(new).zip(later).all(|((old, new), later)| old == new || new == later)
        })
    })
}
