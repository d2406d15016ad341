//! A job started through the `hadoop`, `mapred` or `yarn` stand-in. It logs as Hadoop does, for tools that read that.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex};

use crate::messages::counters::Counters;
use crate::messages::events::{Attempt, Event, JobLabel, Observer, Phase};
use crate::tools::stand_in::{CONFIG_VARIABLE, Request, Root, RunningJob, config_folder, dispatch};
use crate::{Engine, Error, Job};

use super::{dashes, display, lock, session};

/// Runs a Streaming job. Paths with no scheme are on HDFS, which is a local folder, unless -fs is local.
#[derive(clap::Parser)]
#[command(name = "mapred streaming")]
struct Flags {
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    session: session::Flags,
}

const INFO: &str = "INFO mapreduce.Job";
const WARN: &str = "WARN streaming.StreamJob";
const ERROR: &str = "ERROR streaming.StreamJob";

/// Does what the stand-in `name` was called for. `program` is its `argv[0]`.
pub fn main(program: &OsStr, name: &str, args: &[OsString]) -> ExitCode {
    // As Hadoop's scripts do, `--config` becomes a variable, where the stores and the tasks find it too.
    if let Some(folder) = config_folder(args).and_then(|folder| std::path::absolute(folder).ok())
        && std::env::var_os(CONFIG_VARIABLE).is_none_or(|set| set != folder)
    {
        let error = match std::env::current_exe() {
            Ok(own) => Command::new(own).arg0(program).args(args).env(CONFIG_VARIABLE, folder).exec(),
            Err(error) => error,
        };
        return display::fail(format_args!("cannot apply --config: {error}"));
    }
    match dispatch(name, args) {
        Request::Done(status) => ExitCode::from(status),
        Request::Job { args } => run(&args),
    }
}

fn run(args: &[OsString]) -> ExitCode {
    // mrjob reads the log through a terminal.
    console::set_colors_enabled_stderr(false);
    let Flags { job, mut session } = match dashes::parse(args) {
        Ok(flags) => flags,
        Err(status) => return status,
    };
    let root = match Root::open() {
        Ok(root) => root,
        Err(error) => return display::fail(error),
    };
    let quiet = std::mem::replace(&mut session.display.quiet, true);
    session.display.verbose = false;
    session::run(&session, async |engine, display| {
        let log = Arc::new(HadoopLog { root, quiet, next: engine.observer.clone(), state: Mutex::default() });
        let engine = Engine { observer: log.clone(), ..engine };
        let ran = async {
            let folder = log.root.job_folder()?;
            let local = Arc::new(log.root.localize(&job, &folder)?);
            display.admit(&local)?;
            log.succeeded(&engine.run_resolved(local.clone()).await?, &output_uri(&job, &local.job));
            Ok(())
        };
        Ok(ran.await.map_or_else(|error| log.failed(&error), |()| ExitCode::SUCCESS))
    })
}

struct HadoopLog {
    root: Root,
    quiet: bool,
    /// The silenced display, which keeps `-report`.
    next: Arc<dyn Observer>,
    state: Mutex<LoggedJob>,
}

#[derive(Default)]
struct LoggedJob {
    /// Empty until the job has one.
    id: String,
    started: bool,
    registered: Option<RunningJob>,
    /// Of the phase that runs.
    tasks: usize,
    finished: usize,
    /// The attempt whose failure ends the job.
    culprit: Option<Attempt>,
}

impl Observer for HadoopLog {
    fn event(&self, job: &JobLabel, event: &Event) {
        if let Event::Stderr { lines, .. } = event {
            // luigi stops at a byte that is not UTF-8.
            return self.say(&String::from_utf8_lossy(lines));
        }
        self.next.event(job, event);
        let mut state = lock(&self.state);
        match event {
            Event::JobStarted => {
                state.started = true;
                match RunningJob::register(&job.id) {
                    Ok(entry) => state.registered = Some(entry),
                    Err(error) => {
                        self.note(WARN, format_args!("mapred job -kill will not find this job: {error}"))
                    }
                }
                self.note(INFO, format_args!("Running job: {}", job.id));
                // This also keeps the stages' stderr from being read as part of the line before.
                self.progress(Phase::Map, 0);
            }
            Event::PhaseStarted { tasks, .. } => (state.tasks, state.finished) = (tasks.unwrap_or(0), 0),
            Event::TaskFinished { attempt, .. } => {
                state.finished += 1;
                let tenths = |finished: usize| 10 * finished / state.tasks.max(state.finished);
                if tenths(state.finished) > tenths(state.finished - 1) {
                    self.progress(attempt.phase, 10 * tenths(state.finished));
                }
            }
            Event::TaskFailed { error: Error::Cancelled, .. } => {}
            Event::TaskFailed { attempt, error, will_retry: true, .. } => {
                self.attempt_failed(&job.id, *attempt, error)
            }
            Event::TaskFailed { attempt, .. } => state.culprit = state.culprit.or(Some(*attempt)),
            Event::Warning(text) => self.note(WARN, text),
            Event::Advice(text) => self.note(INFO, text),
            Event::JobEnded(_) => state.id = job.id.clone(),
            _ => {}
        }
    }
}

impl HadoopLog {
    fn say(&self, text: &str) {
        display::say(self.root.respell(text).as_bytes());
    }

    /// `source` is a level and a logger.
    fn line(&self, source: &str, message: impl Display) {
        let now = jiff::Zoned::now();
        self.say(&format!("{} {source}: {message}\n", now.strftime("%Y-%m-%d %H:%M:%S,%3f")));
    }

    fn note(&self, source: &str, message: impl Display) {
        if !self.quiet {
            self.line(source, message);
        }
    }

    fn progress(&self, phase: Phase, percent: usize) {
        let (map, reduce) = if phase == Phase::Map { (percent, 0) } else { (100, percent) };
        self.note(INFO, format_args!(" map {map}% reduce {reduce}%"));
    }

    fn attempt_failed(&self, job_id: &str, attempt: Attempt, error: &Error) {
        self.line(INFO, format_args!("Task Id : {}, Status : FAILED\n{error}", attempt.id(job_id)));
    }

    fn succeeded(&self, counters: &Counters, output: &str) {
        self.note(INFO, format_args!("Job {} completed successfully", lock(&self.state).id));
        let mut text = format!("Counters: {}", counters.iter().count());
        for (group, names) in counters.groups() {
            text.extend(["\n\t", group]);
            text.extend(names.iter().map(|(name, total)| format!("\n\t\t{name}={total}")));
        }
        self.note(INFO, text);
        self.note(INFO, format_args!("Output directory: {output}"));
    }

    fn failed(&self, error: &Error) -> ExitCode {
        let state = lock(&self.state);
        // A stage that cannot start is found before any task runs. Hadoop would fail the first.
        let first = Attempt { phase: Phase::Map, task: 0, number: 0 };
        let culprit = state.culprit.or(matches!(error, Error::Stage(_)).then_some(first));
        match (error, culprit) {
            (Error::Cancelled, _) => {
                self.line(INFO, format_args!("Job {} failed with state KILLED", state.id))
            }
            (_, Some(attempt)) => {
                self.attempt_failed(&state.id, attempt, error);
                self.line(INFO, format_args!("Job {} failed with state FAILED", state.id));
                self.line(ERROR, "Job not successful!");
            }
            _ if state.started => self.line(ERROR, format_args!("Job not successful: {error}")),
            _ => self.line(ERROR, format_args!("Error launching job: {error}")),
        }
        self.say("Streaming Command Failed!\n");
        ExitCode::FAILURE
    }
}

/// mrjob takes only a URL with `://`. One in the root is respelt as it is logged.
fn output_uri(typed: &Job, local: &Job) -> String {
    let [typed, local] = [typed, local].map(|job| job.output.as_deref().unwrap_or_default());
    if typed.to_string_lossy().contains("://") {
        return typed.display().to_string();
    }
    format!("file://{}", std::path::absolute(local).unwrap_or_else(|_| local.into()).display())
}
