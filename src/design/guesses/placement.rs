//! Guesses at a statement on the wrong side of a decision or of a GO TO, and at decisions in the wrong order.

use crate::design::features::{Effect, Feature};
use crate::design::goals::is_loop_control;
use crate::design::liveness::Liveness;
use crate::model::Patch;
use crate::program::ir::{Condition, Op, Place, Test};
use crate::program::{DecisionKind, OutcomeId, Program};
use crate::syntax::ast::{Logic, Relation};

/// So many statements of an arm are tried in the other, and so many later conditions before an earlier one.
const MAX_EACH: usize = 3;
const MAX_LOOKED_AT: usize = 12;

/// The two ways of an IF, a WHEN or a phrase such as INVALID KEY. The first ends with a jump past the second.
struct Fork {
    first_outcome: OutcomeId,
    arms: [std::ops::Range<usize>; 2],
}

impl Fork {
    fn at(program: &Program, at: usize) -> Option<Self> {
        let (Op::Branch { decision, otherwise: second, .. } | Op::Dispatch { decision, not_on: second, .. }) =
            program.code.get(at)?.op
        else {
            return None;
        };
        let (decision, Op::Jump(end)) = (&program.decisions[decision], &program.code[second - 1].op) else {
            return None;
        };
        let is_choice = matches!(decision.kind, DecisionKind::If | DecisionKind::When | DecisionKind::Phrase(_));
        (is_choice && at < second && second <= *end)
            .then(|| Self { first_outcome: decision.outcomes.start, arms: [at + 1..second - 1, second..*end] })
    }
}

/// Each with its trigger.
pub fn misplaced(program: &Program, liveness: &Liveness, at: usize) -> Vec<(Patch, Feature)> {
    let Some(Fork { first_outcome, arms }) = Fork::at(program, at) else {
        return Vec::from_iter(too_short(program, at).map(|op| (Patch { at, op }, Feature::At(at, Effect::Ran))));
    };
    let (op, end, mut found) = (&program.code[at].op, arms[1].end, Vec::new());
    let mut add = |at, op, way: usize| found.push((Patch { at, op }, Feature::Outcome(first_outcome + way)));
    for way in [0, 1] {
        let theirs = arms[1 - way].clone().take(MAX_LOOKED_AT).filter(|&other| {
            let op = &program.code[other].op;
            let is_in_record = |place: &&Place| program.files.iter().any(|it| it.area.range().contains(&place.address));
            program.statement_at(other).guard == Some(first_outcome + 1 - way)
                && is_action(program, other)
                && !op.targets(program).iter().any(is_in_record)
                && !liveness.is_dead_before(op, arms[way].start)
        });
        for other in theirs.take(MAX_EACH) {
            add(at, Op::Also { ops: Box::new([op.clone(), program.code[other].op.clone()]), when: way == 0 }, way);
        }
    }
    // What follows the decision runs on only one of its ways.
    let past_next = Fork::at(program, end).map(|next| next.arms[1].end).or(is_action(program, end).then_some(end + 1));
    past_next.inspect(|&past| add(arms[0].end, Op::Jump(past), 0));
    if let &Op::Branch { decision, ref logic, otherwise } = op {
        let branch = |logic, otherwise| Op::Branch { decision, logic, otherwise };
        past_next.filter(|_| otherwise == end).inspect(|&past| add(at, branch(logic.clone(), past), 1));
        let later = std::iter::successors(Some(otherwise), |&at| Some(Fork::at(program, at)?.arms[1].start));
        for later in later.take(MAX_EACH).filter(|&later| Fork::at(program, later).is_some()) {
            if let Op::Branch { logic: other, .. } = &program.code[later].op
                && tested_for_equality(logic).is_none_or(|place| tested_for_equality(other) != Some(place))
            {
                add(at, branch(Logic::And(vec![logic.clone(), Logic::Not(other.clone().into())]), otherwise), 0);
            }
        }
    }
    found
}

/// A GO TO that also runs the last of the paragraphs that it skips.
fn too_short(program: &Program, at: usize) -> Option<Op> {
    let Op::Jump(target) = program.code[at].op else { return None };
    let Op::Enter(paragraph) = program.code.get(target)?.op else { return None };
    Some(program.paragraphs[paragraph.checked_sub(1)?].code.start).filter(|&start| start > at).map(Op::Jump)
}

fn is_action(program: &Program, at: usize) -> bool {
    let is_action = match &program.code[at].op {
        Op::Move { .. } | Op::Compute(_) | Op::Initialize { .. } | Op::Perform(_) => true,
        Op::Sql(op) => op.statement.plan.action != crate::sql::Action::Query,
        _ => false,
    };
    is_action && !is_loop_control(program, at) && !program.statement_at(at).is_generated
}

/// The bytes whose value is all that a condition asks for. Two such conditions exclude each other.
fn tested_for_equality(logic: &Logic<Condition>) -> Option<std::ops::Range<usize>> {
    let mut tested = logic.simples().into_iter().flat_map(|condition| condition.checks.simples()).map(|check| {
        let is_equality = matches!(check.test, Test::Numbers(Relation::Equal, _) | Test::Texts(Relation::Equal, _));
        check.left.place().filter(|_| is_equality).map(Place::range)
    });
    let first = tested.next()?;
    first.filter(|first| tested.all(|other| other.as_ref() == Some(first)))
}
