//! The tracker's settings.

use core::time::Duration;

use super::error::ConfigError;

/// What makes a record count as processed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum AckMode {
    /// Asking for the next record, or for a commit, acks the record before. Closing does not.
    #[default]
    InOrder,
    /// Only an ack does, and acks may come in any order.
    Explicit,
}

/// When processed work is committed. An explicit commit works under all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum CommitPolicy {
    /// On a timer, and before a partition is given up. A position that the reset policy chose is
    /// committed before its first record. Every 20 s all offsets are committed, changed or not, so
    /// that none expires.
    #[default]
    Automatic,
    /// Before a partition is given up: on revocation, on close and at the progress deadline.
    OnHandOver,
    /// Never unasked, and a commit covers only what was processed when it was asked for. This is
    /// for offsets that are stored elsewhere or in a transaction, and for
    /// `enable.auto.commit=false`.
    Manual,
}

/// Where to read when there is no committed offset, or it is no longer in the log
/// (`auto.offset.reset`).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum ResetPolicy {
    /// At the start of the log. A client cannot tell a new group from one whose commits have
    /// expired, so any other default could skip records.
    #[default]
    Earliest,
    /// At the end of the log. A partition that was seen to appear is read from its start.
    Latest,
    /// At the first record that is at most this old (KIP-1106). A partition that was seen to
    /// appear is read from its start.
    ByDuration(Duration),
    /// Nowhere: the partition stalls with a [`Notice`](super::Notice) until the application seeks.
    None,
}

/// The settings of a [`Tracker`](super::Tracker). Defaults are Kafka's, where it has the setting,
/// but for the reset policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Config {
    pub(super) ack_mode: AckMode,
    pub(super) commit_policy: CommitPolicy,
    pub(super) commit_acks: bool,
    pub(super) partition_eof: bool,
    pub(super) reset_policy: ResetPolicy,
    pub(super) auto_commit_interval: Duration,
    pub(super) commit_timeout: Duration,
    pub(super) retry_backoff: Duration,
    pub(super) retry_backoff_max: Duration,
    pub(super) max_unfinished: u32,
    pub(crate) max_in_flight_records: u32,
    pub(super) max_in_flight_bytes: usize,
    pub(super) max_partitions: u32,
    pub(super) stored_in_group: bool,
}

impl Config {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            ack_mode: AckMode::InOrder,
            commit_policy: CommitPolicy::Automatic,
            commit_acks: false,
            partition_eof: false,
            reset_policy: ResetPolicy::Earliest,
            auto_commit_interval: Duration::from_secs(5),
            commit_timeout: Duration::from_secs(60),
            retry_backoff: Duration::from_millis(100),
            retry_backoff_max: Duration::from_secs(1),
            max_unfinished: 1 << 16,
            max_in_flight_records: u32::MAX,
            max_in_flight_bytes: 1 << 30,
            max_partitions: 1 << 20,
            stored_in_group: true,
        }
    }

    /// What makes a record count as processed. The default is [`AckMode::InOrder`].
    pub const fn with_ack_mode(mut self, mode: AckMode) -> Self {
        self.ack_mode = mode;
        self
    }

    /// When processed work is committed. The default is [`CommitPolicy::Automatic`].
    pub const fn with_commit_policy(mut self, policy: CommitPolicy) -> Self {
        self.commit_policy = policy;
        self
    }

    /// `commit.acks`: whether a commit's metadata also says which records beyond the committed offset
    /// are finished, and whether those that a former owner finished are
    /// [skipped](super::Tracker::acked_earlier). It is off by default.
    ///
    /// It needs topic ids, which brokers give from Kafka 2.8 on. On [`Fixed`](crate::Fixed) storage it
    /// also needs a `METADATA_BYTES` of about 40, and 2 to 6 more for each further range.
    pub const fn with_commit_acks(mut self, commit_acks: bool) -> Self {
        self.commit_acks = commit_acks;
        self
    }

    /// `enable.partition.eof`: whether an [`Event::PartitionEof`](super::Event) says when delivery has
    /// reached the end of a partition. It is off by default.
    pub const fn with_partition_eof(mut self, partition_eof: bool) -> Self {
        self.partition_eof = partition_eof;
        self
    }

    /// `auto.offset.reset`. The default is [`ResetPolicy::Earliest`].
    pub const fn with_reset_policy(mut self, policy: ResetPolicy) -> Self {
        self.reset_policy = policy;
        self
    }

    /// `auto.commit.interval.ms`. The default is 5 s.
    pub const fn with_auto_commit_interval(mut self, interval: Duration) -> Self {
        self.auto_commit_interval = interval;
        self
    }

    /// `default.api.timeout.ms`: how long a commit is retried. The default is 60 s.
    pub const fn with_commit_timeout(mut self, timeout: Duration) -> Self {
        self.commit_timeout = timeout;
        self
    }

    /// `retry.backoff.ms`, the wait before a first retry. The default is 100 ms.
    /// 0 counts as 1 ms, so that the wait can grow.
    pub const fn with_retry_backoff(mut self, backoff: Duration) -> Self {
        self.retry_backoff =
            if backoff.as_millis() == 0 { Duration::from_millis(1) } else { backoff };
        self
    }

    /// `retry.backoff.max.ms`, up to which the wait doubles. The default is 1 s.
    /// 0 counts as 50 ms, so that a failure that lasts is not retried without a pause.
    pub const fn with_retry_backoff_max(mut self, backoff: Duration) -> Self {
        self.retry_backoff_max =
            if backoff.as_millis() == 0 { Duration::from_millis(50) } else { backoff };
        self
    }

    /// How many records of one partition may await their ack before delivery is held back. The
    /// default is 65,536.
    pub const fn with_max_unfinished(mut self, records: u32) -> Self {
        self.max_unfinished = records;
        self
    }

    /// `max.in.flight.records`: how many records of all partitions together may await their ack. By
    /// default only the limit for each partition holds.
    pub const fn with_max_in_flight_records(mut self, records: u32) -> Self {
        self.max_in_flight_records = records;
        self
    }

    /// `max.in.flight.bytes`: how much memory the application's records may
    /// [keep alive](super::Tracker::set_bytes_in_flight) before delivery is held back. It does not
    /// hold while every record is acked. The default is 1 GiB.
    pub const fn with_max_in_flight_bytes(mut self, bytes: u32) -> Self {
        self.max_in_flight_bytes = bytes as usize;
        self
    }

    /// The most partitions, topics and single pauses that growable storage holds. The default is
    /// 1,048,576 of each.
    pub const fn with_max_partitions(mut self, partitions: u32) -> Self {
        self.max_partitions = partitions;
        self
    }

    /// Whether a group stores the offsets, as it does by default. Without one, the coordinator is
    /// never asked: partitions start by the reset policy or a seek, and commits are refused.
    /// `kafka-consumer` sets this itself, by whether it has a group.
    pub const fn with_stored_in_group(mut self, stored_in_group: bool) -> Self {
        self.stored_in_group = stored_in_group;
        self
    }

    /// What makes a record count as processed.
    pub const fn ack_mode(&self) -> AckMode {
        self.ack_mode
    }

    /// When processed work is committed.
    pub const fn commit_policy(&self) -> CommitPolicy {
        self.commit_policy
    }

    /// `max.unfinished.records`.
    pub const fn max_unfinished(&self) -> u32 {
        self.max_unfinished
    }

    /// `max.in.flight.bytes`.
    pub const fn max_in_flight_bytes(&self) -> usize {
        self.max_in_flight_bytes
    }

    /// `commit.acks`.
    pub const fn commit_acks(&self) -> bool {
        self.commit_acks
    }

    /// `auto.offset.reset`.
    pub const fn reset_policy(&self) -> ResetPolicy {
        self.reset_policy
    }

    /// Whether the tracker commits without being asked.
    pub(super) fn commits_unasked(&self) -> bool {
        self.stored_in_group && self.commit_policy != CommitPolicy::Manual
    }

    /// Whether the tracker also commits at an interval.
    pub(super) fn commits_on_timer(&self) -> bool {
        self.stored_in_group && self.commit_policy == CommitPolicy::Automatic
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let positive = [
            ("auto.commit.interval.ms", self.auto_commit_interval.as_millis()),
            ("default.api.timeout.ms", self.commit_timeout.as_millis()),
            ("max.unfinished.records", self.max_unfinished.into()),
            ("max.in.flight.records", self.max_in_flight_records.into()),
            ("max.in.flight.bytes", self.max_in_flight_bytes as u128),
            ("max.partitions", self.max_partitions.into()),
        ];
        match positive.into_iter().find(|&(_, value)| value == 0) {
            Some((setting, _)) => Err(ConfigError::Invalid { setting, allowed: "at least 1" }),
            None => Ok(()),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}
