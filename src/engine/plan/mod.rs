//! Step 2: which files a job reads, and which task reads which part of them.

mod splits;

pub use splits::{InputFile, Piece, Split, batches, pipe_splits, split_files};
