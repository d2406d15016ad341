//! Records that run from a begin mark through the next end mark.
//!
//! A split finds its place by an end mark, after which no record can be open. A begin mark would not
//! do, as it may lie inside a record.

use std::io;

use memchr::memmem::Finder;

use super::ending::{Ending, Found, runs_into};
use super::window::Window;
use crate::format::record::{RecordSink, malformed};

/// Whether every end mark in a file can be taken for one, without knowing what came before.
pub fn is_unambiguous(begin: &[u8], end: &[u8]) -> bool {
    let start_alike = begin.starts_with(end) || end.starts_with(begin);
    !(start_alike || runs_into(end, end) || runs_into(begin, end) || runs_into(end, begin))
}

/// Passes on the split's records, and returns how many there were.
pub fn read(
    mut window: Window<'_>,
    is_first: bool,
    begin: &[u8],
    end: &[u8],
    max_record: usize,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    if begin.is_empty() || end.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "the marks of XML records must not be empty",
        ));
    }
    let (begin_finder, ending) = (Finder::new(begin), Ending::delimiter(end));
    if !is_first && !ending.skip(&mut window)? {
        return Ok(0);
    }
    let mut count = 0;
    while ending.is_owned(&window) && skip_to_record(&mut window, &begin_finder, &ending, end.len())? {
        let length = match ending.seek(&mut window, begin.len(), max_record)? {
            Found::Ending(mark) if mark.end <= max_record => mark.end,
            Found::Ending(_) | Found::TooLong => return Err(window.too_long(0, max_record)),
            Found::Eof => {
                let (offset, end) = (window.offset(), end.escape_ascii());
                return Err(
                    window.placed(malformed(format!("the record at byte {offset} is never closed by {end}")))
                );
            }
        };
        sink.record(&window.bytes()[..length], &[])?;
        window.consume(length);
        count += 1;
    }
    Ok(count)
}

/// Consumes what lies before the next begin mark. False if there is none, or if it is a later split's.
fn skip_to_record(
    window: &mut Window<'_>,
    begin: &Finder<'_>,
    ending: &Ending<'_>,
    end_length: usize,
) -> io::Result<bool> {
    loop {
        let found = begin.find(window.bytes());
        let (outside, beyond) = (found.unwrap_or(window.bytes().len()), window.end_index());
        if beyond < outside && ending.find(window, beyond).is_some_and(|stray| stray.start < outside) {
            return Ok(false);
        }
        if let Some(start) = found {
            window.consume(start);
            return Ok(true);
        }
        if window.at_eof() {
            return Ok(false);
        }
        window.keep_last(begin.needle().len().max(end_length) - 1);
        window.fill()?;
    }
}
