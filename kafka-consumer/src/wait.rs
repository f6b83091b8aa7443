//! What a report of a long wait says.

use core::{fmt, time::Duration};

use kafka_cluster::Disconnect;
use kafka_offsets::tracker;
use kafka_wire::{ApiKey, ErrorCode};

/// Something that a partition, a topic, delivery or the member has wanted for `request.timeout.ms`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Wait {
    /// What it is.
    pub awaited: Awaited,
    /// The node id of the broker that is asked for it, if that is known.
    pub from: Option<i32>,
    /// What came of asking.
    pub last_answer: LastAnswer,
    /// For how long. Time in which the process was frozen, a quota held requests back or a reply was
    /// arriving is left out.
    pub waited: Duration,
}

/// What is waited for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Awaited {
    /// A useful answer to this request.
    Answer(ApiKey),
    /// Metadata that names the partition's leader.
    Leader,
    /// Metadata that lists this broker, from which the partition is to be read.
    Address(i32),
    /// Confirmation by other brokers, since the partition's leader may be out of date.
    LeaderConfirmed,
    /// The rest of the group, while the coordinator holds the member's JoinGroup or SyncGroup.
    OtherMembers,
    /// The end of the session that holds the member's `group.instance.id`.
    InstanceId,
    /// The application's acks, since the partition has as many unfinished records as it may.
    PartitionAcks,
    /// The application's acks, since `max.in.flight.records` or `max.in.flight.bytes` holds all
    /// partitions back.
    Acks,
    /// A new reader for a split partition, since its stream or iterator was dropped.
    Reader,
}

/// What came of the last attempt to get what is waited for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LastAnswer {
    /// No reply has come.
    None,
    /// The connection failed.
    Disconnected(Disconnect),
    /// The reply had this error.
    Error(ErrorCode),
    /// The reply left out what was asked for.
    LeftOut,
    /// The reply was in order, and did not help: a fetch brought no records though the log has more,
    /// or a broker knew of no newer leader.
    Unhelpful,
}

impl From<tracker::LastAnswer> for LastAnswer {
    fn from(answer: tracker::LastAnswer) -> Self {
        match answer {
            tracker::LastAnswer::Error(code) => Self::Error(ErrorCode::new(code)),
            tracker::LastAnswer::LeftOut => Self::LeftOut,
            _ => Self::None,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "has waited {} s for {}", self.waited.as_secs(), self.awaited)?;
        match (self.from, self.awaited) {
            (_, Awaited::PartitionAcks) => return f.write_str("; it is at max.unfinished.records"),
            (_, Awaited::Acks) => {
                return f.write_str("; it is at max.in.flight.records or max.in.flight.bytes");
            }
            (_, Awaited::Reader) => {
                return f.write_str("; its stream or iterator was dropped, so split it again");
            }
            (Some(node), Awaited::Answer(_)) => write!(f, " from broker {node}"),
            (Some(node), _) => write!(f, ", asking broker {node}"),
            (None, Awaited::Answer(ApiKey::OFFSET_COMMIT | ApiKey::OFFSET_FETCH)) => {
                f.write_str(" from the coordinator, which has not been found")
            }
            (None, _) => f.write_str(", asking bootstrap.servers"),
        }?;
        match self.last_answer {
            LastAnswer::None => f.write_str("; no reply has come"),
            LastAnswer::Disconnected(cause) => write!(f, "; {cause}"),
            LastAnswer::Error(code) => write!(f, "; the last reply was {code}"),
            LastAnswer::LeftOut => f.write_str("; the last reply left it out"),
            LastAnswer::Unhelpful => f.write_str("; the last reply brought nothing new"),
        }
    }
}

impl fmt::Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(api) => write!(f, "an answer to {api}"),
            Self::Leader => f.write_str("a leader"),
            Self::Address(node) => write!(f, "the address of broker {node}"),
            Self::LeaderConfirmed => f.write_str("other brokers to confirm its leader"),
            Self::OtherMembers => f.write_str("the other members to join"),
            Self::InstanceId => f.write_str("its group.instance.id to be free"),
            Self::Reader => f.write_str("a reader"),
            Self::PartitionAcks | Self::Acks => f.write_str("the application's acks"),
        }
    }
}
