//! What the user should hear about a job that worked.

use std::time::Duration;

use crate::job::{Cutting, Decoding, Settings};
use crate::messages::events::{Phase, TaskReport};

/// A shorter phase is not worth tuning.
const WORTH_TUNING: Duration = Duration::from_secs(2);
/// Nor is one that could not be a quarter shorter.
const WORTH_SAVING: f64 = 0.25;
/// So many processes that each live so briefly do little but start.
const MANY_STARTS: u32 = 200;
const BRIEF: Duration = Duration::from_millis(100);
const SMALL_INPUT: u64 = 1 << 20;

/// What the tasks of one phase have used.
#[derive(Default)]
pub struct Usage {
    pub busy: Duration,
    longest: Duration,
    cpu: Duration,
    /// Of the phase's first stage.
    starts: u32,
    bytes: u64,
}

impl Usage {
    pub fn add(&mut self, report: &TaskReport, took: Duration) {
        self.busy += took;
        self.longest = self.longest.max(took);
        self.cpu += report.stages.iter().map(|stage| stage.cpu).sum();
        self.starts += report.stages.first().map_or(0, |stage| stage.starts as u32);
        self.bytes += report.input_bytes;
    }
}

/// Names the flag that would have made better use of the workers, in a phase that `took` this long.
pub fn on_workers(
    settings: &Settings,
    phase: Phase,
    usage: &Usage,
    workers: usize,
    took: Duration,
) -> Option<String> {
    let uncut = settings.groups.as_ref().err().filter(|_| phase == Phase::Reduce);
    if let Some(cause) = uncut
        && settings.reduce_cutting == Cutting::Stated
    {
        return Some(format!(
            "-parallel did not cut the reducers, because {cause}; a larger -numReduceTasks uses more workers"
        ));
    }
    if took < WORTH_TUNING {
        return None;
    }
    let (seconds, starts) = (took.as_secs_f64(), usage.starts);
    let are_brief =
        starts >= MANY_STARTS && usage.busy / starts < BRIEF && usage.bytes / u64::from(starts) < SMALL_INPUT;
    if phase == Phase::Map && are_brief && !settings.combine_files {
        return Some(format!(
            "the map phase took {seconds:.1} s to start the mapper {starts} times on small files; if it needs no file's name, -joinFiles would save most of that"
        ));
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let shortest = (usage.busy / workers as u32).max(usage.cpu / cores as u32);
    // Finer cuts save at most one task's time. Any more was spent waiting for workers that other jobs had.
    let saved = took.saturating_sub(shortest).min(usage.longest).as_secs_f64();
    let cure = match (settings.cutting(phase), uncut) {
        _ if saved < WORTH_SAVING * seconds => return None,
        (Cutting::OwnCode, _) => return None,
        (Cutting::Stated, _) => {
            "-parallel can share out neither one slow record or group, nor what a stage has read ahead".into()
        }
        (Cutting::Never, Some(cause)) => format!(
            "a larger -numReduceTasks could save about {saved:.1} s, but not -parallel, because {cause}"
        ),
        (Cutting::Never, None) => format!(
            "-parallel {phase} could save about {saved:.1} s, and streamrun check tells whether it is safe"
        ),
    };
    let busy = usage.busy.as_secs_f64() / seconds;
    Some(format!("the {phase} phase took {seconds:.1} s with {busy:.1} of {workers} workers busy; {cure}"))
}

/// For a mapper that printed `key`, and no separator in any line.
pub fn no_separator(settings: &Settings, key: &[u8]) -> Option<String> {
    let Decoding::Fields(cut) = &settings.map.decoding else { return None };
    let key = String::from_utf8_lossy(key);
    let separator = String::from_utf8_lossy(&cut.separator);
    // Sorting whole lines is a job too, and with one reducer no group is split.
    let may_matter =
        !settings.reduce.links.is_empty() && (settings.reducers > 1 || settings.output.is_some());
    let other = key
        .trim()
        .chars()
        .find(|letter| [' ', ',', ';', '|'].contains(letter) && !separator.contains(*letter))?;
    let name = if separator == "\t" { "a tab".into() } else { format!("{separator:?}") };
    (may_matter && cut.key_fields == 1 && settings.map.is_streamed()).then(|| {
        format!(
            "no line from the mapper had {name} and a value, so each whole line, such as {key:?}, is a key, and several reducers \
             would split a group; print {name} after the key, or set -D 'stream.map.output.field.separator={other}'"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{CommandLine, Job};

    #[test]
    fn time_spent_waiting_for_other_jobs_is_no_reason_to_cut() {
        let job = Job { mapper: vec![CommandLine::parse("cat").unwrap()], ..Job::default() };
        let advice = |tasks: u32| {
            let mut usage = Usage::default();
            (0..tasks).for_each(|_| usage.add(&TaskReport::default(), Duration::from_secs(6) / tasks));
            on_workers(&Settings::of(&job).unwrap(), Phase::Map, &usage, 2, Duration::from_secs(6))
        };
        assert!(advice(1).unwrap().contains("-parallel map could save about 3.0 s"));
        assert_eq!(advice(12), None);
    }
}
