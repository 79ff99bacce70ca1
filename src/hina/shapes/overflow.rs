//! The item that a counter or total runs over, and how many records that takes at least.

use crate::data::Format;
use crate::hina::checklist::Checklist;
use crate::hina::draft::Draft;
use crate::hina::key::{Part, Rank};
use crate::hina::survey::{Sum, Survey};
use crate::hina::trace::{Event, ceiling};
use crate::program::ir::{Op, Place, Value};
use crate::scenario::{Record, Scenario};
use crate::syntax::ast::Operator;

const MAX_DEPTH: usize = 5;
/// By the template, and by the search. Many that look quick to overflow are set anew for each record.
const MAX_SUMS_TRIED: usize = 4;
const MAX_SUMS_SEARCHED: usize = 16;

/// Changes a record of a data set.
pub type Change<'a> = &'a dyn Fn(usize, &mut Record);

/// The most that one record can bring a value to.
fn bound<'p>(survey: &Survey<'p>, value: &'p Value, depth: usize) -> f64 {
    if let Some(number) = survey.fixed_number(value) {
        return number.to_f64().abs();
    }
    match value {
        Value::Binary(left, operator, right) => {
            let [most_left, most_right] = [left, right].map(|side| bound(survey, side, depth));
            match operator {
                Operator::Add | Operator::Subtract => most_left + most_right,
                Operator::Multiply => most_left * most_right,
                Operator::Divide if survey.fixed_number(right).is_some() => most_left / most_right,
                _ => f64::MAX,
            }
        }
        Value::Place(place) => {
            let most = place.format.precision().map_or(f64::MAX, ceiling);
            let stored = |at| match survey.op(at) {
                _ if depth == MAX_DEPTH => most,
                Op::Initialize { .. } => 0.0,
                Op::Move { source, target } if target.format != Format::Group => bound(survey, source, depth + 1),
                Op::Compute(arithmetic) => match survey.sum_at(at) {
                    Some(sum) => bound(survey, sum.addend, depth + 1),
                    None if arithmetic.operator.is_none() => bound(survey, &arithmetic.value, depth + 1),
                    None => most,
                },
                _ => most,
            };
            let mut highest = 0.0;
            // One store that can fill the item settles it.
            let is_filled = survey.stores(place).any(|at| {
                highest = stored(at).max(highest);
                highest >= most
            });
            if is_filled { most } else { highest }
        }
        _ => f64::MAX,
    }
}

/// Whether the program keeps an item within a limit of its own, as it does a line count or a subscript.
fn is_limited(survey: &Survey, place: &Place) -> bool {
    let mut checks = survey.tests(place).flat_map(|fork| fork.checks());
    let is_compared = checks.any(|(check, _)| {
        let operands: Vec<_> = check.right().into_iter().chain([&check.left]).collect();
        operands.iter().flat_map(|each| each.places()).any(|each| each.range() == place.range())
            && !operands.iter().any(|each| each.constant_number().is_some_and(|number| number.is_zero()))
    });
    let selects = |(_, op): (usize, &Op)| {
        let places = op.operands().into_iter().flat_map(Value::places).chain(op.targets(survey.program));
        places.flat_map(Place::selectors).any(|each| each.range() == place.range())
    };
    is_compared || survey.ops().any(selects)
}

/// `files` makes scenarios in which a sum takes in a number of records, each after a change.
pub fn require<'p>(
    survey: &Survey<'p>,
    list: &mut Checklist,
    (id, description, at): (&str, &str, usize),
    sums: Vec<&Sum<'p>>,
    files: impl Fn(&Draft, usize, Change) -> Vec<Scenario> + Send + Sync + 'static,
) {
    let watched: Vec<_> = sums.iter().map(|sum| sum.at).collect();
    let mut plans = Vec::new();
    for sum in sums {
        let Some(format) = sum.target.format.number().filter(|format| !format.is_floating()) else { continue };
        let starts_full = !survey.origins(sum.target).is_empty();
        let records = if starts_full { 1.0 } else { ceiling(format) / bound(survey, sum.addend, 0) };
        let records = (records as usize).saturating_add(2);
        if list.beyond_limit(records).is_some() || !is_limited(survey, sum.target) {
            let sources = survey.sources(sum.addend.places().into_iter().chain([sum.target]));
            let parts = sources.iter().flat_map(|origin| Part::found_in(survey, origin));
            plans.push((records, sum.at, parts.filter(|part| part.format.number().is_some()).collect::<Vec<_>>()));
        }
    }
    plans.sort_by_key(|(records, ..)| *records);
    let limit = list.record_limit;
    let within_limit = plans.iter().filter(|(records, ..)| *records <= limit).map(|&(_, at, _)| at);
    let within_limit = within_limit.take(MAX_SUMS_SEARCHED).collect();
    plans.truncate(MAX_SUMS_TRIED);
    let exemption = match plans.first() {
        Some((records, ..)) => list.beyond_limit(*records),
        None => Some("the program keeps no sum that can grow without a limit".into()),
    };
    list.watch(watched.clone());
    let item = list.add(survey.program, id, plans.first().map_or(at, |plan| plan.1), description);
    item.sums = within_limit;
    item.unless(exemption)
        .when(move |trace| {
            trace
                .events
                .iter()
                .any(|event| matches!(event, Event::Stored { at, overflows: true, .. } if watched.contains(at)))
        })
        .by(move |draft| {
            let mut scenarios = Vec::new();
            for (records, _, parts) in plans.iter().filter(|(records, ..)| *records <= limit) {
                // A factor such as a discount makes the sum smaller, so each field is also left alone in turn.
                let spared = (0..parts.len()).filter(|_| parts.len() > 1 && *records < 100).take(MAX_SUMS_TRIED);
                for (spared, count) in
                    [(usize::MAX, *records)].into_iter().chain(spared.map(|each| (each, records * 3)))
                {
                    scenarios.extend(files(draft, count, &|dataset, record| {
                        let raised = parts
                            .iter()
                            .enumerate()
                            .filter(|(index, part)| part.dataset == dataset && *index != spared);
                        raised.for_each(|(_, part)| part.set(record, Rank::Nines));
                    }));
                }
            }
            scenarios
        });
}
