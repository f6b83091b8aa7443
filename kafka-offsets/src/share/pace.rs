//! How fast the application works.

use core::time::Duration;

/// A member holds about as many records as it finishes in this time. That is long beside a round trip,
/// and short beside a lock.
const PERIOD: Duration = Duration::from_millis(100);

/// Counts finished records in periods of the time that the application was busy. Its waits for the
/// broker are left out, or a member that is given little would never be given more.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    measured_at: Duration,
    busy: Duration,
    finished: u64,
    finished_before: u64,
}

impl Pace {
    pub const UNKNOWN: Self =
        Self { measured_at: Duration::ZERO, busy: Duration::ZERO, finished: 0, finished_before: 0 };

    pub fn advance(&mut self, now: Duration, was_busy: bool) {
        let Some(passed) = now.checked_sub(self.measured_at) else { return };
        self.measured_at = now;
        if was_busy {
            self.busy = self.busy.saturating_add(passed);
        }
        if self.busy >= PERIOD {
            let finished = u128::from(self.finished) * PERIOD.as_millis() / self.busy.as_millis();
            (self.finished_before, self.finished, self.busy) = (finished as u64, 0, Duration::ZERO);
        }
    }

    pub fn count(&mut self, finished: u64) {
        self.finished = self.finished.saturating_add(finished);
    }

    /// How many records may wait for the application. One that ends in a period may have taken any
    /// time, so it does not count, and a slow handler has none waiting.
    pub fn window(&self) -> u64 {
        self.finished.max(self.finished_before).saturating_sub(1)
    }
}
