//! Recipes: the few input fields with which some run took one way through a decision, to be copied into other runs.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::sync::Arc;

use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::Random;
use super::domain::Domain;
use super::pool::Trial;
use super::search::Search;
use super::trace::{Event, Trace};
use crate::model::Position;
use crate::scenario::Scenario;

/// A decision that depends on more is about the record as a whole.
const MAX_FIELDS: usize = 8;
/// Each job gives one recipe for a way.
const DONORS_IN_ONE_JOB: usize = 32;
const KEPT_FOR_A_WAY: usize = 4;
/// The decisions just before one are often those that lead to it.
const MAX_EARLIER_STEPS: usize = 3;

pub struct Recipe {
    donor: Arc<Trial>,
    /// A dataset and one of its records, with the bytes of some fields. The latest record comes first.
    records: Vec<(usize, usize, Vec<Range<usize>>)>,
}

/// An instruction, and how each of its comparisons stood.
type Way = (usize, Vec<(usize, i8)>);

/// Some for each way.
#[derive(Default)]
pub struct Recipes {
    of_way: FxHashMap<Way, usize>,
    all: Vec<Vec<Recipe>>,
}

impl Recipes {
    /// Each way is as likely as any other.
    pub fn choose(&self, random: &mut Random) -> Option<&Recipe> {
        self.all.choose(random)?.choose(random)
    }

    fn add(&mut self, way: Way, recipe: Recipe) {
        let index = *self.of_way.entry(way).or_insert(self.all.len());
        self.all.resize_with(self.all.len().max(index + 1), Vec::new);
        let kept = &mut self.all[index];
        kept.extend((kept.len() < KEPT_FOR_A_WAY).then_some(recipe));
    }
}

impl Search<'_> {
    pub fn learn_recipes(&mut self, donors: &[Arc<Trial>], recipes: &mut Recipes) {
        let found = self.each(donors.chunks(DONORS_IN_ONE_JOB).collect(), |shared, donors, random| {
            let mut found = BTreeMap::new();
            let work: u64 = donors.iter().map(|donor| learn(&shared.lab.domain, donor, &mut found, random)).sum();
            (found, work)
        });
        for (found, work) in found {
            self.pool.work += work;
            found.into_iter().for_each(|(way, recipe)| recipes.add(way, recipe));
        }
    }
}

/// Adds a recipe for each of the donor's ways that has none. Gives the work.
fn learn(domain: &Domain, donor: &Arc<Trial>, found: &mut BTreeMap<Way, Recipe>, random: &mut Random) -> u64 {
    let trace = Trace::of(domain, &donor.scenario, None, donor.steps + 1);
    let deciding: Vec<_> = (0..trace.events.len()).filter(|&event| standing(&trace, event).is_some()).collect();
    let steps: Vec<_> = deciding.chunk_by(|&one, &next| trace.step_of[one] == trace.step_of[next]).collect();
    for (index, events) in steps.iter().enumerate() {
        let at = trace.instructions[trace.step_of[events[0]] as usize - 1];
        let way = (at, events.iter().filter_map(|&event| standing(&trace, event)).collect());
        let Entry::Vacant(entry) = found.entry(way) else { continue };
        let earlier = if random.random() { random.random_range(1..=MAX_EARLIER_STEPS) } else { 0 };
        let recipe = [earlier, 0].into_iter().find_map(|earlier| {
            let events = steps[index.saturating_sub(earlier)..=index].iter().copied().flatten().copied();
            Recipe::new(domain, donor, trace.inputs_of(events))
        });
        if let Some(recipe) = recipe {
            entry.insert(recipe);
        }
    }
    trace.steps * 4
}

/// Absent for an event that decides nothing.
fn standing(trace: &Trace, event: usize) -> Option<(usize, i8)> {
    Some(match trace.events[event] {
        Event::Numbers { check, gap, .. } => (check, trace.terms.value(gap).clamp(-2, 2) as i8),
        Event::Length { check, gap, .. } => (check, gap.clamp(-2, 2) as i8),
        Event::Texts { check, order, .. } => (check, i8::from(order.is_eq())),
        Event::Class { check, is_member, .. } => (check, i8::from(is_member)),
        Event::Selector { value, .. } => (usize::MAX, trace.terms.value(value.term).clamp(0, 40) as i8),
        _ => return None,
    })
}

impl Recipe {
    fn new(domain: &Domain, donor: &Arc<Trial>, mut positions: Vec<Position>) -> Option<Self> {
        positions.sort_unstable_by(|one, other| other.cmp(one));
        let mut records = Vec::new();
        for same in positions.chunk_by(|one, next| (one.dataset, one.record) == (next.dataset, next.record)) {
            let (Position { dataset, record, .. }, input) = (same[0], domain.input(same[0].dataset)?);
            let fields = input.dataset.layout.fields_of(donor.scenario.records(input.channel()).get(record)?);
            let ranges = fields.into_iter().map(|field| field.range());
            let used: Vec<_> = ranges.filter(|range| same.iter().any(|it| range.contains(&it.offset))).collect();
            records.extend((!used.is_empty()).then_some((dataset, record, used)));
        }
        let count: usize = records.iter().map(|(.., used)| used.len()).sum();
        (1..=MAX_FIELDS).contains(&count).then(|| Self { donor: donor.clone(), records })
    }

    /// Copies the fields into records that have them. Where there is none, a record of the donor is put in.
    pub fn apply(
        &self,
        domain: &Domain,
        scenario: &mut Scenario,
        is_open: impl Fn(usize) -> bool,
        random: &mut Random,
    ) -> Option<()> {
        let mut earlier: Option<(usize, usize)> = None;
        for (dataset, record, ranges) in self.records.iter().filter(|(dataset, ..)| is_open(*dataset)) {
            let input = domain.input(*dataset)?;
            let source = &self.donor.scenario.records(input.channel())[*record];
            let records = scenario.inputs.get_mut(input.channel())?;
            let end = earlier.filter(|(same, _)| same == dataset).map_or(records.len(), |(_, index)| index);
            let fitting: Vec<_> = (0..end).filter(|&index| input.is_same_type(&records[index], source)).collect();
            let index = match fitting.choose(random) {
                Some(&index) => index,
                None if input.is_single() => continue,
                None => {
                    let index = random.random_range(end.min(1)..=end);
                    input.graft(records, index, source.clone(), random);
                    index
                }
            };
            for range in ranges {
                let both = records[index].get_mut(range.clone()).zip(source.get(range.clone()));
                both.into_iter().for_each(|(target, source)| target.copy_from_slice(source));
            }
            earlier = Some((*dataset, index));
        }
        Some(())
    }
}
