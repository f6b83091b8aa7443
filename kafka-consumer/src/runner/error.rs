//! Why a run ended badly.

use std::{boxed::Box, fmt, string::String, time::Duration};

use crate::driver;

/// What a handler fails with. `?` makes one of any error, and `.into()` of a string.
pub type HandlerError = Box<dyn core::error::Error + Send + Sync>;

/// Why a run ended badly. If several things went wrong, it is the first.
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work. The text says which to change.
    Config(&'static str),
    /// The consumer failed, a problem needed attention, or the last commit failed.
    Consumer(driver::Error),
    /// A record could not be handled. It has no ack, so the partition's next owner receives it.
    #[non_exhaustive]
    Record {
        /// The record's topic.
        topic: String,
        /// Its partition.
        partition: i32,
        /// Its offset.
        offset: i64,
        /// What went wrong.
        failure: Failure,
    },
}

/// Why a record could not be handled.
#[derive(Debug)]
#[non_exhaustive]
pub enum Failure {
    /// The last retry failed with this error, and there is no dead-letter handler.
    Handler(HandlerError),
    /// The dead-letter handler failed with this error.
    DeadLetter(HandlerError),
    /// A handler panicked with this message.
    Panic(String),
    /// A handler had not returned within this [timeout](super::Runner::with_handler_timeout).
    Timeout(Duration),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(reason) => write!(f, "the runner cannot start: {reason}"),
            Self::Consumer(error) => error.fmt(f),
            Self::Record { topic, partition, offset, failure } => {
                write!(f, "the runner stopped at offset {offset} of {topic}-{partition}: {failure}")
            }
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Handler(error) => {
                write!(
                    f,
                    "the handler failed, with no retry left and no dead-letter handler: {error}"
                )
            }
            Self::DeadLetter(error) => write!(f, "the dead-letter handler failed: {error}"),
            Self::Panic(message) => write!(f, "a handler panicked: {message}"),
            Self::Timeout(limit) => {
                write!(f, "a handler did not return within {limit:?} (see `with_handler_timeout`)")
            }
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

impl From<driver::Error> for Error {
    fn from(error: driver::Error) -> Self {
        Self::Consumer(error)
    }
}
