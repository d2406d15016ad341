//! `hadoop fs`: the table of its sub-commands, and the choice of one.

mod arguments;
mod copy;
mod edit;
mod list;
mod permissions;
mod read;
mod shell;
mod sizes;
mod staged;
mod transfer;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use self::arguments::FsArgs;
use self::shell::{FsFailure, FsResult, Shell};
use super::status::{FAILED, MISUSED, complain, say};
use crate::storage::{Address, Scheme};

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
    FsCommand { names: &["appendToFile"], flags: "-n", operands: "<localsrc> ... <dst>", run: transfer::append },
    FsCommand { names: &["cat"], flags: "-ignoreCrc", operands: "<src> ...", run: read::cat },
    FsCommand { names: &["chgrp"], flags: "-R", operands: "<group> <path> ...", run: permissions::chgrp },
    FsCommand { names: &["chmod"], flags: "-R", operands: "<mode> <path> ...", run: permissions::chmod },
    FsCommand { names: &["chown"], flags: "-R", operands: "<owner:group> <path> ...", run: permissions::chown },
    FsCommand { names: &["count"], flags: "-q -h -v -x", operands: "[<path>] ...", run: sizes::count },
    FsCommand { names: &["cp"], flags: "-f -p -d -t= -q=", operands: "<src> ... <dst>", run: transfer::cp },
    FsCommand { names: &["du"], flags: "-s -h -v -x", operands: "[<path>] ...", run: sizes::du },
    FsCommand { names: &["expunge"], flags: "-immediate", operands: "", run: |_, _| Ok(()) },
    FsCommand { names: &["get", "copyToLocal"], flags: "-f -p -crc -ignoreCrc -t= -q=", operands: "<src> ... [<localdst>]", run: transfer::get },
    FsCommand { names: &["getmerge"], flags: "-nl -skip-empty-file", operands: "<src> ... <localdst>", run: transfer::getmerge },
    FsCommand { names: &["head"], flags: "", operands: "<file>", run: read::head },
    FsCommand { names: &["ls"], flags: "-C -d -h -R -t -S -r -u", operands: "[<path>] ...", run: list::ls },
    FsCommand { names: &["mkdir"], flags: "-p", operands: "<path> ...", run: edit::mkdir },
    FsCommand { names: &["moveFromLocal"], flags: "-f -p -l -d", operands: "<localsrc> ... [<dst>]", run: transfer::move_from_local },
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

/// Old spellings, each with the command and the flag that it stands for.
const OLD_NAMES: [(&str, &str, &str); 3] = [("dus", "du", "-s"), ("lsr", "ls", "-R"), ("rmr", "rm", "-r")];

impl FsCommand {
    fn usage(&self) -> String {
        let flags = self.flags.split_whitespace().map(|flag| format!(" [{}]", flag.replace('=', " <n>")));
        format!("-{}{} {}", self.names.join(" | -"), flags.collect::<String>(), self.operands)
            .trim_end()
            .into()
    }
}

/// Runs `hadoop fs ARGS`, and returns its exit status.
pub fn run(args: &[OsString]) -> u8 {
    let args: Vec<&[u8]> = args.iter().map(|arg| arg.as_bytes()).collect();
    let (word, args) = match after_generic_options(&args) {
        Ok([word, args @ ..]) => (String::from_utf8_lossy(word), args),
        Ok([]) => return complain(MISUSED, usage()),
        Err(refusal) => return complain(MISUSED, refusal),
    };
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
    let outcome = FsArgs::parse(&args, command.flags, command.operands).and_then(|arguments| {
        let mut shell = Shell::open(name)?;
        let outcome = (command.run)(&mut shell, &arguments);
        shell.finish(outcome)
    });
    match outcome {
        Ok(status) => status,
        Err(FsFailure::Usage(problem)) => {
            complain(MISUSED, format_args!("{word}: {problem}\nUsage: hadoop fs {}", command.usage()))
        }
        Err(failure) => complain(FAILED, format_args!("{name}: {failure}")),
    }
}

/// Skips the options that configure a cluster's client, but not one that would change what paths mean.
fn after_generic_options<'a>(mut args: &'a [&'a [u8]]) -> Result<&'a [&'a [u8]], &'static str> {
    let default_store = |setting: &'a [u8]| {
        setting.strip_prefix(b"fs.defaultFS=").or(setting.strip_prefix(b"fs.default.name="))
    };
    loop {
        let store;
        (store, args) = match args {
            [b"-fs", store, rest @ ..] => (Some(*store), rest),
            [b"-conf" | b"-libjars", _, rest @ ..] => (None, rest),
            [b"-D", setting, rest @ ..] => (default_store(setting), rest),
            [[b'-', b'D', setting @ ..], rest @ ..] => (default_store(setting), rest),
            _ => return Ok(args),
        };
        if store.is_some_and(|store| {
            store == b"local" || Address::parse(store, Scheme::Hdfs).scheme != Scheme::Hdfs
        }) {
            return Err("fs: the default file system must be HDFS; write file: before each local path");
        }
    }
}

fn usage() -> String {
    let commands: String = COMMANDS.iter().map(|command| format!("\n\t[{}]", command.usage())).collect();
    format!("Usage: hadoop fs [generic options]{commands}")
}
