//! What clients ask of the coordinator, free of versions.
//!
//! The structs may gain fields: start from `new` and set the rest.

use alloc::string::String;
use alloc::vec::Vec;

use super::Partition;

/// The epoch of a static member that has left and means to return.
pub(super) const STATIC_LEAVE_EPOCH: i32 = -2;

/// A request for [`Coordinator::handle_request`](super::Coordinator::handle_request).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Request {
    /// `JoinGroup`.
    Join(JoinRequest),
    /// `SyncGroup`.
    Sync(SyncRequest),
    /// `Heartbeat`.
    Heartbeat(HeartbeatRequest),
    /// `LeaveGroup`.
    Leave(LeaveRequest),
    /// `ConsumerGroupHeartbeat`.
    ConsumerHeartbeat(ConsumerHeartbeatRequest),
    /// `DescribeGroups`.
    Describe(GroupsRequest),
    /// `ConsumerGroupDescribe`.
    ConsumerDescribe(GroupsRequest),
    /// `ListGroups`.
    List(ListRequest),
    /// `DeleteGroups`.
    Delete(GroupsRequest),
    /// `ShareGroupHeartbeat`.
    #[cfg(feature = "share")]
    ShareHeartbeat(ShareHeartbeatRequest),
    /// `ShareGroupDescribe`.
    #[cfg(feature = "share")]
    ShareDescribe(GroupsRequest),
}

/// How a request names a member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct Identity {
    /// The member id; empty when the client has none yet.
    pub member_id: String,
    /// The `group.instance.id` of a static member.
    pub instance_id: Option<String>,
}

impl Identity {
    /// A member id, with the instance id if the member is static.
    pub fn new(member_id: &str, instance_id: Option<&str>) -> Self {
        Self { member_id: member_id.into(), instance_id: instance_id.map(String::from) }
    }
}

/// Where a request came from. It is stored with the member and shown when a group is described.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct Client {
    /// The client id of the request header.
    pub id: String,
    /// The peer's address. Kafka writes it as `/127.0.0.1`.
    pub host: String,
}

impl Client {
    /// A client id and its address.
    pub fn new(id: &str, host: &str) -> Self {
        Self { id: id.into(), host: host.into() }
    }
}

/// A protocol that a classic member supports: for consumers, an assignor and a subscription.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct Protocol {
    /// The protocol's name.
    pub name: String,
    /// What the leader is told about the member if this protocol is elected.
    pub metadata: Vec<u8>,
}

impl Protocol {
    /// A protocol and the member's metadata for it.
    pub fn new(name: &str, metadata: &[u8]) -> Self {
        Self { name: name.into(), metadata: metadata.into() }
    }
}

/// A classic member joins or rejoins.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct JoinRequest {
    /// The group id.
    pub group: String,
    /// The member.
    pub member: Identity,
    /// Where the request came from.
    pub client: Client,
    /// How long the member may stay silent.
    pub session_timeout_ms: i32,
    /// How long the member may take to rejoin. When negative, the session timeout stands in.
    pub rebalance_timeout_ms: i32,
    /// The kind of group, such as `consumer` or `connect`.
    pub protocol_type: String,
    /// The protocols that the member supports, best first.
    pub protocols: Vec<Protocol>,
    /// The client answers `MEMBER_ID_REQUIRED` by joining again (KIP-394).
    pub can_retry_with_id: bool,
    /// The client can lead without assigning (KIP-814).
    pub can_skip_assignment: bool,
}

impl JoinRequest {
    /// The join of a current consumer, with the Java client's timeouts.
    pub fn new(group: &str, member: Identity, protocols: Vec<Protocol>) -> Self {
        Self {
            group: group.into(),
            member,
            client: Client::default(),
            session_timeout_ms: 45_000,
            rebalance_timeout_ms: 300_000,
            protocol_type: super::CONSUMER.into(),
            protocols,
            can_retry_with_id: true,
            can_skip_assignment: true,
        }
    }
}

/// A classic member asks for its assignment; the leader brings everyone's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct SyncRequest {
    /// The group id.
    pub group: String,
    /// The member.
    pub member: Identity,
    /// The generation that the join returned.
    pub generation: i32,
    /// Checked against the group's, if given.
    pub protocol_type: Option<String>,
    /// Checked against the elected protocol, if given.
    pub protocol: Option<String>,
    /// From the leader: member ids and their assignments.
    pub assignments: Vec<(String, Vec<u8>)>,
    /// The client is bound to give `protocol_type` and `protocol` (KIP-559).
    pub must_name_protocol: bool,
}

impl SyncRequest {
    /// A follower's sync.
    pub fn new(group: &str, member: Identity, generation: i32) -> Self {
        Self {
            group: group.into(),
            member,
            generation,
            protocol_type: None,
            protocol: None,
            assignments: Vec::new(),
            must_name_protocol: false,
        }
    }
}

/// A classic member is alive.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct HeartbeatRequest {
    /// The group id.
    pub group: String,
    /// The member.
    pub member: Identity,
    /// The member's generation.
    pub generation: i32,
}

impl HeartbeatRequest {
    /// A heartbeat.
    pub fn new(group: &str, member: Identity, generation: i32) -> Self {
        Self { group: group.into(), member, generation }
    }
}

/// Members leave, or an administrator removes them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct LeaveRequest {
    /// The group id.
    pub group: String,
    /// The members. An instance id with an empty member id names whoever holds it.
    pub members: Vec<Identity>,
}

impl LeaveRequest {
    /// A leave for these members.
    pub fn new(group: &str, members: Vec<Identity>) -> Self {
        Self { group: group.into(), members }
    }
}

/// A KIP-848 member joins, reports or leaves. A `None` means "as before".
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ConsumerHeartbeatRequest {
    /// The group id.
    pub group: String,
    /// The member.
    pub member: Identity,
    /// Where the request came from.
    pub client: Client,
    /// The member epoch: 0 joins, -1 leaves, and -2 leaves but keeps a static member's place.
    pub epoch: i32,
    /// The member's rack.
    pub rack: Option<String>,
    /// How long the member may take to give up partitions. Required to join.
    pub rebalance_timeout_ms: Option<i32>,
    /// The topics subscribed by name. These or `regex` are required to join.
    pub topics: Option<Vec<String>>,
    /// The pattern subscribed to; empty removes it.
    pub regex: Option<String>,
    /// The server assignor that the member votes for.
    pub assignor: Option<String>,
    /// The partitions that the member holds. Must be given, and empty, to join.
    pub owned: Option<Vec<Partition>>,
    /// The client may join without a member id and be given one (before KIP-1082).
    pub can_receive_id: bool,
}

impl ConsumerHeartbeatRequest {
    /// A heartbeat that reports no change.
    pub fn new(group: &str, member: Identity, epoch: i32) -> Self {
        Self {
            group: group.into(),
            member,
            client: Client::default(),
            epoch,
            rack: None,
            rebalance_timeout_ms: None,
            topics: None,
            regex: None,
            assignor: None,
            owned: None,
            can_receive_id: false,
        }
    }
}

/// An administrator describes or deletes groups.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct GroupsRequest {
    /// The group ids. One that is given twice is answered once.
    pub groups: Vec<String>,
}

impl GroupsRequest {
    /// A request about these groups.
    pub fn new(groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { groups: groups.into_iter().map(Into::into).collect() }
    }
}

/// Lists the groups of all loaded partitions. An empty filter lets everything pass.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ListRequest {
    /// Names of [states](super::GroupState::name), in any case.
    pub states: Vec<String>,
    /// Names of [types](super::GroupType::name), in any case.
    pub types: Vec<String>,
}

/// A member of a share group joins, reports or leaves.
#[cfg(feature = "share")]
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

#[cfg(feature = "share")]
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
