//! Which command a stand-in was called for.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::status::{FAILED, MISUSED, complain, say};
use super::{fs, running};

/// mrjob takes the first number that `hadoop version` prints as Hadoop's.
const VERSION: &str = concat!("Hadoop 3.5.0\nA stand-in, from streamrun ", env!("CARGO_PKG_VERSION"));

pub enum Request {
    /// The command has run, with this exit status.
    Done(u8),
    /// The caller is to run a job with these Streaming arguments.
    Job { args: Vec<OsString> },
}

/// Handles a call of the stand-in `name`.
pub fn dispatch(name: &str, mut args: &[OsString]) -> Request {
    while let [option, _, rest @ ..] = args
        && (option == "--config" || option == "--loglevel")
    {
        args = rest;
    }
    let Some((command, args)) = args.split_first() else {
        return Request::Done(complain(FAILED, usage(name)));
    };
    Request::Done(match (name, command.to_str(), args) {
        (_, Some("version"), _) => say(0, VERSION),
        (_, Some("help" | "-help" | "--help" | "-h"), _) => say(0, usage(name)),
        ("hadoop", Some("fs"), _) | ("hadoop" | "hdfs", Some("dfs"), _) => fs::run(args),
        ("hadoop" | "mapred", Some("streaming"), _) => return Request::Job { args: args.to_vec() },
        ("hadoop" | "yarn", Some("jar"), [jar, args @ ..]) if is_streaming(jar) => {
            return Request::Job { args: args.to_vec() };
        }
        ("hadoop" | "yarn", Some("jar"), [jar, ..]) => complain(
            FAILED,
            format_args!(
                "{name}: cannot run {}: this is streamrun's stand-in, which has no JVM. \
                 It runs only Hadoop Streaming, from a jar with \"streaming\" in its name.",
                jar.display()
            ),
        ),
        ("hadoop" | "mapred", Some("job"), [action, id]) if action == "-kill" => kill(&id.to_string_lossy()),
        ("hadoop" | "hdfs", Some("dfsadmin"), [topic, action])
            if topic == "-safemode" && ["leave", "wait", "get"].iter().any(|known| action == known) =>
        {
            say(0, "Safe mode is OFF")
        }
        _ => complain(
            FAILED,
            format_args!("{name}: this use of `{}' is not supported\n{}", command.display(), usage(name)),
        ),
    })
}

fn is_streaming(jar: &OsStr) -> bool {
    Path::new(jar).file_name().is_some_and(|name| name.to_string_lossy().contains("streaming"))
}

fn kill(id: &str) -> u8 {
    match running::terminate(id) {
        Ok(true) => say(0, format_args!("Killed job {id}")),
        Ok(false) => say(MISUSED, format_args!("Could not find job {id}")),
        Err(error) => complain(MISUSED, format_args!("Could not kill job {id}: {error}")),
    }
}

fn usage(name: &str) -> String {
    let commands = match name {
        "hadoop" => "fs ARGS | jar STREAMING_JAR ARGS | streaming ARGS | job -kill ID",
        "mapred" => "streaming ARGS | job -kill ID",
        "yarn" => "jar STREAMING_JAR ARGS",
        _ => "dfs ARGS",
    };
    format!("Usage: {name} [--config DIR] {commands} | version\nThis is streamrun's stand-in for {name}.")
}
