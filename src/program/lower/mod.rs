//! From syntax trees to storage, files, decisions and flat code.

mod conditions;
mod control;
mod data;
mod declare;
mod io;
mod precision;
mod sql;

use anyhow::Result;
pub use declare::ebcdic_ranks;

use super::ir::{Instruction, Op, Place, Procedure, Value};
use super::scope::{Handler, Resolved, Scope, unknown};
use super::storage::Allocator;
use super::{EntryPoint, OutcomeId, Paragraph, ParagraphId, ProbePoint, Program, Statement, StatementId, Watch};
use crate::syntax::ast::{self, Expr, Identifier, Name, Tokens, Verb};
use crate::syntax::{Kind, Span, Unit};

pub fn lower(program: &mut Program, schema: &crate::sql::Schema) -> Result<()> {
    program.prepare_sql(schema)?;
    let units = std::mem::take(&mut program.units);
    let tokens = || units.iter().flat_map(|unit| &unit.tokens);
    program.assumes_yen = tokens().any(|token| token.kind == Kind::Picture && token.text.contains('\\'))
        && tokens().all(|token| token.text != "CURRENCY");
    let mut allocator = Allocator::default();
    let mut errors = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        // What each program shows to those inside it.
        let mut scopes: Vec<Scope> = Vec::new();
        let has_alter = unit.tokens.iter().any(|token| token.text == "ALTER");
        for source in &unit.tree {
            let outer = source.parent.map(|parent| scopes[parent].clone()).unwrap_or_default();
            let environments: Vec<_> =
                std::iter::successors(Some(source), |inner| inner.parent.map(|parent| &unit.tree[parent]))
                    .map(|each| &each.environment)
                    .collect();
            let origin = (
                index,
                program.job.as_ref().map_or(program.sources.files[unit.file].is_stand_in, |job| index >= job.own_units),
            );
            let scope = declare::declare(program, &mut allocator, source, &environments, origin, outer, &mut errors);
            if !errors.is_empty() {
                return Err(program.sources.refuse(&errors));
            }
            let module = program.modules.len() - 1;
            let mut lowerer = Lowerer {
                first_paragraph: program.paragraphs.len(),
                program,
                allocator: &mut allocator,
                unit,
                source,
                environments,
                scope,
                module,
                statement: 0,
                guard: None,
                decisions_in_paragraph: 0,
                exits: Exits::default(),
                paragraph_index: Default::default(),
                sections: Vec::new(),
                section_ends: Vec::new(),
                has_alter,
                initial_values: Default::default(),
            };
            errors.extend(lowerer.procedure_division().err());
            errors.extend(lowerer.scope.passed_limit.take());
            scopes.push(lowerer.scope.globals(program));
        }
    }
    program.units = units;
    let modules = &program.modules;
    let entries = |module: usize| (0..modules[module].entries.len()).map(move |index| (module, index));
    program.entry_points = (0..modules.len()).flat_map(entries).collect();
    program.entry_points.sort_by_cached_key(|&(module, at)| modules[module].entries[at].name.to_ascii_uppercase());
    program.finish_sql();
    let tree = &program.tree;
    program.has_moving_items = (0..tree.items.len()).any(|id| {
        let is_followed = || tree.subtree(id).end < tree.subtree(tree[id].root).end;
        let is_nested = || tree.lineage(id).skip(1).any(|outer| tree[outer].entry.occurs.is_some());
        tree[id]
            .entry
            .occurs
            .as_ref()
            .is_some_and(|occurs| occurs.depending_on.is_some() && (is_followed() || is_nested()))
    });
    if errors.is_empty() { Ok(()) } else { Err(program.sources.refuse(&errors)) }
}

/// Lowers the procedure division of one program.
struct Lowerer<'a> {
    program: &'a mut Program,
    allocator: &'a mut Allocator,
    unit: &'a Unit<Vec<ast::Program>>,
    source: &'a ast::Program,
    /// The program's own, then those of the programs that contain it.
    environments: Vec<&'a ast::Environment>,
    scope: Scope,
    module: usize,
    first_paragraph: ParagraphId,
    paragraph_index: rustc_hash::FxHashMap<&'a str, Vec<usize>>,
    /// The indexes of the paragraphs that are section headers.
    sections: Vec<usize>,
    /// Those of the paragraphs that end a section or the DECLARATIVES.
    section_ends: Vec<usize>,
    has_alter: bool,
    /// What INITIALIZE stores in each group, without and with FILLER, and by the literals of its REPLACING.
    initial_values: rustc_hash::FxHashMap<data::Initialized, data::InitialValue>,
    statement: StatementId,
    guard: Option<OutcomeId>,
    decisions_in_paragraph: usize,
    exits: Exits,
}

/// Jumps that wait for their target.
#[derive(Default)]
struct Exits {
    sentence: Vec<usize>,
    /// Each with the paragraph whose end it goes to.
    paragraph: Vec<(usize, ParagraphId)>,
    /// For each inline PERFORM around: the jumps to its end, and those to the end of its body.
    loops: Vec<[Vec<usize>; 2]>,
    /// Instructions whose targets are still numbers of paragraphs.
    to_paragraphs: Vec<usize>,
}

impl<'a> Lowerer<'a> {
    fn procedure_division(&mut self) -> Resolved<()> {
        let source = self.source;
        let start = self.here();
        for (index, paragraph) in source.paragraphs.iter().enumerate() {
            self.paragraph_index.entry(&paragraph.name).or_default().push(index);
            self.sections.extend(paragraph.is_section.then_some(index));
            let goes_on = |next: &ast::Paragraph| !next.is_section && next.in_declaratives == paragraph.in_declaratives;
            self.section_ends.extend((!source.paragraphs.get(index + 1).is_some_and(goes_on)).then_some(index));
        }
        let own = source.paragraphs.iter().enumerate().filter_map(|(index, section)| {
            let (errors, is_global) = (section.handles.clone()?, section.is_global);
            Some(Handler {
                errors,
                is_global,
                procedure: Procedure { start: self.first_paragraph + index, last: self.last_of(index) },
            })
        });
        // One for a file comes before one for an open mode, and both before those of a containing program.
        let mut own: Vec<_> = own.collect();
        own.sort_by_key(|handler| matches!(handler.errors, ast::ErrorScope::Mode(_)));
        self.scope.handlers.splice(..0, own);
        self.entry_point(source.name.clone(), &source.parameters)?;
        let mut first = None;
        let empty = [ast::Paragraph { span: source.span, is_section: true, ..ast::Paragraph::default() }];
        for paragraph in if source.paragraphs.is_empty() { &empty[..] } else { &source.paragraphs } {
            first = first.or((!paragraph.in_declaratives).then_some(self.here()));
            self.paragraph(paragraph);
        }
        let end = self.emit(Op::Return { ends_main: true });
        self.link();
        let module = &mut self.program.modules[self.module];
        (module.entries[0].start, module.code) = (first.unwrap_or(end), start..end + 1);
        Ok(())
    }

    fn entry_point(&mut self, name: String, parameters: &[Name]) -> Resolved<()> {
        let parameters =
            parameters.iter().map(|name| Ok(self.scope.symbol(self.program, name)?.item)).collect::<Resolved<_>>()?;
        let start = self.here();
        self.program.modules[self.module].entries.push(EntryPoint { name, start, parameters });
        Ok(())
    }

    fn paragraph(&mut self, paragraph: &ast::Paragraph) {
        let (id, start) = (self.program.paragraphs.len(), self.here());
        // ALTER needs a paragraph that holds nothing but its GO TO, so no probe can stand there.
        let mut statements = paragraph.sentences.iter().flatten().map(|statement| &statement.verb);
        let is_alterable = self.has_alter
            && matches!((statements.next(), statements.next()), (Some(Verb::GoTo { depending_on: None, .. }), None));
        let counts = !paragraph.sentences.is_empty() && !is_alterable && !self.is_debugging(id) && !self.is_stand_in();
        let name = if paragraph.name.is_empty() { self.source.name.clone() } else { paragraph.name.clone() };
        self.program.paragraphs.push(Paragraph {
            name,
            module: self.module,
            span: paragraph.span,
            counts,
            code: start..start,
        });
        self.decisions_in_paragraph = 0;
        self.begin_statement(paragraph.span, 0..0);
        let frame = self.statement;
        self.emit(Op::Enter(id));
        if counts {
            self.watch(paragraph.body_token..paragraph.body_token, Watch::Paragraph(id));
        }
        for sentence in &paragraph.sentences {
            self.block(sentence);
            let jumps = std::mem::take(&mut self.exits.sentence);
            self.land(jumps);
        }
        self.statement = frame;
        self.emit(Op::Leave(id));
        self.program.paragraphs[id].code.end = self.here();
    }

    fn is_stand_in(&self) -> bool {
        self.program.modules[self.module].is_stand_in
    }

    /// Whether we wrote the statement, so that nothing in it is to be covered.
    fn is_ours(&self) -> bool {
        self.is_stand_in() || self.program.statements[self.statement].is_generated
    }

    fn is_debugging(&self, paragraph: ParagraphId) -> bool {
        let section = self.section_of(paragraph - self.first_paragraph).map(|section| &self.source.paragraphs[section]);
        section
            .is_some_and(|section| section.in_declaratives && matches!(section.handles, Some(ast::ErrorScope::Nothing)))
    }

    /// Turns the numbers of paragraphs into the places of their code.
    fn link(&mut self) {
        let Program { code, paragraphs, .. } = &mut *self.program;
        let start_of = |target: &mut usize| *target = paragraphs[*target].code.start;
        for at in std::mem::take(&mut self.exits.to_paragraphs) {
            match &mut code[at].op {
                Op::Jump(target) | Op::Perform(Procedure { start: target, .. }) => start_of(target),
                Op::Select { targets, .. } => targets.iter_mut().for_each(start_of),
                Op::File(op) => op.declaratives.iter_mut().for_each(|(_, procedure)| start_of(&mut procedure.start)),
                Op::Alter { jump, target } => {
                    start_of(target);
                    *jump = paragraphs[*jump].code.start + 1;
                }
                _ => {}
            }
        }
        for (at, paragraph) in std::mem::take(&mut self.exits.paragraph) {
            code[at].op = Op::Jump(paragraphs[paragraph].code.end - 1);
        }
    }

    fn block(&mut self, statements: &[ast::Statement]) {
        let outer = self.statement;
        statements.iter().for_each(|statement| self.statement(statement));
        self.statement = outer;
    }

    /// Statements that run under an outcome.
    fn guarded(&mut self, outcome: OutcomeId, statements: &[ast::Statement]) {
        let outer = self.guard.replace(outcome);
        self.block(statements);
        self.guard = outer;
    }

    fn statement(&mut self, statement: &ast::Statement) {
        self.begin_statement(self.unit.tokens[statement.head.start].span, statement.head.clone());
        let (start, id, guard) = (self.here(), self.statement, self.guard);
        if !statement.phrases.is_empty() {
            self.emit(Op::ClearException);
        }
        if let Err(error) = self.verb(statement) {
            (self.statement, self.guard) = (id, guard);
            self.emit(Op::Nothing);
            self.program.code[start].op = Op::NotUnderstood;
            self.program.not_understood.push(error);
        }
        if self.here() == start {
            self.emit(Op::Nothing);
        }
        statement.phrases.iter().for_each(|phrases| self.phrases(statement, phrases));
    }

    fn verb(&mut self, statement: &ast::Statement) -> Resolved<()> {
        use Verb::*;
        match &statement.verb {
            Move { .. }
            | Corresponding { .. }
            | Arithmetic { .. }
            | Initialize { .. }
            | SetTo { .. }
            | SetCondition { .. }
            | SetSwitches(_)
            | String(_)
            | Unstring(_)
            | Inspect(_) => self.data_verb(statement),
            Display { .. }
            | Accept { .. }
            | Open(_)
            | Close(_)
            | Read { .. }
            | Write { .. }
            | Rewrite { .. }
            | Delete(_)
            | Start { .. }
            | Sort { .. } => self.io_verb(statement),
            Exec(language, body) if language == "SQL" => self.sql(body.start),
            Exec(language, _) => {
                let message = format!("EXEC {language} is not supported");
                Err(crate::syntax::Diagnostic::new(self.span(), message, "only EXEC SQL and EXEC CICS can be run"))
            }
            NotUnderstood(error) => Err(error.clone()),
            _ => self.control_verb(statement),
        }
    }

    fn begin_statement(&mut self, span: Span, tokens: Tokens) {
        self.statement = self.program.statements.len();
        let is_generated = !tokens.is_empty() && self.unit.tokens[tokens.start].is_generated;
        let paragraph = self.paragraph_id();
        self.program.statements.push(Statement { span, tokens, paragraph, guard: self.guard, is_generated });
    }

    fn span(&self) -> Span {
        self.program.statements[self.statement].span
    }

    fn paragraph_id(&self) -> ParagraphId {
        self.program.paragraphs.len() - 1
    }

    fn here(&self) -> usize {
        self.program.code.len()
    }

    fn emit(&mut self, op: Op) -> usize {
        self.program.code.push(Instruction { op, statement: self.statement });
        self.here() - 1
    }

    /// Emits an instruction whose targets are numbers of paragraphs.
    fn emit_linked(&mut self, op: Op) {
        let at = self.emit(op);
        self.exits.to_paragraphs.push(at);
    }

    /// Emits a jump whose target [`Self::land`] sets later.
    fn jump(&mut self) -> usize {
        self.emit(Op::Jump(self.here() + 1))
    }

    /// Makes these jumps and branches go to the next instruction.
    fn land(&mut self, jumps: impl IntoIterator<Item = usize>) {
        let here = self.here();
        for at in jumps {
            if let Op::Jump(target) | Op::Branch { otherwise: target, .. } = &mut self.program.code[at].op {
                *target = here;
            }
        }
    }

    fn watch(&mut self, tokens: Tokens, watch: Watch) {
        let point = ProbePoint { unit: self.program.modules[self.module].unit, tokens, watch };
        let is_users = !self.is_stand_in() || !self.program.sources.files[self.unit.file].is_stand_in;
        let is_wanted = is_users && !self.program.statements[self.statement].is_generated;
        self.program.probe_points.extend(is_wanted.then_some(point));
    }

    fn watch_before(&mut self, statement: &ast::Statement, watch: Watch) {
        self.watch(statement.head.start..statement.head.start, watch);
    }

    fn value(&self, expr: &Expr) -> Resolved<Value> {
        self.scope.value(self.program, expr)
    }

    fn optional(&self, expr: &Option<Expr>) -> Resolved<Option<Value>> {
        self.scope.optional(self.program, expr)
    }

    fn place(&self, identifier: &Identifier) -> Resolved<Place> {
        self.scope.place(self.program, identifier)
    }

    fn section_of(&self, paragraph: usize) -> Option<usize> {
        self.sections[..self.sections.partition_point(|&section| section <= paragraph)].last().copied()
    }

    /// The last paragraph of a section, or the paragraph itself.
    fn last_of(&self, index: usize) -> ParagraphId {
        let end = || self.section_ends[self.section_ends.partition_point(|&end| end < index)];
        self.first_paragraph + if self.source.paragraphs[index].is_section { end() } else { index }
    }

    /// A paragraph or section, as numbers of paragraphs. One in the present section comes before others of its name.
    fn procedure(&self, name: &Name) -> Resolved<Procedure> {
        let named = |word: &str| self.paragraph_index.get(word).map_or(&[][..], Vec::as_slice);
        let found = named(&name.word);
        let within = |section: Option<usize>| {
            let first = found.get(found.partition_point(|&index| Some(index) < section));
            first.filter(|&&index| self.section_of(index) == section)
        };
        let meant = match name.qualifiers.first() {
            Some(wanted) => named(wanted).iter().find_map(|&section| within(Some(section))),
            None => within(self.section_of(self.paragraph_id() - self.first_paragraph)),
        };
        let &index = meant.or(found.first()).ok_or_else(|| unknown(name, "a paragraph or section"))?;
        Ok(Procedure { start: self.first_paragraph + index, last: self.last_of(index) })
    }

    fn procedures(&self, (first, last): &ast::Procedures) -> Resolved<Procedure> {
        Ok(Procedure {
            start: self.procedure(first)?.start,
            last: self.procedure(last.as_ref().unwrap_or(first))?.last,
        })
    }
}
