//! The stretches of a command's word, or of a variable's value, that may be paths.
//!
//! Nobody can know what a program makes of its arguments, so this errs towards too many. Callers keep those
//! that lead somewhere.

use std::ops::Range;

const SEPARATORS: &[u8] = b" \t\n|;&<>()=,'\"`";
/// What may be glued to the start of a path.
const PREFIXES: [&[u8]; 3] = [b"$PWD/", b"${PWD}/", b"@"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub range: Range<usize>,
    /// It follows a `>`.
    pub is_written: bool,
}

/// The whole of `text` comes first.
pub fn mentions(text: &[u8]) -> Vec<Mention> {
    let mut ranges = vec![Range { start: 0, end: text.len() }];
    for quote in [b"'", b"\""] {
        ranges.extend(pieces(text, 0..text.len(), quote).skip(1).step_by(2));
    }
    for piece in pieces(text, 0..text.len(), SEPARATORS) {
        let bytes = &text[piece.clone()];
        let glued = match bytes {
            // A short option with its value, as in `-fwords.txt`.
            [b'-', letter, ..] if letter.is_ascii_alphabetic() => 2,
            _ => PREFIXES.iter().find(|prefix| bytes.starts_with(prefix)).map_or(0, |prefix| prefix.len()),
        };
        ranges.extend([piece.clone(), piece.start + glued..piece.end]);
        // A list of folders, as in PYTHONPATH.
        if memchr::memmem::find(bytes, b"://").is_none() {
            ranges.extend(pieces(text, piece, b":"));
        }
    }
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    ranges.dedup();
    let is_written =
        |start: usize| text[..start].iter().rfind(|byte| !b" \t'\"".contains(byte)) == Some(&b'>');
    ranges.into_iter().map(|range| Mention { is_written: is_written(range.start), range }).collect()
}

fn pieces<'a>(
    text: &'a [u8],
    within: Range<usize>,
    separators: &'a [u8],
) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut start = within.start;
    text[within].split(|byte| separators.contains(byte)).map(move |piece| {
        let range = start..start + piece.len();
        start = range.end + 1;
        range
    })
}

#[cfg(test)]
mod tests {
    use super::mentions;

    fn read(text: &str) -> Vec<&str> {
        mentions(text.as_bytes())
            .into_iter()
            .filter(|found| !found.is_written)
            .map(|found| &text[found.range])
            .collect()
    }

    #[test]
    fn paths_are_found_however_a_command_holds_them() {
        for (text, path) in [
            ("sh out/m.sh|cat", "out/m.sh"),
            ("--table=my.db", "my.db"),
            ("grep -fwords", "words"),
            ("cat \"my file\"", "my file"),
            ("lib:out/lib", "out/lib"),
            ("$(cat $PWD/n)", "n"),
            ("--model s3://b/m", "s3://b/m"),
        ] {
            assert!(read(text).contains(&path), "{path} in {:?}", read(text));
        }
        assert!(!read("cat >> 'log'").contains(&"log"));
    }
}
