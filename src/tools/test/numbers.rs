//! Comparing lines whose numbers may differ a little.

/// Words, which may be numbers, and what stands between them. `v1`, `1.2.3` and `2024-01-31` are one word each.
fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"._+-".contains(byte);
    line.chunk_by(move |one, other| is_in_word(one) == is_in_word(other))
}

fn number(token: &[u8]) -> Option<f64> {
    str::from_utf8(token).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether the lines are the same, but for numbers that are off by at most `tolerance` times the expected one.
pub fn are_close(expected: &[u8], actual: &[u8], tolerance: f64) -> bool {
    let is_close = |(expected, actual): (&[u8], &[u8])| match (number(expected), number(actual)) {
        (Some(expected), Some(actual)) => (actual - expected).abs() <= tolerance * expected.abs(),
        _ => expected == actual,
    };
    tokens(expected).count() == tokens(actual).count() && tokens(expected).zip(tokens(actual)).all(is_close)
}

/// Sorts lines by their other text first, and then by their numbers' values, so that close lines pair up.
pub fn sort_key(line: &[u8]) -> Vec<u8> {
    let (mut text, mut numbers) = (Vec::new(), vec![0]);
    for token in tokens(line) {
        match number(token) {
            // These bits order as the values do. Adding zero makes -0 plain 0.
            Some(value) if value < 0.0 => numbers.extend((!value.to_bits()).to_be_bytes()),
            Some(value) => numbers.extend(((value + 0.0).to_bits() | 1 << 63).to_be_bytes()),
            None => text.extend(token),
        }
    }
    [text, numbers].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_stand_alone_may_differ() {
        let close = |expected: &str, actual: &str| are_close(expected.as_bytes(), actual.as_bytes(), 0.01);
        assert!(close("a\t100,-2.0 {\"x\":1e3}", "a\t100.9,-2.01 {\"x\":1001}"));
        for (expected, actual) in
            [("100", "102"), ("0", "1e-9"), ("u1000", "u1001"), ("1", "1 1"), ("1", "inf"), ("1\t", "1 ")]
        {
            assert!(!close(expected, actual), "{expected} and {actual}");
        }
    }

    #[test]
    fn numbers_sort_by_value() {
        assert!(
            ["a -10", "a -9.5", "a 0", "a 9.99", "a 10", "b -99"]
                .map(|line| sort_key(line.as_bytes()))
                .is_sorted()
        );
    }
}
