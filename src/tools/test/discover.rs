//! Finding the tests under some paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::settings;
use crate::messages::error::{Context, Result};
use crate::storage::{Location, Stores};

#[derive(Clone, Debug)]
pub struct Case {
    /// The folder as the user would name it.
    pub name: String,
    /// The folder as an absolute path.
    pub dir: PathBuf,
}

impl Case {
    /// Whether `path` exists, and is among the test's data, its settings or the flow that it may run.
    pub fn is_made_of(&self, path: &Path) -> bool {
        let own = [self.input(), self.expected(), self.dir.join(settings::FILE_NAME)];
        let mut parts =
            own.into_iter().chain(self.nearest_flow()).filter_map(|part| part.canonicalize().ok());
        path.canonicalize().is_ok_and(|path| parts.any(|part| path.starts_with(part)))
    }

    pub(super) fn nearest_flow(&self) -> Option<PathBuf> {
        self.dir.ancestors().map(|dir| dir.join("flow.toml")).find(|path| is_there(path))
    }

    pub(super) fn input(&self) -> PathBuf {
        self.dir.join("input")
    }

    pub(super) fn expected(&self) -> PathBuf {
        self.dir.join("expected")
    }
}

#[derive(Debug, Default)]
pub struct Discovered {
    /// In the order of their paths.
    pub cases: Vec<Case>,
    /// About folders that are only half a test.
    pub warnings: Vec<String>,
}

/// If `for_update`, a folder with no `expected` yet is a test too, unless it has tests below it.
pub fn discover(paths: &[PathBuf], for_update: bool) -> Result<Discovered> {
    let mut seen = HashSet::new();
    let mut candidates = Vec::new();
    for path in paths {
        let real = path.canonicalize().context(|| format!("cannot look for tests in {}", path.display()))?;
        let (shown, root) = match (real.is_dir(), path.parent(), real.parent()) {
            (false, Some(shown), Some(real)) => (shown, real),
            _ => (path.as_path(), real.as_path()),
        };
        let tree = Stores::default().tree(&Location::local(root), &|entry| may_hold_tests(entry.path()));
        let tree = tree.context(|| format!("cannot look for tests in {}", shown.display()))?;
        let mut folders: Vec<_> = tree.iter().map(|folder| folder.location.path()).collect();
        folders.sort();
        for dir in folders {
            let name = Location::local(shown.join(dir.strip_prefix(root).unwrap_or(dir))).to_string();
            let case = Case { name: name.trim_start_matches("./").into(), dir: dir.into() };
            if (is_there(&case.input()) || is_there(&case.expected())) && seen.insert(dir.canonicalize()?) {
                candidates.push(case);
            }
        }
    }
    let mut found = Discovered::default();
    for (index, case) in candidates.iter().enumerate() {
        let has_tests_below = candidates.get(index + 1).is_some_and(|next| next.dir.starts_with(&case.dir));
        let is_meant = is_there(&case.expected()) || is_there(&case.dir.join(settings::FILE_NAME));
        match (is_there(&case.input()), is_meant) {
            (true, true) => found.cases.push(case.clone()),
            (true, false) if has_tests_below => {}
            (true, false) if for_update => found.cases.push(case.clone()),
            (true, false) => found
                .warnings
                .push(format!("{} has no `expected`, so it is no test; -update writes it", case.name)),
            (false, _) => found.warnings.push(format!("{} has no `input`, so it is no test", case.name)),
        }
    }
    Ok(found)
}

/// A broken link counts, so that its test fails and is not passed over.
fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Any folder but a test's own data, a hidden one or a build cache.
fn may_hold_tests(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is_data = matches!(name, b"input" | b"expected") && is_there(&path.with_file_name("input"));
    !is_data && !name.starts_with(b".") && path.is_dir() && !path.join("CACHEDIR.TAG").exists()
}
