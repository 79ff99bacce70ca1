//! From differences to causes: one for each bug, with a small input and the COBOL behind it. See `docs/findings.md`.
//!
//! Nothing here decides a verdict. The pipeline confirms each cause on the real programs.

mod disorder;
mod grouping;
mod idioms;
mod naming;
mod shrink;
mod suspects;
mod trace;
mod widening;

use std::collections::BTreeSet;

use anyhow::Result;

pub use self::disorder::needed_disorder;
use self::suspects::{Suspect, Suspects};
pub use self::trace::{Step, trace};
use crate::compare::{Comparison, Difference, Kind};
use crate::design::{Domain, Mutant};
use crate::model::{self, Observer};
use crate::program::ir::Op;
use crate::program::{DecisionKind, Program};
use crate::scenario::{Channel, End, Outcome, Scenario};
use crate::syntax::Span;

const STEP_LIMIT: u64 = 20_000_000;

/// One scenario, with what the Java made of it.
#[derive(Debug, Clone)]
pub struct Observation {
    pub scenario: Scenario,
    pub actual: Outcome,
    /// From the COBOL's outcome.
    pub differences: Vec<Difference>,
}

#[derive(Debug, Clone)]
pub struct Cause {
    /// The index of the observation in which it was found.
    pub found_in: usize,
    /// That observation's scenario, made as small and simple as it can be.
    pub scenario: Scenario,
    /// The one to show comes first.
    pub symptoms: Vec<Symptom>,
    /// The instruction at which a change gives the Java's result.
    pub at: Option<usize>,
    pub mistake: Option<Mistake>,
}

#[derive(Debug, Clone)]
pub struct Mistake {
    pub description: String,
    pub fix: String,
    /// Mistakes at other statements that no input tells from this one.
    pub alternatives: Vec<String>,
}

/// Where and how outputs differ, whatever the record and the values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    /// The Java threw at this place, or did not end. What it wrote until then says nothing more.
    Crash(String),
    Field(Channel, Option<usize>),
    Records(Channel, Kind),
    Display,
    End,
}

impl Symptom {
    pub fn of(difference: &Difference, actual: &Outcome) -> Self {
        match (&difference.channel, &actual.end) {
            (None, End::Abend(text)) => Self::Crash(thrown_at(text).unwrap_or_default().into()),
            (None, End::TimeLimit | End::OutputLimit) => Self::Crash("no end".into()),
            (None, _) => Self::End,
            (Some(Channel::Stdout), _) => Self::Display,
            (Some(channel), _) if difference.kind == Kind::Field => Self::Field(channel.clone(), difference.item),
            (Some(channel), _) => Self::Records(channel.clone(), difference.kind),
        }
    }

    pub fn all(differences: &[Difference], actual: &Outcome) -> BTreeSet<Self> {
        let all: BTreeSet<_> = differences.iter().map(|difference| Self::of(difference, actual)).collect();
        match all.first() {
            Some(crash @ Self::Crash(_)) => [crash.clone()].into(),
            _ => all,
        }
    }

    fn is_crash(&self) -> bool {
        matches!(self, Self::Crash(_))
    }
}

/// The place of the innermost cause in the description of an exception, such as `bank.Job.post(Job.java:31)`.
pub fn thrown_at(description: &str) -> Option<&str> {
    description.lines().rev().find_map(|line| Some(line.rsplit_once(" at ")?.1).filter(|place| place.ends_with(')')))
}

/// Whether the Java has anything for an instruction. It has not for the programs that we put around the user's.
pub fn is_translated(program: &Program, at: usize) -> bool {
    !program.modules[program.module_of(program.statement_at(at))].is_stand_in
}

/// Where an instruction stands. A WHEN has a line of its own.
pub fn span_of(program: &Program, at: usize) -> Span {
    match &program.code[at].op {
        Op::Branch { decision, .. } if program.decisions[*decision].kind == DecisionKind::When => {
            program.decisions[*decision].span
        }
        _ => program.statement_at(at).span,
    }
}

/// What a diagnosis has to work with.
pub struct Lab<'a> {
    pub program: &'a Program,
    pub domain: &'a Domain<'a>,
    /// Compares an outcome of the COBOL with one of the Java.
    pub compare: &'a (dyn Fn(&Outcome, &Outcome) -> Comparison + Sync),
    /// Whether the program writes bytes that it never set. Finding them doubles the cost of a run.
    pub has_unset_bytes: bool,
}

/// Runs the Java. It gives nothing for an input that its formats cannot hold, or when it has run often enough.
pub type Java<'a> = &'a mut dyn FnMut(&Scenario) -> Result<Option<Outcome>>;

/// The observations must have no injected fault.
pub fn causes(lab: &Lab, mutants: &[&Mutant], observations: &[Observation], java: Java) -> Result<Vec<Cause>> {
    let suspects = Suspects::new(lab.program, mutants);
    let mut inquiry = naming::Inquiry::new(lab, &suspects, observations);
    let named = inquiry.name(java)?;
    grouping::complete(&inquiry, observations, named, java)
}

impl Lab<'_> {
    /// The model's run, unless COBOL leaves the result undefined.
    fn predict(&self, scenario: &Scenario, observer: &mut impl Observer) -> Option<model::Run> {
        let mut run =
            Some(model::run(self.program, scenario, None, STEP_LIMIT, observer)).filter(|run| run.stuck.is_none())?;
        self.has_unset_bytes.then(|| model::mark_unset(self.program, scenario, &[], &[], &mut run));
        Some(run)
    }

    /// The outcome of the COBOL with these mistakes. `steps` is how long it runs without them.
    fn imitate(&self, suspects: &Suspects, chosen: &[&Suspect], scenario: &Scenario, steps: u64) -> Outcome {
        let patches: Vec<_> = chosen.iter().flat_map(|suspect| &suspect.patches).collect();
        let mut run =
            model::run_patched(self.program, scenario, &patches, &suspects.storage, steps * 4 + 2000, &mut ());
        self.has_unset_bytes.then(|| model::mark_unset(self.program, scenario, &patches, &suspects.storage, &mut run));
        run.outcome
    }
}
