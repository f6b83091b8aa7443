//! The report of a commit, in a form that does not borrow the machine.

use std::{fmt, ops::Range, string::String, vec::Vec};

use kafka_offsets::tracker::{self, CommitError, CommitId};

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
