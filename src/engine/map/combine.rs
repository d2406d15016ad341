//! Running the combiner on a sorted buffer.

use std::io;

use memchr::memmem;

use super::partly;
use crate::engine::bisect;
use crate::engine::commit::PartSink;
use crate::engine::shuffle::SortBuffer;
use crate::engine::task::Task;
use crate::format::exact;
use crate::format::kind::Kind;
use crate::format::lines::FieldCut;
use crate::format::record::{Discard, RecordSink};
use crate::job::{Chain, Decoding, Encoding};
use crate::messages::error::Result;
use crate::stage::StageEnv;

pub fn run(
    task: &Task<'_>,
    env: &StageEnv<'_>,
    chain: &Chain,
    buffer: &SortBuffer,
    sink: PartSink<'_>,
) -> Result<u64> {
    let uncombined = task.job.settings.variation.uncombined;
    if let Some(end) = uncombined {
        partly::divide(buffer, end, sink, &mut Discard)?;
    }
    let mut feed = |combiner: &mut dyn RecordSink| {
        let mut records = 0;
        if let Some(end) = uncombined {
            return Ok(partly::divide(buffer, end, &mut Discard, combiner).map(|()| records)?);
        }
        for (_, sorted) in buffer.partitions() {
            for record in sorted {
                record.pass_to(combiner)?;
                records += record.count();
            }
        }
        task.count("Combine input records", records);
        Ok(records)
    };
    let schema = task.job.map_output_schema();
    let records = match KeyKeeper::cuts(&task.job.settings.map.decoding, chain) {
        None => env.run(chain, schema, &mut feed, sink),
        Some((usual, joined_by)) => {
            let whole_lines = Chain { decoding: Decoding::Keys(Kind::Text), ..chain.clone() };
            let keys = buffer.records().map(|record| record.key()).collect();
            env.run(
                &whole_lines,
                schema,
                &mut feed,
                &mut KeyKeeper { keys, usual, joined_by, is_exact: chain.is_exact, sink },
            )
        }
    }
    .map_err(|error| bisect::by_key(task, env, chain, error, &mut feed))?;
    task.count("Combine output records", records);
    Ok(records)
}

/// Cuts a combiner's lines so that the keys it was given stay what they were. Hadoop cuts them as it would a
/// reducer's, which breaks a key of several fields even if the combiner is `cat`.
struct KeyKeeper<'a> {
    keys: foldhash::HashSet<&'a [u8]>,
    usual: FieldCut,
    /// The separator in the combiner's input.
    joined_by: &'a [u8],
    is_exact: bool,
    sink: PartSink<'a>,
}

impl KeyKeeper<'_> {
    /// The fields `usual` and `joined_by`, unless the reducer's own cut is sure to be right.
    fn cuts<'c>(map: &Decoding, chain: &'c Chain) -> Option<(FieldCut, &'c [u8])> {
        let (Decoding::Fields(reduce), Encoding::Pairs(joined_by) | Encoding::Lines(joined_by), Some(_)) =
            (&chain.decoding, &chain.encoding, chain.processes().next())
        else {
            return None;
        };
        match map {
            Decoding::Fields(map) if map == reduce && map.key_fields == 1 && map.separator == *joined_by => {
                None
            }
            Decoding::Fields(map) if map.separator == reduce.separator => Some((map.clone(), joined_by)),
            _ => Some((reduce.clone(), joined_by)),
        }
    }
}

impl RecordSink for KeyKeeper<'_> {
    fn record(&mut self, line: &[u8], _: &[u8]) -> io::Result<()> {
        let usual = self.usual.split(line);
        let (key, value) =
            if self.keys.contains(usual.0) { usual } else { self.after_known_key(line).unwrap_or(usual) };
        self.sink.record(key, if self.is_exact { exact::marked(line, key, value) } else { value })
    }
}

impl KeyKeeper<'_> {
    /// Cuts after the longest known key that the line starts with. The bound keeps a line of many fields linear.
    fn after_known_key<'l>(&self, line: &'l [u8]) -> Option<(&'l [u8], &'l [u8])> {
        [&self.usual.separator[..], self.joined_by].into_iter().find_map(|separator| {
            let ends =
                memmem::find_iter(line, separator).take(64).filter(|&end| self.keys.contains(&line[..end]));
            ends.last().map(|end| (&line[..end], &line[end + separator.len()..]))
        })
    }
}
