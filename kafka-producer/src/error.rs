//! Why a record was not accepted.

use core::fmt;

use kafka_wire::ErrorCode;

use crate::transaction::{Remedy, TransactionError};

/// A record was not accepted, so it is certainly not written, and will get no report.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum SendError {
    /// Temporary: there is no room until earlier records have ended. They now leave without lingering.
    Full,
    /// Temporary: the topic's partitions are not known yet, and are being asked for.
    #[non_exhaustive]
    NoMetadata {
        /// What a broker last said of the topic.
        last_answer: Option<ErrorCode>,
    },
    /// The record can never fit.
    #[non_exhaustive]
    TooLarge {
        /// The most bytes that it takes, as a batch of its own.
        size: usize,
        /// The setting that it exceeds.
        setting: &'static str,
        /// That setting's value.
        limit: usize,
    },
    /// The topic does not have the partition that the record or a partitioner has named.
    #[non_exhaustive]
    NoSuchPartition {
        /// That partition.
        partition: i64,
        /// How many it has.
        count: u32,
    },
    /// The topic's name is invalid, or we may not use it.
    TopicRefused(ErrorCode),
    /// Fixed storage cannot hold the topic.
    #[non_exhaustive]
    Capacity {
        /// The parameter of [`Fixed`](crate::Fixed) that is too small.
        parameter: &'static str,
        /// The value that would do.
        needed: usize,
    },
    /// The timestamp is below -1.
    NegativeTimestamp(i64),
    /// The producer has a `transactional.id`, and no transaction is open that can commit.
    Transaction(TransactionError),
    /// The producer is closing, or has closed.
    Closed,
}

impl SendError {
    /// Whether the same record may be accepted once [`revision`](crate::Producer::revision) has changed.
    pub const fn is_temporary(&self) -> bool {
        matches!(self, Self::Full | Self::NoMetadata { .. })
    }

    /// What a transactional producer's caller must do, unless it can go without the record.
    pub const fn remedy(&self) -> Remedy {
        match self {
            Self::Transaction(error) => error.remedy,
            Self::Closed => Remedy::Stop,
            _ if self.is_temporary() => Remedy::Retry,
            _ => Remedy::Abort,
        }
    }
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Full => {
                f.write_str("the producer's memory is full of records that have not ended")
            }
            Self::NoMetadata { last_answer: None } => {
                f.write_str("no broker has described the topic yet")
            }
            Self::NoMetadata { last_answer: Some(code) } => {
                write!(f, "the brokers answer {code} for the topic; check that it exists")
            }
            Self::TooLarge { size, setting, limit } => {
                write!(f, "the record takes up to {size} bytes, and {setting} is {limit}")
            }
            Self::NoSuchPartition { partition, count } => {
                write!(f, "there is no partition {partition}, as the topic has {count}")
            }
            Self::TopicRefused(code @ ErrorCode::TOPIC_AUTHORIZATION_FAILED) => {
                write!(f, "{code}: this principal needs the permission Write on the topic")
            }
            Self::TopicRefused(code) => write!(f, "the topic is refused with {code}"),
            Self::Capacity { parameter, needed } => {
                write!(f, "the topic does not fit: raise {parameter} of `Fixed` to {needed}")
            }
            Self::NegativeTimestamp(millis) => write!(f, "the timestamp {millis} is negative"),
            Self::Transaction(error) => error.fmt(f),
            Self::Closed => f.write_str("the producer has been closed"),
        }
    }
}

impl core::error::Error for SendError {}
