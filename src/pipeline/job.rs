//! A job in which Java replaces some steps, or all.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::candidate::{self, Judge};
use crate::blocked::blocked;
use crate::compare::{self, Converting, Forms};
use crate::config::Config;
use crate::program::job::{Job, JobOptions, Replaced};
use crate::program::{Dataset, Program};
use crate::report::structure::JobFlow;
use crate::runner::cobol::{CobolBuild, CobolExecutor};
use crate::runner::job::{self, Trail};
use crate::runner::jvm::{JavaBuild, JavaExecutor, LastRun};
use crate::scenario::{Channel, End, Executor, FileSpec, IoFault, Outcome, Scenario};
use crate::syntax::{Sources, jcl};

/// Absent without JCL.
pub fn options(config: &Config) -> Result<Option<(&Path, JobOptions)>> {
    let job = &config.job;
    let replaced = match &job.jcl {
        None if job.places_java() || !job.proclibs.is_empty() => {
            return Err(blocked("no job is named", "name it with --jcl"));
        }
        None => return Ok(None),
        _ if config.java.src.is_none() => Replaced::Nothing,
        _ if config.java.jacoco => return Err(blocked("JaCoCo does not measure a job", "leave out --jacoco")),
        _ if config.java.method.is_some() || !config.java.stand_ins.is_empty() => {
            return Err(blocked(
                "a step of a job is started by its `main`",
                "remove `java.method` and `java.stand_ins`",
            ));
        }
        _ if job.whole && !job.steps.is_empty() => {
            return Err(blocked(
                "the Java replaces both some steps and the whole job",
                "leave out --step, or --whole-job",
            ));
        }
        _ if job.whole => Replaced::Whole,
        _ if job.steps.is_empty() => Replaced::Default,
        _ => Replaced::Steps(job.steps.keys().cloned().collect()),
    };
    let options = JobOptions { proclibs: job.proclibs.clone(), source: config.cobol.src.clone(), replaced };
    Ok(job.jcl.as_deref().map(|path| (path, options)))
}

/// The steps of a job. What its programs read and write is known only if it can be run.
pub fn analyze_job(config: &Config, path: &Path) -> Result<JobFlow> {
    let encoding = super::read_options(config)?.encoding;
    let written = jcl::read(path, &config.job.proclibs, encoding, &mut Sources::default())?;
    let mut without_java = config.clone();
    without_java.java.src = None;
    let loaded = super::load(&without_java).and_then(|program| super::check_runnable(&program).map(|()| program));
    Ok(JobFlow::of(&written, loaded.as_ref().map(|program| program.job.as_ref())))
}

/// One way in which the Java is started.
struct Part {
    /// Absent for the whole job.
    step: Option<usize>,
    /// Each as the Java sees it, with its data set.
    files: Vec<(FileSpec, Channel)>,
}

/// The name in `DD_<NAME>` by which a Java for the whole job finds a data set.
pub fn java_name(dataset: &str) -> String {
    let plain = dataset.replace("(+", "_P").replace("(-", "_M").replace(')', "");
    plain.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_")
}

fn parts(program: &Program, job: &Job, forms: &Forms) -> Vec<Part> {
    let seen_as = |dataset: &Dataset, own: FileSpec| {
        Some((FileSpec { format: forms.java_file(&dataset.file_spec()?).format, ..own }, dataset.channel.clone()))
    };
    if job.is_whole {
        let outside = program.datasets.iter().filter(|dataset| dataset.is_input || dataset.is_output);
        let named = |dataset: &Dataset| {
            let spec = dataset.file_spec()?;
            seen_as(dataset, FileSpec { dd: java_name(&spec.dd).into(), path: java_name(&spec.dd), ..spec })
        };
        return vec![Part { step: None, files: outside.filter_map(named).collect() }];
    }
    let replaced = job.runs().filter(|(_, run)| run.replaced.is_some());
    let part = |(step, run): (usize, &crate::program::job::Run)| Part {
        step: Some(step),
        files: run.bindings.iter().filter_map(|it| seen_as(&program.datasets[it.dataset], it.spec.clone())).collect(),
    };
    replaced.map(part).collect()
}

/// Lets the settings of a data set stand under the name that the Java has for it.
pub fn by_dataset<T: Clone>(sections: &BTreeMap<String, T>, program: &Program) -> BTreeMap<String, T> {
    let parts = program.job.as_ref().map(|job| parts(program, job, &Forms::default())).unwrap_or_default();
    let named = |(name, section): (&String, &T)| {
        let meant = parts.iter().flat_map(|part| &part.files).filter(|(file, _)| file.dd.eq_ignore_ascii_case(name));
        let mut names: Vec<_> = meant.map(|(_, dataset)| dataset.to_string()).collect();
        names.extend(names.is_empty().then(|| name.clone()));
        names.into_iter().map(|name| (name, section.clone())).collect::<Vec<_>>()
    };
    sections.iter().flat_map(named).collect()
}

pub fn compile(config: &Config, program: &Program, job: &Job, forms: &Forms, logs: &Path) -> Result<JavaBuild> {
    let parts = parts(program, job, forms);
    let has = |part: &Part, dd: &str| part.files.iter().any(|(file, _)| file.dd.eq_ignore_ascii_case(dd));
    let mut starts = parts.iter().map(|part| {
        let name = part.step.and_then(|step| job.steps[step].run.as_ref()?.replaced.as_ref());
        let own = name.and_then(|name| config.job.steps.get(name)).cloned().unwrap_or_default();
        let mut java = config.java.clone();
        (java.main, java.args) = (own.main.or(java.main), own.args.unwrap_or(java.args));
        java.command = own.command.unwrap_or(java.command);
        // A name that no step has is left in, and refused.
        let is_meant = |dd: &String| has(part, dd) || !parts.iter().any(|other| has(other, dd));
        java.paths.retain(|dd, _| is_meant(dd));
        (java.stdin_from, java.stdout_to) = (java.stdin_from.filter(is_meant), java.stdout_to.filter(is_meant));
        (java, part.files.iter().map(|(file, _)| file.clone()).collect::<Vec<_>>())
    });
    let (java, files) = starts.next().context("the Java replaces no step")?;
    let first = JavaBuild::compile(candidate::source(config)?, &java, &files, logs)?;
    starts.try_fold(first, |build, (own, files)| match java.command.is_empty() || !own.command.is_empty() {
        true => build.and_also(&own, &files),
        false => {
            Err(blocked("the first Java step has a `command`, and a later one has none", "give each its `command`"))
        }
    })
}

/// Gives the Java its own names for the data sets.
pub struct Renaming {
    part: Part,
    java: JavaExecutor,
}

impl Executor for Renaming {
    fn execute(&mut self, scenario: &Scenario) -> Result<Outcome> {
        let (files, mut own) = (&self.part.files, scenario.clone());
        own.inputs.retain(|channel, _| !matches!(channel, Channel::File(_)));
        own.inputs
            .extend(files.iter().filter_map(|(file, it)| Some((file.channel(), scenario.inputs.get(it)?.clone()))));
        own.fault = scenario.fault.as_ref().and_then(|fault| {
            let (file, _) = files.iter().find(|(_, dataset)| *dataset == Channel::File(fault.file.clone()))?;
            Some(IoFault { file: file.dd.clone(), ..fault.clone() })
        });
        let mut outcome = self.java.execute(&own)?;
        let written =
            files.iter().filter_map(|(file, it)| Some((it.clone(), outcome.outputs.remove(&file.channel())?)));
        let written: Vec<_> = written.collect();
        outcome.outputs.extend(written);
        Ok(outcome)
    }
}

/// Runs the job with the Java in its places. GnuCOBOL runs the other steps.
pub struct JavaJob<'a> {
    program: &'a Program,
    job: &'a Job,
    pub parts: Vec<Converting<'a, Renaming>>,
    cobol: Option<CobolExecutor<'a>>,
    trail: Trail,
}

impl<'a> JavaJob<'a> {
    pub fn new(
        program: &'a Program,
        job: &'a Job,
        forms: &'a Forms,
        cobol: Option<&'a CobolBuild>,
        mut first: JavaExecutor,
    ) -> Result<Self> {
        let others = std::mem::take(&mut first.others);
        let started = parts(program, job, forms).into_iter().zip([first].into_iter().chain(others));
        let parts = started.map(|(part, java)| Converting::new(forms, Renaming { part, java })).collect();
        let mut cobol = cobol.filter(|_| !job.is_whole).map(|build| build.executor(program)).transpose()?;
        cobol.iter_mut().for_each(|executor| executor.counts_lines = false);
        Ok(Self { program, job, parts, cobol, trail: Trail::new() })
    }

    pub fn run(&mut self, scenario: &Scenario) -> Result<(Outcome, LastRun)> {
        let Self { program, job, parts, cobol, trail } = self;
        let mut details = LastRun::default();
        let mut run_java = |part: &mut Converting<Renaming>, scenario: &Scenario| {
            let outcome = part.execute(scenario)?;
            let Renaming { part: Part { step, files }, java } = &part.java;
            let last = java.last_run();
            details.fault_fired |= last.fault_fired;
            details.stderr += &last.stderr;
            // Java for the whole job also does what its dispositions do.
            let changed =
                files.iter().filter(|(file, _)| step.is_some() && last.changed_inputs.contains(&file.channel()));
            details.changed_inputs.extend(changed.map(|(_, dataset)| dataset.clone()));
            anyhow::Ok(outcome)
        };
        let Some(cobol) = cobol else {
            // The Java has no steps, so only a fault on a data set that one DD opens means the same there.
            let fault = job.runs().find_map(|(_, run)| run.fault(scenario)).and_then(|(binding, operation)| {
                let is_alone = job.bindings().filter(|other| other.dataset == binding.dataset).count() == 1;
                is_alone
                    .then(|| IoFault { file: program.datasets[binding.dataset].channel.to_string().into(), operation })
            });
            let mut outcome = run_java(&mut parts[0], &Scenario { fault, ..scenario.clone() })?;
            // An output with DISP=OLD is there before the job, so the Java need not create it to leave it empty.
            for (_, dataset) in
                program.datasets.iter().enumerate().filter(|(at, it)| it.is_output && job.always_has(*at))
            {
                outcome.outputs.entry(dataset.channel.clone()).or_default();
            }
            return Ok((outcome, details));
        };
        let outcome;
        (outcome, *trail) = job::run(program, job, scenario, &mut |step, run, scenario| {
            let Some(part) = parts.iter_mut().find(|part| part.java.part.step == Some(step)) else {
                return cobol.execute_step(run, scenario);
            };
            let mut outcome = run_java(part, scenario)?;
            // An unusual exit code is how the Java abends, if that is what the COBOL does here.
            let (abend, own_codes) = (End::Abend(String::new()), program.return_codes_of(&run.modules));
            if let End::Exit(code) = outcome.end
                && compare::ends_match(&abend, &outcome.end, &own_codes)
                && matches!(cobol.execute_step(run, scenario)?.end, End::Abend(_))
            {
                outcome.end = End::Abend(format!("exit code {code}"));
            }
            Ok(outcome)
        })?;
        Ok((outcome, details))
    }

    /// Of the last run: the first step at which the Java's job and the COBOL's part, and in what.
    pub fn first_diverging(&mut self, scenario: &Scenario, judge: &Judge) -> Result<Option<(String, String)>> {
        let Some(cobol) = &mut self.cobol else { return Ok(None) };
        let expected = cobol.trail(self.job, scenario)?;
        let mut pairs = expected.iter().zip(&self.trail);
        Ok(pairs.find_map(|((step, expected), (_, actual))| {
            let what = match scenario.fault {
                Some(_) => (expected.fails() != actual.fails()).then_some(None)?,
                None => judge.step_outcomes(expected, actual).differences.first()?.channel.clone(),
            };
            let what = what.map_or("how it ends".into(), |channel| channel.to_string());
            Some((self.job.written.steps[*step].name.clone(), what))
        }))
    }
}
