//! What metadata has said of one partition: who leads it, and whether it is still the partition of
//! the topic that we were assigned.

use core::mem;

use crate::tracker::context::{Context, Dirty};

/// One partition's part in the leader check, which the `leader_check` module explains.
///
/// ```text
/// NotNeeded --> Queued --> Asking --> Answered --> NotNeeded
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CheckState {
    NotNeeded,
    /// It waits for the next check, since the brokers that have answered were not asked about it.
    Queued,
    /// It is being checked, and no broker has named its leader yet.
    Asking,
    /// This is the leader with the highest epoch that a broker has named in this check.
    Answered {
        node: i32,
        epoch: i32,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Leader {
    node: Option<i32>,
    /// It is -1 while unknown, and outlasts the node, so that older metadata can be recognized.
    epoch: i32,
    check: CheckState,
    /// The topic's id dates from before this assignment, and metadata has yet to confirm it.
    is_topic_unconfirmed: bool,
    /// The topic's name now stands for a topic that was not assigned to us.
    is_topic_foreign: bool,
}

impl Leader {
    pub(super) const UNKNOWN: Self = Self {
        node: None,
        epoch: -1,
        check: CheckState::NotNeeded,
        is_topic_unconfirmed: false,
        is_topic_foreign: false,
    };

    pub fn node(&self) -> Option<i32> {
        self.node
    }

    pub fn epoch(&self) -> i32 {
        self.epoch
    }

    pub fn is_topic_unconfirmed(&self) -> bool {
        self.is_topic_unconfirmed
    }

    pub fn is_topic_foreign(&self) -> bool {
        self.is_topic_foreign
    }

    pub(super) fn set(&mut self, node: Option<i32>, epoch: i32) {
        (self.node, self.epoch) = (node, epoch);
    }

    /// A partition with no leader makes the host ask for metadata.
    pub(super) fn forget_node(&mut self) {
        self.node = None;
    }

    /// A new assignment trusts nothing that metadata said during an earlier one.
    pub(super) fn start_assignment(&mut self, has_topic_id: bool) {
        (self.node, self.is_topic_unconfirmed, self.is_topic_foreign) = (None, has_topic_id, false);
    }

    /// Metadata has spoken of the partition, so its committed offset may now be looked up.
    pub(super) fn confirm_topic(&mut self, has_leader: bool, cx: &mut Context) {
        self.is_topic_foreign &= !has_leader;
        if mem::take(&mut self.is_topic_unconfirmed) {
            cx.mark(Dirty::Lookups);
        }
    }

    pub(super) fn mark_topic_foreign(&mut self) {
        self.is_topic_foreign = true;
    }

    pub fn check(&self) -> CheckState {
        self.check
    }

    pub fn is_being_checked(&self) -> bool {
        matches!(self.check, CheckState::Asking | CheckState::Answered { .. })
    }

    pub fn queue_check(&mut self) {
        self.check = CheckState::Queued;
    }

    /// A check begins. Says whether this partition takes part.
    pub fn start_check(&mut self) -> bool {
        let is_queued = self.check == CheckState::Queued;
        if is_queued {
            self.check = CheckState::Asking;
        }
        is_queued
    }

    /// A broker has named a leader for a partition that needs the check.
    pub(super) fn record_answer(&mut self, node: i32, epoch: i32, cx: &mut Context) {
        self.check = match self.check {
            CheckState::NotNeeded | CheckState::Queued => CheckState::Queued,
            // An old leader does not outvote a broker that knows of a newer election.
            CheckState::Answered { epoch: highest, .. } if epoch < highest => self.check,
            CheckState::Asking | CheckState::Answered { .. } => {
                CheckState::Answered { node, epoch }
            }
        };
        cx.mark(Dirty::LeaderCheck);
    }

    pub(super) fn end_check(&mut self, cx: &mut Context) {
        if mem::replace(&mut self.check, CheckState::NotNeeded) != CheckState::NotNeeded {
            cx.mark(Dirty::LeaderCheck);
        }
    }
}
