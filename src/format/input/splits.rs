//! Cutting a file into ranges that can be read apart.

use std::io;
use std::ops::Range;

use super::window::Window;
use super::{InputFormat, Reader, Source, xml};
use crate::format::codec::Codec;
use crate::format::record::malformed;

/// What a look at the start of a file says of cutting it first at some byte.
#[derive(PartialEq, Eq)]
enum FirstCut {
    Sound,
    InHeader,
    Never,
}

impl Reader {
    /// Cuts a file of `length` stored bytes into ranges of about `split_size`, as Hadoop does; the last
    /// may be 10% larger. A file that cannot be split, or is empty, is one range.
    pub fn splits(
        &self,
        source: &dyn Source,
        codec: Option<Codec>,
        length: u64,
        split_size: u64,
    ) -> io::Result<Vec<Range<u64>>> {
        let cuts = match self.format {
            // Hadoop gives an empty file a task in every other format.
            InputFormat::NLine(_) if length == 0 => return Ok(Vec::new()),
            InputFormat::NLine(lines) => self.cuts_by_lines(source, codec, lines.max(1))?,
            _ => self.cuts_by_size(source, codec, length, split_size.max(1))?,
        };
        let cuts = || cuts.iter().copied().filter(|&cut| cut < length);
        Ok([0].into_iter().chain(cuts()).zip(cuts().chain([length])).map(|(start, end)| start..end).collect())
    }

    /// Whether `source` may be cut at any multiple of a split size, for input of a length not yet known.
    pub fn splits_anywhere(&self, source: &dyn Source, split_size: u64) -> io::Result<bool> {
        Ok(self.first_cut(source, None, split_size)? == FirstCut::Sound)
    }

    fn cuts_by_size(
        &self,
        source: &dyn Source,
        codec: Option<Codec>,
        length: u64,
        size: u64,
    ) -> io::Result<Vec<u64>> {
        let needs_cut_after = |start: u64| length.saturating_sub(start) > size.saturating_add(size / 10);
        if !needs_cut_after(0) {
            return Ok(Vec::new());
        }
        let first = self.first_sound_cut(source, codec, size..length)?;
        Ok(std::iter::successors(first, |&cut| needs_cut_after(cut).then(|| cut + size)).collect())
    }

    /// An offset in `within` that is past the header, and from which on the file may be cut at any byte.
    pub fn first_sound_cut(
        &self,
        source: &dyn Source,
        codec: Option<Codec>,
        within: Range<u64>,
    ) -> io::Result<Option<u64>> {
        let mut cut = within.start.max(1);
        while cut < within.end {
            match self.first_cut(source, codec, cut)? {
                FirstCut::Sound => return Ok(Some(cut)),
                FirstCut::InHeader => cut = cut.saturating_mul(2),
                FirstCut::Never => break,
            }
        }
        Ok(None)
    }

    /// Whether a range of a few bytes costs no more to read than those bytes, in a file that may be cut at all.
    pub fn reads_small_ranges(&self, codec: Option<Codec>) -> bool {
        codec.is_none() && matches!(self.format, InputFormat::Text { .. } | InputFormat::KeyValue(_))
    }

    fn first_cut(&self, source: &dyn Source, codec: Option<Codec>, cut: u64) -> io::Result<FirstCut> {
        let format = self.format_of(source)?;
        let format_allows = match format {
            InputFormat::Sequence { .. } if self.skip_header == 0 => return Ok(FirstCut::Sound),
            InputFormat::Sequence { .. } | InputFormat::NLine(_) => false,
            InputFormat::Xml { begin, end } => self.skip_header == 0 && xml::is_unambiguous(begin, end),
            _ => self.ending().is_unambiguous(),
        };
        let codec_allows = match codec {
            None => true,
            // A later split cannot know how much text came before it.
            Some(Codec::Bzip2) => !(self.needs_offsets && matches!(format, InputFormat::Text { .. })),
            Some(_) => false,
        };
        if !(format_allows && codec_allows) {
            return Ok(FirstCut::Never);
        }
        let mut window = self.decoded(Window::probe(source, codec, cut)?)?;
        Ok(if window.is_utf16() {
            FirstCut::Never
        } else if self.ending().skip_many(&mut window, self.skip_header)? {
            FirstCut::Sound
        } else {
            FirstCut::InHeader
        })
    }

    /// The start of every `lines`th line after the header.
    fn cuts_by_lines(&self, source: &dyn Source, codec: Option<Codec>, lines: u64) -> io::Result<Vec<u64>> {
        let (mut window, ending) = (self.decoded(Window::probe(source, codec, u64::MAX)?)?, self.ending());
        let mut cuts = Vec::new();
        if window.is_utf16() || !ending.skip_many(&mut window, self.skip_header)? {
            return Ok(cuts);
        }
        while ending.skip_many(&mut window, lines)? {
            if window.bytes().is_empty() {
                window.fill()?;
            }
            match codec {
                _ if window.bytes().is_empty() => break,
                None => cuts.push(window.offset()),
                Some(_) => {
                    return Err(malformed("NLineInputFormat cannot cut a compressed file; unpack it first"));
                }
            }
        }
        Ok(cuts)
    }
}
