//! `drop-key`: removes the records of given keys.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use super::common::failure::Failure;
use super::common::filter;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct DropKey {
    /// A key to drop; case matters
    #[arg(required = true, value_name = "WORD")]
    words: Vec<OsString>,
}

impl Stage for DropKey {
    const NAME: &str = "drop-key";
    const ABOUT: &str = "Drop the lines whose key is one of the given words";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        filter::copy_if(input, output, |key, _| {
            Ok(!self
                .words
                .iter()
                .any(|word| filter::starts_with(key, word.as_bytes()) && key.len() == word.len()))
        })
    }
}
