//! The machine's events in forms that do not borrow it.

use std::{boxed::Box, fmt, ops::Range, string::String, vec::Vec};

use kafka_group::member::Reason;
use kafka_offsets::tracker::{self, CommitError, CommitId, PartitionView, Position, Receipt};
use kafka_wire::records::Headers;

use crate::Problem;

/// A record, or something that the application must know. See [`crate::Event`] for the rules.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The next record.
    Record(Record<'a>),
    /// These partitions are now ours too. Nothing of them has been delivered yet.
    #[non_exhaustive]
    Assigned {
        /// The new partitions; there may be none.
        partitions: Vec<Partition>,
        /// What caused the rebalance.
        reason: Reason,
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
    /// Automatic or asynchronous commits have ended, well or not.
    Committed(CommitReport),
    /// Something went wrong, and the consumer goes on.
    Trouble(Box<Trouble>),
    /// The consumer has closed. This is the last event.
    Closed,
}

/// One record, borrowed from the consumer's buffers.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub(crate) topic: &'a str,
    pub(crate) record: crate::Record<'a>,
}

impl<'a> Record<'a> {
    /// The topic.
    #[inline]
    pub const fn topic(&self) -> &'a str {
        self.topic
    }

    /// The partition.
    #[inline]
    pub const fn partition(&self) -> i32 {
        self.record.partition()
    }

    /// The offset.
    #[inline]
    pub const fn offset(&self) -> i64 {
        self.record.offset()
    }

    /// Milliseconds since 1970, or -1 in the oldest format.
    #[inline]
    pub const fn timestamp(&self) -> i64 {
        self.record.timestamp()
    }

    /// The key, which is `None` when null.
    #[inline]
    pub const fn key(&self) -> Option<&'a [u8]> {
        self.record.key()
    }

    /// The value, which is `None` when null.
    #[inline]
    pub const fn value(&self) -> Option<&'a [u8]> {
        self.record.value()
    }

    /// The headers, in order.
    #[inline]
    pub fn headers(&self) -> Headers<'a> {
        self.record.headers()
    }

    /// The token with which to [`ack`](super::Handle::ack) it, from any thread.
    #[inline]
    pub const fn receipt(&self) -> Receipt {
        self.record.receipt()
    }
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
    /// The position that the coordinator last confirmed.
    pub committed: Option<Position>,
    /// The text that was stored with the committed offset when we took the partition over.
    pub committed_metadata: Option<String>,
    /// How many offsets lie between the processed position and the end of the log.
    pub lag: Option<u64>,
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
            lag: view.lag(),
        };
        partitions.iter().map(own).collect()
    }
}

/// How commits ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitReport {
    ids: Range<CommitId>,
    results: Vec<CommitResult>,
}

/// What became of one partition in a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitResult {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offset that was to be committed.
    pub offset: i64,
    /// Whether it was.
    pub result: Result<(), CommitError>,
}

impl CommitReport {
    pub(super) fn of(report: &tracker::CommitReport<'_>) -> Self {
        let results = report.results().map(|of| CommitResult {
            topic: of.topic.into(),
            partition: of.partition,
            offset: of.offset,
            result: of.result,
        });
        Self { ids: report.ids(), results: results.collect() }
    }

    pub(super) fn is_automatic(&self) -> bool {
        self.ids.is_empty()
    }

    /// Whether this is the report of that commit.
    pub fn covers(&self, commit: CommitId) -> bool {
        self.ids.contains(&commit)
    }

    /// The result of each partition that had something to commit.
    pub fn results(&self) -> &[CommitResult] {
        &self.results
    }

    /// Whether every partition was committed.
    pub fn is_success(&self) -> bool {
        self.results.iter().all(|partition| partition.result.is_ok())
    }
}

impl fmt::Display for CommitReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut failures = self.results.iter().filter_map(|of| Some((of, of.result.err()?)));
        let Some((first, error)) = failures.next() else {
            return write!(f, "{} partitions were committed", self.results.len());
        };
        let (topic, partition, offset) =
            (first.topic.escape_debug(), first.partition, first.offset);
        write!(f, "offset {offset} of {topic}-{partition} was not committed: {error}")?;
        match failures.count() {
            0 => Ok(()),
            more => write!(f, " (and {more} more partitions failed)"),
        }
    }
}

/// A [`Problem`], with what the operating system said of it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trouble {
    pub(super) problem: Problem<String>,
    pub(super) detail: Option<String>,
}

impl Trouble {
    /// What went wrong, and where.
    pub const fn problem(&self) -> &Problem<String> {
        &self.problem
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.problem.fmt(f)?;
        self.detail.iter().try_for_each(|detail| write!(f, " ({})", detail.escape_debug()))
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
