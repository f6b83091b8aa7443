//! The ways out of a group: closing, unsubscribing, missing the progress deadline, and failing.
//!
//! All go the same way: hand over, tell the coordinator, and then stop or wait to rejoin.

use core::time::Duration;

use super::clocks::Backoff;
use super::error::{Error, ErrorKind};
use super::event::Reason;
use super::ownership::Slot;
use super::text::Field;
use super::{Member, Presence, Stage};
use crate::storage::Storage;

/// A leave only spares the group a session timeout, so it is not worth a long wait.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);

/// What a closing member tells its group (KIP-1092).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub enum CloseMode {
    /// A dynamic member leaves. A static one stays, except in the middle of a cooperative
    /// rebalance, which could not finish without it.
    #[default]
    Default,
    /// Leave for good, so that the partitions move at once.
    Leave,
    /// Keep the member's place until its session ends.
    Stay,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Farewell {
    Silent,
    /// Epoch -2: a static KIP-848 member will be back.
    Away,
    ForGood,
}

#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub(super) reason: Reason,
    pub(super) farewell: Farewell,
    deadline: Duration,
}

impl<S: Storage> Member<S> {
    /// Hands the partitions over, tells the group, and ends with [`Event::Closed`](super::Event),
    /// all within `timeout`. Calling it again can only shorten the time.
    pub fn close(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        self.handle_timeout(now);
        if self.state.stage == Stage::Ended {
            return;
        }
        let (reason, farewell) = match self.state.exit {
            Some(exit) if self.state.outcome.is_some() => (exit.reason, exit.farewell),
            _ => (Reason::Closing, self.farewell(mode)),
        };
        self.state.outcome.get_or_insert(Ok(()));
        let clocks = &self.state.clocks;
        let handover = clocks.after(timeout - (timeout / 4).min(LEAVE_TIMEOUT));
        let exit = Exit { reason, farewell, deadline: clocks.after(timeout) };
        self.begin_exit(exit, handover);
        self.settle();
    }

    /// Hands the partitions over and leaves the group, even if the member is static. It can
    /// subscribe again at any time.
    pub fn unsubscribe(&mut self, now: Duration) {
        self.handle_timeout(now);
        if self.state.subscribed && self.check_open().is_ok() {
            self.clear_subscription();
            self.state.subscribed = false;
            self.state.stalled = false;
            self.state.rejoin = None;
            let exit = Exit {
                reason: Reason::Unsubscribed,
                farewell: Farewell::ForGood,
                deadline: Duration::MAX,
            };
            self.begin_exit(exit, self.handover_deadline());
            self.settle();
        }
    }

    pub(super) fn check_open(&self) -> Result<(), Error> {
        if self.state.outcome.is_some() || self.state.stage == Stage::Ended {
            return Err(Error::misuse("the member is closed, has failed, or was never configured"));
        }
        Ok(())
    }

    pub(super) fn stall(&mut self, elapsed: Duration) {
        let reason = Reason::ProgressDeadline { elapsed, limit: self.settings.max_poll_interval };
        self.state.stalled = true;
        self.state.rejoin = Some(reason);
        let exit =
            Exit { reason, farewell: self.farewell(CloseMode::Default), deadline: Duration::MAX };
        self.begin_exit(exit, self.state.clocks.after(self.settings.overrun_grace));
    }

    /// The reason for the exit under way, if it is a missed progress deadline.
    pub(super) fn overrun(&self) -> Option<Reason> {
        let reason = self.state.exit?.reason;
        matches!(reason, Reason::ProgressDeadline { .. }).then_some(reason)
    }

    pub(super) fn fail(&mut self, error: Error) {
        match self.state.stage {
            Stage::Ended => return,
            // Whatever prevents a leave, the member is out of the group.
            Stage::Leaving { .. } => return self.finish_leave(false),
            _ => {}
        }
        // A place kept for a member that cannot fill it would leave its partitions unread.
        let unfit = matches!(
            error.kind(),
            ErrorKind::Full { .. } | ErrorKind::Oversize { .. } | ErrorKind::Assignor
        );
        let farewell = match self.state.exit {
            _ if unfit => Farewell::ForGood,
            Some(exit) => exit.farewell,
            None => self.farewell(CloseMode::Default),
        };
        self.state.outcome = Some(Err(error));
        self.state.history.failed = true;
        self.drop_membership(Reason::Failed);
        let exit = Exit { reason: Reason::Failed, farewell, deadline: Duration::MAX };
        self.begin_exit(exit, self.state.clocks.now);
    }

    fn farewell(&self, mode: CloseMode) -> Farewell {
        match (mode, self.is_static()) {
            (CloseMode::Leave, _) | (CloseMode::Default, false) => Farewell::ForGood,
            // A restarted static member gets its stored assignment back with no rebalance, and
            // what it was to pass on would stay unread.
            (CloseMode::Default, true) if self.state.owes_round => Farewell::ForGood,
            (_, true) if !self.settings.is_classic() => Farewell::Away,
            _ => Farewell::Silent,
        }
    }

    fn begin_exit(&mut self, mut exit: Exit, handover_deadline: Duration) {
        let earlier = self.state.exit;
        if let Some(earlier) = earlier {
            exit.deadline = exit.deadline.min(earlier.deadline);
            // A static member that has unsubscribed has no place to keep.
            if matches!(earlier.reason, Reason::Unsubscribed) {
                exit.farewell = Farewell::ForGood;
            }
        }
        self.state.exit = Some(exit);
        self.state.history.abort();
        if let Stage::Leaving { deadline } = &mut self.state.stage
            && earlier.is_some_and(|earlier| earlier.farewell == exit.farewell)
        {
            *deadline = exit.deadline.min(*deadline);
            return;
        }
        let state = &mut self.state;
        if state.stage == Stage::Joining
            && state.membership == Some(state.generation)
            && self.owned.slots.iter().any(Slot::is_announced)
        {
            // Until the join phase ends, the old generation can still commit. Nothing more will be
            // delivered, so it is safe to assume that the session is alive and let commits tell.
            state.link.abandon_parked();
            state.clocks.session_from = state.clocks.now;
            state.stage = Stage::Stable;
        }
        if state.stage == Stage::Stable {
            self.owned.revoke_all(exit.reason, handover_deadline);
            if self.owned.revocation.is_some() {
                self.owned.announce_revocation(exit.reason, handover_deadline);
            }
        } else {
            self.evict(exit.reason);
        }
    }

    pub(super) fn continue_exit(&mut self) {
        let Some(exit) = self.state.exit else { return };
        if self.revocation_deadline().is_some_and(|deadline| deadline <= self.state.clocks.now) {
            self.expire_revocation();
        }
        if self.owned.revocation.is_some() {
            return;
        }
        if !matches!(self.state.stage, Stage::Leaving { .. }) {
            self.drop_membership(exit.reason);
            if let Some(overrun) = self.overrun() {
                self.owned.lost.get_or_insert(overrun);
            }
            self.state.link.retry = Backoff::NONE;
            let deadline = exit.deadline.min(self.state.clocks.after(LEAVE_TIMEOUT));
            self.state.stage = Stage::Leaving { deadline };
        }
        let late = matches!(self.state.stage, Stage::Leaving { deadline } if deadline <= self.state.clocks.now);
        if late || !self.must_tell(exit.farewell) {
            self.finish_leave(false);
        }
    }

    fn must_tell(&self, farewell: Farewell) -> bool {
        let has_name = self.fields.has(Field::MemberId) || self.is_static();
        match farewell {
            Farewell::Silent => false,
            Farewell::Away => self.state.presence == Presence::Present,
            Farewell::ForGood => self.state.presence != Presence::Absent && has_name,
        }
    }

    /// Ends the exit. Without an answer the member keeps its id: the coordinator may still know
    /// it, and a static member that came back under a new one could fence a rightful successor.
    pub(super) fn finish_leave(&mut self, answered: bool) {
        let farewell = self.state.exit.take().map(|exit| exit.farewell);
        if answered {
            let away = farewell == Some(Farewell::Away);
            self.state.presence = if away { Presence::Away } else { Presence::Absent };
            if self.settings.is_classic() {
                self.fields.clear(Field::MemberId);
            }
        }
        self.state.link.abandon_parked();
        self.state.stage = if self.state.outcome.is_some() { Stage::Ended } else { Stage::Out };
    }
}
