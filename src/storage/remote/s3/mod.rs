//! S3 and the stores that speak its protocol. A folder is a prefix that some key has.

mod bucket;
mod builder;
mod client;
mod commit;
mod credentials;
mod errors;
mod keys;
mod multipart;
mod notes;
mod profile;
mod settings;
mod transport;
mod upload;

pub use bucket::Bucket;
