//! Running Hadoop's commands for one job, and reading what its client prints.

use std::collections::VecDeque;
use std::env;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::hadoop::{Hadoop, misleading_homes};
use super::stage::FAILURES;
use super::{FETCHED, TO_PUT};
use crate::counters::Counters;
use crate::error::{Context, Error, Result};
use crate::events::{Attempt, Event, Phase};
use crate::job::CommandLine;
use crate::task::Emitter;

const TAIL_LINES: usize = 12;

pub struct Client<'a> {
    pub hadoop: Hadoop,
    pub arguments: Arguments,
    /// Where the commands run.
    pub local: &'a Path,
    pub remote: String,
    pub events: &'a Emitter,
}

impl Client<'_> {
    /// Puts the input of this many `bytes`, runs the job, fetches its output, and clears up.
    pub async fn run(&self, bytes: u64, has_output: bool, cancel: &CancellationToken) -> Result<Counters> {
        let mut log = Log { bytes, ..Log::default() };
        let work = async {
            self.fs(&["-D", "fs.permissions.umask-mode=077", "-put", TO_PUT, &self.remote]).await?;
            self.stream(&mut log).await?;
            if has_output {
                self.fs(&["-get", &format!("{}/output", self.remote), FETCHED]).await?;
            }
            Ok(())
        };
        let ran = cancel.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled));
        // The application outlives its client. In local mode there is no other process.
        if let Some(id) = log.job_id.as_ref().filter(|id| !log.has_ended && !id.starts_with("job_local"))
            && let Err(error) = self.output(self.hadoop.kill(&self.arguments, id)).await
        {
            self.events.emit(Event::Warning(format!("Hadoop's {id} may still be running: {error}")));
        }
        if let Err(error) = self.fs(&["-rm", "-r", "-f", "-skipTrash", &self.remote]).await
            && log.job_id.is_some()
        {
            self.events.emit(Event::Warning(format!("{} is left on the cluster: {error}", self.remote)));
        }
        ran.map(|()| log.counters)
    }

    async fn stream(&self, log: &mut Log) -> Result<()> {
        let line = self.hadoop.streaming(&self.arguments);
        let action = || format!("cannot run {}", line.program.display());
        let mut child =
            self.command(&line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().context(action)?;
        if let Some(stderr) = child.stderr.take() {
            let mut lines = BufReader::new(stderr).split(b'\n');
            while let Some(line) = lines.next_segment().await.context(action)? {
                log.take(&String::from_utf8_lossy(&line))
                    .into_iter()
                    .for_each(|event| self.events.emit(event));
            }
        }
        let status = child.wait().await.context(action)?;
        if status.success() {
            log.has_ended = true;
            return Ok(());
        }
        let notes = self.fs(&["-cat", &format!("{}/{FAILURES}/*/*", self.remote)]).await.unwrap_or_default();
        Err(notes.lines().rev().find_map(|note| serde_json::from_str(note).ok()).unwrap_or_else(|| {
            let (id, tail) = (log.job_id.as_deref().unwrap_or("job"), log.tail.make_contiguous());
            Error::Failed(format!(
                "Hadoop's {id} failed ({status}); its client said:\n    | {}",
                tail.join("\n    | ")
            ))
        }))
    }

    async fn fs(&self, words: &[&str]) -> Result<String> {
        self.output(self.hadoop.fs(&self.arguments, words)).await
    }

    async fn output(&self, line: CommandLine) -> Result<String> {
        let ran = self
            .command(&line)
            .output()
            .await
            .context(|| format!("cannot run {}", line.program.display()))?;
        if !ran.status.success() {
            let said = String::from_utf8_lossy(&ran.stderr);
            let cause = said.lines().rfind(|line| !line.starts_with(char::is_whitespace)).unwrap_or_default();
            return Err(Error::Failed(format!("{line} failed: {cause}")));
        }
        Ok(String::from_utf8_lossy(&ran.stdout).into())
    }

    /// Its own process group keeps Ctrl-C from it, so that the clearing up is not cut short.
    fn command(&self, line: &CommandLine) -> Command {
        tracing::debug!("running {line}");
        let mut command = Command::new(&line.program);
        command
            .args(&line.args)
            .current_dir(self.local)
            .stdin(Stdio::null())
            .process_group(0)
            .kill_on_drop(true);
        // The job's id, progress and counters are read from the log.
        command.env("HADOOP_ROOT_LOGGER", "INFO,console");
        if let Some(Ok(folder)) = env::var_os("HADOOP_CONF_DIR").map(std::path::absolute) {
            command.env("HADOOP_CONF_DIR", folder);
        }
        for name in misleading_homes() {
            command.env_remove(name);
        }
        command
    }
}

/// What the client has said so far.
#[derive(Default)]
struct Log {
    /// The size of the input.
    bytes: u64,
    job_id: Option<String>,
    phase: Option<Phase>,
    mapped_percent: u64,
    has_ended: bool,
    /// While counters are being listed, the current group.
    group: Option<String>,
    counters: Counters,
    tail: VecDeque<String>,
}

impl Log {
    fn take(&mut self, line: &str) -> Vec<Event> {
        tracing::debug!("hadoop: {line}");
        if let (Some(group), Some(item)) = (&mut self.group, line.strip_prefix('\t')) {
            match item.strip_prefix('\t').and_then(|counter| counter.rsplit_once('=')) {
                Some((name, total)) => {
                    total.parse().into_iter().for_each(|total| self.counters.add(group, name, total))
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
        let (attempt, mut events) = (Attempt { phase, task: 0, number: 0 }, Vec::new());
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
        let mut log = Log { bytes: 1000, ..Log::default() };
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
