//! The keys or the values of one block.

use std::{io, iter};

use crate::format::kind::Kind;
use crate::format::kind::writable::{split_vint, write_vint};

/// Serialised Writables end to end, and the length of each as a vint.
#[derive(Default)]
pub struct Column {
    pub lengths: Vec<u8>,
    pub data: Vec<u8>,
}

impl Column {
    #[inline]
    pub fn push(&mut self, kind: Kind, held: &[u8]) -> io::Result<()> {
        let start = self.data.len();
        kind.serialize(held, &mut self.data)?;
        write_vint((self.data.len() - start) as i64, &mut self.lengths);
        Ok(())
    }

    /// Ends early at a length that the data cannot satisfy.
    pub fn items(&self) -> impl Iterator<Item = &[u8]> {
        let (mut lengths, mut data) = (&self.lengths[..], &self.data[..]);
        iter::from_fn(move || {
            let (length, item);
            (length, lengths) = split_vint(lengths)?;
            (item, data) = data.split_at_checked(length.try_into().ok()?)?;
            Some(item)
        })
    }

    pub fn clear(&mut self) {
        self.lengths.clear();
        self.data.clear();
    }
}
