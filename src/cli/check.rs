//! `streamrun check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::flow::{FlowFile, Params};
use crate::tools::check::Candidate;
use crate::{Error, Job, Result};

use super::{display, session};
use crate::job::parse_size;

#[derive(clap::Args)]
#[group(skip)]
#[command(
    after_help = "streamrun check -input sample.txt -mapper ./map.py -reducer ./reduce.py\nstreamrun check flow.toml"
)]
pub struct Flags {
    /// A flow's TOML file, to check in place of a job
    flow: Option<PathBuf>,
    /// Do not try other numbers of reducers
    #[arg(long = "fixedReducers")]
    fixed_reducers: bool,
    /// Check about this much of a larger input, or `all`
    #[arg(long, value_name = "SIZE", default_value = "4M", value_parser = sample_size)]
    sample: u64,
    #[command(flatten)]
    job: Job,
    #[command(flatten)]
    session: session::Flags,
}

pub fn run(Flags { flow, fixed_reducers, sample, job, session }: Flags) -> ExitCode {
    if flow.is_none() && job.input.is_empty() && job.mapper.is_empty() && job.reducer.is_none() {
        return display::fail("there is nothing to check; give a job's flags, or a flow's file");
    }
    session::run(&session, async |engine, display| {
        let mut subject = match &flow {
            Some(path) => load(path, &job)?,
            None => Candidate::job(&engine, &job).await?,
        };
        subject.jobs().try_for_each(|job| display.admit(job))?;
        let summary = subject.check(&engine, fixed_reducers, sample).await?;
        Ok(if session.display.quiet { ExitCode::SUCCESS } else { display::print(&format!("{summary}\n")) })
    })
}

fn sample_size(text: &str) -> Result<u64, String> {
    if text.eq_ignore_ascii_case("all") { Ok(u64::MAX) } else { parse_size(text) }
}

fn load(path: &Path, flags: &Job) -> Result<Candidate> {
    if *flags != (Job { define: flags.define.clone(), ..Job::default() }) {
        return Err(Error::refused(format!(
            "{} is taken for a flow, which has its own jobs; of a job's flags only -D goes with it",
            path.display()
        )));
    }
    let file = FlowFile::read(path)?;
    Candidate::flow(&file, &Params::from_command_line(&flags.define)?)
}
