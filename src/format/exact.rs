//! Records that remember whether their line had a separator.
//!
//! In Hadoop, `a` and `a<TAB>` are the same record. Where lines must come out as they were printed, an empty value
//! says that there was no separator, and a value that no line can hold stands for an empty one after it.

use std::io;

use memchr::{memchr_iter, memmem};

use super::lines::{Cut, Lines};
use super::record::RecordSink;

const EMPTY_FIELD: &[u8] = b"\n";

/// The exact form of a `value` that was cut from `line` with `key`.
pub fn marked<'a>(line: &[u8], key: &[u8], value: &'a [u8]) -> &'a [u8] {
    if value.is_empty() && key.len() < line.len() { EMPTY_FIELD } else { value }
}

/// What follows the separator, or None if there was none.
#[inline]
pub fn field(value: &[u8]) -> Option<&[u8]> {
    match value {
        [] => None,
        EMPTY_FIELD => Some(&[]),
        _ => Some(value),
    }
}

/// As [`RecordSink::lines`]. A block in which no line ends with a separator needs no marks.
pub fn pass_lines(lines: &Lines<'_>, sink: &mut dyn RecordSink) -> io::Result<()> {
    let Cut::Fields(cut) = lines.cut else { return sink.lines(lines) };
    if memmem::find(lines.bytes, &[&cut.separator[..], b"\n"].concat()).is_none() {
        return sink.lines(lines);
    }
    let mut start = 0;
    for end in memchr_iter(b'\n', lines.bytes) {
        let line = &lines.bytes[start..end];
        let (key, value) = cut.split(line);
        sink.record(key, marked(line, key, value))?;
        start = end + 1;
    }
    Ok(())
}
