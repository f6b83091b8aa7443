//! Figures for an operator.

use core::time::Duration;

use kafka_group::member::{Phase, Status};
use kafka_offsets::tracker::CommitReport;

use super::Consumer;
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

#[derive(Debug)]
pub(super) struct Counters {
    pub records: u64,
    pub fetches: u64,
    pub commit_sent: Duration,
    commits: u64,
    commit_latency: Option<Duration>,
    failed_commits: u64,
}

impl Counters {
    pub const ZERO: Self = Self {
        records: 0,
        fetches: 0,
        commit_sent: Duration::ZERO,
        commits: 0,
        commit_latency: None,
        failed_commits: 0,
    };

    pub fn count_commit(&mut self, now: Duration) {
        self.commits += 1;
        self.commit_latency = Some(now.saturating_sub(self.commit_sent));
    }

    pub fn count_failures<'a>(&mut self, report: CommitReport<'a>) -> CommitReport<'a> {
        if !report.is_success() {
            trace!(WARN, "a commit failed: {:?}", report.results().find(|it| it.result.is_err()));
            self.failed_commits += 1;
        }
        report
    }
}

impl<S: Storage> Consumer<S> {
    /// What the member is doing. Unlike [`statistics`](Self::statistics), it reads no table.
    pub fn phase(&self) -> Phase {
        self.member.phase()
    }

    /// How the consumer is doing. [`partitions`](Self::partitions) has the figures of each
    /// partition.
    pub fn statistics(&self) -> Statistics {
        let (counters, partitions) = (&self.counters, self.tracker.partitions().iter());
        let connections = self.cluster.statistics();
        Statistics {
            group: self.member.status(),
            partitions: partitions.clone().count(),
            lag: partitions.filter_map(|view| view.lag()).fold(0, u64::saturating_add),
            records: counters.records,
            fetches: counters.fetches,
            throttled: connections.throttled,
            bytes_sent: connections.bytes_sent,
            bytes_received: connections.bytes_received,
            bytes_buffered: self.fetcher.frames.bytes(),
            commits: counters.commits,
            commit_latency: counters.commit_latency,
            failed_commits: counters.failed_commits,
            disconnects: connections.disconnects,
        }
    }
}
