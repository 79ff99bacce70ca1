//! `layout`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::show;
use crate::encoding::Encoding;
use crate::report::structure::Layouts;
use crate::syntax::ReadOptions;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "COPYBOOK")]
    path: PathBuf,
    /// Another folder or file for nested COPY statements; repeatable
    #[arg(long, value_name = "PATH")]
    copybook: Vec<PathBuf>,
    /// The encoding of the copybook, such as shift_jis or cp037
    #[arg(long, value_name = "NAME", default_value = "utf-8")]
    encoding: Encoding,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let layouts =
        Layouts::read(&args.path, &ReadOptions { copybooks: args.copybook, encoding: args.encoding, format: None })?;
    show(layouts, args.json)
}
