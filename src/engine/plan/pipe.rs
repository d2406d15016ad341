//! The splits of a piped stdin, as they arrive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::piece::{InputFile, Piece, Split, SplitId};
use super::reading::Reading;
use crate::format::input::NamedSource;
use crate::messages::error::Result;
use crate::storage::Stdin;

/// What has arrived by then is shared out. Each later wait is twice as long, so that a trickle costs few starts.
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// The most that is gathered for each worker.
const LARGEST_SHARE: u64 = 32 << 20;

fn split(id: usize, range: Range<u64>) -> Split {
    Split { pieces: vec![Piece::new(SplitId(id), InputFile::Stdin, range)] }
}

/// They are the splits that a file with the pipe's content would have.
pub fn pipe_splits(stdin: Arc<Stdin>, size: u64) -> impl Iterator<Item = Result<Split>> + Send {
    let mut next = Some(0u64);
    (0..).map_while(move |id| {
        let start = next.take()?;
        let longest = start.saturating_add(size).saturating_add(size / 10);
        Some(stdin.fill_to(longest.saturating_add(1)).map(|filled| {
            next = (filled > longest).then(|| start + size);
            split(id, start..next.unwrap_or(filled))
        }))
    })
}

/// For a job whose splits leave no trace in its result: whatever has arrived after a while, to be shared out.
pub fn pipe_arrivals(
    reading: Reading,
    stdin: Arc<Stdin>,
    workers: usize,
) -> impl Iterator<Item = Result<Split>> + Send {
    let (mut start, mut wait, mut has_ended) = (0, FIRST_WAIT, false);
    let mut gather = move |id| {
        if has_ended {
            return Ok(None);
        }
        let find_header_end =
            |named: NamedSource<'_>| reading.reader(false).first_sound_cut(named, 0..u64::MAX);
        let least = if start > 0 {
            start + 1
        } else {
            reading.named(&InputFile::Stdin, &*stdin, find_header_end)?.unwrap_or(u64::MAX)
        };
        let most = least.saturating_add(LARGEST_SHARE * workers as u64);
        stdin.fill_to(least)?;
        let end = stdin.fill_until(most, Some(Instant::now() + wait))?;
        if start > 0 && end == start {
            return Ok(None);
        }
        (has_ended, wait) = (stdin.has_ended() && stdin.fill_to(0)? == end, LONGEST_WAIT.min(2 * wait));
        let arrived = split(id, std::mem::replace(&mut start, end)..end);
        Ok(Some(arrived))
    };
    (0..).map_while(move |id| gather(id).transpose())
}

/// Frees the copy of a piped stdin up to the first byte that is still needed.
#[derive(Default)]
pub struct StdinReleaser {
    released: u64,
    finished: BTreeMap<u64, u64>,
}

impl StdinReleaser {
    pub fn add(&mut self, stdin: &Stdin, finished: &[Range<u64>]) {
        // Every split also looks at the first bytes, for a byte-order mark or a header.
        const HEAD: u64 = 1 << 20;
        // Freeing pages that are not on disk yet makes some kernels write them first.
        const LAG: u64 = 1 << 30;
        self.finished.extend(finished.iter().map(|range| (range.start, range.end)));
        let from = self.released;
        while let Some(end) = self.finished.remove(&self.released) {
            self.released = end;
        }
        stdin.release(from.saturating_sub(LAG).max(HEAD)..self.released.saturating_sub(LAG));
    }
}
