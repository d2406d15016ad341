//! Files and folders that get their name only when they are whole, and lose it in one step.
//!
//! A draft lies in a private folder beside its target, which neither jobs nor file commands see. If its command
//! is killed, the next one that writes anything removes that folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::storage::remote::SUCCESS;
use crate::storage::{self, Claim, OwnedDir};
use crate::sys;
use crate::tools::stand_in::path_error::PathResult;
use crate::tools::stand_in::place::{FsPath, Item};

#[derive(Default)]
pub struct Drafts {
    /// The last private folder, with the folder that holds it. The next target is likely to be there too.
    last: Option<(Option<PathBuf>, Rc<OwnedDir>)>,
}

/// A free path. Whatever is still there when this is dropped is removed.
pub struct Draft {
    pub path: PathBuf,
    _folder: Rc<OwnedDir>,
}

impl Drafts {
    /// A draft on the file system of `target`, or under `$TMPDIR` if that is a store.
    pub fn beside(&mut self, target: &FsPath) -> PathResult<Draft> {
        let parent = if target.is_stored() { None } else { target.real_path()?.parent().map(Path::to_owned) };
        if self.last.is_none() {
            storage::sweep();
        }
        let folder = match self.last.take() {
            Some((last, folder)) if last == parent => folder,
            _ => Rc::new(private_folder(parent.as_deref()).map_err(|error| target.error(error))?),
        };
        self.last = Some((parent, folder.clone()));
        Ok(Draft { path: folder.path().join(format!("{:016x}", sys::random())), _folder: folder })
    }

    /// Removes a file, a link (not its target), or a folder with all that it holds.
    pub fn remove(&mut self, item: &Item) -> PathResult<()> {
        let place = &item.place;
        if place.is_stored() {
            let parent = place.parent()?;
            place.on_store(|store, path| store.remove(path))?;
            // A folder that only this item's key implied must not go with it.
            return if parent.find()?.is_none() { parent.create_folders() } else { Ok(()) };
        }
        let path = place.real_path()?;
        let removed = if item.is_link || !item.is_dir() {
            fs::remove_file(path)
        } else if let Ok(aside) = self.beside(place)
            && fs::rename(&path, &aside.path).is_ok()
        {
            // What may not be deleted goes back to its place.
            fs::remove_dir_all(&aside.path).inspect_err(|_| drop(sys::rename_new(&aside.path, &path)))
        } else {
            // A full disk has no room for a private folder, and must still be emptied.
            fs::remove_dir_all(path)
        };
        removed.map_err(|error| place.error(error))
    }
}

/// Commands that run at once take the next free number, and one that was killed leaves its number free.
fn private_folder(parent: Option<&Path>) -> io::Result<OwnedDir> {
    let Some(parent) = parent else { return Ok(OwnedDir::scratch()?) };
    let mut number = 0u64;
    loop {
        let name = format!("_COPYING_{}-{number}", nix::unistd::geteuid());
        match OwnedDir::beside(&parent.join(name))? {
            Claim::Owned(folder) => return Ok(folder),
            Claim::Busy => number += 1,
        }
    }
}

impl Draft {
    pub fn create_file(&self) -> io::Result<File> {
        File::create_new(&self.path)
    }

    /// Gives the draft the name `target`. Unless it `replaces` a file there, only one of two racing commands wins.
    pub fn publish(&self, target: &FsPath, replaces: bool) -> PathResult<()> {
        if target.is_stored() {
            return target.on_store(|store, path| store.put(path, &self.path));
        }
        self.rename(&target.real_path()?, replaces).map_err(|error| target.error(error))
    }

    fn rename(&self, to: &Path, replaces: bool) -> io::Result<()> {
        // A power cut must not take the old content with the new, nor leave `_SUCCESS` beside empty parts.
        if replaces || storage::if_present(self.path.join(SUCCESS).metadata())?.is_some() {
            storage::sync_tree(&self.path)?;
        }
        if replaces {
            return fs::rename(&self.path, to);
        }
        let found = self.path.metadata()?;
        if !found.is_dir() || found.permissions().mode() & 0o200 != 0 {
            return sys::rename_new(&self.path, to);
        }
        // A folder can get a new parent only while its owner may write to it.
        fs::set_permissions(&self.path, Permissions::from_mode(found.permissions().mode() | 0o200))?;
        sys::rename_new(&self.path, to)?;
        fs::set_permissions(to, found.permissions())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // The failure that brought us here is the one to report.
        let _ = storage::remove_all(&self.path);
    }
}
