//! Numbers, dates and times as text. Each function appends to `out`, and none writes what needs an escape.

use arrow_schema::TimeUnit;

const NANOS_IN_SECOND: i64 = 1_000_000_000;
const SECONDS_IN_DAY: i64 = 86_400;

#[inline]
pub fn whole(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The whole number `units`, with its last `scale` digits after a point.
pub fn decimal(units: &str, scale: i8, out: &mut Vec<u8>) {
    let digits = units.trim_start_matches('-');
    let places = usize::try_from(scale).unwrap_or(0);
    let (before, after) = digits.as_bytes().split_at(digits.len().saturating_sub(places));
    out.extend((digits.len() < units.len()).then_some(b'-'));
    out.extend_from_slice(if before.is_empty() { b"0" } else { before });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + places - after.len(), b'0');
        out.extend_from_slice(after);
    } else if scale < 0 {
        out.push(b'e');
        whole(scale.unsigned_abs(), out);
    }
}

/// A time as whole seconds, and the nanoseconds after them.
#[derive(Clone, Copy)]
pub struct Seconds(i64, i64);

impl Seconds {
    #[inline]
    pub fn of(count: i64, unit: TimeUnit) -> Self {
        let split = |in_second: i64| {
            Self(count.div_euclid(in_second), count.rem_euclid(in_second) * (NANOS_IN_SECOND / in_second))
        };
        match unit {
            TimeUnit::Second => split(1),
            TimeUnit::Millisecond => split(1000),
            TimeUnit::Microsecond => split(1_000_000),
            TimeUnit::Nanosecond => split(NANOS_IN_SECOND),
        }
    }

    /// Parquet's INT96: the nanoseconds of a day, and its Julian number.
    pub fn of_int96(bytes: [u8; 12]) -> Self {
        const JULIAN_EPOCH: i64 = 2_440_588;
        let [nanos @ .., a, b, c, d] = bytes;
        let Self(seconds, nanos) = Self::of(i64::from_le_bytes(nanos), TimeUnit::Nanosecond);
        Self((i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_EPOCH) * SECONDS_IN_DAY + seconds, nanos)
    }
}

/// A year outside 0000 to 9999 gets a sign. Calendar libraries stop short of the years that files hold for "never".
pub fn date(days_since_epoch: i64, out: &mut Vec<u8>) {
    // Years that start in March end with their leap day, and repeat every 400.
    const DAYS_IN_ERA: i64 = 146_097;
    let days = days_since_epoch + 719_468;
    let (era, day_of_era) = (days.div_euclid(DAYS_IN_ERA), days.rem_euclid(DAYS_IN_ERA) as u32);
    let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let months_from_march = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * months_from_march + 2) / 5 + 1;
    let month = (months_from_march + 2) % 12 + 1;
    match era * 400 + i64::from(year_of_era) + i64::from(month <= 2) {
        year @ 0..=9999 => {
            out.extend_from_slice([pair(year as u32 / 100), pair(year as u32 % 100)].as_flattened())
        }
        year => out.extend_from_slice(format!("{year:+05}").as_bytes()),
    }
    two_parts(b'-', [month, day], out);
}

pub fn time(Seconds(seconds, nanos): Seconds, out: &mut Vec<u8>) {
    match seconds.div_euclid(3600) {
        hours @ 0..100 => out.extend_from_slice(&pair(hours as u32)),
        hours => whole(hours, out),
    }
    let in_hour = seconds.rem_euclid(3600) as u32;
    two_parts(b':', [in_hour / 60, in_hour % 60], out);
    fraction(nanos as u32, out);
}

pub fn timestamp(Seconds(seconds, nanos): Seconds, out: &mut Vec<u8>) {
    date(seconds.div_euclid(SECONDS_IN_DAY), out);
    out.push(b'T');
    time(Seconds(seconds.rem_euclid(SECONDS_IN_DAY), nanos), out);
}

pub fn interval([months, days, millis]: [u32; 3], out: &mut Vec<u8>) {
    out.extend_from_slice(format!("P{months}M{days}DT{}", millis / 1000).as_bytes());
    fraction(millis % 1000 * 1_000_000, out);
    out.push(b'S');
}

pub fn uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (index, &byte) in bytes.iter().enumerate() {
        out.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
        out.extend(crate::format::kind::typed::hex(byte));
    }
}

/// Nothing, or as few of three, six and nine places as it takes.
fn fraction(nanos: u32, out: &mut Vec<u8>) {
    if nanos == 0 {
        return;
    }
    out.push(b'.');
    match (nanos % 1_000_000, nanos % 1000) {
        (0, _) => digits::<3>(nanos / 1_000_000, out),
        (_, 0) => digits::<6>(nanos / 1000, out),
        _ => digits::<9>(nanos, out),
    }
}

/// Two numbers below 100, each after `mark`.
#[inline(always)]
fn two_parts(mark: u8, parts: [u32; 2], out: &mut Vec<u8>) {
    let [[a, b], [c, d]] = parts.map(pair);
    out.extend_from_slice(&[mark, a, b, mark, c, d]);
}

#[inline(always)]
fn pair(number: u32) -> [u8; 2] {
    [b'0' + number as u8 / 10, b'0' + number as u8 % 10]
}

#[inline(always)]
fn digits<const COUNT: usize>(mut number: u32, out: &mut Vec<u8>) {
    let mut text = [0; COUNT];
    for digit in text.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&text);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelt(spell: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        spell(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn dates_agree_with_a_calendar() {
        let epoch = jiff::civil::date(1970, 1, 1);
        for days in (-719_528..2_932_897).step_by(97).chain(10_000..13_000) {
            assert_eq!(spelt(|out| date(days, out)), (epoch + jiff::Span::new().days(days)).to_string());
        }
    }

    #[test]
    fn times_keep_every_digit_in_any_year() {
        for (count, unit, text) in [
            (-1, TimeUnit::Nanosecond, "1969-12-31T23:59:59.999999999"),
            (1500, TimeUnit::Millisecond, "1970-01-01T00:00:01.500"),
            (i64::MAX, TimeUnit::Microsecond, "+294247-01-10T04:00:54.775807"),
            (-62_167_219_201, TimeUnit::Second, "-0001-12-31T23:59:59"),
        ] {
            assert_eq!(spelt(|out| timestamp(Seconds::of(count, unit), out)), text);
        }
    }

    #[test]
    fn decimals_keep_their_scale() {
        for (units, scale, text) in
            [("-5", 2, "-0.05"), ("0", 1, "0.0"), ("1250", 2, "12.50"), ("7", 0, "7"), ("7", -2, "7e2")]
        {
            assert_eq!(spelt(|out| decimal(units, scale, out)), text);
        }
    }
}
