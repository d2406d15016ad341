//! A test's wall time. It stands still while the test only waits for the workers that other tests hold, so
//! that one test that hangs does not make its neighbours late.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::messages::events::{Attempt, Event, JobLabel, Observer};
use crate::sys::sync::lock;

const TICK: Duration = Duration::from_millis(20);

/// The tasks that are running, each with the number of its test and the id of its job.
pub type RunningTasks = Arc<Mutex<HashSet<(usize, String, Attempt)>>>;

pub struct TestClock {
    pub test: usize,
    pub running: RunningTasks,
    /// Gets all events.
    pub observer: Arc<dyn Observer>,
}

impl TestClock {
    pub async fn reaches(&self, limit: Duration) {
        let mut used = Duration::ZERO;
        while used < limit {
            let before = Instant::now();
            tokio::time::sleep(TICK).await;
            let running = lock(&self.running);
            if running.is_empty() || running.iter().any(|(test, ..)| *test == self.test) {
                // A longer gap went to copying a project, or to being suspended.
                used += before.elapsed().min(10 * TICK);
            }
        }
    }
}

impl Observer for TestClock {
    fn event(&self, job: &JobLabel, event: &Event) {
        match event {
            Event::TaskStarted { attempt, .. } => {
                lock(&self.running).insert((self.test, job.id.clone(), *attempt));
            }
            Event::TaskFinished { attempt, .. } | Event::TaskFailed { attempt, .. } => {
                lock(&self.running).remove(&(self.test, job.id.clone(), *attempt));
            }
            Event::JobEnded(_) => lock(&self.running).retain(|(_, id, _)| *id != job.id),
            _ => {}
        }
        self.observer.event(job, event);
    }
}
