//! A split's lines, as the search for those that break the mapper sees them.

use std::sync::Mutex;

use super::feed::{self, ReadTally};
use crate::engine::bisect::{self, Evidence, Naming, Recorder, Search};
use crate::engine::context::JobContext;
use crate::engine::plan::{Piece, Split};
use crate::engine::task::Task;
use crate::format::input::InputFormat;
use crate::format::kind::Kind;
use crate::format::record::Discard;
use crate::format::record::RecordSink;
use crate::messages::error::{Error, Result};
use crate::messages::show;
use crate::stage::StageEnv;

/// Explains the failure of the mapper of the task's split `index`.
pub fn explain(task: &Task<'_>, index: usize, env: &StageEnv<'_>, mut error: Error) -> Error {
    let split = task.work().splits()[index].clone();
    let (chain, split) = (&task.job.settings.map, &split);
    if let Error::Stage(failure) = &mut error
        && failure.input == env.input
    {
        // It may have been cut since the mapper started.
        failure.input = split.show(&task.job.settings.paths);
    }
    bisect::explain(task, chain, "line", error, |failure| {
        let lines = SplitLines::read(task, split, env)?;
        let search = Search::new(task, env, chain, &lines.evidence, failure)?;
        search.verdict(
            "-bisect",
            &search.first()?,
            &Naming { noun: "line", describe: &|line| lines.describe(line) },
        )
    })
}

pub struct SplitLines<'a> {
    task: &'a Task<'a>,
    split: &'a Split,
    env: &'a StageEnv<'a>,
    /// How many records each piece has.
    counts: Vec<u64>,
    pub evidence: Evidence,
}

impl<'a> SplitLines<'a> {
    pub fn read(task: &'a Task<'a>, split: &'a Split, env: &'a StageEnv<'a>) -> Result<Self> {
        let (job, stats) = (task.job, Mutex::default());
        let mut recorder = Recorder::new()?;
        let counts = split.pieces.iter().map(|piece| count(job, piece, &env.quiet(&stats), &mut recorder));
        let counts = counts.collect::<Result<_>>()?;
        Ok(Self { task, split, env, counts, evidence: recorder.finish(feed::schema(job, split)?)? })
    }

    /// `FILE:LINE: TEXT`.
    pub fn describe(&self, line: u64) -> Result<String> {
        let (job, stats) = (self.task.job, Mutex::default());
        let (mut index, mut within) = (0, line);
        while index + 1 < self.counts.len() && within >= self.counts[index] {
            within -= self.counts[index];
            index += 1;
        }
        let piece = &self.split.pieces[index];
        let (file, mut before) = (&piece.file, piece.records.start);
        if piece.range.start > 0 {
            before +=
                count(job, &piece.with_range(0..piece.range.start), &self.env.quiet(&stats), &mut Discard)?;
        }
        let reader = &job.settings.reader;
        let (file, number) = (file.show(&job.settings.paths), reader.skip_header + before + within + 1);
        let text = show::line(&self.text(line)?);
        Ok(match reader.format {
            _ if reader.skip_from_length.is_some() => {
                format!("{file}, record {number} of those short enough: {text}")
            }
            InputFormat::Text { .. }
            | InputFormat::KeyValue(_)
            | InputFormat::NLine(_)
            | InputFormat::Auto => {
                format!("{file}:{number}: {text}")
            }
            InputFormat::Table(_) => format!("{file}, row {}: {text}", number - reader.skip_header),
            _ => format!("{file}, record {number}: {text}"),
        })
    }

    /// A record as its file has it, or as text if the file is binary.
    pub fn text(&self, line: u64) -> Result<Vec<u8>> {
        let (key, value) = self.evidence.first_record(line)?;
        let schema = self.evidence.schema;
        let is_offset_and_line = (schema.key, schema.value) == (Kind::Long, Kind::Text);
        let separator = match &self.task.job.settings.reader.format {
            InputFormat::Text { .. } | InputFormat::NLine(_) | InputFormat::Table(_) => return Ok(value),
            InputFormat::Auto if is_offset_and_line => return Ok(value),
            InputFormat::KeyValue(cut) => &cut.separator[..],
            _ => b"\t",
        };
        let mut text = schema.key.to_text(&key, &mut Vec::new())?.to_vec();
        if !value.is_empty() {
            text.extend([separator, schema.value.to_text(&value, &mut Vec::new())?].concat());
        }
        Ok(text)
    }
}

/// Passes on the records of `piece`, and returns how many there were.
fn count(job: &JobContext, piece: &Piece, env: &StageEnv<'_>, sink: &mut dyn RecordSink) -> Result<u64> {
    let mut tally = ReadTally::default();
    feed::whole_piece(job, piece, env, sink, &mut tally).map(|()| tally.records)
}
