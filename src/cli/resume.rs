//! The flags of `-resume`, and a single job under it.

use std::sync::Arc;

use super::{display, dry_run};
use crate::flow::{Flow, JobOutcome, Resumable, Resumption};
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::{Error, Result};
use crate::messages::events::{Event, JobLabel};
use crate::resume::{ResumeOptions, Reuse};
use crate::runner::Engine;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Resuming")]
pub struct Flags {
    /// Keep each finished task, and reuse all that are still valid
    #[arg(long)]
    resume: bool,
    /// As -resume, but run all of this job of a flow and of its dependents; all stands for every job
    #[arg(long, value_name = "JOB", hide_short_help = true)]
    force: Vec<String>,
    #[command(flatten)]
    options: ResumeOptions,
}

impl Flags {
    pub fn resumption(&self, display: &display::Flags) -> Resumption {
        let options = (self.resume || !self.force.is_empty()).then(|| self.options.clone());
        Resumption { options, forced: self.force.clone(), reports: display.report.clone() }
    }
}

pub async fn run_job(engine: &Engine, settings: Arc<Settings>, asked: &Resumption) -> Result<Counters> {
    let Some(flow) = Flow::of_job(&settings) else {
        // What was printed has no record, so only its tasks are reused.
        asked.forced_among(&[])?;
        let reuse =
            Reuse::new(asked.workshop(vec![settings.clone()], None, engine), !asked.forced.is_empty());
        return engine.run_reusing(settings, Some(reuse)).await;
    };
    match Resumable::prepare(&flow, engine, asked)?.run(engine).await?.pop() {
        Some(JobOutcome::Done(counters)) => Ok(counters),
        Some(JobOutcome::Kept(earlier)) => {
            let say = |text| engine.observer.event(&JobLabel::default(), &Event::Resumed(text));
            earlier
                .tasks
                .iter()
                .for_each(|(phase, count)| say(format!("{phase}: {count} of {count} tasks reused")));
            say(format!("{} is up to date", settings.paths.show(&flow.jobs[0].output)));
            Ok(earlier.counters)
        }
        Some(JobOutcome::Failed(error)) => Err(error),
        Some(JobOutcome::Blocked) | None => Err(Error::Cancelled),
    }
}

/// What `-dryRun` prints.
pub async fn describe_job(engine: &Engine, settings: Arc<Settings>, asked: &Resumption) -> Result<String> {
    let Some(flow) = Flow::of_job(&settings) else { return dry_run::describe(engine, settings).await };
    let resumable = Resumable::prepare(&flow, engine, asked)?;
    match resumable.keeps(0) {
        true => Ok(dry_run::row("skipped", "it is up to date")),
        false => dry_run::describe(engine, resumable.job(0)?).await,
    }
}
