//! From splits to what each map task reads: small splits share a task, and under `-parallel` large ones are cut.

use std::collections::BinaryHeap;

use super::piece::{Piece, Split};
use super::reading::Reading;
use crate::job::{Cutting, Settings};
use crate::messages::error::Result;

const MAX_BATCH: usize = 256;
/// More would save little, and progress is told in tasks.
const MOST_SPLITS_OF_A_FILE: usize = 8;
/// On a cluster, each task costs each reducer a read of a shared file. Large tasks make those reads few and long.
const LARGEST_CLUSTER_BATCH: u64 = 1 << 30;

/// Groups neighbouring splits into tasks. Each split still gets a mapper process of its own,
/// but they share a sort buffer, which makes for fewer runs and fewer starts of the combiner.
pub fn batches(settings: &Settings, splits: Vec<Split>, workers: usize, is_local: bool) -> Vec<Vec<Split>> {
    // A failed attempt cannot be taken back out of a shared buffer.
    let may_rerun = settings.map_attempts > 1 || settings.job.skip_bad.is_some();
    let may_share = !may_rerun && settings.reducers > 0;
    let (least_tasks, most_bytes) = match settings.combine {
        // What a combiner sees must not depend on the machine.
        Some(_) => (32, settings.split_size),
        None if is_local => (8 * workers, settings.split_size),
        // No task can take over from another there, so there are more of them.
        None => (32 * workers, LARGEST_CLUSTER_BATCH),
    };
    let most_splits = if may_share { (splits.len() / least_tasks).min(MAX_BATCH) } else { 1 };
    // In streamrun's own code an idle worker takes over, so a task may start with a worker's whole share of a file.
    let takes_whole_share =
        may_share && is_local && settings.map_cutting == Cutting::OwnCode && settings.job.keep.is_none();
    let share = splits.iter().map(Split::length).sum::<u64>() / workers as u64;
    let mut batches: Vec<Vec<Split>> = Vec::new();
    let mut bytes = 0;
    for split in splits {
        bytes += split.length();
        let has_room = |batch: &[Split]| batch.len() < most_splits && bytes <= most_bytes;
        let goes_on = |batch: &[Split]| {
            takes_whole_share
                && batch.len() < MOST_SPLITS_OF_A_FILE
                && bytes <= share + share / 8
                && batch.last().is_some_and(|last| runs_into(last, &split))
        };
        match batches.last_mut() {
            Some(last) if has_room(last) || goes_on(last) => last.push(split),
            _ => {
                bytes = split.length();
                batches.push(vec![split]);
            }
        }
    }
    batches
}

fn runs_into(split: &Split, next: &Split) -> bool {
    split.pieces.last().is_some_and(|end| end.runs_into(&next.pieces[0]))
}

/// Joins the splits that one process may run on through: those of one file, or all if files are combined.
pub fn join_neighbours(splits: Vec<Split>, across_files: bool) -> Vec<Split> {
    let mut joined: Vec<Split> = Vec::new();
    for split in splits {
        match joined.last_mut().filter(|last| across_files || runs_into(last, &split)) {
            Some(last) => last.pieces.extend(split.pieces),
            None => joined.push(split),
        }
    }
    joined
}

/// Into how many ranges each of some stretches of work is to be cut, so that `workers` have even shares.
/// No range is planned to be shorter than `least`, nor longer than `most`.
pub fn allot(lengths: &[u64], workers: usize, least: u64, most: u64) -> Vec<usize> {
    let share = lengths.iter().sum::<u64>() / workers as u64;
    let mut counts: Vec<usize> = lengths.iter().map(|length| length.div_ceil(most).max(1) as usize).collect();
    let mut total: usize = counts.iter().sum();
    let range_length = |index: usize, counts: &[usize]| (lengths[index] / counts[index] as u64, index);
    let mut longest: BinaryHeap<_> = (0..lengths.len()).map(|index| range_length(index, &counts)).collect();
    while let Some((length, index)) = longest.pop()
        && (total < workers || length > share + share / 2)
    {
        if lengths[index] / (counts[index] as u64 + 1) >= least {
            counts[index] += 1;
            total += 1;
            longest.push(range_length(index, &counts));
        }
    }
    counts
}

/// Cuts `split` at bytes into up to `count` even ranges, of which none is empty.
pub fn cut_evenly(reading: &Reading, mut split: Split, count: usize) -> Result<Vec<Split>> {
    let mut tails = Vec::new();
    let (whole, fixed) = (u128::from(split.length()), ReadSoFar { piece: 0, offset: Some(0) });
    for kept in (1..count as u128).rev() {
        let bytes = split.length().saturating_sub((whole * kept / count as u128) as u64);
        tails.extend(cut_tail(reading, &mut split, bytes, fixed)?);
    }
    if let Some(next) = tails.last_mut()
        && !reading.has_records(&split.pieces)?
    {
        split.pieces.append(&mut next.pieces);
        tails.pop();
    }
    tails.push(split);
    tails.reverse();
    Ok(tails)
}

/// How far a split has been read: to some offset in a piece, or anywhere in it.
#[derive(Clone, Copy)]
pub struct ReadSoFar {
    pub piece: usize,
    pub offset: Option<u64>,
}

/// Takes about `bytes` off the end of `split`, if there are records there that lie after `fixed`.
pub fn cut_tail(reading: &Reading, split: &mut Split, bytes: u64, fixed: ReadSoFar) -> Result<Option<Split>> {
    let (mut index, mut wanted) = (split.pieces.len() - 1, bytes);
    while index > fixed.piece && split.pieces[index].length() <= wanted {
        wanted -= split.pieces[index].length();
        index -= 1;
    }
    let piece = &split.pieces[index];
    let floor = if index == fixed.piece { fixed.offset } else { Some(0) };
    let cut = match floor.filter(|_| wanted > 0) {
        Some(floor) => offset_to_cut(reading, piece, floor.max(piece.range.end.saturating_sub(wanted)))?,
        None => None,
    };
    // A piece that cannot be cut goes to the nearer side.
    let goes_whole = cut.is_none() && index > fixed.piece && (wanted > piece.length() / 2 || wanted == bytes);
    let kept = if goes_whole { index } else { index + 1 };
    let mut tail = Vec::from_iter(cut.map(|cut| piece.with_range(cut..piece.range.end)));
    tail.extend_from_slice(&split.pieces[kept..]);
    if !reading.has_records(&tail)? {
        return Ok(None);
    }
    if let Some(cut) = cut {
        split.pieces[index].range.end = cut;
    }
    split.pieces.truncate(kept);
    Ok(Some(Split { pieces: tail }))
}

/// The first offset from `wanted` on that lies inside `piece`, and at which it may be cut.
fn offset_to_cut(reading: &Reading, piece: &Piece, wanted: u64) -> Result<Option<u64>> {
    let source = reading.about(&piece.file, || reading.open(&piece.file))?;
    let cut =
        reading.cuttable_from(piece, &*source)?.map(|least| wanted.max(least).max(piece.range.start + 1));
    Ok(cut.filter(|cut| *cut < piece.range.end))
}

#[cfg(test)]
mod tests {
    use super::allot;

    #[test]
    fn workers_are_allotted_by_length() {
        assert_eq!(allot(&[100], 4, 1, u64::MAX), [4]);
        assert_eq!(allot(&[600, 100, 100], 8, 1, u64::MAX), [6, 1, 1]);
        assert_eq!(allot(&[100, 100, 100], 2, 1, u64::MAX), [1, 1, 1]);
        assert_eq!(allot(&[1000, 1, 1, 1], 2, 1, u64::MAX), [2, 1, 1, 1]);
        assert_eq!(allot(&[100, 0], 8, 40, u64::MAX), [2, 1]);
        assert_eq!(allot(&[100], 2, 1, 30), [4]);
    }
}
