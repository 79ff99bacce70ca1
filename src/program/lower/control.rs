//! Statements that choose what runs next.

use super::Lowerer;
use crate::program::ir::{Op, Place, Value};
use crate::program::scope::{Resolved, unknown};
use crate::program::{ABEND_ROUTINES, DecisionId, DecisionKind, Watch};
use crate::syntax::ast::{
    Argument, Block, Condition, Exception, Expr, Identifier, Logic, Loop, Name, Operator, PerformBody, Phrases,
    Relation, Repeat, Statement, Usage, Verb,
};

impl Lowerer<'_> {
    pub(super) fn control_verb(&mut self, statement: &Statement) -> Resolved<()> {
        match &statement.verb {
            Verb::If { condition, then, otherwise } => self.choose(DecisionKind::If, [(condition, then)], otherwise)?,
            Verb::Evaluate { subjects, arms, other } => {
                self.watch(subjects.clone(), Watch::Subjects);
                self.choose(DecisionKind::When, arms.iter().map(|(condition, body)| (condition, body)), other)?;
            }
            Verb::Perform { body, repeat } => {
                self.exits.loops.push(Default::default());
                let lowered = self.perform(body, repeat);
                let [ends, _] = self.exits.loops.pop().unwrap_or_default();
                self.land(ends);
                lowered?;
            }
            Verb::Search { .. } => self.search(statement)?,
            Verb::GoTo { targets, depending_on: None } => match targets.first() {
                Some(target) => self.emit_linked(Op::Jump(self.procedure(target)?.start)),
                None => _ = self.jump(),
            },
            Verb::GoTo { targets, depending_on: Some(selector) } => {
                self.go_to_depending(statement, targets, selector)?
            }
            Verb::Alter(pairs) => {
                for (altered, target) in pairs {
                    self.emit_linked(Op::Alter {
                        jump: self.procedure(altered)?.start,
                        target: self.procedure(target)?.start,
                    });
                }
            }
            Verb::NextSentence => {
                let jump = self.jump();
                self.exits.sentence.push(jump);
            }
            Verb::ExitPerform { cycle } => {
                let jump = self.jump();
                self.exits.loops.last_mut().into_iter().for_each(|exits| exits[usize::from(*cycle)].push(jump));
            }
            Verb::ExitParagraph | Verb::ExitSection => {
                let section = self
                    .section_of(self.paragraph_id() - self.first_paragraph)
                    .filter(|_| matches!(statement.verb, Verb::ExitSection));
                let exit = (self.jump(), section.map_or(self.paragraph_id(), |section| self.last_of(section)));
                self.exits.paragraph.push(exit);
            }
            Verb::ExitProgram => _ = self.emit(Op::Return { ends_main: false }),
            Verb::GoBack => _ = self.emit(Op::Return { ends_main: true }),
            Verb::StopRun => _ = self.emit(Op::Stop),
            Verb::Call { program, arguments, returning: None } => self.call(statement, program, arguments)?,
            Verb::Call { program, arguments, returning: Some(result) } => {
                // The callee's RETURN-CODE goes to the result, and the caller's stays as it is.
                let (register, saved) = (self.return_code(), self.temporary("", Usage::Index)?);
                self.emit(Op::Move { source: register.clone().into(), target: saved.clone() });
                self.call(statement, program, arguments)?;
                self.emit(Op::Move { source: register.clone().into(), target: self.place(result)? });
                self.emit(Op::Move { source: saved.into(), target: register });
            }
            Verb::Cancel(programs) => {
                for program in programs {
                    self.emit(Op::Cancel(self.value(program)?));
                }
            }
            Verb::Entry { name, parameters } => self.entry_point(name.clone(), parameters)?,
            _ => {}
        }
        Ok(())
    }

    fn return_code(&self) -> Place {
        self.program.whole(self.program.modules[self.module].return_code)
    }

    fn choose<'b>(
        &mut self,
        kind: DecisionKind,
        arms: impl IntoIterator<Item = (&'b Condition, &'b Block)>,
        other: &Block,
    ) -> Resolved<()> {
        let outer = self.guard;
        let mut ends = Vec::new();
        for (condition, body) in arms {
            let fork = self.branch(kind, condition)?;
            self.guarded(fork.when_true, body);
            ends.push(self.jump());
            self.land([fork.branch]);
            self.guard = Some(fork.when_false);
        }
        self.block(other);
        self.guard = outer;
        self.land(ends);
        Ok(())
    }

    /// The decision of a statement with a phrase and its NOT form. Where one is absent, its outcome is inferred.
    fn phrase_decision(&mut self, statement: &Statement, kind: Exception, bodies: [Vec<&Block>; 2]) -> DecisionId {
        let text = format!("{} ... {}", self.unit.text(statement.head.clone()), kind.words());
        let labels = [kind.words().to_owned(), format!("NOT {}", kind.words())];
        let decision = self.decision(DecisionKind::Phrase(kind), self.span(), text, labels);
        for (outcome, blocks) in self.program.decisions[decision].outcomes.clone().zip(bodies) {
            if blocks.is_empty() {
                self.watch_before(statement, Watch::UnlessOverruled(outcome));
            }
            blocks
                .into_iter()
                .filter_map(|block| block.first())
                .for_each(|first| self.watch_before(first, Watch::Outcome(outcome)));
        }
        decision
    }

    pub(super) fn phrases(&mut self, statement: &Statement, phrases: &Phrases) {
        let Phrases { kind, on, not_on } = phrases;
        let decision = self.phrase_decision(statement, *kind, [on.iter().collect(), not_on.iter().collect()]);
        let first = self.program.decisions[decision].outcomes.start;
        let dispatch = self.emit(Op::Nothing);
        self.guarded(first, on.as_deref().unwrap_or_default());
        let skip = self.jump();
        self.guarded(first + 1, not_on.as_deref().unwrap_or_default());
        self.land([skip]);
        let absent = [on, not_on].iter().position(|body| body.is_none());
        self.program.code[dispatch].op =
            Op::Dispatch { decision, kind: *kind, absent, not_on: skip + 1, end: self.here() };
    }

    fn go_to_depending(&mut self, statement: &Statement, names: &[Name], selector: &Identifier) -> Resolved<()> {
        let value = self.place(selector)?.into();
        let targets = names.iter().map(|name| Ok(self.procedure(name)?.start)).collect::<Resolved<_>>()?;
        let labels =
            names.iter().zip(1..).map(|(name, number)| format!("{number}: {name}")).chain(["out of range".into()]);
        let decision =
            self.decision(DecisionKind::GoToDepending, self.span(), self.unit.text(statement.head.clone()), labels);
        self.watch_before(statement, Watch::Selector(decision, Expr::Identifier(selector.clone())));
        self.emit_linked(Op::Select { decision, value, targets });
        Ok(())
    }

    fn perform(&mut self, body: &PerformBody, repeat: &Repeat) -> Resolved<()> {
        match repeat {
            Repeat::Once => self.perform_body(body),
            Repeat::Times(count) => {
                let left = self.temporary("S9(18)", Usage::NativeBinary)?;
                self.emit(Op::assign(left.clone(), None, self.value(count)?));
                let test =
                    self.implicit_branch("times left", left.clone().into(), Relation::Greater, Value::integer(0))?;
                self.emit(Op::assign(left, Some(Operator::Subtract), Value::integer(1)));
                self.perform_body(body)?;
                self.emit(Op::Jump(test.branch));
                self.land([test.branch]);
                Ok(())
            }
            Repeat::Until { test_after, loops } => {
                loops.iter().try_for_each(|each| self.start_loop(each))?;
                let outer = self.guard;
                let lowered = if *test_after { self.test_after(body, loops) } else { self.test_before(body, loops) };
                self.guard = outer;
                lowered
            }
        }
    }

    fn perform_body(&mut self, body: &PerformBody) -> Resolved<()> {
        match body {
            PerformBody::Procedures(procedures) => self.emit_linked(Op::Perform(self.procedures(procedures)?)),
            PerformBody::Inline(statements) => {
                self.block(statements);
                let cycles = self.exits.loops.last_mut().map(|exits| std::mem::take(&mut exits[1]));
                self.land(cycles.unwrap_or_default());
            }
        }
        Ok(())
    }

    fn start_loop(&mut self, each: &Loop) -> Resolved<()> {
        if let Some((variable, from, _)) = &each.varying {
            self.emit(Op::Move { source: self.value(from)?, target: self.place(variable)? });
        }
        Ok(())
    }

    fn step_loop(&mut self, each: &Loop) -> Resolved<()> {
        if let Some((variable, _, by)) = &each.varying {
            self.emit(Op::assign(self.place(variable)?, Some(Operator::Add), self.value(by)?));
        }
        Ok(())
    }

    fn test_before(&mut self, body: &PerformBody, loops: &[Loop]) -> Resolved<()> {
        let Some((outer, inner)) = loops.split_first() else { return self.perform_body(body) };
        let fork = self.branch(DecisionKind::Until, &outer.until)?;
        let end = self.jump();
        self.land([fork.branch]);
        self.guard = Some(fork.when_false);
        self.test_before(body, inner)?;
        self.step_loop(outer)?;
        inner.first().map(|next| self.start_loop(next)).transpose()?;
        self.emit(Op::Jump(fork.branch));
        self.land([end]);
        Ok(())
    }

    fn test_after(&mut self, body: &PerformBody, loops: &[Loop]) -> Resolved<()> {
        let Some((outer, inner)) = loops.split_first() else { return self.perform_body(body) };
        let top = self.here();
        self.test_after(body, inner)?;
        let fork = self.branch(DecisionKind::Until, &outer.until)?;
        let end = self.jump();
        self.land([fork.branch]);
        self.step_loop(outer)?;
        inner.iter().try_for_each(|each| self.start_loop(each))?;
        self.emit(Op::Jump(top));
        self.land([end]);
        Ok(())
    }

    fn search(&mut self, statement: &Statement) -> Resolved<()> {
        let Verb::Search { table: name, binary, varying, at_end, arms } = &statement.verb else { return Ok(()) };
        let table = self.scope.symbol(self.program, name)?.item;
        let indexes = self.scope.indexes.get(&table).ok_or_else(|| unknown(name, "a table with INDEXED BY"))?;
        let varying = varying.as_ref().map(|varying| self.place(varying)).transpose()?;
        let own = varying.as_ref().map(|varying| varying.item).filter(|item| indexes.contains(item));
        let index = self.program.whole(own.unwrap_or(indexes[0]));
        let size = self
            .scope
            .counter(self.program, table)?
            .map_or(Value::integer(self.program.tree[table].occurrences()), Value::from);
        let bodies = [at_end.iter().collect(), arms.iter().map(|(_, body)| body).collect()];
        let decision = self.phrase_decision(statement, Exception::AtEnd, bodies);
        let ended = self.program.decisions[decision].outcomes.start;
        let mut ends = Vec::new();
        let exhausted = if *binary {
            let exhausted = self.binary_search(table, &index, size, &arms[0].0)?;
            self.emit(Op::Count(ended + 1));
            self.guarded(ended + 1, &arms[0].1);
            ends.push(self.jump());
            exhausted
        } else {
            let within =
                self.implicit_branch("index within the table", index.clone().into(), Relation::LessOrEqual, size)?;
            for (condition, body) in arms {
                let fork = self.branch(DecisionKind::When, condition)?;
                self.emit(Op::Count(ended + 1));
                self.guarded(fork.when_true, body);
                ends.push(self.jump());
                self.land([fork.branch]);
            }
            self.emit(Op::assign(index.clone(), Some(Operator::Add), Value::integer(1)));
            // GnuCOBOL gives it the value of the index, where z/OS adds one to it.
            if let Some(target) = varying.filter(|_| own.is_none()) {
                self.emit(Op::Move { source: index.into(), target });
            }
            self.emit(Op::Jump(within.branch));
            within.branch
        };
        self.land([exhausted]);
        self.emit(Op::Count(ended));
        self.guarded(ended, at_end.as_deref().unwrap_or_default());
        self.land(ends);
        Ok(())
    }

    /// Goes on when the keys are found. Gives the branch that is taken when they are not.
    fn binary_search(&mut self, table: usize, index: &Place, size: Value, condition: &Condition) -> Resolved<usize> {
        let declared =
            self.program.tree[table].entry.occurs.as_ref().map(|occurs| occurs.keys.clone()).unwrap_or_default();
        let checks = condition.logic.try_map(&mut |test| self.checks(test))?;
        let mut keys = Vec::new();
        for check in checks.simples().into_iter().flat_map(Logic::simples) {
            let sides = check.right().into_iter().flat_map(|right| [(&check.left, right), (right, &check.left)]);
            keys.extend(
                sides
                    .filter_map(|(key, wanted)| {
                        let name = self.program.tree[key.place()?.item].name();
                        Some((declared.iter().position(|(each, _)| each.word == name)?, key.clone(), wanted.clone()))
                    })
                    .take(1),
            );
        }
        keys.sort_by_key(|(rank, ..)| *rank);
        let (low, high) = (self.temporary("", Usage::Index)?, self.temporary("", Usage::Index)?);
        let plus_one = |value| Value::binary(value, Operator::Add, Value::integer(1));
        self.emit(Op::assign(low.clone(), None, Value::integer(0)));
        self.emit(Op::assign(high.clone(), None, plus_one(size)));
        let remaining =
            self.implicit_branch("entries left", plus_one(low.clone().into()), Relation::Less, high.clone().into())?;
        let sum = Value::binary(low.clone().into(), Operator::Add, high.clone().into());
        self.emit(Op::assign(index.clone(), None, Value::binary(sum, Operator::Divide, Value::integer(2))));
        for (rank, key, wanted) in keys {
            let (before, after) = if declared[rank].1 { (&low, &high) } else { (&high, &low) };
            for (relation, bound) in [(Relation::Less, before), (Relation::Greater, after)] {
                let fork = self.implicit_branch("key order", key.clone(), relation, wanted.clone())?;
                self.emit(Op::assign(bound.clone(), None, index.clone().into()));
                self.emit(Op::Jump(remaining.branch));
                self.land([fork.branch]);
            }
        }
        Ok(remaining.branch)
    }

    fn call(&mut self, statement: &Statement, program: &Expr, arguments: &[Argument<Expr>]) -> Resolved<()> {
        let program = self.value(program)?;
        let resolve = |each: &Argument<Expr>| {
            Ok(Argument { value: self.optional(&each.value)?, by_reference: each.by_reference })
        };
        let arguments = arguments.iter().map(resolve).collect::<Resolved<_>>()?;
        let guarded = statement.phrases.iter().any(|phrases| phrases.on.is_some());
        let name = program.constant().map(|constant| String::from_utf8_lossy(&constant.bytes).trim().to_owned());
        match name {
            Some(name) if ABEND_ROUTINES.contains(&name.as_str()) => {
                _ = self.emit(Op::Abend(format!("{name} was called")))
            }
            _ => _ = self.emit(Op::Call { program, arguments, guarded }),
        }
        Ok(())
    }
}
