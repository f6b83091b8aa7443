//! The plain values in which the tracker and its host talk about requests and replies. None of
//! them depends on a protocol version, and none borrows the tracker.

use super::{code, position::Position};

/// Who answers a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Destination {
    /// The group's coordinator.
    Coordinator,
    /// The broker with this node id, as the leader of partitions.
    Broker(i32),
}

/// What a request asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RequestKind {
    /// OffsetCommit: store each entry's position and metadata.
    Commit,
    /// OffsetFetch: answer with the committed position and metadata.
    FetchCommitted,
    /// ListOffsets: answer with the offset for each entry's timestamp.
    ListOffsets,
    /// OffsetForLeaderEpoch: answer with the end of the epoch of each entry's position.
    Validate,
}

/// Pairs a reply with its request. A reply to a request that no longer matters does no harm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket {
    serial: u32,
    kind: RequestKind,
}

impl Ticket {
    pub(super) const fn new(serial: u64, kind: RequestKind) -> Self {
        Self { serial: serial as u32, kind }
    }

    /// What the request asks.
    pub const fn kind(self) -> RequestKind {
        self.kind
    }
}

/// What a reply says of one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[must_use]
pub struct Answer<'a> {
    pub(super) topic: &'a str,
    pub(super) topic_id: [u8; 16],
    pub(super) partition: i32,
    pub(super) error: i16,
    pub(super) position: Position,
    pub(super) metadata: &'a str,
}

impl<'a> Answer<'a> {
    /// No error and no offset: a commit that was accepted, or a lookup that found nothing.
    pub const fn new(topic: &'a str, partition: i32) -> Self {
        Self {
            topic,
            topic_id: [0; 16],
            partition,
            error: 0,
            position: Position::at(-1),
            metadata: "",
        }
    }

    /// Names the topic by its id, for a reply in which the name is empty.
    pub const fn with_topic_id(mut self, id: [u8; 16]) -> Self {
        self.topic_id = id;
        self
    }

    /// The Kafka error code.
    pub const fn with_error_code(mut self, code: i16) -> Self {
        self.error = code;
        self
    }

    /// The offset that was found, which is negative when there is none.
    pub const fn with_position(mut self, position: Position) -> Self {
        self.position = position;
        self
    }

    /// The text that was stored with a committed offset.
    pub const fn with_metadata(mut self, metadata: &'a str) -> Self {
        self.metadata = metadata;
        self
    }
}

/// What a partition needs from the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Need {
    /// Metadata that names its leader.
    Leader,
    /// Metadata from other brokers, since its leader may be out of date.
    LeaderConfirmed,
    /// A useful answer to this request.
    Answer(RequestKind, Destination),
}

/// What came of the last request about a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum LastAnswer {
    /// No reply has come.
    #[default]
    None,
    /// The reply left out what was asked for.
    LeftOut,
    /// The reply had this Kafka error code.
    Error(i16),
}

impl LastAnswer {
    /// The error code that it is handled as. No answer is treated like a broken connection.
    pub(super) fn error_code(self) -> i16 {
        if let Self::Error(code) = self { code } else { code::NETWORK_EXCEPTION }
    }
}
