//! SORT and MERGE.

use std::cmp::Ordering;

use super::matching::files_behind;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::key::{Key, Rank};
use crate::hina::survey::Survey;
use crate::program::ir::{FileAction, Op, Place};

fn sorts<'p>(survey: &Survey<'p>) -> impl Iterator<Item = (usize, &'p [(Place, bool)])> {
    survey.ops().filter_map(|(at, op)| match op {
        Op::File(op) => match &op.action {
            FileAction::Sort { keys, .. } => Some((at, &keys[..])),
            _ => None,
        },
        _ => None,
    })
}

pub fn candidate(survey: &Survey) -> Option<Candidate> {
    let findings: Vec<_> = sorts(survey).map(|(at, _)| (at, "records are put in key order".into())).collect();
    super::internal(survey, &survey.word(findings.first()?.0, 0).to_lowercase(), findings)
}

pub fn require(survey: &Survey, list: &mut Checklist) {
    for (at, places) in sorts(survey) {
        let Some((major, ascends)) = places.first() else { continue };
        let (files, ascends) = (files_behind(survey, major), *ascends);
        let keys_of = |places: &[(Place, bool)]| -> Vec<Key> {
            let key = |dataset| Key {
                dataset,
                parts: places.iter().flat_map(|(place, _)| Key::behind(survey, place, dataset).parts).collect(),
            };
            files.iter().copied().map(key).collect()
        };
        let onward = if ascends { Ordering::Less } else { Ordering::Greater };
        let cases = [
            ("IN-S001", "the records to sort are already in order", onward),
            ("IN-S002", "the records to sort are in reverse order", onward.reverse()),
            ("IN-S003", "different records to sort have equal keys", Ordering::Equal),
        ];
        for (id, description, order) in cases {
            let keys = keys_of(if order.is_eq() { places } else { &places[..1] });
            let is_indexed = |key: &Key| !survey.program.datasets[key.dataset].keys.is_empty();
            let is_fixed = |key: &Key| {
                is_indexed(key)
                    && key.parts.first().is_some_and(|part| {
                        part.range.start == survey.program.datasets[key.dataset].keys[0].range.start
                    })
            };
            let built = keys.clone();
            list.add(survey.program, id, at, description)
                .unless(keys.is_empty().then_some("the sort key is no copy of an input field"))
                .unless(
                    (survey.word(at, 0) == "MERGE" && order == onward.reverse())
                        .then_some("MERGE is defined only for inputs that are in order"),
                )
                .unless(
                    (order.is_gt() && keys.iter().all(is_fixed)).then_some("an indexed file is always in key order"),
                )
                .unless(keys.first().and_then(|key| key.uniqueness(survey.program)).filter(|_| order.is_eq()))
                .when(move |trace| {
                    let is_shown = |key: &Key| {
                        let values = key.values(trace.program, trace.scenario);
                        values.len() >= 3
                            && trace.read_all(key.dataset)
                            && values.windows(2).all(|pair| pair[0].cmp(&pair[1]) == order)
                    };
                    trace.ran(&[at]) && keys.iter().any(is_shown)
                })
                .by(move |draft| {
                    let mut scenario = draft.scenario();
                    for (file, key) in built.iter().enumerate() {
                        draft.fill(&mut scenario, key.dataset, 3, |index, record| {
                            let step = 2 * index + file % 2;
                            key.set(
                                record,
                                Rank::Nth(if order.is_eq() {
                                    1
                                } else if order.is_lt() {
                                    1 + step
                                } else {
                                    7 - step
                                }),
                            );
                        });
                    }
                    vec![scenario]
                });
        }
    }
}
