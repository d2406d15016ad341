//! `streamrun task`: the hidden command that a cluster's nodes run.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::job::builtin::Role;
use crate::runner;

use super::{display, session};

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Run one element of a batch
    Slurm { folder: PathBuf, batch: usize, element: usize },
    /// Be a Hadoop Streaming job's command
    Yarn { chain: ChainName },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ChainName {
    Map,
    Combine,
    Reduce,
}

pub fn run(Flags { task }: Flags) -> ExitCode {
    let ran = session::become_engine().and_then(|bundled| match task {
        Task::Slurm { folder, batch, element } => runner::run_element(&folder, batch, element, bundled),
        Task::Yarn { chain: ChainName::Map } => runner::run_stage(Role::Mapper, &bundled),
        Task::Yarn { chain: ChainName::Combine } => runner::run_stage(Role::Combiner, &bundled),
        Task::Yarn { chain: ChainName::Reduce } => runner::run_stage(Role::Reducer, &bundled),
    });
    ran.map_or_else(display::fail, |()| ExitCode::SUCCESS)
}
