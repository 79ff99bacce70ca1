//! What the designer knows of tables: their keys and dates, their units of work, and the faults of their statements.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::Tier;
use super::domain::{Domain, Link};
use super::features::{Effect, Feature};
use super::search::Search;
use crate::data::trim_spaces;
use crate::model::{day_number, iso_date};
use crate::program::ir::{Instruction, Op, Place, Value};
use crate::program::{Program, SqlOp};
use crate::scenario::{DEFAULT_CLOCK, IoFault, IoOperation};
use crate::sql::{Action, Moment, NULL_FLAGS, Type};

/// Like file statuses, what SQL gave has the bits of other effects.
pub const ERROR: Effect = Effect::CutText;
pub const ERROR_WITH_OPEN_WORK: Effect = Effect::OneTooLong;
pub const NULL: Effect = Effect::BlankText;

const LONGEST_JOINED: usize = 1200;

impl Domain<'_> {
    pub(super) fn learn_tables(&mut self, links: &mut Vec<Link>) {
        let program = self.program;
        let Some(schema) = program.sql.database.as_ref().map(|database| &database.schema) else { return };
        let mut link = |left: &Place, right: &Place| links.push([left, right].map(|side| program.flow.origins(side)));
        let mut dates = Vec::new();
        for (&index, area) in &program.sql.tables {
            let table = &schema.tables[index];
            table.key().iter().for_each(|&column| link(&area.columns[column], &area.columns[column]));
            for (key, (parent, columns)) in table.foreign_keys.iter().filter_map(|key| Some((key, schema.parent(key)?)))
            {
                for (&own, other) in key.columns.iter().zip(columns) {
                    program.sql.column((parent, other)).into_iter().for_each(|other| link(&area.columns[own], other));
                }
            }
            let is_date =
                |at: &usize| matches!(table.columns[*at].kind, Type::Moment(Moment::Date | Moment::Timestamp));
            dates.extend((0..area.columns.len()).filter(is_date).map(|at| &area.columns[at]));
            let [value, null] = NULL_FLAGS.map(|flag| vec![flag]);
            let mostly_values = [vec![value; 5], vec![null]].concat();
            for flag in &area.null_flags {
                self.update(flag, |_, _, profile| (profile.codes, profile.is_used) = (mostly_values.clone(), true));
            }
            for place in &area.columns {
                self.update(place, |origin, field, profile| {
                    profile.bounds = program.sql.bounds(origin.dataset, field.offset)
                });
            }
            for check in &area.constraints {
                if let Some((place, constant)) = check.left.place().zip(check.right().and_then(Value::constant)) {
                    self.learn_constant(place, constant, super::features::is_ordering(check));
                }
            }
        }
        for op in program.sql_ops() {
            for (left, right) in op.checks.iter().filter_map(|check| check.left.place().zip(check.right()?.place())) {
                let has_date = dates.iter().any(|date| date.item == left.item || date.item == right.item);
                dates.extend([left, right].into_iter().filter(|_| has_date));
            }
            for (subject, pattern) in
                op.patterns.iter().filter_map(|(subject, pattern)| subject.place().zip(pattern.constant()))
            {
                let plain: Vec<_> = pattern.bytes.iter().copied().filter(|&byte| byte != b'%').collect();
                let plain = trim_spaces(&plain);
                let filler = vec![b'Q'; subject.length.saturating_sub(plain.len())];
                // The pattern's text by itself, at each end, and in small letters.
                for mut example in
                    [plain.into(), [&filler, plain].concat(), [plain, &filler].concat(), plain.to_ascii_lowercase()]
                {
                    example.resize(subject.length, b' ');
                    self.update(subject, |_, field, profile| {
                        profile.codes.extend((field.length == example.len()).then(|| example.clone()))
                    });
                }
            }
        }
        let near = days_near_clock(program);
        for date in dates {
            self.update(date, |_, field, profile| {
                if !std::mem::replace(&mut profile.is_date, true) {
                    profile.limits.extend(near.iter().filter(|day| day.len() == field.length).cloned());
                }
            });
        }
    }
}

/// The default clock's day, and those that lie before and after it by a number that the program compares with.
fn days_near_clock(program: &Program) -> Vec<Vec<u8>> {
    const FARTHEST: i64 = 4000;
    let checks = program.code.iter().flat_map(|instruction| instruction.op.checks());
    let constants = checks.filter_map(|check| Some(check.right()?.constant_number()?.to_integer()));
    let distances: BTreeSet<_> =
        constants.filter(|days| (1..FARTHEST).contains(days)).flat_map(|days| [days, -days]).chain([0]).collect();
    let today = String::from_utf8_lossy(&DEFAULT_CLOCK[..8]).parse().ok().and_then(day_number).unwrap_or(0);
    distances.into_iter().filter_map(|days| iso_date(today + days)).collect()
}

impl Search<'_> {
    /// Adds scenarios that do much work and then roll back: only those show when a program commits.
    pub fn follow_commits_with_rollbacks(&mut self) {
        const COMMITS_TAKEN: usize = 12;
        const ROLLBACKS_TAKEN: usize = 4;
        let Self { lab, pool, .. } = self;
        let [mut commits, mut rollbacks] = [Action::Commit, Action::Rollback].map(|action| {
            let is_wanted =
                |(_, each): &(_, &Instruction)| matches!(&each.op, Op::Sql(op) if op.statement.plan.action == action);
            let places = lab.program.own_code().filter(is_wanted);
            let having = places.flat_map(|(at, _)| pool.having(lab.sites.bit(Feature::At(at, Effect::Ran))));
            let entries =
                having.map(|entry| &pool.entries[entry]).filter(|it| it.is_primary && it.tier == Tier::Regular);
            entries.map(|entry| entry.trial.clone()).collect::<Vec<_>>()
        });
        // The commit interval is reached by growth, so the scenarios around it are among the longer ones.
        commits.retain(|trial| {
            trial.scenario.record_count() <= LONGEST_JOINED && rollbacks.iter().all(|it| !Arc::ptr_eq(it, trial))
        });
        commits.sort_by_key(|trial| Reverse(trial.steps));
        // A run that fails at its start does so before any other's work too.
        rollbacks.sort_by_key(|trial| Reverse(trial.found.sites.len() * 100 / (trial.scenario.record_count() + 30)));
        for first in commits.iter().step_by(commits.len().div_ceil(COMMITS_TAKEN).max(1)) {
            for (second, in_order) in rollbacks.iter().take(ROLLBACKS_TAKEN).zip([true, false, true, true]) {
                let joined =
                    lab.regular(lab.domain.joined(&first.scenario, &second.scenario, in_order), &mut pool.work);
                joined.into_iter().for_each(|trial| _ = pool.add(trial, Tier::Regular, true));
            }
        }
    }
}

/// A later execution is made to fail for the handlers that the first one hides.
pub fn faults(op: &SqlOp) -> impl Iterator<Item = IoFault> {
    let fault = |name: &String, after| IoFault { file: name.as_str().into(), operation: IoOperation::Sql { after } };
    op.statement.fault_name.iter().flat_map(move |name| (0..3).map(move |after| fault(name, after)))
}
