//! Other people's bytes, as text that keeps to one line and cannot steer a terminal.

const LONGEST_LINE: usize = 500;
const LONGEST_QUOTE: usize = 120;

/// Spells out control characters other than the tab, and bytes that are not UTF-8.
pub fn escaped(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter.is_control() && letter != '\t' {
                text.extend(letter.escape_default());
            } else {
                text.push(letter);
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}

/// A line of input or of stderr, cut short if it is long.
pub fn line(bytes: impl AsRef<[u8]>) -> String {
    let (start, ellipsis) = start_of(bytes.as_ref(), LONGEST_LINE);
    escaped(start) + ellipsis
}

/// A key or a value, between quotes.
pub fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let (start, ellipsis) = start_of(bytes.as_ref(), LONGEST_QUOTE);
    format!("\"{}\"{ellipsis}", escaped(start).replace('"', "\\\"").replace('\t', "\\t"))
}

/// About `most` bytes, which do not end inside a character, and `...` if there were more.
fn start_of(bytes: &[u8], most: usize) -> (&[u8], &'static str) {
    let rest = bytes.get(most..).unwrap_or_default();
    let unfinished = rest.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
    if unfinished == rest.len() { (bytes, "") } else { (&bytes[..most + unfinished], "...") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_shown_can_steer_a_terminal() {
        assert_eq!(escaped(b"a\tb\r\n\x1b[0m\xff"), "a\tb\\r\\n\\u{1b}[0m\\xff");
        assert_eq!(quoted("say \"é\"\t"), r#""say \"é\"\t""#);
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let text = format!("a{}", "é".repeat(400));
        assert_eq!(line(&text), format!("a{}...", "é".repeat(250)));
    }
}
