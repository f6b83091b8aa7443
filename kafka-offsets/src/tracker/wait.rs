//! What a partition waits for, and what was last said of it, so that a host can report a long wait.

use super::{
    Destination, PartitionView, RequestKind, Target, Tracker, code,
    leader_check::Doubt,
    partition::{Partition, Phase},
};
use crate::Storage;

/// What a partition needs from the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Need {
    /// Metadata that names its leader.
    Leader,
    /// Metadata from other brokers, since its leader may be out of date.
    LeaderConfirmed,
    /// A useful answer to this request.
    Answer(RequestKind, Destination),
}

/// What came of the last request about a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum LastAnswer {
    /// No reply has come.
    #[default]
    None,
    /// The reply left out what was asked for.
    LeftOut,
    /// The reply had this Kafka error code.
    Error(i16),
}

impl LastAnswer {
    /// The error that it is handled as.
    pub(super) fn error_code(self) -> i16 {
        if let Self::Error(code) = self { code } else { code::NETWORK_EXCEPTION }
    }
}

impl Partition {
    fn need(&self) -> Option<Need> {
        let from_leader = |kind| {
            let at = |node| Need::Answer(kind, Destination::Broker(node));
            Some(self.leader.map_or(Need::Leader, at))
        };
        match self.phase {
            _ if !self.is_active() => None,
            // These wait for the application.
            Phase::Stalled | Phase::Jumping(_) => None,
            Phase::Seeking(_) if self.unfinished > 0 => None,

            Phase::Resuming if self.unconfirmed_topic => Some(Need::Leader),
            Phase::Resuming => {
                Some(Need::Answer(RequestKind::FetchCommitted, Destination::Coordinator))
            }
            Phase::AheadOfLeader | Phase::ConfirmingReset(_) => Some(Need::LeaderConfirmed),
            _ if self.leader.is_none() && self.doubt != Doubt::None => Some(Need::LeaderConfirmed),
            Phase::Seeking(Target::Position(_)) => Some(Need::Leader),
            Phase::Seeking(_) => from_leader(RequestKind::ListOffsets),
            Phase::Validating => from_leader(RequestKind::Validate),
            Phase::Reading if self.commit.holds_delivery && self.may_commit_unasked() => {
                Some(Need::Answer(RequestKind::Commit, Destination::Coordinator))
            }
            Phase::Reading => self.leader.is_none().then_some(Need::Leader),
        }
    }
}

impl PartitionView<'_> {
    /// What it needs from the cluster before it can be read, and the last answer that it got. There
    /// is nothing while it needs only a fetch, or waits for the application.
    pub fn waits_for(&self) -> Option<(Need, LastAnswer)> {
        Some(match self.row.need()? {
            need @ Need::Answer(RequestKind::Commit, _) => (need, self.row.commit.last_answer),
            need => (need, self.row.last_answer),
        })
    }
}

impl<S: Storage> Tracker<S> {
    /// A partition whose commit the coordinator has neither accepted nor refused for good, and the
    /// last answer that it got. An automatic commit that has timed out counts, as it will be made again.
    pub fn unanswered_commit(&self) -> Option<(PartitionView<'_>, LastAnswer)> {
        let is_repeated = self.commits_on_timer();
        let is_unanswered = |view: &PartitionView<'_>| {
            let commit = &view.row.commit;
            commit.owed || commit.sending.is_some() || (is_repeated && commit.has_timed_out)
        };
        let view = self.partitions().iter().find(is_unanswered)?;
        Some((view, view.row.commit.last_answer))
    }

    /// A number that changes whenever the coordinator has given its final word on all of a commit.
    /// While it changes, an [unanswered commit](Self::unanswered_commit) is a new one each time.
    pub fn answered_commits(&self) -> u32 {
        self.commits.answered
    }
}
