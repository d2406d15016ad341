//! Waiting for Slurm while it refuses or does not answer.

use std::time::{Duration, Instant};

use crate::messages::error::Error;
use crate::messages::events::{Emitter, Event};

const PATIENCE_MINUTES: u64 = 10;
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

/// What Slurm's commands say of a controller that is busy, away or restarting, or of a closed partition.
const PASSING: [&str; 10] = [
    "Socket timed out",
    "Unable to contact slurm controller",
    "temporarily",
    "Zero Bytes were transmitted",
    "Connection re",
    "connection failure",
    "Transport endpoint",
    "Unexpected message received",
    "in standby mode",
    "Required partition not available",
];
const TOO_WIDE: [&str; 3] = ["MaxSubmit", "GrpSubmit", "More processors requested than permitted"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Passing,
    /// Fewer elements may be accepted.
    TooWide,
    Other,
}

impl Refusal {
    pub fn of(error: &Error) -> Self {
        let text = error.to_string();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        if says(&TOO_WIDE) {
            Self::TooWide
        } else if says(&PASSING) {
            Self::Passing
        } else {
            Self::Other
        }
    }
}

/// A row of refusals.
#[derive(Default)]
pub struct Outage {
    /// When the first and the latest came.
    span: Option<(Instant, Instant)>,
}

impl Outage {
    pub fn extend(&mut self) {
        let now = Instant::now();
        self.span = Some((self.span.map_or(now, |(first, _)| first), now));
    }

    pub fn note(&mut self, error: &Error, events: &Emitter) {
        self.extend();
        events.emit(Event::Warning(format!(
            "trying again for up to {PATIENCE_MINUTES} minutes, since {error}"
        )));
    }

    /// The pauses grow with its length.
    pub fn allows_a_try(&self) -> bool {
        self.span
            .is_none_or(|(first, last)| last.elapsed() >= ((last - first) / 2).clamp(PAUSES[0], PAUSES[1]))
    }

    pub fn is_too_long(&self) -> bool {
        self.span.is_some_and(|(first, _)| first.elapsed().as_secs() > 60 * PATIENCE_MINUTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_told_apart() {
        for (said, refusal) in [
            ("Batch job submission failed: Socket timed out on send/recv operation", Refusal::Passing),
            ("Required partition not available (inactive or drain)", Refusal::Passing),
            ("QOSMaxSubmitJobPerUserLimit\nJob violates accounting/QOS policy", Refusal::TooWide),
            ("Invalid partition name specified", Refusal::Other),
        ] {
            assert_eq!(Refusal::of(&Error::Failed(said.into())), refusal);
        }
    }

    #[test]
    fn an_outage_is_borne_for_minutes_with_growing_pauses() {
        let ago = |seconds| Instant::now() - Duration::from_secs(seconds);
        let outage = |first, last| Outage { span: Some((ago(first), ago(last))) };
        assert!(outage(2, 2).allows_a_try() && !outage(50, 2).allows_a_try());
        assert!(!outage(50, 2).is_too_long() && !Outage::default().is_too_long());
        let mut long = outage(60 * PATIENCE_MINUTES + 1, 2);
        long.extend();
        assert!(long.is_too_long());
    }
}
