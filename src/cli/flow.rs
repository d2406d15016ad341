//! `streamrun flow`.

use std::process::ExitCode;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {}

pub fn run(_flags: Flags) -> ExitCode {
    todo!()
}
