//! Files and folders that get their name only when they are whole.

use std::ffi::OsStr;
use std::fs::File;
use std::io;

use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::fs::{RenameFlags, renameat_with};
use rustix::io::Errno;

use super::shell::{Outcome, is_stdout};
use crate::tools::stand_in::place::{ConfinedPath, Item};

/// Writes the file `target` through `fill`. `old` is the file that it replaces; nothing else is replaced.
pub fn write_file(
    target: &ConfinedPath,
    old: Option<&Item>,
    fill: impl FnOnce(&mut File) -> Outcome,
) -> Outcome {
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
pub fn write_folder(target: &ConfinedPath, fill: impl FnOnce(&Dir) -> Outcome) -> Outcome {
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

/// A rename that fails if `new_name` exists, so that only one of two racing commands wins.
pub fn rename_new(from: &Dir, name: &OsStr, to: &Dir, new_name: &OsStr) -> io::Result<()> {
    match renameat_with(from, name, to, new_name, RenameFlags::NOREPLACE) {
        // NFS lacks the flag.
        Err(Errno::INVAL | Errno::NOSYS) if to.symlink_metadata(new_name).is_err() => {
            from.rename(name, to, new_name)
        }
        renamed => Ok(renamed?),
    }
}

/// A temporary name, which jobs skip. What has it is removed unless it is published.
struct Staged {
    parent: Dir,
    name: String,
    is_published: bool,
}

impl Staged {
    fn beside(target: &ConfinedPath) -> Outcome<Self> {
        let name = format!("._COPYING_{:016x}", fastrand::u64(..));
        Ok(Self { parent: target.parent()?.open_folder()?, name, is_published: false })
    }

    fn publish(mut self, target: &ConfinedPath, replaces: bool) -> Outcome {
        if replaces {
            self.parent.rename(&self.name, &self.parent, target.name())
        } else {
            rename_new(&self.parent, self.name.as_ref(), &self.parent, target.name())
        }
        .map_err(|error| target.error(error))?;
        self.is_published = true;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !self.is_published {
            // The failure that brought us here is the one to report.
            let _ = self.parent.remove_file(&self.name).or_else(|_| self.parent.remove_dir_all(&self.name));
        }
    }
}
