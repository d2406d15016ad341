//! Comparing an output with what a test expects.
//!
//! Both are read side by side, and only a stretch from the first difference on is kept for the diff.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::numbers::{are_close, sort_key};
use super::sort::{LineKey, sorted};
use crate::engine::commit::SKIPPED_FILE;
use crate::job::PartNames;
use crate::storage::{Location, Stores};

pub const MOST_FILES_SHOWN: usize = 10;
const LINES_BEFORE: usize = 2;
const LINES_KEPT: usize = 2000;
const BYTES_KEPT: usize = 256 << 10;
/// A longer line is compared in pieces, unless its numbers count.
const LONGEST_PIECE: u64 = 64 << 10;

/// How the output may differ from what is expected.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    pub unordered: bool,
    pub tolerance: Option<f64>,
}

/// A file that differs, from just before its first difference. For a comparison without order, the lines are sorted.
#[derive(Debug, Default)]
pub struct Mismatch {
    /// Its place in the test's folder, such as `expected/part-00000`.
    pub path: PathBuf,
    /// None if only the output has the file.
    pub expected: Option<Vec<Vec<u8>>>,
    /// None if the output lacks the file.
    pub actual: Option<Vec<Vec<u8>>>,
    /// How many lines come before these.
    pub skipped: usize,
    /// More lines come after them.
    pub is_cut: bool,
}

/// An `expected` folder stands for all of `output`, and a file for its parts.
pub fn compare(
    expected: &Path,
    output: &Path,
    names: &[PartNames],
    leeway: Leeway,
) -> io::Result<Vec<Mismatch>> {
    let top = Path::new("expected");
    if !expected.metadata()?.is_dir() {
        let found = compare_files(
            [Some(Box::new(File::open(expected)?)), Some(Box::new(JoinedParts::of(output, names)?))],
            leeway,
        )?;
        return Ok(Vec::from_iter(found.map(|found| Mismatch { path: top.into(), ..found })));
    }
    let (wanted, made) = (files(expected)?, files(output)?);
    let mut mismatches = Vec::new();
    for name in wanted.union(&made) {
        let open = |names: &BTreeSet<_>, folder: &Path| -> io::Result<Option<Box<dyn Read>>> {
            Ok(if names.contains(name) { Some(Box::new(File::open(folder.join(name))?)) } else { None })
        };
        if let Some(found) = compare_files([open(&wanted, expected)?, open(&made, output)?], leeway)? {
            let shown = if mismatches.len() < MOST_FILES_SHOWN { found } else { Mismatch::default() };
            mismatches.push(Mismatch { path: top.join(name), ..shown });
        }
    }
    Ok(mismatches)
}

fn compare_files(files: [Option<Box<dyn Read>>; 2], leeway: Leeway) -> io::Result<Option<Mismatch>> {
    let [has_expected, has_actual] = files.each_ref().map(Option::is_some);
    let [expected, actual] =
        files.map(|file| ComparedLines::of(file.unwrap_or_else(|| Box::new(io::empty())), leeway));
    let (mut expected, mut actual) = (expected?, actual?);
    let agree = |one: &[u8], other: &[u8]| {
        one == other || leeway.tolerance.is_some_and(|by| are_close(one, other, by))
    };
    let (mut before, mut skipped) = (VecDeque::new(), 0);
    while agree(&expected.line, &actual.line) && has_expected == has_actual {
        if expected.line.is_empty() {
            return Ok(None);
        }
        before.push_back(expected.advance()?);
        actual.advance()?;
        if before.len() > LINES_BEFORE {
            skipped += usize::from(before.pop_front().is_some_and(|line| line.ends_with(b"\n")));
        }
    }
    let (old, mut new) = (expected.stretch(before.clone().into())?, actual.stretch(before.into())?);
    // The diff must not show what the tolerance allows.
    for (old, new) in old.iter().zip(&mut new).filter(|(old, new)| agree(old, new)) {
        new.clone_from(old);
    }
    let is_cut = !(expected.line.is_empty() && actual.line.is_empty());
    let (expected, actual) = (has_expected.then_some(old), has_actual.then_some(new));
    Ok(Some(Mismatch { path: PathBuf::new(), expected, actual, skipped, is_cut }))
}

struct ComparedLines {
    /// With its LF. Empty at the end.
    line: Vec<u8>,
    rest: Box<dyn BufRead>,
    longest: u64,
}

impl ComparedLines {
    fn of(file: Box<dyn Read>, leeway: Leeway) -> io::Result<Self> {
        let (key, longest): (LineKey, _) = match leeway.tolerance {
            Some(_) => (sort_key, u64::MAX),
            None => (|_| Vec::new(), LONGEST_PIECE),
        };
        let text = BufReader::new(file);
        let rest: Box<dyn BufRead> =
            if leeway.unordered { Box::new(sorted(text, key)?) } else { Box::new(text) };
        let mut lines = Self { line: Vec::new(), rest, longest };
        lines.advance()?;
        Ok(lines)
    }

    /// Returns the line that it leaves.
    fn advance(&mut self) -> io::Result<Vec<u8>> {
        let mut next = Vec::new();
        self.rest.by_ref().take(self.longest).read_until(b'\n', &mut next)?;
        Ok(std::mem::replace(&mut self.line, next))
    }

    /// Adds as many of the next lines as a diff can use.
    fn stretch(&mut self, mut lines: Vec<Vec<u8>>) -> io::Result<Vec<Vec<u8>>> {
        let mut bytes = 0;
        while !self.line.is_empty() && lines.len() < LINES_KEPT && bytes < BYTES_KEPT {
            bytes += self.line.len();
            lines.push(self.advance()?);
        }
        Ok(lines)
    }
}

/// An output's parts, read one after the other.
pub struct JoinedParts {
    open: Option<File>,
    unopened: std::vec::IntoIter<PathBuf>,
}

impl JoinedParts {
    /// `names` are those of the jobs that may have written it.
    pub fn of(output: &Path, names: &[PartNames]) -> io::Result<Self> {
        let holds_records =
            |name: &PathBuf| names.iter().any(|names| names.is_part(name)) && !name.starts_with(SKIPPED_FILE);
        let mut parts: Vec<_> =
            files(output)?.into_iter().filter(holds_records).map(|name| output.join(name)).collect();
        // Past 99999, a part's number has more digits.
        parts.sort_by(|one, other| {
            (one.parent(), one.as_os_str().len()).cmp(&(other.parent(), other.as_os_str().len()))
        });
        Ok(Self { open: None, unopened: parts.into_iter() })
    }
}

impl Read for JoinedParts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.open.as_mut().map_or(Ok(0), |part| part.read(buffer))?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(next) = self.unopened.next() else { return Ok(0) };
            self.open = Some(File::open(next)?);
        }
    }
}

/// The files anywhere in `folder`, as paths from there.
pub fn files(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let found = Stores::default().walk(&Location::local(folder), &|_| true)?;
    Ok(found.iter().filter_map(|file| Some(file.location.path().strip_prefix(folder).ok()?.into())).collect())
}
