//! The command line.

mod analyze;
mod compare;
mod doctor;
mod init;
mod keep;
mod layout;
mod run;
mod serve;
mod suite;

use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::Config;
use crate::report::Report;

/// Checks that a Java translation does what its COBOL original does.
#[derive(Parser)]
#[command(version, after_help = "Exit codes: 0 PASS, 1 MISMATCH, 2 BLOCKED, 3 QUALITY_WARN, 4 FATAL")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log each stage; twice for details
    #[arg(short, long, action = clap::ArgAction::Count, global = true)]
    verbose: u8,
    /// Run as a job of `serve`
    #[arg(long, global = true, hide = true)]
    supervised: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Design inputs, run the COBOL and the Java, and compare them
    Run(run::RunArgs),
    /// Design inputs and record what the COBOL does with them; needs no Java
    Generate(run::GenerateArgs),
    /// Run every pair of a manifest that has changed, and sum them up
    Suite(crate::suite::Settings),
    /// Join the results of a suite's shards
    Merge(suite::MergeArgs),
    /// Print the lines for a baseline that accept a run's findings
    Accept(suite::AcceptArgs),
    #[command(name = crate::suite::WORKER_COMMAND, hide = true)]
    SuitePair,
    /// Run a saved suite or one finding on changed Java; needs no COBOL tools
    Replay(keep::ReplayArgs),
    /// Write a saved suite or its findings as JUnit 5 tests
    Export(keep::ExportArgs),
    /// Write a first cobol-verify.toml from both sources and try one scenario, or a manifest from two folders
    Init(init::Args),
    /// Show a program's files, decisions and paths; runs nothing
    Analyze(analyze::Args),
    /// Show the fields of a copybook with their offsets
    Layout(layout::Args),
    /// Compare two data files field by field
    Compare(Box<compare::Args>),
    /// Check that the tools are installed
    Doctor,
    /// Start the web page and JSON API, with a queue of jobs
    Serve(crate::serve::Settings),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// Where the COBOL is. Flags win over the configuration file.
#[derive(clap::Args)]
struct SourceArgs {
    /// The main program
    #[arg(long, value_name = "FILE")]
    cobol_src: Option<PathBuf>,
    /// A copybook, or a folder of them; repeatable
    #[arg(long, value_name = "PATH")]
    copybook: Vec<PathBuf>,
    /// A folder of called subprograms; repeatable
    #[arg(long, value_name = "DIR")]
    cobol_lib: Vec<PathBuf>,
    /// The JCL of a job, whose programs are found beside --cobol-src and in --cobol-lib
    #[arg(long, value_name = "FILE")]
    jcl: Option<PathBuf>,
    /// A folder of the job's PROCs and control members; repeatable
    #[arg(long, value_name = "DIR")]
    proclib: Vec<PathBuf>,
    /// The tables: a file of DDL or YAML, or a folder of DDL; repeatable
    #[arg(long, value_name = "PATH")]
    schema: Vec<PathBuf>,
    /// The encoding of the source, such as shift_jis or cp037 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whose arithmetic, editing and order of text the COBOL follows [default: gnucobol]
    #[arg(long)]
    platform: Option<crate::config::Platform>,
    /// The program's HINA type, such as matching or matching:1:N [default: from its data flow]
    #[arg(long, value_name = "TYPE")]
    hina_type: Option<String>,
    /// The configuration [default: cobol-verify.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SourceArgs {
    fn into_config(self) -> Result<Config> {
        Config::find(self.config.as_deref()).map(|config| self.applied_to(config))
    }

    fn applied_to(self, mut config: Config) -> Config {
        let cobol = &mut config.cobol;
        (cobol.src, cobol.encoding) = (self.cobol_src.or(cobol.src.take()), self.encoding.or(cobol.encoding.take()));
        cobol.platform = self.platform.or(cobol.platform);
        cobol.copybooks.splice(..0, self.copybook);
        cobol.schema.splice(..0, self.schema);
        cobol.libraries.splice(..0, self.cobol_lib);
        config.job.jcl = self.jcl.or(config.job.jcl);
        config.job.proclibs.splice(..0, self.proclib);
        config.hina.r#type = self.hina_type.or(config.hina.r#type);
        config
    }
}

/// A closed pipe, as after `| head`, is no error.
fn print(text: impl std::fmt::Display) {
    let _ = write!(BufWriter::new(std::io::stdout().lock()), "{text}");
}

/// Prints a result for people or as JSON. The process then ends, which frees a large one faster than dropping does.
fn show(result: impl serde::Serialize + std::fmt::Display, as_json: bool) -> Result<ExitCode> {
    if as_json {
        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        match serde_json::to_writer_pretty(&mut out, &result) {
            Err(error) if !error.is_io() => return Err(error.into()),
            _ => _ = writeln!(out),
        }
    } else {
        print(&result);
    }
    std::mem::forget(result);
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cobol-verify", &mut script);
    print(String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let level = [Level::WARN, Level::INFO, Level::DEBUG][usize::from(cli.verbose).min(2)];
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()))
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .finish()
        .with(Targets::new().with_target("cobol_verify", level))
        .init();
    let execute = || {
        // The handler would kill a server's jobs or a suite's pairs before they could end their own children.
        if !matches!(cli.command, Command::Serve(_) | Command::Suite(_)) {
            crate::runner::cleanup::exit_on_interrupt()?;
        }
        cli.supervised.then(crate::serve::become_job).transpose()?;
        match cli.command {
            Command::Run(args) => run::run(args),
            Command::Generate(args) => run::generate(args),
            Command::Replay(args) => keep::replay(args),
            Command::Export(args) => keep::export(args),
            Command::Init(args) => init::run(args),
            Command::Analyze(args) => analyze::run(args),
            Command::Layout(args) => layout::run(args),
            Command::Compare(args) => compare::run(*args),
            Command::Serve(settings) => serve::run(settings),
            Command::Suite(settings) => suite::run(&settings),
            Command::Merge(args) => suite::merge(&args),
            Command::Accept(args) => suite::accept(args),
            Command::SuitePair => crate::suite::work().map(|()| ExitCode::SUCCESS),
            Command::Completions { shell } => Ok(completions(shell)),
            Command::Doctor => Ok(doctor::run()),
        }
    };
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(execute));
    result.unwrap_or_else(|_| Err(anyhow::anyhow!("cobol-verify itself failed"))).unwrap_or_else(|error| {
        let report = Report::of_error(&error);
        eprint!("{report}");
        report.status.exit_code().into()
    })
}
