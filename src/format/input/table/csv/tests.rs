//! CSV files in splits of any size, against the rows from which they were written.

use fastrand::Rng;
use serde_json::{Value, json};

use super::super::tests::{lines_in_splits, reader};
use crate::format::codec::Codec;
use crate::format::codec::tests::packed;
use crate::format::input::{CsvOptions, InputFormat, NamedSource, Reader, TableFormat};
use crate::format::row_style::RowStyle;

fn csv(style: RowStyle) -> Reader {
    reader(TableFormat::Csv(CsvOptions::default()), style, None)
}

fn read(reader: &Reader, text: impl AsRef<[u8]>, size: u64) -> Result<String, String> {
    lines_in_splits(reader, text.as_ref(), "", size)
        .map(|splits| splits.concat())
        .map_err(|error| error.to_string())
}

fn random_field(random: &mut Rng, separator: &str) -> (String, String) {
    let parts = ["a", "é", "\"", "\"", "\\", "\n", "\r\n", " ", "\0", separator, "a field of some length"];
    let value: String = (0..random.usize(..5)).map(|_| parts[random.usize(..parts.len())]).collect();
    let needs_quotes = value.starts_with('"') || value.contains(['\n', '\r']) || value.contains(separator);
    let typed = if needs_quotes || random.bool() {
        format!("\"{}\"", value.replace('"', "\"\""))
    } else {
        value.clone()
    };
    (value, typed)
}

/// The text of a file, and its rows.
fn random_file(random: &mut Rng, rows: usize) -> (String, Vec<Value>) {
    let separator = [",", ";", "\t", "|"][random.usize(..4)];
    let ending = ["\n", "\r\n", "\r", "\n\n"][random.usize(..4)];
    let mut lines = vec![format!("{}\"a\"{separator}b", ["", "\u{feff}"][random.usize(..2)])];
    let mut values = Vec::new();
    for _ in 0..rows {
        let (a, b) = (random_field(random, separator), random_field(random, separator));
        if a.1.len() + b.1.len() > 0 {
            values.push(json!({"a": a.0, "b": b.0}));
        }
        lines.push([a.1, b.1].join(separator));
    }
    (lines.join(ending) + ["", ending][random.usize(..2)], values)
}

#[test]
fn splits_of_any_size_give_each_row_once() {
    let mut random = Rng::with_seed(1);
    for round in 0..1500 {
        // The large files are cut by looking back.
        let (rows, sizes) =
            if round % 300 == 0 { (12_000, 66_000..90_000) } else { (random.usize(..12), 1..60) };
        let (text, expected) = random_file(&mut random, rows);
        let lines = read(&csv(RowStyle::Json), &text, random.u64(sizes)).unwrap();
        let found: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert!(found == expected, "{:?}", &text[..text.floor_char_boundary(999)]);
    }
}

#[test]
fn as_text_it_is_not_cut_inside_a_quoted_field() {
    let text = Reader::new(InputFormat::Text { delimiter: None }, 1000);
    for separator in [",", ";", "\t", "|"] {
        let row = format!("5\" disk{separator}\"one\n\"\"two\"\"\nthree\"\n");
        for size in 1..70 {
            let splits = lines_in_splits(&text, row.repeat(9).as_bytes(), "in.CSV", size).unwrap();
            assert!(splits.len() > 1 && splits.concat() == row.repeat(9));
            assert!(splits.iter().all(|split| split.len() % row.len() == 0), "{splits:?}");
        }
    }
    let plain = b"a,b\n".repeat(99);
    let splits = |name| text.splits(NamedSource::new(&plain, name), plain.len() as u64, 30).unwrap();
    assert_eq!(splits("in.csv"), splits("in.txt"));
}

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    let utf16: Vec<u8> = "\u{feff}a\tb\r\n1\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        &b"\n \na,b\n\n1,2\n  \n"[..],
        b"a;b;\n1;2;\n",
        b",\na,b\n,\n1,2\n,,",
        b"sep=:\r\na:b\r\n1:2\r\n",
        &utf16,
        &packed(Codec::Bzip2, b"a|b\n1|2\n"),
    ] {
        assert_eq!(read(&csv(RowStyle::Json), text, 3).unwrap(), "{\"a\":\"1\",\"b\":\"2\"}\n");
    }
}

#[test]
fn the_header_decides_and_values_stay_as_typed() {
    for (text, rows) in [
        ("", ""),
        ("a,b\n", ""),
        ("a,b\n,\n\"\",\n 007 ,\"\"\n", "\t\n 007 \t\n"),
        (",b\n0,\"Weird Al\" Y.\n", "0\t\"Weird Al\" Y.\n"),
        ("name;price, net\nx;1,50\ny;2\n", "x\t1,50\ny\t2\n"),
        ("\"a,x\";\"b,y\"\n1;2\n", "1\t2\n"),
        ("url\na;b\n\nc\n\"\"\n", "a;b\nc\n\n"),
    ] {
        assert_eq!(read(&csv(RowStyle::Tsv), text, 99).unwrap(), rows, "{text:?}");
    }
}

#[test]
fn a_title_is_skipped_and_a_missing_header_is_given() {
    let titled = Reader { skip_header: 2, ..csv(RowStyle::Tsv) };
    assert_eq!(read(&titled, "\"Rain\n\na;b\n1;2\n3;4\n", 2).unwrap(), "1\t2\n3\t4\n");
    let options = CsvOptions { names: Some(vec!["a".into(), "b".into()]), separator: None };
    let named = reader(TableFormat::Csv(options), RowStyle::Tsv, Some(&["b", "a"]));
    assert_eq!(read(&named, "1,5,0;2\n3;4\n", 2).unwrap(), "2\t1,5,0\n4\t3\n");
}

#[test]
fn errors_name_the_line_in_any_split() {
    for (text, expected) in [
        (&b"a,b\n\"1\n1\",2\n\n3\n4,5\n"[..], "line 5: the number of fields between commas is 1,"),
        (b"a,b\r\n1,2\r\n1,2,3\r\n", "line 3: the number of fields between commas is 3,"),
        (b"a,b\r1,2\r1,\xe9\r", "line 3: the byte 0xe9 is not UTF-8"),
        (b"\na,b,a\n", "line 2: the header repeats the name \"a\""),
        (b"a,b\n1,2\n3,\"4\n5,6\n", "line 3: a quoted field is never closed"),
        (b"a,b\n1,\"2\n3,\"4\"\n", "line 2: a quoted field runs over several lines"),
        (b"a,b;c\n1,2;3\n", "line 1: commas and semicolons fit the header equally well"),
        (b"Rain\n\na;b\n1;2\n", "line 1: it is one field, but the rows below have several; if a title"),
        (b"Rain,\n,\na,b\n", "line 3: it has a value in a column to which the header gives no name"),
        (b"PK\x03\x04", "it is a zip archive or a workbook"),
    ] {
        for size in [1, 5, 99] {
            let error = read(&csv(RowStyle::Json), text, size).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
    let endless = format!("a,b\n1,\"{}", "x\n".repeat(1 << 20));
    assert!(
        read(&csv(RowStyle::Json), endless, u64::MAX).unwrap_err().starts_with("line 2: the row is longer")
    );
}
