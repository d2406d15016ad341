//! The ways in which a job is varied, in an order that lets a difference be blamed on one assumption.

use crate::engine::plan::Plan;
use crate::job::{GroupEnd, Parallel, Resolved, Settings, ValueOrder, Variation};
use crate::messages::error::Result;

/// Workers enough for stages to get in one another's way, however few cores there are.
const SEVERAL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assumption {
    Determinism,
    Combiner,
    Order,
    Splits,
    Reducers,
    MapCuts,
    ReduceCuts,
    Workers,
}

impl Assumption {
    /// Whether a job that has `stated` this much relies on it.
    pub fn is_made_by(self, stated: Parallel) -> bool {
        match self {
            Self::MapCuts => matches!(stated, Parallel::Map | Parallel::Both),
            Self::ReduceCuts => matches!(stated, Parallel::Reduce | Parallel::Both),
            _ => true,
        }
    }

    pub fn held(self) -> &'static str {
        match self {
            Self::Determinism => "run again",
            Self::Combiner => "with the combiner run never, once, several times, and on some values only",
            Self::Order => "with each key's values in other orders",
            Self::Splits => "with other split boundaries",
            Self::Reducers => "with other numbers of reducers",
            Self::MapCuts => "with the mapper's input cut anywhere",
            Self::ReduceCuts => "with the reducer's input cut between groups",
            Self::Workers => "on one worker and on several",
        }
    }

    pub fn broken(self) -> &'static str {
        match self {
            Self::Determinism => "the job is not deterministic: its result changes from run to run",
            Self::Combiner => "the combiner changes the result",
            Self::Order => "the order of a key's values changes the result",
            Self::Splits => "the split boundaries change the result",
            Self::Reducers => "the number of reducers changes the result",
            Self::MapCuts => "cutting the mapper's input changes the result",
            Self::ReduceCuts => "cutting the reducer's input changes the result",
            Self::Workers => "one worker and several disagree",
        }
    }

    pub fn cure(self) -> &'static str {
        match self {
            Self::Determinism => {
                "look for a stage that uses the time, random numbers, hash seeds or leftover files"
            }
            Self::Combiner => {
                "Hadoop may run a combiner any number of times on any of a key's values, so it must print what \
                 it reads and lose nothing; for a mean, pass on a sum and a count"
            }
            Self::Order => {
                "Hadoop sorts keys and not values; to have values sorted, make them part of the key, with \
                 stream.num.map.output.key.fields=2 and KeyFieldBasedPartitioner on -k1,1"
            }
            Self::Splits => {
                "each mapper process gets any run of lines, or none, so it must treat each line alone; \
                 drop a header by its text, or with -skipHeader"
            }
            Self::MapCuts => {
                "under -parallel a mapper gets any run of records; make it treat each alone, or state only -parallel reduce"
            }
            Self::ReduceCuts => {
                "under -parallel a reducer gets any run of groups; make it treat each alone, or state only -parallel map"
            }
            Self::Workers => {
                "look for a file that the stages share, such as a scratch file; put $mapreduce_task_attempt_id in its name"
            }
            Self::Reducers => {
                "each reducer gets only some keys, or none; give records that belong together one key or \
                 partition, or add -fixedReducers (in a flow, fixedReducers = true) if the job is meant for just this number"
            }
        }
    }
}

pub struct Trial {
    pub assumption: Assumption,
    /// Such as `with 3 reducers`.
    pub how: String,
    pub job: Settings,

    pub workers: usize,
}

impl Trial {
    pub fn again(job: &Settings) -> Self {
        Self {
            assumption: Assumption::Determinism,
            how: "when run again".into(),
            job: job.clone(),
            workers: 1,
        }
    }
}

/// Each trial differs in one respect from the job as given, or from a trial before it.
/// The last is the job as given, which puts back the output that a flow's other jobs read.
pub fn of(job: &Settings, plan: &Plan) -> Result<Vec<Trial>> {
    let mut trials = vec![Trial::again(job)];
    let mut add = |assumption, how: &str, variation: &Variation, change: &dyn Fn(&mut Resolved)| {
        let varied = job.varied(|resolved| {
            resolved.variation = Variation { sample: job.variation.sample.clone(), ..*variation };
            change(resolved);
        });
        varied.map(|job| trials.push(Trial { assumption, how: how.into(), job, workers: 1 }))
    };
    let as_it_is = &|_: &mut Resolved| {};
    // Once the combiner is known to be needless it stays off, or its faults would pass for others.
    let plain = &Variation { combiner_rounds: Some(0), ..Variation::default() };
    if job.combine.is_some() {
        add(Assumption::Combiner, "without the combiner", plain, as_it_is)?;
    }
    if job.reducers > 0 {
        // Between them, the sorted orders give another first value to every key whose values are not all the same.
        let sorted = [
            (ValueOrder::Reversed, "reversed"),
            (ValueOrder::Ascending, "ascending"),
            (ValueOrder::Descending, "descending"),
        ];
        let shuffled = (1..=3).map(|seed| (ValueOrder::Shuffled { seed }, "shuffled"));
        for (order, name) in sorted.into_iter().chain(shuffled) {
            let variation = &Variation { value_order: Some(order), ..plain.clone() };
            add(Assumption::Order, &format!("with the values {name}"), variation, as_it_is)?;
        }
    }
    let sizes = split_sizes(plan);
    for &size in &sizes {
        add(Assumption::Splits, &format!("with -splitSize {size}"), plain, &|varied| {
            varied.job.split_size = Some(size)
        })?;
    }
    for count in [1, 2, 3, 11].into_iter().filter(|count| ![0, *count].contains(&job.reducers)) {
        let change =
            |varied: &mut Resolved| varied.properties.set("mapreduce.job.reduces", count.to_string());
        add(Assumption::Reducers, &format!("with -numReduceTasks {count}"), plain, &change)?;
    }
    if job.combine.is_some() {
        for rounds in [2, 3] {
            let variation = &Variation { combiner_rounds: Some(rounds), ..Variation::default() };
            add(Assumption::Combiner, &format!("with the combiner run {rounds} times"), variation, as_it_is)?;
        }
        for end in [GroupEnd::First, GroupEnd::Last] {
            let variation = &Variation { uncombined: Some(end), ..Variation::default() };
            add(Assumption::Combiner, "with only some values combined", variation, as_it_is)?;
        }
        for &size in sizes.iter().take(2) {
            let change = |varied: &mut Resolved| varied.job.split_size = Some(size);
            add(Assumption::Combiner, "with the values combined in batches", &Variation::default(), &change)?;
        }
    }
    trials.extend(of_cuts(job)?);
    trials.push(Trial {
        assumption: Assumption::Workers,
        how: format!("on {SEVERAL} workers"),
        job: job.clone(),
        workers: SEVERAL,
    });
    if let Some(&size) = sizes.get(2).or(sizes.last()) {
        // A small input would otherwise keep only one of them busy.
        let job = job.varied(|varied| varied.job.split_size = Some(size))?;
        trials.push(Trial {
            assumption: Assumption::Workers,
            how: format!("on {SEVERAL} workers with -splitSize {size}"),
            job,
            workers: SEVERAL,
        });
    }
    trials.push(Trial::again(job));
    Ok(trials)
}

/// The cuts that `-parallel` may make, first in turn and then with the ranges running at once.
fn of_cuts(job: &Settings) -> Result<Vec<Trial>> {
    let halves = [(Assumption::MapCuts, Parallel::Map), (Assumption::ReduceCuts, Parallel::Reduce)];
    let mut trials = Vec::new();
    for (assumption, half) in halves.into_iter().take(if job.reducers > 0 { 2 } else { 1 }) {
        for (ranges, workers) in [(2, 1), (7, 1), (32, 1), (SEVERAL, SEVERAL)] {
            let job = job.varied(|varied| {
                varied.job.parallel = Some(half);
                varied.variation.ranges = Some(ranges);
                varied.variation.combiner_rounds = Some(0);
            })?;
            let at_once = if workers > 1 { " that run at once" } else { "" };
            trials.push(Trial { assumption, how: format!("in {ranges} ranges{at_once}"), job, workers });
        }
    }
    Ok(trials)
}

/// Sizes that cut the largest file in a few ways, and one that leaves it whole if the job does not.
fn split_sizes(plan: &Plan) -> Vec<u64> {
    let lengths = || {
        plan.inputs.files.iter().map(|file| match plan.reading.settings.variation.sample_of(&file.location) {
            Some(taken) => taken.iter().map(|stretch| stretch.bytes).sum(),
            None => file.length,
        })
    };
    let (largest, total) = (lengths().max().unwrap_or(0), lengths().sum::<u64>());
    // The second bound keeps many files from making very many splits.
    let cut = [2, 3, 7, 32]
        .map(|pieces| largest.div_ceil(pieces).max(total / (4 * pieces)).min(largest / 2).max(1));
    let mut sizes = Vec::from(cut);
    sizes.extend((largest > plan.reading.settings.split_size).then_some(total));
    sizes.dedup();
    sizes
}
