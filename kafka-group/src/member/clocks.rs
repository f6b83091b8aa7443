//! Time: the session clock, the progress clock, and every other deadline.

use core::time::Duration;

use super::config::Settings;
use super::event::Reason;
use super::{Member, Stage};
use crate::storage::Storage;

pub(super) struct Clocks {
    /// The latest time that the member has acted on.
    pub(super) now: Duration,
    /// A time at or before which the coordinator last restarted the session.
    pub(super) session_from: Duration,
    pub(super) heartbeat_at: Duration,
    pub(super) progress_at: Duration,
    /// Since when the application has been waiting for the group, and not the other way round.
    excused_since: Option<Duration>,
    /// False where JoinGroup cannot carry the rebalance timeout.
    pub(super) has_rebalance_timeout: bool,
}

impl Clocks {
    pub(super) const fn new() -> Self {
        Self {
            now: Duration::ZERO,
            session_from: Duration::ZERO,
            heartbeat_at: Duration::ZERO,
            progress_at: Duration::ZERO,
            excused_since: Some(Duration::ZERO),
            has_rebalance_timeout: true,
        }
    }

    pub(super) fn after(&self, delay: Duration) -> Duration {
        self.now.saturating_add(delay)
    }

    /// Stops or resumes the progress clock. It is not reset, so that a stream of rebalances cannot
    /// hide a stuck application.
    pub(super) fn count_progress(&mut self, counts: bool) {
        if !counts {
            self.excused_since.get_or_insert(self.now);
        } else if let Some(since) = self.excused_since.take() {
            let used = since.saturating_sub(self.progress_at);
            self.progress_at = self.progress_at.max(self.now.saturating_sub(used));
        }
    }
}

/// A wait that doubles with each failure in a row.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub(super) until: Duration,
    pub(super) failures: u8,
}

impl Backoff {
    pub(super) const NONE: Self = Self { until: Duration::ZERO, failures: 0 };

    pub(super) fn fail(&mut self, now: Duration, settings: &Settings, rng: &mut fastrand::Rng) {
        let doubled = settings.retry_backoff.saturating_mul(1 << self.failures.min(20));
        let wait = doubled.min(settings.retry_backoff_max);
        // Up to a fifth less, so that members who failed together do not return together.
        self.until = now.saturating_add(wait - wait / 1000 * rng.u32(..200));
        self.failures = self.failures.saturating_add(1);
    }
}

impl<S: Storage> Member<S> {
    /// The application took or finished a record.
    #[inline]
    pub fn progress(&mut self, now: Duration) {
        self.state.clocks.progress_at = now;
    }

    /// The application asks for more records. This is progress, and it alone brings the member
    /// back after a missed progress deadline.
    ///
    /// While the application is blocked waiting for records, call it on every turn of the loop,
    /// before [`handle_timeout`](Self::handle_timeout).
    #[inline]
    pub fn want_more(&mut self, now: Duration) {
        self.progress(now);
        if self.state.stalled {
            self.end_stall(now);
        }
    }

    #[cold]
    fn end_stall(&mut self, now: Duration) {
        self.handle_timeout(now);
        self.state.stalled = false;
        self.settle();
    }

    /// When to call [`handle_timeout`](Self::handle_timeout), and look for requests again.
    ///
    /// What is due already is not counted, so a host that cannot send yet does not spin.
    pub fn poll_timeout(&self) -> Option<Duration> {
        [
            self.state.link.deadline(),
            self.session_deadline(),
            self.progress_deadline(),
            self.revocation_deadline(),
            self.stage_deadline(),
            self.state.duty.second_round_by,
            self.next_request().map(|(_, at)| at),
            self.wants_metadata().then_some(self.state.metadata_retry.until),
        ]
        .into_iter()
        .flatten()
        .filter(|at| *at > self.state.clocks.now)
        .min()
    }

    /// Acts on every deadline up to `now`. Each method that takes the time does this first, except
    /// [`progress`](Self::progress) and [`want_more`](Self::want_more).
    pub fn handle_timeout(&mut self, now: Duration) {
        let now = now.max(self.state.clocks.now);
        self.state.clocks.now = now;
        let passed = |deadline: Option<Duration>| deadline.is_some_and(|at| at <= now);
        if passed(self.state.link.deadline()) {
            self.lose_coordinator();
        }
        if passed(self.session_deadline()) {
            self.lose_coordinator();
            self.evict(Reason::SessionExpired { timeout: self.session_timeout() });
        }
        if passed(self.progress_deadline()) {
            self.stall(now.saturating_sub(self.state.clocks.progress_at));
        }
        if passed(self.revocation_deadline()) {
            self.expire_revocation();
        }
        if matches!(self.state.stage, Stage::Assigning { deadline } if deadline <= now) {
            self.state.stage = Stage::Joining;
            self.state.link.abandon_parked();
        }
        if self.state.duty.second_round_by.take_if(|at| *at <= now).is_some() {
            self.state.rejoin.get_or_insert(Reason::PartitionsWithheld);
        }
        self.settle();
    }

    /// When the session runs out, unless a heartbeat succeeds first. A host must deliver no record
    /// from then on, even if it has yet to call [`handle_timeout`](Self::handle_timeout).
    pub fn session_deadline(&self) -> Option<Duration> {
        let state = &self.state;
        let in_session = state.membership.is_some()
            || matches!(state.stage, Stage::Assigning { .. } | Stage::Syncing);
        // The coordinator stops the session clock of a member whose request it has parked.
        (in_session && !state.link.is_parked())
            .then(|| state.clocks.session_from.saturating_add(self.session_timeout()))
    }

    fn progress_deadline(&self) -> Option<Duration> {
        let clocks = &self.state.clocks;
        let deadline = clocks.progress_at.saturating_add(self.settings.max_poll_interval);
        clocks.excused_since.is_none().then_some(deadline)
    }

    fn stage_deadline(&self) -> Option<Duration> {
        match self.state.stage {
            Stage::Assigning { deadline } | Stage::Leaving { deadline } => Some(deadline),
            _ => None,
        }
    }

    pub(super) fn session_timeout(&self) -> Duration {
        let Settings { session_timeout, heartbeat_interval, .. } = self.settings;
        // A KIP-848 broker that asks for so few heartbeats has a longer session than we were told.
        if heartbeat_interval < session_timeout { session_timeout } else { heartbeat_interval * 3 }
    }

    pub(super) fn rebalance_timeout(&self) -> Duration {
        if self.state.clocks.has_rebalance_timeout {
            self.settings.max_poll_interval
        } else {
            self.settings.session_timeout
        }
    }

    /// The deadline of a revocation that starts now. The coordinator's clock may have started a
    /// heartbeat earlier, and our answer has yet to reach it.
    pub(super) fn handover_deadline(&self) -> Duration {
        let timeout = self.rebalance_timeout();
        let margin = (self.settings.heartbeat_interval * 3 / 2).min(timeout / 2);
        self.state.clocks.after(timeout - margin)
    }
}
