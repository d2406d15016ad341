//! `tally`: the combiner of a mean.

use super::common::failure::Failure;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;
use super::common::tally;

#[derive(clap::Args)]
pub struct Tally {}

impl Stage for Tally {
    const NAME: &str = "tally";
    const ABOUT: &str = "Print count=N sum=S for the numbers and tallies of each key (combiner for mean)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        tally::reduce(input, output, |key, tally, output| output.display(key, tally))
    }
}
