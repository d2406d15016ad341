//! What the part writers put in a file.

use std::io::Read;

use super::*;
use crate::format::kind::Kind;
use crate::format::lines::{Cut, FieldCut, Lines};

fn text(separator: &str) -> OutputFormat {
    OutputFormat::Text { separator: separator.into() }
}

fn written(
    format: &OutputFormat,
    schema: Schema,
    codec: Option<Codec>,
    write: impl FnOnce(&mut dyn PartWriter) -> io::Result<()>,
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = format.writer(Box::new(&mut file), schema, codec, 1).unwrap();
    write(&mut *writer).unwrap();
    writer.finish().unwrap();
    file
}

#[test]
fn nulls_are_left_out_with_their_separator() {
    for (key, value, expected) in [
        (Kind::Text, Kind::Bytes, "k::76\n"),
        (Kind::Text, Kind::Null, "k\n"),
        (Kind::Null, Kind::Text, "v\n"),
        (Kind::Null, Kind::Null, ""),
    ] {
        let file = written(&text("::"), Schema { key, value }, None, |writer| writer.repeated(b"k", b"v", 2));
        assert_eq!(file, expected.repeat(2).as_bytes());
    }
}

#[test]
fn blocks_and_repeats_give_what_single_records_do() {
    let mut random = fastrand::Rng::with_seed(1);
    let at_tab = FieldCut::at_first_tab();
    for _ in 0..60 {
        let kinds = [Kind::Text, Kind::Text, Kind::Null];
        let schema = Schema { key: kinds[random.usize(..3)], value: kinds[random.usize(..3)] };
        let format = text(["\t", "\t", ", "][random.usize(..3)]);
        let cut = [Cut::Fields(&at_tab), Cut::WholeKey, Cut::Offsets(7)][random.usize(..3)];
        let mut size = || [0, 3, 900, 9000][random.usize(..4)];
        let parts: Vec<_> = ["a\tb\tc\n", "no tab\n", "the key\ta much longer value than the others have\n"]
            .map(|line| (line.repeat(size()), size() as u64))
            .into();
        let in_bulk = written(&format, schema, None, |writer| {
            parts.iter().try_for_each(|(block, times)| {
                writer.lines(&Lines::new(block.as_bytes(), cut))?;
                writer.repeated(b"one repeated key", b"and its repeated value", *times)
            })
        });
        let singly = written(&format, schema, None, |writer| {
            parts.iter().try_for_each(|(block, times)| {
                Lines::new(block.as_bytes(), cut).try_for_each(|key, value| writer.record(key, value))?;
                (0..*times).try_for_each(|_| writer.record(b"one repeated key", b"and its repeated value"))
            })
        });
        assert!(in_bulk == singly, "{schema:?} {format:?} {cut:?}");
    }
}

#[test]
fn only_text_is_compressed_as_a_whole() {
    let gzip = Some(Codec::Gzip);
    let file = written(&text("\t"), Schema::TEXT, gzip, |writer| writer.record(b"k", b""));
    let mut plain = String::new();
    Codec::Gzip.reader(Box::new(&file[..])).unwrap().read_to_string(&mut plain).unwrap();
    assert_eq!((&*plain, text("\t").suffix(gzip)), ("k\t\n", ".gz"));
    assert_eq!(OutputFormat::Sequence { compression: Compression::Block }.suffix(gzip), "");
    assert_eq!(written(&OutputFormat::Null, Schema::TEXT, gzip, |writer| writer.record(b"k", b"")), b"");
}
