//! Searching bytes as `java.util.regex` searches a string.

mod translate;

use std::io;
use std::ops::Range;

use regex::{CaptureLocations, Regex};

use self::translate::{WANTED_GROUP, translate};

/// A pattern, and the one group of it that is wanted.
#[derive(Clone, Debug)]
pub struct JavaRegex {
    regex: Regex,
    /// Its number in `regex`. Every other group there holds a line ending that a `$` passed over.
    group: usize,
}

impl JavaRegex {
    pub fn new(pattern: &str, group: usize) -> Result<Self, String> {
        // The last line of a syntax error is its cause; the rest shows the translated pattern.
        let regex = Regex::new(&translate(pattern, group)?).map_err(|error| {
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
        })?;
        let group = match regex.capture_names().position(|name| name == Some(WANTED_GROUP)) {
            None if group > 0 => return Err(format!("it has no group {group}")),
            found => found.unwrap_or(0),
        };
        Ok(Self { regex, group })
    }

    /// Each has its own caches, so threads do not wait for each other.
    pub fn searcher(&self) -> Searcher {
        let finder = Finder { pattern: self.clone(), groups: self.regex.capture_locations() };
        Searcher { finder, repaired: String::new(), offsets: Vec::new() }
    }
}

pub struct Searcher {
    finder: Finder,
    /// Text that is not UTF-8 as Java sees it, and where each of those bytes came from.
    repaired: String,
    offsets: Vec<usize>,
}

impl Searcher {
    /// Gives the wanted group of each match. Invalid UTF-8 matches as U+FFFD, and keeps its bytes.
    pub fn try_for_each(
        &mut self,
        text: &[u8],
        mut each: impl FnMut(Option<&[u8]>) -> io::Result<()>,
    ) -> io::Result<()> {
        if let Ok(valid) = str::from_utf8(text) {
            return self.finder.try_for_each(valid, |span| each(span.map(|span| &text[span])));
        }
        self.repaired.clear();
        self.offsets.clear();
        let mut start = 0;
        for chunk in text.utf8_chunks() {
            let end = start + chunk.valid().len();
            self.repaired.push_str(chunk.valid());
            self.offsets.extend(start..end);
            if !chunk.invalid().is_empty() {
                self.repaired.push(char::REPLACEMENT_CHARACTER);
                self.offsets.resize(self.repaired.len(), end);
            }
            start = end + chunk.invalid().len();
        }
        self.offsets.push(text.len());
        self.finder.try_for_each(&self.repaired, |span| {
            each(span.map(|span| &text[self.offsets[span.start]..self.offsets[span.end]]))
        })
    }
}

struct Finder {
    pattern: JavaRegex,
    groups: CaptureLocations,
}

impl Finder {
    /// Unlike the crate's own iterator, Java also finds an empty match right after a longer one.
    fn try_for_each(
        &mut self,
        text: &str,
        mut each: impl FnMut(Option<Range<usize>>) -> io::Result<()>,
    ) -> io::Result<()> {
        let JavaRegex { regex, group } = &self.pattern;
        let needs_groups = *group > 0 || text.ends_with(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
        let mut from = 0;
        while from <= text.len() {
            let found = if needs_groups {
                regex.captures_read_at(&mut self.groups, text, from)
            } else {
                regex.find_at(text, from)
            };
            let Some(found) = found else { break };
            let mut end = found.end();
            if needs_groups {
                let endings = (1..self.groups.len()).filter(|index| index != group);
                end =
                    endings.filter_map(|index| self.groups.get(index)).fold(end, |end, span| end.min(span.0));
                each(self.groups.get(*group).map(|span| span.0.min(end)..span.1.min(end)))?;
            } else {
                each(Some(found.range()))?;
            }
            let next_letter = || text[end..].chars().next().map_or(1, char::len_utf8);
            from = if end == found.start() { end + next_letter() } else { end };
        }
        Ok(())
    }
}
