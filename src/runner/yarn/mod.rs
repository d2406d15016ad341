//! Handing a whole job to Hadoop Streaming, with streamrun as its mapper, combiner and reducer.
//!
//! Hadoop splits, shuffles and writes. Inputs are put in a folder on the cluster's default file system. The output
//! is fetched from there, or on HDFS renamed within its draft, so the commit is the usual one.

mod arguments;
mod client;
mod delivery;
mod folders;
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
