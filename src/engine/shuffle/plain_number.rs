//! Numbers with exponents, spelt out in plain digits so that they sort with the others.

/// Beyond this, exponents count as equal. It is past the range of every floating-point type.
const LARGEST_EXPONENT: i64 = 5000;

/// A number at the start of a text.
struct Number<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: Option<i64>,
    rest: &'a [u8],
}

/// What GNU sort's `g` makes of a field, from the lowest to the highest.
pub enum General {
    NoNumber,
    NaN,
    MinusInfinity,
    Finite(Vec<u8>),
    Infinity,
}

/// For `n`: the plain digits of a field that is wholly a number with an exponent. `text` may go on after `separator`.
pub fn of_exponent_form(text: &[u8], separator: &[u8]) -> Option<Vec<u8>> {
    let number = Number::parse(text)?;
    let is_whole_field = number.rest.trim_ascii().is_empty() || number.rest.starts_with(separator);
    (number.exponent.is_some() && is_whole_field).then(|| number.plain())
}

/// For `g`: as much of `text` as C's `strtod` takes.
pub fn general(text: &[u8]) -> General {
    let (is_negative, unsigned) = sign(text.trim_ascii_start());
    let starts_with =
        |word: &[u8]| unsigned.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    if starts_with(b"nan") {
        return General::NaN;
    }
    let digits = match starts_with(b"0x").then(|| hexadecimal(&unsigned[2..])) {
        Some(size) if size.is_finite() => {
            Some(format!("{}", if is_negative { -size } else { size }).into_bytes())
        }
        None if !starts_with(b"inf") => None,
        _ => return if is_negative { General::MinusInfinity } else { General::Infinity },
    };
    Number::parse(digits.as_deref().unwrap_or(text))
        .map_or(General::NoNumber, |number| General::Finite(number.plain()))
}

/// What follows `0x`, such as `1f` or `1.8p3`.
fn hexadecimal(text: &[u8]) -> f64 {
    let (whole, fraction, rest) = mantissa(text, u8::is_ascii_hexdigit);
    let digits = whole.iter().chain(fraction).filter_map(|&digit| char::from(digit).to_digit(16));
    let power = exponent(rest, b'p').map_or(0, |(power, _)| power) - 4 * fraction.len() as i64;
    match digits.fold(0.0, |size, digit| size * 16.0 + f64::from(digit)) {
        0.0 => 0.0,
        size => size * (power as f64).exp2(),
    }
}

impl<'a> Number<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let (is_negative, unsigned) = sign(text.trim_ascii_start());
        let (whole, fraction, rest) = mantissa(unsigned, u8::is_ascii_digit);
        let (exponent, rest) = exponent(rest, b'e').map_or((None, rest), |(power, rest)| (Some(power), rest));
        (whole.len() + fraction.len() > 0).then_some(Self { is_negative, whole, fraction, exponent, rest })
    }

    /// Always with a point, which makes it tie with every other spelling of its value.
    fn plain(&self) -> Vec<u8> {
        let point = self.whole.len() as i64 + self.exponent.unwrap_or(0);
        let mut text = vec![b'0'; (-point).max(0) as usize];
        text.extend(self.whole.iter().chain(self.fraction));
        let point = point.max(0) as usize;
        text.resize(text.len().max(point), b'0');
        text.insert(point, b'.');
        if self.is_negative {
            text.insert(0, b'-');
        }
        text
    }
}

fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn run(text: &[u8], is_digit: fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| is_digit(byte)).count())
}

/// The digits before and after a point, and what follows them.
fn mantissa(text: &[u8], is_digit: fn(&u8) -> bool) -> (&[u8], &[u8], &[u8]) {
    let (whole, rest) = run(text, is_digit);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), |after| run(after, is_digit));
    (whole, fraction, rest)
}

fn exponent(text: &[u8], letter: u8) -> Option<(i64, &[u8])> {
    let (_, signed) = text.split_first().filter(|(first, _)| first.to_ascii_lowercase() == letter)?;
    let (is_negative, unsigned) = sign(signed);
    let (digits, rest) = run(unsigned, u8::is_ascii_digit);
    let size = digits.iter().fold(0, |size, digit| LARGEST_EXPONENT.min(size * 10 + i64::from(digit - b'0')));
    (!digits.is_empty()).then_some((if is_negative { -size } else { size }, rest))
}
