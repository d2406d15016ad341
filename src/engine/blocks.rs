//! Records packed into blocks, for keeping them a while: decoded input, and output that waits for its turn.
//!
//! A block is a header of four numbers (its shape, its count of records, and the lengths of the next two parts),
//! what says how its lines are cut, and its body. The body is lines as they came, or each record's key and
//! value after their lengths.

use std::io::{self, BufRead};
use std::ops::Range;

use crate::format::lines::{Cut, FieldCut, Lines};
use crate::format::record::{RecordSink, malformed};

const HEADER: usize = 4 * size_of::<u64>();
/// Single records are gathered up to this size.
const GATHERED: usize = 64 << 10;
const RECORDS: u64 = 0;
const OFFSETS: u64 = 1;
const FIELDS: u64 = 2;
const WHOLE_KEYS: u64 = 3;

/// Gives each block to `take` as its count of records and its bytes, which come in parts.
pub struct BlockWriter<F> {
    take: F,
    gathered: Vec<u8>,
    count: u64,
}

impl<F: FnMut(u64, [&[u8]; 3]) -> io::Result<()>> BlockWriter<F> {
    pub fn new(take: F) -> Self {
        Self { take, gathered: Vec::new(), count: 0 }
    }

    /// Must be called after the last record.
    pub fn end_block(&mut self) -> io::Result<()> {
        if self.count > 0 {
            pass_on(&mut self.take, RECORDS, std::mem::take(&mut self.count), &[], &self.gathered)?;
            self.gathered.clear();
            self.gathered.shrink_to(2 * GATHERED);
        }
        Ok(())
    }
}

fn pass_on(
    take: &mut impl FnMut(u64, [&[u8]; 3]) -> io::Result<()>,
    shape: u64,
    count: u64,
    cut: &[u8],
    body: &[u8],
) -> io::Result<()> {
    let header = [shape, count, cut.len() as u64, body.len() as u64].map(u64::to_le_bytes);
    take(count, [header.as_flattened(), cut, body])
}

impl<F: FnMut(u64, [&[u8]; 3]) -> io::Result<()>> RecordSink for BlockWriter<F> {
    #[inline]
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let lengths = (key.len() as u64) << 32 | value.len() as u64;
        self.gathered.extend_from_slice(&lengths.to_le_bytes());
        self.gathered.extend_from_slice(key);
        self.gathered.extend_from_slice(value);
        self.count += 1;
        if self.gathered.len() >= GATHERED { self.end_block() } else { Ok(()) }
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.end_block()?;
        let (shape, cut) = match lines.cut {
            Cut::Offsets(first) => (OFFSETS, first.to_le_bytes().into()),
            Cut::Fields(cut) => {
                (FIELDS, [&(cut.key_fields as u64).to_le_bytes(), &cut.separator[..]].concat())
            }
            Cut::WholeKey => (WHOLE_KEYS, Vec::new()),
        };
        if lines.count == 0 { Ok(()) } else { pass_on(&mut self.take, shape, lines.count, &cut, lines.bytes) }
    }
}

fn damaged() -> io::Error {
    malformed("a file of waiting records is damaged")
}

fn number(bytes: &[u8]) -> io::Result<(u64, &[u8])> {
    let (first, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
    Ok((u64::from_le_bytes(*first), rest))
}

/// The four numbers at the start of a block.
fn header(block: &[u8]) -> io::Result<[u64; 4]> {
    let words = block.first_chunk::<HEADER>().ok_or_else(damaged)?.as_chunks().0;
    Ok([0, 1, 2, 3].map(|index| u64::from_le_bytes(words[index])))
}

/// Passes on the records of `block` that have the `wanted` numbers, and returns how many there were.
pub fn replay(block: &[u8], wanted: Range<u64>, sink: &mut dyn RecordSink) -> io::Result<u64> {
    let [shape, count, cut_length, _] = header(block)?;
    let (cut, mut body) = block[HEADER..].split_at_checked(cut_length as usize).ok_or_else(damaged)?;
    let fields;
    let cut = match shape {
        OFFSETS => Cut::Offsets(number(cut)?.0),
        WHOLE_KEYS => Cut::WholeKey,
        FIELDS => {
            let (key_fields, separator) = number(cut)?;
            fields = FieldCut { separator: separator.into(), key_fields: key_fields as usize };
            Cut::Fields(&fields)
        }
        _ => {
            for index in 0..count.min(wanted.end) {
                let (lengths, rest) = number(body)?;
                let (key, rest) = rest.split_at_checked((lengths >> 32) as usize).ok_or_else(damaged)?;
                let (value, rest) = rest.split_at_checked(lengths as u32 as usize).ok_or_else(damaged)?;
                if index >= wanted.start {
                    sink.record(key, value)?;
                }
                body = rest;
            }
            return Ok(count.min(wanted.end) - wanted.start);
        }
    };
    let lines = Lines { bytes: body, count, cut, origin: None }.some(wanted);
    sink.lines(&lines).map(|()| lines.count)
}

/// Reads the next block of a file into `block`. False at the file's end.
pub fn read_block(file: &mut impl BufRead, block: &mut Vec<u8>) -> io::Result<bool> {
    if file.fill_buf()?.is_empty() {
        return Ok(false);
    }
    let mut start = [0; HEADER];
    file.read_exact(&mut start)?;
    let [.., cut_length, body_length] = header(&start)?;
    block.resize(HEADER + (cut_length + body_length) as usize, 0);
    block[..HEADER].copy_from_slice(&start);
    file.read_exact(&mut block[HEADER..]).map(|()| true)
}
