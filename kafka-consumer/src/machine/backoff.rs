//! Waiting between attempts.

use core::time::Duration;

/// A wait that doubles with each attempt, with 20% jitter (KIP-580).
#[derive(Debug, Clone, Copy)]
pub(super) struct Backoff {
    until: Option<Duration>,
    pub attempts: u32,
}

impl Backoff {
    pub const NONE: Self = Self { until: None, attempts: 0 };

    pub fn start(
        &mut self,
        now: Duration,
        first: Duration,
        most: Duration,
        random: &mut fastrand::Rng,
    ) {
        let wait = first.saturating_mul(1 << self.attempts.min(16)).min(most.max(first));
        self.until = Some(now.saturating_add((wait / 100).saturating_mul(random.u32(80..=120))));
        self.attempts = self.attempts.saturating_add(1);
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
