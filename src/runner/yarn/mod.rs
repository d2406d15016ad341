//! Handing a whole job to Hadoop Streaming, with streamrun as its mapper, combiner and reducer.
//!
//! Hadoop splits, shuffles and writes. It works in a folder of its own on the cluster's default file system,
//! into which inputs are put and from which the output is fetched, so the commit is the usual one.

mod arguments;
mod client;
mod hadoop;
mod job;
mod log;
mod names;
mod refusals;
mod shipping;
mod stage;
mod transfer;

pub use hadoop::NEEDS_HADOOP;
pub use job::Yarn;
pub use stage::run_stage;
