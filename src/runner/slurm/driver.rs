//! Seeing a phase's tasks through: submitting them, following the journals, and replacing lost elements.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::commands::{State, Submission};
use super::folder::{Folder, Frame, Shares, UNSEEN};
use super::journal::{self, Entry};
use super::options::Slurm;
use crate::engine::{Deliveries, Delivery, JobContext};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Attempt, Event, Phase};
use crate::resume::Store;

/// How often a task may be lost before the job fails. Losses are not failed attempts.
const MOST_LOSSES: u32 = 5;
/// Both pauses grow with the phase's age, so that a short job is quick and a long one is no burden.
const LOOK_AT_JOURNALS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];
const ASK_SLURM: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
/// NFS may hide a new file for a minute.
const LATE_FILES: Duration = Duration::from_secs(90);
const TIME_TO_DIE: Duration = Duration::from_secs(2);
const LONG_IN_QUEUE: Duration = Duration::from_secs(20);

/// A task's number and its frame.
type Assignment = (usize, Frame);

#[derive(Default)]
struct Element {
    /// The tasks that it has yet to finish, in order. Once there are none, its journal is never read again.
    left: VecDeque<Assignment>,
    has_started: bool,
    read_to: u64,
    running: Option<Attempt>,
    completed_at: Option<Instant>,
}

struct Batch {
    number: usize,
    submission: Submission,
    elements: Vec<Element>,
}

/// What the phases of one job share.
pub struct Submitter {
    /// Under `-resume`.
    pub shelf: Option<Store>,
    pub slurm: Slurm,
    pub folder: Folder,
    /// The most elements in a batch.
    pub width: usize,
    pub batches: AtomicUsize,
}

impl Submitter {
    fn unseen(&self, evidence: &str) -> Error {
        Error::refused(format!(
            "the nodes cannot see the work folder {} ({evidence}); \
             name a folder on a file system that they share with -workDir",
            self.folder.0.display()
        ))
    }
}

pub struct Driver<'a> {
    submitter: &'a Submitter,
    job: &'a JobContext,
    phase: Phase,
    batches: Vec<Batch>,
    /// By frame, since the ranges of one task have its number.
    losses: HashMap<Frame, u32>,
    finished: Deliveries,
}

impl<'a> Driver<'a> {
    pub fn new(submitter: &'a Submitter, job: &'a JobContext, phase: Phase, finished: Deliveries) -> Self {
        Self { submitter, job, phase, batches: Vec::new(), losses: HashMap::new(), finished }
    }

    /// Sends each task's outcome once. Unless all succeed, it cancels what it has submitted.
    pub fn run(mut self, tasks: Vec<Assignment>) -> Result<()> {
        let ran = self.submit(tasks).and_then(|()| self.follow());
        for batch in &mut self.batches {
            if ran.is_ok() {
                batch.submission.let_end();
            } else if let Err(error) = batch.submission.cancel() {
                self.job.events.emit(Event::Warning(format!("Slurm jobs may be left: {error}")));
            }
        }
        if ran.is_err() {
            self.wait_for_the_cancelled();
        }
        self.keep_finished_work();
        ran
    }

    fn keep_finished_work(&self) {
        if let Some((ledger, shelf)) = self.job.ledger().zip(self.submitter.shelf.as_ref()) {
            ledger.collect(shelf);
        }
    }

    /// An element that still ran could make new files in the work folder while that is being removed.
    fn wait_for_the_cancelled(&mut self) {
        let asked = Instant::now();
        for Batch { submission, elements, .. } in &mut self.batches {
            while asked.elapsed() < TIME_TO_DIE
                && submission.states(elements.len()).is_some_and(|states| states.contains(&State::Running))
            {
                thread::sleep(TIME_TO_DIE / 10);
            }
        }
    }

    fn submit(&mut self, tasks: Vec<Assignment>) -> Result<()> {
        let count = tasks.len().min(self.submitter.width);
        if count == 0 {
            return Ok(());
        }
        let mut elements: Vec<_> = (0..count).map(|_| Element::default()).collect();
        tasks.into_iter().enumerate().for_each(|(index, task)| elements[index % count].left.push_back(task));
        let frames = |element: &Element| element.left.iter().map(|(_, frame)| frame.clone()).collect();
        let shares = Shares { phase: self.phase, of_element: elements.iter().map(frames).collect() };
        let Submitter { slurm, folder, .. } = self.submitter;
        let number = self.submitter.batches.fetch_add(1, Relaxed);
        folder.write_shares(number, &shares)?;
        let submission = slurm.submit(folder, number, count, &format!("streamrun-{}", self.phase))?;
        tracing::debug!("{} is the first of {count} for the {} phase", submission.name(0), self.phase);
        self.batches.push(Batch { number, submission, elements });
        Ok(())
    }

    fn follow(&mut self) -> Result<()> {
        let began = Instant::now();
        let (mut looked, mut asked, mut was_told) = (began, began, false);
        let is_due = |last: Instant, [least, most]: [Duration; 2], share: u32| {
            last.elapsed() >= (began.elapsed() / share).clamp(least, most)
        };
        while self.batches.iter().any(Batch::is_open) {
            thread::sleep(LOOK_AT_JOURNALS[0]);
            if self.job.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            if is_due(asked, ASK_SLURM, 10) {
                let reason = self.replace_lost()?;
                asked = Instant::now();
                if let Some(reason) = reason.filter(|_| !was_told && began.elapsed() > LONG_IN_QUEUE) {
                    was_told = true;
                    self.job.events.emit(Event::Warning(format!("the job waits in Slurm's queue: {reason}")));
                }
            } else if is_due(looked, LOOK_AT_JOURNALS, 100) {
                (0..self.batches.len()).try_for_each(|batch| self.read_journals(batch))?;
                self.keep_finished_work();
                looked = Instant::now();
            }
        }
        Ok(())
    }

    fn read_journals(&mut self, batch: usize) -> Result<()> {
        let (folder, batch) = (&self.submitter.folder, &mut self.batches[batch]);
        let is_awaited = |element: &Element| !element.left.is_empty() && !element.has_started;
        let mut present = HashSet::<PathBuf>::new();
        // NFS remembers that a name was missing, so the folder is listed before a journal is opened.
        if batch.elements.iter().any(is_awaited) {
            let listed = fs::read_dir(folder.batch(batch.number));
            let listed = listed.context(|| format!("cannot read the work folder {}", folder.0.display()))?;
            present.extend(listed.flatten().map(|entry| entry.path()));
        }
        for (index, element) in batch.elements.iter_mut().enumerate() {
            let path = folder.journal(batch.number, index);
            element.has_started |= present.contains(&path);
            if !element.has_started || element.left.is_empty() {
                continue;
            }
            let entries = journal::read(&path, &mut element.read_to);
            for entry in entries.context(|| format!("cannot read {}", path.display()))? {
                match entry {
                    Entry::Event(event) => {
                        if let Event::TaskStarted { attempt, .. } = event {
                            element.running = Some(attempt);
                        }
                        self.job.events.emit(event);
                    }
                    Entry::Done(outcome) => {
                        element.running = None;
                        element.left.pop_front();
                        self.finished
                            .send(Delivery { outcome: Ok(*outcome), ticket: None, worker: None })
                            .map_err(|_| Error::Cancelled)?;
                    }
                    Entry::Failed(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// Submits the tasks of elements that will not finish. Returns Slurm's reason if all are waiting.
    fn replace_lost(&mut self) -> Result<Option<String>> {
        let (mut orphans, mut reason, mut any_runs) = (Vec::new(), None, false);
        for batch in 0..self.batches.len() {
            let open = &mut self.batches[batch];
            // An element that starts while Slurm answers must not pass for a requeued one.
            let had_started: Vec<_> = open.elements.iter().map(|element| element.has_started).collect();
            let states = open.is_open().then(|| open.submission.states(had_started.len())).flatten();
            self.read_journals(batch)?;
            for (index, state) in states.into_iter().flatten().enumerate() {
                let Batch { submission, elements, .. } = &mut self.batches[batch];
                let element = &mut elements[index];
                let how = match state {
                    _ if element.left.is_empty() => continue,
                    State::Running => {
                        any_runs = true;
                        continue;
                    }
                    // Slurm would hold it back for minutes.
                    State::Waiting(_) if had_started[index] => {
                        submission.cancel_element(index);
                        "was requeued".into()
                    }
                    State::Waiting(why) => {
                        reason = Some(why);
                        continue;
                    }
                    State::Ended { status: Some(UNSEEN), how } => {
                        return Err(self.submitter.unseen(&format!("{} {how}", submission.name(index))));
                    }
                    State::Ended { status: Some(0), .. }
                        if element.completed_at.get_or_insert_with(Instant::now).elapsed() < LATE_FILES =>
                    {
                        continue;
                    }
                    State::Ended { how, .. } => how,
                };
                orphans.extend(self.give_up_on(batch, index, &how)?);
            }
        }
        self.submit(orphans)?;
        Ok(reason.filter(|_| !any_runs))
    }

    /// Returns the tasks that the element left. The loss counts against the first of them.
    fn give_up_on(&mut self, batch: usize, index: usize, how: &str) -> Result<VecDeque<Assignment>> {
        let Batch { number, submission, elements } = &mut self.batches[batch];
        let Element { left, running, .. } = std::mem::take(&mut elements[index]);
        let Some((task, frame)) = left.front() else { return Ok(left) };
        let cause = format!("{} {how}", submission.name(index));
        let losses = self.losses.entry(frame.clone()).or_default();
        *losses += 1;
        if *losses >= MOST_LOSSES {
            let logged =
                self.submitter.folder.last_logged(*number).map(|line| format!("\n  its log ends: {line}"));
            return Err(Error::Failed(format!(
                "{} task {task} was lost {MOST_LOSSES} times; the last time, {cause}{}",
                self.phase,
                logged.unwrap_or_default()
            )));
        }
        self.job.events.emit(match running {
            Some(attempt) => Event::TaskFailed {
                attempt,
                error: Error::Failed(cause),
                will_retry: true,
                stages: Vec::new(),
            },
            None => Event::Warning(format!("{cause}; its tasks will run again")),
        });
        Ok(left)
    }
}

impl Batch {
    fn is_open(&self) -> bool {
        self.elements.iter().any(|element| !element.left.is_empty())
    }
}
