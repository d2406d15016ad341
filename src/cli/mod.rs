//! The command line. Nothing outside this folder knows of the terminal.

mod check;
mod cluster;
mod dashes;
mod display;
mod dry_run;
mod flow;
mod generate;
mod job;
mod links;
mod new;
mod session;
pub mod stand_in;
mod test;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Hadoop Streaming with no JVM: runs any programs as mappers and reducers.
#[derive(Parser)]
#[command(
    name = "streamrun",
    version,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    job: job::Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Run the jobs of a flow file
    Flow(Box<flow::Flags>),
    /// Run golden-file tests
    Test(Box<test::Flags>),
    /// Find out whether a job is right only by luck
    Check(Box<check::Flags>),
    /// Start a project: a mapper, a reducer, a flow and a test
    New(new::Flags),
    /// List the bundled programs, or lay them in DIR
    Mappers { dir: Option<PathBuf> },
    /// Write stand-ins for hadoop, mapred, yarn and hdfs into DIR
    Shim { dir: PathBuf },
    /// Print shell completions or the man page
    Generate(generate::Flags),
    /// Run a cluster's share of a job
    #[command(hide = true)]
    Task(cluster::TaskFlags),
}

pub fn main(args: &[OsString]) -> ExitCode {
    let cli: Cli = match dashes::parse(args) {
        Ok(cli) => cli,
        Err(status) => return status,
    };
    match cli.command {
        None => job::run(cli.job),
        Some(Command::Flow(flags)) => flow::run(*flags),
        Some(Command::Test(flags)) => test::run(*flags),
        Some(Command::Check(flags)) => check::run(*flags),
        Some(Command::New(flags)) => new::run(flags),
        Some(Command::Mappers { dir }) => links::mappers(dir.as_deref()),
        Some(Command::Shim { dir }) => links::shim(&dir),
        Some(Command::Generate(flags)) => generate::run(flags),
        Some(Command::Task(flags)) => cluster::run_task(flags),
    }
}
