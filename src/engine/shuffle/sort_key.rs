//! KeyFieldBasedComparator's order, as bytes. Each key is encoded once, and then sorts like any other.

use super::fields::Fields;
use super::layout::Padded;
use super::plain_number::{self, General};
use crate::job::KeySpec;

const MISSING: u8 = 0;
const TEXT: u8 = 1;
/// Numbers from zero up start at this byte. Negative ones are inverted, and so come between `MISSING` and here.
const NUMBER: u8 = 0x80;
const LONG_NUMBER: usize = 126;

#[inline(always)]
pub fn encode(spec: &KeySpec, key: Padded<'_>, out: &mut Vec<u8>) {
    let fields = Fields::new(spec, key);
    for range in &spec.ranges {
        // No encoding is a prefix of another, so inverting the bytes reverses the order.
        let invert = if range.reverse { u8::MAX } else { 0 };
        match fields.select(range) {
            field if range.general => general(field.map_or(&[], Padded::exact), invert, out),
            None => out.push(MISSING ^ invert),
            Some(field) if range.numeric => number(field, &spec.separator, invert, out),
            Some(field) if fields.is_plain() && !range.reverse => {
                out.push(TEXT);
                field.append_to(out);
                out.push(0);
            }
            Some(field) => text(field.exact(), invert, out),
        }
    }
}

/// Ends with a zero, so the zeros and ones inside are escaped.
fn text(field: &[u8], invert: u8, out: &mut Vec<u8>) {
    out.push(TEXT ^ invert);
    if field.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > 1 {
        out.extend(field.iter().map(|byte| byte ^ invert));
    } else {
        for &byte in field {
            if byte > 1 { out.push(byte ^ invert) } else { out.extend([1 ^ invert, (byte + 1) ^ invert]) }
        }
    }
    out.push(invert);
}

/// The number of whole digits, all digits in pairs, a zero, and a byte that breaks ties.
#[inline(always)]
fn number(field: Padded<'_>, separator: &[u8], invert: u8, out: &mut Vec<u8>) {
    const BYTES: u64 = u64::MAX / 0xff;
    let (Some(word), 1..=8) = (field.bytes.first_chunk(), field.length) else {
        return any_number(field.exact(), separator, invert, out);
    };
    // The usual number is a few digits with no leading zero, and is encoded without a loop.
    let inside = u64::MAX >> (64 - 8 * field.length);
    let digits = (u64::from_le_bytes(*word) ^ (BYTES * u64::from(b'0'))) & inside;
    if (digits | digits.wrapping_add(BYTES * 6)) & (BYTES * 0xf0) != 0 || digits as u8 == 0 {
        return any_number(field.exact(), separator, invert, out);
    }
    let pairs = (digits * 10 + (digits >> 8) + (BYTES & inside)) & 0x00ff_00ff_00ff_00ff;
    let pairs = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
    let (pairs, count) = (u64::from((pairs | pairs >> 16) as u32), field.length.div_ceil(2));
    let encoded = (u64::from(NUMBER) + field.length as u64)
        | pairs << 8
        | u64::from(word[0] ^ 0x80) << (8 * (count + 2));
    let end = out.len() + count + 3;
    out.extend_from_slice(&(encoded ^ (BYTES * u64::from(invert))).to_le_bytes());
    out.truncate(end);
}

fn digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn general(field: &[u8], invert: u8, out: &mut Vec<u8>) {
    match plain_number::general(field) {
        General::NoNumber => out.push(invert),
        General::NaN => out.push(1 ^ invert),
        General::MinusInfinity => out.push(2 ^ invert),
        General::Finite(digits) => {
            out.push(3 ^ invert);
            plain(&digits, invert, out);
        }
        General::Infinity => out.push(4 ^ invert),
    }
}

fn any_number(field: &[u8], separator: &[u8], invert: u8, out: &mut Vec<u8>) {
    let may_have_exponent = field.iter().any(|byte| matches!(byte, b'e' | b'E'));
    let spelt_out = may_have_exponent.then(|| plain_number::of_exponent_form(field, separator)).flatten();
    plain(spelt_out.as_deref().unwrap_or(field), invert, out);
}

fn plain(field: &[u8], invert: u8, out: &mut Vec<u8>) {
    let field = &field[field.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..];
    let unsigned = field.strip_prefix(b"-").unwrap_or(field);
    let (whole, rest) = digits(&unsigned[unsigned.iter().take_while(|&&byte| byte == b'0').count()..]);
    let mut fraction = rest.strip_prefix(b".").map_or(&[][..], |after| digits(after).0);
    while let [kept @ .., b'0'] = fraction {
        fraction = kept;
    }
    let has_minus = unsigned.len() < field.len();
    let is_negative = has_minus && !(whole.is_empty() && fraction.is_empty());
    let invert = if is_negative { !invert } else { invert };

    out.push((NUMBER + whole.len().min(LONG_NUMBER) as u8) ^ invert);
    if whole.len() >= LONG_NUMBER {
        out.extend((whole.len() as u32).to_be_bytes().map(|byte| byte ^ invert));
    }
    let pair = |tens: u8, ones: u8| (1 + 10 * (tens - b'0') + (ones - b'0')) ^ invert;
    for (pairs, odd) in [whole.as_chunks(), fraction.as_chunks()] {
        pairs.iter().for_each(|&[tens, ones]| out.push(pair(tens, ones)));
        odd.iter().for_each(|&tens| out.push(pair(tens, b'0')));
    }
    // Of two equal whole numbers Hadoop compares the byte after the digits, or else the first byte, as signed.
    // With a point, a number ties with its plain spelling.
    let plain_first = if is_negative { b'-' } else { whole.first().copied().unwrap_or(b'0') };
    let tie = match rest.first() {
        _ if has_minus && !is_negative => plain_first,
        Some(b'.') => plain_first,
        after => after.or(field.first()).copied().unwrap_or(b'\t'),
    };
    out.extend([invert, tie ^ 0x80 ^ invert]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(options: &str, key: &str) -> Vec<u8> {
        let spec = KeySpec::parse(options, b",").unwrap();
        let (mut out, mut quickly) = (Vec::new(), Vec::new());
        encode(&spec, Padded::of(key.as_bytes()), &mut out);
        let padded = format!("{key}{}", "1,".repeat(20));
        encode(&spec, Padded { bytes: padded.as_bytes(), length: key.len() }, &mut quickly);
        assert_eq!(out, quickly, "{options} {key:?}");
        out
    }

    #[test]
    fn the_quick_paths_give_the_same_bytes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let letters: Vec<char> = "1290,-./:\0é".chars().take(random.usize(3..12)).collect();
            let key: String =
                (0..random.usize(..14)).map(|_| letters[random.usize(..letters.len())]).collect();
            encoded(["-n", "-k2,2nr -k1,1", "-k1.2,3.1 -k2r"][random.usize(..3)], &key);
        }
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
    fn a_whole_field_with_an_exponent_sorts_by_its_value() {
        let keys = [
            "-1e+2", "-2e-3", "1e-99999", "9.99e-06", "0.0215", "2e5x", "3", "1200", "1.5E3,x", "1e300",
            "1e99999",
        ];
        assert_ascending("-n", &keys);
        assert_eq!(encoded("-n", "1.50e1"), encoded("-n", "15"));
    }

    #[test]
    fn g_sorts_as_gnu_sort_does() {
        let keys = [
            "x", "NaN", "-inf", "-1e400", "-0x10", "-.5", "0", "1e-400", "0x.8", " +4", "2e1kg", "0x1Fp1",
            "Infinity",
        ];
        assert_ascending("-g", &keys);
        assert_ascending("-k1,1gr", &keys.into_iter().rev().collect::<Vec<_>>());
        for (one, other) in [("", "e5"), ("-0", "0e9"), ("010", "1e1x")] {
            assert_eq!(encoded("-g", one), encoded("-g", other), "{one} {other}");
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
