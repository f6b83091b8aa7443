//! What the application must know. An event is a view of the table, and copies nothing.

use core::{fmt, ops::Range};

use super::{
    error::CommitError,
    notice::Notice,
    view::{PartitionView, Partitions},
};

/// Something that the application must know.
///
/// Each partition of an `Assigned` later appears in exactly one `Revoked` or `Lost`.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<'a> {
    /// These partitions are now ours too. Each says whether it arrives paused.
    Assigned(Partitions<'a>),
    /// These are being handed over. They are still ours: finish their records, commit if commits
    /// are manual, and poll again.
    Revoked(Partitions<'a>),
    /// These are no longer ours, and it is too late to commit.
    Lost(Partitions<'a>),
    /// Commits have ended.
    Committed(CommitReport<'a>),
    /// Something happened to a partition's position.
    Notice(PartitionView<'a>, Notice),
    /// With [`enable.partition.eof`](super::Config::with_partition_eof): delivery has reached this
    /// offset, at which the partition was last seen to end. Under `read_committed` that is the last
    /// stable offset. It comes again once delivery has moved on, or after a seek.
    PartitionEof(PartitionView<'a>, i64),
}

/// Names one call of [`Tracker::commit`](super::Tracker::commit). Later calls have greater ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CommitId(pub(crate) u64);

/// How the commits since the last report ended, asked for or not.
#[derive(Clone, Copy)]
pub struct CommitReport<'a> {
    first: u64,
    last: u64,
    partitions: Partitions<'a>,
    /// A share group's report has no result but this.
    #[cfg(feature = "share")]
    failure: Option<CommitResult<'a>>,
}

impl<'a> CommitReport<'a> {
    /// The report of the commits that follow `after`, up to and including `last`.
    pub(super) fn new(after: CommitId, last: CommitId, partitions: Partitions<'a>) -> Self {
        Self {
            first: after.0 + 1,
            last: last.0,
            partitions,
            #[cfg(feature = "share")]
            failure: None,
        }
    }

    #[cfg(feature = "share")]
    pub(super) fn with_failure(self, failure: Option<CommitResult<'a>>) -> Self {
        Self { failure, ..self }
    }

    /// Whether this is the report of that commit.
    pub fn covers(&self, commit: CommitId) -> bool {
        self.ids().contains(&commit)
    }

    /// The commits that it reports. The range is empty when the application asked for none.
    pub fn ids(&self) -> Range<CommitId> {
        CommitId(self.first)..CommitId(self.last + 1)
    }

    /// The last result of each partition that had something to commit. In a share group there is
    /// at most one, for the first record whose acknowledgement was not confirmed.
    pub fn results(&self) -> impl Iterator<Item = CommitResult<'a>> + Clone + use<'a> {
        let results = self.partitions.iter().filter_map(|view| {
            let (offset, result) = view.row().commit.reported_outcome()?;
            Some(CommitResult { topic: view.topic(), partition: view.partition(), offset, result })
        });
        #[cfg(feature = "share")]
        let results = results.chain(self.failure);
        results
    }

    /// Whether every partition was committed.
    pub fn is_success(&self) -> bool {
        self.results().all(|partition| partition.result.is_ok())
    }
}

impl fmt::Debug for CommitReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.ids())?;
        f.debug_list().entries(self.results()).finish()
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for CommitReport<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{} ", self.ids());
        super::view::format_list(f, self.results());
    }
}

/// What became of one partition in a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct CommitResult<'a> {
    /// The topic's name.
    pub topic: &'a str,
    /// The partition.
    pub partition: i32,
    /// The offset that was to be committed, or -1 if the position of a seek was never found.
    pub offset: i64,
    /// Whether it was.
    pub result: Result<(), CommitError>,
}
