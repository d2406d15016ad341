//! Exact decimal numbers, so that a sum does not depend on the order or the grouping of its terms.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::failure::Cause;

pub const NOT_A_NUMBER: Cause = "the value is not a number";
pub const TOO_MANY_DIGITS: Cause = "the value or its sum overflows: it needs more than 38 digits";
/// Room for the smallest double.
const MOST_PLACES: u32 = 400;

/// `units` divided by ten to the power of `places`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decimal {
    pub units: i128,
    pub places: u32,
}

/// The quick way to read the usual value: nothing but digits, and too few to overflow.
#[inline]
pub fn small_natural(text: &[u8]) -> Option<u64> {
    if !(1..=19).contains(&text.len()) {
        return None;
    }
    text.iter()
        .try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0')))
}

pub fn cut(text: &[u8], at: impl Fn(u8) -> bool) -> Option<(&[u8], &[u8])> {
    text.iter().position(|&byte| at(byte)).map(|place| (&text[..place], &text[place + 1..]))
}

impl Decimal {
    /// Reads forms such as `023`, `+31`, `-.5` and `1.25E7`.
    #[inline]
    pub fn parse(text: &[u8]) -> Result<Self, Cause> {
        match small_natural(text) {
            Some(small) => Ok(Self { units: small.into(), places: 0 }),
            None => Self::parse_any(text),
        }
    }

    fn parse_any(text: &[u8]) -> Result<Self, Cause> {
        let (sign, unsigned) = match text {
            [] => return Err("the value is missing"),
            [b'-', rest @ ..] => (-1, rest),
            [b'+', rest @ ..] => (1, rest),
            _ => (1, text),
        };
        let (digits, exponent) = match cut(unsigned, |byte| matches!(byte, b'e' | b'E')) {
            Some((digits, power)) => {
                (digits, String::from_utf8_lossy(power).parse().map_err(|_| NOT_A_NUMBER)?)
            }
            None => (unsigned, 0_i32),
        };
        let (whole, mut fraction) = cut(digits, |byte| byte == b'.').unwrap_or((digits, &[]));
        if digits.is_empty() || digits == b"." || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
            return Err(NOT_A_NUMBER);
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let push = |units: u128, byte: &u8| units.checked_mul(10)?.checked_add((byte - b'0').into());
        let units =
            whole.iter().chain(fraction).try_fold(0, push).and_then(|units| i128::try_from(units).ok());
        let units = sign * units.ok_or(TOO_MANY_DIGITS)?;
        let places = fraction.len() as i64 - i64::from(exponent);
        match u32::try_from(places.abs()) {
            Ok(power @ ..=MOST_PLACES) if places >= 0 => Ok(Self { units, places: power }),
            Ok(power @ ..=MOST_PLACES) => {
                Ok(Self { units: shifted(units, power).ok_or(TOO_MANY_DIGITS)?, places: 0 })
            }
            _ => Err(TOO_MANY_DIGITS),
        }
    }

    #[inline]
    pub fn plus(self, other: Self) -> Option<Self> {
        let places = self.places.max(other.places);
        Some(Self { units: self.units_at(places)?.checked_add(other.units_at(places)?)?, places })
    }

    #[inline]
    pub fn times(self, factor: u64) -> Option<Self> {
        // Two factors of 64 bits need no check, which is slow.
        let units = match i64::try_from(self.units) {
            Ok(small) => i128::from(small) * i128::from(factor),
            Err(_) => self.units.checked_mul(factor.into())?,
        };
        Some(Self { units, ..self })
    }

    #[inline]
    pub fn exceeds(self, other: Self) -> bool {
        let places = self.places.max(other.places);
        // A number that overflows on the common scale is the one further from zero.
        let order = match (self.units_at(places), other.units_at(places)) {
            (Some(own), Some(others)) => own.cmp(&others),
            (None, _) => self.units.cmp(&0),
            (_, None) => 0.cmp(&other.units),
        };
        order == Ordering::Greater
    }

    #[inline]
    fn units_at(self, places: u32) -> Option<i128> {
        shifted(self.units, places - self.places)
    }
}

/// `units` times ten to the power of `power`.
#[inline]
pub fn shifted(units: i128, power: u32) -> Option<i128> {
    if power == 0 || units == 0 { Some(units) } else { units.checked_mul(10_i128.checked_pow(power)?) }
}

impl FromStr for Decimal {
    type Err = Cause;

    fn from_str(text: &str) -> Result<Self, Cause> {
        Self::parse(text.as_bytes())
    }
}

/// Prints no exponent and no zeros at the end of a fraction, so equal numbers print alike.
impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.units.unsigned_abs());
        let places = self.places as usize;
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        formatter.write_str(if self.units < 0 { "-" } else { "" })?;
        formatter.write_str(if whole.is_empty() { "0" } else { whole })?;
        match fraction.trim_end_matches('0') {
            "" => Ok(()),
            kept => write!(formatter, ".{kept:0>width$}", width = places - fraction.len() + kept.len()),
        }
    }
}
