//! What an operator can see of a member.

use core::time::Duration;

use super::event::Reason;
use super::{Member, Stage};
use crate::storage::Storage;

/// What a member is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// It has no subscription.
    Unsubscribed,
    /// It is asking to be admitted, or waiting for the other members to join.
    Joining,
    /// It leads, and waits for metadata or for the host's assignment.
    Assigning,
    /// It waits for the leader's assignment.
    Syncing,
    /// It holds its assignment.
    Stable,
    /// It waits for the host to release partitions.
    Revoking,
    /// It has been assigned partitions that it cannot take up yet, usually for want of a name.
    Reconciling,
    /// It is telling the coordinator that it leaves.
    Leaving,
    /// It missed the progress deadline, and waits for the application to ask for more.
    Stalled,
    /// It has closed, or was never configured.
    Closed,
    /// It has stopped with an error.
    Failed,
}

/// A snapshot of a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// What it is doing.
    pub phase: Phase,
    /// The generation or member epoch of its assignment.
    pub generation: Option<i32>,
    /// The coordinator's node id.
    pub coordinator: Option<i32>,
    /// Whether it leads a classic group.
    pub leader: bool,
    /// How many partitions it owns; [`Member::assignment`] lists them.
    pub partitions: usize,
    /// When the coordinator last showed that the session is alive.
    pub last_heartbeat: Option<Duration>,
    /// How many rebalances it has completed. Under KIP-848, only those that concerned it count.
    pub rebalances: u64,
    /// How long the latest of them took.
    pub last_rebalance: Option<Duration>,
    /// How long they all took.
    pub rebalance_time: Duration,
    /// Why the latest rebalance began, whether or not it is over.
    pub reason: Option<Reason>,
}

pub(super) struct History {
    pub(super) last_heartbeat: Option<Duration>,
    pub(super) failed: bool,
    reason: Option<Reason>,
    /// The start of the rebalance under way.
    started: Option<Duration>,
    rebalances: u64,
    last_rebalance: Option<Duration>,
    rebalance_time: Duration,
}

impl History {
    pub(super) const fn new() -> Self {
        Self {
            last_heartbeat: None,
            failed: false,
            reason: None,
            started: None,
            rebalances: 0,
            last_rebalance: None,
            rebalance_time: Duration::ZERO,
        }
    }

    pub(super) fn reason(&self) -> Reason {
        self.reason.unwrap_or(Reason::Subscribed)
    }

    /// The reason for the rebalance under way, if there is one.
    pub(super) fn ongoing(&self) -> Option<Reason> {
        self.started.and(self.reason)
    }

    /// Starts a rebalance, unless one is under way.
    pub(super) fn begin(&mut self, now: Duration, reason: Reason) {
        if self.started.is_none() {
            self.restart(now, reason);
        }
    }

    /// Starts a rebalance, or gives the one under way a weightier reason.
    pub(super) fn restart(&mut self, now: Duration, reason: Reason) {
        self.started.get_or_insert(now);
        self.reason = Some(reason);
    }

    pub(super) fn complete(&mut self, now: Duration) {
        if let Some(started) = self.started.take() {
            let took = now.saturating_sub(started);
            self.rebalances += 1;
            self.last_rebalance = Some(took);
            self.rebalance_time = self.rebalance_time.saturating_add(took);
        }
    }

    pub(super) fn abort(&mut self) {
        self.started = None;
    }
}

impl<S: Storage> Member<S> {
    /// The member's state, for logs and metrics.
    pub fn status(&self) -> Status {
        let history = &self.state.history;
        Status {
            phase: self.phase(),
            generation: self.state.membership,
            coordinator: self.coordinator(),
            leader: self.state.duty.leads,
            partitions: self.assignment().count(),
            last_heartbeat: history.last_heartbeat,
            rebalances: history.rebalances,
            last_rebalance: history.last_rebalance,
            rebalance_time: history.rebalance_time,
            reason: history.reason,
        }
    }

    /// What the member is doing. Unlike [`status`](Self::status), it reads no table.
    pub fn phase(&self) -> Phase {
        match self.state.stage {
            Stage::Out if self.state.stalled => Phase::Stalled,
            Stage::Out => Phase::Unsubscribed,
            Stage::Joining => Phase::Joining,
            Stage::Assigning { .. } => Phase::Assigning,
            Stage::Syncing => Phase::Syncing,
            Stage::Stable if self.owned.revocation.is_some() => Phase::Revoking,
            Stage::Stable if self.is_ready_to_rejoin() => Phase::Joining,
            Stage::Stable if self.owned.grant_due || self.owned.unresolved => Phase::Reconciling,
            Stage::Stable => Phase::Stable,
            Stage::Leaving { .. } => Phase::Leaving,
            Stage::Ended if self.state.history.failed => Phase::Failed,
            Stage::Ended => Phase::Closed,
        }
    }
}
