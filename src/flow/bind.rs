//! From a flow's file and its parameters to checked jobs in the order of their needs.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::bound::{Flow, FlowJob};
use super::document::Text;
use super::file::{FlowFile, JobSection};
use super::fill::{Filler, Param, Scope, spell};
use super::graph::Graph;
use super::keys::{self, Key};
use super::outputs::{Outputs, scratch_name};
use super::params::Params;
use super::resume::scratch_path;
use super::template::{self, Fragment};
use crate::job::{Definition, Job, Resolved, Settings};
use crate::messages::error::{Error, Result, nearest};
use crate::storage::{KeptStreams, Location, Paths};

const JOB_NAME: &str = "mapreduce.job.name";

struct Binder<'a> {
    file: &'a FlowFile,
    params: &'a Params,
    scope: Scope<'a>,
    streams: KeptStreams,
}

impl FlowFile {
    /// Fills in the parameters, and refuses a flow that cannot run. Nothing is written.
    pub fn bind(&self, params: &Params, outputs: Outputs<'_>) -> Result<Flow> {
        let mut binder = Binder::new(self, params);
        let paths = (0..self.jobs.len()).map(|job| binder.paths(job)).collect::<Result<Vec<_>>>()?;
        let declared = binder.declare_outputs(&paths)?;
        let path = self.dir.join(self.document.path.file_name().unwrap_or_default());
        let scratch = match outputs {
            Outputs::Declared => scratch_path(&path, &binder.chosen_outputs(&declared)),
            Outputs::Under(folder) => folder.into(),
        };
        let scratch = std::path::absolute(scratch)?;
        binder.place_outputs(&declared, &scratch, outputs);

        let (mut jobs, mut covers) = (Vec::new(), Vec::new());
        for (index, paths) in paths.into_iter().enumerate() {
            let (job, covered) = binder.job(index, paths, declared[index].is_some(), outputs)?;
            jobs.push(job);
            covers.push(covered);
        }
        let graph = Graph::new(&jobs);
        let order = graph.order().map_err(|cycle| binder.cycle(&cycle))?;
        binder.refuse_races(&graph, &covers)?;
        Ok(Flow { path, jobs: in_order(&jobs, &order), scratch, warnings: binder.likely_slips() })
    }
}

impl<'a> Binder<'a> {
    fn new(file: &'a FlowFile, params: &'a Params) -> Self {
        let defaults =
            file.defaults.iter().map(|(name, value)| (&**name, Param { value: value.as_bytes(), dir: None }));
        let given = params
            .0
            .iter()
            .map(|(given, dir)| (&*given.name, Param { value: given.value.as_bytes(), dir: Some(dir) }));
        let jobs = file.jobs.iter().enumerate().map(|(index, job)| (&*job.name, index)).collect();
        Self {
            file,
            params,
            streams: KeptStreams::default(),
            scope: Scope { params: defaults.chain(given).collect(), jobs, ..Scope::default() },
        }
    }

    fn refuse(&self, key: Key, value: &Text, cause: String) -> Error {
        self.file.document.refuse(value.at, format!("{}: {cause}", key.name))
    }

    fn refuse_job(&self, job: usize, cause: impl std::fmt::Display) -> Error {
        let JobSection { name, at, .. } = &self.file.jobs[job];
        self.file.document.refuse(*at, format!("job {name}: {cause}"))
    }

    /// Reads `values` as the command line would, and adds the parameters that were given as properties.
    fn parse(&self, filler: &mut Filler<'_>, values: impl Iterator<Item = &'a (Key, Text)>) -> Result<Job> {
        let mut flags = Vec::new();
        for (key, value) in values {
            let flag = filler.value(*key, &value.text).and_then(|filled| key.flag(filled));
            flags.extend(
                flag.map_err(|cause| self.refuse(*key, value, cause))?.map(|flag| (flag, *key, value)),
            );
        }
        let mut job = keys::parse(flags.iter().map(|(flag, ..)| flag)).map_err(|cause| {
            let alone = |(flag, key, value): &(OsString, Key, &Text)| {
                keys::parse([flag]).err().map(|cause| self.refuse(*key, value, cause))
            };
            let at = flags.first().map_or(0, |(.., value)| value.at);
            flags.iter().find_map(alone).unwrap_or_else(|| self.file.document.refuse(at, cause))
        })?;
        // A job that makes a property from the parameter of the same name has the last word on it.
        let is_own = |given: &&Definition| {
            let reference = format!("${{{}}}", given.name);
            let is_made = |value: &Text| {
                value.text.contains(&reference) && value.text.starts_with(&format!("{}=", given.name))
            };
            flags.iter().any(|(_, key, value)| key.name == "D" && is_made(value))
        };
        job.define
            .extend(self.params.0.iter().map(|(given, _)| given).filter(|given| !is_own(given)).cloned());
        job.dir = Some(self.file.dir.clone().into());
        Ok(job)
    }

    fn resolve(&self, job: &Job) -> Result<Resolved> {
        // These have been filled in once, and Hadoop's own expansion must not read them again.
        let filled = job.define.iter().chain(&job.jobconf).chain(&job.cmdenv);
        let verbatim: Vec<_> = filled.map(|filled| filled.name.clone()).collect();
        Resolved::filled(job, &verbatim, self.streams.clone())
    }

    /// How a job reads paths, which depends on its default file system.
    fn paths(&self, job: usize) -> Result<Paths> {
        let dir = &self.file.dir;
        let mut filler = Filler::new(&self.scope, job, Paths::new(dir.clone(), "file:///")?);
        let values = self.file.jobs[job].values.iter().filter(|(key, value)| {
            matches!(key.name, "fs" | "D" | "jobconf" | "conf")
                && !references(value).any(|part| matches!(part, Fragment::Job(_)))
        });
        let resolved = self.resolve(&self.parse(&mut filler, values)?);
        resolved.map(|resolved| resolved.paths).map_err(|error| self.refuse_job(job, error))
    }

    /// Each job's `output`, unless it has none or that comes out empty.
    fn declare_outputs(&mut self, paths: &[Paths]) -> Result<Vec<Option<Location>>> {
        let mut declared = vec![None; paths.len()];
        for (job, (section, paths)) in self.file.jobs.iter().zip(paths).enumerate() {
            let Some((key, value)) = &section.output else { continue };
            let filled = Filler::new(&self.scope, job, paths.clone()).value(*key, &value.text);
            let filled = filled.map_err(|cause| self.refuse(*key, value, cause))?;
            if filled.is_empty() {
                continue;
            }
            let output = paths
                .locate(filled.as_bytes())
                .map_err(|error| self.refuse(*key, value, error.to_string()))?;
            let (place, index) = (output.canonical(), &self.scope.declared);
            if let Some((other, way)) = index.holding(&place).or_else(|| index.within(&place).next()) {
                let jobs = format!("the jobs {} and {}", self.file.jobs[other].name, section.name);
                let is_same = way.as_os_str().is_empty();
                let clash =
                    if is_same { "the same output," } else { "outputs that lie one inside the other, at" };
                let cause = format!("{jobs} have {clash} {}", paths.show(&output));
                return Err(self.file.document.refuse(value.at, cause));
            }
            self.scope.declared.insert(place, job);
            declared[job] = Some(output);
        }
        Ok(declared)
    }

    /// The outputs that given parameters decide. They tell apart runs of one flow, and outlast edits to its file.
    fn chosen_outputs(&self, declared: &[Option<Location>]) -> BTreeSet<PathBuf> {
        let is_given = |part: Fragment<'_>| matches!(part, Fragment::Param(name) if self.scope.params.get(name).is_some_and(|param| param.dir.is_some()));
        let is_chosen =
            |section: &JobSection| section.output.iter().any(|(_, value)| references(value).any(is_given));
        let chosen = self.file.jobs.iter().zip(declared).filter(|(section, _)| is_chosen(section));
        chosen.filter_map(|(_, output)| Some(output.as_ref()?.canonical().path)).collect()
    }

    fn place_outputs(&mut self, declared: &[Option<Location>], scratch: &Path, outputs: Outputs<'_>) {
        let is_allowed = |output: &&Location| {
            matches!(outputs, Outputs::Declared) || output.is_within(&Location::local(scratch))
        };
        for (job, (section, declared)) in self.file.jobs.iter().zip(declared).enumerate() {
            let own = declared.as_ref().filter(is_allowed).cloned();
            self.scope.redirected.extend(own.is_none().then_some(job));
            self.scope
                .outputs
                .push(own.unwrap_or_else(|| Location::local(scratch.join(scratch_name(&section.name)))));
        }
    }

    /// Also returns the jobs whose outputs its inputs take in without naming them.
    fn job(
        &self,
        index: usize,
        paths: Paths,
        is_declared: bool,
        outputs: Outputs<'_>,
    ) -> Result<(FlowJob, BTreeSet<usize>)> {
        let (section, output) = (&self.file.jobs[index], self.scope.outputs[index].clone());
        let spelt = OsString::from_vec(spell(&output, &paths));
        let mut filler = Filler::new(&self.scope, index, paths);
        let mut job = self.parse(&mut filler, section.values.iter())?;
        let single = [&mut job.combiner, &mut job.reducer, &mut job.partitioner].into_iter().flatten();
        for command in job.mapper.iter_mut().chain(&mut job.postmapper).chain(single) {
            filler.command(command).map_err(|cause| self.refuse_job(index, cause))?;
        }
        for name in &section.after {
            let refuse = |cause| self.file.document.refuse(name.at, format!("after: {cause}"));
            filler.needs.insert(self.scope.job(&name.text).map_err(refuse)?);
        }

        job.cmdenv.append(&mut filler.variables);
        job.output = Some(spelt);
        job.keep = job.keep.filter(|_| matches!(outputs, Outputs::Declared));
        let mut resolved = self.resolve(&job).map_err(|error| self.refuse_job(index, error))?;
        if resolved.properties.given(JOB_NAME).is_none() {
            resolved.properties.set(JOB_NAME, section.name.as_str());
        }
        let settings = Settings::new(resolved).map_err(|error| self.refuse_job(index, error))?.into();
        let needs = filler.needs.into_iter().collect();
        Ok((FlowJob { name: section.name.clone(), settings, needs, output, is_declared }, filler.covers))
    }

    fn cycle(&self, cycle: &[usize]) -> Error {
        let names: Vec<_> =
            cycle.iter().chain(cycle.first()).map(|job| &*self.file.jobs[*job].name).collect();
        let at = cycle.first().map_or(0, |job| self.file.jobs[*job].at);
        let cause = "these jobs form a cycle, each reading the next's output or coming after it";
        self.file.document.refuse(at, format!("{cause}: {}", names.join(" -> ")))
    }

    /// Refuses an input that takes in an output which may or may not be there by then.
    fn refuse_races(&self, graph: &Graph, covers: &[BTreeSet<usize>]) -> Result<()> {
        for (reader, writers) in covers.iter().enumerate().filter(|(_, writers)| !writers.is_empty()) {
            let (earlier, later) = graph.around(reader);
            let is_safe = |writer: &&usize| {
                later.contains(writer) || earlier.contains(writer) && !self.scope.redirected.contains(writer)
            };
            if let Some(writer) = writers.iter().find(|writer| !is_safe(writer)) {
                let name = &self.file.jobs[*writer].name;
                let cause = format!(
                    "its input takes in the output of the job {name}; read that as ${{jobs.{name}}}, or move one of them"
                );
                return Err(self.refuse_job(reader, cause));
            }
        }
        Ok(())
    }

    /// Any name is a valid property, so a misspelt parameter can only be warned of.
    fn likely_slips(&self) -> Vec<String> {
        let values = self.file.jobs.iter().flat_map(|job| job.values.iter().chain(&job.output));
        let used: Vec<_> = values.flat_map(|(_, value)| references(value)).collect();
        let mut warnings = Vec::new();
        for (Definition { name, .. }, _) in &self.params.0 {
            let is_known = used.contains(&Fragment::Param(name)) || self.file.defaults.contains_key(name);
            if let Some(near) =
                nearest(name, self.file.defaults.keys()).filter(|_| name.len() > 2 && !is_known)
            {
                warnings.push(format!(
                    "the flow has no parameter {name}, so it is only a property; did you mean {near}?"
                ));
            }
        }
        warnings
    }
}

/// A value that cannot be read has none. Filling it in reports that.
fn references(value: &Text) -> impl Iterator<Item = Fragment<'_>> {
    template::parse(&value.text).into_iter().flatten()
}

fn in_order(jobs: &[FlowJob], order: &[usize]) -> Vec<FlowJob> {
    let places: HashMap<_, _> = order.iter().zip(0..).collect();
    let renumbered =
        |job: &FlowJob| FlowJob { needs: job.needs.iter().map(|need| places[need]).collect(), ..job.clone() };
    order.iter().map(|job| renumbered(&jobs[*job])).collect()
}
