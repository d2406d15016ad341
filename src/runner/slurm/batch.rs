//! The elements of one submission, and when to give up on one.

use std::collections::BTreeSet;
use std::time::Duration;

use super::commands::Submission;
use super::states::{Ending, State};
use crate::messages::events::Attempt;

/// NFS may hide a new file for a minute.
const LATE_FILES: Duration = Duration::from_secs(90);

pub struct Batch {
    pub number: usize,
    pub submission: Submission,
    pub elements: Vec<Element>,
    /// It is for the tasks that avoid these nodes.
    pub avoid: BTreeSet<String>,
    /// Whether Slurm was told to keep it off any node.
    pub excludes_nodes: bool,
}

impl Batch {
    pub fn live(&self) -> impl Iterator<Item = &Element> {
        self.elements.iter().filter(|element| element.fate == Fate::Live)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Fate {
    /// It is queued or at work. No other's journal is read.
    #[default]
    Live,
    /// It has said that it found nothing more to do.
    Left,
    Dismissed,
}

#[derive(Default)]
pub struct Element {
    pub fate: Fate,
    /// Its journal has been seen.
    pub has_started: bool,
    pub has_taken_a_task: bool,
    pub node: Option<String>,
    pub read_to: u64,
    pub running: Option<Attempt>,
    /// Since its journal last grew, not counting any time in Slurm's queue.
    pub silence: Duration,
    /// What its silence was when Slurm first called it ended.
    silence_at_end: Option<Duration>,
}

/// Why an element will do no more.
#[derive(Debug, PartialEq, Eq)]
pub struct Loss {
    /// A phrase such as `was requeued`.
    pub how: String,
    pub ending: Ending,
}

impl Element {
    /// `state` is None if Slurm does not answer. It was asked after the element `had_started`, or not.
    pub fn loss(
        &mut self,
        state: Option<State>,
        had_started: bool,
        longest_silence: Duration,
    ) -> Option<Loss> {
        let (how, ending) = match state {
            // Slurm would hold it back for minutes.
            Some(State::Waiting(_)) if had_started => ("was requeued".into(), Ending::Stopped),
            Some(State::Held(why)) => (format!("is held ({why})"), Ending::Stopped),
            Some(State::Ended { ending: Ending::Clean, .. })
                if self.silence < *self.silence_at_end.get_or_insert(self.silence) + LATE_FILES =>
            {
                return None;
            }
            Some(State::Ended { how, node, ending }) => {
                self.node = self.node.take().or(node);
                (how, ending)
            }
            Some(State::Waiting(_)) | None if !self.has_started => {
                self.silence = Duration::ZERO;
                return None;
            }
            _ if self.silence <= longest_silence || (!self.has_started && self.silence <= LATE_FILES) => {
                return None;
            }
            _ => {
                let place = self.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
                (format!("has given no sign of life{place} for {} s", self.silence.as_secs()), Ending::Fault)
            }
        };
        Some(Loss { how, ending })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(10);

    fn silent(seconds: u64, has_started: bool) -> Element {
        Element { silence: Duration::from_secs(seconds), has_started, ..Element::default() }
    }

    #[test]
    fn only_an_element_that_should_be_running_can_be_frozen() {
        let is_lost = |mut element: Element, state| element.loss(state, false, LIMIT).is_some();
        assert!(!is_lost(silent(9, true), Some(State::Running)));
        assert!(is_lost(silent(11, true), Some(State::Running)) && is_lost(silent(11, true), None));
        assert!(!is_lost(silent(60, false), Some(State::Running)));
        assert!(is_lost(silent(100, false), Some(State::Running)));
        assert!(!is_lost(silent(9999, false), Some(State::Waiting("Priority".into()))));
        assert!(!is_lost(silent(9999, false), None));
    }

    #[test]
    fn the_journal_of_a_forgotten_element_may_come_late() {
        let mut element = silent(500, true);
        for (silence, is_lost) in [(500, false), (580, false), (600, true)] {
            element.silence = Duration::from_secs(silence);
            assert_eq!(element.loss(Some(State::forgotten()), true, LIMIT).is_some(), is_lost);
        }
    }
}
