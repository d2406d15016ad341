//! Reading a compressed stream. Once it has proved long and a core is idle, the decoder moves to a thread of its own.
//!
//! The stored bytes stay with the reader, which sends that thread a piece whenever it has taken one.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::thread;

use super::decoder::{Decoder, reading};
use super::names::{Codec, READ_SIZE};
use crate::format::source::Source;

const WORTH_A_THREAD: u64 = 2 << 20;
const PLAIN_PIECE: usize = 256 << 10;
/// So many pieces may be on their way in each direction.
const IN_FLIGHT: usize = 8;

type Stored<'a> = BufReader<Box<dyn Read + Send + 'a>>;

pub struct Unpacker<'a> {
    source: &'a dyn Source,
    stored: Stored<'a>,
    /// Until it moves.
    decoder: Option<Box<Decoder>>,
    helper: Option<Helper>,
    given: u64,
}

impl<'a> Unpacker<'a> {
    /// `stored` reads `source`.
    pub fn new(codec: Codec, stored: Box<dyn Read + Send + 'a>, source: &'a dyn Source) -> io::Result<Self> {
        let stored = BufReader::with_capacity(READ_SIZE, stored);
        Ok(Self { source, stored, decoder: Some(Decoder::new(codec)?.into()), helper: None, given: 0 })
    }
}

impl Read for Unpacker<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let may_move = |_: &mut Box<Decoder>| self.given >= WORTH_A_THREAD && self.source.spare_threads() > 0;
        if let Some(decoder) = self.decoder.take_if(may_move) {
            match Helper::start(decoder) {
                Ok(helper) => self.helper = Some(helper),
                Err(decoder) => (self.decoder, self.given) = (Some(decoder), 0),
            }
        }
        let count = match (&mut self.decoder, &mut self.helper) {
            (Some(decoder), _) => reading(&mut **decoder, &mut self.stored).read(out)?,
            (None, Some(helper)) => helper.read(&mut self.stored, out)?,
            (None, None) => unreachable!("the decoder is in one place or the other"),
        };
        self.given += count as u64;
        Ok(count)
    }
}

enum News {
    Hungry,
    /// Empty at the end.
    Plain(io::Result<Vec<u8>>),
}

/// The thread ends when this is dropped.
struct Helper {
    /// A piece is empty at the end.
    stored: Sender<Vec<u8>>,
    owed: usize,
    news: Receiver<News>,
    plain: Cursor<Vec<u8>>,
}

impl Helper {
    /// Gives the decoder back if no thread is to be had.
    fn start(decoder: Box<Decoder>) -> Result<Self, Box<Decoder>> {
        let ((stored, pieces), (tell, news)) = (channel(), sync_channel(IN_FLIGHT));
        let (hand_over, handed) = channel::<Box<Decoder>>();
        let unpack = move || {
            let supply = Supply { pieces, tell: tell.clone(), piece: Cursor::default() };
            let mut stream = reading(handed.recv().ok()?, BufReader::with_capacity(READ_SIZE, supply));
            loop {
                let mut plain = vec![0; PLAIN_PIECE];
                let read = stream.read(&mut plain).map(|count| plain.truncate(count));
                tell.send(News::Plain(read.map(|()| plain))).ok()?;
            }
        };
        if thread::Builder::new().spawn::<_, Option<()>>(unpack).is_err() {
            return Err(decoder);
        }
        hand_over.send(decoder).map_err(|unsent| unsent.0)?;
        Ok(Self { stored, owed: IN_FLIGHT, news, plain: Cursor::default() })
    }

    fn read(&mut self, stored: &mut Stored<'_>, out: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() {
            while self.owed > 0 {
                let piece = stored.fill_buf()?.to_vec();
                stored.consume(piece.len());
                self.stored.send(piece).map_err(|_| stopped())?;
                self.owed -= 1;
            }
            match self.news.recv().map_err(|_| stopped())? {
                News::Hungry => self.owed += 1,
                News::Plain(plain) => {
                    self.plain = Cursor::new(plain?);
                    break;
                }
            }
        }
        self.plain.read(out)
    }
}

/// The stored bytes, as the thread gets them.
struct Supply {
    pieces: Receiver<Vec<u8>>,
    tell: SyncSender<News>,
    piece: Cursor<Vec<u8>>,
}

impl Read for Supply {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() {
            self.piece = Cursor::new(self.pieces.recv().map_err(|_| stopped())?);
            self.tell.send(News::Hungry).map_err(|_| stopped())?;
        }
        self.piece.read(out)
    }
}

fn stopped() -> io::Error {
    io::Error::other("the thread that unpacks it has stopped")
}
