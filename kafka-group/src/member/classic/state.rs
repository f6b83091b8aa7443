//! A classic member's states, and every change between them.
//!
//! ```text
//! Joining --follow--------------------------> Syncing --finish_sync--> Stable
//!    |                                           ^                        |
//!    +-----lead----> Assigning --start_sync------+                        |
//!    ^                                                                    |
//!    +------------------ rejoin, which is possible from any state --------+
//! ```
//!
//! Through a rebalance the member remembers the generation of its last sync. A cooperative member
//! reads on, and that is the generation in which its partitions are its own.

use core::time::Duration;

use crate::member::status::Phase;

/// What a JoinGroup reply has admitted the member to.
#[derive(Clone, Copy)]
pub(super) struct Joined {
    pub(super) generation: i32,
    /// A KIP-848 coordinator gave this classic member a new epoch, which it does only when it expects
    /// nothing back. So what the next assignment lacks is another's already: the member was dropped,
    /// and its join let it in again without an error.
    pub(super) is_new_epoch: bool,
}

/// Where a leader's assignment comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Assigner {
    /// The elected assignor, which is told the partitions' racks if some member has a rack.
    Assignor { uses_racks: bool },
    /// The host, in a group of an opaque protocol type.
    Host(HostAssignment),
    /// Nobody: a static leader that has restarted leaves the assignment as it is (KIP-814).
    Nobody,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum HostAssignment {
    /// The `Lead` event has yet to be polled.
    Unrequested,
    Requested,
    Given,
}

impl Assigner {
    /// Whether the sync need not wait for it.
    pub(super) fn is_ready(self) -> bool {
        !matches!(self, Self::Host(HostAssignment::Unrequested | HostAssignment::Requested))
    }
}

#[derive(Clone, Copy)]
pub(super) enum State {
    /// JoinGroup is due, or in flight.
    Joining { joined: Option<Joined>, synced: Option<i32> },
    /// Elected leader, and waiting until `deadline` for metadata or for the host's assignment.
    Assigning { joined: Joined, synced: Option<i32>, deadline: Duration, assigner: Assigner },
    /// SyncGroup is due, or in flight.
    Syncing { joined: Joined, synced: Option<i32>, sends_assignments: bool },
    /// In the group, and free to commit. Hand-overs happen here.
    Stable {
        joined: Joined,
        /// The assignment came so late that the session may have ended meanwhile.
        is_session_in_doubt: bool,
        /// A commit has gone ahead of the join that is due.
        has_let_commit_go_first: bool,
    },
}

/// Transitions.
impl State {
    pub(super) const NEW: Self = Self::Joining { joined: None, synced: None };

    /// Goes back to joining, and keeps what the member owns.
    pub(super) fn rejoin(&mut self) {
        *self = Self::Joining { joined: self.joined(), synced: self.synced() };
    }

    /// The coordinator answered a join or a sync with REBALANCE_IN_PROGRESS. So the member was not
    /// dropped, and what its next assignment lacks is revoked, not lost.
    pub(super) fn rejoin_after_rebalance_error(&mut self) {
        let joined = self.joined().map(|joined| Joined { is_new_epoch: false, ..joined });
        *self = Self::Joining { joined, synced: self.synced() };
    }

    pub(super) fn follow(&mut self, joined: Joined) {
        *self = Self::Syncing { joined, synced: self.synced(), sends_assignments: false };
    }

    pub(super) fn lead(&mut self, joined: Joined, deadline: Duration, assigner: Assigner) {
        *self = Self::Assigning { joined, synced: self.synced(), deadline, assigner };
    }

    pub(super) fn start_sync(&mut self) {
        if let Self::Assigning { joined, synced, assigner, .. } = *self {
            let sends_assignments = assigner != Assigner::Nobody;
            *self = Self::Syncing { joined, synced, sends_assignments };
        }
    }

    pub(super) fn finish_sync(&mut self, is_session_in_doubt: bool) {
        if let Self::Syncing { joined, .. } = *self {
            *self = Self::Stable { joined, is_session_in_doubt, has_let_commit_go_first: false };
        }
    }

    /// Gives up a join that has not been answered, and says whether there was one. Until the join
    /// phase ends, the coordinator accepts commits of the old generation.
    pub(super) fn cancel_join(&mut self) -> bool {
        match *self {
            Self::Joining { joined: Some(joined), synced } if synced == Some(joined.generation) => {
                *self = Self::Syncing { joined, synced, sends_assignments: false };
                self.finish_sync(false);
                true
            }
            _ => false,
        }
    }
}

impl State {
    pub(super) fn phase(&self) -> Phase {
        match self {
            Self::Joining { .. } => Phase::Joining,
            Self::Assigning { .. } => Phase::Assigning,
            Self::Syncing { .. } => Phase::Syncing,
            Self::Stable { .. } => Phase::Stable,
        }
    }

    /// The latest join that was accepted. Requests to the coordinator carry its generation.
    pub(super) fn joined(&self) -> Option<Joined> {
        match *self {
            Self::Joining { joined, .. } => joined,
            Self::Assigning { joined, .. }
            | Self::Syncing { joined, .. }
            | Self::Stable { joined, .. } => Some(joined),
        }
    }

    /// The generation of the latest sync. Commits and claims to partitions carry it.
    pub(super) fn synced(&self) -> Option<i32> {
        match *self {
            Self::Joining { synced, .. }
            | Self::Assigning { synced, .. }
            | Self::Syncing { synced, .. } => synced,
            Self::Stable { joined, .. } => Some(joined.generation),
        }
    }

    pub(super) fn assigner_mut(&mut self) -> Option<&mut Assigner> {
        if let Self::Assigning { assigner, .. } = self { Some(assigner) } else { None }
    }
}
