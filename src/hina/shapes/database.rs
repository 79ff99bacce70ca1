//! The required items of a program with EXEC SQL.

use crate::hina::checklist::Checklist;
use crate::hina::trace::{Event, Trace};
use crate::model::Note;
use crate::program::ir::{Op, Value};
use crate::program::{OutcomeId, Program};
use crate::sql::embedded::{Statement, Verb};
use crate::sql::{Action, Operand, SqlError};

fn statements(program: &Program, is_picked: impl Fn(&Statement) -> bool) -> Vec<usize> {
    (0..program.code.len())
        .filter(|&at| matches!(&program.code[at].op, Op::Sql(op) if is_picked(&op.statement)))
        .collect()
}

pub fn require(program: &Program, first: usize, list: &mut Checklist) {
    let is_cursor = |each: &Statement| matches!(each.verb, Verb::Open { .. });
    let is_query = |each: &Statement| is_cursor(each) || each.verb == Verb::Run && each.plan.action == Action::Query;
    let may_give_null = |each: &Statement| {
        let is_nullable = |output: &Operand| matches!((output, &program.sql.database), (&Operand::Column((table, column)), Some(database)) if database.schema.tables[table].columns[column].is_nullable);
        each.outputs
            .iter()
            .zip(&each.plan.outputs)
            .any(|(host, (_, output))| host.indicator.is_some() && is_nullable(output))
    };
    let tests_duplicates =
        program.code.iter().flat_map(|each| each.op.checks()).filter_map(|check| check.right()?.constant()).any(
            |constant| {
                constant.bytes == SqlError::DUPLICATE.state.as_bytes()
                    || constant.number == Some(i64::from(SqlError::DUPLICATE.code).into())
            },
        );
    let inserts = statements(program, |each| tests_duplicates && matches!(each.plan.action, Action::Insert(_)));
    let rollbacks = statements(program, |each| each.plan.action == Action::Rollback);
    let mut add = |id, description, places: Vec<usize>, exemption, is_wanted: fn(Note) -> bool| {
        list.watch(places.iter().copied());
        let item = list.add(program, id, places.first().copied().unwrap_or(first), description);
        item.counts_faults = id == "DB-A003";
        item.unless(places.is_empty().then_some(exemption)).when(move |trace: &Trace| {
            trace
                .events
                .iter()
                .any(|event| matches!(event, Event::Noted(at, note) if places.contains(at) && is_wanted(*note)))
        });
    };
    let may_miss = statements(program, |each| is_cursor(each) || is_query(each) && each.may_find_no_row());
    add("DB-N001", "a query finds no row", may_miss, "no query can", |note| note == Note::Count(0));
    add("DB-N001", "a query finds one row", statements(program, is_query), "there is no query", |note| {
        note == Note::Count(1)
    });
    add("DB-N001", "a cursor has many rows", statements(program, is_cursor), "there is no cursor", |note| {
        matches!(note, Note::Count(2..))
    });
    add(
        "DB-A001",
        "a duplicate key",
        inserts,
        "no INSERT is tested for one",
        |note| matches!(note, Note::SqlError { code, .. } if code == SqlError::DUPLICATE.code),
    );
    add(
        "DB-A002",
        "a NULL",
        statements(program, may_give_null),
        "no column that can be NULL has an indicator",
        |note| note == Note::Null,
    );
    add("DB-A003", "a rollback", rollbacks, "there is no ROLLBACK", |note| matches!(note, Note::Count(_)));

    let interval = commit_interval(program);
    let item = list.add(
        program,
        "DB-B001",
        interval.map_or(first, |(at, _)| at),
        "the count of changes reaches the commit interval",
    );
    item.needs = interval.map(|(_, outcome)| outcome);
    let needs = item.needs;
    item.unless(needs.is_none().then_some("no COMMIT waits for a counter")).when(move |trace| {
        trace.events.iter().any(|event| matches!(event, Event::Decided(outcome) if Some(*outcome) == needs))
    });
}

/// The test of a counter under which a COMMIT is run or performed, and its outcome.
fn commit_interval(program: &Program) -> Option<(usize, OutcomeId)> {
    let commits = statements(program, |each| each.plan.action == Action::Commit);
    let leads_to_commit = |&at: &usize| match &program.code[at].op {
        Op::Perform(procedure) => {
            commits.iter().any(|commit| (procedure.start..program.paragraphs[procedure.last].code.end).contains(commit))
        }
        _ => commits.contains(&at),
    };
    let is_counter = |value: &Value| {
        let mut sums =
            program.code.iter().filter_map(|each| if let Op::Compute(sum) = &each.op { Some(sum) } else { None });
        sums.any(|sum| {
            sum.operator.is_some()
                && sum.targets.iter().any(|target| value.place().is_some_and(|place| place.item == target.place.item))
        })
    };
    (0..program.code.len()).filter(leads_to_commit).filter_map(|at| program.statement_at(at).guard).find_map(
        |outcome| {
            let tests = |op: &Op| {
                matches!(op, Op::Branch { decision, .. } if *decision == program.outcomes[outcome].decision)
                    && op.operands().into_iter().any(is_counter)
            };
            Some((program.code.iter().position(|each| tests(&each.op))?, outcome))
        },
    )
}
