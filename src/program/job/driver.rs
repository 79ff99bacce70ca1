//! What the system does around the steps: conditions, allocation, dispositions, IDCAMS and IEBGENER.
//! The model, GnuCOBOL and the Java all run a job through this.

use super::{Action, Job, Run, Step};
use crate::program::Dataset;
use crate::scenario::{End, IoOperation, Scenario};
use crate::syntax::ast::Logic;
use crate::syntax::jcl::idcams::{Command, Control};
use crate::syntax::jcl::{Disposition, Fact, Status, Test};

/// REPRO gives up at this many records that it cannot add.
const REPRO_ERROR_LIMIT: i32 = 4;
/// At this code IDCAMS ends.
const SEVERE: i32 = 16;

/// Keeps the data sets of one run, and runs its programs.
pub trait Host {
    type Record: AsRef<[u8]> + From<Vec<u8>>;
    type Error;
    fn exists(&self, dataset: usize) -> bool;
    fn records(&mut self, dataset: usize) -> Vec<Self::Record>;
    /// With nothing, the data set is deleted.
    fn replace(&mut self, dataset: usize, records: Option<Vec<Self::Record>>);
    fn run(&mut self, step: usize, run: &Run) -> Result<End, Self::Error>;
}

impl Job {
    /// The host starts with the scenario's inputs. The job ends with its first abend, or else its highest return code.
    pub fn execute<H: Host>(&self, datasets: &[Dataset], scenario: &Scenario, host: &mut H) -> Result<End, H::Error> {
        for (dataset, records) in
            self.presets.iter().filter(|(it, _)| !scenario.inputs.contains_key(&datasets[*it].channel))
        {
            host.replace(*dataset, Some(records.iter().cloned().map(Into::into).collect()));
        }
        // A data set that a step creates and passes on is gone at the end, unless a later one keeps it.
        let mut is_kept = vec![true; datasets.len()];
        let (mut ends, mut log, mut faulted, mut refusal) = (Vec::new(), Vec::new(), None, None);
        for (index, (step, written)) in self.steps.iter().zip(&self.written.steps).enumerate() {
            let name = &written.name;
            let runs = refusal.is_none() && holds(&written.runs_if, &ends);
            let missing = step.allocations.iter().find(|it| it.status == Status::Old && !host.exists(it.dataset));
            if let Some(missing) = missing.filter(|_| runs) {
                refusal =
                    Some(End::Abend(format!("step {name}: {} does not exist", datasets[missing.dataset].channel)));
            }
            if !runs || missing.is_some() {
                log.push(format!("{name} {}", if runs { "has a JCL error" } else { "does not run" }));
                ends.push(None);
                continue;
            }
            for allocation in &step.allocations {
                if allocation.status == Status::New || !host.exists(allocation.dataset) {
                    host.replace(allocation.dataset, Some(Vec::new()));
                    is_kept[allocation.dataset] = false;
                }
            }
            let (end, line) = match step.execute(index, datasets, scenario, host)? {
                End::Exit(code) => (End::Exit(code), format!("{name} ends with return code {code}")),
                End::Abend(message) => (End::Abend(format!("step {name}: {message}")), format!("{name} abends")),
                undefined => return Ok(undefined),
            };
            for allocation in &step.allocations {
                match allocation.dispositions[usize::from(matches!(end, End::Abend(_)))] {
                    Disposition::Keep => is_kept[allocation.dataset] = true,
                    Disposition::Pass => {}
                    Disposition::Delete => host.replace(allocation.dataset, None),
                }
            }
            faulted = faulted.or(step.run.as_ref().and_then(|run| run.fault(scenario)).map(|_| end.clone()));
            log.push(line);
            ends.push(Some(end));
        }
        (0..datasets.len()).filter(|&dataset| !is_kept[dataset]).for_each(|dataset| host.replace(dataset, None));
        host.replace(self.log, Some(log.into_iter().map(|line| line.into_bytes().into()).collect()));
        let abend = ends.iter().flatten().find(|end| matches!(end, End::Abend(_))).cloned();
        // After an injected fault, what later steps make of half-written files says nothing.
        Ok(faulted.or(abend).or(refusal).unwrap_or(End::Exit(codes(&ends).max().unwrap_or(0))))
    }
}

fn codes(ends: &[Option<End>]) -> impl Iterator<Item = i32> {
    ends.iter().filter_map(|end| if let Some(End::Exit(code)) = end { Some(*code) } else { None })
}

/// A step that did not run has no end.
fn holds(logic: &Logic<Test>, ends: &[Option<End>]) -> bool {
    match logic {
        Logic::Not(inner) => !holds(inner, ends),
        Logic::And(parts) => parts.iter().all(|part| holds(part, ends)),
        Logic::Or(parts) => parts.iter().any(|part| holds(part, ends)),
        Logic::Simple(Test { steps, fact }) => {
            let ends = &ends[steps.clone()];
            match *fact {
                Fact::Highest(relation, limit) => {
                    codes(ends).max().is_some_and(|code| relation.holds(code.cmp(&limit)))
                }
                Fact::Any(relation, limit) => codes(ends).any(|code| relation.holds(code.cmp(&limit))),
                Fact::Abend => ends.iter().any(|end| matches!(end, Some(End::Abend(_)))),
                Fact::Ran => ends.iter().any(Option::is_some),
            }
        }
    }
}

impl Step {
    fn execute<H: Host>(
        &self,
        index: usize,
        datasets: &[Dataset],
        scenario: &Scenario,
        host: &mut H,
    ) -> Result<End, H::Error> {
        let (mut next, mut last, mut highest) = (0, 0, 0);
        while let Some(command) = self.commands.get(next) {
            next += 1;
            match (command, &self.run) {
                (Command::Do(Action::Run), Some(run)) => {
                    if let Some((binding, IoOperation::Find)) = run.fault(scenario) {
                        host.replace(binding.dataset, None);
                    }
                    match host.run(index, run)? {
                        End::Exit(code) => last = code,
                        abnormal => return Ok(abnormal),
                    }
                }
                (Command::Do(_), None) if highest >= SEVERE => break,
                (Command::Do(action), _) => last = action.code(datasets, host),
                (&Command::Control(control), _) => {
                    match control {
                        Control::Set { is_max: true, code } => highest = code,
                        Control::Set { code, .. } => (last, highest) = (code, highest.max(code)),
                        Control::If { is_max, relation, code, otherwise } => {
                            let holds = relation.holds(if is_max { highest } else { last }.cmp(&code));
                            next = if holds { next } else { otherwise };
                        }
                        Control::Jump(target) => next = target,
                    }
                    continue;
                }
            }
            highest = highest.max(last);
        }
        Ok(End::Exit(highest))
    }
}

impl Action {
    /// Does what a utility does, and gives its condition code.
    fn code<H: Host>(&self, datasets: &[Dataset], host: &mut H) -> i32 {
        match self {
            Self::Run | Self::Nothing => 0,
            Self::Define(dataset) if host.exists(*dataset) => 12,
            Self::Define(dataset) => {
                host.replace(*dataset, Some(Vec::new()));
                0
            }
            Self::Delete(all) => {
                let were_there = all.iter().all(|&dataset| host.exists(dataset));
                all.iter().for_each(|&dataset| host.replace(dataset, None));
                if were_there { 0 } else { 8 }
            }
            Self::Copy { from, to, .. } if !from.iter().chain([to]).all(|&dataset| host.exists(dataset)) => 12,
            Self::Copy { from, to, keeps, replaces } => {
                let new: Vec<_> = from.iter().flat_map(|&dataset| host.records(dataset)).collect();
                let mut records = if *keeps { host.records(*to) } else { Vec::new() };
                let code = match datasets[*to].keys.first() {
                    Some(key) => merge(&mut records, new, &key.range, *replaces),
                    None => {
                        records.extend(new);
                        0
                    }
                };
                host.replace(*to, Some(records));
                code
            }
        }
    }
}

/// Adds records to a keyed data set. An empty one must be loaded in the order of the key.
fn merge<R: AsRef<[u8]>>(records: &mut Vec<R>, new: Vec<R>, key: &std::ops::Range<usize>, replaces: bool) -> i32 {
    let (is_loading, mut errors) = (records.is_empty(), 0);
    for record in new {
        let wanted = record.as_ref().get(key.clone());
        match records.binary_search_by(|other| other.as_ref().get(key.clone()).cmp(&wanted)) {
            Ok(at) if replaces && !is_loading => records[at] = record,
            Err(at) if wanted.is_some() && (!is_loading || at == records.len()) => records.insert(at, record),
            _ if errors + 1 == REPRO_ERROR_LIMIT => return 12,
            _ => errors += 1,
        }
    }
    if errors > 0 { 8 } else { 0 }
}
