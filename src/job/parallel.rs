//! Which stages may be given any share of their input, and where a reducer's groups end.

use clap::ValueEnum;

use super::chains::{Chain, Decoding, Link, Step};
use super::classes::{Order, Partitioner};
use super::flags::{Job, Parallel};
use super::key_spec::{KeyField, KeySpec};
use super::properties::Properties;
use crate::messages::error::Result;

/// The bundled programs that treat each line alone. Those that look for a file's heading are not among them.
const PER_RECORD: [&str; 4] = ["split", "drop-key", "drop-prefix", "keep-above"];
const PER_GROUP: [&str; 6] = ["sum", "max", "tally", "mean", "id-union", "id-count"];

/// Whether a phase's tasks may be cut into ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutting {
    Never,
    /// No program of the user's runs, so a cut is safe, and the work is known to be quick.
    OwnCode,
    /// The user has stated that it is safe. Any record may be slow.
    Stated,
}

/// What the flag, or else the property, states.
pub fn stated(job: &Job, properties: &Properties) -> Result<Parallel> {
    let parse =
        |text: &str| Parallel::from_str(text, true).map_err(|_| "expected true, map, reduce or false".into());
    Ok(job.parallel.or(properties.parsed("streamrun.parallel", parse)?).unwrap_or(Parallel::Neither))
}

impl Cutting {
    pub(super) fn of_map(
        stated: Parallel,
        map: &Chain,
        combine: Option<&Chain>,
        partitioner: &Partitioner,
    ) -> Self {
        // What a combiner or a partitioner program sees at once would come to depend on timing.
        let is_watched = combine.is_some() || matches!(partitioner, Partitioner::Program(_));
        match stated {
            Parallel::Map | Parallel::Both => Self::Stated,
            _ if !is_watched && map.links.iter().all(|link| is_own(link, &PER_RECORD)) => Self::OwnCode,
            _ => Self::Never,
        }
    }

    pub(super) fn of_reduce(stated: Parallel, reduce: &Chain) -> Self {
        let is_safe = |(index, link): (usize, &Link)| {
            is_own(link, &PER_RECORD) || (index == 0 && is_own(link, &PER_GROUP))
        };
        match stated {
            Parallel::Reduce | Parallel::Both => Self::Stated,
            // Every record is then written, which is more work than the merge, and ranges would each write it twice.
            _ if reduce.links.is_empty() => Self::Never,
            _ if reduce.links.iter().enumerate().all(is_safe) => Self::OwnCode,
            _ => Self::Never,
        }
    }
}

/// Whether `link` is a built-in class, or one of these bundled programs.
fn is_own(link: &Link, bundled: &[&str]) -> bool {
    let name = link.command.program.to_str().and_then(|word| word.strip_prefix("bundled:"));
    !matches!(link.step, Step::Process) || name.is_some_and(|name| bundled.contains(&name))
}

/// What the records of one group share, in a form that makes them neighbours in the job's order.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Each of these ends a key's first field.
    pub separators: Vec<Vec<u8>>,
    /// The comparator's first range, unless the order is that of the keys' bytes from their start.
    pub leading: Option<KeyField>,
    /// In the order of bytes: a partitioner may keep together all keys that share this many.
    pub prefix: usize,
}

impl Groups {
    pub(super) fn of(map: &Decoding, order: &Order, partitioner: &Partitioner) -> Result<Self, &'static str> {
        let sorted = if let Order::Fields(spec) = order { Some(spec) } else { None };
        let partitioned = match partitioner {
            Partitioner::Program(_) => {
                return Err("nobody knows which keys a partitioner program keeps together");
            }
            Partitioner::Fields(spec) => spec.as_ref(),
            Partitioner::Hash | Partitioner::Range => None,
        };
        // The reducer's own first field ends at a tab, whatever cut the mapper's lines.
        let mut separators = vec![b"\t".to_vec()];
        separators.extend(sorted.into_iter().chain(partitioned).map(|spec| spec.separator.clone()));
        if let Decoding::Fields(cut) = map {
            separators.push(cut.separator.clone());
        }
        separators.sort();
        separators.dedup();
        let is_bytewise = |first: &KeyField| starts_key(first) && !first.numeric && first.end_field != 1;
        let leading = sorted.map(|spec| spec.ranges[0]).filter(|first| !is_bytewise(first));
        let mut groups = Self { separators, leading, prefix: usize::MAX };
        match partitioned {
            Some(spec) if !groups.narrow_to(spec) => {
                Err("the partitioner's keys are not neighbours in the sorted order")
            }
            _ => Ok(groups),
        }
    }

    /// Whether the keys that `partitioner` takes for one always lie within one group.
    fn narrow_to(&mut self, partitioner: &KeySpec) -> bool {
        let mut ranges = partitioner.ranges.iter();
        if let Some(leading) = &self.leading {
            return ranges.any(|range| holds(range, leading));
        }
        let Some(first) = ranges.find(|range| starts_key(range)) else { return false };
        if first.end_field == 1 && first.end_byte > 0 {
            self.prefix = first.end_byte;
        }
        true
    }
}

fn starts_key(range: &KeyField) -> bool {
    (range.start_field, range.start_byte) == (1, 1)
}

/// Whether keys that agree in `outer` also agree in `inner`.
fn holds(outer: &KeyField, inner: &KeyField) -> bool {
    let or_last = |place: usize| if place == 0 { usize::MAX } else { place };
    let start = |range: &KeyField| (range.start_field, range.start_byte);
    let end = |range: &KeyField| (or_last(range.end_field), or_last(range.end_byte));
    // A number is read from the start of its range, and ends within its field.
    let inner_end = if inner.numeric { end(inner).min((inner.start_field, usize::MAX)) } else { end(inner) };
    start(outer) <= start(inner) && end(outer) >= inner_end
}
