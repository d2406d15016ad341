//! `hadoop fs`: the table of its sub-commands, and the choice of one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use super::arguments::FsArgs;
use super::shell::{FsFailure, FsResult, Shell};
use super::{append, edit, list, permissions, read, sizes, transfer, typed_bytes};
use crate::job::{Definition, Job};
use crate::tools::stand_in::namespace::Namespace;
use crate::tools::stand_in::status::{FAILED, MISUSED, complain, say};

struct FsCommand {
    /// The first is the usual one.
    names: &'static [&'static str],
    /// Separated by spaces. One that ends in `=` takes a value, which only tunes a cluster.
    flags: &'static str,
    /// A word in brackets may be left out, and `...` allows more.
    operands: &'static str,
    run: fn(&mut Shell, &FsArgs<'_>) -> FsResult,
}

#[rustfmt::skip]
const COMMANDS: &[FsCommand] = &[
    FsCommand { names: &["appendToFile"], flags: "-n", operands: "<localsrc> ... <dst>", run: append::append },
    FsCommand { names: &["cat"], flags: "-ignoreCrc", operands: "<src> ...", run: read::cat },
    FsCommand { names: &["chgrp"], flags: "-R", operands: "<group> <path> ...", run: permissions::chgrp },
    FsCommand { names: &["chmod"], flags: "-R", operands: "<mode> <path> ...", run: permissions::chmod },
    FsCommand { names: &["chown"], flags: "-R", operands: "<owner:group> <path> ...", run: permissions::chown },
    FsCommand { names: &["count"], flags: "-q -h -v -x", operands: "[<path>] ...", run: sizes::count },
    FsCommand { names: &["cp"], flags: "-f -p -d -t= -q=", operands: "<src> ... <dst>", run: transfer::cp },
    FsCommand { names: &["df"], flags: "-h", operands: "[<path>] ...", run: sizes::df },
    FsCommand { names: &["du"], flags: "-s -h -v -x", operands: "[<path>] ...", run: sizes::du },
    FsCommand { names: &["expunge"], flags: "-immediate", operands: "", run: |_, _| Ok(()) },
    FsCommand { names: &["get", "copyToLocal"], flags: "-f -p -crc -ignoreCrc -t= -q=", operands: "<src> ... [<localdst>]", run: transfer::get },
    FsCommand { names: &["getmerge"], flags: "-nl -skip-empty-file", operands: "<src> ... <localdst>", run: transfer::getmerge },
    FsCommand { names: &["head"], flags: "", operands: "<file>", run: read::head },
    FsCommand { names: &["ls"], flags: "-C -d -h -R -t -S -r -u", operands: "[<path>] ...", run: list::ls },
    FsCommand { names: &["mkdir"], flags: "-p", operands: "<path> ...", run: edit::mkdir },
    FsCommand { names: &["moveFromLocal"], flags: "-f -p -l -d", operands: "<localsrc> ... [<dst>]", run: transfer::move_from_local },
    FsCommand { names: &["moveToLocal"], flags: "-f -p", operands: "<src> ... <localdst>", run: transfer::move_to_local },
    FsCommand { names: &["mv"], flags: "", operands: "<src> ... <dst>", run: transfer::mv },
    FsCommand { names: &["put", "copyFromLocal"], flags: "-f -p -l -d -t= -q=", operands: "<localsrc> ... [<dst>]", run: transfer::put },
    FsCommand { names: &["rm"], flags: "-f -r -R -skipTrash", operands: "<src> ...", run: edit::rm },
    FsCommand { names: &["rmdir"], flags: "--ignore-fail-on-non-empty", operands: "<dir> ...", run: edit::rmdir },
    FsCommand { names: &["setrep"], flags: "-R -w", operands: "<rep> <path> ...", run: edit::setrep },
    FsCommand { names: &["stat"], flags: "", operands: "[<format>] <path> ...", run: list::stat },
    FsCommand { names: &["tail"], flags: "", operands: "<file>", run: read::tail },
    FsCommand { names: &["test"], flags: "-e -d -f -s -z", operands: "<path>", run: list::test },
    FsCommand { names: &["text"], flags: "-ignoreCrc", operands: "<src> ...", run: read::text },
    FsCommand { names: &["touch"], flags: "-c", operands: "<path> ...", run: edit::touch },
    FsCommand { names: &["touchz"], flags: "", operands: "<path> ...", run: edit::touchz },
];

/// The commands of the Streaming jar that work on files.
#[rustfmt::skip]
const JAR_COMMANDS: &[FsCommand] = &[
    FsCommand { names: &["dumptb"], flags: "", operands: "<glob-pattern>", run: typed_bytes::dump },
    FsCommand { names: &["loadtb"], flags: "", operands: "<path>", run: typed_bytes::load },
];

/// Old spellings, each with the command and the flag that it stands for.
const OLD_NAMES: [(&str, &str, &str); 3] = [("dus", "du", "-s"), ("lsr", "ls", "-R"), ("rmr", "rm", "-r")];

impl FsCommand {
    fn usage(&self) -> String {
        let flags = self.flags.split_whitespace().map(|flag| format!(" [{}]", flag.replace('=', " <n>")));
        format!("-{}{} {}", self.names.join(" | -"), flags.collect::<String>(), self.operands)
            .trim_end()
            .into()
    }

    /// Runs it under the `name` that it was called by. An error in its arguments is left to the caller.
    fn call(&self, name: &str, options: &Job, args: &[&[u8]]) -> Result<u8, String> {
        let outcome = FsArgs::parse(args, self.flags, self.operands).and_then(|arguments| {
            let mut shell = Shell::open(name, Namespace::open(options).map_err(io::Error::from)?)?;
            let outcome = (self.run)(&mut shell, &arguments);
            shell.finish(outcome)
        });
        match outcome {
            Ok(status) => Ok(status),
            Err(FsFailure::Usage(problem)) => Err(problem),
            Err(failure) => Ok(complain(FAILED, format_args!("{name}: {failure}"))),
        }
    }
}

/// Runs `hadoop fs ARGS`, and returns its exit status.
pub fn run(args: &[OsString]) -> u8 {
    let (options, args) = generic_options(args);
    let Some((word, args)) = args.split_first() else { return complain(MISUSED, usage()) };
    let word = String::from_utf8_lossy(word);
    let name = word.strip_prefix('-').unwrap_or_default();
    if matches!(name, "help" | "usage") {
        return say(0, usage());
    }
    let old = OLD_NAMES.iter().find(|(old, ..)| *old == name);
    let current = old.map_or(name, |(_, current, _)| current);
    let Some(command) = COMMANDS.iter().find(|command| command.names.contains(&current)) else {
        return complain(MISUSED, format_args!("{word}: Unknown command\n{}", usage()));
    };
    let args: Vec<_> =
        old.map(|(.., flag)| flag.as_bytes()).into_iter().chain(args.iter().copied()).collect();
    command.call(name, &options, &args).unwrap_or_else(|problem| {
        complain(MISUSED, format_args!("{word}: {problem}\nUsage: hadoop fs {}", command.usage()))
    })
}

/// Runs `loadtb` or `dumptb`, if that is what the Streaming jar's arguments ask for.
pub fn run_from_jar(args: &[OsString]) -> Option<u8> {
    let (word, args) = args.split_first()?;
    let command = JAR_COMMANDS.iter().find(|command| word.eq_ignore_ascii_case(command.names[0]))?;
    let (name, (options, args)) = (command.names[0], generic_options(args));
    Some(command.call(name, &options, &args).unwrap_or_else(|problem| {
        complain(FAILED, format_args!("{problem}\nUsage: mapred streaming {name} {}", command.operands))
    }))
}

/// The options that any Hadoop command takes first, as a job's flags, and the arguments that follow them.
fn generic_options(args: &[OsString]) -> (Job, Vec<&[u8]>) {
    let args: Vec<&[u8]> = args.iter().map(|arg| arg.as_bytes()).collect();
    let (mut job, mut rest) = (Job::default(), args.as_slice());
    let owned = |value: &[u8]| OsStr::from_bytes(value).to_owned();
    loop {
        let (option, value): (&[u8], &[u8]);
        (option, value, rest) = match rest {
            [option @ (b"-fs" | b"-conf" | b"-D" | b"-jt" | b"-libjars"), value, rest @ ..] => {
                (*option, *value, rest)
            }
            [[b'-', b'D', value @ ..], rest @ ..] => (b"-D".as_slice(), value, rest),
            _ => return (job, rest.to_vec()),
        };
        match option {
            b"-fs" => job.fs = Some(String::from_utf8_lossy(value).into()),
            b"-conf" => job.conf.push(owned(value)),
            b"-D" => job.define.extend(Definition::parse(owned(value))),
            _ => {}
        }
    }
}

fn usage() -> String {
    let commands: String = COMMANDS.iter().map(|command| format!("\n\t[{}]", command.usage())).collect();
    format!("Usage: hadoop fs [generic options]{commands}")
}
