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
    ///
    /// A host that has both a commit and a request of the member's to send should send the commit
    /// first, since a join closes the gate.
    pub fn commit_gate(&self) -> CommitGate<'_> {
        match self.group_metadata() {
            Some(identity) if self.state.stage == Stage::Stable => CommitGate::Open(identity),
            Some(_) => CommitGate::Wait,
            None => CommitGate::Shut,
        }
    }

    /// What a transactional producer needs to commit this member's offsets (KIP-447).
    ///
    /// It is `None` for a non-member, whose commit would bypass the group's fencing.
    pub fn group_metadata(&self) -> Option<Identity<'_>> {
        self.state.membership.map(|generation| self.identity(generation))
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
