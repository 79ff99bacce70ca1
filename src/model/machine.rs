//! The state of a run, and the loop that executes instructions.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::files::FileSystem;
use super::sql::Tables;
use super::{Hazard, Observer, Patch, Stuck};
use crate::data::{Decimal, ItemId, NumberFormat};
use crate::program::ir::{Op, Place, Procedure, Value};
use crate::program::{ABEND_ROUTINES, ConditionId, Module, ParagraphId, Program};
use crate::scenario::{Channel, Scenario};
use crate::syntax::ast::{Argument, Exception};

/// GnuCOBOL's limit for PERFORMs that have not returned.
const MAX_PERFORM_DEPTH: usize = 254;

#[derive(Debug)]
pub enum Halt {
    Exit(i32),
    Abend(String),
    Stuck(Stuck),
}

/// Boxed, so that the usual result stays small.
pub type Step<T = ()> = Result<T, Box<Halt>>;

#[cold]
pub fn hazard<T>(hazard: Hazard) -> Step<T> {
    Err(Box::new(Halt::Stuck(Stuck::Hazard(hazard))))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Raised {
    Nothing,
    Phrase(Exception),
    /// An I/O error that no phrase is for.
    Failure,
}

struct Caller {
    module: usize,
    resume: usize,
    perform_base: usize,
    scratch_start: usize,
}

pub struct Machine<'a, O> {
    pub program: &'a Program,
    pub scenario: &'a Scenario,
    pub observer: &'a mut O,
    /// The program's storage, then the arguments passed by content, then the values of this instruction.
    pub memory: Vec<u8>,
    scratch_start: usize,
    /// Where each LINKAGE record lies now.
    pub linkage: FxHashMap<ItemId, usize>,
    /// The instruction that is running, and the next.
    pub at: usize,
    next: usize,
    pub steps: u64,
    module: usize,
    /// Each with its last paragraph and where it returns to.
    performs: Vec<(ParagraphId, usize)>,
    perform_base: usize,
    callers: Vec<Caller>,
    altered: Vec<(usize, usize)>,
    pub raised: Raised,
    pub doubtful: Option<usize>,
    pub decisive: Vec<(ConditionId, bool)>,
    /// For [`Op::Carrying`]: the total as it was stored, and what that lost.
    pub carried: (Decimal, Decimal),
    pub stdout: Vec<u8>,
    pub files: FileSystem<'a>,
    pub tables: Option<Box<Tables>>,
}

impl<'a, O: Observer> Machine<'a, O> {
    pub fn new(program: &'a Program, scenario: &'a Scenario, observer: &'a mut O) -> Self {
        let mut memory = Vec::with_capacity(program.image.len() + 1024);
        memory.extend_from_slice(&program.image);
        let start = program.first_instruction();
        let mut machine = Self {
            program,
            scenario,
            observer,
            memory,
            scratch_start: program.image.len(),
            linkage: FxHashMap::default(),
            at: start,
            next: start,
            steps: 0,
            module: program.start,
            performs: Vec::new(),
            perform_base: 0,
            callers: Vec::new(),
            altered: Vec::new(),
            raised: Raised::Nothing,
            doubtful: None,
            decisive: Vec::new(),
            carried: (Decimal::ZERO, Decimal::ZERO),
            stdout: Vec::new(),
            files: FileSystem::new(program, scenario),
            tables: Tables::new(program, scenario),
        };
        if let Some((area, dataset)) = program.parm_text().zip(program.dataset(&Channel::Parm)) {
            machine.pass_parm(&area, scenario.parm().unwrap_or_default());
            machine.observer.shadow().into_iter().for_each(|shadow| shadow.mark_input(area.range(), dataset, 0));
        }
        machine
    }

    /// Gets ready to run the first of some modules, whose storage is set back to `initial`.
    pub fn begin_step(&mut self, modules: &[usize], initial: &[u8], parm: &[u8]) {
        let program = self.program;
        for bytes in modules.iter().map(|&module| &program.modules[module].storage).chain(&program.externals) {
            self.memory[bytes.clone()].copy_from_slice(&initial[bytes.clone()]);
            self.forget(bytes.clone());
        }
        (self.linkage, self.performs, self.perform_base, self.callers, self.altered) = Default::default();
        (self.module, self.scratch_start, self.raised) = (modules[0], initial.len(), Raised::Nothing);
        self.next = self.module().entries[0].start;
        program.parm_text_of(self.module).inspect(|area| self.pass_parm(area, parm));
    }

    fn pass_parm(&mut self, area: &Place, text: &[u8]) {
        let length = text.len().min(area.length);
        self.linkage.insert(area.item, self.program.addresses[area.item]);
        self.memory[area.address - 2..area.address].copy_from_slice(&(length as u16).to_be_bytes());
        self.memory[area.range()].fill(b' ');
        self.memory[area.address..area.address + length].copy_from_slice(&text[..length]);
    }

    pub fn module(&self) -> &'a Module {
        &self.program.modules[self.module]
    }

    pub fn add_storage(&mut self, bytes: &[u8]) {
        self.scratch_start = self.scratch(bytes).end;
    }

    pub fn run(&mut self, patches: &[&Patch], step_limit: u64) -> Halt {
        let code = &self.program.code;
        loop {
            self.at = self.next;
            self.next += 1;
            self.steps += 1;
            if self.steps > step_limit {
                return Halt::Stuck(Stuck::OutOfSteps);
            }
            self.memory.truncate(self.scratch_start);
            self.observer.executing(self.at);
            let op =
                patches.iter().find(|patch| patch.at == self.at).map_or_else(|| &code[self.at].op, |patch| &patch.op);
            if let Err(halt) = self.execute(op) {
                return *halt;
            }
            self.observer.executed(&self.memory, self.stdout.len());
        }
    }

    #[inline]
    fn execute(&mut self, op: &Op) -> Step {
        match op {
            Op::Nothing => {}
            Op::Enter(paragraph) => self.observer.entered(*paragraph),
            Op::Leave(paragraph) => self.leave(*paragraph),
            Op::Count(outcome) => self.observer.decided(*outcome),
            Op::Jump(target) => {
                self.next = self.altered.iter().rfind(|(jump, _)| *jump == self.at).map_or(*target, |altered| altered.1)
            }
            Op::Branch { decision, logic, otherwise } => {
                if !self.branch(*decision, logic)? {
                    self.next = *otherwise;
                }
            }
            Op::Select { decision, value, targets } => {
                let number = self.number(value)?;
                self.observer.selecting(self.at, &number);
                let index = (number.value.to_integer() as usize).wrapping_sub(1).min(targets.len());
                self.observer.decided(self.program.decisions[*decision].outcomes.start + index);
                self.next = targets.get(index).copied().unwrap_or(self.next);
            }
            Op::Alter { jump, target } => {
                self.altered.retain(|(known, _)| known != jump);
                self.altered.push((*jump, *target));
            }
            Op::Perform(procedure) => self.perform(*procedure)?,
            Op::ClearException => self.raised = Raised::Nothing,
            Op::Dispatch { decision, kind, absent, not_on, end } => {
                let outcome;
                (outcome, self.next) = match self.raised {
                    Raised::Phrase(raised) if raised == *kind => (Some(0), self.next),
                    Raised::Nothing => (Some(1), *not_on),
                    _ => (*absent, *end),
                };
                outcome.into_iter().for_each(|outcome| {
                    self.observer.decided(self.program.decisions[*decision].outcomes.start + outcome)
                });
            }
            Op::Call { program, arguments, guarded } => self.call(program, arguments, *guarded)?,
            Op::Cancel(name) => {
                let name = self.text(name)?;
                if let Some((module, _)) = self.program.entry_point(&self.memory[name]) {
                    self.reset(module);
                }
            }
            Op::Return { ends_main } => self.return_from_call(*ends_main)?,
            Op::Stop => return Err(Box::new(Halt::Exit(self.return_code()))),
            Op::Abend(message) => return Err(Box::new(Halt::Abend(message.clone()))),
            Op::Move { source, target } => self.move_value(source, target)?,
            Op::Compute(arithmetic) => self.compute(arithmetic)?,
            Op::Initialize { target, bytes, runs } => self.initialize(target, bytes, runs)?,
            Op::SetAddress { record, address } => {
                let address = self.number(address)?.value.to_integer() as usize;
                self.linkage.insert(*record, address);
            }
            Op::String(string) => self.string(string)?,
            Op::Unstring(unstring) => self.unstring(unstring)?,
            Op::Inspect(inspect) => self.inspect(inspect)?,
            Op::Display { values, newline } => self.display(values, *newline)?,
            Op::Accept { target, .. } => self.accept(target)?,
            Op::File(op) => self.file_op(op)?,
            Op::Sql(op) => self.sql(op)?,
            Op::NotUnderstood => return Err(Box::new(Halt::Stuck(Stuck::Unmodelled))),
            Op::Carrying(arithmetic) => self.compute_carrying(arithmetic)?,
            Op::Also { ops, when } => self.also(ops, *when)?,
        }
        Ok(())
    }

    #[cold]
    fn also(&mut self, [decision, statement]: &[Op; 2], when: bool) -> Step {
        self.execute(decision)?;
        if (self.next == self.at + 1) == when { self.execute(statement) } else { Ok(()) }
    }

    pub fn perform(&mut self, procedure: Procedure) -> Step {
        if self.performs.len() - self.perform_base >= MAX_PERFORM_DEPTH {
            return hazard(Hazard::Recursion);
        }
        self.performs.push((procedure.last, self.next));
        self.next = procedure.start;
        Ok(())
    }

    /// As on z/OS, the end of any active PERFORM returns, and not just that of the latest.
    fn leave(&mut self, paragraph: ParagraphId) {
        if let Some(depth) = self.performs[self.perform_base..].iter().rposition(|&(last, _)| last == paragraph) {
            self.next = self.performs[self.perform_base + depth].1;
            self.performs.truncate(self.perform_base + depth);
        }
    }

    fn return_code_bytes(&self) -> Range<usize> {
        self.program.extent(self.module().return_code)
    }

    fn return_code(&self) -> i32 {
        NumberFormat::INDEX.read(&self.memory[self.return_code_bytes()]).0.to_integer() as i32
    }

    fn call(&mut self, name: &Value, arguments: &[Argument<Value>], guarded: bool) -> Step {
        let name = self.text(name)?;
        let Some((module, entry)) = self.program.entry_point(&self.memory[name.clone()]) else {
            if let Some(routine) =
                ABEND_ROUTINES.iter().find(|routine| routine.as_bytes() == self.memory[name.clone()].trim_ascii())
            {
                return Err(Box::new(Halt::Abend(format!("{routine} was called"))));
            }
            self.raised = Raised::Phrase(Exception::CallFailed);
            return if guarded { Ok(()) } else { Err(Box::new(Halt::Stuck(Stuck::Unmodelled))) };
        };
        if module == self.module || self.callers.iter().any(|caller| caller.module == module) {
            return hazard(Hazard::Recursion);
        }
        let mut addresses = Vec::new();
        for argument in arguments {
            addresses.push(match &argument.value {
                Some(Value::Place(place)) if argument.by_reference => self.locate(place)?.start,
                Some(value) => self.argument_copy(value)?,
                None => 0,
            });
        }
        for (index, &parameter) in entry.parameters.iter().enumerate() {
            self.linkage.insert(parameter, addresses.get(index).copied().unwrap_or(0));
        }
        let Self { module: caller, next: resume, perform_base, scratch_start, .. } = *self;
        self.callers.push(Caller { module: caller, resume, perform_base, scratch_start });
        (self.module, self.next, self.perform_base, self.scratch_start) =
            (module, entry.start, self.performs.len(), self.memory.len());
        self.restore(self.module().local_storage.clone());
        Ok(())
    }

    fn argument_copy(&mut self, value: &Value) -> Step<usize> {
        // GnuCOBOL passes a whole-number literal as a binary word.
        if let Some(number) = value.constant_number().filter(|number| number.scale() == 0) {
            return Ok(self.scratch(&(number.to_integer() as i32).to_be_bytes()).start);
        }
        let original = self.view(value)?.bytes;
        Ok(self.scratch_copy(original).start)
    }

    fn return_from_call(&mut self, ends_main: bool) -> Step {
        let code = self.return_code();
        let Some(caller) = self.callers.pop() else {
            return if ends_main { Err(Box::new(Halt::Exit(code))) } else { Ok(()) };
        };
        if self.module().is_initial {
            self.reset(self.module);
        }
        self.performs.truncate(self.perform_base);
        (self.module, self.next, self.perform_base, self.scratch_start) =
            (caller.module, caller.resume, caller.perform_base, caller.scratch_start);
        self.raised = Raised::Nothing;
        let register = self.return_code_bytes();
        NumberFormat::INDEX.encode(&Decimal::from(i64::from(code)), &mut self.memory[register.clone()]);
        self.forget(register);
        Ok(())
    }

    /// Puts a program back in its initial state.
    fn reset(&mut self, module: usize) {
        let Module { storage, code, .. } = &self.program.modules[module];
        let externals = &self.program.externals;
        let kept: Vec<_> = externals.iter().map(|bytes| (self.scratch_copy(bytes.clone()), bytes.start)).collect();
        self.restore(storage.clone());
        kept.into_iter().for_each(|(copy, address)| self.copy(copy, address));
        self.altered.retain(|(jump, _)| !code.contains(jump));
        let is_external = |address| externals.iter().any(|bytes| bytes.start == address);
        self.files.close_all(|file| file.module == module && !is_external(file.area.address));
    }

    fn restore(&mut self, bytes: Range<usize>) {
        self.memory[bytes.clone()].copy_from_slice(&self.program.image[bytes.clone()]);
        self.forget(bytes);
    }

    /// Notes that these bytes no longer depend on the input.
    #[inline]
    pub fn forget(&mut self, bytes: Range<usize>) {
        if let Some(shadow) = self.observer.shadow() {
            shadow.clear(bytes);
        }
    }

    #[inline]
    pub fn copy(&mut self, from: Range<usize>, to: usize) {
        self.memory.copy_within(from.clone(), to);
        if let Some(shadow) = self.observer.shadow() {
            shadow.copy(from, to);
        }
    }

    /// Keeps some bytes until the instruction ends.
    #[inline]
    pub fn scratch(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.memory.len();
        self.memory.extend_from_slice(bytes);
        self.forget(start..self.memory.len());
        start..self.memory.len()
    }

    pub fn scratch_copy(&mut self, original: Range<usize>) -> Range<usize> {
        let start = self.memory.len();
        self.memory.resize(start + original.len(), 0);
        self.copy(original, start);
        start..self.memory.len()
    }
}
