//! What became of commits.

use core::ops::Range;

use super::outcome::Outcome;
use crate::tracker::CommitId;

/// How [commits](super::Acquisitions::commit) ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commits {
    /// Which. The range is empty for the report of a close.
    pub ids: Range<CommitId>,
    /// The first record since the commit before that the application has had, and that may come again
    /// although it did not release it.
    pub failure: Option<Failure>,
}

/// A record that makes a commit fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The index of its partition, unless that has been [forgotten](super::Acquisitions::forget).
    pub index: Option<usize>,
    /// Its offset.
    pub offset: i64,
    /// What became of it.
    pub outcome: Outcome,
}
