//! Running tests, several at once, each in scratch space of its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::compare::compare;
use super::discover::Case;
use super::failure::{JobFailures, add_up};
use super::settings::{RESERVED, TestSettings};
use super::stderr::StderrTail;
use super::update::write_expected;
use super::verdict::{TestReport, TestVerdict};
use super::workdir::StandIns;
use crate::flow::{Flow, FlowFile, FlowJob, Outputs, Params, jobs_at_once};
use crate::job::{Definition, Job, Resolved, Settings};
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result};
use crate::runner::Engine;
use crate::storage::{KeptStreams, Location, OwnedDir, glob, remove_all};

/// What the tests run.
pub enum Tested {
    /// The same job for each. Its `input` and `output` are set for it.
    Job(Box<Job>),
    /// For each, the nearest `flow.toml`, with these parameters.
    Flows { params: Vec<Definition>, bisect: bool },
}

pub struct Suite {
    subject: Tested,
    update: bool,
    working_dir: PathBuf,
    files: RefCell<HashMap<PathBuf, Result<Rc<FlowFile>>>>,
    workdirs: RefCell<StandIns>,
    scratch: OwnedDir,
}

impl Suite {
    /// With `update`, a test whose `expected` differs gets a new one.
    pub fn new(subject: Tested, update: bool) -> Result<Self> {
        let sets_own = match &subject {
            Tested::Job(job) => !job.input.is_empty() || job.output.is_some(),
            Tested::Flows { params, .. } => params.iter().any(|param| RESERVED.contains(&&*param.name)),
        };
        if sets_own {
            return Err(Error::refused(
                "each test sets the input and the output itself; name the tests' folder instead",
            ));
        }
        let working_dir = std::env::current_dir().context(|| "cannot find the working directory".into())?;
        let scratch = OwnedDir::scratch()?;
        let workdirs = StandIns::new(scratch.path().join("folders")).into();
        Ok(Self { subject, update, working_dir, files: RefCell::default(), workdirs, scratch })
    }

    /// Jobs that between them read what the test reads: its own, and one for each of `input` and `expected`.
    pub fn readers(&self, case: &Case) -> Vec<Arc<Settings>> {
        let define = vec![Definition::new("mapreduce.input.fileinputformat.input.dir.recursive", "true")];
        let reader =
            |path: PathBuf| Job { input: vec![as_input(&path)], define: define.clone(), ..Job::default() };
        let scratch = self.scratch.path();
        let flow = TestSettings::read(&case.dir)
            .and_then(|settings| self.flow(case, &settings, scratch, &scratch.join("output")));
        // A test with a mistake in it tells of that when it runs.
        let own = flow.into_iter().flat_map(|flow| flow.jobs).map(|entry| entry.settings);
        let data = [case.input(), case.expected()].map(|path| Settings::of(&reader(path)));
        own.chain(data.into_iter().flatten().map(Arc::new)).collect()
    }

    /// Hands each test's report to `ended`, in the order of `cases`.
    pub async fn run(
        &self,
        engine: &Engine,
        cases: &[Case],
        mut ended: impl FnMut(&Case, TestReport),
    ) -> Result<()> {
        let waiting = cases.iter().enumerate().take_while(|_| !engine.cancel.is_cancelled());
        let run = async |(index, case)| (index, (case, self.run_case(engine, case, index).await));
        let mut running = stream::iter(waiting.map(&run)).buffer_unordered(jobs_at_once(engine));
        let (mut unreported, mut reported) = (BTreeMap::new(), 0);
        while let Some((index, result)) = running.next().await {
            unreported.insert(index, result);
            while let Some((case, report)) =
                unreported.remove(&reported).filter(|_| !engine.cancel.is_cancelled())
            {
                ended(case, report);
                reported += 1;
            }
        }
        if reported < cases.len() { Err(Error::Cancelled) } else { Ok(()) }
    }

    async fn run_case(&self, engine: &Engine, case: &Case, index: usize) -> TestReport {
        let (began, stderr) = (Instant::now(), Arc::new(StderrTail::new(engine.observer.clone())));
        let engine = Engine { observer: stderr.clone(), ..engine.clone() };
        let scratch = self.scratch.path().join(format!("test-{index}"));
        let judged = self.judge(&engine, case, &scratch, &stderr).await;
        // What is left goes with the rest of the scratch space.
        let _ = remove_all(&scratch);
        let verdict = judged.unwrap_or_else(|error| TestVerdict::Failed(error.to_string()));
        TestReport { verdict, stderr: stderr.text(), time: began.elapsed() }
    }

    async fn judge(
        &self,
        engine: &Engine,
        case: &Case,
        scratch: &Path,
        stderr: &StderrTail,
    ) -> Result<TestVerdict> {
        let settings = TestSettings::read(&case.dir)?;
        let (expected, output) = (case.expected(), scratch.join("output"));
        let flow = self.flow(case, &settings, scratch, &output)?;
        flow.warnings.iter().for_each(|text| stderr.warn(text));
        let counters = match (self.run_apart(engine, flow, stderr).await?, &settings.fails) {
            (Ok(counters), None) => counters,
            (Err(failure), None) => return Ok(TestVerdict::Failed(failure.message)),
            (Ok(_), Some(_)) => {
                return Ok(TestVerdict::Failed("it succeeded, and a failure was expected".into()));
            }
            (Err(failure), Some(words)) => return Ok(failure.judge(words, &stderr.text())),
        };
        let wrong = settings.wrong_counters(&counters);
        if !wrong.is_empty() {
            return Ok(TestVerdict::Failed(wrong.join("\n")));
        }
        let action = || format!("cannot compare the output with {}", expected.display());
        let mismatches =
            expected.exists().then(|| compare(&expected, &output, settings.unordered).context(action));
        Ok(match mismatches.transpose()? {
            Some(none) if none.is_empty() => TestVerdict::Passed,
            _ if self.update => {
                write_expected(&expected, &output)
                    .context(|| format!("cannot write {}", expected.display()))?;
                TestVerdict::Updated
            }
            Some(mismatches) => TestVerdict::Differs(mismatches),
            None => TestVerdict::Failed("it has no `expected`; -update writes it".into()),
        })
    }

    /// The test's jobs, which write under `scratch` alone.
    fn flow(&self, case: &Case, settings: &TestSettings, scratch: &Path, output: &Path) -> Result<Flow> {
        let result = Location::local(output);
        let (params, bisect) = match &self.subject {
            Tested::Flows { params, bisect } => {
                (Params::default().with(params.iter().cloned(), &self.working_dir), *bisect)
            }
            Tested::Job(job)
                if job.mapper.is_empty() && job.reducer.is_none() && case.nearest_flow().is_some() =>
            {
                return Err(Error::refused(
                    "job flags run in place of flow.toml, and these name no -mapper or -reducer; \
                     put them in the flow, or add -mapper",
                ));
            }
            Tested::Job(job) => {
                let mut job = Job::clone(job);
                job.input = vec![as_input(&case.input())];
                job.output = Some(result.uri());
                job.define.extend(settings.params.iter().cloned());
                let verbatim: Vec<_> = settings.params.iter().map(|param| param.name.clone()).collect();
                job.dir = Some(self.working_dir.clone().into());
                job.keep =
                    job.keep.map(|keep| self.working_dir.join(keep).join(case.name.replace('/', "-")).into());
                let jobs = vec![FlowJob {
                    name: String::new(),
                    settings: Settings::new(Resolved::filled(&job, &verbatim, KeptStreams::default())?)?
                        .into(),
                    needs: Vec::new(),
                    output: result,
                    is_declared: true,
                }];
                return Ok(Flow {
                    path: PathBuf::new(),
                    jobs,
                    scratch: scratch.into(),
                    warnings: Vec::new(),
                });
            }
        };
        let own = [Definition::new("input", case.input()), Definition::new("output", output)];
        let params = params.with(settings.params.iter().cloned().chain(own), &case.dir);
        let mut flow = self.nearest_file(case)?.bind(&params, Outputs::Under(scratch))?;
        flow.jobs.iter_mut().try_for_each(|entry| entry.vary(|resolved| resolved.job.bisect |= bisect))?;
        if !flow.jobs.iter().any(|job| job.output.is_within(&result)) {
            return Err(Error::refused(format!(
                "no job of {} has output = \"${{output}}\"",
                flow.path.display()
            )));
        }
        Ok(flow)
    }

    fn nearest_file(&self, case: &Case) -> Result<Rc<FlowFile>> {
        let path = case.nearest_flow().ok_or_else(|| {
            Error::refused(
                "there is no flow.toml in this folder or above it; add one, or give -mapper and -reducer",
            )
        })?;
        self.files
            .borrow_mut()
            .entry(path)
            .or_insert_with_key(|path| FlowFile::read(path).map(Rc::new))
            .clone()
    }

    /// Runs the jobs away from the user's folders. The outer error is the test's fault, and not a job's.
    async fn run_apart(
        &self,
        engine: &Engine,
        mut flow: Flow,
        stderr: &StderrTail,
    ) -> Result<Result<Counters, JobFailures>> {
        let mut real = None;
        for FlowJob { settings, .. } in &flow.jobs {
            // Bundled programs write nothing but their results.
            if settings.processes().any(|link| !link.command.program.as_bytes().starts_with(b"bundled:")) {
                real = Some(settings.paths.dir.clone());
            }
        }
        let take = |real: PathBuf| {
            self.workdirs
                .borrow_mut()
                .take(&real)
                .context(|| format!("cannot make a stand-in for {}", real.display()))
        };
        let workdir = real.map(take).transpose()?;
        if let Some(workdir) = &workdir {
            for entry in &mut flow.jobs {
                entry.vary(|resolved| {
                    resolved.job.dir = Some(workdir.path.clone().into());
                    resolved.paths = resolved.paths.starting_at(workdir.path.clone());
                    resolved.cmdenv.push(Definition::new("PYTHONDONTWRITEBYTECODE", "1"));
                })?;
            }
        }
        let mut ran = add_up(&flow, flow.run(engine).await);
        if let Some(workdir) = workdir {
            let (stand_in, real) = (workdir.path.to_string_lossy(), workdir.real.to_string_lossy());
            if let Err(JobFailures { message, .. }) = &mut ran {
                *message = message.replace(&*stand_in, &real);
            }
            stderr.replace(&stand_in, &real);
            self.workdirs.borrow_mut().put_back(workdir);
        }
        if engine.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(ran) }
    }
}

fn as_input(path: &Path) -> OsString {
    OsString::from_vec(glob::escape(path.as_os_str().as_bytes()))
}
