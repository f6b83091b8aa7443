//! Why a call failed.

use std::{
    boxed::Box,
    fmt, format, io,
    string::{String, ToString},
};

use kafka_wire::{ErrorCode, connection};

use crate::{ConfigError, Disconnect};

/// A call of [`Admin`](super::Admin), or one item of it, has failed. The message says what was
/// asked, of which broker, and what came of it. It is safe to print.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

/// How a call failed. With any kind but [`OutcomeUnknown`](Self::OutcomeUnknown), the change that
/// the error names has not been made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A broker has said no, and would say so again.
    Refused(ErrorCode),
    /// The deadline has passed.
    #[non_exhaustive]
    TimedOut {
        /// The error code of the last answer, if there was one.
        last_answer: Option<ErrorCode>,
    },
    /// A change was sent, and no reply says whether it was made. Look before you try again.
    OutcomeUnknown,
    /// The brokers are reached, and they or we will not go on: as with a wrong password,
    /// certificate or cluster.
    Connection(Disconnect),
    /// The broker lacks the API, the request cannot be written, or the reply cannot be read.
    Protocol(connection::Error),
    /// The call makes no sense, and was not sent.
    InvalidArgument,
    /// The settings cannot work.
    Config(ConfigError),
    /// The operating system refused a thread, a poller or randomness, or the network's thread has
    /// panicked.
    Network,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new((kind, message)))
    }

    /// How it failed.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The error code with which a broker has [refused](ErrorKind::Refused) it.
    pub fn code(&self) -> Option<ErrorCode> {
        if let ErrorKind::Refused(code) = self.kind() { Some(code) } else { None }
    }

    /// Whether the broker lacks the API, or offers it and has it turned off.
    pub(super) fn is_unsupported(&self) -> bool {
        matches!(
            self.kind(),
            ErrorKind::Refused(ErrorCode::UNSUPPORTED_VERSION)
                | ErrorKind::Protocol(connection::Error::NoCommonVersion { .. })
        )
    }

    /// Adds what the caller can do about it.
    pub(super) fn with_advice(mut self, advice: &str) -> Self {
        self.0.1 += &format!(" ({advice})");
        self
    }

    /// It stands for a whole batch.
    pub(super) fn among(mut self, failed: usize, succeeded: usize) -> Self {
        if failed + succeeded > 1 {
            self.0.1 += &format!(" (in all, {failed} failed and {succeeded} succeeded)");
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names and brokers' messages may hold anything.
        self.0.1.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_debug()),
            false => write!(f, "{c}"),
        })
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
        Self::new(ErrorKind::Config(error), error.to_string())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Network, format!("the network cannot run: {error}"))
    }
}
