//! Reads a remote file in pieces, a few of them ahead of the caller.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use tokio_util::task::AbortOnDropHandle;

use super::runtime;

const PIECE: u64 = 4 << 20;
const PIECES_AHEAD: usize = 3;
/// Past the wanted range a caller usually needs only the rest of one record, so pieces start small there.
const FIRST_TAIL_PIECE: u64 = 64 << 10;

/// One version of one file.
pub trait Fetch: Clone + Send + 'static {
    /// The bytes of a range that is within the file and not empty. It `may_be_last` that the reader wants.
    fn fetch(self, range: Range<u64>, may_be_last: bool) -> impl Future<Output = io::Result<Bytes>> + Send;
}

pub fn changed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the file changed while it was being read")
}

pub fn open(source: impl Fetch, length: u64, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
    if wanted.start > length {
        let message = format!("the file has shrunk: it ends at byte {length}, before byte {}", wanted.start);
        return Err(io::Error::new(ErrorKind::UnexpectedEof, message));
    }
    let mut reader = PieceReader {
        source,
        unrequested: wanted.start..length,
        wanted_end: wanted.end.clamp(wanted.start, length),
        tail_piece: FIRST_TAIL_PIECE,
        requests: VecDeque::new(),
        current: Bytes::new(),
    };
    reader.read_ahead()?;
    Ok(Box::new(reader))
}

struct PieceReader<S> {
    source: S,
    unrequested: Range<u64>,
    wanted_end: u64,
    tail_piece: u64,
    requests: VecDeque<(Range<u64>, AbortOnDropHandle<io::Result<Bytes>>)>,
    current: Bytes,
}

impl<S: Fetch> PieceReader<S> {
    fn request(&mut self, size: u64) -> io::Result<()> {
        let Range { start, end } = self.unrequested;
        let range = start..start + size.min(end - start);
        let task =
            runtime::handle()?.spawn(self.source.clone().fetch(range.clone(), range.end >= self.wanted_end));
        self.unrequested.start = range.end;
        self.requests.push_back((range, AbortOnDropHandle::new(task)));
        Ok(())
    }

    fn read_ahead(&mut self) -> io::Result<()> {
        while self.requests.len() < PIECES_AHEAD && self.unrequested.start < self.wanted_end {
            let left = self.wanted_end - self.unrequested.start;
            self.request(if left > PIECE { PIECE } else { left + FIRST_TAIL_PIECE })?;
        }
        Ok(())
    }

    /// Empty at the end of the file.
    fn next_piece(&mut self) -> io::Result<Bytes> {
        if self.requests.is_empty() && !self.unrequested.is_empty() {
            self.tail_piece = PIECE.min(self.tail_piece * 2);
            self.request(self.tail_piece)?;
        }
        let Some((range, task)) = self.requests.pop_front() else { return Ok(Bytes::new()) };
        let piece = runtime::block_on(async {
            let piece = task.await??;
            if piece.len() as u64 == range.end - range.start { Ok(piece) } else { Err(changed()) }
        });
        if piece.is_ok() {
            self.read_ahead()?;
        } else {
            // Another read must ask for this piece again, not skip it.
            self.requests.clear();
            self.unrequested.start = range.start;
        }
        piece
    }
}

impl<S: Fetch> Read for PieceReader<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.is_empty() {
            self.current = Bytes::new(); // Frees the spent piece before the next one is requested.
            self.current = self.next_piece()?;
        }
        let count = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}
