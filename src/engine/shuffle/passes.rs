//! Merging any number of segments within a memory budget, on the threads that are free.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use bytes::{Bytes, BytesMut};

use super::cursor::Cursor;
use super::merge::{KeyInterval, Merger};
use super::segment::{RunStorage, Segment};
use super::sorted_input::SortedInput;
use super::store::Spool;
use crate::messages::error::{Error, Result};
use crate::sys::sync::spawn;

/// Even reads as small as this cost less than another pass, since the kernel reads ahead.
const SMALLEST_BLOCK: usize = 1 << 10;
/// For a block as it is stored, and as it is unpacked.
const FOR_PACKED: usize = 24 << 10;
const LARGEST_BLOCK: usize = 128 << 10;
/// Below this, a thread costs more than it saves.
const WORTH_A_THREAD: u64 = 4 << 20;

/// The least memory that a cursor over `segment` needs.
fn need(segment: &Segment) -> usize {
    match segment.place {
        RunStorage::Memory(_) => 0,
        _ if segment.blocks.is_some() => {
            segment.longest_record.max(FOR_PACKED).min(segment.length() as usize)
        }
        _ => segment.longest_record.max(SMALLEST_BLOCK).min(segment.length() as usize),
    }
}

fn cursors(segments: Vec<Segment>, memory: usize) -> Vec<Cursor> {
    let block_size = (memory / segments.len().max(1)).clamp(SMALLEST_BLOCK, LARGEST_BLOCK);
    segments.into_iter().map(|segment| Cursor::new(segment, block_size)).collect()
}

/// Calls `consume` with the merged records of `input`. Of equal keys, those of
/// earlier segments come first. `check` is called now and then during any extra passes, and may stop them.
pub fn with_merger<T>(
    input: SortedInput,
    memory: usize,
    threads: usize,
    check: &dyn Fn() -> Result<()>,
    consume: impl FnOnce(&mut Merger) -> Result<T>,
) -> Result<T> {
    let (mut segments, keys) = (input.segments, &input.keys);
    while segments.len() > 2 && segments.iter().map(need).sum::<usize>() > memory {
        segments = extra_pass(segments, keys, memory, check)?;
    }
    // The caller has a core already.
    let worth = segments.iter().map(Segment::length).sum::<u64>() / WORTH_A_THREAD;
    let groups = threads
        .saturating_sub(1)
        .min(segments.len().isqrt())
        .min(worth as usize)
        .min(memory / (8 * LARGEST_BLOCK));
    if groups == 0 {
        return consume(&mut Merger::new(cursors(segments, memory), keys)?);
    }
    thread::scope(|scope| {
        let mut merged = Vec::new();
        for group in segments.chunks(segments.len().div_ceil(groups)) {
            let (sender, receiver) = sync_channel(2);
            let group = cursors(group.to_vec(), memory / groups);
            spawn(scope, move || {
                send_merged(group, keys, &sender).or_else(|error| sender.send(Err(error))).is_ok()
            })?;
            merged.push(Cursor::receiving(receiver));
        }
        consume(&mut Merger::new(merged, &KeyInterval::default())?)
    })
}

fn send_merged(cursors: Vec<Cursor>, keys: &KeyInterval, sender: &SyncSender<Result<Bytes>>) -> Result<()> {
    let mut merger = Merger::new(cursors, keys)?;
    while merger.peek().is_some() {
        let mut block = BytesMut::with_capacity(LARGEST_BLOCK + 1024);
        while let Some((record, _)) = merger.peek().filter(|_| block.len() < LARGEST_BLOCK) {
            block.extend_from_slice(record.stored());
            merger.pop()?;
        }
        sender.send(Ok(block.freeze())).map_err(|_| Error::Cancelled)?;
    }
    Ok(())
}

/// Merges neighbours only, which keeps equal keys in order, and no more of them than it must.
fn extra_pass(
    segments: Vec<Segment>,
    keys: &KeyInterval,
    memory: usize,
    check: &dyn Fn() -> Result<()>,
) -> Result<Vec<Segment>> {
    let mut total: usize = segments.iter().map(need).sum();
    let mut spool = Spool::new()?;
    let mut rest = segments.into_iter().peekable();
    let mut fewer = Vec::new();
    while total > memory && rest.len() > 1 {
        let (mut group, mut needed) = (Vec::new(), 0);
        while let Some(segment) = rest.next_if(|next| group.len() < 2 || needed + need(next) <= memory) {
            needed += need(&segment);
            group.push(segment);
        }
        let mut merger = Merger::new(cursors(group, memory), keys)?;
        let mut records = 0u32;
        while let Some((record, _)) = merger.peek() {
            spool.append(record)?;
            merger.pop()?;
            records = records.wrapping_add(1);
            if records.is_multiple_of(1 << 16) {
                check()?;
            }
        }
        let merged = spool.take_segment()?;
        total = total - needed + need(&merged);
        fewer.push(merged);
    }
    Ok(fewer.into_iter().chain(rest).collect())
}
