//! All that happens before the first task: the checks, the splits and the staged output.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::commit::Staging;
use super::plan::{Plan, Streams};
use crate::job::{Inputs, Resolved, Settings, list_inputs};
use crate::messages::error::Result;
use crate::storage::{self, Stores};

/// A job that has passed its checks, and has claimed its output.
pub struct Started {
    pub plan: Plan,
    pub staging: Staging,
}

impl Started {
    pub fn new(settings: Arc<Settings>, cancel: &CancellationToken) -> Result<Self> {
        storage::sweep();
        let stores = Arc::new(settings.stores());
        stores.watcher.give_up_on(cancel);
        let inputs = check(&settings, &stores)?;
        // First, since a pipe may take long to end.
        let staging = Staging::begin(settings.clone(), &stores)?;
        let settings = match staging.draft().cloned() {
            None => settings,
            draft => Settings::new(Resolved { draft, ..Resolved::clone(&settings) })?.into(),
        };
        Ok(Self { plan: Plan::new(settings, stores, inputs, Streams::Read(cancel))?, staging })
    }
}

/// The plan of a job that is not going to run now. No output is written.
pub fn look(settings: Arc<Settings>, streams: Streams<'_>) -> Result<Plan> {
    let stores = Arc::new(settings.stores());
    let inputs = check(&settings, &stores)?;
    Plan::new(settings, stores, inputs, streams)
}

fn check(settings: &Settings, stores: &Stores) -> Result<Inputs> {
    let inputs = list_inputs(settings, stores)?;
    Staging::check(settings, &inputs, stores)?;
    Ok(inputs)
}
