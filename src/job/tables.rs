//! What the flags for tables mean.

use std::collections::HashSet;

use super::flags::Job;
use super::properties::Properties;
use crate::format::input::{CsvOptions, InputFormat, SEPARATOR_PROPERTY, Table, TableFormat};
use crate::format::output::OutputFormat;
use crate::messages::error::{Error, Result};

/// The table that `-inputformat` names, if it names one.
pub fn input(job: &Job, properties: &Properties, name: &str) -> Result<Option<Table>> {
    let format = match name.to_ascii_lowercase().as_str() {
        "csv" => TableFormat::Csv(CsvOptions {
            names: names("-csvHeader", job.csv_header.as_deref())?,
            separator: separator(properties)?,
        }),
        #[cfg(feature = "parquet")]
        "parquet" => TableFormat::Parquet,
        #[cfg(feature = "avro")]
        "avro" => TableFormat::Avro,
        _ => return Ok(None),
    };
    Ok(Some(Table {
        format,
        style: job.rows.unwrap_or_default(),
        columns: names("-columns", job.columns.as_deref())?,
    }))
}

fn names(flag: &str, list: Option<&str>) -> Result<Option<Vec<String>>> {
    let Some(list) = list else { return Ok(None) };
    // The list is a row of CSV, so that a name can hold a comma.
    let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(list.as_bytes()).into_records();
    let (Some(Ok(names)), None) = (rows.next(), rows.next()) else {
        return Err(Error::refused(format!("{flag}: expected names with commas between them")));
    };
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::refused(format!("{flag} names the column {name:?} twice"))),
        None => Ok(Some(names.iter().map(Into::into).collect())),
    }
}

fn separator(properties: &Properties) -> Result<Option<u8>> {
    match properties.given(SEPARATOR_PROPERTY) {
        None => Ok(None),
        Some(b"tab") => Ok(Some(b'\t')),
        Some(&[byte]) if byte.is_ascii() && !b"\"\r\n".contains(&byte) => Ok(Some(byte)),
        Some(_) => Err(Error::refused(format!(
            "{SEPARATOR_PROPERTY}: expected one ASCII character, or the word tab"
        ))),
    }
}

/// `-outputformat parquet`, for lines whose key and value are joined by `separator`.
#[cfg(feature = "parquet")]
pub fn parquet_output(
    job: &Job,
    separator: Vec<u8>,
    codec: Option<crate::format::codec::Codec>,
) -> Result<OutputFormat> {
    use crate::format::output::parquet::{ParquetOptions, compression, parse_schema};

    let Some(schema) = &job.schema else {
        return Err(Error::refused(
            "-outputformat parquet needs its columns, as in -schema 'word:string,n:int64'",
        ));
    };
    if compression(codec).is_none() {
        return Err(Error::refused("Parquet files have no such codec; use -compress snappy, zst, gz or lz4"));
    }
    if job.output.is_none() {
        return Err(Error::refused("-outputformat parquet needs -output"));
    }
    let columns = parse_schema(schema).map_err(|cause| Error::refused(format!("-schema: {cause}")))?;
    Ok(OutputFormat::Parquet {
        separator,
        options: ParquetOptions { columns, style: job.rows.unwrap_or_default() },
    })
}

/// Refuses the flags that these formats would ignore, or cannot serve.
pub fn check_flags(job: &Job, input: &InputFormat, output: &OutputFormat) -> Result<()> {
    let table = if let InputFormat::Table(table) = input { Some(&table.format) } else { None };
    let cause = if job.columns.is_some() && table.is_none() {
        "-columns needs -inputformat csv, parquet or avro"
    } else if job.csv_header.is_some() && !matches!(table, Some(TableFormat::Csv(_))) {
        "-csvHeader needs -inputformat csv"
    } else if job.schema.is_some() && !output.is_table() {
        "-schema needs -outputformat parquet"
    } else if job.rows.is_some() && table.is_none() && !output.is_table() {
        "-rows needs -inputformat csv, parquet or avro, or -outputformat parquet"
    } else if job.skip_header.is_some_and(|lines| lines > 0) && input.has_named_columns() {
        "-skipHeader does not apply to Parquet and Avro files, whose rows follow no header"
    } else if job.decode.is_some() && !input.reads_in_one_pass() {
        "-decode cannot feed this -inputformat, which has to look at a file before it reads it"
    } else {
        return Ok(());
    };
    Err(Error::refused(cause))
}
