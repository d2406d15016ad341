//! S3 and the stores that speak its protocol. A folder is a prefix that some key has.

mod bucket;
mod client;
mod errors;
mod keys;
mod profile;
mod settings;
mod upload;

pub use bucket::Bucket;
