//! A job: programs, and the data sets between them. It is one [`Program`] whose files each step binds anew.

mod driver;
mod layouts;
mod load;
mod plan;
mod shapes;
mod sort;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::driver::Host;
pub use self::load::{JobOptions, Replaced};
use super::ir::{Op, Place};
use super::{FileId, Program};
use crate::data::NumberFormat;
use crate::scenario::{FileSpec, IoOperation, Record, Scenario};
use crate::syntax::jcl::idcams::Command;
use crate::syntax::jcl::{self, Disposition, Status};

#[derive(Debug, Default)]
pub struct Job {
    pub written: jcl::Job,
    /// One for each written step.
    pub steps: Vec<Step>,
    /// Whether one run of the Java stands for all steps.
    pub is_whole: bool,
    /// The data set that says how each step ended.
    pub log: usize,
    /// What a reader of the verdict should know, as sentences.
    pub notes: Vec<String>,
    /// So many units come first and are verified. The others only make and take their data.
    pub(super) own_units: usize,
    /// The data sets that exist at the start, and what they hold unless a scenario has old output for them.
    presets: Vec<(usize, Vec<Record>)>,
    /// For each data set. Those that are copied to each other have the same number, and one layout.
    families: Vec<usize>,
    /// The numbers that a SORT reads, by data set and offset.
    numbers: Vec<(usize, usize, NumberFormat)>,
}

#[derive(Debug, Default)]
pub struct Step {
    allocations: Vec<Allocation>,
    commands: Vec<Command<Action>>,
    /// Present in a step that runs COBOL or SORT.
    pub run: Option<Run>,
    /// Whether it reads, and whether it writes, each DD that it uses.
    pub access: BTreeMap<String, (bool, bool)>,
}

#[derive(Debug)]
struct Allocation {
    dataset: usize,
    status: Status,
    dispositions: [Disposition; 2],
}

#[derive(Debug)]
enum Action {
    Run,
    /// With `keeps`, the target's records stay. With `replaces`, those with the key of a new one do not.
    Copy {
        from: Vec<usize>,
        to: usize,
        keeps: bool,
        replaces: bool,
    },
    Define(usize),
    Delete(Vec<usize>),
    Nothing,
}

#[derive(Debug, Default)]
pub struct Run {
    /// The main program, then those that it can call.
    pub modules: Vec<usize>,
    pub parm: Vec<u8>,
    /// The data set that ACCEPT reads.
    pub stdin: Option<usize>,
    pub bindings: Vec<Binding>,
    /// If the Java replaces it: the name by which the user chose it, which is empty for the default.
    pub replaced: Option<String>,
}

/// A DD that a program opens.
#[derive(Debug)]
pub struct Binding {
    /// As the program sees it.
    pub spec: FileSpec,
    pub dataset: usize,
    pub files: Vec<FileId>,
    /// `STEP.DD`, by which a fault names it.
    pub name: Arc<str>,
}

impl Run {
    /// The scenario's fault, if it strikes in this step.
    pub fn fault(&self, scenario: &Scenario) -> Option<(&Binding, IoOperation)> {
        let fault = scenario.fault.as_ref()?;
        Some((self.bindings.iter().find(|binding| binding.name == fault.file)?, fault.operation))
    }

    /// The storage into which it reads, or from which it writes, each with its data set.
    fn areas<'p>(&self, program: &'p Program, is_meant: impl Fn(&FileSpec) -> bool) -> Vec<(usize, &'p Place)> {
        let bound = self.bindings.iter().filter(|binding| is_meant(&binding.spec));
        bound.flat_map(|it| it.files.iter().map(|&file| (it.dataset, &program.files[file].area))).collect()
    }

    fn accepted<'p>(&self, program: &'p Program) -> Vec<(usize, &'p Place)> {
        let code = self.modules.iter().flat_map(|&module| &program.code[program.modules[module].code.clone()]);
        code.filter_map(
            |each| if let Op::Accept { target, .. } = &each.op { self.stdin.zip(Some(target)) } else { None },
        )
        .collect()
    }
}

impl Job {
    /// Each with the index of its step.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &Run)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.run.as_ref()?)))
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.runs().flat_map(|(_, run)| &run.bindings)
    }

    /// Whether the dispositions let a data set exist before the job, although no step reads what it then holds.
    pub(super) fn expects(&self, dataset: usize) -> bool {
        self.presets.iter().any(|(preset, _)| *preset == dataset)
    }

    /// Whether such a data set is still there after the job, whichever steps run.
    pub fn always_has(&self, dataset: usize) -> bool {
        let drops = |it: &Allocation| it.dataset == dataset && it.dispositions.contains(&Disposition::Delete);
        let deletes = |it: &Command<Action>| matches!(it, Command::Do(Action::Delete(all)) if all.contains(&dataset));
        let may_remove = |step: &Step| step.allocations.iter().any(drops) || step.commands.iter().any(deletes);
        self.expects(dataset) && !self.steps.iter().any(may_remove)
    }

    /// The files through which the records of a data set pass, in any step.
    pub(super) fn files_of(&self, dataset: usize) -> Vec<FileId> {
        let related = self.bindings().filter(|binding| self.families[binding.dataset] == self.families[dataset]);
        related.flat_map(|binding| binding.files.clone()).collect()
    }

    /// The places into which ACCEPT reads a data set.
    pub(super) fn accepted(&self, program: &Program, dataset: usize) -> Vec<Place> {
        let all = self.runs().flat_map(|(_, run)| run.accepted(program));
        all.filter(|&(read, _)| self.families[read] == self.families[dataset]).map(|(_, it)| it.clone()).collect()
    }

    /// Each area from which a step writes, with each into which a later step reads that.
    pub(super) fn handovers<'p>(&self, program: &'p Program) -> Vec<(&'p Place, &'p Place)> {
        let (mut written, mut pairs) = (Vec::<(usize, &Place)>::new(), Vec::new());
        for (_, run) in self.runs() {
            for (dataset, area) in [run.areas(program, |spec| spec.is_input), run.accepted(program)].concat() {
                let sources = written.iter().filter(|&&(source, _)| self.families[source] == self.families[dataset]);
                pairs.extend(sources.map(|&(_, source)| (source, area)));
            }
            written.extend(run.areas(program, |spec| spec.is_output));
        }
        pairs
    }
}

impl Program {
    /// The modules at which a run starts.
    pub fn mains(&self) -> Vec<usize> {
        // Under CICS every task starts afresh, as a run does.
        let own = if self.cics.is_some() { 0 } else { self.start };
        self.job.as_ref().map_or(vec![own], |job| job.runs().map(|(_, run)| run.modules[0]).collect())
    }

    /// Whether an instruction lies in a program that a run starts at.
    pub fn is_in_main(&self, at: usize) -> bool {
        self.mains().into_iter().any(|module| self.modules[module].code.contains(&at))
    }

    /// The files on which a fault can be injected, under the names that faults have: all, or those of one SELECT.
    pub fn fault_targets(&self, file: Option<FileId>) -> Vec<FileSpec> {
        match (&self.job, file) {
            (None, None) => self.file_specs(),
            (None, Some(file)) => {
                self.files[file].dataset.and_then(|it| self.datasets[it].file_spec()).into_iter().collect()
            }
            (Some(job), _) => {
                let is_own = |binding: &&Binding| {
                    binding.files.iter().any(|&it| !self.modules[self.files[it].module].is_stand_in)
                };
                let meant = job.bindings().filter(|binding| file.is_none_or(|file| binding.files.contains(&file)));
                meant
                    .filter(is_own)
                    .map(|binding| FileSpec { dd: binding.name.clone(), ..binding.spec.clone() })
                    .collect()
            }
        }
    }
}
