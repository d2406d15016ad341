//! `-skipBad`: leaving out the lines that break the mapper.

use crate::counters::{Counters, FRAMEWORK};
use crate::error::{Error, Result};
use crate::job::Settings;

const SKIPPED: &str = "Map skipped records";

/// Fails once the tasks that have finished have left out more than the job allows.
pub fn check_skip_limit(settings: &Settings, totals: &Counters) -> Result<()> {
    match settings.job.skip_bad.zip(totals.get(FRAMEWORK, SKIPPED)) {
        Some((limit, skipped)) if skipped.unsigned_abs() > limit => Err(Error::refused(format!(
            "at least {skipped} lines break the mapper, which is more than -skipBad {limit} allows; \
             raise the limit, or use -bisect in its place to see one of them"
        ))),
        _ => Ok(()),
    }
}

/// Fails if the whole map phase left out every line.
pub fn check_some_input_is_left(totals: &Counters) -> Result<()> {
    let count = |name| totals.get(FRAMEWORK, name).unwrap_or(0);
    if count(SKIPPED) > 0 && count("Map input records") == 0 {
        return Err(Error::refused(
            "the mapper fails on every line, so -skipBad would leave nothing; run without it to see the failure",
        ));
    }
    Ok(())
}
