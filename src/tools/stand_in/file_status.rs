//! What the file commands know of a file or folder, whether it is on this machine or on a store.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use cap_std::fs::{Metadata, MetadataExt};
use jiff::Timestamp;
use nix::unistd::{getegid, geteuid};

use crate::storage::remote::RemoteEntry;
use crate::storage::{CanonicalLocation, Location};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    /// A pipe, a device, or a link that leads nowhere.
    Special,
}

/// What is the same for all the names of one file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileId {
    Inode(u64, u64),
    Stored(CanonicalLocation),
}

#[derive(Clone)]
pub struct FileStatus {
    pub id: FileId,
    pub kind: FileKind,
    /// A folder's is 0, as on HDFS.
    pub size: u64,
    /// The nine rights and the sticky bit.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub modified: Timestamp,
    pub accessed: Timestamp,
    /// A store's name for this content.
    pub version: String,
}

impl FileStatus {
    pub fn local(metadata: &Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Folder,
            _ => FileKind::Special,
        };
        let time = |seconds, nanos: i64| Timestamp::new(seconds, nanos as i32).unwrap_or_default();
        Self {
            id: FileId::Inode(metadata.dev(), metadata.ino()),
            kind,
            size: if kind == FileKind::File { metadata.len() } else { 0 },
            mode: metadata.mode() & 0o1777,
            uid: metadata.uid(),
            gid: metadata.gid(),
            modified: time(metadata.mtime(), metadata.mtime_nsec()),
            accessed: time(metadata.atime(), metadata.atime_nsec()),
            version: String::new(),
        }
    }

    pub fn of(file: &File) -> io::Result<Self> {
        Ok(Self::local(&Metadata::from_file(file)?))
    }

    /// As in Hadoop, an object seems to be the user's own, and open to all.
    pub fn stored(location: &Location, entry: RemoteEntry) -> Self {
        let modified = Timestamp::from_millisecond(entry.modified).unwrap_or_default();
        Self {
            id: FileId::Stored(location.canonical()),
            kind: if entry.is_dir { FileKind::Folder } else { FileKind::File },
            size: entry.length,
            mode: if entry.is_dir { 0o777 } else { 0o666 },
            uid: geteuid().as_raw(),
            gid: getegid().as_raw(),
            modified,
            accessed: modified,
            version: entry.version,
        }
    }

    pub fn is_stdout(&self) -> bool {
        let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|out| Self::of(&out.into()));
        stdout.is_ok_and(|stdout| stdout.id == self.id)
    }
}
