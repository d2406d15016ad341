//! A record's path: from the input's splits through the mapper, the shuffle and the reducer to the output.

pub mod bisect;
pub mod commit;
pub mod map;
pub mod plan;
pub mod reduce;
pub mod shuffle;
pub mod task;
