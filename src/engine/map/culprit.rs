//! A split's lines, as the search for those that break the mapper sees them.

use std::sync::Mutex;

use super::feed::{self, read_piece};
use crate::engine::bisect::{self, Evidence, Naming, Recorder, Search};
use crate::engine::plan::{Piece, Split};
use crate::engine::task::Task;
use crate::format::input::InputFormat;
use crate::format::kind::Kind;
use crate::format::record::Discard;
use crate::messages::error::{Error, Result};
use crate::messages::show;
use crate::stage::StageEnv;

/// Explains the failure of the mapper of `split`.
pub fn explain(task: &Task<'_>, split: &Split, stages: &StageEnv<'_>, error: Error) -> Error {
    let chain = &task.job.settings.map;
    bisect::explain(task, chain, "line", error, |failure| {
        let lines = SplitLines::read(task, split, stages)?;
        let search = Search::new(task, stages, chain, &lines.evidence, failure)?;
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
    stages: &'a StageEnv<'a>,
    /// How many records each piece has.
    counts: Vec<u64>,
    pub evidence: Evidence,
}

impl<'a> SplitLines<'a> {
    pub fn read(task: &'a Task<'a>, split: &'a Split, stages: &'a StageEnv<'a>) -> Result<Self> {
        let (job, tally) = (task.job, Mutex::default());
        let mut recorder = Recorder::new()?;
        let counts =
            split.pieces.iter().map(|piece| read_piece(job, piece, &stages.quiet(&tally), &mut recorder));
        let counts = counts.collect::<Result<_>>()?;
        Ok(Self { task, split, stages, counts, evidence: recorder.finish(feed::schema(job, split)?)? })
    }

    /// `FILE:LINE: TEXT`.
    pub fn describe(&self, line: u64) -> Result<String> {
        let (job, tally) = (self.task.job, Mutex::default());
        let mut within = line;
        let mut pieces = self.split.pieces.iter().zip(&self.counts);
        let holder =
            pieces.find(|(_, count)| within.checked_sub(**count).map(|rest| within = rest).is_none());
        let Some((Piece { file, range }, _)) = holder else { return Ok(String::new()) };
        let before = match range.start {
            0 => 0,
            start => {
                let earlier = Piece { file: file.clone(), range: 0..start };
                read_piece(job, &earlier, &self.stages.quiet(&tally), &mut Discard)?
            }
        };
        let reader = &job.settings.reader;
        let (file, number) = (file.show(&job.settings.paths), reader.skip_header + before + within + 1);
        let text = show::line(&self.text(line)?);
        Ok(match reader.format {
            _ if reader.skip_from_length.is_some() => {
                format!("{file}, record {number} of those short enough: {text}")
            }
            InputFormat::Xml { .. } | InputFormat::Sequence { .. } => {
                format!("{file}, record {number}: {text}")
            }
            _ => format!("{file}:{number}: {text}"),
        })
    }

    /// A record as its file has it, or as text if the file is binary.
    pub fn text(&self, line: u64) -> Result<Vec<u8>> {
        let (key, value) = self.evidence.first_record(line)?;
        let schema = self.evidence.schema;
        let is_offset_and_line = (schema.key, schema.value) == (Kind::Long, Kind::Text);
        let separator = match &self.task.job.settings.reader.format {
            InputFormat::Text { .. } | InputFormat::NLine(_) => return Ok(value),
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
