//! A main program and its subprograms, with names resolved: storage, files, decisions, flat code and data flow.

mod access;
mod calls;
mod channels;
pub mod cics;
mod exchange;
mod files;
mod flow;
mod functions;
pub mod ir;
pub mod job;
mod load;
mod lower;
mod restriction;
mod scope;
mod sql;
mod storage;
mod structure;
mod views;

use std::ops::Range;

pub use access::visit_checks;
pub use calls::ABEND_ROUTINES;
pub use exchange::exchange_file;
pub use files::{Dataset, File, FileId, Key, Linage};
pub use flow::{Flow, Origin};
pub use functions::Function;
pub use load::LoadOptions;
pub use lower::ebcdic_ranks;
pub use restriction::{Allowed, Restriction};
pub use sql::{Sql, SqlOp};
pub use structure::*;

use crate::config::Platform;
use crate::data::{FieldTree, ItemId, Symbols};
use crate::encoding::CodePage;
use crate::syntax::{Diagnostic, Sources, Span, Unit, ast};

#[derive(Debug, Default)]
pub struct Program {
    pub sources: Sources,
    /// The main source file comes first.
    pub units: Vec<Unit<Vec<ast::Program>>>,
    /// The main program comes first.
    pub modules: Vec<Module>,
    /// The module in which a run starts: the main program or, if that is a subprogram or runs under CICS, our caller of it.
    pub start: usize,
    /// Each entry point as the indexes of its module and of itself, in the order of their names in upper case.
    entry_points: Vec<(usize, usize)>,
    pub tree: FieldTree,
    /// For each item, where its first occurrence lies. LINKAGE items get addresses of their own too.
    pub addresses: Vec<usize>,
    /// All storage as a run finds it.
    pub image: Vec<u8>,
    /// The storage of EXTERNAL records and files, which CANCEL leaves alone.
    pub externals: Vec<Range<usize>>,
    pub files: Vec<File>,
    /// The files as the outside sees them, then standard input and output, PARM and the clock where they are used.
    pub datasets: Vec<Dataset>,
    /// By the index of the data set.
    pub restrictions: std::collections::BTreeMap<usize, Restriction>,
    pub code: Vec<ir::Instruction>,
    pub statements: Vec<Statement>,
    pub paragraphs: Vec<Paragraph>,
    pub decisions: Vec<Decision>,
    pub outcomes: Vec<DecisionOutcome>,
    pub conditions: Vec<Condition>,
    /// For each [`ir::Check`], the condition that it is part of.
    pub checks: Vec<ConditionId>,
    pub probe_points: Vec<ProbePoint>,
    pub not_understood: Vec<Diagnostic>,
    /// Called programs for which no source was found.
    pub missing_programs: Vec<(String, Span)>,
    pub flow: Flow,
    pub sql: Sql,
    /// Present if the programs are the steps of a job.
    pub job: Option<job::Job>,
    /// Present when the program has EXEC CICS.
    pub cics: Option<cics::Cics>,
    pub platform: Platform,
    /// Whether a PICTURE has the yen with no CURRENCY clause, as on Japanese machines. It has the code of a backslash.
    pub assumes_yen: bool,
    /// Whether an item follows a table with DEPENDING ON in its record, and so moves with the table's length.
    pub has_moving_items: bool,
}

/// What one PROGRAM-ID declares.
#[derive(Debug, Default)]
pub struct Module {
    pub name: String,
    pub unit: usize,
    pub is_initial: bool,
    /// Written by us for a program with no source, or a step of a job that is not verified.
    /// Nothing in it is to be covered, mutated or made to fail.
    pub is_stand_in: bool,
    /// The module's own entry point comes first.
    pub entries: Vec<EntryPoint>,
    pub code: Range<usize>,
    pub working_storage: Vec<ItemId>,
    pub linkage: Vec<ItemId>,
    /// The addresses that CANCEL sets back, and those that every call does.
    pub storage: Range<usize>,
    pub local_storage: Range<usize>,
    pub return_code: ItemId,
    pub symbols: Symbols,
    /// The rank of each byte in comparisons, if that is not the byte itself.
    pub collation: Option<Box<CodePage>>,
}

#[derive(Debug)]
pub struct EntryPoint {
    pub name: String,
    pub start: usize,
    pub parameters: Vec<ItemId>,
}

impl Program {
    pub fn name(&self) -> &str {
        self.job.as_ref().map_or(&self.modules[0].name, |job| &job.written.name)
    }

    pub fn first_module(&self) -> &Module {
        &self.modules[self.start]
    }

    pub fn first_instruction(&self) -> usize {
        self.first_module().entries[0].start
    }

    /// The entry points that a CALL can reach.
    pub fn callable(&self) -> impl Iterator<Item = &EntryPoint> {
        let modules = self.modules.iter().enumerate().filter(|(index, _)| self.is_callable(*index));
        modules.flat_map(|(_, module)| &module.entries)
    }

    fn is_callable(&self, module: usize) -> bool {
        module != self.start || self.job.is_some()
    }

    /// The instructions that the user has written, each with its index.
    pub fn own_code(&self) -> impl Iterator<Item = (usize, &ir::Instruction)> {
        let first = self.modules.iter().find(|module| module.is_stand_in);
        let code = self.code[..first.map_or(self.code.len(), |module| module.code.start)].iter().enumerate();
        code.filter(|(_, instruction)| !self.statements[instruction.statement].is_generated)
    }

    pub fn statement_at(&self, instruction: usize) -> &Statement {
        &self.statements[self.code[instruction].statement]
    }

    pub fn module_of(&self, statement: &Statement) -> usize {
        self.paragraphs[statement.paragraph].module
    }

    /// The statement as one line, without those nested in it.
    pub fn text(&self, statement: &Statement) -> String {
        if let Some(command) =
            self.cics.as_ref().filter(|_| statement.is_generated).and_then(|cics| cics.command_at(statement.span))
        {
            return command.text.clone();
        }
        self.units[self.modules[self.module_of(statement)].unit].text(statement.tokens.clone())
    }

    /// The bytes of an item, with all its occurrences.
    pub fn extent(&self, item: ItemId) -> Range<usize> {
        let tables = self.tree.lineage(item).map(|table| &self.tree[table]);
        let reach: usize = tables.map(|table| table.occurrences().saturating_sub(1) * table.length).sum();
        self.addresses[item]..self.addresses[item] + reach + self.tree[item].length
    }

    /// The module and entry point that a CALL of this name reaches.
    pub fn entry_point(&self, name: &[u8]) -> Option<(usize, &EntryPoint)> {
        self.entry_points(name).next()
    }

    fn entry_points(&self, name: &[u8]) -> impl Iterator<Item = (usize, &EntryPoint)> {
        let entry = |&(module, index): &(usize, usize)| (module, &self.modules[module].entries[index]);
        let order = move |at: &_| {
            let wanted = name.trim_ascii().iter().map(u8::to_ascii_uppercase);
            entry(at).1.name.bytes().map(|byte| byte.to_ascii_uppercase()).cmp(wanted)
        };
        let later = &self.entry_points[self.entry_points.partition_point(|at| order(at).is_lt())..];
        later.iter().take_while(move |at| order(at).is_eq()).map(entry)
    }

    /// The constants that the program moves to RETURN-CODE.
    pub fn return_codes(&self) -> Vec<i32> {
        self.return_codes_of(&Vec::from_iter(0..self.modules.len()))
    }

    pub fn return_codes_of(&self, modules: &[usize]) -> Vec<i32> {
        let registers = modules.iter().map(|&module| self.addresses[self.modules[module].return_code]);
        registers
            .flat_map(|address| self.flow.numbers_stored_at(self, address))
            .map(|code| code.to_integer() as i32)
            .collect()
    }
}
