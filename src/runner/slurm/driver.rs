//! Seeing a phase through: following the journals, giving up on elements, and submitting those that are lacking.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::backlog::Backlog;
use super::batch::{Batch, Element, Fate, Loss};
use super::commands::Submission;
use super::folder::{Orders, element_name};
use super::journal::{self, Entry};
use super::outage::{Outage, Refusal};
use super::queue::Offer;
use super::states::{Ending, State};
use super::submitter::Submitter;
use crate::engine::{Deliveries, Delivery, JobContext};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Event, Phase};
use crate::storage::remove_all;

/// How often a task may be lost before the job fails, and how many batches in a row may come to nothing.
const MOST_LOSSES: u32 = 5;
/// Both pauses grow with the age of the latest batch, so that a short job is quick and a long one is no burden.
const LOOK_AT_JOURNALS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];
const ASK_SLURM: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
const TIME_TO_DIE: Duration = Duration::from_secs(2);
const LONG_IN_QUEUE: Duration = Duration::from_secs(20);

/// A batch's place in the driver, and an element's in the batch.
type Place = (usize, usize);

pub struct Driver<'a> {
    submitter: &'a mut Submitter,
    job: &'a JobContext,
    phase: Phase,
    backlog: Backlog,
    finished: Deliveries,
    batches: Vec<Batch>,
    submitted: Instant,
    outage: Outage,
    /// Some task may have no element to take it.
    may_lack_elements: bool,
    /// The batches that were submitted while none was at work, since anything last came of a task.
    barren_batches: u32,
    /// The elements that have been given up on since their claims were last looked for, with the causes.
    lost: HashMap<String, String>,
    last_loss: String,
}

impl<'a> Driver<'a> {
    pub fn new(
        submitter: &'a mut Submitter,
        job: &'a JobContext,
        phase: Phase,
        backlog: Backlog,
        finished: Deliveries,
    ) -> Self {
        Self {
            submitter,
            job,
            phase,
            backlog,
            finished,
            batches: Vec::new(),
            submitted: Instant::now(),
            outage: Outage::default(),
            may_lack_elements: true,
            barren_batches: 0,
            lost: HashMap::new(),
            last_loss: "its elements ended without a word".into(),
        }
    }

    /// Sends each task's outcome once, and leaves nothing in Slurm's queue.
    pub fn run(mut self) -> Result<()> {
        let ran = self.follow();
        for batch in &mut self.batches {
            let have_all_left = batch.elements.iter().all(|element| element.fate == Fate::Left);
            let ended = if have_all_left { batch.submission.let_end() } else { batch.submission.cancel() };
            if let Err(error) = ended {
                self.job.events.emit(Event::Warning(format!("Slurm jobs may be left: {error}")));
            }
        }
        if ran.is_err() {
            self.wait_for_the_cancelled();
        }
        self.keep_finished_work();
        ran
    }

    fn follow(&mut self) -> Result<()> {
        let (mut looked, mut asked) = (Instant::now(), Instant::now());
        self.submit_what_is_lacking()?;
        while !self.backlog.is_empty() {
            thread::sleep(LOOK_AT_JOURNALS[0]);
            if self.job.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let age = self.submitted.elapsed();
            let is_due = |last: Instant, [least, most]: [Duration; 2], share: u32| {
                last.elapsed() >= (age / share).clamp(least, most)
            };
            if is_due(looked, LOOK_AT_JOURNALS, 100) {
                // While this process or the file system stood still, nothing could be heard.
                self.read_journals(looked.elapsed().min(2 * LOOK_AT_JOURNALS[1]))?;
                looked = Instant::now();
            }
            let is_urgent = !self.lost.is_empty() || self.live().next().is_none();
            if is_due(asked, ASK_SLURM, if is_urgent { u32::MAX } else { 10 }) {
                self.find_losses()?;
                self.offer_lost_tasks()?;
                self.submit_what_is_lacking()?;
                asked = Instant::now();
            }
        }
        Ok(())
    }

    fn live(&self) -> impl Iterator<Item = &Element> {
        self.batches.iter().flat_map(Batch::live)
    }

    fn keep_finished_work(&self) {
        if let Some((ledger, shelf)) = self.job.ledger().zip(self.submitter.shelf.as_ref()) {
            ledger.collect(&shelf.store, self.phase);
        }
    }

    /// An element that still ran could make new files in the work folder while that is being removed.
    fn wait_for_the_cancelled(&mut self) {
        let asked = Instant::now();
        for Batch { submission, elements, .. } in &mut self.batches {
            while asked.elapsed() < TIME_TO_DIE
                && submission.states(elements.len()).is_ok_and(|states| states.contains(&State::Running))
            {
                thread::sleep(TIME_TO_DIE / 10);
            }
        }
    }

    /// Those that have not grown have been silent for the time that has `passed`.
    fn read_journals(&mut self, passed: Duration) -> Result<()> {
        let mut has_news = false;
        for batch in 0..self.batches.len() {
            self.note_starts(batch)?;
            for index in 0..self.batches[batch].elements.len() {
                let path = self.submitter.folder.journal(self.batches[batch].number, index);
                let element = &mut self.batches[batch].elements[index];
                element.silence += passed;
                if element.fate != Fate::Live || !element.has_started {
                    continue;
                }
                let entries = journal::read(&path, &mut element.read_to);
                for entry in entries.context(|| format!("cannot read {}", path.display()))? {
                    has_news |= matches!(entry, Entry::Done(..));
                    self.take_entry((batch, index), entry)?;
                }
            }
        }
        if has_news {
            self.keep_finished_work();
        }
        Ok(())
    }

    /// NFS remembers that a name was missing, so the folder is listed before a journal is opened.
    fn note_starts(&mut self, batch: usize) -> Result<()> {
        let (folder, batch) = (&self.submitter.folder, &mut self.batches[batch]);
        if batch.live().all(|element| element.has_started) {
            return Ok(());
        }
        for index in folder.journals(batch.number)? {
            if let Some(element) = batch.elements.get_mut(index).filter(|element| !element.has_started) {
                (element.has_started, element.silence) = (true, Duration::ZERO);
                (self.submitter.was_accepted, self.outage) = (true, Outage::default());
            }
        }
        Ok(())
    }

    fn take_entry(&mut self, (batch, index): Place, entry: Entry) -> Result<()> {
        let element = &mut self.batches[batch].elements[index];
        element.silence = Duration::ZERO;
        match entry {
            Entry::Began(node) => element.node = Some(node),
            Entry::Alive => {}
            Entry::Event(event) => {
                if let Event::TaskStarted { attempt, .. } = event {
                    (element.running, element.has_taken_a_task) = (Some(attempt), true);
                }
                self.job.events.emit(event);
            }
            Entry::Done(offer, outcome) => {
                (element.running, self.barren_batches) = (None, 0);
                if self.backlog.finish(offer) {
                    let delivery = Delivery { outcome: Ok(*outcome), ticket: None, worker: None };
                    self.finished.send(delivery).map_err(|_| Error::Cancelled)?;
                }
            }
            Entry::Retry(offer) => {
                (element.running, self.barren_batches, self.may_lack_elements) = (None, 0, true);
                self.backlog.retry(offer, element.node.as_deref().unwrap_or_default())?;
            }
            Entry::Failed(error) => return Err(error),
            Entry::Unfit(error) => {
                let how = format!("gave up on {}: {error}", element.node.as_deref().unwrap_or("its node"));
                self.dismiss((batch, index), Loss { how, ending: Ending::Fault });
                self.check_some_node_is_fit(batch, Error::refused(&self.last_loss))?;
            }
            Entry::Left => element.fate = Fate::Left,
        }
        Ok(())
    }

    /// Asks Slurm about the live elements, and dismisses those that will do no more.
    fn find_losses(&mut self) -> Result<()> {
        // An element that starts while Slurm answers must not pass for a requeued one.
        let mut answers = Vec::new();
        for (place, batch) in
            self.batches.iter_mut().enumerate().filter(|(_, batch)| batch.live().count() > 0)
        {
            let had_started: Vec<_> = batch.elements.iter().map(|element| element.has_started).collect();
            let states = batch.submission.states(had_started.len()).inspect_err(|error| {
                self.job.events.emit(Event::Warning(format!("the job goes on, though {error}")));
            });
            answers.push((place, had_started, states.unwrap_or_default()));
        }
        self.read_journals(Duration::ZERO)?;
        self.warn_of_queue(answers.iter().flat_map(|(.., states)| states));
        for (batch, had_started, states) in answers {
            if self.backlog.is_empty() || self.has_come_to_nothing(batch, &states)? {
                continue;
            }
            for (index, had_started) in had_started.into_iter().enumerate() {
                let state = match states.get(index).cloned() {
                    Some(State::Held(why)) if self.submitter.slurm.asks_for_hold() => {
                        Some(State::Waiting(why))
                    }
                    state => state,
                };
                let element = &mut self.batches[batch].elements[index];
                if element.fate == Fate::Live
                    && let Some(loss) = element.loss(state, had_started, self.submitter.longest_silence)
                {
                    self.take_loss((batch, index), loss)?;
                }
            }
        }
        Ok(())
    }

    fn warn_of_queue<'s>(&self, mut states: impl Iterator<Item = &'s State>) {
        if self.submitted.elapsed() > LONG_IN_QUEUE
            && self.live().all(|element| !element.has_started)
            && let Some(State::Waiting(reason) | State::Held(reason)) =
                states.find(|state| matches!(state, State::Waiting(_) | State::Held(_)))
        {
            self.job.events.emit(Event::Warning(format!("the job waits in Slurm's queue: {reason}")));
        }
    }

    /// Deals with a batch that is as good as refused: `srun` could not start it, or only excluded nodes are up.
    fn has_come_to_nothing(&mut self, place: usize, states: &[State]) -> Result<bool> {
        let batch = &mut self.batches[place];
        let error = match (&batch.submission, states.first()) {
            _ if batch.elements.iter().any(|element| element.has_started) => return Ok(false),
            (Submission::Step { .. }, Some(State::Ended { how, ending: Ending::Stopped, .. })) => {
                Error::Failed(format!("srun {how}"))
            }
            (_, Some(state)) if batch.excludes_nodes && state.lacks_nodes() => {
                Error::Failed("no other node is up".into())
            }
            _ => return Ok(false),
        };
        let _ = batch.submission.cancel();
        batch.elements.iter_mut().for_each(|element| element.fate = Fate::Dismissed);
        let (avoid, count) = (batch.avoid.clone(), batch.elements.len());
        self.barren_batches = self.barren_batches.saturating_sub(1);
        self.take_refusal(error, &avoid, count).map(|()| true)
    }

    fn take_loss(&mut self, (batch, index): Place, loss: Loss) -> Result<()> {
        let is_unseen = loss.ending == Ending::Unseen && !self.batches[batch].elements[index].has_started;
        if !is_unseen {
            self.dismiss((batch, index), loss);
            return Ok(());
        }
        let (folder, name) = (self.submitter.folder.0.display(), self.batches[batch].submission.name(index));
        let error = Error::refused(format!(
            "the nodes cannot see the work folder {folder} ({name} {}); \
             name a folder on a file system that they share with -workDir",
            loss.how
        ));
        let how = format!("{}, which cannot see the work folder (see -workDir)", loss.how);
        self.dismiss((batch, index), Loss { how, ..loss });
        self.check_some_node_is_fit(batch, error)
    }

    /// One node that cannot run the job is its own fault. A second, before any other has begun, is the job's.
    fn check_some_node_is_fit(&self, batch: usize, error: Error) -> Result<()> {
        let is_second = batch > 0 || self.submitter.bad_nodes.len() > 1;
        let is_hopeless = is_second && self.phase == Phase::Map && self.backlog.queue.claims()?.is_empty();
        if is_hopeless { Err(error) } else { Ok(()) }
    }

    fn dismiss(&mut self, (batch, index): Place, Loss { how, ending }: Loss) {
        let Batch { number, submission, elements, .. } = &mut self.batches[batch];
        let element = &mut elements[index];
        element.fate = Fate::Dismissed;
        // If Slurm cannot stop it, it stops when it finds its journal gone.
        let _ = fs::remove_file(self.submitter.folder.journal(*number, index));
        submission.cancel_element(index);
        if matches!(ending, Ending::Fault | Ending::Unseen) {
            self.submitter.bad_nodes.extend(element.node.clone());
        }
        let cause = format!("{} {how}", submission.name(index));
        self.job.events.emit(match element.running.take() {
            Some(attempt) => {
                let error = Error::Failed(cause.clone());
                Event::TaskFailed { attempt, error, will_retry: true, stages: Vec::new() }
            }
            None => Event::Warning(format!("{cause}; others will take its tasks")),
        });
        let logged = self.submitter.folder.last_logged(*number);
        self.last_loss = logged.map_or(cause.clone(), |line| format!("{cause}\n  its log ends: {line}"));
        self.lost.insert(element_name(*number, index), self.last_loss.clone());
        self.may_lack_elements = true;
    }

    /// With no element left, that is every task that was claimed, whoever did so.
    fn offer_lost_tasks(&mut self) -> Result<()> {
        let (lost, is_deserted) = (std::mem::take(&mut self.lost), self.live().next().is_none());
        if lost.is_empty() && !is_deserted {
            return Ok(());
        }
        self.may_lack_elements = true;
        for offer in self.backlog.claimed()? {
            match lost.get(&self.backlog.queue.claimant(offer)) {
                Some(cause) => self.lose_task(offer, cause)?,
                None if is_deserted => self.lose_task(offer, &self.last_loss.clone())?,
                None => {}
            }
        }
        Ok(())
    }

    fn lose_task(&mut self, offer: Offer, cause: &str) -> Result<()> {
        let (phase, (task, losses)) = (self.phase, self.backlog.lose(offer)?);
        self.barren_batches = 0;
        if losses < MOST_LOSSES {
            return Ok(());
        }
        Err(Error::Failed(format!("{phase} task {task} was lost {losses} times; the last time, {cause}")))
    }

    /// Tasks that avoid the same nodes share a batch.
    fn submit_what_is_lacking(&mut self) -> Result<()> {
        if !self.may_lack_elements
            || !self.outage.allows_a_try()
            || self.live().count() >= self.submitter.width
        {
            return Ok(());
        }
        let open = self.backlog.open()?;
        self.may_lack_elements = !open.is_empty();
        for (avoid, tasks) in open {
            let batches = self.batches.iter().filter(|batch| batch.avoid == avoid);
            let coming = batches.flat_map(Batch::live).filter(|element| !element.has_taken_a_task).count();
            let count =
                tasks.saturating_sub(coming).min(self.submitter.width.saturating_sub(self.live().count()));
            if count > 0 && self.outage.allows_a_try() {
                self.submit(avoid, count)?;
            }
        }
        Ok(())
    }

    fn submit(&mut self, avoid: BTreeSet<String>, count: usize) -> Result<()> {
        let is_idle = self.live().all(|element| !element.has_started);
        if is_idle && self.barren_batches >= MOST_LOSSES {
            return Err(Error::Failed(format!(
                "Slurm was given the {} tasks {MOST_LOSSES} times, and ran none; the last time, {}",
                self.phase, self.last_loss
            )));
        }
        let Submitter { slurm, folder, batches, bad_nodes, was_accepted, .. } = &mut *self.submitter;
        let (number, excluded) = (*batches, &avoid | &*bad_nodes);
        let elements = count.min(slurm.room_without(excluded.len()));
        *batches += 1;
        folder.write_orders(number, &Orders { phase: self.phase, elements })?;
        match slurm.submit(folder, number, elements, &format!("streamrun-{}", self.phase), &excluded) {
            Ok(submission) => {
                tracing::debug!(
                    "{} is the first of {elements} for the {} phase",
                    submission.name(0),
                    self.phase
                );
                if matches!(submission, Submission::Array { .. }) {
                    (*was_accepted, self.outage) = (true, Outage::default());
                }
                let elements = (0..elements).map(|_| Element::default()).collect();
                self.batches.push(Batch {
                    number,
                    submission,
                    elements,
                    avoid,
                    excludes_nodes: !excluded.is_empty(),
                });
                (self.submitted, self.barren_batches) =
                    (Instant::now(), self.barren_batches + u32::from(is_idle));
                Ok(())
            }
            Err(error) => {
                // A call that timed out may have been accepted. Its elements will find no orders.
                let _ = remove_all(&folder.batch(number));
                self.take_refusal(error, &avoid, elements)
            }
        }
    }

    /// Asks for less next time, or else waits.
    fn take_refusal(&mut self, error: Error, avoid: &BTreeSet<String>, count: usize) -> Result<()> {
        self.may_lack_elements = true;
        let live = self.live().count();
        match Refusal::of(&error) {
            Refusal::TooWide if count > 1 => {
                self.submitter.width = live + count / 2;
                let text = format!("asking for fewer Slurm jobs (-slurmJobs sets how many), since {error}");
                self.job.events.emit(Event::Warning(text));
            }
            Refusal::Other if !avoid.is_empty() => self.backlog.relent(avoid)?,
            Refusal::Other if !self.submitter.bad_nodes.is_empty() => self.submitter.bad_nodes.clear(),
            Refusal::Other if !self.submitter.was_accepted => return Err(error),
            _ if live == 0 && self.outage.is_too_long() => return Err(error),
            _ => self.outage.note(&error, &self.job.events),
        }
        Ok(())
    }
}
