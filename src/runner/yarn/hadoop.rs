//! Finding real Hadoop's commands, which are never streamrun's stand-ins.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use memchr::memmem;

use super::arguments::Arguments;
use crate::job::CommandLine;
use crate::job::is_executable;
use crate::messages::error::{Error, Result};

/// Every build of streamrun holds this text, in what its `hadoop version` prints.
const STAND_IN_MARK: &[u8] = b"A stand-in, from streamrun";
/// A stand-in refuses to run with this variable set, so no wrapper script can pass one off as Hadoop.
pub const NEEDS_HADOOP: &str = "STREAMRUN_NEEDS_HADOOP";
const HOMES: [&str; 2] = ["HADOOP_HOME", "HADOOP_MAPRED_HOME"];

pub struct Hadoop {
    hadoop: PathBuf,
    mapred: Option<PathBuf>,
    jar: Option<PathBuf>,
}

impl Hadoop {
    pub fn find(jar: Option<&Path>) -> Result<Self> {
        let hadoop = find("hadoop").ok_or_else(|| {
            Error::refused(
                "-runner yarn needs real Hadoop's `hadoop` command on PATH or in $HADOOP_HOME/bin; \
                 streamrun's stand-ins do not count",
            )
        })?;
        let (mapred, jar) = (find("mapred"), jar.map(std::path::absolute).transpose()?);
        let jar = jar.or_else(|| jar_of_hadoop_2(&hadoop));
        match (&mapred, &jar) {
            (_, Some(jar)) if !jar.is_file() => {
                Err(Error::refused(format!("-streamingJar {} does not exist", jar.display())))
            }
            (None, None) => Err(Error::refused(
                "-runner yarn found no real `mapred` command; name hadoop-streaming.jar with -streamingJar",
            )),
            _ => Ok(Self { hadoop, mapred, jar }),
        }
    }

    /// For showing a command on a machine that has no Hadoop.
    pub fn by_name(jar: Option<PathBuf>) -> Self {
        Self { hadoop: "hadoop".into(), mapred: Some("mapred".into()), jar }
    }

    pub fn streaming(&self, arguments: &Arguments) -> CommandLine {
        let mut command = match &self.jar {
            Some(jar) => {
                CommandLine { program: self.hadoop.clone().into(), args: vec!["jar".into(), jar.into()] }
            }
            None => CommandLine { program: self.mapred(), args: vec!["streaming".into()] },
        };
        command.args.extend(arguments.generic.iter().chain(&arguments.streaming).cloned());
        command
    }

    /// For a job that never got an id.
    pub fn hint_for_no_start(&self) -> &'static str {
        match self.jar {
            Some(_) => "",
            None => {
                "\n  hint: `mapred streaming` came with Hadoop 3; before that, name hadoop-streaming.jar with -streamingJar"
            }
        }
    }

    pub fn fs(&self, arguments: &Arguments, words: &[&str]) -> CommandLine {
        tool(self.hadoop.clone().into(), "fs", arguments, words)
    }

    pub fn kill(&self, arguments: &Arguments, job: &str) -> CommandLine {
        tool(self.mapred(), "job", arguments, &["-kill", job])
    }

    fn mapred(&self) -> OsString {
        self.mapred.as_ref().unwrap_or(&self.hadoop).into()
    }
}

/// Hadoop 2 has a `mapred` command, but no `mapred streaming`.
fn jar_of_hadoop_2(hadoop: &Path) -> Option<PathBuf> {
    let tools = hadoop.canonicalize().ok()?.parent()?.with_file_name("share/hadoop/tools/lib");
    let is_it = |name: &str| name.starts_with("hadoop-streaming-2.") && name.ends_with(".jar");
    let mut entries = fs::read_dir(tools).ok()?.flatten();
    entries.find(|entry| is_it(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

fn tool(program: OsString, name: &str, arguments: &Arguments, words: &[&str]) -> CommandLine {
    let args = [name.into()].into_iter().chain(arguments.generic.iter().cloned());
    CommandLine { program, args: args.chain(words.iter().map(Into::into)).collect() }
}

/// The variables that would lead real Hadoop's scripts to a stand-in.
pub fn misleading_homes() -> impl Iterator<Item = &'static str> {
    let leads_to_stand_in = |home: OsString| is_stand_in(&Path::new(&home).join("bin/hadoop"));
    HOMES.into_iter().filter(move |name| env::var_os(name).is_some_and(leads_to_stand_in))
}

fn find(name: &str) -> Option<PathBuf> {
    let homes = HOMES.into_iter().filter_map(env::var_os).map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let is_real = |file: &PathBuf| is_executable(file) && !is_stand_in(file);
    let found = env::split_paths(&path).chain(homes).map(|folder| folder.join(name)).find(is_real)?;
    std::path::absolute(found).ok()
}

/// It looks at the content, so it knows links, copies and other versions alike.
fn is_stand_in(file: &Path) -> bool {
    fs::read(file).is_ok_and(|content| memmem::find(&content, STAND_IN_MARK).is_some())
}
