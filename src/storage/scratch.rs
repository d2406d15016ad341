//! Temporary folders that are removed even if their owner is killed.
//!
//! The owner holds a lock on the folder, and leaves it (or a link to it) in `$TMPDIR/streamrun-UID`.
//! The next run removes whatever it finds there unlocked. Locks may be local to a host, so names hold the host's.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::unistd::{geteuid, gethostname};

use super::tree::{if_present, remove_all};
use crate::messages::error::{Context, Result};
use crate::sys;

/// What is moved into this subfolder goes back beside the folder, if nothing has taken its place.
const SET_ASIDE: &str = "set-aside";
const STAGING_MARK: &str = ".streamrun-";

/// A folder that is removed when this is dropped.
#[derive(Debug)]
pub struct OwnedDir {
    path: PathBuf,
    /// The link by which a sweep finds a folder outside the base.
    note: Option<PathBuf>,
    _lock: File,
}

pub enum Claim {
    Owned(OwnedDir),
    /// A live process owns it.
    Busy,
}

impl OwnedDir {
    /// A new folder under `$TMPDIR`.
    pub fn scratch() -> Result<Self> {
        let fresh = || loop {
            // A sweep may take a newborn folder before its owner has the lock.
            if let Claim::Owned(dir) = Self::lock(&base(true)?.join(unique_name()), true)? {
                return Ok::<_, io::Error>(dir);
            }
        };
        fresh().context(|| format!("cannot make a temporary folder in {}", std::env::temp_dir().display()))
    }

    /// The hidden folder beside `target` that belongs to whoever is making `target` on this host.
    pub fn beside(target: &Path) -> io::Result<Claim> {
        let name = target.file_name().unwrap_or_default().as_bytes();
        let mut hidden = OsString::from(".");
        match name.len() {
            ..160 => hidden.push(OsStr::from_bytes(name)),
            _ => hidden.push(blake3::hash(name).to_hex().as_str()),
        }
        hidden.push(STAGING_MARK);
        Self::sweep_beside(target, &hidden);
        hidden.push(host());
        let mut claim = Self::lock(&target.with_file_name(hidden), true)?;
        if let Claim::Owned(dir) = &mut claim {
            dir.empty()?;
            // Without the note, the next job with this target still cleans up.
            dir.note = base(true)
                .map(|base| base.join(unique_name()))
                .ok()
                .filter(|note| symlink(&dir.path, note).is_ok());
        }
        Ok(claim)
    }

    /// Removes what dead jobs left beside `target` under other host names, as each container has its own.
    fn sweep_beside(target: &Path, prefix: &OsStr) {
        let Some(parent) = target.parent().filter(|parent| sys::is_local_disk(parent)) else { return };
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) {
                // Whoever gets the lock removes the folder by dropping it.
                drop(Self::lock(&entry.path(), false));
            }
        }
    }

    fn lock(path: &Path, create: bool) -> io::Result<Claim> {
        if create
            && let Err(error) = DirBuilder::new().mode(0o700).create(path)
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(error);
        }
        let lock = match File::open(path) {
            Err(error) if create && error.kind() == io::ErrorKind::NotFound => return Ok(Claim::Busy),
            opened => opened?,
        };
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(Claim::Busy),
            // With no locks, nobody can tell that a folder is stale, and so a sweep leaves it.
            Err(TryLockError::Error(error)) if !create => return Err(error),
            _ => {}
        }
        // Its last owner may have removed it meanwhile, or it may be a link that somebody planted.
        let locked = lock.metadata()?;
        if !path.symlink_metadata().is_ok_and(|named| named.is_dir() && named.ino() == locked.ino()) {
            return Ok(Claim::Busy);
        }
        Ok(Claim::Owned(Self { path: path.into(), note: None, _lock: lock }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Moves a neighbour of this folder into it, so that something else can take its name.
    pub fn set_aside(&self, neighbour: &Path) -> io::Result<()> {
        let aside = self.path.join(SET_ASIDE);
        fs::create_dir(&aside)?;
        fs::rename(neighbour, aside.join(neighbour.file_name().unwrap_or_default()))
    }

    fn empty(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name() == SET_ASIDE {
                for kept in fs::read_dir(entry.path())? {
                    let kept = kept?;
                    let home = self.path.with_file_name(kept.file_name());
                    if if_present(home.symlink_metadata())?.is_none() {
                        fs::rename(kept.path(), home)?;
                    }
                }
            }
            remove_all(&entry.path())?;
        }
        Ok(())
    }
}

impl Drop for OwnedDir {
    fn drop(&mut self) {
        let removed =
            fs::remove_dir(&self.path).or_else(|_| self.empty().and_then(|()| fs::remove_dir(&self.path)));
        match (removed, &self.note) {
            (Err(error), _) => tracing::warn!("cannot remove {}: {error}", self.path.display()),
            (Ok(()), Some(note)) => drop(fs::remove_file(note)),
            (Ok(()), None) => {}
        }
    }
}

/// Removes the folders of this user's dead jobs: this host's, and any other's that lie on a local disk.
pub fn sweep() {
    let prefix = format!("{}@", host());
    for entry in base(false).and_then(fs::read_dir).into_iter().flatten().flatten() {
        let noted = fs::read_link(entry.path()).ok();
        let folder = noted.clone().unwrap_or(entry.path());
        if entry.file_name().as_bytes().starts_with(prefix.as_bytes()) || sys::is_local_disk(&folder) {
            match OwnedDir::lock(&folder, false) {
                Ok(Claim::Owned(mut stale)) => stale.note = noted.map(|_| entry.path()),
                Err(error) if error.kind() == io::ErrorKind::NotFound => drop(fs::remove_file(entry.path())),
                _ => {}
            }
        }
    }
}

/// A file under `$TMPDIR` with no name, which the kernel removes however the process ends.
pub fn anonymous_file() -> Result<File> {
    tempfile::tempfile()
        .context(|| format!("cannot make a temporary file in {}", std::env::temp_dir().display()))
}

/// A new file that only this user can read, for secrets and for copies of inputs.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

pub fn write_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    create_private(path)?.write_all(content.as_ref())
}

/// Makes a folder that only this user can enter, or checks the one that is there.
pub fn private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    check_private(path)
}

fn check_private(folder: &Path) -> io::Result<()> {
    let found = folder.symlink_metadata()?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o022 != 0 {
        let cause = format!("{} is not a private folder of this user; set TMPDIR", folder.display());
        return Err(io::Error::other(cause));
    }
    Ok(())
}

/// Whether `path` is in one of this host's temporary folders.
pub fn is_scratch(path: &Path) -> bool {
    base(false).is_ok_and(|base| path.starts_with(base))
}

/// Whether this is the name of a folder from [`OwnedDir::beside`].
pub fn is_staging(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".") && name.to_string_lossy().contains(STAGING_MARK)
}

fn base(create: bool) -> io::Result<PathBuf> {
    let base = std::path::absolute(std::env::temp_dir().join(format!("streamrun-{}", geteuid())))?;
    if create { private_folder(&base) } else { check_private(&base) }.map(|()| base)
}

pub fn host() -> String {
    gethostname().unwrap_or_default().to_string_lossy().replace(['/', '@'], "-")
}

fn unique_name() -> String {
    format!("{}@{}-{:08x}", host(), std::process::id(), sys::random() as u32)
}

/// streamrun's place in the XDG base folder that `variable` names, and which is `in_home` by default.
pub fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from);
    let by_default = std::env::home_dir().map(|home| home.join(in_home));
    Some(named.into_iter().chain(by_default).find(|folder| folder.is_absolute())?.join("streamrun"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_owner_at_a_time() {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("out");
        let first = OwnedDir::beside(&target).unwrap();
        assert!(matches!(first, Claim::Owned(_)));
        assert!(matches!(OwnedDir::beside(&target).unwrap(), Claim::Busy));
        drop(first);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }

    #[test]
    fn what_was_set_aside_comes_back_if_nothing_replaced_it() {
        let parent = tempfile::tempdir().unwrap();
        let target = parent.path().join("out");
        fs::write(&target, "old").unwrap();
        let Claim::Owned(dir) = OwnedDir::beside(&target).unwrap() else { panic!("busy") };
        dir.set_aside(&target).unwrap();
        assert!(!target.exists());
        drop(dir);
        assert_eq!(fs::read_to_string(&target).unwrap(), "old");
    }
}
