//! The job or flow under check, with all its outputs in scratch space.

use std::fs::{self};
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::records::{Difference, Output, first_difference};
use super::sample;
use crate::engine::blocking;
use crate::engine::plan::Plan;
use crate::engine::shuffle::Budget;
use crate::flow::{FlowFile, FlowJob, Outputs, Params};
use crate::format::output::OutputFormat;
use crate::format::source::Source;
use crate::job::Parallel;
use crate::job::{Job, Settings};
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Event, JobLabel};
use crate::messages::show::quoted;
use crate::runner::Engine;
use crate::storage::create_private;
use crate::storage::{Location, OwnedDir, Stdin, if_present, remove_all};

const OUTPUTS: &str = "outputs";

/// Dropping it removes all that its runs wrote.
pub struct Candidate {
    steps: Vec<CheckedJob>,
    /// What each job that runs on a sample has taken.
    pub(super) samples: Vec<String>,
    scratch: OwnedDir,
}

struct CheckedJob {
    /// Its name is empty outside a flow.
    entry: FlowJob,
    job: Arc<Settings>,
    /// The halves that the job says may be cut. `job` itself says none.
    stated: Parallel,
    output: Output,
    /// The first run's output. None if only other jobs read it, since their results are what counts.
    expected: Option<Output>,
}

impl Candidate {
    /// Stdin can be read only once, so it is saved first.
    pub async fn job(engine: &Engine, job: &Job) -> Result<Self> {
        let scratch = OwnedDir::scratch()?;
        let output = Location::local(scratch.path().join("output"));
        let mut only =
            FlowJob::alone(Settings::of(&Job { output: Some(output.uri()), ..job.clone() })?, output);
        engine.plan(only.settings.clone(), false).await?;
        if job.input.is_empty() {
            let (copy, cancel) = (scratch.path().join("stdin"), engine.cancel.clone());
            only.vary(|resolved| resolved.job.input.push(Location::local(&copy).uri()))?;
            blocking(move || save(&mut Stdin::open(cancel)?.open(0..u64::MAX)?, &copy)).await?;
        }
        Self::new(vec![only], scratch)
    }

    pub fn flow(file: &FlowFile, params: &Params) -> Result<Self> {
        let scratch = OwnedDir::scratch()?;
        let flow = file.bind(params, Outputs::Under(&scratch.path().join(OUTPUTS)))?;
        Self::new(flow.jobs, scratch)
    }

    fn new(jobs: Vec<FlowJob>, scratch: OwnedDir) -> Result<Self> {
        let needed: Vec<usize> = jobs.iter().flat_map(|entry| entry.needs.clone()).collect();
        let step = |(index, entry): (usize, FlowJob)| {
            let is_null = entry.settings.output_format == OutputFormat::Null;
            let job = entry.settings.varied(|resolved| {
                resolved.job.keep = None;
                resolved.job.parallel = Some(Parallel::Neither);
                resolved.job.outputformat.take_if(|_| is_null);
                resolved.properties.set("streamrun.output.sync", "false");
            })?;
            let output = Output {
                folder: entry.output.path().into(),
                format: job.output_format.clone(),
                names: job.part_names.clone(),
            };
            let expected = (entry.is_declared || !needed.contains(&index)).then(|| Output {
                folder: scratch.path().join(format!("expected-{index}")),
                ..output.clone()
            });
            Ok(CheckedJob { stated: entry.settings.parallel, job: job.into(), entry, output, expected })
        };
        let steps = jobs.into_iter().enumerate().map(step).collect::<Result<_>>()?;
        Ok(Self { steps, samples: Vec::new(), scratch })
    }

    pub fn jobs(&self) -> impl ExactSizeIterator<Item = &Arc<Settings>> + DoubleEndedIterator {
        self.steps.iter().map(|step| &step.job)
    }

    pub(super) fn stated(&self, step: usize) -> Parallel {
        self.steps[step].stated
    }

    pub(super) fn has_fixed_reducers(&self, step: usize) -> bool {
        self.steps[step].entry.has_fixed_reducers
    }

    /// Plans one of its jobs, whose own output exists by now.
    pub(super) async fn plan(&self, engine: &Engine, job: &Settings) -> Result<Plan> {
        let unused = Location::local(self.scratch.path().join("unused")).uri();
        engine.plan(job.ready()?.varied(|resolved| resolved.job.output = Some(unused))?.into(), true).await
    }

    /// `text`, headed by the name of the flow's job that it is about.
    pub(super) fn headed(&self, step: usize, text: &str) -> String {
        match self.steps[step].entry.name.as_str() {
            "" => text.into(),
            name => format!("job {name}: {text}"),
        }
    }

    /// `error`, headed by the name of the flow's job that it is about.
    pub(super) fn about(&self, step: usize, error: Error) -> Error {
        error.in_job(&self.steps[step].entry.name)
    }

    /// Makes a job read about `size` bytes of the user's files. What earlier jobs made of their samples is read whole.
    async fn take_sample(&mut self, engine: &Engine, step: usize, size: u64) -> Result<()> {
        let (job, outputs) =
            (self.steps[step].job.clone(), Location::local(self.scratch.path().join(OUTPUTS)));
        let plan = self.plan(engine, &job).await?;
        if let Some(sample) =
            blocking(move || sample::take(&plan, size, &|file| file.is_within(&outputs))).await?
        {
            self.samples.push(self.headed(step, &sample.account));
            self.steps[step].job = job.varied(|resolved| resolved.variation.sample = sample.files)?.into();
        }
        Ok(())
    }

    /// Undoes the runs so far, and their samples.
    pub(super) fn start_over(&mut self) -> Result<()> {
        self.samples.clear();
        for step in &mut self.steps {
            step.job = step.job.varied(|resolved| resolved.variation.sample.clear())?.into();
            for output in step.expected.iter().chain([&step.output]) {
                if_present(remove_all(&output.folder))?;
            }
        }
        Ok(())
    }

    /// The run that the engine's observer sees. Returns the number of records in the results.
    pub(super) async fn run_as_given(&mut self, engine: &Engine, sample_size: u64) -> Result<u64> {
        let mut records = 0;
        for index in 0..self.steps.len() {
            self.take_sample(engine, index, sample_size).await.map_err(|error| self.about(index, error))?;
            let CheckedJob { entry, job, output, expected, .. } = &self.steps[index];
            entry.run(&on_workers(engine, 1), job).await.map_err(|error| self.about(index, error))?;
            if let Some(expected) = expected.clone() {
                let action = || format!("cannot keep the result in {}", self.scratch.path().display());
                link_parts(output, &expected.folder).context(action)?;
                records += blocking(move || expected.read(|_, _| {})).await?;
            }
        }
        Ok(records)
    }

    /// Runs `varied` in place of `step`, and then the jobs that depend on it.
    pub(super) async fn rerun(
        &self,
        engine: &Engine,
        step: usize,
        varied: &Settings,
        workers: usize,
    ) -> Result<()> {
        let quiet = Engine { observer: Arc::new(|_: &JobLabel, _: &Event| {}), ..engine.clone() };
        for index in self.affected_by(step) {
            let CheckedJob { entry, job, output, .. } = &self.steps[index];
            if output.folder.exists() {
                remove_all(&output.folder)?;
            }
            let (job, workers) = if index == step { (varied, workers) } else { (&**job, 1) };
            entry.run(&on_workers(&quiet, workers), job).await?;
        }
        Ok(())
    }

    /// Shows the first key that the last rerun of `step`, made `how`, got differently.
    pub(super) async fn difference(&self, step: usize, how: &str) -> Result<Option<String>> {
        for index in self.affected_by(step) {
            let CheckedJob { entry, output, expected: Some(expected), .. } = &self.steps[index] else {
                continue;
            };
            let sides = [expected.clone(), output.clone()];
            if let Some(Difference { key, values }) = blocking(move || first_difference(&sides)).await? {
                let place = (index != step).then(|| format!(" in the output of {}", entry.name));
                let [given, varied] = values.map(|values| show_values(&values));
                return Ok(Some(format!(
                    "  first differing key{}: {}\n    as given: {given}\n    {how}: {varied}",
                    place.unwrap_or_default(),
                    quoted(&key)
                )));
            }
        }
        Ok(None)
    }

    fn affected_by(&self, step: usize) -> Vec<usize> {
        let mut affected = vec![step];
        for (index, later) in self.steps.iter().enumerate().skip(step + 1) {
            if later.entry.needs.iter().any(|need| affected.contains(need)) {
                affected.push(index);
            }
        }
        affected
    }
}

fn show_values(values: &[(Vec<u8>, u64)]) -> String {
    let show = |(value, count): &(Vec<u8>, u64)| {
        let value = if value.is_empty() { "the key with no value".into() } else { quoted(value) };
        if *count == 1 { value } else { format!("{value} ({count} times)") }
    };
    if values.is_empty() {
        "no such record".into()
    } else {
        values.iter().map(show).collect::<Vec<_>>().join(", ")
    }
}

fn save(stream: &mut dyn io::Read, copy: &Path) -> Result<()> {
    let saved = create_private(copy).and_then(|mut file| io::copy(stream, &mut file));
    saved.map(drop).context(|| format!("cannot keep the input in {}", copy.display()))
}

fn link_parts(output: &Output, folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    for part in output.parts()? {
        let link = folder.join(&part);
        fs::create_dir_all(link.parent().unwrap_or(folder))?;
        fs::hard_link(output.folder.join(&part), link)?;
    }
    Ok(())
}

fn on_workers(engine: &Engine, workers: usize) -> Engine {
    Engine { budget: Budget::new(Some(workers), Some(engine.budget.memory() as u64)), ..engine.clone() }
}
