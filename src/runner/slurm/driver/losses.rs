//! Giving up on elements that will do no more, and offering their tasks again.

use std::fs;
use std::time::Duration;

use super::{Driver, MOST_LOSSES, Place};
use crate::messages::error::{Error, Result};
use crate::messages::events::{Event, Phase};
use crate::runner::slurm::batch::{Batch, Fate, Loss};
use crate::runner::slurm::folder::element_name;
use crate::runner::slurm::outage::Outage;
use crate::runner::slurm::queue::Offer;
use crate::runner::slurm::states::{Ending, State};

const LONG_IN_QUEUE: Duration = Duration::from_secs(20);

impl Driver<'_> {
    /// Asks Slurm about the live elements, and dismisses those that will do no more.
    pub(super) fn find_losses(&mut self) -> Result<()> {
        // An element that starts while Slurm answers must not pass for a requeued one.
        let mut answers = Vec::new();
        let is_unheard_of = self.live().all(|element| !element.has_started);
        for (place, batch) in
            self.batches.iter_mut().enumerate().filter(|(_, batch)| batch.live().count() > 0)
        {
            let had_started: Vec<_> = batch.elements.iter().map(|element| element.has_started).collect();

            let states = match batch.submission.states(had_started.len()) {
                Ok(states) => {
                    self.unanswered = Outage::default();
                    states
                }
                // Elements that have started are judged by their journals.
                Err(error) if is_unheard_of && self.unanswered.is_too_long() => return Err(error),
                Err(error) => {
                    self.unanswered.extend();
                    self.job.events.emit(Event::Warning(format!("the job goes on, though {error}")));
                    Vec::new()
                }
            };
            answers.push((place, had_started, states));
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
    pub(super) fn check_some_node_is_fit(&self, batch: usize, error: Error) -> Result<()> {
        let is_second = batch > 0 || self.submitter.bad_nodes.len() > 1;
        let is_hopeless = is_second && self.phase == Phase::Map && self.backlog.queue.claims()?.is_empty();
        if is_hopeless { Err(error) } else { Ok(()) }
    }

    pub(super) fn dismiss(&mut self, (batch, index): Place, Loss { how, ending }: Loss) {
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
            None => {
                // Those that never began share one warning, so that a wide array cannot crowd out all others.
                let loss = if element.node.is_some() { cause.clone() } else { format!("a Slurm job {how}") };
                Event::Warning(format!("{loss}; others will take its tasks"))
            }
        });
        let logged = self.submitter.folder.last_logged(*number);
        self.last_loss = logged.map_or(cause.clone(), |line| format!("{cause}\n  its log ends: {line}"));
        self.lost.insert(element_name(*number, index), self.last_loss.clone());
        self.may_lack_elements = true;
    }

    /// With no element left, that is every task that was claimed, whoever did so.
    pub(super) fn offer_lost_tasks(&mut self) -> Result<()> {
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
}
