//! Processes joined by pipes, and the loop that reads their output and watches them.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::conduit::{Backlog, Conduit, TICK_MILLIS};
use super::decoder::Decoder;
use super::env::{Holder, StageEnv};
use super::keep::kept_files;
use super::launcher::failure;
use super::leftovers::{Consequence, Leftovers};
use super::pace::Pace;
use super::process::Process;
use super::side_files::{SideFileWatch, Writers, has_side_files};
use super::stderr::Stderr;
use super::workdirs::Lease;
use crate::format::record::RecordSink;
use crate::job::{Chain, Link};
use crate::messages::error::{Context, Ending, Error, Result};
use crate::messages::events::StageUse;
use crate::sys;

const QUICK_STAGE_MILLIS: u8 = 2;
/// A stage that writes in more pieces than this gets large pipes and a pace.
const FEW_READS: u32 = 3;
/// How long a finished stage's children may keep its stderr open.
const STDERR_GRACE: Duration = Duration::from_millis(200);
/// How often the processes' memory and their pipes are looked at.
const SAMPLE_EVERY: Duration = Duration::from_millis(40);

struct Member<'a> {
    link: &'a Link,
    /// False for a `tee` that saves what `link` reads or writes.
    is_stage: bool,
    process: Process,
    /// When it was told to stop because its reader had gone. How it ends then means nothing.
    dismissed: Option<Instant>,
    leftovers: Leftovers,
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
    env: &'a StageEnv<'a>,
    conduit: Arc<Conduit>,
}

impl<'a> Member<'a> {
    /// Starts `command` on `stdin`, and returns it with its stdout.
    fn start(
        env: &StageEnv<'_>,
        link: &'a Link,
        is_stage: bool,
        (mut command, folder): (Command, Option<Lease<'a>>),
        stdin: &PipeReader,
    ) -> Result<(Self, PipeReader)> {
        let started = sys::while_spawning(|| {
            let ((output, stdout), (stderr_pipe, stderr)) = (io::pipe()?, io::pipe()?);
            command.stdin(stdin.try_clone()?).stdout(stdout).stderr(stderr);
            Ok((Process::spawn(command)?, output, stderr_pipe))
        });
        let (process, output, stderr_pipe) = started.map_err(|error: io::Error| {
            let not_started = Error::from(failure(link, &env.input, Ending::NotStarted(error.to_string())));
            if error.kind() == io::ErrorKind::WouldBlock {
                not_started.with_hint(sys::sync::TOO_MANY)
            } else {
                not_started
            }
        })?;
        let leftovers = Leftovers::of(link, &env.launcher.settings);
        let stderr_pipe = Some(stderr_pipe);
        Ok((
            Self {
                link,
                is_stage,
                process,
                dismissed: None,
                leftovers,
                stderr_pipe,
                stderr: Stderr::default(),
                folder,
            },
            output,
        ))
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        self.env.remove_conduit(&self.conduit);
    }
}

impl<'a> Pipeline<'a> {
    /// Starts `links`, and returns the first one's stdin, which does not block.
    pub fn spawn(links: &'a [Link], env: &'a StageEnv<'a>) -> Result<(PipeWriter, Self)> {
        let kept = kept_files(env, links)?;
        let (mut output, stdin) = sys::while_spawning(io::pipe).context(|| "cannot make a pipe".into())?;
        sys::set_nonblocking(&stdin)?;
        let (mut members, mut pipes) = (Vec::new(), Vec::new());
        let mut append = |link, is_stage, command| -> Result<()> {
            let (member, stdout) = Member::start(env, link, is_stage, command, &output)?;
            members.push(member);
            pipes.push(std::mem::replace(&mut output, stdout));
            Ok(())
        };
        let tee = |files: &[_]| {
            let mut command = Command::new("tee");
            command.args(files);
            (command, None)
        };
        for (index, link) in links.iter().enumerate() {
            if let Some(files) = kept.get(index).filter(|_| index == 0) {
                append(link, false, tee(files))?;
            }
            append(
                link,
                true,
                env.launcher.command(link, env.attempt.phase, &env.variables, env.observation)?,
            )?;
            if let Some(files) = kept.get(index + 1) {
                append(link, false, tee(files))?;
            }
        }
        let conduit = Arc::new(Conduit::new(pipes));
        env.add_conduit(&conduit);
        Ok((stdin, Self { members, output: Some(output), reads: 0, pace: None, env, conduit }))
    }

    pub fn conduit(&self) -> Arc<Conduit> {
        self.conduit.clone()
    }

    /// Passes the last process's records to `sink` until all have ended, and returns how many there were.
    /// `is_fed` says that the whole input was small, and is in the pipe already.
    pub fn collect(&mut self, chain: &Chain, is_fed: bool, sink: &mut dyn RecordSink) -> Result<u64> {
        let mut decoder =
            Decoder::new(&chain.decoding, chain.is_exact, self.env.launcher.settings.reader.max_record);
        if is_fed && let Some(exit) = self.members.last().and_then(|last| last.process.exit_watch.as_ref()) {
            // A quick stage then wakes this thread once, and not for its output, its end of file and its exit.
            let _ = poll(&mut [PollFd::new(exit.as_fd(), PollFlags::POLLIN)], QUICK_STAGE_MILLIS);
        }
        let watched = self.watch(&mut decoder, sink);
        if self.env.wants_last_output
            && matches!(&watched, Err(Error::Stage(failure)) if matches!(failure.ending, Ending::Status(_) | Ending::Signal(_)))
        {
            self.drain_output(&mut decoder, sink);
        }
        self.env.make_room(Holder::Output, 0)?;
        if watched.is_err() {
            self.conduit.fail();
            if self.members.iter().any(|member| !member.is_stage) {
                // Let `tee` save the bytes that broke the stage.
                sleep(Duration::from_millis(100));
            }
            self.members.iter().for_each(|member| member.process.ask_to_stop());
        }
        self.conduit.close();
        for member in &mut self.members {
            let cpu = member.process.end();
            if member.is_stage {
                let (stage, command) = (member.link.stage.clone(), member.link.command.to_string());
                let used =
                    StageUse { stage, command, starts: 1, cpu, peak_memory: member.process.peak_memory };
                used.add_to(&mut self.env.stats().stages);
            }
        }
        watched.map(|()| decoder.records)
    }

    /// One loop serves all the pipes and exits, so that no process can block on us. Each turn waits for up to a
    /// tick, deals with what is ready, and then asks whether the stages have been silent for too long.
    fn watch(&mut self, decoder: &mut Decoder<'_>, sink: &mut dyn RecordSink) -> Result<()> {
        let mut scratch = [0; 16 << 10];
        let mut ready = Vec::new();
        let (mut silence, mut stderr_pace, mut aftermath) =
            (Silence::default(), Pace::default(), Aftermath::default());
        let (mut sampled, mut backlog) = (Instant::now(), Backlog::default());
        while !self.is_over(&mut aftermath)? {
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
                        let count = (&self.conduit.pipes[index]).read(&mut scratch)?;
                        self.members[index].leftovers.is_complete = count == 0;
                        self.count_leftovers(index, count as u64)?;
                    }
                }
            }
            if sampled.elapsed() > SAMPLE_EVERY {
                sampled = Instant::now();
                self.sample(&mut backlog);
            }
            if let Some(timeout) = self.env.launcher.settings.timeout
                && silence.after(waited, self.env.activity()) > timeout
                && !self.has_ended()
            {
                return Err(self.blame_silence(timeout));
            }
        }
        (0..self.members.len()).try_for_each(|index| self.drain_stderr(index))
    }

    fn has_ended(&self) -> bool {
        self.output.is_none() && self.members.iter().all(|member| member.process.status.is_some())
    }

    /// Once all have ended, there may still be input to count, stderr to come and side files to be finished.
    fn is_over(&mut self, aftermath: &mut Aftermath) -> Result<bool> {
        if self.conduit.has_failed() {
            return Err(Error::Cancelled);
        }
        self.env.check_cancelled()?;
        if !self.has_ended() || !(self.members[0].leftovers.is_complete || self.conduit.is_closed()) {
            return Ok(false);
        }
        let stderr_is_open = self.members.iter().any(|member| member.stderr_pipe.is_some());
        if stderr_is_open && aftermath.since.get_or_insert_with(Instant::now).elapsed() < STDERR_GRACE {
            return Ok(false);
        }
        let survivors = self.members.iter_mut().map(|member| member.process.has_survivors());
        let survivors: Vec<bool> = survivors.collect();
        match aftermath.side_files.look(self.env, survivors.contains(&true)) {
            Writers::Awaited => Ok(false),
            Writers::Overdue => {
                let index = survivors.iter().position(|has_any| *has_any).unwrap_or(self.last_stage());
                Err(self.blame(index, Ending::LeftRunning))
            }
            Writers::Done => {
                for index in 1..self.members.len() {
                    self.count_leftovers(index, self.conduit.unread(index))?;
                }
                Ok(true)
            }
        }
    }

    /// A process that takes bytes from its pipe is at work, even if nothing else shows it.
    fn sample(&mut self, backlog: &mut Backlog) {
        let now = self.conduit.backlog();
        if std::mem::replace(backlog, now) != now {
            self.env.note_activity();
            self.env.report_taken();
        }
        for member in &mut self.members {
            member.process.sample_memory();
            if member.dismissed.is_some_and(|since| since.elapsed() > STDERR_GRACE)
                && member.process.status.is_none()
            {
                member.process.kill();
            }
        }
    }

    fn count_leftovers(&mut self, index: usize, bytes: u64) -> Result<()> {
        let leftovers = &mut self.members[index].leftovers;
        let (consequence, is_allowed, age) = (leftovers.add(bytes), leftovers.is_allowed, leftovers.age());
        match consequence {
            Consequence::None => {}
            Consequence::Fail => {
                // A dismissed process only passed on what the one that dismissed it had begun.
                let culprit = (index..self.members.len()).find(|at| self.members[*at].dismissed.is_none());
                return Err(self.blame(culprit.unwrap_or(index), Ending::StoppedEarly));
            }
            Consequence::StopWriters if index == 0 && is_allowed => self.conduit.close(),
            // A writer that is stopped could leave half a side file.
            Consequence::StopWriters if has_side_files(self.env) => {
                if let Some(timeout) = self.env.launcher.settings.timeout.filter(|timeout| age > *timeout) {
                    return Err(self.blame_silence(timeout));
                }
            }
            Consequence::StopWriters => {
                self.check_exits(index)?;
                for writer in
                    self.members[..index].iter_mut().filter(|writer| writer.process.status.is_none())
                {
                    writer.leftovers.is_allowed |= is_allowed;
                    if writer.dismissed.is_none() {
                        writer.dismissed = Some(Instant::now());
                        writer.process.ask_to_stop();
                    }
                }
            }
        }
        Ok(())
    }

    fn blame_silence(&mut self, timeout: Duration) -> Error {
        const HELD: &str = "it has exited, but a child of its still holds its stdout open and the wait for it timed out; \
                        start that child with >/dev/null";
        match self.members.iter().position(|member| member.is_stage && member.process.status.is_none()) {
            Some(index) => self.blame(index, Ending::TimedOut(timeout.as_millis() as u64)),
            None => self.blame(self.last_stage(), Ending::BadOutput(HELD.into())),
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
                // While the last stdout is open, a child may be doing the reading.
                (Some(_), _)
                    if member.leftovers.is_complete
                        || (index + 1 == self.members.len() && self.output.is_some()) => {}
                (Some(_), _) => watched.push((Ready::Leftovers(index), self.conduit.pipes[index].as_fd())),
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
        self.env.note_activity();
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
                self.pace = Some(Pace::new(output, self.env.pipe_size));
                for link in &self.conduit.pipes[1..] {
                    sys::grow_pipe(link, self.env.pipe_size / 2);
                }
            }
        }
        self.env.make_room(Holder::Output, decoder.held())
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
        self.env.note_activity();
        let member = &mut self.members[index];
        let count = member.stderr_pipe.as_mut().and_then(|pipe| pipe.read(scratch).ok()).unwrap_or(0);
        if count == 0 {
            member.stderr_pipe = None;
            member.stderr.finish(self.env)?;
        } else {
            member.stderr.take(&scratch[..count], self.env)?;
        }
        Ok(count)
    }

    /// Takes what the last pipe holds now. A failure has been found already, so no further one matters.
    fn drain_output(&mut self, decoder: &mut Decoder<'_>, sink: &mut dyn RecordSink) {
        let Some(output) = &self.output else { return };
        let mut held = output.take(rustix::io::ioctl_fionread(output).unwrap_or(0));
        while held.limit() > 0 && decoder.read(&mut held, sink).is_ok_and(|count| count > 0) {}
    }

    /// Takes what the pipe holds now, without waiting for children that keep it open.
    fn drain_stderr(&mut self, index: usize) -> Result<()> {
        if let Some(pipe) = &self.members[index].stderr_pipe {
            sys::set_nonblocking(pipe)?;
            self.read_stderr(index, &mut vec![0; 1 << 20])?;
        }
        self.members[index].stderr.finish(self.env)
    }

    /// Looks at the members up to `last` in order, since a failure is caused from upstream if at all.
    fn check_exits(&mut self, last: usize) -> Result<()> {
        self.members[..=last].iter_mut().rev().try_for_each(|member| member.process.check())?;
        for index in 0..=last {
            let member = &self.members[index];
            let matters = self.env.launcher.settings.exit_status_matters || !member.is_stage;
            match member.process.status.map(|status| (status.code(), status.signal())) {
                _ if member.dismissed.is_some() => {}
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
        self.env.launcher.explain(
            link,
            folder.as_ref().map(Lease::path),
            &self.env.input,
            ending,
            stderr.last_lines(),
        )
    }
}

/// The wait for what outlives the processes.
#[derive(Default)]
struct Aftermath {
    since: Option<Instant>,
    side_files: SideFileWatch,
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
