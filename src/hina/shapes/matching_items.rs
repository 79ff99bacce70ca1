//! The patterns of keys that two matched files must show.

use std::sync::Arc;

use super::matching::{Matching, Pair, is_repeated};
use super::overflow;
use crate::hina::checklist::{Checklist, Item};
use crate::hina::key::{KeyValue, Rank};
use crate::hina::survey::Survey;
use crate::hina::trace::{Event, Trace};
use crate::scenario::Record;

type Value = Vec<KeyValue>;

/// The keys on the two sides of a pair in one run. In a lookup, the first side is what the program asked for.
struct Sides {
    keys: [Vec<Value>; 2],
    read: [usize; 2],
}

impl Sides {
    /// Absent when the keys never met, or are out of order.
    fn of(pair: &Pair, trace: &Trace) -> Option<Self> {
        let sides = match pair.lookup {
            None => Self {
                keys: pair.keys.each_ref().map(|key| key.values(trace.program, trace.scenario)),
                read: pair.keys.each_ref().map(|key| trace.read[key.dataset]),
            },
            Some(index) => {
                let asked = trace.events.iter().filter_map(|event| match event {
                    Event::Asked { at, key } if pair.instructions.contains(at) => Some(&key[..]),
                    _ => None,
                });
                let master = pair.keys[1].dataset;
                let range = &trace.program.datasets[master].keys.get(index)?.range;
                let held = trace.records(master).iter().filter_map(|record| record.get(range.clone()));
                let sorted = |mut keys: Vec<&[u8]>| {
                    keys.sort_unstable();
                    keys.into_iter().map(|key| vec![KeyValue::Text(key.to_vec())]).collect()
                };
                Self { keys: [sorted(asked.collect()), sorted(held.collect())], read: [usize::MAX; 2] }
            }
        };
        (trace.ran(&pair.instructions) && sides.keys.iter().all(|keys| keys.is_sorted())).then_some(sides)
    }

    fn count(&self, side: usize, key: &Value) -> usize {
        self.keys[side].partition_point(|each| each <= key) - self.keys[side].partition_point(|each| each < key)
    }

    /// Whether a side has a key of some kind, and the program got as far as that key.
    fn has(&self, side: usize, is_wanted: impl Fn(&Value) -> bool) -> bool {
        let is_reached =
            |key| [0, 1].iter().all(|&each| self.read[each] >= self.keys[each].partition_point(|other| other < key));
        self.keys[side].iter().any(|key| is_wanted(key) && is_reached(key))
    }
}

struct Writer<'a> {
    survey: &'a Survey<'a>,
    matching: Arc<Matching>,
    pair: Arc<Pair>,
    list: &'a mut Checklist,
}

impl Writer<'_> {
    /// An item whose template puts `own` keys on one side and `other` keys on the other.
    fn item(&mut self, id: &str, description: String, side: usize, [own, other]: [Vec<Rank>; 2]) -> &mut Item {
        let (matching, pair) = (self.matching.clone(), self.pair.clone());
        let ranks = if side == 0 { [own, other] } else { [other, own] };
        self.list
            .add(self.survey.program, id, pair.instructions[0], description)
            .by(move |draft| vec![matching.keyed(draft, &pair, [&ranks[0], &ranks[1]], &|_, _| {})])
    }

    fn pattern(
        &mut self,
        id: &str,
        description: String,
        side: usize,
        keys: [&[usize]; 2],
        holds: impl Fn(&Sides) -> bool + Send + Sync + 'static,
    ) -> &mut Item {
        let pair = self.pair.clone();
        self.item(id, description, side, keys.map(ranks))
            .when(move |trace| Sides::of(&pair, trace).is_some_and(|sides| holds(&sides)))
    }

    fn all(&mut self) {
        let (survey, pair) = (self.survey, self.pair.clone());
        let names = pair.keys.each_ref().map(|key| survey.name(key.dataset));
        let both = format!("{} and {}", names[0], names[1]);
        let is_once = pair.lookup.is_some() && !pair.instructions.iter().any(|&at| is_repeated(survey, at));
        let once = is_once.then(|| format!("{} is read only once", names[1]));
        let least = if is_once { 1 } else { 2 };
        self.pattern(
            "MT-N001",
            format!("all keys of {both} match 1:1"),
            0,
            [&[1, 2][..least], &[1, 2][..least]],
            move |sides| {
                let mut asked = sides.keys[0].clone();
                // A lookup may ask twice for the key of one record.
                asked.dedup_by(|a, b| a == b && sides.read[0] == usize::MAX);
                let is_distinct = asked.windows(2).all(|pair| pair[0] != pair[1]);
                asked.len() >= least
                    && is_distinct
                    && asked == sides.keys[1]
                    && sides.has(0, |key| Some(key) == asked.last())
            },
        );
        self.pattern("MT-N002", format!("{both} have at least 3 records each"), 0, [&[1, 2, 3]; 2], |sides| {
            sides.keys.iter().all(|keys| keys.len() >= 3) && sides.read.iter().all(|&read| read >= 3)
        })
        .unless(once.clone());
        let mut unique = pair.keys.each_ref().map(|key| key.uniqueness(survey.program));
        if let Some(index) = pair.lookup {
            let is_unique = !survey.program.datasets[pair.keys[1].dataset].keys[index].allows_duplicates;
            unique[0] = once.or(unique[0].take().filter(|_| survey.streams().contains(&pair.keys[0].dataset)));
            unique[1] = is_unique.then(|| format!("{} is indexed on this key, which allows no duplicates", names[1]));
        }
        for (side, id) in [(1, "MT-N003"), (0, "MT-N004")] {
            let description = format!("one record of {} meets several of {}", names[1 - side], names[side]);
            let pair = pair.clone();
            self.item(id, description, side, [ranks(&[1, 2, 2, 2]), ranks(&[1, 2])])
                .when(move |trace| {
                    // A program may look a key up only when it changes.
                    let asking = &pair.keys[0];
                    let repeats = |records: &[Record]| {
                        records.windows(2).any(|two| asking.value(&two[0]) == asking.value(&two[1]))
                    };
                    let is_reused = side == 0 && pair.lookup.is_some() && repeats(trace.records_read(asking.dataset));
                    Sides::of(&pair, trace).is_some_and(|sides| {
                        sides.has(side, |key| {
                            (sides.count(side, key) > 1 || is_reused) && sides.count(1 - side, key) == 1
                        })
                    })
                })
                .unless(unique[side].clone());
        }
        self.pattern("MT-A001", format!("{both} both have the same key twice"), 0, [&[1, 2, 2, 3]; 2], |sides| {
            sides.has(0, |key| sides.count(0, key) > 1 && sides.count(1, key) > 1)
        })
        .unless(unique[0].clone().or(unique[1].clone()));
        for side in [0, 1] {
            self.unmatched(side, &names[side]);
            self.ends(side, &names[side]);
        }
        self.extremes();
    }

    fn unmatched(&mut self, side: usize, name: &str) {
        let cases: [(_, [&[usize]; 2], _); 3] = [
            ("start", [&[1, 2, 3], &[2, 3]], [false, true]),
            ("middle", [&[1, 2, 3], &[1, 3]], [true, true]),
            ("end", [&[1, 2, 3], &[1, 2]], [true, false]),
        ];
        for (number, (position, mut keys, has_neighbour)) in (2 + 3 * side..).zip(cases) {
            let is_once =
                self.pair.lookup.is_some() && !self.pair.instructions.iter().any(|&at| is_repeated(self.survey, at));
            if is_once {
                keys = if side == 0 { [&keys[0][number - 2..][..1], keys[1]] } else { [keys[0], &keys[1][..1]] };
            }
            let description = format!("a key is only in {name}, at the {position}");
            self.pattern(&format!("MT-A{number:03}"), description, side, keys, move |sides| {
                let other = &sides.keys[1 - side];
                let neighbours = |key: &Value| {
                    [other.first().is_some_and(|each| each < key), other.last().is_some_and(|each| each > key)]
                };
                sides.has(side, |key| sides.count(1 - side, key) == 0 && neighbours(key) == has_neighbour)
            })
            .unless((is_once && side == 1 && position == "middle").then_some("only one key is asked for"));
        }
    }

    fn ends(&mut self, side: usize, name: &str) {
        let pair = self.pair.clone();
        let (own, other) = (pair.keys[side].dataset, pair.keys[1 - side].dataset);
        let is_lookup = pair.lookup.is_some();
        self.item(&format!("MT-A{:03}", 8 + side), format!("only {name} is empty"), side, [ranks(&[]), ranks(&[1, 2])])
            .when(move |trace| {
                let is_asked = !is_lookup || side == 0 || trace.ran(&pair.instructions);
                trace.records(own).is_empty() && !trace.records(other).is_empty() && is_asked
            });
        if is_lookup && side == 0 && !self.survey.streams().contains(&own) {
            // That item belongs to the lookup that reads this file.
            self.list.items.pop();
        }
        let description = format!("{name} ends while the other file has two records to go");
        self.pattern(&format!("MT-A{:03}", 10 + side), description, side, [&[1, 2], &[1, 2, 3, 4]], move |sides| {
            let (own, other) = (&sides.keys[side], &sides.keys[1 - side]);
            let last = own.last().filter(|&last| other.iter().filter(|&key| key > last).count() >= 2);
            sides.has(side, |key| Some(key) == last)
        })
        .unless(is_lookup.then_some("a file that is read by key has no end"));
    }

    fn extremes(&mut self) {
        let key = self.pair.keys[0].clone();
        if !self.survey.streams().contains(&key.dataset) {
            return;
        }
        let is_number = key.parts.iter().all(|part| part.format.number().is_some());
        for (id, word, rank) in [
            ("MT-B001", "blank", Rank::Blank),
            ("MT-B002", "all zeros", Rank::Nth(0)),
            ("MT-B003", "all nines", Rank::Nines),
        ] {
            let mut keys = vec![rank, Rank::Nth(1)];
            keys.sort();
            let (key, wanted): (_, Value) = (key.clone(), key.parts.iter().map(|part| part.ranked(rank)).collect());
            let description = format!("a key of {} is {word}", self.survey.name(key.dataset));
            self.item(id, description, 0, [keys.clone(), keys])
                .when(move |trace| trace.records_read(key.dataset).iter().any(|record| key.value(record) == wanted))
                .unless((is_number && rank == Rank::Blank).then_some("the key is a number"));
        }
    }
}

fn ranks(numbers: &[usize]) -> Vec<Rank> {
    numbers.iter().map(|&number| Rank::Nth(number)).collect()
}

pub fn require(survey: &Survey, matching: &Matching, list: &mut Checklist) {
    let shared = Arc::new(matching.clone());
    for pair in &matching.pairs {
        list.watch(pair.instructions.clone());
        Writer { survey, matching: shared.clone(), pair: Arc::new(pair.clone()), list }.all();
    }
    let Some(pair) = matching.pairs.first().cloned() else { return };
    let item = ("MT-B004", "a counter or total overflows", pair.instructions[0]);
    overflow::require(survey, list, item, survey.sums.iter().collect(), move |draft, count, change| {
        let (same, distinct) = (vec![Rank::Nth(1); count], (1..=count).map(Rank::Nth).collect::<Vec<_>>());
        let patterns: [[&[Rank]; 2]; 5] =
            [[&same[..1], &same], [&same, &same[..1]], [&distinct, &distinct], [&distinct, &[]], [&[], &distinct]];
        patterns.map(|ranks| shared.keyed(draft, &pair, ranks, change)).into()
    });
}
