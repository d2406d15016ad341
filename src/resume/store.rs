//! The folder of finished work.
//!
//! Each file appears by a rename and carries its checksum, so jobs share the folder without locks, and whatever
//! is damaged or missing is only a miss. A file's time says when it was last used.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::key::HashKey;
use crate::storage::{if_present, private_folder};

/// The subfolder that holds all of it. Its number is the format's version.
const SUBFOLDER: &str = "kept-1";
const DEFAULT_SIZE: u64 = 10 << 30;
const UNFINISHED: &str = "unfinished-";
/// An unfinished file that has not been written to for so long has lost its writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// Some bytes, named by their hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    hash: String,
    length: u64,
}

pub struct Store {
    dir: PathBuf,
    pub key: HashKey,
    size: u64,
    /// How much more this process may add.
    room: AtomicU64,
    may_be_too_large: AtomicBool,
}

impl Store {
    /// Where in `folder` it lies.
    pub fn place(folder: &Path) -> PathBuf {
        folder.join(SUBFOLDER)
    }

    pub fn open(folder: &Path, size: Option<u64>) -> io::Result<Self> {
        let dir = Self::place(folder);
        private_folder(&dir)?;
        let disk = rustix::fs::statvfs(&dir)?;
        let (may_be_too_large, size) = (size.is_some().into(), size.unwrap_or(DEFAULT_SIZE));
        // The job's own files may need the same disk.
        let room = size.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 2).into();
        Ok(Self { key: HashKey::of_folder(&dir)?, dir, size, room, may_be_too_large })
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let mut bytes = Vec::new();
        self.take_up(name)?.read_to_end(&mut bytes).ok()?;
        let (checksum, text) = bytes.split_first_chunk()?;
        serde_json::from_slice(text).ok().filter(|_| item_checksum(name, text) == *checksum)
    }

    pub fn write(&self, name: &str, item: &impl Serialize) -> io::Result<()> {
        let (text, mut writer) = (serde_json::to_vec(item)?, self.writer()?);
        writer.write_all(item_checksum(name, &text).as_bytes())?;
        writer.write_all(&text)?;
        writer.finish_as(name)
    }

    /// Gives `take` the items whose names start with `prefix`. Each is removed only afterwards, so a kill loses none.
    pub fn take_all<T: DeserializeOwned>(&self, prefix: &str, mut take: impl FnMut(T)) {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
        for name in names.iter().filter(|name| name.starts_with(prefix)) {
            if let Some(item) = self.read(name) {
                take(item);
                let _ = fs::remove_file(self.dir.join(name));
            }
        }
    }

    pub fn writer(&self) -> io::Result<StoreWriter<'_>> {
        let file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(&self.dir)?;
        let file = BufWriter::with_capacity(64 << 10, file);
        Ok(StoreWriter { store: self, file, hasher: blake3::Hasher::new() })
    }

    /// Whether it seems to be there, unread.
    pub fn has(&self, blob: &Blob) -> bool {
        self.take_up(&blob.hash)
            .and_then(|file| file.metadata().ok())
            .is_some_and(|file| file.len() == blob.length)
    }

    /// None unless all its bytes are right.
    pub fn open_blob(&self, blob: &Blob) -> Option<File> {
        let mut file = self.take_up(&blob.hash)?;
        let hash = blake3::Hasher::new().update_reader(&file).ok()?.finalize();
        (hash.to_hex().as_str() == blob.hash && file.rewind().is_ok()).then_some(file)
    }

    /// Stores all that is in `folder`, with copies for its links.
    pub fn pack(&self, folder: &Path) -> io::Result<Blob> {
        let mut archive = tar::Builder::new(self.writer()?);
        archive.append_dir_all("", folder)?;
        archive.into_inner()?.finish()
    }

    pub fn copy_from(&self, other: &Self, blob: &Blob) -> io::Result<()> {
        let mut writer = self.writer()?;
        io::copy(&mut File::open(other.dir.join(&blob.hash))?, &mut writer)?;
        writer.finish_as(&blob.hash)
    }

    /// Opens a file, and marks it as used.
    fn take_up(&self, name: &str) -> Option<File> {
        let file = File::open(self.dir.join(name)).ok()?;
        let _ = file.set_modified(SystemTime::now());
        Some(file)
    }

    /// Drops what was used longest ago, until the rest fits.
    pub fn trim(&self) {
        if !self.may_be_too_large.swap(false, Relaxed) {
            return;
        }
        let mut files = list(&self.dir).unwrap_or_default();
        files.sort_unstable_by_key(|file| file.used);
        let mut bytes: u64 = files.iter().map(|file| file.length).sum();
        for file in files.iter().filter(|file| !HashKey::is_its_file(&file.path)) {
            let is_abandoned = file.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
                && file.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(UNFINISHED));
            if (bytes > self.size || is_abandoned) && fs::remove_file(&file.path).is_ok() {
                bytes -= file.length;
            }
        }
    }
}

/// Undoes [`Store::pack`].
pub fn unpack(packed: File, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(io::BufReader::new(packed));
    archive.set_preserve_mtime(false);
    archive.unpack(folder)
}

fn item_checksum(name: &str, text: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(name.as_bytes()).update(text).finalize()
}

struct StoredFile {
    path: PathBuf,
    length: u64,
    used: SystemTime,
}

fn list(dir: &Path) -> io::Result<Vec<StoredFile>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if let Some(found) = if_present(entry.metadata())? {
            files.push(StoredFile { path: entry.path(), length: found.len(), used: found.modified()? });
        }
    }
    Ok(files)
}

/// Dropping it leaves nothing.
pub struct StoreWriter<'a> {
    store: &'a Store,
    file: BufWriter<NamedTempFile>,
    hasher: blake3::Hasher,
}

impl StoreWriter<'_> {
    pub fn finish(self) -> io::Result<Blob> {
        let blob = Blob { hash: self.hasher.finalize().to_string(), length: self.hasher.count() };
        self.finish_as(&blob.hash).map(|()| blob)
    }

    fn finish_as(self, name: &str) -> io::Result<()> {
        self.store.may_be_too_large.store(true, Relaxed);
        self.file.into_inner()?.persist(self.store.dir.join(name))?;
        Ok(())
    }
}

impl Write for StoreWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let take_room = |room: u64| room.checked_sub(bytes.len() as u64);
        if self.store.room.fetch_update(Relaxed, Relaxed, take_room).is_err() {
            return Err(io::Error::other("it would pass -resumeSize, or half of the disk's free space"));
        }
        self.hasher.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
