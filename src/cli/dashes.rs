//! Hadoop's single-dash spelling, on top of clap's double dashes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use crate::messages::error::nearest;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, Parser};

use super::{display, help};

/// Parses the words after the program's name. After help or a mistake, the error is the status to exit with.
pub fn parse<T: Parser>(args: &[OsString]) -> Result<T, ExitCode> {
    let mut root = help::with_help_flags(T::command()).no_binary_name(true);
    let words = with_two_dashes(&root, args);
    let parsed =
        root.try_get_matches_from_mut(&words).and_then(|mut found| T::from_arg_matches_mut(&mut found));
    parsed.map_err(|error| {
        root.build();
        let command = chosen(&root, args);
        let is_root = std::ptr::eq(command, &root);
        let name = if is_root { "streamrun".into() } else { format!("streamrun {}", command.get_name()) };
        match error.kind() {
            ErrorKind::DisplayHelp if words.iter().any(|word| word == "--info") => {
                display::print(&help::long(&name, command))
            }
            ErrorKind::DisplayHelp => display::print(&help::short(&name, command)),
            ErrorKind::DisplayVersion => display::print(&root.render_version()),
            _ => display::fail(format_args!("{}\n{name} -help lists the flags", mistake(error, command))),
        }
    })
}

/// A sub-command's name is always the first word.
fn chosen<'a>(root: &'a Command, args: &[OsString]) -> &'a Command {
    args.first().and_then(|word| root.find_subcommand(word)).unwrap_or(root)
}

/// Turns `-word` into `--word`, unless it is a flag's value.
fn with_two_dashes(root: &Command, args: &[OsString]) -> Vec<OsString> {
    let global = root.get_arguments().filter(|flag| flag.is_global_set());
    let flags: Vec<_> = chosen(root, args).get_arguments().chain(global).collect();
    let find = |name: &[u8]| {
        let is_named = |flag: &&&Arg| {
            let mut names = flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
            names.any(|long| long.as_bytes() == name)
        };
        flags.iter().find(is_named)
    };
    // Such as `-1` or `-data`, which would pass for flags if they stood alone.
    let is_dashed_value = |word: &&OsString| match word.as_bytes() {
        b"-" | b"--" | b"-h" | b"-D" => false,
        [b'-', b'D', rest @ ..] => !rest.contains(&b'='),
        [b'-', b'-', rest @ ..] | [b'-', rest @ ..] => {
            rest.split(|&byte| byte == b'=').next().and_then(find).is_none()
        }
        _ => false,
    };
    let mut words = Vec::new();
    let mut rest = args.iter().peekable();
    while let Some(word) = rest.next() {
        match word.as_bytes() {
            b"--" => words.extend(std::iter::once(word).chain(rest.by_ref()).cloned()),
            [b'-', b'D', ..] | [b'-'] | [b'-', _] => words.push(word.clone()),
            [b'-', b'-', name @ ..] | [b'-', name @ ..] => {
                let mut word = OsString::from_iter(["--".as_ref(), OsStr::from_bytes(name)]);
                let takes_value = find(name).is_some_and(|flag| flag.get_action().takes_values());
                let choices =
                    find(name).filter(|flag| is_optional(flag)).map(|flag| flag.get_possible_values());
                if let Some(choices) = choices {
                    // Any other word after it is not its own, but a path.
                    let is_choice =
                        |next: &&OsString| choices.iter().any(|choice| *next == choice.get_name());
                    word.push("=");
                    word.push(rest.next_if(is_choice).map_or("true".as_ref(), OsString::as_os_str));
                } else if let Some(value) = rest.next_if(|next| takes_value && is_dashed_value(next)) {
                    word.extend(["=".as_ref(), value.as_os_str()]);
                }
                words.push(word);
            }
            _ => words.push(word.clone()),
        }
    }
    words
}

/// Whether the flag may come with or without a value.
fn is_optional(flag: &Arg) -> bool {
    flag.get_num_args().is_some_and(|count| count.min_values() == 0 && count.takes_values())
}

fn one_dash(flag: &str) -> String {
    flag.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(flag).into()
}

fn mistake(mut error: clap::Error, command: &Command) -> String {
    let word = |kind| error.get(kind).map(|word| one_dash(&word.to_string()));
    if let ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand | ErrorKind::ArgumentConflict =
        error.kind()
        && let Some(stray) = word(ContextKind::InvalidSubcommand)
            .or_else(|| word(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument))
    {
        return unknown(&stray, word(ContextKind::SuggestedArg), command);
    }
    // Only clap's own words are respelt, never what the user typed.
    for kind in [ContextKind::InvalidArg, ContextKind::PriorArg] {
        let respelt = match error.get(kind) {
            Some(ContextValue::String(flag)) => ContextValue::String(one_dash(flag)),
            Some(ContextValue::Strings(flags)) => {
                ContextValue::Strings(flags.iter().map(|flag| one_dash(flag)).collect())
            }
            _ => continue,
        };
        error.insert(kind, respelt);
    }
    error.remove(ContextKind::Usage);
    error.remove(ContextKind::Suggested);
    let near = error.remove(ContextKind::SuggestedValue).map(|value| format!("; did you mean {value}?"));
    let text = error.with_cmd(&Command::new("streamrun").disable_help_flag(true)).render().to_string();
    format!("{}{}", text.trim().trim_start_matches("error: "), near.unwrap_or_default())
}

/// For a word that is neither a flag nor a value. clap's `guess` also finds a flag by its start.
fn unknown(word: &str, guess: Option<String>, command: &Command) -> String {
    // Web pages and word processors turn a hyphen into a longer dash.
    let name = word.trim_start_matches(['-', '–', '—']);
    let flags = help::flags(command).filter_map(Arg::get_long);
    // It is loose enough to take -overwrite for -report.
    let start: String = name.to_lowercase().chars().take(4).collect();
    let guess = guess.filter(|flag| flag.to_lowercase().trim_start_matches('-').starts_with(&start));
    let flag = nearest(name, flags).map(|name| format!("-{name}")).or(guess);
    let (what, near) = if name != word {
        ("unknown flag", flag)
    } else if command.find_subcommand(word).is_some() {
        return format!("'{word}' must come first, as in: streamrun {word} ...");
    } else {
        let commands = help::subcommands(command).map(Command::get_name);
        ("unexpected word", nearest(name, commands).map(String::from).or(flag))
    };
    match near {
        Some(near) => format!("{what} '{word}'; did you mean '{near}'?"),
        None if name == word && help::flags(command).any(|flag| flag.get_id() == "mapper") => {
            format!(
                "{what} '{word}'; a path needs -input before it, and a command with arguments needs quotes"
            )
        }
        None => format!("{what} '{word}'"),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn only_a_flag_that_is_near_or_starts_alike_is_suggested() {
        let root = crate::cli::Cli::command();
        let message = |word, guess: &str| unknown(word, Some(guess.into()), &root);
        assert_eq!(message("-colour", "-conf"), "unknown flag '-colour'");
        assert!(message("-numReducers", "-numReduceTasks").ends_with("did you mean '-numReduceTasks'?"));
        assert!(message("-ouptut", "-input").ends_with("did you mean '-output'?"));
    }

    #[test]
    fn a_word_with_a_dash_is_a_value_unless_it_is_a_flag() {
        let root = help::with_help_flags(crate::cli::Cli::command());
        for (typed, expected) in [
            ("-input a b -D x=y -Dz=1", "--input a b -D x=y -Dz=1"),
            ("--mapper=-x -reducer=-y", "--mapper=-x --reducer=-y"),
            ("-output -Data -numReduceTasks -1", "--output=-Data --numReduceTasks=-1"),
            ("-output -overwrite", "--output --overwrite"),
            ("-output -Dx=y", "--output -Dx=y"),
            ("-output --mapper=cat", "--output --mapper=cat"),
            ("-input - b -help", "--input - b --help"),
            ("mappers -- -dir", "mappers -- -dir"),
        ] {
            let words = with_two_dashes(&root, &Vec::from_iter(typed.split(' ').map(OsString::from)));
            assert_eq!(words.join(" ".as_ref()), expected);
        }
    }
}
