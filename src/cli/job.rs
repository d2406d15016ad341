//! `streamrun -mapper ... -reducer ...`: one job.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;

use crate::Job;

use super::report::JobResult;
use super::{display, dry_run, resume, session};
use crate::job::Settings;

#[derive(clap::Args)]
#[group(skip)]
pub struct Flags {
    #[command(flatten)]
    pub job: Job,
    /// Print the plan, and run nothing
    #[arg(long = "dryRun", help_heading = "Running")]
    pub dry_run: bool,
    #[command(flatten)]
    pub session: session::Flags,
    #[command(flatten)]
    pub resume: resume::Flags,
}

pub fn run(Flags { job, dry_run, session, resume }: Flags) -> ExitCode {
    // A bundled program that was copied under another name ends up here, and must not pass for `cat`.
    let converts = job.inputformat.is_some() || job.outputformat.is_some() || job.sort_by.is_some();
    if job.input.is_empty() && job.mapper.is_empty() && job.reducer.is_none() && !converts {
        return display::fail(
            "there is no job to run\nUsage: streamrun [-input PATH] [-output DIR] -mapper COMMAND [-reducer COMMAND]\nstreamrun -help lists the flags",
        );
    }
    let is_typed = job.input.is_empty() && !dry_run && io::stdin().is_terminal();
    if is_typed && !session.display.quiet {
        display::say(b"streamrun: there is no -input, so type the input and end it with Ctrl-D\n");
    }
    session::run(&session, async |engine, display| {
        let settings = Arc::new(Settings::of(&job)?);
        display.admit(&settings)?;
        if is_typed {
            display.hide_progress();
        }
        let asked = Some(resume.resumption(&session.display)).filter(|asked| asked.options.is_some());
        if dry_run {
            dry_run::print(&match &asked {
                Some(asked) => resume::describe_job(&engine, settings, asked).await?,
                None => dry_run::describe(&engine, settings).await?,
            })?;
        } else {
            let output = settings.output.as_ref().map(ToString::to_string);
            let counters = match &asked {
                Some(asked) => resume::run_job(&engine, settings, asked).await?,
                None => engine.run_resolved(settings).await?,
            };
            if job.output.is_some() {
                display.counters(&counters);
            }
            display.result(JobResult { name: String::new(), output, counters });
        }
        Ok(ExitCode::SUCCESS)
    })
}
