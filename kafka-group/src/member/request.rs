//! What a member asks of its coordinator, free of request versions.

use core::time::Duration;

use super::config::Protocol;
use super::partitions::OwnedTopics;
use super::peers::Assignments;
use super::reason::Reason;
use super::text::{Chunks, utf8};
use super::topics::TopicNames;

/// Who a request or a commit comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity<'a> {
    /// The group.
    pub group_id: &'a str,
    /// The member's id; empty before a classic coordinator has given one.
    pub member_id: &'a str,
    /// The generation, or under KIP-848 the member epoch.
    pub generation: i32,
    /// The instance id of a static member.
    pub instance_id: Option<&'a str>,
    /// The group protocol. A KIP-848 member needs OffsetCommit and OffsetFetch v9.
    pub protocol: Protocol,
}

/// A request for the coordinator.
///
/// Answer it with the method named below, with [`handle_error`](super::Member::handle_error) if
/// the reply has an error code, or with [`handle_failure`](super::Member::handle_failure).
///
/// A kind that a later release adds is optional, or comes only with a setting that asks for it.
/// Answer one that you do not know with the error `UNSUPPORTED_VERSION` (35).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Request<'a> {
    /// JoinGroup, answered with [`handle_join`](super::Member::handle_join).
    #[non_exhaustive]
    Join {
        /// The sender. The request has no generation.
        identity: Identity<'a>,
        /// The session timeout.
        session_timeout_ms: i32,
        /// The rebalance timeout.
        rebalance_timeout_ms: i32,
        /// The protocol type.
        protocol_type: &'a str,
        /// The protocols on offer, best first.
        protocols: Offers<'a>,
        /// Why the member joins.
        reason: Reason,
    },
    /// SyncGroup, answered with [`handle_sync`](super::Member::handle_sync).
    #[non_exhaustive]
    Sync {
        /// The sender.
        identity: Identity<'a>,
        /// The protocol type.
        protocol_type: &'a str,
        /// The protocol that the group elected.
        protocol_name: &'a str,
        /// Empty unless this member assigned.
        assignments: Assignments<'a>,
    },
    /// Heartbeat, answered with [`handle_heartbeat`](super::Member::handle_heartbeat).
    #[non_exhaustive]
    Heartbeat {
        /// The sender.
        identity: Identity<'a>,
    },
    /// DescribeGroups, answered with [`handle_describe`](super::Member::handle_describe). Only a
    /// static member sends it, after a restart. A host that lacks the API gives
    /// UNSUPPORTED_VERSION.
    #[non_exhaustive]
    Describe {
        /// The one group to describe.
        group_id: &'a str,
    },
    /// LeaveGroup, answered with [`handle_leave`](super::Member::handle_leave).
    #[non_exhaustive]
    Leave {
        /// The member that leaves. The request has no generation.
        identity: Identity<'a>,
        /// Why.
        reason: Reason,
    },
    /// ConsumerGroupHeartbeat, answered with
    /// [`handle_consumer_heartbeat`](super::Member::handle_consumer_heartbeat). `None` stands
    /// for "unchanged".
    #[non_exhaustive]
    ConsumerHeartbeat {
        /// The sender. Epoch 0 joins, -1 leaves, and -2 leaves a static member's place open.
        identity: Identity<'a>,
        /// The member's rack.
        rack: Option<&'a str>,
        /// The rebalance timeout.
        rebalance_timeout_ms: Option<i32>,
        /// The topics subscribed to by name.
        topics: Option<TopicNames<'a>>,
        /// The expression subscribed to; empty for none.
        regex: Option<&'a str>,
        /// The assignor that the broker should use.
        server_assignor: Option<&'a str>,
        /// The partitions that the member holds.
        owned: Option<OwnedTopics<'a>>,
    },
    /// ShareGroupHeartbeat, answered with
    /// [`handle_share_heartbeat`](super::Member::handle_share_heartbeat). `None` stands for
    /// "unchanged".
    #[cfg(feature = "share")]
    #[non_exhaustive]
    ShareHeartbeat {
        /// The sender. Epoch 0 joins, and -1 leaves.
        identity: Identity<'a>,
        /// The member's rack.
        rack: Option<&'a str>,
        /// The topics subscribed to.
        topics: Option<TopicNames<'a>>,
    },
}

/// The name and metadata of each protocol in a JoinGroup request.
#[derive(Clone)]
pub struct Offers<'a>(pub(super) Chunks<'a>);

impl<'a> Iterator for Offers<'a> {
    type Item = (&'a str, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        Some((utf8(self.0.next()?), self.0.next()?))
    }
}

debug_as_list!(Offers);

/// A timeout as a request carries it.
pub(super) fn millis(time: Duration) -> i32 {
    i32::try_from(time.as_millis()).unwrap_or(i32::MAX)
}
