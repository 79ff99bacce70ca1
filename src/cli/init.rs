//! `init`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use super::{SourceArgs, print};
use crate::blocked::blocked;
use crate::config::{Config, FILE_NAME};
use crate::pipeline;
use crate::report::{Status, count};
use crate::suite::{self, Drafted};

#[derive(clap::Args)]
#[command(
    mut_arg("cobol_src", |arg| arg.value_name("PATH").help("The main program, or a folder of programs")),
    mut_arg("config", |arg| arg.help("The file to write [default: cobol-verify.toml, or a manifest for a folder]"))
)]
pub struct Args {
    /// The translation: a source file or folder, a Maven or Gradle project, or a jar
    #[arg(long, value_name = "PATH")]
    java_src: PathBuf,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(Args { java_src, source }: Args) -> Result<ExitCode> {
    let is_portfolio = source.cobol_src.as_ref().is_some_and(|path| path.is_dir());
    let path = source.config.clone().unwrap_or(if is_portfolio { suite::FILE_NAME } else { FILE_NAME }.into());
    if path.exists() {
        return Err(blocked(format!("{} exists already", path.display()), "edit it, or name a new file with --config"));
    }
    let mut given = source.applied_to(Config::default());
    if given.job.jcl.is_some() {
        return Err(blocked("`init` looks at one program, and not at a job", "leave out --jcl, or see docs/jcl.md"));
    }
    given.java.src = Some(java_src);
    if is_portfolio {
        let Drafted { pairs, unmatched } = suite::write_manifest(&given, &path)?;
        print(format_args!("Wrote {} with {}.\n", path.display(), count(pairs, "pair")));
        if !unmatched.is_empty() {
            print(format_args!("No one Java fits {}: set `java.src` there.\n", unmatched.join(", ")));
        }
        print(format_args!("Next: check the guesses, then use `cobol-verify suite {}`\n", path.display()));
        return Ok(ExitCode::SUCCESS);
    }
    pipeline::write_config(&given, &path)?;
    print(format_args!("Wrote {}.\n", path.display()));
    let (added, finding) = pipeline::try_config(&path)?;
    added.iter().for_each(|setting| print(format_args!("Set {setting}, as a trial run showed.\n")));
    let named =
        (path != Path::new(FILE_NAME)).then(|| format!(" --config {}", pipeline::shell_word(&path.to_string_lossy())));
    let next = format!("cobol-verify run{}", named.unwrap_or_default());
    let Some(finding) = finding else {
        print(format_args!("The Java and the COBOL agree on a first scenario.\nNext: {next}\n"));
        return Ok(ExitCode::SUCCESS);
    };
    print(format_args!(
        "They differ on a first scenario:\n\n   {finding}\nNext: check the guesses, then use `{next}`\n"
    ));
    Ok(Status::Mismatch.exit_code().into())
}
