//! Why a program stops.

use std::io;

/// What is wrong with a row, as a phrase for the user.
pub type Cause = &'static str;

const MOST_QUOTED_BYTES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot read the input: {0}")]
    Read(io::Error),
    #[error("cannot write the output: {0}")]
    Write(io::Error),
    #[error("`{text}`: {cause}")]
    Row { text: String, cause: Cause },
    #[error("{0}; if this is a title or a header, start it with `# `")]
    FirstRow(Box<Failure>),
    #[error("{place}: {failure}")]
    At { place: String, failure: Box<Failure> },
}

impl Failure {
    #[cold]
    pub fn in_row(text: &[u8], cause: Cause) -> Self {
        let shown = String::from_utf8_lossy(&text[..text.len().min(MOST_QUOTED_BYTES)]);
        let cut = if text.len() > MOST_QUOTED_BYTES { "..." } else { "" };
        let mut quoted = String::new();
        for character in shown.chars() {
            match character {
                _ if character.is_control() && character != '\t' => quoted.extend(character.escape_default()),
                _ => quoted.push(character),
            }
        }
        Self::Row { text: quoted + cut, cause }
    }
}
