//! What the coordinator answers, free of versions. Every `error` is a Kafka error code, 0 for none.
//!
//! The structs may gain fields: to answer in the coordinator's place, start from `default`.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use super::{ClassicDescription, ConsumerDescription, Identity, Listing, Partition};

/// The answer to the [`Request`](super::Request) of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// `JoinGroup`.
    Join(JoinReply),
    /// `SyncGroup`.
    Sync(SyncReply),
    /// `Heartbeat`.
    Heartbeat(HeartbeatReply),
    /// `LeaveGroup`.
    Leave(LeaveReply),
    /// `ConsumerGroupHeartbeat`.
    ConsumerHeartbeat(ConsumerHeartbeatReply),
    /// `DescribeGroups`.
    Describe(DescribeReply<ClassicDescription>),
    /// `ConsumerGroupDescribe`.
    ConsumerDescribe(DescribeReply<ConsumerDescription>),
    /// `ListGroups`.
    List(ListReply),
    /// `DeleteGroups`.
    Delete(DeleteReply),
    /// `ShareGroupHeartbeat`.
    #[cfg(feature = "share")]
    ShareHeartbeat(ConsumerHeartbeatReply),
    /// `ShareGroupDescribe`.
    #[cfg(feature = "share")]
    ShareDescribe(DescribeReply<ConsumerDescription>),
}

impl Reply {
    /// What to say instead, now that the state behind this reply is gone.
    pub(super) fn into_error(self, error: i16) -> Self {
        match self {
            Self::Join(_) => Self::Join(JoinReply::refusal(error, String::new())),
            Self::Sync(_) => Self::Sync(SyncReply::refusal(error)),
            Self::Heartbeat(_) => Self::Heartbeat(HeartbeatReply { error }),
            Self::Leave(_) => Self::Leave(LeaveReply::refusal(error)),
            Self::ConsumerHeartbeat(_) => {
                Self::ConsumerHeartbeat(ConsumerHeartbeatReply::refusal(error.into()))
            }
            #[cfg(feature = "share")]
            Self::ShareHeartbeat(_) => {
                Self::ShareHeartbeat(ConsumerHeartbeatReply::refusal(error.into()))
            }
            Self::Delete(mut reply) => {
                reply.groups.iter_mut().for_each(|(_, outcome)| *outcome = error);
                Self::Delete(reply)
            }
            // Reads never wait for the log.
            read @ (Self::Describe(_) | Self::ConsumerDescribe(_) | Self::List(_)) => read,
            #[cfg(feature = "share")]
            read @ Self::ShareDescribe(_) => read,
        }
    }
}

/// The answer to a join.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinReply {
    /// The error code.
    pub error: i16,
    /// The new generation; -1 with an error.
    pub generation: i32,
    /// The group's protocol type.
    pub protocol_type: Option<String>,
    /// The elected protocol.
    pub protocol: Option<String>,
    /// The leader's member id; empty in a KIP-848 group, where nobody leads.
    pub leader: String,
    /// The leader is to keep the assignment as it stands (KIP-814).
    pub skip_assignment: bool,
    /// The id that the member must use from now on.
    pub member_id: String,
    /// For the leader alone: every member with its metadata for the elected protocol.
    pub members: Vec<(Identity, Vec<u8>)>,
}

impl JoinReply {
    pub(super) fn refusal(error: i16, member_id: String) -> Self {
        Self { error, generation: -1, member_id, ..Self::default() }
    }
}

/// The answer to a sync.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SyncReply {
    /// The error code.
    pub error: i16,
    /// The group's protocol type.
    pub protocol_type: Option<String>,
    /// The elected protocol.
    pub protocol: Option<String>,
    /// The member's assignment.
    pub assignment: Vec<u8>,
}

impl SyncReply {
    pub(super) fn refusal(error: i16) -> Self {
        Self { error, ..Self::default() }
    }
}

/// The answer to a classic heartbeat.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeartbeatReply {
    /// The error code.
    pub error: i16,
}

/// The answer to a leave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeaveReply {
    /// The error code of the request as a whole.
    pub error: i16,
    /// Each member of the request with its own error code.
    pub members: Vec<(Identity, i16)>,
}

impl LeaveReply {
    pub(super) fn refusal(error: i16) -> Self {
        Self { error, members: Vec::new() }
    }
}

/// The answer to a heartbeat in a KIP-848 group or a share group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerHeartbeatReply {
    /// The error code.
    pub error: i16,
    /// What was wrong, where the code alone does not say.
    pub error_message: Option<Cow<'static, str>>,
    /// The member id.
    pub member_id: Option<String>,
    /// The member epoch.
    pub epoch: i32,
    /// When to send the next heartbeat.
    pub heartbeat_interval_ms: i32,
    /// All that the member may hold, sorted; `None` when that has not changed.
    pub assignment: Option<Vec<Partition>>,
}

impl ConsumerHeartbeatReply {
    pub(super) fn refusal(refusal: Refusal) -> Self {
        Self {
            error: refusal.error,
            error_message: refusal.message.map(Cow::Borrowed),
            ..Self::default()
        }
    }
}

/// The answer to a request to describe groups.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DescribeReply<T> {
    /// Each group id with its description or error code.
    pub groups: Vec<(String, Result<T, i16>)>,
}

impl<T> Default for DescribeReply<T> {
    fn default() -> Self {
        Self { groups: Vec::new() }
    }
}

/// The answer to a request to list groups.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListReply {
    /// The error code.
    pub error: i16,
    /// The groups that pass the filters; none with an error.
    pub groups: Vec<Listing>,
}

/// The answer to a request to delete groups.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeleteReply {
    /// Each group id with its error code, in no set order.
    pub groups: Vec<(String, i16)>,
}

/// An error code, with words for the replies that can carry them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Refusal {
    pub error: i16,
    pub message: Option<&'static str>,
}

impl Refusal {
    pub const fn new(error: i16, message: &'static str) -> Self {
        Self { error, message: Some(message) }
    }
}

impl From<i16> for Refusal {
    fn from(error: i16) -> Self {
        Self { error, message: None }
    }
}

impl From<Refusal> for i16 {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}
