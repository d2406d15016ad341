//! Local files and folders, taken as whole trees.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::sys;

/// All that lies below `root`, parents first and in no other order. Links are not followed.
pub fn walk(root: &Path) -> impl Iterator<Item = io::Result<DirEntry>> + use<> {
    WalkDir::new(root).min_depth(1).into_iter().map(|entry| Ok(entry?))
}

/// Removes a file, a link or a tree, even one whose folders a stage or an archive made read-only.
pub fn remove_all(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        // Each folder must be opened up before it can be listed, which no walk does.
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        fs::read_dir(path)?.try_for_each(|entry| remove_all(&entry?.path()))?;
        fs::remove_dir(path)
    })
}

/// None for a path that is missing, or that leads through a file. Any other failure stays one.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Waits until a file, or a folder with all that it holds, is on the disk.
pub fn sync_tree(root: &Path) -> io::Result<()> {
    // Started for all first, the writes share their waiting.
    walk(root).try_for_each(|entry| File::open(entry?.path()).map(|file| sys::start_writeback(&file)))?;
    walk(root).try_for_each(|entry| sync(entry?.path()))?;
    sync(root)
}

/// Waits until a file, or the list of a folder's names, is on the disk.
pub fn sync(path: &Path) -> io::Result<()> {
    match File::open(path)?.sync_all() {
        // Some file systems cannot flush a folder.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

/// False for a folder that does not exist.
pub fn has_entries(folder: &Path) -> io::Result<bool> {
    Ok(if_present(folder.read_dir())?.is_some_and(|mut names| names.next().is_some()))
}
