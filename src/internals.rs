//! What the project's own tests and fuzz targets reach into. It may change in any release.

pub mod format {
    pub use crate::format::*;
}

pub mod job {
    pub use crate::job::{CommandLine, KeySpec, Order, Partitioner, Settings, parse_conf, property_table};
}

pub mod shuffle {
    pub use crate::engine::shuffle::{
        BufferSize, Cursor, Indexing, KeyInterval, Keying, Merger, Packing, SharedRuns, SortBuffer, Sorter,
    };
}

pub mod stand_in {
    pub use crate::tools::stand_in::{Request, RunningJob, dispatch};
}

pub mod storage {
    pub use crate::storage::{Paths, Stores, glob, remote};
}
