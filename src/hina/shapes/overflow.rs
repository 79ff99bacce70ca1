//! The item that a counter or total runs over, and how many records that takes at least.

use std::ops::Range;

use crate::data::Format;
use crate::hina::checklist::Checklist;
use crate::hina::draft::Draft;
use crate::hina::key::{Part, Rank};
use crate::hina::survey::{Sum, Survey};
use crate::hina::trace::{Event, ceiling};
use crate::program::Function;
use crate::program::ir::{Op, Place, Value};
use crate::scenario::{Record, Scenario};
use crate::syntax::ast::Operator;

/// Past so many stores, any item is taken to be full.
const MAX_STORES: usize = 300;
/// So many records stand for one addition, and the spare ones that every plan has.
const MAX_SINGLE_STEPS: usize = 3;
/// By the template, and by the search. Many that look quick to overflow are set anew for each record.
const MAX_SUMS_TRIED: usize = 4;
const MAX_SUMS_SEARCHED: usize = 16;

/// Changes a record of a data set.
pub type Change<'a> = &'a dyn Fn(usize, &mut Record);

/// Works out the most that one record can bring a value to.
struct Bounds<'s, 'p> {
    survey: &'s Survey<'p>,
    /// The items whose stores are being followed, each with how many products lay before it.
    open: Vec<(Range<usize>, usize)>,
    stores_left: usize,
}

impl<'s, 'p> Bounds<'s, 'p> {
    fn of(survey: &'s Survey<'p>, value: &Value) -> f64 {
        Self { survey, open: Vec::new(), stores_left: MAX_STORES }.value(value, 0)
    }

    fn value(&mut self, value: &Value, products: usize) -> f64 {
        use Function::{Abs, Integer, IntegerPart, Max, Min};
        if let Some(number) = self.survey.fixed_number(value) {
            return number.to_f64().abs();
        }
        match value {
            Value::Binary(left, Operator::Add | Operator::Subtract, right) => {
                self.value(left, products) + self.value(right, products)
            }
            Value::Binary(left, Operator::Multiply, right) => {
                self.value(left, products + 1) * self.value(right, products + 1)
            }
            Value::Binary(left, Operator::Divide, right) if self.survey.fixed_number(right).is_some() => {
                self.value(left, products + 1) / self.value(right, products)
            }
            Value::Function(call) if matches!(call.function, Abs | Integer | IntegerPart | Max | Min) => {
                call.arguments.iter().map(|argument| self.value(argument, products)).fold(0.0, f64::max)
            }
            Value::Place(place) => self.place(place, products),
            _ => f64::MAX,
        }
    }

    fn place(&mut self, place: &Place, products: usize) -> f64 {
        let (survey, most) = (self.survey, place.format.precision().map_or(f64::MAX, ceiling));
        // What only goes round from total to total adds nothing new, unless it is multiplied on the way.
        if let Some((_, before)) = self.open.iter().find(|(open, _)| *open == place.range()) {
            return if *before == products { 0.0 } else { most };
        }
        self.open.push((place.range(), products));
        let mut highest = 0.0;
        // One store that can fill the item settles it.
        let is_filled = survey.stores(place).any(|at| {
            self.stores_left = self.stores_left.saturating_sub(1);
            let stored = match survey.op(at) {
                _ if self.stores_left == 0 => most,
                Op::Initialize { .. } => 0.0,
                Op::Move { source, target } if target.format != Format::Group => self.value(source, products),
                Op::Move { source: Value::Place(source), target } if source.item == target.item => 0.0,
                Op::Compute(arithmetic) => match survey.sum_at(at) {
                    Some(sum) => self.value(sum.addend, products),
                    None if matches!(arithmetic.operator, None | Some(Operator::Add | Operator::Subtract)) => {
                        self.value(&arithmetic.value, products)
                    }
                    None => most,
                },
                _ => most,
            };
            highest = stored.max(highest);
            highest >= most
        });
        self.open.pop();
        if is_filled { most } else { highest }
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

/// Whether the sum can run again before its target is set anew. If not, it only adjusts a value.
fn builds_up(survey: &Survey, sum: &Sum) -> bool {
    let is_reset = |&at: &usize| matches!(survey.op(at), Op::Move { target, .. } if target.is_fixed());
    let resets = survey.resets(sum.target).filter(is_reset).collect();
    survey.may_reach(sum.at + 1, sum.at, resets)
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
        let is_loaded = !survey.origins(sum.target).is_empty();
        let start = if is_loaded { Bounds::of(survey, &sum.target.clone().into()) } else { 0.0 };
        let records = (ceiling(format) - start) / Bounds::of(survey, sum.addend);
        let records = (records as usize).saturating_add(2);
        let can_grow = || !is_limited(survey, sum.target) && (records <= MAX_SINGLE_STEPS || builds_up(survey, sum));
        if list.beyond_limit(records).is_some() || can_grow() {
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
