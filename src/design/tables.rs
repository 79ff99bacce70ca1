//! What the designer knows of tables: their keys and dates, the faults of their statements, and typical mistakes in SQL.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::domain::Domain;
use super::features::{Effect, Feature, Side};
use super::search::Search;
use super::{MutantKind, Tier};
use crate::data::trim_spaces;
use crate::model::{day_number, iso_date};
use crate::program::ir::{Instruction, Op, Place, Test, Value};
use crate::program::{Origin, Program, SqlOp};
use crate::scenario::{DEFAULT_CLOCK, IoFault, IoOperation};
use crate::sql::embedded::{Host, Statement, Verb};
use crate::sql::{Action, Mistake, Moment, NULL_FLAGS, Operand, Type};
use crate::syntax::ast::Relation;

/// Like file statuses, what SQL gave has the bits of other effects.
pub const ERROR: Effect = Effect::CutText;
pub const ERROR_WITH_OPEN_WORK: Effect = Effect::OneTooLong;
pub const NULL: Effect = Effect::BlankText;

const LONGEST_JOINED: usize = 1200;

impl Domain<'_> {
    pub(super) fn learn_tables(&mut self, links: &mut Vec<[Origin; 2]>) {
        let program = self.program;
        let Some(schema) = program.sql.database.as_ref().map(|database| &database.schema) else { return };
        let mut link = |left: &Place, right: &Place| {
            let (left, right) = (program.flow.origins(left), program.flow.origins(right));
            links.extend(left.iter().flat_map(|left| right.iter().map(|right| [left.clone(), right.clone()])));
        };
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
        for op in program.code.iter().filter_map(|each| if let Op::Sql(op) = &each.op { Some(op) } else { None }) {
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

/// The instruction with each slip in its SQL: the key that it sorts on the other way, if any, and its triggers.
pub fn rewritten(program: &Program, at: usize) -> Vec<(Option<String>, Vec<Feature>, Op)> {
    let (Op::Sql(op), Some(database)) = (&program.code[at].op, &program.sql.database) else { return Vec::new() };
    let statement = &op.statement;
    let receivers = program.code.iter().filter_map(|each| match (&each.op, statement.verb) {
        (Op::Sql(other), Verb::Open { cursor, .. }) if other.statement.verb == Verb::Fetch(cursor) => {
            Some(&other.statement)
        }
        _ => None,
    });
    let hosts = receivers.chain([statement]).flat_map(|each| &each.outputs);
    let scales = Vec::from_iter(hosts.filter_map(|host| Some(host.value.number?.scale)).collect::<BTreeSet<_>>());
    let limits = op.checks.iter().filter(|check| super::features::is_ordering(check));
    let near = limits
        .flat_map(|check| [Side::JustBelow, Side::Equal, Side::JustAbove].map(|side| Feature::Check(check.id, side)));
    let found = [Effect::OneCounted, Effect::ManyCounted, Effect::NoneCounted].map(|effect| Feature::At(at, effect));
    let triggers: Vec<_> = found.into_iter().chain(near).collect();
    let evaluates = !matches!(statement.verb, Verb::Fetch(_) | Verb::Close(_));
    let variants = statement.plan.variants(&database.schema, &scales).into_iter();
    let usable = variants.filter(|variant| evaluates && database.check(&variant.plan).is_ok()).map(|variant| {
        let statement = Statement { plan: variant.plan.into(), ..Statement::clone(statement) }.into();
        (variant.reversed_key, triggers.clone(), Op::Sql(Box::new(SqlOp { statement, ..*op.clone() })))
    });
    let mistaken = guessed_mistakes(program, op).into_iter().map(|mistake| {
        let triggers =
            if mistake == Mistake::ZeroAsNull { vec![Feature::At(at, Effect::Zero)] } else { triggers.clone() };
        (None, triggers, Op::Sql(Box::new(SqlOp { mistake: Some(mistake), ..*op.clone() })))
    });
    usable.chain(mistaken).collect()
}

/// What Java does that takes over part of a statement's work, or keeps its results.
fn guessed_mistakes(program: &Program, op: &SqlOp) -> Vec<Mistake> {
    let (Statement { verb, plan, outputs, .. }, mut all) = (&*op.statement, Vec::new());
    let is_nullable_number = |host: &Host| host.indicator.is_some() && host.value.number.is_some();
    all.extend(outputs.iter().any(is_nullable_number).then_some(Mistake::ZeroAsNull));
    let (Verb::Run | Verb::Open { .. }, Some(database)) = (verb, &program.sql.database) else { return all };
    let is_nullable = |operand: &Operand| matches!(*operand, Operand::Column((table, column)) if database.schema.tables[table].columns[column].is_nullable);
    let with_null =
        plan.comparisons.iter().zip(0..).filter(|((left, _, right), _)| is_nullable(left) || is_nullable(right));
    all.extend(with_null.map(|(_, index)| Mistake::NullMatches(index)));
    all.extend([Mistake::FixedMonths, Mistake::RollsOver].into_iter().filter(|_| plan.counts_months()));
    all.extend(
        (*verb == Verb::Run && !outputs.is_empty() && !plan.tables.is_empty() && op.statement.may_find_no_row())
            .then_some(Mistake::NoRowClears),
    );
    // A row that fails one comparison may hide the right one, or stand in for a missing one.
    let picks_one = plan.action == Action::Query
        && *verb == Verb::Run
        && op.statement.may_find_no_row()
        && plan.comparisons.len() > 2;
    for (comparison, operands) in plan.comparisons.iter().enumerate().filter(|_| picks_one) {
        // `= (SELECT MAX` is often rewritten as a sort.
        let relations: &[_] = match operands {
            (Operand::Column(_), Relation::Equal, Operand::Computed) => {
                &[Some(Relation::LessOrEqual), Some(Relation::GreaterOrEqual)]
            }
            _ => &[None],
        };
        all.extend(
            relations.iter().flat_map(|&relation| {
                [false, true].map(|has_rows| Mistake::Loosened { comparison, relation, has_rows })
            }),
        );
    }
    let keys: BTreeSet<_> = plan.compared_parameters().collect();
    let is_changed = program.code.iter().any(|each| {
        matches!(&each.op, Op::Sql(other) if other.statement.plan.action.changed_table().is_some_and(|table| plan.tables.contains(&table)))
    });
    all.extend((is_changed && !keys.is_empty()).then_some(Mistake::Remembered(None)));
    let is_lookup = keys.len() > 1 && plan.action == Action::Query;
    all.extend(keys.into_iter().filter(|_| is_lookup).map(|key| Mistake::Remembered(Some(key))));
    all
}

/// Each with its kind, its description and its triggers.
pub fn mistakes(program: &Program, at: usize, op: &SqlOp) -> Vec<(MutantKind, String, Vec<Feature>, Mistake)> {
    use MutantKind::*;
    let (statement, mut all) = (&op.statement, Vec::new());
    let name = |value: &Value| match (value.place(), value.constant()) {
        (Some(place), _) => program.tree[place.item].name().to_owned(),
        (_, Some(constant)) => constant.format.as_ref().map(|format| format.show(&constant.bytes)).unwrap_or_default(),
        _ => "an expression".into(),
    };
    for (index, check) in op.checks.iter().enumerate() {
        let (Test::Numbers(relation, right) | Test::Texts(relation, right)) = &check.test else { continue };
        let about = format!("the comparison of {} with {}", name(&check.left), name(right));
        let sides = [Side::Less, Side::Equal, Side::Greater].into_iter().zip([-1, 0, 1]);
        let fails =
            sides.filter(|(_, sign)| !relation.holds(sign.cmp(&0))).map(|(side, _)| Feature::Check(check.id, side));
        all.push((DroppedCondition, format!("leaves out {about}"), fails.collect(), Mistake::LeftOut(index)));
        let other = match relation {
            Relation::Less => Relation::LessOrEqual,
            Relation::LessOrEqual => Relation::Less,
            Relation::Greater => Relation::GreaterOrEqual,
            Relation::GreaterOrEqual => Relation::Greater,
            _ => continue,
        };
        let equal = vec![Feature::Check(check.id, Side::Equal)];
        all.push((
            Boundary,
            format!("decides equal values the other way in {about}"),
            equal,
            Mistake::Relation(index, other),
        ));
    }
    let mut add = |kind, words: &str, effects: &[Effect], mistake| {
        all.push((kind, words.into(), effects.iter().map(|&effect| Feature::At(at, effect)).collect(), mistake))
    };
    let plan = &statement.plan;
    if plan.action.changed_table().is_some() || matches!(plan.action, Action::Commit | Action::Rollback) {
        add(DroppedStatement, "leaves the statement out", &[Effect::OneCounted, Effect::ManyCounted], Mistake::NotRun);
    }
    if matches!(plan.action, Action::Insert(_)) {
        add(
            WrongOperator,
            "rolls back all open work when the INSERT fails",
            &[ERROR_WITH_OPEN_WORK],
            Mistake::ErrorRollsBack,
        );
    }
    let is_fixed = |table, &column: &usize| {
        let is_column = |operand: &Operand| matches!(operand, Operand::Column(id) if *id == (table, column));
        plan.comparisons
            .iter()
            .any(|(left, relation, right)| *relation == Relation::Equal && (is_column(left) || is_column(right)))
    };
    let may_find_many = plan.row_source.zip(program.sql.database.as_ref()).is_some_and(|(table, database)| {
        let key = database.schema.tables[table].key();
        key.is_empty() || !key.iter().all(|column| is_fixed(table, column))
    });
    if statement.verb == Verb::Run && may_find_many && !plan.is_limited {
        add(DroppedCondition, "takes the first of several rows", &[ERROR, ERROR_WITH_OPEN_WORK], Mistake::FirstOfMany);
    }
    if statement.outputs.iter().any(|host| host.indicator.is_some()) {
        add(DroppedValue, "reads NULL as zero or spaces", &[NULL], Mistake::NullAsZero);
    }
    all
}
