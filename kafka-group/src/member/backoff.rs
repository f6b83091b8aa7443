//! The waits between retries.

use core::time::Duration;

use super::config::Settings;

/// How long the waits are. All of a member's [`Backoff`]s share one.
pub(super) struct BackoffPolicy {
    first: Duration,
    longest: Duration,
    rng: fastrand::Rng,
}

impl BackoffPolicy {
    pub(super) const fn new(settings: &Settings, seed: u64) -> Self {
        Self {
            first: settings.retry_backoff,
            longest: settings.retry_backoff_max,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    fn wait_after(&mut self, failures: u8) -> Duration {
        let wait = self.first.saturating_mul(1 << failures.min(20)).min(self.longest);
        // Up to a fifth less, so that members who failed together do not return together.
        wait - wait / 1000 * self.rng.u32(..200)
    }
}

/// A wait that doubles with each failure in a row (KIP-580).
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    until: Duration,
    failures: u8,
}

impl Backoff {
    pub(super) const NONE: Self = Self { until: Duration::ZERO, failures: 0 };

    /// The time from which the next attempt may be made.
    pub(super) fn until(&self) -> Duration {
        self.until
    }

    pub(super) fn failures(&self) -> u8 {
        self.failures
    }

    pub(super) fn fail(&mut self, now: Duration, policy: &mut BackoffPolicy) {
        self.until = now.saturating_add(policy.wait_after(self.failures));
        self.failures = self.failures.saturating_add(1);
    }

    /// As [`fail`](Self::fail), but the first failure in a row causes no wait.
    pub(super) fn fail_without_first_wait(&mut self, now: Duration, policy: &mut BackoffPolicy) {
        match self.failures {
            0 => self.failures = 1,
            _ => self.fail(now, policy),
        }
    }

    /// Allows the next attempt at once. If that fails too, the waits go on doubling.
    pub(super) fn skip_wait(&mut self) {
        self.until = Duration::ZERO;
    }
}
