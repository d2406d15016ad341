//! A job's keys, which are the flags of [`Job`].

use std::error::Error as _;
use std::ffi::OsString;
use std::sync::{LazyLock, Mutex};

use clap::{Arg, ArgAction, Args, Command, FromArgMatches};

use crate::job::Job;
use crate::sys::sync::lock;

static FLAGS: LazyLock<Command> =
    LazyLock::new(|| Job::augment_args(Command::new("job").no_binary_name(true).disable_help_flag(true)));

/// How a key's values are written and filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    Switch,
    Text,
    /// `NAME=VALUE`, or a table.
    Definition,
    Command,
    Path,
    /// Paths with commas between them.
    PathList,
    /// The same, and each may be a glob.
    Globs,
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub kind: KeyKind,
    pub repeats: bool,
}

impl Key {
    /// One that no flag stands for.
    pub fn own(name: &'static str, kind: KeyKind) -> Self {
        Self { name, kind, repeats: false }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        FLAGS.get_arguments().map(Self::of)
    }

    pub fn find(name: &str) -> Option<Self> {
        let is_alias = |flag: &Arg| flag.get_all_aliases().is_some_and(|aliases| aliases.contains(&name));
        FLAGS.get_arguments().find(|flag| Self::of(flag).name == name || is_alias(flag)).map(Self::of)
    }

    fn of(flag: &'static Arg) -> Self {
        let name = flag.get_long().unwrap_or(flag.get_id().as_str());
        let value = flag.get_value_names().and_then(<[_]>::first).map_or("", |value| value.as_str());
        let kind = match (name, value) {
            _ if !flag.get_action().takes_values() => KeyKind::Switch,
            ("input", _) => KeyKind::Globs,
            ("partitioner", _) | (_, "COMMAND") => KeyKind::Command,
            (_, "NAME=VALUE") => KeyKind::Definition,
            (_, "PATH" | "DIR" | "FILE" | "SCRIPT") => KeyKind::Path,
            (_, "LIST") => KeyKind::PathList,
            _ => KeyKind::Text,
        };
        Self { name, kind, repeats: matches!(flag.get_action(), ArgAction::Append) }
    }

    /// Whether a path with no scheme lies on the job's default file system, which may be remote.
    pub fn follows_default_store(self) -> bool {
        matches!(self.name, "input" | "output" | "start" | "cacheFile" | "cacheArchive")
    }

    /// The word of a command line that gives the key this value, if it takes one.
    pub fn flag(self, value: OsString) -> Result<Option<OsString>, String> {
        let name = self.name;
        match (self.kind, value.to_str()) {
            (KeyKind::Switch, Some("true")) => Ok(Some(format!("--{name}").into())),
            (KeyKind::Switch, Some("false")) => Ok(None),
            (KeyKind::Switch, _) => Err(format!("expected true or false, and not {value:?}")),
            _ => {
                let dashes = if name.len() == 1 { "-" } else { "--" };
                Ok(Some(OsString::from_iter([format!("{dashes}{name}=").into(), value])))
            }
        }
    }
}

/// The job that `flags` describe, or why one of them is wrong.
pub fn parse<'a>(flags: impl IntoIterator<Item = &'a OsString>) -> Result<Job, String> {
    // Building a parser costs more than using one.
    static PARSER: LazyLock<Mutex<Command>> = LazyLock::new(|| Mutex::new(FLAGS.clone()));
    let found = lock(&PARSER).try_get_matches_from_mut(flags);
    found.and_then(|mut found| Job::from_arg_matches_mut(&mut found)).map_err(|error| {
        match (error.source(), error.get(clap::error::ContextKind::ValidValue)) {
            (Some(cause), _) => cause.to_string(),
            (None, Some(valid)) => format!("expected one of {valid}"),
            (None, None) => error.kind().to_string(),
        }
    })
}
