//! Reading a split's records.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use crate::engine::plan::{Piece, Split};
use crate::engine::task::JobContext;
use crate::format::input::InputFormat;
use crate::format::kind::Schema;
use crate::format::record::RecordSink;
use crate::format::source::Source;
use crate::messages::error::{Context, Error, Result};
use crate::stage::StageEnv;

/// Passes on the records of one piece, and returns how many there were.
pub fn read_piece(
    job: &JobContext,
    piece: &Piece,
    stages: &StageEnv<'_>,
    sink: &mut dyn RecordSink,
) -> Result<u64> {
    let read = |sink| {
        let source = piece.file.open(&job.stores, job.stdin.as_ref())?;
        job.settings.reader.read(
            &Metered { source: &*source, stages },
            piece.file.codec()?,
            piece.range.clone(),
            sink,
        )
    };
    read(sink).context(|| format!("cannot read {}", piece.file.show(&job.settings.paths)))
}

/// The types of a split's records. Only SequenceFiles have their own.
pub fn schema(job: &JobContext, split: &Split) -> Result<Schema> {
    let reader = &job.settings.reader;
    if !matches!(reader.format, InputFormat::Sequence { as_text: false } | InputFormat::Auto) {
        return Ok(job.input_schema);
    }
    let schemas = split.pieces.iter().map(|piece| {
        let schema =
            piece.file.open(&job.stores, job.stdin.as_ref()).and_then(|source| reader.schema(&*source));
        schema.context(|| format!("cannot read {}", piece.file.show(&job.settings.paths)))
    });
    match &schemas.collect::<Result<Vec<_>>>()?[..] {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok(*first),
        _ => Err(Error::refused(format!(
            "{}: files of different types cannot be combined",
            split.show(&job.settings.paths)
        ))),
    }
}

/// Reports progress as stored bytes are read.
struct Metered<'a, T> {
    source: T,
    stages: &'a StageEnv<'a>,
}

impl Source for Metered<'_, &(dyn Source + Send)> {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(Metered { source: self.source.open(wanted)?, stages: self.stages }))
    }

    fn file(&self) -> Option<&File> {
        self.source.file()
    }
}

impl<T: Read> Read for Metered<'_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.stages.progress(count as u64)?;
        Ok(count)
    }
}
