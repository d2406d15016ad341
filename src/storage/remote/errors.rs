//! The errors that all stores share.

use std::io::{self, ErrorKind};

use super::store::COMMITTING;

pub fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message.into())
}

#[cfg(any(feature = "s3", feature = "hdfs"))]
pub fn output_exists() -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, "the output already exists")
}

/// Refuses to start an output in the place of `old`.
#[cfg(any(feature = "s3", feature = "hdfs"))]
pub fn check_vacant(old: Option<&super::store::RemoteEntry>, overwrite: bool) -> io::Result<()> {
    match old {
        Some(_) if !overwrite => Err(output_exists()),
        Some(old) if !old.is_dir => {
            let message = "this is a file, and only a folder can be overwritten";
            Err(io::Error::new(ErrorKind::NotADirectory, message))
        }
        _ => Ok(()),
    }
}

pub fn half_committed(folder: &str) -> io::Error {
    let message = format!(
        "{folder} holds {COMMITTING}, so it may have old and new files, or only some; wait for the job that \
         writes it, or run that job again if it has died"
    );
    io::Error::new(ErrorKind::InvalidData, message)
}
