//! What the tracker can refuse, and why a commit can fail.

use core::fmt;

/// Settings that a tracker cannot run with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A value is outside its range.
    #[non_exhaustive]
    Invalid {
        /// The setting, by its property name.
        setting: &'static str,
        /// What it may be.
        allowed: &'static str,
    },
    /// The tracker is in use.
    AlreadyConfigured,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid { setting, allowed } => write!(f, "{setting} must be {allowed}"),
            Self::AlreadyConfigured => f.write_str("a tracker that is in use cannot be configured"),
        }
    }
}

impl core::error::Error for ConfigError {}

/// A command was refused. Nothing has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// A table has no room.
    #[non_exhaustive]
    Full {
        /// The parameter of [`Fixed`](crate::Fixed) that sizes the table.
        table: &'static str,
        /// How much it holds, by that parameter or by `max.partitions`.
        capacity: usize,
    },
    /// The partition is not ours.
    NotAssigned,
    /// A topic name is empty, or a partition, offset or time is negative.
    #[non_exhaustive]
    Invalid {
        /// The rule that it breaks.
        rule: &'static str,
    },
}

impl Error {
    /// Refuses to add to a table of `length` that may hold no more, by its storage or by `limit`.
    pub(super) fn check_room(
        table: &'static str,
        length: usize,
        capacity: usize,
        limit: u32,
    ) -> Result<(), Self> {
        let capacity = capacity.min(limit as usize);
        if length < capacity { Ok(()) } else { Err(Self::Full { table, capacity }) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { table, capacity } => write!(
                f,
                "the offset tracker's {table} capacity of {capacity} is used up: raise that \
                 parameter of `Fixed`, or max.partitions on the heap"
            ),
            Self::NotAssigned => f.write_str("the partition is not assigned to this consumer"),
            Self::Invalid { rule } => write!(f, "invalid argument: {rule}"),
        }
    }
}

impl core::error::Error for Error {}

/// Why one partition of a commit was not committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum CommitError {
    /// The partition was no longer ours. If it comes back with its committed offset unchanged,
    /// the work is committed then.
    Lost,
    /// The coordinator refused.
    #[non_exhaustive]
    Refused {
        /// Kafka's error code.
        code: i16,
    },
    /// The commit timeout passed. A request that got no answer may still have landed.
    TimedOut,
    /// The coordinator's replies kept leaving the partition out. It may still have been committed.
    LeftOut,
    /// The topic was deleted and made again, so the offset means nothing any more.
    TopicRecreated,
    /// There is no group to store the offset.
    NoGroup,
    /// In a share group: the record's acknowledgement was not confirmed, or its lock was lost first.
    #[cfg(feature = "share")]
    Unconfirmed(crate::share::Outcome),
}

impl fmt::Display for CommitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost => f.write_str(
                "the partition was lost or closed before the coordinator took the commit",
            ),
            Self::Refused { code } => {
                write!(f, "the coordinator refused it with error code {code}")
            }
            Self::TimedOut => {
                f.write_str("the coordinator did not accept it within default.api.timeout.ms")
            }
            Self::LeftOut => f.write_str("the coordinator's replies leave the partition out"),
            Self::TopicRecreated => f.write_str("the topic was deleted and made again"),
            Self::NoGroup => f.write_str("committing needs a group.id"),
            #[cfg(feature = "share")]
            Self::Unconfirmed(outcome) => outcome.fmt(f),
        }
    }
}

impl core::error::Error for CommitError {}
