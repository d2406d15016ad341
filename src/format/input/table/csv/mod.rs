//! CSV files, as people and programs save them.
//!
//! Splits own rows as they own lines, since they are cut only where the next line end also ends a row.

mod row;
mod scanner;
mod separator;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;

use self::scanner::Scanner;
use self::separator::Doubt;
pub use self::separator::SEPARATORS;
use super::options::{CsvOptions, SEPARATOR_PROPERTY, Table};
use super::rows::{Rows, repeated};
use crate::format::input::quotes::cuts_between_rows;
use crate::format::input::reader::{NamedSource, Reader};
use crate::format::record::RecordSink;
use crate::messages::show;

const TITLE_HINT: &str = "if a title stands above the header, leave its lines out with -skipHeader N";
/// Holds the first rows of nearly any file.
const FIRST_SAMPLE: usize = 64 << 10;

struct Header {
    separator: u8,
    names: Vec<String>,
    /// The fields in a row. Those beyond `names` come of separators at the header's end, and must be empty.
    width: usize,
}

pub fn read(
    reader: &Reader,
    table: &Table,
    options: &CsvOptions,
    file: NamedSource<'_>,
    range: Range<u64>,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    let is_first = range.start == 0;
    let window =
        if is_first { reader.text(file, range.clone())? } else { reader.first_text(file, u64::MAX)? };
    let mut scanner = Scanner::at_file_start(window, reader)?;
    let Some(header) = read_header(&mut scanner, options, reader.max_record)? else { return Ok(0) };
    if !is_first {
        scanner = Scanner::within(file.source, range, reader)?;
    }
    let names: Vec<&str> = header.names.iter().map(String::as_str).collect();
    let mut rows = Rows::new(table, file.name, &names, reader.max_record, sink)?;
    let mut may_follow_title = is_first;
    while scanner.is_owned() && scanner.read_row(header.separator)? {
        let (row, fields) = scanner.row();
        let fits =
            fields.len() == header.width && fields[names.len()..].iter().all(|field| field.range.is_empty());
        if fits && !is_empty(row, header.separator) {
            rows.add(|column, out| fields[column].print(row, table.style, out))?;
            may_follow_title = false;
        } else if !is_empty(row.trim_ascii(), header.separator) {
            return Err(scanner.error(misfit(&header, fields.len(), may_follow_title)));
        }
        scanner.pass_row();
    }
    rows.finish()
}

/// A spreadsheet saves an empty row as separators alone.
fn is_empty(row: &[u8], separator: u8) -> bool {
    row.iter().all(|&byte| byte == separator || byte == b'\n' || byte == b'\r')
}

/// Moves `cuts` to where they part no row.
pub fn cuts(
    reader: &Reader,
    options: &CsvOptions,
    file: NamedSource<'_>,
    cuts: Vec<u64>,
) -> io::Result<Vec<u64>> {
    let window = reader.first_text(file, u64::MAX)?;
    if !window.is_as_stored() {
        return Ok(Vec::new());
    }
    let mut scanner = Scanner::at_file_start(window, reader)?;
    match read_header(&mut scanner, options, reader.max_record)? {
        Some(header) => cuts_between_rows(file.source, &[header.separator], scanner.offset(), cuts),
        None => Ok(Vec::new()),
    }
}

/// Leaves `scanner` at the row after it. None if the file is empty.
fn read_header(
    scanner: &mut Scanner<'_>,
    options: &CsvOptions,
    max_record: usize,
) -> io::Result<Option<Header>> {
    let hinted = scanner.pass_separator_hint()?;
    loop {
        if !scanner.pass_empty_lines()? {
            return Ok(None);
        }
        let separator = match options.separator.or(hinted) {
            Some(separator) => separator,
            None => find_separator(scanner, options.names.as_ref().map(Vec::len), max_record)?,
        };
        if let Some(names) = &options.names {
            return Ok(Some(Header { separator, names: names.clone(), width: names.len() }));
        }
        scanner.read_row(separator)?;
        let (row, fields) = scanner.row();
        let named = fields.iter().rposition(|field| !field.range.is_empty()).map_or(0, |last| last + 1);
        let names =
            fields[..named].iter().map(|field| String::from_utf8_lossy(&field.value(row)).into_owned());
        let header = Header { separator, names: names.collect(), width: fields.len() };
        if let Some(name) = repeated(&header.names) {
            return Err(scanner.error(format!(
                "the header repeats the name {}; if the file has no header, name its columns with -csvHeader; {TITLE_HINT}",
                show::quoted(name)
            )));
        }
        scanner.pass_row();
        if named > 0 {
            return Ok(Some(header));
        }
    }
}

fn find_separator(scanner: &mut Scanner<'_>, width: Option<usize>, max_record: usize) -> io::Result<u8> {
    let mut size = FIRST_SAMPLE;
    let cause = loop {
        let sample = scanner.look_ahead(size)?;
        let is_all = sample.len() < size;
        match separator::detect(sample, is_all, width) {
            Ok(separator) => return Ok(separator),
            // Reading the row will say what is wrong with it.
            Err(Doubt::NoRow) if is_all || size > max_record => return Ok(SEPARATORS[0]),
            Err(Doubt::NoRow) => size *= 2,
            Err(Doubt::Tie(one, other)) => {
                break format!(
                    "{} and {} fit the header equally well",
                    separator::name(one),
                    separator::name(other)
                );
            }
            Err(Doubt::Title) => {
                break format!("it is one field, but the rows below have several; {TITLE_HINT}");
            }
        }
    };
    Err(scanner.error(format!("{cause}; to name the separator, use -D {SEPARATOR_PROPERTY}=CHARACTER")))
}

fn misfit(header: &Header, width: usize, may_follow_title: bool) -> String {
    let separator = separator::name(header.separator);
    let cause = if width == header.width {
        "it has a value in a column to which the header gives no name".into()
    } else {
        format!("the number of fields between {separator} is {width}, and the header has {}", header.width)
    };
    if may_follow_title { format!("{cause}; {TITLE_HINT}") } else { cause }
}
