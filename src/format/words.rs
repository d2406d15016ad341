//! Turning text into a line `word<TAB>1` for each of its words.

use wide::u8x16;

const SUFFIX: &[u8; 3] = b"\t1\n";
/// Input bytes that one bit mask covers.
const STEP: usize = 64;
/// A word is copied as this many bytes whatever its length, so that the copy needs no branch.
const SHORT_WORD: usize = 16;
/// What a step may read and write. Any `u8` offset plus a word fits, which removes the bounds checks.
const READ_WINDOW: usize = 2 * STEP;
const WRITE_WINDOW: usize = 256 + 2 * STEP;
const VT: u8 = 0x0b;

/// What parts words: the space, tab, LF, FF and CR, and for C also VT.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spaces {
    C,
    Java,
}

pub struct WordLines {
    spaces: Spaces,
    padded: Vec<u8>,
    lines: Vec<u8>,
    in_word: bool,
}

impl WordLines {
    pub fn new(spaces: Spaces) -> Self {
        Self { spaces, padded: Vec::new(), lines: Vec::new(), in_word: false }
    }

    /// The next lines, for `text` that goes on from the last. If it ends within a word, so do they.
    pub fn of(&mut self, text: &[u8]) -> &[u8] {
        let Some(last) = text.last() else { return &[] };
        self.padded.clear();
        self.padded.extend_from_slice(text);
        self.padded.resize(text.len() + READ_WINDOW - 1, b' ');
        self.lines.resize(self.lines.len().max(2 * text.len() + 2 * WRITE_WINDOW), 0);
        let written = split(&self.padded, self.spaces, self.in_word, &mut self.lines);
        self.in_word = !(last.is_ascii_whitespace() || (*last == VT && self.spaces == Spaces::C));
        &self.lines[..written - self.ending().len()]
    }

    /// What is still owed if no more text comes.
    pub fn ending(&self) -> &'static [u8] {
        if self.in_word { SUFFIX } else { b"" }
    }
}

/// Writes the records of padded `text` and gives their length. Each step ends its last word, and the
/// next step takes that suffix back if the word goes on.
fn split(text: &[u8], spaces: Spaces, in_word: bool, records: &mut [u8]) -> usize {
    records[..SUFFIX.len()].copy_from_slice(SUFFIX);
    let mut open = u64::from(in_word);
    let mut written = SUFFIX.len() * usize::from(in_word);
    for window in text.array_windows::<READ_WINDOW>().step_by(STEP) {
        let letters = !white_space(window, spaces);
        written -= SUFFIX.len() * (open & letters) as usize;
        open = letters >> 63;
        written += write_words(window, letters, &mut records[written..written + WRITE_WINDOW]);
    }
    written
}

#[inline(always)]
fn write_words(text: &[u8; READ_WINDOW], letters: u64, records: &mut [u8]) -> usize {
    let (mut firsts, mut lasts) = (letters & !(letters << 1), letters & !(letters >> 1));
    let mut written = 0_u8;
    while firsts != 0 {
        let first = firsts.trailing_zeros() as usize;
        let length = (lasts.trailing_zeros() as usize).wrapping_sub(first) % STEP + 1;
        let at = usize::from(written);
        records[at..at + SHORT_WORD].copy_from_slice(&text[first..first + SHORT_WORD]);
        if length > SHORT_WORD {
            records[at..at + STEP].copy_from_slice(&text[first..first + STEP]);
        }
        records[at + length..at + length + SUFFIX.len()].copy_from_slice(SUFFIX);
        written += (length + SUFFIX.len()) as u8;
        firsts &= firsts - 1;
        lasts &= lasts.wrapping_sub(1);
    }
    written.into()
}

/// A bit for each of the first `STEP` bytes that is white space.
#[inline(always)]
fn white_space(text: &[u8; READ_WINDOW], spaces: Spaces) -> u64 {
    let exception = u8x16::splat(if spaces == Spaces::Java { VT } else { 0 });
    text[..STEP].as_chunks::<16>().0.iter().enumerate().fold(0, |mask, (lane, bytes)| {
        let bytes = u8x16::new(*bytes);
        let past_tab = bytes - u8x16::splat(b'\t');
        let controls = past_tab.min(u8x16::splat(b'\r' - b'\t')).simd_eq(past_tab);
        let controls = controls ^ (controls & bytes.simd_eq(exception));
        mask | u64::from((controls | bytes.simd_eq(u8x16::splat(b' '))).to_bitmask()) << (16 * lane)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_any_pieces_gives_its_words() {
        let mut random = fastrand::Rng::with_seed(1);
        for spaces in [Spaces::C, Spaces::Java].repeat(1000) {
            let rarity = random.usize(8..200);
            let text: Vec<u8> = (0..random.usize(..600))
                .map(|_| *b" \t\n\x0b\x0c\r\0".get(random.usize(..rarity)).unwrap_or(&b'x'))
                .collect();
            let is_space = |byte: &u8| byte.is_ascii_whitespace() || (*byte == VT && spaces == Spaces::C);
            let words = text.split(is_space).filter(|word| !word.is_empty());
            let expected: Vec<u8> = words.flat_map(|word| [word, SUFFIX].concat()).collect();
            let (mut lines, mut found) = (WordLines::new(spaces), Vec::new());
            text.chunks(random.usize(1..700)).for_each(|piece| found.extend_from_slice(lines.of(piece)));
            assert_eq!([&found, lines.ending()].concat(), expected);
        }
    }
}
