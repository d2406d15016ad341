//! The loop of a mapper that reads a file made by people: it skips the heading and reads every other row
//! or fails. A row's meaning depends on that row alone, so it does not matter where splits fall.

use std::env;
use std::io::{self, Write};

use memchr::memchr_iter;

use super::failure::{Cause, Failure};
use super::input::Input;
use super::output::Output;

/// How far into a file its heading is sought.
const HEAD_LINES: usize = 100;
/// Keeps a file of some other kind from passing for one long title.
const MOST_HEADING_ROWS: usize = 10;

/// A key and a value, or nothing for a row that holds no data.
pub type Record<'a> = Option<(&'a [u8], &'a [u8])>;

pub trait RowReader {
    /// How many of a file's first lines are its heading, or the index of one that is in doubt.
    fn heading_length(&mut self, lines: &[&[u8]]) -> Result<usize, (usize, Cause)>;

    fn read<'a>(&'a mut self, line: &'a [u8]) -> Result<Record<'a>, Cause>;
}

pub fn map(input: Input, output: &mut Output, reader: &mut impl RowReader) -> Result<(), Failure> {
    let mut rows = Rows { reader, output, lines_done: 0 };
    let mut head = split_start().is_none().then(Vec::new);
    input.for_each_block(|block| {
        let Some(gathered) = &mut head else { return rows.body(block) };
        gathered.extend_from_slice(block);
        head.take_if(|head| lines(head).nth(HEAD_LINES).is_some()).map_or(Ok(()), |head| rows.head(&head))
    })?;
    head.map_or(Ok(()), |head| rows.head(&head))
}

/// Adds to one of the job's counters.
pub fn count(name: &str, amount: u64) -> Result<(), Failure> {
    if amount == 0 {
        return Ok(());
    }
    io::stderr()
        .write_all(format!("reporter:counter:Skipped,{name},{amount}\n").as_bytes())
        .map_err(Failure::Write)
}

/// True for what a spreadsheet saves for an empty row.
#[inline]
pub fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| b" \t\r,;\"".contains(byte))
}

/// The split's offset in its file, unless that is zero.
fn split_start() -> Option<String> {
    env::var("mapreduce_map_input_start").ok().filter(|start| start != "0")
}

fn lines(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr_iter(b'\n', block).map(move |end| &block[std::mem::replace(&mut start, end + 1)..end])
}

struct Rows<'a, R> {
    reader: &'a mut R,
    output: &'a mut Output,
    lines_done: usize,
}

impl<R: RowReader> Rows<'_, R> {
    fn head(&mut self, block: &[u8]) -> Result<(), Failure> {
        let first: Vec<_> = lines(block).take(HEAD_LINES).collect();
        let length = self.reader.heading_length(&first);
        self.lines_done = length.map_err(|(index, cause)| failure(index + 1, first[index], cause))?;
        let heading = &first[..self.lines_done];
        let rows = heading.iter().filter(|line| !is_blank(line));
        if rows.clone().filter(|line| !line.starts_with(b"#")).count() > MOST_HEADING_ROWS {
            return Err(failure(1, first[0], "the file starts with more than ten rows that are not data"));
        }
        count("Heading rows", rows.count() as u64)?;
        let first_row = self.lines_done + 1;
        self.body(&block[heading.iter().map(|line| line.len() + 1).sum()..]).map_err(
            |failure| match failure {
                Failure::At { .. } if self.lines_done == first_row => Failure::FirstRow(failure.into()),
                _ => failure,
            },
        )
    }

    fn body(&mut self, block: &[u8]) -> Result<(), Failure> {
        for line in lines(block) {
            self.lines_done += 1;
            match self.reader.read(line) {
                Ok(Some((key, value))) => self.output.record(key, value)?,
                Ok(None) => {}
                Err(cause) => return Err(failure(self.lines_done, line, cause)),
            }
        }
        Ok(())
    }
}

#[cold]
fn failure(line_number: usize, line: &[u8], cause: Cause) -> Failure {
    let file = env::var_os("mapreduce_map_input_file").map(|file| format!("{}, ", file.display()));
    let split = split_start().map(|start| format!(" of the split at byte {start}"));
    let place = format!("{}line {line_number}{}", file.unwrap_or_default(), split.unwrap_or_default());
    Failure::At { place, failure: Box::new(Failure::in_row(line, cause)) }
}
