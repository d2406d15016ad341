//! `sum`: adds the integers of each key.

use std::num::IntErrorKind;

use super::common::decimal::small_natural;
use super::common::failure::{Cause, Failure};
use super::common::groups::{self, Fold};
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;

#[derive(clap::Args)]
pub struct Sum {}

impl Stage for Sum {
    const NAME: &str = "sum";
    const ABOUT: &str = "Add the integers of each key (reducer or combiner)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        groups::reduce(input, output, Total(0))
    }
}

const OVERFLOW: Cause = "the sum overflows 128 bits";

struct Total(i128);

impl Fold for Total {
    #[inline]
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), Cause> {
        let term = match small_natural(value) {
            Some(small) => i128::from(small) * i128::from(times),
            None => any_integer(value)?.checked_mul(times.into()).ok_or(OVERFLOW)?,
        };
        self.0 = self.0.checked_add(term).ok_or(OVERFLOW)?;
        Ok(())
    }

    #[inline]
    fn finish(&mut self, key: &[u8], output: &mut Output) -> Result<(), Failure> {
        let mut digits = itoa::Buffer::new();
        let total = std::mem::take(&mut self.0);
        let text = match u64::try_from(total) {
            Ok(small) => digits.format(small),
            Err(_) => digits.format(total),
        };
        output.record(key, text.as_bytes())
    }
}

fn any_integer(text: &[u8]) -> Result<i128, Cause> {
    String::from_utf8_lossy(text).parse::<i128>().map_err(|error| match error.kind() {
        IntErrorKind::Empty => "no value follows the key and a tab",
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => OVERFLOW,
        _ => "the value is not an integer",
    })
}
