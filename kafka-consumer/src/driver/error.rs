//! The drivers' error.

use std::{boxed::Box, fmt, io};

use super::{CommitReport, Problem};
use crate::ConfigError;

/// What a driver's call can fail with.
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work.
    Config(ConfigError),
    /// A command was refused, or the consumer has stopped.
    Consumer(Box<crate::Error>),
    /// Records are gone, or trouble has lasted: see [`crate::Problem::needs_attention`]. The
    /// consumer goes on, and may be asked again.
    Problem(Box<Problem>),
    /// Some partition of a commit was not committed.
    Commit(CommitReport),
    /// The operating system refused a thread, a poller or randomness; the network's thread has
    /// panicked; or the tokio runtime is missing, or has been shut down.
    Io(io::Error),
}

impl Error {
    /// Whether it only says that the consumer has closed.
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Consumer(error) if **error == crate::Error::Closed)
    }

    /// A commit has failed if any of its partitions has.
    pub(super) fn check_commit(report: CommitReport) -> Result<CommitReport, Self> {
        if report.is_success() { Ok(report) } else { Err(Self::Commit(report)) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => error.fmt(f),
            Self::Consumer(error) => error.fmt(f),
            Self::Problem(problem) => problem.fmt(f),
            Self::Commit(report) => report.fmt(f),
            Self::Io(error) => write!(f, "the consumer's network cannot run: {error}"),
        }
    }
}

/// The same words, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::Consumer(Box::new(error))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}
