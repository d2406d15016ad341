//! Reading a split's records.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::engine::context::JobContext;
use crate::engine::plan::{InputFile, Piece, Split, Watched};

use super::decode;
use crate::format::kind::Schema;
use crate::format::record::RecordSink;
use crate::format::source::Source;
use crate::messages::error::{Error, Result};
use crate::stage::{Holder, StageEnv};

/// So many files stay open to be checked once the stage has ended. It has surely read those before them.
const MOST_UNCHECKED: usize = 2;

/// What has been read for one mapper process.
#[derive(Default)]
pub struct ReadTally {
    pub records: u64,
    pub stored_bytes: u64,
    unchecked: VecDeque<(InputFile, Arc<dyn Source + Send>)>,
}

impl ReadTally {
    /// Opens a file, and notes that it is to be checked.
    pub fn open(&mut self, job: &JobContext, file: &InputFile) -> Result<Arc<dyn Source + Send>> {
        if let Some((_, source)) = self.unchecked.back().filter(|(last, _)| last == file) {
            return Ok(source.clone());
        }
        self.check_all_but(job, MOST_UNCHECKED - 1)?;
        let source = job.reading.about(file, || job.reading.open(file))?;
        self.unchecked.push_back((file.clone(), source.clone()));
        Ok(source)
    }

    pub fn check_unchanged(&mut self, job: &JobContext) -> Result<()> {
        self.check_all_but(job, 0)
    }

    fn check_all_but(&mut self, job: &JobContext, latest: usize) -> Result<()> {
        let mut earlier = self.unchecked.drain(..self.unchecked.len().saturating_sub(latest));
        earlier.try_for_each(|(file, source)| job.reading.about(&file, || source.check_unchanged()))
    }
}

/// Passes on all the records of `split`.
pub fn whole(
    job: &JobContext,
    split: &Split,
    env: &StageEnv<'_>,
    sink: &mut dyn RecordSink,
    tally: &mut ReadTally,
) -> Result<()> {
    split.pieces.iter().try_for_each(|piece| whole_piece(job, piece, env, sink, tally))
}

pub fn whole_piece(
    job: &JobContext,
    piece: &Piece,
    env: &StageEnv<'_>,
    sink: &mut dyn RecordSink,
    tally: &mut ReadTally,
) -> Result<()> {
    let source = tally.open(job, &piece.file)?;
    tally.records += read(job, piece, &*source, &|bytes| env.progress(bytes), env, sink)?;
    tally.stored_bytes += piece.length();
    Ok(())
}

/// Passes on the records of one piece, and returns how many there were.
pub fn read(
    job: &JobContext,
    piece: &Piece,
    source: &dyn Source,
    on_read: &(dyn Fn(u64) -> Result<()> + Sync),
    env: &StageEnv<'_>,
    sink: &mut dyn RecordSink,
) -> Result<u64> {
    let watched = Watched {
        source,
        on_read,
        on_long_record: &|length| env.make_room(Holder::Input, length),
        budget: &job.budget,
    };
    let records = match &job.settings.decoder {
        None => job.reading.read(piece, &watched, sink),
        Some(decoder) => {
            decode::through(decoder, env.beside(piece.file.show(&job.settings.paths)), &watched, |source| {
                let printed = Watched { source, on_read: &|_| env.progress(0), ..watched };
                job.reading.read(&piece.with_range(0..u64::MAX), &printed, sink)
            })
        }
    };
    env.make_room(Holder::Input, 0)?;
    records
}

/// The types of a split's records. Only SequenceFiles have their own.
pub fn schema(job: &JobContext, split: &Split) -> Result<Schema> {
    let (reader, reading) = (&job.settings.reader, &job.reading);
    if reader.format.schema().is_some() {
        return Ok(job.site.input_schema);
    }
    let of_piece = |piece: &Piece| reading.about(&piece.file, || reader.schema(&*reading.open(&piece.file)?));
    match &split.pieces.iter().map(of_piece).collect::<Result<Vec<_>>>()?[..] {
        [first, rest @ ..] if rest.iter().all(|other| other == first) => Ok(*first),
        _ => Err(Error::refused(format!(
            "{}: files of different types cannot be combined",
            split.show(&job.settings.paths)
        ))),
    }
}
