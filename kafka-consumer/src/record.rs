//! A delivered record.

use kafka_offsets::tracker::{Position, Receipt, TopicKey};
use kafka_wire::records::{self, Headers, TimestampType};

/// One record. It borrows the host's buffers and never the consumer, so the application can hold
/// it while the consumer acks, heartbeats and receives the next fetch.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub(crate) content: records::Record<'a>,
    pub(crate) topic: TopicKey,
    pub(crate) topic_id: [u8; 16],
    pub(crate) partition: i32,
    pub(crate) receipt: Receipt,
    pub(crate) timestamp_type: TimestampType,
    pub(crate) leader_epoch: i32,
}

impl<'a> Record<'a> {
    /// The key, which is `None` when null.
    #[inline]
    pub const fn key(&self) -> Option<&'a [u8]> {
        self.content.key()
    }

    /// The value, which is `None` when null.
    #[inline]
    pub const fn value(&self) -> Option<&'a [u8]> {
        self.content.value()
    }

    /// The headers, in order.
    #[inline]
    pub fn headers(&self) -> Headers<'a> {
        self.content.headers()
    }

    /// Milliseconds since 1970, or -1 in the oldest format.
    #[inline]
    pub const fn timestamp(&self) -> i64 {
        self.content.timestamp()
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

    /// Stands for the topic: see [`Consumer::topic_name`](crate::Consumer::topic_name). Newer
    /// brokers do not put the name in the frame.
    #[inline]
    pub const fn topic_key(&self) -> TopicKey {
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
        self.content.offset()
    }

    /// Where reading goes on after it. Store all of this to resume from outside Kafka.
    #[inline]
    pub const fn next_position(&self) -> Position {
        Position::new(self.offset() + 1, self.leader_epoch).with_topic_id(self.topic_id)
    }

    /// The generation that granted its partition, as in [`Event::Assigned`](crate::Event). A store
    /// can fence a former owner by it, since a later owner has a higher one for as long as Kafka
    /// remembers the group.
    #[inline]
    pub const fn generation(&self) -> Option<i32> {
        self.receipt.generation()
    }

    /// In a share group, how often any member has been given it, this time included.
    #[cfg(feature = "share")]
    #[inline]
    pub const fn delivery_count(&self) -> u32 {
        self.receipt.attempt() + 1
    }

    /// The token with which to ack it.
    #[inline]
    pub const fn receipt(&self) -> Receipt {
        self.receipt
    }

    /// The record as `kafka-wire` read it.
    #[inline]
    pub const fn content(&self) -> &records::Record<'a> {
        &self.content
    }
}
