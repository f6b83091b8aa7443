//! Records as a driver delivers them: borrowed, or owned without a copy.

use std::sync::Arc;

use bytes::Bytes;
use kafka_offsets::tracker::{Position, Receipt};
use kafka_wire::records::{self, Headers, TimestampType};

/// One record, borrowed from the consumer's buffers.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub(super) topic: &'a str,
    pub(super) topic_id: &'a [u8; 16],
    pub(super) partition: i32,
    pub(super) receipt: Receipt,
    pub(super) timestamp_type: TimestampType,
    pub(super) leader_epoch: i32,
    pub(super) record: records::Record<'a>,
}

impl<'a> Record<'a> {
    /// The topic.
    #[inline]
    pub const fn topic(&self) -> &'a str {
        self.topic
    }

    /// The partition.
    #[inline]
    pub const fn partition(&self) -> i32 {
        self.partition
    }

    /// The offset.
    #[inline]
    pub const fn offset(&self) -> i64 {
        self.record.offset()
    }

    /// Milliseconds since 1970, or -1 in the oldest format.
    #[inline]
    pub const fn timestamp(&self) -> i64 {
        self.record.timestamp()
    }

    /// Whether the producer or the broker set the timestamp.
    #[inline]
    pub const fn timestamp_type(&self) -> TimestampType {
        self.timestamp_type
    }

    /// The epoch of the leader that wrote it, or -1 in the old formats.
    #[inline]
    pub const fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    /// The key, which is `None` when null.
    #[inline]
    pub const fn key(&self) -> Option<&'a [u8]> {
        self.record.key()
    }

    /// The value, which is `None` when null.
    #[inline]
    pub const fn value(&self) -> Option<&'a [u8]> {
        self.record.value()
    }

    /// The headers, in order.
    #[inline]
    pub fn headers(&self) -> Headers<'a> {
        self.record.headers()
    }

    /// Where reading goes on after it. Store all of this to resume from outside Kafka.
    #[inline]
    pub const fn next_position(&self) -> Position {
        Position::new(self.offset() + 1, self.leader_epoch).with_topic_id(*self.topic_id)
    }

    /// The generation that granted its partition, as in [`Event::Assigned`](super::Event). A store
    /// can fence a former owner by it, since a later owner has a higher one for as long as Kafka
    /// remembers the group.
    #[inline]
    pub const fn generation(&self) -> Option<i32> {
        self.receipt.generation()
    }

    /// The token with which to [`ack`](super::Handle::ack) it, from any thread.
    #[inline]
    pub const fn receipt(&self) -> Receipt {
        self.receipt
    }
}

/// One record that can be kept or sent to another thread. It is processed only once its
/// [`receipt`](Self::receipt) is [acked](super::Handle::ack), in any ack mode.
///
/// It shares the buffer that it arrived in, which stays in memory for as long as any of its records
/// does. That memory is not counted in `max.buffered.bytes`.
#[derive(Debug, Clone)]
pub struct OwnedRecord {
    pub(super) topic: Arc<str>,
    pub(super) topic_id: [u8; 16],
    pub(super) partition: i32,
    pub(super) receipt: Receipt,
    pub(super) timestamp_type: TimestampType,
    pub(super) leader_epoch: i32,
    pub(super) record: records::OwnedRecord,
}

impl OwnedRecord {
    /// The topic.
    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// The partition.
    pub const fn partition(&self) -> i32 {
        self.partition
    }

    /// The offset.
    pub const fn offset(&self) -> i64 {
        self.record.offset()
    }

    /// Milliseconds since 1970, or -1 in the oldest format.
    pub const fn timestamp(&self) -> i64 {
        self.record.timestamp()
    }

    /// Whether the producer or the broker set the timestamp.
    pub const fn timestamp_type(&self) -> TimestampType {
        self.timestamp_type
    }

    /// The epoch of the leader that wrote it, or -1 in the old formats.
    pub const fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    /// The key, which is `None` when null.
    pub fn key(&self) -> Option<&[u8]> {
        self.record.key()
    }

    /// The value, which is `None` when null.
    pub fn value(&self) -> Option<&[u8]> {
        self.record.value()
    }

    /// The key, as a handle of its own on the same memory.
    pub fn key_bytes(&self) -> Option<Bytes> {
        self.record.key_bytes()
    }

    /// The value, as a handle of its own on the same memory.
    pub fn value_bytes(&self) -> Option<Bytes> {
        self.record.value_bytes()
    }

    /// The headers, in order.
    pub fn headers(&self) -> Headers<'_> {
        self.record.headers()
    }

    /// Where reading goes on after it. Store all of this to resume from outside Kafka.
    pub const fn next_position(&self) -> Position {
        Position::new(self.offset() + 1, self.leader_epoch).with_topic_id(self.topic_id)
    }

    /// The generation that granted its partition, as in [`Event::Assigned`](super::Event). A store
    /// can fence a former owner by it, since a later owner has a higher one for as long as Kafka
    /// remembers the group.
    pub const fn generation(&self) -> Option<i32> {
        self.receipt.generation()
    }

    /// The token with which to [`ack`](super::Handle::ack) it, from any thread.
    pub const fn receipt(&self) -> Receipt {
        self.receipt
    }
}
