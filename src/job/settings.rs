//! What a job's flags and properties mean, checked before anything runs.

use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use super::chains::{Chain, Decoding, Link};
use super::classes::{self, Order, Partitioner};
use super::flags::{Job, Parallel};
use super::parallel::{self, Cutting, Groups};
use super::part_names::PartNames;
use super::properties::Properties;
use super::resolved::Resolved;
use super::tables;
use crate::format::codec::Codec;
use crate::format::input::{InputFormat, Reader};
use crate::format::kind::{Kind, Schema};
use crate::format::marks;
use crate::format::output::OutputFormat;
use crate::messages::error::{Error, Result};
use crate::messages::events::{Attempt, Phase};
use crate::storage::{Location, Stores};

const LEAST_SPLIT_SIZE: &str = "mapreduce.input.fileinputformat.split.minsize";
const MAX_REDUCERS: usize = 1_000_000;
const DEFAULT_MAX_RECORD: u64 = 256 << 20;
/// The sort buffer holds a record and its sort key at 32-bit offsets.
const HIGHEST_MAX_RECORD: u64 = 1 << 30;

/// A resolved job, whose fields it passes on, with all that follows from it. Working that out reads nothing.
#[derive(Clone, Debug)]
pub struct Settings {
    resolved: Resolved,
    /// What the user should hear before the job runs.
    pub warnings: Vec<String>,

    pub reader: Reader,
    pub split_size: u64,
    pub least_split_size: u64,
    /// How many mappers the job asks for, if several.
    pub wanted_maps: Option<u64>,
    /// Small files share a split.
    pub combine_files: bool,

    pub decoder: Option<Chain>,
    pub map: Chain,
    pub combine: Option<Chain>,
    pub reduce: Chain,
    /// Zero for a map-only job.
    pub reducers: usize,
    pub order: Order,
    pub partitioner: Partitioner,
    /// If sorted runs are to be compressed on disk.
    pub map_output_codec: Option<Codec>,

    /// None for stdout.
    pub output: Option<Location>,
    pub output_format: OutputFormat,
    pub output_codec: Option<Codec>,
    pub part_names: PartNames,
    pub marks_success: bool,
    pub syncs_output: bool,
    /// What `-parallel` or its property states.
    pub parallel: Parallel,
    /// The seed of cuts that are made for no reason, as a test.
    pub random_cuts: Option<u64>,
    pub map_cutting: Cutting,
    pub reduce_cutting: Cutting,
    /// Where a reducer's input may be cut, or why it may be cut nowhere.
    pub groups: Result<Groups, &'static str>,
    pub map_attempts: u32,
    pub reduce_attempts: u32,
    pub timeout: Option<Duration>,
    pub exit_status_matters: bool,
    pub may_stop_early: bool,
    pub max_counters: usize,
}

impl Deref for Settings {
    type Target = Resolved;

    fn deref(&self) -> &Resolved {
        &self.resolved
    }
}

impl Settings {
    pub fn of(job: &Job) -> Result<Self> {
        Self::new(Resolved::of(job)?)
    }

    pub fn new(resolved: Resolved) -> Result<Self> {
        let Resolved { job, properties, paths, variation, .. } = &resolved;
        let mut warnings = properties.vet()?;
        let reducers = properties.number("mapreduce.job.reduces")?.unwrap_or(1);
        let input = classes::input(job, properties)?;
        // Hadoop's default would make keys of the lines' offsets, which nobody who uses these flags wants.
        let wants_lines =
            matches!(input.format, InputFormat::Table(_)) || job.sort_by.is_some() || job.keeps_lines();
        let map = Chain::map(
            job,
            properties,
            input.hides_keys,
            (input.hides_keys && wants_lines).then_some("NONE"),
        )?;
        let (combine, reduce) = Chain::combine_and_reduce(job, properties)?;
        let last = if reducers > 0 && !reduce.links.is_empty() { &reduce } else { &map };
        let (output_format, output_codec) = classes::output(job, properties, last)?;
        tables::check_flags(job, &input.format, &output_format)?;
        let attempts = |name| Ok::<_, Error>(properties.number(name)?.unwrap_or(1).clamp(1, Attempt::MOST));
        let order = classes::order(properties, &mut warnings)?;
        let partitioner = classes::partitioner(job, properties, reducers, &mut warnings)?;
        let combine = combine.filter(|_| reducers > 0 && variation.combiner_rounds != Some(0));
        let stated = parallel::stated(job, properties)?;
        let wanted_maps = properties.number::<i64>("mapreduce.job.maps")?;
        let combine_files = input.combined || job.join_files;
        let mut settings = Self {
            reader: Reader {
                format: input.format,
                skip_header: job.skip_header.unwrap_or(0),
                skip_from_length: properties.number("mapreduce.input.linerecordreader.line.maxlength")?,
                max_record: job.max_record.unwrap_or(DEFAULT_MAX_RECORD) as usize,
                is_verbatim: false,
                heeds_marks: properties.is_on(marks::PROPERTY),
                is_decoded: job.decode.is_some(),
                needs_offsets: map.reads_keys(Schema { key: Kind::Long, value: Kind::Text }),
            },
            split_size: job.split_size.map_or_else(|| split_size(properties, combine_files), Ok)?,
            least_split_size: properties.size(LEAST_SPLIT_SIZE)?.unwrap_or(1),
            wanted_maps: wanted_maps.filter(|maps| *maps > 1 && !combine_files).map(i64::unsigned_abs),
            combine_files,
            parallel: stated,
            random_cuts: properties.number("streamrun.parallel.random.cuts")?,
            map_cutting: Cutting::of_map(stated, &map, combine.as_ref(), &partitioner),
            reduce_cutting: Cutting::of_reduce(stated, &reduce),
            groups: Groups::of(&map.decoding, &order, &partitioner),
            decoder: job.decode.as_ref().map(Chain::decoder),
            map,
            combine,
            reduce,
            reducers,
            order,
            partitioner,
            map_output_codec: map_output_codec(properties),
            output: job.output.as_ref().map(|path| paths.locate(path.as_bytes())).transpose()?,
            output_format,
            output_codec,
            part_names: job.part_names.clone().unwrap_or_default(),
            marks_success: properties.is_on("mapreduce.fileoutputcommitter.marksuccessfuljobs"),
            syncs_output: properties.parsed("streamrun.output.sync", sync_choice)?.unwrap_or(true),
            map_attempts: attempts("mapreduce.map.maxattempts")?,
            reduce_attempts: attempts("mapreduce.reduce.maxattempts")?,
            timeout: properties
                .number::<i64>("mapreduce.task.timeout")?
                .filter(|millis| *millis > 0)
                .map(|millis| Duration::from_millis(millis as u64)),
            exit_status_matters: properties.is_on("stream.non.zero.exit.is.failure"),
            max_counters: properties.number("mapreduce.job.counters.max")?.unwrap_or(usize::MAX),
            may_stop_early: properties.is_on("streamrun.stage.may.stop.early"),
            resolved,
            warnings,
        };
        settings.refuse_contradictions()?;
        settings.warnings.extend(settings.fields_beyond_the_key());
        Ok(settings)
    }

    /// The settings of a job that differs from this one by `change`.
    pub fn varied(&self, change: impl FnOnce(&mut Resolved)) -> Result<Self> {
        let mut resolved = self.resolved.clone();
        change(&mut resolved);
        Self::new(resolved)
    }

    /// For a flow's job that is about to start: what it ships may have been made by the jobs before it.
    pub fn ready(&self) -> Result<Self> {
        let shipments = self.find_shipments()?;
        self.varied(|resolved| resolved.shipments = shipments)
    }

    /// The stores, as the job's properties set them up.
    pub fn stores(&self) -> Stores {
        Stores::new(self.properties.iter())
    }

    /// The chain that a task of `phase` feeds.
    pub fn chain(&self, phase: Phase) -> &Chain {
        if phase == Phase::Map { &self.map } else { &self.reduce }
    }

    /// All that turns a split or a partition into records.
    pub fn chains(&self, phase: Phase) -> impl Iterator<Item = &Chain> {
        self.decoder.iter().filter(move |_| phase == Phase::Map).chain([self.chain(phase)])
    }

    pub fn has_processes(&self, phase: Phase) -> bool {
        self.chains(phase).flat_map(Chain::processes).next().is_some()
    }

    pub fn cutting(&self, phase: Phase) -> Cutting {
        match phase {
            Phase::Map => self.map_cutting,
            Phase::Reduce if self.groups.is_ok() => self.reduce_cutting,
            Phase::Reduce => Cutting::Never,
        }
    }

    pub fn is_cut_by_request(&self) -> bool {
        self.parallel != Parallel::Neither
    }

    /// How often a task may be tried.
    pub fn attempts(&self, phase: Phase) -> u32 {
        if phase == Phase::Map { self.map_attempts } else { self.reduce_attempts }
    }

    /// Every stage that the job will start as a process.
    pub fn processes(&self) -> impl Iterator<Item = &Link> {
        let partition = match &self.partitioner {
            Partitioner::Program(chain) => Some(chain),
            _ => None,
        };
        let after_map = [partition, self.combine.as_ref(), Some(&self.reduce)].into_iter().flatten();
        self.decoder
            .iter()
            .chain([&self.map])
            .chain(after_map.filter(|_| self.reducers > 0))
            .flat_map(Chain::processes)
    }

    fn refuse_contradictions(&self) -> Result<()> {
        let job = &self.job;
        let keys_are_offsets =
            self.map.links.is_empty() && matches!(self.reader.format, InputFormat::Text { .. });
        let kept = job.keep.as_ref().map(|keep| Location::local(self.paths.dir.join(keep)));
        let cause = if self.reducers > MAX_REDUCERS {
            "the number of reducers is over the limit of 1,000,000"
        } else if job.max_record.is_some_and(|limit| limit > HIGHEST_MAX_RECORD) {
            "-maxRecord is over its limit of 1G"
        } else if self.reducers == 0 && !job.postmapper.is_empty() {
            "-postmapper runs after the reducer, and this job has no reduce tasks; use another -mapper"
        } else if self.reducers == 0 && job.sort_by.is_some() {
            "-sortBy needs the sort, and this job has no reduce tasks"
        } else if self.output.is_none() && job.output_by_key {
            "-outputByKey needs -output"
        } else if self.output.is_none() && job.skip_bad.is_some() {
            "-skipBad needs -output, where it saves the lines that it leaves out"
        } else if kept.zip(self.output.as_ref()).is_some_and(|(kept, output)| kept.is_within(output)) {
            "the -keep folder cannot be in the output, which appears only on success; name another"
        } else if self.properties.given("mapreduce.input.fileinputformat.inputdir").is_some() {
            "mapreduce.input.fileinputformat.inputdir is not supported: name those paths with -input"
        } else if self.properties.given("mapreduce.job.working.dir").is_some() {
            "mapreduce.job.working.dir is not supported: make the job's paths absolute instead"
        } else if keys_are_offsets && self.reducers > 0 && self.reduce.processes().next().is_some() {
            "with no mapper command the keys are byte offsets, which a reducer command cannot take; \
             add -mapper NONE to use each line's first field as its key"
        } else {
            return Ok(());
        };
        Err(Error::refused(cause))
    }

    /// Warns of `-k` ranges that no key can reach, because the key ends before their field.
    fn fields_beyond_the_key(&self) -> Option<String> {
        let Decoding::Fields(cut) = &self.map.decoding else { return None };
        let specs = [
            if let Order::Fields(spec) = &self.order { Some(spec) } else { None },
            if let Partitioner::Fields(spec) = &self.partitioner { spec.as_ref() } else { None },
        ];
        let ranges = specs
            .into_iter()
            .flatten()
            .filter(|spec| spec.separator == cut.separator)
            .flat_map(|spec| &spec.ranges);
        let field = ranges.map(|range| range.start_field).max().filter(|field| *field > cut.key_fields)?;
        (self.reducers > 0 && self.map.is_streamed()).then(|| {
            format!(
                "-k{field} has no effect, since the key ends with field {}; set -D stream.num.map.output.key.fields={field}",
                cut.key_fields
            )
        })
    }
}

/// Anything but a clear no must not pass for one.
fn sync_choice(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "auto" => Ok(true),
        "false" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

/// It cannot change the result, so a codec that is not known stands for the default.
fn map_output_codec(properties: &Properties) -> Option<Codec> {
    let named = properties.text("mapreduce.map.output.compress.codec").unwrap_or_default();
    properties.is_on("mapreduce.map.output.compress").then(|| Codec::from_class(&named).unwrap_or(Codec::Lz4))
}

fn split_size(properties: &Properties, combined: bool) -> Result<u64> {
    let block = match (properties.given("fs.local.block.size"), properties.size("dfs.blocksize")?) {
        (None, Some(block)) => block,
        _ => properties.size("fs.local.block.size")?.unwrap_or(u64::MAX),
    };
    let size = match properties.size("mapreduce.input.fileinputformat.split.maxsize")? {
        Some(most) if combined => most,
        most => block.min(most.unwrap_or(u64::MAX)),
    };
    Ok(size.max(properties.size(LEAST_SPLIT_SIZE)?.unwrap_or(1)))
}
