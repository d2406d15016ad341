//! Where inputs, outputs and temporary files live.

pub mod glob;
mod location;
pub mod remote;
mod scratch;
mod stdin;
mod stores;

pub use location::{Location, Paths};
pub use scratch::{Claim, OwnedDir, anonymous_file, is_scratch, remove_all, sweep, write_private};
pub use stdin::Stdin;
pub use stores::{Listed, Stamp, Stores};
