//! KeyFieldBasedComparator's order, as bytes. Each key is encoded once, and then sorts like any other.

use crate::job::KeySpec;

const MISSING: u8 = 0;
const TEXT: u8 = 1;
/// Numbers from zero up start at this byte. Negative ones are inverted, and so come between `MISSING` and here.
const NUMBER: u8 = 0x80;
const LONG_NUMBER: usize = 126;

pub fn encode(spec: &KeySpec, key: &[u8], out: &mut Vec<u8>) {
    for range in &spec.ranges {
        let start = out.len();
        match spec.select(range, key) {
            None => out.push(MISSING),
            Some(field) if range.numeric => number(field, out),
            Some(field) => text(field, out),
        }
        // No encoding is a prefix of another, so inverting the bytes reverses the order.
        if range.reverse {
            invert(&mut out[start..]);
        }
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// Ends with a zero, so the zeros and ones inside are escaped.
#[inline]
fn text(field: &[u8], out: &mut Vec<u8>) {
    out.push(TEXT);
    if field.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > 1 {
        out.extend_from_slice(field);
    } else {
        for &byte in field {
            if byte > 1 { out.push(byte) } else { out.extend([1, byte + 1]) }
        }
    }
    out.push(0);
}

fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// The number of whole digits, all digits in pairs, a zero, and a byte that breaks ties.
#[inline]
fn number(field: &[u8], out: &mut Vec<u8>) {
    let field = &field[field.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..];
    let unsigned = field.strip_prefix(b"-").unwrap_or(field);
    let (whole, rest) = digits(&unsigned[unsigned.iter().take_while(|&&byte| byte == b'0').count()..]);
    let mut fraction = rest.strip_prefix(b".").map_or(&[][..], |after| digits(after).0);
    while let [kept @ .., b'0'] = fraction {
        fraction = kept;
    }
    let has_minus = unsigned.len() < field.len();
    let is_zero = whole.is_empty() && fraction.is_empty();

    let start = out.len();
    out.push(NUMBER + whole.len().min(LONG_NUMBER) as u8);
    if whole.len() >= LONG_NUMBER {
        out.extend((whole.len() as u32).to_be_bytes());
    }
    for part in [whole, fraction] {
        out.extend(
            part.chunks(2)
                .map(|pair| 1 + 10 * (pair[0] - b'0') + pair.get(1).map_or(0, |digit| digit - b'0')),
        );
    }
    // Of two equal whole numbers Hadoop compares the byte after the digits, or else the first byte, as signed.
    // With a point, a number ties with its plain spelling.
    let plain_first = if has_minus && !is_zero { b'-' } else { whole.first().copied().unwrap_or(b'0') };
    let tie = match rest.first() {
        _ if has_minus && is_zero => plain_first,
        Some(b'.') => plain_first,
        after => after.or(field.first()).copied().unwrap_or(b'\t'),
    };
    out.extend([0, tie ^ 0x80]);
    if has_minus && !is_zero {
        invert(&mut out[start..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(options: &str, key: &str) -> Vec<u8> {
        let mut out = Vec::new();
        encode(&KeySpec::parse(options, b",").unwrap(), key.as_bytes(), &mut out);
        out
    }

    fn assert_ascending(options: &str, keys: &[&str]) {
        for pair in keys.windows(2) {
            assert!(encoded(options, pair[0]) < encoded(options, pair[1]), "{options}: {pair:?}");
        }
    }

    #[test]
    fn numbers_sort_by_value() {
        let (long, longer) = ("9".repeat(200), "1".repeat(300));
        let keys = [
            "", "-100", "-9.5", "-9", "-.5", "0", ".05", "0.5", "1", "1.001", "007", "7", "12", "12kg",
            &long, &longer,
        ];
        assert_ascending("-n", &keys);
        assert_ascending("-nr", &keys.into_iter().rev().collect::<Vec<_>>());
    }

    #[test]
    fn spellings_of_one_number_tie() {
        for (one, other) in [("1.5", "1.50"), ("-0", "0"), ("3", "3.0"), ("-0.0", "0"), ("-2", "-2.00")] {
            assert_eq!(encoded("-n", one), encoded("-n", other), "{one} {other}");
        }
    }

    #[test]
    fn leading_blanks_are_skipped() {
        assert_ascending("-n", &[" 7", " 30"]);
    }

    #[test]
    fn a_missing_field_sorts_first_and_later_ranges_break_ties() {
        assert_ascending(
            "-k2,2 -k1,1r",
            &["z", "a", "x,,y", "b,\0", "b,\0\0", "b,\x01", "c,a", "b,a", "b,aa"],
        );
    }
}
