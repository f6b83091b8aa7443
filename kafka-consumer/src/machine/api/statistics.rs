//! Figures for an operator.

use core::time::Duration;

use kafka_group::member::{Phase, Status};

use super::consumer::Consumer;
use crate::{Readiness, Storage};

/// A snapshot of how the consumer is doing. Counts run from its construction.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Statistics {
    /// The member: phase, generation, coordinator, last heartbeat and rebalances.
    pub group: Status,
    /// How many partitions are ours.
    pub partitions: usize,
    /// The sum of their lags. It is the whole lag only if there is a [`lag_age`](Self::lag_age).
    pub lag: u64,
    /// How long ago a broker gave the oldest of the log ends from which [`lag`](Self::lag) is
    /// counted. While the leaders answer, it is at most 10 s, whatever the application does.
    ///
    /// It is `None` while the lag of some partition is unknown, while a member with no partitions
    /// is still joining, and once the consumer has stopped. It always is in a share group, whose lag
    /// only `Admin` can show.
    pub lag_age: Option<Duration>,
    /// The time since the coordinator last confirmed the member's session.
    pub since_heartbeat: Option<Duration>,
    /// The time since a broker last answered a fetch. It grows while the consumer is paused.
    pub since_fetch: Option<Duration>,
    /// The time since the coordinator last accepted every offset of a commit. It grows while there is
    /// nothing to commit.
    pub since_commit: Option<Duration>,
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

    /// Whether the consumer can do its work, for a readiness probe. It reads every partition's row.
    pub fn readiness(&self, now: Duration) -> Readiness {
        self.readiness.judge(now, &self.cx, &self.fetcher.table, &self.log_ends)
    }

    /// How long ago a broker gave the log end from which a partition's
    /// [lag](crate::tracker::PartitionView::lag) is counted. It is `None` if that lag is unknown, or
    /// the partition is not ours.
    pub fn lag_age(&self, now: Duration, topic: &str, partition: i32) -> Option<Duration> {
        let view = self.cx.tracker.partition(topic, partition)?;
        self.log_ends.lag_age(now, &self.fetcher.table, &view)
    }

    /// How the consumer is doing. [`partitions`](Self::partitions) has the figures of each
    /// partition.
    ///
    /// Ages are counted up to the last time that was passed to [`poll_transmit`](Self::poll_transmit)
    /// or a `handle_` method. While there is something to read, that happens at least once a second.
    pub fn statistics(&self) -> Statistics {
        self.statistics_at(self.coordinator.commits.time())
    }

    pub(crate) fn statistics_at(&self, now: Duration) -> Statistics {
        let since = |then: Option<Duration>| then.map(|then| now.saturating_sub(then));
        let group = self.cx.member.status();
        let (commits, partitions) =
            (&self.coordinator.commits, self.cx.tracker.partitions().iter());
        let connections = self.cx.cluster.statistics();
        Statistics {
            group,
            partitions: partitions.clone().count(),
            lag: partitions.filter_map(|view| view.lag()).fold(0, u64::saturating_add),
            lag_age: self.oldest_lag_age(now),
            since_heartbeat: since(group.last_heartbeat),
            since_fetch: since(self.fetcher.replied_at()),
            since_commit: since(commits.accepted_at()),
            records: self.records(),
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

    fn records(&self) -> u64 {
        if_share!(self.cx, self.cx.acquisitions.delivered());
        self.delivery.records()
    }

    fn oldest_lag_age(&self, now: Duration) -> Option<Duration> {
        if_share!(self.cx, None);
        let (cx, partitions) = (&self.cx, self.cx.tracker.partitions());
        // A member that is cut off from its group has no partitions either, and that is no lag of 0.
        let is_joining = cx.is_subscribed() && cx.member.phase() != Phase::Stable;
        if !cx.lifecycle.is_live() || (is_joining && partitions.is_empty()) {
            return None;
        }
        partitions.iter().try_fold(Duration::ZERO, |oldest, view| {
            Some(oldest.max(self.log_ends.lag_age(now, &self.fetcher.table, &view)?))
        })
    }
}
