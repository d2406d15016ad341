//! `streamrun check`: running a job under what Hadoop permits, to see whether it is right only by luck.

mod candidate;
mod records;
mod sample;
mod trials;
mod verdict;

pub use candidate::Candidate;
