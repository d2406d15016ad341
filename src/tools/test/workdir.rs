//! Stand-ins for the folder that stages run in, so that what they write there never reaches the user's.
//!
//! A stand-in has the same names as the real folder. Near its top, folders are real and small data files are
//! copies. The rest are links. One that a test leaves as it found it serves the next test.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::storage::{remove_all, walk};

const MOST_COPIES: usize = 256;
const LARGEST_COPY: u64 = 1 << 20;
/// How many times a relative path may start with `..`.
const LEVELS_ABOVE: usize = 4;

/// Each entry, with the length and time of those that are files.
type Snapshot = BTreeMap<PathBuf, Option<(u64, SystemTime)>>;

pub struct Workdir {
    pub path: PathBuf,
    pub real: PathBuf,
    pristine: Snapshot,
}

pub struct StandIns {
    root: PathBuf,
    made: usize,
    /// The stand-in for the parent of each real folder.
    parents: HashMap<PathBuf, PathBuf>,
    idle: HashMap<PathBuf, Vec<Workdir>>,
}

impl StandIns {
    pub fn new(root: PathBuf) -> Self {
        Self { root, made: 0, parents: HashMap::new(), idle: HashMap::new() }
    }

    pub fn take(&mut self, real: &Path) -> io::Result<Workdir> {
        if let Some(idle) = self.idle.get_mut(real).and_then(Vec::pop) {
            return Ok(idle);
        }
        self.made += 1;
        let name = format!(".work-{}", self.made);
        let path = self.parent(real.parent().unwrap_or(real))?.join(name);
        imitate(real, &path)?;
        Ok(Workdir { pristine: snapshot(&path)?, path, real: real.into() })
    }

    pub fn put_back(&mut self, workdir: Workdir) {
        if snapshot(&workdir.path).is_ok_and(|now| now == workdir.pristine) {
            self.idle.entry(workdir.real.clone()).or_default().push(workdir);
        } else {
            // What is left goes with the rest of the scratch space.
            let _ = remove_all(&workdir.path);
        }
    }

    /// Folders of links, one inside the other, through which `../lib` leads where it should.
    fn parent(&mut self, real: &Path) -> io::Result<&PathBuf> {
        if !self.parents.contains_key(real) {
            let mut path = self.root.join(self.parents.len().to_string());
            for folder in real.ancestors().take(LEVELS_ABOVE).collect::<Vec<_>>().into_iter().rev() {
                path.push(".inner");
                fs::create_dir_all(&path)?;
                for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                    symlink(entry.path(), path.join(entry.file_name()))?;
                }
            }
            self.parents.insert(real.into(), path);
        }
        Ok(&self.parents[real])
    }
}

fn imitate(real: &Path, stand_in: &Path) -> io::Result<()> {
    fs::create_dir(stand_in)?;
    let mut pending =
        VecDeque::from([(fs::read_dir(real)?.collect::<io::Result<Vec<_>>>()?, stand_in.to_path_buf())]);
    let mut room = MOST_COPIES;
    while let Some((mut entries, folder)) = pending.pop_front() {
        entries.sort_by_cached_key(|entry| {
            (entry.file_type().is_ok_and(|kind| kind.is_dir()), entry.file_name())
        });
        for entry in entries {
            let (from, to) = (entry.path(), folder.join(entry.file_name()));
            let found = entry.metadata().ok().filter(|_| room > 0);
            // A program that was just copied may be too busy to start, and nobody writes to one.
            let is_data = |found: &fs::Metadata| found.is_file() && found.permissions().mode() & 0o111 == 0;
            if found.as_ref().is_some_and(|found| is_data(found) && found.len() <= LARGEST_COPY)
                && fs::copy(&from, &to).is_ok()
            {
                room -= 1;
            } else if found.is_some_and(|found| found.is_dir())
                && !stand_in.starts_with(&from)
                && let Ok(inner) =
                    fs::read_dir(&from).and_then(|inner| inner.take(room).collect::<io::Result<Vec<_>>>())
                && inner.len() < room
            {
                room -= inner.len() / 2 + 1;
                fs::create_dir(&to)?;
                pending.push_back((inner, to));
            } else {
                symlink(from, to)?;
            }
        }
    }
    Ok(())
}

fn snapshot(root: &Path) -> io::Result<Snapshot> {
    let mut found = Snapshot::new();
    for entry in walk(root) {
        let entry = entry?;
        let state = entry.metadata()?;
        found.insert(entry.into_path(), state.is_file().then_some((state.len(), state.modified()?)));
    }
    Ok(found)
}
