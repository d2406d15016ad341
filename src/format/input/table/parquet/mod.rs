//! Parquet files. A split owns the row groups that start within it, and holds the chosen columns of one at a time.

mod fetched;
mod footer;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use self::fetched::Fetched;
use self::footer::Footer;
use super::arrow::{Printer, Spelling, guarded};
use super::options::Table;
use super::rows::Rows;
use crate::format::input::reader::{NamedSource, Reader};
use crate::format::record::{RecordSink, malformed};
use crate::format::row_style::RowStyle;
use crate::format::source::Source;

const BATCH_ROWS: usize = 2048;

pub fn read(
    reader: &Reader,
    table: &Table,
    file: NamedSource<'_>,
    range: Range<u64>,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    let footer = Footer::read(file.source)?;
    let names: Vec<&str> =
        footer.metadata.schema().fields().iter().map(|field| field.name().as_str()).collect();
    let mut rows = Rows::new(table, file.name, &names, reader.max_record, sink)?;
    let choice = Choice::of(&footer, rows.columns());
    for (index, group) in footer.row_groups().iter().enumerate() {
        if group.num_rows() != 0 && range.contains(&footer.start_of(group)) {
            read_row_group(file.source, &footer, index, &choice, table.style, &mut rows)?;
        }
    }
    rows.finish()
}

/// Starts of row groups, with about `size` bytes between them. A Parquet file is packed so tightly that its bytes
/// are counted as they are before compression.
pub fn cuts(source: &dyn Source, size: u64) -> io::Result<Vec<u64>> {
    let footer = Footer::read(source)?;
    let mut cuts = Vec::new();
    let mut gathered = 0u64;
    for group in footer.row_groups() {
        let start = footer.start_of(group);
        if gathered >= size && start > cuts.last().copied().unwrap_or(0) {
            cuts.push(start);
            gathered = 0;
        }
        let sizes =
            group.columns().iter().map(|chunk| chunk.uncompressed_size().max(chunk.compressed_size()));
        gathered = sizes.fold(gathered, u64::saturating_add_signed);
    }
    Ok(cuts)
}

/// The columns that are read.
struct Choice {
    /// The leaves of the schema that lie in them.
    leaves: Vec<usize>,
    /// For each chosen column of the file, its place in a batch.
    places: Vec<usize>,
}

impl Choice {
    fn of(footer: &Footer, mut columns: Vec<usize>) -> Self {
        columns.sort_unstable();
        let schema = footer.metadata.parquet_schema();
        let is_chosen = |leaf: &usize| columns.binary_search(&schema.get_column_root_idx(*leaf)).is_ok();
        let place = |column| columns.partition_point(|&chosen| chosen < column);
        Self {
            leaves: (0..schema.num_columns()).filter(is_chosen).collect(),
            places: (0..schema.root_schema().get_fields().len()).map(place).collect(),
        }
    }
}

fn read_row_group(
    source: &dyn Source,
    footer: &Footer,
    index: usize,
    choice: &Choice,
    style: RowStyle,
    rows: &mut Rows<'_>,
) -> io::Result<()> {
    let group = &footer.row_groups()[index];
    let ranges = choice.leaves.iter().map(|&leaf| footer.range_of(group.column(leaf)));
    let fetched = Fetched::of(source, ranges.collect::<io::Result<_>>()?)?;
    let mask = ProjectionMask::leaves(footer.metadata.parquet_schema(), choice.leaves.iter().copied());
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, footer.metadata.clone());
    let mut batches = guarded("Parquet", || {
        builder.with_row_groups(vec![index]).with_projection(mask).with_batch_size(BATCH_ROWS).build()
    })?;
    let mut found = 0;
    while let Some(batch) = guarded("Parquet", || batches.next().transpose())? {
        let meanings = &mut choice.leaves.iter().map(|&leaf| footer.meanings[leaf]);
        let columns = Printer { spelling: Spelling::Row(style), meanings }.of_columns(&batch)?;
        for row in 0..batch.num_rows() {
            rows.add(|column, out| columns[choice.places[column]](row, out))?;
        }
        found += batch.num_rows() as i64;
    }
    if found != group.num_rows() {
        let claimed = group.num_rows();
        return Err(malformed(format!(
            "the Parquet data is damaged: row group {index} has {found} of its {claimed} rows"
        )));
    }
    Ok(())
}
