//! Refused settings, refused commands, and what stops a consumer for good.

use core::fmt;

use kafka_group::member;
use kafka_offsets::tracker;

/// The settings cannot work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A setting of the connections.
    Cluster(kafka_cluster::ConfigError),
    /// A value is outside its range.
    #[non_exhaustive]
    Invalid {
        /// The setting, by its property name.
        setting: &'static str,
        /// What it may be.
        allowed: &'static str,
    },
    /// A text is longer than the storage holds.
    #[non_exhaustive]
    TooLong {
        /// The setting, by its property name.
        setting: &'static str,
        /// How many bytes fit.
        capacity: usize,
    },
    /// The consumer was not vacant.
    AlreadyConfigured,
    /// A setting of the group.
    Group(member::ConfigError),
    /// A setting of the offsets.
    Offsets(tracker::ConfigError),
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster(error) => error.fmt(f),
            Self::Invalid { setting, allowed } => write!(f, "{setting} must be {allowed}"),
            Self::TooLong { setting, capacity } => {
                write!(f, "{setting} is longer than the {capacity} bytes that the storage holds")
            }
            Self::AlreadyConfigured => f.write_str("only a vacant consumer can be configured"),
            Self::Group(error) => error.fmt(f),
            Self::Offsets(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for ConfigError {}

impl From<kafka_cluster::ConfigError> for ConfigError {
    fn from(error: kafka_cluster::ConfigError) -> Self {
        Self::Cluster(error)
    }
}

/// A command was refused, and nothing has changed; or, in [`Event::Failed`](crate::Event), the
/// consumer has stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// From the group member.
    Group(member::Error),
    /// From the offset tracker.
    Offsets(tracker::Error),
    /// A table has no room.
    #[non_exhaustive]
    Full {
        /// The parameter of [`Fixed`](crate::Fixed) that sizes it.
        table: &'static str,
        /// How much it holds.
        capacity: usize,
    },
    /// A request does not fit the send buffer. It comes again: pass a larger buffer.
    #[non_exhaustive]
    BufferTooSmall {
        /// The size that will do.
        needed: usize,
    },
    /// A reply other than records does not fit the host's receive buffer.
    #[non_exhaustive]
    ReplyTooLarge {
        /// The size that would do.
        needed: usize,
    },
    /// From the cluster layer.
    Cluster(kafka_cluster::Error),
    /// The pattern of a subscription is not in RE2 syntax, or is too large.
    #[cfg(feature = "patterns")]
    BadPattern(kafka_group::pattern::PatternError),
    /// Subscribing needs a group.
    NoGroup,
    /// Partitions come from a subscription or are assigned by hand, never both.
    SubscribedAndAssigned,
    /// The partition was unassigned, and is still being handed over.
    HandingOver,
    /// A position by age needs [`set_wall_clock`](crate::Consumer::set_wall_clock) first.
    NoWallClock,
    /// The partition is not held up by a batch.
    NothingToSkip,
    /// The command moves or assigns partitions or stores offsets, which in a share group the broker does.
    #[cfg(feature = "share")]
    InShareGroup,
    /// Only a share group can release or reject a record.
    #[cfg(feature = "share")]
    NoShareGroup,
    /// The consumer is closing or has stopped.
    Closed,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Group(error) => error.fmt(f),
            Self::Offsets(error) => error.fmt(f),
            Self::Full { table, capacity } => write!(
                f,
                "the consumer's {table} capacity of {capacity} is used up: raise that parameter of `Fixed`"
            ),
            Self::BufferTooSmall { needed } => {
                write!(f, "the send buffer is too small: {needed} bytes are needed")
            }
            Self::ReplyTooLarge { needed } => {
                write!(f, "the receive buffer is too small: a reply has {needed} bytes")
            }
            Self::Cluster(error) => error.fmt(f),
            #[cfg(feature = "patterns")]
            Self::BadPattern(cause) => cause.fmt(f),
            Self::NoGroup => f.write_str("subscribing needs a group.id"),
            Self::SubscribedAndAssigned => f.write_str(
                "one consumer either subscribes or has its partitions assigned by hand, not both",
            ),
            Self::HandingOver => {
                f.write_str("the partition is still being handed over; assign it once it has gone")
            }
            Self::NoWallClock => f.write_str("a position by age needs `set_wall_clock` first"),
            Self::NothingToSkip => f.write_str("the partition is not held up by a batch"),
            #[cfg(feature = "share")]
            Self::InShareGroup => f.write_str(
                "a member of a share group has no partition or position of its own, so it cannot \
                 assign, seek, split or commit offsets; `Admin` sets the group's start offsets",
            ),
            #[cfg(feature = "share")]
            Self::NoShareGroup => {
                f.write_str("releasing or rejecting a record needs group.protocol=share")
            }
            Self::Closed => f.write_str("the consumer is closed"),
        }
    }
}

impl core::error::Error for Error {}

impl From<member::Error> for Error {
    fn from(error: member::Error) -> Self {
        Self::Group(error)
    }
}

impl From<tracker::Error> for Error {
    fn from(error: tracker::Error) -> Self {
        Self::Offsets(error)
    }
}

impl From<kafka_cluster::Error> for Error {
    fn from(error: kafka_cluster::Error) -> Self {
        match error {
            kafka_cluster::Error::Full { table, capacity, .. } => Self::Full { table, capacity },
            kafka_cluster::Error::BufferTooSmall { needed, .. } => Self::BufferTooSmall { needed },
            _ => Self::Cluster(error),
        }
    }
}
