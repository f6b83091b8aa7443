//! What the application must know.

use core::fmt;
use core::time::Duration;

use super::error::Error;
use super::ownership::{Hold, Slot};
use super::topics::Names;

/// A change that the host must act on. The same events serve every protocol.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// These partitions are now ours, in addition to any others.
    ///
    /// Every rebalance ends with one, even if it brought nothing new.
    #[non_exhaustive]
    Assigned {
        /// The new partitions.
        partitions: Partitions<'a>,
        /// Why the rebalance began.
        reason: Reason,
    },
    /// These partitions must be handed over, but are still ours: stop delivering from them,
    /// commit, and then call [`release`](super::Member::release).
    ///
    /// Another may come before the release. It lists only further partitions, possibly none, and
    /// may bring the deadline forward.
    #[non_exhaustive]
    Revoke {
        /// The partitions to give up.
        partitions: Partitions<'a>,
        /// Why.
        reason: Reason,
        /// When they count as lost, if not yet released.
        deadline: Duration,
    },
    /// Another member may own these partitions already: stop at once, and commit nothing.
    ///
    /// This ends their revocation, if one was under way. A missed progress deadline is always
    /// reported, even with no partitions.
    #[non_exhaustive]
    Lost {
        /// The partitions that are gone.
        partitions: Partitions<'a>,
        /// Why.
        reason: Reason,
    },
    /// This member leads a group of an opaque protocol type: read
    /// [`peers`](super::Member::peers) and call [`assign`](super::Member::assign).
    Lead,
    /// Something is wrong, but the member carries on.
    Problem(Error),
    /// The member has closed. This is its last event.
    Closed,
    /// The member has stopped for good. This is its last event.
    Failed(Error),
}

/// Why a rebalance began, or why partitions were taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// The member met a final error, which [`Event::Failed`] will carry.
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

/// One partition of an assignment or an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition<'a> {
    /// The topic's name.
    pub topic: &'a str,
    /// The partition's number.
    pub partition: i32,
    /// The topic id under which it was assigned; zero under the classic protocol.
    pub topic_id: [u8; 16],
    /// Whether it awaits [`release`](super::Member::release).
    pub revoking: bool,
}

/// Partitions, in order of topic and number.
#[derive(Clone)]
pub struct Partitions<'a> {
    pub(super) names: Names<'a>,
    pub(super) slots: &'a [Slot],
    pub(super) filter: fn(&Slot) -> bool,
}

impl<'a> Iterator for Partitions<'a> {
    type Item = Partition<'a>;

    fn next(&mut self) -> Option<Partition<'a>> {
        loop {
            let slot = self.slots.split_off_first()?;
            if (self.filter)(slot)
                && let Some(topic) = self.names.get(slot.topic)
            {
                let revoking = slot.hold == Hold::Revoking;
                return Some(Partition {
                    topic,
                    partition: slot.index,
                    topic_id: slot.id,
                    revoking,
                });
            }
        }
    }
}

debug_as_list!(Partitions);
