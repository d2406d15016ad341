//! `mean`: the mean of each key, rounded once, from an exact sum.

use std::fmt::{self, Display};

use crate::format::java;

use super::common::decimal::{NOT_A_NUMBER, TOO_MANY_DIGITS, shifted};
use super::common::failure::Failure;
use super::common::input::Input;
use super::common::output::Output;
use super::common::stage::Stage;
use super::common::tally::{self, Tally};

#[derive(clap::Args)]
pub struct Mean {
    /// Round half up to this many decimals [default: print as Java prints a double]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=18))]
    decimals: Option<u32>,
}

impl Stage for Mean {
    const NAME: &str = "mean";
    const ABOUT: &str = "Print the mean of the numbers and tallies of each key (reducer)";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        let mut text = Vec::new();
        tally::reduce(input, output, |key, tally, output| {
            let in_key = |cause| Failure::in_row(key, cause);
            match self.decimals {
                Some(decimals) => {
                    output.display(key, rounded(tally, decimals).ok_or_else(|| in_key(TOO_MANY_DIGITS))?)
                }
                None => {
                    text.clear();
                    java::double_to_string(
                        nearest_double(tally).ok_or_else(|| in_key(NOT_A_NUMBER))?,
                        &mut text,
                    );
                    output.record(key, &text)
                }
            }
        })
    }
}

/// As Java's `%.2f`: a half goes away from zero, and a negative mean keeps its sign.
fn rounded(Tally { sum, count }: Tally, decimals: u32) -> Option<impl Display> {
    let places = decimals + 1;
    let scaled = match places.checked_sub(sum.places) {
        Some(power) => shifted(sum.units, power)?,
        None => shifted(1, sum.places - places).map_or(0, |divisor| sum.units / divisor),
    };
    let units = (scaled.unsigned_abs() / u128::from(count) + 5) / 10;
    let (sign, one) = (if sum.units < 0 { "-" } else { "" }, 10_u128.pow(decimals));
    Some(fmt::from_fn(move |formatter| match decimals as usize {
        0 => write!(formatter, "{sign}{units}"),
        width => write!(formatter, "{sign}{}.{:0width$}", units / one, units % one),
    }))
}

fn nearest_double(Tally { sum, count }: Tally) -> Option<f64> {
    const EXACT_IN_A_DOUBLE: u128 = 1 << f64::MANTISSA_DIGITS;
    /// A double's exact form has fewer digits than this, so the digits that are cut off decide nothing.
    const DIGITS: usize = 1100;

    let units = sum.units.unsigned_abs();
    if let Some(divisor) = shifted(count.into(), sum.places)
        && units.max(divisor.unsigned_abs()) <= EXACT_IN_A_DOUBLE
    {
        return Some(sum.units as f64 / divisor as f64);
    }
    // Long division, rounded by the standard library's parser.
    let count = u128::from(count);
    let (mut text, mut rest) = (format!("{}.", units / count), units % count);
    while rest != 0 && text.len() < DIGITS {
        text.push(char::from(b'0' + (rest * 10 / count) as u8));
        rest = rest * 10 % count;
    }
    format!("{text}e-{}", sum.places).parse().ok().map(|size: f64| size.copysign(sum.units as f64))
}
