//! `streamrun generate`: shell completions and the man page, from the definition that parses the flags.

use std::io;
use std::process::ExitCode;

use clap::{Arg, Command, CommandFactory, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, line_break, roman};

use super::{Cli, display, help};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "streamrun generate man | man -l -")]
pub struct Flags {
    /// What to print
    what: Product,
}

#[derive(Clone, Copy, ValueEnum)]
enum Product {
    Bash,
    Zsh,
    Fish,
    Man,
}

pub fn run(Flags { what }: Flags) -> ExitCode {
    let mut root = help::with_help_flags(Cli::command());
    root.build();
    let text = match what {
        Product::Bash => Ok(completions(Shell::Bash, &root)),
        Product::Zsh => Ok(completions(Shell::Zsh, &root)),
        Product::Fish => Ok(fish_completions(&root)),
        Product::Man => man_page(&root),
    };
    text.map_or_else(display::fail, |text| display::print(&text))
}

fn completions(shell: Shell, root: &Command) -> String {
    // clap would also offer the hidden sub-commands.
    let shown = |command: &Command| {
        let args =
            command.get_arguments().filter(|arg| !arg.is_hide_set()).map(|arg| arg.clone().global(false));
        let about = command.get_about().cloned().unwrap_or_default();
        let copy = Command::new(command.get_name().to_owned()).about(about).args(args);
        copy.disable_help_flag(true).disable_version_flag(true).disable_help_subcommand(true)
    };
    let mut command =
        shown(root).version(env!("CARGO_PKG_VERSION")).subcommands(help::subcommands(root).map(shown));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, root.get_name(), &mut script);
    let flags = [root].into_iter().chain(help::subcommands(root)).flat_map(help::flags);
    flags.filter_map(Arg::get_long).fold(String::from_utf8_lossy(&script).into(), |script, name| {
        // In zsh, `=[` would join a flag to its value with `=`.
        script
            .replace(&format!("--{name}=["), &format!("-{name}["))
            .replace(&format!("--{name}"), &format!("-{name}"))
    })
}

/// clap's script finds the sub-command with fish's `argparse`, which fails on a single dash.
fn fish_completions(root: &Command) -> String {
    let quote = |text: String| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    let about =
        |text: Option<&clap::builder::StyledStr>| quote(text.map(ToString::to_string).unwrap_or_default());
    let line = |when: &str, arg: &Arg| {
        let name = arg.get_long().map(|long| format!(" -o {long}"));
        let name = name.or(arg.get_short().map(|short| format!(" -s {short}"))).unwrap_or_default();
        let choices =
            Vec::from_iter(arg.get_possible_values().iter().map(|choice| choice.get_name().to_owned()));
        let value = match arg.get_action().takes_values() {
            false => String::new(),
            true if choices.is_empty() => " -r".into(),
            true => format!(" -x -a {}", quote(choices.join(" "))),
        };
        format!("complete -c streamrun -n '{when}'{name}{value} -d {}\n", about(arg.get_help()))
    };
    let names = Vec::from_iter(help::subcommands(root).map(Command::get_name)).join(" ");
    let mut script = String::from(
        "function __streamrun_runs\n    set -l words (commandline -opc)\n    contains -- \"$words[2]\" $argv\nend\n",
    );
    script.extend(help::flags(root).map(|flag| line(&format!("not __streamrun_runs {names}"), flag)));
    for command in help::subcommands(root) {
        let (name, about) = (command.get_name(), about(command.get_about()));
        script += &format!(
            "complete -c streamrun -n 'test (count (commandline -opc)) = 1' -f -a {name} -d {about}\n"
        );
        let choices = command.get_positionals().filter(|operand| !operand.get_possible_values().is_empty());
        script.extend(
            help::flags(command).chain(choices).map(|arg| line(&format!("__streamrun_runs {name}"), arg)),
        );
    }
    script
}

fn man_page(root: &Command) -> io::Result<String> {
    let mut page = Vec::new();
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let usage = |command: &Command| help::usage(&format!("streamrun {}", command.get_name()), command);
    let job_usage = help::usage("streamrun", root);
    section("SYNOPSIS", [job_usage].into_iter().chain(help::subcommands(root).map(usage)))
        .to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    section("EXAMPLE", root.get_after_help().map(ToString::to_string)).to_writer(&mut page)?;
    let of_job = help::sections(root);
    for (heading, rows) in &of_job {
        list(&mut section(&heading.to_uppercase(), []), rows).to_writer(&mut page)?;
    }
    for command in help::subcommands(root) {
        let mut roff = section(&format!("STREAMRUN {}", command.get_name().to_uppercase()), [usage(command)]);
        roff.control("PP", []).text([roman(help::about(command))]);
        // The flags that it shares with a job are above.
        let mut rows = Vec::from_iter(help::sections(command).into_iter().flat_map(|(_, rows)| rows));
        rows.retain(|row| !of_job.iter().any(|(_, shared)| shared.contains(row)));
        list(&mut roff, &rows).to_writer(&mut page)?;
    }
    Ok(String::from_utf8_lossy(&page).into())
}

fn list<'a>(roff: &'a mut Roff, rows: &[help::Row]) -> &'a mut Roff {
    rows.iter()
        .fold(roff, |roff, (name, about)| roff.control("TP", []).text([bold(name)]).text([roman(about)]))
}

fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    roff.text(Vec::from_iter(lines.into_iter().flat_map(|line| [roman(line), line_break()])));
    roff
}
