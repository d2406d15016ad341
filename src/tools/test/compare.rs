//! Comparing an output with what a test expects.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::engine::commit::{SKIPPED_FILE, is_part};
use crate::storage::{Location, Stores};

/// A file that differs. For a comparison without order, the lines of both are sorted.
#[derive(Debug)]
pub struct Mismatch {
    /// Its place in the test's folder, such as `expected/part-00000`.
    pub path: PathBuf,
    /// None if only the output has the file.
    pub expected: Option<Vec<u8>>,
    /// None if the output lacks the file.
    pub actual: Option<Vec<u8>>,
}

/// An `expected` folder stands for all of `output`, and a file for its parts.
pub fn compare(expected: &Path, output: &Path, unordered: bool) -> io::Result<Vec<Mismatch>> {
    let arrange =
        |content: Option<Vec<u8>>| content.map(|bytes| if unordered { sorted(&bytes) } else { bytes });
    let check = |path: PathBuf, expected, actual| {
        let (expected, actual) = (arrange(expected), arrange(actual));
        (expected != actual).then_some(Mismatch { path, expected, actual })
    };
    let top = Path::new("expected");
    if !expected.is_dir() {
        return Ok(Vec::from_iter(check(top.into(), Some(fs::read(expected)?), Some(joined_parts(output)?))));
    }
    let (wanted, made) = (files(expected)?, files(output)?);
    let mut mismatches = Vec::new();
    for name in wanted.union(&made) {
        let read = |names: &BTreeSet<_>, folder: &Path| {
            names.contains(name).then(|| fs::read(folder.join(name))).transpose()
        };
        mismatches.extend(check(top.join(name), read(&wanted, expected)?, read(&made, output)?));
    }
    Ok(mismatches)
}

pub fn joined_parts(output: &Path) -> io::Result<Vec<u8>> {
    let holds_records = |name: &PathBuf| is_part(name) && !name.starts_with(SKIPPED_FILE);
    let mut parts: Vec<_> = files(output)?.into_iter().filter(holds_records).collect();
    // Past 99999, a part's number has more digits.
    parts.sort_by(|one, other| {
        (one.parent(), one.as_os_str().len()).cmp(&(other.parent(), other.as_os_str().len()))
    });
    Ok(parts.iter().map(|name| fs::read(output.join(name))).collect::<io::Result<Vec<_>>>()?.concat())
}

/// The files anywhere in `folder`, as paths from there.
pub fn files(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let found = Stores::default().walk(&Location::local(folder), &|_| true)?;
    Ok(found.iter().filter_map(|file| Some(file.location.path().strip_prefix(folder).ok()?.into())).collect())
}

/// The last line may have no end, and must not differ for that once it is no longer last.
fn sorted(text: &[u8]) -> Vec<u8> {
    let mut lines: Vec<_> = text
        .split_inclusive(|byte| *byte == b'\n')
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line))
        .collect();
    lines.sort_unstable();
    lines.into_iter().flat_map(|line| [line, b"\n"]).flatten().copied().collect()
}
