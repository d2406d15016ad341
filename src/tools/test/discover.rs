//! Finding the tests under some paths.

use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::settings;
use crate::messages::error::{Context, Result};
use crate::storage::if_present;

#[derive(Clone, Debug)]
pub struct Case {
    /// The folder as the user would name it.
    pub name: String,
    /// The folder as an absolute path with no links.
    pub dir: PathBuf,
    /// The nearest `flow.toml` on the way by which the user came to it.
    pub flow: Option<PathBuf>,
    /// For half a test: what it lacks.
    pub lacks: Option<&'static str>,
}

impl Case {
    pub(super) fn input(&self) -> PathBuf {
        self.dir.join("input")
    }

    pub(super) fn expected(&self) -> PathBuf {
        self.dir.join("expected")
    }
}

/// In the order of their paths. If `for_update`, a folder needs no `expected` yet.
pub fn discover(paths: &[PathBuf], for_update: bool) -> Result<Vec<Case>> {
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let found =
            candidates(path, &mut seen).context(|| format!("cannot look for tests in {}", path.display()))?;
        for (index, (way, case)) in found.iter().enumerate() {
            let has_tests_below = found.get(index + 1).is_some_and(|(next, _)| next.starts_with(way));
            let is_meant = is_there(&case.expected())? || is_there(&case.dir.join(settings::FILE_NAME))?;
            let lacks = match (is_there(&case.input())?, is_meant) {
                (false, _) => Some("has no `input`"),
                // This is a project with its own default input.
                (true, false) if has_tests_below => continue,
                (true, false) if !for_update => Some("has no `expected`; -update writes it"),
                (true, _) => None,
            };
            cases.push(Case { lacks, ..case.clone() });
        }
    }
    Ok(cases)
}

/// The folders that hold any part of a test, each with the way to it. One folder is another test for each flow
/// that it is linked under, so `seen` holds both.
fn candidates(
    path: &Path,
    seen: &mut HashSet<(PathBuf, Option<PathBuf>)>,
) -> io::Result<Vec<(PathBuf, Case)>> {
    let shown = if path.metadata()?.is_dir() { path } else { path.parent().unwrap_or(path) };
    let root = with_links_kept(shown)?;
    let mut found = Vec::new();
    let mut entries = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let way = match entry {
            Ok(entry) if entry.file_type().is_dir() => entry.into_path(),
            Err(error) if error.loop_ancestor().is_none() && error.path().is_none_or(Path::is_dir) => {
                return Err(error.into());
            }
            _ => continue,
        };
        if way != root && !may_hold_tests(&way)? {
            entries.skip_current_dir();
            continue;
        }
        let (dir, flow) = (way.canonicalize()?, nearest_flow(&way)?);
        if !seen.insert((dir.clone(), flow.clone())) {
            entries.skip_current_dir();
            continue;
        }
        let name = shown.join(way.strip_prefix(&root).unwrap_or(&way));
        let name: PathBuf = name.components().filter(|part| *part != Component::CurDir).collect();
        let name = if name == Path::new("") { ".".into() } else { name.display().to_string() };
        let case = Case { name, dir, flow, lacks: None };
        if is_there(&case.input())?
            || is_there(&case.expected())?
            || is_there(&case.dir.join(settings::FILE_NAME))?
        {
            found.push((way, case));
        }
    }
    Ok(found)
}

/// An absolute path with no `..`, whose parents are those that the user sees, as a shell's `$PWD` has them.
fn with_links_kept(path: &Path) -> io::Result<PathBuf> {
    let mut kept = std::env::current_dir()?;
    if let Some(shell) = std::env::var_os("PWD").map(PathBuf::from)
        && shell.is_absolute()
        && shell.canonicalize().is_ok_and(|real| real == kept)
    {
        kept = shell;
    }
    for part in path.components().filter(|part| *part != Component::CurDir) {
        kept.push(part);
        if part == Component::ParentDir {
            kept = kept.canonicalize()?;
        }
    }
    Ok(kept)
}

/// With no links in its folder.
fn nearest_flow(way: &Path) -> io::Result<Option<PathBuf>> {
    for folder in way.ancestors() {
        if is_there(&folder.join("flow.toml"))? {
            return Ok(Some(folder.canonicalize()?.join("flow.toml")));
        }
    }
    Ok(None)
}

/// A broken link counts, so that its test fails and is not passed over.
fn is_there(path: &Path) -> io::Result<bool> {
    Ok(if_present(path.symlink_metadata())?.is_some())
}

/// Any folder but a test's own data, a hidden one or a build cache.
fn may_hold_tests(folder: &Path) -> io::Result<bool> {
    let name = folder.file_name().unwrap_or_default().as_encoded_bytes();
    let is_data = matches!(name, b"input" | b"expected");
    Ok(!(is_data || name.starts_with(b".") || is_there(&folder.join("CACHEDIR.TAG"))?))
}
