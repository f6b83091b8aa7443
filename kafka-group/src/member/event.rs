//! What the application must know.

use core::time::Duration;

use super::error::Error;
use super::partitions::Partitions;
use super::reason::Reason;

/// A change that the host must act on. The same events serve every protocol.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
