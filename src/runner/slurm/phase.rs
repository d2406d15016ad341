//! The coordinator's side of a job on Slurm: sharing its input, and accepting what the nodes made.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::mpsc::unbounded_channel;

use super::Slurm;
use super::driver::Driver;
use super::folder::{Folder, NodePlan};
use crate::engine::plan::InputFile;
use crate::engine::task::{JobContext, Work};
use crate::job::Resolved;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::Event;
use crate::runner::Engine;
use crate::runner::coordinator::{Accept, Add, Tasks};
use crate::runner::engine::blocking;
use crate::storage::{Location, OwnedDir, is_scratch};

/// One job's use of Slurm. Dropping it removes the work folder.
pub struct Cluster {
    pub(super) slurm: Slurm,
    pub(super) folder: Folder,
    /// The most elements in a batch.
    pub width: usize,
    batches: AtomicUsize,
    _owned: OwnedDir,
}

impl Cluster {
    pub fn new(slurm: &Slurm, engine: &Engine, job: &JobContext, maps: Option<usize>) -> Result<Self> {
        let width = slurm.width()?;
        let (settings, dir) = (&job.settings, &job.settings.paths.dir);
        let beside_output = settings.output.as_ref().and_then(|output| output.as_local()?.parent());
        let plan = NodePlan {
            job: Resolved::clone(settings),
            label: job.events.label.clone(),
            maps,
            input_schema: job.input_schema,
            memory: job.budget.memory() as u64,
        };
        // A flow keeps its own outputs under $TMPDIR, which is seldom shared.
        let beside_output = beside_output.filter(|parent| !is_scratch(parent));
        let parent = slurm.work_dir.as_deref().or(beside_output).unwrap_or(dir);
        let (owned, folder) = Folder::create(parent, &plan, &engine.own_program()?)?;
        Ok(Self { slurm: slurm.clone(), folder, width, batches: 0.into(), _owned: owned })
    }

    pub(super) fn next_batch(&self) -> usize {
        self.batches.fetch_add(1, Relaxed)
    }

    pub(super) fn unseen(&self, evidence: &str) -> Error {
        Error::refused(format!(
            "the nodes cannot see the work folder {} ({evidence}); \
             name a folder on a file system that they share with -workDir",
            self.folder.0.display()
        ))
    }

    /// As `local::run_tasks`.
    pub async fn run_tasks(
        self: &Arc<Self>,
        job: &Arc<JobContext>,
        tasks: Tasks,
        accept: Accept,
        add: Add<'_>,
    ) -> Result<()> {
        let (sender, mut finished) = unbounded_channel();
        let (cluster, driven) = (self.clone(), job.clone());
        let drive = blocking(move || {
            let shared = tasks.work.map(|work| cluster.share_input(&driven, work?));
            let frames = cluster.folder.write_tasks(tasks.phase, shared)?;
            Driver::new(&cluster, &driven, tasks.phase, sender).run(frames)
        });
        let collect = async {
            let (mut unprinted, mut turn) = (BTreeMap::new(), 0);
            while let Some((attempt, mut outcome)) = finished.recv().await {
                job.events.emit(Event::TaskFinished { attempt, report: outcome.report.clone() });
                let folder = outcome.folder.take().map(PathBuf::from);
                add(attempt.task, outcome)?;
                let mut ready = Vec::from_iter(folder.map(|folder| (attempt.task, folder)));
                if job.stdout.is_some() && job.writes_parts(attempt.phase) {
                    unprinted.extend(ready.drain(..));
                    while let Some(next) = unprinted.remove_entry(&turn) {
                        ready.push(next);
                        turn += 1;
                    }
                }
                for (_, folder) in ready {
                    let (job, accept) = (job.clone(), accept.clone());
                    blocking(move || {
                        if let Some(stdout) = &job.stdout {
                            stdout.print_parts(&folder)?;
                        }
                        accept(&folder)
                    })
                    .await?;
                }
            }
            Ok(())
        };
        let drive = async { drive.await.inspect_err(|_| job.cancel.cancel()) };
        let collect = async { collect.await.inspect_err(|_| job.cancel.cancel()) };
        let (driven, collected) = tokio::join!(drive, collect);
        match driven {
            Err(Error::Cancelled) => collected.and(driven),
            _ => driven.and(collected),
        }
    }

    /// Copies into the work folder the inputs that only this host can read.
    fn share_input(&self, job: &JobContext, mut work: Work) -> Result<Work> {
        let Work::Map(splits) = &mut work else { return Ok(work) };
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
            let copy = self.folder.0.join(format!("input-{}", &digest[..32]));
            if !copy.exists() {
                let source = piece.file.open(&job.stores, job.stdin.as_ref());
                source
                    .and_then(|source| io::copy(&mut source.open(0..u64::MAX)?, &mut File::create(&copy)?))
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
        let _ = fs::remove_file(self.folder.plan());
    }
}
