//! `split`: the mapper of a word count.

use super::common::failure::Failure;
use super::common::input::{BUFFER_BYTES, Input};
use super::common::output::Output;
use super::common::stage::Stage;
use crate::format::words::{Spaces, WordLines};

#[derive(clap::Args)]
#[command(after_help = "White space is the space, tab, LF, VT, FF and CR, as for C's isspace.")]
pub struct Split {}

impl Stage for Split {
    const NAME: &str = "split";
    const ABOUT: &str = "Print word<TAB>1 for each run of bytes between ASCII white space";

    fn run(self, mut input: Input, output: &mut Output) -> Result<(), Failure> {
        let (mut text, mut lines) = (vec![0; BUFFER_BYTES], WordLines::new(Spaces::C));
        loop {
            match input.read(&mut text)? {
                0 => return output.bytes(lines.ending()),
                length => output.block(lines.of(&text[..length]))?,
            }
        }
    }
}
