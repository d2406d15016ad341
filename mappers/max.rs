//! `max`: the largest number of each key.

use super::common::decimal::Decimal;
use super::common::failure::{Cause, Failure};
use super::common::groups::{self, Fold};
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct Max {}

impl Stage for Max {
    const NAME: &str = "max";
    const ABOUT: &str = "Print the largest number of each key (reducer or combiner)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        groups::reduce(input, output, Largest(None))
    }
}

struct Largest(Option<Decimal>);

impl Fold for Largest {
    #[inline]
    fn add(&mut self, value: &[u8], _: u64) -> Result<(), Cause> {
        let number = Decimal::parse(value)?;
        if self.0.is_none_or(|largest| number.exceeds(largest)) {
            self.0 = Some(number);
        }
        Ok(())
    }

    fn finish(&mut self, key: &[u8], output: &mut Output) -> Result<(), Failure> {
        self.0.take().map_or(Ok(()), |largest| output.display(key, largest))
    }
}
