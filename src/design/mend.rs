//! Rids a run of what sets a flag or counts an error.
//!
//! The check that fails is the last one before the flag is set. Once it passes, the next one on the same field may fail,
//! and a mended count lets in new items with errors of their own. So the search goes on from runs that are no better.

use rand::Rng;
use rand::seq::IndexedRandom;

use super::Random;
use super::pool::Lab;
use super::steer::{Start, Steering};
use super::trace::Trace;
use crate::scenario::Scenario;

const MAX_TURNS: usize = 48;

impl Lab<'_> {
    /// Scenarios that run these instructions less often than the one before them.
    pub fn mended(&self, start: &Scenario, setters: &[usize], work: &mut u64, random: &mut Random) -> Vec<Scenario> {
        // For each time that one runs, the last event before it.
        let causes = |trace: &Trace| -> Vec<usize> {
            let steps = (1..).zip(&trace.instructions).filter(|(_, at)| setters.contains(at));
            steps.filter_map(|(step, _)| trace.step_of.partition_point(|&it| it < step).checked_sub(1)).collect()
        };
        let (mut current, mut better, mut turns) = (start.clone(), Vec::new(), 0..MAX_TURNS);
        loop {
            let mut steering = Steering::new(&self.domain, &current, self.step_limit(&current));
            let own = causes(&steering.trace);
            let next = turns.by_ref().find_map(|_| {
                let cause = *own.choose(random)?;
                let event = cause.saturating_sub(*[0, 0, 0, 0, 0, 1, 1, 1, 2, 3, 5, 8].choose(random)?);
                steering.start = if random.random() { Start::LatestInput } else { Start::AnyInput };
                let mut turned = steering.toward(event, steering.opposite(event, random)?, random);
                let mut scenario =
                    (!turned.is_empty()).then(|| turned.swap_remove(random.random_range(0..turned.len())))?;
                self.domain.settle(&mut scenario).then_some(())?;
                let trace = Trace::of(&self.domain, &scenario, None, self.step_limit(&scenario));
                *work += trace.steps * 4;
                // A run that ends early sets nothing either.
                let is_sound = trace.misread.is_none() && trace.steps * 2 > steering.trace.steps;
                let (place, left) = (steering.trace.events[cause].place(), causes(&trace));
                let is_gone = event == cause && left.iter().all(|&it| trace.events[it].place() != place);
                (is_sound && (left.len() <= own.len() || is_gone)).then_some((scenario, left.len()))
            });
            *work += steering.work;
            let Some((scenario, count)) = next else { return better };
            better.extend((count < own.len()).then(|| scenario.clone()));
            current = scenario;
        }
    }
}
