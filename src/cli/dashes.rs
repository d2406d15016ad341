//! Hadoop's single-dash spelling, on top of clap's double dashes.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Command, Parser};

use super::display;

/// Parses the words after the program's name. After help or a mistake, the error is the status to exit with.
pub fn parse<T: Parser>(args: &[OsString]) -> Result<T, ExitCode> {
    let command = T::command();
    let words = with_two_dashes(&command, args);
    let parsed = command
        .no_binary_name(true)
        .try_get_matches_from(words)
        .and_then(|mut found| T::from_arg_matches_mut(&mut found));
    parsed.map_err(|error| report(error, T::command()))
}

/// Turns `-word` into `--word`, unless it is a flag's value. Unknown words too, so that clap suggests a spelling.
fn with_two_dashes(command: &Command, args: &[OsString]) -> Vec<OsString> {
    let command = args.first().and_then(|word| command.find_subcommand(word)).unwrap_or(command);
    let takes_value = |name: &[u8]| {
        let is_named = |flag: &&clap::Arg| {
            flag.get_long()
                .into_iter()
                .chain(flag.get_all_aliases().unwrap_or_default())
                .any(|long| long.as_bytes() == name)
        };
        command.get_arguments().find(is_named).is_some_and(|flag| flag.get_action().takes_values())
    };
    let mut words = Vec::new();
    let mut rest = args.iter();
    while let Some(word) = rest.next() {
        let mut word = word.clone();
        match word.as_bytes() {
            b"--" => return words.into_iter().chain([word]).chain(rest.cloned()).collect(),
            [b'-', b'D', ..] | [b'-'] | [b'-', _] => {}
            [b'-', b'-', name @ ..] | [b'-', name @ ..] => {
                let value = rest
                    .as_slice()
                    .first()
                    .filter(|value| takes_value(name) && is_value(value, &takes_value));
                word = OsString::from_iter(["--".as_ref(), std::ffi::OsStr::from_bytes(name)]);
                // Joined to its flag, a value that starts with a dash stays a value.
                if let Some(value) = value.and_then(|_| rest.next()) {
                    word.extend(["=".as_ref(), value.as_os_str()]);
                }
            }
            _ => {}
        }
        words.push(word);
    }
    words
}

/// Whether `word` starts with a dash, and yet is not the next flag.
fn is_value(word: &OsString, is_flag: &dyn Fn(&[u8]) -> bool) -> bool {
    word.as_bytes().strip_prefix(b"-").is_some_and(|name| name != b"D" && !is_flag(name))
}

/// Respells the flags of `command` in rendered help.
pub fn with_one_dash(command: &Command, text: &str) -> String {
    let commands = std::iter::once(command).chain(command.get_subcommands());
    let names = commands
        .flat_map(Command::get_arguments)
        .filter_map(|flag| flag.get_long())
        .chain(["help", "version"]);
    names.fold(text.into(), |text, name| text.replace(&format!("--{name}"), &format!("-{name}")))
}

fn report(mut error: clap::Error, command: Command) -> ExitCode {
    if !error.use_stderr() {
        return display::print(&with_one_dash(&command, &error.render().to_string()));
    }
    // Only clap's own words are respelt, never what the user typed.
    let one_dash = |flag: &String| {
        flag.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(flag).to_owned()
    };
    for kind in [ContextKind::InvalidArg, ContextKind::PriorArg, ContextKind::SuggestedArg] {
        match error.get(kind) {
            Some(ContextValue::String(flag)) => error.insert(kind, ContextValue::String(one_dash(flag))),
            Some(ContextValue::Strings(flags)) => {
                error.insert(kind, ContextValue::Strings(flags.iter().map(one_dash).collect()))
            }
            _ => None,
        };
    }
    error.remove(ContextKind::Usage);
    error.remove(ContextKind::Suggested);
    let text = error.with_cmd(&Command::new("streamrun").disable_help_flag(true)).render().to_string();
    let text = text
        .trim()
        .trim_start_matches("error: ")
        .replace("\n\n  tip: a similar argument exists: ", "; did you mean ");
    display::fail(format_args!("{text}\nstreamrun -help lists the flags"))
}
