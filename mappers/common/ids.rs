//! Sets of 64-bit ids as Roaring bitmaps, and their form on a line.

use roaring::RoaringTreemap;

use super::decimal::small_natural;
use super::failure::{Cause, Failure};
use super::groups::{self, Fold};
use super::input::Input;
use super::output::Output;

/// Comes before a bitmap in Roaring's portable format, in hexadecimal.
const BITMAP_MARK: &[u8] = b"roaring:";
/// Ids join a bitmap in sorted batches, as inserting each one would move its neighbours.
const BATCH_IDS: usize = 1 << 20;
/// Keeps a line far below the limit on a record's size.
const LINE_IDS: usize = 1 << 18;

#[inline]
pub fn parse_id(text: &[u8]) -> Result<u64, Cause> {
    small_natural(text)
        .or_else(|| str::from_utf8(text).ok()?.parse().ok())
        .ok_or("the value is not an id: a whole number from 0 to 18446744073709551615, in plain digits")
}

/// Calls `print` with each key and the union of its ids and bitmaps.
pub fn reduce(
    input: Input,
    output: &mut Output,
    print: impl FnMut(&[u8], &RoaringTreemap, &mut Output) -> Result<(), Failure>,
) -> Result<(), Failure> {
    groups::reduce(input, output, Union { set: RoaringTreemap::new(), batch: Vec::new(), print })
}

/// Prints bitmaps, or plain ids where those are shorter.
pub fn print(key: &[u8], set: &RoaringTreemap, output: &mut Output) -> Result<(), Failure> {
    let mut digits = itoa::Buffer::new();
    let longest_line = key.len() + digits.format(set.max().unwrap_or(0)).len() + 2;
    if set.len() * longest_line as u64 <= (key.len() + 2 * set.serialized_size()) as u64 {
        return set.iter().try_for_each(|id| output.record(key, digits.format(id).as_bytes()));
    }
    let mut ids = set.iter().peekable();
    while ids.peek().is_some() {
        let mut bytes = Vec::new();
        RoaringTreemap::from_iter(ids.by_ref().take(LINE_IDS))
            .serialize_into(&mut bytes)
            .map_err(Failure::Write)?;
        let hex = bytes
            .iter()
            .flat_map(|byte| [byte >> 4, byte & 15])
            .map(|half| b"0123456789abcdef"[usize::from(half)]);
        output.record(key, &BITMAP_MARK.iter().copied().chain(hex).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn parse_bitmap(hex: &[u8]) -> Option<RoaringTreemap> {
    let (pairs, []) = hex.as_chunks::<2>() else { return None };
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let bytes: Option<Vec<u8>> =
        pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect();
    RoaringTreemap::deserialize_from(&bytes?[..]).ok()
}

struct Union<P> {
    set: RoaringTreemap,
    batch: Vec<u64>,
    print: P,
}

impl<P> Union<P> {
    fn merge_batch(&mut self) {
        self.batch.sort_unstable();
        self.batch.dedup();
        self.set |= RoaringTreemap::from_iter(self.batch.drain(..));
    }
}

impl<P: FnMut(&[u8], &RoaringTreemap, &mut Output) -> Result<(), Failure>> Fold for Union<P> {
    #[inline]
    fn add(&mut self, value: &[u8], _: u64) -> Result<(), Cause> {
        match value.strip_prefix(BITMAP_MARK) {
            Some(hex) => self.set |= parse_bitmap(hex).ok_or("the bitmap is damaged")?,
            None => self.batch.push(parse_id(value)?),
        }
        if self.batch.len() == BATCH_IDS {
            self.merge_batch();
        }
        Ok(())
    }

    fn finish(&mut self, key: &[u8], output: &mut Output) -> Result<(), Failure> {
        self.merge_batch();
        (self.print)(key, &std::mem::take(&mut self.set), output)
    }
}
