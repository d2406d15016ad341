//! From a traced stage's touches to notes on what it depends on.
//!
//! Each path is noted once, as it is at the first touch. What the stage made or emptied itself is no input.

use std::collections::{HashMap, HashSet};

use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::path_state::{Access, FileStamp, PathState};
use crate::job::first_line;
use crate::storage::{RawPath, is_staging, real_path};
use crate::sys::{Touch, Watcher};

/// The kernel's limit on scripts that are interpreters in turn.
const MOST_INTERPRETERS: usize = 5;

/// One line of an observer's notes. Notes that do not start with `Began` prove nothing.
#[derive(Debug, Serialize, Deserialize)]
pub enum Sighting {
    Began,
    Used(RawPath, Access, PathState<FileStamp>),
    Wrote(RawPath),
    /// It read a file to which it had added.
    Reread(RawPath),
}

pub struct NoteTaker {
    /// None once sight has been lost.
    notes: Option<File>,
    has_begun: bool,
    seen: HashSet<(Touch, PathBuf)>,
    /// Real paths, with what was there before the stage made or replaced it.
    own: HashMap<PathBuf, PathState<FileStamp>>,
    /// The same for those that it added to.
    appended: HashMap<PathBuf, PathState<FileStamp>>,
}

impl NoteTaker {
    pub fn new(notes: File) -> Self {
        let (seen, own, appended) = Default::default();
        Self { notes: Some(notes), has_begun: false, seen, own, appended }
    }

    fn note(&mut self, sighting: &Sighting) {
        let line = serde_json::to_string(sighting).map(|line| line + "\n");
        let Some(mut notes) = self.notes.as_ref() else { return };
        if !line.is_ok_and(|line| notes.write_all(line.as_bytes()).is_ok()) {
            self.lose_sight();
        }
    }

    fn read(&mut self, path: &Path, access: Access) {
        let state = PathState::of(path, access);
        // What it goes on to use from inside a folder is known to us by the folder's real path.
        if state == PathState::Folder
            && path.canonicalize().is_ok_and(|real| real != path)
            && self.made_root(path).is_none()
        {
            self.note(&Sighting::Used(path.into(), Access::Resolve, PathState::of(path, Access::Resolve)));
        }
        if self.own.is_empty() && self.appended.is_empty() {
            return self.note(&Sighting::Used(path.into(), access, state));
        }
        let real = reached_path(path, access);
        let is_own = match self.own.get(&real) {
            Some(PathState::Missing) => access != Access::List,
            // Writing may have failed, and then the old file is what it reads.
            before => before.is_some_and(|before| *before != PathState::of(&real, Access::Follow)),
        };
        let was_missing = |path: &Path| Sighting::Used(path.into(), Access::Follow, PathState::Missing);
        let sighting = match (self.made_root(&real), self.appended.get(&real)) {
            _ if is_own => return,
            // What it finds in a folder of its own making depends on that folder's having been missing.
            (Some(root), _) => was_missing(root),
            (None, Some(PathState::Missing)) => was_missing(path),
            (None, Some(_)) => Sighting::Reread(path.into()),
            // A link of its own will not be there next time, but what that leads to will.
            (None, None) if self.made_root(path).is_some() => Sighting::Used(real.into(), access, state),
            (None, None) => Sighting::Used(path.into(), access, state),
        };
        self.note(&sighting);
    }

    /// The highest of `path` and its folders that the stage has made.
    fn made_root<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().filter(|path| self.own.get(*path) == Some(&PathState::Missing)).last()
    }

    fn write(&mut self, touch: Touch, path: &Path) {
        let before =
            PathState::of(path, if touch == Touch::Make { Access::NoFollow } else { Access::Follow });
        if touch == Touch::Make && before != PathState::Missing {
            return self.read(path, Access::NoFollow);
        }
        let real = real_path(path);
        if self.made_root(&real).is_none() {
            self.note(&Sighting::Wrote(real.as_path().into()));
        }
        let known = if touch == Touch::Append { &mut self.appended } else { &mut self.own };
        known.entry(real).or_insert(before);
    }

    /// The kernel opens a script's interpreter with no call that we could see.
    fn run(&mut self, program: &Path) {
        let interpreter = |script: &PathBuf| {
            let line = script.is_file().then(|| first_line(script))??;
            Some(PathBuf::from(line.strip_prefix("#!")?.split_whitespace().next()?))
        };
        for path in std::iter::successors(Some(program.into()), interpreter).take(MOST_INTERPRETERS) {
            if path.is_absolute() { self.touch(Touch::Read, &path) } else { self.lose_sight() }
        }
    }
}

impl Watcher for NoteTaker {
    fn touch(&mut self, touch: Touch, path: &Path) {
        // The stage's own start shows that no other filter outranks ours.
        if touch == Touch::Run && !std::mem::replace(&mut self.has_begun, true) {
            self.note(&Sighting::Began);
        }
        let path: PathBuf = path.components().collect();
        if !self.has_begun || is_no_input(&path) || !self.seen.insert((touch, path.clone())) {
            return;
        }
        match touch {
            Touch::Read => self.read(&path, Access::Follow),
            Touch::ReadLink => self.read(&path, Access::NoFollow),
            Touch::List => self.read(&path, Access::List),
            Touch::Run => self.run(&path),
            Touch::Append | Touch::Replace | Touch::Make => self.write(touch, &path),
        }
    }

    fn lose_sight(&mut self) {
        // This needs no room on the disk.
        self.notes.take().map(|notes| notes.set_len(0));
    }
}

/// The real path of what `access` reaches.
fn reached_path(path: &Path, access: Access) -> PathBuf {
    match path.parent().zip(path.file_name()).filter(|_| access == Access::NoFollow) {
        Some((folder, name)) => real_path(folder).join(name),
        None => real_path(path),
    }
}

/// The kernel's own files, Python's cache, a staged output, and where each JVM looks at all the others.
fn is_no_input(path: &Path) -> bool {
    let is_kernels = ["/proc", "/sys", "/dev"].iter().any(|root| path.starts_with(root));
    (is_kernels && !path.starts_with("/dev/shm"))
        || path.as_os_str().as_bytes().starts_with(b"/tmp/hsperfdata_")
        || path.iter().any(|name| name == "__pycache__" || is_staging(name))
}
