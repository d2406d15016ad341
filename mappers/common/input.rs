//! Standard input, as raw pieces or as blocks of whole lines.

use std::fs::File;
use std::io::{ErrorKind, Read};

use super::failure::Failure;

/// Large enough to make system calls rare, and small enough to stay in the cache.
pub const BUFFER_BYTES: usize = 128 << 10;

pub struct Input(File);

impl Input {
    pub fn new(file: File) -> Self {
        Self(file)
    }

    /// Gives 0 at the end of the input.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result.map_err(Failure::Read),
            }
        }
    }

    /// Every line of a block ends with LF, even if the input's last line did not.
    pub fn for_each_block(
        mut self,
        mut each: impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut buffer = vec![0; BUFFER_BYTES];
        let mut held = 0;
        loop {
            if held == buffer.len() {
                buffer.resize(held + BUFFER_BYTES, 0);
            }
            let filled = held + self.read(&mut buffer[held..])?;
            if filled == held {
                buffer[held] = b'\n';
                return if held == 0 { Ok(()) } else { each(&buffer[..=held]) };
            }
            held = match memchr::memrchr(b'\n', &buffer[held..filled]) {
                Some(last) => {
                    let end = held + last + 1;
                    each(&buffer[..end])?;
                    buffer.copy_within(end..filled, 0);
                    filled - end
                }
                None => filled,
            };
        }
    }
}
