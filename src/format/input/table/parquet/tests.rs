//! Parquet files that the part writer wrote, read back.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use super::super::tests::{lines_in_splits, reader};
use crate::format::codec::Codec;
use crate::format::input::{NamedSource, TableFormat};
use crate::format::kind::Schema;
use crate::format::output::OutputFormat;
use crate::format::output::parquet::{ParquetOptions, parse_schema};
use crate::format::record::Discard;
use crate::format::row_style::RowStyle::{self, Json, Tsv};
use crate::format::source::Source;

const ALL_TYPES: &str = "s:string,i:int32,n:int64,x:double,b:bool,d:date,t:timestamp";

fn written(schema: &str, style: RowStyle, codec: Option<Codec>, lines: &str) -> io::Result<Vec<u8>> {
    let options = ParquetOptions { columns: parse_schema(schema).unwrap(), style };
    let mut file = Vec::new();
    let format = OutputFormat::Parquet { separator: b"\t".into(), options };
    let mut writer = format.writer(Box::new(&mut file), Schema::TEXT, codec, 1)?;
    lines.lines().try_for_each(|line| writer.record(line.as_bytes(), b""))?;
    writer.finish().map(|()| file)
}

fn read(file: &[u8], style: RowStyle) -> io::Result<String> {
    Ok(lines_in_splits(&reader(TableFormat::Parquet, style, None), file, "", 50)?.concat())
}

#[test]
fn every_type_comes_back_in_each_style_and_codec() {
    let tsv = "a\\tb\\\\N é\t-2147483648\t9223372036854775807\t0.1\ttrue\t0001-01-01\t9999-12-31T23:59:59.999999Z\n\
               \t0\t-1\t-Infinity\tfalse\t2024-02-29\t1969-12-31T23:59:59.500Z\n\
               \\N\t\\N\t\\N\t\\N\t\\N\t\\N\t\\N\n";
    for codec in [None, Some(Codec::Gzip), Some(Codec::Zstd), Some(Codec::Lz4)] {
        let json = read(&written(ALL_TYPES, Tsv, codec, tsv).unwrap(), Json).unwrap();
        assert_eq!(read(&written(ALL_TYPES, Json, codec, &json).unwrap(), Tsv).unwrap(), tsv);
    }
    assert_eq!(read(&written(ALL_TYPES, Json, None, "").unwrap(), Json).unwrap(), "");
    let loose =
        written(ALL_TYPES, Json, None, r#"{"t": "2024-05-01 14:00:00+02:00", "n": "7", "\u0069": 3.0}"#);
    assert_eq!(read(&loose.unwrap(), Tsv).unwrap(), "\\N\t3\t7\t\\N\t\\N\t\\N\t2024-05-01T12:00:00Z\n");
}

#[test]
fn what_does_not_fit_is_shown_with_its_column() {
    for (style, line, expected) in [
        (Json, r#"{"n": 9223372036854775808}"#, "column n has the type int64"),
        (Json, r#"{"i": 1.5}"#, "column i "),
        (Json, r#"{"x": 1e999}"#, "column x "),
        (Json, r#"{"s": [1]}"#, "column s "),
        (Json, r#"{"b": 1}"#, "column b "),
        (Json, r#"{"d": "2023-02-29"}"#, "column d "),
        (Json, r#"{"d": "2024-01-01T10:00:00"}"#, "column d "),
        (Json, r#"{"t": "2024-01-01T00:00:00.000000001Z"}"#, "column t "),
        (Json, r#"{"n": 1, "n": 2}"#, "column n twice"),
        (Json, r#"{"other": null}"#, "no column \"other\""),
        (Json, "a\t1", "-rows tsv"),
        (Tsv, "a\t1", "no field for the column n"),
        (Tsv, "\t\t\t\t\t\t\t", "more fields"),
    ] {
        let error = written(ALL_TYPES, style, None, line).unwrap_err().to_string();
        assert!(error.contains(expected) && error.ends_with(line), "{error}");
    }
    for schema in ["", "a", ":bool", "a:text", "a:bool,a:date"] {
        assert!(parse_schema(schema).is_err(), "{schema}");
    }
}

#[test]
fn damage_is_never_a_panic_and_truncation_is_an_error() {
    let file = written(
        ALL_TYPES,
        Json,
        None,
        &r#"{"s": "some text", "n": 5, "b": true}@"#.replace('@', "\n").repeat(30),
    )
    .unwrap();
    let mut refused = 0;
    for index in 0..file.len() {
        assert!(read(&file[..index], Json).is_err());
        let mut damaged = file.clone();
        damaged[index] ^= 0x45;
        refused += usize::from(read(&damaged, Json).is_err());
    }
    assert!(refused > file.len() / 4);
}

/// Notes how many bytes are asked for.
struct Counted(Vec<u8>, Mutex<u64>);

impl Source for Counted {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        *self.1.lock().unwrap() += wanted.end - wanted.start;
        self.0.open(wanted)
    }

    fn length(&self) -> io::Result<u64> {
        self.0.length()
    }
}

#[test]
fn only_the_chosen_columns_are_read() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: String = (0..5000).map(|_| format!("{}\ttrue\n", random.u128(..))).collect();
    let source = Counted(written("wide:string,flag:bool", Tsv, None, &lines).unwrap(), Mutex::new(0));
    for columns in [["flag"], ["day"]] {
        let reader = reader(TableFormat::Parquet, Tsv, Some(&columns));
        assert_eq!(
            reader.read(NamedSource::new(&source, "day=1/a"), 0..u64::MAX, &mut Discard).unwrap(),
            5000
        );
    }
    assert!(*source.1.lock().unwrap() < source.0.len() as u64 / 20);
}
