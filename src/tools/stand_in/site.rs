//! Hadoop's site files, which say whether the stand-ins are in standalone mode.

use std::path::{Path, PathBuf};
use std::{env, io};

use crate::job::{Job, Properties, on_path};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Address, KeptStreams, Scheme, if_present};

pub const CONFIG_VARIABLE: &str = "HADOOP_CONF_DIR";
pub const CORE_SITE: &str = "core-site.xml";
/// The default file system of standalone mode.
pub const STANDALONE: &str = "file:///";
const DEFAULT_FS: &str = "fs.defaultFS";

/// What serves as `HADOOP_HOME` for the stand-ins in `dir`: the parent of a `bin`, and any other folder itself.
pub fn home_of(dir: &Path) -> io::Result<PathBuf> {
    let mut home = dir.canonicalize()?;
    if home.ends_with("bin") {
        home.pop();
    }
    Ok(home)
}

pub fn folder_in(home: &Path) -> PathBuf {
    home.join("etc/hadoop")
}

/// The properties of the site files beside the stand-in that was called, and over them those of the files that
/// the environment names.
pub fn properties() -> Result<Properties> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let named = variable(CONFIG_VARIABLE).or_else(|| Some(folder_in(&variable("HADOOP_HOME")?)));
    let mut files = Vec::new();
    for folder in own_home().map(|home| folder_in(&home)).into_iter().chain(named) {
        for file in [CORE_SITE, "hdfs-site.xml"].map(|name| folder.join(name)) {
            let found = if_present(file.metadata()).context(|| format!("cannot read {}", file.display()))?;
            files.extend(found.map(|_| file.into_os_string()));
        }
    }
    properties_of(&Job { conf: files, ..Job::default() })
        .map_err(|error| Error::refused(error.to_string().replacen("-conf", "the site file", 1)))
}

fn own_home() -> Option<PathBuf> {
    let called = PathBuf::from(env::args_os().next()?);
    let link = if called.components().count() > 1 { called } else { on_path(called.as_os_str())? };
    let is_this_program = link.canonicalize().ok()? == env::current_exe().ok()?.canonicalize().ok()?;
    home_of(link.parent().filter(|_| is_this_program)?).ok()
}

pub fn properties_of(options: &Job) -> Result<Properties> {
    Properties::of(options, Path::new("."), &[], &KeptStreams::default())
}

/// The scheme of paths that have none: what a command's own properties say, or else the site files.
pub fn default_scheme(given: &Properties) -> Result<Scheme> {
    Ok(match scheme_in(given) {
        Some(scheme) => scheme,
        None if scheme_in(&properties()?) == Some(Scheme::File) => Scheme::File,
        // The root stands for whatever else a cluster's files name.
        None => Scheme::Hdfs,
    })
}

/// Whether this site file turns standalone mode on.
pub fn is_standalone(file: &Path) -> Result<bool> {
    let found = properties_of(&Job { conf: vec![file.into()], ..Job::default() })?;
    Ok(scheme_in(&found) == Some(Scheme::File))
}

/// Hadoop takes `local` for this machine, and a bare `host:port` for HDFS.
fn scheme_in(properties: &Properties) -> Option<Scheme> {
    let url = properties.given(DEFAULT_FS)?.trim_ascii();
    Some(if url == b"local" { Scheme::File } else { Address::parse(url, Scheme::Hdfs).scheme })
}

/// A URL of the root: the name node of the `site`, if it has one.
pub fn name_node(site: &Properties) -> String {
    site.text(DEFAULT_FS).filter(|url| url.starts_with("hdfs://")).unwrap_or("hdfs://localhost:8020".into())
}
