//! What the scripted members ask of the host.

use alloc::string::String;

use crate::coordinator::{Committer, Identity, Request};

/// What to do next, from [`Members::poll_action`](super::Members::poll_action).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Give the coordinator this request. Its reply goes to
    /// [`handle_reply`](super::Members::handle_reply) with this token.
    Request(u64, Request),
    /// Give it this commit. Its outcome goes to
    /// [`handle_commit_reply`](super::Members::handle_commit_reply) with this token.
    Commit(u64, CommitRequest),
    /// The [clock](super::Members::now) has moved on: run the coordinator's timers.
    Wait,
}

/// What to do next, from [`Members::poll_transmit`](super::Members::poll_transmit).
#[cfg(feature = "wire")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transmit {
    /// Give the broker this whole frame, with its size, on the connection of this number.
    Frame(usize, alloc::vec::Vec<u8>),
    /// The [clock](super::Members::now) has moved on: run the broker's timers.
    Wait,
}

/// An `OffsetCommit` for one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitRequest {
    /// The group id.
    pub group: String,
    /// The member.
    pub member: Identity,
    /// Its generation or member epoch.
    pub generation: i32,
    /// The topic's name.
    pub topic: String,
    /// The topic's id.
    pub topic_id: [u8; 16],
    /// The partition.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
}

impl CommitRequest {
    /// Who commits, for [`validate_commit`](crate::coordinator::Coordinator::validate_commit).
    pub fn committer(&self) -> Committer<'_> {
        let Identity { member_id, instance_id } = &self.member;
        Committer::new(&self.group, self.generation, member_id, instance_id.as_deref())
    }

    /// Its one partition, for [`validate_commit`](crate::coordinator::Coordinator::validate_commit).
    pub fn partitions(&self) -> [(&str, [u8; 16], i32); 1] {
        [(&self.topic, self.topic_id, self.partition)]
    }
}

/// A request of either kind, before it has a token.
#[derive(Debug)]
pub(super) enum Message {
    Request(Request),
    Commit(CommitRequest),
}
