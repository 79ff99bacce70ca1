//! Turns differences into findings: has them diagnosed, and confirms each under GnuCOBOL and in a cold JVM.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::candidate::{Actual, Java, Judge, run_one};
use super::reference::{self, Run};
use super::{identity, old_output, row_order};
use crate::compare::{Difference, Kind};
use crate::design::{Case, Domain, Suite};
use crate::diagnose::{self, Cause, Lab, Observation, Symptom};
use crate::program::Program;
use crate::report::{Finding, Location, OutDir, StatementRow, saved};
use crate::runner::cobol::CobolBuild;
use crate::runner::jvm::JavaBuild;
use crate::scenario::{Channel, End, IoFault, IoOperation, Outcome, Scenario};

/// How often a diagnosis may run the Java: in a warm JVM, and where each run is slow.
const QUICK_RUNS: usize = 300;
const SLOW_RUNS: usize = 20;
/// Each takes a fresh JVM.
const MAX_FINDINGS: usize = 20;
const CHANGES_INPUT: &str = "Open it for reading only. To allow this, set `skip = true` for the file.";
const UNDER_FAULT: &str = "Only whether the run fails is compared under an injected I/O fault.";
const LOST_WRITE_ERROR: &str = "The Java goes on after a failed write. `PrintWriter` and `PrintStream` hide the error unless you call `checkError()`.";
const NEVER_SET: &str = "No statement sets this field on this input: it has its VALUE, or whatever the storage held.";

/// A scenario that was compared.
pub struct Compared<'a> {
    pub case: &'a Case,
    pub expected: &'a Run,
    pub actual: &'a Actual,
    pub differences: &'a [Difference],
}

pub struct Investigation<'a> {
    pub program: &'a Program,
    pub judge: &'a Judge,
    pub cobol: &'a CobolBuild,
    pub build: &'a JavaBuild,
    pub out: &'a OutDir,
    pub cold: Java<'a>,
    pub findings: Vec<Finding>,
    /// Whether every scenario that was run again gave the same result.
    pub is_repeatable: bool,
}

impl Compared<'_> {
    pub fn symptoms(&self) -> BTreeSet<Symptom> {
        Symptom::all(self.differences, &self.actual.outcome)
    }

    /// A cause of which nothing is known but this scenario.
    fn as_cause(&self) -> Cause {
        let (scenario, symptoms) = (self.case.scenario.clone(), Vec::from_iter(self.symptoms()));
        Cause { found_in: 0, scenario, symptoms, at: None, mistake: None }
    }
}

impl Investigation<'_> {
    pub fn run(&mut self, suite: &Suite, compared: &[Compared], warm: &mut Java) -> Result<()> {
        let (plain, faulted): (Vec<_>, Vec<_>) =
            compared.iter().partition(|each| each.case.scenario.fault.as_ref().is_none_or(IoFault::is_exact));
        let spoils_input = || {
            let spoiling = plain.iter().copied().filter(|each| self.judge.changed_input(each.actual).is_some());
            Some((spoiling.min_by_key(|each| each.case.scenario.record_count())?, CHANGES_INPUT.into()))
        };
        if let Some((first, hint)) = unconnected(&plain).or_else(spoils_input) {
            self.confirm(first, &first.as_cause(), &plain, Some(hint))?;
        }
        let is_connected = self.findings.is_empty();
        if is_connected {
            for (needs, cause) in self.causes(suite, &plain, warm)? {
                let known = self.findings.len();
                self.confirm_shrunk(plain[cause.found_in], &cause, &plain)?;
                self.findings[known..].iter_mut().for_each(|finding| finding.needs.clone_from(&needs));
            }
            for fails in [false, true] {
                let differs = |each: &&&Compared| !each.differences.is_empty() && each.actual.outcome.fails() == fails;
                // Java that also fails without the fault has its finding already.
                let is_new =
                    |each: &&&Compared| plain.iter().all(|other| other.symptoms() != each.symptoms() || !fails);
                if let Some(first) = faulted.iter().filter(is_new).find(differs) {
                    let is_write =
                        first.case.scenario.fault.as_ref().is_some_and(|it| it.operation == IoOperation::Write);
                    let hint = if is_write && !fails { LOST_WRITE_ERROR } else { UNDER_FAULT };
                    self.confirm(first, &first.as_cause(), &faulted, Some(hint.into()))?;
                }
            }
        }
        // No difference may be dropped because another one of its group did not come again. If none differs, a
        // scenario that passed is run again.
        let differing: Vec<_> = compared.iter().filter(|each| !each.differences.is_empty()).collect();
        for each in differing.iter().copied().chain(compared.first().filter(|_| differing.is_empty())) {
            if self.findings.is_empty() {
                self.confirm(each, &each.as_cause(), &[each], None)?;
            }
        }
        if is_connected {
            identity::assign(self.program, &mut self.findings, &plain, &faulted);
            self.try_old_outputs(&plain, warm)?;
        }
        Ok(())
    }

    /// All the files whose old records the Java keeps make one finding.
    fn try_old_outputs(&mut self, compared: &[&Compared], warm: &mut Java) -> Result<()> {
        let runs: Vec<_> = compared.iter().map(|it| (it.case, &it.expected.outcome, &it.actual.outcome)).collect();
        let kept = old_output::kept(self.program, self.judge, &runs, warm)?;
        let [first, others @ ..] = &kept[..] else { return Ok(()) };
        let cause =
            Cause { found_in: 0, scenario: first.case.scenario.clone(), symptoms: Vec::new(), at: None, mistake: None };
        let is_confirmed = self.report_new(&first.case, &cause, &[], Some(old_output::HINT.into()))?;
        self.is_repeatable &= is_confirmed;
        if let Some(finding) = self.findings.last_mut().filter(|_| is_confirmed) {
            finding.also_differs = others.iter().map(|other| format!("the records of {}", other.file)).collect();
            identity::assign_by_outputs(self.program, finding);
        }
        Ok(())
    }

    /// Each comes after the disorder of keys that it needs.
    fn causes(&self, suite: &Suite, compared: &[&Compared], warm: &mut Java) -> Result<Vec<(Option<String>, Cause)>> {
        if compared.iter().all(|each| each.differences.is_empty()) {
            return Ok(Vec::new());
        }
        let observe = |each: &&Compared| Observation {
            scenario: each.case.scenario.clone(),
            actual: each.actual.outcome.clone(),
            differences: each.differences.to_vec(),
        };
        let judge = self.judge;
        let compare = |expected: &Outcome, actual: &Outcome| judge.outcomes(expected, actual);
        let has_unset_bytes = compared.iter().any(|each| !each.expected.outcome.unset.is_empty());
        let lab = Lab { program: self.program, domain: &Domain::new(self.program), compare: &compare, has_unset_bytes };
        let mut runs_left = if self.build.is_quick() { QUICK_RUNS } else { SLOW_RUNS };
        let mut java = |scenario: &Scenario| {
            let Some(left) = runs_left.checked_sub(1) else { return Ok(None) };
            let actual = run_one(warm, scenario)?;
            runs_left = if actual.outcome.has_ended() { left } else { 0 };
            Ok((!actual.is_unfit).then_some(actual.outcome))
        };
        let mutants: Vec<_> = suite.mutants.iter().map(|(mutant, _)| mutant).collect();
        let observations: Vec<_> = compared.iter().map(observe).collect();
        let causes = diagnose::causes(&lab, &mutants, &observations, &mut java)?.into_iter().take(MAX_FINDINGS);
        causes.map(|cause| Ok((diagnose::needed_disorder(&lab, &cause, &observations, &mut java)?, cause))).collect()
    }

    /// If the real programs do not bear out the shrunk scenario, the one that it came from is reported, with no name.
    fn confirm_shrunk(&mut self, source: &Compared, cause: &Cause, all: &[&Compared]) -> Result<()> {
        if self.report_new(source.case, cause, all, None)? {
            return Ok(());
        }
        self.confirm(source, &Cause { mistake: None, at: None, ..cause.clone() }, all, None)
    }

    /// Runs a cause's scenario, which is not in the suite, on both programs. It is saved if it gives a finding.
    fn report_new(&mut self, source: &Case, cause: &Cause, all: &[&Compared], hint: Option<String>) -> Result<bool> {
        let case = Case {
            id: format!("f{:03}", self.findings.len() + 1),
            scenario: cause.scenario.clone(),
            tier: source.tier,
            is_given: false,
            purpose: vec![format!("shows a finding; made from {}", source.id)],
        };
        let mut executor = self.cobol.executor(self.program)?;
        executor.counts_lines = false;
        let expected = reference::run_one(self.program, &mut executor, &case, self.out)?;
        if expected.excluded.is_none() && self.report(&case, &expected, cause, all, hint)? {
            self.findings.last_mut().into_iter().for_each(|finding| finding.found_in.clone_from(&source.id));
            return Ok(true);
        }
        std::fs::remove_dir_all(self.out.path().join(saved::folder(&case.id)))?;
        Ok(false)
    }

    fn confirm(&mut self, each: &Compared, cause: &Cause, all: &[&Compared], hint: Option<String>) -> Result<()> {
        let differs = self.report(each.case, each.expected, cause, all, hint)?;
        self.is_repeatable &= differs != each.differences.is_empty();
        Ok(())
    }

    /// Runs the scenario in a cold JVM, and adds a finding if it differs.
    fn report(
        &mut self,
        case: &Case,
        expected: &Run,
        cause: &Cause,
        all: &[&Compared],
        hint: Option<String>,
    ) -> Result<bool> {
        let (program, actual) = (self.program, run_one(&mut self.cold, &case.scenario)?);
        let differences =
            self.judge.compare(&case.scenario, &expected.outcome, &actual).unwrap_or_default().differences;
        let rank = |difference: &&Difference| {
            cause
                .symptoms
                .iter()
                .position(|each| *each == Symptom::of(difference, &actual.outcome))
                .unwrap_or(usize::MAX)
        };
        let Some(difference) = differences.iter().min_by_key(rank) else { return Ok(false) };
        let outcomes = [&expected.outcome, &actual.outcome];
        if row_order::explains(program, self.judge, Some(self.cobol), &case.scenario, outcomes)? {
            return Ok(false);
        }
        self.save(case, &actual)?;
        let symptom = Symptom::of(difference, &actual.outcome);
        let is_traced = hint.is_none() && !matches!(symptom, Symptom::Crash(_));
        let steps = if is_traced { diagnose::trace(program, &case.scenario, difference, cause.at) } else { Vec::new() };
        let is_never_set = matches!(symptom, Symptom::Field(..)) && cause.at.is_none() && steps.len() == 1;
        let hint = hint.or(is_never_set.then(|| NEVER_SET.into()));
        let row = |step: diagnose::Step| {
            let statement = program.statement_at(step.at);
            let mut location = Location::of(program, diagnose::span_of(program, step.at));
            if location.line == statement.span.line && !statement.tokens.is_empty() {
                location.text = program.text(statement);
            }
            StatementRow {
                location,
                paragraph: program.paragraphs[statement.paragraph].name.clone(),
                values: step.values,
            }
        };
        let shows = |each: &&&Compared| cause.symptoms.iter().any(|symptom| each.symptoms().contains(symptom));
        let others = cause.symptoms.iter().filter(|other| **other != symptom).map(|other| describe(program, other));
        let thrown_at = match &actual.outcome.end {
            End::Abend(text) if difference.kind == Kind::RunEnd => diagnose::thrown_at(text),
            _ => None,
        };
        let plain = self.cold.finding(program, self.judge, case, difference.clone())?;
        self.findings.push(Finding {
            scenarios: all.iter().filter(shows).count().max(1),
            hint: hint.or_else(|| evidence(cause)),
            statements: steps.into_iter().filter(|step| diagnose::is_translated(program, step.at)).map(row).collect(),
            mistake: cause.mistake.as_ref().map(|mistake| format!("The Java {}.", mistake.description)),
            fix: cause.mistake.as_ref().map(|mistake| mistake.fix.clone()),
            also_differs: others.collect::<BTreeSet<_>>().into_iter().collect(),
            java_source: thrown_at.and_then(|place| java_line(self.build, place)),
            symptoms: cause.symptoms.iter().chain([&symptom]).cloned().collect(),
            ..plain
        });
        Ok(true)
    }

    fn save(&self, case: &Case, actual: &Actual) -> Result<()> {
        let converted =
            self.cold.converted().into_iter().flat_map(|both| ["java-input", "java-output"].into_iter().zip(both));
        for (side, files) in [("actual", &actual.outcome.outputs)].into_iter().chain(converted) {
            for (channel, bytes) in files {
                self.out.write(saved::folder(&case.id).join(side).join(saved::file_name(channel)), bytes)?;
            }
        }
        self.out.write(format!("logs/java-{}.log", case.id), actual.details.stderr.as_bytes())
    }
}

fn evidence(cause: &Cause) -> Option<String> {
    match &cause.mistake {
        Some(mistake) if mistake.alternatives.is_empty() => None,
        Some(mistake) => Some(format!("Java that {} gives the same results.", mistake.alternatives.join(", or that "))),
        None => cause.at.map(|_| {
            "A change to the first statement gives the Java's result on this input. No known mistake fits all inputs.".into()
        }),
    }
}

fn describe(program: &Program, symptom: &Symptom) -> String {
    match symptom {
        Symptom::Field(channel, Some(item)) => format!("{} of {channel}", program.tree[*item].name()),
        Symptom::Field(channel, None) | Symptom::Records(channel, _) => format!("the records of {channel}"),
        Symptom::Display => Channel::Stdout.to_string(),
        Symptom::Crash(_) | Symptom::End => "how the run ends".into(),
    }
}

/// The smallest scenario that shows it, and the likely setting, if the Java never reads some file or writes none.
fn unconnected<'c>(compared: &[&'c Compared<'c>]) -> Option<(&'c Compared<'c>, String)> {
    let differing = || compared.iter().copied().filter(|each| !each.differences.is_empty());
    let is_never_read = |file: &&std::sync::Arc<str>| {
        let has_records = |each: &&&Compared| !each.case.scenario.records(&Channel::File((*file).clone())).is_empty();
        compared.iter().filter(has_records).all(|each| each.actual.details.unread_inputs.contains(file))
    };
    let unread =
        |each: &'c Compared| Some((each, each.actual.details.unread_inputs.iter().find(is_never_read)?, "read"));
    let writes_nothing =
        compared.iter().all(|each| each.actual.outcome.outputs.keys().all(|it| *it == Channel::Stdout));
    let unwritten = |each: &'c Compared| match each.differences.iter().find(|it| it.kind == Kind::MissingFile)?.channel
    {
        Some(Channel::File(ref file)) if writes_nothing && each.case.scenario.record_count() > 0 => {
            Some((each, file, "wrote"))
        }
        _ => None,
    };
    let size = |(each, ..): &(&Compared, _, _)| each.case.scenario.record_count();
    let (first, file, verb) = differing()
        .filter_map(unread)
        .min_by_key(size)
        .or_else(|| differing().filter_map(unwritten).min_by_key(size))?;
    Some((first, unconnected_hint(file, verb)))
}

pub fn unconnected_hint(file: &str, verb: &str) -> String {
    let name = super::job::java_name(file);
    format!(
        "the Java never {verb} {file}. Its path is in DD_{name}; if the Java expects it elsewhere, set `args` or `paths` in the [java] section of cobol-verify.toml"
    )
}

/// The line that a stack frame such as `bank.Job.post(Job.java:31)` names.
fn java_line(build: &JavaBuild, frame: &str) -> Option<Location> {
    let (method, position) = frame.strip_suffix(')')?.rsplit_once('(')?;
    let (name, line) = position.rsplit_once(':')?;
    let line: u32 = line.parse().ok()?;
    let package: PathBuf = method.rsplitn(3, '.').nth(2).unwrap_or_default().split('.').collect();
    let (file, lines) = build.source_file(&package.join(name))?;
    Some(Location { file, line, text: lines.get(line.checked_sub(1)? as usize)?.clone() })
}
