//! `id-count`: how many distinct ids each key has.

use super::common::failure::Failure;
use super::common::ids;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct IdCount {}

impl Stage for IdCount {
    const NAME: &str = "id-count";
    const ABOUT: &str = "Count the distinct ids among the ids and bitmaps of each key (reducer)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        ids::reduce(input, output, |key, set, output| output.display(key, set.len()))
    }
}
