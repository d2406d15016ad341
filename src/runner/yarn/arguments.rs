//! The job, in Hadoop Streaming's own words.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use quick_xml::escape::escape;

use super::folders::Folders;
use super::names::{PRIVATE_CONF, SHIPPED};
use super::stage::{JOB_FILE, PROGRAM};
use super::{shipping, transfer};
use crate::engine::plan::Plan;
use crate::format::input::InputFormat;
use crate::format::kind::Schema;
use crate::job::is_secret;
use crate::job::{Chain, Encoding, Order, Partitioner, Settings};

const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
const COMPRESSION_TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";
const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
/// Further inputs go into the conf file, since a command line has its limits.
const MOST_INPUT_FLAGS: usize = 100;

/// What streamrun acts on itself, or passes in another form.
const NOT_FOR_HADOOP: [&str; 10] = [
    "mapred.mapper.class",
    "mapred.combiner.class",
    "mapred.reducer.class",
    "mapred.partitioner.class",
    "mapred.input.format.class",
    "mapreduce.job.reduces",
    "mapreduce.input.fileinputformat.inputdir",
    "stream.non.zero.exit.is.failure",
    "stream.recordreader.class",
    COMPARATOR,
];

pub struct Arguments {
    /// For every Hadoop command: where the cluster is, and who may use it.
    pub generic: Vec<OsString>,
    pub streaming: Vec<OsString>,
    /// Properties that stay off the command line.
    private: Vec<(String, String)>,
}

impl Arguments {
    pub fn new(settings: &Settings, plan: Option<&Plan>, folders: &Folders) -> Self {
        let (job, paths) = (&settings.job, &settings.paths);
        let mut all = Self { generic: Vec::new(), streaming: Vec::new(), private: Vec::new() };
        all.generic.extend(["-conf".into(), PRIVATE_CONF.into()]);
        all.generic.extend(job.jt.iter().flat_map(|host| ["-jt".into(), host.into()]));
        let tokens = job.token_cache_file.iter().map(|file| paths.dir.join(file));
        all.generic.extend(tokens.flat_map(|file| ["-tokenCacheFile".into(), file.into()]));
        for (name, value) in properties(settings, plan) {
            if is_secret(&name) {
                all.private.push((name, value.to_string_lossy().into()));
            } else {
                let is_generic =
                    ["fs.", "dfs.", "yarn.", "hadoop."].iter().any(|start| name.starts_with(start));
                let list = if is_generic { &mut all.generic } else { &mut all.streaming };
                list.extend(["-D".into(), [name.into(), value].join(OsStr::new("="))]);
            }
        }
        all.add_files(settings);
        all.add_inputs(plan, &folders.own);
        all.add("-output", folders.output());
        all.add_stages(settings);
        all.add_formats(settings);
        all
    }

    fn add(&mut self, flag: &str, value: impl Into<OsString>) {
        self.streaming.extend([flag.into(), value.into()]);
    }

    fn add_files(&mut self, settings: &Settings) {
        let mut files = vec![format!("{SHIPPED}/{PROGRAM}"), format!("{SHIPPED}/{JOB_FILE}")];
        let mut archives = Vec::new();
        for parcel in shipping::parcels(settings).0 {
            let list = if parcel.shipment.is_archive { &mut archives } else { &mut files };
            list.push(format!("{SHIPPED}/{}", parcel.label));
        }
        for (flag, names) in [("-files", files), ("-archives", archives)] {
            if !names.is_empty() {
                self.add(flag, names.join(","));
            }
        }
        let jars = settings.job.libjars.iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
        let jars: Vec<_> =
            jars.filter_map(|jar| Some(settings.paths.local_only().locate(jar).ok()?.uri())).collect();
        if !jars.is_empty() {
            self.add("-libjars", jars.join(OsStr::new(",")));
        }
    }

    fn add_inputs(&mut self, plan: Option<&Plan>, remote: &str) {
        self.add("-input", format!("{remote}/input"));
        let files = plan.iter().flat_map(|plan| &plan.inputs.files).map(|file| &file.location);
        let mut urls = files.filter(|file| transfer::is_read_in_place(file)).map(ToString::to_string);
        urls.by_ref().take(MOST_INPUT_FLAGS).for_each(|url| self.add("-input", url));
        let rest: Vec<_> = urls.collect();
        if !rest.is_empty() {
            self.private.push(("mapreduce.input.fileinputformat.inputdir".into(), rest.join(",")));
        }
    }

    fn add_stages(&mut self, settings: &Settings) {
        let stage = |chain: &Chain, name, identity| match chain.links.is_empty() {
            true => format!("org.apache.hadoop.mapred.lib.{identity}"),
            false => format!("./{PROGRAM} task yarn {name}"),
        };
        self.add("-mapper", stage(&settings.map, "map", "IdentityMapper"));
        if let Some(combine) = &settings.combine {
            self.add("-combiner", stage(combine, "combine", "IdentityReducer"));
        }
        if settings.reducers > 0 {
            self.add("-reducer", stage(&settings.reduce, "reduce", "IdentityReducer"));
        }
        self.add("-numReduceTasks", settings.reducers.to_string());
        if matches!(settings.partitioner, Partitioner::Fields(_)) {
            self.add("-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner");
        }
        for (flag, script) in
            [("-mapdebug", &settings.job.mapdebug), ("-reducedebug", &settings.job.reducedebug)]
        {
            script.iter().for_each(|script| self.add(flag, script));
        }
    }

    fn add_formats(&mut self, settings: &Settings) {
        let job = &settings.job;
        if matches!(settings.reader.format, InputFormat::Xml { .. }) {
            self.add("-inputreader", "org.apache.hadoop.streaming.StreamXmlRecordReader");
        } else if let Some(class) = &job.inputformat {
            self.add("-inputformat", full_name(class));
        }
        job.outputformat.iter().for_each(|class| self.add("-outputformat", full_name(class)));
        self.streaming.extend(job.lazy_output.then(|| "-lazyOutput".into()));
    }

    /// The content of the file that `-conf` names.
    pub fn private_conf(&self) -> String {
        let property = |(name, value): &(String, String)| {
            format!("<property><name>{}</name><value>{}</value></property>\n", escape(name), escape(value))
        };
        format!("<configuration>\n{}</configuration>\n", String::from_iter(self.private.iter().map(property)))
    }
}

/// The class of this name that Hadoop Streaming takes, which is the one of the old API.
fn full_name(class: &str) -> String {
    let name = class.rsplit('.').next().unwrap_or(class);
    let package = match name {
        "StreamInputFormat" | "AutoInputFormat" => "streaming",
        _ if name.ends_with("Codec") => "io.compress",
        _ if ["NLine", "Combine", "Null"].iter().any(|start| name.starts_with(start)) => "mapred.lib",
        _ => "mapred",
    };
    format!("org.apache.hadoop.{package}.{name}")
}

/// The user's, and those that stand for streamrun's flags and defaults.
fn properties(settings: &Settings, plan: Option<&Plan>) -> BTreeMap<String, OsString> {
    let given = settings.properties.iter();
    let mut all: BTreeMap<_, _> = given
        .filter(|(name, _)| !NOT_FOR_HADOOP.contains(name) && !shipping::PROPERTIES.contains(name))
        .map(|(name, value)| (name.to_owned(), OsStr::from_bytes(value).to_owned()))
        .collect();
    let mut set = |name: &str, value: String| drop(all.insert(name.into(), value.into()));
    // Hadoop would cut even the smallest input in two.
    let maps = plan.and_then(Plan::maps).unwrap_or(1);
    set("mapreduce.job.maps", maps.max(1).to_string());
    set(
        "mapreduce.input.fileinputformat.split.minsize",
        plan.map_or(settings.split_size, |plan| plan.split_size).min(i64::MAX as u64).to_string(),
    );
    set("stream.map.input.ignoreKey", (settings.map.encoding == Encoding::Values).to_string());
    if matches!(settings.order, Order::Fields(_)) {
        set(COMPARATOR, "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator".into());
    }
    // It shows that the job has finished, even if its client fails. The commit writes the real one.
    set("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true".into());
    // The cluster's site files may say otherwise.
    set(COMPRESS, settings.output_codec.is_some().to_string());
    if settings.output_codec.is_some() {
        set(COMPRESSION_TYPE, settings.properties.text(COMPRESSION_TYPE).unwrap_or_default());
        set(CODEC, full_name(&settings.properties.text(CODEC).unwrap_or_default()));
    }
    // Hadoop works out the types for a command, and must be told those that pass an identity class.
    let has_stage = |chain: &Chain| !chain.links.is_empty();
    let mapped = match plan {
        _ if has_stage(&settings.map) => settings.map.decoding.schema(),
        plan => plan.map_or(Schema::TEXT, |plan| plan.input_schema),
    };
    let writer = if settings.reducers > 0 { &settings.reduce } else { &settings.map };
    for (side, chain) in [("map", &settings.map), ("job", writer)] {
        if !has_stage(chain) {
            set(&format!("mapreduce.{side}.output.key.class"), mapped.key.class_name().into());
            set(&format!("mapreduce.{side}.output.value.class"), mapped.value.class_name().into());
        }
    }
    all
}
