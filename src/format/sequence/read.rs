//! Reading one split of a SequenceFile.
//!
//! A record belongs to the split in which the last sync marker before it starts. The records before the
//! first marker belong to the split that starts at byte 0.

use std::io;
use std::ops::Range;

use super::column::Column;
use super::header::{Header, Layout, SYNC_ESCAPE, View};
use super::stream::{Stream, damaged};
use crate::format::codec::{Codec, Packer};
use crate::format::kind::{Kind, Schema};
use crate::format::record::{RecordSink, malformed};
use crate::format::source::Source;

/// How far a block's keys or values may exceed the record limit. Hadoop closes blocks at 1 MB by default.
const BLOCK_ALLOWANCE: usize = 256 << 20;
/// Room for the lengths that serialising adds to a key and a value.
const LENGTH_FIELDS: usize = 10;
const HEADER_READ_AHEAD: Range<u64> = 0..4096;

/// The key and value types in a file's header.
pub fn schema(source: &dyn Source) -> io::Result<Schema> {
    Ok(Header::read(&mut Stream::new(source.open(HEADER_READ_AHEAD)?, 0), View::Typed)?.schema)
}

/// Passes on the records that belong to `range`, and returns how many there were.
pub fn read(
    source: &dyn Source,
    range: Range<u64>,
    view: View,
    max_record: usize,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    let is_first = range.start == 0;
    let mut stream = Stream::new(source.open(if is_first { range.clone() } else { HEADER_READ_AHEAD })?, 0);
    let header = Header::read(&mut stream, view)?;
    if !is_first {
        let start = range.start.max(stream.offset());
        stream = Stream::new(source.open(start..range.end.max(start))?, start);
        if !stream.find(&[&SYNC_ESCAPE[..], &header.sync].concat(), range.end)? {
            return Ok(0);
        }
    }
    let mut split = Split { stream, sync: header.sync, end: range.end };
    let mut records = Records {
        key: Decoder::new(header.schema.key, view),
        value: Decoder::new(header.schema.value, view),
        max_record,
        sink,
        count: 0,
    };
    match header.layout {
        Layout::Records(codec) => split.read_records(codec.map(Codec::packer), &mut records)?,
        Layout::Blocks(codec) => split.read_blocks(codec.packer(), &mut records)?,
    }
    Ok(records.count)
}

struct Split<'a> {
    stream: Stream<'a>,
    sync: [u8; 16],
    end: u64,
}

impl Split<'_> {
    /// Reads the marker after an escape at `offset`, and says whether what follows is still this split's.
    fn pass_sync(&mut self, offset: u64) -> io::Result<bool> {
        if self.stream.array()? != self.sync {
            return Err(damaged(offset, "the sync marker is not the one in the header"));
        }
        Ok(offset < self.end)
    }

    fn read_records(&mut self, mut packer: Option<Packer>, records: &mut Records<'_>) -> io::Result<()> {
        let limit = records.max_record.saturating_add(LENGTH_FIELDS);
        let stored_limit = if packer.is_some() { packed_bound(limit) } else { limit };
        let mut plain = Vec::new();
        while self.stream.has(1)? {
            let offset = self.stream.offset();
            let length = match self.stream.array()? {
                SYNC_ESCAPE if self.pass_sync(offset)? => continue,
                SYNC_ESCAPE => break,
                length => u32::from_be_bytes(length) as usize,
            };
            if length > stored_limit {
                return Err(over_limit(offset, records.max_record));
            }
            let key_length = u32::from_be_bytes(self.stream.array()?) as usize;
            let (key, mut value) = (self.stream.take(length)?.split_at_checked(key_length))
                .ok_or_else(|| damaged(offset, "the key is longer than its record"))?;
            if let Some(packer) = &mut packer {
                plain.clear();
                unpack(packer, value, limit, &mut plain, offset)?;
                value = &plain;
            }
            records.pass_on(key, value, offset)?;
        }
        Ok(())
    }

    fn read_blocks(&mut self, mut packer: Packer, records: &mut Records<'_>) -> io::Result<()> {
        let limit = records.max_record.saturating_add(BLOCK_ALLOWANCE);
        let (mut keys, mut values) = (Column::default(), Column::default());
        while self.stream.has(1)? {
            let offset = self.stream.offset();
            if self.stream.array()? != SYNC_ESCAPE {
                return Err(damaged(offset, "a block does not start with a sync marker"));
            }
            if !self.pass_sync(offset)? {
                break;
            }
            let count = self.stream.size()?;
            for plain in [&mut keys.lengths, &mut keys.data, &mut values.lengths, &mut values.data] {
                let size = self.stream.size()?;
                if size > packed_bound(limit) {
                    return Err(over_limit(offset, records.max_record));
                }
                plain.clear();
                unpack(&mut packer, self.stream.take(size)?, limit, plain, offset)?;
            }
            let (mut found, mut used) = (0, 0);
            for (key, value) in keys.items().zip(values.items()) {
                records.pass_on(key, value, offset)?;
                (found, used) = (found + 1, used + key.len() + value.len());
            }
            if found != count || used != keys.data.len() + values.data.len() {
                return Err(damaged(
                    offset,
                    format!("the block does not hold the {count} records it claims"),
                ));
            }
        }
        Ok(())
    }
}

/// More than any codec makes of `plain` bytes.
fn packed_bound(plain: usize) -> usize {
    plain.saturating_add(plain / 4).saturating_add(1024)
}

fn unpack(
    packer: &mut Packer,
    stored: &[u8],
    limit: usize,
    out: &mut Vec<u8>,
    offset: u64,
) -> io::Result<()> {
    // Some of Hadoop's codecs write nothing for no bytes, such as a NullWritable's.
    if stored.is_empty() {
        return Ok(());
    }
    packer.decompress(stored, limit, out).map_err(|cause| {
        malformed(format!("cannot decompress the SequenceFile's record or block at byte {offset}: {cause}"))
    })
}

fn over_limit(offset: u64, limit: usize) -> io::Error {
    malformed(format!(
        "the record at byte {offset} is longer than the limit of {limit} bytes; \
         the SequenceFile is damaged, or needs a higher -maxRecord"
    ))
}

/// Takes serialised records to the sink.
struct Records<'a> {
    key: Decoder,
    value: Decoder,
    max_record: usize,
    sink: &'a mut dyn RecordSink,
    count: u64,
}

impl Records<'_> {
    #[inline]
    fn pass_on(&mut self, key: &[u8], value: &[u8], offset: u64) -> io::Result<()> {
        if key.len() + value.len() > self.max_record.saturating_add(LENGTH_FIELDS) {
            return Err(over_limit(offset, self.max_record));
        }
        let key = self.key.decode(key).map_err(|cause| damaged(offset, cause))?;
        let value = self.value.decode(value).map_err(|cause| damaged(offset, cause))?;
        self.count += 1;
        self.sink.record(key, value)
    }
}

struct Decoder {
    kind: Kind,
    view: View,
    held: Vec<u8>,
    text: Vec<u8>,
}

impl Decoder {
    fn new(kind: Kind, view: View) -> Self {
        Self { kind, view, held: Vec::new(), text: Vec::new() }
    }

    #[inline]
    fn decode<'a>(&'a mut self, stored: &'a [u8]) -> io::Result<&'a [u8]> {
        match self.view {
            View::Typed => self.kind.deserialize(stored, &mut self.held),
            View::Text => self.kind.to_text(self.kind.deserialize(stored, &mut self.held)?, &mut self.text),
            View::Stored => Ok(stored),
        }
    }
}
