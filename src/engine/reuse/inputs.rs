//! Hashes of what a chain is going to be fed.

use std::io::{self, BufWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;

use blake3::Hasher;

use crate::engine::context::JobContext;
use crate::engine::plan::{InputFile, Piece, Split, Watched};
use crate::engine::shuffle::{SortedInput, with_merger};
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::format::source::Source;
use crate::messages::error::{Error, Result};
use crate::resume::{Project, short_hash};
use crate::stage::FileStamp;
use crate::storage::Stamp;

/// None for a stream, which is never the same twice.
pub fn of_split(job: &JobContext, project: &Project, split: &Split) -> Result<Option<String>> {
    let mut hasher = Hasher::new();
    for piece in &split.pieces {
        let InputFile::Stored(location, stamp) = &piece.file else { return Ok(None) };
        let content = match stamp {
            Stamp::Remote { length, version } => format!("{length} {version}"),
            Stamp::Local(_) => of_local_piece(job, project, piece, stamp.length())?,
        };
        hasher.update(job.settings.uri(location).as_bytes());
        hasher.update(format!("\0{:?} {} {content}\0", piece.range, piece.is_verbatim).as_bytes());
    }
    Ok(Some(short_hash(&hasher)))
}

/// A split reads past its end, so it is known by its records. A whole file need not be decoded for that.
fn of_local_piece(job: &JobContext, project: &Project, piece: &Piece, listed_length: u64) -> Result<String> {
    let reading = &job.reading;
    let source = reading.about(&piece.file, || reading.open(&piece.file))?;
    let is_whole = piece.range.start == 0 && piece.range.end >= listed_length;
    let read = || {
        let on_read = |_| check_cancelled(job);
        let watched =
            Watched { source: &*source, on_read: &on_read, on_long_record: &|_| Ok(()), budget: &job.budget };
        let mut hasher = RecordHasher::new();
        if is_whole {
            reading
                .about(&piece.file, || io::copy(&mut watched.open(0..u64::MAX)?.by_ref(), &mut hasher.0))?;
        } else {
            reading.read(piece, &watched, &mut hasher)?;
        }
        reading.about(&piece.file, || source.check_unchanged())?;
        Ok::<_, Error>(hasher.finish()?)
    };
    let (Some(file), Some(name)) = (source.file(), piece.file.name()) else { return read() };
    let stamp = FileStamp::of(&file.metadata()?);
    // The stamp must be that of the bytes that will be read. A file under /proc has none.
    if stamp.length != listed_length || listed_length == 0 || source.check_unchanged().is_err() {
        return read();
    }
    if is_whole {
        return project.digests.content(name.path(), stamp).or_else(|_| read());
    }
    let question =
        format!("{:?} {:?} {:?}", piece.range, reading.reader(piece.is_verbatim), name.file_name());
    project.digests.answer(name.path(), stamp, &question, read).or_else(|_| read())
}

/// The same for the same records, however they were counted and stored in runs.
pub fn of_partition(job: &JobContext, input: SortedInput) -> Result<String> {
    with_merger(input, job.budget.share(), 1, &|| check_cancelled(job), |merger| {
        let (mut hasher, mut key, mut value, mut times) = (RecordHasher::new(), Vec::new(), Vec::new(), 0);
        while let Some((record, _)) = merger.peek() {
            if record.key() != key || record.value() != value {
                if times > 0 {
                    hasher.repeated(&key, &value, times)?;
                }
                record.key().clone_into(&mut key);
                record.value().clone_into(&mut value);
                times = 0;
            }
            times += record.count();
            merger.pop()?;
        }
        hasher.repeated(&key, &value, times)?;
        check_cancelled(job)?;
        Ok(hasher.finish()?)
    })
}

fn check_cancelled(job: &JobContext) -> Result<()> {
    if job.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
}

struct RecordHasher(BufWriter<Hasher>);

impl RecordHasher {
    fn new() -> Self {
        Self(BufWriter::with_capacity(64 << 10, Hasher::new()))
    }

    fn finish(mut self) -> io::Result<String> {
        self.0.flush().map(|()| short_hash(self.0.get_ref()))
    }
}

impl RecordSink for RecordHasher {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.repeated(key, value, 1)
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        let lengths = (key.len() as u64) << 32 | value.len() as u64;
        self.0.write_all([lengths, times].map(u64::to_le_bytes).as_flattened())?;
        self.0.write_all(key)?;
        self.0.write_all(value)
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.0.write_all(lines.bytes)
    }
}
