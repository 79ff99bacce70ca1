//! Key break: a key is compared with its own value in the previous record.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::matching::{Matching, compared, files_behind};
use super::overflow::{self, Change};
use crate::data::RangeIndex;
use crate::hina::catalogue::Category;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::draft::{Draft, probe};
use crate::hina::key::{Key, KeyValue, Rank, Taken};
use crate::hina::sides::Consequences;
use crate::hina::survey::{Sum, Survey, is_equality, overlap, relation};
use crate::hina::trace::{Event, Trace};
use crate::scenario::Scenario;

/// One comparison of a key with its saved value.
#[derive(Clone)]
pub struct Level {
    pub at: usize,
    pub key: Key,
    /// The sums that start again when the key changes.
    totals: Vec<usize>,
}

impl Level {
    pub fn is_on(&self, key: &Key) -> bool {
        self.key.dataset == key.dataset && self.key.parts.iter().all(|part| key.covers(&part.range))
    }
}

#[derive(Default)]
pub struct Breaks {
    /// The comparisons that end a group.
    pub levels: Vec<Level>,
    /// Those that only notice a repeated key.
    pub repeats: Vec<Level>,
}

impl Breaks {
    pub fn find(survey: &Survey) -> Self {
        let (mut found, mut streams) = (Self::default(), survey.streams());
        streams.retain(|&dataset| survey.is_read_on(dataset));
        let sums: Vec<_> = survey.sums.iter().filter(|sum| sum.target.is_fixed()).collect();
        let summed: RangeIndex = sums.iter().map(|sum| sum.target.range()).collect();
        let consequences = Consequences::new(survey);
        for fork in &survey.forks {
            for (check, side) in fork.checks() {
                let Some(places) = compared(check).filter(|[a, b]| !overlap(&a.range(), &b.range())) else { continue };
                let files = places.map(|place| files_behind(survey, place));
                let Some(&dataset) = files[0].iter().find(|each| streams.contains(each) && files[0] == files[1]) else {
                    continue;
                };
                let [key, saved] = places.map(|place| Key::behind(survey, place, dataset));
                if key != saved || key.parts.is_empty() {
                    continue;
                }
                let holds_when_equal =
                    relation(check).is_some_and(|relation| relation.holds(std::cmp::Ordering::Equal));
                let changed = if holds_when_equal { 1 - side } else { side };
                let sides = survey.sides(fork);
                let (on_change, on_repeat) =
                    (consequences.with(&sides[changed]).unwrap_or_default(), &sides[1 - changed]);
                let totals = if fork.is_loop() {
                    // A loop over a group is followed by its total, and the next group starts before the loop.
                    let is_inside = |at: &usize| on_repeat.binary_search(at).is_ok();
                    let at = |&at: &usize| {
                        sums[sums.partition_point(|it| it.at < at)..].iter().take_while(move |it| it.at == at)
                    };
                    let inside = on_repeat.iter().flat_map(at);
                    inside
                        .filter(|sum| !survey.afforded(survey.resets(sum.target)).all(|at| is_inside(&at)))
                        .map(|sum| sum.at)
                        .collect()
                } else {
                    let resets = on_change.iter().filter(|&&at| survey.sum_at(at).is_none());
                    let reset = resets.flat_map(|&at| survey.op(at).targets(survey.program));
                    let reset: FxHashSet<_> = reset.map(|target| target.extent()).collect();
                    let totals = reset.into_iter().flat_map(|bytes| survey.afforded(summed.overlapping(bytes)));
                    Vec::from_iter(totals.map(|at| sums[at].at))
                };
                let writes = |region: &[usize]| region.iter().any(|&at| survey.is_output(at));
                let is_quiet = !writes(on_repeat) && survey.flags(on_repeat).is_empty();
                let ends_group = fork.is_loop() && changed == 0
                    || !totals.is_empty() && (writes(&on_change) || is_equality(check))
                    || is_equality(check) && is_quiet && writes(&on_change);
                let level = Level { at: fork.at, key, totals };
                if ends_group {
                    found.levels.push(level);
                } else if is_equality(check) {
                    found.repeats.push(level);
                }
            }
        }
        found
    }

    pub fn instructions(&self) -> Vec<usize> {
        self.levels.iter().map(|level| level.at).collect()
    }

    pub fn is_repeat(&self, at: usize) -> bool {
        self.repeats.binary_search_by_key(&at, |level| level.at).is_ok()
    }

    fn totals<'s, 'p>(&self, survey: &'s Survey<'p>) -> Vec<&'s Sum<'p>> {
        let totals: FxHashSet<_> = self.levels.iter().flat_map(|level| &level.totals).collect();
        survey.sums.iter().filter(|sum| totals.contains(&sum.at)).collect()
    }

    /// A guess is all that a repeated key allows.
    fn groups(&self, matching: &Matching) -> Option<Groups> {
        let levels = if self.levels.is_empty() { &self.repeats } else { &self.levels };
        let dataset = levels.first()?.key.dataset;
        let mut own: Vec<_> = levels.iter().filter(|level| level.key.dataset == dataset).collect();
        let instructions = own.iter().map(|level| level.at).collect();
        // A key that includes a shorter one adds only its other fields as a level.
        own.sort_by_key(|level| level.key.parts.len());
        let mut groups = Groups { dataset, levels: Vec::new(), instructions, matching: matching.clone() };
        let mut taken = Taken::default();
        for level in own {
            let mut key = level.key.clone();
            key.parts.retain(|part| taken.claim(&part.range));
            groups.levels.extend((!key.parts.is_empty()).then_some(key));
        }
        Some(groups)
    }

    pub fn candidate(&self, survey: &Survey, matching: &Matching) -> Option<Candidate> {
        let groups = self.groups(matching)?;
        let written =
            |keys: &[usize]| probe(survey.program, &[], |draft| groups.keyed(draft, keys), |trace| trace.written());
        let subtype = match self.totals(survey).iter().any(|sum| survey.fixed_number(sum.addend).is_none()) {
            true => "totals",
            false if written(&[1, 1, 1, 2]) == written(&[1, 2]) => "aggregation",
            false => "other",
        };
        let is_certain = !self.levels.is_empty();
        let effect = if is_certain { "and a change ends a group" } else { "but a change ends no group" };
        let finding = format!("a key of {} is compared with its previous value, {effect}", survey.name(groups.dataset));
        let findings = groups.instructions.iter().map(|&at| (at, finding.clone()));
        Some(Candidate::new(survey.program, (Category::KeyBreak, subtype), is_certain, findings))
    }

    pub fn require(&self, survey: &Survey, matching: &Matching, list: &mut Checklist) {
        let Some(groups) = self.groups(matching).map(Arc::new) else { return };
        let (program, at, name) = (survey.program, groups.instructions[0], survey.name(groups.dataset));
        list.watch([&groups.instructions[..], &matching.instructions()].concat());
        let unique = groups.whole().uniqueness(program);
        type Sizes = fn(&[usize]) -> bool;
        let patterns: [(_, _, &'static [usize], Sizes); 4] = [
            ("KB-N001", "has at least 3 groups", &[1, 1, 2, 3, 3, 3], |sizes| sizes.len() >= 3),
            ("KB-N002", "has several records, all with one key", &[1, 1, 1], |sizes| matches!(sizes, [(2..)])),
            ("KB-N003", "breaks on every record", &[1, 2, 3], |sizes| {
                sizes.len() >= 3 && sizes.iter().all(|&size| size == 1)
            }),
            ("KB-N004", "ends inside a later group, which is still to be written", &[1, 2, 2], |sizes| {
                matches!(sizes, [_, .., (2..)])
            }),
        ];
        for (id, description, keys, holds) in patterns {
            let (judged, built) = (groups.clone(), groups.clone());
            list.add(program, id, at, format!("{name} {description}"))
                .when(move |trace| {
                    judged
                        .keys(trace)
                        .is_some_and(|keys| holds(&keys.chunk_by(PartialEq::eq).map(<[_]>::len).collect::<Vec<_>>()))
                })
                .by(move |draft| vec![built.keyed(draft, keys)])
                .unless(unique.clone().filter(|_| matches!(id, "KB-N002" | "KB-N004")));
        }
        let totals = self.totals(survey);
        let adds: Vec<_> = totals.iter().map(|sum| sum.at).collect();
        let resets: Vec<_> = totals.iter().flat_map(|sum| survey.resets(sum.target)).collect();
        list.watch([&adds[..], &resets].concat());
        let built = groups.clone();
        list.add(program, "KB-N005", at, "a total that is not zero is reset at a break, and added to again")
            .unless(totals.is_empty().then_some("no total is kept for a group"))
            .when(move |trace| {
                let is_add = |event: &Event| matches!(event, Event::Stored { at, value, .. } if adds.contains(at) && *value != 0.0);
                let mut events = trace.events.iter();
                events.any(is_add) && events.any(|event| event.is_any_of(&resets)) && events.any(is_add)
            })
            .by(move |draft| vec![built.keyed(draft, &[1, 1, 2, 2])]);
        for (level, key) in groups.levels.iter().enumerate().filter(|_| groups.levels.len() > 1) {
            let (judged, built) = (groups.clone(), groups.clone());
            let field = program.datasets[key.dataset]
                .layout
                .all_fields()
                .into_iter()
                .find(|field| field.overlaps(&key.parts[0].range));
            let description =
                format!("only {} changes from one record to the next", field.map_or("one key", |field| &field.name));
            let changes_alone = move |pair: &[Vec<Vec<KeyValue>>]| {
                (0..pair[0].len()).all(|each| (pair[0][each] != pair[1][each]) == (each == level))
            };
            list.add(program, "KB-N006", at, description)
                .when(move |trace| judged.keys(trace).is_some_and(|keys| keys.windows(2).any(changes_alone)))
                .by(move |draft| vec![built.changing(draft, &built.levels[level], &[1, 1, 2, 2], &|_, _| {})]);
        }
        overflow::require(
            survey,
            list,
            ("KB-B001", "the total of a group overflows", at),
            totals,
            move |draft, count, change| {
                vec![groups.changing(draft, &groups.whole(), &[vec![1; count], vec![2]].concat(), change)]
            },
        );
    }
}

/// The levels of one file, which do not overlap.
struct Groups {
    dataset: usize,
    levels: Vec<Key>,
    instructions: Vec<usize>,
    matching: Matching,
}

impl Groups {
    fn whole(&self) -> Key {
        Key { dataset: self.dataset, parts: self.levels.iter().flat_map(|level| level.parts.clone()).collect() }
    }

    fn keyed(&self, draft: &Draft, keys: &[usize]) -> Scenario {
        self.changing(draft, &self.whole(), keys, &|_, _| {})
    }

    /// A file in which one key has these ranks, and the other levels stay the same.
    fn changing(&self, draft: &Draft, key: &Key, keys: &[usize], change: Change) -> Scenario {
        let (whole, ranks): (_, Vec<_>) = (self.whole(), keys.iter().map(|&each| Rank::Nth(each)).collect());
        let is_matched = self
            .matching
            .pairs
            .iter()
            .flat_map(|pair| &pair.keys)
            .any(|each| each.dataset == key.dataset && key.parts.iter().any(|part| each.covers(&part.range)));
        let matched = if is_matched || self.levels.len() == 1 { ranks.clone() } else { vec![Rank::Nth(1); keys.len()] };
        self.matching.around(draft, &whole, &matched, |index, record| {
            change(self.dataset, record);
            whole.set(record, Rank::Nth(1));
            key.set(record, ranks[index]);
        })
    }

    /// The value of each level in each record, if all were read and keys were compared.
    fn keys(&self, trace: &Trace) -> Option<Vec<Vec<Vec<KeyValue>>>> {
        let each = trace
            .records(self.dataset)
            .iter()
            .map(|record| self.levels.iter().map(|level| level.value(record)).collect());
        (trace.read_all(self.dataset) && trace.ran(&self.instructions)).then(|| each.collect())
    }
}
