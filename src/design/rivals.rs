//! Rows that compete. What a query sorts, groups or adds up shows only among rows that are alike in part.

use std::sync::Arc;

use rand::Rng;
use rand::seq::{IndexedMutRandom, IndexedRandom};
use rustc_hash::FxHashMap;

use super::Random;
use super::domain::{Domain, Input, KeyField};
use super::features::{Effect, Feature, Pairs};
use super::mutants::Mutant;
use super::pool::{Lab, Tier, Trial};
use super::search::Search;
use super::values::step;
use crate::program::SqlOp;
use crate::program::ir::{Instruction, Op};
use crate::scenario::{Record, Scenario};
use crate::sql::embedded::{Statement, Verb};
use crate::sql::{Action, NULL_FLAGS};

const MAX_BASE_RECORDS: usize = 30;
const MAX_RECORDS: usize = 60;
/// More mutants share the work of so many.
const MAX_PAID_FOR: u64 = 40;

impl Domain<'_> {
    /// Copies a row under a new key, mostly with all that refers to the old key, and changes some of their columns.
    fn add_rival(&self, scenario: &mut Scenario, input: &Input, random: &mut Random) -> Option<()> {
        let row = scenario.records(input.channel()).choose(random)?.clone();
        let own: Vec<_> = input.keys.iter().filter(|key| key.range.end <= input.primary_key().end).collect();
        let (share, mut copies) = ([0.0, 0.2, 0.5, 0.5][random.random_range(0..4)], vec![(input, row.clone())]);
        if let Some(key) = own.choose(random) {
            input.advance(&mut copies[0].1, &key.range, *[-2, -1, 1, 2, 3].choose(random)?);
            let [old, new] = [&row, &copies[0].1].map(|row| row[key.range.clone()].to_vec());
            let (with_rows, with_files) = (random.random_ratio(3, 4), random.random_ratio(1, 3));
            for other in self.inputs.iter().filter(|other| other.index != input.index && !other.is_single()) {
                let is_linked = |link: &&KeyField| link.family == key.family && link.range.len() == old.len();
                let Some(link) = other.keys.iter().find(is_linked) else { continue };
                let is_taken =
                    if other.is_table() { with_rows || link.range == other.primary_key() } else { with_files };
                let linked =
                    scenario.records(other.channel()).iter().filter(|it| it.get(link.range.clone()) == Some(&old));
                for mut copy in linked.filter(|_| is_taken).cloned() {
                    copy[link.range.clone()].copy_from_slice(&new);
                    if link.range.end > other.primary_key().end {
                        other.advance(&mut copy, &other.primary_key(), random.random_range(-20..20));
                    }
                    copies.push((other, copy));
                }
            }
        }
        for (input, mut copy) in copies {
            self.vary_columns(input, &mut copy, share, random);
            scenario.inputs.get_mut(input.channel())?.push(copy);
        }
        Some(())
    }

    fn with_rivals(&self, base: &Scenario, op: &SqlOp, count: usize, random: &mut Random) -> Scenario {
        let tables = op.statement.plan.tables.iter().filter_map(|table| self.program.sql.tables.get(table));
        let (inputs, mut scenario): (Vec<_>, _) =
            (tables.filter_map(|area| self.input(area.dataset)).collect(), base.clone());
        for _ in 0..count {
            let Some(input) = inputs.choose(random).filter(|_| scenario.record_count() < MAX_RECORDS) else { break };
            let way = random.random_range(0..5);
            match scenario.inputs.get_mut(input.channel()).and_then(|rows| rows.choose_mut(random)) {
                Some(row) if way == 0 => self.vary_columns(input, row, 0.3, random),
                Some(_) if way > 1 => _ = self.add_rival(&mut scenario, input, random),
                _ => self.add_partner(&mut scenario, input, random),
            }
        }
        scenario
    }

    /// With rivals for one of the program's statements, if it has any.
    pub fn with_any_rivals(&self, base: &Scenario, random: &mut Random) -> Option<Scenario> {
        Some(self.with_rivals(base, self.searches.choose(random)?, random.random_range(1..=3), random))
    }

    /// Columns that join are changed less often, since the row then has no partner.
    pub fn vary_columns(&self, input: &Input, row: &mut Record, share: f64, random: &mut Random) {
        let Some(table) = self.program.sql.table(input.index) else { return };
        for field in input.fields.iter().filter(|field| field.offset >= input.primary_key().end) {
            let joins = input.keys.iter().any(|key| field.overlaps(&key.range));
            match random.random_bool(if joins { share / 2.0 } else { share }).then(|| random.random_range(0..5)) {
                None => {}
                _ if table.columns.iter().any(|column| column.null_flag() == Some(field.offset)) => {
                    row[field.offset] = NULL_FLAGS[usize::from(row[field.offset] == NULL_FLAGS[0])]
                }
                Some(0 | 1) => input.set_awkward(row, field, random),
                Some(2) => input.set_ordinary(row, field, random),
                Some(_) => step(row, field, [-1, 1, 1, 3][random.random_range(0..4)]),
            }
        }
    }
}

/// A statement that works on rows, and what is known to show its result.
struct Contest<'a> {
    op: &'a SqlOp,
    alive: Vec<usize>,
    /// Runs that kill one of its mutants, and others that get there.
    bases: [Vec<Arc<Trial>>; 2],
}

impl Contest<'_> {
    fn crowded(&self, lab: &Lab, rivals: usize, random: &mut Random) -> Option<Scenario> {
        let bases = &self.bases[usize::from(self.bases[0].is_empty() || random.random_ratio(1, 3))];
        // A run that gets far is the likeliest to show what the rivals change.
        let base = &bases.choose_multiple(random, 2).max_by_key(|trial| trial.found.sites.len())?.scenario;
        let second = &bases.choose(random)?.scenario;
        let (start, rivals) = match random.random_range(0..4) {
            // The rows may be ones that the program itself inserts. Their rivals come from the input of a second run.
            0 => (lab.domain.joined(base, second, true), rivals - 1),
            1 => (lab.domain.enriched(base, second, random), rivals),
            _ => (base.clone(), rivals),
        };
        Some(lab.domain.with_rivals(&start, self.op, rivals, random))
    }
}

impl<'p> Search<'p> {
    fn contests(&self, mutants: &[Mutant], killers: &[Option<usize>]) -> Vec<Contest<'p>> {
        let contest = |(at, instruction): (usize, &'p Instruction)| {
            let Op::Sql(op) = &instruction.op else { return None };
            let own = || (0..mutants.len()).filter(|&index| mutants[index].patch.at == at);
            let trials = |entries: &mut dyn Iterator<Item = usize>| {
                let small = entries.map(|index| &self.pool.entries[index]).filter(|it| it.is_small(MAX_BASE_RECORDS));
                small.map(|entry| entry.trial.clone()).collect()
            };
            let mut reaching = self.pool.having(self.lab.sites.bit(Feature::At(at, Effect::Ran)));
            let bases = [trials(&mut own().filter_map(|index| killers[index])), trials(&mut reaching)];
            let Statement { verb, plan, .. } = &*op.statement;
            let inserts_values = matches!(plan.action, Action::Insert(_)) && plan.comparisons.is_empty();
            (!matches!(verb, Verb::Close(_)) && !plan.tables.is_empty() && !inserts_values).then(|| Contest {
                op,
                alive: own().filter(|&index| killers[index].is_none()).collect(),
                bases,
            })
        };
        self.lab.program.own_code().filter_map(contest).collect()
    }

    /// Hunts the mutants of SQL statements. A run that shows something new for one is built on.
    pub fn attack_with_rivals(&mut self, mutants: &[Mutant], killers: &mut [Option<usize>], work_each: u64) {
        let mut contests = self.contests(mutants, killers);
        contests.retain(|contest| !contest.alive.is_empty());
        let alive: usize = contests.iter().map(|contest| contest.alive.len()).sum();
        let work_each = work_each * MAX_PAID_FOR / MAX_PAID_FOR.max(alive as u64);
        let with_infections = |contest: Contest<'p>| {
            let own = contest.alive.iter().map(|&index| (index, self.infections.remove(&index).unwrap_or_default()));
            let own: FxHashMap<_, _> = own.collect();
            (contest, own)
        };
        let jobs = contests.into_iter().map(with_infections).collect();
        let results = self.each(jobs, |shared, (mut contest, mut infections), random| {
            let (lab, mut work, mut caught, mut seen) = (shared.lab, 0, Vec::new(), shared.lab.sites.none());
            let mut steered = Vec::new();
            let budget = work_each * contest.alive.len() as u64;
            while work < budget && !contest.alive.is_empty() {
                work += 50;
                let carried = contest.alive.choose(random).filter(|_| steered.is_empty() && random.random());
                if let Some((carrier, at_limit)) =
                    carried.and_then(|it| infections.get_mut(it)?.pick(lab, &mut work, random))
                {
                    steered = at_limit;
                    steered.push(lab.domain.enriched(&carrier.scenario, &carrier.scenario, random));
                }
                let scenario = steered.pop().or_else(|| contest.crowded(lab, random.random_range(1..=4), random));
                let Some(trial) = scenario.and_then(|it| lab.regular(it, &mut work)).map(Arc::new) else { continue };
                let kills = |index: &mut usize| lab.kills(&trial, &mutants[*index].patch, &mut work);
                let killed: Vec<_> = contest.alive.extract_if(.., kills).collect();
                let mut is_new = seen.missing(&trial.found).any(|bit| lab.sites.shows_progress(bit));
                for &index in contest.alive.choose_multiple(random, if steered.is_empty() { 3 } else { 0 }) {
                    let infection = infections.entry(index).or_default();
                    let (gets_further, more) = infection.follow(lab, &trial, &mutants[index].patch, &mut work, random);
                    is_new |= gets_further;
                    steered.extend(more);
                }
                seen.add_all(&trial.found);
                if trial.scenario.record_count() <= MAX_BASE_RECORDS && (is_new || !killed.is_empty()) {
                    contest.bases[0].push(trial.clone());
                }
                caught.extend((!killed.is_empty()).then_some((trial, killed)));
            }
            (caught, infections, work)
        });
        for (caught, infections, work) in results {
            self.infections.extend(infections);
            self.pool.work += work;
            caught.into_iter().for_each(|(trial, killed)| self.add_killer(trial, killed, killers));
        }
    }

    /// Up to so many new entries, each with many rivals for one query: of some tries, that in which most happens.
    pub fn crowds(&mut self, mutants: &[Mutant], killers: &[Option<usize>], count: usize) -> Vec<usize> {
        const TRIES: usize = 8;
        const RIVALS: usize = 10;
        let queries = self.contests(mutants, killers).into_iter().filter(|it| {
            it.op.statement.plan.action == Action::Query && !matches!(it.op.statement.verb, Verb::Fetch(_))
        });
        let best = self.each(queries.take(count).collect(), |shared, contest, random| {
            let tries =
                (0..TRIES).filter_map(|_| shared.lab.regular(contest.crowded(shared.lab, RIVALS, random)?, &mut 0));
            tries.max_by_key(|trial| <Pairs>::default().add(&trial.found.windows))
        });
        best.into_iter().flatten().map(|trial| self.pool.add(trial, Tier::Regular, false)).collect()
    }
}
