//! Making a staged local output appear: whole, on disk, and no more open than what it replaces.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use super::part_files::Extent;
use crate::job::Settings;
use crate::storage::remote::SUCCESS;
use crate::storage::{OwnedDir, if_present, sync, sync_tree, walk};
use crate::sys;

/// The subfolder that becomes the output.
pub const STAGED: &str = "output";
/// More files are flushed sooner with their whole file system than one by one.
const MANY_FILES: u64 = 256;

/// Fails if the folder `output` could not be moved out of the way at the end.
pub fn check_replaceable(output: &Path, dir: &OwnedDir) -> io::Result<()> {
    let advice = "name a folder inside it as the output";
    if let Some(mount) = sys::mount_within(output) {
        return Err(io::Error::other(format!(
            "{} is a mount point, which cannot be replaced; {advice}",
            mount.display()
        )));
    }
    // No rename replaces a folder that holds something, but the kernel looks for every other obstacle first.
    match sys::is_local_disk(output).then(|| fs::rename(output, dir.path())) {
        Some(Err(error))
            if !matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists) =>
        {
            Err(io::Error::other(format!("the old one cannot be moved away ({error}); {advice}")))
        }
        _ => Ok(()),
    }
}

/// `accepted` is what the staged output must hold.
pub fn publish(dir: &OwnedDir, output: &Path, settings: &Settings, accepted: Extent) -> io::Result<()> {
    let staged = dir.path().join(STAGED);
    let mut found = Extent::default();
    for entry in walk(&staged) {
        let file = entry?.metadata()?;
        if file.is_file() {
            found.add_file(file.len());
        }
    }
    if found != accepted {
        return Err(io::Error::other(format!("the tasks wrote {accepted}, but there are now {found}")));
    }
    if settings.marks_success {
        File::options().append(true).create(true).open(staged.join(SUCCESS))?;
    }
    let old =
        if settings.job.overwrite { if_present(output.metadata())?.filter(Metadata::is_dir) } else { None };
    if let Some(old) = &old {
        take_over_rights(&staged, output, old)?;
    }
    if settings.syncs_output {
        flush(&staged, found.files)?;
    }
    match old.as_ref().map(|_| sys::exchange(&staged, output)) {
        None => sys::rename_new(&staged, output)?,
        Some(Err(error)) if error.kind() == ErrorKind::Unsupported => {
            dir.set_aside(output)?;
            sys::rename_new(&staged, output)?;
        }
        Some(exchanged) => exchanged?,
    }
    if settings.syncs_output
        && let Some(parent) = output.parent()
    {
        // The output stands by now, so this must not fail the job.
        let _ = sync(parent);
    }
    Ok(())
}

/// Gives the new output the old one's group and mode. Its files get no right that none of the old files had.
fn take_over_rights(staged: &Path, output: &Path, old: &Metadata) -> io::Result<()> {
    let (mut file_rights, mut file_group) = (None, old.gid());
    for entry in walk(output) {
        if let Ok(file) = entry.and_then(|entry| Ok(entry.metadata()?))
            && file.is_file()
        {
            (file_rights, file_group) = (Some(file_rights.unwrap_or(0) | file.mode()), file.gid());
        }
    }
    // Whoever may read a file may also run it or enter its folder.
    let allowed = file_rights.map_or(u32::MAX, |rights: u32| rights | (rights & 0o444) >> 2 | 0o7700);
    for entry in walk(staged) {
        let entry = entry?;
        let new = entry.metadata()?;
        set_rights(entry.path(), &new, file_group, new.mode() & allowed)?;
    }
    // Its owner must be able to move it.
    set_rights(staged, &staged.metadata()?, old.gid(), old.mode() | 0o700)
}

/// A group that is not ours to give gets its rights only if everybody has them.
fn set_rights(path: &Path, now: &Metadata, group: u32, mut mode: u32) -> io::Result<()> {
    if now.gid() != group && lchown(path, None, Some(group)).is_err() {
        mode &= !0o070 | (mode & 0o007) << 3;
    }
    if mode == now.mode() { Ok(()) } else { fs::set_permissions(path, PermissionsExt::from_mode(mode)) }
}

fn flush(root: &Path, files: u64) -> io::Result<()> {
    if files > MANY_FILES && sys::flush_file_system(root)? {
        return Ok(());
    }
    sync_tree(root)
}
