//! `-schema` and the lines that become Parquet rows, and the marks that first bytes hold: none of them panics.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::input::{InputFormat, Table, TableFormat};
use streamrun::internals::format::kind::Schema;
use streamrun::internals::format::marks::Mark;
use streamrun::internals::format::output::OutputFormat;
use streamrun::internals::format::output::parquet::{ParquetOptions, parse_schema};
use streamrun::internals::format::row_style::RowStyle;
use streamrun_fuzz::{pick, read_in_splits, reader};

const TYPES: [&str; 7] = ["string", "int32", "int64", "double", "bool", "date", "timestamp"];

fuzz_target!(|input: (u8, bool, &[u8])| {
    let (kind, is_json, line) = input;
    Mark::of(line);
    let _ = parse_schema(&String::from_utf8_lossy(line));

    let style = if is_json { RowStyle::Json } else { RowStyle::Tsv };
    let columns = parse_schema(&format!("a:{}", pick(&TYPES, kind))).unwrap();
    let format =
        OutputFormat::Parquet { separator: b"\t".into(), options: ParquetOptions { columns, style } };
    let line = if is_json { [b"{\"a\":", line, b"}"].concat() } else { line.to_vec() };
    let mut file = Vec::new();
    let mut writer = format.writer(Box::new(&mut file), Schema::TEXT, None, 1).unwrap();
    if writer.record(&line, b"").and_then(|()| writer.finish()).is_ok() {
        let table = InputFormat::Table(Table { format: TableFormat::Parquet, style, columns: None });
        assert!(!read_in_splits(&reader(table), &file, None, u64::MAX).unwrap().is_empty());
    }
});
