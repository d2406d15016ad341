//! Reading bzip2 by blocks, which lets a file be split, and decoded on several threads.

mod ahead;
mod bits;
mod blocks;

pub use blocks::Bzip2Blocks;
