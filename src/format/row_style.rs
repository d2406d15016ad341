//! The two ways in which a line holds a table's row.

use serde::{Deserialize, Serialize};

/// How a table's row is spelt as a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum RowStyle {
    /// An object by column name
    #[default]
    Json,
    /// Fields between tabs, as Hive writes them
    Tsv,
}

pub const TSV_NULL: &[u8] = b"\\N";

impl RowStyle {
    pub fn null(self) -> &'static [u8] {
        match self {
            Self::Json => b"null",
            Self::Tsv => TSV_NULL,
        }
    }

    /// Appends a string, which is UTF-8.
    #[inline]
    pub fn string(self, text: &[u8], out: &mut Vec<u8>) {
        self.quote(out);
        if any_may_need_escape(text) {
            self.escape(text, out)
        } else {
            out.extend_from_slice(text)
        }
        self.quote(out);
    }

    /// Appends what stands before and after a string.
    #[inline]
    pub fn quote(self, out: &mut Vec<u8>) {
        if self == Self::Json {
            out.push(b'"');
        }
    }

    /// Appends the inside of a string.
    pub fn escape(self, mut text: &[u8], out: &mut Vec<u8>) {
        while let Some(at) = text.iter().position(|&byte| may_need_escape(byte)) {
            out.extend_from_slice(&text[..at]);
            match (self, text[at]) {
                (_, b'\t') => out.extend_from_slice(b"\\t"),
                (_, b'\n') => out.extend_from_slice(b"\\n"),
                (_, b'\r') => out.extend_from_slice(b"\\r"),
                (_, b'\\') => out.extend_from_slice(b"\\\\"),
                (Self::Json, b'"') => out.extend_from_slice(b"\\\""),
                (Self::Json, control) => out.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
                (Self::Tsv, byte) => out.push(byte),
            }
            text = &text[at + 1..];
        }
        out.extend_from_slice(text);
    }
}

#[inline(always)]
fn may_need_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

/// Eight bytes at a time. Subtracting from each byte borrows its top bit if it is too small.
#[inline(always)]
fn any_may_need_escape(text: &[u8]) -> bool {
    const BYTES: u64 = u64::MAX / 0xff;
    let has_byte_below =
        |word: u64, limit: u8| word.wrapping_sub(BYTES * u64::from(limit)) & !word & (BYTES * 0x80) != 0;
    let has_byte = |word: u64, byte: u8| has_byte_below(word ^ (BYTES * u64::from(byte)), 1);
    let test = |bytes: &[u8; 8]| {
        let word = u64::from_ne_bytes(*bytes);
        has_byte_below(word, b' ') | has_byte(word, b'"') | has_byte(word, b'\\')
    };
    match text.last_chunk() {
        Some(last) => test(last) || text.as_chunks().0.iter().any(test),
        None => text.iter().any(|&byte| may_need_escape(byte)),
    }
}

/// The text of a TSV field. A backslash that starts no escape stands for itself.
pub fn unescape_tsv(field: &str) -> String {
    let mut text = String::with_capacity(field.len());
    let mut rest = field;
    while let Some((before, after)) = rest.split_once('\\') {
        let (letter, length) = match after.as_bytes().first() {
            Some(b't') => ('\t', 1),
            Some(b'n') => ('\n', 1),
            Some(b'r') => ('\r', 1),
            Some(b'\\') => ('\\', 1),
            _ => ('\\', 0),
        };
        text.push_str(before);
        text.push(letter);
        rest = &after[length..];
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_stay_within_their_field_and_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters: Vec<char> = "atnN\\\"\t\n\r\0\x1f é😀".chars().collect();
        for _ in 0..5000 {
            // From strings in which every letter is special to those in which few are.
            let rarity = letters.len() * random.usize(1..9);
            let text: String = (0..random.usize(..40))
                .map(|_| *letters.get(random.usize(..rarity)).unwrap_or(&'x'))
                .collect();
            let [json, tsv] = [RowStyle::Json, RowStyle::Tsv].map(|style| {
                let mut out = Vec::new();
                style.string(text.as_bytes(), &mut out);
                String::from_utf8(out).unwrap()
            });
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
            assert!(!tsv.contains(['\t', '\n', '\r']) && tsv.as_bytes() != TSV_NULL);
            assert_eq!(unescape_tsv(&tsv), text);
        }
        assert_eq!(unescape_tsv(r"C:\dir\"), r"C:\dir\");
    }
}
