//! From a split to its records, in each format.

use std::io;
use std::ops::Range;

use super::header::AfterHeader;
use super::reader::{InputFormat, NamedSource, Reader};
use super::text::TextReader;
use super::window::Window;
use super::{table, xml};
use crate::format::codec::Codec;
use crate::format::kind::{Kind, Schema};
use crate::format::marks::Mark;
use crate::format::record::{RecordSink, malformed};
use crate::format::sequence::{self, View};
use crate::format::source::Source;

const LINES: Schema = Schema { key: Kind::Long, value: Kind::Text };

impl InputFormat {
    /// The types of its records, unless each file has its own.
    pub fn schema(&self) -> Option<Schema> {
        match self {
            Self::Text { .. } | Self::NLine(_) | Self::Table(_) => Some(LINES),
            Self::KeyValue(_) | Self::Xml { .. } | Self::Sequence(View::Text) => Some(Schema::TEXT),
            #[cfg(feature = "avro")]
            Self::AvroAsText => Some(Schema::TEXT),
            Self::Sequence(View::Stored) => Some(Schema { key: Kind::Bytes, value: Kind::Bytes }),
            Self::Sequence(View::Typed) | Self::Auto => None,
        }
    }

    /// Whether it is Parquet or Avro, whose files name their columns apart from their rows.
    pub fn has_named_columns(&self) -> bool {
        match self {
            Self::Table(table) => table.format.has_column_folders(),
            #[cfg(feature = "avro")]
            Self::AvroAsText => true,
            _ => false,
        }
    }

    /// Whether a job looks at a file only once and from its start, as it must at a command's output.
    pub fn reads_in_one_pass(&self) -> bool {
        match self {
            #[cfg(feature = "parquet")]
            Self::Table(table) if table.format == table::options::TableFormat::Parquet => false,
            Self::NLine(_) => false,
            other => other.schema().is_some(),
        }
    }
}

impl Reader {
    /// The types of the records in `source`. Only SequenceFiles are opened to find out.
    pub fn schema(&self, source: &dyn Source) -> io::Result<Schema> {
        self.format_of(source)?.schema().map_or_else(|| sequence::schema(source), Ok)
    }

    /// Passes on the records that belong to `range`, and returns how many there were.
    /// `range.end` may be `u64::MAX`.
    pub fn read(
        &self,
        file: NamedSource<'_>,
        range: Range<u64>,
        sink: &mut dyn RecordSink,
    ) -> io::Result<u64> {
        let is_first = range.start == 0;
        let header = if is_first { self.skip_header } else { 0 };
        match self.format_of(file.source)? {
            &InputFormat::Sequence(view) => AfterHeader::pass(header, sink, |sink| {
                sequence::read(file.source, range, view, self.max_record, sink)
            }),
            InputFormat::Xml { begin, end } => AfterHeader::pass(header, sink, |sink| {
                xml::read(self.text(file, range)?, is_first, begin, end, self.max_record, sink)
            }),
            InputFormat::NLine(_) => {
                // These ranges are whole lines, so the line after the last line end is not theirs.
                let window = self.text(file, range.start..range.end.saturating_sub(1))?;
                TextReader::new(self, window, sink).read(header)
            }
            InputFormat::Text { .. } | InputFormat::KeyValue(_) | InputFormat::Auto => {
                TextReader::new(self, self.text(file, range)?, sink).read(if is_first { header } else { 1 })
            }
            InputFormat::Table(table) => table::read(self, table, file, range, sink),
            #[cfg(feature = "avro")]
            InputFormat::AvroAsText => table::avro::read_as_text(self, file, range, sink),
        }
    }

    /// Refuses a file that Hadoop, which goes by names alone, would misread.
    pub fn check_for_hadoop(&self, file: NamedSource<'_>) -> io::Result<()> {
        if matches!(self.format_of(file.source)?, InputFormat::Sequence(_)) {
            return Ok(());
        }
        let window = self.first_text(file, 0)?;
        let cause = match window.codec() {
            _ if window.is_utf16() => "it is UTF-16, which Hadoop cannot read; convert it to UTF-8",
            Some(Codec::Xz) => "it is packed with xz, which Hadoop cannot read; unpack it first",
            codec if codec != file.named_codec()? => {
                "Hadoop would not know its codec; give its name the codec's ending"
            }
            _ => return Ok(()),
        };
        Err(malformed(cause))
    }

    /// The format, with `Auto` decided.
    pub(super) fn format_of(&self, source: &dyn Source) -> io::Result<&InputFormat> {
        if self.format != InputFormat::Auto {
            return Ok(&self.format);
        }
        Ok(match Mark::of(Window::open(source, 0..0)?.head()?) {
            Some(Mark::SequenceFile) => &InputFormat::Sequence(View::Typed),
            _ => &InputFormat::Text { delimiter: None },
        })
    }
}
