//! Input files, and the pieces of them that mappers read.

use std::fs::File;
use std::io;
use std::ops::Range;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::source::Source;
use crate::storage::{Location, Paths, Stamp, Stdin, Stores};

/// The records of a piece that has not been cut by their count.
pub const ALL_RECORDS: Range<u64> = 0..u64::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputFile {
    Stdin,
    Stored(Location, Stamp),
    /// A stream that was saved to `copy`, so that it can be read again. `name` is None for stdin.
    Saved {
        name: Option<Location>,
        copy: Location,
    },
}

impl InputFile {
    /// What the user calls it; None for stdin.
    pub fn name(&self) -> Option<&Location> {
        match self {
            Self::Stdin => None,
            Self::Stored(location, _) => Some(location),
            Self::Saved { name, .. } => name.as_ref(),
        }
    }

    pub fn show(&self, paths: &Paths) -> String {
        self.name().map_or_else(|| "stdin".into(), |name| paths.show(name))
    }

    pub fn open(&self, stores: &Stores, stdin: Option<&Arc<Stdin>>) -> io::Result<Arc<dyn Source + Send>> {
        match (self, stdin) {
            (Self::Stored(location, stamp), _) => stores.source(location, stamp).map(Arc::from),
            (Self::Saved { copy, .. }, _) => Ok(Arc::new(File::open(copy.path())?)),
            (Self::Stdin, Some(stdin)) => Ok(stdin.clone()),
            (Self::Stdin, None) => Err(io::Error::other("it is not open in this process")),
        }
    }
}

/// A split's number in its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SplitId(pub usize);

/// A range of a file's stored bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub split: SplitId,
    pub file: InputFile,
    pub range: Range<u64>,
    /// Which of that range's records, for what cannot be cut at a byte.
    pub records: Range<u64>,
    /// It is the output of an earlier job of the same flow.
    pub is_verbatim: bool,
}

impl Piece {
    pub fn new(split: SplitId, file: InputFile, range: Range<u64>) -> Self {
        Self { split, file, range, records: ALL_RECORDS, is_verbatim: false }
    }

    /// Zero for a file that may hold more than it claims.
    pub fn length(&self) -> u64 {
        if self.range.end == u64::MAX { 0 } else { self.range.end - self.range.start }
    }

    pub fn with_range(&self, range: Range<u64>) -> Self {
        Self { range, records: ALL_RECORDS, ..self.clone() }
    }

    /// Whether `next` goes on where this ends.
    pub fn runs_into(&self, next: &Self) -> bool {
        self.file == next.file && self.range.end == next.range.start && next.range.start > 0
    }
}

/// What one mapper process reads. It starts as one piece, or as several if small files are combined. Under
/// `-parallel` it may be joined with its neighbours, and cut.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// Never empty.
    pub pieces: Vec<Piece>,
}

impl Split {
    pub fn id(&self) -> SplitId {
        self.pieces[0].split
    }

    pub fn length(&self) -> u64 {
        self.pieces.iter().map(Piece::length).sum()
    }

    /// None if it has several.
    pub fn only_file(&self) -> Option<&InputFile> {
        self.pieces.is_sorted_by(|one, next| one.runs_into(next)).then_some(&self.pieces[0].file)
    }

    pub fn show(&self, paths: &Paths) -> String {
        let (first, last) = (&self.pieces[0], &self.pieces[self.pieces.len() - 1]);
        let name = first.file.show(paths);
        if self.only_file().is_none() {
            return format!("{} files, {name} to {}", self.pieces.len(), last.file.show(paths));
        }
        let bytes = match last.range.end {
            u64::MAX => name,
            end => format!("{name}, bytes {} to {end}", first.range.start),
        };
        match first.records {
            Range { start: 0, end: u64::MAX } => bytes,
            Range { start, end: u64::MAX } => format!("{bytes}, records {} to the last", start + 1),
            Range { start, end } => format!("{bytes}, records {} to {end}", start + 1),
        }
    }
}
