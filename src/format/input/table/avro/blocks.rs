//! The container of an Avro file: a header, and blocks that each follow its sync marker.
//!
//! A split owns the blocks whose marker starts within it. The library's own reader knows no splits, and takes a
//! file that was cut short for a whole one.

use std::io::{self, Read};
use std::ops::Range;

use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{HeaderInfo, read_header_info};

use crate::format::codec::{Codec, Packer};
use crate::format::input::ending::Ending;
use crate::format::input::reader::{NamedSource, Reader};
use crate::format::input::table::arrow::guarded;
use crate::format::input::window::Window;
use crate::format::record::malformed;

pub const MAGIC: &[u8] = b"Obj\x01";
const SYNC: usize = 16;
const MAX_HEADER: usize = 64 << 20;
/// How far a block may exceed the record limit. Writers close blocks at 64 kB or a few MB.
const BLOCK_ALLOWANCE: usize = 256 << 20;

pub struct Blocks<'a> {
    window: Window<'a>,
    may_own_blocks: bool,
    /// JSON.
    pub schema: String,
    sync: [u8; SYNC],
    packing: Packing,
    limit: usize,
    plain: Vec<u8>,
}

pub struct Block<'a> {
    pub offset: u64,
    pub records: u64,
    pub bytes: &'a [u8],
}

impl<'a> Blocks<'a> {
    pub fn open(reader: &Reader, file: NamedSource<'a>, range: Range<u64>) -> io::Result<Self> {
        let is_first = range.start == 0;
        let start =
            if is_first { Window::open(file.source, range.clone()) } else { Window::probe(file.source, 0) };
        let mut window = start?;
        if !window.starts_with(MAGIC)? {
            window = reader.unpacked(file, window)?;
        }
        let header = read_header(&mut window)?;
        let (length, sync) = (header.header_len(), header.sync());
        let may_own_blocks = if is_first {
            window.consume(length as usize);
            true
        } else {
            // The header may mention the marker before it ends with it.
            window = Window::open(file.source, range.start.max(length - SYNC as u64)..range.end)?;
            Ending::delimiter(&sync).skip(&mut window)?
        };
        Ok(Self {
            window,
            may_own_blocks,
            schema: guarded("Avro", || header.writer_schema())?.json_string,
            sync,
            packing: Packing::of(guarded("Avro", || header.compression())?),
            limit: reader.max_record.saturating_add(BLOCK_ALLOWANCE),
            plain: Vec::new(),
        })
    }

    pub fn next(&mut self) -> io::Result<Option<Block<'_>>> {
        let offset = self.window.offset();
        let is_owned = self.may_own_blocks && offset < self.window.end().saturating_add(SYNC as u64);
        if !is_owned || self.window.fill_to(1)?.is_empty() {
            return Ok(None);
        }
        let (records, size) = (self.count(offset)?, self.count(offset)? as usize);
        if size > self.limit {
            return Err(damaged(offset, format!("it claims {size} bytes, and the limit is {}", self.limit)));
        }
        let held = self.window.fill_to(size + SYNC)?;
        match held.get(size..size + SYNC) {
            None => return Err(damaged(offset, "the file is truncated")),
            Some(sync) if sync != self.sync => {
                return Err(damaged(offset, "its sync marker is not the header's"));
            }
            Some(_) => {}
        }
        self.packing
            .unpack(&held[..size], self.limit, &mut self.plain)
            .map_err(|cause| damaged(offset, cause))?;
        self.window.consume(size + SYNC);
        Ok(Some(Block { offset, records, bytes: &self.plain }))
    }

    /// A zigzag number in groups of seven bits, which must not be negative.
    fn count(&mut self, offset: u64) -> io::Result<u64> {
        const LONGEST: usize = 9;
        let held = self.window.fill_to(LONGEST)?;
        let last = held.iter().take(LONGEST).position(|byte| byte & 0x80 == 0).filter(|_| held[0] & 1 == 0);
        let last = last.ok_or_else(|| damaged(offset, "its count or size is out of range, or truncated"))?;
        let zigzag = held[..=last].iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
        self.window.consume(last + 1);
        Ok(zigzag >> 1)
    }
}

fn read_header(window: &mut Window<'_>) -> io::Result<HeaderInfo> {
    if !window.starts_with(MAGIC)? {
        return Err(malformed("not an Avro file: it does not start with Obj"));
    }
    loop {
        let held = window.bytes().len();
        let mut rest = window.bytes();
        match guarded("Avro", || read_header_info(&mut rest)) {
            Err(_) if rest.is_empty() && !window.at_eof() && held < MAX_HEADER => window.fill_to(2 * held)?,
            header => return header,
        };
    }
}

pub fn damaged(offset: u64, cause: impl std::fmt::Display) -> io::Error {
    malformed(format!("the Avro block at byte {offset} cannot be read: {cause}"))
}

/// How each block is compressed.
enum Packing {
    None,
    /// With no header and no checksum.
    Deflate,
    /// One chunk, and the CRC-32 of its plain bytes.
    Snappy,
    Stream(Box<Packer>),
}

impl Packing {
    fn of(codec: Option<CompressionCodec>) -> Self {
        let stream = |codec: Codec| Self::Stream(Box::new(codec.packer()));
        match codec {
            None => Self::None,
            Some(CompressionCodec::Deflate) => Self::Deflate,
            Some(CompressionCodec::Snappy) => Self::Snappy,
            Some(CompressionCodec::ZStandard) => stream(Codec::Zstd),
            Some(CompressionCodec::Bzip2) => stream(Codec::Bzip2),
            Some(CompressionCodec::Xz) => stream(Codec::Xz),
        }
    }

    fn unpack(&mut self, stored: &[u8], limit: usize, plain: &mut Vec<u8>) -> io::Result<()> {
        let too_large = || malformed(format!("it holds more than the limit of {limit} bytes"));
        plain.clear();
        match self {
            Self::None => plain.extend_from_slice(stored),
            Self::Deflate => {
                if flate2::bufread::DeflateDecoder::new(stored).take(limit as u64 + 1).read_to_end(plain)?
                    > limit
                {
                    return Err(too_large());
                }
            }
            Self::Snappy => {
                let (chunk, checksum) =
                    stored.split_last_chunk().ok_or_else(|| malformed("it has no checksum"))?;
                let length = Some(snap::raw::decompress_len(chunk)?).filter(|&length| length <= limit);
                plain.resize(length.ok_or_else(too_large)?, 0);
                snap::raw::Decoder::new().decompress(chunk, plain)?;
                let mut crc = flate2::Crc::new();
                crc.update(plain);
                if crc.sum() != u32::from_be_bytes(*checksum) {
                    return Err(malformed("its checksum is wrong"));
                }
            }
            Self::Stream(packer) => packer.decompress(stored, limit, plain)?,
        }
        Ok(())
    }
}
