//! Running tests, several at once, each in scratch space of its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

use super::clock::{RunningTasks, TestClock};
use super::compare::{compare, files};
use super::discover::Case;
use super::failure::{JobFailures, add_up};
use super::mirror::{Mirror, Mirrors, Wanted};
use super::settings::{FILE_NAME, TestSettings};
use super::stderr::StderrTail;
use super::tested::{OUTPUT, Tested};
use super::update::write_expected;
use super::verdict::{TestReport, TestVerdict};
use crate::flow::{Flow, jobs_at_once};
use crate::job::{FileRole, Settings, UsedFile};
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result};
use crate::runner::{Engine, Runner, blocking};
use crate::storage::{Location, OwnedDir, if_present, remove_all};
use crate::sys;

pub struct Suite {
    /// Whether a test whose `expected` differs gets a new one.
    pub update: bool,
    /// For the tests that have none of their own.
    pub timeout: Option<Duration>,
    tested: Tested,
    tests: Vec<Test>,
    /// With no links: all that the tests' jobs read, their flows, their settings and the folders that they run in.
    used: BTreeSet<PathBuf>,
    running: RunningTasks,
    mirrors: Option<RefCell<Mirrors>>,
    _scratch: OwnedDir,
}

struct Test {
    case: Case,
    scratch: PathBuf,
    /// With the jobs as they would run among the real files. A mistake is told of when its turn comes.
    read: Result<(TestSettings, Flow)>,
}

impl Suite {
    /// The calling thread must be the one that runs the tests.
    pub fn new(tested: Tested, cases: Vec<Case>, engine: &Engine) -> Result<Self> {
        let scratch = match &engine.runner {
            Runner::Slurm(slurm) => {
                slurm.hidden_folder(None, &tested.working_dir, &format!("tests_{:x}", sys::random()))?
            }
            Runner::Local | Runner::Yarn(_) => OwnedDir::scratch()?,
        };
        let (mut tests, mut used, mut wanted) = (Vec::new(), BTreeSet::new(), Wanted::default());
        for (index, case) in cases.into_iter().enumerate() {
            let scratch = scratch.path().join(format!("test-{index}"));
            let read = Test::read(&tested, &case, &scratch);
            used.extend([case.input(), case.dir.join(FILE_NAME)].into_iter().chain(case.flow.clone()));
            if let Ok((_, flow)) = &read {
                let files = files_of(flow);
                if runs_programs(flow) {
                    want(&mut wanted, &case, flow, &files, &tested.working_dir);
                }
                used.extend(files.iter().map(|file| file.location.path().into()).chain([flow.path.clone()]));
            }
            tests.push(Test { case, scratch, read });
        }
        let used = used.into_iter().map(|path| Location::local(path).canonical().path).collect();
        // A cluster's nodes would not see this process's mounts.
        let may_mount = matches!(engine.runner, Runner::Local);
        let mirrors = (!wanted.working.is_empty()).then(|| Mirrors::new(&wanted, scratch.path(), may_mount));
        let mirrors = mirrors.transpose().context(|| "cannot mirror the project".into())?.map(RefCell::new);
        Ok(Self {
            update: false,
            timeout: None,
            tested,
            tests,
            used,
            running: RunningTasks::default(),
            mirrors,
            _scratch: scratch,
        })
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Settings> {
        let flows = self.tests.iter().filter_map(|test| test.read.as_ref().ok());
        flows.flat_map(|(_, flow)| &flow.jobs).map(|job| &*job.settings)
    }

    /// Whether there is a file at `path` that a test needs, under this name or another.
    pub fn needs(&self, path: &Path) -> Result<bool> {
        let Some(real) = if_present(path.canonicalize())? else { return Ok(false) };
        let mut needed = self.used.clone();
        for data in self.tests.iter().flat_map(|test| [test.case.input(), test.case.expected()]) {
            needed.extend(files(&data)?.iter().map(|name| Location::local(data.join(name)).canonical().path));
        }
        Ok(real.is_file() && needed.contains(&real))
    }

    /// Hands each test's report to `ended`, in the order of the cases.
    pub async fn run(&self, engine: &Engine, mut ended: impl FnMut(&Case, TestReport)) -> Result<()> {
        let waiting = (0..self.tests.len()).take_while(|_| !engine.cancel.is_cancelled());
        let run = async |index| (index, self.run_test(engine, index).await);
        let mut running = stream::iter(waiting.map(&run)).buffer_unordered(jobs_at_once(engine));
        let (mut unreported, mut reported) = (BTreeMap::new(), 0);
        while let Some((index, report)) = running.next().await {
            unreported.insert(index, report);
            while let Some(report) = unreported.remove(&reported).filter(|_| !engine.cancel.is_cancelled()) {
                ended(&self.tests[reported].case, report);
                reported += 1;
            }
        }
        if reported < self.tests.len() { Err(Error::Cancelled) } else { Ok(()) }
    }

    async fn run_test(&self, engine: &Engine, index: usize) -> TestReport {
        let (began, stderr) = (Instant::now(), Arc::new(StderrTail::new(engine.observer.clone())));
        let clock =
            Arc::new(TestClock { test: index, running: self.running.clone(), observer: stderr.clone() });
        let engine =
            Engine { observer: clock.clone(), cancel: engine.cancel.child_token(), ..engine.clone() };
        let judged = self.judge(&self.tests[index], &engine, &clock, &stderr).await;
        // What is left goes with the rest of the scratch space.
        let _ = remove_all(&self.tests[index].scratch);
        let verdict = judged.unwrap_or_else(|error| TestVerdict::Failed(error.to_string()));
        TestReport { verdict, stderr: stderr.text(), time: began.elapsed() }
    }

    async fn judge(
        &self,
        test: &Test,
        engine: &Engine,
        clock: &TestClock,
        stderr: &StderrTail,
    ) -> Result<TestVerdict> {
        let (settings, flow) = test.read.as_ref().map_err(Clone::clone)?;
        flow.warnings.iter().for_each(|text| stderr.warn(text));
        let limit = settings.timeout.or(self.timeout).unwrap_or(Duration::MAX);
        let run = self.run_apart(test, settings, flow, engine, stderr);
        tokio::pin!(run);
        let ran = tokio::select! {
            ran = &mut run => ran?,
            () = clock.reaches(limit), if limit < Duration::MAX => {
                engine.cancel.cancel();
                drop(run.await);
                return Ok(TestVerdict::Failed(format!("it timed out after {} s", limit.as_secs_f64())));
            }
        };
        let counters = match (ran, &settings.fails) {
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
        self.compare_or_update(test, settings, flow).await
    }

    async fn compare_or_update(
        &self,
        test: &Test,
        settings: &TestSettings,
        flow: &Flow,
    ) -> Result<TestVerdict> {
        let (expected, output, leeway) = (test.case.expected(), test.scratch.join(OUTPUT), settings.leeway);
        let names: Vec<_> = flow.jobs.iter().map(|job| job.settings.part_names.clone()).collect();
        let (wanted, made, made_names) = (expected.clone(), output.clone(), names.clone());
        let mismatches = blocking(move || {
            let compared = if_present(wanted.metadata())
                .and_then(|found| found.map(|_| compare(&wanted, &made, &made_names, leeway)).transpose());
            compared.context(|| format!("cannot compare the output with {}", wanted.display()))
        });
        Ok(match mismatches.await? {
            Some(none) if none.is_empty() => TestVerdict::Passed,
            _ if self.update => {
                let real = Location::local(&expected).canonical().path;
                if self.used.range(real.clone()..).next().is_some_and(|used| used.starts_with(&real)) {
                    return Err(Error::refused(
                        "-update will not replace `expected`: it is or holds a file that a test's job uses",
                    ));
                }
                write_expected(&expected, &output, &names)
                    .context(|| format!("cannot write {}", expected.display()))?;
                TestVerdict::Updated
            }
            Some(mismatches) => TestVerdict::Differs(mismatches),
            None => TestVerdict::Failed("it has no `expected`; -update writes it".into()),
        })
    }

    /// Runs the jobs away from the user's folders. The outer error is the test's fault, and not a job's.
    async fn run_apart(
        &self,
        test: &Test,
        settings: &TestSettings,
        flow: &Flow,
        engine: &Engine,
        stderr: &StderrTail,
    ) -> Result<Result<Counters, JobFailures>> {
        let ran = match self.mirrors.as_ref().filter(|_| runs_programs(flow)) {
            None => add_up(flow, flow.run(engine).await),
            Some(mirrors) => {
                let mirror = mirrors.borrow_mut().take().context(|| "cannot mirror the project".into())?;
                if let Some(first) = mirrors.borrow().left_out() {
                    let first = first.display();
                    stderr.warn(&format!("the project is too large to copy whole, so stages did not see {first}, and maybe more; name what they need in a command, or ship it"));
                }
                let flow = self.jobs_in(&mirror, test, settings)?;
                let mut ran = add_up(&flow, flow.run(engine).await);
                let root = mirror.root.to_string_lossy().into_owned();
                if let Err(JobFailures { message, .. }) = &mut ran {
                    *message = message.replace(&root, "");
                }
                stderr.replace(&root, "");
                mirrors.borrow_mut().put_back(mirror);
                ran
            }
        };
        if engine.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(ran) }
    }

    fn jobs_in(&self, mirror: &Mirror, test: &Test, settings: &TestSettings) -> Result<Flow> {
        let flow = self.tested.jobs(&test.case, settings, &test.scratch, Some(mirror))?;
        // This also serves a path that only a script knows.
        for (declared, real) in
            flow.moved.iter().filter(|(place, _)| !Location::local(&flow.path).is_within(place))
        {
            mirror.redirect(declared, real.path()).context(|| format!("cannot mirror {declared}"))?;
        }
        Ok(flow)
    }
}

impl Test {
    fn read(tested: &Tested, case: &Case, scratch: &Path) -> Result<(TestSettings, Flow)> {
        if let Some(lacks) = case.lacks {
            return Err(Error::refused(format!("this is half a test: it {lacks}")));
        }
        let settings = TestSettings::read(&case.dir)?;
        let flow = tested.jobs(case, &settings, scratch, None)?;
        Ok((settings, flow))
    }
}

/// The local ones. A job whose input cannot be listed fails by itself.
fn files_of(flow: &Flow) -> Vec<UsedFile> {
    let files =
        flow.jobs.iter().flat_map(|job| job.files(false).unwrap_or_else(|_| job.settings.stage_files()));
    files.filter(|file| file.location.as_local().is_some() && file.role != FileRole::Written).collect()
}

/// Bundled programs write nothing but their results.
fn runs_programs(flow: &Flow) -> bool {
    let mut links = flow.jobs.iter().flat_map(|job| job.settings.processes());
    links.any(|link| !link.command.program.as_bytes().starts_with(b"bundled:"))
}

fn want(wanted: &mut Wanted, case: &Case, flow: &Flow, files: &[UsedFile], working_dir: &Path) {
    wanted.working.extend(flow.jobs.iter().map(|job| job.settings.paths.dir.clone()));
    wanted.folders.insert(case.dir.clone());
    wanted.starts.insert(working_dir.into());
    for UsedFile { role, location, word } in files {
        // A parameter's relative path has been made absolute. Any other absolute path leads past the mirror.
        let is_relative = !word.as_bytes().starts_with(b"/")
            || [&case.dir, working_dir].iter().any(|start| location.path().starts_with(start));
        if is_relative && !matches!(role, FileRole::Installed | FileRole::Keep) {
            wanted.named.insert(location.path().into());
        }
    }
}
