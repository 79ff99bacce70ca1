//! The ways to each decision outcome, listed for one outcome at a time, so that the cost is not the product of all paths.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::program::ir::Op;
use crate::program::{DecisionKind, OutcomeId, ParagraphId, Program, StatementId};

/// The most paths in one listing. Every outcome gets the same share.
pub const MAX_PATHS: usize = 50_000;
/// More WHENs before one are a single step, so that the listing of an EVALUATE is not the square of its length.
const MAX_EARLIER_WHENS: usize = 50;
/// Code that runs under more PERFORMs with different ends is taken to run on past them all.
const MAX_PERFORMS: usize = 50;

/// For each instruction, whether any way through the program leads to it, whatever the conditions say.
pub fn reachable(program: &Program) -> Vec<bool> {
    // For each instruction, the last paragraphs of the PERFORMs under which it runs.
    let mut seen = vec![SmallVec::<[_; 1]>::new(); program.code.len()];
    let entries = program.modules.iter().flat_map(|module| &module.entries);
    let mut pending: Vec<(usize, Option<ParagraphId>)> = entries.map(|entry| (entry.start, None)).collect();
    while let Some((at, last)) = pending.pop() {
        let last = last.filter(|_| seen[at].len() < MAX_PERFORMS);
        if seen[at].contains(&last) {
            continue;
        }
        seen[at].push(last);
        let op = &program.code[at].op;
        match op {
            Op::Leave(paragraph) if Some(*paragraph) == last => continue,
            // The altered jump may run under any PERFORM, so its target is taken to run under none.
            Op::Alter { target, .. } => pending.push((*target, None)),
            Op::Perform(procedure) => pending.push((procedure.start, Some(procedure.last))),
            Op::File(op) => {
                pending.extend(op.declaratives.iter().map(|(_, procedure)| (procedure.start, Some(procedure.last))));
            }
            // In a main program, EXIT PROGRAM does nothing.
            Op::Return { ends_main: false } => pending.push((at + 1, last)),
            _ => {}
        }
        pending.extend(op.successors(at).into_iter().map(|next| (next, last)));
    }
    seen.iter().map(|lasts| !lasts.is_empty()).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    Outcome(OutcomeId),
    /// So many WHENs before the next step are all false.
    EarlierWhens(usize),
}

/// What must hold on one way to an outcome, outermost first.
pub type Path = Vec<Step>;

pub struct Paths<'a> {
    program: &'a Program,
    /// For each decision, the WHENs of its EVALUATE that come before it.
    earlier_whens: Vec<usize>,
    /// For each paragraph with a decision: the paths into it, and whether there are more.
    to_paragraph: Vec<Option<(Vec<Path>, bool)>>,
}

impl<'a> Paths<'a> {
    pub fn of(program: &'a Program) -> Self {
        let mut paths = Self { program, earlier_whens: Vec::new(), to_paragraph: Vec::new() };
        for decision in &program.decisions {
            let outer = decision.guard.map(|guard| program.outcomes[guard].decision);
            let last = outer.filter(|&outer| program.decisions[outer].statement == decision.statement);
            let last = last.filter(|_| decision.kind == DecisionKind::When);
            paths.earlier_whens.push(last.map_or(0, |last| paths.earlier_whens[last] + 1));
        }
        let share = (MAX_PATHS / program.outcomes.len().max(1)).max(1);
        let mut walk = Walk {
            paths: &paths,
            callers: &callers(program),
            inner: Vec::new(),
            found: Vec::new(),
            seen: FxHashSet::default(),
            is_visiting: vec![false; program.paragraphs.len()],
            limit: share + 1,
            steps_left: 0,
        };
        let mut to_paragraph = vec![None; program.paragraphs.len()];
        for paragraph in program.decisions.iter().map(|decision| program.statements[decision.statement].paragraph) {
            to_paragraph[paragraph].get_or_insert_with(|| {
                (walk.steps_left, walk.seen) = (share * 200, FxHashSet::default());
                walk.up(paragraph, 0);
                let is_cut = walk.found.len() > share || walk.steps_left == 0;
                (walk.found.drain(..).take(share).collect(), is_cut)
            });
        }
        Self { to_paragraph, ..paths }
    }

    /// The paths to an outcome, and whether there are more.
    pub fn to(&self, outcome: OutcomeId) -> (Vec<Path>, bool) {
        let decision = &self.program.decisions[self.program.outcomes[outcome].decision];
        let paragraph = self.program.statements[decision.statement].paragraph;
        let Some((outer, is_cut)) = &self.to_paragraph[paragraph] else { return (Vec::new(), false) };
        let mut inner = Vec::new();
        self.add_guards(Some(outcome), &mut inner);
        (outer.iter().map(|outer| outer.iter().chain(inner.iter().rev()).copied().collect()).collect(), *is_cut)
    }

    /// Adds an outcome and those around it in its paragraph, innermost first.
    fn add_guards(&self, mut guard: Option<OutcomeId>, steps: &mut Vec<Step>) {
        while let Some(outcome) = guard {
            let id = self.program.outcomes[outcome].decision;
            let decision = &self.program.decisions[id];
            steps.extend(decision.counts().then_some(Step::Outcome(outcome)));
            guard = decision.guard;
            if self.earlier_whens[id] > MAX_EARLIER_WHENS {
                steps.push(Step::EarlierWhens(self.earlier_whens[id]));
                guard = self.program.statements[decision.statement].guard;
            }
        }
    }
}

/// For each paragraph, the statements that lead into it; `None` for the start of the run.
fn callers(program: &Program) -> Vec<Vec<Option<StatementId>>> {
    let mut callers = vec![Vec::new(); program.paragraphs.len()];
    let reached = reachable(program);
    let mut seen = FxHashSet::default();
    let mut add = |target: usize, from: Option<StatementId>| {
        let paragraph = program.statement_at(target).paragraph;
        callers[paragraph].extend(seen.insert((paragraph, from)).then_some(from));
    };
    program.mains().into_iter().for_each(|main| add(program.modules[main].entries[0].start, None));
    let returning: FxHashSet<_> = program
        .code
        .iter()
        .filter_map(|each| if let Op::Perform(procedure) = each.op { Some(procedure.last) } else { None })
        .collect();
    for (at, instruction) in program.code.iter().enumerate().filter(|(at, _)| reached[*at]) {
        let targets = match &instruction.op {
            Op::Perform(procedure) => vec![procedure.start],
            Op::Jump(target) | Op::Alter { target, .. } => vec![*target],
            Op::Select { targets, .. } => targets.clone(),
            Op::File(op) => op.declaratives.iter().map(|(_, procedure)| procedure.start).collect(),
            Op::Call { program: name, .. } => name
                .constant()
                .and_then(|name| program.entry_point(&name.bytes))
                .map(|(_, entry)| entry.start)
                .into_iter()
                .collect(),
            Op::Leave(paragraph) if reached[at + 1] && !returning.contains(paragraph) => {
                vec![at + 1]
            }
            _ => Vec::new(),
        };
        targets
            .into_iter()
            .filter(|&target| matches!(program.code[target].op, Op::Enter(_)))
            .for_each(|target| add(target, Some(instruction.statement)));
    }
    callers
}

struct Walk<'a> {
    paths: &'a Paths<'a>,
    callers: &'a [Vec<Option<StatementId>>],
    /// The way so far, innermost first.
    inner: Vec<Step>,
    found: Vec<Path>,
    seen: FxHashSet<Path>,
    is_visiting: Vec<bool>,
    limit: usize,
    steps_left: usize,
}

impl Walk<'_> {
    fn is_done(&self) -> bool {
        self.found.len() >= self.limit || self.steps_left == 0
    }

    fn up(&mut self, paragraph: ParagraphId, depth: usize) {
        const MAX_DEPTH: usize = 500;
        if self.is_visiting[paragraph] || depth > MAX_DEPTH {
            return;
        }
        self.steps_left -= 1;
        self.is_visiting[paragraph] = true;
        for caller in &self.callers[paragraph] {
            match caller.map(|statement| &self.paths.program.statements[statement]) {
                Some(_) if self.is_done() => break,
                Some(statement) => {
                    let length = self.inner.len();
                    self.paths.add_guards(statement.guard, &mut self.inner);
                    self.up(statement.paragraph, depth + 1);
                    self.inner.truncate(length);
                }
                None => {
                    let path: Path = self.inner.iter().rev().copied().collect();
                    self.found.extend(self.seen.insert(path.clone()).then_some(path));
                }
            }
        }
        self.is_visiting[paragraph] = false;
    }
}
