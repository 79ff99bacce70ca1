//! The structure of a program: its files with their effective layouts, and its branch tree.

use std::fmt;
use std::rc::Rc;

use serde::Serialize;

use super::layouts::FieldRow;
use crate::data::RecordFormat;
use crate::design::{Domain, MAX_PATHS, Paths, Step, describe_outcome};
use crate::hina::Classification;
use crate::program::{Decision, Program};
use crate::report::Location;
use crate::scenario::Channel;
use crate::syntax::SourceFormat;
use crate::syntax::ast::Organization;

#[derive(Serialize)]
pub struct Analysis {
    program: String,
    source_format: SourceFormat,
    hina: Classification,
    subprograms: Vec<String>,
    missing_programs: Vec<String>,
    paragraphs: usize,
    statements: usize,
    files: Vec<FileRow>,
    decisions: Vec<DecisionRow>,
    not_understood: Vec<(String, Location)>,
    #[serde(skip)]
    diagnostics: String,
}

#[derive(Serialize)]
struct FileRow {
    name: String,
    direction: &'static str,
    organization: Organization,
    format: RecordFormat,
    fields: Vec<FieldUse>,
}

#[derive(Serialize)]
struct FieldUse {
    #[serde(flatten)]
    field: FieldRow,
    roles: Vec<&'static str>,
}

#[derive(Serialize)]
struct DecisionRow {
    id: String,
    text: String,
    paragraph: String,
    location: Location,
    /// How many decisions of its paragraph it lies within.
    depth: usize,
    conditions: Vec<String>,
    outcomes: Vec<OutcomeRow>,
}

#[derive(Serialize)]
struct OutcomeRow {
    label: String,
    /// Each path is the outcomes that must hold on the way, outermost first.
    paths: Vec<Vec<Rc<str>>>,
    has_more_paths: bool,
}

impl Analysis {
    pub fn of(program: &Program, hina: Classification, with_paths: bool) -> Self {
        let described = || (0..program.outcomes.len()).map(|id| describe_outcome(program, id).into()).collect();
        let paths = with_paths.then(|| (Paths::of(program), described()));
        let domain = Domain::new(program);
        let files = program
            .datasets
            .iter()
            .enumerate()
            .filter(|(_, dataset)| !matches!(dataset.channel, Channel::Stdout | Channel::Clock))
            .map(|(index, dataset)| {
                let mut items = rustc_hash::FxHashSet::default();
                let fields = dataset.layout.all_fields().into_iter().filter(|field| items.insert(field.item));
                let roles = |field| domain.input(index).map(|input| input.roles(field)).unwrap_or_default();
                FileRow {
                    name: dataset.channel.to_string(),
                    direction: [["unused", "output"], ["input", "input and output"]][usize::from(dataset.is_input)]
                        [usize::from(dataset.is_output)],
                    organization: dataset.organization,
                    format: dataset.format,
                    fields: fields
                        .map(|field| FieldUse {
                            field: FieldRow::new(&program.tree, field.item, field.offset),
                            roles: roles(field),
                        })
                        .collect(),
                }
            });
        Self {
            program: program.name().into(),
            source_format: program.sources.files[0].format,
            hina,
            subprograms: program.modules[1..].iter().map(|module| module.name.clone()).collect(),
            missing_programs: program
                .missing_programs
                .iter()
                .map(|(name, _)| name.clone())
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect(),
            paragraphs: program.paragraphs.iter().filter(|paragraph| paragraph.counts).count(),
            statements: program.statements.iter().filter(|statement| !statement.tokens.is_empty()).count(),
            files: files.collect(),
            decisions: program
                .decisions
                .iter()
                .filter(|decision| decision.counts())
                .map(|decision| decision_row(program, decision, paths.as_ref()))
                .collect(),
            not_understood: program
                .not_understood
                .iter()
                .map(|each| (each.message.clone(), Location::of(program, each.span)))
                .collect(),
            diagnostics: program.sources.render(&program.not_understood),
        }
    }
}

/// `paths` comes with a description of each outcome.
fn decision_row(program: &Program, decision: &Decision, paths: Option<&(Paths, Vec<Rc<str>>)>) -> DecisionRow {
    let outcome = |id: usize| {
        let listed = paths.map(|(paths, described)| {
            let describe = |step| match step {
                Step::Outcome(outcome) => described[outcome].clone(),
                Step::EarlierWhens(count) => format!("the {count} WHENs before the next are false").into(),
            };
            let (found, has_more) = paths.to(id);
            (found.into_iter().map(|path| path.into_iter().map(describe).collect()).collect(), has_more)
        });
        let (paths, has_more_paths) = listed.unwrap_or_default();
        OutcomeRow { label: program.outcomes[id].label.clone(), paths, has_more_paths }
    };
    // The WHENs of one EVALUATE stand side by side.
    let around = std::iter::successors(Some(decision), |inner| {
        program.statements[inner.statement].guard.map(|guard| &program.decisions[program.outcomes[guard].decision])
    });
    DecisionRow {
        id: decision.id.clone(),
        text: decision.text.clone(),
        paragraph: program.paragraphs[program.statements[decision.statement].paragraph].name.clone(),
        location: Location::of(program, decision.span),
        depth: around.count() - 1,
        conditions: decision
            .logic
            .iter()
            .flat_map(|logic| logic.simples())
            .map(|&id| program.conditions[id].test.to_string())
            .collect(),
        outcomes: decision.outcomes.clone().map(outcome).collect(),
    }
}

impl fmt::Display for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = if self.source_format == SourceFormat::Fixed { "fixed" } else { "free" };
        writeln!(
            f,
            "{} ({format} format): {} paragraphs, {} statements, {} decisions",
            self.program,
            self.paragraphs,
            self.statements,
            self.decisions.len()
        )?;
        for (title, names) in [("Calls", &self.subprograms), ("Calls, with no source found", &self.missing_programs)] {
            if !names.is_empty() {
                writeln!(f, "{title}: {}", names.join(", "))?;
            }
        }
        writeln!(f, "\nHINA type {}", self.hina)?;
        self.hina.candidates.iter().try_for_each(|candidate| write!(f, "{candidate}"))?;
        for file in &self.files {
            writeln!(f, "\n{}: {}", file.name, file.direction)?;
            for FieldUse { field, roles } in &file.fields {
                writeln!(
                    f,
                    "{field}{}",
                    if roles.is_empty() { String::new() } else { format!("  [{}]", roles.join(", ")) }
                )?;
            }
        }
        for in_paragraph in self.decisions.chunk_by(|one, next| one.paragraph == next.paragraph) {
            writeln!(f, "\n{}", in_paragraph[0].paragraph)?;
            in_paragraph.iter().try_for_each(|decision| write!(f, "{decision}"))?;
        }
        if !self.not_understood.is_empty() {
            writeln!(f, "\nNot understood, and so never verified:\n{}", self.diagnostics)?;
        }
        Ok(())
    }
}

impl fmt::Display for DecisionRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indent = "  ".repeat(self.depth);
        writeln!(f, "{:>7}  {indent}{}", self.location.line, self.text)?;
        for outcome in &self.outcomes {
            outcome
                .paths
                .iter()
                .try_for_each(|path| writeln!(f, "{:9}{indent}  {}: {}", "", outcome.label, path.join(", then ")))?;
            if outcome.has_more_paths {
                writeln!(
                    f,
                    "{:9}{indent}  {}: more paths are left out; all outcomes share {MAX_PATHS} equally",
                    "", outcome.label
                )?;
            }
        }
        Ok(())
    }
}
