//! `-runner`, and the command that a cluster's nodes run.

use std::process::ExitCode;

use streamrun::{Engine, Result};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {}

impl Flags {
    pub fn apply(&self, _engine: &mut Engine) -> Result<()> {
        Ok(())
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct TaskFlags {}

pub fn run_task(_flags: TaskFlags) -> ExitCode {
    todo!()
}
