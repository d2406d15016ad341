//! Some neighbouring records of a run.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::held::Held;
use super::packed::Blocks;
use super::shared_file::SharedFile;
use crate::sys;

#[derive(Clone, Debug)]
pub enum RunStorage {
    Memory(Held),
    Scratch(Arc<File>),
    Shared(Arc<SharedFile>),
}

impl Default for RunStorage {
    fn default() -> Self {
        Self::Memory(Held::default())
    }
}

impl RunStorage {
    /// For a file.
    pub(super) fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Memory(_) => Err(io::ErrorKind::Unsupported.into()),
            Self::Scratch(file) => file.read_exact_at(buffer, offset),
            Self::Shared(file) => file.read_at(buffer, offset),
        }
    }

    /// Has the kernel read `range` in the background. A merge's own reads are too small and scattered for a disk.
    pub(super) fn read_ahead(&self, range: Range<u64>) {
        if let Self::Scratch(file) = self {
            sys::read_ahead(file, range);
        }
    }
}

/// The offset of a record every few kilobytes of a run, from which to search it. There may be none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<u64>", into = "Vec<u64>")]
pub struct Marks(pub(super) Arc<[u64]>);

impl From<Vec<u64>> for Marks {
    fn from(offsets: Vec<u64>) -> Self {
        Self(offsets.into())
    }
}

impl From<Marks> for Vec<u64> {
    fn from(marks: Marks) -> Self {
        marks.0.to_vec()
    }
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub(super) place: RunStorage,
    /// If it is compressed.
    pub(super) blocks: Option<Blocks>,
    pub(super) range: Range<u64>,
    pub(super) longest_record: usize,
    /// The whole run's. Only the process that cuts a partition needs them.
    pub(super) marks: Marks,
    /// Its bytes may be freed as they are read.
    pub(super) is_last_reading: bool,
}

impl Segment {
    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The records in `range`, whose ends must be those of records.
    pub(super) fn within(&self, range: Range<u64>) -> Self {
        Self { range, ..self.clone() }
    }

    /// The marks after its first record.
    pub(super) fn marks(&self) -> &[u64] {
        let all = &self.marks.0;
        let inside = &all[..all.partition_point(|mark| *mark < self.range.end)];
        &inside[inside.partition_point(|mark| *mark <= self.range.start)..]
    }
}
