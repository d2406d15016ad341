//! `streamrun flow`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use crate::flow::{EarlierRun, Flow, FlowFile, JobOutcome, Outputs, Params, Resumable};
use crate::job::Definition;
use crate::messages::counters::{Counters, FRAMEWORK};
use crate::{Engine, Error, Result};
use clap::builder::{OsStringValueParser, TypedValueParser};
use console::style;

use super::display::{self, Display};
use super::report::JobResult;
use super::{dry_run, resume, session};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "streamrun flow flow.toml -D input=logs -D output=counts")]
pub struct Flags {
    /// The flow's TOML file, or a folder that holds flow.toml
    #[arg(default_value = "flow.toml")]
    file: PathBuf,
    /// Set a parameter; stages see it as a property too
    #[arg(id = "D", short = 'D', value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(Definition::parse))]
    define: Vec<Definition>,
    /// Let each job replace its output on success
    #[arg(long)]
    overwrite: bool,
    /// If a stage fails, rerun it to find the line or key that breaks it
    #[arg(long)]
    bisect: bool,
    /// Print the plan, and run nothing
    #[arg(long = "dryRun")]
    dry_run: bool,
    /// Print the jobs as a Mermaid chart, and run nothing
    #[arg(long)]
    graph: bool,
    #[command(flatten)]
    session: session::Flags,
    #[command(flatten)]
    resume: resume::Flags,
}

pub fn run(flags: Flags) -> ExitCode {
    let flow = match load(&flags) {
        Ok(flow) => flow,
        Err(error) => return display::fail(error),
    };
    flow.warnings.iter().for_each(display::warn);
    if flags.graph {
        return display::print(&flow.mermaid());
    }
    session::run(&flags.session, async |engine, display| {
        flow.jobs.iter().try_for_each(|entry| display.admit(&entry.settings))?;
        let resumable = Resumable::prepare(&flow, &engine, &flags.resume.resumption(&flags.session.display))?;
        if flags.dry_run {
            return show_plan(&flow, &resumable, &engine).await.map(|()| ExitCode::SUCCESS);
        }
        let outcomes = resumable.run(&engine).await?;
        display.hide_progress();
        Ok(summarise(&flow, &outcomes, display, &flags.session.display))
    })
}

fn load(flags: &Flags) -> Result<Flow> {
    let mut params = Params::from_command_line(&flags.define)?;
    params.bisect = flags.bisect;
    params.runner = flags.session.cluster.runner()?;
    let mut flow = FlowFile::read(&flags.file)?.bind(&params, Outputs::Declared)?;
    for job in flow.jobs.iter_mut().filter(|job| flags.overwrite && job.is_declared) {
        job.vary(|resolved| resolved.job.overwrite = true)?;
    }
    Ok(flow)
}

async fn show_plan(flow: &Flow, resumable: &Resumable<'_>, engine: &Engine) -> Result<()> {
    let mut text = String::new();
    for (index, entry) in flow.jobs.iter().enumerate() {
        text += &format!("job {}\n", entry.name);
        text.extend(entry.needs.iter().map(|need| dry_run::row("needs", &flow.jobs[*need].name)));
        text.extend(entry.rounds.as_deref().map(|rounds| dry_run::row("repeats", rounds)));
        let described = if resumable.keeps(index) {
            Ok(dry_run::row("skipped", "it is up to date"))
        } else if entry.needs.iter().all(|need| resumable.keeps(*need)) {
            dry_run::describe(engine, resumable.job(index)?).await
        } else {
            dry_run::describe_unplanned(engine, &entry.settings)
        };
        text += &described.map_err(|error| error.in_job(&entry.name))?;
    }
    dry_run::print(&text)
}

fn summarise(flow: &Flow, outcomes: &[JobOutcome], display: &Display, flags: &display::Flags) -> ExitCode {
    let quiet = flags.quiet;
    let has_succeeded = outcomes.iter().all(JobOutcome::is_success);
    let width = flow.jobs.iter().map(|job| job.name.chars().count()).max().unwrap_or_default();
    let is_read_by_eye = std::io::stderr().is_terminal() && !flags.verbose;
    let mut summary = String::new();
    for (job, outcome) in flow.jobs.iter().zip(outcomes) {
        let output = if job.is_declared { job.output.to_string() } else { String::new() };
        let (state, detail) = match outcome {
            JobOutcome::Done(counters) | JobOutcome::Kept(EarlierRun { counters, .. }) => {
                display.result(JobResult {
                    name: job.name.clone(),
                    output: job.is_declared.then(|| output.clone()),
                    counters: counters.clone(),
                });
                let shown = if is_read_by_eye { own_counters(counters) } else { counters.clone() };
                if !quiet && shown != Counters::default() {
                    display::say(format!("job {}\n", job.name).as_bytes());
                    display.counters(&shown);
                }
                (
                    style(if matches!(outcome, JobOutcome::Done(_)) { "done" } else { "up to date" }).green(),
                    if is_read_by_eye { format!("{}{output}", records(counters)) } else { output },
                )
            }

            JobOutcome::Failed(Error::Cancelled) => (style("interrupted").yellow(), String::new()),
            JobOutcome::Failed(_) => (style("failed").red().bold(), String::new()),
            JobOutcome::Blocked => {
                let unmet = job.needs.iter().find(|need| !outcomes[**need].is_success());
                (
                    style("not run").yellow(),
                    unmet.map(|need| format!("needs {}", flow.jobs[*need].name)).unwrap_or_default(),
                )
            }
        };
        summary += format!("{:<width$}  {:<11}  {detail}", job.name, state.for_stderr()).trim_end();
        summary.push('\n');
    }
    if !has_succeeded {
        if flow.scratch.exists() {
            summary += &format!("The outputs in scratch space are kept in {}\n", flow.scratch.display());
        }
        summary += "Once that is mended, -resume runs only what is left.\n";
    }
    if !(has_succeeded && quiet) {
        display::say(summary.as_bytes());
    }
    // The causes come last, where they will be read.
    for (job, outcome) in flow.jobs.iter().zip(outcomes) {
        if let JobOutcome::Failed(error) = outcome
            && !matches!(error, Error::Cancelled)
        {
            display.failure(error.clone().in_job(&job.name));
        }
    }
    if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Those that the stages reported, unless they are zero.
fn own_counters(all: &Counters) -> Counters {
    let mut own = Counters::default();
    for (group, name, total) in all.iter().filter(|(group, _, total)| *group != FRAMEWORK && *total != 0) {
        own.add(group, name, total);
    }
    own
}

/// The engine's counters in a few words.
fn records(counters: &Counters) -> String {
    let total = |name| counters.get(FRAMEWORK, name);
    let written = total("Reduce output records").or(total("Map output records"));
    format!("{} records in, {} out  ", total("Map input records").unwrap_or(0), written.unwrap_or(0))
}
