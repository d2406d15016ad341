//! Decoding gzip, zlib, bzip2, zstd and xz, whose files are one or more self-delimiting members.

use std::io::{self, BufRead};

use liblzma::stream::Action;
use zstd::stream::raw::Operation;

use super::deflate::WINDOW_BITS;
use super::names::Codec;

/// A library's decoder for one member.
pub enum Engine {
    Gzip(flate2::Decompress),
    Zlib(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    Zstd(zstd::stream::raw::Decoder<'static>),
    /// It takes all members for one, with the padding that may stand between them.
    Xz(liblzma::stream::Stream),
}

struct Step {
    read: usize,
    written: usize,
    member_ended: bool,
}

impl Engine {
    pub fn gzip() -> Self {
        Self::Gzip(flate2::Decompress::new_gzip(WINDOW_BITS))
    }

    pub fn zlib() -> Self {
        Self::Zlib(flate2::Decompress::new(true))
    }

    pub fn bzip2() -> Self {
        Self::Bzip2(bzip2::Decompress::new(false))
    }

    pub fn zstd() -> io::Result<Self> {
        /// What `zstd --long=31` needs.
        const LARGEST_WINDOW_LOG: u32 = 31;
        let mut state = zstd::stream::raw::Decoder::new()?;
        state.set_parameter(zstd::zstd_safe::DParameter::WindowLogMax(LARGEST_WINDOW_LOG))?;
        Ok(Self::Zstd(state))
    }

    pub fn xz() -> io::Result<Self> {
        Ok(Self::Xz(liblzma::stream::Stream::new_stream_decoder(u64::MAX, liblzma::stream::CONCATENATED)?))
    }

    fn start_next_member(&mut self) -> io::Result<()> {
        match self {
            Self::Gzip(_) => *self = Self::gzip(),
            Self::Zlib(state) => state.reset(true),
            Self::Bzip2(_) => *self = Self::bzip2(),
            Self::Zstd(_) => {}
            Self::Xz(_) => *self = Self::xz()?,
        }
        Ok(())
    }

    fn step(&mut self, stored: &[u8], out: &mut [u8]) -> io::Result<Step> {
        let step = |before: (u64, u64), after: (u64, u64), member_ended| Step {
            read: (after.0 - before.0) as usize,
            written: (after.1 - before.1) as usize,
            member_ended,
        };
        Ok(match self {
            Self::Gzip(state) | Self::Zlib(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state.decompress(stored, out, flate2::FlushDecompress::None)?;
                step(before, (state.total_in(), state.total_out()), status == flate2::Status::StreamEnd)
            }
            Self::Bzip2(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state.decompress(stored, out).map_err(io::Error::other)?;
                step(before, (state.total_in(), state.total_out()), status == bzip2::Status::StreamEnd)
            }
            Self::Xz(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state.process(
                    stored,
                    out,
                    if stored.is_empty() { Action::Finish } else { Action::Run },
                )?;
                step(
                    before,
                    (state.total_in(), state.total_out()),
                    status == liblzma::stream::Status::StreamEnd,
                )
            }
            Self::Zstd(state) => {
                let status = state.run_on_buffers(stored, out)?;
                Step {
                    read: status.bytes_read,
                    written: status.bytes_written,
                    member_ended: status.remaining == 0,
                }
            }
        })
    }
}

pub struct Members {
    codec: Codec,
    engine: Engine,
    offset: u64,
    between_members: bool,
}

impl Members {
    pub fn new(codec: Codec, engine: Engine) -> Self {
        Self { codec, engine, offset: 0, between_members: false }
    }

    pub fn rewind(&mut self) {
        self.offset = 0;
    }

    /// As `Read::read`, into a buffer that is not empty.
    pub fn read(&mut self, stored: &mut impl BufRead, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let input = stored.fill_buf()?;
            let at_end = input.is_empty();
            if self.between_members {
                if at_end && self.offset > 0 {
                    return Ok(0);
                }
                self.engine.start_next_member()?;
            }
            let step =
                self.engine.step(input, out).map_err(|cause| self.codec.damaged(self.offset, cause))?;
            stored.consume(step.read);
            self.offset += step.read as u64;
            self.between_members = step.member_ended;
            match step {
                Step { written: 1.., .. } => return Ok(step.written),
                Step { member_ended: false, .. } if at_end => return Err(self.codec.truncated(self.offset)),
                Step { member_ended: false, read: 0, .. } => {
                    return Err(self.codec.damaged(self.offset, "it cannot be decoded"));
                }
                _ => {}
            }
        }
    }
}
