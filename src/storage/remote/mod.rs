//! S3 and HDFS, behind one blocking interface.

mod checked;
mod connect;
mod errors;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod properties;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod reader;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod runtime;
#[cfg(feature = "s3")]
mod s3;
mod store;

pub use connect::connect;
pub use store::{RemoteEntry, SUCCESS, Store, Upload};
