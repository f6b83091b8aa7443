//! The answer for a readiness probe.

use core::fmt;

/// Whether a consumer can do its work, and if not, why. If there are several reasons, it is the
/// first in this list.
///
/// A pause and a handler that is busy are the application's own choice, and leave it ready. So does a
/// group that gives it no partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Readiness {
    /// It is in touch with its coordinator and its leaders, and knows its lag.
    Ready,
    /// It is closing, has closed or has failed.
    Closed,
    /// It has neither a subscription nor a partition that was assigned by hand.
    NothingToRead,
    /// The application has missed `max.poll.interval.ms`, and has not asked for a record since.
    Stalled,
    /// For 15 s, the member has tried in vain to have a request accepted by its coordinator.
    NoCoordinator,
    /// For 15 s, no broker has said where the log of some partition ends.
    NoLeader,
    /// It has yet to join its group and to find the position and the lag of each partition.
    Starting,
    /// A rebalance has lasted 30 s.
    Rebalancing,
    /// For 30 s, some partition has had no position, or could not be read because of an error.
    PartitionHeldUp,
}

impl Readiness {
    /// Whether it is [`Ready`](Self::Ready).
    pub const fn is_ready(self) -> bool {
        matches!(self, Self::Ready)
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ready => "ready",
            Self::Closed => "the consumer is closing or has stopped",
            Self::NothingToRead => "the consumer has no subscription and no partitions",
            Self::Stalled => "the application has missed max.poll.interval.ms",
            Self::NoCoordinator => "the group's coordinator is silent, or refuses the member",
            Self::NoLeader => "the leader of a partition is silent, or refuses the consumer",
            Self::Starting => "the consumer is starting",
            Self::Rebalancing => "a rebalance is taking long",
            Self::PartitionHeldUp => "a partition cannot be read",
        })
    }
}
