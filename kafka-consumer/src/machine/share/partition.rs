//! What a member of a share group knows of one partition, beside what the tracker does.

use core::time::Duration;

use kafka_cluster::{Route, TroubleTimer};
use kafka_offsets::tracker::{PartitionView, TopicKey};

use crate::ProblemKind;

/// Why the member keeps a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Assigned,
    /// It is no longer fetched. Its records are still ours to deliver and to acknowledge.
    Revoked,
    /// The row is free.
    Gone,
}

/// What to do about batches that cannot be read.
#[derive(Debug, Clone, Copy)]
pub(super) enum BadBatch {
    None,
    /// The partition is not fetched. A member that lacks a codec would otherwise use up the deliveries
    /// of every record, and the broker would drop them all.
    HoldsUp {
        problem: ProblemKind,
        last_offset: i64,
        timer: TroubleTimer,
    },
    /// The application has said to reject what cannot be read up to this offset.
    Skipped {
        last_offset: i64,
    },
}

#[derive(Debug)]
pub(super) struct SharePartition {
    pub topic: TopicKey,
    pub topic_id: [u8; 16],
    pub number: i32,
    pub standing: Standing,
    /// The session in which its records were acquired, and must be acknowledged.
    pub session: Option<Route>,
    /// The broker has it in that session, and so may acquire from it in any fetch.
    pub is_listed: bool,
    /// The request in flight there has acknowledgements of it.
    pub awaits_answer: bool,
    /// It is not fetched before then, after an error.
    pub retry_at: Duration,
    pub bad_batch: BadBatch,
}

impl SharePartition {
    pub fn new(view: &PartitionView<'_>, topic_id: [u8; 16]) -> Self {
        Self {
            topic: view.topic_key(),
            topic_id,
            number: view.partition(),
            standing: Standing::Assigned,
            session: None,
            is_listed: false,
            awaits_answer: false,
            retry_at: Duration::ZERO,
            bad_batch: BadBatch::None,
        }
    }

    pub fn is_held_up(&self) -> bool {
        matches!(self.bad_batch, BadBatch::HoldsUp { .. })
    }

    /// Whether to fetch it over this route, to the broker `node`.
    pub fn is_wanted(
        &self,
        now: Duration,
        view: &PartitionView<'_>,
        (route, node): (Route, i32),
    ) -> bool {
        view.leader() == Some(node)
            && self.standing == Standing::Assigned
            && self.session.is_none_or(|session| session == route)
            && !view.is_paused()
            && !self.is_held_up()
            && now >= self.retry_at
    }
}
