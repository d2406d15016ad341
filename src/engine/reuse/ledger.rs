//! Entering finished work in the store. Only the process that submitted the job does that.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, OnceLock};

use serde::Serialize;

use super::kept::{Entry, Offer};
use crate::engine::rank::Rank;
use crate::job::{Link, Settings};
use crate::messages::events::{Emitter, Event, Phase};
use crate::resume::{Reuse, Seen, Store, Surroundings, Use, named_in};
use crate::sys::sync::lock;

/// A split or a partition that may run.
#[derive(Clone)]
pub struct Awaited {
    /// That of its entry.
    pub name: String,
    /// The hashes of all the variables that count if they are named.
    pub variables: BTreeMap<String, String>,
    /// It runs only if its kept work turns out to be damaged.
    pub is_kept: bool,
}

pub struct Ledger {
    pub(super) reuse: Arc<Reuse>,
    settings: Arc<Settings>,
    events: Emitter,
    awaited: Mutex<HashMap<(Phase, usize), Awaited>>,
    offers: Mutex<HashMap<(Phase, usize), BTreeMap<Rank, Offer>>>,
    surroundings: [OnceLock<Surroundings>; 2],
    shared_items: Mutex<HashSet<String>>,
}

impl Ledger {
    pub fn new(reuse: Arc<Reuse>, settings: Arc<Settings>, events: Emitter) -> Self {
        let (awaited, offers, surroundings, shared_items) = Default::default();
        Self { reuse, settings, events, awaited, offers, surroundings, shared_items }
    }

    pub(super) fn expect(&self, phase: Phase, number: usize, awaited: Awaited) {
        lock(&self.awaited).insert((phase, number), awaited);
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
        let unit = (offer.phase, offer.number);
        let mut all = lock(&self.offers);
        let offers = all.entry(unit).or_default();
        offers.insert(offer.rank.clone(), offer);
        let is_whole = offers.values().any(|offer| offer.is_first)
            && offers.values().flat_map(|offer| &offer.cut_off).all(|rank| offers.contains_key(rank));
        let Some(offers) = is_whole.then(|| all.remove(&unit)).flatten() else { return };
        drop(all);
        let Some(awaited) = lock(&self.awaited).remove(&unit) else { return };
        if let Err(reason) = self.enter(unit.0, awaited, offers.into_values()) {
            self.events.emit(Event::Warning(format!("-resume cannot keep a {} task: {reason}", unit.0)));
        }
    }

    /// Takes the offers that a cluster's nodes have left in `shelf`.
    pub fn collect(&self, shelf: &Store) {
        for mut offer in shelf.take_all::<Offer>(OFFER_PREFIX) {
            offer.range = offer.range.and_then(|range| {
                let store = self.reuse.workshop.store.as_ref()?;
                let copied = range.blobs().try_for_each(|blob| store.copy_from(shelf, blob));
                copied.map(|()| range).map_err(|error| error.to_string())
            });
            self.accept(offer);
        }
    }

    /// For a job that has succeeded: an offer that was lost would leave a gap in what is known of it.
    pub fn close(&self) {
        if lock(&self.awaited).values().any(|awaited| !awaited.is_kept) {
            self.add_seen(&Seen { flaw: Some("a task did not say what it used".into()), ..Seen::default() });
        }
    }

    fn enter(
        &self,
        phase: Phase,
        awaited: Awaited,
        offers: impl Iterator<Item = Offer>,
    ) -> Result<(), String> {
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
pub(super) const OFFER_PREFIX: &str = "offer-";
