//! One element, on a node.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::folder::{Folder, NodePlan, element_name};
use super::journal::{self, Entry};
use super::queue::Taker;
use crate::engine::plan::Reading;
use crate::engine::shuffle::Budget;
use crate::engine::{JobContext, Means, Resources, Site, TaskInput, may_retry, run_attempt};
use crate::job::Settings;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Emitter, Event, JobLabel};
use crate::resume::{Reuse, Workshop};
use crate::stage::Bundled;
use crate::storage::remove_all;
use crate::sys::sync::join;

/// Slurm ends a job by signalling each of its processes, and may reach a stage first. Entries and kept work
/// wait this long, so that this process is dead before it can report what the signal did to the stage.
const SETTLING: Duration = Duration::from_millis(150);
const SETTLING_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A stage that floods its stderr is held up beyond this.
const WAITING_ENTRIES: usize = 1024;
/// The pause between two looks at whether it is still wanted grows with the element's age.
const LOOK_AT_JOURNAL: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
/// So many signs of life fit into the silence after which the submitter gives up.
const BEATS: u32 = 5;
/// A broken node fails tasks faster than sound ones run them, and must not be left to take them all.
const MOST_FAILURES_IN_A_ROW: u32 = 3;

struct Element<'a> {
    folder: &'a Folder,
    plan: &'a NodePlan,
    batch: usize,
    place: usize,
    node: String,
    journal: SyncSender<Entry>,
}

/// Runs tasks until none is left for it. SIGTERM must be left to end the process.
pub fn run_element(folder: &Path, batch: usize, place: usize, bundled: Bundled) -> Result<()> {
    let folder = Folder(folder.into());
    let (plan, path) = (folder.read_plan()?, folder.journal(batch, place));
    let action = || format!("cannot write {}", path.display());
    let file = match File::create_new(&path) {
        // It was requeued, and the submitter gives what it left undone to another.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            return Err(Error::Failed("Slurm started an element again".into()));
        }
        created => created.context(action)?,
    };
    let (journal, entries) = sync_channel(WAITING_ENTRIES);
    let (node, cancel) = (std::env::var("SLURMD_NODENAME").unwrap_or_default(), CancellationToken::new());
    // At once, so that the submitter knows the node even if this freezes in its first task.
    journal::append(&file, &[Entry::Began(node.clone())]).context(action)?;
    let element = Element { folder: &folder, plan: &plan, batch, place, node, journal };
    let job = OnceLock::new();
    let ended = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            keep_journal(&path, &file, entries, plan.longest_silence / BEATS, &job)
                .inspect_err(|_| cancel.cancel())
                .context(action)
        });
        let run =
            || element.prepare(bundled, &cancel).and_then(|new| element.run_tasks(job.get_or_init(|| new)));
        // Without a last entry, the writer would give signs of life for ever.
        let ran = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(Error::Failed("streamrun crashed there".into())));
        let _ = element.journal.send(ran.unwrap_or_else(Entry::Unfit));
        join(writer)
    });
    // A task that began just as the folder was removed has made it again.
    if folder.plan().try_exists().is_ok_and(|is_there| !is_there) {
        let _ = remove_all(&folder.0);
    }
    ended
}

impl Element<'_> {
    fn prepare(&self, bundled: Bundled, cancel: &CancellationToken) -> Result<JobContext> {
        let (plan, journal, node) = (self.plan, self.journal.clone(), self.node.clone());
        let dir = &plan.job.paths.dir;
        if !dir.is_dir() {
            return Err(Error::refused(format!(
                "the job's folder {} is not there; start the job on a file system that the nodes share",
                dir.display()
            )));
        }
        let observer = Arc::new(move |_: &JobLabel, event: &Event| {
            let mut event = event.clone();
            if let Event::TaskFailed { error, .. } = &mut event {
                name_node(error, &node);
            }
            let _ = journal.send(Entry::Event(event));
        });
        let settings = Arc::new(Settings::new(plan.job.clone())?);
        let reading = Reading { stores: settings.stores().into(), settings, stdin: None };
        let work_dir = self.folder.batch(self.batch);
        let site = Site { maps: plan.maps, input_schema: plan.input_schema, work_dir, is_node: true };
        let (budget, events) =
            (Budget::new(Some(1), Some(plan.memory)), Emitter::new(plan.label.clone(), observer));
        let workshop = plan.resume.as_ref().map(|(shelf, observes)| Workshop::on_node(shelf, *observes));
        let reuse = workshop.map(|workshop| Reuse::new(workshop.into(), false));
        JobContext::new(Resources { budget, cancel: cancel.clone(), events, bundled, reuse }, reading, site)
    }

    /// Returns the journal's last entry. An error is the element's own, and no task's.
    fn run_tasks(&self, job: &JobContext) -> Result<Entry> {
        let orders = self.folder.read_orders(self.batch)?;
        let (queue, name) = (self.folder.queue(orders.phase), element_name(self.batch, self.place));
        let mut taker = Taker::new(&queue, name, &self.node, self.place, orders.elements)?;
        let (runs, mut failures_in_a_row) = (queue.runs()?, 0);
        while let Some((offer, number)) = taker.take()? {
            let mut work = taker.read(offer)?;
            if let TaskInput::Partition(part, input) = &mut work.input {
                *input = job.shared_runs.input(&runs, part.0 as u32, input.keys.clone(), false)?;
            }
            let (attempt, means) = (work.attempt(number), Means { threads: 1, worker: None, board: None });
            let entry = match run_attempt(job, &work.into(), number, &means, Instant::now()) {
                Ok(outcome) => Entry::Done(offer, outcome.into()),
                Err(error) if may_retry(job, attempt, &error) => Entry::Retry(offer),
                Err(mut error) => {
                    name_node(&mut error, &self.node);
                    return Ok(Entry::Failed(error));
                }
            };
            failures_in_a_row = if matches!(entry, Entry::Retry(_)) { failures_in_a_row + 1 } else { 0 };
            self.journal.send(entry).map_err(|_| Error::Cancelled)?;
            if failures_in_a_row == MOST_FAILURES_IN_A_ROW {
                return Err(Error::Failed(format!("{failures_in_a_row} tasks in a row failed there")));
            }
        }
        Ok(Entry::Left)
    }
}

fn name_node(error: &mut Error, node: &str) {
    match error {
        Error::Stage(failure) if failure.input.is_empty() => failure.hints.push(format!("it ran on {node}")),
        Error::Stage(failure) => failure.input += &format!(", on {node}"),
        Error::Failed(cause) | Error::Refused(cause) => *cause = format!("on {node}: {cause}"),
        _ => {}
    }
}

/// Writes the entries, or a sign of life after a `beat` without any. The runs and kept work that they stand for go first.
/// Fails once the journal has been removed, which is how an element learns that it is no longer wanted.
fn keep_journal(
    path: &Path,
    journal: &File,
    entries: Receiver<Entry>,
    beat: Duration,
    job: &OnceLock<JobContext>,
) -> io::Result<()> {
    let shelve = || {
        if let Some(keeper) = job.get().and_then(|job| job.keeper.as_ref()) {
            keeper.shelve(SETTLING);
        }
    };
    let began = Instant::now();
    let (mut looked, mut wrote) = (began, began);
    loop {
        let pause = (began.elapsed() / 10).clamp(LOOK_AT_JOURNAL[0], LOOK_AT_JOURNAL[1]).min(beat);
        let mut waiting = match entries.recv_timeout(pause) {
            Ok(entry) => vec![entry],
            Err(RecvTimeoutError::Timeout) => {
                Vec::from_iter((wrote.elapsed() >= beat).then_some(Entry::Alive))
            }
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        if looked.elapsed() >= pause {
            path.metadata()?;
            looked = Instant::now();
        }
        if waiting.is_empty() {
            shelve();
            continue;
        }
        waiting.extend(entries.try_iter().take(WAITING_ENTRIES));
        thread::sleep(if waiting.iter().any(Entry::is_failure) { SETTLING_AFTER_FAILURE } else { SETTLING });
        shelve();
        job.get().map_or(Ok(()), |job| job.shared_runs.publish())?;
        journal::append(journal, &waiting)?;
        wrote = Instant::now();
        if waiting.iter().any(Entry::is_last) {
            return Ok(());
        }
    }
}
