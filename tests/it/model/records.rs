//! Random records, made to meet the edges of the sort and the merge.

use std::ops::Range;

use fastrand::Rng;

use super::pick;

#[derive(Clone, PartialEq, Eq)]
pub struct Record {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// Any bytes but tabs and line ends.
    Bytes,
    /// Three short fields, with this separator.
    Fields(u8),
    /// Three decimal numbers, with this separator.
    Numbers(u8),
}

/// Around the widths of words, sort entries, copies, short headers and range boundaries.
const LENGTHS: [usize; 14] = [0, 1, 4, 8, 11, 11, 16, 16, 22, 32, 64, 128, 255, 1024];
const ALPHABETS: [&[u8]; 5] = [b"ab", b"\0", b"\0\x01\xff", b"\0\x01\x02a,\x7f\x80\xff", b"abcdefghij 0123,"];

fn bytes(rng: &mut Rng, alphabet: &[u8], length: usize) -> Vec<u8> {
    (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

fn number(rng: &mut Rng) -> String {
    let digits = pick(rng, &[1, 1, 2, 3, 18]);
    let whole = rng.u64(..10u64.pow(digits));
    let fraction = pick(rng, &["", "", "", ".0", ".5", ".50", ".05", ".125"]);
    format!("{}{whole}{fraction}", pick(rng, &["", "", "-"]))
}

struct KeyMaker {
    keys: Keys,
    alphabet: &'static [u8],
    /// Keys start with a piece of one of these, so that they share long prefixes.
    stems: [Vec<u8>; 2],
    lengths: [usize; 3],
}

impl KeyMaker {
    fn new(rng: &mut Rng, keys: Keys) -> Self {
        let alphabet = pick(rng, &ALPHABETS);
        let stems = [(); 2].map(|()| bytes(rng, alphabet, 1100));
        Self { keys, alphabet, stems, lengths: [(); 3].map(|()| pick(rng, &LENGTHS)) }
    }

    fn text(&self, rng: &mut Rng, around: usize) -> Vec<u8> {
        let length = (around + rng.usize(..5)).saturating_sub(2);
        let shared = length.saturating_sub(pick(rng, &[0, 1, 2, 3, 9]));
        [&self.stems[rng.usize(..2)][..shared], &bytes(rng, self.alphabet, length - shared)].concat()
    }

    fn key(&self, rng: &mut Rng) -> Vec<u8> {
        match self.keys {
            Keys::Bytes => {
                let around = pick(rng, &self.lengths);
                self.text(rng, around)
            }
            Keys::Fields(separator) => {
                self.lengths.map(|around| self.text(rng, around % 120)).join(&separator)
            }
            Keys::Numbers(separator) => [(); 3].map(|()| number(rng).into_bytes()).join(&separator),
        }
    }
}

/// Stretches of new keys, of a few known ones and of one hot key. Values are whole numbers or empty.
pub fn random(rng: &mut Rng, keys: Keys, count: usize, value_lengths: Range<usize>) -> Vec<Record> {
    let maker = KeyMaker::new(rng, keys);
    let known: Vec<_> = (0..pick(rng, &[3, 40, 1000]).min(count + 1)).map(|_| maker.key(rng)).collect();
    let mut records = Vec::new();
    while records.len() < count {
        let (among, is_numbered) = (pick(rng, &[0, 0, 1, known.len(), known.len()]), rng.u8(..3) > 0);
        let usual_length = rng.usize(value_lengths.clone());
        for index in records.len()..count.min(records.len() + 1 + rng.usize(..=count / 4)) {
            let key = if among == 0 { maker.key(rng) } else { known[rng.usize(..among)].clone() };
            let value = match is_numbered {
                true => padded(index, rng.usize(value_lengths.clone())),
                false if rng.u8(..100) == 0 => Vec::new(),
                false => padded(1, usual_length),
            };
            records.push(Record { key, value });
        }
    }
    records
}

fn padded(number: usize, length: usize) -> Vec<u8> {
    let digits = number.to_string().into_bytes();
    [vec![b'0'; length.saturating_sub(digits.len())], digits].concat()
}

/// Repeats, then mostly unique keys for longer than the counting of repeats rests, then repeats again.
pub fn phases(rng: &mut Rng) -> Vec<Record> {
    let mut records = Vec::new();
    for (length, percent_unique) in [(5000, 0), (rng.usize(70_000..75_000), 98), (10_000, 0)] {
        for _ in 0..length {
            let key =
                if rng.u8(..100) < percent_unique { rng.usize(1000..) % 9_999_999 } else { rng.usize(..800) };
            let value = if key > 4 && rng.u8(..4) < 1 + 2 * (percent_unique / 98) { 2 } else { 1 };
            records.push(Record { key: padded(key, 0), value: padded(value, 0) });
        }
    }
    records
}
