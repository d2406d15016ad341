//! Which files a job reads, and which task reads which part of them.

mod input;
mod piece;
mod pipe;
mod ranges;
mod reading;
mod sources;
mod splits;

pub use input::{Plan, Splits, Streams};
pub use piece::{ALL_RECORDS, InputFile, Piece, Split};
pub use pipe::{StdinReleaser, pipe_arrivals, pipe_splits};
pub use ranges::{ReadSoFar, allot, batches, cut_evenly, cut_tail, join_neighbours};
pub use reading::Reading;
pub use sources::{OneStream, Watched};
