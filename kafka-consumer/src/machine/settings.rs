//! The consumer's own copy of its configuration.

use core::time::Duration;

use kafka_offsets::tracker::ResetPolicy;

use crate::{Config, ConfigError, Storage, config::Tuning, storage::Text};

/// A broker answers the requests of a connection in order, so a fetch that it holds keeps `log_ends`
/// from asking about paused partitions. With `fetch.min.bytes`, it also hides the records that have come.
const LONGEST_FETCH_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Settings<S: Storage> {
    pub tuning: Tuning,
    pub rack: S::Name,
    pub request_timeout: Duration,
    pub retry_backoff: Duration,
    pub retry_backoff_max: Duration,
    pub metadata_max_age: Duration,
    pub reset_policy: ResetPolicy,
    /// One moment on the monotonic clock and on the wall clock.
    clocks: Option<(Duration, Duration)>,
}

impl<S: Storage> Settings<S> {
    pub const VACANT: Self = Self {
        tuning: Tuning::DEFAULT,
        rack: Text::EMPTY,
        request_timeout: Duration::ZERO,
        retry_backoff: Duration::ZERO,
        retry_backoff_max: Duration::ZERO,
        metadata_max_age: Duration::ZERO,
        reset_policy: ResetPolicy::Earliest,
        clocks: None,
    };

    pub fn configure(&mut self, config: &Config<'_>) -> Result<(), ConfigError> {
        let too_long = ConfigError::TooLong { setting: "client.rack", capacity: S::Name::CAPACITY };
        self.rack.set(config.rack).map_err(|_| too_long)?;
        self.tuning = config.tuning;
        self.tuning.fetch_max_wait = config.tuning.fetch_max_wait.min(LONGEST_FETCH_WAIT);
        self.request_timeout = config.cluster.request_timeout();
        self.retry_backoff = config.cluster.retry_backoff();
        self.retry_backoff_max = config.cluster.retry_backoff_max();
        self.metadata_max_age = config.cluster.metadata_max_age();
        self.reset_policy = config.offsets.reset_policy();
        Ok(())
    }

    pub fn set_wall_clock(&mut self, now: Duration, since_1970: Duration) {
        self.clocks = Some((now, since_1970));
    }

    pub fn has_wall_clock(&self) -> bool {
        self.clocks.is_some()
    }

    pub fn wall_clock(&self, now: Duration) -> Duration {
        self.clocks.map_or(now, |(then, wall)| wall.saturating_add(now.saturating_sub(then)))
    }
}
