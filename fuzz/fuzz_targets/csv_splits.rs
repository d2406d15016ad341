//! The CSV reader: every line is JSON, and splits of any size give the rows of the whole file.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::input::{CsvOptions, InputFormat, Reader, Table, TableFormat};
use streamrun::internals::format::row_style::RowStyle;
use streamrun_fuzz::{pick, read_in_splits, reader, values};

const PIECES: [&[u8]; 14] = [
    b"a",
    b"b",
    b",",
    b",",
    b";",
    b"\"",
    b"\"",
    b"\n",
    b"\r",
    b"\\",
    b" ",
    b"\xef\xbb\xbf",
    b"\xe9",
    b"sixteen letters.",
];

fuzz_target!(|input: ([u8; 3], &[u8])| {
    let ([width, title, split_size], pieces) = input;
    let names = (width % 4 > 0).then(|| (0..width % 4).map(|column| column.to_string()).collect());
    let format = TableFormat::Csv(CsvOptions { names, separator: None });
    let table = InputFormat::Table(Table { format, style: RowStyle::Json, columns: None });
    let reader = Reader { skip_header: (title % 2).into(), ..reader(table) };
    let file = pieces.iter().flat_map(|&piece| pick(&PIECES, piece)).copied().collect();
    let [whole, in_splits] = [u64::MAX, 1 + u64::from(split_size % 32)]
        .map(|size| read_in_splits(&reader, &file, None, size).ok().map(values));
    assert_eq!(in_splits, whole, "{reader:?} {}", file.escape_ascii());
    for line in whole.into_iter().flatten() {
        serde_json::from_slice::<serde_json::Value>(&line).unwrap();
    }
});
