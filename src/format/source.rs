//! Where an input's bytes come from.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

/// The stored bytes of one input, wherever they are.
pub trait Source: Sync {
    /// Reads from `wanted.start` to the end of the input. `wanted.end` only says how far to read ahead.
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>>;

    /// The number of its bytes. Whoever knows that should say so, and spare them this pass.
    fn length(&self) -> io::Result<u64> {
        io::copy(&mut self.open(0..u64::MAX)?, &mut io::sink())
    }

    /// The local file that holds these bytes at these offsets, if there is one.
    fn file(&self) -> Option<&File> {
        None
    }

    /// Fails if what has been read may not be what the input held when it was listed.
    fn check_unchanged(&self) -> io::Result<()> {
        Ok(())
    }

    /// How many threads a reader may use now, beside its own.
    fn spare_threads(&self) -> usize {
        0
    }

    /// Called before a reader holds a record of this many bytes, if that is long. It may wait for memory.
    fn make_room(&self, _bytes: usize) -> io::Result<()> {
        Ok(())
    }
}

impl Source for Vec<u8> {
    fn length(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(self.get(wanted.start as usize..).unwrap_or_default()))
    }
}
