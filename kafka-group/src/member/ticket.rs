//! What pairs a reply with its request.

use core::fmt;
use core::time::Duration;

/// A Kafka API whose replies concern a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Api {
    /// Sent by the host.
    FindCoordinator,
    /// [`Request::Join`](super::Request::Join).
    JoinGroup,
    /// [`Request::Sync`](super::Request::Sync).
    SyncGroup,
    /// [`Request::Heartbeat`](super::Request::Heartbeat).
    Heartbeat,
    /// [`Request::Leave`](super::Request::Leave).
    LeaveGroup,
    /// [`Request::ConsumerHeartbeat`](super::Request::ConsumerHeartbeat).
    ConsumerGroupHeartbeat,
    /// [`Request::Describe`](super::Request::Describe).
    DescribeGroups,
    /// [`Request::ShareHeartbeat`](super::Request::ShareHeartbeat).
    #[cfg(feature = "share")]
    ShareGroupHeartbeat,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Pairs a reply with its request. The member ignores a ticket that it no longer waits for, so a
/// late reply cannot harm newer state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    serial: u32,
    timeout_ms: u32,
    api: Api,
}

impl Ticket {
    pub(super) fn new(serial: u32, api: Api, timeout: Duration) -> Self {
        let timeout_ms = u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX).max(1);
        Self { serial, timeout_ms, api }
    }

    /// The API of the request.
    pub fn api(&self) -> Api {
        self.api
    }

    /// How long to wait for the reply. The member keeps this deadline too.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }
}

impl Api {
    /// Whether the coordinator may park the request, that is, hold its reply back until the other
    /// members are ready.
    pub(super) fn may_be_parked(self) -> bool {
        matches!(self, Self::JoinGroup | Self::SyncGroup)
    }
}
