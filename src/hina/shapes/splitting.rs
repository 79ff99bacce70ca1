//! Splitting: the output changes every N records.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::Decimal;
use crate::hina::catalogue::Category;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::sides::Consequences;
use crate::hina::survey::{Fork, Region, Survey, relation};
use crate::hina::trace::Event;
use crate::program::Function;
use crate::program::ir::{Check, FileAction, Op, Place, Value};
use crate::syntax::ast::{OpenMode, Operator, Relation};

pub struct Split {
    at: usize,
    size: usize,
    dataset: usize,
    /// The statements that count a record.
    counts: Vec<usize>,
}

pub fn find(survey: &Survey) -> Option<Split> {
    let ones = || survey.sums.iter().filter(|sum| sum.addend.constant_number() == Some(&Decimal::from(1)));
    let counters: FxHashSet<_> = ones().map(|sum| sum.target.range()).collect();
    let has_choice = files(survey, 0..survey.program.code.len()).len() > 1;
    let selector = |(_, op): (_, &Op)| match op {
        Op::Select { value: Value::Place(place), .. } if has_choice => Some((place.range(), true)),
        _ => None,
    };
    let selecting = survey.ops().filter_map(selector).collect();
    let mut finder = Finder { survey, consequences: Consequences::new(survey), stored: Default::default(), selecting };
    survey.forks.iter().filter(|_| !counters.is_empty()).find_map(|fork| {
        fork.checks().into_iter().find_map(|(check, side)| {
            let (counter, size, full) = finder.limit(check, side).or_else(|| finder.remainder(check, side))?;
            let is_split = size > 1
                && counters.contains(&counter.range())
                && survey.origins(counter).is_empty()
                && finder.changes_output(fork, full, counter);
            let counts = ones().filter(|sum| sum.target.range() == counter.range()).map(|sum| sum.at);
            let is_split = is_split && !counts.clone().all(|at| is_in_inner_loop(survey, at));
            let dataset = is_split.then(|| survey.streams().into_iter().find(|&each| survey.is_read_on(each)))??;
            Some(Split { at: fork.at, size, dataset, counts: counts.collect() })
        })
    })
}

/// What a loop counts that reads nothing is no records.
fn is_in_inner_loop(survey: &Survey, at: usize) -> bool {
    let mut bodies = survey.forks.iter().filter(|fork| fork.is_loop()).map(|fork| survey.sides(fork));
    let is_input = |at: usize| matches!(survey.op(at), Op::File(op) if matches!(op.action, FileAction::Read { .. }));
    let fetches =
        |&at: &usize| is_input(at) || matches!(survey.op(at), Op::Sql(_) | Op::Call { .. } | Op::Accept { .. });
    bodies.any(|[_, body]| body.contains(&at) && !body.iter().any(fetches))
}

/// The files to which some instructions write.
fn files(survey: &Survey, region: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
    region.into_iter().filter_map(|at| survey.writes(at)).collect()
}

/// A counter, the records that a test of it allows, and the side on which they are reached.
type Limit<'p> = (&'p Place, usize, usize);
/// A dividend and its divisor.
type Division<'p> = (&'p Value, &'p Value);

/// Many conditions test the same item, so the answers are kept by its bytes.
struct Finder<'s, 'p> {
    survey: &'s Survey<'p>,
    consequences: Consequences<'s, 'p>,
    stored: FxHashMap<Range<usize>, (Option<i64>, Option<Division<'p>>)>,
    /// Whether it decides which file is written, in a condition or a GO TO DEPENDING ON.
    selecting: FxHashMap<Range<usize>, bool>,
}

impl<'p> Finder<'_, 'p> {
    /// The last number that is stored in an item, and the first division whose remainder is.
    fn stored(&mut self, place: &Place) -> (Option<i64>, Option<Division<'p>>) {
        let number = |op: &Op| match op {
            Op::Move { source, .. } => Some(source.constant_number()?.to_integer()),
            Op::Initialize { .. } => Some(0),
            _ => None,
        };
        *self.stored.entry(place.extent()).or_insert_with(|| {
            let mut stores: Region = self.survey.stores(place).collect();
            stores.sort_unstable();
            let ops = || stores.iter().map(|&at| self.survey.op(at));
            (ops().rev().find_map(number), ops().find_map(division))
        })
    }

    /// For a counter that is compared with a constant.
    fn limit(&mut self, check: &'p Check, side: usize) -> Option<Limit<'p>> {
        let (counter, limit, relation) = match self.survey.fixed_number(check.right()?) {
            Some(limit) => (check.left.place()?, limit, relation(check)?),
            None => (check.right()?.place()?, self.survey.fixed_number(&check.left)?, relation(check)?.mirrored()),
        };
        let (relation, full) =
            if relation.holds(Ordering::Less) { (relation.negated(), 1 - side) } else { (relation, side) };
        // The last store in the source is the one between two batches; an earlier one may only start the run.
        let start = self.stored(counter).0.unwrap_or(1);
        let size = limit.to_integer().saturating_add(i64::from(relation == Relation::Greater)).saturating_sub(start);
        Some((counter, usize::try_from(size).ok()?, full))
    }

    /// For a test that the remainder of a counter has some value.
    fn remainder(&mut self, check: &'p Check, side: usize) -> Option<Limit<'p>> {
        let full = match relation(check)? {
            Relation::Equal => side,
            _ => 1 - side,
        };
        let (counter, size) = modulo(&check.left).or_else(|| self.stored(check.left.place()?).1)?;
        Some((counter.place()?, usize::try_from(self.survey.fixed_number(size)?.to_integer()).ok()?, full))
    }

    /// A new page of the same file is no change of output.
    fn changes_output(&mut self, fork: &Fork, full: usize, counter: &Place) -> bool {
        let survey = self.survey;
        let files = |region: &[usize]| files(survey, region.iter().copied());
        let routes = |sides: &[Region; 2]| {
            let [a, b] = sides.each_ref().map(|side| files(side));
            !a.is_empty() && !b.is_empty() && a.is_disjoint(&b)
        };
        let sides = survey.sides(fork);
        let when_full = self.consequences.with(&sides[full]).unwrap_or_default();
        let has = |wanted: fn(&FileAction) -> bool| {
            when_full.iter().any(|&at| matches!(survey.op(at), Op::File(op) if wanted(&op.action)))
        };
        let reopens = has(|action| matches!(action, FileAction::Close { .. }))
            && has(|action| matches!(action, FileAction::Open(OpenMode::Output | OpenMode::Extend)));
        if fork.is_loop() {
            let copies = sides[1].iter().any(|&at| survey.reads(at).is_some()) && !files(&sides[1]).is_empty();
            return copies && (reopens || routes(&sides));
        }
        let selects_file = |place: &Place| {
            let selects = || survey.tests(place).any(|fork| routes(&survey.sides(&fork)));
            place.range() != counter.range() && *self.selecting.entry(place.range()).or_insert_with(selects)
        };
        let goes_on = !when_full.iter().any(|&at| matches!(survey.op(at), Op::Stop | Op::Return { .. }));
        let mut changed = when_full
            .iter()
            .filter(|&&at| !matches!(survey.op(at), Op::File(_)))
            .flat_map(|&at| survey.op(at).targets(survey.program));
        reopens || goes_on && (routes(&sides) || changed.any(selects_file))
    }
}

fn modulo(value: &Value) -> Option<Division<'_>> {
    match value {
        Value::Function(call) if call.function == Function::Mod => {
            Some((call.arguments.first()?, call.arguments.get(1)?))
        }
        _ => None,
    }
}

fn division(op: &Op) -> Option<Division<'_>> {
    let Op::Compute(arithmetic) = op else { return None };
    match &arithmetic.value {
        Value::Binary(left, Operator::Divide, right) if arithmetic.remainder.is_some() => Some((left, right)),
        value => modulo(value),
    }
}

impl Split {
    pub fn candidate(&self, survey: &Survey) -> Candidate {
        let findings = [
            (self.at, format!("the output changes after {} records", self.size)),
            (self.counts[0], "the records are counted".into()),
        ];
        Candidate::new(survey.program, (Category::Splitting, &self.size.to_string()), true, findings)
    }

    pub fn require(&self, survey: &Survey, list: &mut Checklist) {
        let Self { at, size, dataset, .. } = *self;
        list.watch(self.counts.clone());
        let twice = size.saturating_mul(2);
        for (number, count) in (1..).zip([0, 1, size - 1, size, size + 1, twice - 1, twice, twice.saturating_add(1)]) {
            let (counts, exemption) = (self.counts.clone(), list.beyond_limit(count));
            let description = format!("{} has {count} records to split by {size}", survey.name(dataset));
            list.add(survey.program, &format!("SP-B{number:03}"), at, description)
                .unless(exemption)
                .when(move |trace| {
                    // A batch that something else cuts short does not try the limit.
                    let fills = |event: &Event| matches!(event, Event::Stored { at, value, .. } if counts.contains(at) && *value >= count.min(size) as f64);
                    let (records, counted) = (trace.records(dataset).len(), trace.count(&counts));
                    // A program may stop, or stop counting, once its last output is full.
                    (counted == count || records == count && counted >= size && counted % size <= 1) && (count == 0 || trace.events.iter().any(fills))
                })
                .by(move |draft| [count, count + 1].map(|count| draft.with(dataset, count, |_, _| {})).into());
        }
    }
}
