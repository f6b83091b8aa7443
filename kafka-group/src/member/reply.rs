//! What the coordinator answers, free of response versions.

/// A JoinGroup response, without its list of members.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct JoinReply<'a> {
    pub(super) error_code: i16,
    pub(super) member_id: &'a str,
    pub(super) generation: i32,
    pub(super) leader: &'a str,
    pub(super) protocol_name: &'a str,
    pub(super) skip_assignment: bool,
    pub(super) has_rebalance_timeout: bool,
}

impl<'a> JoinReply<'a> {
    /// A response that admits `member_id` to a generation.
    pub const fn new(
        member_id: &'a str,
        generation: i32,
        leader: &'a str,
        protocol_name: &'a str,
    ) -> Self {
        Self {
            error_code: 0,
            member_id,
            generation,
            leader,
            protocol_name,
            skip_assignment: false,
            has_rebalance_timeout: true,
        }
    }

    /// The response's error code. MEMBER_ID_REQUIRED must come this way, as it brings an id.
    pub const fn with_error_code(mut self, code: i16) -> Self {
        self.error_code = code;
        self
    }

    /// Whether a returning static leader must leave the assignment as it is (KIP-814).
    pub const fn with_skip_assignment(mut self, skip: bool) -> Self {
        self.skip_assignment = skip;
        self
    }

    /// Pass false if the request could not carry the rebalance timeout (v0). The session timeout
    /// then bounds a hand-over.
    pub const fn with_rebalance_timeout_support(mut self, supported: bool) -> Self {
        self.has_rebalance_timeout = supported;
        self
    }
}

/// A member of the group, as its leader sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct Peer<'a> {
    /// Its member id.
    pub member_id: &'a str,
    /// Its instance id, if it is static.
    pub instance_id: Option<&'a str>,
    /// Its metadata for the elected protocol.
    pub metadata: &'a [u8],
}

impl<'a> Peer<'a> {
    /// An entry of a JoinGroup response's list of members.
    pub const fn new(member_id: &'a str, instance_id: Option<&'a str>, metadata: &'a [u8]) -> Self {
        Self { member_id, instance_id, metadata }
    }
}

/// A ConsumerGroupHeartbeat or ShareGroupHeartbeat response with no error, without its assignment.
#[derive(Clone, Copy, Debug)]
#[must_use]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct ConsumerHeartbeatReply<'a> {
    pub(super) member_id: Option<&'a str>,
    pub(super) member_epoch: i32,
    pub(super) heartbeat_interval_ms: i32,
}

impl<'a> ConsumerHeartbeatReply<'a> {
    /// A response that leaves the member id as it is.
    pub const fn new(member_epoch: i32, heartbeat_interval_ms: i32) -> Self {
        Self { member_id: None, member_epoch, heartbeat_interval_ms }
    }

    /// The member id in the response.
    pub const fn with_member_id(mut self, member_id: Option<&'a str>) -> Self {
        self.member_id = member_id;
        self
    }
}
