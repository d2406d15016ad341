//! The output while it is being made, and the step that makes it appear.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::overwrite;
use super::part::is_part;
use super::publish::{STAGED, publish};
use crate::job::Inputs;
use crate::job::Settings;
use crate::messages::error::{Context, Error, Result};
use crate::storage::remote::Upload;
use crate::storage::{Claim, Location, OwnedDir, Stores};
use crate::sys::sync::lock;

/// A killed job's folder stays locked while it is being removed.
const WAIT_FOR_CLAIM: Duration = Duration::from_secs(2);
/// Map tasks leave `_skipped.NUMBER`, and the output gets them as one file.
pub const SKIPPED_FILE: &str = "_skipped";

enum Target {
    Local(PathBuf),
    Remote(Box<dyn Upload>),
    /// The parts are printed.
    Stdout,
}

/// Dropping it removes all that the job wrote.
pub struct Staging {
    target: Target,
    /// The output as the user wrote it.
    shown: String,
    dir: OwnedDir,
    /// The name of each accepted file, with a digest if it is a side file that another task may write too.
    accepted: Mutex<HashMap<PathBuf, Option<blake3::Hash>>>,
    skipped: Mutex<BTreeSet<PathBuf>>,
}

impl Staging {
    /// Refuses an output that could not be written, and changes nothing.
    pub fn check(settings: &Settings, inputs: &Inputs, stores: &Stores) -> Result<()> {
        let Some(output) = &settings.output else { return Ok(()) };
        let shown = settings.paths.show(output);
        let found = stores.stat(output).context(|| format!("cannot look at the output {shown}"))?;
        match (found, output.as_local()) {
            (None, Some(path)) if path.is_symlink() => {
                Err(Error::refused(format!("the output {shown} exists, as a link to nothing")))
            }
            (None, _) => Ok(()),
            (Some(_), _) if !settings.job.overwrite => Err(exists(&shown)),
            (Some(found), _) => {
                overwrite::check(output, settings, inputs, stores)?;
                let is_file = || {
                    Error::refused(format!(
                        "the output {shown} exists and is a file; -overwrite replaces only a folder"
                    ))
                };
                found.is_dir.then_some(()).ok_or_else(is_file)
            }
        }
    }

    pub fn begin(settings: &Settings, stores: &Stores) -> Result<Self> {
        let shown = settings.output.as_ref().map_or_else(String::new, |output| settings.paths.show(output));
        let action = || format!("cannot write the output {shown}");
        let overwrite = settings.job.overwrite;
        let (target, dir) = match &settings.output {
            None => (Target::Stdout, OwnedDir::scratch()?),
            Some(Location::Remote { root, path }) => {
                let upload =
                    stores.remote(root).and_then(|store| store.begin(path, overwrite)).context(action)?;
                (Target::Remote(upload), OwnedDir::scratch()?)
            }
            Some(Location::Local(path)) => {
                let path = resolve(Path::new(path)).context(action)?;
                let dir = claim(&path).context(action)?;
                if !overwrite && path.symlink_metadata().is_ok() {
                    return Err(exists(&shown));
                }
                fs::create_dir(dir.path().join(STAGED)).context(action)?;
                (Target::Local(path), dir)
            }
        };
        Ok(Self { target, shown, dir, accepted: Mutex::default(), skipped: Mutex::default() })
    }

    /// Where attempts may make their folders. It is on the same file system as a local output.
    pub fn work_dir(&self) -> &Path {
        self.dir.path()
    }

    /// Moves the files of an attempt that succeeded into the output, and removes its folder.
    pub fn accept(&self, folder: &Path) -> Result<()> {
        self.accept_tree(folder, Path::new("")).context(|| format!("cannot write the output {}", self.shown))
    }

    fn accept_tree(&self, folder: &Path, inner: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = inner.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                self.accept_tree(&entry.path(), &name)?;
            } else if name.with_extension("") == Path::new(SKIPPED_FILE) && name.extension().is_some() {
                let piece = self.dir.path().join(name);
                move_file(&entry.path(), &piece)?;
                lock(&self.skipped).insert(piece);
            } else {
                self.accept_file(&entry.path(), &name)?;
            }
        }
        fs::remove_dir(folder)
    }

    fn accept_file(&self, file: &Path, name: &Path) -> io::Result<()> {
        let is_part = is_part(name);
        let digest = if is_part {
            None
        } else {
            Some(blake3::Hasher::new().update_reader(File::open(file)?)?.finalize())
        };
        match lock(&self.accepted).insert(name.into(), digest) {
            None => {}
            Some(earlier) if earlier == digest && !is_part => return fs::remove_file(file),
            Some(_) => {
                let cause =
                    "two tasks wrote different files of this name; put $mapreduce_task_partition in it";
                return Err(Error::refused(format!("{}: {cause}", name.display())).into());
            }
        }
        match &self.target {
            Target::Stdout => Err(Error::refused(format!(
                "a stage wrote the side file {}, which needs -output",
                name.display()
            ))
            .into()),
            Target::Remote(upload) => {
                upload.add(&name.to_string_lossy(), file).and_then(|()| fs::remove_file(file))
            }
            Target::Local(_) => {
                let staged = self.dir.path().join(STAGED).join(name);
                if let Some(parent) = staged.parent().filter(|_| name.components().count() > 1) {
                    fs::create_dir_all(parent)?;
                }
                move_file(file, &staged)
            }
        }
    }

    fn join_skipped(&self) -> io::Result<()> {
        let pieces = lock(&self.skipped);
        if pieces.is_empty() {
            return Ok(());
        }
        let path = self.dir.path().join(SKIPPED_FILE);
        let mut joined = File::create(&path)?;
        pieces.iter().try_for_each(|piece| io::copy(&mut File::open(piece)?, &mut joined).map(drop))?;
        self.accept_file(&path, Path::new(SKIPPED_FILE))
    }

    pub fn commit(self, settings: &Settings) -> Result<()> {
        self.join_skipped().context(|| format!("cannot write {}/{SKIPPED_FILE}", self.shown))?;
        let published = match self.target {
            Target::Stdout => Ok(()),
            Target::Remote(upload) => upload.commit(settings.marks_success),
            Target::Local(path) => publish(&self.dir, &path, settings),
        };
        match published {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty
                ) =>
            {
                Err(Error::refused(format!(
                    "the output {} exists: another job made it while this one ran",
                    self.shown
                )))
            }
            other => other.context(|| format!("cannot publish the output {}", self.shown)),
        }
    }
}

fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            fs::copy(from, to).and_then(|_| fs::remove_file(from))
        }
        renamed => renamed,
    }
}

fn exists(output: &str) -> Error {
    Error::refused(format!(
        "the output {output} already exists; remove it, or add -overwrite to replace it on success"
    ))
}

/// The output's real path, with its parents made.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|missing| {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(missing)?;
        if let Some(file) = parent.ancestors().find(|step| step.is_file()) {
            return Err(io::Error::other(format!("{} is a file, not a folder", file.display())));
        }
        fs::create_dir_all(parent)?;
        // Through `missing/..`, making the parents can reveal a folder that was never checked.
        let real = parent.canonicalize()?.join(name);
        if real.symlink_metadata().is_ok() { Err(io::ErrorKind::AlreadyExists.into()) } else { Ok(real) }
    })
}

fn claim(output: &Path) -> io::Result<OwnedDir> {
    let asked = Instant::now();
    loop {
        match OwnedDir::beside(output)? {
            Claim::Owned(dir) => return Ok(dir),
            Claim::Busy if asked.elapsed() < WAIT_FOR_CLAIM => std::thread::sleep(Duration::from_millis(20)),
            Claim::Busy => return Err(io::Error::other("another job is writing it")),
        }
    }
}
