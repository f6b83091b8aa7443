//! Waiting between attempts. A wait is over only once `handle_timeout` has seen its time pass.

use core::time::Duration;

/// A time that doubles with each attempt, up to a limit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Doubling {
    pub first: Duration,
    pub most: Duration,
}

impl Doubling {
    pub fn after(self, attempts: u32) -> Duration {
        self.first.saturating_mul(1 << attempts.min(16)).min(self.most.max(self.first))
    }

    pub fn with_jitter(self, attempts: u32, random: &mut fastrand::Rng) -> Duration {
        (self.after(attempts) / 100).saturating_mul(random.u32(80..=120))
    }
}

/// A wait that doubles with each attempt, with 20% jitter (KIP-580).
#[derive(Debug, Clone, Copy)]
pub(crate) struct Backoff {
    until: Option<Duration>,
    attempts: u32,
}

impl Backoff {
    pub const NONE: Self = Self { until: None, attempts: 0 };

    pub fn start(&mut self, now: Duration, times: Doubling, random: &mut fastrand::Rng) {
        self.start_in_rounds(now, times, 1, random);
    }

    /// As [`start`](Self::start), where `round` attempts go to different addresses, and the wait
    /// doubles only once all of them have failed.
    pub fn start_in_rounds(
        &mut self,
        now: Duration,
        times: Doubling,
        round: u32,
        random: &mut fastrand::Rng,
    ) {
        let wait = times.with_jitter(self.attempts / round.max(1), random);
        self.until = Some(now.saturating_add(wait));
        self.attempts = self.attempts.saturating_add(1);
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The next wait is the shortest again. One that is under way goes on.
    pub fn forget_attempts(&mut self) {
        self.attempts = 0;
    }

    pub fn is_over(&self) -> bool {
        self.until.is_none()
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.until
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.until = self.until.filter(|&until| now < until);
    }
}
