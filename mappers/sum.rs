//! `sum`: adds the numbers of each key, exactly.

use super::common::decimal::{Decimal, TOO_MANY_DIGITS};
use super::common::failure::{Cause, Failure};
use super::common::groups::{self, Fold};
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct Sum {}

impl Stage for Sum {
    const NAME: &str = "sum";
    const ABOUT: &str = "Add the numbers of each key (reducer or combiner)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        groups::reduce(input, output, Total(Decimal::default()))
    }
}

struct Total(Decimal);

impl Fold for Total {
    #[inline]
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), Cause> {
        if value.is_empty() {
            return Err("no value follows the key and a tab");
        }
        let term = Decimal::parse(value)?.times(times);
        self.0 = term.and_then(|term| self.0.plus(term)).ok_or(TOO_MANY_DIGITS)?;
        Ok(())
    }

    #[inline]
    fn finish(&mut self, key: &[u8], output: &mut Output) -> Result<(), Failure> {
        let total = std::mem::take(&mut self.0);
        match (u64::try_from(total.units), total.places) {
            (Ok(small), 0) => output.record(key, itoa::Buffer::new().format(small).as_bytes()),
            _ => output.display(key, total),
        }
    }
}
