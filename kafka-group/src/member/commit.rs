//! What offset commits need from the membership, and what their errors say about it.

use core::time::Duration;

use super::error::ErrorKind;
use super::event::Reason;
use super::request::Identity;
use super::{Member, Stage};
use crate::code;
use crate::storage::Storage;

/// Whether offsets can be committed now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitGate<'a> {
    /// Commit, or fetch offsets, under this identity.
    Open(Identity<'a>),
    /// A join has been sent and the sync is not done. What is still owned can be committed later.
    Wait,
    /// This is not a member of the group, and it owns nothing.
    Shut,
}

impl<S: Storage> Member<S> {
    /// Whether, and as whom, to send OffsetCommit and OffsetFetch.
    pub fn commit_gate(&self) -> CommitGate<'_> {
        match self.state.membership {
            Some(_) if self.state.stage == Stage::Stable => CommitGate::Open(self.identity()),
            Some(_) => CommitGate::Wait,
            None => CommitGate::Shut,
        }
    }

    /// Whether a commit that is due should be sent before the member's own request, if the two
    /// share a connection.
    ///
    /// A join closes the gate, and a commit that follows it may be refused, so one commit goes
    /// first. No more do, and none goes before a heartbeat: an application that commits without
    /// pause would otherwise keep the member from its group.
    pub fn let_commit_go_first(&mut self) -> bool {
        self.state.stage == Stage::Stable
            && self.is_ready_to_rejoin()
            && !core::mem::replace(&mut self.state.has_let_commit_go_first, true)
    }

    /// What a transactional producer needs to commit this member's offsets (KIP-447).
    ///
    /// It is `None` for a non-member, whose commit would bypass the group's fencing. It is also
    /// `None` until an [`Event::Lost`](super::Event) has been polled, as a new generation would let
    /// work on the lost partitions be committed.
    pub fn group_metadata(&self) -> Option<Identity<'_>> {
        (self.state.membership.is_some() && self.owned.lost.is_none()).then(|| self.identity())
    }

    /// Who the member is now. Its generation is -1 while it is not in the group.
    pub fn identity(&self) -> Identity<'_> {
        self.identity_in(self.state.membership.unwrap_or(-1))
    }

    /// An OffsetCommit or OffsetFetch sent under `generation` failed with `code`.
    ///
    /// Codes that say nothing about the group are ignored, and so is one that a later generation
    /// has overtaken.
    pub fn handle_commit_error(&mut self, now: Duration, generation: i32, code: i16) {
        self.handle_timeout(now);
        let current =
            self.state.stage == Stage::Stable && self.state.membership == Some(generation);
        let classic = self.settings.is_classic();
        match code {
            code::COORDINATOR_NOT_AVAILABLE | code::NOT_COORDINATOR | code::REQUEST_TIMED_OUT => {
                self.lose_coordinator();
            }
            _ if !current => {}
            // Under KIP-848 only a heartbeat's reply changes the membership, so ask for one.
            code::UNKNOWN_MEMBER_ID | code::FENCED_INSTANCE_ID | code::STALE_MEMBER_EPOCH
                if !classic =>
            {
                self.state.clocks.heartbeat_at = Duration::ZERO;
            }
            _ if !classic => {}
            code::ILLEGAL_GENERATION | code::UNKNOWN_MEMBER_ID => self.handle_eviction(code),
            code::REBALANCE_IN_PROGRESS => {
                self.state.rejoin.get_or_insert(Reason::GroupRebalancing);
            }
            code::FENCED_INSTANCE_ID => self.fence(ErrorKind::Fenced),
            _ => {}
        }
        self.settle();
    }
}
