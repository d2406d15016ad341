//! A Parquet file's footer: its columns, and where its row groups lie.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ArrowBinaryType, ArrowStringType};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::fetched::fetch;
use crate::format::input::table::arrow::{Meaning, guarded};
use crate::format::marks::Mark;
use crate::format::record::malformed;
use crate::format::source::Source;

const MAGIC: &[u8] = b"PAR1";
/// The footer's length, and the magic again.
const TAIL: u64 = 8;

pub struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// For each leaf of the schema.
    pub meanings: Vec<Meaning>,
    /// Where the footer starts.
    data_end: u64,
}

impl Footer {
    pub fn read(source: &dyn Source) -> io::Result<Self> {
        let length = source.length()?;
        let tail = fetch(source, length.saturating_sub(TAIL)..length)?;
        let size = match tail.split_first_chunk() {
            Some((size, MAGIC)) => u64::from(u32::from_le_bytes(*size)),
            Some((_, b"PARE")) => return Err(malformed("encrypted Parquet files are not supported")),
            _ => return Err(no_footer(&fetch(source, 0..length.min(crate::format::marks::HEAD as u64))?)),
        };
        let data_end = length.checked_sub(TAIL + size);
        let data_end =
            data_end.ok_or_else(|| malformed("the Parquet footer claims to be longer than its file"))?;
        let footer = fetch(source, data_end..data_end + size)?;
        guarded("Parquet", || Self::decode(&footer, data_end))
    }

    fn decode(footer: &[u8], data_end: u64) -> Result<Self, ParquetError> {
        let mut meanings = Vec::new();
        let schema =
            retyped(&ParquetMetaDataReader::decode_schema(footer)?.root_schema_ptr(), &mut meanings)?;
        let options = ParquetMetaDataOptions::new()
            .with_schema(Arc::new(SchemaDescriptor::new(schema)))
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let stored = mended(&ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options))?)?;
        // Parquet's own types decide, whoever wrote the file. Views do not copy a dictionary's values for each row.
        let options = ArrowReaderOptions::new()
            .with_skip_arrow_metadata(true)
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView));
        Ok(Self { metadata: ArrowReaderMetadata::try_new(Arc::new(stored), options)?, meanings, data_end })
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    /// Where a row group starts, which decides its split. Always within the file, so that some split has it.
    pub fn start_of(&self, group: &RowGroupMetaData) -> u64 {
        group.columns().iter().map(chunk_start).min().unwrap_or(0).clamp(0, self.data_end as i64) as u64
    }

    pub fn range_of(&self, chunk: &ColumnChunkMetaData) -> io::Result<Range<u64>> {
        if let Some(path) = chunk.file_path() {
            return Err(malformed(format!(
                "it only describes rows that lie in other files, such as {path:?}"
            )));
        }
        match (u64::try_from(chunk_start(chunk)), u64::try_from(chunk.compressed_size())) {
            (Ok(start), Ok(size)) if start + size <= self.data_end => Ok(start..start + size),
            _ => Err(malformed(format!(
                "the Parquet footer places the column {} outside the file",
                chunk.column_path()
            ))),
        }
    }
}

fn chunk_start(chunk: &ColumnChunkMetaData) -> i64 {
    chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())
}

fn no_footer(head: &[u8]) -> io::Error {
    malformed(match Mark::of(head) {
        _ if head.starts_with(MAGIC) => {
            "the Parquet file has no footer: it is truncated, or still being written"
        }
        Some(Mark::Codec(_)) => "it is compressed as a whole; unpack it first",
        _ => "not a Parquet file: it does not start with PAR1",
    })
}

/// Some writers leave zero for the file's rows, and the library would then read none.
fn mended(stored: &ParquetMetaData) -> Result<ParquetMetaData, ParquetError> {
    let (file, groups) = (stored.file_metadata(), stored.row_groups().to_vec());
    let rows = groups.iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add);
    if rows < file.num_rows() {
        return Err(ParquetError::General(format!(
            "its row groups have {rows} of its {} rows",
            file.num_rows()
        )));
    }
    Ok(ParquetMetaData::new(
        FileMetaData::new(file.version(), rows, None, None, file.schema_descr_ptr(), None),
        groups,
    ))
}

/// `node`, with other types for the leaves that Arrow would not hold whole. It keeps INT96 in 64 bits, and drops
/// an interval's months, so both are read as the twelve bytes that they are. An enum is read as a string.
fn retyped(node: &TypePtr, meanings: &mut Vec<Meaning>) -> Result<TypePtr, ParquetError> {
    let mut changed = Type::clone(node);
    let (info, physical) = match &mut changed {
        Type::GroupType { fields, .. } => {
            for field in fields {
                *field = retyped(field, meanings)?;
            }
            return Ok(Arc::new(changed));
        }
        Type::PrimitiveType { basic_info, physical_type, .. } => (basic_info, *physical_type),
    };
    let leaf =
        |physical| Type::primitive_type_builder(info.name(), physical).with_repetition(info.repetition());
    let twelve_bytes = || leaf(Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
    let (meaning, replacement) = match (physical, info.converted_type(), info.logical_type_ref()) {
        (Physical::INT96, ..) => (Meaning::Int96, Some(twelve_bytes())),
        (_, ConvertedType::INTERVAL, _) => (Meaning::Interval, Some(twelve_bytes())),
        (_, ConvertedType::ENUM, _) => {
            (Meaning::Bytes, Some(leaf(physical).with_converted_type(ConvertedType::UTF8)))
        }
        (_, _, Some(LogicalType::Uuid)) => (Meaning::Uuid, None),
        _ => (Meaning::Bytes, None),
    };
    meanings.push(meaning);
    replacement.map_or(Ok(node.clone()), |leaf| leaf.build().map(Arc::new))
}
