//! Making a staged local output appear, and deciding whether to flush it to disk first.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::job::Settings;
use crate::storage::OwnedDir;
use crate::sys;

/// The subfolder that becomes the output.
pub const STAGED: &str = "output";

pub fn publish(dir: &OwnedDir, output: &Path, settings: &Settings) -> io::Result<()> {
    let staged = dir.path().join(STAGED);
    if settings.marks_success {
        File::create(staged.join("_SUCCESS"))?;
    }
    let replaces = settings.job.overwrite && output.is_dir();
    if replaces {
        // A private output stays private. Its owner must be able to move it.
        let mode = output.metadata()?.permissions().mode() | 0o700;
        fs::set_permissions(&staged, PermissionsExt::from_mode(mode))?;
    }
    let flushes = settings.syncs_output;
    if flushes {
        flush(&staged)?;
    }
    match replaces.then(|| sys::exchange(&staged, output)) {
        None => sys::rename_new(&staged, output)?,
        Some(Err(error)) if error.kind() == io::ErrorKind::Unsupported => {
            dir.set_aside(output)?;
            sys::rename_new(&staged, output)?;
        }
        Some(exchanged) => exchanged?,
    }
    if flushes && let Some(parent) = output.parent() {
        // The output stands by now, so this must not fail the job.
        let _ = sync(parent);
    }
    Ok(())
}

/// The files and folders from `root` down with their lengths, parents first.
fn tree(root: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let (mut pending, mut found) = (vec![root.to_path_buf()], Vec::new());
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata()?;
        if metadata.is_dir() {
            for entry in fs::read_dir(&path)? {
                pending.push(entry?.path());
            }
        }
        if metadata.is_dir() || metadata.is_file() {
            found.push((path, metadata.len()));
        }
    }
    Ok(found)
}

fn flush(root: &Path) -> io::Result<()> {
    let all = tree(root)?;
    // Started for all first, the writes share their waiting.
    all.iter().try_for_each(|(path, _)| File::open(path).map(|file| sys::start_writeback(&file)))?;
    all.iter().rev().try_for_each(|(path, _)| sync(path))
}

fn sync(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some file systems cannot flush a folder.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}
