//! Step 2: which files a job reads, and which task reads which part of them.

mod inputs;
mod splits;

pub use inputs::{Inputs, is_hidden, list_inputs};
pub use splits::{InputFile, Piece, Split, batches, pipe_splits, split_files};
