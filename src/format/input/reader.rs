//! How a job wants its files to be read.

use super::ending::Ending;
use crate::format::lines::FieldCut;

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
    Sequence {
        as_text: bool,
    },
    /// A SequenceFile or text, by the file's first bytes.
    Auto,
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
}

impl Reader {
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
}
