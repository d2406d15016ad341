//! Reading the records of one split of one file.
//!
//! A split owns each record that follows a line end, delimiter or XML end mark within its range, and the
//! first split owns the first record. So a split reads past its end, and passes over its own start.

mod ending;
mod header;
mod reader;
mod splits;
#[cfg(test)]
mod tests;
mod text;
mod window;
mod xml;

use std::io::{self, Read};
use std::ops::Range;

use self::header::AfterHeader;
pub use self::reader::{InputFormat, Reader};
use self::text::TextReader;
use self::window::Window;
use super::codec::Codec;
use super::kind::{Kind, Schema};

use super::record::RecordSink;
use super::sequence;
use super::source::Source;

impl Reader {
    /// The types of the records in `source`. Only SequenceFiles are opened to find out.
    pub fn schema(&self, source: &dyn Source) -> io::Result<Schema> {
        match self.format_of(source)? {
            InputFormat::Sequence { as_text: false } => sequence::schema(source),
            InputFormat::Sequence { as_text: true } | InputFormat::KeyValue(_) | InputFormat::Xml { .. } => {
                Ok(Schema::TEXT)
            }
            _ => Ok(Schema { key: Kind::Long, value: Kind::Text }),
        }
    }

    /// Passes on the records that belong to `range`, and returns how many there were.
    /// `range.end` may be `u64::MAX`.
    pub fn read(
        &self,
        source: &dyn Source,
        codec: Option<Codec>,
        range: Range<u64>,
        sink: &mut dyn RecordSink,
    ) -> io::Result<u64> {
        let is_first = range.start == 0;
        let header = if is_first { self.skip_header } else { 0 };
        match self.format_of(source)? {
            &InputFormat::Sequence { as_text } => AfterHeader::pass(header, sink, |sink| {
                sequence::read(source, range, as_text, self.max_record, sink)
            }),
            InputFormat::Xml { begin, end } => AfterHeader::pass(header, sink, |sink| {
                let window = self.decoded(Window::open(source, codec, range)?)?;
                xml::read(window, is_first, begin, end, self.max_record, sink)
            }),
            InputFormat::NLine(_) => {
                // These ranges are whole lines, so the line after the last line end is not theirs.
                let window =
                    self.decoded(Window::open(source, codec, range.start..range.end.saturating_sub(1))?)?;
                TextReader::new(self, window, sink).read(header)
            }
            _ => {
                let window = self.decoded(Window::open(source, codec, range)?)?;
                TextReader::new(self, window, sink).read(if is_first { header } else { 1 })
            }
        }
    }

    /// `window`, turned to UTF-8 if it starts a file that is marked as UTF-16.
    fn decoded<'a>(&self, mut window: Window<'a>) -> io::Result<Window<'a>> {
        if !self.is_verbatim && window.at_file_start() && window.has_utf16_mark()? {
            window.decode_utf16();
        }
        Ok(window)
    }

    /// The format, with `Auto` decided.
    fn format_of(&self, source: &dyn Source) -> io::Result<&InputFormat> {
        if self.format != InputFormat::Auto {
            return Ok(&self.format);
        }
        let mut magic = Vec::new();
        source.open(0..4)?.take(4).read_to_end(&mut magic)?;
        // The version byte tells a SequenceFile from text that starts with the same letters.
        Ok(match magic[..] {
            [b'S', b'E', b'Q', ..=6] => &InputFormat::Sequence { as_text: false },
            _ => &InputFormat::Text { delimiter: None },
        })
    }
}
