//! What the tasks of one job share within one process.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::commit::{OrderedStdout, Part, PartFiles, PartId};
use super::plan::Reading;
use super::reuse::{Keeper, Ledger};
use super::shuffle::{Budget, GroupCutter, Indexing, Keying, Packing, RunStore, SharedRuns};
use crate::format::kind::Schema;
use crate::job::{Cutting, Partitioner, Settings};
use crate::messages::error::Result;
use crate::messages::events::{Emitter, Phase};
use crate::resume::Reuse;
use crate::stage::{Bundled, Launcher};

/// What a job gets from the process that runs it.
#[derive(Clone)]
pub struct Resources {
    pub budget: Arc<Budget>,
    pub cancel: CancellationToken,
    pub events: Emitter,
    pub bundled: Bundled,
    /// Under `-resume`.
    pub reuse: Option<Arc<Reuse>>,
}

/// What a process must know of a job's plan to run its tasks.
pub struct Site {
    pub maps: Option<usize>,
    /// The types of the first input file's records.
    pub input_schema: Schema,
    /// Where attempts leave their files.
    pub work_dir: PathBuf,
    /// The coordinator is another process, which can be handed nothing but files.
    pub is_node: bool,
}

pub struct JobContext {
    pub settings: Arc<Settings>,
    pub events: Emitter,
    pub cancel: CancellationToken,
    pub budget: Arc<Budget>,
    pub reading: Reading,
    pub launcher: Launcher,
    pub runs: RunStore,
    pub shared_runs: SharedRuns,
    pub site: Site,
    pub keeper: Option<Keeper>,

    /// If set, parts are printed.
    pub stdout: Option<Arc<OrderedStdout>>,
    ranges: AtomicU32,
}

impl JobContext {
    /// Ships the job's files and finds its programs.
    pub fn new(resources: Resources, reading: Reading, site: Site) -> Result<Self> {
        let Resources { budget, cancel, events, bundled, reuse } = resources;
        let settings = reading.settings.clone();
        reading.stores.watcher.give_up_on(&cancel);
        reading.stores.watcher.report_to(&events);
        let properties = settings.exported(&events.label.id, site.maps);
        let cutting = settings.cutting(Phase::Reduce);
        let has_signposts = matches!(settings.partitioner, Partitioner::Range);
        let indexing = Indexing { has_marks: cutting != Cutting::Never && !site.is_node, has_signposts };
        let of_shared = Indexing { has_marks: cutting == Cutting::Stated, has_signposts };
        let packing = settings.map_output_codec.map(Packing::like);
        let partitions = Keying::new(&settings, settings.map.output(site.input_schema).key).partitions;
        // A node's budget is the submitter's, and may be far more than the node gives it.
        let most_in_memory = if site.is_node { budget.share() } else { usize::MAX };
        let prints = settings.output.is_none() && !site.is_node;
        Ok(Self {
            launcher: Launcher::new(settings.clone(), &properties, &reading.stores, &bundled)?,
            runs: RunStore::new(budget.clone(), packing, indexing).holding(most_in_memory),
            shared_runs: SharedRuns::new(packing, of_shared, partitions),
            stdout: prints
                .then(|| OrderedStdout::new(cancel.clone(), events.clone()))
                .transpose()?
                .map(Arc::new),
            keeper: reuse.map(|reuse| Keeper::new(reuse, &settings, &events, &bundled, site.is_node)),
            ranges: 0.into(),
            settings,
            events,
            cancel,
            budget,
            reading,
            site,
        })
    }

    /// Under `-resume`, in the process that submitted the job.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.keeper.as_ref()?.ledger.as_ref()
    }

    /// How many of its tasks may run at once in this process.
    pub fn workers(&self) -> usize {
        self.budget.workers().min(self.settings.most_workers.unwrap_or(usize::MAX))
    }

    /// How many parts it writes, unless that depends on a pipe.
    pub fn parts(&self) -> Option<usize> {
        if self.settings.reducers > 0 { Some(self.settings.reducers) } else { self.site.maps }
    }

    pub fn map_output_schema(&self) -> Schema {
        self.settings.map.output(self.site.input_schema)
    }

    /// The types of the records in its parts.
    pub fn output_schema(&self) -> Schema {
        let mapped = self.map_output_schema();
        if self.settings.reducers == 0 { mapped } else { self.settings.reduce.output(mapped) }
    }

    /// Starts a part, in a folder of its own unless it is printed.
    pub fn open_part(&self, id: PartId, folder: PathBuf, threads: usize) -> Result<Part> {
        let files = PartFiles::new(self.settings.clone(), id, folder, threads, self.budget.sort_buffer(true));
        Part::open(files, self.output_schema(), self.stdout.as_ref())
    }

    /// A number that no other range has.
    pub fn next_range(&self) -> u32 {
        self.ranges.fetch_add(1, Relaxed) + 1
    }

    pub fn group_cutter(&self) -> Option<GroupCutter<'_>> {
        let groups = self.settings.groups.as_ref().ok()?;
        Some(GroupCutter { groups, order: &self.settings.order, kind: self.map_output_schema().key })
    }
}
