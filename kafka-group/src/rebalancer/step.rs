//! What a rebalancer asks of its host.

use crate::member::{Error, Reason};

/// Something that [`Rebalancer::poll`](super::Rebalancer::poll) has done or found, and that the
/// host should know.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Step {
    /// The tracker has taken up an assignment. Fetch metadata for its partitions without delay.
    Assigned(Reason),
    /// A hand-over has begun, and the member will release the partitions when it ends.
    ///
    /// If the reason is [`Reason::ProgressDeadline`], what is processed is committed without waiting
    /// for the application, and [`blocking_record`](super::blocking_record) names the slow record.
    Revoking(Reason),
    /// Partitions are gone, and it is too late to commit them.
    Lost(Reason),
    /// A hand-over has waited for an ack for five seconds, or half of its time if that is less.
    /// [`blocking_record`](super::blocking_record) says what the group is waiting for. It also comes
    /// when a [drain](super::Rebalancer::drain_and_close) runs out of time.
    SlowHandOver,
    /// The coordinator refused or complained, and the member keeps trying.
    Problem(Error),
    /// The member has stopped because of an error, and the tracker has lost every partition.
    Failed(Error),
    /// A [close](super::Rebalancer::close) has ended.
    Closed,
}

/// Whether a record may be delivered, as far as the member's session goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use = "a record must not be delivered after the session has run out"]
pub enum Session {
    /// It may.
    Valid,
    /// The session's time is up, as after a freeze. Call the member's `handle_timeout` and then
    /// [`poll`](super::Rebalancer::poll) before you deliver anything.
    MayHaveExpired,
}
