//! Opening a job's input files, and reading the records of a piece.

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::piece::{ALL_RECORDS, InputFile, Piece};
use crate::format::input::{NamedSource, Reader};
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::format::source::Source;
use crate::job::Settings;
use crate::messages::error::{Context, Result};
use crate::storage::{Stdin, Stores};

/// Looking for a record in this much of a remote or compressed file would cost more than it could save.
const SURELY_HAS_RECORDS: u64 = 1 << 20;

/// A job's way to its input.
#[derive(Clone)]
pub struct Reading {
    pub settings: Arc<Settings>,
    pub stores: Arc<Stores>,
    pub stdin: Option<Arc<Stdin>>,
}

impl Reading {
    pub fn open(&self, file: &InputFile) -> io::Result<Arc<dyn Source + Send>> {
        file.open(&self.stores, self.stdin.as_ref())
    }

    /// Names the file in an error that came of reading it.
    pub fn about<T>(&self, file: &InputFile, read: impl FnOnce() -> io::Result<T>) -> Result<T> {
        read().context(|| format!("cannot read {}", file.show(&self.settings.paths)))
    }

    /// As [`Self::about`], for a reader that goes by the name of `file`, whose bytes `source` holds.
    pub fn named<T>(
        &self,
        file: &InputFile,
        source: &dyn Source,
        read: impl FnOnce(NamedSource<'_>) -> io::Result<T>,
    ) -> Result<T> {
        let mut name = PathBuf::from(file.show(&self.settings.paths));
        if self.settings.decoder.is_some() {
            // Its ending says nothing of what the decoder prints.
            name.set_file_name("decoded");
        }
        self.about(file, || read(NamedSource::new(source, &name)))
    }

    pub fn reader(&self, is_verbatim: bool) -> Reader {
        Reader { is_verbatim: is_verbatim && self.settings.decoder.is_none(), ..self.settings.reader.clone() }
    }

    /// Passes on the records of `piece`, which `source` holds, and returns how many there were.
    pub fn read(&self, piece: &Piece, source: &dyn Source, sink: &mut dyn RecordSink) -> Result<u64> {
        let read = |sink: &mut dyn RecordSink| {
            self.named(&piece.file, source, |named| {
                self.reader(piece.is_verbatim).read(named, piece.range.clone(), sink)
            })
        };
        if piece.records == ALL_RECORDS {
            return read(sink);
        }
        let mut chosen = Chosen { wanted: piece.records.clone(), next: 0, sink };
        let ended = read(&mut chosen);
        if chosen.next < chosen.wanted.end {
            ended?;
        }
        Ok(chosen.next.min(chosen.wanted.end).saturating_sub(chosen.wanted.start))
    }

    pub fn has_records(&self, pieces: &[Piece]) -> Result<bool> {
        for piece in pieces {
            let source = self.about(&piece.file, || self.open(&piece.file))?;
            let is_dear = source.file().is_none() || !self.reads_small_ranges(piece, &*source)?;
            let first = Piece { records: 0..1, ..piece.clone() };
            if self.settings.decoder.is_some()
                || (is_dear && piece.length() >= SURELY_HAS_RECORDS)
                || self.read(&first, &*source, &mut Vec::new())? > 0
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The offset from which on `piece` may be cut at any byte, if it may be cut at one at all.
    pub fn cuttable_from(&self, piece: &Piece, source: &dyn Source) -> Result<Option<u64>> {
        if piece.records != ALL_RECORDS || piece.length() == 0 {
            return Ok(None);
        }
        self.named(&piece.file, source, |named| {
            self.reader(piece.is_verbatim).first_sound_cut(named, piece.range.clone())
        })
    }

    pub fn reads_small_ranges(&self, piece: &Piece, source: &dyn Source) -> Result<bool> {
        self.named(&piece.file, source, |named| Ok(self.settings.reader.reads_small_ranges(named)))
    }

    pub fn must_stay_whole(&self, piece: &Piece, source: &dyn Source) -> Result<bool> {
        self.named(&piece.file, source, |named| {
            self.reader(piece.is_verbatim).must_stay_whole(named, piece.range.clone())
        })
    }
}

/// Passes on the records with the `wanted` numbers, and then stops the reader with an error.
struct Chosen<'a> {
    wanted: Range<u64>,
    next: u64,
    sink: &'a mut dyn RecordSink,
}

impl Chosen<'_> {
    fn advance(&mut self, records: u64) -> io::Result<()> {
        self.next += records;
        if self.next < self.wanted.end { Ok(()) } else { Err(io::Error::other("enough has been read")) }
    }
}

impl RecordSink for Chosen<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.wanted.contains(&self.next) {
            self.sink.record(key, value)?;
        }
        self.advance(1)
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        let some = lines
            .some(self.wanted.start.saturating_sub(self.next)..self.wanted.end.saturating_sub(self.next));
        if some.count > 0 {
            self.sink.lines(&some)?;
        }
        self.advance(lines.count)
    }
}
