//! Figures for an operator.

use core::time::Duration;

use kafka_group::member::{Phase, Status};

use super::consumer::Consumer;
use crate::Storage;

/// A snapshot of how the consumer is doing. Counts run from its construction.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Statistics {
    /// The member: phase, generation, coordinator, last heartbeat and rebalances.
    pub group: Status,
    /// How many partitions are ours.
    pub partitions: usize,
    /// The sum of their lags, as far as known.
    pub lag: u64,
    /// Records given to the application.
    pub records: u64,
    /// Fetch requests that were answered.
    pub fetches: u64,
    /// How long brokers have said, in all, that they hold our requests back for a quota.
    pub throttled: Duration,
    /// Bytes of requests.
    pub bytes_sent: u64,
    /// Bytes of replies.
    pub bytes_received: u64,
    /// Bytes of fetched frames that the host holds now.
    pub bytes_buffered: usize,
    /// Commit requests that were answered.
    pub commits: u64,
    /// How long the last of them took.
    pub commit_latency: Option<Duration>,
    /// Reports of commits in which some partition failed.
    pub failed_commits: u64,
    /// Connections that failed or could not be made.
    pub disconnects: u64,
}

impl<S: Storage> Consumer<S> {
    /// What the member is doing. Unlike [`statistics`](Self::statistics), it reads no table.
    pub fn phase(&self) -> Phase {
        self.cx.member.phase()
    }

    /// How the consumer is doing. [`partitions`](Self::partitions) has the figures of each
    /// partition.
    pub fn statistics(&self) -> Statistics {
        let (commits, partitions) =
            (&self.coordinator.commits, self.cx.tracker.partitions().iter());
        let connections = self.cx.cluster.statistics();
        Statistics {
            group: self.cx.member.status(),
            partitions: partitions.clone().count(),
            lag: partitions.filter_map(|view| view.lag()).fold(0, u64::saturating_add),
            records: self.delivery.records(),
            fetches: self.fetcher.replies(),
            throttled: connections.throttled,
            bytes_sent: connections.bytes_sent,
            bytes_received: connections.bytes_received,
            bytes_buffered: self.fetcher.table.frames().bytes(),
            commits: commits.answered(),
            commit_latency: commits.latency(),
            failed_commits: commits.failed(),
            disconnects: connections.disconnects,
        }
    }
}
