//! What a search found, in words.

use super::{Finding, Search};
use crate::format::record::RecordSink;
use crate::messages::error::{Diagnosis, Error, Result, StageFailure};

/// How the units of a search are shown.
pub struct Naming<'a> {
    /// Such as `line`.
    pub noun: &'a str,
    pub describe: &'a dyn Fn(u64) -> Result<String>,
}

impl Search<'_> {
    /// The job's failure, with the input to blame and a command that repeats it. `label` heads that part.
    pub fn verdict(
        &self,
        label: &str,
        finding: &Finding,
        Naming { noun, describe }: &Naming<'_>,
    ) -> Result<Error> {
        let (failure, input, summary) = match finding {
            Finding::NotAgain => {
                let summary = format!(
                    "{label}: the failure did not happen again reliably on the same input, so no {noun} is to blame; \
                     look for a cause in time, chance, memory or other files"
                );
                return Ok(diagnosed(self.original, Diagnosis { summary, ..Diagnosis::default() }));
            }
            Finding::OnNothing => {
                (self.original, &Vec::new(), format!("it fails on empty input too, so no {noun} is to blame"))
            }
            Finding::Unit { input, failure, .. } if input.len() > 1 => (
                failure,
                input,
                format!(
                    "it fails only on a combination of {noun}s: the first that it read, and this other one"
                ),
            ),
            Finding::Unit { input, failure, .. } if self.all_samples_fail && self.evidence.units > 1 => (
                failure,
                input,
                format!(
                    "it fails on every {noun} that was tried, so the stage itself may be broken; the first is"
                ),
            ),
            Finding::Unit { input, failure, .. } => (failure, input, format!("this {noun} breaks it")),
            Finding::Together { input, failure } => {
                (failure, input, format!("it fails only on a combination of {noun}s, and on no one alone"))
            }
        };
        let mut lines = Vec::new();
        for units in input {
            lines.push(describe(units.start)?);
            let between = (units.end - units.start).saturating_sub(2);
            lines.extend((between > 0).then(|| format!("... and {between} more, up to")));
            if units.end - units.start > 1 {
                lines.push(describe(units.end - 1)?);
            }
        }
        // Records of one key are named by it.
        let is_one_key = lines.len() > 1 && lines.first() == lines.last();
        let summary = if is_one_key { format!("this {noun} breaks it") } else { summary };
        lines.truncate(if is_one_key { 1 } else { lines.len() });
        let mut diagnosis =
            Diagnosis { summary: format!("{label}: {summary}"), culprits: lines, ..Diagnosis::default() };
        let evidence = self.evidence;
        let overflow = format!("_bisect-{}.in", self.task.attempt.id(&self.task.job.events.label.id));
        let mut feed = |sink: &mut dyn RecordSink| evidence.replay(input, sink);
        match self.env.replay(self.chain, &failure.stage, evidence.schema, &mut feed, &overflow) {
            Ok(Some(replay)) => {
                diagnosis.saved_input = replay.saved.map(|file| file.display().to_string());
                diagnosis.reproduction = Some(replay.command);
            }
            Ok(None) => {}
            Err(error) => diagnosis.culprits.push(format!("there is no command to reproduce it: {error}")),
        }
        Ok(diagnosed(failure, diagnosis))
    }
}

fn diagnosed(failure: &StageFailure, diagnosis: Diagnosis) -> Error {
    StageFailure { diagnosis: Some(diagnosis), ..failure.clone() }.into()
}
