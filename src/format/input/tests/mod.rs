//! Reading files in splits, against plain models that read them whole.

mod text;
mod xml;

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use fastrand::Rng;

use super::{InputFormat, NamedSource, Reader};
use crate::format::codec::Codec;
use crate::format::codec::tests::{ShortReads, packed};
use crate::format::kind::{Kind, Schema};
use crate::format::lines::FieldCut;
use crate::format::output::OutputFormat;
use crate::format::sequence::Compression;
use crate::format::source::Source;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

const TEXT: InputFormat = InputFormat::Text { delimiter: None };

struct Stored {
    bytes: Vec<u8>,
    codec: Option<Codec>,
    longest_read: usize,
    file: Option<File>,
}

impl Source for Stored {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        let bytes = self.bytes.get(wanted.start as usize..).unwrap_or_default();
        Ok(Box::new(ShortReads { bytes, most: self.longest_read, random: Rng::with_seed(wanted.start) }))
    }

    fn file(&self) -> Option<&File> {
        self.file.as_ref()
    }
}

impl Stored {
    fn plain(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), codec: None, longest_read: usize::MAX, file: None }
    }

    fn packed(codec: Codec, text: &[u8]) -> Self {
        Self { codec: Some(codec), ..Self::plain(&packed(codec, text)) }
    }

    /// Plain, gzip, or bzip2 with many tiny blocks.
    fn random(text: &[u8], random: &mut Rng) -> Self {
        let stored = match random.u8(..40) {
            0 => Self::packed(Codec::Gzip, text),
            1 | 2 if !text.is_empty() => {
                let streams = text.chunks(random.usize(1..20)).flat_map(|part| packed(Codec::Bzip2, part));
                Self { codec: Some(Codec::Bzip2), ..Self::plain(&streams.collect::<Vec<_>>()) }
            }
            _ => Self::plain(text),
        };
        Self { longest_read: [1, 5, usize::MAX][random.usize(..3)], ..stored }
    }

    fn named(&self) -> NamedSource<'_> {
        NamedSource::new(self, self.codec.map_or("", Codec::suffix))
    }

    fn read_each_split(&self, reader: &Reader, split_size: u64) -> io::Result<Vec<Records>> {
        let splits = reader.splits(self.named(), self.bytes.len() as u64, split_size)?;
        assert_eq!(splits.iter().map(|range| range.end - range.start).sum::<u64>(), self.bytes.len() as u64);
        let read = |range| {
            let mut records = Records::new();
            assert_eq!(reader.read(self.named(), range, &mut records)?, records.len() as u64);
            Ok(records)
        };
        splits.into_iter().map(read).collect()
    }

    fn read(&self, reader: &Reader, split_size: u64) -> io::Result<Records> {
        Ok(self.read_each_split(reader, split_size)?.concat())
    }

    /// Each split's records as `key=value`, joined by commas.
    fn shown(&self, reader: &Reader, split_size: u64) -> Vec<String> {
        let show = |(key, value): &(Vec<u8>, Vec<u8>)| {
            String::from_utf8_lossy(&[key, &b"="[..], value].concat()).into_owned()
        };
        let splits = self.read_each_split(reader, split_size).unwrap();
        splits.iter().map(|records| records.iter().map(show).collect::<Vec<_>>().join(",")).collect()
    }
}

fn reader(format: InputFormat) -> Reader {
    Reader { needs_offsets: true, ..Reader::new(format, 1 << 20) }
}

fn xml(begin: &str, end: &str) -> InputFormat {
    InputFormat::Xml { begin: begin.into(), end: end.into() }
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn random_text(random: &mut Rng, words: &[&str]) -> Vec<u8> {
    (0..random.usize(..50)).flat_map(|_| pick(random, words).bytes()).collect()
}

/// A line without end, of which it is an error to read many bytes.
struct Endless;

impl Source for Endless {
    fn open(&self, _: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(io::repeat(b'x').take(1 << 20).chain(Unreadable)))
    }
}

struct Unreadable;

impl Read for Unreadable {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("unreadable"))
    }
}

impl Source for Unreadable {
    fn open(&self, _: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(Unreadable))
    }
}

#[test]
fn an_endless_line_is_neither_held_nor_followed() {
    for format in [TEXT, xml("xx", "y")] {
        let reader = Reader { max_record: 1000, ..reader(format) };
        let error = reader.read(NamedSource::new(&Endless, ""), 0..100, &mut Records::new()).unwrap_err();
        assert!(error.to_string().contains("at byte 0 is longer than the limit of 1000"), "{error}");
        assert_eq!(reader.read(NamedSource::new(&Endless, ""), 100..200, &mut Records::new()).unwrap(), 0);
    }
}

#[test]
fn small_files_are_not_opened_and_the_last_split_may_be_larger() {
    let whole = 0..110;
    assert_eq!(
        reader(InputFormat::Auto).splits(NamedSource::new(&Unreadable, ""), 110, 100).unwrap(),
        [whole]
    );
    assert_eq!(reader(TEXT).splits(NamedSource::new(&Endless, ""), 210, 100).unwrap(), [0..100, 100..210]);
    assert_eq!(
        reader(TEXT).splits(NamedSource::new(&Endless, ""), 211, 100).unwrap(),
        [0..100, 100..200, 200..211]
    );
}

#[test]
fn a_text_file_that_starts_like_a_sequence_file_is_text() {
    assert_eq!(Stored::plain(b"SEQ\tx\n").shown(&reader(InputFormat::Auto), 99), ["0=SEQ\tx"]);
}

#[test]
fn schemas_of_text_formats() {
    let text = b"SEQUENCE\tx\n".to_vec();
    for format in [TEXT, InputFormat::Auto, InputFormat::NLine(1)] {
        assert_eq!(reader(format).schema(&text).unwrap(), Schema { key: Kind::Long, value: Kind::Text });
    }
    for format in [xml("<", ">"), InputFormat::KeyValue(FieldCut::at_first_tab())] {
        assert_eq!(reader(format).schema(&Unreadable).unwrap(), Schema::TEXT);
    }
}

#[test]
fn sequence_files_are_recognised_split_and_lose_their_header_once() {
    let schema = Schema { key: Kind::Int, value: Kind::Text };
    let records: Records = (0..400).map(|key| (key.to_string().into_bytes(), vec![b'x'; 1000])).collect();
    let mut bytes = Vec::new();
    let format = OutputFormat::Sequence { compression: Compression::None };
    let mut writer = format.writer(Box::new(&mut bytes), schema, None, 1).unwrap();
    records.iter().for_each(|(key, value)| writer.record(key, value).unwrap());
    writer.finish().unwrap();

    let (stored, auto) = (Stored::plain(&bytes), reader(InputFormat::Auto));
    assert_eq!(auto.schema(&stored).unwrap(), schema);
    let splits = stored.read_each_split(&auto, 150_000).unwrap();
    assert!(splits.len() == 3 && splits.concat() == records);
    assert!(stored.read(&Reader { skip_header: 300, ..auto }, 150_000).unwrap() == records[300..]);
}
