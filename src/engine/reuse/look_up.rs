//! Finding the work that earlier runs have finished, and saying why the rest has to run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use super::inputs;
use super::kept::{Entry, KeptRange};
use super::ledger::{Awaited, Ledger};
use crate::engine::context::JobContext;
use crate::engine::plan::Split;
use crate::engine::shuffle::SortedInput;
use crate::job::{Cutting, Properties};
use crate::messages::error::Result;
use crate::messages::events::{Event, Phase};
use crate::resume::{Basis, COUNTING_IF_NAMED, Checker, HashKey, Project, Seen, Store, TASK_NUMBER, Use};
use crate::sys::sync::{lock, map_on_threads};

/// By the numbers of splits or partitions.
pub type Found = BTreeMap<usize, Vec<KeptRange>>;

const MOST_REASONS: usize = 3;
/// They say how a job is run, or differ in every run.
const NEVER_COUNTING: [&str; 4] =
    ["mapreduce.job.id", "streamrun.output.sync", "streamrun.parallel", "streamrun.parallel.random.cuts"];

pub fn look_up_splits(job: &JobContext, splits: &[Split]) -> Result<Found> {
    look_up(job, Phase::Map, splits.len(), |project, index| {
        let split = &splits[index];
        let paths = &job.settings.paths;
        let name = split
            .only_file()
            .map_or_else(|| format!("one of {}", split.show(paths)), |file| file.show(paths));
        let unknown = format!("{name} is new, changed or unfinished");
        Ok(Unit { number: split.id().0, input: inputs::of_split(job, project, split)?, unknown })
    })
}

pub fn look_up_partitions(
    job: &JobContext,
    input_of: &(dyn Fn(usize) -> Result<SortedInput> + Sync),
) -> Result<Found> {
    look_up(job, Phase::Reduce, job.settings.reducers, |_, number| {
        let input = format!("{number} {}", inputs::of_partition(job, input_of(number)?)?);
        Ok(Unit { number, input: Some(input), unknown: "its input is new, changed or unfinished".into() })
    })
}

/// A split or a partition.
struct Unit {
    number: usize,
    /// None if it is never reused.
    input: Option<String>,
    /// The reason to give if nothing is kept for it.
    unknown: String,
}

fn look_up(
    job: &JobContext,
    phase: Phase,
    count: usize,
    unit: impl Fn(&Project, usize) -> Result<Unit> + Sync,
) -> Result<Found> {
    let Some(ledger) = job.ledger() else {
        return Ok(Found::new());
    };
    let (reuse, workshop) = (&ledger.reuse, &*ledger.reuse.workshop);
    if !job.settings.has_processes(phase) {
        return Ok(Found::new());
    }
    *lock(&reuse.tasks).entry(phase).or_default() += count;
    if !workshop.observes {
        ledger.surroundings(phase);
    }
    let store = match &workshop.store {
        Ok(store) => store,
        Err(reason) => {
            job.events.emit(Event::Warning(format!("-resume keeps no tasks: {reason}")));
            ledger.add_seen(&Seen { flaw: Some(reason.clone()), ..Seen::default() });
            return Ok(Found::new());
        }
    };
    let (key, exported) = (&store.key, job.settings.exported("", job.site.maps));
    let basis = basis(job, phase, &exported, &workshop.project, key);
    let (of_basis, why_all) = (basis.hash(key), change_since_last_run(job, phase, store, &basis));
    let is_forced = reuse.is_forced || job.settings.job.keep.is_some();

    let looked_up = job.launcher.in_working_folder(|folder| {
        let checker = Checker::new(&workshop.project, &job.settings, folder);
        let judge = Judge { job, phase, ledger, store, checker, verdicts: Mutex::default() };
        map_on_threads(count, job.workers(), |index| {
            let Unit { number, input, unknown } = unit(&workshop.project, index)?;
            let Some(input) = input else {
                return Ok((number, Err(Some("a stream is never reused".into()))));
            };
            let awaited = Awaited {
                name: key.hash([&of_basis, &input]),
                variables: variables(&exported, number, key),
                is_kept: false,
            };
            let found = match (is_forced, store.read(&awaited.name), &why_all) {
                (true, ..) => Err(Some("-force or -keep was given".into())),
                (_, None, LastRun::None) => Err(None),
                (_, Some(entry), _) => judge.judge(entry, &awaited).map_err(Some),
                (_, None, LastRun::Differed(change)) => Err(Some(change.clone())),
                (_, None, LastRun::Same) => Err(Some(unknown)),
            };
            ledger.expect(phase, number, Awaited { is_kept: found.is_ok(), ..awaited });
            Ok((number, found))
        })
    })?;

    let (mut found, mut reasons) = (Found::new(), BTreeSet::new());
    for (number, result) in looked_up {
        match result {
            Ok(ranges) => drop(found.insert(number, ranges)),
            Err(reason) => reasons.extend(reason),
        }
    }
    let mut text = format!("{phase}: {} of {count} tasks reused", found.len());
    text.extend(reasons.iter().take(MOST_REASONS).map(|reason| format!("; {reason}")));
    text.extend(
        (reasons.len() > MOST_REASONS).then(|| format!("; and {} more", reasons.len() - MOST_REASONS)),
    );
    job.events.emit(Event::Resumed(text));
    Ok(found)
}

/// All that is the same for the tasks of a phase.
fn basis(job: &JobContext, phase: Phase, exported: &Properties, project: &Project, key: &HashKey) -> Basis {
    let settings = &job.settings;
    let mut basis = Basis::of_environment(settings, key, project);
    for (name, value) in exported.iter() {
        if !COUNTING_IF_NAMED.contains(&name) && !NEVER_COUNTING.contains(&name) {
            basis.add_property(name, value, key);
        }
    }
    let chains: Vec<_> = settings.chains(phase).collect();
    let links = chains.iter().flat_map(|chain| chain.processes());
    let programs: Vec<_> = links.map(|link| job.launcher.program(link).ok()).collect();
    let input = match phase {
        Phase::Map => {
            format!("{:?} {:?} {}", settings.reader, job.site.input_schema, settings.job.join_files)
        }
        Phase::Reduce => format!("{:?}", job.map_output_schema()),
    };
    let stage = if phase == Phase::Map { "mapper" } else { "reducer" };
    basis.add(format!("the {stage}'s command"), key.hash([format!("{chains:?}")]));
    basis.add(
        format!("the {stage}'s program"),
        key.hash([format!("{programs:?} {}", settings.shipments.is_empty())]),
    );
    basis.add("the input's format", key.hash([input]));
    basis
}

fn variables(exported: &Properties, number: usize, key: &HashKey) -> BTreeMap<String, String> {
    let number = number.to_string();
    let value =
        |name| if name == TASK_NUMBER { number.as_bytes() } else { exported.given(name).unwrap_or_default() };
    COUNTING_IF_NAMED.into_iter().map(|name| (name.into(), key.hash([value(name)]))).collect()
}

/// How the basis was when this output was last made. It only explains, and never decides.
enum LastRun {
    None,
    Same,
    Differed(String),
}

fn change_since_last_run(job: &JobContext, phase: Phase, store: &Store, basis: &Basis) -> LastRun {
    let name = store.key.hash([format!("{phase} {:?} {:?}", job.settings.paths.dir, job.settings.output)]);
    let before: Option<Basis> = store.read(&name);
    if before.as_ref() != Some(basis) {
        let _ = store.write(&name, basis);
    }
    before
        .map_or(LastRun::None, |before| basis.change_since(&before).map_or(LastRun::Same, LastRun::Differed))
}

struct Judge<'a> {
    job: &'a JobContext,
    phase: Phase,
    ledger: &'a Ledger,
    store: &'a Store,
    checker: Checker<'a>,
    /// On the items that entries share.
    verdicts: Mutex<HashMap<String, Result<(), String>>>,
}

const DROPPED: &str = "kept work is gone or damaged";

impl Judge<'_> {
    /// The error says why the entry is no longer valid.
    fn judge(&self, entry: Entry, now: &Awaited) -> Result<Vec<KeptRange>, String> {
        let differs = |(name, hash): &(&String, &String)| now.variables.get(*name) != Some(hash);
        if let Some((name, _)) = entry.variables.iter().find(differs) {
            return Err(format!("${} changed", name.replace('.', "_")));
        }
        if entry.ranges.len() > 1 && self.job.settings.cutting(self.phase) == Cutting::Never {
            return Err("its kept work was done under -parallel".into());
        }
        self.once(&entry.uses, || {
            let uses: BTreeSet<Use> = self.store.read(&entry.uses).ok_or(DROPPED)?;
            self.checker.change(uses.iter()).map_or(Ok(()), Err)?;
            self.ledger.add_seen(&Seen { uses, ..Seen::default() });
            Ok(())
        })?;
        if let Some(name) = &entry.surroundings {
            self.once(name, || {
                let (before, now) =
                    (self.store.read(name).ok_or(DROPPED)?, self.ledger.surroundings(self.phase));
                now.change_since(&before, &self.store.key, &self.job.settings).map_or(Ok(()), Err)?;
                self.ledger.add_seen(&Seen { is_partial: true, ..Seen::default() });
                Ok(())
            })?;
        }
        let is_there = entry.ranges.iter().flat_map(KeptRange::blobs).all(|blob| self.store.has(blob));
        if is_there { Ok(entry.ranges) } else { Err(DROPPED.into()) }
    }

    fn once(&self, item: &str, judge: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
        lock(&self.verdicts).entry(item.into()).or_insert_with(judge).clone()
    }
}
