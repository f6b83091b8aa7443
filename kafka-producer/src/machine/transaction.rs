//! Where the producer stands in its transactions.
//!
//! ```text
//! Unused -> Idle -> Open -> Committing -> CommitSent -> Committed -> Idle
//!                    |          |             |
//!                    +----------+-> Failed <--+
//!                    +----------+-----+-> Aborting -> Idle
//! ```
//!
//! Any of them but `Committed` can lead to `Dead`. The epoch changes only between transactions.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_wire::ApiKey;

use super::producer_id::Identity;
use crate::{
    outcome::Obstacle,
    storage::{Storage, Text},
    transaction::{Reason, Remedy, TransactionError},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// The producer has no transactional id.
    Off,
    /// No transaction has been asked for, so no predecessor is fenced yet.
    Unused,
    /// Between transactions. If the producer has no epoch, it asks for one.
    Idle,
    Open,
    /// It cannot commit, and waits for the application to abort it.
    Failed(Reason),
    /// It waits for its records and offsets.
    Committing,
    /// EndTxn has been sent. Once an attempt may have taken effect, only a success settles the matter.
    CommitSent {
        is_in_doubt: bool,
    },
    /// The application has yet to hear of it.
    Committed,
    Aborting {
        is_for_close: bool,
    },
    Dead(TransactionError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    /// The producer adds each partition and group to the transaction before it writes there, and keeps
    /// its epoch from one transaction to the next.
    BeforeKip890,
    /// The brokers add them, and each transaction has an epoch of its own.
    Kip890,
}

/// The requests to the two coordinators. One is in flight at a time, and no transaction ends before
/// its reply, so a reply is always about the present one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    InitProducerId,
    AddPartitions,
    AddOffsets,
    CommitOffsets,
    End,
}

impl Api {
    pub fn key(self) -> ApiKey {
        match self {
            Self::InitProducerId => ApiKey::INIT_PRODUCER_ID,
            Self::AddPartitions => ApiKey::ADD_PARTITIONS_TO_TXN,
            Self::AddOffsets => ApiKey::ADD_OFFSETS_TO_TXN,
            Self::CommitOffsets => ApiKey::TXN_OFFSET_COMMIT,
            Self::End => ApiKey::END_TXN,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Attempts {
    pub in_flight: Option<Api>,
    pub not_before: Duration,
    /// How many have failed in a row, and what came of the last.
    pub failures: u32,
    pub last: Option<Obstacle>,
}

impl Attempts {
    pub const NONE: Self =
        Self { in_flight: None, not_before: Duration::ZERO, failures: 0, last: None };
}

pub(super) struct Transaction<S: Storage> {
    pub id: S::Name,
    pub coordinator: Route,
    pub phase: Phase,
    pub protocol: Protocol,
    pub attempts: Attempts,
    /// Counts transactions, so that a partition can say to which it was last added.
    pub number: u64,
    /// The serial of its first batch.
    pub first_batch: u64,
    /// When a broker may first have heard of it.
    pub started_at: Option<Duration>,
    /// The next transaction must not share this one's epoch. Before KIP-890, a late copy of a request
    /// would otherwise count in the next transaction, and could even end it.
    pub needs_new_epoch: bool,
    /// The id and epoch that InitProducerId is to raise (KIP-360).
    pub previous: Option<Identity>,
}

impl<S: Storage> Transaction<S> {
    pub const OFF: Self = Self {
        id: Text::EMPTY,
        coordinator: Route::ANY_BROKER,
        phase: Phase::Off,
        protocol: Protocol::BeforeKip890,
        attempts: Attempts::NONE,
        number: 0,
        first_batch: 0,
        started_at: None,
        needs_new_epoch: false,
        previous: None,
    };

    #[inline]
    pub fn is_on(&self) -> bool {
        !matches!(self.phase, Phase::Off)
    }

    #[inline]
    pub fn takes_records(&self) -> bool {
        matches!(self.phase, Phase::Off | Phase::Open)
    }

    /// Whether it is under way, and can still commit.
    pub fn is_sound(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Committing)
    }

    /// Whether it is ending, so that a close must wait for it.
    pub fn is_ending(&self) -> bool {
        matches!(self.phase, Phase::Committing | Phase::CommitSent { .. } | Phase::Aborting { .. })
    }

    /// Whether a partition that was last added to the transaction `added_to` must be added to this one.
    pub fn lacks(&self, added_to: u64) -> bool {
        self.protocol == Protocol::BeforeKip890 && added_to != self.number
    }

    pub fn may_write_to(&self, added_to: u64) -> bool {
        !self.is_on() || (self.is_sound() && !self.lacks(added_to))
    }

    pub fn begin(&mut self, first_batch: u64) {
        (self.phase, self.number, self.first_batch) = (Phase::Open, self.number + 1, first_batch);
    }

    /// Only an abort can end it now. The first reason is kept, since the others follow from it.
    pub fn fail(&mut self, reason: Reason) {
        if self.is_sound() {
            self.phase = Phase::Failed(reason);
        }
    }

    pub fn may_be_committed(&self) -> bool {
        let Phase::CommitSent { is_in_doubt } = self.phase else { return false };
        is_in_doubt || self.attempts.in_flight.is_some()
    }

    /// The producer can do no more.
    pub fn die(&mut self, remedy: Remedy, reason: Reason) {
        if !matches!(self.phase, Phase::Off | Phase::Committed | Phase::Dead(_)) {
            let may_be_committed = self.may_be_committed();
            self.phase = Phase::Dead(TransactionError { remedy, reason, may_be_committed });
        }
    }

    /// Whether the coordinator may have aborted it for its age.
    pub fn is_overdue(&self, now: Duration, timeout: Duration) -> bool {
        self.started_at.is_some_and(|at| now.saturating_sub(at) >= timeout)
    }
}
