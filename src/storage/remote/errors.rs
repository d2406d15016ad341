//! The errors that all stores share.

use std::io::{self, ErrorKind};

/// Puts the place in front of an error's text.
pub fn at(place: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{place}: {error}"))
}

pub fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message.into())
}

pub fn output_exists() -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, "the output already exists")
}
