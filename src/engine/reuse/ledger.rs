//! Entering finished work in the store. Only the process that submitted the job does that.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::kept::{Entry, Offer};
use crate::engine::rank::Rank;
use crate::job::{Link, Settings};
use crate::messages::events::{Emitter, Event, Phase};
use crate::resume::{Reuse, Seen, Store, Surroundings, Use, named_in};
use crate::sys::sync::lock;

/// A split or a partition that may run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Awaited {
    /// That of its entry.
    pub name: String,
    /// The hashes of all the variables that count if they are named.
    pub variables: BTreeMap<String, String>,
    /// It runs only if its kept work turns out to be damaged.
    pub is_kept: bool,
}

/// One phase's splits or partitions that may run, by their numbers, and the offers that have come for them.
#[derive(Default)]
struct Gathering {
    awaited: HashMap<usize, Awaited>,
    offers: HashMap<usize, BTreeMap<Rank, Offer>>,
}

impl Gathering {
    /// Returns all the ranges of the offer's split or partition, if it was the last to come.
    fn add(&mut self, offer: Offer) -> Option<(Awaited, Vec<Offer>)> {
        let number = offer.number;
        let offers = self.offers.entry(number).or_default();
        offers.insert(offer.rank.clone(), offer);
        let is_whole = offers.values().any(|offer| offer.is_first)
            && offers.values().flat_map(|offer| &offer.cut_off).all(|rank| offers.contains_key(rank));
        let offers = is_whole.then(|| self.offers.remove(&number))??;
        Some((self.awaited.remove(&number)?, offers.into_values().collect()))
    }
}

pub struct Ledger {
    pub(super) reuse: Arc<Reuse>,
    pub(super) settings: Arc<Settings>,
    events: Emitter,
    phases: Mutex<HashMap<Phase, Gathering>>,
    surroundings: [OnceLock<Surroundings>; 2],
    shared_items: Mutex<HashSet<String>>,
}

impl Ledger {
    pub fn new(reuse: Arc<Reuse>, settings: Arc<Settings>, events: Emitter) -> Self {
        let (phases, surroundings, shared_items) = Default::default();
        Self { reuse, settings, events, phases, surroundings, shared_items }
    }

    pub(super) fn expect(&self, phase: Phase, number: usize, awaited: Awaited) {
        lock(&self.phases).entry(phase).or_default().awaited.insert(number, awaited);
    }

    fn links(&self, phase: Phase) -> Vec<&Link> {
        self.settings.chains(phase).flat_map(|chain| chain.processes()).collect()
    }

    pub(super) fn surroundings(&self, phase: Phase) -> &Surroundings {
        self.surroundings[usize::from(phase == Phase::Reduce)].get_or_init(|| {
            let project = &self.reuse.workshop.project;
            project.note_on_folder_rule().into_iter().for_each(|note| self.events.emit(Event::Resumed(note)));
            Surroundings::of(project, &self.settings, &self.links(phase), &|_| true)
        })
    }

    /// Counts what some processes used for the job as a whole.
    pub fn add_seen(&self, seen: &Seen) {
        lock(&self.reuse.seen).add(seen);
    }

    pub(super) fn accept(&self, offer: Offer) {
        self.add_seen(&offer.seen);
        let phase = offer.phase;
        let whole = lock(&self.phases).entry(phase).or_default().add(offer);
        if let Some(Err(reason)) = whole.map(|(awaited, offers)| self.enter(phase, awaited, offers)) {
            self.events.emit(Event::Warning(format!("-resume cannot keep a {phase} task: {reason}")));
        }
    }

    /// Takes the offers that a cluster's nodes have left in `shelf`.
    pub fn collect(&self, shelf: &Store, phase: Phase) {
        self.take_offers(shelf, phase, |offer| self.accept(offer));
    }

    /// Each comes once its blobs are in the store.
    fn take_offers(&self, shelf: &Store, phase: Phase, mut take: impl FnMut(Offer)) {
        shelf.take_all(&offer_prefix(phase), |mut offer: Offer| {
            offer.range = offer.range.and_then(|range| {
                let store = self.reuse.workshop.store.as_ref()?;
                let copied = range.blobs().try_for_each(|blob| store.copy_from(shelf, blob));
                copied.map(|()| range).map_err(|error| error.to_string())
            });
            take(offer);
        });
    }

    /// Leaves in `shelf` what a later run needs to [`adopt`](Self::adopt) it.
    pub fn leave_expectations(&self, shelf: &Store, phase: Phase) {
        if let Some(gathering) = lock(&self.phases).get(&phase) {
            let _ = shelf.write(&self.name_of_expectations(phase), &gathering.awaited);
        }
    }

    /// An entry depends on the words of its commands, so only a run with the same ones finds this.
    fn name_of_expectations(&self, phase: Phase) -> String {
        let key = self.reuse.workshop.store.as_ref().map(|store| store.key).unwrap_or_default();
        key.hash([format!("awaited {phase} {:?}", self.links(phase))])
    }

    /// Enters what the nodes of a dead run have finished, under the names that that run would have given it.
    /// Whether it is still valid is judged later, as for any entry.
    pub(super) fn adopt(&self, shelf: &Store) {
        for phase in [Phase::Map, Phase::Reduce] {
            let Some(awaited) = shelf.read(&self.name_of_expectations(phase)) else { continue };
            let mut gathering = Gathering { awaited, offers: HashMap::new() };
            self.take_offers(shelf, phase, |offer| {
                // Work that was not observed depends on its surroundings, which only the dead run knew.
                if !offer.seen.is_partial
                    && let Some((awaited, offers)) = gathering.add(offer)
                {
                    let _ = self.enter(phase, awaited, offers);
                }
            });
        }
    }

    /// For a job that has succeeded: an offer that was lost would leave a gap in what is known of it.
    pub fn close(&self) {
        if lock(&self.phases)
            .values()
            .flat_map(|phase| phase.awaited.values())
            .any(|awaited| !awaited.is_kept)
        {
            self.add_seen(&Seen { flaw: Some("a task did not say what it used".into()), ..Seen::default() });
        }
    }

    fn enter(&self, phase: Phase, awaited: Awaited, offers: Vec<Offer>) -> Result<(), String> {
        let (project, store) = (&self.reuse.workshop.project, self.reuse.workshop.store.as_ref()?);
        let (mut seen, mut ranges) = (Seen::default(), Vec::new());
        for offer in offers {
            seen.add(&offer.seen);
            seen.named.extend(offer.seen.named);
            ranges.push(offer.range?);
        }
        let surroundings = seen.is_partial.then(|| self.surroundings(phase));
        if let Some(flaw) = seen.flaw.or_else(|| surroundings?.flaw(&self.settings)) {
            return Err(flaw);
        }
        let words = self.links(phase).into_iter().flat_map(|link| link.command.words());
        seen.named.extend(words.flat_map(|word| named_in(word.as_bytes())));
        seen.named.extend(surroundings.into_iter().flat_map(|all| all.named_variables(project)));
        let uses: BTreeSet<Use> =
            seen.uses.into_iter().map(|used| used.without_own_files(project, &self.settings)).collect();
        let write = || {
            let entry = Entry {
                ranges,
                variables: awaited
                    .variables
                    .into_iter()
                    .filter(|(name, _)| seen.named.contains(name))
                    .collect(),
                uses: self.share(store, &uses)?,
                surroundings: surroundings.map(|all| self.share(store, &all.seal(&store.key))).transpose()?,
            };
            store.write(&awaited.name, &entry)
        };
        write().map_err(|error| error.to_string())
    }

    /// Stores what many entries have in common, and returns its name.
    fn share(&self, store: &Store, item: &impl Serialize) -> io::Result<String> {
        let name = store.key.hash([serde_json::to_vec(item)?]);
        let mut shared = lock(&self.shared_items);
        if !shared.contains(&name) {
            store.write(&name, item)?;
            shared.insert(name.clone());
        }
        Ok(name)
    }
}

/// How the names of a node's offers start.
pub(super) fn offer_prefix(phase: Phase) -> String {
    format!("offer-{phase}-")
}
