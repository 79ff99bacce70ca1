//! Matching: the keys of two inputs are compared, or one is used to read the other.

use std::collections::BTreeSet;

use super::key_break::Breaks;
use super::overflow::Change;
use crate::data::Format;
use crate::hina::catalogue::Category;
use crate::hina::classify::Candidate;
use crate::hina::draft::{Draft, arranged, part_of, probe};
use crate::hina::key::{Key, KeyValue, Part, Rank};
use crate::hina::survey::{Survey, is_equality, overlap};
use crate::hina::trace::{Event, Trace};
use crate::program::Origin;
use crate::program::ir::{Check, FileAction, Op, Place};
use crate::scenario::{Channel, Record, Scenario};

const MAX_ANSWERS: usize = 12;

/// Two inputs whose keys meet.
#[derive(Clone)]
pub struct Pair {
    /// In a lookup, the second is the indexed file.
    pub keys: [Key; 2],
    /// The index of the key by which the second file is read.
    pub lookup: Option<usize>,
    pub instructions: Vec<usize>,
    /// Whether the keys decide which record is read next.
    pub steers: bool,
}

#[derive(Clone, Default)]
pub struct Matching {
    pub pairs: Vec<Pair>,
    /// The key parts of every pair, so that records with the same rank belong together in all files.
    parts: Vec<Part>,
    streams: Vec<usize>,
}

/// The two plain items that a check compares.
pub fn compared(check: &Check) -> Option<[&Place; 2]> {
    let places = [check.left.place()?, check.right()?.place()?];
    places.iter().all(|place| place.dynamic.as_ref().is_none_or(|each| each.subscripts.is_empty())).then_some(places)
}

/// The input files that a place can hold bytes of.
pub fn files_behind(survey: &Survey, place: &Place) -> BTreeSet<usize> {
    let origins = survey.origins(place);
    let datasets = origins.chunk_by(|one, next| one.dataset == next.dataset).map(|same| same[0].dataset);
    datasets.filter(|&each| matches!(survey.program.datasets[each].channel, Channel::File(_))).collect()
}

impl Matching {
    pub fn find(survey: &Survey) -> Self {
        let mut found = Self { streams: survey.streams(), ..Self::default() };
        found.find_comparisons(survey);
        found.find_lookups(survey);
        if found.pairs.iter().any(|pair| pair.steers) {
            found.pairs.retain(|pair| pair.steers);
        }
        found.parts.extend(found.pairs.iter().flat_map(|pair| &pair.keys).flat_map(|key| key.parts.clone()));
        found
    }

    fn find_comparisons(&mut self, survey: &Survey) {
        for fork in &survey.forks {
            for (check, _) in fork.checks() {
                let Some(places) = compared(check) else { continue };
                let files = places.map(|place| files_behind(survey, place));
                let is_stream = |each: &&usize| self.streams.contains(each);
                let mut crossings = files[0].iter().filter(is_stream).flat_map(|&left| {
                    files[1]
                        .iter()
                        .filter(is_stream)
                        .filter(move |&&right| right != left)
                        .map(move |&right| [left, right])
                });
                let Some(datasets) = crossings.next().filter(|_| files[0] != files[1]) else { continue };
                let read = survey.sides(fork).map(|side| {
                    side.iter()
                        .filter_map(|&at| survey.reads(at))
                        .filter(|each| datasets.contains(each))
                        .collect::<BTreeSet<_>>()
                });
                let steers = read[0] != read[1] || fork.is_loop() && !read[1].is_empty();
                let mut keys = [0, 1].map(|side| Key::behind(survey, places[side], datasets[side]));
                keys.sort_by_key(|key| key.dataset);
                if (steers || is_equality(check)) && align(&mut keys) {
                    self.add(Pair { keys, lookup: None, instructions: vec![fork.at], steers });
                }
            }
        }
        // A file that is read once, such as a control card, holds a limit and no key.
        let repeats = |dataset: usize| {
            let mut reads = (0..survey.program.code.len()).filter(|&at| survey.reads(at) == Some(dataset));
            reads.any(|at| is_repeated(survey, at))
        };
        self.pairs.retain(|pair| pair.keys.iter().all(|key| repeats(key.dataset)));
    }

    fn find_lookups(&mut self, survey: &Survey) {
        let program = survey.program;
        for (at, op) in survey.ops() {
            let Op::File(op) = op else { continue };
            let file = &program.files[op.file];
            let (FileAction::Read { key: Some(index), .. }, Some(master)) = (&op.action, file.dataset) else {
                continue;
            };
            let Some(key) = file.keys.get(*index).filter(|_| survey.inputs().contains(&master)) else { continue };
            let mut links = Vec::new();
            for own in Part::found_in(survey, &Origin { dataset: master, range: key.range.clone() }) {
                let place = part_of(&file.area, &own.range);
                for source in files_behind(survey, &place).into_iter().filter(|&each| each != master) {
                    let mut keys =
                        [Key::behind(survey, &place, source), Key { dataset: master, parts: vec![own.clone()] }];
                    links.extend(align(&mut keys).then_some(keys));
                }
            }
            links.sort_by_key(|[source, _]| !self.streams.contains(&source.dataset));
            let Some(source) = links.first().map(|[source, _]| source.dataset) else { continue };
            for keys in links {
                match keys[0].dataset == source {
                    true => self.add(Pair { keys, lookup: Some(*index), instructions: vec![at], steers: true }),
                    false => self.parts.extend(keys.into_iter().flat_map(|key| key.parts)),
                }
            }
        }
    }

    fn add(&mut self, pair: Pair) {
        let identity = |pair: &Pair| (pair.keys[0].dataset, pair.keys[1].dataset, pair.lookup, pair.steers);
        let Some(known) = self.pairs.iter_mut().find(|known| identity(known) == identity(&pair)) else {
            return self.pairs.push(pair);
        };
        known.instructions.extend(pair.instructions);
        known.instructions.dedup();
        let [left, right] = pair.keys;
        for (left, right) in left.parts.into_iter().zip(right.parts) {
            if !known.keys[0].covers(&left.range) && !known.keys[1].covers(&right.range) {
                known.keys[0].parts.push(left);
                known.keys[1].parts.push(right);
            }
        }
    }

    pub fn instructions(&self) -> Vec<usize> {
        self.pairs.iter().flat_map(|pair| pair.instructions.clone()).collect()
    }

    /// The base with these keys in the files of a pair. Every other file of the match has each key once.
    pub fn keyed(&self, draft: &Draft, pair: &Pair, ranks: [&[Rank]; 2], change: Change) -> Scenario {
        // What a lookup asks for goes back to the files that are read in sequence.
        let is_first = |dataset| match pair.lookup {
            Some(_) => self.streams.contains(&dataset),
            None => dataset == pair.keys[0].dataset,
        };
        let all = distinct(&ranks.concat());
        let ranks_of = |dataset| match dataset == pair.keys[1].dataset {
            true => ranks[1],
            false if is_first(dataset) => ranks[0],
            false => &all[..],
        };
        let scenario = self.ranked(draft, &pair.keys, ranks_of, |dataset, _, record| change(dataset, record));
        self.answered(draft, scenario, Some(pair.keys[1].dataset))
    }

    /// The base with keys of these ranks in one file, after a change, and with all that they need to be matched.
    pub fn around(&self, draft: &Draft, key: &Key, ranks: &[Rank], change: impl Fn(usize, &mut Record)) -> Scenario {
        if self.parts.iter().all(|part| part.dataset != key.dataset) {
            return draft.with(key.dataset, ranks.len(), change);
        }
        let all = distinct(ranks);
        let ranks_of = |dataset| if dataset == key.dataset { ranks } else { &all[..] };
        let scenario = self.ranked(draft, std::slice::from_ref(key), ranks_of, |dataset, index, record| {
            if dataset == key.dataset {
                change(index, record);
            }
        });
        self.answered(draft, scenario, None)
    }

    /// Sets every key part by rank. Where an indexed file repeats a rank, only the `essential` keys repeat.
    fn ranked<'r>(
        &self,
        draft: &Draft,
        essential: &[Key],
        ranks_of: impl Fn(usize) -> &'r [Rank],
        change: impl Fn(usize, usize, &mut Record),
    ) -> Scenario {
        let mut scenario = draft.scenario();
        for dataset in self.parts.iter().map(|part| part.dataset).collect::<BTreeSet<_>>() {
            let (ranks, indexes) = (ranks_of(dataset), &draft.corpus.program.datasets[dataset].keys);
            let may_repeat = |part: &Part| {
                essential.iter().any(|key| key.dataset == dataset && key.covers(&part.range))
                    || indexes.iter().all(|key| !overlap(&key.range, &part.range))
            };
            draft.fill(&mut scenario, dataset, ranks.len(), |index, record| {
                change(dataset, index, record);
                let is_new = index == 0 || ranks[index - 1] != ranks[index];
                let parts = self.parts.iter().filter(|part| part.dataset == dataset && (is_new || may_repeat(part)));
                parts.for_each(|part| part.set(record, ranks[index]));
            });
        }
        scenario
    }

    /// Adds the records that lookups miss, so that the run gets past them. One file may be left as it is.
    fn answered(&self, draft: &Draft, mut scenario: Scenario, spared: Option<usize>) -> Scenario {
        let lookups: Vec<_> =
            self.pairs.iter().filter(|pair| pair.lookup.is_some() && Some(pair.keys[1].dataset) != spared).collect();
        for _ in 0..if lookups.is_empty() { 0 } else { MAX_ANSWERS } {
            let events = draft.corpus.trace(&scenario).events;
            let count = scenario.record_count();
            for event in events {
                let Event::Asked { at, key } = event else { continue };
                let Some(pair) = lookups.iter().find(|pair| pair.instructions.contains(&at)) else { continue };
                let (master, program) = (pair.keys[1].dataset, draft.corpus.program);
                let dataset = &program.datasets[master];
                let (Some(index), Some(records)) =
                    (pair.lookup.and_then(|index| dataset.keys.get(index)), scenario.inputs.get_mut(&dataset.channel))
                else {
                    continue;
                };
                let is_missing = records.iter().all(|record| record.get(index.range.clone()) != Some(&key));
                if let Some(mut record) = records.last().filter(|_| is_missing).cloned() {
                    let prime =
                        Part::all_in(program, &Origin { dataset: master, range: dataset.keys[0].range.clone() });
                    prime.iter().for_each(|part| part.set(&mut record, Rank::Nth(MAX_ANSWERS + records.len())));
                    Part::new(master, index.range.clone(), Format::TEXT).put(&mut record, &KeyValue::Text(key));
                    *records = arranged(dataset, [std::mem::take(records), vec![record]].concat());
                    // A miss can change all that follows it.
                    break;
                }
            }
            if scenario.record_count() == count {
                break;
            }
        }
        scenario
    }

    /// Runs one key with this many records on each side, and then another key.
    fn probe<T>(
        &self,
        survey: &Survey,
        pair: &Pair,
        watched: &[usize],
        counts: [usize; 2],
        judge: impl FnOnce(&Trace) -> T,
    ) -> T {
        let [left, right] = counts.map(|count| [vec![Rank::Nth(1); count], vec![Rank::Nth(2)]].concat());
        probe(survey.program, watched, |draft| self.keyed(draft, pair, [&left, &right], &|_, _| {}), judge)
    }

    /// For each side, whether a second record with the same key is matched too.
    fn takes_many(&self, survey: &Survey, pair: &Pair, breaks: &Breaks) -> [bool; 2] {
        [0, 1].map(|side| {
            let key = &pair.keys[side];
            if key.uniqueness(survey.program).is_some() || pair.lookup.is_some() {
                return side == 0 && key.uniqueness(survey.program).is_none();
            }
            let grouping = breaks.levels.iter().filter(|level| level.key.dataset == key.dataset && level.is_on(key));
            let watched: Vec<_> = grouping.map(|level| level.at).chain(pair.instructions.clone()).collect();
            self.probe(survey, pair, &watched, [2 - side, 1 + side], |trace| {
                let is_read = |event: &Event, index| matches!(event, Event::Read { dataset, record } if *dataset == key.dataset && *record == index);
                let mut second = trace.events.iter().skip_while(|event| !is_read(event, 1)).take_while(|event| !is_read(event, 2));
                second.any(|event| matches!(event, Event::Compared { order, values, .. } if order.is_eq() && is_first_key(key, &values[0])))
            })
        })
    }

    pub fn candidate(&self, survey: &Survey, breaks: &Breaks) -> Option<Candidate> {
        let first = self.pairs.first()?;
        let many: Vec<_> = self.pairs.iter().map(|pair| self.takes_many(survey, pair, breaks)).collect();
        let is_two_stage =
            self.pairs.iter().flat_map(|pair| &pair.keys).map(|key| key.dataset).collect::<BTreeSet<_>>().len() > 2;
        let mut levels = breaks.levels.iter().peekable();
        let subtype = match many[0] {
            _ if is_two_stage && many.contains(&[true, true]) => "two-stage-M:N",
            _ if is_two_stage && many.as_flattened().contains(&true) => "two-stage-N:1",
            _ if is_two_stage => "two-stage-1:1",
            [false, false] => "1:1",
            [true, true] => {
                let [one, more_left, more_right] = [[1, 1], [2, 1], [1, 2]]
                    .map(|counts| self.probe(survey, first, &[], counts, |trace| trace.written()));
                match (more_left > one, more_right > one) {
                    (true, true) => "M:N-to-MxN",
                    (false, true) => "M:N-to-N",
                    _ => "M:N-to-M",
                }
            }
            [true, false] if levels.peek().is_none() => "N:1",
            _ if levels.peek().is_none() => "1:N",
            _ if levels.all(|level| first.keys.iter().any(|key| level.is_on(key))) => "1:N-break-same-key",
            _ => "1:N-break-other-key",
        };
        let findings = self.pairs.iter().flat_map(|pair| {
            let [left, right] = [0, 1].map(|side| survey.name(pair.keys[side].dataset));
            let finding = match pair {
                Pair { lookup: Some(_), .. } => format!("{right} is read by a key from {left}"),
                Pair { steers: true, .. } => format!("the keys of {left} and {right} decide which is read next"),
                _ => format!("fields of {left} and {right} are compared, but that does not decide which is read next"),
            };
            pair.instructions.iter().map(move |&at| (at, finding.clone()))
        });
        Some(Candidate::new(survey.program, (Category::Matching, subtype), first.steers, findings))
    }
}

/// Whether a compared value is the first key of a probe, and not a flag or the mark for the end of a file.
fn is_first_key(key: &Key, value: &KeyValue) -> bool {
    key.parts.len() > 1
        || key.parts[0].ranked(Rank::Nth(1)) == *value
        || matches!(value, KeyValue::Text(text) if text.ends_with(b"01"))
}

fn distinct(ranks: &[Rank]) -> Vec<Rank> {
    ranks.iter().copied().collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn is_repeated(survey: &Survey, at: usize) -> bool {
    let is_called = survey.program.module_of(survey.program.statement_at(at)) > 0;
    is_called || survey.after(at + 1, &[], |_| false).contains(&at)
}

/// Pairs the parts of two keys. Keys that are divided differently become one piece of text each.
fn align(keys: &mut [Key; 2]) -> bool {
    if keys[0].parts.len() != keys[1].parts.len() {
        for key in keys.iter_mut() {
            let is_contiguous = key.parts.windows(2).all(|pair| pair[0].range.end == pair[1].range.start);
            if let [first, .., last] = &key.parts[..]
                && is_contiguous
            {
                key.parts = vec![Part::new(key.dataset, first.range.start..last.range.end, Format::TEXT)];
            }
        }
    }
    let [left, right] = keys;
    let count = left.parts.len().min(right.parts.len());
    left.parts.truncate(count);
    right.parts.truncate(count);
    left.parts.iter_mut().zip(&mut right.parts).for_each(|(left, right)| Part::align(left, right));
    count > 0
}
