//! The lines of `-verbose` and `RUST_LOG`.

use std::fmt;
use std::io;
use std::time::Instant;

use crate::messages::events::{Attempt, Event, JobLabel, TaskReport};
use tracing::{Level, Subscriber, debug, info};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{FmtSpan, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::progress::job_prefix;
use super::{Flags, say, warn};
use crate::cli::text::{counted, duration, size};
use crate::messages::show::escaped;

/// With `RUST_LOG`, lines are for developers: they have dates, modules and the times of spans.
pub fn start(flags: &Flags) {
    let lines = tracing_subscriber::fmt::layer().with_writer(|| Stderr);
    let lines = lines.with_ansi(console::colors_enabled_stderr());
    let own = |targets: Targets, level: Level| targets.with_target("streamrun", level);
    let asked = std::env::var("RUST_LOG").ok().filter(|text| !text.is_empty());
    let asked = asked.and_then(|text| {
        text.parse::<Targets>().inspect_err(|error| warn(format_args!("ignored RUST_LOG: {error}"))).ok()
    });
    let (lines, targets) = match asked {
        Some(targets) => (lines.with_span_events(FmtSpan::CLOSE).boxed(), targets),
        None => {
            let level = if flags.quiet { Level::ERROR } else { Level::WARN };
            (lines.event_format(Brief(Instant::now())).boxed(), own(Targets::new(), level))
        }
    };
    let targets = if flags.verbose { own(targets, Level::DEBUG) } else { targets };
    tracing_subscriber::registry().with(lines).with(targets).init();
}

pub fn event(job: &JobLabel, event: &Event) {
    let name = || job_prefix(job);
    let task = |attempt: &Attempt| {
        let range = if attempt.range() > 0 { format!(", range {}", attempt.range()) } else { String::new() };
        let again = if attempt.earlier() > 0 {
            format!(" (attempt {})", attempt.earlier() + 1)
        } else {
            String::new()
        };
        format!("{}{} task {}{range}{again}", name(), attempt.phase, attempt.task)
    };
    match event {
        Event::JobStarted => info!("{}{} started", name(), job.id),
        Event::PhaseStarted { phase, tasks: Some(tasks), .. } => {
            info!("{}{phase} phase started, with {}", name(), counted(*tasks as u64, "task"));
        }
        Event::PhaseStarted { phase, .. } => info!("{}{phase} phase started", name()),
        Event::TaskStarted { attempt, input } => debug!("{} started: {}", task(attempt), escaped(input)),
        Event::Status { attempt, text } => debug!("{} says: {}", task(attempt), escaped(text)),
        Event::TaskFinished { attempt, report } => debug!("{} finished: {}", task(attempt), figures(report)),
        Event::TaskFailed { attempt, error, .. } => {
            debug!("{} ended: {}", task(attempt), error.to_string().lines().next().unwrap_or_default());
        }
        Event::JobEnded(Ok(_)) => info!("{}{} succeeded", name(), job.id),
        Event::JobEnded(Err(_)) => info!("{}{} did not finish", name(), job.id),
        _ => {}
    }
}

fn figures(report: &TaskReport) -> String {
    let stages = report.stages.iter();
    let cpu = stages.map(|used| format!(", {} {} of CPU", used.stage, duration(used.cpu.as_secs_f64())));
    format!("read {}{}", size(report.input_bytes), cpu.collect::<String>())
}

/// `streamrun: [SECONDS] MESSAGE`, counted from the start.
struct Brief(Instant);

impl<S, N> FormatEvent<S, N> for Brief
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> fmt::Result {
        match *event.metadata().level() {
            Level::ERROR | Level::WARN => write!(out, "streamrun: warning: ")?,
            _ => write!(out, "streamrun: [{:7.3} s] ", self.0.elapsed().as_secs_f64())?,
        }
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}

/// Each write is one whole line.
struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        say(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
