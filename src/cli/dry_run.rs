//! `-dryRun`.

use streamrun::{Engine, Job, Result};

pub async fn show(_engine: &Engine, _job: &Job) -> Result<()> {
    todo!()
}
