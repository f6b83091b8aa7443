//! The session with the coordinator: when the next heartbeat is due, and when the session ends.
//!
//! The member's idea of the session never outlasts the coordinator's. It counts from when a request
//! was sent, as the coordinator can have seen that request no earlier.

use core::time::Duration;

use super::config::Settings;

pub(super) struct Session {
    configured_timeout: Duration,
    /// Under KIP-848, the latest that the coordinator has asked for.
    heartbeat_interval: Duration,
    /// How long the coordinator gives the member to hand partitions over.
    rebalance_timeout: Duration,
    /// A time at or before which the coordinator last restarted the session.
    renewed_at: Duration,
    next_heartbeat: Duration,
    /// When a reply last showed that the session is alive.
    last_confirmed: Option<Duration>,
}

impl Session {
    pub(super) const fn new(settings: &Settings) -> Self {
        Self {
            configured_timeout: settings.session_timeout,
            heartbeat_interval: settings.heartbeat_interval,
            rebalance_timeout: settings.max_poll_interval,
            renewed_at: Duration::ZERO,
            next_heartbeat: Duration::ZERO,
            last_confirmed: None,
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        // A KIP-848 broker that asks for so few heartbeats has a longer session than we were told.
        if self.heartbeat_interval < self.configured_timeout {
            self.configured_timeout
        } else {
            self.heartbeat_interval * 3
        }
    }

    pub(super) fn deadline(&self) -> Duration {
        self.renewed_at.saturating_add(self.timeout())
    }

    pub(super) fn last_confirmed(&self) -> Option<Duration> {
        self.last_confirmed
    }

    /// A reply that came `now` shows that the coordinator restarted the session at `from` or later.
    pub(super) fn renew(&mut self, now: Duration, from: Duration) {
        self.renewed_at = from;
        self.next_heartbeat = from.saturating_add(self.heartbeat_interval);
        self.last_confirmed = Some(now);
    }

    /// The coordinator had parked a request for so long, and meanwhile the session stood still.
    pub(super) fn extend(&mut self, parked_for: Duration) {
        self.renewed_at = self.renewed_at.saturating_add(parked_for);
    }

    /// Counts from `now` without proof. This is safe only if nothing more will be delivered.
    pub(super) fn assume_alive(&mut self, now: Duration) {
        self.renewed_at = now;
    }

    pub(super) fn next_heartbeat(&self) -> Duration {
        self.next_heartbeat
    }

    pub(super) fn send_heartbeat_at_once(&mut self) {
        self.next_heartbeat = Duration::ZERO;
    }

    pub(super) fn heartbeat_interval(&self) -> Duration {
        self.heartbeat_interval
    }

    /// Takes the interval from a heartbeat's reply.
    pub(super) fn set_heartbeat_interval(&mut self, millis: i32) {
        if let Ok(millis @ 1..) = u64::try_from(millis) {
            self.heartbeat_interval = Duration::from_millis(millis);
        }
    }

    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.rebalance_timeout
    }

    pub(super) fn set_rebalance_timeout(&mut self, timeout: Duration) {
        self.rebalance_timeout = timeout;
    }

    /// The deadline of a hand-over that starts `now`. It is short of the rebalance timeout, because
    /// the coordinator may have started to count a heartbeat ago, and our answer has yet to reach it.
    pub(super) fn handover_deadline(&self, now: Duration) -> Duration {
        let margin = (self.heartbeat_interval * 3 / 2).min(self.rebalance_timeout / 2);
        now.saturating_add(self.rebalance_timeout - margin)
    }
}
