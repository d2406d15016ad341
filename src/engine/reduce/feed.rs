//! Feeding merged records to a reducer, in bites, so that the groups at the end can go to other workers.

use super::groups::GroupCount;
use crate::engine::commit::PartId;
use crate::engine::share::{Pacer, Remainder};
use crate::engine::shuffle::{Merger, SortedInput};
use crate::engine::task::Task;
use crate::engine::work::TaskInput;
use crate::format::record::RecordSink;
use crate::messages::error::Result;
use crate::stage::StageEnv;

/// With no pacer, progress is noted after this many stored bytes.
const PROGRESS_STEP: u64 = 64 << 10;

pub struct Feeder<'a> {
    task: &'a Task<'a>,
    part: PartId,
    env: &'a StageEnv<'a>,
    /// As it was last cut, with its stored bytes and those of them that have been fed.
    input: SortedInput,
    length: u64,
    fed: u64,
    pub groups: GroupCount,
}

impl<'a> Feeder<'a> {
    pub fn new(task: &'a Task<'a>, part: PartId, input: SortedInput, env: &'a StageEnv<'a>) -> Self {
        let groups = GroupCount::new(&task.job.settings);
        Self { task, part, env, length: input.length(), input, fed: 0, groups }
    }

    /// Returns the number of records.
    pub fn feed(
        &mut self,
        merger: &mut Merger,
        mut pacer: Option<Pacer<'_>>,
        reducer: &mut dyn RecordSink,
    ) -> Result<u64> {
        loop {
            let records_before = self.groups.records;
            let bytes = self.feed_bite(merger, pacer.as_ref().map_or(PROGRESS_STEP, Pacer::bite), reducer)?;
            self.fed += bytes;
            self.env.progress(self.groups.records - records_before)?;
            if merger.peek().is_none() {
                return Ok(self.groups.records);
            }
            if let Some(pacer) = &mut pacer {
                pacer.add_fed(bytes);
                pacer.wait(reducer, &mut Rest { feeder: self, merger })?;
            }
        }
    }

    /// Passes on records until they have had `bite` stored bytes, and returns how many they had.
    fn feed_bite(&mut self, merger: &mut Merger, bite: u64, reducer: &mut dyn RecordSink) -> Result<u64> {
        let mut bytes = 0;
        while bytes < bite
            && let Some((record, ties)) = merger.peek()
        {
            self.groups.add(record, ties);
            bytes += record.stored().len() as u64;
            record.pass_to(reducer)?;
            merger.pop()?;
        }
        Ok(bytes)
    }
}

struct Rest<'r, 'a> {
    feeder: &'r mut Feeder<'a>,
    merger: &'r mut Merger,
}

impl Remainder for Rest<'_, '_> {
    fn length(&self) -> u64 {
        self.feeder.length.saturating_sub(self.feeder.fed)
    }

    fn give_away(&mut self, count: usize, each: u64, bite: u64) -> Result<bool> {
        let Feeder { task, part, input, length, .. } = &mut *self.feeder;
        let (Some(cutter), Some((next, _))) = (task.job.group_cutter(), self.merger.peek()) else {
            return Ok(false);
        };
        let tails = cutter.cut(&mut input.part_at(next.order())?.rest, count, each)?;
        let Some(end) = tails.last().map(|first| first.start.clone()) else { return Ok(false) };
        *input = input.part_at(&end)?.below;
        *length = input.length();
        task.work().input = TaskInput::Partition(*part, input.clone());
        self.merger.stop_at(end);
        let tails = tails.into_iter().map(|tail| task.cut_off(TaskInput::Partition(*part, tail.input), bite));
        task.offer(tails.collect());
        Ok(true)
    }
}
