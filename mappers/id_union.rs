//! `id-union`: the combiner of a distinct count.

use super::common::failure::Failure;
use super::common::ids;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct IdUnion {}

impl Stage for IdUnion {
    const NAME: &str = "id-union";
    const ABOUT: &str = "Merge the ids and bitmaps of each key into Roaring bitmaps (combiner for id-count)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        ids::reduce(input, output, ids::print)
    }
}
