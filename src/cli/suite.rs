//! `suite`, `merge` and `accept`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::print;
use crate::blocked::blocked;
use crate::config::{Acceptance, Baseline};
use crate::report::portfolio::Portfolio;
use crate::report::words::translate;
use crate::suite::{self, DEFAULT_OUT, Done, Settings};

#[derive(clap::Args)]
pub struct MergeArgs {
    /// The --out folder of each shard
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    /// The folder for the whole suite's results
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct AcceptArgs {
    /// The --out folder of `run`, `suite` or `merge`
    #[arg(default_value = "cobol-verify-out")]
    path: PathBuf,
    /// Why the findings are accepted
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Take only the finding with this id; repeatable [default: every new finding]
    #[arg(long)]
    id: Vec<String>,
}

pub fn run(settings: &Settings) -> Result<ExitCode> {
    crate::runner::cleanup::exit_on_interrupt_leaving_children()?;
    let portfolio = suite::run(settings, &|Done { pair, is_unchanged, done, total }| {
        let note = if is_unchanged { " (unchanged)" } else { "" };
        let _ = writeln!(std::io::stderr(), "[{done}/{total}] {} {}{note}", pair.status.name(), pair.name);
    })?;
    Ok(conclude(&portfolio, &settings.out))
}

pub fn merge(args: &MergeArgs) -> Result<ExitCode> {
    Ok(conclude(&suite::merge(&args.shards, &args.out)?, &args.out))
}

fn conclude(portfolio: &Portfolio, out: &Path) -> ExitCode {
    print(format_args!("{portfolio}\n{} {}\n", translate(portfolio.lang, "Report:"), out.join("index.html").display()));
    portfolio.status.exit_code().into()
}

pub fn accept(AcceptArgs { path, reason, id: wanted }: AcceptArgs) -> Result<ExitCode> {
    if reason.trim().is_empty() {
        return Err(blocked("the reason is empty", "say with --reason why the findings are accepted"));
    }
    let mut baseline = Baseline::default();
    for pair in Portfolio::read(&path)?.pairs {
        for finding in pair.findings {
            match finding.id {
                Some(id)
                    if !(wanted.is_empty() || wanted.contains(&id)) || baseline.accept.iter().any(|it| it.id == id) => {
                }
                Some(id) => baseline.accept.push(Acceptance {
                    program: pair.program.clone(),
                    id,
                    finding: finding.title,
                    reason: reason.clone(),
                }),
                None => tracing::warn!(
                    "{}, {}: this would hide other findings, so it cannot be accepted",
                    pair.name,
                    finding.title
                ),
            }
        }
    }
    if let Some(unknown) = wanted.iter().find(|id| baseline.accept.iter().all(|each| each.id != **id)) {
        return Err(blocked(
            format!("{} has no new finding with the id {unknown}", path.display()),
            "copy the id from the report",
        ));
    } else if baseline.accept.is_empty() {
        return Err(blocked(format!("{} has no new finding that can be accepted", path.display()), "read its report"));
    }
    print(format_args!("\n{}", toml::to_string(&baseline)?));
    Ok(ExitCode::SUCCESS)
}
