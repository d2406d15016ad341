//! A job with nothing left to read or to expand, so that it means the same on any host and at any time.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::flags::{Definition, Job};
use super::idioms::in_own_terms;
use super::properties::Properties;
use super::shipment::{Shipment, Unqualified, shipments};
use super::variation::Variation;
use crate::messages::error::{Context, Result};
use crate::storage::remote::Draft;
use crate::storage::{KeptStreams, Location, Paths};

/// The environment variable that names the stand-ins' root.
pub const HDFS_ROOT_VARIABLE: &str = "STREAMRUN_HDFS_ROOT";
/// The variables that give a task's file commands the URL of the output, and the folder that stands for it.
pub const SHARED_OUTPUT_VARIABLES: [&str; 2] = ["STREAMRUN_OUTPUT", "STREAMRUN_OUTPUT_FOLDER"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    /// Its properties, `-cmdenv`, shipped files and folder count only as the fields below have them.
    pub job: Job,
    pub properties: Properties,
    pub paths: Paths,
    pub cmdenv: Vec<Definition>,
    pub shipments: Vec<Shipment>,
    /// For a job of the stand-ins: the local folder that stands for HDFS.
    pub hdfs_root: Option<OsString>,
    /// For such a job: the folder that stands for the output in its tasks' file commands, and joins it at the end.
    pub shared_output: Option<OsString>,
    /// Once a job with a remote output has started: where its tasks send their files.
    pub draft: Option<Draft>,
    /// The name of the host that started it.
    pub submit_host: String,
    /// The outputs of other jobs of its flow. Their records are read exactly as they were written.
    pub earlier_outputs: Vec<Location>,
    /// The properties that every job of its flow gets, whichever they are meant for.
    pub shared_properties: Vec<String>,
    /// Its own ceiling on the tasks that run at once.
    pub most_workers: Option<usize>,
    pub variation: Variation,
    #[serde(skip)]
    pub streams: KeptStreams,
}

impl Resolved {
    pub fn of(job: &Job) -> Result<Self> {
        Self::filled(job, &[], KeptStreams::default())
    }

    /// For a job that has been filled in already: `${...}` is plain text in the properties and variables that
    /// are named in `verbatim`. Jobs that share `streams` can all read the same pipe.
    pub fn filled(job: &Job, verbatim: &[String], streams: KeptStreams) -> Result<Self> {
        let dir = std::path::absolute(job.dir.as_deref().map_or(Path::new("."), Path::new))
            .context(|| "cannot find the working directory".into())?;
        let properties = Properties::of(job, &dir, verbatim, &streams)?;
        let paths = Paths::new(dir, &properties.text("fs.defaultFS").unwrap_or_default())?;
        let mut cmdenv = job.cmdenv.clone();
        for variable in cmdenv.iter_mut().filter(|variable| !verbatim.contains(&variable.name)) {
            variable.value =
                OsString::from_vec(properties.expand(&variable.name, variable.value.as_bytes())?);
        }
        let mut resolved = Self {
            job: in_own_terms(job),
            properties,
            paths,
            cmdenv,
            shipments: Vec::new(),
            hdfs_root: None,
            shared_output: None,
            draft: None,
            submit_host: nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into(),
            earlier_outputs: Vec::new(),
            shared_properties: Vec::new(),
            most_workers: None,
            variation: Variation::default(),
            streams,
        };
        resolved.shipments = resolved.find_shipments()?;
        Ok(resolved)
    }

    /// Whether this is a job of the stand-ins whose paths are local.
    pub fn is_standalone(&self) -> bool {
        self.hdfs_root.is_some() && self.properties.given("fs.defaultFS") == Some(b"file:///")
    }

    /// What the job's flags and properties ship now. A glob may match more once an earlier job has run.
    pub fn find_shipments(&self) -> Result<Vec<Shipment>> {
        shipments(&self.job, &self.properties, &self.paths.dir, |path, unqualified| match unqualified {
            Unqualified::Local => self.paths.local_only().locate(path),
            Unqualified::OnDefaultFileSystem => self.paths.locate(path),
        })
    }
}
