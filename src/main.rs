#[path = "../mappers/mod.rs"]
mod mappers;

use std::path::Path;
use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    let name = args.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or_default();
    if let Some(program) = mappers::PROGRAMS.iter().find(|program| program.name == name) {
        return (program.main)(&args[1..]);
    }
    if streamrun::shim::NAMES.contains(&name) {
        return match streamrun::shim::dispatch(name, &args[1..]) {
            streamrun::shim::Request::Done(status) => ExitCode::from(status),
            streamrun::shim::Request::Job { .. } => ExitCode::FAILURE,
        };
    }
    ExitCode::FAILURE
}
