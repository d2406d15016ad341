//! Turns the HDFS client's errors into one line, whose kind says whether the fault may pass.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;

/// What a name node says while it starts, hands over, is overloaded, or has no data node to offer.
const PASSING_ANSWERS: [&str; 6] = [
    "StandbyException",
    "RetriableException",
    "SafeModeException",
    "NotReplicatedYetException",
    "could only be written to",
    "could only be replicated to",
];

pub fn explain(error: HdfsError) -> io::Error {
    // The server's stack trace follows the first line.
    let text = error.to_string().lines().next().unwrap_or_default().to_owned();
    let kind = match &error {
        HdfsError::FileNotFound(_) => return io::Error::new(ErrorKind::NotFound, "no such file"),
        HdfsError::AlreadyExists(_) => ErrorKind::AlreadyExists,
        HdfsError::PermissionDenied(_) if text.contains("(is not a directory)") => ErrorKind::NotADirectory,
        HdfsError::PermissionDenied(_) => ErrorKind::PermissionDenied,
        HdfsError::IOError(cause) if cause.kind() == ErrorKind::TimedOut => ErrorKind::TimedOut,
        HdfsError::IOError(_) => ErrorKind::NotConnected,
        HdfsError::DataTransferError(_) | HdfsError::BlocksNotFound(_) => ErrorKind::ResourceBusy,
        HdfsError::OperationFailed(cause) if cause.contains("in time") => ErrorKind::ResourceBusy,
        HdfsError::GSSAPIError(..) | HdfsError::NoSASLMechanism => {
            return io::Error::other(format!(
                "{text}; this cluster needs a valid Kerberos ticket, from kinit"
            ));
        }
        _ if PASSING_ANSWERS.iter().any(|answer| text.contains(answer)) => ErrorKind::ResourceBusy,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, text)
}
