//! Turning lines into the rows of a Parquet file.

mod line;
mod schema;
mod values;

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

pub use self::schema::{Column, parse_schema};
use self::values::Values;
use crate::format::codec::{Codec, Compressor};
use crate::format::record::malformed;
use crate::format::row_style::RowStyle;
use crate::messages::error::Error;
use crate::messages::show;

/// Rows go to the library when their lines have had this many bytes.
const BATCH_BYTES: usize = 1 << 20;
/// A row group is held in memory until it is this large, or has the library's most rows.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// What a Parquet part is to hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParquetOptions {
    pub columns: Vec<Column>,
    pub style: RowStyle,
}

/// The compression of a file's pages, if Parquet has that codec.
pub fn compression(codec: Option<Codec>) -> Option<Compression> {
    Some(match codec {
        None | Some(Codec::Snappy) => Compression::SNAPPY,
        Some(Codec::Gzip | Codec::Deflate) => Compression::GZIP(Default::default()),
        Some(Codec::Zstd) => Compression::ZSTD(Default::default()),
        Some(Codec::Lz4) => Compression::LZ4_RAW,
        Some(Codec::Bzip2 | Codec::Xz) => return None,
    })
}

/// Takes whole lines in each write.
pub struct ParquetWriter<'a> {
    options: ParquetOptions,
    schema: SchemaRef,
    file: ArrowWriter<Box<dyn Write + Send + 'a>>,
    values: Vec<Values>,
    gathered: usize,
}

impl<'a> ParquetWriter<'a> {
    pub fn new(
        file: Box<dyn Write + Send + 'a>,
        options: &ParquetOptions,
        codec: Option<Codec>,
    ) -> io::Result<Self> {
        let mut values: Vec<_> = options.columns.iter().map(|column| Values::new(column.kind)).collect();
        let mut fields = Vec::new();
        for (column, values) in options.columns.iter().zip(&mut values) {
            fields.push(Field::new(&column.name, values.take().data_type().clone(), true));
        }
        let schema = Arc::new(Schema::new(fields));
        let compression = compression(codec).ok_or(io::ErrorKind::Unsupported)?;
        let properties = WriterProperties::builder().set_compression(compression).build();
        let settings = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let file = ArrowWriter::try_new_with_options(file, schema.clone(), settings).map_err(unwrapped)?;
        Ok(Self { options: options.clone(), schema, file, values, gathered: 0 })
    }

    fn add_row(&mut self, line: &[u8]) -> Result<(), String> {
        let line = str::from_utf8(line.strip_suffix(b"\r").unwrap_or(line)).map_err(|_| "it is not UTF-8")?;
        let columns = &self.options.columns;
        let row = match self.options.style {
            RowStyle::Json if line.trim_ascii().is_empty() => return Ok(()),
            RowStyle::Json => line::of_json(line, columns)?,
            RowStyle::Tsv => line::of_tsv(line, columns)?,
        };
        for ((values, column), text) in self.values.iter_mut().zip(columns).zip(&row) {
            let text = text.as_deref();
            values.push(text).ok_or_else(|| line::misfit(column, &show::quoted(text.unwrap_or_default())))?;
        }
        Ok(())
    }

    fn write_batch(&mut self) -> Result<(), ParquetError> {
        self.gathered = 0;
        let arrays = self.values.iter_mut().map(Values::take).collect();
        self.file.write(&RecordBatch::try_new(self.schema.clone(), arrays)?)?;
        if self.file.in_progress_size() >= ROW_GROUP_BYTES { self.file.flush() } else { Ok(()) }
    }
}

impl Write for ParquetWriter<'_> {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            let line = &lines[start..end];
            self.add_row(line).map_err(|cause| {
                Error::refused(format!(
                    "a line cannot be written as Parquet: {cause}\n  line: {}",
                    show::line(line)
                ))
            })?;
            // A null takes room too.
            self.gathered += line.len() + self.values.len();
            if self.gathered >= BATCH_BYTES {
                self.write_batch().map_err(unwrapped)?;
            }
            start = end + 1;
        }
        if start < lines.len() { Err(malformed("a row's line has no end")) } else { Ok(start) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Compressor for ParquetWriter<'_> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write_batch().map_err(unwrapped)?;
        self.file.into_inner().map_err(unwrapped)?.flush()
    }
}

/// The file's own error, if that is what the library passes on.
fn unwrapped(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |own| *own),
        other => io::Error::other(other),
    }
}
