//! The coordinator's settings.

use core::fmt;
use core::time::Duration;

/// The coordinator's settings. The defaults are Kafka's, except that Kafka limits neither the
/// number of groups nor their size, in members or in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Config {
    pub(super) partitions: i32,
    pub(super) max_groups: usize,
    pub(super) max_group_size: usize,
    pub(super) max_member_bytes: usize,
    pub(super) max_group_bytes: usize,
    pub(super) max_bytes: usize,
    pub(super) max_pending_bytes: usize,
    pub(super) min_session_timeout: Duration,
    pub(super) max_session_timeout: Duration,
    pub(super) initial_rebalance_delay: Duration,
    pub(super) consumer_session_timeout: Duration,
    pub(super) heartbeat_interval: Duration,
    pub(super) assignment_interval: Duration,
    pub(super) upgrade: bool,
    pub(super) downgrade: bool,
    #[cfg(feature = "share")]
    pub(super) share_groups: Option<super::ShareConfig>,
}

impl Config {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            partitions: 50,
            max_groups: 100_000,
            max_group_size: 100_000,
            max_member_bytes: 8 << 20,
            max_group_bytes: 256 << 20,
            max_bytes: 1 << 30,
            max_pending_bytes: 256 << 20,
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_secs(30 * 60),
            initial_rebalance_delay: Duration::from_secs(3),
            consumer_session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(5),
            assignment_interval: Duration::from_secs(1),
            upgrade: true,
            downgrade: true,
            #[cfg(feature = "share")]
            share_groups: None,
        }
    }

    /// The number of partitions of the offsets log (50). It decides where each group is stored,
    /// so it must never change for a given log.
    pub const fn with_partitions(mut self, partitions: i32) -> Self {
        self.partitions = partitions;
        self
    }

    /// The most groups that requests may create (100,000). One more is refused with
    /// `POLICY_VIOLATION`. Loading is not limited.
    pub const fn with_max_groups(mut self, groups: usize) -> Self {
        self.max_groups = groups;
        self
    }

    /// The most members in one group (100,000). One more is refused with
    /// `GROUP_MAX_SIZE_REACHED`.
    pub const fn with_max_group_size(mut self, members: usize) -> Self {
        self.max_group_size = members;
        self
    }

    /// The most memory for what one member says about itself (8 MiB), and the longest assignment
    /// that a leader may give it. More is refused with `INVALID_REQUEST`.
    pub const fn with_max_member_bytes(mut self, bytes: usize) -> Self {
        self.max_member_bytes = bytes;
        self
    }

    /// The most memory for one group (256 MiB). A request that needs more is refused with
    /// `GROUP_MAX_SIZE_REACHED`.
    pub const fn with_max_group_bytes(mut self, bytes: usize) -> Self {
        self.max_group_bytes = bytes;
        self
    }

    /// The most memory for [all groups](super::Coordinator::held_bytes) (1 GiB). A request that
    /// needs more is refused with `POLICY_VIOLATION`.
    ///
    /// No limit in bytes refuses a record that is loaded, or a request that needs no more than it
    /// frees. Nor does one keep a group from the topics and partitions that the host adds, or a
    /// classic member that was loaded from the protocols that the log does not keep.
    pub const fn with_max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// How much memory [writes and replies that wait](super::Coordinator::pending_bytes) may take
    /// (256 MiB) before requests are refused with `COORDINATOR_NOT_AVAILABLE`, on which clients try
    /// again. Members can still leave, and a group that waits for no write is served as long as it
    /// does not grow.
    pub const fn with_max_pending_bytes(mut self, bytes: usize) -> Self {
        self.max_pending_bytes = bytes;
        self
    }

    /// The session timeouts that a classic member may ask for (6 s to 30 min).
    pub const fn with_session_timeout_range(mut self, min: Duration, max: Duration) -> Self {
        self.min_session_timeout = min;
        self.max_session_timeout = max;
        self
    }

    /// How long an empty classic group waits for more members after the first (3 s).
    pub const fn with_initial_rebalance_delay(mut self, delay: Duration) -> Self {
        self.initial_rebalance_delay = delay;
        self
    }

    /// The session timeout of KIP-848 members (45 s).
    pub const fn with_consumer_session_timeout(mut self, timeout: Duration) -> Self {
        self.consumer_session_timeout = timeout;
        self
    }

    /// How often KIP-848 members are told to send a heartbeat (5 s).
    pub const fn with_heartbeat_interval(mut self, interval: Duration) -> Self {
        self.heartbeat_interval = interval;
        self
    }

    /// The least time between two runs of the assignor for one KIP-848 group (1 s). At zero,
    /// epochs do not depend on timing.
    pub const fn with_assignment_interval(mut self, interval: Duration) -> Self {
        self.assignment_interval = interval;
        self
    }

    /// Whether a KIP-848 member may convert a classic group that has members (yes).
    pub const fn with_upgrade(mut self, allowed: bool) -> Self {
        self.upgrade = allowed;
        self
    }

    /// Whether a KIP-848 group turns classic when only classic members remain (yes).
    pub const fn with_downgrade(mut self, allowed: bool) -> Self {
        self.downgrade = allowed;
        self
    }

    /// Serves the membership of share groups (KIP-932) with these settings. By default their requests
    /// get `UNSUPPORTED_VERSION`, and their records are passed over in a replay.
    #[cfg(feature = "share")]
    pub const fn with_share_groups(mut self, share_groups: Option<super::ShareConfig>) -> Self {
        self.share_groups = share_groups;
        self
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let require = |holds, setting, allowed| {
            if holds { Ok(()) } else { Err(ConfigError::Invalid { setting, allowed }) }
        };
        require(self.partitions >= 1, "partitions", "at least 1")?;
        require(self.max_groups >= 1, "max_groups", "at least 1")?;
        require(self.max_group_size >= 1, "max_group_size", "at least 1")?;
        require(self.max_member_bytes >= 1, "max_member_bytes", "at least 1")?;
        require(self.max_group_bytes >= 1, "max_group_bytes", "at least 1")?;
        require(self.max_bytes >= 1, "max_bytes", "at least 1")?;
        require(self.max_pending_bytes >= 1, "max_pending_bytes", "at least 1")?;
        #[cfg(feature = "share")]
        if let Some(share) = self.share_groups {
            require(share.max_group_size >= 1, "share_groups", "for groups of at least 1 member")?;
            let interval = share.heartbeat_interval;
            require(
                interval.as_millis() >= 1 && interval < share.session_timeout,
                "share_groups",
                "given a heartbeat interval of at least 1 ms and below their session timeout",
            )?;
        }
        require(
            self.min_session_timeout.as_millis() >= 1
                && self.min_session_timeout <= self.max_session_timeout,
            "session_timeout_range",
            "from at least 1 ms up to a maximum that is not below the minimum",
        )?;
        require(
            self.heartbeat_interval.as_millis() >= 1
                && self.heartbeat_interval < self.consumer_session_timeout,
            "heartbeat_interval",
            "at least 1 ms and below consumer_session_timeout",
        )
    }
}

/// What a broker needs to answer DescribeConfigs.
impl Config {
    /// See [`with_max_group_size`](Self::with_max_group_size).
    pub const fn max_group_size(&self) -> usize {
        self.max_group_size
    }

    /// See [`with_session_timeout_range`](Self::with_session_timeout_range).
    pub const fn session_timeout_range(&self) -> (Duration, Duration) {
        (self.min_session_timeout, self.max_session_timeout)
    }

    /// See [`with_initial_rebalance_delay`](Self::with_initial_rebalance_delay).
    pub const fn initial_rebalance_delay(&self) -> Duration {
        self.initial_rebalance_delay
    }

    /// See [`with_consumer_session_timeout`](Self::with_consumer_session_timeout).
    pub const fn consumer_session_timeout(&self) -> Duration {
        self.consumer_session_timeout
    }

    /// See [`with_heartbeat_interval`](Self::with_heartbeat_interval).
    pub const fn heartbeat_interval(&self) -> Duration {
        self.heartbeat_interval
    }

    /// See [`with_assignment_interval`](Self::with_assignment_interval).
    pub const fn assignment_interval(&self) -> Duration {
        self.assignment_interval
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

/// Settings that a coordinator cannot run with.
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
        write!(f, "the coordinator's `{setting}` must be {allowed}")
    }
}

impl core::error::Error for ConfigError {}
