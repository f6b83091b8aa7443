//! How a record ends.

use core::fmt;

use kafka_wire::{ErrorCode, records::Compression};

/// A record is in the log. If it belongs to a transaction, it counts only once that has committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Written {
    /// Its partition.
    pub partition: i32,
    /// Its offset, if the broker gave one. With `acks=0` none does.
    pub offset: Option<i64>,
    /// The time that the broker gave it, if the topic does not keep the producer's. It is not known
    /// for a record that was sent again after an attempt of unknown outcome.
    pub log_append_time: Option<i64>,
}

impl Written {
    /// The same for the record that is so many places later.
    pub(crate) fn later(self, places: u32) -> Self {
        Self { offset: self.offset.and_then(|offset| offset.checked_add(places.into())), ..self }
    }
}

/// A record that was accepted is not known to be in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Failure {
    /// It is not in the log, and never will be. Sending it again cannot write it twice.
    NotWritten(Cause),
    /// It may be in the log, or may still get there. Sending it again may write it twice.
    Unknown(Cause),
}

impl Failure {
    /// Why the producer gave up.
    pub const fn cause(&self) -> Cause {
        let (Self::NotWritten(cause) | Self::Unknown(cause)) = *self;
        cause
    }
}

/// Why the producer gave a record up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Cause {
    /// The broker refused its batch, for a reason that a retry would not cure.
    Refused(ErrorCode),
    /// The broker finds it too large, even in a batch of its own.
    #[non_exhaustive]
    TooLarge {
        /// The size of that batch before compression.
        size: u32,
    },
    /// `delivery.timeout.ms` has passed.
    TimedOut(Obstacle),
    /// It has been sent as often as `retries` and `acks` allow.
    OutOfRetries(Obstacle),
    /// The producer has stopped.
    Closed(Obstacle),
    /// Its transaction was aborted, or could no longer commit.
    Aborted,
    /// The broker has taken a later batch of the partition, so this one could only follow it.
    Overtaken,
    /// The broker refused to give the producer an id.
    NoProducerId(ErrorCode),
    /// The broker is older than Kafka 0.11, and the producer is idempotent.
    NoIdempotence,
    /// The broker is older than Kafka 0.11, and the record has headers.
    NoHeaders,
    /// The broker is too old for the codec, or the codec has failed.
    NoCodec(Compression),
    /// Its request is larger than the host's send buffer.
    #[non_exhaustive]
    SendBuffer {
        /// The size that would do.
        needed: u32,
    },
}

/// What a record was waiting for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Obstacle {
    /// A broker's last answer, for the batch or its topic.
    Answer(ErrorCode),
    /// The reply to its request.
    NoReply,
    /// A leader for its partition.
    NoLeader,
    /// A connection to the leader or the coordinator, which has this id.
    NoConnection(i32),
    /// A broker to say which is the coordinator.
    NoCoordinator,
    /// A producer id.
    NoProducerId,
    /// Its turn, behind earlier records or a quota.
    Backlog,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotWritten(cause) => write!(f, "not written: {cause}"),
            Self::Unknown(cause) => write!(f, "perhaps written, perhaps not: {cause}"),
        }
    }
}

impl core::error::Error for Failure {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Refused(code @ ErrorCode::TOPIC_AUTHORIZATION_FAILED) => {
                write!(f, "{code}: this principal needs the permission Write on the topic")
            }
            Self::Refused(code @ ErrorCode::CLUSTER_AUTHORIZATION_FAILED)
            | Self::NoProducerId(code @ ErrorCode::CLUSTER_AUTHORIZATION_FAILED) => write!(
                f,
                "{code}: an idempotent producer needs the permission Write on some topic, or \
                 IdempotentWrite on the cluster"
            ),
            Self::Refused(code) => write!(f, "the broker refused its batch with {code}"),
            Self::TooLarge { size } => write!(
                f,
                "its {size} bytes are too many for the topic's max.message.bytes or segment.bytes"
            ),
            Self::TimedOut(obstacle) => write!(f, "delivery.timeout.ms has passed, and {obstacle}"),
            Self::OutOfRetries(obstacle) => write!(f, "no retry is left, and {obstacle}"),
            Self::Closed(obstacle) => write!(f, "the producer has stopped, and {obstacle}"),
            Self::Aborted => f.write_str("its transaction cannot commit"),
            Self::Overtaken => f.write_str("a later record of its partition was written first"),
            Self::NoProducerId(code) => write!(f, "the broker refused a producer id with {code}"),
            Self::NoIdempotence => f.write_str(
                "brokers before Kafka 0.11 have no idempotence; to go without, and risk records that \
                 are written twice, set enable.idempotence=false",
            ),
            Self::NoHeaders => f.write_str("brokers before Kafka 0.11 cannot store headers"),
            Self::NoCodec(codec) => {
                write!(f, "{codec} cannot be written to this broker; change compression.type")
            }
            Self::SendBuffer { needed } => write!(f, "it needs a send buffer of {needed} bytes"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(code) => write!(f, "the broker's last answer was {code}"),
            Self::NoReply => f.write_str("its request got no reply"),
            Self::NoLeader => f.write_str("its partition had no leader"),
            Self::NoConnection(node) => write!(f, "there was no connection to broker {node}"),
            Self::NoCoordinator => f.write_str("no broker had named the coordinator"),
            Self::NoProducerId => f.write_str("no broker had given the producer an id"),
            Self::Backlog => f.write_str("it was waiting for its turn"),
        }
    }
}
