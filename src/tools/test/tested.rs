//! The jobs that a test runs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::discover::Case;
use super::mirror::Mirror;
use super::settings::{RESERVED, TestSettings};
use crate::flow::{Flow, FlowFile, FlowJob, Outputs, Params};
use crate::job::{Definition, Job, Resolved, Settings};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{KeptStreams, Location, glob};

/// The folder in a test's scratch space that is compared with `expected`.
pub const OUTPUT: &str = "output";

/// What the command line says that tests run.
pub struct Tested {
    /// Either the job of each test, or only what goes with a flow.
    flags: Job,
    is_job: bool,
    /// In place of each test's nearest.
    flow: Option<Rc<FlowFile>>,
    pub(super) working_dir: PathBuf,
    files: RefCell<HashMap<PathBuf, Result<Rc<FlowFile>>>>,
    streams: KeptStreams,
}

impl Tested {
    pub fn new(mut flags: Job, flow: Option<&Path>) -> Result<Self> {
        let Job { define, bisect, parallel, .. } = flags.clone();
        let is_job = flags != Job { define, bisect, parallel, ..Job::default() };
        let sets_own = !is_job && flags.define.iter().any(|param| RESERVED.contains(&&*param.name));
        if sets_own || !flags.input.is_empty() || flags.output.is_some() {
            return Err(Error::refused(
                "each test sets the input and the output itself; name the tests' folder instead",
            ));
        }
        if is_job && flow.is_some() {
            return Err(Error::refused(
                "-flow has its own jobs; of a job's flags only -D, -bisect and -parallel go with it",
            ));
        }
        // A `__pycache__` would make each mirror serve one test only.
        flags.cmdenv.push(Definition::new("PYTHONDONTWRITEBYTECODE", "1"));
        let working_dir = std::env::current_dir().context(|| "cannot find the working directory".into())?;
        let flow = flow.map(FlowFile::read).transpose()?.map(Rc::new);
        Ok(Self {
            flags,
            is_job,
            flow,
            working_dir,
            files: RefCell::default(),
            streams: KeptStreams::default(),
        })
    }

    /// The jobs of `case`, which write under `scratch` alone. With a `mirror`, their relative paths start in it.
    pub(super) fn jobs(
        &self,
        case: &Case,
        settings: &TestSettings,
        scratch: &Path,
        mirror: Option<&Mirror>,
    ) -> Result<Flow> {
        let image_of = |real: &Path| mirror.map_or(real.into(), |mirror| mirror.image_of(real));
        let (input, output) = (image_of(&case.input()), Location::local(scratch.join(OUTPUT)));
        if self.is_job {
            let only = self.job(case, settings, &image_of(&self.working_dir), &input, output)?;
            return Ok(Flow { jobs: vec![only], ..Flow::default() });
        }
        let own = [Definition::new("input", input), Definition::new("output", output.path())];
        let mut params = Params::default()
            .with(self.flags.define.iter().cloned(), &image_of(&self.working_dir))
            .with(settings.params.iter().cloned().chain(own), &image_of(&case.dir));
        (params.bisect, params.parallel) = (self.flags.bisect, self.flags.parallel);
        (params.cmdenv, params.streams) = (self.flags.cmdenv.clone(), self.streams.clone());
        let file = self.flow_file(case)?;
        let flow = file.moved_to(image_of(&file.dir)).bind(&params, Outputs::Under(scratch))?;
        if !flow.jobs.iter().any(|job| job.output.is_within(&output)) {
            return Err(Error::refused(format!(
                "no job of {} has output = \"${{output}}\"",
                flow.path.display()
            )));
        }
        Ok(flow)
    }

    fn job(
        &self,
        case: &Case,
        settings: &TestSettings,
        dir: &Path,
        input: &Path,
        output: Location,
    ) -> Result<FlowJob> {
        let mut job = self.flags.clone();
        if job.mapper.is_empty() && job.reducer.is_none() && case.flow.is_some() {
            return Err(Error::refused(
                "job flags run in place of flow.toml, and these name no -mapper or -reducer; \
                 put them in the flow, or add -mapper",
            ));
        }
        job.input = vec![OsString::from_vec(glob::escape(input.as_os_str().as_bytes()))];
        job.output = Some(output.uri());
        job.define.extend(settings.params.iter().cloned());
        job.dir = Some(dir.into());
        job.keep = job.keep.map(|keep| self.working_dir.join(keep).join(case.name.replace('/', "-")).into());
        let verbatim: Vec<_> = settings.params.iter().map(|param| param.name.clone()).collect();
        let mut resolved = Resolved::filled(&job, &verbatim, self.streams.clone())?;
        resolved.properties.set("streamrun.output.sync", "false");
        Ok(FlowJob::alone(Settings::new(resolved)?, output))
    }

    fn flow_file(&self, case: &Case) -> Result<Rc<FlowFile>> {
        if let Some(given) = &self.flow {
            return Ok(given.clone());
        }
        let path = case.flow.clone().ok_or_else(|| {
            Error::refused("there is no flow.toml in this folder or above it; add one, or give -flow, or -mapper and -reducer")
        })?;
        self.files
            .borrow_mut()
            .entry(path)
            .or_insert_with_key(|path| FlowFile::read(path).map(Rc::new))
            .clone()
    }
}
