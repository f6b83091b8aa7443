//! A record as a driver lends it.

use std::{fmt, sync::Arc};

use kafka_offsets::tracker::{Acked, Position, Receipt};
use kafka_wire::records::{self, Headers, TimestampType};

/// What the records of one batch have in common.
#[derive(Debug, Clone)]
pub(super) struct Origin {
    pub topic: Arc<str>,
    pub topic_id: [u8; 16],
    pub partition: i32,
    /// That of any of them.
    pub receipt: Receipt,
    pub timestamp_type: TimestampType,
    pub leader_epoch: i32,
}

impl Origin {
    /// That of a record which no consumer has delivered.
    pub fn new(topic: &str, partition: i32) -> Self {
        Self {
            topic: topic.into(),
            topic_id: [0; 16],
            partition,
            receipt: Receipt::unissued(0),
            timestamp_type: TimestampType::CreateTime,
            leader_epoch: -1,
        }
    }

    pub fn describe(
        &self,
        name: &str,
        content: &records::Record<'_>,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        f.debug_struct(name)
            .field("topic", &self.topic)
            .field("partition", &self.partition)
            .field("content", content)
            .finish_non_exhaustive()
    }
}

/// The consumer that a record came from.
pub(super) trait Acker: Send + Sync {
    fn ack(&self, receipt: Receipt) -> Acked;
    #[cfg(feature = "share")]
    fn decide(&self, receipt: Receipt, verdict: Verdict) -> Result<Acked, super::Error>;
}

/// The machine's `release` or `reject`.
#[cfg(feature = "share")]
pub(super) type Verdict = fn(
    &mut crate::Consumer<crate::Heap>,
    core::time::Duration,
    Receipt,
) -> Result<Acked, crate::Error>;

/// The methods that borrowed and owned records share. Each has `origin` and `content`.
macro_rules! record_methods {
    ($life:lifetime) => {
        /// The topic.
        #[inline]
        pub fn topic(&self) -> &$life str {
            &self.origin().topic
        }

        /// The partition.
        #[inline]
        pub fn partition(&self) -> i32 {
            self.origin().partition
        }

        /// The offset.
        #[inline]
        pub fn offset(&self) -> i64 {
            self.content().offset()
        }

        /// Milliseconds since 1970, or -1 in the oldest format.
        #[inline]
        pub fn timestamp(&self) -> i64 {
            self.content().timestamp()
        }

        /// Whether the producer or the broker set the timestamp.
        #[inline]
        pub fn timestamp_type(&self) -> TimestampType {
            self.origin().timestamp_type
        }

        /// The epoch of the leader that wrote it, or -1 in the old formats.
        #[inline]
        pub fn leader_epoch(&self) -> i32 {
            self.origin().leader_epoch
        }

        /// The key, which is `None` when null.
        #[inline]
        pub fn key(&self) -> Option<&$life [u8]> {
            self.content().key()
        }

        /// The value, which is `None` when null.
        #[inline]
        pub fn value(&self) -> Option<&$life [u8]> {
            self.content().value()
        }

        /// The headers, in order.
        #[inline]
        pub fn headers(&self) -> Headers<$life> {
            self.content().headers()
        }

        /// Where reading goes on after it. Store all of this to resume from outside Kafka.
        #[inline]
        pub fn next_position(&self) -> Position {
            let origin = self.origin();
            let next = self.offset().saturating_add(1);
            Position::new(next, origin.leader_epoch).with_topic_id(origin.topic_id)
        }

        /// The generation that granted its partition, as in [`Event::Assigned`](super::Event). A
        /// store can fence a former owner by it, since a later owner has a higher one for as long as
        /// Kafka remembers the group.
        #[inline]
        pub fn generation(&self) -> Option<i32> {
            self.origin().receipt.generation()
        }

        /// How often this consumer has had it [given back](super::Handle::give_back).
        #[inline]
        pub fn attempt(&self) -> u32 {
            self.origin().receipt.attempt()
        }

        /// In a share group, how often any member has been given it, this time included.
        #[cfg(feature = "share")]
        #[inline]
        pub fn delivery_count(&self) -> u32 {
            self.attempt() + 1
        }

        /// The token with which to [`ack`](super::Handle::ack) it, from any thread.
        #[inline]
        pub fn receipt(&self) -> Receipt {
            self.origin().receipt.at(self.offset())
        }
    };
}
pub(super) use record_methods;

/// One record, borrowed from the consumer's buffers or from a [`Batch`](super::Batch).
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) origin: &'a Origin,
    pub(super) content: records::Record<'a>,
    pub(super) consumer: &'a dyn Acker,
}

impl<'a> Record<'a> {
    record_methods!('a);

    /// Marks it as processed. The consumer's own [`ack`](super::Handle::ack) cannot be called while
    /// the record borrows the consumer.
    pub fn ack(&self) -> Acked {
        self.consumer.ack(self.receipt())
    }

    /// In a share group, has it delivered again: see [`Handle::release`](super::Handle::release).
    #[cfg(feature = "share")]
    pub fn release(&self) -> Result<Acked, super::Error> {
        self.consumer.decide(self.receipt(), crate::Consumer::release)
    }

    /// In a share group, says that it cannot be processed. No member gets it again.
    #[cfg(feature = "share")]
    pub fn reject(&self) -> Result<Acked, super::Error> {
        self.consumer.decide(self.receipt(), crate::Consumer::reject)
    }

    #[inline]
    fn origin(&self) -> &'a Origin {
        self.origin
    }

    #[inline]
    fn content(&self) -> &records::Record<'a> {
        &self.content
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.describe("Record", &self.content, f)
    }
}
