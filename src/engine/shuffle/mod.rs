//! Partitioning, sorting and merging.
//!
//! Map output fills a [`SortBuffer`]. A full buffer is sorted and copied out as a [`Run`], in memory while
//! the [`Budget`] allows and otherwise on disk. A reducer merges its segment of every run. Equal keys
//! keep their order throughout: the sort breaks ties by arrival, and the merge by the order of the runs.

mod budget;
mod buffer;
mod cursor;
mod fields;
mod freeing;
mod group_cuts;
mod held;
mod layout;
mod long_records;
mod merge;
mod packed;
mod partition;
mod passes;
mod plain_number;
mod repeats;
mod run;
mod sample;
mod segment;
mod shared;
mod shared_file;
mod sort;
mod sort_key;
mod sorted_input;
mod sorter;
mod spill_costs;
mod store;
#[cfg(test)]
mod tests;

pub use budget::{Budget, Reservation, Worker};
pub use group_cuts::GroupCutter;

pub use buffer::{BufferSize, SortBuffer};
pub use cursor::Cursor;
pub use layout::Record;
pub use merge::{KeyInterval, Merger};
pub use packed::Packing;
pub use passes::with_merger;
pub use run::{Indexing, Run};
pub use sample::Sample;
pub use shared::{SharedRun, SharedRuns};
pub use sorted_input::SortedInput;
pub use sorter::{Flush, Keying, Sorter};
pub use store::{RunStore, Spool};
