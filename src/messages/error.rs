//! Why a job did not finish.

use std::fmt;
use std::io;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job did not finish. Its text is ready to be shown to a user.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Running again would not help: the job's description or its input is at fault.
    #[error("{0}")]
    Refused(String),
    /// The machine, a store or a cluster let the job down.
    #[error("{0}")]
    Failed(String),
    /// One of the job's programs failed.
    #[error("{0}")]
    Stage(Box<StageFailure>),
    /// One of a flow's jobs did not finish.
    #[error("job {job}: {cause}")]
    InJob { job: String, cause: Box<Error> },
    #[error("the job was interrupted")]
    Cancelled,
    /// Whoever read the job's stdout has gone away, which is no failure.
    #[error("the reader of the job's output has gone")]
    OutputClosed,
}

impl Error {
    pub fn refused(cause: impl Into<String>) -> Self {
        Self::Refused(cause.into())
    }

    /// Adds a likely cause, if this is a stage's failure.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if let Self::Stage(failure) = &mut self {
            failure.hints.push(hint.into());
        }
        self
    }

    /// Names the flow's job that this is about. A job outside a flow has an empty name.
    pub fn in_job(self, job: &str) -> Self {
        if job.is_empty() { self } else { Self::InJob { job: job.into(), cause: self.into() } }
    }

    /// A failure that has been traced to some input would only come again.
    pub fn is_worth_retrying(&self) -> bool {
        match self {
            Self::Stage(failure) => failure.diagnosis.is_none(),
            other => matches!(other, Self::Failed(_)),
        }
    }
}

// Sinks and readers speak `io::Error`. One of ours passes through them whole.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|plain| Self::Failed(plain.to_string()))
    }
}

pub trait Context<T> {
    /// Says what was being done, unless the error already explains itself.
    fn context(self, action: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|error| {
            error.into().downcast().unwrap_or_else(|plain| match plain.kind() {
                io::ErrorKind::InvalidData => Error::Refused(format!("{}: {plain}", action())),
                _ => Error::Failed(format!("{}: {plain}", action())),
            })
        })
    }
}

/// How a stage went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Ending {
    Status(i32),
    Signal(i32),
    /// Silent for this many milliseconds.
    TimedOut(u64),
    NotStarted(String),
    BadOutput(String),
    /// A built-in class could not take a record.
    BadRecord(String),
    /// It exited as if all was well, with much of its input unread.
    StoppedEarly,
    /// It exited, but left processes running that may be writing its side files.
    LeftRunning,
}

/// Which stage failed, on what input, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageFailure {
    /// Such as `mapper` or `mapper 2 of 3`.
    pub stage: String,
    pub command: String,
    /// The file and range, or the partition. Empty if the stage failed before it had any.
    pub input: String,
    pub ending: Ending,
    /// The last lines of its stderr.
    pub stderr: Vec<String>,
    /// Likely causes, each with its cure.
    pub hints: Vec<String>,
    /// What `-bisect` or `-skipBad` found.
    pub diagnosis: Option<Diagnosis>,
}

/// The input that is to blame for a stage's failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnosis {
    pub summary: String,
    /// The lines or keys, each with its place.
    pub culprits: Vec<String>,
    /// The file that holds them, if they are too long for the command.
    pub saved_input: Option<String>,
    /// A shell command that makes the stage fail again.
    pub reproduction: Option<String>,
}

impl From<StageFailure> for Error {
    fn from(failure: StageFailure) -> Self {
        Self::Stage(Box::new(failure))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(code) => write!(out, "failed with exit status {code}"),
            Self::Signal(number) => match nix::sys::signal::Signal::try_from(*number) {
                Ok(name) => write!(out, "was killed by signal {number} ({name})"),
                Err(_) => write!(out, "was killed by signal {number}"),
            },
            Self::TimedOut(millis) => write!(out, "timed out: it made no progress for {millis} ms"),
            Self::NotStarted(cause) => write!(out, "cannot start: {cause}"),
            Self::BadOutput(cause) => write!(out, "printed output that cannot be used: {cause}"),
            Self::StoppedEarly => write!(out, "exited with more than 256 KiB of its input unread"),
            Self::LeftRunning => {
                write!(out, "exited, but left a process running that may still be writing its side files")
            }
            Self::BadRecord(cause) => write!(out, "failed: {cause}"),
        }
    }
}

impl fmt::Display for StageFailure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.stage, self.ending)?;
        if !self.command.is_empty() {
            write!(out, "\n  command: {}", self.command)?;
        }
        if !self.input.is_empty() {
            write!(out, "\n  input:   {}", self.input)?;
        }
        if !self.stderr.is_empty() {
            write!(out, "\n  its stderr ends:")?;
        }
        self.stderr.iter().try_for_each(|line| write!(out, "\n    | {line}"))?;
        self.hints.iter().try_for_each(|hint| write!(out, "\n  hint: {hint}"))?;
        self.diagnosis.iter().try_for_each(|diagnosis| write!(out, "\n  {diagnosis}"))
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.summary)?;
        self.culprits.iter().try_for_each(|culprit| write!(out, "\n    {culprit}"))?;
        if let Some(file) = &self.saved_input {
            write!(out, "\n  that input is too long to show, so it is in {file}, for you to remove")?;
        }
        self.reproduction.iter().try_for_each(|command| write!(out, "\n  to reproduce it:\n    {command}"))
    }
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let name = name.to_lowercase();
    let tolerance = (name.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// `; did you mean X?`, or nothing if no candidate is near.
pub fn did_you_mean<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> String {
    nearest(name, candidates).map(|near| format!("; did you mean {}?", near.as_ref())).unwrap_or_default()
}

/// Puts the place in front of an error's text.
pub fn at(place: impl fmt::Display, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{place}: {error}"))
}
