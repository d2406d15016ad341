//! The output while it is being made, and the step that makes it appear.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::overwrite;
use super::part_files::{Extent, Written};
use super::publish::{STAGED, check_replaceable, publish};
use super::task_files::{Digest, SentFile, TaskFile, check_whole, each_file, refusal};
use crate::job::{Inputs, Settings};
use crate::messages::error::{Context, Error, Result};
use crate::storage::remote::{Draft, Upload};
use crate::storage::{Claim, Location, OwnedDir, Stores, if_present, is_staging, remove_all, sync, walk};
use crate::sys::sync::lock;

/// A killed job's folder stays locked while it is being removed.
const WAIT_FOR_CLAIM: Duration = Duration::from_secs(2);
/// The output's file of the lines that `-skipBad` left out.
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
    settings: Arc<Settings>,
    accepted: Mutex<Accepted>,
}

#[derive(Default)]
struct Accepted {
    /// A hash of each name, since `-outputByKey` may make millions.
    names: HashSet<u64>,
    hasher: RandomState,
    /// Of each side file, which another task may write too.
    digests: HashMap<PathBuf, Digest>,
    extent: Extent,
}

impl Staging {
    /// Refuses an output that could not be written, and changes nothing.
    pub fn check(settings: &Settings, inputs: &Inputs, stores: &Stores) -> Result<()> {
        let Some(output) = &settings.output else { return Ok(()) };
        let shown = settings.paths.show(output);
        let found = stores.stat(output).context(|| format!("cannot look at the output {shown}"))?;
        let is_interrupted = match output {
            Location::Remote { root, path } if found.is_some() => {
                let asked = stores.remote(root).and_then(|store| store.is_interrupted(path));
                asked.context(|| format!("cannot write the output {shown}"))?
            }
            _ => false,
        };
        match (found, output.as_local()) {
            (None, Some(path)) if path.is_symlink() => {
                Err(Error::refused(format!("the output {shown} exists, as a link to nothing")))
            }
            (None, _) => Ok(()),
            // `begin` finishes that commit first.
            (Some(_), _) if !settings.job.overwrite && is_interrupted => Ok(()),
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

    pub fn begin(settings: Arc<Settings>, stores: &Stores) -> Result<Self> {
        let shown = settings.output.as_ref().map_or_else(String::new, |output| settings.paths.show(output));
        let action = || format!("cannot write the output {shown}");
        let overwrite = settings.job.overwrite;
        let (target, dir) = match &settings.output {
            None => (Target::Stdout, OwnedDir::scratch()?),
            Some(Location::Remote { root, path }) => {
                match stores.remote(root).and_then(|store| store.begin(path, overwrite)) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Err(exists(&shown)),
                    upload => (Target::Remote(upload.context(action)?), OwnedDir::scratch()?),
                }
            }
            Some(Location::Local(path)) => {
                let path = resolve(Path::new(path)).context(action)?;
                let dir = claim(&path).context(action)?;
                fs::create_dir(dir.path().join(STAGED)).context(action)?;
                match if_present(path.symlink_metadata()).context(action)? {
                    Some(_) if overwrite => check_replaceable(&path, &dir).context(action)?,
                    Some(_) => return Err(exists(&shown)),
                    None => {}
                }
                (Target::Local(path), dir)
            }
        };
        Ok(Self { target, shown, dir, settings, accepted: Mutex::default() })
    }

    /// Where attempts may make their folders. It is on the same file system as a local output.
    pub fn work_dir(&self) -> &Path {
        self.dir.path()
    }

    /// Where tasks send their files, if the output is remote.
    pub fn draft(&self) -> Option<&Draft> {
        match &self.target {
            Target::Remote(upload) => Some(upload.draft()),
            _ => None,
        }
    }

    /// While it `is_kept`, a draft on HDFS is removed only by a commit that succeeds.
    pub fn keep_draft(&self, is_kept: bool) -> Result<()> {
        let Target::Remote(upload) = &self.target else { return Ok(()) };
        upload.keep(is_kept).context(|| self.action())
    }

    fn action(&self) -> String {
        format!("cannot write the output {}", self.shown)
    }

    /// Moves a part's files into the output, if they are all there as their writer reports them.
    pub fn accept_part(&self, Written { folder, extent }: &Written) -> Result<()> {
        if extent.files == 0 {
            return Ok(());
        }
        self.accept_folder(folder.as_ref())
            .and_then(|found| check_whole(*extent, found))
            .context(|| self.action())
    }

    /// Makes a file that a task has sent to the draft part of the output.
    pub fn accept_sent(&self, SentFile { receipt, digest }: SentFile) -> Result<()> {
        let Target::Remote(upload) = &self.target else { unreachable!("only a remote output has a draft") };
        let is_new = self.admit(receipt.name.as_ref(), receipt.length, digest)?;
        if is_new { upload.accept(receipt).context(|| self.action()) } else { Ok(()) }
    }

    /// Moves what a task's stages wrote into the output, and removes their folder.
    pub fn accept_side_files(&self, folder: &Path) -> Result<()> {
        self.accept_folder(folder).map(drop).context(|| self.action())
    }

    /// Joins the tasks' files of skipped lines.
    pub fn accept_skipped<'a>(&self, pieces: impl ExactSizeIterator<Item = &'a Path>) -> Result<()> {
        if pieces.len() == 0 {
            return Ok(());
        }
        let path = self.dir.path().join(SKIPPED_FILE);
        let join = || {
            let mut joined = File::create(&path)?;
            for piece in pieces {
                io::copy(&mut File::open(piece)?, &mut joined)?;
            }
            let file =
                TaskFile::new(&path, Path::new(SKIPPED_FILE), joined.metadata()?.len(), &self.settings)?;
            file.map_or(Ok(()), |file| self.accept_file(file))
        };
        join().context(|| self.action())
    }

    fn accept_folder(&self, folder: &Path) -> io::Result<Extent> {
        let found = each_file(folder, &self.settings, &mut |file| self.accept_file(file))?;
        remove_all(folder).map(|()| found)
    }

    /// Gives a file its name in the output. Returns false if the same file is there already.
    fn admit(&self, name: &Path, length: u64, digest: Digest) -> io::Result<bool> {
        let mut accepted = lock(&self.accepted);
        let hash = accepted.hasher.hash_one(name);
        if !accepted.names.insert(hash) {
            if accepted.digests.get(name) == Some(&digest) {
                return Ok(false);
            }
            let variable = if self.settings.is_cut_by_request() {
                "$mapreduce_task_attempt_id"
            } else {
                "$mapreduce_task_partition"
            };
            return Err(refusal(
                name,
                &format!("two tasks wrote different files of this name; put {variable} in it"),
            ));
        }
        accepted.digests.extend(digest.is_some().then(|| (name.into(), digest)));
        accepted.extent.add_file(length);
        Ok(true)
    }

    fn accept_file(&self, file: TaskFile<'_>) -> io::Result<()> {
        let TaskFile { path, name, length, digest } = file;
        if !self.admit(name, length, digest)? {
            return Ok(());
        }
        match &self.target {
            Target::Stdout => Err(Error::refused(format!(
                "a stage wrote the side file {}, which needs -output",
                name.display()
            ))
            .into()),
            Target::Remote(upload) => {
                upload.add(file.remote_name()?, path).and_then(|()| fs::remove_file(path))
            }
            Target::Local(_) => {
                let staged = self.dir.path().join(STAGED).join(name);
                if let Some(parent) = staged.parent().filter(|_| name.components().count() > 1) {
                    fs::create_dir_all(parent)?;
                }
                move_file(path, &staged)
            }
        }
    }

    /// Moves in what tasks have put into the output with `hadoop fs`, but not what a killed command had begun.
    fn accept_shared(&self, folder: &Path) -> io::Result<()> {
        if if_present(folder.metadata())?.is_none() {
            return Ok(());
        }
        for entry in walk(folder).collect::<io::Result<Vec<_>>>()? {
            if is_staging(entry.file_name()) {
                if_present(remove_all(entry.path()))?;
            }
        }
        self.accept_folder(folder).map(drop)
    }

    pub fn commit(self) -> Result<()> {
        if let Some(folder) = &self.settings.shared_output {
            self.accept_shared(folder.as_ref()).context(|| self.action())?;
        }
        let published = match self.target {
            Target::Stdout => Ok(()),
            Target::Remote(upload) => upload.commit(self.settings.marks_success),
            Target::Local(path) => publish(&self.dir, &path, &self.settings, lock(&self.accepted).extent),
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
        let new_folders: Vec<_> = parent.ancestors().take_while(|step| !step.exists()).collect();
        fs::create_dir_all(parent)?;
        // The output is flushed with its own folder only.
        new_folders.iter().filter_map(|folder| folder.parent()).try_for_each(sync)?;
        // Through `missing/..`, making the parents can reveal a folder that was never checked.
        let real = parent.canonicalize()?.join(name);
        if if_present(real.symlink_metadata())?.is_some() {
            Err(io::ErrorKind::AlreadyExists.into())
        } else {
            Ok(real)
        }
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
