//! The structure of a program: its files with their effective layouts, and its branch tree.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::layouts::FieldRow;
use crate::data::{RecordFormat, count};
use crate::design::{Domain, MAX_PATHS, Paths, Step, describe_outcome};
use crate::hina::Classification;
use crate::program::{Dataset, Decision, OutcomeId, Program};
use crate::report::Location;
use crate::scenario::Channel;
use crate::syntax::SourceFormat;
use crate::syntax::ast::Organization;

#[derive(Serialize)]
pub struct Analysis<'p> {
    program: &'p str,
    source_format: SourceFormat,
    hina: Classification,
    subprograms: Vec<&'p str>,
    missing_programs: Vec<&'p str>,
    paragraphs: usize,
    statements: usize,
    files: Vec<FileRow>,
    decisions: Decisions<'p>,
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

/// Their rows are made as they are printed, since all of them can be much larger than the program.
struct Decisions<'p> {
    program: &'p Program,
    /// With a description of each outcome.
    paths: Option<(Paths<'p>, Vec<String>)>,
}

#[derive(Serialize)]
struct DecisionRow<'a> {
    id: &'a str,
    text: &'a str,
    paragraph: &'a str,
    location: Location,
    depth: usize,
    conditions: Vec<String>,
    outcomes: Vec<OutcomeRow<'a>>,
}

#[derive(Serialize)]
struct OutcomeRow<'a> {
    label: &'a str,
    /// Each path is the outcomes that must hold on the way, outermost first.
    paths: Vec<Vec<Cow<'a, str>>>,
    has_more_paths: bool,
}

impl<'p> Analysis<'p> {
    /// The rest is worked out while `classify` runs.
    pub fn of(
        program: &'p Program,
        classify: impl FnOnce() -> Result<Classification>,
        with_paths: bool,
    ) -> Result<Self> {
        let (mut files, mut paths) = (Vec::new(), None);
        let described = || (0..program.outcomes.len()).map(|id| describe_outcome(program, id)).collect();
        let hina = rayon::in_place_scope(|scope| {
            scope.spawn(|_| files = file_rows(program));
            scope.spawn(|_| paths = with_paths.then(|| (Paths::of(program), described())));
            classify()
        })?;
        let missing: BTreeSet<_> = program.missing_programs.iter().map(|(name, _)| name.as_str()).collect();
        let not_understood = program.not_understood.iter();
        Ok(Self {
            program: program.name(),
            source_format: program.sources.files[0].format,
            hina,
            subprograms: program.modules[1..].iter().map(|module| module.name.as_str()).collect(),
            missing_programs: missing.into_iter().collect(),
            paragraphs: program.paragraphs.iter().filter(|paragraph| paragraph.counts).count(),
            statements: program.statements.iter().filter(|statement| !statement.tokens.is_empty()).count(),
            files,
            decisions: Decisions { program, paths },
            not_understood: not_understood.map(|it| (it.message.clone(), Location::of(program, it.span))).collect(),
            diagnostics: program.sources.render(&program.not_understood),
        })
    }
}

fn file_rows(program: &Program) -> Vec<FileRow> {
    let domain = Domain::new(program);
    let row = |(index, dataset): (usize, &Dataset)| {
        let (mut items, input) = (rustc_hash::FxHashSet::default(), domain.input(index));
        let fields = dataset.layout.all_fields().into_iter().filter(|field| items.insert(field.item));
        let used = fields.map(|field| FieldUse {
            field: FieldRow::new(&program.tree, field.item, field.offset),
            roles: input.map(|input| input.roles(field)).unwrap_or_default(),
        });
        FileRow {
            name: dataset.channel.to_string(),
            direction: match (dataset.is_input, dataset.is_output) {
                (true, true) => "input and output",
                (true, false) => "input",
                (false, true) => "output",
                (false, false) => "unused",
            },
            organization: dataset.organization,
            format: dataset.format,
            fields: used.collect(),
        }
    };
    let datasets = program.datasets.iter().enumerate();
    datasets.filter(|(_, dataset)| !matches!(dataset.channel, Channel::Stdout | Channel::Clock)).map(row).collect()
}

impl<'p> Decisions<'p> {
    fn counted(&self) -> impl Iterator<Item = &'p Decision> {
        self.program.decisions.iter().filter(|decision| decision.counts())
    }

    fn paragraph(&self, decision: &Decision) -> &'p str {
        &self.program.paragraphs[self.program.statements[decision.statement].paragraph].name
    }

    /// How many decisions of its paragraph it lies within. The WHENs of one EVALUATE stand side by side.
    fn depth(&self, decision: &Decision) -> usize {
        let Program { statements, decisions, outcomes, .. } = self.program;
        let outer = |inner: &&Decision| Some(&decisions[outcomes[statements[inner.statement].guard?].decision]);
        std::iter::successors(Some(decision), outer).count() - 1
    }

    fn outcome_row(&self, id: OutcomeId) -> OutcomeRow<'_> {
        let listed = self.paths.as_ref().map(|(paths, described)| {
            let describe = |step| match step {
                Step::Outcome(outcome) => Cow::from(&described[outcome]),
                Step::EarlierWhens(count) => format!("the {count} WHENs before the next are false").into(),
            };
            let (found, has_more) = paths.to(id);
            (found.into_iter().map(|path| path.into_iter().map(describe).collect()).collect(), has_more)
        });
        let (paths, has_more_paths) = listed.unwrap_or_default();
        OutcomeRow { label: &self.program.outcomes[id].label, paths, has_more_paths }
    }
}

impl Serialize for Decisions<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.counted().map(|decision| {
            let conditions = decision.logic.iter().flat_map(|logic| logic.simples());
            DecisionRow {
                id: &decision.id,
                text: &decision.text,
                paragraph: self.paragraph(decision),
                location: Location::of(self.program, decision.span),
                depth: self.depth(decision),
                conditions: conditions.map(|&id| self.program.conditions[id].test.to_string()).collect(),
                outcomes: decision.outcomes.clone().map(|id| self.outcome_row(id)).collect(),
            }
        }))
    }
}

impl fmt::Display for Analysis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = if self.source_format == SourceFormat::Fixed { "fixed" } else { "free" };
        writeln!(
            f,
            "{} ({format} format): {}, {}, {}",
            self.program,
            count(self.paragraphs, "paragraph"),
            count(self.statements, "statement"),
            count(self.decisions.counted().count(), "decision")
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
                match roles[..] {
                    [] => writeln!(f, "{field}")?,
                    _ => writeln!(f, "{field}  [{}]", roles.join(", "))?,
                }
            }
        }
        self.decisions.fmt(f)?;
        if !self.not_understood.is_empty() {
            writeln!(f, "\nNot understood, and so never verified:\n{}", self.diagnostics)?;
        }
        Ok(())
    }
}

impl fmt::Display for Decisions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut paragraph = None;
        for decision in self.counted() {
            if paragraph.replace(self.paragraph(decision)) != paragraph {
                writeln!(f, "\n{}", self.paragraph(decision))?;
            }
            let indent = "  ".repeat(self.depth(decision));
            writeln!(f, "{:>7}  {indent}{}", decision.span.line, decision.text)?;
            for OutcomeRow { label, paths, has_more_paths } in decision.outcomes.clone().map(|id| self.outcome_row(id))
            {
                let more =
                    has_more_paths.then(|| format!("more paths are left out; all outcomes share {MAX_PATHS} equally"));
                let mut lines = paths.iter().map(|path| path.join(", then ")).chain(more);
                lines.try_for_each(|line| writeln!(f, "{:9}{indent}  {label}: {line}", ""))?;
            }
        }
        Ok(())
    }
}
