//! The store's settings.

use core::fmt;
use core::time::Duration;

/// Settings of a [`Store`](super::Store). The defaults are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Config {
    pub(super) partitions: i32,
    pub(super) retention: Duration,
    pub(super) max_metadata: usize,
}

impl Config {
    /// 50 partitions, 7 days of retention, and metadata of up to 4,096 UTF-16 units.
    pub const fn new() -> Self {
        Self { partitions: 50, retention: Duration::from_hours(7 * 24), max_metadata: 4096 }
    }

    /// `offsets.topic.num.partitions`. It must never change for a given log.
    pub const fn with_partitions(self, partitions: i32) -> Self {
        Self { partitions, ..self }
    }

    /// `offsets.retention.minutes`.
    pub const fn with_retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// `offset.metadata.max.bytes`, which despite its name counts UTF-16 units.
    pub const fn with_max_metadata(self, max_metadata: usize) -> Self {
        Self { max_metadata, ..self }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

/// A setting is outside its allowed range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pub(super) setting: &'static str,
    pub(super) allowed: &'static str,
}

impl ConfigError {
    /// The setting, named as its setter is, without `with_`.
    pub const fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the offset store's `{}` must be {}", self.setting, self.allowed)
    }
}

impl core::error::Error for ConfigError {}
