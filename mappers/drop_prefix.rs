//! `drop-prefix`: removes the records whose key has a given start.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::common::failure::Failure;
use super::common::filter;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct DropPrefix {
    /// The start of the keys to drop; case matters
    #[arg(required = true, value_name = "PREFIX")]
    prefixes: Vec<OsString>,
}

impl Stage for DropPrefix {
    const NAME: &str = "drop-prefix";
    const ABOUT: &str = "Drop the lines whose key starts with one of the given prefixes";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        filter::copy_if(input, output, |key, _| {
            Ok(!self.prefixes.iter().any(|prefix| filter::starts_with(key, prefix.as_bytes())))
        })
    }
}
