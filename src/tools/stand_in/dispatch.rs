//! Which command a stand-in was called for.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::install::HADOOP_VERSION;
use super::status::{FAILED, MISUSED, complain, say};
use super::{examples, fs, questions, running};

pub enum Request {
    /// The command has run, with this exit status.
    Done(u8),
    /// The caller is to run a job with these Streaming arguments.
    Job { args: Vec<OsString> },
}

/// The folder that `--config` names, if the call has one.
pub fn config_folder(args: &[OsString]) -> Option<&OsString> {
    shell_options(args).0
}

/// The value of `--config`, and what follows the options of Hadoop's launch scripts.
fn shell_options(mut args: &[OsString]) -> (Option<&OsString>, &[OsString]) {
    let mut config = None;
    while let [option, value, rest @ ..] = args
        && (option == "--config" || option == "--loglevel")
    {
        if option == "--config" {
            config = Some(value);
        }
        args = rest;
    }
    (config, args)
}

/// Handles a call of the stand-in `name`.
pub fn dispatch(name: &str, args: &[OsString]) -> Request {
    let (_, args) = shell_options(args);
    let Some((command, args)) = args.split_first() else {
        return Request::Done(complain(FAILED, usage(name)));
    };
    Request::Done(match (name, command.to_str(), args) {
        // mrjob takes the first number for Hadoop's version.
        (_, Some("version"), _) => say(
            0,
            format_args!("Hadoop {HADOOP_VERSION}\nA stand-in, from streamrun {}", env!("CARGO_PKG_VERSION")),
        ),
        (_, Some("help" | "-help" | "--help" | "-h"), _) => say(0, usage(name)),
        ("hadoop", Some("fs"), _) | ("hadoop" | "hdfs", Some("dfs"), _) => fs::run(args),
        ("hadoop" | "mapred", Some("streaming"), _) => return streaming(args),
        ("hadoop" | "yarn", Some("jar"), [jar, args @ ..]) if is_named(jar, "streaming") => {
            return streaming(args);
        }
        ("hadoop" | "yarn", Some("jar"), [jar, program, args @ ..])
            if is_named(jar, "examples") && program == "wordcount" =>
        {
            match examples::word_count(args) {
                Some(args) => return Request::Job { args },
                None => complain(2, "Usage: wordcount <in> [<in>...] <out>"),
            }
        }
        ("hadoop" | "yarn", Some("jar"), [jar, ..]) => complain(
            FAILED,
            format_args!(
                "{name}: cannot run {}: this is streamrun's stand-in, which has no JVM. \
                 It runs only Hadoop Streaming, from a jar with \"streaming\" in its name, \
                 and wordcount from the examples jar.",
                jar.display()
            ),
        ),
        ("hadoop" | "mapred", Some("job"), [action, id]) if action == "-kill" => kill(&id.to_string_lossy()),
        ("hadoop" | "hdfs", Some("dfsadmin"), [topic, action])
            if topic == "-safemode" && ["leave", "wait", "get"].iter().any(|known| action == known) =>
        {
            say(0, "Safe mode is OFF")
        }
        ("hadoop" | "hdfs", Some("dfsadmin"), [topic, only @ ..])
            if topic == "-report" && only.iter().all(|flag| flag == "-live") =>
        {
            questions::answer(questions::report())
        }
        ("hdfs", Some("getconf"), [topic, key]) if topic.eq_ignore_ascii_case("-confKey") => {
            questions::answer(questions::setting(&key.to_string_lossy()))
        }
        _ => complain(
            FAILED,
            format_args!("{name}: this use of `{}' is not supported\n{}", command.display(), usage(name)),
        ),
    })
}

fn streaming(args: &[OsString]) -> Request {
    match (fs::run_from_jar(args), args) {
        (Some(status), _) => Request::Done(status),
        (None, [first, rest @ ..]) if first.eq_ignore_ascii_case("streamjob") => {
            Request::Job { args: rest.to_vec() }
        }
        (None, _) => Request::Job { args: args.to_vec() },
    }
}

fn is_named(jar: &OsStr, word: &str) -> bool {
    Path::new(jar).file_name().is_some_and(|name| name.to_string_lossy().contains(word))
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
        _ => "dfs ARGS | getconf -confKey KEY | dfsadmin -report",
    };
    format!("Usage: {name} [--config DIR] {commands} | version\nThis is streamrun's stand-in for {name}.")
}
