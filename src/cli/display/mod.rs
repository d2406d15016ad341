//! What the user sees of running jobs.

mod bars;
mod echo;
mod log;
mod progress;
mod screen;

use std::fmt::Write as _;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::messages::counters::Counters;
use crate::messages::events::{Event, JobLabel, Observer};
use crate::{Error, Result};
use echo::Echo;
use progress::Progress;
pub use screen::{fail, print, say, warn};

use super::lock;
use super::report::{JobResult, Reporter};
use crate::job::Settings;
use crate::messages::show::escaped;

/// A job that ends sooner pays for no thread and no bar.
const MOMENT: Duration = Duration::from_millis(300);
const FRAME: Duration = Duration::from_millis(100);
/// Off a terminal, the wait between progress lines starts at this, and doubles up to the longest.
const FIRST_WAIT: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Running")]
pub struct Flags {
    /// Write a timeline and figures to FILE.html or FILE.json
    #[arg(long, value_name = "FILE")]
    pub report: Vec<PathBuf>,
    /// Print only failures and the stages' stderr
    #[arg(long, conflicts_with = "verbose", hide_short_help = true)]
    pub quiet: bool,
    /// Also print each job, phase and task as it starts and ends
    #[arg(long, alias = "debug", hide_short_help = true)]
    pub verbose: bool,
}

/// Shows the events of all the jobs of one command.
pub struct Display {
    quiet: bool,
    progress: Arc<Progress>,
    reporter: Option<Reporter>,
    echo: Mutex<Echo>,
    /// Kept for the end, where it will be read.
    advice: Mutex<Vec<String>>,
}

impl Display {
    pub fn new(flags: &Flags, workers: usize) -> Result<Self> {
        log::start(flags);
        let reporter = (!flags.report.is_empty()).then(|| Reporter::new(&flags.report, workers));
        Ok(Self {
            quiet: flags.quiet,
            progress: Arc::default(),
            reporter: reporter.transpose()?,
            echo: Mutex::default(),
            advice: Mutex::default(),
        })
    }

    /// Refuses a job that uses a file which a report would replace.
    pub fn admit(&self, job: &Settings) -> Result<()> {
        self.reporter.as_ref().map_or(Ok(()), |reporter| reporter.admit(job))
    }

    /// Shows no progress from now on.
    pub fn hide_progress(&self) {
        screen::end_progress();
    }

    /// Starts to show progress, after a moment. Call it inside the runtime.
    pub fn watch(&self) {
        if self.quiet {
            return;
        }
        let progress = self.progress.clone();
        tokio::spawn(async move {
            tokio::time::sleep(MOMENT).await;
            // A stopped terminal blocks its writer, and the runtime's thread must stay free for signals.
            let show = if screen::can_draw() { draw_bars } else { print_lines };
            thread::Builder::new().spawn(move || show(&progress)).map(drop)
        });
    }

    /// Prints one `name=value` a line, under each group's name.
    pub fn counters(&self, counters: &Counters) {
        let mut text = String::new();
        for (group, names) in counters.groups().filter(|_| !self.quiet) {
            let _ = writeln!(text, "[{group}]");
            text.extend(names.iter().map(|(name, total)| format!("{name}={total}\n")));
        }
        say(text.as_bytes());
    }

    /// Tells the reports of a job that succeeded or was up to date.
    pub fn result(&self, result: JobResult) {
        if let Some(reporter) = &self.reporter {
            reporter.record_result(result);
        }
    }

    /// Says why the command or one of its jobs failed, here and in the reports.
    pub fn failure(&self, error: Error) {
        if let Some(reporter) = &self.reporter {
            reporter.record_failure(&error);
        }
        let abridged = lock(&self.echo).abridge(error);
        fail(abridged);
    }

    /// Called once, when all jobs have ended. Gives the advice, and writes the reports.
    pub fn finish(&self, succeeded: bool) -> Result<()> {
        lock(&self.advice).iter().for_each(|line| say(line.as_bytes()));
        self.reporter.as_ref().map_or(Ok(()), |reporter| reporter.write(succeeded))
    }
}

impl Observer for Display {
    fn event(&self, job: &JobLabel, event: &Event) {
        log::event(job, event);
        if let Some(reporter) = &self.reporter {
            reporter.record(job, event);
        }
        let line = |kind: &str, text: &dyn std::fmt::Display| {
            format!("streamrun: {kind}: {}{text}\n", progress::job_prefix(job))
        };
        match event {
            Event::Stderr { lines, .. } => {
                lock(&self.echo).add(lines);
                say(lines);
            }
            _ if self.quiet => {}
            Event::Warning(text) => warn(format_args!("{}{text}", progress::job_prefix(job))),
            Event::Advice(text) => lock(&self.advice).push(line("advice", text)),
            Event::Resumed(text) => say(line("resume", &escaped(text)).as_bytes()),
            Event::Printing => screen::make_way_for_records(),
            _ => {
                if let Event::TaskFailed { error, will_retry: true, .. } = event {
                    let abridged = lock(&self.echo).abridge(error.clone());
                    say(line("trying again after", &abridged).as_bytes());
                }
                self.progress.update(job, event);
            }
        }
    }
}

fn draw_bars(progress: &Progress) {
    while screen::draw(&progress.rows()) {
        thread::sleep(FRAME);
    }
}

fn print_lines(progress: &Progress) {
    let (began, mut wait) = (Instant::now(), FIRST_WAIT);
    loop {
        thread::sleep(wait);
        if !screen::list(&progress.rows(), began.elapsed() + MOMENT) {
            return;
        }
        wait = LONGEST_WAIT.min(2 * wait);
    }
}
