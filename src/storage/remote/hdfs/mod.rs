//! HDFS. An output is written in a hidden sibling folder, and published by a rename.

mod client;
mod errors;
mod open_file;
mod settings;
mod store;
mod upload;

pub use store::Hdfs;
