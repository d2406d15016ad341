//! The folder of a flow's scratch outputs, which outlives a run that fails.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use nix::unistd::geteuid;

use super::outputs::hashed_name;
use crate::messages::error::{Context, Result};
use crate::storage::private_folder;

/// A run that was killed holds its lock until its stages have been ended.
const WAIT_FOR_LOCK: Duration = Duration::from_secs(2);
pub const KEPT_AFTER_FAILURE: Duration = Duration::from_secs(14 * 24 * 3600);

fn prefix() -> String {
    format!("streamrun-flow-{}-", geteuid())
}

/// The same for each run of `flow` that writes to the same `outputs`. It is in `$TMPDIR`, unless a cluster's
/// nodes need it in a folder that is `shared`. There, an underscore keeps jobs from taking it for input.
pub fn scratch_path(flow: &Path, outputs: &BTreeSet<PathBuf>, shared: Option<&Path>) -> PathBuf {
    let paths: Vec<_> = [flow]
        .into_iter()
        .chain(outputs.iter().map(PathBuf::as_path))
        .map(|path| path.as_os_str().as_bytes())
        .collect();
    let name = prefix() + &hashed_name(&paths.join(&0));
    shared.map_or_else(|| std::env::temp_dir().join(&name), |shared| shared.join(format!("_{name}")))
}

/// Makes the scratch folder if need be, and keeps other runs out of it while the result lives.
pub fn lock_scratch(path: &Path) -> Result<File> {
    let asked = Instant::now();
    let lock = || loop {
        private_folder(path)?;
        let folder = File::open(path)?;
        let is_busy = matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
        // Its last holder may have removed it meanwhile.
        match path.symlink_metadata() {
            Ok(named) if !is_busy && named.ino() == folder.metadata()?.ino() => {
                return folder.set_modified(SystemTime::now()).map(|()| folder);
            }
            _ if asked.elapsed() > WAIT_FOR_LOCK => {
                return Err(io::Error::other("another run with the same outputs is using it"));
            }
            _ => std::thread::sleep(Duration::from_millis(20)),
        }
    };
    lock().context(|| format!("cannot use the scratch folder {}", path.display()))
}

/// This user's scratch folders in `parent` that no run has used for `age`, each with its lock.
pub fn abandoned_scratch(parent: &Path, age: Duration) -> impl Iterator<Item = (PathBuf, File)> + use<> {
    let (prefix, entries) = (prefix(), fs::read_dir(parent).into_iter().flatten().flatten());
    entries.filter_map(move |entry| {
        let name = entry.file_name();
        let found =
            name.to_str()?.trim_start_matches('_').starts_with(&prefix).then(|| entry.metadata())?.ok()?;
        let is_old = found.modified().ok()?.elapsed().unwrap_or_default() >= age;
        let folder = (is_old && found.is_dir() && found.uid() == geteuid().as_raw())
            .then(|| File::open(entry.path()))?
            .ok()?;
        folder.try_lock().ok().map(|()| (entry.path(), folder))
    })
}
