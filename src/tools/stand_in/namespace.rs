//! Where the paths of a file command lead.
//!
//! On Hadoop, a job's output folder exists while the job runs, and tasks put files into it. Here it appears only
//! when it is whole. So for a command that a task runs, that folder is one that all the job's tasks share, and
//! whose files join the output at the commit.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use super::path_error::{PathError, PathResult};
use super::place::FsPath;
use super::root::Root;
use super::{site, spelling, status};
use crate::job::{Job, SHARED_OUTPUT_VARIABLES};
use crate::messages::error::{Error, Result};
use crate::messages::events::{Emitter, Event, JobLabel};
use crate::storage::{Address, CanonicalLocation, Location, Paths, Scheme, Stores};

pub struct Namespace {
    root: Root,
    /// Of the paths that have none.
    default: Scheme,
    /// HDFS, as the site names it.
    name_node: String,
    stores: Arc<Stores>,
    /// Inside a task: the job's output, and the folder that stands for it.
    running_output: Option<(CanonicalLocation, PathBuf)>,
}

impl Namespace {
    /// `options` are the command's `-fs`, `-conf` and `-D`.
    pub fn open(options: &Job) -> Result<Self> {
        let properties = site::properties_of(options)?;
        let default = site::default_scheme(&properties)?;
        if !matches!(default, Scheme::Hdfs | Scheme::File) {
            return Err(Error::refused(
                "the default file system must be HDFS or local; write each path as a URL",
            ));
        }
        let mut namespace = Self {
            root: Root::open()?,
            default,
            name_node: site::name_node(&site::properties()?),
            stores: Arc::new(Stores::new(properties.iter())),
            running_output: None,
        };
        let say_warnings = |_: &JobLabel, event: &Event| {
            if let Event::Warning(text) = event {
                status::warn(format_args!("warning: {text}"));
            }
        };
        namespace.stores.watcher.report_to(&Emitter::new(JobLabel::default(), Arc::new(say_warnings)));
        if let [Some(output), Some(shared)] = SHARED_OUTPUT_VARIABLES.map(env::var_os)
            && let Ok(output) = namespace.place(Address::parse(output.as_bytes(), default))
        {
            namespace.running_output = Some((output.location().canonical(), shared.into()));
        }
        Ok(namespace)
    }

    /// What `address` names, taken literally.
    pub fn place(&self, address: Address<'_>) -> PathResult<FsPath> {
        let (path, shown) = spelling::tidy(address)?;
        let place = match address.scheme {
            Scheme::Hdfs => self.root.place(address)?,
            Scheme::File => FsPath::local(path, shown),
            Scheme::S3 | Scheme::Other => self.on_store(address.prefix, &path, shown)?,
        };
        self.divert(place)
    }

    /// `place`, unless it is in the output of the job whose task runs this command.
    pub fn divert(&self, place: FsPath) -> PathResult<FsPath> {
        let Some((output, shared)) = &self.running_output else { return Ok(place) };
        let canonical = place.location().canonical();
        let Some(inside) = canonical.way_from(output) else { return Ok(place) };
        match fs::create_dir(shared) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(place.error(error)),
            _ => Ok(place.diverted_to(shared.join(inside).components().collect())),
        }
    }

    fn on_store(&self, prefix: &[u8], path: &Path, shown: Vec<u8>) -> PathResult<FsPath> {
        let store = Paths::new("/".into(), site::STANDALONE).and_then(|paths| paths.locate(prefix));
        match store.map(|store| store.join(path)) {
            _ if path.to_str().is_none() => Err(PathError::refusal(&shown, "A store's names must be UTF-8")),
            Ok(Location::Remote { root, path }) => {
                Ok(FsPath::stored(self.stores.clone(), root, path.into(), shown))
            }
            Ok(Location::Local(_)) => Ok(FsPath::local(path.into(), shown)),
            // What stands before the path may be a password.
            Err(error) => Err(PathError::refusal(path.as_os_str().as_bytes(), &error.to_string())),
        }
    }

    /// What `path` names with no globbing, on the default file system unless it has a scheme.
    pub fn literal(&self, path: &[u8]) -> PathResult<FsPath> {
        self.place(Address::parse(path, self.default))
    }

    /// The places that `glob` may stand for, in name order. They need not exist.
    pub fn candidates(&self, glob: &[u8]) -> PathResult<Vec<FsPath>> {
        let address = Address::parse(glob, self.default);
        // Refuses an unknown store before any message can repeat the whole URL.
        if matches!(address.scheme, Scheme::S3 | Scheme::Other) {
            self.place(address)?;
        }
        spelling::candidates(address, |address| self.place(address))
    }

    /// The URL of the file system that holds `place`.
    pub fn file_system_of(&self, place: &FsPath) -> String {
        match place.scheme {
            Scheme::Hdfs => self.name_node.clone(),
            Scheme::File => site::STANDALONE.into(),
            _ => String::from_utf8_lossy(Address::parse(&place.shown, place.scheme).prefix).into(),
        }
    }
}
