//! Blocks of text lines, and where each line's key ends.

use std::fs::File;
use std::io;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memmem};
use wide::u8x16;

/// Cuts a line at one of its separators, which is dropped. A line with too few is all key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldCut {
    /// Never empty.
    pub separator: Vec<u8>,
    pub key_fields: usize,
}

impl FieldCut {
    pub fn at_first_tab() -> Self {
        Self { separator: b"\t".to_vec(), key_fields: 1 }
    }

    /// Where the key ends, if the line has enough separators.
    #[inline]
    pub fn key_end(&self, line: &[u8]) -> Option<usize> {
        let mut from = 0;
        let mut found = None;
        for _ in 0..self.key_fields {
            let at = from
                + match self.separator[..] {
                    [byte] => memchr(byte, &line[from..])?,
                    _ => memmem::find(&line[from..], &self.separator)?,
                };
            found = Some(at);
            from = at + self.separator.len();
        }
        found
    }

    #[inline]
    pub fn split<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        match self.key_end(line) {
            Some(end) => (&line[..end], &line[end + self.separator.len()..]),
            None => (line, &[]),
        }
    }
}

/// How a line becomes a key and a value.
#[derive(Clone, Copy, Debug)]
pub enum Cut<'a> {
    /// The line is the value, and the key is its byte offset, which is this for the first line.
    Offsets(u64),
    Fields(&'a FieldCut),
    /// The line is the key, and the value is empty.
    WholeKey,
}

/// Whole lines, each ended by one LF. Any CR among them is data.
#[derive(Clone, Copy, Debug)]
pub struct Lines<'a> {
    pub bytes: &'a [u8],
    pub count: u64,
    pub cut: Cut<'a>,
    /// A file and an offset that hold these very bytes, so that the kernel can move them uncopied.
    pub origin: Option<(&'a File, u64)>,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: &'a [u8], cut: Cut<'a>) -> Self {
        Self { bytes, count: memchr_iter(b'\n', bytes).count() as u64, cut, origin: None }
    }

    #[inline]
    pub fn try_for_each(&self, mut each: impl FnMut(&[u8], &[u8]) -> io::Result<()>) -> io::Result<()> {
        let bytes = self.bytes;
        if let Cut::Fields(FieldCut { separator, key_fields }) = self.cut
            && let [separator] = separator[..]
        {
            return scan(bytes, separator, *key_fields, |start, key_end, end| {
                each(&bytes[start..key_end], &bytes[(key_end + 1).min(end)..end])
            });
        }
        let mut digits = itoa::Buffer::new();
        let mut start = 0;
        for end in memchr_iter(b'\n', bytes) {
            let line = &bytes[start..end];
            let (key, value) = match self.cut {
                Cut::Offsets(first) => (digits.format(first + start as u64).as_bytes(), line),
                Cut::Fields(cut) => cut.split(line),
                Cut::WholeKey => (line, &[][..]),
            };
            each(key, value)?;
            start = end + 1;
        }
        Ok(())
    }

    /// The lines with these numbers, as far as there are any.
    pub fn some(&self, numbers: Range<u64>) -> Self {
        let (first, end) = (numbers.start.min(self.count), numbers.end.min(self.count));
        let skip = |from: usize, lines: u64| match lines {
            0 => from,
            _ => memchr_iter(b'\n', &self.bytes[from..])
                .nth(lines as usize - 1)
                .map_or(from, |at| from + at + 1),
        };
        let start = skip(0, first);
        let stop = if end == self.count { self.bytes.len() } else { skip(start, end - first) };
        let cut =
            if let Cut::Offsets(offset) = self.cut { Cut::Offsets(offset + start as u64) } else { self.cut };
        let origin = self.origin.map(|(file, offset)| (file, offset + start as u64));
        Self { bytes: &self.bytes[start..stop], count: end - first, cut, origin }
    }

    /// True if writing key, `separator`, value and LF for each line is known to give `bytes` again.
    pub fn already_joined_by(&self, separator: &[u8]) -> bool {
        match (self.cut, separator) {
            (Cut::Fields(cut), &[byte]) if cut.separator == separator && cut.key_fields == 1 => {
                every_line_has(self.bytes, byte)
            }
            _ => false,
        }
    }
}

/// Bit masks of the line ends and the separators in each 64 bytes.
#[inline(always)]
fn masks(bytes: &[u8], separator: u8) -> impl Iterator<Item = (u64, u64)> {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    let (newline, separator) = (u8x16::splat(b'\n'), u8x16::splat(separator));
    (0..=blocks.len()).map(move |index| {
        let (mut ends, mut separators) = (0, 0);
        for (lane, part) in blocks.get(index).unwrap_or(&last).as_chunks::<16>().0.iter().enumerate() {
            let part = u8x16::new(*part);
            ends |= u64::from(part.simd_eq(newline).to_bitmask()) << (16 * lane);
            separators |= u64::from(part.simd_eq(separator).to_bitmask()) << (16 * lane);
        }
        (ends, separators)
    })
}

/// Finds the first stop at or after each start, 64 bytes at a time: adding a start's bit to a run of
/// non-stops carries it up to the stop.
#[derive(Clone, Copy, Default)]
struct Seeker {
    carry: bool,
}

impl Seeker {
    /// The first of `stops` strictly after each of `marks`.
    #[inline(always)]
    fn after(&mut self, marks: u64, stops: u64) -> u64 {
        let (sum, overflow) = (!stops).overflowing_add(marks << 1 | u64::from(self.carry));
        self.carry = overflow | (marks >> 63 != 0);
        sum & stops
    }
}

fn every_line_has(bytes: &[u8], separator: u8) -> bool {
    let mut seeker = Seeker { carry: true };
    masks(bytes, separator).all(|(ends, separators)| seeker.after(ends, ends | separators) & ends == 0)
}

/// Calls `each(start, key_end, end)` for every line. `key_end` is the place of separator number
/// `key_fields`, or `end` if there is none, and `end` is the place of the LF.
#[inline(always)]
pub fn scan<E>(
    bytes: &[u8],
    separator: u8,
    key_fields: usize,
    mut each: impl FnMut(usize, usize, usize) -> Result<(), E>,
) -> Result<(), E> {
    let mut first = Seeker { carry: true };
    let mut later = vec![Seeker::default(); key_fields.clamp(1, bytes.len() + 1) - 1];
    let (mut start, mut held_key_end) = (0, None);
    for (index, (mut ends, separators)) in masks(bytes, separator).enumerate() {
        let base = index * 64;
        let stops = ends | separators;
        let mut key_ends = first.after(ends, stops);
        for seeker in &mut later {
            key_ends = (key_ends & ends) | seeker.after(key_ends & !ends, stops);
        }
        if ends != 0
            && let Some(key_end) = held_key_end.take()
        {
            let end = base + ends.trailing_zeros() as usize;
            each(start, key_end, end)?;
            (start, ends) = (end + 1, ends & (ends - 1));
        }
        while ends != 0 {
            let end = base + ends.trailing_zeros() as usize;
            each(start, base + key_ends.trailing_zeros() as usize, end)?;
            (start, ends, key_ends) = (end + 1, ends & (ends - 1), key_ends & key_ends.wrapping_sub(1));
        }
        if key_ends != 0 {
            held_key_end = Some(base + key_ends.trailing_zeros() as usize);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scanning_agrees_with_cutting_each_line() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let rarity = random.usize(3..90);
            let mut bytes: Vec<u8> = (0..random.usize(..400))
                .map(|_| *b"\t\n".get(random.usize(..rarity)).unwrap_or(&b'x'))
                .collect();
            bytes.push(b'\n');
            let cut = FieldCut { separator: b"\t".to_vec(), key_fields: random.usize(1..4) };
            let plain = || bytes[..bytes.len() - 1].split(|&byte| byte == b'\n');
            let expected: Vec<_> = plain()
                .map(|line| cut.split(line))
                .map(|(key, value)| (key.to_vec(), value.to_vec()))
                .collect();
            let mut found = Vec::new();
            let lines = Lines::new(&bytes, Cut::Fields(&cut));
            crate::format::record::RecordSink::lines(&mut found, &lines).unwrap();
            assert_eq!(found, expected);
            assert_eq!(every_line_has(&bytes, b'\t'), plain().all(|line| line.contains(&b'\t')));
        }
    }
}
