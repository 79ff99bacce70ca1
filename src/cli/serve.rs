//! `serve`.

use std::process::ExitCode;

use anyhow::Result;

use super::print;
use crate::serve::{self, Settings};

pub fn run(settings: Settings) -> Result<ExitCode> {
    let on_ready = |address: &str| print(format_args!("{address}\nWhoever has this address can run code as you.\n"));
    serve::run(settings, on_ready).map(|()| ExitCode::SUCCESS)
}
