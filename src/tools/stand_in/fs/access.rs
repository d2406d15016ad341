//! The mode, owner and times of a copy.

use std::fs::{File, FileTimes, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use crate::tools::stand_in::file_status::{FileId, FileKind, FileStatus};

/// Makes `copy` no more open than any of its `models`: what it was copied from, and what it replaces.
/// It starts from the mode and owner of `like`, or else from those of any new file.
pub fn settle(copy: &File, like: Option<&FileStatus>, models: &[&FileStatus]) -> io::Result<()> {
    // The mode of a pipe or of a store's object says nothing of its data.
    let has_mode =
        |status: &&FileStatus| status.kind != FileKind::Special && matches!(status.id, FileId::Inode(..));
    let like = like.filter(has_mode);
    let models: Vec<_> = models.iter().copied().filter(has_mode).chain(like).collect();
    if let Some(like) = like {
        // Only root may give a file away, and the group is checked below.
        let _ = fchown(copy, Some(like.uid), Some(like.gid)).or_else(|_| fchown(copy, None, Some(like.gid)));
    }
    let own = copy.metadata()?;
    let mut mode = like.map_or(own.mode() & 0o7777, |like| like.mode);
    for model in &models {
        mode &= model.mode | !0o077;
    }
    // In another group, a member may be a model's "other" and the reverse, so both get only what both had.
    let strangers = models.iter().filter(|model| model.gid != own.gid());
    let common = strangers.fold(0o7, |bits, model| bits & model.mode & (model.mode >> 3));
    let narrowed = mode & (!0o077 | common << 3 | common);
    if narrowed != mode {
        let group = models[0].gid;
        if models.iter().any(|model| model.gid != group) || fchown(copy, None, Some(group)).is_err() {
            mode = narrowed;
        }
    }
    if mode == own.mode() & 0o7777 {
        return Ok(());
    }
    match copy.set_permissions(Permissions::from_mode(mode)) {
        // A file of our own refuses only where the mount decides every mode, as on FAT.
        Err(error)
            if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) =>
        {
            Ok(())
        }
        set => set,
    }
}

pub fn keep_times(copy: &File, source: &FileStatus) -> io::Result<()> {
    copy.set_times(FileTimes::new().set_accessed(source.accessed.into()).set_modified(source.modified.into()))
}
