//! The settings of share groups.

use core::time::Duration;

/// The settings of [share groups](crate::coordinator::Config::with_share_groups). The defaults
/// are Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ShareConfig {
    pub(in crate::coordinator) max_group_size: usize,
    pub(in crate::coordinator) session_timeout: Duration,
    pub(in crate::coordinator) heartbeat_interval: Duration,
    pub(super) assignment_interval: Duration,
}

impl ShareConfig {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            max_group_size: 200,
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(5),
            assignment_interval: Duration::from_secs(1),
        }
    }

    /// The most members in one share group (200). One more is refused with
    /// `GROUP_MAX_SIZE_REACHED`.
    pub const fn with_max_group_size(mut self, members: usize) -> Self {
        self.max_group_size = members;
        self
    }

    /// How long a member may stay silent (45 s).
    pub const fn with_session_timeout(mut self, timeout: Duration) -> Self {
        self.session_timeout = timeout;
        self
    }

    /// How often members are told to send a heartbeat (5 s).
    pub const fn with_heartbeat_interval(mut self, interval: Duration) -> Self {
        self.heartbeat_interval = interval;
        self
    }

    /// The least time between two runs of the assignor for one group (1 s).
    pub const fn with_assignment_interval(mut self, interval: Duration) -> Self {
        self.assignment_interval = interval;
        self
    }
}

impl Default for ShareConfig {
    fn default() -> Self {
        Self::new()
    }
}
