//! Why a rebalance began, or why partitions were taken away.

use core::fmt;
use core::time::Duration;

/// Why a rebalance began, or why partitions were taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Reason {
    /// The member is joining for the first time since it subscribed.
    Subscribed,
    /// The application changed its subscription.
    SubscriptionChanged,
    /// The coordinator began a rebalance, usually because a member came or went.
    GroupRebalancing,
    /// As leader, the member saw a topic grow, appear, vanish or move between racks.
    TopicsChanged,
    /// The second round of a cooperative rebalance, which passes on what this member gave up.
    PartitionsReleased,
    /// As leader, the member withheld partitions for a second round that nobody started.
    PartitionsWithheld,
    /// The coordinator sent a new assignment (KIP-848).
    AssignmentChanged,
    /// The leader assigned a topic that this member does not subscribe to.
    ForeignAssignment,
    /// The application asked, as with [`rejoin`](super::Member::rejoin).
    Requested,
    /// The coordinator no longer counts this member in.
    #[non_exhaustive]
    Evicted {
        /// The error code with which it said so.
        code: i16,
    },
    /// No heartbeat succeeded for a whole session.
    #[non_exhaustive]
    SessionExpired {
        /// The session timeout.
        timeout: Duration,
    },
    /// Revoked partitions were not released by their deadline.
    RevocationExpired,
    /// The application made no progress for `max.poll.interval.ms`.
    #[non_exhaustive]
    ProgressDeadline {
        /// The time since it last did.
        elapsed: Duration,
        /// The setting.
        limit: Duration,
    },
    /// The application unsubscribed.
    Unsubscribed,
    /// The application closed the member.
    Closing,
    /// The member met a final error, which [`Event::Failed`](super::Event::Failed) will carry.
    Failed,
}

impl Reason {
    /// The reason in a few words, as it is sent to the broker (KIP-800).
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Subscribed => "the member subscribed",
            Self::SubscriptionChanged => "the subscription changed",
            Self::GroupRebalancing => "the group is rebalancing",
            Self::TopicsChanged => "the group's topics changed",
            Self::PartitionsReleased => "revoked partitions were released",
            Self::PartitionsWithheld => "withheld partitions were never passed on",
            Self::AssignmentChanged => "the coordinator changed the assignment",
            Self::ForeignAssignment => "the assignment named a topic that is not subscribed to",
            Self::Requested => "the application asked for a rebalance",
            Self::Evicted { .. } => "the coordinator dropped the member",
            Self::SessionExpired { .. } => "the session timed out",
            Self::RevocationExpired => "revoked partitions were not released in time",
            Self::ProgressDeadline { .. } => "the application exceeded max.poll.interval.ms",
            Self::Unsubscribed => "the member unsubscribed",
            Self::Closing => "the member is closing",
            Self::Failed => "the member failed",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())?;
        match self {
            Self::Evicted { code } => write!(f, " (error {code})"),
            Self::SessionExpired { timeout } => {
                write!(f, ": no heartbeat succeeded for {} ms", timeout.as_millis())
            }
            Self::ProgressDeadline { elapsed, limit } => {
                write!(f, " ({} ms): no progress for {} ms", limit.as_millis(), elapsed.as_millis())
            }
            _ => Ok(()),
        }
    }
}
