//! `-help` and `-info`, laid out from clap's definition in the single-dash spelling.

use clap::{Arg, ArgAction, Command};
use console::style;

use crate::job::NO_EFFECT;

const WIDEST: usize = 100;
const NARROWEST: usize = 60;

/// How a flag is typed, and what it does.
pub type Row = (String, String);

/// Replaces clap's help and version flags with Hadoop's.
pub fn with_help_flags(command: Command) -> Command {
    let flag = |name: &'static str, action, about: &'static str| {
        Arg::new(name).long(name).action(action).help(about).help_heading("Help").hide_short_help(true)
    };
    let command = command.disable_help_flag(true).disable_version_flag(true);
    let version = command.get_version().map(|_| flag("version", ArgAction::Version, "Print the version"));
    command
        .arg(flag("help", ArgAction::Help, "Print the common flags").short('h').global(true))
        .arg(flag("info", ArgAction::Help, "Print every flag").global(true))
        .args(version.map(|flag| flag.short('V')))
}

/// The common flags, and the names of the others that do something. `name` is what the user types to run `command`.
pub fn short(name: &str, command: &Command) -> String {
    let (rare, common): (Vec<_>, Vec<_>) = flags(command).partition(|flag| flag.is_hide_short_help_set());
    let rows = operands(command).chain(common).map(row).collect();
    let mut text = page(name, command, &[("", rows)]);
    let rare = rare.iter().filter(|flag| !flag.is_global_set() && flag.get_help_heading() != Some(NO_EFFECT));
    let rare = Vec::from_iter(rare.map(|flag| spelling(flag))).join(" ");
    if !rare.is_empty() {
        text += &format!("\n{}\n", wrap(&format!("-info also explains {rare}"), 0, 2));
    }
    text
}

pub fn long(name: &str, command: &Command) -> String {
    page(name, command, &sections(command))
}

/// Every flag, under its heading.
pub fn sections(command: &Command) -> Vec<(&str, Vec<Row>)> {
    let mut sections: Vec<(&str, Vec<Row>)> = Vec::new();
    for flag in operands(command).chain(flags(command)) {
        let heading = flag.get_help_heading().filter(|_| !flag.is_positional()).unwrap_or_default();
        match sections.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, rows)) => rows.push(row(flag)),
            None => sections.push((heading, vec![row(flag)])),
        }
    }
    sections
}

pub fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|flag| !flag.is_positional() && !flag.is_hide_set())
}

pub fn subcommands(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set())
}

pub fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn operands(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_positionals().filter(|operand| !operand.is_hide_set())
}

/// Such as `-input` or `-D`.
fn spelling(flag: &Arg) -> String {
    let name = flag.get_long().map(String::from).or(flag.get_short().map(String::from));
    format!("-{}", name.unwrap_or_default())
}

/// Such as `streamrun flow FILE [FLAG]...`.
pub fn usage(name: &str, command: &Command) -> String {
    if let Some(own) = command.get_overridden_usage() {
        return own.to_string();
    }
    let operand = |operand: &Arg| match operand.is_required_set() {
        true => format!(" {}", value(operand)),
        false => format!(" [{}]", value(operand)),
    };
    let flags = if flags(command).any(|flag| !flag.is_global_set()) { " [FLAG]..." } else { "" };
    format!("{name}{}{flags}", operands(command).map(operand).collect::<String>())
}

fn value(flag: &Arg) -> String {
    let name = flag.get_value_names().and_then(<[_]>::first).map_or(flag.get_id().as_str(), |name| name);
    let is_list = flag.get_num_args().is_some_and(|count| count.max_values() > 1);
    format!("{}{}", name.to_uppercase(), if is_list { "..." } else { "" })
}

fn row(flag: &Arg) -> Row {
    let mut about = flag.get_help().map(ToString::to_string).unwrap_or_default();
    if !flag.get_action().takes_values() {
        return (spelling(flag), about);
    }
    let choices =
        Vec::from_iter(flag.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
    if !flag.is_hide_possible_values_set() && !choices.iter().all(|choice| about.contains(choice)) {
        about += &format!(": {}", choices.join(", "));
    }
    if let [default] = flag.get_default_values() {
        about += &format!(" [default: {}]", default.display());
    }
    (if flag.is_positional() { value(flag) } else { format!("{} {}", spelling(flag), value(flag)) }, about)
}

fn page(name: &str, command: &Command, sections: &[(&str, Vec<Row>)]) -> String {
    let label = |label: &str, lines: &str| {
        format!("{} {}\n", style(format!("{label:8}")).bold(), lines.replace('\n', "\n         "))
    };
    let mut text = format!("{}\n\n{}", wrap(&about(command), 0, 0), label("Usage:", &usage(name, command)));
    text.extend(command.get_after_help().map(|example| label("Example:", &example.to_string())));
    let commands = subcommands(command).map(|command| (command.get_name().to_owned(), about(command)));
    let commands = [("Commands", commands.collect())];
    let sections = || sections.iter().chain(&commands).filter(|(_, rows)| !rows.is_empty());
    let column = sections().flat_map(|(_, rows)| rows).map(|(name, _)| name.len()).max().unwrap_or(0);
    for (heading, rows) in sections() {
        text += "\n";
        text.extend((!heading.is_empty()).then(|| format!("{}\n", style(format!("{heading}:")).bold())));
        for (name, about) in rows {
            let about = wrap(about, column + 4, column + 4);
            text += &format!("  {}  {about}\n", style(format!("{name:column$}")).bold());
        }
    }
    text
}

/// Breaks text that starts at `column`, so that it fits the terminal.
fn wrap(text: &str, mut column: usize, indent: usize) -> String {
    let width = console::Term::stdout().size_checked().map_or(WIDEST, |(_, width)| usize::from(width));
    let mut wrapped = String::new();
    for word in text.split_whitespace() {
        if column + 1 + word.len() > width.clamp(NARROWEST, WIDEST) {
            wrapped += &format!("\n{:indent$}", "");
            column = indent;
        } else if !wrapped.is_empty() {
            wrapped += " ";
            column += 1;
        }
        wrapped += word;
        column += word.len();
    }
    wrapped
}
