//! Making a staged local output appear, and deciding whether to flush it to disk first.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::job::Settings;
use crate::storage::OwnedDir;
use crate::sys;

/// The subfolder that becomes the output.
pub const STAGED: &str = "output";

/// Even an empty flush would be a good part of a shorter job.
const SHORT_JOB: Duration = Duration::from_millis(100);
/// A longer job is too dear to lose, whatever it wrote.
const LONG_JOB: Duration = Duration::from_secs(60);
/// What may be flushed for each second that the job ran. An SSD needs a few percent of that second.
const CHEAP_BYTES: f64 = 20e6;
/// What flushing a file costs beside its bytes.
const BYTES_PER_FILE: u64 = 200_000;

pub fn publish(dir: &OwnedDir, output: &Path, settings: &Settings, took: Duration) -> io::Result<()> {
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
    let flushes = match settings.syncs_output {
        // The old output is about to go, so the new one must not be lost in a power cut too.
        _ if replaces => true,
        Some(wanted) => wanted,
        None => {
            took >= SHORT_JOB && is_worth_flushing(took, tree(&staged)?.iter().map(|(_, length)| *length))
        }
    };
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

fn is_worth_flushing(took: Duration, lengths: impl Iterator<Item = u64>) -> bool {
    let cost: u64 = lengths.map(|length| length + BYTES_PER_FILE).sum();
    took >= LONG_JOB || cost as f64 <= CHEAP_BYTES * took.as_secs_f64()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quick_job_with_much_output_goes_unflushed() {
        let flushes = |seconds, lengths: &[u64]| {
            is_worth_flushing(Duration::from_secs(seconds), lengths.iter().copied())
        };
        assert!(flushes(1, &[5_000_000]));
        assert!(flushes(60, &[1 << 40]));
        assert!(!flushes(1, &[256 << 20]));
        assert!(!flushes(1, &[0; 1000]));
    }
}
