//! The loop of a reducer: folds the values of neighbouring lines that have one key.

use wide::u8x16;

use super::failure::{Cause, Failure};
use super::input::Input;
use super::output::Output;

pub trait Fold {
    /// Takes a value that stood on `times` lines in a row, with its outer white space removed.
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), Cause>;

    /// Prints the result for `key`, which had at least one value, and starts afresh.
    fn finish(&mut self, key: &[u8], output: &mut Output) -> Result<(), Failure>;
}

pub fn reduce(input: Input, output: &mut Output, mut fold: impl Fold) -> Result<(), Failure> {
    // The key of the group that was still open when the last block ended.
    let mut carried: Option<Vec<u8>> = None;
    input.for_each_block(|mut rest| {
        let mut current = carried.as_deref();
        while !rest.is_empty() {
            let (key_end, end) = key_and_line_end(rest);
            let (line, key, value) = (&rest[..end], &rest[..key_end], rest[key_end..end].trim_ascii());
            let times = count_copies(rest, end + 1);
            rest = &rest[times * (end + 1)..];
            if value.is_empty() && key.trim_ascii().is_empty() {
                continue;
            }
            if let Some(previous) = current.replace(key)
                && previous != key
            {
                fold.finish(previous, output)?;
            }
            fold.add(value, times as u64).map_err(|cause| Failure::in_row(line, cause))?;
        }
        carried = current.map(<[u8]>::to_vec);
        Ok(())
    })?;
    carried.map_or(Ok(()), |key| fold.finish(&key, output))
}

/// Where the first line's key ends, and where its LF is.
#[inline(always)]
fn key_and_line_end(lines: &[u8]) -> (usize, usize) {
    if let Some(head) = lines.first_chunk::<16>() {
        let places = |byte| u8x16::new(*head).simd_eq(u8x16::splat(byte)).to_bitmask();
        let ends = places(b'\n');
        if ends != 0 {
            return ((ends | places(b'\t')).trailing_zeros() as usize, ends.trailing_zeros() as usize);
        }
    }
    let end = memchr::memchr(b'\n', lines).unwrap_or(lines.len() - 1);
    (memchr::memchr(b'\t', &lines[..end]).unwrap_or(end), end)
}

/// How many times in a row `lines` holds its first `length` bytes; it may miss the last few.
///
/// Sorted counts are mostly one line repeated, and comparing the block with itself passes over those
/// without parsing them.
#[inline(always)]
fn count_copies(lines: &[u8], length: usize) -> usize {
    let mut same = 0;
    for (later, earlier) in lines[length..].as_chunks::<16>().0.iter().zip(lines.as_chunks::<16>().0) {
        let equal = u8x16::new(*later).simd_eq(u8x16::new(*earlier)).to_bitmask();
        if equal != 0xffff {
            same += equal.trailing_ones() as usize;
            break;
        }
        same += 16;
    }
    if same < length { 1 } else { 1 + same / length }
}
