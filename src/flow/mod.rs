//! Flows: several jobs in one TOML file, each run once the jobs that it needs have finished.
//!
//! A [`FlowFile`] is what the user wrote. Bound to its [`Params`], it is a [`Flow`] of resolved jobs.

mod bind;
mod bound;
pub(crate) mod document;
mod file;
mod fill;
mod graph;
mod keys;
mod mentioned;
mod outputs;
mod overwrite;
mod params;
mod resume;
mod rounds;
mod schedule;
mod scratch;
mod template;
mod until;
mod used;

pub use bound::{Flow, FlowJob};
pub use file::FlowFile;
pub use outputs::Outputs;
pub use params::Params;
pub use resume::{Resumable, Resumption};
pub use schedule::{EarlierRun, JobOutcome, jobs_at_once};
pub use scratch::abandoned_scratch;
