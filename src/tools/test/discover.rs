//! Finding the tests under some paths.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::settings;
use crate::messages::error::{Context, Result};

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
pub struct Found {
    /// In the order of their paths.
    pub cases: Vec<Case>,
    /// About folders that are only half a test.
    pub warnings: Vec<String>,
}

/// If `for_update`, a folder with no `expected` yet is a test too, unless it has tests below it.
pub fn discover(paths: &[PathBuf], for_update: bool) -> Result<Found> {
    let mut seen = HashSet::new();
    let mut candidates = Vec::new();
    for path in paths {
        let real = path.canonicalize().context(|| format!("cannot look for tests in {}", path.display()))?;
        let mut pending = match (real.is_dir(), path.parent(), real.parent()) {
            (false, Some(shown), Some(real)) => vec![(shown.to_path_buf(), real.to_path_buf())],
            _ => vec![(path.clone(), real)],
        };
        while let Some((shown, dir)) = pending.pop() {
            let action = || format!("cannot look for tests in {}", shown.display());
            if seen.insert(dir.canonicalize().context(action)?) {
                let inner = subfolders(&dir).context(action)?;
                pending.extend(inner.iter().rev().map(|name| (shown.join(name), dir.join(name))));
                let name = shown.strip_prefix(".").unwrap_or(&shown).components().collect::<PathBuf>();
                let name = if name == Path::new("") { ".".into() } else { name.display().to_string() };
                candidates.extend(
                    Some(Case { name, dir })
                        .filter(|case| is_there(&case.input()) || is_there(&case.expected())),
                );
            }
        }
    }
    let mut found = Found::default();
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

/// Sorted, and without a test's own data, hidden folders and build caches.
fn subfolders(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    let is_test = is_there(&dir.join("input"));
    let mut names = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
        let is_data = is_test && (name == "input" || name == "expected");
        if !is_data
            && !name.as_encoded_bytes().starts_with(b".")
            && path.is_dir()
            && !path.join("CACHEDIR.TAG").exists()
        {
            names.push(name.into());
        }
    }
    names.sort();
    Ok(names)
}
