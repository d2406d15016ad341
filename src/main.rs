//! The `streamrun` command. Under other names it is a bundled program or a stand-in for Hadoop's commands.

mod cli;
#[path = "../mappers/mod.rs"]
mod mappers;

use std::path::Path;
use std::process::ExitCode;

use streamrun::{runner, shim};

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let program = args.next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let args: Vec<_> = args.collect();
    if let Some(program) = mappers::PROGRAMS.iter().find(|program| program.name == name) {
        return (program.main)(&args);
    }
    if !shim::NAMES.contains(&&*name) {
        return cli::main(&args);
    }
    if std::env::var_os(runner::NEEDS_HADOOP).is_some() {
        return cli::fail(format_args!(
            "-runner yarn needs real Hadoop, but this `{name}` leads to streamrun's stand-in"
        ));
    }
    match shim::dispatch(&name, &args) {
        shim::Request::Done(status) => ExitCode::from(status),
        shim::Request::Job { args } => cli::stand_in::run(&args),
    }
}
