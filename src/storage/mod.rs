//! Where inputs, outputs and temporary files live.

mod address;
pub mod glob;
mod kept_streams;
mod local_file;
mod location;
mod raw_path;
pub mod remote;
mod scratch;
mod stdin;
mod stores;
mod tree;

pub use address::{Address, Scheme};
pub use kept_streams::KeptStreams;
pub use location::{CanonicalLocation, LONGEST_PATH, Location, Paths, real_path};
pub use raw_path::RawPath;
pub use scratch::{
    Claim, OwnedDir, anonymous_file, create_private, host, is_scratch, is_staging, private_folder, sweep,
    user_folder, write_private,
};
pub use stdin::Stdin;
pub use stores::{Listed, Stamp, Stores};
pub use tree::{has_entries, if_present, remove_all, sync, sync_tree, walk};
