//! Writing a compressed stream as pieces of a fixed size, so that several threads can share the work.

use std::io::{self, Write};
use std::mem;

use super::deflate::Envelope;
use super::names::Codec;
use super::packer::Packer;
use super::workers::{Piece, Workers};

/// A compressed stream that must be closed.
pub trait Compressor: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub fn piece_size(codec: Codec) -> usize {
    match codec {
        Codec::Gzip | Codec::Deflate | Codec::Snappy | Codec::Lz4 => 512 << 10,
        // One block of 900 kB, with room for the run-length step to add a little.
        Codec::Bzip2 => 880_000,
        Codec::Zstd => 1 << 20,
        Codec::Xz => 2 << 20,
    }
}

/// gzip and zlib pieces are joined into one member. Those of other codecs are whole streams.
pub struct PieceWriter<'a> {
    codec: Codec,
    file: Box<dyn Write + Send + 'a>,
    envelope: Option<Envelope>,
    packer: Packer,
    workers: Option<Workers>,
    piece: Piece,
    started: bool,
}

impl<'a> PieceWriter<'a> {
    pub fn new(codec: Codec, file: Box<dyn Write + Send + 'a>, threads: usize) -> Self {
        Self {
            codec,
            file,
            envelope: Envelope::of(codec),
            packer: Packer::new(codec),
            workers: (threads > 1).then(|| Workers::new(codec, threads)),
            piece: Piece::default(),
            started: false,
        }
    }

    fn end_piece(&mut self) -> io::Result<()> {
        if let Some(envelope) = &mut self.envelope {
            if !self.started {
                self.file.write_all(envelope.header())?;
            }
            envelope.update(&self.piece.plain);
        }
        self.started = true;
        if let Some(workers) = &mut self.workers {
            workers.send(mem::take(&mut self.piece))?;
            if workers.is_full() {
                self.piece = workers.receive()?.unwrap_or_default();
            }
        } else {
            self.piece.compress(self.codec, &mut self.packer)?;
        }
        self.piece.plain.clear();
        self.file.write_all(&self.piece.stored)
    }
}

impl Write for PieceWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = piece_size(self.codec);
        // A full piece waits for more input, so the last piece is never empty.
        if self.piece.plain.len() == size && !bytes.is_empty() {
            self.end_piece()?;
        }
        let count = bytes.len().min(size - self.piece.plain.len());
        self.piece.plain.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Does not end a piece, which would make the output depend on when it is called.
    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Compressor for PieceWriter<'_> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.started {
            self.workers = None;
        }
        self.end_piece()?;
        if let Some(workers) = &mut self.workers {
            while let Some(piece) = workers.receive()? {
                self.file.write_all(&piece.stored)?;
            }
        }
        if let Some(envelope) = &self.envelope {
            envelope.close(&mut self.file)?;
        }
        self.file.flush()
    }
}
