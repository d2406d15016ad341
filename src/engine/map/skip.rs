//! `-skipBad`: leaving out the lines that break the mapper.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::culprit::SplitLines;
use super::split_env::split_env;
use crate::engine::bisect::{Finding, Naming, Search};
use crate::engine::plan::Split;
use crate::engine::task::Task;
use crate::format::input::InputFormat;
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::job::Settings;
use crate::messages::counters::{Counters, FRAMEWORK};
use crate::messages::error::{Context, Error, Result, StageFailure};
use crate::messages::events::Event;
use crate::stage::AttemptStats;
use crate::sys::sync::lock;

const SKIPPED: &str = "Map skipped records";

/// Finds, counts and saves the lines of `split` that cause `failure`, and undoes what the failed run left.
/// Returns their numbers within the split.
pub fn set_aside(task: &Task<'_>, split: &Split, failure: &StageFailure, limit: u64) -> Result<Vec<u64>> {
    let env = split_env(task, split);
    let lines = SplitLines::read(task, split, &env)?;
    let search = Search::new(task, &env, &task.job.settings.map, &lines.evidence, failure)?;
    let naming = Naming { noun: "line", describe: &|line| lines.describe(line) };
    let mut bad: Vec<u64> = Vec::new();
    let mut next = Some(search.first()?);
    while let Some(finding) = next {
        let Finding::Unit { unit, ref input, .. } = finding else {
            return Err(search.verdict("-skipBad cannot help", &finding, &naming)?);
        };
        // A mapper that passes over its first line does not fail on that one, however broken it is.
        if input.len() > 1 && unit > 1 && unit + 1 == lines.evidence.units && bad.len() as u64 + 1 == unit {
            return Err(search.verdict(
                "-skipBad cannot help, since every line but the first fails",
                &finding,
                &naming,
            )?);
        }
        if bad.len() as u64 >= limit {
            let label = format!("more lines break the mapper than -skipBad {limit} allows");
            return Err(search.verdict(&label, &finding, &naming)?);
        }
        next = search.next(unit + 1, (unit - bad.last().unwrap_or(&0)).max(1))?;
        bad.push(unit);
    }
    *lock(&task.stats) = AttemptStats::default();
    task.count(SKIPPED, bad.len() as u64);
    task.undo().and_then(|()| task.begin())?;
    save(task, &lines, &bad).context(|| "cannot save the skipped lines".into())?;
    env.emit(Event::Warning(
        "-skipBad is leaving out lines that break the mapper; see _skipped in the output".into(),
    ));
    Ok(bad)
}

fn save(task: &Task<'_>, lines: &SplitLines<'_>, bad: &[u64]) -> io::Result<()> {
    let ending = match &task.job.settings.reader.format {
        InputFormat::Text { delimiter: Some(delimiter) } => &delimiter[..],
        _ => b"\n",
    };
    let mut file = BufWriter::new(File::create(task.skipped_file())?);
    for &line in bad {
        file.write_all(&lines.text(line)?)?;
        file.write_all(ending)?;
    }
    file.flush()
}

/// Passes on all records but those whose numbers, in rising order, are in `bad`.
pub struct Without<'a> {
    bad: &'a [u64],
    next: u64,
    sink: &'a mut dyn RecordSink,
}

impl<'a> Without<'a> {
    pub fn new(bad: &'a [u64], sink: &'a mut dyn RecordSink) -> Self {
        Self { bad, next: 0, sink }
    }
}

impl RecordSink for Without<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let is_bad = self.bad.first() == Some(&self.next);
        self.next += 1;
        if !is_bad {
            return self.sink.record(key, value);
        }
        self.bad = &self.bad[1..];
        Ok(())
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        if self.bad.first().is_some_and(|bad| *bad < self.next + lines.count) {
            return lines.try_for_each(|key, value| self.record(key, value));
        }
        self.next += lines.count;
        self.sink.lines(lines)
    }
}

/// Fails once the tasks that have finished have left out more than the job allows.
pub fn check_skip_limit(settings: &Settings, totals: &Counters) -> Result<()> {
    match settings.job.skip_bad.zip(totals.get(FRAMEWORK, SKIPPED)) {
        Some((limit, skipped)) if skipped.unsigned_abs() > limit => Err(Error::refused(format!(
            "at least {skipped} lines break the mapper, which is more than -skipBad {limit} allows; \
             raise the limit, or use -bisect in its place to see one of them"
        ))),
        _ => Ok(()),
    }
}

/// Fails if the whole map phase left out every line.
pub fn check_some_input_is_left(totals: &Counters) -> Result<()> {
    let count = |name| totals.get(FRAMEWORK, name).unwrap_or(0);
    if count(SKIPPED) > 0 && count("Map input records") == 0 {
        return Err(Error::refused(
            "the mapper fails on every line, so -skipBad would leave nothing; run without it to see the failure",
        ));
    }
    Ok(())
}
