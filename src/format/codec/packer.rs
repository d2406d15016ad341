//! Whole streams that are compressed and decompressed in memory.

use std::io::{self, Cursor, Read, Write};

use flate2::{Compress, Compression, FlushCompress};
use liblzma::stream::{Check, Filters, LzmaOptions, Stream};

use super::decoder::{self, Decoder};
use super::deflate::Envelope;
use super::names::Codec;
use super::{deflate, framed};
use crate::format::record::malformed;

/// Keeps a codec's state from one stream to the next. Each direction is set up on first use.
pub struct Packer {
    codec: Codec,
    encoder: Option<Encoder>,
    decoder: Option<Decoder>,
}

impl Packer {
    pub(super) fn new(codec: Codec) -> Self {
        Self { codec, encoder: None, decoder: None }
    }

    /// Appends `plain` as one whole stream.
    pub fn compress(&mut self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        if let Some(envelope) = Envelope::of(self.codec).filter(|_| plain.len() <= deflate::NOT_WORTH_IT) {
            return envelope.wrap_uncompressed(plain, out);
        }
        match &mut self.encoder {
            Some(encoder) => encoder,
            unset => unset.insert(Encoder::new(self.codec)?),
        }
        .compress(plain, out)
    }

    /// Appends what `stored` holds. More than `limit` bytes are an error.
    pub fn decompress(&mut self, stored: &[u8], limit: usize, out: &mut Vec<u8>) -> io::Result<()> {
        // A decoder that stops midway is not put back.
        let mut decoder = self.decoder.take().map_or_else(|| Decoder::new(self.codec), Ok)?;
        let allowed = (limit as u64).saturating_add(1);
        if decoder::reading(&mut decoder, stored).take(allowed).read_to_end(out)? > limit {
            let name = self.codec.name();
            return Err(malformed(format!("the {name} data holds more than the limit of {limit} bytes")));
        }
        decoder.rewind();
        self.decoder = Some(decoder);
        Ok(())
    }
}

enum Encoder {
    Deflate(Compress),
    Bzip2,
    Zstd(zstd::bulk::Compressor<'static>),
    Xz,
    Snappy(Box<snap::raw::Encoder>),
    Lz4,
}

impl Encoder {
    fn new(codec: Codec) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Deflate(Compress::new_gzip(Compression::default(), deflate::WINDOW_BITS)),
            Codec::Deflate => Self::Deflate(Compress::new(Compression::default(), true)),
            Codec::Bzip2 => Self::Bzip2,
            Codec::Zstd => {
                let mut state = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                state.include_checksum(true)?;
                Self::Zstd(state)
            }
            Codec::Xz => Self::Xz,
            Codec::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Codec::Lz4 => Self::Lz4,
        })
    }

    fn compress(&mut self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Deflate(state) => {
                state.reset();
                deflate::compress(state, plain, FlushCompress::Finish, out)
            }
            Self::Bzip2 => {
                // The level is the block size in 100 kB, and sets how much memory both sides take.
                let level = (plain.len() / 100_000 + 1).min(9) as u32;
                let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::new(level));
                encoder.write_all(plain)?;
                encoder.try_finish()
            }
            Self::Zstd(state) => {
                out.reserve(zstd::zstd_safe::compress_bound(plain.len()));
                let end = out.len() as u64;
                let mut spare = Cursor::new(out);
                spare.set_position(end);
                state.compress_to_buffer(plain, &mut spare).map(drop)
            }
            Self::Xz => {
                // Setting up a dictionary larger than the input would only cost time and memory.
                let mut options = LzmaOptions::new_preset(liblzma::stream::PRESET_DEFAULT)?;
                options.dict_size(plain.len().clamp(4 << 10, 8 << 20) as u32);
                let stream = Stream::new_stream_encoder(Filters::new().lzma2(&options), Check::Crc64)?;
                let mut encoder = liblzma::write::XzEncoder::new_stream(out, stream);
                encoder.write_all(plain)?;
                encoder.try_finish()
            }
            Self::Snappy(state) => framed::compress(plain, out, snap::raw::max_compress_len, |chunk, to| {
                Ok(state.compress(chunk, to)?)
            }),
            Self::Lz4 => {
                framed::compress(plain, out, lz4_flex::block::get_maximum_output_size, |chunk, to| {
                    lz4_flex::block::compress_into(chunk, to).map_err(io::Error::other)
                })
            }
        }
    }
}
