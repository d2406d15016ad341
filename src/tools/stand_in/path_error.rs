//! A failure at one path, which prints as Hadoop's do.

use std::fmt;
use std::io::{self, ErrorKind};

use nix::errno::Errno;

pub type PathResult<T> = Result<T, PathError>;

#[derive(Debug)]
pub struct PathError {
    shown: String,
    cause: io::Error,
}

impl PathError {
    pub fn new(shown: &[u8], cause: impl Into<io::Error>) -> Self {
        Self { shown: String::from_utf8_lossy(shown).into_owned(), cause: cause.into() }
    }

    pub fn refusal(shown: &[u8], reason: &str) -> Self {
        Self::new(shown, io::Error::other(reason))
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    }

    /// Whether the disk or the system failed, so that nothing is known of the path.
    pub fn is_the_machines(&self) -> bool {
        let code = self.cause.raw_os_error().map(Errno::from_raw);
        !matches!(
            code,
            None | Some(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP | Errno::EACCES | Errno::ENAMETOOLONG)
        )
    }

    pub fn is_taken(&self) -> bool {
        self.cause.kind() == ErrorKind::AlreadyExists
    }

    pub fn into_cause(self) -> io::Error {
        self.cause
    }
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}': ", self.shown)?;
        match self.cause.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOTDIR) => f.write_str("Is not a directory"),
            Some(Errno::ENOTEMPTY) => f.write_str("Directory is not empty"),
            Some(errno) => f.write_str(errno.desc()),
            None if self.cause.kind() == ErrorKind::AlreadyExists => f.write_str("File exists"),
            None => self.cause.fmt(f),
        }
    }
}

impl From<PathError> for io::Error {
    fn from(error: PathError) -> Self {
        Self::new(error.cause.kind(), error.to_string())
    }
}
