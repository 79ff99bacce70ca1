//! Conditions and the decisions that they make.

use std::sync::Arc;

use super::Lowerer;
use crate::program::ir::{self, Check, Class, Op, Test, Value};
use crate::program::scope::{Resolved, unknown};
use crate::program::{Condition, Decision, DecisionId, DecisionKind, DecisionOutcome, OutcomeId, Watch};
use crate::syntax::Span;
use crate::syntax::ast::{self, Expr, Few, Identifier, Literal, Logic, Name, Relation};

/// A branch that waits for its target, and the outcomes on its two sides.
pub struct Fork {
    pub branch: usize,
    pub when_true: OutcomeId,
    pub when_false: OutcomeId,
}

impl Lowerer<'_> {
    pub(super) fn decision(
        &mut self,
        kind: DecisionKind,
        span: Span,
        text: String,
        labels: impl IntoIterator<Item = String>,
    ) -> DecisionId {
        let kind = if self.is_ours() { DecisionKind::Implicit } else { kind };
        let (id, first) = (self.program.decisions.len(), self.program.outcomes.len());
        self.program.outcomes.extend(labels.into_iter().map(|label| DecisionOutcome { decision: id, label }));
        self.decisions_in_paragraph += usize::from(kind != DecisionKind::Implicit);
        let paragraph = &self.program.paragraphs[self.paragraph_id()].name;
        self.program.decisions.push(Decision {
            id: [&self.source.name[..], paragraph, &self.decisions_in_paragraph.to_string()].join("/"),
            kind,
            span,
            text,
            statement: self.statement,
            guard: self.guard,
            outcomes: first..self.program.outcomes.len(),
            logic: None,
        });
        id
    }

    /// Emits a branch on a condition of the source.
    pub(super) fn branch(&mut self, kind: DecisionKind, condition: &ast::Condition) -> Resolved<Fork> {
        let mut tests = Few::new();
        let logic = condition.logic.try_map(&mut |test| {
            tests.push(self.test_with_ibm_precision(test).map_or_else(|| test.clone(), Arc::new));
            self.checks(&tests[tests.len() - 1]).map(|checks| ir::Condition { id: 0, checks })
        })?;
        let word = match kind {
            DecisionKind::When => "WHEN",
            DecisionKind::Until => "UNTIL",
            _ => "IF",
        };
        let text = [word, &self.unit.text(condition.tokens.clone())].join(" ");
        self.watch(condition.tokens.clone(), Watch::Condition(self.program.decisions.len()));
        self.fork(kind, self.unit.tokens[condition.tokens.start].span, text, logic, tests)
    }

    /// Emits a branch on a comparison that a verb makes by itself.
    pub(super) fn implicit_branch(
        &mut self,
        about: &str,
        left: Value,
        relation: Relation,
        right: Value,
    ) -> Resolved<Fork> {
        let test = ast::Test::Named(Name { word: about.into(), ..Name::default() }.into());
        let logic = Logic::Simple(ir::Condition { id: 0, checks: comparison(left, relation, right) });
        self.fork(DecisionKind::Implicit, self.span(), about.into(), logic, [test.into()])
    }

    /// Numbers the conditions, each of which has one of the tests, and their checks.
    fn fork(
        &mut self,
        kind: DecisionKind,
        span: Span,
        text: String,
        mut logic: Logic<ir::Condition>,
        tests: impl IntoIterator<Item = Arc<ast::Test>>,
    ) -> Resolved<Fork> {
        let decision = self.decision(kind, span, text, ["true".into(), "false".into()]);
        let program = &mut *self.program;
        for (condition, test) in logic.simples_mut().into_iter().zip(tests) {
            condition.id = program.conditions.len();
            program.conditions.push(Condition { decision, test });
            for check in condition.checks.simples_mut() {
                check.id = program.checks.len();
                program.checks.push(condition.id);
            }
        }
        program.decisions[decision].logic = Some(logic.try_map(&mut |condition| Resolved::Ok(condition.id))?);
        let when_true = program.decisions[decision].outcomes.start;
        let branch = self.emit(Op::Branch { decision, logic, otherwise: self.here() + 1 });
        Ok(Fork { branch, when_true, when_false: when_true + 1 })
    }

    pub(super) fn checks(&self, test: &ast::Test) -> Resolved<Logic<Check>> {
        match test {
            ast::Test::Compare(left, relation, right) => {
                Ok(comparison(self.value(left)?, *relation, self.value(right)?))
            }
            ast::Test::Class(subject, class) => {
                Ok(Logic::Simple(Check { id: 0, left: self.value(subject)?, test: Test::Class(self.class(class)?) }))
            }
            ast::Test::Named(identifier) => self.named(identifier),
        }
    }

    fn named(&self, identifier: &Identifier) -> Resolved<Logic<Check>> {
        let mut switches = self.environments.iter().flat_map(|each| &each.switch_conditions);
        if let Some((_, switch, is_on)) = switches.find(|(name, ..)| *name == identifier.name.word) {
            let switch = Expr::Identifier(Name { word: switch.clone(), ..identifier.name.clone() }.into());
            return Ok(comparison(self.value(&switch)?, Relation::Equal, Value::integer(usize::from(*is_on))));
        }
        let (place, condition) = self.condition_name(identifier)?;
        self.scope.expand(identifier.name.span, condition.values.len())?;
        let against = |relation, value: &Literal| {
            comparison(place.clone().into(), relation, Value::literal(&self.scope.literal(value)))
        };
        let each = condition.values.iter().map(|(low, high)| match high {
            Some(high) => {
                Logic::And(vec![against(Relation::GreaterOrEqual, low), against(Relation::LessOrEqual, high)])
            }
            None => against(Relation::Equal, low),
        });
        Ok(Logic::any(each.collect()))
    }

    pub(super) fn condition_name(&self, identifier: &Identifier) -> Resolved<(ir::Place, &crate::data::ConditionName)> {
        let symbol = self.scope.symbol(self.program, &identifier.name)?;
        let index = symbol.condition.ok_or_else(|| unknown(&identifier.name, "an 88-level name"))?;
        Ok((
            self.scope.place_of(self.program, symbol.item, identifier)?,
            &self.program.tree[symbol.item].conditions[index],
        ))
    }

    fn class(&self, name: &str) -> Resolved<Class> {
        let declared = self.environments.iter().flat_map(|each| &each.classes).find(|(class, _)| class == name);
        Ok(match (name, declared) {
            (_, Some((_, members))) => Class::of(|byte| members.contains(&byte)),
            ("NUMERIC", _) => Class::Numeric,
            ("ALPHABETIC", _) => Class::of(|byte| byte == b' ' || byte.is_ascii_alphabetic()),
            ("ALPHABETIC-UPPER", _) => Class::of(|byte| byte == b' ' || byte.is_ascii_uppercase()),
            ("ALPHABETIC-LOWER", _) => Class::of(|byte| byte == b' ' || byte.is_ascii_lowercase()),
            _ => {
                return Err(unknown(
                    &Name { word: name.into(), span: self.span(), ..Name::default() },
                    "a class that is modelled",
                ));
            }
        })
    }
}

fn comparison(left: Value, relation: Relation, right: Value) -> Logic<Check> {
    let test = if left.is_numeric() && right.is_numeric() {
        Test::Numbers(relation, right)
    } else {
        Test::Texts(relation, right)
    };
    Logic::Simple(Check { id: 0, left, test })
}
