//! What a member asks of its coordinator, free of request versions.

use core::fmt;
use core::time::Duration;

use super::event::Reason;
use super::leader::PeerRow;
use super::ownership::Slot;
use super::text::{Chunks, utf8};
use super::topics::TopicNames;

/// A Kafka API whose replies concern a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// Sent by the host.
    FindCoordinator,
    /// [`Request::Join`].
    JoinGroup,
    /// [`Request::Sync`].
    SyncGroup,
    /// [`Request::Heartbeat`].
    Heartbeat,
    /// [`Request::Leave`].
    LeaveGroup,
    /// [`Request::ConsumerHeartbeat`].
    ConsumerGroupHeartbeat,
    /// [`Request::Describe`].
    DescribeGroups,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Pairs a reply with its request. The member ignores a ticket that it no longer waits for, so a
/// late reply cannot harm newer state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub(super) serial: u32,
    pub(super) timeout_ms: u32,
    pub(super) api: Api,
}

impl Ticket {
    /// The API of the request.
    pub fn api(&self) -> Api {
        self.api
    }

    /// How long to wait for the reply. The member keeps this deadline too.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }

    /// Whether the coordinator may hold the reply back for a whole rebalance.
    pub(super) fn parks(&self) -> bool {
        matches!(self.api, Api::JoinGroup | Api::SyncGroup)
    }
}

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
    pub protocol: super::Protocol,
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

/// The member id and assignment of each member in a leader's SyncGroup request.
#[derive(Clone)]
pub struct Assignments<'a> {
    pub(super) peers: &'a [PeerRow],
    pub(super) received: &'a [u8],
    pub(super) outbox: &'a [u8],
}

impl<'a> Iterator for Assignments<'a> {
    type Item = (&'a str, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let peer = self.peers.split_off_first()?;
        Some((utf8(peer.member_id.of(self.received)), peer.assignment.of(self.outbox)))
    }
}

/// The id and partitions of each topic in a ConsumerGroupHeartbeat request.
#[derive(Clone)]
pub struct OwnedTopics<'a>(pub(super) &'a [Slot]);

impl<'a> Iterator for OwnedTopics<'a> {
    type Item = ([u8; 16], OwnedPartitions<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let rest = &self.0[self.0.iter().position(Slot::is_held)?..];
        let id = rest.first()?.id;
        let (run, rest) = rest.split_at(rest.iter().take_while(|slot| slot.id == id).count());
        self.0 = rest;
        Some((id, OwnedPartitions(run)))
    }
}

/// The partition numbers of one of the [`OwnedTopics`].
#[derive(Clone)]
pub struct OwnedPartitions<'a>(&'a [Slot]);

impl Iterator for OwnedPartitions<'_> {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        core::iter::from_fn(|| self.0.split_off_first())
            .find(|slot| slot.is_held())
            .map(|slot| slot.index)
    }
}

debug_as_list!(Offers, Assignments, OwnedTopics, OwnedPartitions);
