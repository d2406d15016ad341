//! `streamrun flow`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::flow::{Flow, FlowFile, JobOutcome, Outputs, Params, Resumable};
use crate::job::Definition;
use crate::{Engine, Error, Result};
use clap::builder::{OsStringValueParser, TypedValueParser};
use console::style;

use super::display::{self, Display};
use super::{dry_run, session};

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
    /// Run only the jobs that did not finish or have changed, and their dependents
    #[arg(long)]
    resume: bool,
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
        let resumable = Resumable::prepare(&flow, &engine, flags.resume)?;
        if flags.dry_run {
            return show_plan(&flow, &resumable, &engine).await.map(|()| ExitCode::SUCCESS);
        }
        let outcomes = resumable.run(&engine).await?;
        display.hide_progress();
        Ok(summarise(&flow, &outcomes, display, flags.session.display.quiet))
    })
}

fn load(flags: &Flags) -> Result<Flow> {
    let mut flow =
        FlowFile::read(&flags.file)?.bind(&Params::from_command_line(&flags.define)?, Outputs::Declared)?;
    flow.jobs.iter_mut().try_for_each(|entry| entry.vary(|resolved| resolved.job.bisect |= flags.bisect))?;
    Ok(flow)
}

async fn show_plan(flow: &Flow, resumable: &Resumable<'_>, engine: &Engine) -> Result<()> {
    let mut text = String::new();
    for (index, entry) in flow.jobs.iter().enumerate() {
        text += &format!("job {}\n", entry.name);
        text.extend(entry.needs.iter().map(|need| dry_run::row("needs", &flow.jobs[*need].name)));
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

fn summarise(flow: &Flow, outcomes: &[JobOutcome], display: &Display, quiet: bool) -> ExitCode {
    let has_succeeded = outcomes.iter().all(JobOutcome::is_success);
    let width = flow.jobs.iter().map(|job| job.name.chars().count()).max().unwrap_or_default();
    let mut summary = String::new();
    for (job, outcome) in flow.jobs.iter().zip(outcomes) {
        let output = if job.is_declared { job.output.to_string() } else { String::new() };
        let (state, detail) = match outcome {
            JobOutcome::Done(counters) => {
                if !quiet {
                    display::say(format!("job {}\n", job.name).as_bytes());
                }
                display.counters(counters);
                (style("done").green(), output)
            }
            JobOutcome::Kept => (style("up to date").green(), output),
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
        summary += "Add -resume to run only what is left.\n";
    }
    if !(has_succeeded && quiet) {
        display::say(summary.as_bytes());
    }
    // The causes come last, where they will be read.
    for (job, outcome) in flow.jobs.iter().zip(outcomes) {
        if let JobOutcome::Failed(error) = outcome
            && !matches!(error, Error::Cancelled)
        {
            display::fail(error.clone().in_job(&job.name));
        }
    }
    if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
