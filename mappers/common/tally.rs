//! A sum and a count: the partial result of a mean.

use std::fmt;

use super::decimal::{Decimal, TOO_MANY_DIGITS, cut, small_natural};
use super::failure::{Cause, Failure};
use super::groups::{self, Fold};
use super::input::Input;
use super::output::Output;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub sum: Decimal,
    pub count: u64,
}

impl Tally {
    /// Reads a printed tally, or a number as a tally of one.
    #[inline]
    fn parse(text: &[u8]) -> Result<Self, Cause> {
        let Some(rest) = text.strip_prefix(b"count=") else {
            return Ok(Self { sum: Decimal::parse(text)?, count: 1 });
        };
        let parts = cut(rest, |byte| byte == b' ')
            .and_then(|(count, rest)| Some((small_natural(count)?, rest.strip_prefix(b"sum=")?)));
        match parts {
            Some((count @ 1.., sum)) => Ok(Self { sum: Decimal::parse(sum)?, count }),
            _ => Err("the value is not of the form count=3 sum=90"),
        }
    }

    #[inline]
    fn plus(self, other: Self, times: u64) -> Option<Self> {
        let count = self.count.checked_add(other.count.checked_mul(times)?)?;
        Some(Self { sum: self.sum.plus(other.sum.times(times)?)?, count })
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "count={} sum={}", self.count, self.sum)
    }
}

/// Calls `print` with each key and its tally, whose count is never zero.
pub fn reduce(
    input: Input,
    output: &mut Output,
    print: impl FnMut(&[u8], Tally, &mut Output) -> Result<(), Failure>,
) -> Result<(), Failure> {
    groups::reduce(input, output, Running { tally: Tally::default(), print })
}

struct Running<P> {
    tally: Tally,
    print: P,
}

impl<P: FnMut(&[u8], Tally, &mut Output) -> Result<(), Failure>> Fold for Running<P> {
    #[inline]
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), Cause> {
        self.tally = self.tally.plus(Tally::parse(value)?, times).ok_or(TOO_MANY_DIGITS)?;
        Ok(())
    }

    fn finish(&mut self, key: &[u8], output: &mut Output) -> Result<(), Failure> {
        (self.print)(key, std::mem::take(&mut self.tally), output)
    }
}
