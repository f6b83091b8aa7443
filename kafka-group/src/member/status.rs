//! What an operator can see of a member.

use core::time::Duration;

use super::reason::Reason;
use super::ticket::Api;

/// What a member is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// It has no subscription.
    Unsubscribed,
    /// It is asking to be admitted, or waiting for the other members to join.
    Joining,
    /// It leads, and waits for metadata or for the host's assignment.
    Assigning,
    /// It waits for the leader's assignment.
    Syncing,
    /// It holds its assignment.
    Stable,
    /// It waits for the host to release partitions.
    Revoking,
    /// It has been assigned partitions that it cannot take up yet, usually for want of a name.
    Reconciling,
    /// It is telling the coordinator that it leaves.
    Leaving,
    /// It missed the progress deadline, and waits for the application to ask for more.
    Stalled,
    /// It has closed, or was never configured.
    Closed,
    /// It has stopped with an error.
    Failed,
}

/// A snapshot of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// What it is doing.
    pub phase: Phase,
    /// The generation or member epoch of its assignment.
    pub generation: Option<i32>,
    /// The coordinator's node id.
    pub coordinator: Option<i32>,
    /// Whether it leads a classic group.
    pub leader: bool,
    /// How many partitions it owns; [`Member::assignment`](super::Member::assignment) lists them.
    pub partitions: usize,
    /// When the coordinator last showed that the session is alive.
    pub last_heartbeat: Option<Duration>,
    /// How many rebalances it has completed. Under KIP-848, only those that concerned it count.
    pub rebalances: u64,
    /// How long the latest of them took.
    pub last_rebalance: Option<Duration>,
    /// How long they all took.
    pub rebalance_time: Duration,
    /// Why the latest rebalance began, whether or not it is over.
    pub reason: Option<Reason>,
}

/// What a member needs before it can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Need {
    /// The host is to find the coordinator.
    Coordinator,
    /// The coordinator is to accept this request.
    Answer(Api),
    /// The coordinator holds its JoinGroup or SyncGroup until the other members are ready, which may
    /// rightly take as long as the rebalance timeout.
    OtherMembers,
    /// The session of the member that has its instance id is to end.
    InstanceId,
    /// Metadata: a leader needs the topics' sizes, and a KIP-848 member their names.
    Metadata,
}
