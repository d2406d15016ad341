//! Finding the line ends of a CSV file that lie outside its quoted fields, without parsing it.
//!
//! Only runs of quotes matter. An even run changes nothing. An odd one at the start of a field opens it, or closes
//! one that was open. An odd one anywhere else closes a field or is plain text, so after it no field is open,
//! whatever came before. A short look back from a cut therefore mostly settles it. Where that finds no such run,
//! the file is followed from the cut before.

use std::io;

use memchr::{memchr_iter, memchr2};

use super::window::Window;
use crate::format::source::Source;

const LOOK_BACK: u64 = 64 << 10;

/// Moves each of `cuts` on, if need be, until the first line end from it ends a row under each of `separators`.
/// A row starts at `first_row`.
pub fn cuts_between_rows(
    source: &dyn Source,
    separators: &[u8],
    first_row: u64,
    cuts: Vec<u64>,
) -> io::Result<Vec<u64>> {
    let mut moved = Vec::new();
    let mut row_start = first_row;
    for cut in cuts {
        if cut < row_start {
            continue;
        }
        let near = cut.saturating_sub(LOOK_BACK);
        let mut found = Search::Unsettled;
        if near > row_start {
            found = find_row_end(source, separators, near, None, cut)?;
        }
        if matches!(found, Search::Unsettled) {
            found = find_row_end(source, separators, row_start, Some(false), cut)?;
        }
        let Search::RowEnd { at, is_first_line_end } = found else { break };
        moved.push(if is_first_line_end { cut } else { at });
        row_start = at + 1;
    }
    Ok(moved)
}

/// Whether a quoted field spans lines in the split of `window`, which is at the start of a row.
pub fn has_quoted_line_end(mut window: Window<'_>, separators: &[u8]) -> io::Result<bool> {
    let mut quotes = Quotes::new(separators, Some(false));
    while window.offset() <= window.end() && quotes.pass_line_end(&mut window, 0)? {
        if quotes.is_open() != Some(false) {
            return Ok(true);
        }
    }
    Ok(false)
}

enum Search {
    RowEnd { at: u64, is_first_line_end: bool },
    FileEnd,
    Unsettled,
}

/// The first row end from `cut`, given what is known at `start`.
fn find_row_end(
    source: &dyn Source,
    separators: &[u8],
    start: u64,
    is_open: Option<bool>,
    cut: u64,
) -> io::Result<Search> {
    let mut window = Window::open(source, start..cut)?;
    let (mut quotes, mut is_first_line_end) = (Quotes::new(separators, is_open), true);
    while quotes.pass_line_end(&mut window, cut)? {
        match quotes.is_open() {
            None => return Ok(Search::Unsettled),
            Some(false) => return Ok(Search::RowEnd { at: window.offset() - 1, is_first_line_end }),
            Some(true) => is_first_line_end = false,
        }
    }
    Ok(Search::FileEnd)
}

/// Follows the quotes of a file under several separators at once.
struct Quotes {
    readings: Vec<Reading>,
    previous: u8,
}

impl Quotes {
    fn new(separators: &[u8], is_open: Option<bool>) -> Self {
        let reading = |&separator| Reading { separator, is_open, after_next: None };
        Self { readings: separators.iter().map(reading).collect(), previous: b'\n' }
    }

    /// Consumes all up to the first line end from the offset `from`, and that. False if there is none.
    fn pass_line_end(&mut self, window: &mut Window<'_>, from: u64) -> io::Result<bool> {
        while !window.fill_to(1)?.is_empty() {
            let bytes = window.bytes();
            let from = from.saturating_sub(window.offset()).min(bytes.len() as u64) as usize;
            let line_end = memchr2(b'\n', b'\r', &bytes[from..]).map(|at| from + at);
            let length = line_end.map_or(bytes.len(), |at| at + 1);
            for at in memchr_iter(b'"', &bytes[..length]) {
                let before = if at == 0 { self.previous } else { bytes[at - 1] };
                self.readings.iter_mut().for_each(|reading| reading.take_quote(before));
            }
            self.previous = bytes[length - 1];
            window.consume(length);
            if line_end.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a field is open under any separator, if that is known under all.
    fn is_open(&self) -> Option<bool> {
        self.readings.iter().try_fold(false, |is_open, reading| Some(is_open | reading.is_open?))
    }
}

/// Whether a quoted field is open, under one separator.
struct Reading {
    separator: u8,
    /// None while it is not known.
    is_open: Option<bool>,
    /// What one more quote in the same run would make of that.
    after_next: Option<bool>,
}

impl Reading {
    fn take_quote(&mut self, before: u8) {
        if before != b'"' {
            let starts_field = before == self.separator || before == b'\n' || before == b'\r';
            self.after_next = if starts_field { self.is_open.map(|is_open| !is_open) } else { Some(false) };
        }
        std::mem::swap(&mut self.is_open, &mut self.after_next);
    }
}
