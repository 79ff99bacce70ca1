//! `analyze`.

use std::mem::ManuallyDrop;
use std::process::ExitCode;

use anyhow::Result;

use super::{SourceArgs, show};
use crate::pipeline;
use crate::report::structure::Analysis;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Also list the paths to each decision outcome; the JSON always has them
    #[arg(long)]
    paths: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = args.source.into_config()?;
    if let Some(jcl) = &config.job.jcl {
        return show(pipeline::analyze_job(&config, jcl)?, args.json);
    }
    // Freeing a large program piece by piece would add a tenth to the time.
    let program = ManuallyDrop::new(pipeline::load(&config)?);
    show(Analysis::of(&program, || pipeline::classify(&config, &program), args.paths || args.json)?, args.json)
}
