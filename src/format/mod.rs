//! Records, and the ways in which files and pipes hold them.

pub mod binary;
pub mod codec;
pub mod input;
pub mod java;
pub mod kind;
pub mod lines;
pub mod output;
pub mod record;
pub mod sequence;
pub mod source;
