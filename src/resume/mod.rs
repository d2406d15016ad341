//! Knowing whether finished work is still valid, and keeping it meanwhile.
//!
//! Work depends on a [`Basis`], which is known before it runs, and on the files that its stages use. Those are
//! [`Seen`] where the stages can be observed, and are otherwise taken to be all their [`Surroundings`].

mod basis;
mod digests;
mod folder_rule;
mod key;
mod named;
mod options;
mod project;
mod reuse;
mod store;
mod tree;
mod used;

pub use basis::Basis;
pub use digests::{ReadingBudget, of_stamp};
pub use folder_rule::{SealedSurroundings, Surroundings};
pub use key::{HashKey, short_hash};
pub use named::{COUNTING_IF_NAMED, TASK_NUMBER, named_in};
pub use options::ResumeOptions;
pub use project::{Project, is_in_same_folder, present_inputs};
pub use reuse::{Place, Reuse, Workshop};
pub use store::{Blob, Store, StoreWriter, unpack};
pub use used::{Checker, Seen, Use};
