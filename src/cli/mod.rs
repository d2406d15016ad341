//! The command line: flags, progress, reports and messages.

mod check;
mod clean;
mod cluster;
mod dashes;
mod display;
mod dry_run;
mod flow;
mod generate;
mod help;
mod job;
mod links;
mod new;
mod report;
mod resume;
mod session;
mod stand_in;
mod task;
mod test;
mod text;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::stage::{OBSERVE, become_observed};
use crate::sys::sync::lock;
use crate::tools::stand_in::NAMES;
use crate::{mappers, runner};

/// Hadoop Streaming with no JVM: runs any programs as mappers and reducers
///
/// streamrun cuts its input into splits and pipes each through the mapper. It sorts the mapper's lines by
/// key, which is the text before the first tab, and pipes them through the reducer. With no -input it reads
/// stdin, and with no -output it writes stdout. Commands are split into words, and no shell sees them.
///
/// The exit status is 0 on success, 1 after a failure or bad usage, and 128 plus its number after a signal.
/// Spills go to TMPDIR, NO_COLOR turns colours off, and RUST_LOG chooses what is logged.
#[derive(Parser)]
#[command(
    name = "streamrun",
    version,
    override_usage = "streamrun [-input PATH...] [-output DIR] -mapper COMMAND [-reducer COMMAND] [FLAG]...",
    after_help = "streamrun -mapper bundled:split -reducer bundled:sum < book.txt",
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
    /// Remove the work that -resume keeps
    Clean(clean::Flags),
    /// Start a project: a mapper, a reducer, a flow and a test
    New(new::Flags),
    /// List the bundled programs, or lay them in DIR
    #[command(after_help = "streamrun mappers .")]
    Mappers {
        /// Where to lay links to them
        dir: Option<PathBuf>,
    },
    /// Write stand-ins for hadoop, mapred, yarn and hdfs into DIR
    #[command(after_help = "streamrun shim bin && PATH=$PWD/bin:$PATH ./run-on-hadoop.sh")]
    Shim {
        /// A folder to put first on PATH
        dir: PathBuf,
        /// Make paths with no scheme local, as in standalone Hadoop; rm then deletes local files
        #[arg(long)]
        standalone: bool,
    },
    /// Print shell completions or the man page
    Generate(generate::Flags),
    /// Run a cluster's share of a job
    #[command(hide = true)]
    Task(task::Flags),
}

/// Under other names than its own, the command is a bundled program or a stand-in for Hadoop's commands.
pub fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let program = args.next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let args: Vec<_> = args.collect();
    if let Some(program) = mappers::PROGRAMS.iter().find(|program| program.name == name) {
        return (program.main)(&args);
    }
    if let [task, observe, words @ ..] = &args[..]
        && [task, observe] == OBSERVE
    {
        display::fail(format_args!("the stage cannot start: {}", become_observed(words)));
        return ExitCode::from(127);
    }
    if !NAMES.contains(&&*name) {
        return run_command(&args);
    }
    if std::env::var_os(runner::NEEDS_HADOOP).is_some() {
        return display::fail(format_args!(
            "-runner yarn needs real Hadoop, but this `{name}` leads to streamrun's stand-in"
        ));
    }
    stand_in::main(&program, &name, &args)
}

fn run_command(args: &[OsString]) -> ExitCode {
    let cli: Cli = match dashes::parse(args) {
        Ok(cli) => cli,
        Err(status) => return status,
    };
    match cli.command {
        None => job::run(cli.job),
        Some(Command::Flow(flags)) => flow::run(*flags),
        Some(Command::Test(flags)) => test::run(*flags),
        Some(Command::Check(flags)) => check::run(*flags),
        Some(Command::Clean(flags)) => clean::run(flags),
        Some(Command::New(flags)) => new::run(flags),
        Some(Command::Mappers { dir }) => links::mappers(dir.as_deref()),
        Some(Command::Shim { dir, standalone }) => links::shim(&dir, standalone),
        Some(Command::Generate(flags)) => generate::run(flags),
        Some(Command::Task(flags)) => task::run(flags),
    }
}
