//! When in its life a token is replaced.

use core::time::Duration;

use crate::{ConfigError, backoff::Doubling};

/// When to ask for the next token, and how soon to ask again after a failure. The settings and their
/// defaults are Java's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct TokenRefresh {
    window_percent: u8,
    jitter_percent: u8,
    min_period: Duration,
    buffer: Duration,
    retry_backoff: Duration,
    retry_backoff_max: Duration,
}

impl TokenRefresh {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            window_percent: 80,
            jitter_percent: 5,
            min_period: Duration::from_secs(60),
            buffer: Duration::from_secs(300),
            retry_backoff: Duration::from_millis(100),
            retry_backoff_max: Duration::from_secs(10),
        }
    }

    /// `sasl.login.refresh.window.factor`: after so much of a token's life, from 50 to 100, the next
    /// is asked for. The default is 80.
    pub const fn with_window_percent(self, window_percent: u8) -> Self {
        Self { window_percent, ..self }
    }

    /// `sasl.login.refresh.window.jitter`: up to so much, from 0 to 25, is added at random. The
    /// default is 5.
    pub const fn with_jitter_percent(self, jitter_percent: u8) -> Self {
        Self { jitter_percent, ..self }
    }

    /// `sasl.login.refresh.min.period.seconds`: a token is kept for at least so long. The default is
    /// 60 s. This and the buffer count only for a token that outlasts both together.
    pub const fn with_min_period(self, min_period: Duration) -> Self {
        Self { min_period, ..self }
    }

    /// `sasl.login.refresh.buffer.seconds`: the next token is asked for at least so long before this
    /// one expires. The default is 300 s.
    pub const fn with_buffer(self, buffer: Duration) -> Self {
        Self { buffer, ..self }
    }

    /// `sasl.login.retry.backoff.ms`. The default is 100 ms, and less than 1 ms counts as that.
    pub const fn with_retry_backoff(self, retry_backoff: Duration) -> Self {
        Self { retry_backoff, ..self }
    }

    /// `sasl.login.retry.backoff.max.ms`, up to which that wait doubles. The default is 10 s.
    pub const fn with_retry_backoff_max(self, retry_backoff_max: Duration) -> Self {
        Self { retry_backoff_max, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        if !(50..=100).contains(&self.window_percent) {
            return Err(ConfigError::invalid("sasl.login.refresh.window.factor", "from 0.5 to 1"));
        }
        if self.jitter_percent > 25 {
            return Err(ConfigError::invalid("sasl.login.refresh.window.jitter", "from 0 to 0.25"));
        }
        Ok(())
    }

    pub(crate) fn backoff(&self) -> Doubling {
        let first = self.retry_backoff.max(Duration::from_millis(1));
        Doubling { first, most: self.retry_backoff_max.max(first) }
    }

    /// How long after a token has come the next is due.
    pub(crate) fn wait(&self, lifetime: Duration, random: &mut fastrand::Rng) -> Duration {
        let jitter = random.u32(0..=u32::from(self.jitter_percent) * 10);
        let wait = (lifetime / 1000).saturating_mul(u32::from(self.window_percent) * 10 + jitter);
        match lifetime.checked_sub(self.buffer) {
            Some(latest) if latest >= self.min_period => wait.clamp(self.min_period, latest),
            _ => wait,
        }
    }
}

impl Default for TokenRefresh {
    fn default() -> Self {
        Self::new()
    }
}
