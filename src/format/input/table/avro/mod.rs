//! Avro's container files.

mod batches;
mod blocks;
#[cfg(test)]
mod tests;

use std::io;
use std::iter;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray};
use arrow_schema::{DataType, Field};

use self::batches::Batches;
use self::blocks::Blocks;
use super::arrow::{Printer, Spelling};
use super::options::Table;
use super::rows::Rows;
use crate::format::input::reader::{NamedSource, Reader};
use crate::format::input::window::Window;
use crate::format::record::{RecordSink, malformed};

pub fn read(
    reader: &Reader,
    table: &Table,
    file: NamedSource<'_>,
    range: Range<u64>,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    let batches = Batches::new(Blocks::open(reader, file, range)?, true)?;
    let schema = batches.schema();
    let names: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let mut rows = Rows::new(table, file.name, &names, reader.max_record, sink)?;
    let mut printer = Printer { spelling: Spelling::Row(table.style), meanings: &mut iter::empty() };
    batches.try_for_each(|batch| {
        let columns = printer.of_columns(batch)?;
        (0..batch.num_rows()).try_for_each(|row| rows.add(|column, out| columns[column](row, out)))
    })?;
    rows.finish()
}

/// AvroAsTextInputFormat. A file of plain strings or bytes gives them as they are.
pub fn read_as_text(
    reader: &Reader,
    file: NamedSource<'_>,
    range: Range<u64>,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    let batches = Batches::new(Blocks::open(reader, file, range)?, false)?;
    let holds_records = batches.holds_records;
    let mut printer = Printer { spelling: Spelling::Java, meanings: &mut iter::empty() };
    let (mut text, mut count) = (Vec::new(), 0);
    batches.try_for_each(|batch| {
        let records = StructArray::from(batch.clone());
        let data: &dyn Array = if holds_records { &records } else { batch.column(0) };
        let print = printer.of(&Field::new("", DataType::Null, true), data)?;
        for row in 0..batch.num_rows() {
            text.clear();
            match data.data_type() {
                DataType::Utf8 => text.extend_from_slice(data.as_string::<i32>().value(row).as_bytes()),
                DataType::Binary => text.extend_from_slice(data.as_binary::<i32>().value(row)),
                _ => print(row, &mut text),
            }
            if text.len() > reader.max_record {
                return Err(malformed("a record is longer than the limit that -maxRecord sets"));
            }
            sink.record(&text, &[])?;
            count += 1;
        }
        Ok(())
    })?;
    Ok(count)
}

/// A split finds its first block from any byte, unless the file is compressed as a whole.
pub fn cuts(file: NamedSource<'_>, even: Vec<u64>) -> io::Result<Vec<u64>> {
    Ok(if Window::probe(file.source, 0)?.starts_with(blocks::MAGIC)? { even } else { Vec::new() })
}
