//! Hadoop Streaming with no JVM.

pub mod builtin;
pub mod format;
pub mod shim;
pub mod storage;
