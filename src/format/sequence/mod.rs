//! Hadoop's SequenceFile.

mod column;
mod header;
mod read;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub use self::header::{Compression, View};
pub use self::read::{read, schema};
pub(super) use self::write::Writer;
