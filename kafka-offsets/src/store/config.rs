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

/// Settings that a store cannot run with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// A value is outside its range.
    #[non_exhaustive]
    Invalid {
        /// The setting, named as its setter is, without `with_`.
        setting: &'static str,
        /// What it may be.
        allowed: &'static str,
    },
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Invalid { setting, allowed } = self;
        write!(f, "the offset store's `{setting}` must be {allowed}")
    }
}

impl core::error::Error for ConfigError {}
