//! One job's use of Slurm: its work folder, and the files that the nodes can get only from there.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::driver::{Driver, Submitter};
use super::folder::{Folder, NodePlan};
use super::options::Slurm;
use crate::engine::plan::InputFile;
use crate::engine::{Crew, Deliveries, JobContext, TaskInput, Tasks, Work, blocking};
use crate::job::Resolved;
use crate::messages::error::{Context, Result};
use crate::resume::Store;
use crate::storage::{Location, OwnedDir, create_private, is_scratch};

/// Dropping it removes the work folder.
pub struct Cluster {
    submitter: Submitter,
    _owned: OwnedDir,
}

impl Crew for Arc<Cluster> {
    fn width(&self) -> usize {
        self.submitter.width
    }

    fn is_local(&self) -> bool {
        false
    }

    async fn run(&self, job: &Arc<JobContext>, tasks: Tasks, deliveries: Deliveries) -> Result<()> {
        let (cluster, job) = (self.clone(), job.clone());
        blocking(move || {
            cluster.submitter.folder.write_runs(&tasks.shared_runs)?;
            let shared = tasks.work.map(|work| cluster.share_input(&job, work?));
            let frames = cluster.submitter.folder.write_tasks(tasks.phase, shared)?;
            Driver::new(&cluster.submitter, &job, tasks.phase, deliveries).run(frames)
        })
        .await
    }
}

impl Cluster {
    pub fn new(slurm: Slurm, job: &JobContext, program: &Path) -> Result<Self> {
        let settings = &job.settings;
        let width = slurm.width()?.min(settings.most_workers.unwrap_or(usize::MAX));
        // A flow keeps its own outputs under $TMPDIR, which is seldom shared.
        let beside_output = settings
            .output
            .as_ref()
            .and_then(|output| output.as_local()?.parent())
            .filter(|parent| !is_scratch(parent));
        let parent = slurm.work_dir.as_deref().or(beside_output).unwrap_or(&settings.paths.dir);
        let (owned, folder) = Folder::create(parent, &job.events.label.id, program)?;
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
        folder.write_plan(&NodePlan {
            job: resolved,
            label: job.events.label.clone(),
            maps: job.site.maps,
            input_schema: job.site.input_schema,
            memory: job.budget.memory() as u64,
            observes: job.keeper.as_ref().map(|keeper| keeper.workshop.observes),
        })?;
        let shelf = job.keeper.as_ref().and_then(|_| Store::open(&folder.shelf(), Some(u64::MAX)).ok());
        Ok(Self { submitter: Submitter { slurm, folder, width, batches: 0.into(), shelf }, _owned: owned })
    }

    /// Copies into the work folder the inputs that only this host can read.
    fn share_input(&self, job: &JobContext, mut work: Work) -> Result<Work> {
        if let Some((Ok(store), shelf)) =
            job.keeper.as_ref().map(|keeper| &keeper.workshop.store).zip(self.submitter.shelf.as_ref())
        {
            for blob in work.kept.values().flatten().flat_map(|range| range.blobs()) {
                // A node runs the task if this is missing.
                let _ = shelf.copy_from(store, blob);
            }
        }
        let TaskInput::Splits(splits) = &mut work.input else { return Ok(work) };
        for piece in splits.iter_mut().flat_map(|split| &mut split.pieces) {
            let private = match &piece.file {
                InputFile::Stdin => Path::new("stdin"),
                InputFile::Saved { copy, .. } => copy.path(),
                InputFile::Stored(location, _) if location.as_local().is_some_and(is_scratch) => {
                    location.path()
                }
                InputFile::Stored(..) => continue,
            };
            let digest = blake3::hash(private.as_os_str().as_encoded_bytes()).to_hex();
            let copy = self.submitter.folder.0.join(format!("input-{}", &digest[..32]));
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
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // First, so that any element that still runs stops writing.
        let _ = fs::remove_file(self.submitter.folder.plan());
    }
}
