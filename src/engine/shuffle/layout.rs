//! How a record lies in a sort buffer and in a run.
//!
//! ```text
//! sort length, key length, value length, count    a byte each
//! three lengths                                   4 bytes each, only if the bytes above are all 255
//! sort key, key, one gap byte, value
//! ```
//! The sort key is empty when the key itself gives the order. The gap lets a line be copied in as it is,
//! separator and all. The count says how many times in a row the key had this value.

use std::io;

use crate::format::record::RecordSink;

pub const SHORT_HEADER: usize = 4;
pub const LONG_HEADER: usize = 16;
pub const COUNT_AT: usize = 3;
const LONG: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths {
    pub sort: u32,
    pub key: u32,
    pub value: u32,
}

impl Lengths {
    #[inline(always)]
    pub fn body(self) -> usize {
        self.sort as usize + self.key as usize + 1 + self.value as usize
    }

    /// The length of what is sorted by, which starts the body.
    #[inline(always)]
    pub fn order(self) -> usize {
        (if self.sort > 0 { self.sort } else { self.key }) as usize
    }

    #[inline(always)]
    fn is_short(self) -> bool {
        self.sort < LONG.into() && (self.key | self.value) <= u8::MAX.into()
    }

    /// The first four bytes of a header with a count of one.
    #[inline(always)]
    pub fn lead(self) -> [u8; SHORT_HEADER] {
        if self.is_short() {
            [self.sort as u8, self.key as u8, self.value as u8, 1]
        } else {
            [LONG, LONG, LONG, 1]
        }
    }

    /// Writes a header with a count of one, and returns its length.
    #[inline(always)]
    pub fn write(self, out: &mut [u8]) -> usize {
        out[..SHORT_HEADER].copy_from_slice(&self.lead());
        if self.is_short() {
            return SHORT_HEADER;
        }
        let lengths = [self.sort, self.key, self.value].map(u32::to_le_bytes);
        out[SHORT_HEADER..LONG_HEADER].copy_from_slice(lengths.as_flattened());
        LONG_HEADER
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    pub lengths: Lengths,
    pub size: u8,
    pub count: u8,
}

impl Header {
    /// None if `bytes` end inside it.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let &[sort, key, value, count] = bytes.first_chunk()?;
        if sort != LONG {
            let lengths = Lengths { sort: sort.into(), key: key.into(), value: value.into() };
            return Some(Self { lengths, size: SHORT_HEADER as u8, count });
        }
        let words = bytes.first_chunk::<LONG_HEADER>()?.as_chunks().0;
        let [sort, key, value] = [1, 2, 3].map(|index| u32::from_le_bytes(words[index]));
        Some(Self { lengths: Lengths { sort, key, value }, size: LONG_HEADER as u8, count })
    }

    /// The length of the whole record.
    #[inline(always)]
    pub fn total(self) -> usize {
        usize::from(self.size) + self.lengths.body()
    }
}

/// A whole record at the start of some bytes.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) header: Header,
    /// Goes on past the record, which lets short pieces be loaded as whole words.
    pub(super) bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// For bytes that this process has laid out itself.
    #[inline(always)]
    pub(super) fn at(bytes: &'a [u8]) -> Self {
        Self { header: Header::read(bytes).unwrap_or_default(), bytes }
    }

    #[inline(always)]
    pub fn stored(self) -> &'a [u8] {
        &self.bytes[..self.header.total()]
    }

    #[inline(always)]
    pub(super) fn body(self) -> &'a [u8] {
        &self.bytes[self.header.size.into()..]
    }

    #[inline(always)]
    pub fn order(self) -> &'a [u8] {
        &self.body()[..self.header.lengths.order()]
    }

    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        &self.body()[self.header.lengths.sort as usize..][..self.header.lengths.key as usize]
    }

    #[inline(always)]
    pub fn value(self) -> &'a [u8] {
        let Lengths { sort, key, value } = self.header.lengths;
        &self.body()[sort as usize + key as usize + 1..][..value as usize]
    }

    /// The lengths of the key and the value.
    #[inline(always)]
    pub fn lengths(self) -> (usize, usize) {
        (self.header.lengths.key as usize, self.header.lengths.value as usize)
    }

    /// Gives the record to a sink as many times as it was counted.
    #[inline(always)]
    pub fn pass_to(self, sink: &mut dyn RecordSink) -> io::Result<()> {
        match self.count() {
            1 => sink.record(self.key(), self.value()),
            times => sink.repeated(self.key(), self.value(), times),
        }
    }

    #[inline(always)]
    pub fn count(self) -> u64 {
        self.header.count.into()
    }

    /// The bytes that it stands for as lines.
    #[inline(always)]
    pub(super) fn weight(self) -> u64 {
        let (key, value) = self.lengths();
        self.count() * (key + 1 + value) as u64
    }

    /// Whether the key alone gives the order.
    #[inline(always)]
    pub fn is_ordered_by_key(self) -> bool {
        self.header.lengths.sort == 0
    }
}

/// The first `length` of some bytes. Those after them let a short piece be loaded or copied in one step.
#[derive(Clone, Copy)]
pub struct Padded<'a> {
    pub bytes: &'a [u8],
    pub length: usize,
}

impl<'a> Padded<'a> {
    #[inline(always)]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, length: bytes.len() }
    }

    #[inline(always)]
    pub fn exact(self) -> &'a [u8] {
        &self.bytes[..self.length]
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.bytes.first_chunk::<32>() {
            Some(whole) if self.length <= whole.len() => {
                let end = out.len() + self.length;
                out.extend_from_slice(whole);
                out.truncate(end);
            }
            _ => out.extend_from_slice(self.exact()),
        }
    }
}

/// The first `length` (up to 16) of `bytes` as a big-endian number, padded with zeros.
#[inline(always)]
pub fn leading_bytes(bytes: &[u8], length: usize) -> u128 {
    const MASKS: [u128; 17] = {
        let mut masks = [u128::MAX; 17];
        let mut length = 0;
        while length < 16 {
            masks[length] = !(u128::MAX >> (8 * length));
            length += 1;
        }
        masks
    };
    let word = bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes));
    u128::from_be_bytes(word) & MASKS[length.min(16)]
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut word = [0; 16];
    word[..bytes.len()].copy_from_slice(bytes);
    word
}

/// How many bytes, up to `limit`, two slices share at their start. Both hold at least `limit`.
#[inline(always)]
pub fn common_prefix(one: &[u8], other: &[u8], limit: usize) -> usize {
    let mut at = 0;
    while at < limit {
        let (Some(left), Some(right)) = (one[at..].first_chunk(), other[at..].first_chunk()) else {
            return at + (at..limit).take_while(|&index| one[index] == other[index]).count();
        };
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return limit.min(at + difference.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    limit
}

/// Copies `length` bytes, and perhaps some after them if there is room: a fixed size needs no call.
#[inline(always)]
pub fn copy_loosely(from: &[u8], to: &mut [u8], length: usize) {
    match (from.first_chunk::<32>(), to.first_chunk_mut::<32>()) {
        (Some(from), Some(to)) if length <= 32 => *to = *from,
        _ => to[..length].copy_from_slice(&from[..length]),
    }
}
