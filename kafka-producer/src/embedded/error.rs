//! The async client's error.

use core::fmt;

use super::storage::FIXED_CALLS;
use crate::{
    error::SendError,
    outcome::Failure,
    transaction::{Remedy, TransactionError},
};

/// What a call of a [`Client`](super::Client) can fail with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The record was not accepted. If the reason is temporary, it has lasted `max.block.ms`.
    Refused(SendError),
    /// Records were accepted, and have failed.
    #[non_exhaustive]
    Failed {
        /// How many.
        records: u64,
        /// The failure of the first.
        first: Failure,
    },
    /// A transaction cannot go on as the call wanted. If its remedy is to retry, the call has waited for
    /// `max.block.ms`.
    Transaction(TransactionError),
    /// Too many calls wait on a client with no heap. This one has done nothing, but a `close` has begun.
    TooManyCalls,
}

impl From<SendError> for Error {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Transaction(error) => Self::Transaction(error),
            _ => Self::Refused(error),
        }
    }
}

impl Error {
    /// What a transactional producer's caller must do.
    pub const fn remedy(&self) -> Remedy {
        match self {
            Self::Refused(error) => error.remedy(),
            Self::Transaction(error) => error.remedy,
            Self::Failed { .. } => Remedy::Abort,
            Self::TooManyCalls => Remedy::Retry,
        }
    }

    /// Whether a commit has failed without its outcome being known.
    pub const fn may_be_committed(&self) -> bool {
        matches!(self, Self::Transaction(error) if error.may_be_committed)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(cause) => write!(f, "the record was not accepted: {cause}"),
            Self::Failed { records: 1, first } => write!(f, "a record was {first}"),
            Self::Failed { records, first } => {
                write!(f, "{records} records have failed; the first was {first}")
            }
            Self::Transaction(error) => error.fmt(f),
            Self::TooManyCalls => {
                write!(f, "with no heap, only {FIXED_CALLS} calls can wait at a time")
            }
        }
    }
}

impl core::error::Error for Error {}
