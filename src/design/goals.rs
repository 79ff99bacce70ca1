//! Goals: the features that are reported, in words, and what became of each.

use serde::{Deserialize, Serialize};

use super::features::{Effect, Feature, Side, is_ordering};
use super::proof::Proofs;
use crate::program::ir::{Check, Op, Test};
use crate::program::{ConditionId, OutcomeId, ParagraphId, Program};
use crate::syntax::Span;

/// What a goal is about, as far as probes can confirm it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Subject {
    Paragraph(ParagraphId),
    Outcome(OutcomeId),
    /// One half of an MC/DC pair.
    Decisive(ConditionId, bool),
    Boundary,
    /// The file statuses that the program can meet without an injected fault.
    FileStatus,
}

impl Subject {
    pub fn is_coverage(self) -> bool {
        matches!(self, Self::Paragraph(_) | Self::Outcome(_) | Self::Decisive(..))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "status", content = "detail")]
pub enum Status {
    /// By the case with this index.
    Met(usize),
    Impossible(String),
    /// It needs more records than a scenario may have.
    BeyondLimit(String),
    /// Only a run whose result COBOL does not define reaches it.
    OnlyInHazard,
    /// Only input that the configuration rules out reaches it.
    OutsideDomain,
    Open(String),
}

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Goal {
    pub subject: Subject,
    pub feature: Feature,
    pub description: String,
    pub span: Span,
    /// The instruction that it belongs to.
    pub at: usize,
    pub status: Status,
}

/// Every goal of the program, still open.
pub fn goals(program: &Program, sites: &super::features::Sites) -> Vec<Goal> {
    let mut goals = Vec::new();
    for (at, instruction) in program.own_code() {
        let statement = program.statement_at(at);
        let mut add = |subject, feature, span, description| {
            goals.push(Goal { subject, feature, description, span, at, status: Status::Open(String::new()) })
        };
        let decision = match &instruction.op {
            Op::Enter(id) if program.paragraphs[*id].counts => {
                add(
                    Subject::Paragraph(*id),
                    Feature::At(at, Effect::Ran),
                    statement.span,
                    format!("paragraph {} runs", program.paragraphs[*id].name),
                );
                None
            }
            Op::Branch { decision, .. } | Op::Select { decision, .. } | Op::Dispatch { decision, .. } => {
                Some(*decision)
            }
            // A SEARCH counts its AT END once, and each find on its own.
            Op::Count(outcome) => {
                Some(program.outcomes[*outcome].decision).filter(|&id| program.decisions[id].outcomes.start == *outcome)
            }
            _ => None,
        };
        if let Some(decision) = decision.map(|id| &program.decisions[id]).filter(|decision| decision.counts()) {
            for outcome in decision.outcomes.clone() {
                add(
                    Subject::Outcome(outcome),
                    Feature::Outcome(outcome),
                    decision.span,
                    describe_outcome(program, outcome),
                );
            }
            for (condition, value) in
                decision.compound_conditions().into_iter().flat_map(|id| [(id, true), (id, false)])
            {
                let description =
                    format!("`{}` is {value} and decides `{}`", program.conditions[condition].test, decision.text);
                add(
                    Subject::Decisive(condition, value),
                    Feature::Decisive(condition, value),
                    decision.span,
                    description,
                );
            }
            for check in instruction.op.checks() {
                for (side, words) in sides(check, sites) {
                    add(
                        Subject::Boundary,
                        Feature::Check(check.id, side),
                        decision.span,
                        format!("{words} in `{}`", describe_check(program, check)),
                    );
                }
            }
        }
        for (effect, words) in effects(program, &instruction.op).into_iter().filter(|_| !is_loop_control(program, at)) {
            let subject = if matches!(instruction.op, Op::File(_)) { Subject::FileStatus } else { Subject::Boundary };
            add(subject, Feature::At(at, effect), statement.span, format!("{words} in `{}`", program.text(statement)));
        }
    }
    goals
}

/// Whether the instruction only steps a PERFORM or a SEARCH.
pub fn is_loop_control(program: &Program, at: usize) -> bool {
    let statement = program.statement_at(at);
    let unit = &program.units[program.modules[program.module_of(statement)].unit];
    let verb = unit.tokens[statement.tokens.clone()].first().map(|token| token.text.as_str());
    matches!(verb, Some("PERFORM" | "SEARCH")) && !matches!(program.code[at].op, Op::Perform(_))
}

pub fn describe_outcome(program: &Program, outcome: OutcomeId) -> String {
    let (decision, label) = (&program.decisions[program.outcomes[outcome].decision], &program.outcomes[outcome].label);
    match decision.logic {
        Some(_) => format!("`{}` is {label}", decision.text),
        None => format!("`{}` takes {label}", decision.text.split(" ... ").next().unwrap_or_default()),
    }
}

fn describe_check(program: &Program, check: &Check) -> String {
    let test = &*program.conditions[program.checks[check.id]].test;
    match check
        .right()
        .and_then(|right| right.constant())
        .filter(|_| matches!(test, crate::syntax::ast::Test::Named(_)))
    {
        Some(value) => {
            format!("{test}, value {}", value.format.as_ref().unwrap_or(&crate::data::Format::TEXT).show(&value.bytes))
        }
        None => test.to_string(),
    }
}

fn sides(check: &Check, sites: &super::features::Sites) -> Vec<(Side, &'static str)> {
    let at_limit = (Side::Equal, "the operands are equal");
    match check.test {
        Test::Numbers(..) if is_ordering(check) => {
            vec![(Side::JustBelow, "just below the limit"), at_limit, (Side::JustAbove, "just above the limit")]
        }
        Test::Numbers(..) | Test::Texts(..) if is_ordering(check) || sites.compares_input(check.id) => vec![at_limit],
        _ => Vec::new(),
    }
}

fn effects(program: &Program, op: &Op) -> Vec<(Effect, &'static str)> {
    use Effect::*;
    let losses = [
        (LostAboveHalf, "decimals are lost"),
        (Negative, "the value is negative"),
        (TooLarge, "the value is too large"),
    ];
    let results = [
        (TieAtEven, "the result is an exact half"),
        (Zero, "the result is zero"),
        (Largest, "the largest result that fits"),
        (FirstTooLarge, "the first result that does not fit"),
    ];
    match op {
        Op::Compute(_) => [&losses[..], &results].concat(),
        Op::Move { source, target } if source.constant().is_none() && target.format.precision().is_some() => {
            losses.to_vec()
        }
        Op::Move { source, target }
            if source.place().is_some_and(|place| {
                matches!(place.format, crate::data::Format::Text { .. }) && place.length > target.length
            }) =>
        {
            vec![(CutText, "the text is cut")]
        }
        Op::String(string)
            if string
                .parts
                .iter()
                .any(|(part, end)| end.is_some() || matches!(part, crate::program::ir::Value::Function(_))) =>
        {
            vec![(ExactFit, "the text just fits"), (OneTooLong, "the text is one character too long")]
        }
        Op::File(op) => super::features::status_effects(op, &program.files[op.file]),
        _ => Vec::new(),
    }
}

/// Why the analysis rules a feature out, for a person to check.
pub fn why_impossible(program: &Program, proofs: &Proofs, is_reached: bool, feature: Feature, at: usize) -> String {
    if !is_reached {
        return "no way through the program leads here".into();
    }
    let checks = program.code[at].op.checks();
    let meant = checks.iter().filter(|check| !matches!(feature, Feature::Check(id, _) if id != check.id));
    let mut ranges: Vec<_> = meant.filter_map(|check| proofs.describe_values(program, check)).collect();
    ranges.dedup();
    match feature {
        Feature::At(..) => "the PICTUREs and ranges of the operands do not allow such a value".into(),
        _ if checks.is_empty() => "the ranges of the operands, or the programs that exist, do not allow it".into(),
        _ if ranges.is_empty() => "the tests before it have already decided the same comparison".into(),
        _ => format!("it contradicts the statements and tests before it: {}", ranges.join("; ")),
    }
}
