//! Mistakes in SQL, and in the Java around it.

use std::collections::BTreeSet;

use super::MutantKind;
use crate::design::features::{Effect, Feature, Side, is_ordering};
use crate::design::tables::{ERROR, ERROR_WITH_OPEN_WORK, NULL};
use crate::program::ir::{Op, Test, Value};
use crate::program::{Program, SqlOp};
use crate::sql::embedded::{Host, Statement, Verb};
use crate::sql::{Action, Mistake, Operand};
use crate::syntax::ast::Relation;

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
    let limits = op.checks.iter().filter(|check| is_ordering(check));
    let near = limits
        .flat_map(|check| [Side::JustBelow, Side::Equal, Side::JustAbove].map(|side| Feature::Check(check.id, side)));
    let found = [Effect::OneCounted, Effect::ManyCounted, Effect::NoneCounted].map(|effect| Feature::At(at, effect));
    let folded =
        op.checks.iter().filter(|_| statement.plan.ignores_case()).map(|it| Feature::Check(it.id, Side::OtherCase));
    let triggers: Vec<_> = found.into_iter().chain(near).chain(folded).collect();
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
    let is_nullable = |operand: &Operand| match *operand {
        Operand::Column((table, column)) => database.schema.tables[table].columns[column].is_nullable,
        _ => false,
    };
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
    let mut changed = program.sql_ops().filter_map(|other| other.statement.plan.action.changed_table());
    let is_changed = changed.any(|table| plan.tables.contains(&table));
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
