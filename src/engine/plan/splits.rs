//! From files to splits, and from splits to tasks.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::format::codec::Codec;
use crate::format::kind::Schema;
use crate::format::source::Source;
use crate::job::Settings;
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Location, Paths, Stamp, Stdin, Stores};

/// Each split costs a process, so more than this is surely a mistake in the split size.
const MAX_SPLITS: u64 = 10_000_000;
const MAX_BATCH: usize = 256;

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

    pub fn codec(&self) -> io::Result<Option<Codec>> {
        self.name().map_or(Ok(None), |name| Codec::of_file(name.file_name().as_bytes()))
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

/// A range of a file's stored bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub file: InputFile,
    pub range: Range<u64>,
}

/// What one mapper process reads: one piece, or several if small files are combined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    pub index: usize,
    pub pieces: Vec<Piece>,
}

impl Split {
    pub fn length(&self) -> u64 {
        self.pieces
            .iter()
            .filter(|piece| piece.range.end < u64::MAX)
            .map(|piece| piece.range.end - piece.range.start)
            .sum()
    }

    pub fn show(&self, paths: &Paths) -> String {
        match &self.pieces[..] {
            [] => String::new(),
            [piece] if piece.range.end == u64::MAX => piece.file.show(paths),
            [Piece { file, range }] => {
                format!("{}, bytes {} to {}", file.show(paths), range.start, range.end)
            }
            [first, .., last] => {
                format!(
                    "{} files, {} to {}",
                    self.pieces.len(),
                    first.file.show(paths),
                    last.file.show(paths)
                )
            }
        }
    }
}

/// Cuts files of the given lengths into splits. Also returns the types of their records, if there is a file.
pub fn split_files(
    settings: &Settings,
    files: Vec<(InputFile, u64)>,
    open: &(dyn Fn(&InputFile) -> io::Result<Arc<dyn Source + Send>> + Sync),
) -> Result<(Vec<Split>, Option<Schema>)> {
    if files.iter().map(|(_, length)| length / settings.split_size).sum::<u64>() > MAX_SPLITS {
        return Err(Error::refused(
            "the input makes more than the limit of 10,000,000 splits; raise -splitSize",
        ));
    }
    let mut splits: Vec<Split> = Vec::new();
    let mut last_length = 0;
    let mut schemas = None;
    for (file, length) in files {
        let source = OpenedOnUse { open: &|| open(&file), source: OnceLock::new() };
        let action = || format!("cannot read {}", file.show(&settings.paths));
        let ranges = file
            .codec()
            .and_then(|codec| settings.reader.splits(&source, codec, length, settings.split_size));
        let (ranges, schema) = (ranges.context(action)?, settings.reader.schema(&source).context(action)?);
        let first = *schemas.get_or_insert(schema);
        if first != schema && settings.map.processes().next().is_none() {
            return Err(Error::refused(format!(
                "{}: its types, {schema:?}, are not the first file's, {first:?}",
                action()
            )));
        }
        for range in ranges {
            // Files under /proc, and on some FUSE mounts, only claim to be empty.
            let may_hold_more = length == 0 && matches!(file, InputFile::Stored(Location::Local(_), _));
            let length = range.end - range.start;
            let piece = Piece { file: file.clone(), range: if may_hold_more { 0..u64::MAX } else { range } };
            match splits.last_mut() {
                Some(last) if settings.combine_files && last_length < settings.split_size => {
                    last.pieces.push(piece);
                    last_length += length;
                }
                _ => {
                    splits.push(Split { index: splits.len(), pieces: vec![piece] });
                    last_length = length;
                }
            }
        }
    }
    Ok((splits, schemas))
}

/// Most files are planned without being opened.
struct OpenedOnUse<'a> {
    open: &'a (dyn Fn() -> io::Result<Arc<dyn Source + Send>> + Sync),
    source: OnceLock<Arc<dyn Source + Send>>,
}

impl Source for OpenedOnUse<'_> {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        match self.source.get() {
            Some(source) => source.open(wanted),
            None => (self.open)().and_then(|source| self.source.get_or_init(|| source).open(wanted)),
        }
    }
}

/// The splits of a pipe, as they arrive. They are the ones that a file with its content would have.
pub fn pipe_splits(stdin: Arc<Stdin>, size: u64) -> impl Iterator<Item = Result<Split>> + Send {
    let mut next = Some(0u64);
    (0..).map_while(move |index| {
        let start = next.take()?;
        let longest = start.saturating_add(size).saturating_add(size / 10);
        Some(stdin.fill_to(longest.saturating_add(1)).map(|filled| {
            next = (filled > longest).then(|| start + size);
            Split {
                index,
                pieces: vec![Piece { file: InputFile::Stdin, range: start..next.unwrap_or(filled) }],
            }
        }))
    })
}

/// Groups neighbouring small splits into tasks. Each split still gets a mapper process of its own,
/// but they share a sort buffer, which makes for fewer runs and fewer starts of the combiner.
pub fn batches(settings: &Settings, splits: Vec<Split>, workers: usize) -> Vec<Vec<Split>> {
    // A failed attempt cannot be taken back out of a shared buffer.
    let may_rerun = settings.map_attempts > 1 || settings.job.skip_bad.is_some();
    // What a combiner sees must not depend on the machine.
    let least_tasks = if settings.combine.is_some() { 32 } else { 8 * workers };
    let most_splits =
        if may_rerun || settings.reducers == 0 { 1 } else { (splits.len() / least_tasks).min(MAX_BATCH) };
    let mut batches: Vec<Vec<Split>> = Vec::new();
    let mut bytes = 0;
    for split in splits {
        bytes += split.length();
        match batches.last_mut() {
            Some(last) if last.len() < most_splits && bytes <= settings.split_size => last.push(split),
            _ => {
                bytes = split.length();
                batches.push(vec![split]);
            }
        }
    }
    batches
}
