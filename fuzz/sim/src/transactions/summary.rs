//! A transactional id as tests and administrators see it.

use std::time::Duration;

use super::Marker;
use super::entry::{Entry, State};

/// The state of a transactional id, by Kafka's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionState {
    /// Its producer has had no transaction yet.
    Empty,
    /// A transaction is open.
    Ongoing,
    /// The transaction is committed, and its markers are being written.
    PrepareCommit,
    /// The transaction is aborted, and its markers are being written.
    PrepareAbort,
    /// The last transaction is committed in all its partitions.
    CompleteCommit,
    /// The last transaction is aborted in all its partitions.
    CompleteAbort,
}

impl TransactionState {
    pub(crate) const NAMES: [&str; 6] =
        ["Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort"];

    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// A transactional id at a glance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransactionSummary {
    /// Its state.
    pub state: TransactionState,
    /// Its producer id.
    pub producer_id: i64,
    /// Its producer epoch.
    pub producer_epoch: i16,
    /// How long a transaction may stay open.
    pub timeout: Duration,
    /// When its producer's latest transaction began.
    pub started: Option<Duration>,
    /// The topics and partitions of its transaction that have no marker yet, in order. A group's
    /// offsets count as a partition of `__consumer_offsets`.
    pub partitions: Vec<(String, i32)>,
}

impl TransactionSummary {
    pub(super) fn of(entry: &Entry) -> Self {
        let state = match &entry.state {
            State::Empty => TransactionState::Empty,
            State::Ongoing(_) => TransactionState::Ongoing,
            State::Preparing(ending) => match ending.marker {
                Marker::Commit => TransactionState::PrepareCommit,
                Marker::Abort => TransactionState::PrepareAbort,
            },
            State::Complete(Marker::Commit) => TransactionState::CompleteCommit,
            State::Complete(Marker::Abort) => TransactionState::CompleteAbort,
        };
        Self {
            state,
            producer_id: entry.producer.id(),
            producer_epoch: entry.producer.epoch(),
            timeout: entry.timeout,
            started: entry.started,
            partitions: entry.partitions().cloned().collect(),
        }
    }
}
