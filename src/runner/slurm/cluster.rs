//! One job's use of Slurm: its work folder, and the files that the nodes can get only from there.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::backlog::Backlog;
use super::driver::Driver;
use super::folder::{Folder, NodePlan};
use super::options::Slurm;
use super::outage::{Outage, Refusal};
use super::submitter::Submitter;
use crate::engine::plan::InputFile;
use crate::engine::{Crew, Deliveries, JobContext, Shelf, TaskInput, Tasks, Work, blocking};
use crate::job::Resolved;
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Location, OwnedDir, create_private, is_scratch};
use crate::sys::sync::lock;

/// An element is frozen after `mapreduce.task.timeout` of silence, within these bounds.
const LONGEST_SILENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(600)];

/// Dropping it removes the work folder.
pub struct Cluster {
    submitter: Mutex<Submitter>,
    width: usize,
    _owned: OwnedDir,
}

impl Crew for Arc<Cluster> {
    fn width(&self) -> usize {
        self.width
    }

    fn is_local(&self) -> bool {
        false
    }

    async fn run(&self, job: &Arc<JobContext>, tasks: Tasks, deliveries: Deliveries) -> Result<()> {
        let (cluster, job) = (self.clone(), job.clone());
        blocking(move || {
            let submitter = &mut *lock(&cluster.submitter);
            let queue = submitter.folder.queue(tasks.phase);
            let shared = tasks.work.map(|work| share_input(submitter, &job, work?));
            let numbers = queue.fill(shared, &tasks.shared_runs)?;
            if let Some((ledger, shelf)) = job.ledger().zip(submitter.shelf.as_ref()) {
                ledger.leave_expectations(&shelf.store, tasks.phase);
            }
            Driver::new(submitter, &job, tasks.phase, Backlog::new(queue, numbers), deliveries).run()
        })
        .await
    }
}

impl Cluster {
    pub fn new(slurm: Slurm, job: &JobContext, program: &Path) -> Result<Self> {
        let settings = &job.settings;
        let width = ask_for_width(&slurm, job)?.min(settings.most_workers.unwrap_or(usize::MAX));
        let owned =
            slurm.hidden_folder(settings.output.as_ref(), &settings.paths.dir, &job.events.label.id)?;
        let folder = Folder::equip(owned.path(), program)?;
        let mut resolved = Resolved::clone(settings);
        // A node starts in the work folder.
        resolved.job.dir = Some(settings.paths.dir.clone().into());
        for (index, shipment) in resolved.shipments.iter_mut().enumerate() {
            let snapshot = folder.0.join(format!("shipped-{index}"));
            shipment
                .copy_to(&snapshot, &job.reading.stores, &settings.streams)
                .context(|| format!("cannot ship {}", shipment.source))?;
            shipment.snapshot = Some(snapshot.into());
        }
        let shelf =
            job.ledger().and_then(|ledger| Shelf::create(ledger, folder.0.parent()?, &job.events.label.id));
        let observes = job.keeper.as_ref().is_some_and(|keeper| keeper.workshop.observes);
        let longest_silence =
            settings.timeout.unwrap_or(Duration::MAX).clamp(LONGEST_SILENCE[0], LONGEST_SILENCE[1]);
        folder.write_plan(&NodePlan {
            job: resolved,
            label: job.events.label.clone(),
            maps: job.site.maps,
            input_schema: job.site.input_schema,
            memory: job.budget.memory() as u64,
            resume: shelf.as_ref().map(|shelf| (shelf.path().into(), observes)),
            longest_silence,
        })?;
        let (batches, was_accepted, bad_nodes) = Default::default();
        let submitter =
            Submitter { shelf, slurm, folder, longest_silence, width, batches, was_accepted, bad_nodes };
        Ok(Self { submitter: submitter.into(), width, _owned: owned })
    }
}

fn ask_for_width(slurm: &Slurm, job: &JobContext) -> Result<usize> {
    let mut outage = Outage::default();
    loop {
        match slurm.width() {
            Err(error) if Refusal::of(&error) == Refusal::Passing && !outage.is_too_long() => {
                outage.note(&error, &job.events);
            }
            answer => return answer,
        }
        while !outage.allows_a_try() {
            if job.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Copies into the work folder the inputs that only this host can read.
fn share_input(submitter: &Submitter, job: &JobContext, mut work: Work) -> Result<Work> {
    if let Some((Ok(store), shelf)) =
        job.keeper.as_ref().map(|keeper| &keeper.workshop.store).zip(submitter.shelf.as_ref())
    {
        for blob in work.kept.values().flatten().flat_map(|range| range.blobs()) {
            // A node runs the task if this is missing.
            let _ = shelf.store.copy_from(store, blob);
        }
    }
    let TaskInput::Splits(splits) = &mut work.input else { return Ok(work) };
    for piece in splits.iter_mut().flat_map(|split| &mut split.pieces) {
        let private = match &piece.file {
            InputFile::Stdin => Path::new("stdin"),
            InputFile::Saved { copy, .. } => copy.path(),
            InputFile::Stored(location, _) if location.as_local().is_some_and(is_scratch) => location.path(),
            InputFile::Stored(..) => continue,
        };
        let digest = blake3::hash(private.as_os_str().as_encoded_bytes()).to_hex();
        let copy = submitter.folder.0.join(format!("input-{}", &digest[..32]));
        if !copy.try_exists()? {
            let source = job.reading.open(&piece.file);
            source
                .and_then(|source| {
                    io::copy(&mut source.open(0..u64::MAX)?, &mut create_private(&copy)?)?;
                    source.check_unchanged()
                })
                .context(|| {
                    format!("cannot copy {} to the work folder", piece.file.show(&job.settings.paths))
                })?;
        }
        piece.file = InputFile::Saved { name: piece.file.name().cloned(), copy: Location::local(copy) };
    }
    Ok(work)
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // First, so that an element that starts now does nothing.
        let _ = fs::remove_file(lock(&self.submitter).folder.plan());
    }
}
