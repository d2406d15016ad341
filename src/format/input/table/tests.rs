//! What the tests of each kind of table share.

use std::io;

use crate::format::input::{InputFormat, NamedSource, Reader, Table, TableFormat};
use crate::format::row_style::RowStyle;

pub fn reader(format: TableFormat, style: RowStyle, columns: Option<&[&str]>) -> Reader {
    let columns = columns.map(|names| names.iter().map(|&name| name.into()).collect());
    Reader::new(InputFormat::Table(Table { format, style, columns }), 1 << 20)
}

/// What the mapper of each split reads.
pub fn lines_in_splits(reader: &Reader, bytes: &[u8], name: &str, size: u64) -> io::Result<Vec<String>> {
    let source = bytes.to_vec();
    let file = NamedSource::new(&source, name);
    let mut splits = Vec::new();
    for range in reader.splits(file, bytes.len() as u64, size)? {
        let mut records: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
        assert_eq!(reader.read(file, range, &mut records)?, records.len() as u64);
        splits.push(records.iter().map(|(_, line)| String::from_utf8_lossy(line) + "\n").collect());
    }
    Ok(splits)
}
