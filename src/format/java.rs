//! Numbers and strings as Java prints, reads and compares them.

use std::cmp::Ordering;
use std::fmt::LowerExp;
use std::io::Write;

/// Appends what `Long.toString` gives.
#[inline]
pub fn long_to_string(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends what `Double.toString` gives: `3.0`, or `1.0E7` outside 0.001 to under 10^7.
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
    } else {
        Decimal::shortest(number).print(out);
    }
}

/// `digits` times ten to the power of `exponent`.
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// Java 17 prints a whole number in full, except for digits that are worth under a quarter of its
    /// last bit.
    fn of_whole(whole: u64, precision: u32) -> Self {
        let spare_bits = whole.max(1).ilog2().saturating_sub(precision + 1);
        let dropped = (1_u64 << spare_bits).ilog10();
        let unit = 10_u64.pow(dropped);
        Self { digits: (whole + unit / 2) / unit, exponent: dropped as i32 }
    }

    /// The fewest digits that read back as the size of `number`.
    fn shortest(number: impl LowerExp) -> Self {
        let mut text = [0; 32];
        write!(&mut text[..], "{number:e}").expect("a double takes at most 24 bytes");
        let mut parts = text.split(|&byte| byte == b'e' || byte == 0);
        let (mut digits, mut count) = (0, 0);
        for digit in parts.next().unwrap_or_default().iter().filter(|byte| byte.is_ascii_digit()) {
            (digits, count) = (digits * 10 + u64::from(digit - b'0'), count + 1);
        }
        let first_place = parts.next().and_then(parse_long).unwrap_or_default() as i32;
        Self { digits, exponent: first_place + 1 - count }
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
