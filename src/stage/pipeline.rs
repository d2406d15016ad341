//! Processes joined by pipes, and the loop that reads their output and watches them.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::chain::StageEnv;
use super::decoder::Decoder;
use super::launcher::failure;
use super::pace::Pace;
use super::process::Process;
use super::stderr::Stderr;
use super::workdirs::Lease;
use crate::format::record::RecordSink;
use crate::job::{Decoding, Link};
use crate::messages::error::{Context, Ending, Error, Result};
use crate::messages::events::StageUse;
use crate::sys;

/// How often a waiting thread looks for a reason to stop.
pub const TICK_MILLIS: u8 = 20;
const QUICK_STAGE_MILLIS: u8 = 2;
/// A stage that writes in more pieces than this gets large pipes and a pace.
const FEW_READS: u32 = 3;
/// How long a finished stage's children may keep its stderr open.
const STDERR_GRACE: Duration = Duration::from_millis(200);
const MEMORY_SAMPLE: Duration = Duration::from_millis(40);

/// What the feeding and the collecting thread tell each other.
#[derive(Default)]
pub struct Shared {
    ended: AtomicBool,
    failed: AtomicBool,
}

impl Shared {
    pub fn end(&self, failed: bool) {
        self.failed.fetch_or(failed, Relaxed);
        self.ended.store(true, Relaxed);
    }

    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }
}

struct Member<'a> {
    link: &'a Link,
    /// False for a `tee` that saves what `link` reads or writes.
    is_stage: bool,
    process: Process,
    /// The pipe from the member before it. It is drained once this one has ended, so that no stage meets a broken pipe.
    stdin: Option<PipeReader>,
    stderr_pipe: Option<PipeReader>,
    stderr: Stderr,
    folder: Option<Lease<'a>>,
}

#[derive(Clone, Copy)]
enum Ready {
    Output,
    Stderr(usize),
    Exit(usize),
    Leftovers(usize),
}

pub struct Pipeline<'a> {
    members: Vec<Member<'a>>,
    output: Option<PipeReader>,
    reads: u32,
    pace: Option<Pace>,
    stages: &'a StageEnv<'a>,
    shared: &'a Shared,
}

impl<'a> Pipeline<'a> {
    /// Starts `links`, and returns the first one's stdin, which does not block.
    pub fn spawn(
        links: &'a [Link],
        stages: &'a StageEnv<'a>,
        shared: &'a Shared,
    ) -> Result<(PipeWriter, Self)> {
        let kept = stages.kept_files(links)?;
        let (output, stdin) = sys::while_spawning(io::pipe).context(|| "cannot make a pipe".into())?;
        sys::set_nonblocking(&stdin)?;
        let mut pipeline =
            Self { members: Vec::new(), output: Some(output), reads: 0, pace: None, stages, shared };
        let tee = |files: &[_]| {
            let mut command = Command::new("tee");
            command.args(files);
            command
        };
        for (index, link) in links.iter().enumerate() {
            if let Some(files) = kept.get(index).filter(|_| index == 0) {
                pipeline.append(link, false, tee(files), None)?;
            }
            let (command, folder) = stages.launcher.command(link, stages.attempt.phase, &stages.variables)?;
            pipeline.append(link, true, command, folder)?;
            if let Some(files) = kept.get(index + 1) {
                pipeline.append(link, false, tee(files), None)?;
            }
        }
        Ok((stdin, pipeline))
    }

    fn append(
        &mut self,
        link: &'a Link,
        is_stage: bool,
        mut command: Command,
        folder: Option<Lease<'a>>,
    ) -> Result<()> {
        let member = sys::while_spawning(|| {
            let input = self.output.take();
            let stdin =
                input.as_ref().filter(|_| !self.members.is_empty()).map(PipeReader::try_clone).transpose()?;
            let ((output, stdout), (stderr_pipe, stderr)) = (io::pipe()?, io::pipe()?);
            command.stdin(input.map_or_else(Stdio::null, Stdio::from)).stdout(stdout).stderr(stderr);
            let process = Process::spawn(command)?;
            self.output = Some(output);
            Ok(Member {
                link,
                is_stage,
                process,
                stdin,
                stderr_pipe: Some(stderr_pipe),
                stderr: Stderr::default(),
                folder,
            })
        });
        let not_started =
            |error: io::Error| failure(link, &self.stages.input, Ending::NotStarted(error.to_string()));
        self.members.push(member.map_err(not_started)?);
        Ok(())
    }

    /// Passes the last process's records to `sink` until all have ended, and returns how many there were.
    /// `is_fed` says that the whole input was small, and is in the pipe already.
    pub fn collect(&mut self, decoding: &Decoding, is_fed: bool, sink: &mut dyn RecordSink) -> Result<u64> {
        let mut decoder = Decoder::new(decoding, self.stages.launcher.settings.reader.max_record);
        if is_fed && let Some(exit) = self.members.last().and_then(|last| last.process.exit_watch.as_ref()) {
            // A quick stage then wakes this thread once, and not for its output, its end of file and its exit.
            let _ = poll(&mut [PollFd::new(exit.as_fd(), PollFlags::POLLIN)], QUICK_STAGE_MILLIS);
        }
        let watched = self.watch(&mut decoder, sink);
        self.shared.end(watched.is_err());
        if watched.is_err() {
            if self.members.iter().any(|member| !member.is_stage) {
                // Let `tee` save the bytes that broke the stage.
                sleep(Duration::from_millis(100));
            }
            self.members.iter().for_each(|member| member.process.ask_to_stop());
        }
        for member in &mut self.members {
            let cpu = member.process.end();
            if member.is_stage {
                let (stage, command) = (member.link.stage.clone(), member.link.command.to_string());
                let used =
                    StageUse { stage, command, starts: 1, cpu, peak_memory: member.process.peak_memory };
                used.add_to(&mut self.stages.tally().stages);
            }
        }
        watched.map(|()| decoder.records)
    }

    fn watch(&mut self, decoder: &mut Decoder<'_>, sink: &mut dyn RecordSink) -> Result<()> {
        let mut scratch = [0; 16 << 10];
        let mut ready = Vec::new();
        let mut silence = Silence::default();
        let mut stderr_pace = Pace::default();
        let mut sampled = Instant::now();
        let mut done_at = None;
        loop {
            if self.shared.has_failed() {
                return Err(Error::Cancelled);
            }
            self.stages.check_cancelled()?;
            if self.output.is_none() && self.members.iter().all(|member| member.process.status.is_some()) {
                let stderr_is_open = self.members.iter().any(|member| member.stderr_pipe.is_some());
                if !stderr_is_open || done_at.get_or_insert_with(Instant::now).elapsed() > STDERR_GRACE {
                    return (0..self.members.len()).try_for_each(|index| self.drain_stderr(index));
                }
            }
            let waited = self.wait(&mut ready)?;
            let is_alone = ready.len() == 1;
            for event in ready.drain(..) {
                match event {
                    Ready::Output => self.read_output(decoder, sink)?,
                    Ready::Stderr(index) => {
                        let count = self.read_stderr(index, &mut scratch)?;
                        // Counters are often reported for every record.
                        stderr_pace.moved(count);
                        if is_alone
                            && count < scratch.len()
                            && let Some(pipe) = &self.members[index].stderr_pipe
                        {
                            stderr_pace.rest(pipe);
                        }
                    }
                    Ready::Exit(index) => self.check_exits(index)?,
                    Ready::Leftovers(index) => {
                        self.members[index]
                            .stdin
                            .take_if(|pipe| !pipe.read(&mut scratch).is_ok_and(|count| count > 0));
                        self.stages.note_activity();
                    }
                }
            }
            if let Some(timeout) = self.stages.launcher.settings.timeout
                && silence.after(waited, self.stages.activity()) > timeout
            {
                let running =
                    self.members.iter().position(|member| member.is_stage && member.process.status.is_none());
                let held = "it has exited, but a child of its still holds its stdout open and the wait for it timed out; \
                            start that child with >/dev/null";
                return Err(match running {
                    Some(index) => self.blame(index, Ending::TimedOut(timeout.as_millis() as u64)),
                    None => self.blame(self.last_stage(), Ending::BadOutput(held.into())),
                });
            }
            if sampled.elapsed() > MEMORY_SAMPLE {
                self.members.iter_mut().for_each(|member| member.process.sample_memory());
                sampled = Instant::now();
            }
        }
    }

    /// Waits for up to a tick, and returns the time that passed with nothing to do.
    fn wait(&self, ready: &mut Vec<Ready>) -> Result<Duration> {
        let mut watched: Vec<(Ready, BorrowedFd<'_>)> =
            Vec::from_iter(self.output.as_ref().map(|pipe| (Ready::Output, pipe.as_fd())));
        let mut unwatched = None;
        for (index, member) in self.members.iter().enumerate() {
            watched.extend(member.stderr_pipe.as_ref().map(|pipe| (Ready::Stderr(index), pipe.as_fd())));
            match (member.process.status, &member.process.exit_watch) {
                (Some(_), _) => {
                    watched.extend(member.stdin.as_ref().map(|pipe| (Ready::Leftovers(index), pipe.as_fd())))
                }
                (None, Some(watch)) => watched.push((Ready::Exit(index), watch.as_fd())),
                (None, None) => unwatched = Some(Ready::Exit(index)),
            }
        }
        let millis = if unwatched.is_some() && self.output.is_none() { 1 } else { TICK_MILLIS };
        let mut fds: Vec<_> = watched.iter().map(|(_, fd)| PollFd::new(*fd, PollFlags::POLLIN)).collect();
        let count = match poll(&mut fds, millis) {
            Err(Errno::EINTR) => return Ok(Duration::ZERO),
            polled => polled.context(|| "cannot watch the stages".into())?,
        };
        ready.extend(
            watched.iter().zip(&fds).filter(|(_, fd)| fd.any() != Some(false)).map(|((event, _), _)| *event),
        );
        ready.extend(unwatched);
        Ok(if count == 0 { Duration::from_millis(millis.into()) } else { Duration::ZERO })
    }

    fn read_output(&mut self, decoder: &mut Decoder<'_>, sink: &mut dyn RecordSink) -> Result<()> {
        self.stages.note_activity();
        let Some(output) = &mut self.output else { return Ok(()) };
        let room = decoder.room();
        match (decoder.read(output, sink), &mut self.pace) {
            (Err(error), _) => return Err(error.downcast().unwrap_or_else(|bad| self.blame_output(&bad))),
            (Ok(0), _) => self.output = None,
            (Ok(count), Some(pace)) => {
                pace.moved(count);
                if count < room {
                    pace.rest(output);
                }
            }
            (Ok(_), None) if self.reads < FEW_READS => self.reads += 1,
            (Ok(_), None) => {
                self.pace = Some(Pace::new(output, self.stages.pipe_size));
                for link in self.members.iter().filter_map(|member| member.stdin.as_ref()) {
                    sys::grow_pipe(link, self.stages.pipe_size / 2);
                }
            }
        }
        Ok(())
    }

    fn blame_output(&mut self, cause: &io::Error) -> Error {
        // Output that stops short is more likely the effect of a failure than its cause.
        sleep(Duration::from_millis(TICK_MILLIS.into()));
        let failed = self.check_exits(self.members.len() - 1).err();
        failed.unwrap_or_else(|| self.blame(self.last_stage(), Ending::BadOutput(cause.to_string())))
    }

    fn last_stage(&self) -> usize {
        self.members.iter().rposition(|member| member.is_stage).unwrap_or_default()
    }

    fn read_stderr(&mut self, index: usize, scratch: &mut [u8]) -> Result<usize> {
        self.stages.note_activity();
        let member = &mut self.members[index];
        let count = member.stderr_pipe.as_mut().and_then(|pipe| pipe.read(scratch).ok()).unwrap_or(0);
        if count == 0 {
            member.stderr_pipe = None;
            member.stderr.finish(self.stages)?;
        } else {
            member.stderr.take(&scratch[..count], self.stages)?;
        }
        Ok(count)
    }

    /// Takes what the pipe holds now, without waiting for children that keep it open.
    fn drain_stderr(&mut self, index: usize) -> Result<()> {
        if let Some(pipe) = &self.members[index].stderr_pipe {
            sys::set_nonblocking(pipe)?;
            self.read_stderr(index, &mut vec![0; 1 << 20])?;
        }
        self.members[index].stderr.finish(self.stages)
    }

    /// Looks at the members up to `last` in order, since a failure is caused from upstream if at all.
    fn check_exits(&mut self, last: usize) -> Result<()> {
        self.members[..=last].iter_mut().rev().try_for_each(|member| member.process.check())?;
        for index in 0..=last {
            let member = &self.members[index];
            let matters = self.stages.launcher.settings.exit_status_matters || !member.is_stage;
            match member.process.status.map(|status| (status.code(), status.signal())) {
                Some((_, Some(signal))) => return Err(self.blame(index, Ending::Signal(signal))),
                Some((Some(code), _)) if code != 0 && matters => {
                    return Err(self.blame(index, Ending::Status(code)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn blame(&mut self, index: usize, ending: Ending) -> Error {
        let _ = self.drain_stderr(index);
        let Member { link, is_stage, stderr, folder, .. } = &self.members[index];
        if !is_stage {
            return Error::Failed(format!(
                "cannot save the data of {} for -keep: {}",
                link.stage,
                stderr.last_lines().join("; ")
            ));
        }
        self.stages.launcher.explain(
            link,
            folder.as_ref().map(Lease::path),
            &self.stages.input,
            ending,
            stderr.last_lines(),
        )
    }
}

/// Counts idle ticks and not the clock, so that time spent sorting, or stopped by Ctrl-Z, is not held against a stage.
#[derive(Default)]
struct Silence {
    length: Duration,
    activity: u64,
}

impl Silence {
    fn after(&mut self, waited: Duration, activity: u64) -> Duration {
        let was_silent = std::mem::replace(&mut self.activity, activity) == activity;
        self.length = if was_silent { self.length + waited } else { Duration::ZERO };
        self.length
    }
}
