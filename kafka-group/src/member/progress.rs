//! The clock of `max.poll.interval.ms`: how long the application has gone without progress.
//!
//! It is kept apart from the session, so that a slow application never stops heartbeats. It runs only
//! while the application could make progress, and not while that waits for the group.

use core::time::Duration;

pub(super) struct ProgressClock {
    last_progress: Duration,
    stopped_at: Option<Duration>,
}

impl ProgressClock {
    pub(super) const STOPPED: Self =
        Self { last_progress: Duration::ZERO, stopped_at: Some(Duration::ZERO) };

    #[inline]
    pub(super) fn note_progress(&mut self, now: Duration) {
        self.last_progress = now;
    }

    /// Stops or resumes the clock. It is not reset, so that a stream of rebalances cannot hide an
    /// application that is stuck.
    pub(super) fn set_running(&mut self, now: Duration, is_running: bool) {
        if !is_running {
            self.stopped_at.get_or_insert(now);
        } else if let Some(stopped_at) = self.stopped_at.take() {
            let used = stopped_at.saturating_sub(self.last_progress);
            self.last_progress = self.last_progress.max(now.saturating_sub(used));
        }
    }

    pub(super) fn deadline(&self, limit: Duration) -> Option<Duration> {
        self.stopped_at.is_none().then(|| self.last_progress.saturating_add(limit))
    }

    pub(super) fn elapsed(&self, now: Duration) -> Duration {
        now.saturating_sub(self.last_progress)
    }
}
