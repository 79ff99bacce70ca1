//! The branch tree: paragraphs, statements, decisions and conditions, and where probes can watch them.

use std::ops::Range;
use std::sync::Arc;

use crate::syntax::Span;
use crate::syntax::ast::{Exception, Expr, Identifier, Logic, Test, Tokens};

pub type ParagraphId = usize;
pub type StatementId = usize;
pub type DecisionId = usize;
pub type OutcomeId = usize;
pub type ConditionId = usize;

#[derive(Debug)]
pub struct Paragraph {
    pub name: String,
    pub module: usize,
    pub span: Span,
    /// False for a section header that has no statements of its own, a debugging section, a stand-in, and a
    /// GO TO that ALTER may change.
    pub counts: bool,
    pub code: Range<usize>,
}

#[derive(Debug)]
pub struct Statement {
    pub span: Span,
    /// Empty for the code that starts and ends a paragraph.
    pub tokens: Tokens,
    pub paragraph: ParagraphId,
    /// The outcome, within its paragraph, under which it runs.
    pub guard: Option<OutcomeId>,
    /// Part of what stands for an EXEC CICS.
    pub is_generated: bool,
}

#[derive(Debug)]
pub struct Decision {
    /// `PROGRAM/PARAGRAPH/n`, which edits to other paragraphs leave alone.
    pub id: String,
    pub kind: DecisionKind,
    pub span: Span,
    pub text: String,
    pub statement: StatementId,
    pub guard: Option<OutcomeId>,
    /// For a condition, true and then false. For a phrase, the phrase and then its NOT form.
    pub outcomes: Range<OutcomeId>,
    pub logic: Option<Logic<ConditionId>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecisionKind {
    If,
    When,
    Until,
    Phrase(Exception),
    GoToDepending,
    /// A test that a verb makes by itself, such as the end of a table in SEARCH. It is no part of coverage.
    Implicit,
}

impl Decision {
    pub fn counts(&self) -> bool {
        self.kind != DecisionKind::Implicit
    }

    /// The conditions that need an independence pair: those of a compound decision.
    pub fn compound_conditions(&self) -> Vec<ConditionId> {
        let all = self.logic.iter().filter(|_| self.counts()).flat_map(Logic::simples).copied().collect::<Vec<_>>();
        if all.len() > 1 { all } else { Vec::new() }
    }
}

#[derive(Debug)]
pub struct DecisionOutcome {
    pub decision: DecisionId,
    pub label: String,
}

#[derive(Debug)]
pub struct Condition {
    pub decision: DecisionId,
    pub test: Arc<Test>,
}

/// A place in the source at which a probe can report, without changing what the program does.
#[derive(Debug)]
pub struct ProbePoint {
    pub unit: usize,
    /// The tokens to replace; empty to insert.
    pub tokens: Tokens,
    pub watch: Watch,
}

#[derive(Debug)]
pub enum Watch {
    Paragraph(ParagraphId),
    Outcome(OutcomeId),
    /// The start of a statement that has this outcome unless the probe in its one phrase reports.
    UnlessOverruled(OutcomeId),
    Condition(DecisionId),
    /// The subjects of an EVALUATE, whose WHENs become whole conditions.
    Subjects,
    Selector(DecisionId, Expr),
    /// The start of a statement that divides by this, with no ON SIZE ERROR.
    Divisor(StatementId, Expr),
    /// An expression that both builds work out in this form.
    Rewritten(Expr),
    /// A MOVE that both builds make target by target. Each has whether it is a part of a national item.
    Moves(Expr, Vec<(Identifier, bool)>),
}
