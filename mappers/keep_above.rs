//! `keep-above`: keeps the records whose value passes a threshold.

use super::common::decimal::Decimal;
use super::common::failure::Failure;
use super::common::filter;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct KeepAbove {
    /// The largest value that is dropped
    #[arg(allow_hyphen_values = true)]
    limit: Decimal,
}

impl Stage for KeepAbove {
    const NAME: &str = "keep-above";
    const ABOUT: &str = "Keep the lines whose value is greater than the given number";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        filter::copy_if(input, output, |key, value| match value.trim_ascii() {
            [] if key.trim_ascii().is_empty() => Ok(false),
            value => Ok(Decimal::parse(value)?.exceeds(self.limit)),
        })
    }
}
