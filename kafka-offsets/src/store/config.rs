//! The store's settings.

use core::fmt;
use core::time::Duration;

/// Settings of a [`Store`](super::Store). The defaults are Kafka's, except that Kafka does not
/// limit the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Config {
    pub(super) partitions: i32,
    pub(super) retention: Duration,
    pub(super) max_metadata: usize,
    pub(super) max_request_bytes: usize,
    pub(super) max_group_bytes: usize,
    pub(super) max_bytes: usize,
    pub(super) max_pending_bytes: usize,
}

impl Config {
    /// 50 partitions, 7 days of retention, and metadata of up to 4,096 UTF-16 units.
    pub const fn new() -> Self {
        Self {
            partitions: 50,
            retention: Duration::from_hours(7 * 24),
            max_metadata: 4096,
            max_request_bytes: 64 << 20,
            max_group_bytes: 512 << 20,
            max_bytes: 1 << 30,
            max_pending_bytes: 256 << 20,
        }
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

    /// The most memory for one commit or deletion and its records (64 MiB). A larger one is refused
    /// with `INVALID_COMMIT_OFFSET_SIZE`.
    pub const fn with_max_request_bytes(self, max_request_bytes: usize) -> Self {
        Self { max_request_bytes, ..self }
    }

    /// The most memory for the offsets of one group (512 MiB). A commit that needs more is refused
    /// with `POLICY_VIOLATION`.
    pub const fn with_max_group_bytes(self, max_group_bytes: usize) -> Self {
        Self { max_group_bytes, ..self }
    }

    /// The most memory for [all offsets](super::Store::held_bytes) (1 GiB). A commit that needs
    /// more is refused with `POLICY_VIOLATION`.
    ///
    /// Neither this limit nor a group's refuses a record that is loaded, a deletion, the end of a
    /// transaction, or a commit that only replaces offsets and makes no metadata longer.
    pub const fn with_max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// How much memory [writes that are not durable](super::Store::pending_bytes) may take
    /// (256 MiB) before requests are refused with `COORDINATOR_NOT_AVAILABLE`, on which clients try
    /// again.
    pub const fn with_max_pending_bytes(self, max_pending_bytes: usize) -> Self {
        Self { max_pending_bytes, ..self }
    }

    pub(super) fn validate_limits(&self) -> Result<(), ConfigError> {
        let limits = [
            ("max_request_bytes", self.max_request_bytes),
            ("max_group_bytes", self.max_group_bytes),
            ("max_bytes", self.max_bytes),
            ("max_pending_bytes", self.max_pending_bytes),
        ];
        if let Some((setting, _)) = limits.into_iter().find(|(_, bytes)| *bytes == 0) {
            return Err(ConfigError::Invalid { setting, allowed: "at least 1" });
        }
        Ok(())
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
