//! What the user should hear about a job that worked.

use std::time::Duration;

use crate::job::{Decoding, Settings};
use crate::messages::events::Phase;

/// A shorter phase is not worth tuning.
const WORTH_TUNING: Duration = Duration::from_secs(2);

/// Names the flag that would have put idle workers to use.
pub fn idle_workers(phase: Phase, tasks: usize, workers: usize, took: Duration) -> Option<String> {
    let cure = match phase {
        Phase::Map => "a smaller -splitSize, or more files if they are compressed, would use more",
        Phase::Reduce => "a larger -numReduceTasks would use more",
    };
    (tasks < workers && took >= WORTH_TUNING).then(|| {
        format!(
            "the {phase} phase took {:.1} s with {tasks} of {workers} workers busy; {cure}",
            took.as_secs_f64()
        )
    })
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
    (may_matter && cut.key_fields == 1 && settings.map.processes().next().is_some()).then(|| {
        format!(
            "no line from the mapper had {name} and a value, so each whole line, such as {key:?}, is a key, and several reducers \
             would split a group; print {name} after the key, or set -D 'stream.map.output.field.separator={other}'"
        )
    })
}
