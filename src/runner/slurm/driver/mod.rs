//! Seeing a phase through, by following the elements' journals.

mod losses;
mod submitting;

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use super::backlog::Backlog;
use super::batch::{Batch, Element, Fate, Loss};
use super::journal::{self, Entry};
use super::outage::Outage;
use super::states::{Ending, State};
use super::submitter::Submitter;
use crate::engine::{Deliveries, Delivery, JobContext};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Event, Phase};

/// How often a task may be lost before the job fails, and how many batches in a row may come to nothing.
const MOST_LOSSES: u32 = 5;
/// Both pauses grow with the age of the latest batch, so that a short job is quick and a long one is no burden.
const LOOK_AT_JOURNALS: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(2)];
const ASK_SLURM: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];
const TIME_TO_DIE: Duration = Duration::from_secs(2);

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
    /// The same for questions about the elements.
    unanswered: Outage,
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
            unanswered: Outage::default(),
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
}
