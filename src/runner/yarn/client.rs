//! Running Hadoop's commands for one job.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use tokio::io::{AsyncBufReadExt, BufReader};

use tokio_util::sync::CancellationToken;

use super::arguments::Arguments;
use super::folders::{Folders, literal};
use super::hadoop::{Hadoop, NEEDS_HADOOP, misleading_homes};
use super::log::Log;
use super::names::TO_PUT;
use super::stage::FAILURES;
use crate::job::CommandLine;
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Emitter, Event};
use crate::runner::tool;
use crate::storage::remote::SUCCESS;

pub struct Client<'a> {
    pub hadoop: Hadoop,
    pub arguments: Arguments,
    /// Where the commands run.
    pub local: &'a Path,
    pub folders: Folders,
    pub events: &'a Emitter,
}

pub enum HadoopOutcome {
    Succeeded(Counters),
    /// The job has made its output, but its counters are lost, as when no history server answers.
    ClientFailed(Error),
    Failed(Error),
}

impl Client<'_> {
    /// Puts the input of this many `bytes`, and runs the job.
    pub async fn run(&self, bytes: u64, cancel: &CancellationToken) -> HadoopOutcome {
        let mut log = Log::new(bytes);
        let work = async {
            self.fs(&["-D", "fs.permissions.umask-mode=077", "-put", TO_PUT, &self.folders.own]).await?;
            self.stream(&mut log).await
        };
        let ran = cancel.run_until_cancelled(work).await.unwrap_or(Err(Error::Cancelled));
        // The application outlives its client. In local mode there is no other process.
        if let Some(id) = log.job_id.as_ref().filter(|id| !log.has_ended && !id.starts_with("job_local"))
            && let Err(error) = self.output(self.hadoop.kill(&self.arguments, id)).await
        {
            self.events.emit(Event::Warning(format!("Hadoop's {id} may still be running: {error}")));
        }
        let Err(error) = ran else { return HadoopOutcome::Succeeded(log.counters) };
        let marker = format!("{}/{SUCCESS}", literal(&self.folders.output()));
        if log.job_id.is_some() && self.fs(&["-test", "-e", &marker]).await.is_ok() {
            return HadoopOutcome::ClientFailed(error);
        }
        self.clear_up(log.job_id.is_some()).await;
        HadoopOutcome::Failed(error)
    }

    /// Removes the job's own folder. A failure is worth a warning only if the cluster `was_reached`.
    pub async fn clear_up(&self, was_reached: bool) {
        let folder = &self.folders.own;
        if let Err(error) = self.fs(&["-rm", "-r", "-f", "-skipTrash", folder]).await
            && was_reached
        {
            self.events.emit(Event::Warning(format!("{folder} is left on the cluster: {error}")));
        }
    }

    async fn stream(&self, log: &mut Log) -> Result<()> {
        let line = self.hadoop.streaming(&self.arguments);
        let action = || format!("cannot run {}", line.program.display());
        let mut command = self.command(&line);
        command.stdout(Stdio::null());
        let mut child = tool::spawn_async(command).context(action)?;
        if let Some(stderr) = child.stderr.take() {
            let mut lines = BufReader::new(stderr).split(b'\n');
            while let Some(line) = lines.next_segment().await.context(action)? {
                for event in log.take(&String::from_utf8_lossy(&line)) {
                    self.events.emit(event);
                }
            }
        }
        let status = child.wait().await.context(action)?;
        if status.success() {
            log.has_ended = true;
            return Ok(());
        }
        let notes = format!("{}/{FAILURES}/*/error", literal(&self.folders.results));
        let notes = self.fs(&["-cat", &notes]).await.unwrap_or_default();
        Err(notes.lines().rev().find_map(|note| serde_json::from_slice(note.as_bytes()).ok()).unwrap_or_else(
            || {
                let (id, tail) = (log.job_id.as_deref().unwrap_or("job"), log.tail.make_contiguous());
                let hint = if log.job_id.is_none() { self.hadoop.hint_for_no_start() } else { "" };
                Error::Failed(format!(
                    "Hadoop's {id} failed ({status}); its client said:\n    | {}{hint}",
                    tail.join("\n    | ")
                ))
            },
        ))
    }

    pub async fn fs(&self, words: &[&str]) -> Result<String> {
        self.output(self.hadoop.fs(&self.arguments, words)).await
    }

    async fn output(&self, line: CommandLine) -> Result<String> {
        let action = || format!("cannot run {}", line.program.display());
        let child = tool::spawn_async(self.command(&line)).context(action)?;
        let ran = child.wait_with_output().await.context(action)?;
        if !ran.status.success() {
            let said = String::from_utf8_lossy(&ran.stderr);
            let cause = said.lines().rfind(|line| !line.starts_with(char::is_whitespace)).unwrap_or_default();
            return Err(Error::Failed(format!("{line} failed: {cause}")));
        }
        Ok(String::from_utf8_lossy(&ran.stdout).into())
    }

    fn command(&self, line: &CommandLine) -> Command {
        tracing::debug!("running {line}");
        let mut command = tool::command(&line.program);
        command.args(&line.args).current_dir(self.local).env(NEEDS_HADOOP, "1");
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
