//! What the user sees of running jobs.

use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::process::ExitCode;

use streamrun::Result;
use streamrun::counters::Counters;
use streamrun::events::{Event, JobLabel, Observer};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Running")]
pub struct Flags {
    /// Print only failures and the stages' stderr
    #[arg(long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Also print each task as it ends
    #[arg(long, alias = "debug")]
    pub verbose: bool,
}

/// Shows the events of all the jobs of one command.
pub struct Display {
    flags: Flags,
}

impl Display {
    pub fn new(flags: Flags) -> Result<Self> {
        let level = if flags.verbose { LevelFilter::DEBUG } else { LevelFilter::WARN };
        let from_environment = std::env::var("RUST_LOG").ok().and_then(|text| text.parse().ok());
        let targets = from_environment.unwrap_or_else(|| Targets::new().with_target("streamrun", level));
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_span_events(FmtSpan::CLOSE);
        tracing_subscriber::registry()
            .with(lines.with_ansi(console::colors_enabled_stderr()))
            .with(targets)
            .init();
        Ok(Self { flags })
    }

    /// Prints one `name=value` a line, under each group's name.
    pub fn counters(&self, counters: &Counters) {
        let mut text = String::new();
        for (group, names) in counters.groups().filter(|_| !self.flags.quiet) {
            let _ = writeln!(text, "[{group}]");
            text.extend(names.iter().map(|(name, total)| format!("{name}={total}\n")));
        }
        say(text.as_bytes());
    }

    /// Called once, when all jobs have ended.
    pub fn finish(&self) -> Result<()> {
        Ok(())
    }
}

impl Observer for Display {
    fn event(&self, _job: &JobLabel, event: &Event) {
        match event {
            Event::Stderr { lines, .. } => say(lines),
            _ if self.flags.quiet => {}
            Event::Warning(text) => say(format!("streamrun: warning: {text}\n").as_bytes()),
            Event::Advice(text) => say(format!("streamrun: {text}\n").as_bytes()),
            Event::TaskFailed { error, will_retry: true, .. } => {
                say(format!("streamrun: trying again after: {error}\n").as_bytes())
            }
            _ => {}
        }
    }
}

/// Writes to stderr. If that is gone, the exit status is all that is left to tell.
pub fn say(bytes: &[u8]) {
    let _ = io::stderr().write_all(bytes);
}

/// Reports why the command failed.
pub fn fail(cause: impl fmt::Display) -> ExitCode {
    say(format!("streamrun: {} {cause}\n", console::style("error:").red().bold().for_stderr()).as_bytes());
    ExitCode::FAILURE
}

/// Prints a command's whole result. A reader that has gone is no failure.
pub fn print(text: &str) -> ExitCode {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(format_args!("cannot write to stdout: {error}"))
        }
        _ => ExitCode::SUCCESS,
    }
}
