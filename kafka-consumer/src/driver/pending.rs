//! What is kept under the lock for a commit that someone waits for.

use kafka_offsets::tracker::CommitId;

use super::CommitReport;

/// Who asks for a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CommitCaller {
    /// The one who takes the records. It has finished the one in hand, and while it waits it counts
    /// as making progress.
    Reader,
    /// Anyone with a [`Handle`](super::Handle).
    Other,
}

pub(crate) struct PendingCommit {
    pub id: CommitId,
    pub caller: CommitCaller,
    pub report: Option<CommitReport>,
    /// The report has gone out as an event too.
    pub is_reported: bool,
}
