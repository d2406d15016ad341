//! Step 6: the one place where output is written and published.
//!
//! An attempt writes into a folder of its own. The winner's files move into the staged output, which
//! appears under its name in one step. A job with no `-output` prints its parts in order instead.

mod by_key;
mod overwrite;
mod part;
mod publish;
mod staging;
mod stdout;

pub use part::{Destination, PartSink, is_part};
pub use staging::{SKIPPED_FILE, Staging};
pub use stdout::OrderedStdout;
