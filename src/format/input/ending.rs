//! Finding where a record ends.

use std::io;
use std::ops::Range;

use memchr::memmem::Finder;
use memchr::{memchr2, memrchr, memrchr2};

use super::window::Window;

pub enum Ending<'a> {
    /// LF, CRLF or a lone CR.
    Line,
    /// Never empty.
    Delimiter(Box<Finder<'a>>),
}

/// The outcome of a search for the end of the record at the start of a window.
pub enum Found {
    /// The place of its ending.
    Ending(Range<usize>),
    /// The file ends first, and all the rest of it is held.
    Eof,
    TooLong,
}

impl<'a> Ending<'a> {
    pub fn delimiter(bytes: &'a [u8]) -> Self {
        Self::Delimiter(Box::new(Finder::new(bytes)))
    }

    /// Whether every ending is made of CR and LF alone, so that [`Self::last_line_end`] applies.
    pub fn ends_lines(&self) -> bool {
        match self {
            Self::Line => true,
            Self::Delimiter(finder) => finder.needle() == b"\n",
        }
    }

    /// The index of the last byte that ends a line, or helps to.
    pub fn last_line_end(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Line => memrchr2(b'\n', b'\r', bytes),
            Self::Delimiter(_) => memrchr(b'\n', bytes),
        }
    }

    /// Whether a search from any byte finds the same endings as one from the start of the file.
    pub fn is_unambiguous(&self) -> bool {
        match self {
            Self::Line => true,
            Self::Delimiter(finder) => !runs_into(finder.needle(), finder.needle()),
        }
    }

    /// Whether the record at the start of the window belongs to the window's split.
    #[inline]
    pub fn is_owned(&self, window: &Window<'_>) -> bool {
        // A delimiter belongs to the split with its first byte, and a CRLF to that with its last.
        let width = match self {
            Self::Line => 1,
            Self::Delimiter(finder) => finder.needle().len(),
        };
        window.offset() < window.end().saturating_add(width as u64)
    }

    /// The first ending from index `from` that no later byte can change.
    #[inline]
    pub fn find(&self, window: &Window<'_>, from: usize) -> Option<Range<usize>> {
        let bytes = window.bytes();
        match self {
            Self::Line => {
                let at = from + memchr2(b'\n', b'\r', &bytes[from..])?;
                match bytes[at..] {
                    [b'\r', b'\n', ..] => Some(at..at + 2),
                    [b'\r'] if !window.at_eof() => None,
                    _ => Some(at..at + 1),
                }
            }
            Self::Delimiter(finder) => {
                let at = from + finder.find(&bytes[from..])?;
                Some(at..at + finder.needle().len())
            }
        }
    }

    /// How many bytes may be the start of an ending that is not yet whole.
    fn undecided(&self) -> usize {
        match self {
            Self::Line => 1,
            Self::Delimiter(finder) => finder.needle().len() - 1,
        }
    }

    /// Reads on until the window holds an ending that starts between indices `from` and `limit`.
    #[inline]
    pub fn seek(&self, window: &mut Window<'_>, mut from: usize, limit: usize) -> io::Result<Found> {
        loop {
            let held = window.bytes().len();
            if let Some(ending) = self.find(window, from) {
                return Ok(if ending.start > limit { Found::TooLong } else { Found::Ending(ending) });
            }
            if window.at_eof() {
                return Ok(if held > limit { Found::TooLong } else { Found::Eof });
            }
            from = from.max(held.saturating_sub(self.undecided()));
            if from > limit {
                return Ok(Found::TooLong);
            }
            window.fill()?;
        }
    }

    /// Consumes a record without holding it. False if the split has no record after it, which is
    /// known without reading far past the split's end.
    pub fn skip(&self, window: &mut Window<'_>) -> io::Result<bool> {
        loop {
            if let Some(ending) = self.find(window, 0) {
                window.consume(ending.end);
                return Ok(self.is_owned(window));
            }
            if window.at_eof() {
                window.keep_last(0);
                return Ok(false);
            }
            window.keep_last(self.undecided());
            if window.offset() > window.end() {
                return Ok(false);
            }
            window.fill()?;
        }
    }

    /// As [`Self::skip`], for several records.
    pub fn skip_many(&self, window: &mut Window<'_>, count: u64) -> io::Result<bool> {
        for _ in 0..count {
            if !self.skip(window)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Whether `second` can start inside `first`, after its first byte.
pub fn runs_into(first: &[u8], second: &[u8]) -> bool {
    (1..first.len()).any(|start| first[start..].iter().zip(second).all(|(a, b)| a == b))
}
