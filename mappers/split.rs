//! `split`: the mapper of a word count.

use wide::u8x16;

use super::common::failure::Failure;
use super::common::input::{BUFFER_BYTES, Input};
use super::common::output::Output;
use super::common::stage::Stage;

const SUFFIX: &[u8; 3] = b"\t1\n";
/// Input bytes that one bit mask covers.
const STEP: usize = 64;
/// A word is copied as this many bytes whatever its length, so that the copy needs no branch.
const SHORT_WORD: usize = 16;
/// What a step may read and write. Any `u8` offset plus a word fits, which removes the bounds checks.
const READ_WINDOW: usize = 2 * STEP;
const WRITE_WINDOW: usize = 256 + 2 * STEP;

#[derive(clap::Args)]
#[command(after_help = "White space is the space, tab, LF, VT, FF and CR, as for C's isspace.")]
pub struct Split {}

impl Stage for Split {
    const NAME: &str = "split";
    const ABOUT: &str = "Print word<TAB>1 for each run of bytes between ASCII white space";

    fn run(self, mut input: Input, output: &mut Output) -> Result<(), Failure> {
        let mut text = vec![0; BUFFER_BYTES + READ_WINDOW];
        let mut records = vec![0; 3 * BUFFER_BYTES];
        let mut in_word = false;
        loop {
            let length = input.read(&mut text[..BUFFER_BYTES])?;
            if length == 0 {
                return if in_word { output.bytes(SUFFIX) } else { Ok(()) };
            }
            text[length..length + READ_WINDOW].fill(b' ');
            let written = split(&text[..length + READ_WINDOW - 1], in_word, &mut records);
            // The next read may go on with the last word, so its suffix waits.
            in_word = !matches!(text[length - 1], b' ' | b'\t'..=b'\r');
            output.block(&records[..written - if in_word { SUFFIX.len() } else { 0 }])?;
        }
    }
}

/// Writes the records of padded `text` and gives their length. Each step ends its last word, and the
/// next step takes that suffix back if the word goes on.
fn split(text: &[u8], in_word: bool, records: &mut [u8]) -> usize {
    records[..SUFFIX.len()].copy_from_slice(SUFFIX);
    let mut open = u64::from(in_word);
    let mut written = SUFFIX.len() * usize::from(in_word);
    for window in text.array_windows::<READ_WINDOW>().step_by(STEP) {
        let letters = !white_space(window);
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

/// A bit for each of the first `STEP` bytes that is a space or lies between tab and CR.
#[inline(always)]
fn white_space(text: &[u8; READ_WINDOW]) -> u64 {
    text[..STEP].as_chunks::<16>().0.iter().enumerate().fold(0, |mask, (lane, bytes)| {
        let bytes = u8x16::new(*bytes);
        let past_tab = bytes - u8x16::splat(b'\t');
        let controls = past_tab.min(u8x16::splat(b'\r' - b'\t')).simd_eq(past_tab);
        mask | u64::from((controls | bytes.simd_eq(u8x16::splat(b' '))).to_bitmask()) << (16 * lane)
    })
}
