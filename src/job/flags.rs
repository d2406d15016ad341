//! A job as the user describes it. This one definition gives the flags, their help and a flow's keys.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use clap::builder::{OsStringValueParser, TypedValueParser};
use serde::{Deserialize, Serialize};

use super::command::CommandLine;
use super::part_names::{PartNames, PartNamesParser};
use super::size::parse_size;
use crate::format::row_style::RowStyle;

const STAGES: &str = "Stages";
const INPUT: &str = "Input";
const OUTPUT: &str = "Output";
const SURROUNDINGS: &str = "Properties and shipped files";
const DEBUGGING: &str = "Debugging";
pub const NO_EFFECT: &str = "Accepted for Hadoop's sake, with no effect on the result";

/// A job, field for flag. Fill in the fields that you need, and leave the rest at their defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(rename_all = "camelCase", about = None, long_about = None)]
pub struct Job {
    /// Files, folders or globs to read [default: stdin]
    #[arg(long, value_name = "PATH", num_args = 1.., help_heading = INPUT)]
    pub input: Vec<OsString>,
    /// Read only the files whose names match
    #[arg(long, value_name = "GLOB", help_heading = INPUT, hide_short_help = true)]
    pub input_filter: Option<OsString>,
    /// csv, parquet, avro, or a class such as KeyValueTextInputFormat
    #[arg(long, value_name = "FORMAT", help_heading = INPUT)]
    pub inputformat: Option<String>,
    /// How a table's row is spelt as a line, in and out [default: json]
    #[arg(long, value_name = "STYLE", help_heading = INPUT, hide_short_help = true)]
    pub rows: Option<RowStyle>,
    /// Read only these columns of a table, in this order
    #[arg(long, value_name = "NAMES", help_heading = INPUT, hide_short_help = true)]
    pub columns: Option<String>,
    /// The columns of CSV files that have no header
    #[arg(long, value_name = "NAMES", help_heading = INPUT, hide_short_help = true)]
    pub csv_header: Option<String>,
    /// Pipe each whole file through a command, and read what it prints
    #[arg(long, value_name = "COMMAND", value_parser = command_line(), help_heading = INPUT, hide_short_help = true)]
    pub decode: Option<CommandLine>,
    /// Read XML records: StreamXmlRecordReader,begin=MARK,end=MARK
    #[arg(long, value_name = "SPEC", help_heading = INPUT, hide_short_help = true)]
    pub inputreader: Option<String>,
    /// Drop the first N lines of each file
    #[arg(long, value_name = "N", help_heading = INPUT, hide_short_help = true)]
    pub skip_header: Option<u64>,
    /// The input that one mapper process gets [default: 32M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = INPUT, hide_short_help = true)]
    pub split_size: Option<u64>,
    /// Let small files share a mapper process
    #[arg(long, help_heading = INPUT, hide_short_help = true)]
    pub join_files: bool,
    /// Refuse a longer record [default: 256M, at most 1G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = INPUT, hide_short_help = true)]
    pub max_record: Option<u64>,

    /// A command, bundled:NAME or NONE; repeat it for a chain
    #[arg(long, value_name = "COMMAND", value_parser = command_line(), help_heading = STAGES)]
    pub mapper: Vec<CommandLine>,
    /// Shrinks sorted map output before the reducer
    #[arg(long, value_name = "COMMAND", value_parser = reducer_line(), help_heading = STAGES)]
    pub combiner: Option<CommandLine>,
    /// Reads the records sorted by key; NONE for a map-only job
    #[arg(long, value_name = "COMMAND", value_parser = reducer_line(), help_heading = STAGES)]
    pub reducer: Option<CommandLine>,
    /// Runs after the reducer; repeat it for a chain
    #[arg(long, value_name = "COMMAND", value_parser = command_line(), help_heading = STAGES, hide_short_help = true)]
    pub postmapper: Vec<CommandLine>,
    /// The number of partitions; 0 skips the sort [default: 1]
    #[arg(long, value_name = "N", help_heading = STAGES)]
    pub num_reduce_tasks: Option<u32>,
    /// Keep every worker busy; HALF is map or reduce [default: both]
    #[arg(long, value_name = "HALF", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true, help_heading = STAGES)]
    pub parallel: Option<Parallel>,
    /// Sort by these fields, as in 1,2nr, and partition by the first of them
    #[arg(long, value_name = "FIELDS", help_heading = STAGES, hide_short_help = true)]
    pub sort_by: Option<String>,
    /// Partition by the first N fields of -sortBy [default: 1]
    #[arg(long, value_name = "N", help_heading = STAGES, hide_short_help = true)]
    pub group_by: Option<usize>,
    /// KeyFieldBasedPartitioner, range, or a program
    #[arg(long, value_name = "NAME", value_parser = command_line(), help_heading = STAGES, hide_short_help = true)]
    pub partitioner: Option<CommandLine>,
    /// How stages read and write: text, keyonlytext, rawbytes or typedbytes
    #[arg(long, value_name = "NAME", help_heading = STAGES, hide_short_help = true)]
    pub io: Option<String>,

    /// The folder to create [default: stdout]
    #[arg(long, value_name = "DIR", help_heading = OUTPUT)]
    pub output: Option<OsString>,
    /// Replace an old output, once the job has succeeded
    #[arg(long, help_heading = OUTPUT)]
    pub overwrite: bool,
    /// lines, parquet, or a class such as SequenceFileOutputFormat
    #[arg(long, value_name = "FORMAT", help_heading = OUTPUT, hide_short_help = true)]
    pub outputformat: Option<String>,
    /// The columns of Parquet output, as in word:string,n:int64
    #[arg(long, value_name = "COLUMNS", help_heading = OUTPUT, hide_short_help = true)]
    pub schema: Option<String>,
    /// Compress the parts: gz, zst, xz, bz2, snappy, lz4 or deflate
    #[arg(long, value_name = "CODEC", help_heading = OUTPUT, hide_short_help = true)]
    pub compress: Option<String>,
    /// Write no part file for a task that has no records
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    pub lazy_output: bool,
    /// Write each record's value under OUTPUT/KEY/
    #[arg(long, help_heading = OUTPUT, hide_short_help = true)]
    pub output_by_key: bool,
    /// A pattern for the names of the parts, or a style
    #[arg(long, value_name = "STYLE", value_parser = PartNamesParser, help_heading = OUTPUT, hide_short_help = true)]
    pub part_names: Option<PartNames>,

    /// Set a Hadoop property; stages see it in their environment
    #[arg(id = "D", short = 'D', value_name = "NAME=VALUE", value_parser = definition(), help_heading = SURROUNDINGS)]
    pub define: Vec<Definition>,
    /// The same as -D, which it overrides
    #[arg(long, value_name = "NAME=VALUE", num_args = 1.., value_parser = definition(), help_heading = SURROUNDINGS, hide_short_help = true)]
    pub jobconf: Vec<Definition>,
    /// Read properties from a Hadoop XML file
    #[arg(long, alias = "additionalconfspec", value_name = "FILE", help_heading = SURROUNDINGS, hide_short_help = true)]
    pub conf: Vec<OsString>,
    /// The file system of paths that have no scheme, such as hdfs://host:8020
    #[arg(long, alias = "dfs", value_name = "URL", help_heading = SURROUNDINGS, hide_short_help = true)]
    pub fs: Option<String>,
    /// Set a variable in the stages' environment
    #[arg(long, value_name = "NAME=VALUE", num_args = 1.., value_parser = definition(), help_heading = SURROUNDINGS, hide_short_help = true)]
    pub cmdenv: Vec<Definition>,
    /// Ship files into the stages' working folders
    #[arg(long, value_name = "PATH", num_args = 1.., help_heading = SURROUNDINGS)]
    pub file: Vec<OsString>,
    /// Ship a comma-separated list of files or folders, each as PATH or PATH#NAME
    #[arg(long, value_name = "LIST", help_heading = SURROUNDINGS, hide_short_help = true)]
    pub files: Vec<OsString>,
    /// As -files, and unpack .zip, .jar, .tar, .tar.gz and .tgz
    #[arg(long, value_name = "LIST", help_heading = SURROUNDINGS, hide_short_help = true)]
    pub archives: Vec<OsString>,
    /// As -files, for paths on the default file system
    #[arg(long, value_name = "LIST", num_args = 1.., help_heading = SURROUNDINGS, hide_short_help = true)]
    pub cache_file: Vec<OsString>,
    /// As -archives, for paths on the default file system
    #[arg(long, value_name = "LIST", num_args = 1.., help_heading = SURROUNDINGS, hide_short_help = true)]
    pub cache_archive: Vec<OsString>,

    /// If a stage fails, rerun it to find the line or key that breaks it
    #[arg(long, help_heading = DEBUGGING)]
    pub bisect: bool,
    /// Leave out up to N lines that break the mapper, and save them in OUTPUT/_skipped
    #[arg(long, value_name = "N", help_heading = DEBUGGING, hide_short_help = true)]
    pub skip_bad: Option<u64>,
    /// Save what each stage read and wrote in DIR
    #[arg(long, value_name = "DIR", help_heading = DEBUGGING, hide_short_help = true)]
    pub keep: Option<OsString>,

    /// A cluster's resource manager
    #[arg(long, value_name = "HOST", help_heading = NO_EFFECT, hide_short_help = true)]
    pub jt: Option<String>,
    /// Jars for a cluster's class path
    #[arg(long, value_name = "LIST", help_heading = NO_EFFECT, hide_short_help = true)]
    pub libjars: Vec<OsString>,
    /// A cluster's delegation tokens
    #[arg(long, value_name = "FILE", help_heading = NO_EFFECT, hide_short_help = true)]
    pub token_cache_file: Option<OsString>,
    /// A script that a cluster runs after a map task fails
    #[arg(long, alias = "mapDebug", value_name = "SCRIPT", help_heading = NO_EFFECT, hide_short_help = true)]
    pub mapdebug: Option<OsString>,
    /// A script that a cluster runs after a reduce task fails
    #[arg(long, alias = "reduceDebug", value_name = "SCRIPT", help_heading = NO_EFFECT, hide_short_help = true)]
    pub reducedebug: Option<OsString>,
    /// streamrun still waits for the job
    #[arg(long, help_heading = NO_EFFECT, hide_short_help = true)]
    pub background: bool,

    /// Where relative paths start and stages run, if not the working directory.
    #[arg(skip)]
    pub dir: Option<OsString>,
}

impl Job {
    /// Whether the job's lines are to reach its output as they were printed.
    pub(super) fn keeps_lines(&self) -> bool {
        self.outputformat
            .as_ref()
            .is_some_and(|name| ["lines", "parquet"].contains(&&*name.to_ascii_lowercase()))
    }
}

/// The stages that may be run on any share of their input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Parallel {
    /// The mapper chain is right on any run of whole records from one file
    Map,
    /// The reducer chain is right on any run of whole groups
    Reduce,
    /// Both are
    #[value(name = "true")]
    Both,
    /// Neither is
    #[value(name = "false")]
    Neither,
}

/// `NAME=VALUE`, cut at the first `=`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    pub value: OsString,
}

impl Definition {
    pub fn new(name: impl Into<String>, value: impl Into<OsString>) -> Self {
        Self { name: name.into(), value: value.into() }
    }

    pub fn parse(text: OsString) -> Result<Self, String> {
        let mut bytes = text.into_vec();
        let equals = bytes.iter().position(|&byte| byte == b'=').ok_or("expected NAME=VALUE")?;
        let value = OsString::from_vec(bytes.split_off(equals + 1));
        match str::from_utf8(&bytes[..equals]).map(str::trim) {
            Ok("") | Err(_) => Err("expected a name before the =".into()),
            Ok(name) => Ok(Self::new(name, value)),
        }
    }
}

fn command_line() -> impl TypedValueParser<Value = CommandLine> {
    OsStringValueParser::new().try_map(CommandLine::parse)
}

/// As in Hadoop, an empty one is none: the records pass as they are.
fn reducer_line() -> impl TypedValueParser<Value = CommandLine> {
    OsStringValueParser::new()
        .try_map(|text| CommandLine::parse(if text.is_empty() { "IdentityReducer".into() } else { text }))
}

fn definition() -> impl TypedValueParser<Value = Definition> {
    OsStringValueParser::new().try_map(Definition::parse)
}
