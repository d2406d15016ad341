//! Buffered standard output.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Write};

use super::failure::Failure;
use super::input::BUFFER_BYTES;

pub struct Output(BufWriter<File>);

impl Output {
    pub fn new(file: File) -> Self {
        Self(BufWriter::with_capacity(BUFFER_BYTES, file))
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.0.write_all(bytes).map_err(Failure::Write)
    }

    #[inline]
    pub fn record(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        self.bytes(key)?;
        self.bytes(b"\t")?;
        self.bytes(value)?;
        self.bytes(b"\n")
    }

    pub fn display(&mut self, key: &[u8], value: impl Display) -> Result<(), Failure> {
        self.bytes(key)?;
        writeln!(self.0, "\t{value}").map_err(Failure::Write)
    }

    /// Writes a block that is large already, without copying it.
    pub fn block(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.flush()?;
        self.0.get_mut().write_all(bytes).map_err(Failure::Write)
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        self.0.flush().map_err(Failure::Write)
    }
}
