//! How a job wants its files to be read.

use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::ending::Ending;
use super::table::options::Table;
use super::window::Window;
use crate::format::codec::Codec;
use crate::format::lines::FieldCut;
use crate::format::marks::Mark;
use crate::format::sequence::View;
use crate::format::source::Source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// Offsets and lines. With a delimiter, that alone ends a record.
    Text {
        delimiter: Option<Vec<u8>>,
    },
    KeyValue(FieldCut),
    /// As `Text`, cut into splits of this many lines.
    NLine(u64),
    Xml {
        begin: Vec<u8>,
        end: Vec<u8>,
    },
    Sequence(View),
    /// A SequenceFile or text, by the file's first bytes.
    Auto,
    /// As `Text`, with a line for each row.
    Table(Table),
    /// Each datum as Java prints it, as a key.
    #[cfg(feature = "avro")]
    AvroAsText,
}

#[derive(Clone, Debug)]
pub struct Reader {
    pub format: InputFormat,
    /// Records to drop at the start of each file.
    pub skip_header: u64,
    /// Lines that reach this length, with their ending, are left out.
    pub skip_from_length: Option<usize>,
    /// A longer record is refused.
    pub max_record: usize,
    /// If false, nothing looks at the offset keys of text records, and they may be wrong.
    pub needs_offsets: bool,
    /// The text is a job's own output: only LF ends a line, and no first bytes are a mark.
    pub is_verbatim: bool,
    /// If false, only a file's name says what it is.
    pub heeds_marks: bool,
    /// Each file goes through a command as a whole, and only what that prints is read.
    pub is_decoded: bool,
}

/// A file to be read.
#[derive(Clone, Copy)]
pub struct NamedSource<'a> {
    pub source: &'a dyn Source,
    /// Its ending may stand for a codec, and its folders for a table's columns. Empty for stdin.
    pub name: &'a Path,
}

impl<'a> NamedSource<'a> {
    pub fn new(source: &'a dyn Source, name: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self { source, name: name.as_ref() }
    }

    pub(super) fn named_codec(self) -> io::Result<Option<Codec>> {
        Codec::of_file(self.name.as_os_str().as_bytes())
    }
}

impl Reader {
    /// One that takes every record of `format`, up to `max_record` bytes long.
    pub fn new(format: InputFormat, max_record: usize) -> Self {
        Self {
            format,
            skip_header: 0,
            skip_from_length: None,
            max_record,
            needs_offsets: false,
            is_verbatim: false,
            heeds_marks: true,
            is_decoded: false,
        }
    }

    /// What ends a text record.
    pub(super) fn ending(&self) -> Ending<'_> {
        match &self.format {
            InputFormat::Text { delimiter: Some(delimiter) } if !delimiter.is_empty() => {
                Ending::delimiter(delimiter)
            }
            _ if self.is_verbatim => Ending::delimiter(b"\n"),
            _ => Ending::Line,
        }
    }

    /// The text of a split.
    pub(super) fn text<'a>(&self, file: NamedSource<'a>, range: Range<u64>) -> io::Result<Window<'a>> {
        self.as_text(file, Window::open(file.source, range)?)
    }

    /// For a look at the text of a first split that ends at `end`.
    pub(super) fn first_text<'a>(&self, file: NamedSource<'a>, end: u64) -> io::Result<Window<'a>> {
        self.as_text(file, Window::probe(file.source, end)?)
    }

    /// Unpacks `window`, turns UTF-16 to UTF-8, and refuses what is no text.
    fn as_text<'a>(&self, file: NamedSource<'a>, window: Window<'a>) -> io::Result<Window<'a>> {
        let mut window = self.unpacked(file, window)?;
        match self.mark(&mut window)? {
            None => {}
            Some(Mark::Utf16) => window.decode_utf16(),
            Some(mark) => return Err(mark.refusal()),
        }
        Ok(window)
    }

    /// A later split has only the name to go by, so a file whose name misleads must not be split.
    pub(super) fn unpacked<'a>(
        &self,
        file: NamedSource<'a>,
        mut window: Window<'a>,
    ) -> io::Result<Window<'a>> {
        let codec = match self.mark(&mut window)? {
            Some(Mark::Codec(codec)) => Some(codec),
            _ => file.named_codec()?,
        };
        if let Some(codec) = codec {
            window.unpack(codec)?;
        }
        Ok(window)
    }

    fn mark(&self, window: &mut Window<'_>) -> io::Result<Option<Mark>> {
        let may_have_one = self.heeds_marks && !self.is_verbatim && window.at_file_start();
        Ok(if may_have_one { Mark::of(window.head()?) } else { None })
    }
}
