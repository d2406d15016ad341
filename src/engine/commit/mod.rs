//! The one place where output is written and published.
//!
//! An attempt writes into folders of its own. The winner's files move into the staged output, which
//! appears under its name in one step. A job with no `-output` prints its parts in order instead.
//! For S3 and HDFS, a task sends its files to the store itself, and only their receipts come here.

mod by_key;
mod overwrite;
mod part;
mod part_files;
mod publish;
mod staging;
mod stdout;
mod task_files;

pub use overwrite::would_lose;
pub use part::{Part, PartSink};
pub use part_files::{PartFiles, PartId, Written};
pub use staging::{SKIPPED_FILE, Staging};
pub use stdout::OrderedStdout;
pub use task_files::{SentFile, check_whole, each_file};
