//! Runs a program: its arguments, its standard streams and its exit status.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use super::failure::Failure;
use super::input::Input;
use super::output::Output;

/// A program, as the arguments that it was given.
pub trait Stage: clap::Args {
    const NAME: &str;
    const ABOUT: &str;

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure>;
}

pub fn main<S: Stage>(args: &[OsString]) -> ExitCode {
    let command = S::augment_args(clap::Command::new(S::NAME)).bin_name(S::NAME).about(S::ABOUT);
    let matches = command.no_binary_name(true).get_matches_from(args);
    match run::<S>(S::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Write(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => {
            // If stderr is gone too, the status is all that is left to report with.
            let _ = writeln!(io::stderr(), "{}: {failure}", S::NAME);
            ExitCode::FAILURE
        }
    }
}

fn run<S: Stage>(stage: S) -> Result<(), Failure> {
    let input = Input::new(unbuffered(io::stdin()).map_err(Failure::Read)?);
    let mut output = Output::new(unbuffered(io::stdout()).map_err(Failure::Write)?);
    stage.run(input, &mut output)?;
    output.flush()
}

/// The standard library's stdout would search every buffer for line ends.
fn unbuffered(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}
