//! Reading a job's id, progress and counters from what Hadoop's client prints.

use std::collections::VecDeque;

use crate::messages::counters::Counters;
use crate::messages::events::{Attempt, Event, Phase};

const TAIL_LINES: usize = 12;

/// What the client has said so far.
#[derive(Default)]
pub struct Log {
    /// The size of the input.
    bytes: u64,
    pub job_id: Option<String>,
    phase: Option<Phase>,
    mapped_percent: u64,
    pub has_ended: bool,
    /// While counters are being listed, the current group.
    group: Option<String>,
    pub counters: Counters,
    pub tail: VecDeque<String>,
}

impl Log {
    pub fn new(bytes: u64) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Returns the events that `line` stands for.
    pub fn take(&mut self, line: &str) -> Vec<Event> {
        tracing::debug!("hadoop: {line}");
        if let (Some(group), Some(item)) = (&mut self.group, line.strip_prefix('\t')) {
            match item.strip_prefix('\t').and_then(|counter| counter.rsplit_once('=')) {
                Some((name, total)) => {
                    if let Ok(total) = total.parse() {
                        self.counters.add(group, name, total);
                    }
                }
                None => *group = item.trim().into(),
            }
            return Vec::new();
        }
        self.group = line.contains(" Counters: ").then(String::new);
        if !line.starts_with('\t') && !line.trim().is_empty() && self.group.is_none() {
            self.tail.push_back(line.into());
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_LINES));
        }
        self.has_ended |= line.contains(" completed successfully") || line.contains(" failed with state ");
        // "Submitting tokens for job: ID" comes before the application exists, and "Running job: ID" after.
        if let Some((_, id)) = line.split_once(" job: job_") {
            self.job_id = Some(format!("job_{}", id.trim()));
        }
        self.progress(line).unwrap_or_default()
    }

    /// For a line that ends like `map 100% reduce 33%`.
    fn progress(&mut self, line: &str) -> Option<Vec<Event>> {
        let text = &line[line.rfind(" map ")? + 1..];
        let (mapped, reduced) = text.strip_prefix("map ")?.strip_suffix('%')?.split_once("% reduce ")?;
        let (mapped, reduced) = (mapped.parse::<u64>().ok()?.min(100), reduced.parse::<u64>().ok()?);
        let phase = if mapped == 100 && reduced > 0 { Phase::Reduce } else { Phase::Map };
        let (attempt, mut events) = (Attempt::first(phase, 0), Vec::new());
        if self.phase < Some(phase) {
            self.phase = Some(phase);
            let work = Some(self.bytes).filter(|bytes| phase == Phase::Map && *bytes > 0);
            events.push(Event::PhaseStarted { phase, tasks: None, work });
        }
        if phase == Phase::Map && mapped > self.mapped_percent {
            events.push(Event::Progress { attempt, work: self.bytes * (mapped - self.mapped_percent) / 100 });
            self.mapped_percent = mapped;
        }
        events.push(Event::Status { attempt, text: text.into() });
        Some(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_gives_an_id_progress_and_counters() {
        let mut log = Log::new(1000);
        log.take("12:00 INFO mapreduce.JobSubmitter: Submitting tokens for job: job_17_0001");
        assert_eq!(log.job_id.as_deref(), Some("job_17_0001"));
        let events = log.take("12:01 INFO mapreduce.Job:  map 40% reduce 0%");
        assert!(matches!(events[..], [Event::PhaseStarted { .. }, Event::Progress { work: 400, .. }, _]));
        for line in ["12:02 INFO mapreduce.Job: Counters: 1", "\tmine", "\t\ta=b=7", "done", "\t\tstray=1"] {
            log.take(line);
        }
        assert_eq!(Vec::from_iter(log.counters.iter()), [("mine", "a=b", 7)]);
    }
}
