//! S3 and HDFS, behind one blocking interface.

mod checked;
mod connect;
mod draft;
mod errors;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod owner;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod patience;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod properties;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod reader;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod runtime;
#[cfg(feature = "s3")]
mod s3;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod site_files;
mod store;
mod watcher;

pub use connect::connect;
pub use draft::{Draft, Receipt};
pub use errors::half_committed;
pub use store::{COMMITTING, RemoteEntry, SUCCESS, Store, Upload};
pub use watcher::Watcher;
