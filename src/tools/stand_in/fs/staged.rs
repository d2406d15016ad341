//! Files and folders that get their name only when they are whole.

use std::ffi::OsStr;
use std::fs::File;
use std::io;

use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};

use super::shell::{FsResult, is_stdout};
use crate::tools::stand_in::place::{ConfinedPath, Item};

/// Writes the file `target` through `fill`. `old` is the file that it replaces; nothing else is replaced.
pub fn write_file(
    target: &ConfinedPath,
    old: Option<&Item>,
    fill: impl FnOnce(&mut File) -> FsResult,
) -> FsResult {
    let resolved;
    let target = match old {
        Some(old) if is_stream(old) => return fill(&mut target.open_to_append()?),
        Some(old) if old.is_link => {
            resolved = target.resolved()?;
            &resolved
        }
        _ => target,
    };
    let staged = Staged::beside(target)?;
    let mode = old.map_or(0o666, |old| old.metadata.mode() & 0o777);
    fill(&mut create_file(&staged.parent, staged.name.as_ref(), mode).map_err(|error| target.error(error))?)?;
    staged.publish(target, old.is_some())
}

/// Whether `item` is a device, a pipe or /dev/stdout, which are written to and never replaced.
fn is_stream(item: &Item) -> bool {
    !item.metadata.is_file() || (item.is_link && is_stdout(&item.metadata))
}

/// Makes the new folder `target`, with what `fill` puts into it.
pub fn write_folder(target: &ConfinedPath, fill: impl FnOnce(&Dir) -> FsResult) -> FsResult {
    let staged = Staged::beside(target)?;
    fill(&create_folder(&staged.parent, staged.name.as_ref()).map_err(|error| target.error(error))?)?;
    staged.publish(target, false)
}

pub fn create_file(parent: &Dir, name: &OsStr, mode: u32) -> io::Result<File> {
    Ok(parent.open_with(name, OpenOptions::new().write(true).create_new(true).mode(mode))?.into_std())
}

pub fn create_folder(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    parent.create_dir(name)?;
    parent.open_dir(name)
}

/// A temporary name, which jobs skip. Whatever still has it at the end is removed.
struct Staged {
    parent: Dir,
    name: String,
}

impl Staged {
    fn beside(target: &ConfinedPath) -> FsResult<Self> {
        let name = format!("._COPYING_{:016x}", fastrand::u64(..));
        Ok(Self { parent: target.parent()?.open_folder()?, name })
    }

    fn publish(self, target: &ConfinedPath, replaces: bool) -> FsResult {
        let to = target.real_path()?;
        let from = to.with_file_name(&self.name);
        let renamed = if replaces { std::fs::rename(from, to) } else { crate::sys::rename_new(&from, &to) };
        Ok(renamed.map_err(|error| target.error(error))?)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // The failure that brought us here is the one to report.
        let _ = self.parent.remove_file(&self.name).or_else(|_| self.parent.remove_dir_all(&self.name));
    }
}
