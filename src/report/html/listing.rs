//! The source with its copybooks in place, and what the scenarios showed on each line.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::flow::Flow;
use crate::design::{Status, Subject, Suite};
use crate::program::ir::Op;
use crate::program::{DecisionId, Program};

/// A file's index and a line in it.
type Place = (u32, u32);

#[derive(Debug, Clone, Default, Serialize)]
pub struct Listing {
    rows: Vec<Row>,
    /// By its path, the number that a file has in the anchors of its lines.
    files: FxHashMap<String, usize>,
    flow: Flow,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Row {
    Start {
        path: String,
    },
    End,
    /// A copybook that is listed above.
    Again {
        path: String,
        file: usize,
    },
    Line {
        file: usize,
        number: u32,
        text: String,
        mark: Option<Mark>,
        decisions: Vec<Decision>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mark {
    Met,
    /// It ran, and has an outcome or an MC/DC pair that is open.
    Partial,
    Open,
    Excluded,
}

impl Mark {
    pub(super) fn of(status: &Status) -> Self {
        match status {
            Status::Met(_) => Self::Met,
            Status::Open(_) => Self::Open,
            _ => Self::Excluded,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
struct Decision {
    outcomes: Vec<(String, Status)>,
    /// Each condition, with where it decides when true and when false.
    pairs: Vec<(String, Vec<Status>)>,
    boundaries: Vec<(String, Status)>,
}

impl Listing {
    /// The suite's goals are those that GnuCOBOL confirmed. `executed` is absent without gcov.
    pub fn new(program: &Program, suite: &Suite, executed: Option<&BTreeSet<Place>>) -> Self {
        let mut builder = Builder {
            program,
            marks: marks(program, suite, executed),
            decisions: decisions(program, suite),
            listed: FxHashSet::default(),
            listing: Self { flow: Flow::new(program, suite), ..Self::default() },
        };
        program.units.iter().for_each(|unit| builder.list(unit.file));
        builder.listing
    }
}

struct Builder<'a> {
    program: &'a Program,
    marks: FxHashMap<Place, Mark>,
    decisions: FxHashMap<Place, Vec<Decision>>,
    listed: FxHashSet<usize>,
    listing: Listing,
}

impl Builder<'_> {
    fn list(&mut self, file: usize) {
        let Some(source) = self.program.sources.files.get(file).filter(|source| !source.is_stand_in) else { return };
        let path = source.path.display().to_string();
        if !self.listed.insert(file) {
            return self.listing.rows.push(Row::Again { path, file });
        }
        self.listing.files.insert(path.clone(), file);
        self.listing.rows.push(Row::Start { path });
        for (text, number) in source.lines().zip(1..) {
            let place = (file as u32, number);
            let (mark, decisions) =
                (self.marks.get(&place).copied(), self.decisions.remove(&place).unwrap_or_default());
            self.listing.rows.push(Row::Line { file, number, text: text.trim_end().into(), mark, decisions });
            source.copies.range((number, 0)..(number + 1, 0)).for_each(|&(_, copied)| self.list(copied));
        }
        self.listing.rows.push(Row::End);
    }
}

fn decisions(program: &Program, suite: &Suite) -> FxHashMap<Place, Vec<Decision>> {
    let mut by_place: FxHashMap<Place, Vec<Decision>> = FxHashMap::default();
    for goals in suite.goals.chunk_by(|one, next| one.at == next.at) {
        let (mut decision, mut id) = (Decision::default(), None::<DecisionId>);
        for goal in goals {
            let status = goal.status.clone();
            match goal.subject {
                Subject::Outcome(outcome) => {
                    id = Some(program.outcomes[outcome].decision);
                    decision.outcomes.push((program.outcomes[outcome].label.clone(), status));
                }
                Subject::Decisive(condition, true) => {
                    decision.pairs.push((program.conditions[condition].test.to_string(), vec![status]));
                }
                Subject::Decisive(..) => {
                    decision.pairs.last_mut().into_iter().for_each(|pair| pair.1.push(status.clone()))
                }
                Subject::Boundary => decision.boundaries.push((goal.description.clone(), status)),
                _ => {}
            }
        }
        if let Some(span) = id.map(|id| program.decisions[id].span) {
            by_place.entry((span.file, span.line)).or_default().push(decision);
        }
    }
    by_place
}

/// gcov says whether a statement ran. Without it, the probe of the outcome or paragraph that holds the statement does.
fn marks(program: &Program, suite: &Suite, executed: Option<&BTreeSet<Place>>) -> FxHashMap<Place, Mark> {
    let (mut paragraphs, mut outcomes) = (vec![None; program.paragraphs.len()], vec![None; program.outcomes.len()]);
    let mut marks = FxHashMap::default();
    let mut add = |place: Place, mark: Mark| {
        let known = marks.entry(place).or_insert(mark);
        *known = match (*known, mark) {
            (Mark::Excluded, mark) | (mark, Mark::Excluded) => mark,
            (known, mark) if known != mark => Mark::Partial,
            _ => mark,
        };
    };
    for goal in &suite.goals {
        let mark = Mark::of(&goal.status);
        match goal.subject {
            Subject::Paragraph(id) => paragraphs[id] = Some(mark),
            Subject::Outcome(id) => outcomes[id] = Some(mark),
            _ => {}
        }
        if goal.subject.is_coverage() {
            add((goal.span.file, goal.span.line), mark);
        }
    }
    let executable = program.code.iter().filter(|instruction| !matches!(instruction.op, Op::Nothing));
    for statement in executable.map(|instruction| instruction.statement).collect::<BTreeSet<_>>() {
        let statement = &program.statements[statement];
        let probed = statement.guard.and_then(|id| outcomes[id]).or(paragraphs[statement.paragraph]);
        let mark = match executed.map(|lines| lines.contains(&(statement.span.file, statement.span.line))) {
            Some(true) => Some(Mark::Met),
            Some(false) if probed != Some(Mark::Excluded) => Some(Mark::Open),
            _ => probed,
        };
        let tokens =
            &program.units[program.modules[program.module_of(statement)].unit].tokens[statement.tokens.clone()];
        mark.into_iter().for_each(|mark| tokens.iter().for_each(|token| add((token.span.file, token.span.line), mark)));
    }
    marks
}
