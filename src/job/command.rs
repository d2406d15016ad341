//! A stage's command, split into words as Hadoop does it.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use super::mentions::mentions;
use serde::{Deserialize, Serialize};

/// A program and its arguments. No shell is involved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandLine {
    pub program: OsString,
    pub args: Vec<OsString>,
}

impl CommandLine {
    /// Splits at spaces outside quotes. Every quote also ends a word, and empty words vanish.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self, String> {
        let mut quote = None;
        let words = text.as_ref().as_bytes().split(|&byte| match (quote, byte) {
            (None, b'\'' | b'"') => quote.replace(byte).is_none(),
            (Some(open), _) if open == byte => quote.take().is_some(),
            (None, b' ') => true,
            _ => false,
        });
        let words: Vec<_> =
            words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word).into()).collect();
        match quote {
            Some(open) => Err(format!("the quote {} is never closed", char::from(open))),
            None => Self::from_words(words).ok_or_else(|| "the command is empty".into()),
        }
    }

    pub fn from_words(words: impl IntoIterator<Item = OsString>) -> Option<Self> {
        let mut words = words.into_iter();
        Some(Self { program: words.next()?, args: words.collect() })
    }

    pub fn words(&self) -> impl Iterator<Item = &OsString> {
        std::iter::once(&self.program).chain(&self.args)
    }

    /// The stretches of its words that may be paths or programs, as those within `sh -c '...'`.
    pub fn inner_words(&self) -> impl Iterator<Item = &OsStr> {
        self.words().flat_map(|word| {
            mentions(word.as_bytes())
                .into_iter()
                .map(|found| OsStr::from_bytes(&word.as_bytes()[found.range]))
        })
    }

    /// Whether it is the word that stands for no stage.
    pub(crate) fn is_none(&self) -> bool {
        self.single_word() == Some("NONE")
    }

    /// The command's only word, which may name a Java class.
    pub fn single_word(&self) -> Option<&str> {
        self.program.to_str().filter(|_| self.args.is_empty())
    }
}

/// Quoted for a POSIX shell.
impl fmt::Display for CommandLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.words().map(shell_word).collect();
        out.write_str(&words.join(" "))
    }
}

/// A word as it must be typed into a POSIX shell.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).map_or_else(|_| format!("{word:?}"), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        CommandLine::parse(text).unwrap().words().map(|word| word.to_str().unwrap().into()).collect()
    }

    #[test]
    fn quotes_group_and_end_words() {
        assert_eq!(words("cut -d',' '' a\tb"), ["cut", "-d", ",", "a\tb"]);
        assert_eq!(words(r#"x  "it's" 'say "hi"' a\ b"#), ["x", "it's", r#"say "hi""#, r"a\", "b"]);
    }

    #[test]
    fn broken_commands_are_refused() {
        assert!(CommandLine::parse("awk '{").unwrap_err().contains("never closed"));
        assert!(CommandLine::parse(" '' ").unwrap_err().contains("empty"));
    }
}
