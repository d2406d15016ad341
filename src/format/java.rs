//! Numbers and strings as Java prints, reads and compares them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{Arguments, LowerExp};
use std::io::Write;

/// Appends what `Long.toString` gives.
#[inline]
pub fn long_to_string(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends what `Double.toString` gives: `3.0`, or `1.0E7` outside 0.001 to under 10^7.
///
/// Java 17 gives other last digits for a few numbers that are subnormal or over 10^19. Both read back alike.
pub fn double_to_string(number: f64, out: &mut Vec<u8>) {
    real_to_string(number, f64::MANTISSA_DIGITS, out);
}

/// Appends what `Float.toString` gives.
pub fn float_to_string(number: f32, out: &mut Vec<u8>) {
    real_to_string(number, f32::MANTISSA_DIGITS, out);
}

fn real_to_string(number: impl LowerExp + Into<f64> + Copy, precision: u32, out: &mut Vec<u8>) {
    let wide: f64 = number.into();
    if wide.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if wide.is_sign_negative() {
        out.push(b'-');
    }
    let size = wide.abs();
    if size.is_infinite() {
        out.extend_from_slice(b"Infinity");
    } else if size.fract() == 0.0 && size < i64::MAX as f64 {
        Decimal::of_whole(size as u64, precision).print(out);
    } else if size.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1 {
        Decimal::of_power_of_two(size, precision).print(out);
    } else {
        Decimal::parse(format_args!("{number:e}")).with_tie_to_even(size).print(out);
    }
}

/// `digits` times ten to the power of `exponent`.
struct Decimal {
    digits: u128,
    exponent: i32,
}

impl Decimal {
    /// Java 17 prints a whole number in full, except for digits that are worth under a quarter of its
    /// last bit.
    fn of_whole(whole: u64, precision: u32) -> Self {
        let spare_bits = whole.max(1).ilog2().saturating_sub(precision + 1);
        let dropped = (1_u64 << spare_bits).ilog10();
        let unit = 10_u64.pow(dropped);
        Self { digits: ((whole + unit / 2) / unit).into(), exponent: dropped as i32 }
    }

    /// The number below a power of two is nearer than the one above, and Java 17 keeps to the narrower
    /// margin on both sides.
    fn of_power_of_two(power: f64, precision: u32) -> Self {
        let long = Self::parse(format_args!("{power:.24e}"));
        let margin = long.digits >> (precision + 1);
        let rounded = |dropped| {
            let unit = 10_u128.pow(dropped);
            let is_odd = long.digits / unit % 2;
            (long.digits + unit / 2 - 1 + is_odd) / unit * unit
        };
        let digits = (1..24).rev().map(rounded).find(|digits| digits.abs_diff(long.digits) < margin);
        Self { digits: digits.unwrap_or(long.digits), ..long }
    }

    /// The size of a number that Rust prints with an exponent, which by default has the fewest digits.
    fn parse(printed: Arguments<'_>) -> Self {
        let mut text = [0; 32];
        (&mut text[..]).write_fmt(printed).expect("25 digits and an exponent fit");
        let mut parts = text.split(|&byte| byte == b'e' || byte == 0);
        let (mut digits, mut count) = (0, 0);
        for digit in parts.next().unwrap_or_default().iter().filter(|byte| byte.is_ascii_digit()) {
            (digits, count) = (digits * 10 + u128::from(digit - b'0'), count + 1);
        }
        let first_place = parts.next().and_then(parse_long).unwrap_or_default() as i32;
        Self { digits, exponent: first_place + 1 - count }
    }

    /// When `exact` is halfway between two shortest forms, Rust takes the greater and Java the even one.
    fn with_tie_to_even(self, exact: f64) -> Self {
        let Ok(places @ 1..=27) = u32::try_from(1 - self.exponent) else { return self };
        // Times 10^places, in two exact steps.
        let doubled = exact * f64::from(1 << places);
        let scaled = doubled as u128 * 5_u128.pow(places);
        let is_tie = doubled.fract() == 0.0 && scaled + 5 == self.digits * 10;
        Self { digits: if is_tie { self.digits & !1 } else { self.digits }, ..self }
    }

    fn print(&self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits);
        let first_place = self.exponent + digits.len() as i32 - 1;
        let digits = digits.trim_end_matches('0').as_bytes();
        match first_place {
            -3..0 => {
                out.extend_from_slice(&b"0.00"[..(1 - first_place) as usize]);
                out.extend_from_slice(digits);
            }
            0..7 => print_with_point(digits, first_place as usize + 1, out),
            _ => {
                print_with_point(digits, 1, out);
                out.push(b'E');
                long_to_string(first_place.into(), out);
            }
        }
    }
}

fn print_with_point(digits: &[u8], whole_places: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(whole_places.min(digits.len()));
    out.extend_from_slice(whole);
    out.resize(out.len() + whole_places - whole.len(), b'0');
    out.push(b'.');
    out.extend_from_slice(if fraction.is_empty() { b"0" } else { fraction });
}

/// As `Long.parseLong`: an optional sign and ASCII digits, with no spaces.
#[inline]
pub fn parse_long(text: &[u8]) -> Option<i64> {
    let (sign, digits) = match text {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    digits.first()?;
    digits.iter().try_fold(0_i64, |number, byte| {
        let digit = byte.wrapping_sub(b'0');
        number.checked_mul(10)?.checked_add(sign * i64::from((digit < 10).then_some(digit)?))
    })
}

/// As `Double.parseDouble`, which allows spaces around a number and a type letter after it.
/// Hexadecimal numbers are not read.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.trim_matches(|letter| letter <= ' ');
    if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), "NaN" | "Infinity") {
        return text.parse().ok();
    }
    let number = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    // Rust alone would also take `inf` and `nan`.
    number.ends_with(|last: char| last.is_ascii_digit() || last == '.').then(|| number.parse().ok())?
}

/// As `String.compareTo`, which compares UTF-16 units: U+E000 to U+FFFF come after all other characters.
pub fn compare_strings(left: &[u8], right: &[u8]) -> Ordering {
    let rank = |byte: &u8| (matches!(byte, 0xEE | 0xEF), *byte);
    left.iter().map(rank).cmp(right.iter().map(rank))
}

/// As `Text.toString`. Java takes an encoded surrogate for one bad character, where Rust sees three.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if matches!(text, Cow::Borrowed(_)) {
        return text;
    }
    let (mut text, mut rest) = (String::new(), bytes);
    while let Some(at) = rest.windows(2).position(|pair| matches!(pair, [0xED, 0xA0..=0xBF])) {
        text += &String::from_utf8_lossy(&rest[..at]);
        text.push(char::REPLACEMENT_CHARACTER);
        rest = &rest[at + if matches!(rest.get(at + 2), Some(0x80..=0xBF)) { 3 } else { 2 }..];
    }
    Cow::Owned(text + &String::from_utf8_lossy(rest))
}

/// One step of a string's or an array's `hashCode`.
#[inline(always)]
pub fn hash_step(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

/// Goes on from `hash` over signed bytes. It takes eight at a time, so that only one multiplication in eight waits
/// for the one before.
#[inline]
pub fn hash_bytes(hash: i32, bytes: &[u8]) -> i32 {
    let fold =
        |hash, bytes: &[u8]| bytes.iter().fold(hash, |hash, &byte| hash_step(hash, (byte as i8).into()));
    let (words, rest) = bytes.as_chunks::<8>();
    let hash = words
        .iter()
        .fold(hash, |hash, word| hash.wrapping_mul(31i32.wrapping_pow(8)).wrapping_add(fold(0, word)));
    fold(hash, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed<T>(print: fn(T, &mut Vec<u8>), number: T) -> String {
        let mut out = Vec::new();
        print(number, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn reals_print_as_java_prints_them() {
        let doubles = "0.0 -0.0 3.0 100.0 -12.5 0.001 0.0125 9.99E-4 9999999.0 1.0E7 1.23456789E7 NaN \
            -Infinity 0.30000000000000004 1.15292150460684698E18 622657.1762695312 0.5 5.9604644775390625E-8 \
            1.7976931348623157E308";
        for text in doubles.split(' ') {
            assert_eq!(printed(double_to_string, text.parse().unwrap()), text);
        }
        for text in ["0.1", "1.0E10", "1.07374182E9", "1770986.2", "1770986.8", "3.4028235E38"] {
            assert_eq!(printed(float_to_string, text.parse().unwrap()), text);
        }
    }

    #[test]
    fn printed_reals_read_back_unchanged() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let fraction = random.i64(..) as f64 / 2_f64.powi(random.i32(0..70));
            let power = 2_f64.powi(random.i32(-160..160));
            for double in
                [f64::from_bits(random.u64(..)), fraction, power].into_iter().filter(|x| !x.is_nan())
            {
                assert_eq!(parse_double(printed(double_to_string, double).as_bytes()), Some(double));
                assert_eq!(printed(float_to_string, double as f32).parse(), Ok(double as f32));
            }
        }
    }

    #[test]
    fn longs_take_a_sign_and_zeros_but_nothing_else() {
        for text in ["+2", "007", "-9223372036854775808", "9223372036854775807"] {
            assert_eq!(parse_long(text.as_bytes()), Some(text.parse().unwrap()));
        }
        for text in ["", "-", "+-1", " 1", "1\r", "1.0", "9223372036854775808"] {
            assert_eq!(parse_long(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn doubles_follow_java_syntax() {
        for (text, number) in [(" 1.5\r", 1.5), ("2f", 2.0), ("1.", 1.0), ("-.5e1D", -5.0)] {
            assert_eq!(parse_double(text.as_bytes()), Some(number));
        }
        for text in ["", "inf", "nan", "infinity", "1e", "1,5", "."] {
            assert_eq!(parse_double(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn strings_compare_as_utf16() {
        let words = ["", "a", "ab", "é", "\u{d7ff}", "\u{e000}", "\u{ffff}", "\u{10000}", "a\u{10ffff}"];
        for (left, right) in words.iter().flat_map(|left| words.map(|right| (left, right))) {
            let expected = left.encode_utf16().cmp(right.encode_utf16());
            assert_eq!(compare_strings(left.as_bytes(), right.as_bytes()), expected);
        }
    }
}
