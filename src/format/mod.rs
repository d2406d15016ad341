//! Records, and the ways in which files and pipes hold them.

pub mod binary;
pub mod codec;
pub mod exact;
pub mod input;
pub mod java;
pub mod kind;
pub mod lines;
pub mod marks;
pub mod output;
pub mod record;
pub mod row_style;
pub mod sequence;
pub mod source;
pub mod words;
