//! `run` and `generate`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;

use super::{SourceArgs, print};
use crate::blocked::blocked;
use crate::config::{DatabaseUrl, Effort, Language, StepConfig};
use crate::pipeline::{self, Job, Progress};
use crate::report::OutDir;

#[derive(clap::Args)]
pub struct RunArgs {
    /// The translation: a source file or folder, a Maven or Gradle project, or a jar
    #[arg(long, value_name = "PATH")]
    java_src: Option<PathBuf>,
    /// A TOML file of the Java's names for fields, with lines such as ACCT-CURR-BAL = "balance"
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// Run the Java's SQL on this PostgreSQL server, in a scratch schema
    #[arg(long, value_name = "URL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    db: Option<String>,
    /// Also list the Java's lines and branches that no scenario reaches
    #[arg(long)]
    jacoco: bool,
    /// A file of the findings that are accepted
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// A step of the job that the Java replaces, with its main class; repeatable [default: the one that runs --cobol-src]
    #[arg(long, value_name = "STEP[=CLASS]")]
    step: Vec<String>,
    /// One run of the Java replaces the whole job
    #[arg(long, conflicts_with = "step")]
    whole_job: bool,
    #[command(flatten)]
    common: GenerateArgs,
}

#[derive(clap::Args)]
pub struct GenerateArgs {
    #[command(flatten)]
    source: SourceArgs,
    /// The folder for the report and the scenarios; each run replaces them
    #[arg(long, value_name = "DIR", default_value = "cobol-verify-out")]
    out: PathBuf,
    /// The language of the report and of the verdict that is printed [default: en]
    #[arg(long)]
    lang: Option<Language>,
    /// The same seed gives the same suite [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How much work the search may do [default: normal]
    #[arg(long)]
    effort: Option<Effort>,
    /// Also try LOW-VALUES, HIGH-VALUES, Japanese text, negative zero and unsigned digits
    #[arg(long)]
    irregular: bool,
    /// A scenario of your own, or a folder of them; repeatable
    #[arg(long, value_name = "DIR")]
    scenario: Vec<PathBuf>,
    /// Design the suite again, even if --out holds one for the same COBOL
    #[arg(long)]
    fresh: bool,
}

impl GenerateArgs {
    fn into_job(self) -> Result<Job> {
        // This run may be refused or interrupted before it claims the folder.
        OutDir::withdraw_reports(&self.out);
        let mut config = self.source.into_config()?;
        config.lang = self.lang.unwrap_or(config.lang);
        let design = &mut config.design;
        (design.seed, design.effort) = (self.seed.unwrap_or(design.seed), self.effort.unwrap_or(design.effort));
        design.irregular |= self.irregular;
        design.scenarios.extend(self.scenario);
        let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        Ok(Job { config, out: self.out, command, fresh: self.fresh })
    }
}

pub fn run(args: RunArgs) -> Result<ExitCode> {
    let mut job = args.common.into_job()?;
    job.config.mapping = args.mapping.or(job.config.mapping.take());
    job.config.baseline = args.baseline.or(job.config.baseline.take());
    job.config.java.jacoco |= args.jacoco;
    if let Some(url) = args.db {
        // A message may repeat the command, and must not show the password.
        job.command.iter_mut().for_each(|word| *word = word.replace(&url, "URL"));
        job.config.java.database = Some(DatabaseUrl(url));
    }
    let placed = &mut job.config.job;
    if args.whole_job || !args.step.is_empty() {
        let (known, main) = (std::mem::take(&mut placed.steps), |main: &str| Some(main.to_owned()));
        placed.whole = args.whole_job;
        for step in &args.step {
            let (name, main) = step.split_once('=').map_or((&step[..], None), |(name, class)| (name, main(class)));
            let own =
                known.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|it| it.1.clone()).unwrap_or_default();
            placed.steps.insert(name.into(), StepConfig { main: main.or(own.main), ..own });
        }
    }
    job.config.java.src = args.java_src.or(job.config.java.src.take());
    if job.config.java.src.is_none() {
        return Err(blocked("no Java is named", "name it with --java-src, or use `generate`"));
    }
    Ok(execute(&job))
}

pub fn generate(args: GenerateArgs) -> Result<ExitCode> {
    let mut job = args.into_job()?;
    job.config.java.src = None;
    Ok(execute(&job))
}

fn execute(job: &Job) -> ExitCode {
    // The bar hides itself when standard error is no terminal.
    let bar = ProgressBar::new_spinner();
    bar.enable_steady_tick(Duration::from_millis(120));
    let report = pipeline::run(job, &|progress| {
        crate::serve::report_progress(progress);
        bar.set_message(match progress {
            Progress::Reading => "Reading the COBOL".into(),
            Progress::Designing => "Designing inputs, and compiling".into(),
            Progress::Running(done, total) => format!("Running scenario {} of {total}", done + 1),
            Progress::Comparing => "Comparing".into(),
            Progress::Reporting => "Writing the report".into(),
        });
    });
    bar.finish_and_clear();
    match report.error {
        Some(_) => eprint!("{report}"),
        None => print(format_args!("{report}\n{} {}\n", report.say("Report:"), job.out.join("report.html").display())),
    }
    if !report.findings.is_empty() {
        print(format_args!("{} cobol-verify replay {} --findings\n", report.say("After a fix:"), job.out.display()));
    }
    report.status.exit_code().into()
}
