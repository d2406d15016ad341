//! Hadoop's SequenceFile.

mod column;
mod header;
mod read;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub use self::read::{read, schema};
pub(super) use self::write::Writer;

/// What stands in place of a record's length before a sync marker.
const SYNC_ESCAPE: [u8; 4] = [0xFF; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Record,
    Block,
}
