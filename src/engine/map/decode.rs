//! `-decode`: a command stands between a file's stored bytes and their reader.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::ops::Range;
use std::thread;

use crate::format::kind::{Kind, Schema};
use crate::format::record::RecordSink;
use crate::format::source::Source;
use crate::job::Chain;
use crate::messages::error::{Error, Result};
use crate::stage::StageEnv;
use crate::sys::grow_pipe;
use crate::sys::sync::{join, spawn};

const READ_SIZE: usize = 128 << 10;

/// Lets `read` take what `decoder` prints for all of `stored`. The decoder runs in `env`, on a thread of its own.
pub fn through(
    decoder: &Chain,
    env: StageEnv<'_>,
    stored: &dyn Source,
    read: impl FnOnce(&dyn Source) -> Result<u64>,
) -> Result<u64> {
    let (printed, forward) = io::pipe()?;
    grow_pipe(&forward, env.pipe_size());
    let decode = move || {
        let schema = Schema { key: Kind::Bytes, value: Kind::Bytes };
        env.run(decoder, schema, &mut |stdin| Ok(feed(stored, stdin)?), &mut Forward(forward))
    };
    thread::scope(|scope| {
        let decoding = spawn(scope, decode)?;
        let records = read(&Printed(printed));
        // A reader that fails cancels the decoder. One that is left with too little is not at fault.
        match (join(decoding), records) {
            (Ok(_), records) | (Err(Error::Cancelled), records @ Err(_)) => records,
            (Err(error), _) => Err(error),
        }
    })
}

fn feed(stored: &dyn Source, stdin: &mut dyn RecordSink) -> io::Result<u64> {
    let mut stored = BufReader::with_capacity(READ_SIZE, stored.open(0..u64::MAX)?);
    let mut stretches = 0;
    while let bytes @ [_, ..] = stored.fill_buf()? {
        let length = bytes.len();
        stdin.record(&[], bytes)?;
        stored.consume(length);
        stretches += 1;
    }
    Ok(stretches)
}

struct Forward(PipeWriter);

impl RecordSink for Forward {
    fn record(&mut self, _: &[u8], bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).map_err(|_| Error::Cancelled.into())
    }
}

/// Can be read only once, from its start.
struct Printed(PipeReader);

impl Source for Printed {
    fn open(&self, _: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(&self.0))
    }
}
