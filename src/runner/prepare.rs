//! All that happens before the first task: checks, splits, shipped files and the staged output.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Engine;
use crate::engine::commit::Staging;
use crate::engine::plan::{InputFile, Piece, Split, split_files};
use crate::engine::shuffle::RunStore;
use crate::engine::task::JobContext;
use crate::format::kind::{Kind, Schema};
use crate::job::Inputs;
use crate::job::list_inputs;
use crate::job::{Order, Partitioner, Settings};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::Emitter;
use crate::stage::Launcher;
use crate::storage::{self, Location, Stdin, Stores};

pub enum Splits {
    Known(Vec<Split>),
    /// They are cut from stdin as it arrives.
    Piped,
}

/// A job that has passed its checks.
pub struct Plan {
    pub settings: Arc<Settings>,
    pub inputs: Inputs,
    pub splits: Splits,
    pub input_schema: Schema,
    pub stores: Arc<Stores>,
    pub stdin: Option<Arc<Stdin>>,
    /// None for a plan that is only to be looked at.
    pub(super) staging: Option<Staging>,
}

impl Plan {
    /// If the job `will_run`, its output is staged and its streams are read.
    pub(super) fn new(engine: &Engine, settings: Arc<Settings>, will_run: bool) -> Result<Self> {
        if will_run {
            storage::sweep();
        }
        let stores = Arc::new(settings.stores());
        let inputs = list_inputs(&settings, &stores)?;
        Staging::check(&settings, &inputs, &stores)?;
        let staging = will_run.then(|| Staging::begin(&settings, &stores)).transpose()?;
        let stdin = (settings.job.input.is_empty() && will_run).then(|| Stdin::open(engine.cancel.clone()));
        let stdin = stdin.transpose()?.map(Arc::new);

        let mut files =
            Vec::from_iter(stdin.as_ref().and_then(|stdin| Some((InputFile::Stdin, stdin.length()?))));
        for (index, file) in inputs.files.iter().enumerate() {
            files.push(match (&staging, file.is_stream) {
                (Some(staging), true) => {
                    save_stream(engine, &file.location, &staging.work_dir().join(format!("input-{index}")))?
                }
                (None, true) => continue,
                (_, false) => (
                    InputFile::Stored(
                        file.location.clone(),
                        file.stamp()
                            .context(|| format!("cannot read {}", settings.paths.show(&file.location)))?,
                    ),
                    file.length,
                ),
            });
        }
        let is_piped = settings.job.input.is_empty() && files.is_empty();
        let (known, schema) = split_files(&settings, files, &|file| file.open(&stores, stdin.as_ref()))?;
        let (splits, schema) = match &stdin {
            Some(stdin) if is_piped => plan_pipe(&settings, stdin).context(|| "cannot read stdin".into())?,
            None if is_piped => (Splits::Piped, Schema::TEXT),
            _ => (Splits::Known(known), schema.unwrap_or(Schema::TEXT)),
        };
        check_types(&settings, settings.map.output(schema))?;
        Ok(Self { settings, inputs, splits, input_schema: schema, stores, stdin, staging })
    }
}

/// A pipe that is named with `-input` can be read only once, so it is saved first.
fn save_stream(engine: &Engine, stream: &Location, copy: &Path) -> Result<(InputFile, u64)> {
    let save = || {
        // A plain open would wait for a writer, deaf to Ctrl-C.
        let pipe = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(stream.path())?;
        Ok::<_, io::Error>(
            Stdin::copying(pipe, File::create(copy)?, engine.cancel.clone()).fill_to(u64::MAX)?,
        )
    };
    let length = save().context(|| format!("cannot read {stream}"))?;
    Ok((InputFile::Saved { name: Some(stream.clone()), copy: Location::local(copy) }, length))
}

fn plan_pipe(settings: &Settings, stdin: &Arc<Stdin>) -> io::Result<(Splits, Schema)> {
    let schema = settings.reader.schema(&**stdin)?;
    if !settings.combine_files && settings.reader.splits_anywhere(&**stdin, settings.split_size)? {
        return Ok((Splits::Piped, schema));
    }
    let ranges = settings.reader.splits(&**stdin, None, stdin.fill_to(u64::MAX)?, settings.split_size)?;
    let splits = ranges
        .into_iter()
        .enumerate()
        .map(|(index, range)| Split { index, pieces: vec![Piece { file: InputFile::Stdin, range }] });
    Ok((Splits::Known(splits.collect()), schema))
}

/// Refuses steps that cannot take the types that the mapper gives.
fn check_types(settings: &Settings, mapped: Schema) -> Result<()> {
    let is_binary = |kind| matches!(kind, Kind::Bytes | Kind::Typed);
    let differs = |one, other| one != other && (is_binary(one) || is_binary(other));
    let by_fields =
        matches!(settings.order, Order::Fields(_)) || matches!(settings.partitioner, Partitioner::Fields(_));
    if settings.reducers > 0 && by_fields && is_binary(mapped.key) {
        return Err(Error::refused(
            "KeyFieldBasedComparator and KeyFieldBasedPartitioner need text keys, and this job's are binary",
        ));
    }
    match settings.combine.as_ref().map(|chain| chain.output(mapped)) {
        Some(combined) if differs(combined.key, mapped.key) || differs(combined.value, mapped.value) => {
            Err(Error::refused(
                "the combiner must write what the mapper writes; set stream.reduce.output to match stream.map.output",
            ))
        }
        _ => Ok(()),
    }
}

/// What a process needs, beside the job itself, to run the job's tasks.
pub struct Surroundings {
    pub maps: Option<usize>,
    pub input_schema: Schema,
    /// Where attempts make their folders.
    pub work_dir: PathBuf,
    /// Where runs go if other hosts are to read them.
    pub shared_runs: Option<PathBuf>,
}

/// Ships the job's files and finds its programs. Stdin and stdout are left for the caller to fill in.
pub fn context(
    engine: &Engine,
    settings: Arc<Settings>,
    stores: Arc<Stores>,
    events: Emitter,
    around: Surroundings,
) -> Result<JobContext> {
    let properties = settings.exported(&events.label.id, around.maps);
    let has_marks = matches!(settings.partitioner, Partitioner::Range);
    Ok(JobContext {
        launcher: Launcher::new(settings.clone(), &properties, &stores, &engine.bundled)?,
        runs: RunStore::new(engine.budget.clone(), around.shared_runs, has_marks),
        cancel: engine.cancel.clone(),
        budget: engine.budget.clone(),
        input_schema: around.input_schema,
        work_dir: around.work_dir,
        stdin: None,
        stdout: None,
        settings,
        stores,
        events,
    })
}
