//! Validation: class and range tests send a record to an error output.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::key_break::Breaks;
use crate::data::{Format, trim_spaces};
use crate::hina::catalogue::Category;
use crate::hina::checklist::Checklist;
use crate::hina::classify::Candidate;
use crate::hina::draft::{Corpus, Draft, Pick};
use crate::hina::key::{Key, KeyValue, Part, Rank};
use crate::hina::sides::Consequences;
use crate::hina::survey::{Fork, Region, Survey, overlap};
use crate::hina::trace::{Event, Trace};
use crate::program::ir::{Check, Class, Op, Place, Test, Value};
use crate::program::{Origin, OutcomeId};
use crate::scenario::{Record, Scenario};

/// How many passing and failing records a template crosses.
const MAX_EXAMPLES: usize = 4;
/// In Shift-JIS.
const FULL_WIDTH_KANJI: &[u8] = b"\x8E\x52";
const HALF_WIDTH_KANA: u8 = 0xB1;

#[derive(Clone)]
struct Rule {
    at: usize,
    side: usize,
    fails: OutcomeId,
    fields: Vec<Origin>,
    /// The addresses that it tests, and those at which it leaves a message when it fails.
    tested: Vec<usize>,
    marked: Vec<usize>,
    /// What runs when it fails.
    region: Region,
    /// The statements that then report it.
    reports: Region,
    tests_class: bool,
    tests_width: bool,
}

impl Rule {
    fn follows_from(&self, other: &Self) -> bool {
        self.at != other.at && self.tested.iter().any(|address| other.marked.contains(address))
    }

    fn shares_field(&self, other: &Self) -> bool {
        self.fields.iter().any(|a| other.fields.iter().any(|b| a.dataset == b.dataset && overlap(&a.range, &b.range)))
    }
}

#[derive(Clone, Default)]
pub struct Checks {
    rules: Vec<Rule>,
    /// The statements that write a record that has passed.
    accepts: Region,
}

/// Whether a check tells one-byte characters from Japanese two-byte ones.
fn tests_width(check: &Check) -> bool {
    let is_boundary =
        |value: &Value| value.constant().is_some_and(|each| matches!(each.bytes[..], [0x0E | 0x0F | 0x7E..=0xFE]));
    matches!(&check.test, Test::Class(class @ Class::Characters(_)) if class.contains(HALF_WIDTH_KANA))
        || check.right().is_some_and(is_boundary)
}

/// Whether a side goes back to a step that leads to the same test, as a search that is written with GO TO does.
fn tries_again(survey: &Survey, fork: &Fork, side: usize) -> bool {
    let &Op::Jump(start) = survey.op(fork.next[side]) else { return false };
    start <= fork.at && survey.after(start, &[], |at| !(start..fork.at).contains(&at)).contains(&fork.at)
}

impl Checks {
    /// `choices` are the decisions on input values.
    pub fn find<'p>(survey: &Survey<'p>, choices: &[Fork<'p>], breaks: &Breaks) -> Self {
        let is_choice = |at: &usize| choices.binary_search_by_key(at, |fork| fork.at).is_ok();
        let computes = |at| matches!(survey.op(at), Op::Compute(each) if each.value.constant().is_none() && survey.sum_at(at).is_none());
        let (choosing, computing) = (survey.leading_to(|at| is_choice(&at)), survey.leading_to(computes));
        // A flag that lets the record go on to more checks says that it passed.
        let consequences = Consequences::without(survey, &choosing);
        let statuses: FxHashSet<_> =
            survey.program.files.iter().filter_map(|it| Some(it.status.as_ref()?.address)).collect();
        let rule = |fork: &Fork<'p>| {
            // What the database answers has required items of its own.
            let is_answer = |place: &&Place| matches!(survey.program.tree[place.item].name(), "SQLCODE" | "SQLSTATE");
            // A file that fails is no fault of a record.
            let is_status = |place: &&Place| statuses.contains(&place.address);
            if fork.places().iter().any(is_answer) || fork.places().iter().all(is_status) {
                return None;
            }
            let checks = fork.checks();
            let outside_class =
                checks.iter().find(|(check, _)| matches!(check.test, Test::Class(_))).map(|(_, side)| 1 - side);
            let tests_width = checks.iter().any(|(check, _)| tests_width(check));
            let sides = survey.own_sides(fork);
            let complains = |side: usize| {
                if choosing.is_in(&sides[side]) || computing.is_in(&sides[side]) || tries_again(survey, fork, side) {
                    return None;
                }
                let region = survey.with_performed(&sides[side]);
                let shows_text = |&at: &usize| matches!(survey.op(at), Op::Display { values, .. } if values.iter().any(|each| each.constant().is_some()));
                let is_marked = messages(survey, &region).next().is_some() || region.iter().any(shows_text);
                let is_class = outside_class == Some(side);
                let mut reports = consequences.with(Some(&region).filter(|_| is_marked || is_class)?)?;
                reports.retain(|&at| survey.is_output(at));
                (is_marked && !reports.is_empty() || is_class && (is_marked || !reports.is_empty())).then(|| Rule {
                    at: fork.at,
                    side,
                    fails: fork.decision.outcomes.start + side,
                    fields: survey.sources(fork.places()),
                    tested: fork.places().iter().map(|place| place.address).collect(),
                    marked: messages(survey, &region).collect(),
                    region,
                    reports,
                    tests_class: is_class || tests_width,
                    tests_width,
                })
            };
            match [complains(0), complains(1)] {
                [Some(a), Some(b)] => [a, b].into_iter().find(|rule| Some(rule.side) == outside_class),
                [a, b] => a.or(b),
            }
        };
        let all: Vec<_> = choices.iter().filter_map(rule).collect();
        // For each output, the first and the last test that it reports.
        let mut reported = FxHashMap::default();
        for (report, at) in all.iter().flat_map(|rule| rule.reports.iter().map(|report| (report, rule.at))) {
            reported.entry(report).or_insert([at; 2])[1] = at;
        }
        // One range test alone is a filter; an error output is one that several tests share.
        let is_shared =
            |rule: &Rule| rule.reports.iter().any(|report| reported.get(report).is_some_and(|by| *by != [rule.at; 2]));
        let has_class = all.iter().any(|rule| rule.tests_class);
        let mut rules: Vec<_> = all
            .iter()
            .filter(|rule| rule.tests_class || is_shared(rule) || has_class && breaks.is_repeat(rule.at))
            .cloned()
            .collect();
        // A test of a flag that a routine has worked out is a check too, if it gives its own message in the same way.
        let used: FxHashSet<_> = rules.iter().flat_map(|rule| rule.marked.iter().copied()).collect();
        let others = survey.forks.iter().filter(|fork| !used.is_empty() && !fork.is_loop() && !is_choice(&fork.at));
        let flagged =
            others.filter(|fork| fork.places().iter().all(|place| !used.contains(&place.address))).filter_map(rule);
        let gives_message = |rule: &Rule| rule.marked.iter().any(|each| used.contains(each)) && is_shared(rule);
        rules.extend(flagged.filter(gives_message).collect::<Vec<_>>());
        rules.sort_by_key(|rule| rule.at);
        let reports: FxHashSet<_> = rules.iter().flat_map(|rule| &rule.reports).collect();
        let copies_input = |at: &usize| {
            survey.writes(*at).is_some_and(|file| !survey.origins(&survey.program.files[file].area).is_empty())
        };
        let accepts = (0..survey.program.code.len()).filter(|at| copies_input(at) && !reports.contains(at)).collect();
        Self { rules, accepts }
    }

    pub fn len(&self) -> usize {
        self.rules.len()
    }

    pub fn includes(&self, at: usize) -> bool {
        self.rules.binary_search_by_key(&at, |rule| rule.at).is_ok()
    }

    pub fn tests_class(&self) -> bool {
        self.rules.iter().any(|rule| rule.tests_class)
    }

    pub fn candidate(&self, survey: &Survey, breaks: &Breaks) -> Option<Candidate> {
        let subtype = match self.rules.iter().any(|rule| rule.tests_width) {
            true => "half-width",
            false if breaks.repeats.is_empty() => "without-duplicates",
            false => "with-duplicates",
        };
        let findings = self.rules.iter().map(|rule| (rule.at, "a record that fails this test is reported".to_owned()));
        (!self.rules.is_empty())
            .then(|| Candidate::new(survey.program, (Category::Validation, subtype), true, findings))
    }

    fn failures(&self, turn: &[Event]) -> Vec<&Rule> {
        let fails =
            |rule: &&Rule| turn.iter().any(|event| matches!(event, Event::Decided(outcome) if *outcome == rule.fails));
        self.rules.iter().filter(fails).collect()
    }

    /// The turns in which a record passed the checks that it met, and was then accepted.
    fn passes<'t>(&self, trace: &'t Trace) -> Vec<&'t [Event]> {
        let tests: Vec<_> = self.rules.iter().map(|rule| rule.at).collect();
        let (mut passed, mut last_clean) = (Vec::new(), None);
        for turn in trace.turns() {
            if turn.iter().any(|event| event.is_any_of(&tests)) {
                last_clean = self.failures(turn).is_empty().then_some(turn);
            }
            if self.accepts.is_empty() || turn.iter().any(|event| event.is_any_of(&self.accepts)) {
                passed.extend(last_clean.take());
            }
        }
        passed
    }

    /// Some records of the corpus that fail a rule.
    fn failing<'c>(&self, corpus: &'c Corpus, rule: &Rule) -> Vec<Example<'c>> {
        let fails = |turn: &&[Event]| {
            turn.iter().any(|event| matches!(event, Event::Decided(outcome) if *outcome == rule.fails))
        };
        corpus
            .traces
            .iter()
            .filter_map(|trace| Example::of(trace, trace.turns().find(fails)?))
            .take(MAX_EXAMPLES)
            .collect()
    }

    fn passing<'c>(&self, corpus: &'c Corpus) -> Vec<Example<'c>> {
        corpus
            .traces
            .iter()
            .filter_map(|trace| Example::of(trace, self.passes(trace).first()?))
            .take(MAX_EXAMPLES)
            .collect()
    }

    /// Failing records as they are, and passing records with one field of a failing one.
    fn drafts_alone(&self, corpus: &Corpus, rule: &Rule) -> Vec<Scenario> {
        let (failing, passing) = (self.failing(corpus, rule), self.passing(corpus));
        let mut scenarios: Vec<_> = failing.iter().map(|each| each.trace.scenario.clone()).collect();
        // Where a class holds every printable character, only such text can fail its test.
        for (good, field) in passing.iter().flat_map(|good| rule.fields.iter().map(move |field| (good, field))) {
            let wide = Part::new(field.dataset, field.range.clone(), Format::TEXT);
            let applies = rule.tests_width && field.dataset == good.dataset;
            scenarios
                .extend(applies.then(|| good.changed(|record| wide.put(record, &KeyValue::text(FULL_WIDTH_KANJI)))));
        }
        for (bad, good) in failing.iter().flat_map(|bad| passing.iter().map(move |good| (bad, good))) {
            let fields = corpus.program.datasets[bad.dataset].layout.all_fields();
            let each = fields
                .iter()
                .filter(|_| rule.fields.is_empty())
                .map(|field| vec![Origin { dataset: bad.dataset, range: field.range() }]);
            let choices = [rule.fields.clone()]
                .into_iter()
                .chain(rule.fields.iter().map(|field| vec![field.clone()]))
                .chain(each);
            scenarios.extend(choices.map(|fields| good.changed(|record| bad.copy(&fields, record))));
            let others =
                self.rules.iter().filter(|other| !other.shares_field(rule)).flat_map(|other| other.fields.clone());
            scenarios.push(bad.changed(|record| good.copy(&others.collect::<Vec<_>>(), record)));
        }
        scenarios
    }

    /// The pairs of rules on different fields of which the second is still tested after the first has failed.
    fn independent(&self, survey: &Survey) -> Vec<[usize; 2]> {
        let mut pairs = Vec::new();
        // A loop that reads records is left only for another record.
        let reading = survey
            .forks
            .iter()
            .filter(|fork| fork.is_loop() && survey.sides(fork)[1].iter().any(|&at| survey.reads(at).is_some()));
        let reading: Vec<_> = reading.map(|fork| fork.at).collect();
        for (first, rule) in self.rules.iter().enumerate().filter(|(_, rule)| !rule.fields.is_empty()) {
            let Some(fork) = survey.fork(rule.at).filter(|_| pairs.len() < MAX_EXAMPLES) else { break };
            let flags = survey.flags(&rule.region);
            let later = survey.after(fork.next[rule.side], &flags, |at| {
                survey.reads(at).is_some() || at == rule.at || reading.contains(&at)
            });
            let is_spared = |other: &Rule| {
                let passes =
                    |fork: Fork| flags.iter().any(|(flag, value)| fork.side_given(flag, value) == Some(1 - other.side));
                survey.fork(other.at).is_some_and(passes)
            };
            let follows = |other: &Rule| {
                later.contains(&other.at)
                    && other.fields.iter().any(|field| field.dataset == rule.fields[0].dataset)
                    && !other.shares_field(rule)
                    && !is_spared(other)
            };
            pairs.extend(self.rules.iter().position(follows).map(|second| [first, second]));
        }
        pairs
    }

    pub fn require(&self, survey: &Survey, breaks: &Breaks, list: &mut Checklist) {
        let Some(at) = self.rules.first().map(|rule| rule.at) else { return };
        let (program, shared) = (survey.program, Arc::new(self.clone()));
        list.watch(self.accepts.clone());
        let judged = shared.clone();
        list.add(program, "VL-N001", at, "a record passes every check")
            .when(move |trace| !judged.passes(trace).is_empty())
            .by(|draft| vec![draft.scenario()]);
        for (index, rule) in self.rules.iter().enumerate() {
            let (judged, built) = (shared.clone(), shared.clone());
            let outcome = &program.outcomes[rule.fails];
            let description = format!("a record fails only at `{}`", program.decisions[outcome.decision].text);
            let item = list.add(program, "VL-A001", rule.at, description);
            (item.needs, item.span) = (Some(rule.fails), program.decisions[outcome.decision].span);
            item.when(move |trace| {
                let rule = &judged.rules[index];
                // One wrong value can fail several tests of its field, and those of the flags and counts that follow from it.
                let is_alone = |failed: Vec<&Rule>| {
                    let causes = failed.iter().copied().filter(|it| !failed.iter().any(|other| it.follows_from(other)));
                    let mut of_fields = [rule].into_iter().chain(causes).filter(|it| !it.fields.is_empty());
                    let cause = of_fields.next();
                    failed.iter().any(|each| each.at == rule.at)
                        && of_fields.all(|each| cause.is_some_and(|cause| each.shares_field(cause)))
                };
                trace.turns().any(|turn| is_alone(judged.failures(turn)))
            })
            .by(move |draft| once(draft, || built.drafts_alone(draft.corpus, &built.rules[index])));
        }
        let (judged, built, pairs) = (shared.clone(), shared.clone(), self.independent(survey));
        list.add(program, "VL-A002", at, "a record fails the checks of several fields")
            .unless(pairs.is_empty().then_some("no other field is checked once one has failed"))
            .when(move |trace| {
                let has_two = |failed: Vec<&Rule>| {
                    failed.iter().any(|a| failed.iter().any(|b| a.at != b.at && !a.shares_field(b)))
                };
                trace.turns().any(|turn| has_two(judged.failures(turn)))
            })
            .by(move |draft| {
                let crossed = |&[first, second]: &[usize; 2]| {
                    let [hosts, donors] = [first, second].map(|rule| built.failing(draft.corpus, &built.rules[rule]));
                    let fields = &built.rules[second].fields;
                    hosts
                        .iter()
                        .flat_map(|host| donors.iter().map(|donor| host.changed(|record| donor.copy(fields, record))))
                        .collect::<Vec<_>>()
                };
                once(draft, || pairs.iter().flat_map(crossed).collect())
            });
        let mut checked: Vec<_> = self.rules.iter().flat_map(|rule| &rule.fields).map(|field| field.dataset).collect();
        checked.dedup();
        let checked = checked.into_iter().find(|&each| survey.streams().contains(&each) && survey.is_read_on(each));
        let key = breaks.repeats.first().map(|repeat| repeat.key.clone());
        let Some(dataset) = key.as_ref().map(|key| key.dataset).or(checked) else { return };
        let parts = key.map_or_else(
            || Part::all_in(program, &Origin { dataset, range: 0..program.datasets[dataset].max_length() }),
            |key| key.parts,
        );
        let key = Key { dataset, parts };
        let (built, unique) = (key.clone(), key.uniqueness(program));
        list.add(program, "VL-A003", at, format!("two adjacent records of {} are duplicates", survey.name(dataset)))
            .unless(unique)
            .when(move |trace| {
                trace.records_read(dataset).windows(2).any(|pair| key.value(&pair[0]) == key.value(&pair[1]))
            })
            .by(move |draft| {
                let twice = |example: Example| {
                    let mut scenario = example.trace.scenario.clone();
                    let records = scenario.inputs.get_mut(&draft.corpus.program.datasets[dataset].channel)?;
                    records.insert(example.record, records.get(example.record)?.clone());
                    Some(scenario)
                };
                let passing = shared
                    .passing(draft.corpus)
                    .into_iter()
                    .filter(|each| each.dataset == dataset && draft.corpus.program.datasets[dataset].keys.is_empty());
                passing
                    .filter_map(twice)
                    .chain([draft.with(dataset, 2, |_, record| built.set(record, Rank::Nth(1)))])
                    .collect()
            });
    }
}

/// A template that draws on the whole corpus has nothing to add for a second base.
fn once(draft: &Draft, scenarios: impl FnOnce() -> Vec<Scenario>) -> Vec<Scenario> {
    if matches!(draft.pick, Pick::Varied) { scenarios() } else { Vec::new() }
}

/// The addresses to which a region moves a constant other than blanks or zero.
fn messages(survey: &Survey, region: &[usize]) -> impl Iterator<Item = usize> {
    let is_message = |value| survey.fixed_bytes(value).is_some_and(|bytes| !matches!(trim_spaces(bytes), [] | [b'0']));
    region
        .iter()
        .filter_map(|&at| survey.flag(at))
        .filter(move |(_, value)| is_message(value))
        .map(|(target, _)| target.address)
}

/// One record of a scenario of the corpus.
struct Example<'c> {
    trace: &'c Trace<'c>,
    dataset: usize,
    record: usize,
}

impl<'c> Example<'c> {
    fn of(trace: &'c Trace, turn: &[Event]) -> Option<Self> {
        turn.iter().find_map(|event| match *event {
            Event::Read { dataset, record } => Some(Self { trace, dataset, record }),
            _ => None,
        })
    }

    fn changed(&self, change: impl FnOnce(&mut Record)) -> Scenario {
        let mut scenario = self.trace.scenario.clone();
        let dataset = &self.trace.program.datasets[self.dataset];
        let records = scenario.inputs.entry(dataset.channel.clone()).or_default();
        if !dataset.keys.is_empty() {
            // A changed key could be out of order among the others.
            *records = vec![records.swap_remove(self.record)];
        }
        let last = records.len() - 1;
        change(&mut records[self.record.min(last)]);
        scenario
    }

    fn copy(&self, fields: &[Origin], record: &mut Record) {
        for field in fields.iter().filter(|field| field.dataset == self.dataset) {
            let own = self.trace.records(self.dataset)[self.record].get(field.range.clone());
            if let Some((own, target)) = own.zip(record.get_mut(field.range.clone())) {
                target.copy_from_slice(own);
            }
        }
    }
}
