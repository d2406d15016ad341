//! Feeding a split in bites, so that its unread end can go to other workers.
//!
//! Plain text may be cut at any byte, so each bite is read as a tiny split of its own. Anything else is decoded
//! on another thread, and is cut by the numbers of its records.

use std::sync::Arc;

use super::feed::{self, ReadTally};
use crate::engine::plan::{ALL_RECORDS, OneStream, Piece, ReadSoFar, Split, cut_tail};
use crate::engine::share::{Decoded, Pacer, Remainder};
use crate::engine::task::Task;
use crate::engine::work::TaskInput;
use crate::format::record::RecordSink;
use crate::format::source::Source;
use crate::job::Cutting;
use crate::messages::error::Result;
use crate::stage::StageEnv;

/// A guess, for files that have not been decoded yet.
const COMPRESSION_RATIO: u64 = 4;
/// The most decoded input that waits for all of a file's workers together.
const MOST_DECODED: u64 = 1 << 30;

/// Feeds the task's split `index`. `decoded` has the records of its first piece, if their decoding has begun.
pub fn feed(
    task: &Task<'_>,
    index: usize,
    pacer: Pacer<'_>,
    mut decoded: Option<Arc<Decoded>>,
    env: &StageEnv<'_>,
    stage: &mut dyn RecordSink,
    tally: &mut ReadTally,
) -> Result<()> {
    let rest = Rest { task, split: index, piece: 0, within: Within::Unread, later_bytes: 0 };
    let mut feeder = Feeder { rest, pacer, env, stage, tally };
    feeder.rest.count_later_bytes();
    feeder.rest.give_unstarted();
    loop {
        feeder.feed_piece(decoded.take())?;
        feeder.rest.within = Within::Done;
        if feeder.rest.later_bytes > 0 {
            feeder.pacer.wait(feeder.stage, &mut feeder.rest)?;
        }
        if !feeder.rest.next_piece() {
            return Ok(());
        }
    }
}

struct Feeder<'a> {
    rest: Rest<'a>,
    pacer: Pacer<'a>,
    env: &'a StageEnv<'a>,
    stage: &'a mut dyn RecordSink,
    tally: &'a mut ReadTally,
}

impl Feeder<'_> {
    fn feed_piece(&mut self, decoded: Option<Arc<Decoded>>) -> Result<()> {
        let (task, piece) = (self.rest.task, self.rest.current());
        let job = task.job;
        let ranges_owed = std::mem::take(&mut task.work().pacing.ranges_owed);
        if let Some(decoded) = decoded {
            return self.feed_records(&piece, decoded, 0);
        }
        let source = self.tally.open(job, &piece.file)?;
        let is_small = piece.length() <= self.pacer.bite() && ranges_owed == 0;
        if !is_small
            && job.reading.reads_small_ranges(&piece, &*source)?
            && let Some(header_end) = job.reading.cuttable_from(&piece, &*source)?
        {
            if source.file().is_some() {
                return self.feed_bytes(&piece, &*source, header_end);
            }
            let stream = job.reading.about(&piece.file, || OneStream::new(&*source, piece.range.clone()))?;
            return self.feed_bytes(&piece, &stream, header_end);
        }
        // streamrun's own code is as quick as a decoder, and gains from a second thread only if a core is free.
        if is_small
            || (job.settings.map_cutting == Cutting::OwnCode && ranges_owed == 0)
            || job.reading.must_stay_whole(&piece, &*source)?
        {
            self.pacer.add_fed(piece.length());
            return feed::whole_piece(job, &piece, self.env, self.stage, self.tally);
        }
        self.feed_records(&piece, Decoded::start(&job.reading, &job.budget, &piece)?, ranges_owed)
    }

    fn feed_bytes(&mut self, piece: &Piece, source: &dyn Source, header_end: u64) -> Result<()> {
        let (mut offset, mut records) = (piece.range.start, 0);
        let (mut least_step, mut has_fed) = (1, false);
        loop {
            self.rest.within = Within::Bytes(offset);
            // A cut must leave this process a record, and what gave none needs no wait.
            if has_fed {
                self.pacer.wait(self.stage, &mut self.rest)?;
            }
            let end = self.rest.current_end();
            if offset >= end {
                return Ok(());
            }
            let bite = piece
                .with_range(offset..end.min((offset + self.pacer.bite().max(least_step)).max(header_end)));
            self.env.progress(bite.length())?;
            let count = feed::read(
                self.rest.task.job,
                &bite,
                source,
                &|_| self.env.progress(0),
                self.env,
                self.stage,
            )?;
            self.pacer.add_fed(bite.length());
            self.tally.records += count;
            self.tally.stored_bytes += bite.length();
            (offset, records, has_fed) = (bite.range.end, records + count, count > 0 && bite.range.end < end);
            // A bite that is shorter than a record often holds none.
            least_step = if has_fed { (offset - piece.range.start) / records / 2 } else { 2 * bite.length() };
        }
    }

    fn feed_records(&mut self, piece: &Piece, decoded: Arc<Decoded>, ranges_owed: usize) -> Result<()> {
        let mut next = piece.records.start;
        self.pacer.scale(COMPRESSION_RATIO);
        self.rest.within = Within::Records(decoded.clone(), next);
        if ranges_owed > 0 && decoded.has(next, self.env)? {
            decoded.survey();
            let each = self.rest.current_length() / (ranges_owed as u64 + 1);
            self.rest.cut_records(&decoded, next + 1, ranges_owed, each, self.pacer.bite());
        }
        while let Some(taken) =
            decoded.read(next..self.rest.current().records.end, self.pacer.bite(), self.env, self.stage)?
        {
            self.env.progress(taken.stored)?;
            self.pacer.add_fed(taken.bytes);
            self.tally.records += taken.records;
            self.tally.stored_bytes += taken.stored;
            next += taken.records;
            self.rest.within = Within::Records(decoded.clone(), next);
            self.pacer.wait(self.stage, &mut self.rest)?;
        }
        Ok(())
    }
}

/// How far the current piece has been fed.
enum Within {
    Unread,
    Bytes(u64),
    Records(Arc<Decoded>, u64),
    Done,
}

/// What a mapper process has yet to get. The pieces themselves are in the task's work, where cuts shorten them.
struct Rest<'a> {
    task: &'a Task<'a>,
    split: usize,
    piece: usize,
    within: Within,
    /// Of the split's pieces after the current one.
    later_bytes: u64,
}

impl Rest<'_> {
    fn with_split<T>(&self, action: impl FnOnce(&mut Split) -> T) -> T {
        action(&mut self.task.work().splits()[self.split])
    }

    fn current(&self) -> Piece {
        self.with_split(|split| split.pieces[self.piece].clone())
    }

    fn current_end(&self) -> u64 {
        self.with_split(|split| split.pieces[self.piece].range.end)
    }

    fn count_later_bytes(&mut self) {
        self.later_bytes =
            self.with_split(|split| split.pieces[self.piece + 1..].iter().map(Piece::length).sum());
    }

    fn next_piece(&mut self) -> bool {
        (self.piece, self.within) = (self.piece + 1, Within::Unread);
        let length = self.with_split(|split| split.pieces.get(self.piece).map(Piece::length));
        self.later_bytes -= length.unwrap_or(0);
        length.is_some()
    }

    fn current_length(&self) -> u64 {
        match &self.within {
            Within::Unread => self.current().length(),
            Within::Bytes(offset) => self.current_end().saturating_sub(*offset),
            Within::Records(decoded, next) => {
                let (estimate, end) =
                    (decoded.estimate(), self.with_split(|split| split.pieces[self.piece].records.end));
                (end.min(estimate.end).saturating_sub(*next) as f64 * estimate.bytes_per_record) as u64
            }
            Within::Done => 0,
        }
    }

    /// How many of the bytes that are fed come of one stored byte.
    fn expansion(&self) -> u64 {
        if matches!(self.within, Within::Records(..)) { COMPRESSION_RATIO } else { 1 }
    }

    /// Cuts `count` ranges of `each` bytes off the current piece, from the record `floor` on.
    fn cut_records(
        &mut self,
        decoded: &Arc<Decoded>,
        floor: u64,
        count: usize,
        each: u64,
        bite: u64,
    ) -> bool {
        let (estimate, piece) = (decoded.estimate(), self.current());
        let in_records = |bytes: u64| ((bytes as f64 / estimate.bytes_per_record).round() as u64).max(1);
        // All that lies before a range must be decoded and kept, so only the last range may be long.
        let is_open = piece.records.end == ALL_RECORDS.end && !estimate.is_certain;
        let longest =
            if is_open { in_records(MOST_DECODED / self.task.job.workers() as u64) } else { u64::MAX };
        let (end, each) = (piece.records.end.min(estimate.end), in_records(each));
        let first = end.saturating_sub(each * count as u64).clamp(floor, floor.saturating_add(longest));
        let starts =
            (0..count as u64).map(|index| first + index * each.min(longest)).filter(|start| *start < end);
        let mut tails = Vec::new();
        for start in starts.rev() {
            // What follows the current piece comes after its last range.
            let tail = self.with_split(|split| {
                let mut pieces = split.pieces.split_off(self.piece + 1);
                let own = &mut split.pieces[self.piece];
                pieces.insert(0, Piece { records: start..own.records.end, ..own.clone() });
                own.records.end = start;
                Split { pieces }
            });
            let mut work = self.task.cut_off(self.with_later_splits(tail), bite);
            work.pacing.decoded = Some(decoded.clone());
            tails.push(work);
        }
        let has_cut = !tails.is_empty();
        self.count_later_bytes();
        self.task.offer(tails);
        has_cut
    }

    /// A range is contiguous, so the end of a split can go only with the splits after it.
    fn with_later_splits(&self, tail: Split) -> TaskInput {
        let mut splits = self.task.work().splits().split_off(self.split + 1);
        splits.insert(0, tail);
        TaskInput::Splits(splits)
    }
}

impl Remainder for Rest<'_> {
    fn length(&self) -> u64 {
        self.current_length() + self.later_bytes * self.expansion()
    }

    fn give_away(&mut self, count: usize, each: u64, bite: u64) -> Result<bool> {
        if let (Within::Records(decoded, next), 0) = (&self.within, self.later_bytes) {
            return Ok(self.cut_records(&decoded.clone(), *next, count, each, bite));
        }
        let offset = if let Within::Bytes(offset) = self.within { Some(offset) } else { None };
        let (fixed, reading) = (ReadSoFar { piece: self.piece, offset }, &self.task.job.reading);
        let (mut tails, mut wanted) = (Vec::new(), 0);
        for _ in 0..count {
            // Too few bytes may hold no record.
            wanted += each.div_ceil(self.expansion());
            if let Some(tail) = self.with_split(|split| cut_tail(reading, split, wanted, fixed))? {
                tails.push(self.task.cut_off(self.with_later_splits(tail), bite));
                wanted = 0;
            }
        }
        let has_cut = !tails.is_empty();
        self.count_later_bytes();
        self.task.offer(tails);
        Ok(has_cut)
    }

    fn give_unstarted(&mut self) {
        let later = self.task.work().splits().len() - self.split - 1;
        if later > 0 && self.task.board().is_some_and(|board| board.idle_workers() > 0) {
            let tail = self.task.work().splits().split_off(self.split + 1 + later / 2);
            let bite = self.task.work().pacing.first_bite;
            self.task.offer(vec![self.task.cut_off(TaskInput::Splits(tail), bite)]);
        }
    }
}
