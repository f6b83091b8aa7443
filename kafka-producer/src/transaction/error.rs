//! Why a transaction's call has failed, and what to do about it.

use core::fmt;

use kafka_wire::{ApiKey, ErrorCode};

use crate::outcome::{Cause, Failure, Obstacle};

/// A transaction's call has failed. Act on its [`remedy`](Self::remedy).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct TransactionError {
    /// What the caller must do.
    pub remedy: Remedy,
    /// Why.
    pub reason: Reason,
    /// The outcome of the commit is unknown: the transaction may be committed, or may yet be. If this
    /// is false, it is certainly not committed so far.
    pub may_be_committed: bool,
}

/// What the caller must do after an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Remedy {
    /// Make the same call again. The producer goes on trying meanwhile.
    Retry,
    /// Abort the transaction. The producer can then begin another.
    Abort,
    /// This producer can do no more. Make a new one, and read from the group's committed offsets again.
    StartAfresh,
    /// Stop: another producer has taken over, or the settings, the permissions or the program are at
    /// fault.
    Stop,
}

/// Why a transaction's call has failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Reason {
    /// It has not finished yet.
    Waiting(Obstacle),
    /// One of the transaction's records has failed.
    Record(Failure),
    /// The offsets' partitions are no longer the member's, or its group is rebalancing.
    StaleMember,
    /// The group's coordinator has not taken the offsets within `delivery.timeout.ms`.
    OffsetsTimedOut(Obstacle),
    /// An earlier request with offsets got no reply. It may yet arrive, and replace newer ones.
    OffsetsInDoubt,
    /// The transaction was open for longer than `transaction.timeout.ms`.
    TimedOut,
    /// A newer producer has the same `transactional.id`.
    Fenced,
    /// A coordinator has refused a request.
    #[non_exhaustive]
    Refused {
        /// Which request.
        api: ApiKey,
        /// Its answer.
        code: ErrorCode,
    },
    /// The broker is older than Kafka 2.5.
    OldBroker,
    /// The producer has been closed.
    Closed,
    /// Fixed storage cannot hold the offsets. Nothing has changed.
    #[non_exhaustive]
    Capacity {
        /// The parameter of [`Fixed`](crate::Fixed) that is too small.
        parameter: &'static str,
        /// The value that would do.
        needed: usize,
    },
    /// The call is not allowed now, as the text says. Nothing has changed.
    Misuse(&'static str),
}

impl TransactionError {
    pub(crate) const fn new(remedy: Remedy, reason: Reason) -> Self {
        Self { remedy, reason, may_be_committed: false }
    }

    /// Whether the same call may succeed once [`revision`](crate::Producer::revision) has changed.
    pub const fn is_temporary(&self) -> bool {
        matches!(self.remedy, Remedy::Retry)
    }
}

impl Reason {
    /// Whether the same work may well succeed in the next transaction, as after a rebalance or a
    /// broker's restart. Otherwise it would fail again until a person acts.
    pub fn is_passing(&self) -> bool {
        match *self {
            Self::Waiting(_) | Self::StaleMember | Self::OffsetsTimedOut(_) => true,
            Self::OffsetsInDoubt => true,
            Self::Record(failure) => match failure.cause() {
                Cause::TimedOut(_) | Cause::OutOfRetries(_) | Cause::Overtaken => true,
                Cause::Refused(
                    ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
                    | ErrorCode::UNKNOWN_PRODUCER_ID
                    | ErrorCode::UNKNOWN_SERVER_ERROR,
                ) => true,
                _ => self.may_follow_abort(),
            },
            _ => self.may_follow_abort(),
        }
    }

    /// Whether this is what a broker says once the coordinator has aborted the transaction itself.
    pub(crate) fn may_follow_abort(&self) -> bool {
        let code = match *self {
            Self::Refused { code, .. } => code,
            Self::Record(failure) if let Cause::Refused(code) = failure.cause() => code,
            _ => return false,
        };
        matches!(
            code,
            ErrorCode::INVALID_PRODUCER_EPOCH
                | ErrorCode::INVALID_TXN_STATE
                | ErrorCode::PRODUCER_FENCED
                | ErrorCode::TRANSACTION_ABORTABLE
        )
    }
}

impl fmt::Display for TransactionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.may_be_committed {
            f.write_str("it is unknown whether the transaction is committed: ")?;
        }
        self.reason.fmt(f)?;
        f.write_str(match self.remedy {
            Remedy::Retry => "; make the same call again",
            Remedy::Abort => "; the transaction cannot commit",
            Remedy::StartAfresh => "; start again with a new producer, from the committed offsets",
            Remedy::Stop => "",
        })
    }
}

impl core::error::Error for TransactionError {}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Waiting(obstacle) => write!(f, "the call has not finished, and {obstacle}"),
            Self::Record(failure) => write!(f, "a record of the transaction was {failure}"),
            Self::StaleMember => {
                f.write_str("the group has rebalanced since the records were read")
            }
            Self::OffsetsTimedOut(obstacle) => {
                write!(f, "delivery.timeout.ms has passed for the offsets, and {obstacle}")
            }
            Self::OffsetsInDoubt => {
                f.write_str("a late copy of the transaction's earlier offsets could replace these")
            }
            Self::TimedOut => {
                f.write_str("the transaction took longer than transaction.timeout.ms")
            }
            Self::Fenced => f.write_str("a newer producer has the same transactional.id"),
            Self::Refused { api, code } => {
                write!(f, "the broker refused {api} with {code}{}", advice(code))
            }
            Self::OldBroker => f.write_str("transactions need Kafka 2.5 or later"),
            Self::Closed => f.write_str("the producer has stopped before a commit could finish"),
            Self::Capacity { parameter, needed } => {
                write!(f, "the offsets do not fit: raise {parameter} of `Fixed` to {needed}")
            }
            Self::Misuse(text) => f.write_str(text),
        }
    }
}

fn advice(code: ErrorCode) -> &'static str {
    match code {
        ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => {
            ": this principal needs the permission Write on the transactional id"
        }
        ErrorCode::GROUP_AUTHORIZATION_FAILED => {
            ": this principal needs the permission Read on the group"
        }
        ErrorCode::TOPIC_AUTHORIZATION_FAILED => {
            ": this principal needs the permission Write on a topic for its records, and Read for \
             its offsets"
        }
        ErrorCode::INVALID_TRANSACTION_TIMEOUT => {
            ": transaction.timeout.ms is above the broker's transaction.max.timeout.ms"
        }
        ErrorCode::INVALID_PRODUCER_ID_MAPPING => {
            ": the transactional id has expired, or belongs to another producer"
        }
        _ => "",
    }
}
