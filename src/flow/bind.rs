//! From a flow's file and its parameters to checked jobs in the order of their needs.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::bound::{Flow, FlowJob};
use super::document::Text;
use super::file::{FlowFile, JobSection};
use super::fill::{Filler, Param, Round, Scope, Ties, spell};
use super::graph::Graph;
use super::keys::{self, Key, KeyKind};
use super::mentioned::Certainty;
use super::outputs::{Outputs, scratch_name};
use super::params::Params;
use super::rounds::{Loop, MOST_ROUNDS, round_folder};
use super::scratch::scratch_path;
use super::template::{self, Fragment};
use super::until::Until;
use crate::job::{Definition, Job, Properties, Resolved, Settings};
use crate::messages::error::{Error, Result, nearest};
use crate::runner::Runner;
use crate::storage::{Location, Paths};

const JOB_NAME: &str = "mapreduce.job.name";
const SYNC: &str = "streamrun.output.sync";
const MOST_WORKERS: u32 = 4096;

struct Binder<'a> {
    file: &'a FlowFile,
    params: &'a Params,
    scope: Scope<'a>,
    /// Whether every output goes to scratch space.
    is_trial: bool,
}

impl FlowFile {
    /// Fills in the parameters, and refuses a flow that cannot run. Nothing is written.
    ///
    /// The outputs are placed first, since any other value may name one. Filling in a job then shows which
    /// others it is tied to, and from those ties follows the order.
    pub fn bind(&self, params: &Params, outputs: Outputs<'_>) -> Result<Flow> {
        let mut binder = Binder::new(self, params, matches!(outputs, Outputs::Under(_)));
        let paths = (0..self.jobs.len()).map(|job| binder.paths(job)).collect::<Result<Vec<_>>>()?;
        let declared = binder.declare_outputs(&paths)?;
        let path = self.dir.join(self.document.path.file_name().unwrap_or_default());
        let scratch = std::path::absolute(match outputs {
            Outputs::Declared => {
                let shared = match &params.runner {
                    Runner::Slurm(slurm) => {
                        Some(slurm.shared_folder(declared.iter().flatten().last(), &self.dir))
                    }
                    Runner::Local | Runner::Yarn(_) => None,
                };
                scratch_path(&path, &binder.chosen_outputs(&declared), shared)
            }
            Outputs::Under(folder) => folder.into(),
        })?;
        binder.place_outputs(&declared, &scratch);

        let mut flow = Flow { path, scratch, warnings: binder.likely_slips(), ..Flow::default() };
        let mut ties = Vec::new();
        for (index, (JobSection { name, .. }, paths)) in self.jobs.iter().zip(&paths).enumerate() {
            let rounds = binder.rounds(index, paths, &flow.scratch)?;
            let first =
                rounds.as_ref().map(|rounds| Round { number: "1".into(), previous: rounds.start.clone() });
            let (settings, tied) = binder.job(index, paths, first.as_ref())?;
            flow.jobs.push(FlowJob {
                name: name.clone(),
                settings: settings.into(),
                needs: tied.needs.iter().copied().collect(),
                referenced: tied.referenced.iter().map(|other| self.jobs[*other].name.clone()).collect(),
                rounds: rounds.map(Rc::new),
                output: binder.scope.placed.outputs[index].clone(),
                is_declared: declared[index].is_some(),
                has_fixed_reducers: binder.has_fixed_reducers(index, paths)?,
            });
            ties.push(tied);
        }
        let mut graph = Graph::new(&flow.jobs);
        wait_for_mentions(&mut graph, &ties);
        let order = graph.order().map_err(|cycle| binder.cycle(&cycle))?;
        binder.refuse_races(&graph, &ties)?;
        for &job in binder.scope.placed.redirected.iter().filter(|job| !graph.dependents[**job].is_empty()) {
            flow.moved.extend(declared[job].clone().map(|place| (place, flow.jobs[job].output.clone())));
        }
        flow.jobs = in_order(&flow.jobs, &graph, &order);
        Ok(flow)
    }
}

impl<'a> Binder<'a> {
    fn new(file: &'a FlowFile, params: &'a Params, is_trial: bool) -> Self {
        let mut scope = Scope::default();
        for (name, value) in &file.defaults {
            scope.params.insert(name, Param { value: value.as_bytes(), dir: None });
        }
        for (given, dir) in &params.values {
            scope.params.insert(&given.name, Param { value: given.value.as_bytes(), dir: Some(dir) });
        }
        for (index, job) in file.jobs.iter().enumerate() {
            scope.jobs.insert(&job.name, index);
            scope.output_params.extend(job.output.iter().flat_map(|(_, value)| params_in(value)));
        }
        Self { file, params, scope, is_trial }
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
        for (given, _) in &self.params.values {
            // A job that makes a property from the parameter of the same name has the last word on it.
            let is_made = |value: &Text| {
                value.text.starts_with(&format!("{}=", given.name))
                    && params_in(value).any(|name| name == given.name)
            };
            if flags.iter().any(|(_, key, value)| key.name == "D" && is_made(value)) {
                continue;
            }
            // Every job gets `output`, and that is no reason for all to wait for the one that writes it.
            let mut given = given.clone();
            if !self.scope.output_params.contains(&*given.name) {
                let followed = filler.follow_mentions(given.value.as_bytes(), Certainty::GivenToAll, false);
                given.value = OsString::from_vec(followed);
            }
            job.define.push(given);
        }
        job.dir = Some(self.file.dir.clone().into());
        Ok(job)
    }

    /// How a job reads paths, which depends on its default file system.
    fn paths(&self, job: usize) -> Result<Paths> {
        let (dir, section) = (&self.file.dir, &self.file.jobs[job]);
        let is_unknown_yet = |part: Fragment<'_>| match part {
            Fragment::Param("round" | "previous") => section.repeat.is_some(),
            _ => matches!(part, Fragment::Job(_)),
        };
        let values = section.values.iter().filter(|(key, value)| {
            matches!(key.name, "fs" | "D" | "jobconf" | "conf") && !references(value).any(is_unknown_yet)
        });
        let mut filler = Filler::new(&self.scope, job, Paths::new(dir.clone(), "file:///")?);
        let partial = self.parse(&mut filler, values)?;
        Properties::of(&partial, dir, &filled_names(&partial), &self.params.streams)
            .and_then(|found| Paths::new(dir.clone(), &found.text("fs.defaultFS").unwrap_or_default()))
            .map_err(|error| self.refuse_job(job, error))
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
            let (place, index) = (output.canonical(), &self.scope.placed.declared);
            if let Some((other, way)) = index.holding(&place).or_else(|| index.within(&place).next()) {
                let jobs = format!("the jobs {} and {}", self.file.jobs[other].name, section.name);
                let is_same = way.as_os_str().is_empty();
                let clash =
                    if is_same { "the same output," } else { "outputs that lie one inside the other, at" };
                let cause = format!("{jobs} have {clash} {}", paths.show(&output));
                return Err(self.file.document.refuse(value.at, cause));
            }
            self.scope.placed.declared.insert(place, job);
            declared[job] = Some(output);
        }
        Ok(declared)
    }

    /// The outputs that given parameters decide. They tell apart runs of one flow, and outlast edits to its file.
    fn chosen_outputs(&self, declared: &[Option<Location>]) -> BTreeSet<PathBuf> {
        let is_given = |name| self.scope.params.get(name).is_some_and(|param| param.dir.is_some());
        let is_chosen =
            |section: &'a JobSection| section.output.iter().any(|(_, value)| params_in(value).any(is_given));
        let chosen = self.file.jobs.iter().zip(declared).filter(|(section, _)| is_chosen(section));
        chosen.filter_map(|(_, output)| Some(output.as_ref()?.canonical().path)).collect()
    }

    fn place_outputs(&mut self, declared: &[Option<Location>], scratch: &Path) {
        let (scratch, placed) = (Location::local(scratch), &mut self.scope.placed);
        for (job, (section, declared)) in self.file.jobs.iter().zip(declared).enumerate() {
            match declared {
                Some(own) if !self.is_trial || own.is_within(&scratch) => placed.outputs.push(own.clone()),
                _ => {
                    placed.redirected.insert(job);
                    placed.outputs.push(scratch.join(scratch_name(&section.name)));
                }
            }
        }
    }

    fn job(&self, index: usize, paths: &Paths, round: Option<&Round>) -> Result<(Settings, Ties)> {
        let (section, placed) = (&self.file.jobs[index], &self.scope.placed);
        let mut filler = Filler::new(&self.scope, index, paths.clone());
        self.start(&mut filler, section, paths)?;
        let workers =
            section.workers.as_ref().map(|value| self.count(&mut filler, "workers", value, MOST_WORKERS));
        filler.round = round;
        let mut job = self.parse(&mut filler, section.values.iter())?;
        let single = [&mut job.decode, &mut job.combiner, &mut job.reducer, &mut job.partitioner]
            .into_iter()
            .flatten();
        for command in job.mapper.iter_mut().chain(&mut job.postmapper).chain(single) {
            filler.command(command).map_err(|cause| self.refuse_job(index, cause))?;
        }
        for name in &section.after {
            let refuse = |cause| self.file.document.refuse(name.at, format!("after: {cause}"));
            filler.ties.needs.insert(self.scope.job(&name.text).map_err(refuse)?);
        }
        job.cmdenv.extend(filler.variables.iter().chain(&self.params.cmdenv).cloned());
        job.output = Some(OsString::from_vec(spell(&placed.outputs[index], paths)));
        job.keep = job.keep.filter(|_| !self.is_trial);
        job.bisect |= self.params.bisect;
        job.parallel = self.params.parallel.or(job.parallel);

        let refuse = |error| self.refuse_job(index, error);
        let filled = filled_names(&job);
        let mut resolved = Resolved::filled(&job, &filled, self.params.streams.clone()).map_err(refuse)?;
        // The others come from a -conf file.
        for (name, value) in resolved.properties.clone().iter() {
            if !job.conf.is_empty() && !filled.iter().any(|known| known == name) {
                resolved.properties.set(name, filler.follow_mentions(value, Certainty::Path, false));
            }
        }
        if resolved.properties.given(JOB_NAME).is_none() {
            resolved.properties.set(JOB_NAME, section.name.as_str());
        }
        if self.is_trial || placed.redirected.contains(&index) {
            resolved.properties.set(SYNC, "false");
        }
        resolved.shared_properties = self.params.values.iter().map(|(given, _)| given.name.clone()).collect();
        resolved.most_workers = workers.transpose()?.map(|workers| workers as usize);
        let read =
            filler.ties.needs.union(&filler.ties.covers).filter(|other| self.writes_text(**other, paths));
        resolved.earlier_outputs = read.map(|other| placed.outputs[*other].clone()).collect();
        Ok((Settings::new(resolved).map_err(refuse)?, filler.ties))
    }

    fn has_fixed_reducers(&self, index: usize, paths: &Paths) -> Result<bool> {
        let Some(value) = &self.file.jobs[index].fixed_reducers else { return Ok(false) };
        let mut filler = Filler::new(&self.scope, index, paths.clone());
        self.read(&mut filler, "fixedReducers", value, |text| {
            text.parse().or(Err("expected true or false".into()))
        })
    }

    /// Any other output keeps its marks, so that a later job cannot take it for lines.
    fn writes_text(&self, job: usize, paths: &Paths) -> bool {
        let format = self.file.jobs[job].values.iter().find(|(key, _)| key.name == "outputformat");
        let Some((key, value)) = format else { return true };
        let name = Filler::new(&self.scope, job, paths.clone()).value(*key, &value.text).unwrap_or_default();
        name.is_empty()
            || name.eq_ignore_ascii_case("lines")
            || name.as_bytes().ends_with(b"TextOutputFormat")
    }

    /// The job's loop, if it has one. Its rounds are filled in as they come, since it may end at any.
    fn rounds(&self, index: usize, paths: &Paths, scratch: &Path) -> Result<Option<Loop>> {
        let section = &self.file.jobs[index];
        let Some(repeat) = &section.repeat else { return Ok(None) };
        let mut filler = Filler::new(&self.scope, index, paths.clone());
        let repeat = self.count(&mut filler, "repeat", repeat, MOST_ROUNDS)?;
        let until = section.until.as_ref().map(|value| self.read(&mut filler, "until", value, Until::parse));
        let start = self.start(&mut filler, section, paths)?;
        if start.as_ref().is_some_and(|start| start.is_within(&self.scope.placed.outputs[index])) {
            return Err(self.refuse_job(index, "start lies in the job's own output, which would replace it"));
        }
        let folder = scratch.join(format!("rounds-{}", scratch_name(&section.name)));

        let (file, params, placed) = (self.file.clone(), self.params.clone(), self.scope.placed.clone());
        let (is_trial, paths, first, rounds) = (self.is_trial, paths.clone(), start.clone(), folder.clone());
        let fill_round = Box::new(move |number: u32| {
            let mut binder = Binder::new(&file, &params, is_trial);
            binder.scope.placed = placed.clone();
            let previous = if number == 1 { first.clone() } else { Some(round_folder(&rounds, number - 1)) };
            Ok(binder.job(index, &paths, Some(&Round { number: number.to_string(), previous }))?.0)
        });
        Ok(Some(Loop { repeat, until: until.transpose()?, start, folder, fill_round }))
    }

    fn start(
        &self,
        filler: &mut Filler<'_>,
        section: &JobSection,
        paths: &Paths,
    ) -> Result<Option<Location>> {
        let (key, Some(value)) = (Key::own("start", KeyKind::Path), &section.start) else { return Ok(None) };
        let filled = filler.value(key, &value.text).map_err(|cause| self.refuse(key, value, cause))?;
        paths.locate(filled.as_bytes()).map(Some)
    }

    fn count(&self, filler: &mut Filler<'_>, key: &'static str, value: &Text, most: u32) -> Result<u32> {
        self.read(filler, key, value, |text| {
            let count = text.parse().ok().filter(|count| (1..=most).contains(count));
            count.ok_or_else(|| format!("expected a whole number from 1 to {most}"))
        })
    }

    /// The value of a key that is no flag.
    fn read<T>(
        &self,
        filler: &mut Filler<'_>,
        key: &'static str,
        value: &Text,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T> {
        let key = Key::own(key, KeyKind::Text);
        let parsed = filler.value(key, &value.text).and_then(|filled| parse(&filled.to_string_lossy()));
        parsed.map_err(|cause| self.refuse(key, value, cause))
    }

    fn cycle(&self, cycle: &[usize]) -> Error {
        let names: Vec<_> =
            cycle.iter().chain(cycle.first()).map(|job| &*self.file.jobs[*job].name).collect();
        let at = cycle.first().map_or(0, |job| self.file.jobs[*job].at);
        let cause = "these jobs form a cycle, each reading the next's output or coming after it";
        self.file.document.refuse(at, format!("{cause}: {}", names.join(" -> ")))
    }

    /// Refuses an input that takes in an output which may or may not be there by then.
    fn refuse_races(&self, graph: &Graph, ties: &[Ties]) -> Result<()> {
        for (reader, tied) in ties.iter().enumerate().filter(|(_, tied)| !tied.covers.is_empty()) {
            let (earlier, later) = graph.around(reader);
            let is_safe = |writer: &&usize| {
                later.contains(writer)
                    || earlier.contains(writer) && !self.scope.placed.redirected.contains(writer)
            };
            if let Some(writer) = tied.covers.iter().find(|writer| !is_safe(writer)) {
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
        let used: Vec<_> = values.flat_map(|(_, value)| params_in(value)).collect();
        let mut warnings = Vec::new();
        for (Definition { name, .. }, _) in &self.params.values {
            let is_known = used.contains(&name.as_str()) || self.file.defaults.contains_key(name);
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

fn params_in(value: &Text) -> impl Iterator<Item = &str> {
    references(value).filter_map(|part| if let Fragment::Param(name) = part { Some(name) } else { None })
}

/// These have been filled in once, and Hadoop's own expansion must not read them again.
fn filled_names(job: &Job) -> Vec<String> {
    job.define.iter().chain(&job.jobconf).chain(&job.cmdenv).map(|filled| filled.name.clone()).collect()
}

/// Makes each job wait for those whose outputs it seems to name. A mention may be no path at all, so one that
/// would close a cycle gives way: to a surer one, and then to the order of the file.
fn wait_for_mentions(graph: &mut Graph, ties: &[Ties]) {
    let mut waits = Vec::new();
    for (reader, tied) in ties.iter().enumerate() {
        waits.extend(
            tied.mentions.iter().map(|&(certainty, writer)| (certainty, writer > reader, reader, writer)),
        );
    }
    waits.sort();
    for (.., reader, writer) in waits {
        graph.add_unless_circular(reader, writer);
    }
}

fn in_order(jobs: &[FlowJob], graph: &Graph, order: &[usize]) -> Vec<FlowJob> {
    let places: HashMap<_, _> = order.iter().zip(0..).collect();
    let renumbered = |job: usize| graph.needs[job].iter().map(|need| places[need]).collect();
    order.iter().map(|job| FlowJob { needs: renumbered(*job), ..jobs[*job].clone() }).collect()
}
