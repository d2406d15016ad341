//! Figures and other people's text, as the terminal and the report show them.

use indicatif::HumanCount;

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
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Spells out control characters, so that the text keeps to one line and cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_into_the_next_unit() {
        let shown = [0.04, 0.9999, 3.24, 9.7, 59.6, 3900.0].map(duration);
        assert_eq!(shown, ["40 ms", "1.0 s", "3.2 s", "10 s", "1 min 00 s", "1 h 05 min"]);
    }
}
