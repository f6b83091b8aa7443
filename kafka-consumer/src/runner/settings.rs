//! A runner's settings. The methods of `Runner` describe each.

use core::time::Duration;

/// Which records are handled one at a time, in the order of their offsets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Those of one partition.
    Partition,
    /// Those of one partition that have the same key. Records with a null key wait for no other,
    /// since producers put them in any partition.
    Key,
    /// No record waits for another.
    None,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Settings {
    pub order: Order,
    pub concurrency: usize,
    pub backlog: u32,
    pub retries: u32,
    pub backoff: Duration,
    pub backoff_max: Duration,
    pub handler_timeout: Duration,
    pub drain_timeout: Duration,
}

impl Settings {
    pub fn new(order: Order, concurrency: usize) -> Self {
        Self {
            order,
            concurrency,
            backlog: u32::try_from(concurrency).unwrap_or(u32::MAX).saturating_mul(16).max(1024),
            retries: 5,
            backoff: Duration::from_millis(100),
            backoff_max: Duration::from_secs(10),
            handler_timeout: Duration::from_secs(300),
            drain_timeout: Duration::from_secs(30),
        }
    }

    /// How long a record waits after its first failure, its second, and so on.
    pub fn backoff_after(&self, failures: u32) -> Duration {
        let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
        self.backoff.saturating_mul(factor).min(self.backoff_max.max(self.backoff))
    }
}
