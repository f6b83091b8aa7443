//! The drivers' errors.

use std::{boxed::Box, fmt, io, string::String, time::Duration};

use kafka_cluster::ConfigError;

use crate::{
    error::SendError,
    outcome::Failure,
    transaction::{Reason, Remedy, TransactionError},
};

/// What a driver's call can fail with.
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work.
    Config(ConfigError),
    /// The record was not accepted, so it is certainly not written.
    #[non_exhaustive]
    Refused {
        /// Its topic.
        topic: String,
        /// Why. If that is temporary, it has lasted `max.block.ms`.
        cause: SendError,
        /// `max.block.ms`.
        max_block: Duration,
        /// The latest trouble with a connection, if that may be the reason.
        problem: Option<String>,
    },
    /// Records have failed, and nobody has seen their [`Delivery`](super::Delivery) say so.
    #[non_exhaustive]
    Failed {
        /// How many.
        records: u64,
        /// The failure of the first.
        first: DeliveryError,
    },
    /// A transaction cannot go on as the call wanted. If its remedy is to retry, the call has waited for
    /// `max.block.ms`.
    #[non_exhaustive]
    Transaction {
        /// Why, and what to do.
        error: TransactionError,
        /// The latest trouble with a connection, if that may be the reason.
        problem: Option<String>,
    },
    /// The operating system refused a thread, a poller or randomness, or the network's thread has
    /// panicked.
    Io(io::Error),
}

impl Error {
    /// What a transactional producer's caller must do.
    pub fn remedy(&self) -> Remedy {
        match self {
            Self::Transaction { error, .. } => error.remedy,
            Self::Refused { cause, .. } => cause.remedy(),
            Self::Failed { .. } => Remedy::Abort,
            Self::Config(_) => Remedy::Stop,
            Self::Io(_) => Remedy::StartAfresh,
        }
    }

    /// Whether a commit has failed without its outcome being known.
    pub fn may_be_committed(&self) -> bool {
        matches!(self, Self::Transaction { error, .. } if error.may_be_committed)
    }

    pub(super) fn is_closed_transaction(&self) -> bool {
        matches!(self, Self::Transaction { error, .. } if error.reason == Reason::Closed)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => error.fmt(f),
            Self::Refused { topic, cause, max_block, problem } => {
                write!(f, "a record for {topic:?} was not accepted")?;
                if cause.is_temporary() {
                    write!(f, " within max.block.ms of {}", max_block.as_millis())?;
                }
                write!(f, ": {cause}")?;
                problem.iter().try_for_each(|problem| write!(f, " ({problem})"))
            }
            Self::Failed { records: 1, first } => first.fmt(f),
            Self::Failed { records, first } => {
                write!(f, "{records} records have failed; the first: {first}")
            }
            Self::Transaction { error, problem } => {
                error.fmt(f)?;
                problem.iter().try_for_each(|problem| write!(f, " ({problem})"))
            }
            Self::Io(error) => write!(f, "the producer's network cannot run: {error}"),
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

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<DeliveryError> for Error {
    fn from(first: DeliveryError) -> Self {
        Self::Failed { records: 1, first }
    }
}

/// A record that was accepted is not known to be in the log.
#[derive(Clone, PartialEq, Eq)]
pub struct DeliveryError(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    topic: String,
    partition: i32,
    failure: Failure,
    problem: Option<String>,
}

impl DeliveryError {
    pub(super) fn new(
        topic: &str,
        partition: i32,
        failure: Failure,
        problem: Option<String>,
    ) -> Self {
        Self(Box::new(Details { topic: topic.into(), partition, failure, problem }))
    }

    /// The record's topic.
    pub fn topic(&self) -> &str {
        &self.0.topic
    }

    /// Its partition.
    pub fn partition(&self) -> i32 {
        self.0.partition
    }

    /// Whether it may be in the log all the same, and why the producer gave it up.
    pub fn failure(&self) -> Failure {
        self.0.failure
    }
}

impl fmt::Display for DeliveryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { topic, partition, failure, problem } = &*self.0;
        write!(f, "a record for partition {partition} of {topic:?} was {failure}")?;
        problem.iter().try_for_each(|problem| write!(f, " ({problem})"))
    }
}

/// The same words, since this is what `main` and `unwrap` print.
impl fmt::Debug for DeliveryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for DeliveryError {}
