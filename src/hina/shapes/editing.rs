//! Editing: one record in, one reshaped record out.

use super::matching::files_behind;
use crate::data::{Decimal, Format};
use crate::hina::catalogue::Category;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::key::{Key, KeyValue, Part, Rank};
use crate::hina::survey::{Fork, Survey, overlap};
use crate::program::Origin;
use crate::program::ir::{Op, Place, Value};
use crate::syntax::ast::{Operator, Organization};

/// The first statement that puts out bytes of a file that is read in sequence, and that file.
fn copy_out(survey: &Survey) -> Option<(usize, usize)> {
    let streams = survey.streams();
    let source = |places: Vec<&Place>| {
        let files = places.into_iter().flat_map(|place| files_behind(survey, place));
        // Of several files, the earlier ones are tables and control cards.
        files.filter(|each| streams.contains(each)).max()
    };
    let written = |(at, _)| Some((at, source(vec![&survey.program.files[survey.writes(at)?].area])?));
    let shown = |(at, op): (usize, &Op)| match op {
        Op::Display { values, .. } => Some((at, source(values.iter().flat_map(Value::places).collect())?)),
        _ => None,
    };
    survey.ops().find_map(written).or_else(|| survey.ops().find_map(shown))
}

/// Whether a decision does no more than choose the records that are written.
pub fn is_filter(survey: &Survey, fork: &Fork) -> bool {
    let [a, b] = survey.own_sides(fork).each_ref().map(|side| survey.writing().is_in(side));
    a != b
}

/// An input field that UNSTRING cuts at a delimiter.
#[derive(Clone)]
struct Delimited {
    at: usize,
    field: Part,
    delimiter: u8,
    widths: Vec<usize>,
}

fn delimited(survey: &Survey) -> Option<Delimited> {
    survey.ops().find_map(|(at, op)| {
        let Op::Unstring(unstring) = op else { return None };
        let &[delimiter] = survey.fixed_bytes(&unstring.delimiters.first()?.0)? else { return None };
        let Origin { dataset, range } = survey.origins(unstring.source.place()?).first()?.clone();
        let widths: Vec<_> = unstring.receivers.iter().filter_map(|each| Some(each.target.place()?.length)).collect();
        let is_list = delimiter != b' ' && widths.len() > 1 && survey.streams().contains(&dataset);
        is_list.then(|| Delimited { at, field: Part::new(dataset, range, Format::TEXT), delimiter, widths })
    })
}

fn recoding(survey: &Survey) -> Option<usize> {
    let is_table = |bytes: &[u8]| bytes.iter().filter(|byte| (0xC1..=0xF9).contains(*byte)).count() >= 10;
    (0..survey.program.code.len()).find(|&at| {
        matches!(survey.op(at), Op::Inspect(inspect) if !inspect.replacing.is_empty())
            && survey.op(at).operands().into_iter().filter_map(|value| survey.fixed_bytes(value)).any(is_table)
    })
}

pub fn candidate(survey: &Survey, choices: &[Fork]) -> Option<Candidate> {
    let (at, dataset) = copy_out(survey)?;
    let (subtype, special) = if let Some(at) = recoding(survey) {
        ("ascii-ebcdic", Some((at, "bytes are translated to or from EBCDIC")))
    } else if let Some(list) = delimited(survey) {
        let has_lines = survey.program.datasets[list.field.dataset].organization == Organization::LineSequential;
        (
            if has_lines { "csv-with-line-ends" } else { "csv-without-line-ends" },
            Some((list.at, "a record is cut at its delimiters")),
        )
    } else if let Some(fork) = choices.iter().find(|fork| is_filter(survey, fork)) {
        ("extraction", Some((fork.at, "an input value decides whether a record is written")))
    } else {
        ("get-put", None)
    };
    let copied = (at, format!("fields of {} are put out", survey.name(dataset)));
    let findings = special.map(|(at, finding)| (at, finding.to_owned())).into_iter().chain([copied]);
    Some(Candidate::new(survey.program, (Category::Editing, subtype), true, findings))
}

/// The input bytes that end up in a divisor or a subscript, where an extreme value has no defined result.
fn delicate(survey: &Survey) -> Vec<Origin> {
    let mut places = Vec::new();
    for (_, op) in survey.ops() {
        let values = op.operands().into_iter().flat_map(Value::parts);
        for value in values {
            match value {
                Value::Binary(_, Operator::Divide, divisor) => places.extend(divisor.places()),
                Value::Place(place) => places.extend(place.selectors()),
                _ => {}
            }
        }
        places.extend(op.targets(survey.program).into_iter().flat_map(Place::selectors));
        if let Op::Compute(arithmetic) = op
            && arithmetic.operator == Some(Operator::Divide)
        {
            places.extend(arithmetic.value.places());
        }
    }
    places.sort_by_key(|place| (place.address, place.length));
    places.dedup_by_key(|place| place.range());
    places.into_iter().flat_map(|place| survey.sources([place])).collect()
}

pub fn require(survey: &Survey, list: &mut Checklist) {
    let Some((at, dataset)) = copy_out(survey) else { return };
    let (program, delimited) = (survey.program, delimited(survey));
    let described = &program.datasets[dataset];
    let mut spared: Vec<_> =
        delicate(survey).into_iter().filter(|each| each.dataset == dataset).map(|each| each.range).collect();
    spared.extend(described.layout.counters().iter().map(|(field, ..)| field.range()));
    spared.extend(delimited.iter().filter(|each| each.field.dataset == dataset).map(|each| each.field.range.clone()));
    // Text that another layout reads as a number would stop being one.
    let mut parts = Part::all_in(program, &Origin { dataset, range: 0..described.max_length() });
    parts.retain(|part| {
        let origin = Origin { dataset, range: part.range.clone() };
        let here = || survey.fields_in(&origin);
        let is_ambiguous = here().any(|field| {
            field.format.number().is_some() && (field.range() != part.range || field.format != part.format)
        });
        let is_named = here().any(|field| field.range() == part.range && !field.is_filler());
        is_named && !is_ambiguous && !spared.iter().any(|each| overlap(each, &part.range))
    });
    type Extreme = fn(&Part) -> Option<KeyValue>;
    let extremes: [(_, _, _, Extreme); 5] = [
        ("ED-B001", "text", "blank", |part| {
            matches!(part.format, Format::Text { .. }).then(|| part.ranked(Rank::Blank))
        }),
        ("ED-B002", "text", "full", |part| {
            matches!(part.format, Format::Text { .. })
                .then(|| KeyValue::Text((b'A'..=b'Z').cycle().take(part.range.len()).collect()))
        }),
        ("ED-B003", "numeric", "zero", |part| part.format.number().map(|_| part.ranked(Rank::Nth(0)))),
        ("ED-B004", "signed", "negative", |part| {
            part.format
                .number()
                .filter(|each| each.signed)
                .map(|each| KeyValue::Number(Decimal::new(-1, each.scale.into())))
        }),
        ("ED-B005", "numeric", "at its maximum", |part| {
            part.format.number().filter(|each| !each.is_floating()).map(|_| part.ranked(Rank::Nines))
        }),
    ];
    for (id, kind, state, extreme) in extremes {
        let wanted: Vec<_> = parts.iter().filter_map(|part| Some((part.clone(), extreme(part)?))).collect();
        let built = wanted.clone();
        list.add(program, id, at, format!("each {kind} field of {} is {state} in some record", survey.name(dataset)))
            .unless(wanted.is_empty().then(|| format!("the record has no {kind} field that is free to be so")))
            .when(move |trace| {
                let is_like = |part: &Part, value: &KeyValue, wanted: &KeyValue| match (value, wanted) {
                    (KeyValue::Text(text), KeyValue::Text(wanted)) => {
                        text.len() == wanted.len() && part.format.number().is_none()
                    }
                    (KeyValue::Number(number), KeyValue::Number(wanted)) => {
                        number == wanted || number.is_negative() && wanted.is_negative()
                    }
                    _ => false,
                };
                wanted.iter().all(|(part, wanted)| {
                    trace.records_read(dataset).iter().any(|record| is_like(part, &part.value(record), wanted))
                })
            })
            .by(move |draft| {
                let one_by_one =
                    draft.with(dataset, built.len(), |index, record| built[index].0.put(record, &built[index].1));
                vec![
                    one_by_one,
                    draft.with(dataset, 1, |_, record| built.iter().for_each(|(part, value)| part.put(record, value))),
                ]
            });
    }
    delimited.into_iter().for_each(|each| each.require(survey, list));
}

impl Delimited {
    fn require(self, survey: &Survey, list: &mut Checklist) {
        let count = self.widths.len();
        type Holds = fn(&[usize], &[usize]) -> bool;
        let cases: [(_, _, Vec<usize>, Holds); 4] = [
            ("ED-A001", "a delimiter is missing", vec![1; count - 1], |pieces, widths| {
                pieces.len() == widths.len() - 1 && pieces[0] > 0
            }),
            ("ED-A002", "there is a delimiter too many", vec![1; count + 1], |pieces, widths| {
                pieces.len() > widths.len()
            }),
            ("ED-B006", "every piece between delimiters is empty", vec![0; count], |pieces, widths| {
                pieces.len() == widths.len() && pieces.iter().all(|&each| each == 0)
            }),
            ("ED-B007", "every piece between delimiters fills its field", self.widths.clone(), |pieces, widths| {
                pieces == widths
            }),
        ];
        for (id, description, lengths, holds) in cases {
            let text = lengths
                .iter()
                .map(|&length| (b'1'..=b'9').cycle().take(length).collect::<Vec<_>>())
                .collect::<Vec<_>>()
                .join(&self.delimiter);
            let (judged, key) = (self.clone(), Key { dataset: self.field.dataset, parts: vec![self.field.clone()] });
            list.add(survey.program, id, self.at, description)
                .unless((text.len() > self.field.range.len()).then_some("the record is too short for that"))
                .when(move |trace| {
                    trace.records_read(judged.field.dataset).iter().any(|record| {
                        let pieces = crate::data::trim_spaces(judged.field.bytes(record))
                            .split(|&byte| byte == judged.delimiter);
                        holds(&pieces.map(<[u8]>::len).collect::<Vec<_>>(), &judged.widths)
                    })
                })
                .by(move |draft| {
                    // After an ordinary record, a piece that is missing shows what the last one left behind.
                    let last_of = |count| {
                        draft.with(key.dataset, count, |index, record| {
                            if index + 1 == count {
                                key.parts[0].put(record, &KeyValue::Text(text.clone()));
                            }
                        })
                    };
                    vec![last_of(2), last_of(1)]
                });
        }
    }
}
