//! The settings, the request and the records of share groups.

use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use crate::coordinator::{Client, GroupEpoch, MemberMetadata, Partition, TargetEpoch};

/// The settings of [share groups](crate::coordinator::Config::with_share_groups). The defaults
/// are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ShareConfig {
    pub(in crate::coordinator) max_group_size: usize,
    pub(in crate::coordinator) session_timeout: Duration,
    pub(in crate::coordinator) heartbeat_interval: Duration,
    pub(super) assignment_interval: Duration,
}

impl ShareConfig {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            max_group_size: 200,
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(5),
            assignment_interval: Duration::from_secs(1),
        }
    }

    /// The most members in one share group (200). One more is refused with
    /// `GROUP_MAX_SIZE_REACHED`.
    pub const fn with_max_group_size(mut self, members: usize) -> Self {
        self.max_group_size = members;
        self
    }

    /// How long a member may stay silent (45 s).
    pub const fn with_session_timeout(mut self, timeout: Duration) -> Self {
        self.session_timeout = timeout;
        self
    }

    /// How often members are told to send a heartbeat (5 s).
    pub const fn with_heartbeat_interval(mut self, interval: Duration) -> Self {
        self.heartbeat_interval = interval;
        self
    }

    /// The least time between two runs of the assignor for one group (1 s).
    pub const fn with_assignment_interval(mut self, interval: Duration) -> Self {
        self.assignment_interval = interval;
        self
    }
}

impl Default for ShareConfig {
    fn default() -> Self {
        Self::new()
    }
}

/// A member of a share group joins, reports or leaves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ShareHeartbeatRequest {
    /// The group id.
    pub group: String,
    /// The id that the member has chosen, of 1 to 36 characters.
    pub member_id: String,
    /// Where the request came from.
    pub client: Client,
    /// The member epoch: 0 joins and -1 leaves.
    pub epoch: i32,
    /// The member's rack, if it has changed.
    pub rack: Option<String>,
    /// The subscribed topics, if they have changed. A join needs at least one.
    pub topics: Option<Vec<String>>,
    /// From the host: the group's own `share.session.timeout.ms`, if it has one.
    pub session_timeout_ms: Option<i32>,
    /// From the host: the group's own `share.heartbeat.interval.ms`, if it has one.
    pub heartbeat_interval_ms: Option<i32>,
}

impl ShareHeartbeatRequest {
    /// A heartbeat that reports no change.
    pub fn new(group: &str, member_id: &str, epoch: i32) -> Self {
        Self {
            group: group.into(),
            member_id: member_id.into(),
            client: Client::default(),
            epoch,
            rack: None,
            topics: None,
            session_timeout_ms: None,
            heartbeat_interval_ms: None,
        }
    }
}

/// A piece of a share group's state. `None` is a tombstone: it deletes the piece.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum ShareEntry {
    /// The group's epoch. Its tombstone deletes the group.
    Epoch(Option<GroupEpoch>),
    /// The rack, the client and the topics of the member with this id. The other fields are not
    /// used. Its tombstone removes the member.
    Member(String, Option<MemberMetadata>),
    /// The group epoch for which the target assignment was computed.
    TargetEpoch(Option<TargetEpoch>),
    /// The partitions that the member with this id gets at its next heartbeat.
    Target(String, Option<BTreeSet<Partition>>),
    /// What the member with this id was last told.
    Current(String, Option<ShareAssignment>),
}

impl ShareEntry {
    /// Whether this entry deletes what was stored under its key.
    pub fn is_tombstone(&self) -> bool {
        matches!(
            self,
            Self::Epoch(None)
                | Self::Member(_, None)
                | Self::TargetEpoch(None)
                | Self::Target(_, None)
                | Self::Current(_, None)
        )
    }
}

/// What a member of a share group was last told.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ShareAssignment {
    /// The member epoch.
    pub epoch: i32,
    /// The epoch before, which a member that missed a reply still uses.
    pub previous_epoch: i32,
    /// Its partitions.
    pub assigned: BTreeSet<Partition>,
}
