//! Lines and delimited records.

use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use fastrand::Rng;

use super::{Records, Stored, TEXT, pick, random_text, reader};
use crate::format::codec::Codec;
use crate::format::codec::tests::small_block_bzip2;
use crate::format::input::NamedSource;
use crate::format::input::{InputFormat, Reader};
use crate::format::lines::{FieldCut, Lines};
use crate::format::record::RecordSink;

const BOM: &[u8] = b"\xef\xbb\xbf";

/// The records of `text`, or the offset of the first that is too long.
fn text_model(reader: &Reader, text: &[u8]) -> Result<Records, usize> {
    let endings: Vec<&[u8]> = match &reader.format {
        InputFormat::Text { delimiter: Some(delimiter) } => vec![delimiter],
        _ => vec![b"\r\n", b"\r", b"\n"],
    };
    let (mut records, mut header) = (Records::new(), reader.skip_header);
    let (mut offset, mut start) = (0, if text.starts_with(BOM) { BOM.len() } else { 0 });
    while start < text.len() {
        let ending_at = |at: usize| endings.iter().find(|ending| text[at..].starts_with(ending));
        let end = (start..text.len()).find(|&at| ending_at(at).is_some()).unwrap_or(text.len());
        let (line, next) = (&text[start..end], end + ending_at(end).map_or(0, |ending| ending.len()));
        if header > 0 {
            header -= 1;
        } else if reader.skip_from_length.is_none_or(|length| next - start < length) {
            if line.len() > reader.max_record {
                return Err(offset);
            }
            records.push(match &reader.format {
                InputFormat::KeyValue(cut) => (cut.split(line).0.to_vec(), cut.split(line).1.to_vec()),
                _ => (offset.to_string().into_bytes(), line.to_vec()),
            });
        }
        (offset, start) = (next, next);
    }
    Ok(records)
}

fn values(records: Records) -> Vec<Vec<u8>> {
    records.into_iter().map(|(_, value)| value).collect()
}

fn random_reader(random: &mut Rng) -> Reader {
    let format = match random.u8(..8) {
        0..3 => {
            let delimiter = pick(random, &["\n", "\r\n", "a", "ab", "aa", "aba", "aab", "\n\n"]);
            InputFormat::Text { delimiter: Some(delimiter.into()) }
        }
        3 => InputFormat::KeyValue(FieldCut { separator: pick(random, &["a", "ab"]).into(), key_fields: 1 }),
        4 => InputFormat::Auto,
        _ => TEXT,
    };
    let skip_from_length = (random.u8(..6) == 0).then(|| random.usize(..12));
    Reader {
        skip_header: random.u64(..12).saturating_sub(7),
        skip_from_length,
        max_record: if random.u8(..4) == 0 {
            skip_from_length.unwrap_or(0) + random.usize(..15)
        } else {
            usize::MAX
        },
        needs_offsets: random.bool(),
        ..reader(format)
    }
}

#[test]
fn every_text_record_is_read_once_however_the_file_is_split() {
    let mut random = Rng::with_seed(1);
    for _ in 0..6000 {
        let words = ["a", "a", "b", "ab", "xyz", "\n", "\u{feff}", "\r", "\r\n"];
        let kinds = random.usize(6..=words.len());
        let text = random_text(&mut random, &words[..kinds]);
        let (reader, stored) = (random_reader(&mut random), Stored::random(&text, &mut random));
        let size = random.u64(1..=stored.bytes.len() as u64 / 2 + 1);
        let context = format!("{reader:?} {:?} {size} {}", stored.codec, text.escape_ascii());
        let has_keys = reader.needs_offsets || matches!(reader.format, InputFormat::KeyValue(_));
        match (stored.read(&reader, size), text_model(&reader, &text)) {
            (Ok(found), Ok(expected)) if has_keys => assert_eq!(found, expected, "{context}"),
            (Ok(found), Ok(expected)) => assert_eq!(values(found), values(expected), "{context}"),
            (Err(error), Err(offset)) => {
                let error = error.to_string();
                let placed = error.contains(&format!("at byte {offset} is")) || error.contains("bzip2 block");
                assert!(placed && error.contains("longer than the limit"), "{error} {context}");
            }
            (found, expected) => panic!("{found:?} is not {expected:?}: {context}"),
        }
    }
}

#[test]
fn input_of_unknown_length_is_cut_at_multiples_only_where_that_is_right() {
    let mut random = Rng::with_seed(2);
    let mut cut = 0;
    for _ in 0..3000 {
        let text = random_text(&mut random, &["a", "b", "xyz", "\n", "\r\n"]);
        let reader = Reader { max_record: usize::MAX, needs_offsets: true, ..random_reader(&mut random) };
        let (size, mut found) = (random.u64(1..20), Records::new());
        let file = NamedSource::new(&text, "");
        if reader.splits_anywhere(file, size).unwrap() {
            for start in (0..text.len() as u64 + size).step_by(size as usize) {
                reader.read(file, start..start + size, &mut found).unwrap();
            }
            cut += 1;
        } else {
            reader.read(file, 0..u64::MAX, &mut found).unwrap();
        }
        assert_eq!(Ok(found), text_model(&reader, &text), "{reader:?} {size} {}", text.escape_ascii());
    }
    assert!(cut > 1500, "{cut}");
}

#[test]
fn large_files_with_long_lines_agree_with_the_model() {
    let mut random = Rng::with_seed(3);
    let mut text = Vec::new();
    for line in 0..6000 {
        text.extend(
            (0..if line == 900 { 300_000 } else { random.usize(..40) }).map(|_| random.u8(b'a'..=b'd')),
        );
        text.extend(pick(&mut random, &["\n", "\r\n", "\r"]).bytes());
    }
    let reader = Reader { needs_offsets: false, ..reader(TEXT) };
    let expected = values(text_model(&reader, &text).unwrap());
    let bzip2 = Stored { codec: Some(Codec::Bzip2), ..Stored::plain(&small_block_bzip2(&text)) };
    for (stored, size) in
        [(&Stored::plain(&text), 1 << 20), (&Stored::plain(&text), 50_000), (&bzip2, 20_000)]
    {
        assert!(values(stored.read(&reader, size).unwrap()) == expected, "{size}");
    }
    assert!(
        bzip2.read_each_split(&reader, 20_000).unwrap().iter().filter(|split| !split.is_empty()).count() > 1
    );
}

#[test]
fn a_split_owns_the_line_that_starts_at_its_end() {
    assert_eq!(Stored::plain(b"ab\ncd\nef\ngh").shown(&reader(TEXT), 3), ["0=ab,3=cd", "6=ef", "9=gh", ""]);
}

/// Checks each block against its origin, and notes whether it had one.
struct Origins(Vec<bool>);

impl RecordSink for Origins {
    fn record(&mut self, _: &[u8], _: &[u8]) -> io::Result<()> {
        Err(io::Error::from(io::ErrorKind::BrokenPipe))
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        if let Some((file, offset)) = lines.origin {
            let mut stored = vec![0; lines.bytes.len()];
            file.read_exact_at(&mut stored, offset)?;
            assert_eq!(stored, lines.bytes);
        }
        self.0.push(lines.origin.is_some());
        Ok(())
    }
}

#[test]
fn lines_come_in_blocks_with_an_origin_only_if_verbatim() {
    let origins = |mut stored: Stored, start| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&stored.bytes).unwrap();
        stored.file = Some(file);
        let (reader, mut sink) = (Reader { needs_offsets: false, ..reader(TEXT) }, Origins(Vec::new()));
        reader.read(stored.named(), start..u64::MAX, &mut sink).map(|_| sink.0).map_err(|error| error.kind())
    };
    assert_eq!(origins(Stored::plain(b"a\nb\nc\n"), 1), Ok(vec![true]));
    assert_eq!(origins(Stored::plain(b"a\r\nb\rc\r\n"), 0), Ok(vec![false]));
    assert_eq!(origins(Stored::plain(b"\xff\xfea\0\n\0"), 0), Ok(vec![false]));
    assert_eq!(origins(Stored::packed(Codec::Gzip, b"a\nb\n"), 0), Ok(vec![false]));
    assert_eq!(origins(Stored::plain(b"a\nb"), 0), Err(io::ErrorKind::BrokenPipe));
}

#[test]
fn utf16_is_decoded_and_not_split() {
    let reader = Reader { skip_header: 1, needs_offsets: false, ..reader(TEXT) };
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let text: Vec<u8> = "\u{feff}h\r\né\u{10a}\n😀".encode_utf16().flat_map(order).collect();
        let short = Stored { longest_read: 1, ..Stored::plain(&text) };
        for stored in [short, Stored::packed(Codec::Gzip, &text), Stored::packed(Codec::Bzip2, &text)] {
            assert_eq!(stored.shown(&reader, 4), ["3=é\u{10a},8=😀"]);
        }
    }
}

#[test]
fn the_mark_alone_makes_a_file_utf16() {
    assert_eq!(Stored::plain(b"\xff\xfea\nb\n").shown(&reader(TEXT), 99), ["0=\u{a61}\u{a62}"]);
    assert_eq!(Stored::plain(b"\xff\xfe\x0a\x4e").shown(&reader(TEXT), 99), ["0=上"]);
    for blind in [Reader { heeds_marks: false, ..reader(TEXT) }, Reader { is_verbatim: true, ..reader(TEXT) }]
    {
        assert_eq!(Stored::plain(b"\xff\xfea\nb\n").shown(&blind, 99), ["0=\u{fffd}\u{fffd}a,4=b"]);
        assert_eq!(Stored::plain(b"PK\x03\x04\n").shown(&blind, 99), ["0=PK\x03\x04"]);
    }
}

#[test]
fn first_bytes_outweigh_a_name() {
    for codec in [Codec::Gzip, Codec::Bzip2, Codec::Xz, Codec::Zstd] {
        for named in [None, Some(Codec::Gzip), Some(Codec::Snappy)] {
            let stored = Stored { codec: named, longest_read: 3, ..Stored::packed(codec, b"a\nb\n") };
            assert_eq!(stored.shown(&Reader { needs_offsets: false, ..reader(TEXT) }, 5), ["0=a,2=b"]);
        }
        assert!(
            Stored { codec: Some(codec), ..Stored::plain(b"some plain text\n") }
                .read(&reader(TEXT), 99)
                .is_err()
        );
        let error = Stored::packed(codec, b"PAR1\x15").read(&reader(TEXT), 99).unwrap_err();
        assert!(error.to_string().contains("Parquet"), "{error}");
    }
}

#[test]
fn the_whole_key_value_separator_is_used() {
    let format = InputFormat::KeyValue(FieldCut { separator: b"::".to_vec(), key_fields: 1 });
    assert_eq!(Stored::plain(b"a:b::c::d\ne:f\n").shown(&reader(format), 99), ["a:b=c::d,e:f="]);
}

#[test]
fn n_line_splits_have_n_lines_each() {
    let mut random = Rng::with_seed(4);
    for _ in 0..2000 {
        let text = random_text(&mut random, &["a", "bc", "\n", "\r", "\r\n"]);
        let lines = random.usize(1..4);
        let reader = Reader { skip_header: random.u64(..3), ..reader(InputFormat::NLine(lines as u64)) };
        let stored = Stored { longest_read: random.usize(1..50), ..Stored::plain(&text) };
        let mut expected: Vec<_> =
            text_model(&reader, &text).unwrap().chunks(lines).map(<[_]>::to_vec).collect();
        // As in Hadoop, an empty file gets no task.
        expected.resize(expected.len().max(usize::from(!text.is_empty())), Records::new());
        assert_eq!(
            stored.read_each_split(&reader, 1).unwrap(),
            expected,
            "{reader:?} {}",
            text.escape_ascii()
        );
    }
}

#[test]
fn compressed_n_line_input_is_one_split_or_refused() {
    for codec in [Codec::Gzip, Codec::Bzip2] {
        let stored = Stored::packed(codec, b"a\nb\n");
        assert_eq!(stored.shown(&reader(InputFormat::NLine(2)), 1), ["0=a,2=b"]);
        let error = stored.read(&reader(InputFormat::NLine(1)), 1).unwrap_err();
        assert!(error.to_string().contains("compressed"), "{error}");
    }
}
