//! The one place where output is written and published.
//!
//! An attempt writes into folders of its own. The winner's files move into the staged output, which
//! appears under its name in one step. A job with no `-output` prints its parts in order instead.

mod by_key;
mod overwrite;
mod part;
mod part_files;
mod publish;
mod staging;
mod stdout;

pub use overwrite::would_lose;
pub use part::{Part, PartSink};
pub use part_files::{PartFiles, PartId, Written};
pub use staging::{SKIPPED_FILE, Staging};
pub use stdout::OrderedStdout;
