//! The classes that take one record at a time.

use std::io;

use memchr::memchr;

use super::java_regex::{JavaRegex, Searcher};
use super::setup::Properties;
use super::step::{Content, Output, Step};
use crate::format::kind::Kind;
use crate::format::lines::{Cut, FieldCut, Lines};
use crate::format::record::malformed;
use crate::format::words::{Spaces, WordLines};
use crate::messages::show::quoted;

const PATTERN: &str = "mapreduce.mapper.regex";
const GROUP: &str = "mapreduce.mapper.regexmapper..group";

/// The lines for this much text stay in the cache.
const CACHED_TEXT: usize = 32 << 10;
/// A longer record is not copied.
const LONGEST_TEXT: usize = 1 << 20;

pub struct Identity;

impl Step for Identity {
    fn take(&mut self, key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()> {
        out.emit(key, value, times)
    }
}

pub struct Inverse;

impl Step for Inverse {
    fn take(&mut self, key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()> {
        out.emit(value, key, times)
    }
}

/// Counts each word of the value once.
pub struct Tokens {
    value: Content,
    words: WordLines,
    cut: FieldCut,
}

impl Tokens {
    pub fn new(value: Kind) -> Self {
        Self {
            value: Content::new(value),
            words: WordLines::new(Spaces::Java),
            cut: FieldCut::at_first_tab(),
        }
    }
}

impl Step for Tokens {
    fn take(&mut self, _key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()> {
        let text = self.value.of(value)?;
        // Rust's ASCII white space is exactly the delimiters of Java's StringTokenizer.
        let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        (0..times).try_for_each(|_| words.clone().try_for_each(|word| out.emit(word, b"1", 1)))
    }

    /// A file's lines are all value, and their ends are white space, so they are taken as one text.
    fn take_lines(&mut self, lines: &Lines<'_>, out: &mut Output<'_>) -> io::Result<()> {
        if !matches!(lines.cut, Cut::Offsets(_)) || lines.bytes.len() > LONGEST_TEXT {
            return lines.try_for_each(|key, value| self.take(key, value, 1, out));
        }
        let mut rest = lines.bytes;
        while !rest.is_empty() {
            let start = rest.len().min(CACHED_TEXT) - 1;
            let text;
            (text, rest) =
                rest.split_at(memchr(b'\n', &rest[start..]).map_or(rest.len(), |end| start + end + 1));
            out.emit_lines(&Lines::new(self.words.of(text), Cut::Fields(&self.cut)))?;
        }
        Ok(())
    }
}

pub fn configured_regex(property: Properties<'_>) -> Result<JavaRegex, String> {
    let pattern = property(PATTERN).ok_or_else(|| format!("set its pattern with -D {PATTERN}=PATTERN"))?;
    let group = property(GROUP).map_or(Ok(0), |group| {
        (String::from_utf8_lossy(&group).trim().parse())
            .map_err(|_| format!("{GROUP} must be a group's number, not {}", quoted(&group)))
    })?;
    str::from_utf8(&pattern)
        .map_err(|cause| cause.to_string())
        .and_then(|pattern| JavaRegex::new(pattern, group))
        .map_err(|cause| format!("cannot use {PATTERN}={}: {cause}", String::from_utf8_lossy(&pattern)))
}

/// Counts each match in the value once.
pub struct Matches {
    searcher: Searcher,
    value: Content,
}

impl Matches {
    pub fn new(regex: &JavaRegex, value: Kind) -> Self {
        Self { searcher: regex.searcher(), value: Content::new(value) }
    }
}

impl Step for Matches {
    fn take(&mut self, _key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()> {
        let text = self.value.of(value)?;
        let no_group = || malformed(format!("the chosen group takes no part in a match in {}", quoted(text)));
        (0..times).try_for_each(|_| {
            self.searcher.try_for_each(text, |group| out.emit(group.ok_or_else(no_group)?, b"1", 1))
        })
    }
}
