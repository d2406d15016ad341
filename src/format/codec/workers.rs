//! Threads that compress pieces and give them back in order.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::deflate;
use super::names::Codec;
use super::packer::Packer;

/// One piece being compressed and one waiting keep a thread busy.
const PIECES_PER_THREAD: usize = 2;

/// A part of a stream, in both forms. Its buffers are used again for a later part.
#[derive(Default)]
pub struct Piece {
    pub plain: Vec<u8>,
    pub stored: Vec<u8>,
}

impl Piece {
    pub fn compress(&mut self, codec: Codec, packer: &mut Packer) -> io::Result<()> {
        self.stored.clear();
        match codec {
            Codec::Gzip | Codec::Deflate => deflate::compress_piece(&self.plain, &mut self.stored),
            _ => packer.compress(&self.plain, &mut self.stored),
        }
    }
}

/// The thread ends when this is dropped.
struct Worker {
    pieces: Sender<Piece>,
    results: Receiver<io::Result<Piece>>,
}

impl Worker {
    fn start(codec: Codec) -> io::Result<Self> {
        let (pieces, queue) = channel::<Piece>();
        let (done, results) = channel();
        thread::Builder::new().name("compress".into()).spawn(move || {
            let mut packer = Packer::new(codec);
            for mut piece in queue {
                if done.send(piece.compress(codec, &mut packer).map(|()| piece)).is_err() {
                    break;
                }
            }
        })?;
        Ok(Self { pieces, results })
    }
}

/// Deals pieces to threads in turn, starting each thread when it is first needed.
pub struct Workers {
    codec: Codec,
    threads: usize,
    started: Vec<Worker>,
    sent: usize,
    received: usize,
}

impl Workers {
    pub fn new(codec: Codec, threads: usize) -> Self {
        Self { codec, threads, started: Vec::new(), sent: 0, received: 0 }
    }

    pub fn is_full(&self) -> bool {
        (self.sent - self.received) / PIECES_PER_THREAD >= self.threads
    }

    pub fn send(&mut self, piece: Piece) -> io::Result<()> {
        let turn = self.sent % self.threads;
        if turn == self.started.len() {
            self.started.push(Worker::start(self.codec)?);
        }
        self.sent += 1;
        self.started[turn].pieces.send(piece).map_err(|_| stopped())
    }

    /// Waits for the oldest piece that is still out, if there is one.
    pub fn receive(&mut self) -> io::Result<Option<Piece>> {
        if self.received == self.sent {
            return Ok(None);
        }
        let turn = self.received % self.threads;
        self.received += 1;
        self.started[turn].results.recv().map_err(|_| stopped())?.map(Some)
    }
}

fn stopped() -> io::Error {
    io::Error::other("a compression thread stopped")
}
