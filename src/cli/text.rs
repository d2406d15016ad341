//! Figures, as the terminal and the report show them.

use unit_prefix::NumberPrefix;

/// Such as `292 B` or `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    match NumberPrefix::binary(bytes as f64) {
        NumberPrefix::Standalone(bytes) => format!("{bytes} B"),
        NumberPrefix::Prefixed(prefix, number) => format!("{number:.2} {prefix}B"),
    }
}

/// Such as `1,200`.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Such as `40 ms`, `3.2 s` or `1 h 05 min`.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        _ if seconds < 0.9995 => format!("{:.0} ms", seconds * 1e3),
        0..10 => format!("{seconds:.1} s"),
        10..60 => format!("{whole} s"),
        60..3600 => format!("{} min {:02} s", whole / 60, whole % 60),
        _ => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

/// Such as `1 task` or `1,200 tasks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_get_a_unit_and_counts_get_commas() {
        assert_eq!([0, 1023, 1024, 3 << 19].map(size), ["0 B", "1023 B", "1.00 KiB", "1.50 MiB"]);
        assert_eq!([0, 999, 1000, 12_003_040].map(grouped), ["0", "999", "1,000", "12,003,040"]);
    }

    #[test]
    fn durations_round_into_the_next_unit() {
        let shown = [0.04, 0.9999, 3.24, 9.7, 59.6, 3900.0].map(duration);
        assert_eq!(shown, ["40 ms", "1.0 s", "3.2 s", "10 s", "1 min 00 s", "1 h 05 min"]);
    }
}
