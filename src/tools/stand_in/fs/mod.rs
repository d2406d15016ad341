//! The file commands: `hadoop fs`, and the Streaming jar's `loadtb` and `dumptb`.

mod access;
mod append;
mod arguments;
mod commands;
mod copy;
mod draft;
mod edit;
mod list;
mod permissions;
mod read;
mod shell;
mod sizes;
mod transfer;
mod typed_bytes;
mod write;

pub use commands::{run, run_from_jar};
