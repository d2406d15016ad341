//! One element, on a node.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::thread;
use std::time::Duration;

use super::folder::Folder;
use super::journal::{self, Entry};
use crate::engine::shuffle::Budget;
use crate::job::Settings;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Emitter, Event, JobLabel};

use crate::engine::plan::Reading;
use crate::engine::{JobContext, Means, Resources, Site, run_task};
use crate::resume::{Reuse, Workshop};
use crate::stage::Bundled;
use crate::sys::sync::join;
use tokio_util::sync::CancellationToken;

/// Slurm ends a job by signalling each of its processes, and may reach a stage first. Entries wait this
/// long, so that this process is dead before it can report what the signal did to the stage.
const SETTLING: Duration = Duration::from_millis(150);
const SETTLING_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A stage that floods its stderr is held up beyond this.
const WAITING_ENTRIES: usize = 1024;

/// Runs an element's share of a batch. SIGTERM must be left to end the process.
pub fn run_element(folder: &Path, batch: usize, element: usize, bundled: Bundled) -> Result<()> {
    let folder = Folder(folder.into());
    let path = folder.journal(batch, element);
    let action = || format!("cannot write {}", path.display());
    let journal = match File::create_new(&path) {
        // It was requeued, and the coordinator gives what it left undone to another.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            return Err(Error::Failed("Slurm started an element again".into()));
        }
        created => created.context(action)?,
    };
    let (sender, receiver) = sync_channel(WAITING_ENTRIES);
    let cancel = CancellationToken::new();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            keep_journal(&folder, &journal, receiver).inspect_err(|_| cancel.cancel()).context(action)
        });
        if let Err(error) = run_share(bundled, &cancel, &folder, batch, element, &sender) {
            let _ = sender.send(Entry::Failed(error));
        }
        drop(sender);
        join(writer)
    })
}

fn run_share(
    bundled: Bundled,
    cancel: &CancellationToken,
    folder: &Folder,
    batch: usize,
    element: usize,
    journal: &SyncSender<Entry>,
) -> Result<()> {
    let (plan, shares) = (folder.read_plan()?, folder.read_shares(batch)?);
    let events = journal.clone();
    let observer =
        Arc::new(move |_: &JobLabel, event: &Event| drop(events.send(Entry::Event(event.clone()))));
    let prepare = || {
        let dir = &plan.job.paths.dir;
        if !dir.is_dir() {
            return Err(Error::refused(format!(
                "the job's folder {} is not there; start the job on a file system that the nodes share",
                dir.display()
            )));
        }
        let settings = Arc::new(Settings::new(plan.job.clone())?);
        let reading = Reading { stores: settings.stores().into(), settings, stdin: None };
        let site = Site {
            maps: plan.maps,
            input_schema: plan.input_schema,
            work_dir: folder.batch(batch),
            is_node: true,
        };
        let (budget, events) =
            (Budget::new(Some(1), Some(plan.memory)), Emitter::new(plan.label.clone(), observer));
        let reuse = plan
            .observes
            .map(|observes| Reuse::new(Workshop::on_node(&folder.shelf(), observes).into(), false));
        JobContext::new(Resources { budget, cancel: cancel.clone(), events, bundled, reuse }, reading, site)
    };
    let node = std::env::var("SLURMD_NODENAME").unwrap_or_default();
    let job = prepare().map_err(|error| Error::refused(format!("on the node {node}: {error}")))?;
    let runs =
        if shares.phase == crate::messages::events::Phase::Reduce { folder.read_runs()? } else { Vec::new() };
    for frame in shares.of_element.get(element).into_iter().flatten() {
        let mut work = folder.read_task(shares.phase, frame)?;
        if let crate::engine::TaskInput::Partition(part, input) = &mut work.input {
            *input = job.shared_runs.input(&runs, part.0 as u32, input.keys.clone(), false)?;
        }
        let outcome = run_task(&job, work, &Means { threads: 1, worker: None, board: None })?;
        job.shared_runs.publish()?;
        journal.send(Entry::Done(outcome.into())).map_err(|_| Error::Cancelled)?;
    }
    Ok(())
}

/// Fails once the plan has gone, which is how an element learns that its coordinator was killed.
fn keep_journal(folder: &Folder, journal: &File, entries: Receiver<Entry>) -> io::Result<()> {
    let is_failure = |entry: &Entry| matches!(entry, Entry::Failed(_));
    loop {
        let (mut waiting, mut has_ended) = (Vec::new(), false);
        while !has_ended && waiting.len() < WAITING_ENTRIES {
            match entries.try_recv() {
                Ok(entry) => waiting.push(entry),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => has_ended = true,
            }
        }
        thread::sleep(if waiting.iter().any(is_failure) { SETTLING_AFTER_FAILURE } else { SETTLING });
        folder.plan().metadata()?;
        journal::append(journal, &waiting)?;
        if has_ended {
            return Ok(());
        }
    }
}
