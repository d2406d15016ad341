//! Who hears that a store is being waited for, and can end the wait.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use crate::messages::events::{Emitter, Event};

/// Stores are used before their job has events, so its parts are filled in as they come.
#[derive(Clone, Default)]
pub struct Watcher {
    cancel: Arc<OnceLock<CancellationToken>>,
    events: Arc<OnceLock<Emitter>>,
}

impl Watcher {
    pub fn give_up_on(&self, cancel: &CancellationToken) {
        let _ = self.cancel.set(cancel.clone());
    }

    pub(crate) fn report_to(&self, events: &Emitter) {
        let _ = self.events.set(events.clone());
    }

    pub fn cancel(&self) -> CancellationToken {
        self.cancel.get().cloned().unwrap_or_default()
    }

    pub fn warn(&self, text: String) {
        match self.events.get() {
            Some(events) => events.emit(Event::Warning(text)),
            None => tracing::warn!("{text}"),
        }
    }
}
