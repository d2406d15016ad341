//! Reading a local file as it was when it was listed.
//!
//! A file may grow meanwhile, as logs do, and is then read up to its listed length. Any other change fails the
//! job. Its times cannot tell an append from a longer rewrite, so a few stretches of its bytes are compared too.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use serde::{Deserialize, Serialize};

use crate::format::record::malformed;
use crate::format::source::Source;

const STRETCH: u64 = 1 << 10;
/// A large file has this many stretches compared, and a smaller one only its first and last.
const MOST_STRETCHES: u64 = 16;

/// What a file was like when it was listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileState {
    length: u64,
    modified: (i64, i64),
    changed: (i64, i64),
    sample: u64,
}

impl FileState {
    pub fn of(file: &File) -> io::Result<Self> {
        let found = file.metadata()?;
        let (length, (modified, changed)) = (found.len(), times(&found));
        Ok(Self { length, modified, changed, sample: sample(file, length)? })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    fn check(&self, file: &File) -> io::Result<()> {
        let now = file.metadata()?;
        let (modified, changed) = times(&now);
        // Files under /proc claim to be empty, and their times mean nothing.
        if self.length == 0 || (now.len(), modified, changed) == (self.length, self.modified, self.changed) {
            return Ok(());
        }
        let is_rewritten = now.len() == self.length && modified != self.modified;
        if now.len() < self.length || is_rewritten || sample(file, self.length)? != self.sample {
            return Err(has_changed());
        }
        Ok(())
    }
}

fn times(file: &Metadata) -> ((i64, i64), (i64, i64)) {
    ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()))
}

/// A digest of stretches spread over the first `length` bytes.
fn sample(file: &File, length: u64) -> io::Result<u64> {
    let stretches = if length <= STRETCH { 1 } else { (length >> 20).clamp(2, MOST_STRETCHES) };
    let (mut bytes, mut digest) = ([0; STRETCH as usize], blake3::Hasher::new());
    for index in 0..stretches {
        let offset = length.saturating_sub(STRETCH) * index / (stretches - 1).max(1);
        let count = file.read_at(&mut bytes[..STRETCH.min(length) as usize], offset)?;
        digest.update(&bytes[..count]);
    }
    Ok(u64::from_le_bytes(digest.finalize().as_bytes().as_chunks().0[0]))
}

fn has_changed() -> io::Error {
    malformed("it changed while the job ran")
}

pub struct LocalFile {
    file: File,
    listed: FileState,
}

impl LocalFile {
    pub fn new(file: File, listed: FileState) -> io::Result<Self> {
        listed.check(&file).map(|()| Self { file, listed })
    }
}

impl Source for LocalFile {
    fn length(&self) -> io::Result<u64> {
        Ok(self.listed.length)
    }

    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        let only_claims_to_be_empty = self.listed.length == 0 && self.file.metadata()?.len() == 0;
        let end = if only_claims_to_be_empty { u64::MAX } else { self.listed.length };
        Ok(Box::new(FileAt { file: &self.file, offset: wanted.start, end, listed: Some(&self.listed) }))
    }

    fn file(&self) -> Option<&File> {
        Some(&self.file)
    }

    fn check_unchanged(&self) -> io::Result<()> {
        self.listed.check(&self.file)
    }
}

/// For files of streamrun's own, which nobody changes.
impl Source for File {
    fn length(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(FileAt { file: self, offset: wanted.start, end: u64::MAX, listed: None }))
    }

    fn file(&self) -> Option<&File> {
        Some(self)
    }
}

/// Reads without moving the file's own position, so that threads can share it.
struct FileAt<'a> {
    file: &'a File,
    offset: u64,
    end: u64,
    listed: Option<&'a FileState>,
}

impl Read for FileAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.end.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        // Files under /sys end early without having changed.
        if let (0, Some(listed)) = (count, self.listed) {
            listed.check(self.file)?;
        }
        self.offset += count as u64;
        Ok(count)
    }
}
