//! The interpreter. It predicts what a scenario does; only real runs decide a verdict.

mod arithmetic;
mod conditions;
mod coverage;
mod files;
mod functions;
mod machine;
mod moves;
mod observer;
mod operands;
mod shadow;
mod sql;
mod strings;
mod term;

use serde::Serialize;

pub use coverage::{Coverage, decide};
pub use functions::{ISO_DATE_LENGTH, calendar_date, day_number, iso_date, iso_day_number};
pub use observer::{Note, Observer};
pub use operands::Number;
pub use shadow::{ByteSource, Shadow};
pub use term::{Position, Symbolic, Term, TermId, Terms, Variable};

use crate::program::Program;
use crate::program::ir::Op;
use crate::scenario::{End, Outcome, SECOND_FILL, Scenario};

/// Replaces one instruction: how a mutant differs from the program.
#[derive(Debug, Clone)]
pub struct Patch {
    pub at: usize,
    pub op: Op,
}

#[derive(Debug)]
pub struct Run {
    pub outcome: Outcome,
    /// Instructions executed: the unit of every budget.
    pub steps: u64,
    /// Why the run could not go on, and at which instruction.
    pub stuck: Option<(Stuck, usize)>,
    /// The first instruction that used text as a number, where GnuCOBOL goes on and z/OS may not.
    pub doubtful: Option<usize>,
    /// Storage at the end.
    pub memory: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stuck {
    Hazard(Hazard),
    /// A statement that is not understood, or a call of a program with no source.
    Unmodelled,
    OutOfSteps,
}

/// Something that COBOL does not define.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    Subscript,
    Slice,
    NotNumeric,
    ZeroDivisor,
    NoAddress,
    Recursion,
    /// The model gives up on a run after its step limit; only the designer calls that a hazard.
    Endless,
}

impl Hazard {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Subscript => "a subscript or table length is out of range",
            Self::Slice => "a reference modification is out of range",
            Self::NotNumeric => "a numeric field holds something else than digits",
            Self::ZeroDivisor => "a division by zero has no ON SIZE ERROR",
            Self::NoAddress => "a LINKAGE item has no address",
            Self::Endless => "the run does not end",
            Self::Recursion => "a paragraph or program is entered again before it has ended",
        }
    }
}

/// Runs a scenario for at most `step_limit` instructions.
pub fn run<O: Observer>(
    program: &Program,
    scenario: &Scenario,
    patch: Option<&Patch>,
    step_limit: u64,
    observer: &mut O,
) -> Run {
    run_patched(program, scenario, patch.as_slice(), &[], step_limit, observer)
}

/// Patches may lie past the end of the code, and use `storage`, which follows the program's own.
pub fn run_patched<O: Observer>(
    program: &Program,
    scenario: &Scenario,
    patches: &[&Patch],
    storage: &[u8],
    step_limit: u64,
    observer: &mut O,
) -> Run {
    let mut machine = machine::Machine::new(program, scenario, observer);
    machine.add_storage(storage);
    finish(machine, patches, step_limit)
}

/// Finds the bytes that a run wrote without setting them, by making it again.
pub fn mark_unset(program: &Program, scenario: &Scenario, patches: &[&Patch], storage: &[u8], run: &mut Run) {
    if run.outcome.may_have_unset_bytes() {
        let observer = &mut ();
        let mut machine = machine::Machine::new(program, scenario, observer);
        machine.add_storage(storage);
        for area in program.files.iter().map(|file| file.area.range()) {
            machine.memory[area].iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = SECOND_FILL);
        }
        run.outcome.unset = run.outcome.unset_bytes(&finish(machine, patches, run.steps + 1).outcome);
    }
}

fn finish<O: Observer>(mut machine: machine::Machine<O>, patches: &[&Patch], step_limit: u64) -> Run {
    let halt = match &machine.program.job {
        Some(job) => machine.run_job(job, patches, step_limit),
        None => machine.run(patches, step_limit),
    };
    let (end, stuck) = match halt {
        machine::Halt::Exit(code) => (End::Exit(code & 0xFF), None),
        machine::Halt::Abend(message) => (End::Abend(message), None),
        machine::Halt::Stuck(stuck) => {
            let end = match stuck {
                Stuck::Hazard(hazard) => End::Undefined(hazard.describe().into()),
                Stuck::Unmodelled => End::Undefined("the statement is not modelled".into()),
                Stuck::OutOfSteps => End::TimeLimit,
            };
            (end, Some((stuck, machine.at)))
        }
    };
    let mut outputs = machine.take_outputs();
    outputs.extend(machine.tables.take().into_iter().flat_map(|tables| tables.finish(matches!(end, End::Exit(_)))));
    let mut outcome = Outcome { outputs, end, ..Outcome::default() };
    machine.program.cics.iter().for_each(|cics| cics.show(&mut outcome));
    Run { outcome, steps: machine.steps, stuck, doubtful: machine.doubtful, memory: machine.memory }
}
