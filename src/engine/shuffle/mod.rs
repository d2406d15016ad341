//! Step 4: partitioning, sorting and merging.
//!
//! Map output fills a [`SortBuffer`]. A full buffer is sorted and copied out as a [`Run`], in memory while
//! the [`Budget`] allows and otherwise on disk. A reducer merges its [`Segment`] of every run. Equal keys
//! keep their order throughout: the sort breaks ties by arrival, and the merge by the order of the runs.

mod budget;
mod buffer;
mod cursor;
mod fields;
mod layout;
mod merge;
mod partition;
mod passes;
mod run;
mod sample;
mod sort;
mod sort_key;
mod sorter;
mod store;

pub use budget::Budget;
pub use buffer::{BufferSize, SortBuffer};
pub use cursor::Cursor;
pub use layout::Record;
pub use merge::{KeyInterval, Merger};
pub use passes::with_merger;
pub use run::{Run, Segment};
pub use sample::Sample;
pub use sorter::{Flush, Keying, Sorter};
pub use store::{RunStore, Spool};
