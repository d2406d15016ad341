//! What is at a path, as far as a stage can tell.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::storage::{RawPath, if_present, is_staging};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Access {
    Follow,
    /// A link at the path's end is not followed.
    NoFollow,
    List,
    /// Only where it leads counts, which stands as a link.
    Resolve,
}

/// Any change to a file changes this, unless it comes within a tick of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileStamp {
    pub identity: (u64, u64),
    pub length: u64,
    pub is_runnable: bool,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileStamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            identity: (file.dev(), file.ino()),
            length: file.len(),
            is_runnable: file.mode() & 0o111 != 0,
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    pub fn changed(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32)
    }

    /// Some file systems keep only seconds.
    pub fn has_fine_times(&self) -> bool {
        self.changed.1 != 0
    }
}

/// `F` stands for a regular file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PathState<F> {
    Missing,
    /// Asking failed with this error number.
    Failed(i32),
    File(F),
    Folder,
    /// Sorted. A folder's name ends with `/`, and a link's with `@`.
    Listing(Vec<RawPath>),
    Link(RawPath),
    /// A pipe, a socket or a device.
    Special,
}

impl PathState<FileStamp> {
    pub fn of(path: &Path, access: Access) -> Self {
        let look = || {
            let found = if access == Access::NoFollow { path.symlink_metadata()? } else { path.metadata()? };
            Ok(match found {
                _ if access == Access::Resolve => Self::Link(path.canonicalize()?.into()),
                _ if found.is_file() => Self::File(FileStamp::of(&found)),
                _ if found.is_symlink() => Self::Link(path.read_link()?.into()),
                _ if found.is_dir() && access == Access::List => Self::Listing(list(path)?),
                _ if found.is_dir() => Self::Folder,
                _ => Self::Special,
            })
        };
        if_present(look()).map_or_else(
            |error| Self::Failed(error.raw_os_error().unwrap_or_default()),
            |state| state.unwrap_or(Self::Missing),
        )
    }

    /// The same state, with something else to stand for a file.
    pub fn with_file<G>(self, convert: impl FnOnce(FileStamp) -> io::Result<G>) -> io::Result<PathState<G>> {
        Ok(match self {
            Self::File(stamp) => PathState::File(convert(stamp)?),
            Self::Missing => PathState::Missing,
            Self::Failed(number) => PathState::Failed(number),
            Self::Folder => PathState::Folder,
            Self::Listing(names) => PathState::Listing(names),
            Self::Link(target) => PathState::Link(target),
            Self::Special => PathState::Special,
        })
    }
}

fn list(folder: &Path) -> io::Result<Vec<RawPath>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (mut name, kind) = (entry.file_name(), entry.file_type()?);
        if !is_fleeting(name.as_ref()) {
            name.push(if kind.is_dir() { "/" } else { ["", "@"][usize::from(kind.is_symlink())] });
            names.push(RawPath::from(name));
        }
    }
    names.sort();
    Ok(names)
}

/// Whether a listing leaves out this name: Python's cache, a staged output, or an editor's temporary file.
pub fn is_fleeting(name: &Path) -> bool {
    let of_editor = matches!(
        name.as_os_str().as_encoded_bytes(),
        [b'.', .., b'.', b's', b'w', _] | [.., b'~'] | [b'#', .., b'#'] | [b'.', b'#', ..]
    );
    of_editor || name == "__pycache__" || is_staging(name.as_os_str())
}
