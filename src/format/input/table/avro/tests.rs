//! Avro files that are put together by hand.

use super::super::tests::{lines_in_splits, reader};
use crate::format::input::{InputFormat, NamedSource, Reader, TableFormat};
use crate::format::row_style::RowStyle;

const SYNC: &[u8] = b"0123456789abcdef";

fn long(number: i64) -> Vec<u8> {
    let (mut zigzag, mut bytes) = ((number << 1 ^ number >> 63) as u64, Vec::new());
    while zigzag > 0x7f {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    [bytes, vec![zigzag as u8]].concat()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

/// Each block is a count and its records. The header mentions the marker too.
fn file(schema: &str, blocks: &[(i64, Vec<u8>)]) -> Vec<u8> {
    let entries = [sized("avro.sync"), sized(SYNC), sized("avro.schema"), sized(schema)].concat();
    let mut bytes = [&b"Obj\x01"[..], &long(2), &entries, &long(0), SYNC].concat();
    for (count, records) in blocks {
        bytes.extend([&long(*count), &sized(records), SYNC].concat());
    }
    bytes
}

fn numbers(blocks: i64) -> Vec<u8> {
    file(r#""long""#, &Vec::from_iter((0..blocks).map(|block| (2, [long(block), long(-block)].concat()))))
}

fn avro(style: RowStyle) -> Reader {
    reader(TableFormat::Avro, style, None)
}

#[test]
fn splits_of_any_size_give_each_block_once() {
    let expected: String = (0..9).map(|block| format!("{block}\tx\n{}\tx\n", -block)).collect();
    for size in 1..120 {
        let splits = lines_in_splits(&avro(RowStyle::Tsv), &numbers(9), "day=x/a", size).unwrap();
        assert!(splits.len() > 1 && splits.concat() == expected, "{size} {splits:?}");
    }
}

#[test]
fn a_file_that_ends_inside_a_block_or_miscounts_is_refused() {
    let whole = numbers(2);
    for length in (0..whole.len()).filter(|&length| length != numbers(0).len() && length != numbers(1).len())
    {
        assert!(lines_in_splits(&avro(RowStyle::Json), &whole[..length], "", 7).is_err(), "{length}");
    }
    for count in [-1, 0, 1, 3, i64::MAX] {
        assert!(
            lines_in_splits(&avro(RowStyle::Json), &file(r#""long""#, &[(count, vec![2, 4])]), "", 999)
                .is_err()
        );
    }
}

#[test]
fn rows_have_logical_types_and_text_is_as_java_prints_it() {
    let schema = r#"{"type": "record", "name": "R", "fields": [
        {"name": "day", "type": {"type": "int", "logicalType": "date"}, "default": "no number"},
        {"name": "any", "type": ["null", "long", "string"]},
        {"name": "raw", "type": "bytes"},
        {"name": "two", "type": {"type": "fixed", "name": "F", "size": 2}},
        {"name": "map", "type": {"type": "map", "values": "double"}},
        {"name": "suit", "type": {"type": "enum", "name": "E", "symbols": ["A", "B"]}}]}"#;
    let map = [
        long(2),
        sized("a"),
        1e7f64.to_le_bytes().into(),
        sized("b"),
        f64::NAN.to_le_bytes().into(),
        long(0),
    ];
    let record =
        [long(1), long(2), sized("é€"), sized(b"\xff\0"), vec![1, 0xff], map.concat(), long(1)].concat();
    let bytes = file(schema, &[(1, record)]);
    assert_eq!(
        lines_in_splits(&avro(RowStyle::Json), &bytes, "", 9999).unwrap()[0].trim_end(),
        r#"{"day":"1970-01-02","any":"é€","raw":"/wA=","two":"Af8=","map":{"a":10000000.0,"b":"NaN"},"suit":"B"}"#
    );
    let as_text = |bytes: Vec<u8>| {
        let mut records = Vec::new();
        Reader::new(InputFormat::AvroAsText, 999)
            .read(NamedSource::new(&bytes, ""), 0..u64::MAX, &mut records)
            .unwrap();
        String::from_utf8(records.remove(0).0).unwrap()
    };
    assert_eq!(
        as_text(bytes),
        r#"{"day": 1, "any": "é\u20AC", "raw": "ÿ\u0000", "two": [1, -1], "map": {"a": 1.0E7, "b": "NaN"}, "suit": "B"}"#
    );
    assert_eq!(as_text(file(r#""bytes""#, &[(1, sized("a\t\"b"))])), "a\t\"b");
}
