//! What the tasks in one process need in order to observe their stages and to keep their work.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::kept::Offer;
use super::ledger::{Ledger, offer_prefix};
use crate::job::Settings;
use crate::messages::events::Emitter;
use crate::resume::{Reuse, Seen, Workshop};
use crate::stage::{Bundled, Launcher, Observation};
use crate::storage::OwnedDir;
use crate::sys;
use crate::sys::sync::lock;

pub struct Keeper {
    pub workshop: Arc<Workshop>,
    /// None on a cluster's node, whose store is only a shelf in the work folder.
    pub ledger: Option<Ledger>,
    /// The `streamrun` command and a folder for notes, if stages are to be observed.
    observer: Option<(PathBuf, OwnedDir)>,
    settings: Arc<Settings>,
    /// On a node: the offers that are not yet on the shelf, and when each was made.
    unshelved: Mutex<Vec<(Instant, Offer)>>,
}

impl Keeper {
    pub fn new(
        reuse: Arc<Reuse>,
        settings: &Arc<Settings>,
        events: &Emitter,
        bundled: &Bundled,
        is_node: bool,
    ) -> Self {
        let workshop = reuse.workshop.clone();
        let streamrun = bundled.executable.clone().filter(|_| workshop.observes);
        Self {
            observer: streamrun.and_then(|streamrun| Some((streamrun, OwnedDir::scratch().ok()?))),
            ledger: (!is_node).then(|| Ledger::new(reuse, settings.clone(), events.clone())),
            workshop,
            settings: settings.clone(),
            unshelved: Mutex::default(),
        }
    }

    pub fn observation(&self) -> Observation<'_> {
        Observation::new(self.observer.as_ref().map(|(streamrun, notes)| (streamrun.as_path(), notes.path())))
    }

    /// What the processes of `observation` used. They must all have ended.
    pub fn seen(&self, observation: &Observation<'_>, launcher: &Launcher) -> Seen {
        Seen::of(observation.sightings(), launcher, &self.workshop.project, &self.settings)
    }

    pub(super) fn offer(&self, offer: Offer) {
        match &self.ledger {
            Some(ledger) => ledger.accept(offer),
            None => lock(&self.unshelved).push((Instant::now(), offer)),
        }
    }

    /// On a node: passes on the offers of at least this `age`.
    pub fn shelve(&self, age: Duration) {
        let due = Vec::from_iter(lock(&self.unshelved).extract_if(.., |(made, _)| made.elapsed() >= age));
        let Ok(shelf) = &self.workshop.store else { return };
        for (_, offer) in due {
            // The ledger notices one that is lost.
            let _ = shelf.write(&format!("{}{:x}", offer_prefix(offer.phase), sys::random()), &offer);
        }
    }
}
