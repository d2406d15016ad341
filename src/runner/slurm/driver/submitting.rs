//! Submitting the elements that are lacking, and bearing with Slurm's refusals.

use std::collections::BTreeSet;
use std::time::Instant;

use super::{Driver, MOST_LOSSES};
use crate::messages::error::{Error, Result};
use crate::messages::events::Event;
use crate::runner::slurm::batch::{Batch, Element, Fate};
use crate::runner::slurm::commands::Submission;
use crate::runner::slurm::folder::Orders;
use crate::runner::slurm::outage::{Outage, Refusal};
use crate::runner::slurm::states::{Ending, State};
use crate::runner::slurm::submitter::Submitter;
use crate::storage::remove_all;

impl Driver<'_> {
    /// Tasks that avoid the same nodes share a batch.
    pub(super) fn submit_what_is_lacking(&mut self) -> Result<()> {
        if !self.may_lack_elements
            || !self.outage.allows_a_try()
            || self.live().count() >= self.submitter.width
        {
            return Ok(());
        }
        let open = self.backlog.open()?;
        self.may_lack_elements = !open.is_empty();
        if open.is_empty() {
            // A refusal that no longer matters must not use up the patience for a later one.
            self.outage = Outage::default();
        }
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

    /// Deals with a batch that is as good as refused: `srun` could not start it, or only excluded nodes are up.
    pub(super) fn has_come_to_nothing(&mut self, place: usize, states: &[State]) -> Result<bool> {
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
}
