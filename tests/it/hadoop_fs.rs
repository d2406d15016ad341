//! The `hadoop fs` stand-in.
