//! `-partitioner ./program`: it reads the records, and prints a partition number for each.

use std::io;

use crate::engine::commit::PartSink;
use crate::engine::shuffle::{Cursor, Sorter, Spool};
use crate::engine::task::Task;
use crate::format::record::{RecordSink, malformed};
use crate::job::Chain;
use crate::messages::error::Result;
use crate::stage::StageEnv;

const BLOCK: usize = 128 << 10;

/// The records wait in a file, since the program may read them all before it prints anything.
pub fn run(
    task: &Task<'_>,
    env: &StageEnv<'_>,
    chain: &Chain,
    sorter: &mut Sorter<'_>,
    produce: impl FnOnce(PartSink<'_>) -> Result<u64>,
) -> Result<u64> {
    let mut spool = Spool::new()?;
    let records = produce(&mut spool)?;
    let segment = spool.take_segment()?;
    let mut feed = |program: &mut dyn RecordSink| {
        let mut cursor = Cursor::new(segment.clone(), BLOCK);
        while cursor.advance()? {
            cursor.record().pass_to(program)?;
        }
        Ok(records)
    };
    let partitions = task.job.settings.reducers as u32;
    let mut placer = Placer { records: Cursor::new(segment.clone(), BLOCK), sorter, partitions };
    let numbers = env.run(chain, task.job.map_output_schema(), &mut feed, &mut placer)?;
    if numbers < records {
        return Err(
            env.bad_output(chain, format!("it printed {numbers} partition numbers for {records} records"))
        );
    }
    Ok(records)
}

struct Placer<'a, 's> {
    records: Cursor,
    sorter: &'a mut Sorter<'s>,
    partitions: u32,
}

impl RecordSink for Placer<'_, '_> {
    fn record(&mut self, line: &[u8], _: &[u8]) -> io::Result<()> {
        if !self.records.advance()? {
            return Err(malformed("it printed more lines than it was given records"));
        }
        let record = self.records.record();
        match str::from_utf8(line.trim_ascii()).ok().and_then(|digits| digits.parse().ok()) {
            Some(partition) if partition < self.partitions => {
                Ok(self.sorter.place(record.key(), record.value(), partition)?)
            }
            _ => Err(malformed(format!(
                "for the key {:.200?} it printed {:.200?}, not a number from 0 to {}",
                String::from_utf8_lossy(record.key()),
                String::from_utf8_lossy(line),
                self.partitions - 1
            ))),
        }
    }
}
