//! Acknowledgements, and what became of them.

use core::fmt;

/// What an acknowledgement says of its records. `as i8` gives the protocol's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum AckType {
    /// The offset has no record for an application.
    Gap = 0,
    /// The record is processed.
    Accept = 1,
    /// The record is to be delivered again, to any member, unless it has reached the delivery limit.
    Release = 2,
    /// The record cannot be processed, and is not to be delivered again.
    Reject = 3,
    /// The record is still being worked on (KIP-1222). Renewals go unasked, and have no event.
    Renew = 4,
}

/// How an acknowledgement ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Outcome {
    /// The broker has stored it.
    Confirmed,
    /// It took no effect, so its records will be delivered again.
    Failed(Cause),
    /// It was sent, and no answer says whether it took effect.
    Unknown,
}

/// Why an acknowledgement failed, or a lock was lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Cause {
    /// The lock's time ran out.
    LockExpired,
    /// The share session or its connection ended.
    SessionEnded,
    /// The partition has another leader, which knows nothing of our locks, or is gone.
    LeaderChanged,
    /// The broker refused.
    #[non_exhaustive]
    Refused {
        /// Kafka's error code.
        code: i16,
    },
}

/// What became of a range of one partition's offsets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Event {
    /// The host's index for the partition.
    pub index: usize,
    /// The first offset.
    pub first_offset: i64,
    /// The last offset.
    pub last_offset: i64,
    /// What became of them.
    pub kind: EventKind,
}

/// The two ways in which our hold on a record ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum EventKind {
    /// An acknowledgement has ended.
    Acknowledged(AckType, Outcome),
    /// The lock was lost before there was a verdict. Any member may get the record again, and its
    /// receipt is stale.
    LockLost(Cause),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confirmed => f.write_str("the broker confirmed it"),
            Self::Failed(cause) => cause.fmt(f),
            Self::Unknown => f.write_str("no answer says whether the broker stored it"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LockExpired => f.write_str("the lock ran out"),
            Self::SessionEnded => f.write_str("the share session ended"),
            Self::LeaderChanged => f.write_str("the partition has another leader, or is gone"),
            Self::Refused { code } => write!(f, "the broker refused it with error code {code}"),
        }
    }
}
