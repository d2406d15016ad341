//! Writing a SequenceFile.

use std::io::{self, Write};
use std::{panic, thread};

use super::column::Column;
use super::header::{Compression, Header, Layout, SYNC_ESCAPE};

use crate::format::codec::{Codec, Packer};
use crate::format::kind::Schema;
use crate::format::kind::writable::{java_length, write_vint};
use crate::format::record::RecordSink;

/// The bytes of records between two sync markers.
const SYNC_INTERVAL: usize = 100 << 10;
/// The bytes of keys and values that close a batch, and so a block.
const BLOCK_SIZE: usize = 1_000_000;

pub struct Writer<'a> {
    file: Box<dyn Write + Send + 'a>,
    header: Header,
    wrote_header: bool,
    /// Each is filled in turn, and then all are packed at once, on a thread each.
    batches: Vec<Batch>,
    filling: usize,
    threads: usize,
}

impl<'a> Writer<'a> {
    /// Without a codec nothing is compressed.
    pub fn new(
        file: Box<dyn Write + Send + 'a>,
        schema: Schema,
        compression: Compression,
        codec: Option<Codec>,
        threads: usize,
    ) -> Self {
        let layout = match (compression, codec) {
            (Compression::Record, Some(codec)) => Layout::Records(Some(codec)),
            (Compression::Block, Some(codec)) => Layout::Blocks(codec),
            _ => Layout::Records(None),
        };
        let header = Header { schema, layout, sync: [0; 16] };
        let threads = if layout.codec().is_some() { threads.max(1) } else { 1 };
        Self { file, header, wrote_header: false, batches: vec![Batch::default()], filling: 0, threads }
    }

    pub fn close(mut self) -> io::Result<()> {
        self.write_batches()?;
        self.file.flush()
    }

    fn next_batch(&mut self) -> io::Result<()> {
        if self.filling + 1 == self.threads {
            return self.write_batches();
        }
        self.filling += 1;
        if self.filling == self.batches.len() {
            self.batches.push(Batch::default());
        }
        Ok(())
    }

    /// Hadoop draws the sync marker at random. A hash of the first records gives the same bytes on each
    /// run, and still differs from the marker of any SequenceFile that is stored inside this one.
    fn write_header(&mut self) -> io::Result<()> {
        let Batch { keys, values, .. } = &self.batches[0];
        blake3::Hasher::new()
            .update(&keys.data)
            .update(&values.data)
            .finalize_xof()
            .fill(&mut self.header.sync);
        self.wrote_header = true;
        self.file.write_all(&self.header.to_bytes()?)
    }

    fn write_batches(&mut self) -> io::Result<()> {
        if !self.wrote_header {
            self.write_header()?;
        }
        let header = &self.header;
        thread::scope(|scope| {
            let mut batches = self.batches.iter_mut().filter(|batch| batch.records > 0);
            let own = batches.next();
            let others = batches
                .map(|batch| thread::Builder::new().spawn_scoped(scope, || batch.pack(header)))
                .collect::<io::Result<Vec<_>>>()?;
            if let Some(batch) = own {
                self.file.write_all(batch.pack(header)?)?;
            }
            others.into_iter().try_for_each(|other| {
                self.file.write_all(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?)
            })
        })?;
        self.filling = 0;
        Ok(())
    }
}

impl RecordSink for Writer<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let batch = &mut self.batches[self.filling];
        batch.keys.push(self.header.schema.key, key)?;
        batch.values.push(self.header.schema.value, value)?;
        batch.records += 1;
        // The count bounds the lengths of records that take no bytes.
        let size = batch.keys.data.len() + batch.values.data.len();
        if size.max(batch.records) >= BLOCK_SIZE { self.next_batch() } else { Ok(()) }
    }
}

/// Records on their way to the file.
#[derive(Default)]
struct Batch {
    records: usize,
    keys: Column,
    values: Column,
    packer: Option<Packer>,
    packed: Vec<u8>,
}

impl Batch {
    /// Empties the batch, and returns its bytes as the file has them.
    fn pack(&mut self, header: &Header) -> io::Result<&[u8]> {
        let mut packer = header.layout.codec().map(|codec| self.packer.get_or_insert_with(|| codec.packer()));
        let out = &mut self.packed;
        let sync = |out: &mut Vec<u8>| {
            out.extend_from_slice(&SYNC_ESCAPE);
            out.extend_from_slice(&header.sync);
            out.len()
        };
        out.clear();
        let mut last_sync = sync(out);
        if let (Layout::Blocks(_), Some(packer)) = (header.layout, &mut packer) {
            write_vint(self.records as i64, out);
            let mut stream = Vec::new();
            for plain in [&self.keys.lengths, &self.keys.data, &self.values.lengths, &self.values.data] {
                stream.clear();
                packer.compress(plain, &mut stream)?;
                write_vint(java_length(stream.len())?.into(), out);
                out.extend_from_slice(&stream);
            }
        } else {
            for (key, value) in self.keys.items().zip(self.values.items()) {
                if out.len() - last_sync >= SYNC_INTERVAL {
                    last_sync = sync(out);
                }
                let start = out.len();
                out.extend_from_slice(&[0; 4]);
                out.extend_from_slice(&java_length(key.len())?.to_be_bytes());
                out.extend_from_slice(key);
                match &mut packer {
                    Some(packer) => packer.compress(value, out)?,
                    None => out.extend_from_slice(value),
                }
                let length = java_length(out.len() - start - 8)?;
                out[start..start + 4].copy_from_slice(&length.to_be_bytes());
            }
        }
        self.records = 0;
        self.keys.clear();
        self.values.clear();
        Ok(out)
    }
}
