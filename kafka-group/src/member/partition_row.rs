//! One partition in the member's tables, and the states through which it passes.

/// The id of a topic whose id is not known, and of every partition under the classic protocol.
pub(super) const NO_ID: [u8; 16] = [0; 16];
/// In place of a topic's index: a topic id whose name is not known yet (KIP-848).
pub(super) const UNNAMED: u32 = u32::MAX;
/// In place of a topic's index: an opaque assignment, which is handed over like one partition.
pub(super) const OPAQUE: u32 = u32::MAX - 1;

/// Each change is made first and told to the host later, so the states come in pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum PartitionState {
    /// Ours, and `Assigned` has yet to be polled.
    #[default]
    Granted,
    Owned,
    /// Still ours, and `Revoke` has yet to be polled.
    ToRevoke,
    Revoking,
    /// No longer ours, and `Lost` has yet to be polled.
    Lost,
    /// Kept only while the `Lost` event that lists it is being read.
    Gone,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PartitionRow {
    pub(super) topic_id: [u8; 16],
    /// An index into the topic table, [`UNNAMED`] or [`OPAQUE`].
    pub(super) topic: u32,
    pub(super) partition: i32,
    pub(super) state: PartitionState,
    pub(super) is_in_latest_event: bool,
}

/// What rows are sorted by.
pub(super) type Key = ([u8; 16], u32, i32);

impl PartitionRow {
    pub(super) fn new(topic_id: [u8; 16], topic: u32, partition: i32) -> Self {
        Self { topic_id, topic, partition, ..Self::default() }
    }

    /// Whether it is ours, as far as the group is concerned.
    pub(super) fn is_held(&self) -> bool {
        !matches!(self.state, PartitionState::Lost | PartitionState::Gone)
    }

    /// Whether it is ours, and the host has been told so.
    pub(super) fn is_announced(&self) -> bool {
        self.is_held() && self.state != PartitionState::Granted
    }

    /// The partition as the coordinator names it: by topic id if it has one.
    pub(super) fn key_by_id(&self) -> Key {
        (self.topic_id, if self.topic_id == NO_ID { self.topic } else { 0 }, self.partition)
    }

    /// The partition as the application names it. The topic table is in order of name.
    pub(super) fn key_by_name(&self) -> Key {
        (NO_ID, self.topic, self.partition)
    }
}
