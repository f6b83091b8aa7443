//! What offset commits need from the membership, and what their errors say about it.

use core::time::Duration;

use crate::code;
use crate::member::machine::Member;
use crate::member::request::Identity;
use crate::member::status::Phase;
use crate::storage::Storage;

/// Whether offsets can be committed now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitGate<'a> {
    /// Commit, or fetch offsets, under this identity.
    Open(Identity<'a>),
    /// A join has been sent and the sync is not done. What is still owned can be committed later.
    /// While the JoinGroup is unanswered, a commit on another connection is still accepted.
    Wait,
    /// This is not a member of the group, and it owns nothing.
    Shut,
}

impl<S: Storage> Member<S> {
    /// Whether, and as whom, to send OffsetCommit and OffsetFetch.
    pub fn commit_gate(&self) -> CommitGate<'_> {
        let protocol = self.protocol.get();
        match protocol.generation() {
            Some(_) if protocol.phase() == Phase::Stable => CommitGate::Open(self.identity()),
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
        self.protocol.classic_mut().is_some_and(|classic| classic.let_commit_go_first(&self.common))
    }

    /// What a transactional producer needs to commit this member's offsets (KIP-447).
    ///
    /// It is `None` for a non-member, whose commit would bypass the group's fencing. It is also
    /// `None` until an [`Event::Lost`](crate::member::Event) has been polled, as a new generation would let
    /// work on the lost partitions be committed.
    pub fn group_metadata(&self) -> Option<Identity<'_>> {
        let is_member = self.protocol.get().generation().is_some();
        (is_member && !self.common.owned.has_unreported_loss()).then(|| self.identity())
    }

    /// Who the member is now. Its generation is -1 while it is not in the group.
    pub fn identity(&self) -> Identity<'_> {
        self.common.identity(self.protocol.get().generation())
    }

    /// An OffsetCommit or OffsetFetch sent under `generation` failed with `code`.
    ///
    /// Codes that say nothing about the group are ignored, and so is one that a later generation
    /// has overtaken.
    pub fn handle_commit_error(&mut self, now: Duration, generation: i32, code: i16) {
        self.handle_timeout(now);
        let (common, protocol) = (&mut self.common, self.protocol.get_mut());
        if let code::COORDINATOR_NOT_AVAILABLE | code::NOT_COORDINATOR | code::REQUEST_TIMED_OUT =
            code
        {
            protocol.lose_coordinator(common);
        } else if protocol.phase() == Phase::Stable && protocol.generation() == Some(generation) {
            let result = protocol.handle_commit_error(common, code);
            self.fail_on_error(result);
        }
        self.advance();
    }
}
