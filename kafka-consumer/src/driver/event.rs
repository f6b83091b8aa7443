//! The machine's events in forms that do not borrow it.

use std::{boxed::Box, string::String, time::Duration, vec::Vec};

use kafka_group::member::Reason;
use kafka_offsets::tracker::{self, Notice, PartitionView, Position};

use super::{Batch, CommitReport, Problem, Record};

/// A record, or something that the application must know. See [`crate::Event`] for the rules.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The next record.
    Record(Record<'a>),
    /// The next records, for a call that asks for a batch.
    Batch(Batch),
    /// These partitions are now ours too. Nothing of them has been delivered yet.
    #[non_exhaustive]
    Assigned {
        /// The new partitions; there may be none.
        partitions: Vec<Partition>,
        /// What caused the rebalance.
        reason: Reason,
        /// The generation, or under KIP-848 the member epoch, that granted them. Their records
        /// carry it too. There is none for partitions that were assigned by hand.
        generation: Option<i32>,
    },
    /// These are being handed over: ack their records, commit if commits are manual, poll again.
    #[non_exhaustive]
    Revoked {
        /// The partitions that go.
        partitions: Vec<Partition>,
        /// Why they go.
        reason: Reason,
    },
    /// These are no longer ours, and it is too late to commit.
    #[non_exhaustive]
    Lost {
        /// The partitions that are gone.
        partitions: Vec<Partition>,
        /// Why they are gone.
        reason: Reason,
    },
    /// With `enable.partition.eof`: every record before the end of a partition has been delivered.
    #[non_exhaustive]
    PartitionEof {
        /// The topic.
        topic: String,
        /// The partition.
        partition: i32,
        /// Where the broker last said that it ends. Under `read_committed` that is the last stable
        /// offset.
        offset: i64,
    },
    /// In a share group: the acknowledgement of these offsets has ended. Each ends exactly once.
    #[cfg(feature = "share")]
    #[non_exhaustive]
    Acknowledged {
        /// The topic.
        topic: String,
        /// The partition.
        partition: i32,
        /// The first offset.
        first_offset: i64,
        /// The last offset.
        last_offset: i64,
        /// What it said of them.
        ack_type: crate::share::AckType,
        /// How it ended.
        outcome: crate::share::Outcome,
    },
    /// In a share group: the settings that the broker has for it. This comes once, after the first join.
    #[cfg(feature = "share")]
    ShareSettings(crate::share::GroupSettings),
    /// Commits that nobody waits for have ended, well or not.
    Committed(CommitReport),
    /// Something went wrong, and the consumer goes on.
    Problem(Box<Problem>),
    /// The consumer has closed. This is the last event.
    Closed,
}

/// Where a partition stood when this was made.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// Whether the application has paused it.
    pub paused: bool,
    /// The position of the lowest unfinished record.
    pub processed: Option<Position>,
    /// The position that the coordinator last confirmed. On `Assigned` it is yet to be fetched.
    pub committed: Option<Position>,
    /// The text that was stored with the committed offset when we took the partition over.
    pub committed_metadata: Option<String>,
    /// The high watermark, as a broker last gave it.
    pub log_end: Option<i64>,
    /// How many offsets lie between the processed position and the high watermark.
    pub lag: Option<u64>,
    /// How long ago a broker gave that high watermark. Only [`Handle::partitions`](super::Handle::partitions)
    /// says, and only if the lag is known.
    pub lag_age: Option<Duration>,
    /// What keeps it from being read, such as an open transaction.
    pub held_up_by: Option<Notice>,
}

impl Partition {
    pub(super) fn list(partitions: tracker::Partitions<'_>) -> Vec<Self> {
        let own = |view: PartitionView<'_>| Self {
            topic: view.topic().into(),
            partition: view.partition(),
            paused: view.is_paused(),
            processed: view.processed(),
            committed: view.committed(),
            committed_metadata: view.committed_metadata().map(String::from),
            log_end: view.log_end(),
            lag: view.lag(),
            lag_age: None,
            held_up_by: view.held_up_by(),
        };
        partitions.iter().map(own).collect()
    }
}

/// Who we are in the group, for a transactional producer (KIP-447).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupMetadata {
    /// `group.id`.
    pub group_id: String,
    /// The member id.
    pub member_id: String,
    /// The generation, or under KIP-848 the member epoch.
    pub generation: i32,
    /// `group.instance.id`.
    pub instance_id: Option<String>,
}
