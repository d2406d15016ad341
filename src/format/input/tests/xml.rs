//! XML records.

use fastrand::Rng;
use memchr::memmem::find;

use super::{Records, Stored, random_text, reader, xml};
use crate::format::codec::Codec;
use crate::format::input::Reader;

/// None if the last record is not closed.
fn xml_model(mut text: &[u8], begin: &str, end: &str) -> Option<Records> {
    let mut records = Records::new();
    while let Some(start) = find(text, begin.as_bytes()) {
        let inside = start + begin.len();
        let stop = inside + find(&text[inside..], end.as_bytes())? + end.len();
        records.push((text[start..stop].to_vec(), Vec::new()));
        text = &text[stop..];
    }
    Some(records)
}

#[test]
fn every_xml_record_is_read_once_however_the_file_is_split() {
    let mut random = Rng::with_seed(5);
    let marks =
        [("<p>", "</p>"), ("<p>", "</p>"), ("<page ", "/>"), ("<p>", ">"), ("pp", "pp"), ("<p", "p>")];
    for _ in 0..3000 {
        let (begin, end) = marks[random.usize(..marks.len())];
        let text = random_text(&mut random, &[begin, end, end, "<", "p", ">", "/", "text\n"]);
        let reader = Reader { skip_header: random.u64(..8) / 6, ..reader(xml(begin, end)) };
        let (stored, size) = (Stored::random(&text, &mut random), random.u64(1..60));
        let after_header = |records: Records| records.into_iter().skip(reader.skip_header as usize).collect();
        let expected = xml_model(&text, begin, end).map(after_header);
        assert_eq!(stored.read(&reader, size).ok(), expected, "{reader:?} {size} {}", text.escape_ascii());
    }
}

#[test]
fn xml_marks_are_found_after_partial_matches_and_in_compressed_files() {
    let (reader, text) = (reader(xml("<p>", "</p>")), b"<<p>a<</p> <p>b</</p>");
    assert_eq!(Stored::plain(text).shown(&reader, 8), ["<p>a<</p>=,<p>b</</p>=", "", ""]);
    assert_eq!(Stored::packed(Codec::Gzip, text).shown(&reader, 8), ["<p>a<</p>=,<p>b</</p>="]);
}

#[test]
fn an_unclosed_xml_record_is_an_error() {
    let error = Stored::plain(b"<p>a</p> <p>b").read(&reader(xml("<p>", "</p>")), 99).unwrap_err();
    assert_eq!(error.to_string(), "the record at byte 9 is never closed by </p>");
}
