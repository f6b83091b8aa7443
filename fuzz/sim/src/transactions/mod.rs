//! Transactions, as Kafka runs them before KIP-890 and after.
//!
//! `entry` has the rules for one transactional id, and `coordinator` keeps the ids of one partition
//! of the transaction log with their timers. Neither knows of nodes or logs. `hosting` puts the
//! coordinators on nodes and writes their markers, and `leader` is what a partition's leader asks
//! before it takes a transactional write.

mod coordinator;
mod entry;
mod hosting;
mod leader;
mod summary;

use std::time::Duration;

pub(crate) use hosting::Transactions;
pub(crate) use kafka_offsets::log::{Marker, Producer};
pub(crate) use leader::{Generation, TransactionalWrite};
pub use summary::{TransactionState, TransactionSummary};

/// A topic's name and a partition's index.
pub(crate) type Partition = (String, i32);

/// What the end of a transaction does to its producer's epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// The epoch carries on, so nothing tells one transaction's requests from the next one's.
    Old,
    /// Every transaction has an epoch of its own (KIP-890).
    New,
}

/// Each is set by the broker property that its comment names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Config {
    /// `transaction.version`
    pub(crate) version: i16,
    /// `transaction.state.log.num.partitions`
    pub(crate) partitions: u16,
    /// `transaction.max.timeout.ms`
    pub(crate) max_timeout: Duration,
    /// `transaction.abort.timed.out.transaction.cleanup.interval.ms`
    pub(crate) timeout_check_interval: Duration,
    /// `transactional.id.expiration.ms`
    pub(crate) id_expiration: Duration,
    /// `add.partitions.to.txn.retry.backoff.max.ms`
    pub(crate) max_produce_wait: Duration,
    /// `sim.transaction.marker.delay.ms`
    pub(crate) marker_delay: Duration,
}

impl Config {
    pub(crate) const MAX_VERSION: i16 = 2;

    pub(crate) const DEFAULT: Self = Self {
        version: Self::MAX_VERSION,
        partitions: 4,
        max_timeout: Duration::from_mins(15),
        timeout_check_interval: Duration::from_secs(10),
        id_expiration: Duration::from_hours(7 * 24),
        max_produce_wait: Duration::from_millis(100),
        marker_delay: Duration::from_millis(1),
    };

    /// The protocol of the aborts that the coordinator starts. A client's request has that of its
    /// own version, whatever this is.
    fn protocol(&self) -> Protocol {
        if self.version >= 2 { Protocol::New } else { Protocol::Old }
    }
}
