//! The folder through which kept work passes between the submitter and a cluster's nodes.
//!
//! It outlives a submitter that dies, with the tasks that were finished but not yet collected. So the store has
//! a note of where it is, and the job's next run collects them.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use super::ledger::Ledger;
use crate::resume::Store;
use crate::storage::{RawPath, host, is_staging, remove_all};

/// Dropping it removes it.
pub struct Shelf {
    pub store: Store,
    path: PathBuf,
    _lock: File,
}

impl Shelf {
    /// Makes one in `parent`, and takes over what dead runs of the same job have left. None if nothing can be kept.
    pub fn create(ledger: &Ledger, parent: &Path, job_id: &str) -> Option<Self> {
        let kept = ledger.reuse.workshop.store.as_ref().ok()?;
        let (dir, output) = (&ledger.settings.paths.dir, &ledger.settings.output);
        // Jobs that print may run at once on two hosts, whose locks need not see each other.
        let job = &ledger.settings.job;
        let printing = output.is_none().then(|| (host(), &job.input, &job.mapper, &job.reducer));
        let note = kept.key.hash([format!("shelves {dir:?} {output:?} {printing:?}")]);
        let mut shelves: Vec<RawPath> = kept.read(&note).unwrap_or_default();
        shelves.retain(|path| path.file_name().is_some_and(is_staging) && path.is_dir());
        shelves.retain(|path| Self::open(path).map(|dead| ledger.adopt(&dead.store)).is_none());
        let shelf = Self::open(&parent.join(format!(".{job_id}.kept.streamrun-tasks")))?;
        shelves.push(shelf.path().into());
        let _ = kept.write(&note, &shelves);
        Some(shelf)
    }

    /// None if a live job on this host has it.
    fn open(path: &Path) -> Option<Self> {
        let (store, lock) = (Store::open(path, Some(u64::MAX)).ok()?, File::open(path).ok()?);
        let is_busy = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        (!is_busy).then(|| Self { store, path: path.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        let _ = remove_all(&self.path);
    }
}
