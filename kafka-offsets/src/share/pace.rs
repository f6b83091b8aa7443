//! How fast the application works.

use core::time::Duration;

/// A member holds about as many records as it finishes in this time, which is short beside a lock, and
/// in so many round trips.
const PERIOD: Duration = Duration::from_millis(100);
/// It fetches when half are left. That half must last for the fetch, and for a request that is in its way.
const ROUND_TRIPS: u32 = 4;
/// A slower broker must not make a member hoard.
const LONGEST_ROUND_TRIP: Duration = Duration::from_millis(250);
/// Until the first period is over, each finished record stands for at most so many in a period. The
/// first records may be quicker than the rest.
const EARLY_TRUST: u64 = 4;

/// Counts finished records in periods of the time that the application was busy. Its waits for the
/// broker are left out, or a member that is given little would never be given more.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    measured_at: Duration,
    busy: Duration,
    finished: u64,
    /// In the period before this one.
    finished_before: Option<u64>,
    /// The round trips' part of the window, in hundredths of a period.
    round_trips: u64,
}

impl Pace {
    pub const UNKNOWN: Self = Self {
        measured_at: Duration::ZERO,
        busy: Duration::ZERO,
        finished: 0,
        finished_before: None,
        round_trips: 0,
    };

    pub fn advance(&mut self, now: Duration, was_busy: bool) {
        let Some(passed) = now.checked_sub(self.measured_at) else { return };
        self.measured_at = now;
        if was_busy {
            self.busy = self.busy.saturating_add(passed);
        }
        if self.busy >= PERIOD {
            self.finished_before = Some(self.extrapolated());
            (self.finished, self.busy) = (0, Duration::ZERO);
        }
    }

    pub fn count(&mut self, finished: u64) {
        self.finished = self.finished.saturating_add(finished);
    }

    pub fn note_round_trip(&mut self, time: Duration) {
        let time = time.min(LONGEST_ROUND_TRIP) * ROUND_TRIPS;
        let latest = time.as_millis() as u64 * 100 / PERIOD.as_millis() as u64;
        self.round_trips = (self.round_trips + latest) / 2;
    }

    /// How many records may wait for the application. One that ends in a period may have taken any
    /// time, so it does not count, and a slow handler has none waiting.
    pub fn window(&self) -> u64 {
        let early = || self.extrapolated().min(self.finished.saturating_mul(EARLY_TRUST));
        match self.finished.max(self.finished_before.unwrap_or_else(early)) {
            0 | 1 => 0,
            finished => {
                (finished - 1).saturating_add(finished.saturating_mul(self.round_trips) / 100)
            }
        }
    }

    /// How many records would be finished in a whole period, at this one's pace so far.
    fn extrapolated(&self) -> u64 {
        self.finished.saturating_mul(PERIOD.as_millis() as u64)
            / (self.busy.as_millis() as u64).max(1)
    }
}
