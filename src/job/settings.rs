//! What a job's flags and properties mean, checked before anything runs.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::Duration;

use super::{
    Chain, Decoding, Definition, Job, Link, Order, Partitioner, Properties, Shipment, Unqualified, classes,
    shipments,
};
use crate::format::codec::Codec;
use crate::format::input::{InputFormat, Reader};
use crate::format::kind::{Kind, Schema};
use crate::format::output::OutputFormat;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::Phase;
use crate::storage::{Location, Paths};

const MAX_REDUCERS: usize = 1_000_000;
const DEFAULT_MAX_RECORD: u64 = 256 << 20;
/// The sort buffer holds a record and its sort key at 32-bit offsets.
const HIGHEST_MAX_RECORD: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub struct Settings {
    pub job: Job,
    pub properties: Properties,
    pub paths: Paths,
    /// What the user should hear before the job runs.
    pub warnings: Vec<String>,

    pub reader: Reader,
    pub split_size: u64,
    /// Small files share a split.
    pub combine_files: bool,

    pub map: Chain,
    pub combine: Option<Chain>,
    pub reduce: Chain,
    /// Zero for a map-only job.
    pub reducers: usize,
    pub order: Order,
    pub partitioner: Partitioner,

    /// None for stdout.
    pub output: Option<Location>,
    pub output_format: OutputFormat,
    pub output_codec: Option<Codec>,
    pub marks_success: bool,
    /// None for where it costs little.
    pub syncs_output: Option<bool>,

    pub shipments: Vec<Shipment>,
    /// `-cmdenv`, expanded.
    pub cmdenv: Vec<Definition>,
    pub map_attempts: u32,
    pub reduce_attempts: u32,
    pub timeout: Option<Duration>,
    pub exit_status_matters: bool,
    pub max_counters: usize,
}

impl Settings {
    pub fn of(job: &Job) -> Result<Self> {
        let dir = std::path::absolute(job.dir.as_deref().map_or(Path::new("."), Path::new))
            .context(|| "cannot find the working directory".into())?;
        let mut properties = Properties::of(job, &dir)?;
        let mut warnings = properties.vet()?;
        properties.set(
            "mapred.input.format.class",
            job.inputformat.as_deref().unwrap_or("org.apache.hadoop.mapred.TextInputFormat"),
        );
        let file_system = properties.text("fs.defaultFS").filter(|_| job.stand_in.is_none());
        let paths = Paths::new(dir, file_system.as_deref().unwrap_or("file:///"))?;
        let shipments = match &job.stand_in {
            Some(stand_in) => stand_in.shipments.clone(),
            None => shipments(job, &properties, &paths.dir, |path, unqualified| match unqualified {
                Unqualified::Local => paths.local_only().locate(path),
                Unqualified::OnDefaultFileSystem => paths.locate(path),
            })?,
        };
        let reducers = properties.number("mapreduce.job.reduces")?.unwrap_or(1);
        let input = classes::input(job, &properties)?;
        let map = Chain::map(job, &properties, input.hides_keys)?;
        let (combine, reduce) = Chain::combine_and_reduce(job, &properties)?;
        let (output_format, output_codec) = classes::output(job, &properties)?;
        let attempts = |name| Ok::<_, Error>(properties.number(name)?.unwrap_or(1u32).max(1));
        let expand = |variable: &Definition| {
            if job.verbatim.contains(&variable.name) {
                return Ok(variable.clone());
            }
            let value = properties.expand(&variable.name, variable.value.as_bytes())?;
            Ok(Definition::new(&variable.name, OsString::from_vec(value)))
        };
        let mut settings = Self {
            reader: Reader {
                format: input.format,
                skip_header: job.skip_header.unwrap_or(0),
                skip_from_length: properties.number("mapreduce.input.linerecordreader.line.maxlength")?,
                max_record: job.max_record.unwrap_or(DEFAULT_MAX_RECORD) as usize,
                needs_offsets: map.reads_keys(Schema { key: Kind::Long, value: Kind::Text }),
            },
            split_size: job.split_size.map_or_else(|| split_size(&properties, input.combined), Ok)?,
            combine_files: input.combined,
            map,
            combine: combine.filter(|_| reducers > 0 && job.variation.combiner_rounds != Some(0)),
            reduce,
            reducers,
            order: classes::order(&properties, &mut warnings)?,
            partitioner: classes::partitioner(job, &properties, reducers, &mut warnings)?,
            output: job.output.as_ref().map(|path| paths.locate(path.as_bytes())).transpose()?,
            output_format,
            output_codec,
            marks_success: properties.is_on("mapreduce.fileoutputcommitter.marksuccessfuljobs"),
            syncs_output: properties.parsed("streamrun.output.sync", sync_choice)?.flatten(),
            shipments,
            cmdenv: job.cmdenv.iter().map(expand).collect::<Result<_>>()?,
            map_attempts: attempts("mapreduce.map.maxattempts")?,
            reduce_attempts: attempts("mapreduce.reduce.maxattempts")?,
            timeout: properties
                .number::<i64>("mapreduce.task.timeout")?
                .filter(|millis| *millis > 0)
                .map(|millis| Duration::from_millis(millis as u64)),
            exit_status_matters: properties.is_on("stream.non.zero.exit.is.failure"),
            max_counters: properties.number("mapreduce.job.counters.max")?.unwrap_or(usize::MAX),
            job: job.clone(),
            properties,
            paths,
            warnings,
        };
        settings.refuse_contradictions()?;
        settings.warnings.extend(settings.fields_beyond_the_key());
        Ok(settings)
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
        std::iter::once(&self.map).chain(after_map.filter(|_| self.reducers > 0)).flat_map(Chain::processes)
    }

    fn refuse_contradictions(&self) -> Result<()> {
        let job = &self.job;
        let keys_are_offsets =
            self.map.links.is_empty() && matches!(self.reader.format, InputFormat::Text { .. });
        let kept = job.keep.as_ref().map(|keep| self.paths.dir.join(keep));
        let output = self.output.as_ref().and_then(|output| output.as_local());
        let cause = if self.reducers > MAX_REDUCERS {
            "the number of reducers is over the limit of 1,000,000"
        } else if job.max_record.is_some_and(|limit| limit > HIGHEST_MAX_RECORD) {
            "-maxRecord is over its limit of 1G"
        } else if self.reducers == 0 && !job.postmapper.is_empty() {
            "-postmapper runs after the reducer, and this job has no reduce tasks; use another -mapper"
        } else if self.output.is_none() && job.output_by_key {
            "-outputByKey needs -output"
        } else if self.output.is_none() && job.skip_bad.is_some() {
            "-skipBad needs -output, where it saves the lines that it leaves out"
        } else if kept.zip(output).is_some_and(|(kept, output)| kept.starts_with(output)) {
            "the -keep folder cannot be in the output, which appears only on success; name another"
        } else if self.properties.given("mapreduce.input.fileinputformat.inputdir").is_some() {
            "mapreduce.input.fileinputformat.inputdir is not supported: name those paths with -input"
        } else if self.properties.given("mapreduce.job.working.dir").is_some() {
            "mapreduce.job.working.dir is not supported: make the job's paths absolute instead"
        } else if keys_are_offsets && self.reducers > 0 && self.reduce.processes().next().is_some() {
            "with no mapper command the keys are byte offsets, which a reducer command cannot take; \
             add -mapper cat to use each line's first field as its key"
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
        (self.reducers > 0 && self.map.processes().next().is_some()).then(|| {
            format!(
                "-k{field} has no effect, since the key ends with field {}; set -D stream.num.map.output.key.fields={field}",
                cut.key_fields
            )
        })
    }
}

fn sync_choice(text: &str) -> Result<Option<bool>, String> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(None),
        other => other.parse().map(Some).map_err(|_| "expected true, false or auto".into()),
    }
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
    Ok(size.max(properties.size("mapreduce.input.fileinputformat.split.minsize")?.unwrap_or(1)))
}
