//! The rule for when trouble has lasted.

use core::time::Duration;

/// Measures how long one trouble has lasted, and says when to report it: after a limit, and then
/// each time that its age has doubled.
#[derive(Debug, Clone, Copy)]
pub struct TroubleTimer {
    last_seen: Option<Duration>,
    lasted: Duration,
    reports: u8,
}

impl TroubleTimer {
    /// There is no trouble.
    pub const STOPPED: Self = Self { last_seen: None, lasted: Duration::ZERO, reports: 0 };

    /// Whether the trouble has been seen, and has not ended.
    pub fn is_running(&self) -> bool {
        self.last_seen.is_some()
    }

    /// Whether the trouble has been seen so lately that it will be reported if it goes on.
    pub fn is_current(&self, now: Duration, limit: Duration) -> bool {
        self.last_seen.is_some_and(|at| now.saturating_sub(at) < limit)
    }

    /// How long it has lasted.
    pub fn age(&self) -> Duration {
        self.lasted
    }

    /// The time since it was last seen is not to count.
    pub fn pause(&mut self, now: Duration) {
        self.last_seen = self.last_seen.map(|_| now);
    }

    /// The trouble is still there. Says whether a report is due, as it stays until
    /// [`count_report`](Self::count_report).
    pub fn see(&mut self, now: Duration, limit: Duration) -> bool {
        let since = now.saturating_sub(self.last_seen.replace(now).unwrap_or(now));
        // Two failures with a long gap between them, as when the process was frozen, do not show
        // that anything has lasted.
        self.lasted = self.lasted.saturating_add(since.min(limit / 2));
        self.lasted >= limit.saturating_mul(1 << self.reports.min(16))
    }

    /// The report that was due has been made.
    pub fn count_report(&mut self) {
        self.reports = self.reports.saturating_add(1);
    }

    /// Ends the trouble. Says whether it had been reported.
    pub fn stop(&mut self) -> bool {
        core::mem::replace(self, Self::STOPPED).reports > 0
    }
}
