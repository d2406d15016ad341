//! Cutting a file into ranges that can be read apart.

use std::io;
use std::ops::Range;

use super::quotes::{cuts_between_rows, has_quoted_line_end};
use super::reader::{InputFormat, NamedSource, Reader};
use super::table::csv::SEPARATORS;
use super::{table, xml};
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
    pub fn splits(&self, file: NamedSource<'_>, length: u64, split_size: u64) -> io::Result<Vec<Range<u64>>> {
        let cuts = match self.format {
            _ if self.is_decoded => Vec::new(),
            // Hadoop gives an empty file a task in every other format.
            InputFormat::NLine(_) if length == 0 => return Ok(Vec::new()),
            InputFormat::NLine(lines) => self.cuts_by_lines(file, lines.max(1))?,
            _ => self.cuts_by_size(file, length, split_size.max(1))?,
        };
        let cuts = || cuts.iter().copied().filter(|&cut| cut < length);
        Ok([0].into_iter().chain(cuts()).zip(cuts().chain([length])).map(|(start, end)| start..end).collect())
    }

    /// Whether `file` may be cut at any multiple of a split size, for input of a length not yet known.
    pub fn splits_anywhere(&self, file: NamedSource<'_>, split_size: u64) -> io::Result<bool> {
        Ok(self.first_cut(file, split_size)? == FirstCut::Sound)
    }

    fn cuts_by_size(&self, file: NamedSource<'_>, length: u64, size: u64) -> io::Result<Vec<u64>> {
        let needs_cut_after = |start: u64| length.saturating_sub(start) > size.saturating_add(size / 10);
        if !needs_cut_after(0) {
            return Ok(Vec::new());
        }
        let even_from =
            |first| std::iter::successors(first, |&cut| needs_cut_after(cut).then(|| cut + size)).collect();
        let even = match &self.format {
            InputFormat::Table(table) => return table::cuts(self, table, file, even_from(Some(size))),
            #[cfg(feature = "avro")]
            InputFormat::AvroAsText => return table::avro::cuts(file, even_from(Some(size))),
            _ => even_from(self.past_header(file, size..length)?),
        };
        if even.is_empty() || !self.reads_csv_as_lines(file) {
            return Ok(even);
        }
        let mut window = self.first_text(file, u64::MAX)?;
        if !window.is_as_stored() {
            return Ok(Vec::new());
        }
        window.pass_utf8_mark()?;
        self.ending().skip_many(&mut window, self.skip_header)?;
        cuts_between_rows(file.source, &SEPARATORS, window.offset(), even)
    }

    /// An offset in `within` that is past the header, and from which on the file may be cut at any byte.
    pub fn first_sound_cut(&self, file: NamedSource<'_>, within: Range<u64>) -> io::Result<Option<u64>> {
        match self.past_header(file, within.clone())? {
            Some(_) if self.must_stay_whole(file, within)? => Ok(None),
            cut => Ok(cut),
        }
    }

    /// Whether a split must not be cut between any two of its records.
    pub fn must_stay_whole(&self, file: NamedSource<'_>, range: Range<u64>) -> io::Result<bool> {
        if self.is_decoded || !self.reads_csv_as_lines(file) {
            return Ok(self.is_decoded);
        }
        let mut window = self.text(file, range)?;
        if window.at_file_start() {
            window.pass_utf8_mark()?
        } else {
            _ = self.ending().skip(&mut window)?
        }
        has_quoted_line_end(window, &SEPARATORS)
    }

    /// Whether a range of a few bytes costs no more to read than those bytes, in a file that may be cut at all.
    pub fn reads_small_ranges(&self, file: NamedSource<'_>) -> bool {
        matches!(file.named_codec(), Ok(None))
            && matches!(self.format, InputFormat::Text { .. } | InputFormat::KeyValue(_))
    }

    /// The mapper of such a file parses it, and must get all the lines of a quoted field.
    fn reads_csv_as_lines(&self, file: NamedSource<'_>) -> bool {
        let name = match file.named_codec() {
            Ok(Some(_)) => file.name.with_extension(""),
            _ => file.name.into(),
        };
        name.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"))
            && matches!(self.format, InputFormat::Text { .. } | InputFormat::KeyValue(_) | InputFormat::Auto)
            && self.ending().ends_lines()
    }

    fn past_header(&self, file: NamedSource<'_>, within: Range<u64>) -> io::Result<Option<u64>> {
        let mut cut = within.start.max(1);
        while cut < within.end {
            match self.first_cut(file, cut)? {
                FirstCut::Sound => return Ok(Some(cut)),
                FirstCut::InHeader => cut = cut.saturating_mul(2),
                FirstCut::Never => break,
            }
        }
        Ok(None)
    }

    fn first_cut(&self, file: NamedSource<'_>, cut: u64) -> io::Result<FirstCut> {
        let format = self.format_of(file.source)?;
        let format_allows = match format {
            _ if self.is_decoded => false,
            InputFormat::Sequence(_) if self.skip_header == 0 => return Ok(FirstCut::Sound),
            InputFormat::Sequence(_) | InputFormat::NLine(_) | InputFormat::Table(_) => false,
            #[cfg(feature = "avro")]
            InputFormat::AvroAsText => false,
            InputFormat::Xml { begin, end } => self.skip_header == 0 && xml::is_unambiguous(begin, end),
            InputFormat::Text { .. } | InputFormat::KeyValue(_) | InputFormat::Auto => {
                self.ending().is_unambiguous()
            }
        };
        let named = file.named_codec().unwrap_or_default();
        let codec_allows = match named {
            None => true,
            // A later split cannot know how much text came before it.
            Some(Codec::Bzip2) => !(self.needs_offsets && matches!(format, InputFormat::Text { .. })),
            Some(_) => false,
        };
        if !(format_allows && codec_allows) {
            return Ok(FirstCut::Never);
        }
        let mut window = self.first_text(file, cut)?;
        Ok(if window.is_utf16() || window.codec() != named {
            FirstCut::Never
        } else if self.ending().skip_many(&mut window, self.skip_header)? {
            FirstCut::Sound
        } else {
            FirstCut::InHeader
        })
    }

    /// The start of every `lines`th line after the header.
    fn cuts_by_lines(&self, file: NamedSource<'_>, lines: u64) -> io::Result<Vec<u64>> {
        let (mut window, ending) = (self.first_text(file, u64::MAX)?, self.ending());
        let mut cuts = Vec::new();
        if window.is_utf16() || !ending.skip_many(&mut window, self.skip_header)? {
            return Ok(cuts);
        }
        while ending.skip_many(&mut window, lines)? && !window.fill_to(1)?.is_empty() {
            if window.codec().is_some() {
                return Err(malformed("NLineInputFormat cannot cut a compressed file; unpack it first"));
            }
            cuts.push(window.offset());
        }
        Ok(cuts)
    }
}
